//! What the clock and the subsystems hold, as of the end of the last tick.

use greenroom_script::Views;
use prometheus::{Gauge, IntGauge, Registry, Result};

use super::{about, registered};

pub(crate) struct WorldMeters {
    pub tick_period: Gauge,
    paused: IntGauge,
    bodies: IntGauge,
    walkers: IntGauge,
    dynamic_bodies: IntGauge,
    zones: IntGauge,
    queued_events: IntGauge,
    blackboard_bytes: IntGauge,
    memory: IntGauge,
    memory_limit: IntGauge,
}

impl WorldMeters {
    pub fn new(registry: &Registry) -> Result<Self> {
        let count = |name, help| registered(registry, IntGauge::with_opts(about(name, help))?);
        let tick_period = Gauge::with_opts(about("tick_period_seconds", "A tick's share of real time."))?;
        Ok(Self {
            tick_period: registered(registry, tick_period)?,
            paused: count("paused", "1 while an operator has paused the world.")?,
            bodies: count("bodies", "Actors that have a body.")?,
            walkers: count("walkers", "Bodies that are walking.")?,
            dynamic_bodies: count("dynamic_bodies", "Bodies that physics moves.")?,
            zones: count("zones", "Zones, from the map and from scripts.")?,
            queued_events: count("queued_events", "Scripts' events that wait for the next tick.")?,
            blackboard_bytes: count("blackboard_bytes", "Bytes in the blackboard's entries.")?,
            memory: count("world_memory_bytes", "Bytes that count towards limits.world_memory.")?,
            memory_limit: count("world_memory_limit_bytes", "The value of limits.world_memory.")?,
        })
    }

    pub fn record_memory(&self, used: usize, limit: usize) {
        self.memory.set(used as i64);
        self.memory_limit.set(limit as i64);
    }

    pub fn record(&self, views: &Views, walkers: usize, is_paused: bool) {
        let counts = [
            (&self.paused, is_paused.into()),
            (&self.bodies, views.space.len()),
            (&self.walkers, walkers),
            (&self.dynamic_bodies, views.physics.dynamic_count()),
            (&self.zones, views.zone_count),
            (&self.queued_events, views.subscriptions.queued_events),
            (&self.blackboard_bytes, views.blackboard.bytes),
        ];
        counts.into_iter().for_each(|(gauge, count)| gauge.set(count as i64));
    }
}
