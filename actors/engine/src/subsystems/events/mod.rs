//! The events subsystem owns the subscriptions, and the queue for the next tick.

mod dispatch;
mod format_2;
mod queue;

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Name, Payload, Purpose, Stamp, Tick, Value, merge_by_actor};
use greenroom_script::{
    Authored, COPY_BYTES, EFFECT_BYTES, EngineEvent, EventCommand, Program, Subscriptions, check_trigger_size,
};
use serde::Deserialize;

pub(crate) use self::dispatch::Dispatch;
use self::queue::{Queue, Queued, SavedEntry};
use crate::runtime::{Encode, Encoding, Handles, StreamEvent};

pub(crate) const EVENTS: &str = "events";

#[derive(Default)]
pub(crate) struct Events {
    pub subscriptions: Arc<Subscriptions>,
    queue: Queue,
}

#[derive(Default, Deserialize)]
pub(crate) struct SavedEvents {
    subscriptions: Subscriptions,
    queue: Vec<SavedEntry>,
}

pub(crate) struct EventBatch {
    pub tick: Tick,
    pub stamp: Stamp,
    pub commands: Vec<Authored<EventCommand>>,
    /// From the other subsystems. They follow the commands.
    pub engine_events: Vec<EngineEvent>,
    /// If this is set, the reply also has the events that clients are shown.
    pub tap: Option<Tap>,
    /// The memory that the copies of triggered events may take.
    pub room: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Tap {
    pub follows_events: bool,
}

impl Tap {
    fn hear(self, command: &EventCommand) -> Option<StreamEvent> {
        match command {
            EventCommand::Announce(event) => StreamEvent::of_engine(event, self.follows_events),
            EventCommand::Queue(event) if self.follows_events => Some(StreamEvent::of_script(&event.letter)),
            EventCommand::Trigger(event) if self.follows_events => Some(StreamEvent::of_script(event)),
            _ => None,
        }
    }
}

pub(crate) struct EventsReply {
    pub subscriptions: Arc<Subscriptions>,
    pub has_queue: bool,
    pub engine_event_bytes: usize,
    pub sending: Sending,
}

#[derive(Default)]
pub(crate) struct Sending {
    /// Runs of events, each with the actors that get it in the order of their ids.
    pub broadcasts: Vec<(Vec<Letter>, Vec<ActorId>)>,
    pub letters: Vec<Letter>,
    pub dropped: Dropped,
}

/// The copies for which there was no memory, counted by sender and name.
type Dropped = BTreeMap<(ActorId, Name), u64>;

impl Events {
    pub fn has_queue(&self) -> bool {
        self.queue.len() > 0
    }

    pub fn engine_event_bytes(&self) -> usize {
        self.queue.engine_event_bytes()
    }

    /// `None` if the saved state is invalid.
    pub fn restore(SavedEvents { subscriptions, queue: entries }: SavedEvents, program: &Program) -> Option<Self> {
        let mut queue = Queue::default();
        for entry in entries {
            queue.push(entry.restore(program)?);
        }
        let is_sound = subscriptions.queued_events <= queue.len() && subscriptions.queued_bytes < 1 << 50;
        is_sound.then(|| Self { subscriptions: Arc::new(subscriptions), queue })
    }

    fn post(&self, sending: Sending) -> EventsReply {
        let (has_queue, engine_event_bytes) = (self.has_queue(), self.engine_event_bytes());
        EventsReply { subscriptions: self.subscriptions.clone(), has_queue, engine_event_bytes, sending }
    }

    /// Who gets a triggered event, or the error that its sender gets. The sender was not charged for the listeners that
    /// subscribed in this round, so the copies may be too large after all, or may not fit in `room`.
    fn choose_audience(&self, event: &Letter, room: &mut usize, dropped: &mut Dropped) -> Result<Vec<ActorId>, String> {
        let Some(listeners) = self.subscriptions.listeners.get(&event.name) else { return Ok(Vec::new()) };
        check_trigger_size(&event.payload, listeners.len())?;
        let Some(left) = room.checked_sub(listeners.len() * (COPY_BYTES + EFFECT_BYTES)) else {
            *dropped.entry((event.from, event.name.clone())).or_default() += listeners.len() as u64;
            return Ok(Vec::new());
        };
        *room = left;
        Ok(listeners.iter().copied().collect())
    }

