//! What operators see of a world. Nothing in the world depends on it.

mod errors;
mod log;
mod metrics;
mod profile;
mod timelines;

pub(crate) use self::errors::RecentErrors;
pub use self::errors::{FailedActor, RecentError};
pub(crate) use self::log::{Log, look_up};
pub use self::metrics::latency_buckets;
pub(crate) use self::metrics::{KindMeters, MailboxMeter, Metrics, register_gauge};
pub(crate) use self::profile::SampledStack;
pub use self::profile::{Cost, Profile};
pub use self::timelines::Timeline;
pub(crate) use self::timelines::Timelines;
