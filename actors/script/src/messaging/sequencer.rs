//! Resources that actors on all shards take in mid-turn, such as new ids, handed out in a deterministic order.
//!
//! Each shard runs its actors in order of id, and publishes the id that it has reached. An actor that needs a resource
//! waits until the other shards are past its id. The lowest id never waits, so there is no deadlock.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use greenroom_kernel::{ActorId, Name, NameMap, shard_of};

use super::memory_budget::LANES_MAX;

/// The steps for long path searches are split among this many groups of actors, which never wait for each other.
pub const SEARCH_GROUPS: usize = 4;

/// A wait that lasts longer is for a shard that a debugger has stopped, and must not keep a core busy.
const YIELDS_MAX: u32 = 200_000;

pub struct Sequencer {
    /// For each shard, the actor id that it has reached in this round.
    reached: Vec<Counter>,
    allocations: Mutex<Allocations>,
    /// The search steps that each group has used in this tick.
    search_steps: [Counter; SEARCH_GROUPS],
    /// The bytes that each lane has added in this round.
    lane_growth: [AtomicUsize; LANES_MAX],
}

/// On cache lines of its own, since one shard writes it often.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicU64);

struct Allocations {
    last: ActorId,
    /// The number of actors spawned in this round.
    born: usize,
    names: NameMap<ActorId>,
    /// The bytes that actors have added to the world in this round: summed up to some id, and by actor from there on.
    summed_growth: usize,
    growth: BTreeMap<ActorId, usize>,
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

impl Sequencer {
    pub fn new(shards: usize, last: ActorId) -> Self {
        Self {
            reached: (0..shards).map(|_| Counter(AtomicU64::new(u64::MAX))).collect(),
            allocations: Mutex::new(Allocations {
                last,
                born: 0,
                names: NameMap::new(),
                summed_growth: 0,
                growth: BTreeMap::new(),
            }),
            search_steps: Default::default(),
            lane_growth: std::array::from_fn(|_| AtomicUsize::new(0)),
        }
    }

    fn allocations(&self) -> MutexGuard<'_, Allocations> {
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn shards(&self) -> usize {
        self.reached.len()
    }

    /// The highest id so far.
    pub fn last_id(&self) -> ActorId {
        self.allocations().last
    }

    /// The ids from now on have this tag.
    pub fn retag(&self, tag: u32) {
        let mut allocations = self.allocations();
        allocations.last = allocations.last.with_tag(tag);
    }

    /// An id for an actor that is spawned from outside, between rounds.
    pub fn next_id(&self) -> ActorId {
        let mut allocations = self.allocations();
        allocations.last.0 += 1;
        allocations.last
    }

    pub fn begin_tick(&self) {
        self.search_steps.iter().for_each(|steps| steps.0.store(0, Ordering::Relaxed));
    }

    /// Call this before any of `shards` is told of the round. Each shard must then [`finish`](Self::finish) the round.
    pub fn begin_round(&self, shards: impl Iterator<Item = usize>) {
        shards.for_each(|shard| self.reach(shard, ActorId::OUTSIDE));
        let mut allocations = self.allocations();
        allocations.born = 0;
        allocations.names.clear();
        if allocations.summed_growth > 0 || !allocations.growth.is_empty() {
            (allocations.summed_growth, allocations.growth) = (0, BTreeMap::new());
            self.lane_growth.iter().for_each(|bytes| bytes.store(0, Ordering::Relaxed));
        }
    }

    #[inline]
    pub(crate) fn reach(&self, shard: usize, actor: ActorId) {
        self.reached[shard].0.store(actor.0, Ordering::Release);
    }

    pub fn finish(&self, shard: usize) {
        self.reach(shard, ActorId(u64::MAX));
    }

    fn wait_for(&self, shards: Range<usize>, actor: ActorId) {
        let mut yields = 0;
        while self.reached[shards.clone()].iter().any(|reached| reached.0.load(Ordering::Acquire) < actor.0) {
            if yields < YIELDS_MAX {
                yields += 1;
                std::thread::yield_now();
            } else {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    pub(crate) fn wait_for_all_before(&self, actor: ActorId) {
        self.wait_for(0..self.reached.len(), actor);
    }

    /// Claims an id, and the name if there is one. `room` is how many more actors the world had room for when the round
    /// began.
    pub(crate) fn claim(&self, spawner: ActorId, name: Option<&Name>, room: usize) -> Claim {
        self.wait_for(0..self.reached.len(), spawner);
        let mut allocations = self.allocations();
        if allocations.born >= room {
            return Claim::NoRoom;
        }
        allocations.last.0 += 1;
        let id = allocations.last;
        match name.map(|name| *allocations.names.entry(name.clone()).or_insert(id)) {
            Some(holder) if holder != id => Claim::NameTaken { id, holder },
            _ => {
                allocations.born += 1;
                Claim::Granted(id)
            }
        }
    }

    /// The bytes that earlier actors in this actor's lane have added. There are `1 << lane_bits` lanes.
    #[inline]
    pub(crate) fn lane_growth(&self, actor: ActorId, lane_bits: u32) -> usize {
        let (lane, shards) = (shard_of(actor, 1 << lane_bits), self.reached.len());
        let (first, last) = ((lane * shards) >> lane_bits, ((lane + 1) * shards - 1) >> lane_bits);
        if first != last {
            self.wait_for(first..last + 1, actor);
        }
        self.lane_growth[lane].load(Ordering::Relaxed)
    }

    /// What all actors before this one have added.
    pub(crate) fn growth_before(&self, actor: ActorId) -> usize {
        self.wait_for(0..self.reached.len(), actor);
        let mut allocations = self.allocations();
        while let Some(first) = allocations.growth.first_entry().filter(|first| *first.key() < actor) {
            allocations.summed_growth += first.remove();
        }
        allocations.summed_growth
    }

    #[cold]
    pub(crate) fn count_growth(&self, actor: ActorId, lane: usize, bytes: usize) {
        self.lane_growth[lane].fetch_add(bytes, Ordering::Relaxed);
        *self.allocations().growth.entry(actor).or_default() += bytes;
    }

    /// A lower bound on what [`Self::count_search`] would return. Does not wait.
    pub fn search_steps_so_far(&self, searcher: ActorId) -> u64 {
        self.search_steps[shard_of(searcher, SEARCH_GROUPS)].0.load(Ordering::Relaxed)
    }

    /// Counts a search, and gives the steps that the searcher's group had spent before it.
    pub fn count_search(&self, searcher: ActorId, steps: u64) -> u64 {
        let (group, shards) = (shard_of(searcher, SEARCH_GROUPS), self.reached.len());
        self.wait_for(group * shards / SEARCH_GROUPS..((group + 1) * shards).div_ceil(SEARCH_GROUPS), searcher);
        self.search_steps[group].0.fetch_add(steps, Ordering::Relaxed)
    }
}
