//! A second home for a world's journal, checkpoints and named saves, from which another process can take over.

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

pub struct ReplicatedRecord {
    pub bytes: Vec<u8>,
    /// The tick at which the record's inputs enter.
    pub tick: u64,
    /// A checkpoint of the world after this record begins next.
    pub precedes_checkpoint: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    /// The record is not in the replica, and never will be. A later record may succeed.
    #[error("{0}")]
    Refused(String),
    /// The record may be in the replica, or may not. Every later record must be refused.
    #[error("this process no longer leads the world")]
    Unconfirmed,
}

/// The engine gives the replica each record before the data folder, and acts on a record only when both have it.
pub trait Replica: Send + Sync {
    fn append(self: Arc<Self>, record: ReplicatedRecord) -> Pin<Box<dyn Future<Output = Result<(), AppendError>>>>;

    /// The data folder could not take a record that the replica has. Every later record must be refused.
    fn abandon(&self, problem: &str);

    /// False if another process may have taken over. No tick then runs without a new record.
    fn is_current(&self) -> bool;

    fn wants_checkpoint(&self) -> bool;

    /// Blocks until the replica has the file. `hash` is the world's hash at the checkpoint.
    fn store_checkpoint(self: Arc<Self>, position: u64, path: &Path, hash: String) -> Result<(), String>;

    /// Blocks until the replica has the named save.
    fn store_save(self: Arc<Self>, name: &str) -> Result<(), String>;
}
