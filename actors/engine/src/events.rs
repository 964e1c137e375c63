//! The events subsystem owns the subscriptions, and the queue for the next tick.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Answer, IdMap, Letter, Name, Payload, Purpose, Stamp, Tick, Value, merge_by_actor};
use greenroom_script::{Authored, COPY_STEPS, EventOrder, News, Program, QueuedEvent, Subscriptions};
use greenroom_world::Space;
use serde::{Deserialize, Serialize};

use crate::clock::{Encode, Encoding};
use crate::gateway::Happening;
use crate::hosting::{Handles, Subsystem};
use crate::news::{name_of, payload_of};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Events {
    pub subscriptions: Arc<Subscriptions>,
    queue: Vec<Queued>,
}

#[derive(Serialize, Deserialize)]
enum Queued {
    Event(Box<QueuedEvent>),
    News(News, Tick, #[serde(skip)] Stamp),
}

pub(crate) struct Orders {
    pub tick: Tick,
    pub stamp: Stamp,
    pub orders: Vec<Authored<EventOrder>>,
    /// From the other subsystems. It follows the orders.
    pub news: Vec<News>,
    /// With one, the reply also has what clients are shown of all this.
    pub tap: Option<Tap>,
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
}

#[derive(Default)]
pub(crate) struct Post {
    pub subscriptions: Arc<Subscriptions>,
    pub has_queue: bool,
    /// Runs of events, each with the actors that get it in the order of their ids.
    pub broadcasts: Vec<(Vec<Letter>, Vec<ActorId>)>,
    pub letters: Vec<Letter>,
}

impl Subsystem for Events {
    const NAME: &'static str = "events";
}

impl Events {
    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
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

    fn audience(&self, name: &Name) -> Vec<ActorId> {
        self.subscriptions.listeners.get(name).into_iter().flatten().copied().collect()
    }

    fn post(&self, broadcasts: Vec<(Vec<Letter>, Vec<ActorId>)>, letters: Vec<Letter>) -> Post {
        Post { subscriptions: self.subscriptions.clone(), has_queue: self.has_queue(), broadcasts, letters }
    }

    fn abort(&mut self, name: &Name, all: bool) -> i64 {
        let (subscriptions, mut count) = (Arc::make_mut(&mut self.subscriptions), 0);
        self.queue.retain(|queued| match queued {
            Queued::Event(event) if event.letter.name == *name && (all || count == 0) => {
                subscriptions.queued_events = subscriptions.queued_events.saturating_sub(1);
                subscriptions.queued_bytes = subscriptions.queued_bytes.saturating_sub(event.letter.size());
                count += 1;
                false
            }
            _ => true,
        });
        count
    }
}

impl Handles<Orders> for Events {
    type Reply = (Post, Vec<Happening>);

    fn handle(&mut self, Orders { tick, stamp, mut orders, news, tap }: Orders) -> Self::Reply {
        let (mut broadcasts, mut letters, mut heard) = (Vec::new(), Vec::new(), Vec::new());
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
        for (events, audience) in &mut broadcasts {
            *audience = self.audience(&events[0].name);
            if let Purpose::Event { ticket: Some(ticket), .. } = events[0].purpose {
                letters.push(answer(events[0].from, ticket, Answer::Audience(audience.len() as u32)));
            }
        }
        self.queue.extend(news.into_iter().map(|news| Queued::News(news, tick, stamp)));
        (self.post(broadcasts, letters), heard.into_iter().map(|(_, happening)| happening).collect())
    }
}

impl Handles<Dispatch> for Events {
    type Reply = Post;

    fn handle(&mut self, Dispatch { space, program }: Dispatch) -> Post {
        let mut broadcasts: Vec<(Vec<Letter>, Vec<ActorId>)> = Vec::new();
        let (mut found, mut last_is_for_all) = (Vec::new(), false);
        // A sender has paid for those who listened then. If many more do now, its later events wait their turn.
        let (copies_max, mut copies) =
            (2 * program.rules.limits.steps_per_tick as usize / COPY_STEPS, IdMap::<ActorId, usize>::default());
        let (mut held_events, mut held_bytes) = (0, 0);
        for queued in std::mem::take(&mut self.queue) {
            let QueuedEvent { letter, earshot } = match queued {
                Queued::Event(event) if copies.get(&event.letter.from).is_some_and(|made| *made > copies_max) => {
                    (held_events, held_bytes) = (held_events + 1, held_bytes + event.letter.size());
                    self.queue.push(Queued::Event(event));
                    continue;
                }
                Queued::Event(event) => *event,
                Queued::News(news, ..) if !self.subscriptions.listeners.contains_key(name_of(&news).as_bytes()) => {
                    continue;
                }
                Queued::News(news, tick, stamp) => {
                    let purpose = Purpose::Event { ticket: None, waited_out: false };
                    let (name, payload) = (name_of(&news).into(), Payload::of(&payload_of(&news, &program)));
                    QueuedEvent {
                        letter: Letter {
                            name,
                            payload,
                            stamp,
                            ..Letter::new(ActorId::OUTSIDE, ActorId::OUTSIDE, purpose, tick)
                        },
                        earshot: None,
                    }
                }
            };
            let Some(listeners) = self.subscriptions.listeners.get(&letter.name) else { continue };
            let sender = letter.from;
            match (earshot, broadcasts.last_mut()) {
                (None, Some((events, _))) if last_is_for_all && events[0].name == letter.name => events.push(letter),
                (None, _) => broadcasts.push((vec![letter], listeners.iter().copied().collect())),
                (Some((centre, radius)), _) => {
                    space.nearby(centre, radius, None, &mut found, &mut 0);
                    let mut audience: Vec<_> =
                        found.iter().map(|(_, id)| *id).filter(|id| listeners.contains(id)).collect();
                    audience.sort_unstable();
                    broadcasts.push((vec![letter], audience));
                }
            }
            last_is_for_all = earshot.is_none();
            *copies.entry(sender).or_default() += broadcasts.last().map_or(0, |(_, audience)| audience.len());
        }
        let subscriptions = Arc::make_mut(&mut self.subscriptions);
        (subscriptions.queued_events, subscriptions.queued_bytes) = (held_events, held_bytes);
        self.post(broadcasts, Vec::new())
    }
}

impl Handles<Encode> for Events {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        Encoding::now(self)
    }
}
