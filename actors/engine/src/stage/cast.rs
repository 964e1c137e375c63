//! A stage's actors: where each is, when each is due, and taking their turns in the order of their ids.

use std::collections::{BTreeSet, VecDeque};

use greenroom_kernel::{ActorId, Letter, Places, Purpose, Tick};
use greenroom_script::{Errands, Round, ScriptActor, prefetch};

use super::Inbox;
use super::calls::{Call, Calls, Cause, errands_of};
use crate::gateway::{Heard, shown};
use crate::journal::{Trace, trace};
use crate::oversight::RoundOversight;
use crate::snapshot::Record;

type Place = u32;

const RECENT_MAX: usize = 8;
/// So few actors stay in the cache by themselves.
const CACHED_MAX: usize = 64;

pub(super) struct Seat {
    pub actor: ScriptActor,
    /// Its entry in `later`, if it has one. It may be earlier than the actor is due.
    alarm: Tick,
    /// It as saved, kept until it next takes a turn.
    pub record: Option<Record>,
    /// The last letters that came for it, oldest first, if the cast remembers those.
    pub recent: VecDeque<Heard>,
    is_soon: bool,
}

impl Seat {
    /// Takes its mail, and says whether it has a turn even if it is not due.
    #[inline(always)]
    fn answer(&mut self, calls: &[Call], inbox: &mut Inbox, remembers: bool, round: &mut Round<'_>) -> bool {
        let mut has_turn = false;
        for call in calls {
            match call.cause {
                Cause::Soon => self.is_soon = false,
                Cause::Alarm => self.alarm = Tick::NEVER,
                Cause::Broadcast(index) => {
                    let events = &inbox.broadcasts[index as usize].events;
                    if remembers {
                        events[events.len().saturating_sub(RECENT_MAX)..].iter().for_each(|event| self.remember(event));
                    }
                    self.actor.deliver_copies(events, round);
                    has_turn = true;
                    continue;
                }
                Cause::Birth | Cause::Letter { .. } => {}
            }
            has_turn |= !matches!(call.cause, Cause::Soon | Cause::Alarm);
            inbox.hand_out(
                call,
                #[inline(always)]
                |letter| {
                    if remembers {
                        self.remember(&letter);
                    }
                    self.actor.deliver(letter, round);
                },
            );
        }
        has_turn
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

#[cold]
fn turn_away(calls: &[Call], inbox: &mut Inbox, round: &mut Round<'_>) {
    calls.iter().for_each(|call| inbox.hand_out(call, |letter| round.send_on(letter)));
    round.end_visit(0);
}

pub(super) fn heard(letter: &Letter) -> Heard {
    Heard { tick: letter.sent.0, name: letter.name.clone(), sender: letter.from, payload: shown(&letter.payload) }
}

/// Who is due when. An actor that sleeps costs nothing until then.
#[derive(Default)]
struct Calendar {
    /// Those that are due in the next tick.
    soon: Vec<ActorId>,
    later: BTreeSet<(Tick, ActorId)>,
}

impl Calendar {
    #[inline]
    fn plan(&mut self, seat: &mut Seat, next_tick: Tick) {
        let (due, id) = (seat.actor.due(), seat.actor.id());
        if due <= next_tick {
            if !std::mem::replace(&mut seat.is_soon, true) {
                self.soon.push(id);
            }
        } else if due < seat.alarm {
            self.forget(seat);
            seat.alarm = due;
            self.later.insert((due, id));
        }
    }

    fn forget(&mut self, seat: &Seat) {
        if seat.alarm != Tick::NEVER {
            self.later.remove(&(seat.alarm, seat.actor.id()));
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
    places: Places,
    calendar: Calendar,
    calls: Calls,
}

/// One actor's part in a round.
struct Visit<'a> {
    calls: &'a [Call],
    place: Option<Place>,
    errands: Errands,
}

impl Cast {
    pub fn due(&self) -> Tick {
        self.calendar.due()
    }

    /// Shows `change` each actor, and plans its next turn anew.
    pub fn revise(&mut self, next_tick: Tick, mut change: impl FnMut(&mut ScriptActor)) {
        for seat in self.seats.iter_mut().flatten() {
            change(&mut seat.actor);
            seat.record = None;
            self.calendar.plan(seat, next_tick);
        }
    }

    pub fn seat(&mut self, actor: ScriptActor) -> Place {
        let place = self.free.pop().unwrap_or_else(|| {
            self.seats.push(None);
            self.seats.len() as Place - 1
        });
        self.places.insert(actor.id(), place);
        self.seats[place as usize] =
            Some(Seat { actor, record: None, recent: VecDeque::new(), alarm: Tick::NEVER, is_soon: false });
        place
    }

    /// It takes its first turn in this round.
    pub fn seat_newborn(&mut self, actor: ScriptActor) {
        self.calls.add(actor.id(), Cause::Birth);
        self.seat(actor);
    }

    pub fn seat_and_plan(&mut self, actor: ScriptActor, next_tick: Tick) {
        let place = self.seat(actor);
        self.seats[place as usize].iter_mut().for_each(|seat| self.calendar.plan(seat, next_tick));
    }

    pub fn unseat(&mut self, id: ActorId) -> Option<ScriptActor> {
        let place = self.places.remove(id)?;
        let seat = self.seats[place as usize].take()?;
        self.calendar.forget(&seat);
        self.free.push(place);
        Some(seat.actor)
    }

    pub fn find(&mut self, id: ActorId) -> Option<&mut Seat> {
        self.seats[self.places.get(id)? as usize].as_mut()
    }

    pub fn call_up_those_due(&mut self, now: Tick) {
        self.calendar.soon.drain(..).for_each(|id| self.calls.add(id, Cause::Soon));
        while let Some(&(_, id)) = self.calendar.later.first().filter(|(due, _)| *due <= now) {
            self.calendar.later.pop_first();
            self.calls.add(id, Cause::Alarm);
        }
    }

    /// Gives each actor that is due or has mail its mail and its turn. It leaves blanks in place of the letters.
    pub fn take_turns(
        &mut self,
        stage: usize,
        inbox: &mut Inbox,
        round: &mut Round<'_>,
        mut traces: Option<&mut Vec<Trace>>,
        oversight: Option<&RoundOversight>,
    ) {
        let mut calls = std::mem::take(&mut self.calls);
        calls.add_mail(inbox);
        let mut visits = Vec::with_capacity(calls.len());
        for calls in calls.by_actor() {
            visits.push(Visit { calls, errands: errands_of(calls), place: self.places.get(calls[0].actor) });
        }
        for (number, &Visit { calls, place, .. }) in visits.iter().enumerate() {
            if self.seats.len() > CACHED_MAX {
                self.prefetch(&visits[number + 1..]);
            }
            let id = calls[0].actor;
            round.begin_visit(stage, id);
            let Some(seat) = place.and_then(|place| self.seats[place as usize].as_mut()) else {
                turn_away(calls, inbox, round);
                continue;
            };
            let mut overseen = oversight.map(|oversight| (oversight, oversight.before_mail(&mut seat.actor, round)));
            // An alarm that is early must not lead to a turn, since a loaded world would not have that alarm.
            let has_turn = seat.answer(calls, inbox, self.remembers_mail, round) || seat.actor.due() <= round.tick;
            if let Some((oversight, before)) = &mut overseen {
                oversight.after_mail(before, &mut seat.actor, has_turn, round);
            }
            if !has_turn {
                self.calendar.plan(seat, round.tick);
                continue;
            }
            seat.record = None;
            let is_alive = seat.actor.turn(round);
            if let Some((oversight, before)) = &overseen {
                oversight.after_turn(before, &mut seat.actor, is_alive, round);
            }
            if let Some(traces) = &mut traces {
                traces.push(trace(id, seat.actor.trace().map(u64::to_le_bytes).as_flattened()));
            }
            if is_alive {
                self.calendar.plan(seat, round.tick.after(1));
            } else {
                self.unseat(id).into_iter().for_each(ScriptActor::dispose);
            }
        }
        calls.clear();
        self.calls = calls;
    }

    /// Each of the next three actors gets one step nearer to the cache.
    #[inline(always)]
    fn prefetch(&self, coming: &[Visit<'_>]) {
        let seat = |ahead: usize| {
            coming.get(ahead).and_then(|visit| Some((self.seats.get(visit.place? as usize)?, visit.errands)))
        };
        if let Some((Some(seat), errands)) = seat(0) {
            seat.actor.prefetch_heap(errands);
        }
        if let Some((Some(seat), errands)) = seat(1) {
            seat.actor.prefetch_own(errands);
        }
        if let Some((seat, _)) = seat(2) {
            prefetch(seat, 1);
        }
    }
}
