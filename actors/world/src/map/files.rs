//! The files of one map: their paths, their limits, and what can be wrong with them.

use std::cell::Cell;
use std::fmt::Display;
use std::io;

use greenroom_kernel::to_utf8;

/// A map, its tilesets and its templates together are no larger.
const FILE_BYTES_MAX: usize = 64 << 20;
const CAUSE_CHARACTERS_MAX: usize = 300;

/// Why a map cannot be loaded, in one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct MapError {
    /// The file, and the line or field where that is known.
    place: String,
    cause: String,
}

impl MapError {
    pub(super) fn new(place: impl Display, cause: impl Display) -> Self {
        Self { place: one_line(&place.to_string()), cause: one_line(&cause.to_string()) }
    }
}

/// Text that came from a file may be of any length, and hold anything.
fn one_line(text: &str) -> String {
    let mut characters = text.chars().map(|character| if character.is_control() { ' ' } else { character });
    let line: String = characters.by_ref().take(CAUSE_CHARACTERS_MAX).collect();
    if characters.next().is_some() { line + "..." } else { line }
}

pub(super) struct Files<'a> {
    read: &'a dyn Fn(&str) -> io::Result<Vec<u8>>,
    bytes_read: Cell<usize>,
}

impl<'a> Files<'a> {
    pub fn new(read: &'a dyn Fn(&str) -> io::Result<Vec<u8>>) -> Self {
        Self { read, bytes_read: Cell::new(0) }
    }

    /// The file's text, without a byte-order mark. `path` came from [`resolve`].
    pub fn text(&self, path: &str) -> Result<String, String> {
        let bytes = (self.read)(path).map_err(|error| format!("cannot be read: {error}"))?;
        let bytes = to_utf8(&bytes).map_err(|cause| format!("cannot be read: {cause}"))?;
        self.bytes_read.set(self.bytes_read.get() + bytes.len());
        if self.bytes_read.get() > FILE_BYTES_MAX {
            return Err(format!("is too large: a map's files may hold {} MiB in all", FILE_BYTES_MAX >> 20));
        }
        String::from_utf8(bytes).map_err(|error| format!("is not UTF-8 text: {error}"))
    }
}

/// The path within the world of what the file `referrer` calls `reference`, with no `.` or `..` left in it.
pub(super) fn resolve(referrer: &str, reference: &str) -> Result<String, &'static str> {
    if reference.starts_with(['/', '\\']) || reference.contains(':') {
        return Err("is an absolute path; it must be relative, and inside the world's folder");
    }
    let mut parts: Vec<&str> = referrer.split('/').collect();
    parts.pop();
    for part in reference.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or("is outside the world's folder")?),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { Err("names no file") } else { Ok(parts.join("/")) }
}
