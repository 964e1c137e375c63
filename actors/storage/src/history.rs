//! A data folder's history as a whole, for a process that copies it to or from another machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::OsDisk;
use crate::durable::{ensure_folder, names};
use crate::error::{At, Cause, Error};
use crate::journal::{self, End, Writer};
use crate::layout::Layout;
use crate::store::read_new;
use crate::{Position, ReadOnlyStore, save};

/// A checkpoint, and every record after it. No store may have the folder open while its history is replaced.
pub struct FolderHistory {
    /// The checkpoint's position.
    pub position: Position,
    pub checkpoint: PathBuf,
    pub records: Vec<Vec<u8>>,
}

fn layout(folder: &Path) -> Layout {
    Layout::new(Arc::new(OsDisk), folder)
}

impl FolderHistory {
    /// Whether a store, in this process or another, has the folder's lock.
    pub fn is_in_use(folder: &Path) -> bool {
        let layout = layout(folder);
        layout.disk.open(&layout.lock()).and_then(|mut file| file.try_lock()).is_ok_and(|is_free| !is_free)
    }

    /// The position up to which the journal can be read, or `None` for a folder with no history. Refuses a foreign
    /// folder, and one that has records but no checkpoint.
    pub fn end(folder: &Path) -> Result<Option<Position>, Error> {
        let layout = layout(folder);
        let listing = layout.list()?;
        match listing.checkpoints.last() {
            Some(&newest) => Ok(Some(journal::read(&layout, &listing, newest)?.end.position.max(newest))),
            None => read_new(&layout, &listing).map(|_| None),
        }
    }

    /// The history from the newest checkpoint on, and that checkpoint's format version.
    pub fn newest(folder: &Path) -> Result<(Self, u32), Error> {
        let (store, layout) = (ReadOnlyStore::open(folder)?, layout(folder));
        let position = store.checkpoints().pop().ok_or(Cause::NoCheckpoint).at(folder)?;
        let checkpoint = layout.checkpoint(position);
        let version = save::FORMAT.peek(&*layout.disk, &checkpoint)?;
        Ok((Self { position, checkpoint, records: store.records(position)?.0 }, version))
    }

    /// Moves the folder's history to `replaced/NAME`, in place of what was there. The checkpoints go first, so a crash
    /// leaves either the whole history, or a folder that no store opens.
    pub fn set_aside(folder: &Path, name: &str) -> Result<(), Error> {
        let layout = layout(folder);
        let (disk, aside) = (&*layout.disk, layout.replaced().join(name));
        let parts = [layout.checkpoints(), layout.journal(), layout.watermark()];
        if names(disk, &parts[0])?.is_empty() && names(disk, &parts[1])?.is_empty() {
            return Ok(());
        }
        if disk.entry(&aside).at(&aside)?.is_some() {
            std::fs::remove_dir_all(&aside).at(&aside)?;
        }
        ensure_folder(disk, &aside)?;
        for part in parts {
            if let Some((_, name)) = disk.entry(&part).at(&part)?.zip(part.file_name()) {
                disk.rename(&part, &aside.join(name)).at(&part)?;
                disk.sync_folder(&aside).and_then(|()| disk.sync_folder(folder)).at(folder)?;
            }
        }
        Ok(())
    }

    /// Gives a folder with no history this one. The checkpoint's file must be synced and in the same file system. It is
    /// moved, and last of all, so a crash leaves either the whole history, or a folder that no store opens.
    pub fn install(&self, folder: &Path) -> Result<(), Error> {
        let layout = layout(folder);
        let (disk, checkpoint) = (&*layout.disk, layout.checkpoint(self.position));
        save::verify(disk, &self.checkpoint)?;
        [layout.checkpoints(), layout.journal()].iter().try_for_each(|part| ensure_folder(disk, part))?;
        Writer::resume(&layout, End::at(self.position))?.append(&self.records, false)?;
        disk.rename(&self.checkpoint, &checkpoint)
            .and_then(|()| disk.sync_folder(&layout.checkpoints()))
            .at(&checkpoint)
    }
}
