//! The store owns the data folder, on a thread of its own. Saves are laid out and written on yet others.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use super::snapshot::Snapshot;
use crate::runtime::{Handles, Replica, in_the_background};

pub(crate) struct Store(pub greenroom_storage::Store);

/// The reply comes when the record is on disk, or when the write has definitely failed.
pub(crate) struct Append {
    pub record: Vec<u8>,
    pub is_expendable: bool,
}

/// The world as it is after the records so far, and the replica that is to get a copy of the file.
pub(crate) struct Checkpoint(pub Box<Snapshot>, pub Option<Arc<dyn Replica>>);

/// Gives the size of a file that is being written in the background.
pub(crate) type Writing = Receiver<Result<u64, String>>;

impl Handles<Append> for Store {
    type Reply = Result<(), String>;

    fn handle(&mut self, Append { record, is_expendable }: Append) -> Self::Reply {
        let written = if is_expendable { self.0.append_expendable(&[record]) } else { self.0.append(&[record]) };
        written.map_err(|error| error.to_string())
    }
}

impl Handles<Checkpoint> for Store {
    type Reply = Writing;

    fn handle(&mut self, Checkpoint(snapshot, replica): Checkpoint) -> Writing {
        let job = self.0.begin_checkpoint();
        in_the_background(move || {
            let job = job.map_err(|error| error.to_string())?;
            let hash = replica.as_ref().map(|_| snapshot.hash_with_records()).transpose();
            let (hash, (position, path)) = (hash.map_err(|error| error.to_string())?, job.place());
            let bytes = job.stream(&snapshot.lay_out()).map_err(|error| error.to_string())?;
            replica.zip(hash).map_or(Ok(()), |(replica, hash)| replica.store_checkpoint(position, &path, hash))?;
            Ok(bytes)
        })
    }
}
