//! Mailboxes, and all that it takes to run a [`Subsystem`]. Nothing here knows any particular subsystem.

mod context;
mod dispatch;
mod encoding;
mod input;
mod jobs;
mod mailbox;
mod registration;
mod replica;
mod requests;
mod set;
mod stream;
mod subsystem;
mod withdrawals;

pub(crate) use self::context::{BodyChanges, Context, KnownMove, Outcome, Reaction, Situation, Waiter};
pub(crate) use self::dispatch::Work;
pub(crate) use self::encoding::{Encode, Encoding, encode, encode_to};
pub(crate) use self::input::{AddressedInput, SubsystemInput};
pub use self::jobs::MapReader;
pub(crate) use self::jobs::{Job, JobOutput, JobResult, NoJob, Resources, in_the_background};
pub(crate) use self::mailbox::{Address, Crashed, Handles, STACK_BYTES, on_new_thread};
pub(crate) use self::registration::{Registration, SavedSubsystems, Schedule};
pub use self::replica::{AppendError, Replica, ReplicatedRecord};
pub use self::requests::Refusal;
pub(crate) use self::requests::{REQUESTS_MAX, RequestResult, Requests};
pub(crate) use self::set::SubsystemSet;
pub(crate) use self::stream::{StreamEvent, shown};
pub(crate) use self::subsystem::{Batch, Interests, MapChange, Phase, Subsystem};
pub(crate) use self::withdrawals::Withdrawals;
