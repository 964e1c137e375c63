//! A stage's actors: where each is, when each is due, and taking their turns in the order of their ids.

use std::collections::{BTreeSet, VecDeque};

use greenroom_kernel::{ActorId, Failure, IdMap, Letter, Purpose, Tick};
use greenroom_script::{Round, ScriptActor};

use super::Broadcast;
use crate::gateway::{Heard, shown};
use crate::journal::{Trace, trace};
use crate::snapshot::Record;

type Place = u32;

const RECENT_MAX: usize = 8;

pub(super) struct Seat {
    pub actor: ScriptActor,
    /// Its entry in `later`, if it has one. It may be earlier than the actor is due.
    alarm: Tick,
    /// It as saved, kept until it next takes a turn.
    pub record: Option<Record>,
    /// The last letters that came for it, oldest first, if the cast remembers those.
    pub recent: VecDeque<Heard>,
    is_ready: bool,
    is_soon: bool,
}

impl Seat {
    #[inline(always)]
    fn deliver(&mut self, letter: Letter, remembers: bool, round: &mut Round<'_>) {
        if remembers {
            self.remember(&letter);
        }
        self.actor.deliver(letter, round);
    }

    #[inline(never)]
    fn remember(&mut self, letter: &Letter) {
        use Purpose::{Call, Event, Message, Notice, Request};
        if matches!(letter.purpose, Message { .. } | Request { .. } | Call { .. } | Event { .. } | Notice) {
            if self.recent.len() == RECENT_MAX {
                self.recent.pop_front();
            }
            self.recent.push_back(heard(letter));
        }
    }
}

pub(super) fn heard(letter: &Letter) -> Heard {
    Heard { tick: letter.sent.0, name: letter.name.clone(), sender: letter.from, payload: shown(&letter.payload) }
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
pub(super) struct Cast {
    pub seats: Vec<Option<Seat>>,
    pub remembers_mail: bool,
    free: Vec<Place>,
    places: IdMap<ActorId, Place>,
    calendar: Calendar,
    /// Those that take a turn in this round.
    ready: Vec<(ActorId, Place)>,
}

impl Cast {
    pub fn due(&self) -> Tick {
        self.calendar.due()
    }

    /// Shows `change` each actor, and plans its next turn anew.
    pub fn revise(&mut self, next_tick: Tick, mut change: impl FnMut(&mut ScriptActor)) {
        for (place, seat) in (0..).zip(&mut self.seats) {
            if let Some(seat) = seat {
                change(&mut seat.actor);
                seat.record = None;
                self.calendar.plan(seat, place, next_tick);
            }
        }
    }

    pub fn seat(&mut self, actor: ScriptActor) -> Place {
        let place = self.free.pop().unwrap_or_else(|| {
            self.seats.push(None);
            self.seats.len() as Place - 1
        });
        self.places.insert(actor.id(), place);
        self.seats[place as usize] = Some(Seat {
            actor,
            record: None,
            recent: VecDeque::new(),
            alarm: Tick::NEVER,
            is_ready: false,
            is_soon: false,
        });
        place
    }

    pub fn seat_and_plan(&mut self, actor: ScriptActor, next_tick: Tick) {
        let place = self.seat(actor);
        self.seats[place as usize].iter_mut().for_each(|seat| self.calendar.plan(seat, place, next_tick));
    }

    /// Between two rounds.
    pub fn unseat(&mut self, id: ActorId) -> Option<ScriptActor> {
        let place = self.places.remove(&id)?;
        let seat = self.seats[place as usize].take()?;
        self.calendar.forget(&seat, place);
        self.free.push(place);
        Some(seat.actor)
    }

    /// Gives the actor a turn in this round, if it is alive.
    #[inline(always)]
    pub fn call_up(&mut self, id: ActorId) -> Option<&mut Seat> {
        let place = *self.places.get(&id)?;
        let seat = self.seats[place as usize].as_mut()?;
        if !std::mem::replace(&mut seat.is_ready, true) {
            self.ready.push((id, place));
        }
        Some(seat)
    }

    pub fn find(&mut self, id: ActorId) -> Option<&mut Seat> {
        self.seats[*self.places.get(&id)? as usize].as_mut()
    }

    /// An alarm that is early must not lead to a turn, since a loaded world would not have that alarm.
    pub fn call_up_those_due(&mut self, now: Tick) {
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
    pub fn deliver(&mut self, letter: Letter, round: &mut Round<'_>) {
        let remembers = self.remembers_mail;
        match self.call_up(letter.to) {
            Some(seat) => seat.deliver(letter, remembers, round),
            None => round.send_on(letter),
        }
    }

    /// Broadcasts are copied just before each actor's turn, so that the copies are never all in memory at once.
    pub fn take_turns(
        &mut self,
        stage: usize,
        broadcasts: &[Broadcast],
        round: &mut Round<'_>,
        mut traces: Option<&mut Vec<Trace>>,
    ) {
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
            round.turnstile.reach(stage, id);
            while let Some((_, index)) = hearers.next_if(|(hearer, _)| *hearer == id) {
                copies(id, index).for_each(|event| seat.deliver(event, self.remembers_mail, round));
            }
            (seat.is_ready, seat.record) = (false, None);
            let is_alive = seat.actor.turn(round);
            if let Some(traces) = &mut traces {
                traces.push(trace(id, seat.actor.trace().map(u64::to_le_bytes).as_flattened()));
            }
            if is_alive {
                self.calendar.plan(seat, place, round.tick.after(1));
            } else {
                self.calendar.forget(seat, place);
                self.seats[place as usize].take().into_iter().for_each(|seat| seat.actor.dispose());
                self.places.remove(&id);
                self.free.push(place);
            }
        }
    }
}
