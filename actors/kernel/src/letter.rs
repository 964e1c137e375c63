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

// A larger `Letter` would be moved by a call to `memcpy`.
const _: () = assert!(size_of::<Letter>() <= 128);

/// Nanoseconds of real time since the engine started, or zero if unknown. Only metrics read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// If `returns` is set and the message is refused, its sender gets it back. `alias` is the name by which it was
    /// addressed.
    Message {
        alias: Option<Arc<Name>>,
        returns: bool,
    },
    /// A message whose sender, outside the world, waits to hear that it is in the mailbox.
    Request {
        ticket: Ticket,
    },
    /// The handler may not begin at `deadline` or later. With `holds`, the caller reads no mail until the call is
    /// answered.
    Call {
        ticket: Ticket,
        deadline: Tick,
        holds: bool,
    },
    /// An event with a ticket was triggered, and its sender waits to hear whether a listener ran. `seen_by_waiters` means
    /// that tasks in `events.wait` have received the event, and only the subscribers have yet to.
    Event {
        ticket: Option<Ticket>,
        seen_by_waiters: bool,
    },
    /// From the engine, and dropped where there is no handler. It passes a full mailbox and a quarantine.
    Notice,
    /// A subsystem's notice, which a full mailbox or a quarantine returns to the subsystems.
    RefusableNotice,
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

impl Purpose {
    /// Whether the letter bypasses the mailbox, and is dealt with at the start of its addressee's next turn.
    pub fn is_urgent(&self) -> bool {
        matches!(self, Self::Withdraw { .. } | Self::Eval { .. } | Self::Steer { .. } | Self::Revive { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// The payload contains the results.
    Done,
    /// The payload contains a detail, if there is one.
    Failed(Failure),
    /// The handler has begun and will answer later.
    Begun,
    /// A triggered event went to this many actors.
    Audience(u32),
    /// One of the actors in the audience has finished with the event.
    Heard { ran: bool },
}

/// Why a message, a call, a walk or a request failed.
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
    /// The body that a walk followed is gone, or too far away.
    Lost,
    /// The disk cannot be written.
    Storage,
    /// Too many saves are waiting, or another map is being loaded.
    Busy,
    /// That idempotency key was used for another request.
    KeyReused,
    BadMap,
    /// A spawn from outside names an unknown kind. The next two variants are the other ways in which such a spawn
    /// fails.
    NoKind,
    NameTaken,
    WorldFull,
    /// The world that an actor would migrate to runs other scripts.
    Version,
    /// The actor was created before its world joined the cluster, so its id is not unique there.
    NotPortable,
    NoResource,
    /// The operator has named no such service.
    NoService,
    /// A service's response is over a limit.
    TooLarge,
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
            Self::Lost => "lost",
            Self::Storage => "storage",
            Self::Busy => "busy",
            Self::KeyReused => "key_reused",
            Self::BadMap => "bad_map",
            Self::NoKind => "no_kind",
            Self::NameTaken => "name_taken",
            Self::WorldFull => "world_full",
            Self::Version => "version",
            Self::NotPortable => "not_portable",
            Self::NoResource => "no_resource",
            Self::NoService => "no_service",
            Self::TooLarge => "too_large",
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
        matches!(self.purpose, Purpose::Event { seen_by_waiters: false, .. })
    }

    #[inline]
    pub fn size(&self) -> usize {
        Self::OVERHEAD_BYTES + self.name.size() + self.payload.size()
    }
}
