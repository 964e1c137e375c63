//! What a new actor is like once its behaviour's file has run, for the kinds whose file depends on nothing but the
//! program. Later actors of such a kind are copied from that.
//!
//! A copy is exactly what running the file gives. So it does not matter which actor made a blueprint, or whether one
//! exists yet.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use greenroom_kernel::{KindId, Name};
use greenroom_lua::{Anchor, Snapshot};

use crate::task::Tasks;

/// The memory that one blueprint may take.
pub(crate) const BLUEPRINT_BYTES_MAX: u32 = 4 << 20;
/// A program's blueprints may together take `limits.world_memory` divided by this.
const WORLD_MEMORY_DIVISOR: usize = 32;

/// An actor's `self` and its behaviour.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct Object {
    pub this: Anchor,
    pub behaviour: Anchor,
    /// The metatable of `self`, whose `__index` is the behaviour.
    pub link: Anchor,
}

/// All of an actor that a file changes if it calls only [pure](crate::HostFunction::pure) functions.
pub(crate) struct Blueprint {
    pub heap: Snapshot,
    pub object: Object,
    pub tasks: Tasks,
    pub module_chunks: Vec<(Name, u64)>,
    pub hears_refusals: bool,
}

#[derive(Default)]
pub(crate) struct Blueprints {
    /// By `KindId`. An entry is `None` if the kind's heap cannot be copied, or does not fit.
    kinds: Vec<OnceLock<Option<Blueprint>>>,
    bytes: AtomicUsize,
}

impl Blueprints {
    pub fn new(kinds: usize) -> Self {
        Self { kinds: (0..kinds).map(|_| OnceLock::new()).collect(), bytes: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn get(&self, kind: KindId) -> Option<&Blueprint> {
        self.kinds.get(kind.index())?.get()?.as_ref()
    }

    /// Calls `make` unless that has been done for the kind already.
    pub fn offer(&self, kind: KindId, world_memory: usize, make: impl FnOnce() -> Option<Blueprint>) {
        let take_room = |blueprint: &Blueprint| {
            let add =
                |bytes| Some(bytes + blueprint.heap.bytes()).filter(|sum| *sum <= world_memory / WORLD_MEMORY_DIVISOR);
            self.bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
        };
        if let Some(entry) = self.kinds.get(kind.index()) {
            entry.get_or_init(|| make().filter(take_room));
        }
    }
}
