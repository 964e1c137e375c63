//! A whole world between two ticks, and how it is laid out in a save.
//!
//! Each part is MessagePack with structs as arrays, so a field may be added at the end with `#[serde(default)]` and a
//! variant anywhere, but nothing may be renamed, removed or moved without a new format version.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use greenroom_kernel::{ActorId, Limits, Name, Rules, Tick};
use greenroom_script::{Birth, Chunk, Program, ScriptActor, Scripts};
use greenroom_storage::Sections;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::idempotency::IdempotencyKeys;
use super::sections::{ACTORS_SECTION, DORMANT_SECTION, KEYS_SECTION, SCHEDULER_SECTION, SCRIPTS_SECTION};
use super::spool::{Spool, SpoolLimits, Spooled};
use crate::runtime::{Encoding, JobResult, encode};

/// The scheduler's part of the world's state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SchedulerState {
    /// The tick that is running, or else the next tick.
    pub tick: Tick,
    /// Spawned before the first round of the next tick.
    pub pending_births: Vec<Birth>,
    /// The ids of the actors that the present map placed.
    pub map_actors: Range<ActorId>,
    pub has_changed_map: bool,
    pub is_paused: bool,
    /// The actors that have heard `connected`, and no `disconnected` since.
    pub connected: BTreeSet<ActorId>,
    /// As [`Views::lowered_budget`](greenroom_script::Views::lowered_budget).
    #[serde(default)]
    pub lowered_budget: Option<u32>,
    #[serde(default)]
    pub waves_begun: u64,
    /// The last tick of each recent wave.
    #[serde(default)]
    pub wave_ends: Vec<Tick>,
}

/// Saved state that scripts cannot observe, and that is not part of the world's hash.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Bookkeeping {
    pub messages: u64,
    pub errors: u64,
    /// The highest ticket of a request from outside.
    pub last_ticket: u64,
    /// The results of jobs that have ended, so that those jobs do not run again after a load.
    pub job_results: Vec<JobResult>,
    /// A digest of the walls and zones of the map that the world began with. Format 1 has none.
    pub first_layout: Option<u64>,
    /// The director's first start has failed, and the next process is to try it again.
    pub has_failed_director: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SchedulerSection {
    pub state: SchedulerState,
    pub last_id: ActorId,
    pub bookkeeping: Bookkeeping,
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
    pub chunks: Arc<[Arc<Chunk>]>,
    pub is_dormant: bool,
}

/// The two parts of the actor's record, and the chunks that they refer to.
fn write_parts(actor: &mut ScriptActor) -> ([Vec<u8>; 2], Vec<Arc<Chunk>>) {
    let (data, heap) = actor.save();
    let chunks: Vec<_> = heap.chunks.iter().map(|chunk| chunk.id()).collect();
    ([encode(&(data, chunks)), heap.bytes], heap.chunks)
}

/// The bytes of the actor's record, and the chunks that they refer to.
pub(crate) fn write_actor(actor: &mut ScriptActor) -> (Vec<u8>, Vec<Arc<Chunk>>) {
    let (parts, chunks) = write_parts(actor);
    (parts.concat(), chunks)
}

/// Saving an actor briefly takes twice its size in memory, so only one thread at a time saves a large actor.
fn wait_if_large(actor: &ScriptActor, program: &Program) -> Option<MutexGuard<'static, ()>> {
    static SAVING: Mutex<()> = Mutex::new(());
    let is_large = actor.heap_bytes() > program.rules.limits.world_memory / 256;
    is_large.then(|| SAVING.lock().unwrap_or_else(PoisonError::into_inner))
}

/// A hash of the actor's record.
pub(crate) fn digest(actor: &mut ScriptActor, program: &Program) -> u128 {
    let (_turn, mut hash) = (wait_if_large(actor, program), Xxh3::new());
    write_parts(actor).0.iter().for_each(|part| hash.update(part));
    hash.digest128()
}

