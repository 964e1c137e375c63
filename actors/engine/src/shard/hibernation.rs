//! Idle actors hibernate: only their saved form is kept, until they have mail or are due.
//!
//! An actor that is loaded goes on exactly as if it had never been saved, and a hibernating actor counts towards the
//! world's memory as if it were awake. So no script can tell, and shards may choose whom to hibernate as they like.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, IdMap, Tick};
use greenroom_script::{Chunk, FilesInUse, Program, ScriptActor, Summary};
use xxhash_rust::xxh3::xxh3_128;

use super::actor_table::{ActorSlot, ActorTable, Place};
use super::calendar::Entries;
use crate::gateway::Heard;
use crate::persistence::{Record, Spooled, StoredActor, is_idle, read_actor, write_actor};
use crate::telemetry::Metrics;

/// A shard hibernates actors with this many bytes of heap in a tick, which takes a few milliseconds.
const HEAP_BYTES_PER_TICK: usize = 2 << 20;
/// An actor that keeps being woken early must be idle for up to `1 << BACKOFF_MAX` times as long as others.
const BACKOFF_MAX: u8 = 5;
const KNOWN_CODE_MAX: usize = 4096;

/// The code that an actor runs. Many hibernating actors share one of these.
struct Code {
    files: FilesInUse,
    chunks: Arc<[Arc<Chunk>]>,
}

pub(super) struct HibernatingActor {
    record: Arc<[u8]>,
    code: Arc<Code>,
    pub due: Tick,
    pub last_turn: Tick,
    pub entries: Entries,
    backoff: u8,
    recent: Box<[Heard]>,
}

/// A shard's hibernating actors.
pub(super) struct Hibernating {
    pub actors: IdMap<ActorId, HibernatingActor>,
    /// The program under which they are woken.
    pub program: Arc<Program>,
    /// Whether actors hibernate after every turn.
    pub is_forced: bool,
    /// By the files, and the ids of the chunks.
    known_code: BTreeMap<(FilesInUse, Vec<u64>), Arc<Code>>,
    /// The slot that the search for idle actors looks at next.
    next_place: usize,
    /// The tick and the idle time of the last search.
    last_search: (Tick, u64),
    metrics: Arc<Metrics>,
}

impl Hibernating {
    pub fn new(program: Arc<Program>, is_forced: bool, metrics: Arc<Metrics>) -> Self {
        let (actors, known_code, last_search) = Default::default();
        Self { actors, program, is_forced, known_code, next_place: 0, last_search, metrics }
    }

    fn share(&mut self, files: FilesInUse, chunks: Vec<Arc<Chunk>>) -> Arc<Code> {
        if self.known_code.len() >= KNOWN_CODE_MAX {
            self.known_code.clear();
        }
        let key = (files, chunks.iter().map(|chunk| chunk.id()).collect());
        let code = |(files, _): &(FilesInUse, _)| Arc::new(Code { files: files.clone(), chunks: chunks.into() });
        self.known_code.entry(key).or_insert_with_key(code).clone()
    }

    /// The records, as they are. No actor is woken for a save.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.actors.iter().map(|(&id, actor)| Record {
            id,
            bytes: Spooled::Shared(actor.record.clone()),
            chunks: actor.code.chunks.clone(),
        })
    }

    pub fn digests(&self) -> impl Iterator<Item = (ActorId, u128)> {
        self.actors.iter().map(|(&id, actor)| (id, xxh3_128(&actor.record)))
    }
}

impl ActorTable {
    /// Adds an actor that a save has given in its saved form.
    pub fn insert_stored(&mut self, actor: StoredActor) {
        self.store(actor, Entries::NONE, 0, VecDeque::new(), Tick(0));
    }

    fn store(&mut self, actor: StoredActor, mut entries: Entries, backoff: u8, recent: VecDeque<Heard>, next: Tick) {
        let StoredActor { summary: Summary { id, due, last_turn, files, .. }, record, chunks } = actor;
        // An alarm that comes before the actor is due would wake it for nothing.
        self.calendar.cancel_alarm(id, &mut entries);
        self.calendar.plan(id, &mut entries, due, next);
        let (code, recent) = (self.hibernating.share(files, chunks), recent.into_iter().collect());
        self.hibernating.actors.insert(id, HibernatingActor { record, code, due, last_turn, entries, backoff, recent });
        self.hibernating.metrics.hibernation.actors.inc();
    }

