//! A shard's actors: where each is, and taking their turns in the order of their ids.

use std::collections::VecDeque;

use greenroom_kernel::{ActorId, Letter, Places, Purpose, Tick, prefetch};
use greenroom_script::{PrefetchHint, Round, ScriptActor};

use super::Inbox;
use super::calendar::{Calendar, Entries};
use super::dormancy::{DormancyChecks, ends_visit_dormant};
use super::hibernating::Hibernating;
use super::hibernation_policy::HibernationPolicy;
use super::load::{Load, TurnStart};
use super::wakeups::{Cause, Wakeup, Wakeups, prefetch_hint_of};
use super::waves::ShardWaves;
use crate::gateway::Heard;
use crate::persistence::{Record, RoundHooks, Trace, trace};
use crate::runtime::shown;

pub(super) type Place = u32;

const RECENT_MAX: usize = 8;
/// Up to this many actors stay in the CPU's cache without prefetching.
const CACHED_MAX: usize = 64;

pub(super) struct ActorSlot {
    pub actor: ScriptActor,
    pub entries: Entries,
    /// The actor in its saved form, kept until its next turn.
    pub record: Option<Record>,
    /// The actor's most recent letters, oldest first, if the table remembers mail.
    pub recent: VecDeque<Heard>,
    /// The actor must be idle for `1 << backoff` times the usual time before it hibernates.
    pub backoff: u8,
    /// `Some` if the actor may hibernate as soon as its next visit ends.
    pub review: Option<Review>,
}

/// Why an actor has come into its slot.
#[derive(Clone, Copy)]
pub(super) enum Review {
    Born,
    Woken,
    /// It was woken, and had been dormant. It counted for `bytes` then.
    Dormant {
        bytes: usize,
    },
}

impl ActorSlot {
    pub fn of(actor: ScriptActor) -> Self {
        Self { actor, entries: Entries::NONE, record: None, recent: VecDeque::new(), backoff: 0, review: None }
    }

    #[inline(always)]
    pub fn plan(&mut self, calendar: &mut Calendar, next_tick: Tick) {
        calendar.plan(self.actor.id(), &mut self.entries, self.actor.due(), next_tick);
    }

    #[inline(always)]
    fn take_events(&mut self, events: &[Letter], remembers: bool, round: &mut Round<'_>) {
        if remembers {
            events[events.len().saturating_sub(RECENT_MAX)..].iter().for_each(|event| self.remember(event));
        }
        self.actor.deliver_copies(events, round);
    }

    #[cold]
    fn take_waves(&mut self, waves: &mut ShardWaves, remembers: bool, round: &mut Round<'_>) {
        waves.take(self.actor.id()).iter().for_each(|events| self.take_events(events, remembers, round));
    }

