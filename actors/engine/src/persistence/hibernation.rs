//! When actors hibernate, and the form in which they are kept meanwhile. The world is the same whatever is chosen here.

use std::sync::Arc;

use greenroom_kernel::{Rules, Tick};
use greenroom_script::{Chunk, ScriptActor, Summary};

use super::packed::PackedRecord;

/// A world with at most this many actors has too little memory to gain.
pub(crate) const SMALL_WORLD_ACTORS: usize = 10_000;

/// `[hibernation]` of config/default.toml.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hibernation {
    /// With infinity, only dormant actors hibernate. With 0, actors hibernate after every turn, in a world of any size.
    pub idle_seconds: f64,
}

impl Default for Hibernation {
    fn default() -> Self {
        Self { idle_seconds: 10.0 }
    }
}

impl Hibernation {
    pub(crate) fn is_forced(self) -> bool {
        self.idle_seconds == 0.0
    }

    /// For how many ticks an actor must be idle in a world of so many actors. `None` if no actor is to hibernate.
    pub(crate) fn idle_ticks(self, rules: &Rules, actors: usize) -> Option<u64> {
        if self.is_forced() {
            return Some(0);
        }
        (actors > SMALL_WORLD_ACTORS && self.idle_seconds.is_finite()).then(|| rules.ticks(self.idle_seconds))
    }
}

/// Whether an actor has had no turn in the last `ticks`, and is due for none in the next.
pub(crate) fn is_idle(last_turn: Tick, due: Tick, now: Tick, ticks: u64) -> bool {
    ticks == 0 || last_turn.after(ticks) <= now && now.after(ticks) <= due
}

/// An actor as a save has it, and the chunks that it refers to.
pub(crate) struct StoredActor {
    pub summary: Summary,
    pub record: PackedRecord,
    pub chunks: Vec<Arc<Chunk>>,
    pub is_dormant: bool,
}

/// The actors with which one shard starts.
#[derive(Default)]
pub(crate) struct ShardActors {
    pub awake: Vec<ScriptActor>,
    pub hibernating: Vec<StoredActor>,
}
