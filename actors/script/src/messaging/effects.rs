//! What actors do to the rest of the world, sorted by the subsystem that will carry it out.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, KindId, Letter, Name, Payload, Target, Tick, Ticket, shard_of};
use greenroom_world::Point;
use serde::{Deserialize, Serialize};

use super::cluster::RemoteCommand;
use super::commands::{CommandList, Commands};
use super::edits::Edit;
use super::events::EngineEvent;

/// What the sender of an event is charged for each listener.
pub const COPY_STEPS: usize = 4;
/// [`COPY_STEPS`] covers a payload of up to this size.
const SMALL_EVENT_BYTES: usize = 256;
/// The most that the payload of a triggered event may take, summed over its listeners. They all decode it in one round.
const TRIGGER_BYTES_MAX: usize = 16 << 20;

/// What one copy of an event costs its sender beyond [`COPY_STEPS`], because a listener must decode the payload.
pub fn decoding_steps(payload: &Payload) -> usize {
    payload.size().saturating_sub(SMALL_EVENT_BYTES) / 4
}

/// Fails, with the message for the sender, if so many listeners cannot all get the payload in one round.
pub fn check_trigger_size(payload: &Payload, listeners: usize) -> Result<(), String> {
    let (bytes, most) = (payload.size(), TRIGGER_BYTES_MAX >> 20);
    if bytes <= SMALL_EVENT_BYTES || bytes * listeners <= TRIGGER_BYTES_MAX {
        return Ok(());
    }
    Err(format!(
        "a payload of {bytes} bytes for {listeners} listeners is over the {most} MiB that events.trigger may copy; \
         use events.queue"
    ))
}

/// Items with the actor that caused each, in the order of those ids once [`Effects::seal`] has run.
pub type Authored<T> = Vec<(ActorId, T)>;

/// The effects of one shard's actors in one round.
#[derive(Default)]
pub struct Effects {
    /// By the shard of the addressee.
    pub letters: Vec<Vec<Letter>>,
    pub directory: Authored<DirectoryCommand>,
    pub events: Authored<EventCommand>,
    pub cluster: Authored<RemoteCommand>,
    /// For all other subsystems.
    pub commands: Commands,
    pub output: Authored<Output>,
}

/// How long each list of an [`Effects`] was.
pub(crate) struct Mark {
    lists: Vec<usize>,
    commands: Vec<usize>,
    output: usize,
}

