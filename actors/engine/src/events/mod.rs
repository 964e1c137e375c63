//! The events subsystem owns the subscriptions, and the queue for the next tick.

mod queue;

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Answer, IdMap, Letter, Name, Payload, Purpose, Stamp, Tick, Value, merge_by_actor};
use greenroom_script::{
    Authored, COPY_BYTES, COPY_STEPS, EFFECT_BYTES, EventOrder, News, Program, QueuedEvent, Subscriptions,
};
use greenroom_world::Space;
use serde::{Deserialize, Serialize};

use self::queue::{Queue, Queued};
use crate::clock::{Encode, Encoding};
use crate::gateway::Happening;
use crate::hosting::{Handles, Subsystem};
use crate::news::{name_of, payload_of};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Events {
    pub subscriptions: Arc<Subscriptions>,
    queue: Queue,
}

pub(crate) struct Orders {
    pub tick: Tick,
    pub stamp: Stamp,
    pub orders: Vec<Authored<EventOrder>>,
    /// From the other subsystems. It follows the orders.
    pub news: Vec<News>,
    /// With one, the reply also has what clients are shown of all this.
    pub tap: Option<Tap>,
    /// The memory that the copies of triggered events may take.
    pub room: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Tap {
    pub follows_events: bool,
}

impl Tap {
    fn hear(self, order: &EventOrder) -> Option<Happening> {
        match order {
            EventOrder::Announce(news) => Happening::of_news(news, self.follows_events),
            EventOrder::Queue(event) if self.follows_events => Some(Happening::of_event(&event.letter)),
            EventOrder::Trigger(event) if self.follows_events => Some(Happening::of_event(event)),
            _ => None,
        }
    }
}

/// Sends out the queue.
pub(crate) struct Dispatch {
    pub space: Arc<Space>,
    pub program: Arc<Program>,
    /// The memory that the copies of the scripts' events may take, and those of the engine's as much again.
    pub room: usize,
}

pub(crate) struct Post {
    pub subscriptions: Arc<Subscriptions>,
    pub has_queue: bool,
    pub news_bytes: usize,
    pub sending: Sending,
}

#[derive(Default)]
pub(crate) struct Sending {
    /// Runs of events, each with the actors that get it in the order of their ids.
    pub broadcasts: Vec<(Vec<Letter>, Vec<ActorId>)>,
    pub letters: Vec<Letter>,
    /// The copies for which there was no memory, counted by sender and name.
    pub dropped: BTreeMap<(ActorId, Name), u64>,
}

impl Subsystem for Events {
    const NAME: &'static str = "events";
}

impl Events {
    pub fn has_queue(&self) -> bool {
        self.queue.len() > 0
    }

    pub fn news_bytes(&self) -> usize {
        self.queue.news_bytes()
    }

    /// Whether what a file says could have been so.
    pub fn is_sound(&self, kinds: usize) -> bool {
        let fits = |queued: &Queued| match queued {
            Queued::News(News::Created(_, kind) | News::Destroyed(_, kind), ..) => kind.index() < kinds,
            Queued::Event(event) => event.letter.purpose == Purpose::Event { ticket: None, waited_out: false },
            Queued::News(..) => true,
        };
        self.queue.iter().all(fits)
            && self.subscriptions.queued_events <= self.queue.len()
            && self.subscriptions.queued_bytes < 1 << 50
    }

