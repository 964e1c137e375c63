//! The store owns the data folder, on a thread of its own. Saves are laid out and written on yet others.

use std::sync::mpsc::{Receiver, channel};

use greenroom_storage::SaveDirectory;

use crate::hosting::{Handles, Subsystem};
use crate::snapshot::Snapshot;

pub(crate) struct Store(pub greenroom_storage::Store);

/// The reply comes when the record is on disk, or surely never will be.
pub(crate) struct Append {
    pub record: Vec<u8>,
    pub is_expendable: bool,
}

/// The world as it is after the records so far.
pub(crate) struct Checkpoint(pub Box<Snapshot>);

/// Gives the size of a file that is being written in the background.
pub(crate) type Writing = Receiver<Result<u64, String>>;

impl Subsystem for Store {
    const NAME: &'static str = "store";
}

pub(crate) fn in_the_background<T: Send + 'static>(
    write: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Receiver<Result<T, String>> {
    let (done, writing) = channel();
    let failed = done.clone();
    // Nobody need be waiting for the outcome.
    if let Err(error) = std::thread::Builder::new()
        .name("files".into())
        .stack_size(crate::hosting::STACK_BYTES)
        .spawn(move || done.send(write()).unwrap_or_default())
    {
        failed.send(Err(format!("cannot start a thread: {error}"))).unwrap_or_default();
    }
    writing
}

/// Writes a named save, unless that would make more than `most` of them.
pub(crate) fn shelve(shelf: &SaveDirectory, most: usize, name: &str, snapshot: Snapshot) -> Result<(), String> {
    let others = shelf.list().map_err(|error| error.to_string())?.into_iter().filter(|save| save.name != name);
    if others.count() >= most {
        return Err(format!("there are {most} named saves already (data.named_saves)"));
    }
    shelf.stream(name, &snapshot.lay_out()).map(drop).map_err(|error| error.to_string())
}

impl Handles<Append> for Store {
    type Reply = Result<(), String>;

    fn handle(&mut self, Append { record, is_expendable }: Append) -> Self::Reply {
        let written = if is_expendable { self.0.append_expendable(&[record]) } else { self.0.append(&[record]) };
        written.map_err(|error| error.to_string())
    }
}

impl Handles<Checkpoint> for Store {
    type Reply = Writing;

    fn handle(&mut self, Checkpoint(snapshot): Checkpoint) -> Writing {
        let job = self.0.begin_checkpoint();
        in_the_background(|| job.and_then(|job| job.stream(&snapshot.lay_out())).map_err(|error| error.to_string()))
    }
}
