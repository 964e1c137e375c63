//! A stage hosts a share of the script actors on one thread, as a scheduler hosts Erlang's processes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Failure, IdMap, Letter, Tick, merge_by_actor};
use greenroom_script::{Birth, Births, Effects, Program, Round, Scratch, ScriptActor, Tallies, Views};
use xxhash_rust::xxh3::Xxh3;

use crate::hosting::{Handles, Subsystem};
use crate::metrics::{KindMeters, Metrics};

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
    pub fn len(&self) -> usize {
        let copies = self.broadcasts.iter().map(|broadcast| broadcast.events.len() * broadcast.audience.len());
        self.births.len() + self.direct.len() + self.letters.iter().map(Vec::len).sum::<usize>() + copies.sum::<usize>()
    }
}

/// The buffers that go to a stage full of mail and come back full of effects.
#[derive(Default)]
pub(crate) struct Tray {
    pub inbox: Inbox,
    pub effects: Effects,
}

pub(crate) struct Play {
    pub tick: Tick,
    pub runs_code: bool,
    pub views: Views,
    pub tray: Box<Tray>,
}

pub(crate) struct Played {
    pub tray: Box<Tray>,
    /// It need not be woken before this, unless there is mail for it.
    pub due: Tick,
    pub memory_change: isize,
    pub messages: u64,
}

/// A new version of the scripts. The reply is when the stage is due.
pub(crate) struct Meet(pub Arc<Program>);

/// The reply is a hash of each actor.
pub(crate) struct Digest;

type Place = u32;

struct Seat {
    actor: ScriptActor,
    /// Its entry in `later`, if it has one. It may be earlier than the actor is due.
    alarm: Tick,
    is_ready: bool,
    is_soon: bool,
}

/// Who is due when. An actor that sleeps costs nothing until then.
#[derive(Default)]
struct Calendar {
    /// Those that are due in the next tick.
    soon: Vec<(ActorId, Place)>,
    later: BTreeSet<(Tick, ActorId, Place)>,
}

impl Calendar {
    #[inline]
    fn plan(&mut self, seat: &mut Seat, place: Place, next_tick: Tick) {
        let (due, id) = (seat.actor.due(), seat.actor.id());
        if due <= next_tick {
            if !std::mem::replace(&mut seat.is_soon, true) {
                self.soon.push((id, place));
            }
        } else if due < seat.alarm {
            self.forget(seat, place);
            seat.alarm = due;
            self.later.insert((due, id, place));
        }
    }

    fn forget(&mut self, seat: &Seat, place: Place) {
        if seat.alarm != Tick::NEVER {
            self.later.remove(&(seat.alarm, seat.actor.id(), place));
        }
    }

    fn due(&self) -> Tick {
        if self.soon.is_empty() { self.later.first().map_or(Tick::NEVER, |(due, ..)| *due) } else { Tick(0) }
    }
}

/// A stage's actors.
#[derive(Default)]
struct Cast {
    seats: Vec<Option<Seat>>,
    free: Vec<Place>,
    places: IdMap<ActorId, Place>,
    calendar: Calendar,
    /// Those that take a turn in this round.
    ready: Vec<(ActorId, Place)>,
}

impl Cast {
    fn seat(&mut self, actor: ScriptActor) -> Place {
        let place = self.free.pop().unwrap_or_else(|| {
            self.seats.push(None);
            self.seats.len() as Place - 1
        });
        self.places.insert(actor.id(), place);
        self.seats[place as usize] = Some(Seat { actor, alarm: Tick::NEVER, is_ready: false, is_soon: false });
        place
    }

    /// Gives the actor a turn in this round, if it is alive.
    #[inline(always)]
    fn call_up(&mut self, id: ActorId) -> Option<&mut ScriptActor> {
        let place = *self.places.get(&id)?;
        let seat = self.seats[place as usize].as_mut()?;
        if !std::mem::replace(&mut seat.is_ready, true) {
            self.ready.push((id, place));
        }
        Some(&mut seat.actor)
    }

    /// An alarm that is early must not lead to a turn, since a loaded world would not have that alarm.
    fn call_up_those_due(&mut self, now: Tick) {
        let mut woken = std::mem::take(&mut self.calendar.soon);
        while let Some(&(_, id, place)) = self.calendar.later.first().filter(|(due, ..)| *due <= now) {
            self.calendar.later.pop_first();
            self.seats[place as usize].iter_mut().for_each(|seat| seat.alarm = Tick::NEVER);
            woken.push((id, place));
        }
        for &(id, place) in &woken {
            let Some(seat) = self.seats[place as usize].as_mut().filter(|seat| seat.actor.id() == id) else { continue };
            seat.is_soon = false;
            if seat.actor.due() > now {
                self.calendar.plan(seat, place, now);
            } else if !std::mem::replace(&mut seat.is_ready, true) {
                self.ready.push((id, place));
            }
        }
        woken.clear();
        self.calendar.soon = woken;
    }

    #[inline(always)]
    fn deliver(&mut self, letter: Letter, round: &mut Round<'_>) {
        match self.call_up(letter.to) {
            Some(actor) => actor.deliver(letter, round),
            None => round.refuse(letter, Failure::NoActor),
        }
    }

