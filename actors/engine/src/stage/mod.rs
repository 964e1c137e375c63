//! A stage hosts a share of the script actors on one thread, as a scheduler hosts Erlang's processes.

mod calls;
mod cast;
mod looks;
mod travel;

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Letter, Tick};
use greenroom_script::{Birth, Effects, Output, Pass, Program, Round, Scratch, ScriptActor, Tallies, Turnstile, Views};

use self::cast::{Cast, Seat};
pub use self::looks::Portrait;
pub(crate) use self::looks::{Glance, Observe, Portray, Profiles};
pub(crate) use self::travel::{Arrive, Depart, Guest};
use crate::hosting::{Handles, Subsystem};
use crate::journal::{Trace, trace};
use crate::metrics::{KindMeters, Metrics};
use crate::oversight::RoundOversight;
use crate::snapshot::{Record, digest};
use crate::spool::{Spool, SpoolLimits};

/// What a stage's actors get at the start of a round, in the order in which they get it.
#[derive(Default)]
pub(crate) struct Inbox {
    pub births: Vec<Birth>,
    /// By the stage that they come from.
    pub letters: Vec<Vec<Letter>>,
    /// From subsystems, and from outside.
    pub direct: Vec<Letter>,
    pub broadcasts: Vec<Broadcast>,
}

/// Events that go to the same actors.
pub(crate) struct Broadcast {
    pub events: Arc<[Letter]>,
    /// Those on this stage, in the order of their ids.
    pub audience: Vec<ActorId>,
}

impl Inbox {
    /// A list that a flood has grown past `bytes_kept` gives back its room, since no limit counts that.
    fn clear(&mut self, bytes_kept: usize) {
        for letters in self.letters.iter_mut().chain([&mut self.direct]) {
            letters.clear();
            if letters.capacity() * size_of::<Letter>() > bytes_kept {
                *letters = Vec::new();
            }
        }
        self.broadcasts.clear();
    }

    pub fn len(&self) -> usize {
        let copies = self.broadcasts.iter().map(|broadcast| broadcast.events.len() * broadcast.audience.len());
        self.births.len() + self.direct.len() + self.letters.iter().map(Vec::len).sum::<usize>() + copies.sum::<usize>()
    }
}

/// The buffers that go to a stage full of mail and come back full of effects. Each has its own cache lines.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Tray {
    pub inbox: Inbox,
    pub effects: Effects,
    /// Filled if there is a list to fill.
    pub traces: Option<Vec<Trace>>,
}

pub(crate) struct Play {
    pub tick: Tick,
    pub pass: Pass,
    pub views: Views,
    pub oversight: Option<RoundOversight>,
    pub tray: Box<Tray>,
}

pub(crate) struct Played {
    pub tray: Box<Tray>,
    /// It need not be woken before this, unless there is mail for it.
    pub due: Tick,
    pub memory_change: isize,
    /// What its effects count for in the world's memory.
    pub in_flight: usize,
    pub messages: u64,
}

/// The version of the scripts, at the start and at each reload. The reply is when the stage is due, and the change in
/// its memory.
pub(crate) struct Meet(pub Arc<Program>);

/// Saves actors ahead of a [`Capture`], which then has only those to do that have run since. It goes on where it left
/// off. The reply says that it has caught up, by going through them all at once, or that it has given up trying.
pub(crate) struct Prepare {
    pub until: Instant,
    pub limits: SpoolLimits,
}

/// With `keeps`, the stage holds on to the records that are in memory for the next time.
pub(crate) struct Capture {
    pub keeps: bool,
    pub limits: SpoolLimits,
}

/// Actors that run faster than they are saved are never caught up with, so it gives up at so many records for each.
const PREPARED_EACH_MAX: usize = 6;

/// The reply is a hash of each actor.
pub(crate) struct Digest;

pub(crate) struct Stage {
    index: usize,
    cast: Cast,
    program: Arc<Program>,
    turnstile: Arc<Turnstile>,
    /// The last tick in which it played.
    tick: Option<Tick>,
    /// How many records [`Prepare`] has made since the last [`Capture`], and the seat at which it left off.
    prepared: usize,
    last_prepared: usize,
    spool: Spool,
    scratch: Scratch,
    tallies: Tallies,
    meters: KindMeters,
}

