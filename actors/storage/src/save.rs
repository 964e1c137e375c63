//! A save: a list of opaque sections, written and read whole or not at all.
//!
//! Numbers are little-endian.
//!
//! | bytes | |
//! |---|---|
//! | 8 | `GRNRSAVE` |
//! | 4 | the format version |
//! | 8 | the length of the file |
//! | 8 | the length of the stream |
//! | 8 | the count of sections |
//! | any | the stream: one zstd frame that holds each section as a `u64` length and its bytes |
//! | any | padding |
//! | 8 | XXH3-64 of everything before it |
//!
//! A save's *weight* is the bytes of its sections, plus 32 for each. It is at most 8 GiB, and at
//! most 16 MiB plus 1,024 times the length of the file, so a small file cannot claim much memory.
//! The writer pads a file that compresses better than that: whatever is written can be read.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::disk::{Disk, Entry, System};
use crate::durable::Draft;
use crate::error::{At, Cause, Error};
use crate::format::{Format, u64_at};

pub(crate) const FORMAT: Format =
    Format { magic: b"GRNRSAVE", noun: "save", file_bytes_max: WEIGHT_MAX + WEIGHT_MAX / 64 };

const FILE_LENGTH_AT: usize = 12;
const STREAM_LENGTH_AT: usize = 20;
const COUNT_AT: usize = 28;
pub(crate) const HEADER_BYTES: usize = 36;
const CHECKSUM_BYTES: usize = 8;

const WEIGHT_MAX: u64 = 8 << 30;
const WEIGHT_FREE: u64 = 16 << 20;
const WEIGHT_PER_FILE_BYTE: u64 = 1024;
const WEIGHT_PER_SECTION: u64 = 32;

const COMPRESSION_LEVEL: i32 = 1;
/// Bounds what the decompressor allocates on a frame's word.
const WINDOW_LOG_MAX: u32 = 23;

/// The contents of a save.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Save {
    /// The format that it was written in.
    pub version: u32,
    pub sections: Vec<Vec<u8>>,
}

/// Writes a save whole or not at all, and gives the size of the file.
///
/// It replaces only an empty file, or an intact save of a known version.
pub fn write_save(path: &Path, sections: &[Vec<u8>]) -> Result<u64, Error> {
    write(&System, &follow_link(path)?, sections)
}

/// Fails early where [`write_save`] would refuse the file, or could not write in its folder.
pub fn check_replaceable(path: &Path) -> Result<(), Error> {
    let path = follow_link(path)?;
    refuse_to_destroy(&System, &path)?;
    Draft::write(&System, &path, &[]).map(drop)
}

/// Reads all of a save, or none of it.
///
/// Memory grows only with what decompresses: up to 16 MiB plus 1,024 times the size of the file,
/// and never past 8 GiB.
pub fn read_save(path: &Path) -> Result<Save, Error> {
    read(&System, path)
}

/// A save replaces the file that a link names, and leaves the link.
fn follow_link(path: &Path) -> Result<PathBuf, Error> {
    if path.is_symlink() { path.canonicalize().at(path) } else { Ok(path.to_owned()) }
}

pub(crate) fn write(disk: &dyn Disk, path: &Path, sections: &[Vec<u8>]) -> Result<u64, Error> {
    let bytes = encode(sections).at(path)?;
    refuse_to_destroy(disk, path)?;
    Draft::write(disk, path, &bytes)?.publish()?;
    Ok(bytes.len() as u64)
}

pub(crate) fn read(disk: &dyn Disk, path: &Path) -> Result<Save, Error> {
    decode(&FORMAT.read(disk, path)?).at(path)
}

/// Makes every check that [`read`] makes, and keeps no section.
pub(crate) fn verify(disk: &dyn Disk, path: &Path) -> Result<(), Error> {
    let bytes = FORMAT.read(disk, path)?;
    unpack(&bytes, |section| io::copy(section, &mut io::sink())).map(drop).at(path)
}

fn refuse_to_destroy(disk: &dyn Disk, path: &Path) -> Result<(), Error> {
    match disk.entry(path).at(path)? {
        None if path.file_name().is_none() || path.to_string_lossy().ends_with('/') => Err(Cause::NotAFile.at(path)),
        None | Some(Entry::File { bytes: 0, .. }) => Ok(()),
        Some(_) => verify(disk, path).map_err(|error| Cause::Kept(Box::new(error.cause)).at(path)),
    }
}