    fn post(&self, sending: Sending) -> Post {
        let (has_queue, news_bytes) = (self.has_queue(), self.news_bytes());
        Post { subscriptions: self.subscriptions.clone(), has_queue, news_bytes, sending }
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

impl Handles<Orders> for Events {
    type Reply = (Post, Vec<Happening>);

    fn handle(&mut self, Orders { tick, stamp, mut orders, news, tap, mut room }: Orders) -> Self::Reply {
        let (mut sending, mut heard) = (Sending::default(), Vec::new());
        let Sending { broadcasts, letters, dropped } = &mut sending;
        if let Some(tap) = tap {
            heard.extend(orders.iter().flatten().filter_map(|(author, order)| Some((*author, tap.hear(order)?))));
            heard.sort_by_key(|(author, _)| *author);
            let of_news = |news| Some((ActorId::OUTSIDE, Happening::of_news(news, tap.follows_events)?));
            heard.extend(news.iter().filter_map(of_news));
        }
        let answer = |to, ticket, answer| Letter::new(ActorId::OUTSIDE, to, Purpose::Answer { ticket, answer }, tick);
        merge_by_actor(
            &mut orders,
            |(author, _)| *author,
            |(author, order)| match order {
                EventOrder::Subscribe(name) => {
                    Arc::make_mut(&mut self.subscriptions).listeners.entry(name).or_default().insert(author);
                }
                EventOrder::Unsubscribe(name) => {
                    let listeners = &mut Arc::make_mut(&mut self.subscriptions).listeners;
                    if listeners.get_mut(&name).is_some_and(|actors| actors.remove(&author) && actors.is_empty()) {
                        listeners.remove(&name);
                    }
                }
                EventOrder::Queue(event) => {
                    let subscriptions = Arc::make_mut(&mut self.subscriptions);
                    subscriptions.queued_events += 1;
                    subscriptions.queued_bytes += event.letter.size();
                    self.queue.push(Queued::Event(event));
                }
                EventOrder::Announce(news) => self.queue.push(Queued::News(news, tick, stamp)),
                EventOrder::Trigger(event) => broadcasts.push((vec![*event], Vec::new())),
                EventOrder::Abort { name, all, ticket } => {
                    let payload = Payload::of(&Value::Integer(self.abort(&name, all)));
                    letters.push(Letter { payload, ..answer(author, ticket, Answer::Done) });
                }
            },
        );
        // A trigger is delivered in the next round, to whoever listens then.
        for (events, audience) in broadcasts {
            if let Some(listeners) = self.subscriptions.listeners.get(&events[0].name) {
                // Its sender has not paid for those who have only just subscribed.
                match room.checked_sub(listeners.len() * (COPY_BYTES + EFFECT_BYTES)) {
                    Some(left) => (room, *audience) = (left, listeners.iter().copied().collect()),
                    None => {
                        *dropped.entry((events[0].from, events[0].name.clone())).or_default() += listeners.len() as u64
                    }
                }
            }
            if let Purpose::Event { ticket: Some(ticket), .. } = events[0].purpose {
                letters.push(answer(events[0].from, ticket, Answer::Audience(audience.len() as u32)));
            }
        }
        news.into_iter().for_each(|news| self.queue.push(Queued::News(news, tick, stamp)));
        (self.post(sending), heard.into_iter().map(|(_, happening)| happening).collect())
    }
}

impl Handles<Dispatch> for Events {
    type Reply = Post;

    fn handle(&mut self, Dispatch { space, program, room }: Dispatch) -> Post {
        let (mut sending, mut last_is_for_all) = (Sending::default(), false);
        // A sender has paid for those who listened then. If many more do now, its later events wait their turn.
        let (steps_max, mut steps) =
            (2 * program.rules.limits.steps_per_tick as usize, IdMap::<ActorId, usize>::default());
        let (mut held_events, mut held_bytes, mut room_for_scripts, mut room_for_news) = (0, 0, room, room);
        for queued in self.queue.take_all() {
            let (QueuedEvent { letter, earshot }, room) = match queued {
                Queued::Event(event)
                    if room_for_scripts == 0
                        || steps.get(&event.letter.from).is_some_and(|spent| *spent > steps_max) =>
                {
                    (held_events, held_bytes) = (held_events + 1, held_bytes + event.letter.size());
                    self.queue.push(Queued::Event(event));
                    continue;
                }
                Queued::Event(event) => (*event, &mut room_for_scripts),
                Queued::News(news, tick, stamp) => {
                    let name = name_of(&news);
                    let Some(listeners) = self.subscriptions.listeners.get(name.as_bytes()) else { continue };
                    // No sender would be held up by waiting, so a queue of these would only grow.
                    if room_for_news == 0 {
                        *sending.dropped.entry((ActorId::OUTSIDE, name.into())).or_default() += listeners.len() as u64;
                        continue;
                    }
                    let purpose = Purpose::Event { ticket: None, waited_out: false };
                    let (name, payload) = (name.into(), Payload::of(&payload_of(&news, &program)));
                    let blank = Letter::new(ActorId::OUTSIDE, ActorId::OUTSIDE, purpose, tick);
                    (
                        QueuedEvent { letter: Letter { name, payload, stamp, ..blank }, earshot: None },
                        &mut room_for_news,
                    )
                }
            };
            let Some(listeners) = self.subscriptions.listeners.get(&letter.name) else { continue };
            let (sender, broadcasts, mut search_steps) = (letter.from, &mut sending.broadcasts, 0);
            match (earshot, broadcasts.last_mut()) {
                (None, Some((events, _))) if last_is_for_all && events[0].name == letter.name => events.push(letter),
                _ => {
                    let audience: Vec<_> = match earshot {
                        Some((centre, radius)) => space.among(listeners, centre, radius, &mut search_steps),
                        None => listeners.iter().copied().collect(),
                    };
                    *room = room.saturating_sub(audience.len() * COPY_BYTES);
                    broadcasts.push((vec![letter], audience));
                }
            }
            last_is_for_all = earshot.is_none();
            let copies = broadcasts.last().map_or(0, |(_, audience)| audience.len());
            *steps.entry(sender).or_default() += copies * COPY_STEPS + search_steps as usize;
        }
        let subscriptions = Arc::make_mut(&mut self.subscriptions);
        (subscriptions.queued_events, subscriptions.queued_bytes) = (held_events, held_bytes);
        self.post(sending)
    }
}

impl Handles<Encode> for Events {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        Encoding::now(self)
    }
}