impl Record {
    pub fn of(actor: &mut ScriptActor, program: &Program, spool: &mut Spool, limits: &SpoolLimits) -> Self {
        let _turn = wait_if_large(actor, program);
        let (parts, chunks) = write_parts(actor);
        Self { id: actor.id(), bytes: spool.keep(&parts, limits), chunks: chunks.into(), is_dormant: false }
    }
}

/// The world waits while a snapshot is taken. Laying the snapshot out as sections can be done later, on any thread.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub scheduler: SchedulerSection,
    pub program: Arc<Program>,
    pub keys: IdempotencyKeys,
    /// Each subsystem's name and section.
    pub subsystems: Vec<(&'static str, Encoding)>,
    pub records: Vec<Record>,
}

/// A save's sections.
pub(crate) struct LaidOut {
    /// Every section but the last, which is built from `records` while the save is written.
    sections: Vec<Encoding>,
    records: Vec<Record>,
}

impl Sections for LaidOut {
    fn lengths(&self) -> Vec<u64> {
        let actors = self.records.iter().map(|record| 16 + record.bytes.length() as u64).sum();
        self.sections.iter().map(Encoding::length).chain([actors]).collect()
    }

    fn write_section(&self, index: usize, out: &mut dyn Write) -> io::Result<()> {
        if let Some(section) = self.sections.get(index) {
            return section.write_to(out);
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
        let mut earlier = BTreeMap::new();
        earlier.extend(self.records.iter().flat_map(|record| &*record.chunks).map(|chunk| (chunk.id(), chunk)));
        earlier.retain(|id, _| !self.program.has_chunk(*id));
        let scripts = ScriptsSection {
            rules: self.program.rules.clone(),
            scripts: self.program.scripts.clone(),
            kinds: self.program.kind_names(),
            earlier: earlier.values().map(|chunk| (chunk.name().into(), chunk.text().into())).collect(),
        };
        let own = [
            (SCHEDULER_SECTION, Encoding::later(self.scheduler)),
            (SCRIPTS_SECTION, Encoding::later(scripts)),
            (KEYS_SECTION, Encoding::later(self.keys)),
        ];
        let dormant: Vec<_> = self.records.iter().filter(|record| record.is_dormant).map(|record| record.id).collect();
        let dormant = (!dormant.is_empty()).then(|| (DORMANT_SECTION, Encoding::later(dormant)));
        let (mut names, mut sections): (Vec<_>, Vec<_>) = own.into_iter().chain(self.subsystems).chain(dormant).unzip();
        names.push(ACTORS_SECTION);
        sections.insert(0, Encoding::now(&names));
        LaidOut { sections, records: self.records }
    }

    /// The world's hash, from a snapshot that has its actors' records.
    pub fn hash_with_records(&self) -> io::Result<String> {
        let (mut outline, mut bytes) = (self.clone(), Vec::new());
        let digest = |record: Record| {
            bytes.clear();
            record.bytes.write_to(&mut bytes).map(|()| (record.id, xxh3_128(&bytes)))
        };
        let digests = std::mem::take(&mut outline.records).into_iter().map(digest).collect::<io::Result<_>>()?;
        Ok(outline.hash(digests))
    }

    /// The world's hash. `digests` has a hash of each actor, so the snapshot need not contain the actors' records.
    pub fn hash(self, mut digests: Vec<(ActorId, u128)>) -> String {
        digests.sort_unstable();
        let mut hash = Xxh3::new();
        // Leave out `world_memory`: its default depends on the machine, and it does not affect a world that stays below
        // it. Which actors are dormant follows from that limit, and is left out too.
        let mut rules = self.program.rules.clone();
        (rules.limits.world_memory, rules.limits.is_world_memory_fitted) = (Limits::default().world_memory, false);
        hash.update(&encode(&(&self.scheduler.state, self.scheduler.last_id, &self.program.version, rules)));
        self.subsystems.iter().for_each(|(_, section)| section.for_each_piece(|piece| hash.update(piece)));
        digests.iter().for_each(|(_, digest)| hash.update(&digest.to_le_bytes()));
        format!("{:032x}", hash.digest128())
    }
}