impl Effects {
    pub fn new(shards: usize) -> Self {
        // Every letter updates a length in this list. The spare capacity keeps the list from sharing a cache line with
        // another shard's list.
        let mut letters = Vec::with_capacity(shards + 8);
        letters.resize_with(shards, Vec::new);
        Self { letters, ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn post(&mut self, letter: Letter) {
        if letter.to == ActorId::OUTSIDE {
            self.output.push((letter.from, Output::Answer(Box::new(letter))));
        } else {
            let shard = shard_of(letter.to, self.letters.len());
            self.letters[shard].push(letter);
        }
    }

    /// Sorts the effects by author. Turns are already in order of id, but the refusals made during delivery come before
    /// all turns.
    pub fn seal(&mut self) {
        fn sort<T>(items: &mut [T], author: impl Fn(&T) -> ActorId) {
            if !items.is_sorted_by_key(&author) {
                items.sort_by_key(author);
            }
        }
        self.letters.iter_mut().for_each(|letters| sort(letters, |letter| letter.from));
        sort(&mut self.directory, |order| order.0);
        sort(&mut self.cluster, |order| order.0);
        sort(&mut self.output, |output| output.0);
    }

    /// The core subsystems' lists of commands, and the lists of letters.
    fn lists(&mut self) -> impl Iterator<Item = &mut dyn CommandList> {
        let Self { letters, directory, events, cluster, .. } = self;
        let core: [&mut dyn CommandList; 3] = [directory, events, cluster];
        letters.iter_mut().map(|letters| letters as &mut dyn CommandList).chain(core)
    }

    pub(crate) fn mark(&mut self) -> Mark {
        Mark {
            lists: self.lists().map(|list| list.count()).collect(),
            commands: self.commands.mark(),
            output: self.output.len(),
        }
    }

    /// Takes back all that was done since `mark`, except what was logged.
    pub(crate) fn undo(&mut self, Mark { lists, commands, output }: Mark) {
        self.lists().zip(lists).for_each(|(list, length)| list.truncate_to(length));
        self.commands.undo(&commands);
        let since = self.output.split_off(output).into_iter();
        self.output.extend(
            since.filter(|(_, output)| matches!(output, Output::Error(_) | Output::Log { .. } | Output::Edited(_))),
        );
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
pub enum DirectoryCommand {
    Spawn(Box<Birth>),
    Watch(ActorId),
    Ended(Exit),
    /// The author holds its mailbox until `callee` answers.
    Hold {
        callee: ActorId,
        ticket: Ticket,
    },
    /// The hold is over.
    Release {
        caller: ActorId,
        ticket: Ticket,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Stopped,
    Failed,
    /// The actor's file or its `init` failed.
    NeverStarted,
}

impl Exit {
    /// What `stop` and `on_down` are told.
    pub fn reason(self) -> &'static str {
        if self == Self::Stopped { "stopped" } else { "failed" }
    }
}

#[derive(Debug)]
pub enum EventCommand {
    Subscribe(Name),
    Unsubscribe(Name),
    Queue(Box<QueuedEvent>),
    Trigger(Box<Letter>),
    Abort { name: Name, all: bool, ticket: Ticket },
    Announce(EngineEvent),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueuedEvent {
    pub letter: Letter,
    /// The centre and radius of the circle in which the event is heard.
    pub earshot: Option<(Point, f64)>,
    /// A large event goes out over several ticks. The listeners up to this id have had it.
    #[serde(default)]
    pub reached: Option<ActorId>,
}

impl QueuedEvent {
    pub fn new(letter: Letter, earshot: Option<(Point, f64)>) -> Self {
        Self { letter, earshot, reached: None }
    }
}

/// What leaves the world.
#[derive(Debug)]
pub enum Output {
    Print(Vec<u8>),
    Log {
        who: ActorLabel,
        level: LogLevel,
        text: String,
    },
    Error(Box<ScriptError>),
    Quarantined(ActorLabel),
    /// The director's `init` has returned.
    DirectorStarted,
    /// The director's first start has failed.
    DirectorFailed,
    /// `limits.world_memory` has refused this actor something, or cut its turn short.
    OutOfMemory(ActorLabel),
    DeadLetter(Box<DeadLetter>),
    /// The author's mailbox has filled up, and `sender` wrote the most of it.
    Overload {
        who: ActorLabel,
        sender: ActorId,
        letters: usize,
    },
    /// The answer to a request from outside.
    Answer(Box<Letter>),
    /// `client.send`.
    ToClient {
        actor: ActorId,
        name: Name,
        payload: Payload,
    },
    StopWorld(u8),
    /// A user has changed the author in a debugger. It goes to the journal.
    Edited(Box<Edit>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

/// An actor as the log names it.
#[derive(Clone, Debug)]
pub struct ActorLabel {
    pub id: ActorId,
    pub kind: KindId,
    pub name: Option<Arc<Name>>,
}

#[derive(Clone, Debug)]
pub struct ScriptError {
    pub who: ActorLabel,
    /// Such as `run` or `on_alarm`.
    pub task: String,
    /// The error is in an operator's `eval`, and so is no fault of the scripts.
    pub is_operators: bool,
    pub tick: Tick,
    /// The message starts with a file and line, if they are known.
    pub message: String,
    pub traceback: Vec<String>,
}

/// Consecutive similar letters that reached no handler.
#[derive(Debug)]
pub struct DeadLetter {
    pub from: ActorId,
    pub to: Target,
    pub name: Name,
    pub reason: Failure,
    pub count: u64,
}
