//! The state of the whole world, as of the end of the last tick.

use greenroom_script::Views;
use prometheus::{Gauge, IntGauge, Registry, Result};

use super::{about, register_gauge, registered};

pub(crate) struct WorldMeters {
    pub tick_period: Gauge,
    paused: IntGauge,
    queued_events: IntGauge,
    memory: IntGauge,
    memory_limit: IntGauge,
    step_budget: IntGauge,
}

impl WorldMeters {
    pub fn new(registry: &Registry) -> Result<Self> {
        let count = |name, help| register_gauge(registry, name, help);
        let tick_period = Gauge::with_opts(about("tick_period_seconds", "A tick's share of real time."))?;
        Ok(Self {
            tick_period: registered(registry, tick_period)?,
            paused: count("paused", "1 while an operator has paused the world.")?,
            queued_events: count("queued_events", "Scripts' events that wait for the next tick.")?,
            memory: count("world_memory_bytes", "Bytes that count towards limits.world_memory.")?,
            memory_limit: count("world_memory_limit_bytes", "The value of limits.world_memory.")?,
            step_budget: count("step_budget", "Steps that an actor gains in a tick, which overload lowers.")?,
        })
    }

    pub fn record_memory(&self, used: usize, limit: usize) {
        self.memory.set(used as i64);
        self.memory_limit.set(limit as i64);
    }

    pub fn record_pause(&self, is_paused: bool) {
        self.paused.set(is_paused.into());
    }

    pub fn record(&self, views: &Views, is_paused: bool, steps_per_tick: u32) {
        self.step_budget.set(views.lowered_budget.map_or(steps_per_tick, |steps| steps.min(steps_per_tick)).into());
        self.record_pause(is_paused);
        self.queued_events.set(views.subscriptions.queued_events as i64);
    }
}
