//! The cluster's metrics. A `world` label is always the name of a known peer, so scripts cannot create new series.

use std::time::Duration;

use greenroom_engine::{Backlog, Failure, Traffic};
use prometheus::core::Collector;
use prometheus::{GaugeVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result};

use super::Bridge;

/// The label for all worlds that are not known peers. No world can have this name.
const UNKNOWN: &str = ":unknown";
const PERIOD: Duration = Duration::from_millis(50);

pub struct Metrics {
    pub connected: IntGauge,
    pub repeats: IntCounter,
    peer_up: IntGaugeVec,
    backlog_messages: IntGaugeVec,
    backlog_bytes: IntGaugeVec,
    lag: GaugeVec,
    messages: IntCounterVec,
    migrations: IntCounterVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Result<Self> {
        let about = |name: &str, help: &str| Opts::new(name, help).namespace("greenroom").subsystem("cluster");
        let gauge = |name, help| IntGaugeVec::new(about(name, help), &["world"]);
        let counter = |name, label, help| IntCounterVec::new(about(name, help), &[label]);
        let metrics = Self {
            connected: IntGauge::with_opts(about("connected", "1 while the world has its name in NATS."))?,
            repeats: IntCounter::with_opts(about("repeats_total", "Packets that came again, and were dropped."))?,
            peer_up: gauge("peer_up", "1 while that world can be reached.")?,
            backlog_messages: gauge("backlog_messages", "What that world has yet to acknowledge.")?,
            backlog_bytes: gauge("backlog_bytes", "The size of that backlog.")?,
            lag: GaugeVec::new(about("lag_seconds", "The age of the oldest in that backlog."), &["world"])?,
            messages: counter("messages_total", "direction", "What has passed to and from other worlds.")?,
            migrations: counter("migrations_total", "result", "Actors that have left, come, or been refused.")?,
        };
        let collectors: [Box<dyn Collector>; 8] = [
            Box::new(metrics.connected.clone()),
            Box::new(metrics.repeats.clone()),
            Box::new(metrics.peer_up.clone()),
            Box::new(metrics.backlog_messages.clone()),
            Box::new(metrics.backlog_bytes.clone()),
            Box::new(metrics.lag.clone()),
            Box::new(metrics.messages.clone()),
            Box::new(metrics.migrations.clone()),
        ];
        collectors.into_iter().try_for_each(|collector| registry.register(collector))?;
        use Failure::{Interrupted, NameTaken, NotPortable, Unreachable, Version, WorldFull};
        let refusals = [Unreachable, Version, NameTaken, WorldFull, NotPortable, Interrupted].map(Failure::code);
        for result in ["ok", "arrived"].into_iter().chain(refusals) {
            metrics.migrations.with_label_values(&[result]).reset();
        }
        Ok(metrics)
    }

    fn show(&self, world: &str, Backlog { messages, bytes, seconds }: Backlog) {
        self.backlog_messages.with_label_values(&[world]).set(messages as i64);
        self.backlog_bytes.with_label_values(&[world]).set(bytes as i64);
        self.lag.with_label_values(&[world]).set(seconds);
    }

    fn count(&self, then: &Traffic, now: &Traffic) {
        self.messages.with_label_values(&["in"]).inc_by(now.messages_in - then.messages_in);
        self.messages.with_label_values(&["out"]).inc_by(now.messages_out - then.messages_out);
        for (result, count) in &now.migrations {
            self.migrations.with_label_values(&[result]).inc_by(count - then.migrations.get(result).unwrap_or(&0));
        }
    }
}

impl Bridge {
    /// A world is shown as up once scripts can reach it.
    pub(super) async fn update_metrics(&self) {
        let mut last = self.at_start.clone();
        loop {
            let cluster_status = self.cluster_status();
            for (world, link) in &cluster_status.links {
                let is_up = self.peers.borrow().known.get(world).is_some_and(|k| k.up.is_some() && k.turn == link.turn);
                self.metrics.peer_up.with_label_values(&[world]).set(is_up.into());
                self.metrics.show(world, link.backlog);
            }
            self.metrics.show(UNKNOWN, cluster_status.unknown);
            self.metrics.count(&last.traffic, &cluster_status.traffic);
            last = cluster_status;
            tokio::time::sleep(PERIOD).await;
        }
    }
}
