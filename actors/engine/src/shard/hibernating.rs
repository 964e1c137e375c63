//! The actors of a shard that hibernate: only their saved form is kept, until they have mail or are due.
//!
//! An actor that is loaded goes on exactly as if it had never been saved, so no script can tell.
//! `hibernation_policy.rs` and `dormancy.rs` decide which actors hibernate.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Tick};
use greenroom_script::{Chunk, FilesInUse, Program, ScriptActor, Summary};
use xxhash_rust::xxh3::xxh3_128;

use super::actor_table::{ActorSlot, ActorTable, Place, Review};
use super::calendar::Entries;
use crate::gateway::Heard;
use crate::persistence::{PackedRecord, Record, Spooled, StoredActor, wake_actor, write_actor};
use crate::telemetry::Metrics;

const KNOWN_CODE_MAX: usize = 4096;
/// About what a dormant actor takes besides its record: its entries here, in the calendar, in the directory and in a
/// checkpoint, and its body.
const DORMANT_BYTES: usize = 400;
/// The same estimate for each event name that a dormant actor listens to.
const DORMANT_SUBSCRIPTION_BYTES: usize = 128;
/// The directory keeps this many copies of an actor's name.
const NAME_COPIES: usize = 2;

/// The code that an actor runs. Many hibernating actors share one of these.
struct Code {
    files: FilesInUse,
    chunks: Arc<[Arc<Chunk>]>,
}

pub(super) struct HibernatingActor {
    record: PackedRecord,
    code: Arc<Code>,
    pub due: Tick,
    pub last_turn: Tick,
    pub entries: Entries,
    /// What the actor counts for in the world's memory, unless it is dormant.
    awake_bytes: usize,
    /// What the actor counts for besides its record, while it is dormant.
    dormant_overhead: u32,
    pub backoff: u8,
    pub is_dormant: bool,
    /// Only a dormant actor hibernates while it is not at rest.
    pub is_at_rest: bool,
    recent: Box<[Heard]>,
}

impl HibernatingActor {
    /// What the actor counts for while it is dormant.
    pub fn dormant_bytes(&self) -> usize {
        self.record.packed_length() + self.dormant_overhead as usize
    }

    /// By how much less the actor counts while it is dormant.
    fn dormant_saving(&self) -> isize {
        self.awake_bytes as isize - self.dormant_bytes() as isize
    }

    fn load(&self, program: &Program) -> ActorSlot {
        let actor = wake_actor(&self.record, &self.code.chunks, program);
        let review =
            Some(if self.is_dormant { Review::Dormant { bytes: self.dormant_bytes() } } else { Review::Woken });
        let recent = self.recent.iter().cloned().collect();
        ActorSlot { entries: self.entries, backoff: self.backoff, recent, review, ..ActorSlot::of(actor) }
    }
}

pub(super) struct Hibernating {
    /// A tree grows in small steps, whereas a hash map of a million would stall a tick to double its size.
    pub actors: BTreeMap<ActorId, HibernatingActor>,
    /// The change in the world's memory that the shard has yet to report. Turns report their own changes.
    memory_change: isize,
    /// By the files, and the ids of the chunks.
    known_code: BTreeMap<(FilesInUse, Vec<u64>), Arc<Code>>,
    metrics: Arc<Metrics>,
}

impl Hibernating {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { actors: BTreeMap::new(), memory_change: 0, known_code: BTreeMap::new(), metrics }
    }

    pub fn take_memory_change(&mut self) -> isize {
        std::mem::take(&mut self.memory_change)
    }

    fn share(&mut self, files: FilesInUse, chunks: Vec<Arc<Chunk>>) -> Arc<Code> {
        if self.known_code.len() >= KNOWN_CODE_MAX {
            self.known_code.clear();
        }
        let key = (files, chunks.iter().map(|chunk| chunk.id()).collect());
        let code = |(files, _): &(FilesInUse, _)| Arc::new(Code { files: files.clone(), chunks: chunks.into() });
        self.known_code.entry(key).or_insert_with_key(code).clone()
    }

    /// The actor forgets its recent mail, which no limit counts.
    pub fn make_dormant(&mut self, id: ActorId) {
        if let Some(actor) = self.actors.get_mut(&id).filter(|actor| !actor.is_dormant) {
            (actor.is_dormant, actor.recent) = (true, Box::default());
            self.memory_change -= actor.dormant_saving();
            self.metrics.hibernation.dormant.inc();
        }
    }

    /// The records, as they are. No actor is woken for a save.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.actors.iter().map(|(&id, actor)| Record {
            id,
            bytes: Spooled::Packed(actor.record.clone()),
            chunks: actor.code.chunks.clone(),
            is_dormant: actor.is_dormant,
        })
    }

    pub fn digests(&self) -> impl Iterator<Item = (ActorId, u128)> {
        self.actors.iter().map(|(&id, actor)| (id, xxh3_128(&actor.record.unpack())))
    }
}

