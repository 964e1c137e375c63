//! What every file begins with, in every version: 8 bytes of magic, then the version as a `u32`.

use std::path::Path;

use crate::disk::{Disk, Entry};
use crate::error::{At, Cause, Error};

/// The version of the files that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 3;

const PREAMBLE_BYTES: usize = 12;

/// A kind of file.
pub(crate) struct Format {
    pub magic: &'static [u8; 8],
    pub noun: &'static str,
    pub file_bytes_max: u64,
}

impl Format {
    pub fn preamble(&self) -> Vec<u8> {
        [&self.magic[..], &FORMAT_VERSION.to_le_bytes()].concat()
    }

    /// Reads the version. Do this before any checksum, since a newer format may store its checksums elsewhere.
    pub fn version(&self, bytes: &[u8]) -> Result<u32, Cause> {
        if !self.magic.starts_with(&bytes[..bytes.len().min(self.magic.len())]) {
            return Err(Cause::Foreign(self.noun));
        }
        let version = bytes.get(self.magic.len()..).and_then(<[u8]>::first_chunk);
        match u32::from_le_bytes(*version.ok_or(Cause::Truncated(bytes.len()))?) {
            0 => Err(Cause::Malformed("there is no format 0")),
            version @ ..=FORMAT_VERSION => Ok(version),
            version => Err(Cause::Newer(version)),
        }
    }

    /// Judges a file by its size and its preamble alone, and gives its version.
    pub fn peek(&self, disk: &dyn Disk, path: &Path) -> Result<u32, Error> {
        let Entry::File { bytes, .. } = disk.entry(path).at(path)?.ok_or(Cause::Missing).at(path)? else {
            return Err(Cause::NotAFile.at(path));
        };
        let version = self.version(&disk.read(path, PREAMBLE_BYTES as u64).at(path)?).at(path)?;
        if bytes > self.file_bytes_max {
            return Err(Cause::TooLarge(self.file_bytes_max).at(path));
        }
        Ok(version)
    }

    pub fn read(&self, disk: &dyn Disk, path: &Path) -> Result<Vec<u8>, Error> {
        self.peek(disk, path)?;
        disk.read(path, self.file_bytes_max).at(path)
    }
}

/// The caller has checked that the bytes are there.
pub(crate) fn u64_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().expect("eight bytes"))
}
