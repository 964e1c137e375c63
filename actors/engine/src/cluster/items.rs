//! What a packet holds.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, Letter, Name, Purpose, Target, Tick, Ticket};
use greenroom_world::Point;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    /// The sender's next tick and its rate, by which the ticks in the items are to be read.
    pub clock: (Tick, f64),
    pub entries: Vec<Entry>,
}

/// An item with its place in a queue, to which it returns if its packet never leaves.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub place: u64,
    pub since: Tick,
    /// It is given up at the end of this tick, unless it is in a packet by then.
    pub expires: Tick,
    pub item: Item,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Item {
    Mail(Mail),
    Event(Letter),
    Traveller(Arc<Traveller>),
    /// What has become of the traveller that waited under the ticket.
    Verdict(ActorId, Ticket, Result<(), Failure>),
    /// An actor that once left the addressee has ended.
    Forget(ActorId),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mail {
    pub errand: Errand,
    pub letter: Letter,
    /// Such as `east:smith`. Without one it goes to the letter's id, wherever that is.
    pub addressee: Option<Name>,
    /// The tags of the worlds that it has left, first its sender's.
    pub via: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Errand {
    Deliver,
    Watch,
    /// It goes the way of earlier mail to an actor that has since come here. When it is back, so is all of that.
    Sweep,
}

/// A script's file, for tasks that run in it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct File {
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub text: Vec<u8>,
}

/// An actor between two worlds.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Traveller {
    pub id: ActorId,
    /// That of its `actor.migrate`.
    pub ticket: Ticket,
    pub kind: Name,
    pub name: Option<Arc<Name>>,
    pub at: Option<Point>,
    pub code_version: u64,
    /// The tick that would have been its next, and the tick rate.
    pub clock: (Tick, f64),
    pub watchers: Vec<ActorId>,
    /// The worlds that it has left, which hear when it ends.
    pub visited: Vec<Name>,
    pub had_client: bool,
    /// Files of earlier versions that its tasks still run in.
    pub files: Vec<File>,
    /// As in a save.
    #[serde(with = "serde_bytes")]
    pub record: Vec<u8>,
}

impl Mail {
    pub fn new(errand: Errand, letter: Letter, addressee: Option<Name>) -> Self {
        Self { errand, letter, addressee, via: Vec::new() }
    }

    pub fn target(&self) -> Target {
        self.addressee.clone().map_or(Target::Id(self.letter.to), Target::Name)
    }

    /// Whether it tells of something that has happened, so that nobody could be told if it were given up.
    pub fn is_report(&self) -> bool {
        self.errand == Errand::Deliver && matches!(self.letter.purpose, Purpose::Answer { .. } | Purpose::Notice)
    }

    /// Whether it must not pass what its sender has sent before.
    pub fn keeps_order(&self) -> bool {
        self.errand == Errand::Deliver && !self.is_report() && self.addressee.is_none()
    }
}

impl Item {
    pub fn size(&self) -> usize {
        match self {
            Self::Mail(Mail { letter, .. }) | Self::Event(letter) => letter.size(),
            Self::Traveller(traveller) => {
                traveller.record.len() + traveller.files.iter().map(|file| file.text.len()).sum::<usize>()
            }
            Self::Verdict(..) | Self::Forget(_) => Letter::OVERHEAD_BYTES,
        }
    }
}
