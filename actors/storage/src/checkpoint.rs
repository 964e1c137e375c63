//! Writes a checkpoint, and deletes the older files that it makes unnecessary.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::disk::Handle;
use crate::durable::{TempFile, set_aside};
use crate::error::{At, Cause, Error};
use crate::layout::Layout;
use crate::{Position, Sections, journal, save};

/// How much history a data folder keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// This many of the newest checkpoints are kept, with the journal from the oldest of them on. 0 counts as 1.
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
    /// Serializes checkpoint jobs.
    pub(crate) lock: Arc<Mutex<()>>,
    pub(crate) _lock_file: Arc<dyn Handle>,
}

impl Checkpoint {
    /// The checkpoint's position, and the file that it will be.
    pub fn place(&self) -> (Position, PathBuf) {
        (self.position, self.layout.checkpoint(self.position))
    }

    /// Writes the checkpoint, prunes, and gives the size of the file.
    ///
    /// A failure at any step leaves everything recoverable.
    pub fn write(self, sections: &[Vec<u8>]) -> Result<u64, Error> {
        self.stream(sections)
    }

    /// The streaming form, for sections that need not be in memory.
    pub fn stream(self, sections: &(impl Sections + ?Sized)) -> Result<u64, Error> {
        let disk = &*self.layout.disk;
        let path = self.layout.checkpoint(self.position);
        let file = save::EncodedSave::new(sections).at(&path)?;
        let _turn = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        let temp_file = TempFile::stream(disk, &path, |out| file.write_to(out))?;
        match save::verify(disk, &path) {
            Err(error) if error.is_damage() => set_aside(disk, &path)?,
            Err(error) if !matches!(error.cause, Cause::Missing) => return Err(error),
            _ => {}
        }
        temp_file.publish()?;
        self.prune()?;
        Ok(file.length)
    }

    /// Deletes checkpoints before their journal segments, and the oldest first.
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
