//! What actors do to the rest of the world, sorted by the subsystem that will carry it out.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, KindId, Letter, Name, Payload, Target, Tick, Ticket, stage_of};
use greenroom_world::{BodySpec, CrossingKind, Point, Push, Route, Zone};
use serde::{Deserialize, Serialize};

use crate::AbroadOrder;

/// What the sender of an event is charged for each listener.
pub const COPY_STEPS: usize = 4;

/// Items with the actor that caused each, in the order of those ids once [`Effects::seal`] has run.
pub type Authored<T> = Vec<(ActorId, T)>;

/// The effects of one stage's actors in one round.
#[derive(Default)]
pub struct Effects {
    /// By the stage of the addressee.
    pub letters: Vec<Vec<Letter>>,
    pub directory: Authored<DirectoryOrder>,
    pub events: Authored<EventOrder>,
    pub teleports: Authored<Point>,
    pub navigation: Authored<NavigationOrder>,
    pub zones: Authored<ZoneOrder>,
    pub physics: Authored<PhysicsOrder>,
    pub cues: Authored<CueOrder>,
    pub blackboard: Authored<BlackboardOrder>,
    pub abroad: Authored<AbroadOrder>,
    pub output: Authored<Output>,
}

/// How long each list of an [`Effects`] was.
pub(crate) struct Mark {
    lists: Vec<usize>,
    output: usize,
}

/// A list of any type.
trait List {
    fn length(&self) -> usize;
    fn cut(&mut self, length: usize);
}

impl<T> List for Vec<T> {
    fn length(&self) -> usize {
        self.len()
    }

    fn cut(&mut self, length: usize) {
        self.truncate(length);
    }
}