    /// Broadcasts are copied just before each actor's turn, so that the copies are never all in memory at once.
    fn take_turns(&mut self, stage: usize, broadcasts: &[Broadcast], round: &mut Round<'_>) {
        let copies =
            |id, index: usize| broadcasts[index].events.iter().map(move |event| Letter { to: id, ..event.clone() });
        let mut hearers = Vec::new();
        for (index, broadcast) in broadcasts.iter().enumerate() {
            for &id in &broadcast.audience {
                match self.call_up(id) {
                    Some(_) => hearers.push((id, index)),
                    None => copies(id, index).for_each(|event| round.refuse(event, Failure::NoActor)),
                }
            }
        }
        hearers.sort();
        let mut hearers = hearers.into_iter().peekable();
        self.ready.sort();
        for (id, place) in self.ready.drain(..) {
            let Some(seat) = &mut self.seats[place as usize] else { continue };
            round.births.reach(stage, id);
            while let Some((_, index)) = hearers.next_if(|(hearer, _)| *hearer == id) {
                copies(id, index).for_each(|event| seat.actor.deliver(event, round));
            }
            seat.is_ready = false;
            if seat.actor.turn(round) {
                self.calendar.plan(seat, place, round.tick.after(1));
            } else {
                self.calendar.forget(seat, place);
                self.seats[place as usize] = None;
                self.places.remove(&id);
                self.free.push(place);
            }
        }
    }
}

pub(crate) struct Stage {
    index: usize,
    cast: Cast,
    program: Arc<Program>,
    births: Arc<Births>,
    /// The last tick in which it played.
    tick: Option<Tick>,
    scratch: Scratch,
    tallies: Tallies,
    meters: KindMeters,
}

impl Stage {
    pub fn new(index: usize, program: Arc<Program>, births: Arc<Births>, metrics: Arc<Metrics>) -> Self {
        let (tallies, meters) = (Tallies::new(metrics.epoch), KindMeters::new(metrics));
        Self { index, cast: Cast::default(), program, births, tick: None, scratch: Scratch::default(), tallies, meters }
    }
}

impl Subsystem for Stage {
    const NAME: &'static str = "stage";
}

/// Lets the other stages past the turnstile, also when this one panics.
struct Finish<'a>(&'a Births, usize);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.finish(self.1);
    }
}

impl Handles<Play> for Stage {
    type Reply = Played;

    fn handle(&mut self, Play { tick, runs_code, views, mut tray }: Play) -> Played {
        let finish = Finish(&self.births, self.index);
        let (Tray { inbox, effects }, cast, mut memory_change) = (&mut *tray, &mut self.cast, 0);
        let begins_tick = self.tick.replace(tick) != Some(tick);
        self.tallies.begin_round(begins_tick);
        if begins_tick {
            cast.call_up_those_due(tick);
        }
        let (program, births, tallies, scratch) = (&*self.program, &*self.births, &mut self.tallies, &mut self.scratch);
        let mut round = Round {
            tick,
            runs_code,
            program,
            views: &views,
            births,
            effects,
            tallies,
            scratch,
            memory_change: &mut memory_change,
        };
        for birth in inbox.births.drain(..) {
            let id = birth.id;
            cast.seat(ScriptActor::new(birth, program, tick));
            cast.call_up(id);
        }
        merge_by_actor(&mut inbox.letters, |letter| letter.from, |letter| cast.deliver(letter, &mut round));
        inbox.direct.drain(..).for_each(|letter| cast.deliver(letter, &mut round));
        cast.take_turns(self.index, &inbox.broadcasts, &mut round);
        drop(finish);

        inbox.broadcasts.clear();
        tray.effects.seal();
        let (now, mut messages) = (Instant::now(), 0);
        self.tallies.drain(|kind, tally| {
            messages += tally.messages;
            self.meters.of(kind).record(self.index, tally, now);
        });
        Played { tray, due: self.cast.calendar.due(), memory_change, messages }
    }
}

impl Handles<Meet> for Stage {
    type Reply = Tick;

    fn handle(&mut self, Meet(program): Meet) -> Tick {
        let settings_changed = program.scripts.settings != self.program.scripts.settings;
        let next_tick = self.tick.map_or(Tick(0), |tick| tick.after(1));
        for (place, seat) in (0..).zip(&mut self.cast.seats) {
            if let Some(seat) = seat {
                seat.actor.meet(&program, settings_changed);
                self.cast.calendar.plan(seat, place, next_tick);
            }
        }
        self.program = program;
        self.cast.calendar.due()
    }
}

impl Handles<Digest> for Stage {
    type Reply = Vec<(ActorId, u128)>;

    fn handle(&mut self, _: Digest) -> Self::Reply {
        let digest = |seat: &mut Seat| {
            let id = seat.actor.id();
            let (data, heap) = seat.actor.save();
            let mut hash = Xxh3::new();
            hash.update(&crate::clock::encode(&data));
            hash.update(&heap.bytes);
            heap.chunks.iter().for_each(|chunk| hash.update(&chunk.id().to_le_bytes()));
            (id, hash.digest128())
        };
        self.cast.seats.iter_mut().flatten().map(digest).collect()
    }
}
