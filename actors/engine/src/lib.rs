//! The actix actors that run a world, one module each, under the name that its metrics carry.
//!
//! There is no global queue. The clock sends each stage that has work one message a round; at the barrier that
//! follows, it hands each subsystem that has mail its batch, and gets back the view that scripts read next.

mod asking;
mod blackboard;
mod clock;
mod cluster;
mod cues;
mod directory;
mod engine;
mod errors;
mod events;
mod gateway;
mod holds;
mod hosting;
mod inspect;
mod journal;
mod keys;
mod level;
mod log;
mod metrics;
mod navigation;
mod news;
mod oversight;
mod physics;
mod profile;
mod recovery;
mod requests;
mod restore;
mod snapshot;
mod space;
mod spool;
mod stage;
mod start;
mod store;
mod zones;

pub use asking::Spawn;
pub use clock::{Detail, Edition, Layout, Pending, Summary};
pub use cluster::{Backlog, Ledger, LinkState, PACKET_FORMAT, Peer, SequenceNumbers, Tidings, Traffic};
pub use engine::{Ending, Engine, Pace, Reloaded, Report, Status};
pub use errors::RecentError;
pub use gateway::{Allowance, Client, Closing, Heard, Outbox, Parcel, PlayedCue, Sighting, View, Viewpoint};
pub use greenroom_kernel::{
    ActorId, DEPTH_MAX, Failure, Flavour, Limits, Name, NotJson, Payload, Rules, Table, Target, Value, key_path,
};
pub use greenroom_script::Scripts;
pub use greenroom_storage::{SESSION_KEY, SaveEntry, check_replaceable};
pub use greenroom_world::{Map, MapError, Point};
pub use inspect::inspect;
pub use level::MapReader;
pub use metrics::latency_buckets;
pub use oversight::{Freeze, Observer, Progress, RoundId, Suspect};
pub use profile::{Cost, Profile};
pub use recovery::was_recovery_interrupted;
pub use requests::Refusal;
pub use stage::Portrait;
pub use start::{DataFolder, Divergence, Options, Origin, StartError, Storage, THREADS_MAX, World};
