//! A shard hosts a group of the script actors on one thread, as a scheduler hosts Erlang's processes.

mod actor_table;
mod calendar;
mod dormancy;
mod hibernating;
mod hibernation_policy;
mod load;
mod migration;
mod queries;
mod wakeups;
mod waves;

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Letter, Tick};
use greenroom_script::{Birth, Effects, Output, Pass, Program, Round, Scratch, ScriptActor, Sequencer, Tallies, Views};

use self::actor_table::{ActorSlot, ActorTable, Recorders};
pub(crate) use self::dormancy::dormancy_applies;
use self::hibernating::Hibernating;
use self::hibernation_policy::HibernationPolicy;
pub(crate) use self::load::{HEAVY_STEPS, Load};
pub(crate) use self::migration::{Arrival, Arrive, Depart};
pub use self::queries::Inspection;
pub(crate) use self::queries::{GetInspection, GetProfile, GetStatuses, Observe};
use self::waves::ShardWaves;
pub(crate) use self::waves::Timetable;
use crate::persistence::{
    Hibernation, Record, RoundHooks, ShardActors, Spool, SpoolLimits, Trace, Waves, digest, trace,
};
use crate::runtime::Handles;
use crate::subsystems::host_api;
use crate::telemetry::{KindMeters, Metrics};

/// What a shard's actors get at the start of a round, in the order in which they get it.
#[derive(Default)]
pub(crate) struct Inbox {
    pub births: Vec<Birth>,
    /// The letters from each shard.
    pub letters: Vec<Vec<Letter>>,
    /// From subsystems, and from outside.
    pub direct: Vec<Letter>,
    pub broadcasts: Vec<Broadcast>,
}

/// Events that go to the same actors.
pub(crate) struct Broadcast {
    pub events: Arc<[Letter]>,
    /// The listeners on this shard, in order of id.
    pub audience: Vec<ActorId>,
    /// `Some` if the events go out as a wave.
    pub timetable: Option<Arc<Timetable>>,
}

impl Inbox {
    /// Empties the inbox. A list that has grown past `bytes_kept` is freed, since no memory limit counts spare
    /// capacity.
    fn clear(&mut self, bytes_kept: usize) {
        for letters in self.letters.iter_mut().chain([&mut self.direct]) {
            letters.clear();
            if letters.capacity() * size_of::<Letter>() > bytes_kept {
                *letters = Vec::new();
            }
        }
        self.births.clear();
        self.broadcasts.clear();
    }

    pub fn len(&self) -> usize {
        let copies = self.broadcasts.iter().map(|broadcast| broadcast.events.len() * broadcast.audience.len());
        self.births.len() + self.direct.len() + self.letters.iter().map(Vec::len).sum::<usize>() + copies.sum::<usize>()
    }
}

/// The buffers that go to a shard full of mail and come back full of effects. Each has its own cache lines.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct RoundBuffers {
    pub inbox: Inbox,
    pub effects: Effects,
    /// The turns' traces are added to this list, if it is `Some`.
    pub traces: Option<Vec<Trace>>,
}

pub(crate) struct RunRound {
    pub tick: Tick,
    pub pass: Pass,
    pub views: Views,
    pub hooks: Option<RoundHooks>,
    pub measures_load: bool,
    pub buffers: Box<RoundBuffers>,
}

pub(crate) struct RoundResult {
    pub buffers: Box<RoundBuffers>,
    /// The shard need not be woken before this tick, unless it has mail.
    pub due: Tick,
    pub memory_change: isize,
    /// The bytes that the shard's effects count for in the world's memory.
    pub in_flight: usize,
    pub messages: u64,
    pub load: Option<Load>,
}

/// Sets the version of the scripts, at the start and at each reload. The reply has the tick at which the shard is due,
/// and the change in its memory.
pub(crate) struct SetProgram(pub Arc<Program>);

/// Serializes actors ahead of a [`Capture`], which then serializes only the actors that have run since. Each `Prepare`
/// continues where the last stopped. The reply says whether preparing is over: either one pass has covered every actor,
/// or the shard has given up.
pub(crate) struct Prepare {
    pub until: Instant,
    pub limits: SpoolLimits,
}

/// With `keeps`, the shard keeps the records that are in memory, for the next capture.
pub(crate) struct Capture {
    pub keeps: bool,
    pub limits: SpoolLimits,
}

