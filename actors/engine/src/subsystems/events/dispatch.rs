//! Sending out the queued events at the start of a tick.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use greenroom_kernel::{ActorId, IdMap, Letter, Purpose};
use greenroom_script::{COPY_BYTES, COPY_STEPS, Program, QueuedEvent, decoding_steps};
use greenroom_world::SpatialIndex;

use super::queue::Queued;
use super::{Events, EventsReply, Sending};
use crate::runtime::Handles;

/// Sends out the queue.
pub(crate) struct Dispatch {
    pub space: Arc<SpatialIndex>,
    pub program: Arc<Program>,
    /// The memory that the copies of the scripts' events may take. Copies of the engine's events may take as much
    /// again.
    pub room: usize,
}

impl Handles<Dispatch> for Events {
    type Reply = EventsReply;

    fn handle(&mut self, Dispatch { space, program, room }: Dispatch) -> EventsReply {
        let (mut sending, mut last_is_for_all) = (Sending::default(), false);
        // A sender was charged for the listeners at the time of queueing. If there are many more now, its later events
        // wait for a later tick.
        let (steps_max, mut steps) =
            (2 * program.rules.limits.steps_per_tick as usize, IdMap::<ActorId, usize>::default());
        let (mut kept_events, mut kept_bytes, mut room_for_scripts, mut room_for_engine) = (0, 0, room, room);
        for queued in self.queue.take_all() {
            let is_engines = matches!(queued, Queued::Engine(..));
            let (event, room) = match queued {
                Queued::Event(event)
                    if room_for_scripts == 0
                        || steps.get(&event.letter.from).is_some_and(|spent| *spent > steps_max) =>
                {
                    (kept_events, kept_bytes) = (kept_events + 1, kept_bytes + event.letter.size());
                    self.queue.push(Queued::Event(event));
                    continue;
                }
                Queued::Event(event) => (*event, &mut room_for_scripts),
                Queued::Engine(event, tick, stamp) => {
                    let name = event.spec.name;
                    let Some(listeners) = self.subscriptions.listeners.get(name.as_bytes()) else { continue };
                    // The engine's events are dropped, not deferred: deferring would slow no sender, so the queue would
                    // only grow.
                    if room_for_engine == 0 {
                        *sending.dropped.entry((ActorId::OUTSIDE, name.into())).or_default() += listeners.len() as u64;
                        continue;
                    }
                    let purpose = Purpose::Event { ticket: None, seen_by_waiters: false };
                    let (name, payload) = (name.into(), event.payload());
                    let blank = Letter::new(ActorId::OUTSIDE, ActorId::OUTSIDE, purpose, tick);
                    (QueuedEvent::new(Letter { name, payload, stamp, ..blank }, None), &mut room_for_engine)
                }
            };
            let Some(listeners) = self.subscriptions.listeners.get(&event.letter.name) else { continue };
            let (letter, earshot) = (&event.letter, event.earshot);
            let (spent, broadcasts) = (steps.entry(letter.from).or_default(), &mut sending.broadcasts);
            let (decoding, mut search_steps) = (if is_engines { 0 } else { decoding_steps(&letter.payload) }, 0);
            let is_for_all = earshot.is_none() && decoding == 0;
            match broadcasts.last_mut() {
                Some((events, _)) if is_for_all && last_is_for_all && events[0].name == letter.name => {
                    events.push(event.letter)
                }
                _ => {
                    // A large event reaches only as many listeners as its sender's steps allow in this tick.
                    let most = steps_max.saturating_sub(*spent).checked_div(decoding).map_or(usize::MAX, |n| n + 1);
                    let (audience, has_more) = next_audience(&event, listeners, most, &space, &mut search_steps);
                    if has_more {
                        (kept_events, kept_bytes) = (kept_events + 1, kept_bytes + letter.size());
                        let rest = QueuedEvent { letter: letter.clone(), earshot, reached: audience.last().copied() };
                        self.queue.push(Queued::Event(Box::new(rest)));
                    }
                    *room = room.saturating_sub(audience.len() * COPY_BYTES);
                    broadcasts.push((vec![event.letter], audience));
                }
            }
            last_is_for_all = is_for_all;
            let copies = broadcasts.last().map_or(0, |(_, audience)| audience.len());
            *spent += copies * (COPY_STEPS + decoding) + search_steps as usize;
        }
        let subscriptions = Arc::make_mut(&mut self.subscriptions);
        (subscriptions.queued_events, subscriptions.queued_bytes) = (kept_events, kept_bytes);
        self.post(sending)
    }
}

/// The first `most` of the listeners that the event has yet to reach, and whether there are more. A search for those
/// within earshot adds to `steps`.
fn next_audience(
    &QueuedEvent { earshot, reached, .. }: &QueuedEvent,
    listeners: &BTreeSet<ActorId>,
    most: usize,
    space: &SpatialIndex,
    steps: &mut u64,
) -> (Vec<ActorId>, bool) {
    let mut audience: Vec<_> = match earshot {
        Some((centre, radius)) => space.among(listeners, centre, radius, steps),
        None => {
            let rest = listeners.range((reached.map_or(Unbounded, Excluded), Unbounded));
            rest.copied().take(most.saturating_add(1)).collect()
        }
    };
    audience.retain(|&listener| Some(listener) > reached);
    let has_more = audience.len() > most;
    audience.truncate(most);
    (audience, has_more)
}