impl Stage {
    /// Its actors get no turns until it has been sent a [`Meet`].
    pub fn new(
        index: usize,
        actors: Vec<ScriptActor>,
        program: Arc<Program>,
        turnstile: Arc<Turnstile>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let (mut cast, tallies, meters) = (Cast::default(), Tallies::new(metrics.epoch), KindMeters::new(metrics));
        actors.into_iter().for_each(|actor| _ = cast.seat(actor));
        Self {
            index,
            cast,
            program,
            turnstile,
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
    // Traces are only ever summed, so one serves for a whole run of an actor's letters.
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

impl Subsystem for Stage {
    const NAME: &'static str = "stage";
}

/// Lets the other stages past the turnstile, also when this one panics.
struct Finish<'a>(&'a Turnstile, usize);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.finish(self.1);
    }
}

impl Handles<Play> for Stage {
    type Reply = Played;

    fn handle(&mut self, Play { tick, pass, views, oversight, mut tray }: Play) -> Played {
        let finish = Finish(&self.turnstile, self.index);
        let (Tray { inbox, effects, traces }, cast, mut memory_change) = (&mut *tray, &mut self.cast, 0);
        let begins_tick = self.tick.replace(tick) != Some(tick);
        self.tallies.begin_round(begins_tick);
        if begins_tick || pass == Pass::Attend {
            cast.call_up_those_due(tick);
        }
        let (program, turnstile, tallies, scratch) =
            (&*self.program, &*self.turnstile, &mut self.tallies, &mut self.scratch);
        let mut round = Round {
            tick,
            pass,
            program,
            views: &views,
            turnstile,
            effects,
            tallies,
            scratch,
            memory_change: &mut memory_change,
        };
        round.begin();
        inbox.births.drain(..).for_each(|birth| cast.seat_newborn(ScriptActor::new(birth, program, tick)));
        cast.take_turns(self.index, inbox, &mut round, traces.as_mut(), oversight.as_ref());
        drop(finish);

        inbox.clear(program.rules.limits.world_memory / 64 / inbox.letters.len().max(1));
        effects.seal();
        traces.iter_mut().for_each(|traces| trace_effects(effects, traces));
        let in_flight = std::mem::take(&mut self.scratch.in_flight);
        Played { tray, due: self.cast.due(), memory_change, in_flight, messages: self.report() }
    }
}

impl Handles<Meet> for Stage {
    type Reply = (Tick, isize);

    fn handle(&mut self, Meet(program): Meet) -> Self::Reply {
        let (earlier, mut memory_change) = (std::mem::replace(&mut self.program, program), 0);
        self.cast.revise(self.tick.map_or(Tick(0), |tick| tick.after(1)), |actor| {
            if !Arc::ptr_eq(&self.program, &earlier) {
                actor.meet(&self.program, &earlier);
            }
            actor.report(true, &mut self.tallies, &mut memory_change);
        });
        self.report();
        (self.cast.due(), memory_change)
    }
}

impl Handles<Prepare> for Stage {
    type Reply = bool;

    fn handle(&mut self, Prepare { until, limits }: Prepare) -> bool {
        let count = self.cast.seats.len();
        for _ in 0..count {
            if !self.spool.has_room_ahead(&limits) {
                break;
            }
            self.last_prepared = (self.last_prepared + 1) % count;
            if let Some(seat) = self.cast.seats[self.last_prepared].as_mut().filter(|seat| seat.record.is_none()) {
                seat.record = Some(Record::of(&mut seat.actor, &self.program, &mut self.spool, &limits));
                self.prepared += 1;
                if Instant::now() >= until {
                    return self.prepared >= PREPARED_EACH_MAX * count;
                }
            }
        }
        true
    }
}

impl Handles<Capture> for Stage {
    type Reply = Vec<Record>;

    fn handle(&mut self, Capture { keeps, limits }: Capture) -> Vec<Record> {
        self.prepared = 0;
        let record = |seat: &mut Seat| {
            let record = seat
                .record
                .take()
                .unwrap_or_else(|| Record::of(&mut seat.actor, &self.program, &mut self.spool, &limits));
            seat.record = (keeps && record.bytes.is_in_memory()).then(|| record.clone());
            record
        };
        let records = self.cast.seats.iter_mut().flatten().map(record).collect();
        self.spool.close_file();
        records
    }
}

impl Handles<Digest> for Stage {
    type Reply = Vec<(ActorId, u128)>;

    fn handle(&mut self, _: Digest) -> Self::Reply {
        let of_seat = |seat: &mut Seat| (seat.actor.id(), digest(&mut seat.actor, &self.program));
        self.cast.seats.iter_mut().flatten().map(of_seat).collect()
    }
}
