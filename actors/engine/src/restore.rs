//! From a save's sections to a world that is ready to run, or to the reason why not. Nothing is loaded in part.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use greenroom_kernel::{ActorId, stage_of};
use greenroom_script::{Blackboard, Chunk, Ground, Heap, Program, SavedActor, ScriptActor, compile_chunks};
use greenroom_storage::Save;
use greenroom_world::{Physics, Space, Walks, Zones};
use serde::de::DeserializeOwned;

use crate::cluster::Links;
use crate::cues::Cues;
use crate::directory;
use crate::events::Events;
use crate::hosting::STACK_BYTES;
use crate::keys::Keys;
use crate::snapshot::{ClockSection, ScriptsSection, section};

/// Actors are read in batches of about so many bytes, so that their records are never all in memory beside them.
const BATCH_BYTES: usize = 8 << 20;

/// A world that has no threads yet.
pub(crate) struct Dormant {
    pub clock: ClockSection,
    pub program: Arc<Program>,
    pub keys: Keys,
    pub directory: directory::Saved,
    pub events: Events,
    pub space: Space,
    pub ground: Ground,
    pub walks: Walks,
    pub blackboard: Blackboard,
    pub zones: Zones,
    pub physics: Physics,
    pub cues: Cues,
    pub links: Links,
    /// By stage.
    pub actors: Vec<Vec<ScriptActor>>,
}

pub(crate) fn read<T: DeserializeOwned>(save: &Save, index: usize) -> Result<T, String> {
    rmp_serde::from_slice(&save.section(index)?)
        .map_err(|error| format!("its {} section is damaged: {error}", section::NAMES[index]))
}

/// Gives `take` the actors' records in batches. Each is an id and a length, in 8 bytes each, and then its bytes.
pub(crate) fn read_records(
    save: &Save,
    mut take: impl FnMut(&[(ActorId, Vec<u8>)]) -> Result<(), String>,
) -> Result<(), String> {
    save.stream_section(section::ACTORS, |section| {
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

fn load_actor(record: &[u8], program: &Program, chunks: &BTreeMap<u64, &Arc<Chunk>>) -> Result<ScriptActor, String> {
    let (data, heap) = read_actor(record, |id| chunks.get(&id).map(|&chunk| chunk.clone()))?;
    ScriptActor::load(data, &heap, program).map_err(|error| error.to_string())
}

/// Each stage's on a thread of its own.
fn load_actors(
    records: &[(ActorId, Vec<u8>)],
    program: &Program,
    earlier: &[Arc<Chunk>],
    stages: usize,
) -> Result<Vec<Vec<ScriptActor>>, String> {
    let chunks: BTreeMap<_, _> = earlier.iter().chain(program.chunks()).map(|chunk| (chunk.id(), chunk)).collect();
    let load = |&(id, ref record): &(ActorId, Vec<u8>)| {
        let actor =
            load_actor(record, program, &chunks).map_err(|problem| format!("actor {id} is damaged: {problem}"))?;
        if actor.id() == id { Ok(actor) } else { Err(format!("actor {id} is filed under another id")) }
    };
    std::thread::scope(|scope| {
        let share = |stage| move || records.iter().filter(|(id, _)| stage_of(*id, stages) == stage).map(load).collect();
        let start = |stage| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, share(stage));
        let threads = (0..stages).map(start).collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl Dormant {
    /// The error follows the file's name.
    pub fn load(save: &Save, stages: usize) -> Result<Self, String> {
        let ScriptsSection { rules, scripts, kinds, earlier } = read(save, section::SCRIPTS)?;
        let in_scripts = |error| format!("its scripts do not load: {error}");
        let program = Program::new(rules, scripts, &kinds).map_err(in_scripts)?;
        let earlier =
            compile_chunks(earlier.iter().map(|(name, text)| (name.as_str(), text.as_slice()))).map_err(in_scripts)?;
        let (ground, walks) = read(save, section::NAVIGATION)?;
        let mut actors: Vec<_> = (0..stages).map(|_| Vec::new()).collect();
        read_records(save, |batch| {
            let loaded = load_actors(batch, &program, &earlier, stages)?;
            actors.iter_mut().zip(loaded).for_each(|(all, more)| all.extend(more));
            Ok(())
        })?;
        let mut world = Self {
            clock: read(save, section::CLOCK)?,
            keys: read(save, section::KEYS)?,
            directory: read(save, section::DIRECTORY)?,
            events: read(save, section::EVENTS)?,
            space: read(save, section::SPACE)?,
            blackboard: read(save, section::BLACKBOARD)?,
            zones: read(save, section::ZONES)?,
            physics: read(save, section::PHYSICS)?,
            cues: read(save, section::CUES)?,
            links: if save.sections.len() > section::CLUSTER {
                read(save, section::CLUSTER)?
            } else {
                Links::default()
            },
            actors,
            program: Arc::new(program),
            ground,
            walks,
        };
        world.actors.iter_mut().flatten().for_each(|actor| actor.upgrade(save.version));
        if world.is_consistent() { Ok(world) } else { Err("its sections contradict each other".into()) }
    }

    fn is_consistent(&self) -> bool {
        let ClockSection { state, last_id, books } = &self.clock;
        let mut loaded: Vec<_> = self.actors.iter().flatten().map(|actor| (actor.id(), actor.kind())).collect();
        loaded.sort_unstable();
        let to_come = state.cast.iter().map(|birth| (birth.id, birth.kind));
        let ids: Vec<_> = loaded.iter().copied().chain(to_come.clone()).map(|(id, _)| id).collect();
        let is_guest = |id: &ActorId| self.links.view().is_some() && id.tag() != last_id.tag() && !id.is_outside();
        self.directory.members.iter().map(|(id, member)| (*id, member.kind)).eq(loaded)
            && ids.is_sorted_by(|a, b| a < b)
            && ids.iter().all(|id| (1..=last_id.0).contains(&id.0) || is_guest(id))
            && to_come.clone().all(|(_, kind)| kind.index() < self.program.kind_count())
            && [last_id.0, state.tick.0, books.messages, books.errors, self.blackboard.bytes as u64]
                .iter()
                .all(|count| *count < 1 << 62)
            && state.saves.iter().all(|save| greenroom_storage::check_save_name(&save.name).is_ok())
            && state
                .level_change
                .iter()
                .flat_map(|change| change.cast.iter().flatten())
                .all(|birth| birth.kind.index() < self.program.kind_count())
            && self.events.is_sound(self.program.kind_count())
    }
}
