//! The standby's metrics. They belong to the process, and so outlast each term.

use greenroom_engine::latency_buckets;
use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntGauge, IntGaugeVec, Opts, Registry, Result};

use super::presence::Role;

pub struct Metrics {
    role: IntGaugeVec,
    pub term: IntGauge,
    pub followers: IntGauge,
    pub lag_ticks: IntGauge,
    pub takeovers: IntCounter,
    pub divergences: IntCounter,
    pub lost_histories: IntCounter,
    pub write_seconds: Histogram,
}

impl Metrics {
    pub fn new(registry: &Registry, world: &str) -> Result<Self> {
        let about = |name: &str, help: &str| Opts::new(name, help).namespace("greenroom").subsystem("standby");
        let (gauge, counter) = (
            |name, help| IntGauge::with_opts(about(name, help)),
            |name, help| IntCounter::with_opts(about(name, help)),
        );
        let writes = HistogramOpts::from(about("write_seconds", "Real time that NATS took to store a journal record."));
        let metrics = Self {
            role: IntGaugeVec::new(
                about("role", "1 for the role that this process has.").const_label("world", world),
                &["role"],
            )?,
            term: gauge("term", "The term of the last leader that this process knows of.")?,
            followers: gauge("followers", "On the leader, the processes that follow it.")?,
            lag_ticks: gauge("lag_ticks", "On a follower, the journalled ticks that it has yet to run.")?,
            takeovers: counter("takeovers_total", "Times that this process has taken over from another leader.")?,
            divergences: counter("divergences_total", "Times that this process has differed from its leader.")?,
            lost_histories: counter("lost_histories_total", "Times that this process had records that NATS may lack.")?,
            write_seconds: Histogram::with_opts(writes.buckets(latency_buckets()))?,
        };
        let collectors: [Box<dyn Collector>; 8] = [
            Box::new(metrics.role.clone()),
            Box::new(metrics.term.clone()),
            Box::new(metrics.followers.clone()),
            Box::new(metrics.lag_ticks.clone()),
            Box::new(metrics.takeovers.clone()),
            Box::new(metrics.divergences.clone()),
            Box::new(metrics.lost_histories.clone()),
            Box::new(metrics.write_seconds.clone()),
        ];
        collectors.into_iter().try_for_each(|collector| registry.register(collector))?;
        metrics.show_role(Role::Waiting);
        Ok(metrics)
    }

    pub fn show_role(&self, now: Role) {
        for (role, label) in [(Role::Leader, "leader"), (Role::Follower, "follower"), (Role::Waiting, "waiting")] {
            self.role.with_label_values(&[label]).set((role == now).into());
        }
    }
}
