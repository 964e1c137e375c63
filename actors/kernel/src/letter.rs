//! Everything that is addressed to a script actor.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ActorId, Name, Payload, Tick, Ticket};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    /// Letters of one round are delivered in the order of this id.
    pub from: ActorId,
    pub to: ActorId,
    pub purpose: Purpose,
    pub name: Name,
    pub payload: Payload,
    pub sent: Tick,
    #[serde(skip)]
    pub stamp: Stamp,
}

// A larger one would be moved by a call to `memcpy`.
const _: () = assert!(size_of::<Letter>() <= 128);

/// Nanoseconds of real time since the engine started, or zero if unknown. Only metrics read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// If it is refused and `returns`, its sender gets it back, with `alias`, the name by which it was addressed.
    Message {
        alias: Option<Arc<Name>>,
        returns: bool,
    },
    /// A message whose sender, outside the world, waits to hear that it is in the mailbox.
    Request {
        ticket: Ticket,
    },
    /// It may not begin at `deadline` or later. With `holds`, the caller takes no mail until it is answered.
    Call {
        ticket: Ticket,
        deadline: Tick,
        holds: bool,
    },
    /// With a ticket it was triggered, and the sender waits to hear whether a listener ran.
    /// Once `waited_out`, tasks in `events.wait` have had it, and it is left for the subscribers.
    Event {
        ticket: Option<Ticket>,
        waited_out: bool,
    },
    /// From the engine, and dropped where there is no handler. All but `collision` pass a full mailbox.
    Notice,
    Stop,
    /// An operator's code, as a string. It never enters a mailbox.
    Eval {
        ticket: Ticket,
    },
    /// A scene's command to a body, by its name, with its arguments as the payload. It never enters a mailbox.
    Steer {
        ticket: Ticket,
    },
    /// Ends a quarantine. It never enters a mailbox.
    Revive {
        ticket: Ticket,
    },
    /// For one waiting task. It never enters a mailbox.
    Answer {
        ticket: Ticket,
        answer: Answer,
    },
    /// Takes a call that has not begun out of the mailbox.
    Withdraw {
        ticket: Ticket,
        reason: Failure,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// The payload holds the results.
    Done,
    /// The payload holds a detail, if there is one.
    Failed(Failure),
    /// The handler has begun and will answer later.
    Begun,
    /// A triggered event went to this many actors.
    Audience(u32),
    /// One of those actors is through with it.
    Heard { ran: bool },
}

/// Why a message, a call, a walk or a request came to nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    NoActor,
    NoHandler,
    MailboxFull,
    Quarantined,
    Failed,
    Timeout,
    Deadlock,
    Unreachable,
    Interrupted,
    /// The disk cannot be written.
    Storage,
    /// Too many saves are waiting, or another map is being loaded.
    Busy,
    /// That idempotency key was used for another request.
    KeyReused,
    BadMap,
    /// A spawn from outside names a kind that there is not, or a name that is taken, or the world is full.
    NoKind,
    NameTaken,
    WorldFull,
    /// The world that an actor would migrate to runs other scripts.
    Version,
    /// The actor is older than its world's place in the cluster, so its id is not unique there.
    NotPortable,
}

impl Failure {
    /// The word that scripts, HTTP clients and metrics see.
    pub fn code(self) -> &'static str {
        match self {
            Self::NoActor => "no_actor",
            Self::NoHandler => "no_handler",
            Self::MailboxFull => "mailbox_full",
            Self::Quarantined => "quarantined",
            Self::Failed => "failed",
            Self::Timeout => "timeout",
            Self::Deadlock => "deadlock",
            Self::Unreachable => "unreachable",
            Self::Interrupted => "interrupted",
            Self::Storage => "storage",
            Self::Busy => "busy",
            Self::KeyReused => "key_reused",
            Self::BadMap => "bad_map",
            Self::NoKind => "no_kind",
            Self::NameTaken => "name_taken",
            Self::WorldFull => "world_full",
            Self::Version => "version",
            Self::NotPortable => "not_portable",
        }
    }
}

impl Letter {
    /// What a letter counts for in limits beside its name and payload. Fixed, so that limits trip alike everywhere.
    pub const OVERHEAD_BYTES: usize = 128;

    /// A letter with no name or payload.
    #[inline]
    pub fn new(from: ActorId, to: ActorId, purpose: Purpose, sent: Tick) -> Self {
        Self { from, to, purpose, name: Name::default(), payload: Payload::default(), sent, stamp: Stamp::default() }
    }

    /// An event that tasks in `events.wait` have not had yet.
    pub fn is_fresh_event(&self) -> bool {
        matches!(self.purpose, Purpose::Event { waited_out: false, .. })
    }

    #[inline]
    pub fn size(&self) -> usize {
        Self::OVERHEAD_BYTES + self.name.as_bytes().len() + self.payload.as_bytes().len()
    }
}
