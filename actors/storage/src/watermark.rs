//! How far the journal is known to be durable. It is kept in a file of its own, because a journal that has lost whole
//! frames at its end looks intact.
//!
//! The file is a position and the XXH3-64 of its 8 bytes. It is overwritten after each sync of the journal, so it is
//! never ahead. It needs no sync of its own to survive the process, and gets one only now and then, so a loss of power
//! may leave it a few appends behind.

use xxhash_rust::xxh3::xxh3_64;

use crate::Position;
use crate::disk::Handle;
use crate::durable::Draft;
use crate::error::{At, Error};
use crate::format::u64_at;
use crate::layout::Layout;

const FILE_BYTES: usize = 16;
const ADVANCES_PER_SYNC: u32 = 32;

pub(crate) struct Watermark {
    file: Box<dyn Handle>,
    unsynced_advances: u32,
}

fn encode(position: Position) -> Vec<u8> {
    [position, xxh3_64(&position.to_le_bytes())].map(u64::to_le_bytes).concat()
}

impl Watermark {
    /// `None` if the file is damaged or missing, as it is before format 3.
    pub fn read(layout: &Layout) -> Result<Option<Position>, Error> {
        let path = layout.watermark();
        if layout.disk.entry(&path).at(&path)?.is_none() {
            return Ok(None);
        }
        let bytes = layout.disk.read(&path, FILE_BYTES as u64).at(&path)?;
        Ok((bytes.len() == FILE_BYTES).then(|| u64_at(&bytes, 0)).filter(|&position| encode(position) == bytes))
    }

    /// Replaces the file. The journal must be durable up to `position`.
    pub fn create(layout: &Layout, position: Position) -> Result<Self, Error> {
        let path = layout.watermark();
        Draft::write(&*layout.disk, &path, &encode(position))?.publish()?;
        Ok(Self { file: layout.disk.open(&path).at(&path)?, unsynced_advances: 0 })
    }

    /// A failure only leaves it behind, which is no reason to refuse records that are durable.
    pub fn advance(&mut self, position: Position) {
        let _ = self.file.write_at(0, &encode(position));
        self.unsynced_advances += 1;
        if self.unsynced_advances >= ADVANCES_PER_SYNC {
            self.sync();
        }
    }

    pub fn sync(&mut self) {
        if std::mem::take(&mut self.unsynced_advances) > 0 {
            let _ = self.file.sync();
        }
    }
}