    fn abort(&mut self, name: &Name, all: bool) -> i64 {
        let (subscriptions, mut count) = (Arc::make_mut(&mut self.subscriptions), 0);
        while (all || count == 0)
            && let Some(event) = self.queue.abort(name)
        {
            subscriptions.queued_events = subscriptions.queued_events.saturating_sub(1);
            subscriptions.queued_bytes = subscriptions.queued_bytes.saturating_sub(event.letter.size());
            count += 1;
        }
        count
    }
}

impl Handles<EventBatch> for Events {
    type Reply = (EventsReply, Vec<StreamEvent>);

    fn handle(
        &mut self,
        EventBatch { tick, stamp, mut commands, engine_events, tap, mut room }: EventBatch,
    ) -> Self::Reply {
        let (mut sending, mut heard) = (Sending::default(), Vec::new());
        let Sending { broadcasts, letters, dropped } = &mut sending;
        if let Some(tap) = tap {
            heard.extend(commands.iter().flatten().filter_map(|(author, command)| Some((*author, tap.hear(command)?))));
            heard.sort_by_key(|(author, _)| *author);
            let streamed = |event| Some((ActorId::OUTSIDE, StreamEvent::of_engine(event, tap.follows_events)?));
            heard.extend(engine_events.iter().filter_map(streamed));
        }
        let answer = |to, ticket, answer| Letter::new(ActorId::OUTSIDE, to, Purpose::Answer { ticket, answer }, tick);
        merge_by_actor(
            &mut commands,
            |(author, _)| *author,
            |(author, command)| match command {
                EventCommand::Subscribe(name) => {
                    Arc::make_mut(&mut self.subscriptions).listeners.entry(name).or_default().insert(author);
                }
                EventCommand::Unsubscribe(name) => {
                    let listeners = &mut Arc::make_mut(&mut self.subscriptions).listeners;
                    if listeners.get_mut(&name).is_some_and(|actors| actors.remove(&author) && actors.is_empty()) {
                        listeners.remove(&name);
                    }
                }
                EventCommand::Queue(event) => {
                    let subscriptions = Arc::make_mut(&mut self.subscriptions);
                    subscriptions.queued_events += 1;
                    subscriptions.queued_bytes += event.letter.size();
                    self.queue.push(Queued::Event(event));
                }
                EventCommand::Announce(event) => self.queue.push(Queued::Engine(event, tick, stamp)),
                EventCommand::Trigger(event) => broadcasts.push((vec![*event], Vec::new())),
                EventCommand::Abort { name, all, ticket } => {
                    let payload = Payload::of(&Value::Integer(self.abort(&name, all)));
                    letters.push(Letter { payload, ..answer(author, ticket, Answer::Done) });
                }
            },
        );
        // A trigger is delivered in the next round, to whoever listens then.
        for (events, audience) in broadcasts {
            let (outcome, payload) = match self.choose_audience(&events[0], &mut room, dropped) {
                Ok(listeners) => {
                    *audience = listeners;
                    (Answer::Audience(audience.len() as u32), Payload::default())
                }
                Err(message) => (Answer::Failed(Failure::TooLarge), Payload::of(&message.as_str().into())),
            };
            if let Purpose::Event { ticket: Some(ticket), .. } = events[0].purpose {
                letters.push(Letter { payload, ..answer(events[0].from, ticket, outcome) });
            }
        }
        engine_events.into_iter().for_each(|event| self.queue.push(Queued::Engine(event, tick, stamp)));
        (self.post(sending), heard.into_iter().map(|(_, stream_event)| stream_event).collect())
    }
}

impl Handles<Encode> for Events {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        Encoding::later((self.subscriptions.clone(), self.queue.saved()))
    }
}