impl Effects {
    pub fn new(stages: usize) -> Self {
        // Each letter changes a length in this list. The spare room keeps it off the cache lines of another stage's.
        let mut letters = Vec::with_capacity(stages + 8);
        letters.resize_with(stages, Vec::new);
        Self { letters, ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn post(&mut self, letter: Letter) {
        if letter.to == ActorId::OUTSIDE {
            self.output.push((letter.from, Output::Answer(Box::new(letter))));
        } else {
            let stage = stage_of(letter.to, self.letters.len());
            self.letters[stage].push(letter);
        }
    }

    /// Turns come in the order of ids, but the refusals that delivery makes on an actor's behalf come before them all.
    pub fn seal(&mut self) {
        fn sort<T>(items: &mut [T], author: impl Fn(&T) -> ActorId) {
            if !items.is_sorted_by_key(&author) {
                items.sort_by_key(author);
            }
        }
        self.letters.iter_mut().for_each(|letters| sort(letters, |letter| letter.from));
        sort(&mut self.directory, |order| order.0);
        sort(&mut self.abroad, |order| order.0);
        sort(&mut self.output, |output| output.0);
    }

    /// All but the output.
    fn lists(&mut self) -> impl Iterator<Item = &mut dyn List> {
        let Self {
            letters,
            directory,
            events,
            teleports,
            navigation,
            zones,
            physics,
            cues,
            blackboard,
            abroad,
            output: _,
        } = self;
        let orders: [&mut dyn List; 9] =
            [directory, events, teleports, navigation, zones, physics, cues, blackboard, abroad];
        letters.iter_mut().map(|letters| letters as &mut dyn List).chain(orders)
    }

    pub(crate) fn mark(&mut self) -> Mark {
        Mark { lists: self.lists().map(|list| list.length()).collect(), output: self.output.len() }
    }

    /// Takes back all that was done since `mark`, except what was logged.
    pub(crate) fn undo(&mut self, Mark { lists, output }: Mark) {
        self.lists().zip(lists).for_each(|(list, length)| list.cut(length));
        let since = self.output.split_off(output).into_iter();
        self.output.extend(since.filter(|(_, output)| matches!(output, Output::Error(_) | Output::Log { .. })));
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Birth {
    pub id: ActorId,
    pub kind: KindId,
    pub name: Option<Arc<Name>>,
    pub args: Payload,
    pub at: Option<Point>,
}

#[derive(Debug)]
pub enum DirectoryOrder {
    Spawn(Box<Birth>),
    Watch(ActorId),
    Ended(Exit),
    /// The author takes no mail until `callee` answers.
    Hold {
        callee: ActorId,
        ticket: Ticket,
    },
    /// That wait is over.
    Release {
        caller: ActorId,
        ticket: Ticket,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Stopped,
    Failed,
    /// Its file or its `init` failed.
    NeverStarted,
}

impl Exit {
    /// What `stop` and `on_down` are told.
    pub fn reason(self) -> &'static str {
        if self == Self::Stopped { "stopped" } else { "failed" }
    }
}

#[derive(Debug)]
pub enum EventOrder {
    Subscribe(Name),
    Unsubscribe(Name),
    Queue(Box<QueuedEvent>),
    Trigger(Box<Letter>),
    Abort { name: Name, all: bool, ticket: Ticket },
    Announce(News),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueuedEvent {
    pub letter: Letter,
    /// The centre and radius of the circle in which it is heard.
    pub earshot: Option<(Point, f64)>,
}

/// An event of the engine's own. It becomes a payload only if someone listens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum News {
    Started,
    Created(ActorId, KindId),
    Destroyed(ActorId, KindId),
    Said(ActorId, Payload),
    Teleported(ActorId, Point),
    Moved(ActorId, Point),
    Arrived(ActorId, Point),
    Saving(String),
    Saved(String),
    MapLoading(String),
    MapLoaded(String),
    ZoneEntered(Name, ActorId),
    ZoneInside(Name, ActorId),
    ZoneLeft(Name, ActorId),
    /// A dynamic body has begun to touch another body, or a wall.
    Collision(ActorId, Option<ActorId>),
    /// With its seconds, and how often it plays if that has an end.
    CueStarted(ActorId, Name, f64, Option<u64>),
    /// With how often it has played.
    CueLooped(ActorId, Name, u64),
    CueEnded(ActorId, Name),
    Paused,
    Resumed,
    GameOver(ActorId, Payload),
    /// The machine, the state that it has left if any, and the one that it has entered.
    StateChanged(ActorId, Box<(Name, Option<Name>, Name)>),
}

#[derive(Debug)]
pub enum NavigationOrder {
    Walk { ticket: Ticket, from: Point, route: Route, speed: f64 },
    Halt,
    SetBlocked(Point, bool),
}

impl From<(CrossingKind, Name, ActorId)> for News {
    fn from((passage, zone, actor): (CrossingKind, Name, ActorId)) -> Self {
        match passage {
            CrossingKind::Entered => Self::ZoneEntered(zone, actor),
            CrossingKind::Inside => Self::ZoneInside(zone, actor),
            CrossingKind::Left => Self::ZoneLeft(zone, actor),
        }
    }
}

pub enum ZoneOrder {
    Add(Box<Zone>),
    Remove(Name),
}

pub enum PhysicsOrder {
    Describe(Box<BodySpec>),
    Push(Push),
}

/// It replaces the author's cue of that name. With no loops, that is all that it does.
pub struct CueOrder {
    pub name: Name,
    pub seconds: f64,
    /// `None` is for ever.
    pub loops: Option<u64>,
}

#[derive(Debug)]
pub enum BlackboardOrder {
    /// An empty payload removes the entry.
    Set(Name, Payload),
    Metric(Name, MetricType, f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MetricType {
    Counter,
    Gauge,
}

/// What leaves the world.
#[derive(Debug)]
pub enum Output {
    /// Whole lines.
    Print(Vec<u8>),
    Log {
        who: Who,
        level: Level,
        text: String,
    },
    Error(Box<ScriptError>),
    Quarantined(Who),
    /// The director's `init` has returned.
    DirectorStarted,
    /// The director's first start has failed.
    DirectorFailed,
    /// `limits.world_memory` has refused this actor something, or cut its turn short.
    OutOfMemory(Who),
    DeadLetter(Box<DeadLetter>),
    /// The author's mailbox has filled up, and `sender` wrote the most of it.
    Overload {
        who: Who,
        sender: ActorId,
        letters: usize,
    },
    /// To a request from outside.
    Answer(Box<Letter>),
    /// `client.send`.
    ToClient {
        actor: ActorId,
        name: Name,
        payload: Payload,
    },
    StopWorld(u8),
    /// `world.load_map`, by an actor that waits under that ticket.
    LoadMap {
        path: String,
        actor: ActorId,
        ticket: Ticket,
    },
    /// `world.save`, by an actor that waits under that ticket.
    Save {
        name: String,
        actor: ActorId,
        ticket: Ticket,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// An actor as the log names it.
#[derive(Clone, Debug)]
pub struct Who {
    pub id: ActorId,
    pub kind: KindId,
    pub name: Option<Arc<Name>>,
}

#[derive(Clone, Debug)]
pub struct ScriptError {
    pub who: Who,
    /// Such as `run` or `on_alarm`.
    pub task: String,
    /// It is in what an operator had evaluated, and so no fault of the scripts.
    pub is_operators: bool,
    pub tick: Tick,
    /// It starts with a file and line wherever there is one.
    pub message: String,
    pub traceback: Vec<String>,
}

/// A run of like letters that reached no handler.
#[derive(Debug)]
pub struct DeadLetter {
    pub from: ActorId,
    pub to: Target,
    pub name: Name,
    pub reason: Failure,
    pub count: u64,
}
