//! Writing a checkpoint, and pruning what it makes needless.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crate::disk::Handle;
use crate::durable::{Draft, set_aside};
use crate::error::{At, Cause, Error};
use crate::layout::Layout;
use crate::{Position, Sections, journal, save};

/// How much history a data folder keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// The newest so many stay, with the journal from the oldest of them. 0 counts as 1.
    pub checkpoints: usize,
}

/// The job of writing one checkpoint, on any thread, while appends go on.
///
/// It keeps the folder locked, even if its store is dropped.
#[must_use]
pub struct Checkpoint {
    pub(crate) layout: Layout,
    pub(crate) position: Position,
    pub(crate) retention: Retention,
    /// The folder's lock. Jobs take turns by its mutex.
    pub(crate) lock: Arc<Mutex<Box<dyn Handle>>>,
}

impl Checkpoint {
    /// Writes the checkpoint, prunes, and gives the size of the file.
    ///
    /// A failure at any step leaves everything recoverable.
    pub fn write(self, sections: &[Vec<u8>]) -> Result<u64, Error> {
        self.stream(sections)
    }

    /// The same for any sections.
    pub fn stream(self, sections: &(impl Sections + ?Sized)) -> Result<u64, Error> {
        let disk = &*self.layout.disk;
        let path = self.layout.checkpoint(self.position);
        let file = save::Packed::new(sections).at(&path)?;
        let _turn = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        let draft = Draft::stream(disk, &path, |out| file.write_to(out))?;
        match save::verify(disk, &path) {
            Err(error) if error.is_damage() => set_aside(disk, &path)?,
            Err(error) if !matches!(error.cause, Cause::Missing) => return Err(error),
            _ => {}
        }
        draft.publish()?;
        self.prune()?;
        Ok(file.length)
    }

    /// Checkpoints go before their journal, and the oldest first.
    fn prune(&self) -> Result<(), Error> {
        let layout = &self.layout;
        let listing = layout.list()?;
        let surplus = listing.checkpoints.len().saturating_sub(self.retention.checkpoints.max(1));
        let (old, kept) = listing.checkpoints.split_at(surplus);
        for &position in old {
            let path = layout.checkpoint(position);
            self.retire(&path, save::verify(&*layout.disk, &path))?;
        }
        if !old.is_empty() {
            let folder = layout.checkpoints();
            layout.disk.sync_folder(&folder).at(&folder)?;
        }
        for pair in listing.segments.windows(2) {
            if kept.first().is_some_and(|&oldest| pair[1] <= oldest) {
                self.retire(&layout.segment(pair[0]), journal::verify(layout, pair[0]))?;
            }
        }
        Ok(())
    }

    /// Only a file that is known to be intact is deleted.
    fn retire(&self, path: &Path, verdict: Result<(), Error>) -> Result<(), Error> {
        match verdict {
            Ok(()) => self.layout.disk.remove(path).at(path),
            Err(error) if error.is_newer_format() => Err(error),
            Err(_) => set_aside(&*self.layout.disk, path),
        }
    }
}
