//! What enters a world from outside. A world is a function of how it began and of its inputs, with the tick of each.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Name, Payload, Rules, Target, Ticket};
use greenroom_script::{Program, Scripts};
use greenroom_world::{Level, Point};
use serde::{Deserialize, Serialize};

use super::idempotency::Key;
use crate::runtime::{AddressedInput, JobResult, Subsystem};
use crate::subsystems::cluster::TransportEvent;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Input {
    /// The ticket under which the input is answered, or 0 if nobody waits for an answer.
    pub ticket: Ticket,
    pub key: Option<Key>,
    pub action: Action,
    #[serde(skip, default = "Instant::now")]
    pub submitted: Instant,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Action {
    Request {
        to: Target,
        verb: Verb,
        name: Name,
        payload: Payload,
    },
    /// Withdraws the call that has this input's ticket, because nobody waits for it any more.
    Withdraw(Target),
    /// The answer is the new version, followed by the actors that were quarantined because their reload failed.
    Reload(Box<Version>),
    /// An empty name means `tick-N`. The answer is the save's name.
    Save(String),
    /// A subsystem's job has ended.
    JobDone(JobResult),
    Subsystem(AddressedInput),
    /// Sends, spawns, stops, events and subsystems' inputs that enter together, if the subsystem that gets `opening`
    /// accepts them. Their outcomes go to that subsystem.
    Group {
        opening: AddressedInput,
        actions: Vec<Action>,
    },
    Pause,
    Resume,
    Step,
    /// The answer is the id.
    Spawn {
        kind: Name,
        args: Payload,
        name: Option<Name>,
        at: Option<Point>,
    },
    /// The answer is the id, and whether the actor has ended.
    Stop(Target),
    Event {
        name: Name,
        payload: Payload,
    },
    /// A client has connected to this actor. The next variant is a disconnection, with its reason.
    Connected(ActorId),
    Disconnected(ActorId, Name),
    /// The world joins a cluster under this name, with this tag for its ids.
    Join(Name, u32),
    /// A new process has taken over a world that has been in a cluster.
    Restarted,
    #[serde(rename = "Tidings")]
    Transport(Box<TransportEvent>),
    /// A new process starts the director again, after its first start failed.
    StartDirector,
    /// Lowers every actor's budget to this many steps a tick, or with `None` restores it.
    SetBudget(Option<u32>),
    /// Only in journals before format 3, which become [`Self::JobDone`] as they are read.
    #[serde(rename = "Saved")]
    Format2Saved(Result<(), String>),
    #[serde(rename = "Level")]
    Format2Level(Result<Box<Level>, String>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Version {
    pub rules: Rules,
    pub scripts: Scripts,
    #[serde(skip)]
    pub compiled: Option<Arc<Program>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Verb {
    Send,
    Call,
    Eval,
    Revive,
}

impl Input {
    pub fn unasked(action: Action) -> Self {
        Self { ticket: Ticket(0), key: None, action, submitted: Instant::now() }
    }

    /// Whether the input comes from a request, whose sender can be told of a refusal.
    pub fn is_asked(&self) -> bool {
        self.ticket != Ticket(0) && !matches!(self.action, Action::Withdraw(_))
    }
}

impl Action {
    /// For [`Subsystem::input`] of `S`.
    pub fn for_subsystem<S: Subsystem>(input: &impl Serialize) -> Self {
        Self::Subsystem(AddressedInput::new(S::NAME, input))
    }

    pub fn reload(program: Arc<Program>) -> Self {
        Self::Reload(Box::new(Version {
            rules: program.rules.clone(),
            scripts: program.scripts.clone(),
            compiled: Some(program),
        }))
    }
}
