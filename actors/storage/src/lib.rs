//! Saves and the journal. This crate knows bytes, not actors.
//!
//! What it has acknowledged survives a crash, and what it has refused does not come back. A file
//! that is damaged, foreign or newer is never loaded in part, overwritten or deleted.
//!
//! The byte formats are described in `save.rs` and `segment.rs`, and the data folder in
//! `layout.rs`.

mod checkpoint;
mod disk;
mod durable;
mod error;
mod folder;
mod format;
mod journal;
mod layout;
mod save;
mod segment;
mod shelf;
mod store;
#[cfg(test)]
mod tests;
mod watermark;

pub use checkpoint::{Checkpoint, Retention};
pub use error::Error;
pub use folder::Folder;
pub use format::FORMAT_VERSION;
pub use layout::{RECOVERY_MARK, SESSION_KEY};
pub use save::{Save, Sections, check_replaceable, open_save, read_save, stream_save, write_save};
pub use segment::RECORD_BYTES_MAX;
pub use shelf::{Shelf, Shelved, check_save_name};
pub use store::{OnLoss, Recovered, Store};

/// A place in the journal: the count of records before it.
pub type Position = u64;
