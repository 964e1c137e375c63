//! An event with a very large audience reaches its idle listeners as a wave: a few thousand of them in each tick.
//!
//! Scripts can notice that. So it depends only on when each listener last had a turn and is next due, and never on
//! whether the listener really hibernates. A listener that gets other mail first is given the wave's events before it.

use std::collections::VecDeque;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Letter, Purpose, Rules, Tick};

use super::Inbox;
use super::actor_table::{ActorTable, Place};
use super::wakeups::{Cause, Wakeup, Wakeups};
use crate::persistence::{SchedulerState, Wave, Waves};

/// A smaller audience gets its events at once.
const AUDIENCE_MIN: usize = 10_001;
const LISTENERS_PER_SECOND: f64 = 100_000.0;
const IDLE_SECONDS: f64 = 10.0;
/// These two bound what waves take, since `limits.world_memory` does not count it. Past either, events go out at once.
const WAVES_MAX: usize = 8;
const EVENT_BYTES_MAX: usize = 1 << 20;

/// When a wave reaches which listener.
pub(crate) struct Timetable {
    number: u64,
    first_tick: Tick,
    /// For each later tick, the lowest id that is reached in it.
    first_ids: Vec<ActorId>,
}

impl Timetable {
    /// Begins a wave, unless the events are to go out at once. `audience` is in order of id.
    pub fn begin(events: &[Letter], audience: &[ActorId], rules: &Rules, state: &mut SchedulerState) -> Option<Self> {
        // The sender of a triggered event is waiting for all its listeners.
        let is_queued = |event: &Letter| matches!(event.purpose, Purpose::Event { ticket: None, .. });
        let bytes = || events.iter().map(|event| event.size() + Letter::OVERHEAD_BYTES).sum::<usize>();
        if audience.len() < AUDIENCE_MIN || !events.iter().all(is_queued) || bytes() > EVENT_BYTES_MAX {
            return None;
        }
        let per_tick = (LISTENERS_PER_SECOND / rules.tick_rate).ceil() as usize;
        let first_ids: Vec<_> = audience.iter().copied().step_by(per_tick.max(1)).skip(1).collect();
        let now = state.tick;
        state.wave_ends.retain(|end| *end >= now);
        if first_ids.is_empty() || state.wave_ends.len() >= WAVES_MAX {
            return None;
        }
        state.wave_ends.push(now.after(first_ids.len() as u64));
        state.waves_begun += 1;
        Some(Self { number: state.waves_begun, first_tick: now, first_ids })
    }

    fn tick_of(&self, listener: ActorId) -> Tick {
        self.first_tick.after(self.first_ids.partition_point(|first| *first <= listener) as u64)
    }
}

/// One shard's part of the waves. A listener that has had its events early stays in the list, with [`SERVED`].
#[derive(Default)]
pub(super) struct ShardWaves(pub Waves);

const SERVED: Tick = Tick(0);

impl ShardWaves {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn due(&self) -> Tick {
        self.0.values().filter_map(|wave| Some(wave.listeners.front()?.1)).min().unwrap_or(Tick::NEVER)
    }

    pub fn wake_those_due(&self, now: Tick, wakeups: &mut Wakeups) {
        let due = self.0.values().flat_map(|wave| wave.listeners.iter().take_while(move |(_, tick)| *tick <= now));
        due.filter(|(_, tick)| *tick != SERVED).for_each(|(id, _)| wakeups.add(*id, Cause::Wave));
    }

    /// Takes all the events that the actor still has to get, oldest first.
    #[cold]
    pub fn take(&mut self, listener: ActorId) -> Vec<Arc<[Letter]>> {
        let take = |wave: &mut Wave| {
            let place = wave.listeners.binary_search_by_key(&listener, |(id, _)| *id).ok()?;
            (std::mem::replace(&mut wave.listeners[place].1, SERVED) != SERVED).then(|| wave.events.clone())
        };
        self.0.values_mut().filter_map(take).collect()
    }

    /// Call this after each round. It drops the served listeners at the front of each wave, and waves that are over.
    pub fn trim(&mut self) {
        self.0.retain(|_, wave| {
            while wave.listeners.pop_front_if(|(_, tick)| *tick == SERVED).is_some() {}
            !wave.listeners.is_empty()
        });
    }

    pub fn to_save(&self) -> Waves {
        let mut waves = self.0.clone();
        waves.values_mut().for_each(|wave| wave.listeners.retain(|(_, tick)| *tick != SERVED));
        waves
    }
}

impl ActorTable {
    /// Lets the actor wait for its events, if it is idle and all its mail in this round belongs to waves that reach it
    /// later. Returns whether it waits.
    #[cold]
    pub(super) fn joins_waves(
        &mut self,
        wakeups: &[Wakeup],
        place: Option<Place>,
        inbox: &Inbox,
        rules: &Rules,
        now: Tick,
    ) -> bool {
        let id = wakeups[0].actor;
        let (last_turn, due, entries) = match place.and_then(|place| self.slots[place as usize].as_mut()) {
            Some(slot) => (slot.actor.last_turn(), slot.actor.due(), &mut slot.entries),
            None => match self.hibernating.actors.get_mut(&id) {
                Some(actor) => (actor.last_turn, actor.due, &mut actor.entries),
                None => return false,
            },
        };
        let wave_of = |wakeup: &Wakeup| {
            let Cause::Broadcast(index) = wakeup.cause else { return None };
            let broadcast = &inbox.broadcasts[index as usize];
            let timetable = broadcast.timetable.as_ref()?;
            let tick = timetable.tick_of(id);
            (now < tick && tick < due).then_some((timetable.number, &broadcast.events, tick))
        };
        let mut mail = wakeups.iter().filter(|wakeup| wakeup.cause.is_mail()).peekable();
        if now < last_turn.after(rules.ticks(IDLE_SECONDS)) || mail.peek().is_none() {
            return false;
        }
        if !mail.clone().all(|wakeup| wave_of(wakeup).is_some()) {
            return false;
        }
        for (number, events, tick) in mail.filter_map(wave_of) {
            let begin = || Wave { events: events.clone(), listeners: VecDeque::new() };
            self.waves.0.entry(number).or_insert_with(begin).listeners.push_back((id, tick));
        }
        wakeups.iter().for_each(|wakeup| _ = entries.take(wakeup.cause));
        self.calendar.plan(id, entries, due, now);
        true
    }
}
