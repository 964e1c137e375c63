//! Saves and the journal. This crate knows bytes, not actors.
//!
//! What it has acknowledged survives a crash, and what it has refused does not come back. A file
//! that is damaged, foreign or newer is never loaded in part, overwritten or deleted.
//!
//! - `store` writes a data folder, through `journal`, `watermark` and `checkpoint`. `read_only` reads one.
//! - `history` copies a whole history out of a folder, or into one.
//! - `save` and `segment` describe the byte formats, `format` their common start, and `layout` the data folder.
//! - `save_directory` has the named saves.
//! - `disk` has every file operation, and `durable` makes atomic changes out of those.

mod checkpoint;
mod disk;
mod durable;
mod error;
mod format;
mod history;
mod journal;
mod layout;
mod read_only;
mod save;
mod save_directory;
mod segment;
mod store;
#[cfg(test)]
mod tests;
mod watermark;

pub use checkpoint::{Checkpoint, Retention};
pub use error::Error;
pub use format::FORMAT_VERSION;
pub use history::FolderHistory;
pub use layout::{RECOVERY_MARK, SESSION_KEY, STANDBY_STAMP};
pub use read_only::ReadOnlyStore;
pub use save::{Save, Sections, check_replaceable, open_save, read_save, stream_save, write_save};
pub use save_directory::{SaveDirectory, SaveEntry, check_save_name};
pub use segment::RECORD_BYTES_MAX;
pub use store::{OnLoss, Recovered, Store};

/// A place in the journal: the count of records before it.
pub type Position = u64;
