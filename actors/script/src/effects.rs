//! What actors do to the rest of the world, sorted by the subsystem that will carry it out.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, KindId, Letter, Name, Payload, Target, Tick, Ticket, stage_of};
use greenroom_world::{Point, Route};
use serde::{Deserialize, Serialize};

use crate::Birth;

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
    pub blackboard: Authored<BlackboardOrder>,
    pub output: Authored<Output>,
}

/// How long each list of an [`Effects`] was.
pub(crate) struct Mark(Vec<usize>, [usize; 6]);

impl Effects {
    pub fn new(stages: usize) -> Self {
        Self { letters: vec![Vec::new(); stages], ..Self::default() }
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
        sort(&mut self.output, |output| output.0);
    }

    pub(crate) fn mark(&self) -> Mark {
        let Self { letters, directory, events, teleports, navigation, blackboard, output } = self;
        let lengths =
            [directory.len(), events.len(), teleports.len(), navigation.len(), blackboard.len(), output.len()];
        Mark(letters.iter().map(Vec::len).collect(), lengths)
    }

    /// Takes back all that was done since `mark`, except what was logged.
    pub(crate) fn undo(&mut self, Mark(letters, [directory, events, teleports, navigation, blackboard, output]): Mark) {
        self.letters.iter_mut().zip(letters).for_each(|(letters, length)| letters.truncate(length));
        self.directory.truncate(directory);
        self.events.truncate(events);
        self.teleports.truncate(teleports);
        self.navigation.truncate(navigation);
        self.blackboard.truncate(blackboard);
        let since = self.output.split_off(output).into_iter();
        self.output.extend(since.filter(|(_, output)| matches!(output, Output::Error(_) | Output::Log { .. })));
    }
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
}

#[derive(Debug)]
pub enum NavigationOrder {
    Walk { ticket: Ticket, from: Point, route: Route, speed: f64 },
    Halt,
    SetBlocked(Point, bool),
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
    DeadLetter(Box<DeadLetter>),
    /// The author's mailbox has filled up, and `sender` wrote the most of it.
    Overload {
        who: Who,
        sender: ActorId,
        letters: usize,
    },
    /// To a request from outside.
    Answer(Box<Letter>),
    StopWorld(u8),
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