/// Preparing never finishes if actors run faster than they are serialized, so it gives up after this many records per
/// actor.
const PREPARED_EACH_MAX: usize = 6;

/// The reply is a hash of each actor.
pub(crate) struct Digest;

/// The reply is the shard's part of each wave.
pub(crate) struct GetWaves;

/// Sent as a tick ends, for the shard to hibernate some of its idle actors. The reply is the change in its memory.
pub(crate) struct HibernateIdle {
    pub tick: Tick,
    /// `None` if only dormant actors are to hibernate.
    pub idle_ticks: Option<u64>,
    pub dormancy_applies: bool,
}

pub(crate) struct Shard {
    index: usize,
    actors: ActorTable,
    program: Arc<Program>,
    sequencer: Arc<Sequencer>,
    /// The last tick in which the shard ran a round.
    tick: Option<Tick>,
    /// How many records [`Prepare`] has made since the last [`Capture`], and the slot at which it left off.
    prepared: usize,
    last_prepared: usize,
    spool: Spool,
    scratch: Scratch,
    tallies: Tallies,
    meters: KindMeters,
}

impl Shard {
    /// Its actors get no turns until it has been sent a [`SetProgram`].
    pub fn new(
        index: usize,
        ShardActors { awake, hibernating }: ShardActors,
        waves: Waves,
        hibernation: Hibernation,
        program: Arc<Program>,
        sequencer: Arc<Sequencer>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let policy = HibernationPolicy::new(hibernation, sequencer.shards());
        let mut table = ActorTable::new(Hibernating::new(metrics.clone()), policy, ShardWaves(waves));
        let (mut tallies, meters) = (Tallies::new(metrics.epoch), KindMeters::new(metrics));
        awake.into_iter().for_each(|actor| _ = table.insert(actor));
        for actor in hibernating {
            actor.summary.report(&mut tallies);
            table.insert_stored(actor);
        }
        Self {
            index,
            actors: table,
            program,
            sequencer,
            tick: None,
            prepared: 0,
            last_prepared: 0,
            spool: Spool::default(),
            scratch: Scratch::default(),
            tallies,
            meters,
        }
    }

    /// Passes the tallies on to the metrics, and gives the number of messages in them.
    fn report(&mut self) -> u64 {
        let (now, mut messages) = (Instant::now(), 0);
        let measures = self.tallies.measures;
        self.tallies.drain(|kind, tally| {
            messages += tally.messages;
            if measures {
                self.meters.of(kind).record(self.index, tally, now);
            }
        });
        messages
    }
}

/// What actors have sent and printed.
fn trace_effects(effects: &Effects, traces: &mut Vec<Trace>) {
    // Traces are only ever summed, so one trace can cover all of an actor's consecutive letters.
    let runs = effects.letters.iter().flat_map(|letters| letters.chunk_by(|letter, next| letter.from == next.from));
    traces.extend(runs.map(|run| {
        let each = run.iter().map(|letter| trace(letter.from, letter.payload.as_bytes()).1);
        (run[0].from, each.fold(0, u32::wrapping_add))
    }));
    traces.extend(effects.output.iter().filter_map(|(author, output)| match output {
        Output::Print(line) => Some(trace(*author, line)),
        Output::Answer(letter) => Some(trace(*author, letter.payload.as_bytes())),
        _ => None,
    }));
}

/// Lets the other shards past the sequencer, also when this one panics.
struct Finish<'a>(&'a Sequencer, usize);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.finish(self.1);
    }
}

impl Handles<RunRound> for Shard {
    type Reply = RoundResult;