    /// Hibernates the actor in that slot, unless it has to stay awake.
    #[cold]
    pub(super) fn hibernate(&mut self, place: Place, next_tick: Tick) {
        let Some(summary) = self.slots[place as usize].as_ref().and_then(|slot| slot.actor.summary()) else { return };
        let Some(ActorSlot { mut actor, entries, backoff, recent, .. }) = self.vacate(summary.id) else { return };
        let (record, chunks) = write_actor(&mut actor);
        self.store(StoredActor { summary, record: record.into(), chunks }, entries, backoff, recent, next_tick);
    }

    /// Wakes the actor, if it hibernates.
    #[cold]
    pub(super) fn wake(&mut self, id: ActorId) -> Option<Place> {
        let Hibernating { actors, program, last_search: (now, idle_ticks), metrics, .. } = &mut self.hibernating;
        let HibernatingActor { record, code, last_turn, entries, backoff, recent, .. } = actors.remove(&id)?;
        let began = Instant::now();
        let mut actor = read_actor(&record, |id| code.chunks.iter().find(|chunk| chunk.id() == id).cloned())
            .and_then(|(data, heap)| ScriptActor::load(data, &heap, program).map_err(|error| error.to_string()))
            .unwrap_or_else(|problem| panic!("actor {id} does not load as it was saved: {problem}"));
        actor.mark_as_reported();
        metrics.hibernation.actors.dec();
        metrics.hibernation.wake_seconds.observe(began.elapsed().as_secs_f64());
        // It is early if the actor has hibernated for less time than it first had to be idle.
        let is_early = *now < last_turn.after(idle_ticks.saturating_mul(2 << backoff));
        let backoff = if is_early { BACKOFF_MAX.min(backoff + 1) } else { backoff.saturating_sub(1) };
        Some(self.occupy(ActorSlot { entries, backoff, recent: recent.into_vec().into(), ..ActorSlot::of(actor) }))
    }

    /// Looks at enough slots to go round them all in half of `idle_ticks`, and hibernates the idle actors among them.
    pub fn hibernate_idle(&mut self, now: Tick, idle_ticks: u64) {
        self.hibernating.last_search = (now, idle_ticks);
        let (count, mut heap_bytes) = (self.slots.len(), 0);
        for _ in 0..(count as u64).div_ceil(idle_ticks.div_ceil(2).max(1)) {
            let place = self.hibernating.next_place % count;
            self.hibernating.next_place = place + 1;
            let Some(ActorSlot { actor, backoff, .. }) = &self.slots[place] else { continue };
            let ticks = idle_ticks.saturating_mul(1 << *backoff);
            // Most actors fail the first test, which reads less of them.
            if actor.last_turn().after(ticks) <= now && is_idle(actor.last_turn(), actor.due(), now, ticks) {
                heap_bytes += actor.heap_bytes();
                self.hibernate(place as Place, now.after(1));
                if heap_bytes >= HEAP_BYTES_PER_TICK {
                    break;
                }
            }
        }
        self.compact();
    }

    /// Wakes the actors that a new program affects, and calls `change` on each. Those that need not reload hibernate
    /// again at once.
    pub fn revise_hibernating(
        &mut self,
        program: &Arc<Program>,
        next_tick: Tick,
        mut change: impl FnMut(&mut ScriptActor),
    ) {
        let affects_all = program.has_other_constants_than(&self.hibernating.program);
        let is_affected = |actor: &HibernatingActor| affects_all || actor.code.files.differ_from(program);
        let affected = self.hibernating.actors.iter().filter(|(_, actor)| is_affected(actor));
        for id in affected.map(|(id, _)| *id).collect::<Vec<_>>() {
            let Some(place) = self.wake(id) else { continue };
            if let Some(slot) = &mut self.slots[place as usize] {
                change(&mut slot.actor);
                slot.plan(&mut self.calendar, next_tick);
            }
            self.hibernate(place, next_tick);
        }
        self.hibernating.program = program.clone();
        self.hibernating.known_code.clear();
    }
}
