//! A whole world between two ticks, and how it is laid out in a save. docs/saves.md describes the format.
//!
//! Each part is MessagePack with structs as arrays, so a field may be added at the end with `#[serde(default)]` and a
//! variant anywhere, but nothing may be renamed, removed or moved without a new format version.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Name, Rules, Tick, Ticket};
use greenroom_script::{Birth, Chunk, Program, ScriptActor, Scripts};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::clock::{Encoding, encode};

/// The sections of a save, in order. The subsystems' come between `KEYS` and `ACTORS`.
pub(crate) mod section {
    pub const CLOCK: usize = 0;
    pub const SCRIPTS: usize = 1;
    pub const KEYS: usize = 2;
    pub const DIRECTORY: usize = 3;
    pub const EVENTS: usize = 4;
    pub const SPACE: usize = 5;
    pub const NAVIGATION: usize = 6;
    pub const BLACKBOARD: usize = 7;
    pub const ZONES: usize = 8;
    pub const PHYSICS: usize = 9;
    pub const CUES: usize = 10;
    pub const ACTORS: usize = 11;
    /// Only in a world that has been in a cluster.
    pub const CLUSTER: usize = 12;
    pub const NAMES: [&str; 13] = [
        "clock",
        "scripts",
        "keys",
        "directory",
        "events",
        "space",
        "navigation",
        "blackboard",
        "zones",
        "physics",
        "cues",
        "actors",
        "cluster",
    ];
}

/// The clock's part of the world's state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ClockState {
    /// The one that is running, or the next.
    pub tick: Tick,
    /// Spawned at the start of the first tick.
    pub cast: Vec<Birth>,
    /// Named saves that have been asked for, oldest first.
    pub saves: VecDeque<PlannedSave>,
    /// When the last of them was due.
    pub last_save: Option<Tick>,
    /// The ids of the actors that the present map placed.
    pub placed: Range<ActorId>,
    pub level_change: Option<LevelChange>,
    pub has_changed_level: bool,
    pub is_paused: bool,
    /// The actors that have heard `connected` last.
    #[serde(default)]
    pub connected: BTreeSet<ActorId>,
}

/// A `world.load_map` that is under way.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LevelChange {
    pub path: String,
    /// The file is read after this tick.
    pub due: Tick,
    pub waiter: (ActorId, Ticket),
    /// The new map's actors, once it has replaced the old one.
    pub cast: Option<Vec<Birth>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PlannedSave {
    pub name: String,
    /// It is taken at the end of this tick.
    pub due: Tick,
    pub waiter: (ActorId, Ticket),
}

/// What a save keeps that no script can find out, and that is not part of the world's hash.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Bookkeeping {
    pub messages: u64,
    pub errors: u64,
    /// The highest ticket of a request from outside.
    pub last_ticket: u64,
    /// How the first planned save went, if that is known and the world has yet to be told.
    pub save_outcome: Option<Result<(), String>>,
    /// A digest of the walls and zones of the map that the world began with. Format 1 has none.
    #[serde(default)]
    pub first_layout: Option<u64>,
    /// The director's first start has failed, and the next process is to try it again.
    #[serde(default)]
    pub has_failed_director: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClockSection {
    pub state: ClockState,
    pub last_id: ActorId,
    pub books: Bookkeeping,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ScriptsSection {
    pub rules: Rules,
    pub scripts: Scripts,
    pub kinds: Vec<Name>,
    /// Files of earlier versions that tasks still run in, by name and text.
    pub earlier: Vec<(String, Vec<u8>)>,
}

/// One actor as a save has it: its plain data, the ids of its heap's chunks, and then the heap.
#[derive(Clone)]
pub(crate) struct Record {
    pub id: ActorId,
    bytes: Arc<[u8]>,
    earlier_chunks: Vec<Arc<Chunk>>,
}

/// The bytes of its record, and the chunks that those refer to.
pub(crate) fn write_actor(actor: &mut ScriptActor) -> (Vec<u8>, Vec<Arc<Chunk>>) {
    let (data, heap) = actor.save();
    let mut bytes = Vec::with_capacity(heap.bytes.len() + 512);
    let chunks: Vec<_> = heap.chunks.iter().map(|chunk| chunk.id()).collect();
    rmp_serde::encode::write(&mut bytes, &(data, chunks)).expect("plain data can be written to memory");
    bytes.extend(heap.bytes);
    (bytes, heap.chunks)
}

impl Record {
    pub fn of(actor: &mut ScriptActor, program: &Program) -> Self {
        let (bytes, mut chunks) = write_actor(actor);
        chunks.retain(|chunk| !program.has_chunk(chunk.id()));
        Self { id: actor.id(), bytes: bytes.into(), earlier_chunks: chunks }
    }

    pub fn digest(&self) -> (ActorId, u128) {
        (self.id, xxh3_128(&self.bytes))
    }
}

/// Splits the actors' section into ids and records: each is an id and a length, in 8 bytes each, and its bytes.
pub(crate) fn split_records(mut section: &[u8]) -> Option<Vec<(ActorId, &[u8])>> {
    let mut records = Vec::new();
    while !section.is_empty() {
        let mut word = || section.split_off(..8)?.try_into().ok().map(u64::from_le_bytes);
        let (id, length) = (ActorId(word()?), usize::try_from(word()?).ok()?);
        records.push((id, section.split_off(..length)?));
    }
    Some(records)
}

/// Taking one holds the world up. Laying it out does not, and can be done on any thread.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub clock: ClockSection,
    pub program: Arc<Program>,
    pub keys: crate::keys::Keys,
    /// From `DIRECTORY` on.
    pub subsystems: Vec<Encoding>,
    pub links: Option<Encoding>,
    pub records: Vec<Record>,
}

impl Snapshot {
    /// The same world gives the same bytes on any number of threads.
    pub fn into_sections(mut self) -> Vec<Vec<u8>> {
        self.records.sort_unstable_by_key(|record| record.id);
        let earlier: BTreeMap<_, _> =
            self.records.iter().flat_map(|record| &record.earlier_chunks).map(|chunk| (chunk.id(), chunk)).collect();
        let scripts = ScriptsSection {
            rules: self.program.rules.clone(),
            scripts: self.program.scripts.clone(),
            kinds: self.program.kind_names(),
            earlier: earlier.values().map(|chunk| (chunk.name().into(), chunk.text().into())).collect(),
        };
        let mut actors = Vec::with_capacity(self.records.iter().map(|record| 16 + record.bytes.len()).sum());
        for Record { id, bytes, .. } in &self.records {
            actors.extend([id.0, bytes.len() as u64].map(u64::to_le_bytes).as_flattened());
            actors.extend_from_slice(bytes);
        }
        [encode(&self.clock), encode(&scripts), encode(&self.keys)]
            .into_iter()
            .chain(self.subsystems.into_iter().map(Encoding::bytes))
            .chain([actors])
            .chain(self.links.map(Encoding::bytes))
            .collect()
    }

    /// The world's hash. `digests` are those of its actors, which need not be among its records.
    pub fn hash(self, mut digests: Vec<(ActorId, u128)>) -> String {
        digests.sort_unstable();
        let mut hash = Xxh3::new();
        hash.update(&encode(&(&self.clock.state, self.clock.last_id, &self.program.version, &self.program.rules)));
        self.subsystems.into_iter().chain(self.links).for_each(|section| hash.update(&section.bytes()));
        digests.iter().for_each(|(_, digest)| hash.update(&digest.to_le_bytes()));
        format!("{:032x}", hash.digest128())
    }
}
