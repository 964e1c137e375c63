//! The cluster's series. A `world` label is the name of a world that this one has met, which no script can invent.

use std::time::Duration;

use greenroom_engine::{Backlog, Failure, Traffic};
use prometheus::core::Collector;
use prometheus::{GaugeVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result};

use super::Bridge;

/// Stands for all worlds that it has never met. No world can have this name.
const UNKNOWN: &str = ":unknown";
const PERIOD: Duration = Duration::from_millis(50);

pub struct Meters {
    pub connected: IntGauge,
    pub repeats: IntCounter,
    peer_up: IntGaugeVec,
    backlog_messages: IntGaugeVec,
    backlog_bytes: IntGaugeVec,
    lag: GaugeVec,
    messages: IntCounterVec,
    migrations: IntCounterVec,
}

impl Meters {
    pub fn new(registry: &Registry) -> Result<Self> {
        let about = |name: &str, help: &str| Opts::new(name, help).namespace("greenroom").subsystem("cluster");
        let gauge = |name, help| IntGaugeVec::new(about(name, help), &["world"]);
        let counter = |name, label, help| IntCounterVec::new(about(name, help), &[label]);
        let meters = Self {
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
            Box::new(meters.connected.clone()),
            Box::new(meters.repeats.clone()),
            Box::new(meters.peer_up.clone()),
            Box::new(meters.backlog_messages.clone()),
            Box::new(meters.backlog_bytes.clone()),
            Box::new(meters.lag.clone()),
            Box::new(meters.messages.clone()),
            Box::new(meters.migrations.clone()),
        ];
        collectors.into_iter().try_for_each(|collector| registry.register(collector))?;
        use Failure::{Interrupted, NameTaken, NotPortable, Unreachable, Version, WorldFull};
        let refusals = [Unreachable, Version, NameTaken, WorldFull, NotPortable, Interrupted].map(Failure::code);
        for result in ["ok", "arrived"].into_iter().chain(refusals) {
            meters.migrations.with_label_values(&[result]).reset();
        }
        Ok(meters)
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
    pub(super) async fn keep_meters(&self) {
        let mut last = self.at_start.clone();
        loop {
            let ledger = self.ledger();
            for (world, link) in &ledger.links {
                let is_up = self.peers.borrow().known.get(world).is_some_and(|k| k.up.is_some() && k.turn == link.turn);
                self.meters.peer_up.with_label_values(&[world]).set(is_up.into());
                self.meters.show(world, link.backlog);
            }
            self.meters.show(UNKNOWN, ledger.unknown);
            self.meters.count(&last.traffic, &ledger.traffic);
            last = ledger;
            tokio::time::sleep(PERIOD).await;
        }
    }
}
