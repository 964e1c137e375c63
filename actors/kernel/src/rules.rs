//! The settings that decide what a world does. The same rules, scripts and inputs give the same world.

mod costs;

use serde::{Deserialize, Serialize};

pub use self::costs::Costs;
use crate::Tick;

/// `[world]` and `[limits]` of config/default.toml, which describes each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub name: String,
    pub tick_rate: f64,
    pub seed: u64,
    pub rounds_per_tick: u32,
    pub limits: Limits,
    #[serde(default)]
    pub costs: Costs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub messages_per_tick: u32,
    pub mailbox_messages: usize,
    pub mailbox_bytes: usize,
    pub message_bytes: usize,
    /// At most [`DEPTH_MAX`](crate::DEPTH_MAX) less 8, which leaves the engine room to wrap a payload in its own.
    pub message_depth: usize,
    pub actor_memory: usize,
    pub steps_per_tick: u32,
    pub busy_seconds: f64,
    pub actors: usize,
    pub world_memory: usize,
    pub queued_events: usize,
    pub queued_event_bytes: usize,
    pub blackboard_keys: usize,
    pub blackboard_bytes: usize,
    pub metric_names: usize,
    pub idempotency_keys: usize,
    pub idempotency_seconds: f64,
    #[serde(default = "usual_search_steps")]
    pub search_steps_per_tick: u64,
    #[serde(default = "usual_remote_seconds")]
    pub remote_mail_seconds: f64,
    #[serde(default = "usual_remote_bytes")]
    pub remote_mail_bytes: usize,
    /// No setting gave `world_memory`, so it was derived from a machine's memory.
    #[serde(default)]
    pub is_world_memory_fitted: bool,
    #[serde(default = "usual_output_bytes")]
    pub backend_output_bytes: usize,
}

fn usual_search_steps() -> u64 {
    2_000_000
}

fn usual_remote_seconds() -> f64 {
    60.0
}

fn usual_output_bytes() -> usize {
    64 << 20
}

fn usual_remote_bytes() -> usize {
    64 << 20
}

impl Limits {
    /// For a world that continues from `recorded`. If both limits were derived from a machine's memory, the lower
    /// applies, so that the world behaves on a larger machine as it did on the smaller.
    pub fn keep_fitted_memory(&mut self, recorded: &Self) {
        if self.is_world_memory_fitted && recorded.is_world_memory_fitted {
            self.world_memory = self.world_memory.min(recorded.world_memory);
        }
    }
}

impl Rules {
    /// Whether a world can run under these rules at all. This validates what a file says; settings have narrower
    /// ranges.
    pub fn are_workable(&self) -> bool {
        let limits = &self.limits;
        (0.001..=1e6).contains(&self.tick_rate)
            && (1..=1_000_000).contains(&self.rounds_per_tick)
            && limits.steps_per_tick > 0
            && limits.message_depth <= crate::DEPTH_MAX - 8
            && [limits.message_bytes, limits.actor_memory, limits.world_memory].iter().all(|bytes| *bytes < 1 << 50)
    }

    /// How many ticks a wait of `seconds` lasts: one at least, and `u64::MAX` for infinity.
    #[inline]
    pub fn ticks(&self, seconds: f64) -> u64 {
        // Rounds up without `ceil`, which is a call into the C library on the oldest processors that we build for.
        let exact = seconds * self.tick_rate - 1e-9;
        if exact <= 1.0 {
            return 1;
        }
        let whole = exact as u64;
        whole.saturating_add(u64::from((whole as f64) < exact)).max(1)
    }

    pub fn busy_ticks(&self) -> u64 {
        self.ticks(self.limits.busy_seconds)
    }

    #[inline]
    pub fn seconds(&self, tick: Tick) -> f64 {
        tick.0 as f64 / self.tick_rate
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            name: "world".into(),
            tick_rate: 20.0,
            seed: 0,
            rounds_per_tick: 16,
            limits: Limits::default(),
            costs: Costs::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            messages_per_tick: 10_000,
            mailbox_messages: 100_000,
            mailbox_bytes: 16 << 20,
            message_bytes: 1 << 20,
            message_depth: 64,
            actor_memory: 16 << 20,
            steps_per_tick: 500_000,
            busy_seconds: 10.0,
            actors: 1_000_000,
            world_memory: 8 << 30,
            queued_events: 100_000,
            queued_event_bytes: 64 << 20,
            blackboard_keys: 100_000,
            blackboard_bytes: 64 << 20,
            metric_names: 200,
            idempotency_keys: 100_000,
            idempotency_seconds: 86_400.0,
            search_steps_per_tick: usual_search_steps(),
            remote_mail_seconds: usual_remote_seconds(),
            remote_mail_bytes: usual_remote_bytes(),
            is_world_memory_fitted: false,
            backend_output_bytes: usual_output_bytes(),
        }
    }
}