impl ActorTable {
    /// Adds an actor that a save has given in its saved form.
    pub fn insert_stored(&mut self, actor: StoredActor) {
        self.hibernating.memory_change += actor.summary.counted_bytes() as isize;
        self.store(actor, Entries::NONE, 0, VecDeque::new(), Tick(0));
    }

    fn store(&mut self, actor: StoredActor, mut entries: Entries, backoff: u8, recent: VecDeque<Heard>, next: Tick) {
        let (awake_bytes, StoredActor { summary, record, chunks, is_dormant }) = (actor.summary.counted_bytes(), actor);
        let Summary { id, due, last_turn, files, is_at_rest, subscriptions, name_bytes, .. } = summary;
        let overhead = DORMANT_BYTES + subscriptions * DORMANT_SUBSCRIPTION_BYTES + name_bytes * NAME_COPIES;
        // An alarm that comes before the actor is due would wake it for nothing.
        self.calendar.cancel_alarm(id, &mut entries);
        self.calendar.plan(id, &mut entries, due, next);
        let actor = HibernatingActor {
            record,
            code: self.hibernating.share(files, chunks),
            due,
            last_turn,
            entries,
            awake_bytes,
            dormant_overhead: overhead as u32,
            backoff,
            is_dormant: false,
            is_at_rest,
            recent: recent.into_iter().collect(),
        };
        self.hibernating.actors.insert(id, actor);
        self.hibernating.metrics.hibernation.actors.inc();
        if is_dormant {
            self.hibernating.make_dormant(id);
        }
    }

    /// Hibernates an actor that is awake. Unless it is to be dormant, the actor must be at rest.
    #[cold]
    pub(super) fn hibernate(&mut self, id: ActorId, is_dormant: bool, next_tick: Tick) {
        let Some(ActorSlot { mut actor, entries, backoff, recent, .. }) = self.vacate(id) else { return };
        let (summary, (record, chunks)) = (actor.summary(), write_actor(&mut actor));
        let stored = StoredActor { summary, record: PackedRecord::of(&record), chunks, is_dormant };
        self.store(stored, entries, backoff, recent, next_tick);
    }

    /// Wakes the actor, if it hibernates. A dormant actor then counts in full again.
    #[cold]
    pub(super) fn wake(&mut self, id: ActorId, program: &Program) -> Option<Place> {
        let Hibernating { actors, memory_change, metrics, .. } = &mut self.hibernating;
        let (actor, began) = (actors.remove(&id)?, Instant::now());
        let slot = actor.load(program);
        if actor.is_dormant {
            *memory_change += actor.dormant_saving();
            metrics.hibernation.dormant.dec();
        }
        metrics.hibernation.actors.dec();
        metrics.hibernation.wake_seconds.observe(began.elapsed().as_secs_f64());
        Some(self.occupy(slot))
    }

    /// Calls `look` on the actor, or on a copy if the actor hibernates.
    pub fn look_at<T>(&mut self, id: ActorId, program: &Program, look: impl FnOnce(&mut ActorSlot) -> T) -> Option<T> {
        match self.hibernating.actors.get(&id) {
            Some(actor) => Some(look(&mut actor.load(program))),
            None => self.find_awake(id).map(look),
        }
    }

    /// Wakes the actors that the new `program` affects, and calls `change` on each. Those that are dormant, or need not
    /// reload, hibernate again at once.
    pub fn revise_hibernating(
        &mut self,
        program: &Program,
        earlier: &Program,
        next_tick: Tick,
        mut change: impl FnMut(&mut ScriptActor),
    ) {
        let affects_all = program.has_other_constants_than(earlier);
        let is_affected =
            |actor: &HibernatingActor| affects_all || !actor.is_at_rest || actor.code.files.differ_from(program);
        let affected = self.hibernating.actors.iter().filter(|(_, actor)| is_affected(actor));
        for (id, is_dormant) in affected.map(|(id, actor)| (*id, actor.is_dormant)).collect::<Vec<_>>() {
            let Some(slot) = self.wake(id, earlier).and_then(|place| self.slots[place as usize].as_mut()) else {
                continue;
            };
            change(&mut slot.actor);
            slot.plan(&mut self.calendar, next_tick);
            if is_dormant || slot.actor.is_at_rest() {
                self.hibernate(id, is_dormant, next_tick);
            }
        }
        self.hibernating.known_code.clear();
    }
}
