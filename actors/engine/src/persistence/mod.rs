//! What is kept on disk: saves, and the journal of inputs. docs/internals/file-formats.md describes the formats.

mod format_2;
mod hibernation;
mod idempotency;
mod input;
mod journal;
mod packed;
mod replay_hooks;
mod restore;
mod sections;
mod snapshot;
mod spool;
mod store;
mod waves;

pub use self::hibernation::Hibernation;
pub(crate) use self::hibernation::{SMALL_WORLD_ACTORS, ShardActors, StoredActor, is_idle};
pub(crate) use self::idempotency::{IdempotencyKeys, Key, Verdict};
pub(crate) use self::input::{Action, Input, Verb, Version};
pub(crate) use self::journal::{Amendment, History, JournalEntry, TickRecord, Trace, lease_ticks, sum_up, trace};
pub(crate) use self::packed::PackedRecord;
pub use self::replay_hooks::{Freeze, Observer, Progress, RoundId, Suspect};
pub(crate) use self::replay_hooks::{ReplayHooks, RoundHooks};
pub(crate) use self::restore::{WorldState, read_actor, read_records, wake_actor};
pub(crate) use self::sections::{NamedSections, scripts_of, tick_of};
pub(crate) use self::snapshot::{Bookkeeping, Record, SchedulerSection, SchedulerState, Snapshot, digest, write_actor};
pub(crate) use self::spool::{Spool, SpoolLimits, Spooled};
pub(crate) use self::store::{Append, Checkpoint, Store, Writing};
pub(crate) use self::waves::{WAVES_SECTION, Wave, Waves, join_waves, waves_of_shard};
