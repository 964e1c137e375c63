//! Ids and names for new actors, handed out at once and yet in an order that no race decides.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use greenroom_kernel::{ActorId, KindId, Name, NameMap, Payload};
use greenroom_world::Point;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Birth {
    pub id: ActorId,
    pub kind: KindId,
    pub name: Option<Arc<Name>>,
    pub args: Payload,
    pub at: Option<Point>,
}

/// A turnstile. Each stage runs its actors in the order of their ids and says which it has reached; an actor that
/// spawns waits until every other stage is past its id. The lowest id never waits, so neither does anyone for ever.
pub struct Births {
    reached: Vec<Reached>,
    ledger: Mutex<Ledger>,
}

/// On cache lines of its own, since its stage writes it at every turn.
#[repr(align(128))]
struct Reached(AtomicU64);

struct Ledger {
    last: ActorId,
    /// Since the round began.
    born: usize,
    names: NameMap<ActorId>,
}

pub(crate) enum Claim {
    Granted(ActorId),
    /// An earlier spawn of this round has the name. The id is used up all the same.
    NameTaken {
        id: ActorId,
        holder: ActorId,
    },
    NoRoom,
}

impl Births {
    pub fn new(stages: usize, last: ActorId) -> Self {
        let reached = (0..stages).map(|_| Reached(AtomicU64::new(u64::MAX))).collect();
        Self { reached, ledger: Mutex::new(Ledger { last, born: 0, names: NameMap::new() }) }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The highest id so far.
    pub fn last(&self) -> ActorId {
        self.ledger().last
    }

    /// An id for an actor that is spawned from outside, between rounds.
    pub fn next_id(&self) -> ActorId {
        let mut ledger = self.ledger();
        ledger.last.0 += 1;
        ledger.last
    }

    /// Before any of `stages` is told of the round. Each must then [`finish`](Self::finish) it.
    pub fn begin_round(&self, stages: impl Iterator<Item = usize>) {
        stages.for_each(|stage| self.reach(stage, ActorId::OUTSIDE));
        let mut ledger = self.ledger();
        ledger.born = 0;
        ledger.names.clear();
    }

    #[inline]
    pub fn reach(&self, stage: usize, actor: ActorId) {
        self.reached[stage].0.store(actor.0, Ordering::Release);
    }

    pub fn finish(&self, stage: usize) {
        self.reach(stage, ActorId(u64::MAX));
    }

    /// `room` is how many more actors the world had room for when the round began.
    pub(crate) fn claim(&self, spawner: ActorId, name: Option<&Name>, room: usize) -> Claim {
        while self.reached.iter().any(|reached| reached.0.load(Ordering::Acquire) < spawner.0) {
            std::thread::yield_now();
        }
        let mut ledger = self.ledger();
        if ledger.born >= room {
            return Claim::NoRoom;
        }
        ledger.last.0 += 1;
        let id = ledger.last;
        match name.map(|name| *ledger.names.entry(name.clone()).or_insert(id)) {
            Some(holder) if holder != id => Claim::NameTaken { id, holder },
            _ => {
                ledger.born += 1;
                Claim::Granted(id)
            }
        }
    }
}
