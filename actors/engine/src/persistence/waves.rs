//! The saved form of the events that have yet to reach some of their listeners. `shard/waves.rs` explains waves.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use greenroom_kernel::{ActorId, Letter, Tick, shard_of};
use serde::{Deserialize, Serialize};

pub(crate) const WAVES_SECTION: &str = "waves";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Wave {
    pub events: Arc<[Letter]>,
    /// The listeners that wait, in order of id, each with the tick in which it gets the events. Those ticks never fall.
    pub listeners: VecDeque<(ActorId, Tick)>,
}

/// By their numbers, which count up as waves begin.
pub(crate) type Waves = BTreeMap<u64, Wave>;

/// Joins the shards' parts of each wave.
pub(crate) fn join_waves(shards: Vec<Waves>) -> Waves {
    let mut joined = Waves::new();
    for (number, Wave { events, listeners }) in shards.into_iter().flatten() {
        joined.entry(number).or_insert(Wave { events, listeners: VecDeque::new() }).listeners.extend(listeners);
    }
    joined.values_mut().for_each(|wave| wave.listeners.make_contiguous().sort());
    joined
}

/// One shard's part of each wave.
pub(crate) fn waves_of_shard(waves: &Waves, shard: usize, shards: usize) -> Waves {
    let part = |(&number, Wave { events, listeners }): (&u64, &Wave)| {
        let listeners: VecDeque<_> =
            listeners.iter().copied().filter(|(id, _)| shard_of(*id, shards) == shard).collect();
        (!listeners.is_empty()).then(|| (number, Wave { events: events.clone(), listeners }))
    };
    waves.iter().filter_map(part).collect()
}