pub(crate) fn encode(sections: &[Vec<u8>]) -> Result<Vec<u8>, Cause> {
    let weight: u64 = sections.iter().map(|section| section.len() as u64 + WEIGHT_PER_SECTION).sum();
    if weight > WEIGHT_MAX {
        return Err(Cause::TooLarge(WEIGHT_MAX));
    }
    let mut bytes = FORMAT.preamble();
    bytes.resize(HEADER_BYTES, 0);
    let mut encoder = zstd::Encoder::new(bytes, COMPRESSION_LEVEL)?;
    for section in sections {
        encoder.write_all(&(section.len() as u64).to_le_bytes())?;
        encoder.write_all(section)?;
    }
    let mut bytes = encoder.finish()?;
    let stream_length = bytes.len() - HEADER_BYTES;
    let length_min = weight.saturating_sub(WEIGHT_FREE).div_ceil(WEIGHT_PER_FILE_BYTE);
    bytes.resize(bytes.len().max(length_min as usize), 0);
    for (offset, number) in
        [(FILE_LENGTH_AT, bytes.len() + CHECKSUM_BYTES), (STREAM_LENGTH_AT, stream_length), (COUNT_AT, sections.len())]
    {
        bytes[offset..offset + 8].copy_from_slice(&(number as u64).to_le_bytes());
    }
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    Ok(bytes)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Save, Cause> {
    let mut sections = Vec::new();
    let version = unpack(bytes, |source| {
        let mut section = Vec::new();
        let length = source.read_to_end(&mut section)?;
        section.shrink_to_fit();
        sections.push(section);
        Ok(length as u64)
    })?;
    Ok(Save { version, sections })
}

/// Has `consume` read each section to its end and count its bytes. Gives the version.
fn unpack(bytes: &[u8], mut consume: impl FnMut(&mut dyn Read) -> io::Result<u64>) -> Result<u32, Cause> {
    let version = FORMAT.version(bytes)?;
    let stream = checked_stream(bytes)?;
    let weight_max = WEIGHT_MAX.min(WEIGHT_FREE + bytes.len() as u64 * WEIGHT_PER_FILE_BYTE);
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::OutOfMemory => Cause::System(error),
        _ => Cause::Malformed("its sections do not decompress"),
    };
    let mut decoder = zstd::Decoder::with_buffer(stream)?.single_frame();
    decoder.window_log_max(WINDOW_LOG_MAX)?;
    let mut weight = 0u64;
    for _ in 0..u64_at(bytes, COUNT_AT) {
        let mut length = [0; 8];
        decoder.read_exact(&mut length).map_err(unreadable)?;
        let length = u64::from_le_bytes(length);
        weight = weight.saturating_add(length).saturating_add(WEIGHT_PER_SECTION);
        if weight > weight_max {
            return Err(Cause::TooLarge(weight_max));
        }
        if consume(&mut decoder.by_ref().take(length)).map_err(unreadable)? != length {
            return Err(Cause::Malformed("a section is shorter than it declares"));
        }
    }
    if decoder.read(&mut [0]).map_err(unreadable)? != 0 || !decoder.finish().is_empty() {
        return Err(Cause::Malformed("there is more after its last section"));
    }
    Ok(version)
}

fn checked_stream(bytes: &[u8]) -> Result<&[u8], Cause> {
    let length = bytes.len() as u64;
    if bytes.len() < HEADER_BYTES + CHECKSUM_BYTES || length < u64_at(bytes, FILE_LENGTH_AT) {
        return Err(Cause::Truncated(bytes.len()));
    }
    if length > u64_at(bytes, FILE_LENGTH_AT) {
        return Err(Cause::Malformed("it is longer than it declares"));
    }
    let end = bytes.len() - CHECKSUM_BYTES;
    if xxh3_64(&bytes[..end]) != u64_at(bytes, end) {
        return Err(Cause::Checksum(end));
    }
    usize::try_from(u64_at(bytes, STREAM_LENGTH_AT))
        .ok()
        .and_then(|length| bytes[HEADER_BYTES..end].get(..length))
        .ok_or(Cause::Malformed("its stream is shorter than it declares"))
}
