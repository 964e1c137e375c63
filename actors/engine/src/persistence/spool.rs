//! Where saved actors wait until their save is written: in memory up to a limit, and past that in a temporary file.
//! So saving a world does not take as much memory again as the world itself.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::packed::PackedRecord;

const READ_BYTES: usize = 64 << 10;

/// What one shard's spool may use.
#[derive(Clone)]
pub(crate) struct SpoolLimits {
    pub memory_bytes: usize,
    /// Once the temporary file is this long, no more actors are saved ahead of time, since they may have to be saved
    /// again.
    pub file_bytes_ahead: usize,
    /// The folder for the temporary file. It is the save's folder, since the system's temporary folder may be in
    /// memory.
    pub folder: Arc<Path>,
}

#[derive(Default)]
pub(crate) struct Spool {
    /// The bytes of this spool's records that are in memory, including records that have been handed on.
    in_memory: Arc<AtomicUsize>,
    /// The temporary file and its length. The file has no name, and is deleted when its last handle is dropped.
    file: Option<(Arc<File>, u64)>,
}

#[derive(Clone)]
pub(crate) enum Spooled {
    InMemory(Arc<Counted>),
    /// The record of a hibernating actor, which is in memory anyway.
    Packed(PackedRecord),
    OnDisk {
        file: Arc<File>,
        offset: u64,
        length: usize,
    },
    /// The temporary file could not be written, so the save must fail too.
    Lost(Arc<io::Error>),
}

pub(crate) struct Counted {
    bytes: Box<[u8]>,
    in_memory: Arc<AtomicUsize>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.in_memory.fetch_sub(self.bytes.len(), Ordering::Relaxed);
    }
}

impl Spool {
    /// Stores the concatenation of `parts`.
    pub fn keep(&mut self, parts: &[Vec<u8>], limits: &SpoolLimits) -> Spooled {
        let length: usize = parts.iter().map(Vec::len).sum();
        if self.in_memory.load(Ordering::Relaxed) + length > limits.memory_bytes {
            return self.append(parts, &limits.folder).unwrap_or_else(|error| Spooled::Lost(Arc::new(error)));
        }
        self.in_memory.fetch_add(length, Ordering::Relaxed);
        Spooled::InMemory(Arc::new(Counted { bytes: parts.concat().into(), in_memory: self.in_memory.clone() }))
    }

    fn append(&mut self, parts: &[Vec<u8>], folder: &Path) -> io::Result<Spooled> {
        let (file, length) = match &mut self.file {
            Some(open) => open,
            closed => {
                std::fs::create_dir_all(folder)?;
                closed.insert((Arc::new(tempfile::tempfile_in(folder)?), 0))
            }
        };
        let offset = *length;
        for part in parts {
            file.write_all_at(part, *length)?;
            *length += part.len() as u64;
        }
        Ok(Spooled::OnDisk { file: file.clone(), offset, length: (*length - offset) as usize })
    }

    pub fn has_room_ahead(&self, limits: &SpoolLimits) -> bool {
        self.file.as_ref().is_none_or(|(_, length)| *length < limits.file_bytes_ahead as u64)
    }

    /// The next save gets a new file.
    pub fn close_file(&mut self) {
        self.file = None;
    }
}

impl Spooled {
    pub fn is_in_memory(&self) -> bool {
        matches!(self, Self::InMemory(_))
    }

    pub fn length(&self) -> usize {
        match self {
            Self::InMemory(counted) => counted.bytes.len(),
            Self::Packed(record) => record.unpacked_length(),
            Self::OnDisk { length, .. } => *length,
            Self::Lost(_) => 0,
        }
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::InMemory(counted) => out.write_all(&counted.bytes),
            Self::Packed(record) => out.write_all(&record.unpack()),
            Self::OnDisk { file, offset, length } => {
                let mut buffer = vec![0; READ_BYTES.min(*length)];
                (0..*length).step_by(READ_BYTES).try_for_each(|done| {
                    let piece = &mut buffer[..READ_BYTES.min(length - done)];
                    file.read_exact_at(piece, offset + done as u64)?;
                    out.write_all(piece)
                })
            }
            Self::Lost(error) => Err(io::Error::new(error.kind(), error.clone())),
        }
    }
}
