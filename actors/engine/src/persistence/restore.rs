//! Turns a save's sections into a world that is ready to run. A save is loaded whole or not at all.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Tick, shard_of};
use greenroom_script::{Chunk, Heap, Program, SavedActor, ScriptActor, Summary, compile_chunks};
use greenroom_storage::Save;
use greenroom_world::Level;

use super::hibernation::{Hibernation, ShardActors, StoredActor, is_idle};
use super::idempotency::IdempotencyKeys;
use super::packed::PackedRecord;
use super::sections::{
    ACTORS_SECTION, DORMANT_SECTION, KEYS_SECTION, NamedSections, SCHEDULER_SECTION, SCRIPTS_SECTION,
};
use super::snapshot::{SchedulerSection, ScriptsSection};
use super::waves::{WAVES_SECTION, Waves};
use crate::runtime::{STACK_BYTES, SavedSubsystems};
use crate::subsystems::cluster::{CLUSTER, Cluster};
use crate::subsystems::directory::{DIRECTORY, SavedDirectory};
use crate::subsystems::events::{EVENTS, Events};
use crate::subsystems::{SUBSYSTEMS, host_api};

/// Actors are loaded in batches of about this many bytes, so that their records are never all in memory at once.
const BATCH_BYTES: usize = 8 << 20;

/// A world that has no threads yet.
pub(crate) struct WorldState {
    pub scheduler: SchedulerSection,
    pub program: Arc<Program>,
    pub keys: IdempotencyKeys,
    pub directory: SavedDirectory,
    pub events: Events,
    pub cluster: Cluster,
    pub subsystems: SavedSubsystems,
    /// The map of a new world, which its subsystems have yet to be given.
    pub first_level: Option<Level>,
    /// By shard.
    pub actors: Vec<ShardActors>,
    pub waves: Waves,
}

/// Gives `take` the actors' records in batches. Each is an id and a length, in 8 bytes each, and then its bytes.
pub(crate) fn read_records(
    sections: &NamedSections<'_>,
    mut take: impl FnMut(&[(ActorId, Vec<u8>)]) -> Result<(), String>,
) -> Result<(), String> {
    sections.save.stream_section(sections.place(ACTORS_SECTION)?, |section| {
        let damaged = || "its actors section is damaged".to_owned();
        let mut up_to = |length: u64| {
            let mut bytes = Vec::with_capacity(length.min(BATCH_BYTES as u64) as usize);
            Read::take(&mut *section, length).read_to_end(&mut bytes).map(|_| bytes).map_err(|error| error.to_string())
        };
        let (mut batch, mut batch_bytes, mut last) = (Vec::new(), 0, None);
        loop {
            let (id, length) = match up_to(16)?.as_chunks() {
                ([], []) => return take(&batch),
                (&[id, length], []) => (ActorId(u64::from_le_bytes(id)), u64::from_le_bytes(length)),
                _ => return Err(damaged()),
            };
            let record = up_to(length)?;
            if record.len() as u64 != length || last.replace(id) >= Some(id) {
                return Err(damaged());
            }
            batch_bytes += 16 + record.len();
            batch.push((id, record));
            if batch_bytes >= BATCH_BYTES {
                take(&std::mem::take(&mut batch))?;
                batch_bytes = 0;
            }
        }
    })?
}

pub(crate) fn read_actor(
    mut record: &[u8],
    chunk: impl Fn(u64) -> Option<Arc<Chunk>>,
) -> Result<(SavedActor, Heap), String> {
    let (data, ids): (SavedActor, Vec<u64>) = rmp_serde::from_read(&mut record).map_err(|error| error.to_string())?;
    let chunks = ids.into_iter().map(chunk).collect::<Option<_>>();
    Ok((data, Heap { bytes: record.into(), chunks: chunks.ok_or("it runs a script that the save lacks")? }))
}

/// Loads a hibernating actor. If its heap is damaged, the actor fails in its next turn.
pub(crate) fn wake_actor(record: &PackedRecord, chunks: &[Arc<Chunk>], program: &Program) -> ScriptActor {
    let (data, heap) = read_actor(&record.unpack(), |id| chunks.iter().find(|chunk| chunk.id() == id).cloned())
        .expect("this process has written or read the record before");
    let (actor, damage) = ScriptActor::wake(data, &heap, program);
    if let Some(damage) = damage {
        tracing::error!("{} {} cannot be woken, so it fails: {damage}", program.kind_name(actor.kind()), actor.id());
    }
    actor
}

/// Loads the records of one save.
struct Loader<'a> {
    program: &'a Program,
    chunks: BTreeMap<u64, &'a Arc<Chunk>>,
    tick: Tick,
    /// An actor that is idle for so many ticks keeps its record, and its heap is not loaded.
    idle_ticks: Option<u64>,
    /// So does a dormant actor. These are in order.
    dormant: Vec<ActorId>,
}