    /// Delivers the actor's mail, and returns whether the actor gets a turn even if it is not due.
    #[inline(always)]
    fn take_mail(&mut self, wakeups: &[Wakeup], inbox: &mut Inbox, remembers: bool, round: &mut Round<'_>) -> bool {
        let mut has_turn = false;
        for wakeup in wakeups {
            if self.entries.take(wakeup.cause) {
                continue;
            }
            has_turn = true;
            if let Cause::Broadcast(index) = wakeup.cause {
                self.take_events(&inbox.broadcasts[index as usize].events, remembers, round);
                continue;
            }
            inbox.hand_out(
                wakeup,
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

fn has_mail(wakeups: &[Wakeup]) -> bool {
    wakeups.iter().any(|wakeup| wakeup.cause.is_mail())
}

#[cold]
fn forward_mail(wakeups: &[Wakeup], waves: &mut ShardWaves, inbox: &mut Inbox, round: &mut Round<'_>) {
    if has_mail(wakeups) {
        let to = wakeups[0].actor;
        for events in waves.take(to) {
            events.iter().for_each(|event| round.send_on(Letter { to, ..event.clone() }));
        }
    }
    wakeups.iter().for_each(|wakeup| inbox.hand_out(wakeup, |letter| round.send_on(letter)));
    round.end_visit(0);
}

pub(super) fn heard(letter: &Letter) -> Heard {
    Heard { tick: letter.sent.0, name: letter.name.clone(), sender: letter.from, payload: shown(&letter.payload) }
}

/// A shard's actors.
pub(super) struct ActorTable {
    /// The actors that are awake.
    pub slots: Vec<Option<ActorSlot>>,
    pub hibernating: Hibernating,
    pub policy: HibernationPolicy,
    pub dormancy: DormancyChecks,
    pub waves: ShardWaves,
    pub calendar: Calendar,
    pub remembers_mail: bool,
    free: Vec<Place>,
    places: Places,
    wakeups: Wakeups,
}

/// What a round records of its turns.
pub(super) struct Recorders<'a> {
    pub traces: Option<&'a mut Vec<Trace>>,
    pub load: Option<&'a mut Load>,
}

/// One actor's part in a round.
struct Visit<'a> {
    wakeups: &'a [Wakeup],
    place: Option<Place>,
    hint: PrefetchHint,
}

impl ActorTable {
    pub fn new(hibernating: Hibernating, policy: HibernationPolicy, waves: ShardWaves) -> Self {
        let (slots, dormancy, calendar, free, places, wakeups) = Default::default();
        let remembers_mail = false;
        Self { slots, hibernating, policy, dormancy, waves, calendar, remembers_mail, free, places, wakeups }
    }

    pub fn awake_count(&self) -> usize {
        self.places.len()
    }

    pub fn due(&self) -> Tick {
        self.calendar.due().min(self.waves.due())
    }

    /// Calls `change` on each actor that is awake, and reschedules the actor's next turn.
    pub fn revise(&mut self, next_tick: Tick, mut change: impl FnMut(&mut ScriptActor)) {
        for slot in self.slots.iter_mut().flatten() {
            change(&mut slot.actor);
            slot.record = None;
            slot.plan(&mut self.calendar, next_tick);
        }
    }

    pub(super) fn occupy(&mut self, slot: ActorSlot) -> Place {
        let place = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as Place - 1
        });
        self.places.insert(slot.actor.id(), place);
        self.slots[place as usize] = Some(slot);
        place
    }

    /// Leaves the actor's entries in the calendar.
    pub(super) fn vacate(&mut self, id: ActorId) -> Option<ActorSlot> {
        let place = self.places.remove(id)?;
        self.free.push(place);
        self.slots[place as usize].take()
    }

    /// Frees the empty slots, once three quarters of many slots are empty.
    pub(super) fn compact(&mut self) {
        if self.free.len() > 3 * self.places.len().max(1024) {
            self.slots.retain(Option::is_some);
            self.slots.shrink_to_fit();
            (self.free, self.places) = Default::default();
            self.slots.iter().flatten().zip(0..).for_each(|(slot, place)| self.places.insert(slot.actor.id(), place));
        }
    }

    pub fn insert(&mut self, actor: ScriptActor) -> Place {
        let review = self.policy.setting.is_forced().then_some(Review::Woken);
        self.occupy(ActorSlot { review, ..ActorSlot::of(actor) })
    }

    /// Decides whether an actor that was just born or woken stays awake after its visit.
    #[inline(never)]
    fn review(&mut self, place: Place, has_turn: bool, round: &mut Round<'_>) {
        let Some(ActorSlot { actor, review, .. }) = &mut self.slots[place as usize] else { return };
        let (id, next_tick) = (actor.id(), round.tick.after(has_turn.into()));
        let review = review.take();
        if review.is_some_and(|review| ends_visit_dormant(actor, review, has_turn, round)) {
            self.hibernate(id, true, next_tick);
            if let (Some(Review::Dormant { bytes }), Some(actor)) = (review, self.hibernating.actors.get(&id)) {
                round.count_growth(actor.dormant_bytes().saturating_sub(bytes));
            }
        } else {
            self.hibernate_promptly(place, next_tick, round);
        }
    }

    pub fn insert_and_schedule(&mut self, actor: ScriptActor, next_tick: Tick) {
        let place = self.insert(actor);
        self.slots[place as usize].iter_mut().for_each(|slot| slot.plan(&mut self.calendar, next_tick));
    }

    /// Removes an actor that is awake.
    pub fn remove(&mut self, id: ActorId) -> Option<ScriptActor> {
        let mut slot = self.vacate(id)?;
        self.calendar.cancel_alarm(id, &mut slot.entries);
        Some(slot.actor)
    }

    pub fn find_awake(&mut self, id: ActorId) -> Option<&mut ActorSlot> {
        self.slots[self.places.get(id)? as usize].as_mut()
    }