    fn handle(&mut self, RunRound { tick, pass, views, hooks, measures_load, mut buffers }: RunRound) -> RoundResult {
        let finish = Finish(&self.sequencer, self.index);
        let (RoundBuffers { inbox, effects, traces }, actors, mut memory_change) = (&mut *buffers, &mut self.actors, 0);
        let begins_tick = self.tick.replace(tick) != Some(tick);
        self.tallies.begin_round(begins_tick);
        if begins_tick || pass == Pass::WhilePaused {
            actors.wake_those_due(tick);
        }
        let (program, sequencer, tallies, scratch) =
            (&*self.program, &*self.sequencer, &mut self.tallies, &mut self.scratch);
        let mut round = Round {
            tick,
            pass,
            api: host_api(),
            program,
            views: &views,
            sequencer,
            effects,
            tallies,
            scratch,
            memory_change: &mut memory_change,
        };
        round.begin();
        let mut load = measures_load.then(Load::default);
        let recorders = Recorders { traces: traces.as_mut(), load: load.as_mut() };
        actors.take_turns(self.index, inbox, &mut round, recorders, hooks.as_ref());
        drop(finish);
        memory_change += actors.hibernating.take_memory_change();

        inbox.clear(program.rules.limits.world_memory / 64 / inbox.letters.len().max(1));
        effects.seal();
        traces.iter_mut().for_each(|traces| trace_effects(effects, traces));
        let in_flight = std::mem::take(&mut self.scratch.in_flight);
        RoundResult { buffers, due: self.actors.due(), memory_change, in_flight, messages: self.report(), load }
    }
}

impl Handles<SetProgram> for Shard {
    type Reply = (Tick, isize);

    fn handle(&mut self, SetProgram(program): SetProgram) -> Self::Reply {
        let earlier = std::mem::replace(&mut self.program, program);
        let (is_new, mut memory_change) = (!Arc::ptr_eq(&self.program, &earlier), 0);
        let next_tick = self.tick.map_or(Tick(0), |tick| tick.after(1));
        let mut change = |actor: &mut ScriptActor| {
            if is_new {
                actor.set_program(&self.program, &earlier);
            }
            actor.report(true, &mut self.tallies, &mut memory_change);
        };
        self.actors.revise(next_tick, &mut change);
        if is_new {
            self.actors.revise_hibernating(&self.program, &earlier, next_tick, change);
        }
        self.report();
        (self.actors.due(), memory_change + self.actors.hibernating.take_memory_change())
    }
}

impl Handles<Prepare> for Shard {
    type Reply = bool;

    fn handle(&mut self, Prepare { until, limits }: Prepare) -> bool {
        let count = self.actors.slots.len();
        for _ in 0..count {
            if !self.spool.has_room_ahead(&limits) {
                break;
            }
            self.last_prepared = (self.last_prepared + 1) % count;
            if let Some(slot) = self.actors.slots[self.last_prepared].as_mut().filter(|slot| slot.record.is_none()) {
                slot.record = Some(Record::of(&mut slot.actor, &self.program, &mut self.spool, &limits));
                self.prepared += 1;
                if Instant::now() >= until {
                    return self.prepared >= PREPARED_EACH_MAX * count;
                }
            }
        }
        true
    }
}

impl Handles<Capture> for Shard {
    type Reply = Vec<Record>;

    fn handle(&mut self, Capture { keeps, limits }: Capture) -> Vec<Record> {
        self.prepared = 0;
        let record = |slot: &mut ActorSlot| {
            let record = slot
                .record
                .take()
                .unwrap_or_else(|| Record::of(&mut slot.actor, &self.program, &mut self.spool, &limits));
            slot.record = (keeps && record.bytes.is_in_memory()).then(|| record.clone());
            record
        };
        let records =
            self.actors.slots.iter_mut().flatten().map(record).chain(self.actors.hibernating.records()).collect();
        self.spool.close_file();
        records
    }
}

impl Handles<Digest> for Shard {
    type Reply = Vec<(ActorId, u128)>;

    fn handle(&mut self, _: Digest) -> Self::Reply {
        let of_slot = |slot: &mut ActorSlot| (slot.actor.id(), digest(&mut slot.actor, &self.program));
        self.actors.slots.iter_mut().flatten().map(of_slot).chain(self.actors.hibernating.digests()).collect()
    }
}

impl Handles<GetWaves> for Shard {
    type Reply = Waves;

    fn handle(&mut self, _: GetWaves) -> Waves {
        self.actors.waves.to_save()
    }
}

impl Handles<HibernateIdle> for Shard {
    type Reply = isize;

    fn handle(&mut self, HibernateIdle { tick, idle_ticks, dormancy_applies }: HibernateIdle) -> isize {
        if dormancy_applies {
            self.actors.make_idle_dormant(tick, &self.program.rules);
        }
        if let Some(idle_ticks) = idle_ticks {
            self.actors.hibernate_idle(tick, idle_ticks);
        }
        self.actors.compact();
        self.actors.hibernating.take_memory_change()
    }
}
