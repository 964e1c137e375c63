//! The actix actors that run a world.
//!
//! There is no global queue. In each round the scheduler sends one message to each shard that has work. At the barrier
//! that follows, it hands each subsystem that has commands its batch, and gets back the view that scripts read next.
//!
//! Each module uses only those above it in this table.
//!
//! | module | contains |
//! |---|---|
//! | `telemetry` | metrics, the log, recent errors and the profile |
//! | `runtime` | mailboxes, and the `Subsystem` trait with all that runs one |
//! | `subsystems` | one folder for each subsystem, and the list that registers them |
//! | `gateway` | showing the world to its clients |
//! | `persistence` | saves, the journal and its inputs |
//! | `shard` | one thread's group of the script actors |
//! | `scheduler` | ticks, rounds and barriers |
//! | `api` | [`Engine`]: starting a world, and talking to it |

mod api;
mod gateway;
mod persistence;
mod runtime;
mod scheduler;
mod shard;
mod subsystems;
mod telemetry;

pub use api::{
    BackendConnection, BackendHello, BackendSummary, BackendWelcome, CheckedOp, Client, DataFolder, Detail, Engine,
    FollowError, Follower, Layout, LayoutVersion, Op, Options, Origin, Pending, Playback, Recording, Reloaded, Spawn,
    StartError, Status, Storage, Summary, THREADS_MAX, Watching, World, inspect, was_recovery_interrupted,
};
pub use gateway::{Allowance, ClientView, Closing, Heard, Outbox, OutboxItem, PlayedCue, Pose, Sighting, Viewpoint};
pub use greenroom_kernel::{
    ActorId, Costs, DEPTH_MAX, Failure, Flavour, Limits, Name, NotJson, Payload, Rules, Table, Target, Value, key_path,
};
pub use greenroom_script::Scripts;
pub use greenroom_script::{HostApi, Program};
pub use greenroom_storage::{
    FORMAT_VERSION, FolderHistory, RECOVERY_MARK, SESSION_KEY, STANDBY_STAMP, SaveDirectory, SaveEntry,
    check_replaceable, check_save_name,
};
pub use greenroom_world::{
    Cells, FieldOfView, GID_MASK, Ground, Image, Layer, LayerKind, Map, MapError, MapFolder, Orientation, Point,
    ShapeRule, Sprite, TileData, Tilemap, Tileset, WallRules,
};
pub use persistence::{Freeze, Hibernation, Observer, Progress, RoundId, Suspect};
pub use runtime::{AppendError, MapReader, Refusal, Replica, ReplicatedRecord};
pub use scheduler::{Divergence, Ending, Pace, Report};
pub use shard::Inspection;
pub use subsystems::appearance::ShownFields;
pub use subsystems::backends::{AppliedBatch, Emitted, OpError, OpResult};
pub use subsystems::cluster::{
    Backlog, ClusterStatus, LinkState, PACKET_FORMAT, Peer, SequenceNumbers, Traffic, TransportEvent,
};
pub use subsystems::host_api;
pub use subsystems::levels::placement_warnings;
pub use subsystems::services::{
    KeyPrefix, RequestBody, ServiceCall, ServiceChange, ServiceOutcome, ServiceRequest, ServiceSetup,
};
pub use subsystems::space::Placement;
pub use telemetry::{Cost, FailedActor, Profile, RecentError, Timeline, latency_buckets};