impl Loader<'_> {
    fn load(&self, id: ActorId, record: &[u8], into: &mut ShardActors) -> Result<(), String> {
        let damaged = |problem: String| format!("actor {id} is damaged: {problem}");
        let (data, heap) =
            read_actor(record, |id| self.chunks.get(&id).map(|&chunk| chunk.clone())).map_err(damaged)?;
        let is_dormant = self.dormant.binary_search(&id).is_ok();
        let hibernates = |summary: &Summary| {
            let is_idle = |ticks| is_idle(summary.last_turn, summary.due, self.tick, ticks);
            is_dormant || summary.is_at_rest && self.idle_ticks.is_some_and(is_idle)
        };
        let own_id = match data.summary(self.program).filter(hibernates) {
            Some(summary) => {
                let (own_id, record) = (summary.id, PackedRecord::of(record));
                into.hibernating.push(StoredActor { summary, record, chunks: heap.chunks, is_dormant });
                own_id
            }
            None => {
                let actor = ScriptActor::load(data, &heap, self.program).map_err(|error| damaged(error.to_string()))?;
                let own_id = actor.id();
                into.awake.push(actor);
                own_id
            }
        };
        if own_id == id { Ok(()) } else { Err(format!("actor {id} is filed under another id")) }
    }

    /// Uses one thread for each shard.
    fn load_all(&self, records: &[(ActorId, Vec<u8>)], shards: &mut [ShardActors]) -> Result<(), String> {
        let count = shards.len();
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for (shard, into) in shards.iter_mut().enumerate() {
                let mut own = records.iter().filter(move |(id, _)| shard_of(*id, count) == shard);
                let load = move || own.try_for_each(|(id, record)| self.load(*id, record, into));
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, load);
                threads.push(thread.map_err(|error| error.to_string())?);
            }
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}

impl WorldState {
    /// The error is worded to follow the file's name.
    pub fn load(save: &Save, shards: usize, hibernation: Hibernation) -> Result<Self, String> {
        let sections = NamedSections::of(save)?;
        let ScriptsSection { rules, scripts, kinds, earlier } = sections.read(SCRIPTS_SECTION)?;
        let in_scripts = |error| format!("its scripts do not load: {error}");
        let program = Program::new(host_api(), rules, scripts, &kinds).map_err(in_scripts)?;
        let earlier = compile_chunks(host_api(), earlier.iter().map(|(name, text)| (name.as_str(), text.as_slice())))
            .map_err(in_scripts)?;
        let scheduler: SchedulerSection = sections.read(SCHEDULER_SECTION)?;
        let directory: SavedDirectory = sections.read_or_default(DIRECTORY)?;
        let loader = Loader {
            program: &program,
            chunks: earlier.iter().chain(program.chunks()).map(|chunk| (chunk.id(), chunk)).collect(),
            tick: scheduler.state.tick,
            idle_ticks: hibernation.idle_ticks(&program.rules, directory.members.len()),
            dormant: sections.read_or_default(DORMANT_SECTION)?,
        };
        let mut actors: Vec<_> = (0..shards).map(|_| ShardActors::default()).collect();
        read_records(&sections, |batch| loader.load_all(batch, &mut actors))?;
        let events = Events::restore(sections.read_or_default(EVENTS)?, &program);
        let mut world = Self {
            scheduler,
            keys: sections.read(KEYS_SECTION)?,
            directory,
            waves: sections.read_or_default(WAVES_SECTION)?,
            events: events.ok_or("its events section holds what no world could")?,
            cluster: sections.read_or_default(CLUSTER)?,
            subsystems: SavedSubsystems::read(SUBSYSTEMS, &program, |name| sections.bytes(name))?,
            first_level: None,
            actors,
            program: Arc::new(program),
        };
        let awake = world.actors.iter_mut().flat_map(|shard| &mut shard.awake);
        awake.for_each(|actor| actor.upgrade(host_api(), &world.program, save.version));
        if world.is_consistent() { Ok(world) } else { Err("its sections contradict each other".into()) }
    }

    fn is_consistent(&self) -> bool {
        let SchedulerSection { state, last_id, bookkeeping } = &self.scheduler;
        let awake = self.actors.iter().flat_map(|shard| &shard.awake).map(|actor| (actor.id(), actor.kind()));
        let hibernating = self.actors.iter().flat_map(|shard| &shard.hibernating);
        let mut loaded: Vec<_> =
            awake.chain(hibernating.map(|actor| (actor.summary.id, actor.summary.files.kind))).collect();
        loaded.sort_unstable();
        let to_come = state.pending_births.iter().map(|birth| (birth.id, birth.kind));
        let ids: Vec<_> = loaded.iter().copied().chain(to_come.clone()).map(|(id, _)| id).collect();
        let is_guest = |id: &ActorId| self.cluster.view().is_some() && id.tag() != last_id.tag() && !id.is_outside();
        self.directory.members.iter().map(|(id, member)| (*id, member.kind)).eq(loaded)
            && ids.is_sorted_by(|a, b| a < b)
            && self.waves.values().all(|wave| wave.listeners.iter().is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1))
            && ids.iter().all(|id| (1..=last_id.0).contains(&id.0) || is_guest(id))
            && to_come.clone().all(|(_, kind)| kind.index() < self.program.kind_count())
            && [last_id.0, state.tick.0, bookkeeping.messages, bookkeeping.errors].iter().all(|count| *count < 1 << 62)
    }
}
