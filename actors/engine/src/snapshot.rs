//! A whole world between two ticks, and how it is laid out in a save. docs/saves.md describes the format.
//!
//! Each part is MessagePack with structs as arrays, so a field may be added at the end with `#[serde(default)]` and a
//! variant anywhere, but nothing may be renamed, removed or moved without a new format version.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use greenroom_kernel::{ActorId, Limits, Name, Rules, Tick, Ticket};
use greenroom_script::{Birth, Chunk, Program, ScriptActor, Scripts};
use greenroom_storage::Sections;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::clock::{Encoding, encode};
use crate::spool::{Spool, SpoolLimits, Spooled};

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
    pub bytes: Spooled,
    earlier_chunks: Vec<Arc<Chunk>>,
}

/// The two parts of its record, and the chunks that those refer to.
fn write_parts(actor: &mut ScriptActor) -> ([Vec<u8>; 2], Vec<Arc<Chunk>>) {
    let (data, heap) = actor.save();
    let chunks: Vec<_> = heap.chunks.iter().map(|chunk| chunk.id()).collect();
    ([encode(&(data, chunks)), heap.bytes], heap.chunks)
}

/// The bytes of its record, and the chunks that those refer to.
pub(crate) fn write_actor(actor: &mut ScriptActor) -> (Vec<u8>, Vec<Arc<Chunk>>) {
    let (parts, chunks) = write_parts(actor);
    (parts.concat(), chunks)
}

/// Saving an actor takes twice its size for a moment, so the threads take turns with those that are large.
fn wait_if_large(actor: &ScriptActor, program: &Program) -> Option<MutexGuard<'static, ()>> {
    static SAVING: Mutex<()> = Mutex::new(());
    let is_large = actor.heap_bytes() > program.rules.limits.world_memory / 256;
    is_large.then(|| SAVING.lock().unwrap_or_else(PoisonError::into_inner))
}

/// A hash of the bytes of its record.
pub(crate) fn digest(actor: &mut ScriptActor, program: &Program) -> u128 {
    let (_turn, mut hash) = (wait_if_large(actor, program), Xxh3::new());
    write_parts(actor).0.iter().for_each(|part| hash.update(part));
    hash.digest128()
}

impl Record {
    pub fn of(actor: &mut ScriptActor, program: &Program, spool: &mut Spool, limits: &SpoolLimits) -> Self {
        let _turn = wait_if_large(actor, program);
        let (parts, mut chunks) = write_parts(actor);
        chunks.retain(|chunk| !program.has_chunk(chunk.id()));
        Self { id: actor.id(), bytes: spool.keep(&parts, limits), earlier_chunks: chunks }
    }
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

/// A save's sections.
pub(crate) struct LaidOut {
    /// That of the actors is empty: it is made from `records` as it is written.
    pub sections: Vec<Vec<u8>>,
    records: Vec<Record>,
}

impl Sections for LaidOut {
    fn lengths(&self) -> Vec<u64> {
        let mut lengths = self.sections.lengths();
        lengths[section::ACTORS] = self.records.iter().map(|record| 16 + record.bytes.length() as u64).sum();
        lengths
    }

    fn write_section(&self, index: usize, out: &mut dyn Write) -> io::Result<()> {
        if index != section::ACTORS {
            return self.sections.write_section(index, out);
        }
        self.records.iter().try_for_each(|Record { id, bytes, .. }| {
            out.write_all([id.0, bytes.length() as u64].map(u64::to_le_bytes).as_flattened())?;
            bytes.write_to(out)
        })
    }
}

impl Snapshot {
    /// The same world gives the same bytes on any number of threads.
    pub fn lay_out(mut self) -> LaidOut {
        self.records.sort_unstable_by_key(|record| record.id);
        let earlier: BTreeMap<_, _> =
            self.records.iter().flat_map(|record| &record.earlier_chunks).map(|chunk| (chunk.id(), chunk)).collect();
        let scripts = ScriptsSection {
            rules: self.program.rules.clone(),
            scripts: self.program.scripts.clone(),
            kinds: self.program.kind_names(),
            earlier: earlier.values().map(|chunk| (chunk.name().into(), chunk.text().into())).collect(),
        };
        let sections = [encode(&self.clock), encode(&scripts), encode(&self.keys)]
            .into_iter()
            .chain(self.subsystems.into_iter().map(Encoding::bytes))
            .chain([Vec::new()])
            .chain(self.links.map(Encoding::bytes));
        LaidOut { sections: sections.collect(), records: self.records }
    }

    /// The world's hash. `digests` are those of its actors, which need not be among its records.
    pub fn hash(self, mut digests: Vec<(ActorId, u128)>) -> String {
        digests.sort_unstable();
        let mut hash = Xxh3::new();
        // The default follows the machine, and changes nothing in a world that stays below it.
        let mut rules = self.program.rules.clone();
        (rules.limits.world_memory, rules.limits.is_world_memory_fitted) = (Limits::default().world_memory, false);
        hash.update(&encode(&(&self.clock.state, self.clock.last_id, &self.program.version, rules)));
        self.subsystems.into_iter().chain(self.links).for_each(|section| hash.update(&section.bytes()));
        digests.iter().for_each(|(_, digest)| hash.update(&digest.to_le_bytes()));
        format!("{:032x}", hash.digest128())
    }
}
