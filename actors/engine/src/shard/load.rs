//! How much real time the heavy turns take. It is measured only while the world is overloaded, or may be.

use std::collections::BTreeMap;
use std::time::Instant;

use greenroom_kernel::KindId;
use greenroom_script::{MAIL_BYTES_PER_STEP, ScriptActor, steps_run};

/// A turn with at least this many steps is heavy. No budget is lowered this far.
pub(crate) const HEAVY_STEPS: u32 = 500;

/// Figures of heavy turns.
#[derive(Default)]
pub(crate) struct Load {
    pub seconds: f64,
    steps: f64,
    squared_steps: f64,
    pub kinds: BTreeMap<KindId, KindLoad>,
}

#[derive(Default)]
pub(crate) struct KindLoad {
    pub seconds: f64,
    /// The turns that ended because the actor had no steps left.
    pub exhausted_turns: u64,
}

/// The clock, the count of steps and the size of the actor's mail as a turn begins.
pub(super) struct TurnStart(Instant, i64, usize);

impl TurnStart {
    #[inline(never)]
    pub fn of(actor: &ScriptActor) -> Self {
        Self(Instant::now(), steps_run(), actor.unread_bytes())
    }
}

impl Load {
    #[inline(never)]
    pub(super) fn note_turn(&mut self, TurnStart(began, steps_before, unread): TurnStart, actor: &mut ScriptActor) {
        // `steps_run` counts only Lua code, and mail is decoded before any runs.
        let reading = unread.saturating_sub(actor.unread_bytes()) / MAIL_BYTES_PER_STEP;
        let steps = steps_run() - steps_before + reading as i64;
        if steps >= HEAVY_STEPS.into() {
            self.note(actor.kind(), steps as f64, began.elapsed().as_secs_f64(), actor.is_out_of_steps());
        }
    }

    pub fn note(&mut self, kind: KindId, steps: f64, seconds: f64, is_exhausted: bool) {
        let of_kind = self.kinds.entry(kind).or_default();
        of_kind.seconds += seconds;
        of_kind.exhausted_turns += u64::from(is_exhausted);
        self.seconds += seconds;
        self.steps += steps;
        self.squared_steps += steps * steps;
    }

    /// Adds a round. Its shards ran side by side, so only the slowest adds to `seconds`.
    pub fn add_round(&mut self, shards: Vec<Self>) {
        self.seconds += shards.iter().map(|shard| shard.seconds).fold(0.0, f64::max);
        for shard in shards {
            self.steps += shard.steps;
            self.squared_steps += shard.squared_steps;
            for (kind, more) in shard.kinds {
                let of_kind = self.kinds.entry(kind).or_default();
                of_kind.seconds += more.seconds;
                of_kind.exhausted_turns += more.exhausted_turns;
            }
        }
    }

    /// The mean steps of a turn, in which each turn has the weight of its steps.
    pub fn typical_steps(&self) -> f64 {
        self.squared_steps / self.steps.max(1.0)
    }
}