    pub fn wake_those_due(&mut self, now: Tick) {
        self.calendar.wake_those_due(now, &mut self.wakeups);
        self.waves.wake_those_due(now, &mut self.wakeups);
    }

    /// Gives each actor that is due or has mail its mail and its turn. It leaves blanks in place of the letters.
    pub fn take_turns(
        &mut self,
        shard: usize,
        inbox: &mut Inbox,
        round: &mut Round<'_>,
        Recorders { mut traces, mut load }: Recorders<'_>,
        hooks: Option<&RoundHooks>,
    ) {
        let mut wakeups = std::mem::take(&mut self.wakeups);
        wakeups.add_mail(inbox);
        let mut visits = Vec::with_capacity(wakeups.len());
        for wakeups in wakeups.by_actor() {
            visits.push(Visit { wakeups, hint: prefetch_hint_of(wakeups), place: self.places.get(wakeups[0].actor) });
        }
        let begins_waves = inbox.broadcasts.iter().any(|broadcast| broadcast.timetable.is_some());
        for (number, &Visit { wakeups, place, .. }) in visits.iter().enumerate() {
            if self.slots.len() > CACHED_MAX {
                self.prefetch(&visits[number + 1..]);
            }
            let id = wakeups[0].actor;
            if begins_waves && self.joins_waves(wakeups, place, inbox, &round.program.rules, round.tick) {
                continue;
            }
            round.begin_visit(shard, id);
            let place = place.or_else(|| match inbox.newborn(wakeups, hooks.is_some(), round) {
                Some(actor) => Some(self.occupy(ActorSlot { review: Some(Review::Born), ..ActorSlot::of(actor) })),
                None => self.wake_for_visit(id, round),
            });
            let Some((place, slot)) = place.and_then(|place| Some((place, self.slots[place as usize].as_mut()?)))
            else {
                forward_mail(wakeups, &mut self.waves, inbox, round);
                continue;
            };
            let mut overseen = hooks.map(|hooks| (hooks, hooks.before_mail(&mut slot.actor, round)));
            if !self.waves.is_empty() && has_mail(wakeups) {
                slot.take_waves(&mut self.waves, self.remembers_mail, round);
            }
            // An early alarm must not cause a turn, since a world loaded from a save would not have that alarm.
            let has_turn = slot.take_mail(wakeups, inbox, self.remembers_mail, round) || slot.actor.due() <= round.tick;
            if let Some((hooks, before)) = &mut overseen {
                hooks.after_mail(before, &mut slot.actor, has_turn, round);
            }
            if !has_turn {
                slot.plan(&mut self.calendar, round.tick);
                if slot.review.is_some() {
                    self.review(place, false, round);
                }
                continue;
            }
            slot.record = None;
            let start = load.is_some().then(|| TurnStart::of(&slot.actor));
            let is_alive = slot.actor.turn(round);
            if let (Some(load), Some(start)) = (&mut load, start) {
                load.note_turn(start, &mut slot.actor);
            }
            if let Some((hooks, before)) = &overseen {
                hooks.after_turn(before, &mut slot.actor, is_alive, round);
            }
            if let Some(traces) = &mut traces {
                traces.push(trace(id, slot.actor.trace().map(u64::to_le_bytes).as_flattened()));
            }
            if is_alive {
                slot.plan(&mut self.calendar, round.tick.after(1));
                if slot.review.is_some() {
                    self.review(place, true, round);
                }
            } else {
                self.remove(id).into_iter().for_each(ScriptActor::dispose);
            }
        }
        self.waves.trim();
        wakeups.clear();
        self.wakeups = wakeups;
    }

    /// Runs one stage of prefetching for each of the next three actors.
    #[inline(always)]
    fn prefetch(&self, coming: &[Visit<'_>]) {
        let slot = |ahead: usize| {
            coming.get(ahead).and_then(|visit| Some((self.slots.get(visit.place? as usize)?, visit.hint)))
        };
        if let Some((Some(slot), hint)) = slot(0) {
            slot.actor.prefetch_heap(hint);
        }
        if let Some((Some(slot), hint)) = slot(1) {
            slot.actor.prefetch_own(hint);
        }
        if let Some((slot, _)) = slot(2) {
            prefetch(slot, 1);
        }
    }
}
