//! What went wrong, and with which file.

use std::io;
use std::path::{Path, PathBuf};

use crate::{FORMAT_VERSION, Position};

/// One line: a path, and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    pub(crate) cause: Cause,
}

impl Error {
    /// Whether a later version of greenroom wrote the file.
    pub fn is_newer_format(&self) -> bool {
        match &self.cause {
            Cause::Kept(cause) => matches!(**cause, Cause::Newer(_)),
            cause => matches!(cause, Cause::Newer(_)),
        }
    }

    /// Whether the journal has lost records, so that the folder opens only with [`OnLoss::Accept`](crate::OnLoss).
    pub fn is_loss(&self) -> bool {
        matches!(self.cause, Cause::Lost(_))
    }

    /// Whether the file was read, and its bytes are at fault.
    pub(crate) fn is_damage(&self) -> bool {
        use Cause::{Checksum, Foreign, Malformed, Truncated};
        matches!(self.cause, Foreign(_) | Truncated(_) | Checksum(_) | Malformed(_))
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("missing: no such file or folder")]
    Missing,
    #[error("not a greenroom {0}")]
    Foreign(&'static str),
    #[error("not a regular file")]
    NotAFile,
    #[error("newer format {0}; this greenroom reads up to format {FORMAT_VERSION}")]
    Newer(u32),
    #[error("truncated at byte {0}")]
    Truncated(usize),
    #[error("damaged: bad checksum at byte {0}")]
    Checksum(usize),
    #[error("damaged: {0}")]
    Malformed(&'static str),
    #[error("too large: the limit is {0} bytes")]
    TooLarge(u64),
    #[error("the journal has a gap at record {0}")]
    Gap(Position),
    #[error("{0}")]
    Lost(String),
    #[error("in use by another process")]
    Locked,
    #[error("deleted while in use")]
    Deleted,
    #[error("has history, but no checkpoint")]
    NoCheckpoint,
    #[error("cannot be recovered: {0}")]
    Unrecoverable(String),
    #[error("{0}")]
    Rejected(String),
    #[error("{0}, so it is not overwritten")]
    Kept(Box<Cause>),
    #[error("the save name {0:?} {1}")]
    Name(String, &'static str),
    #[error("{0}")]
    OsDisk(io::Error),
}

impl Cause {
    pub fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), cause: self }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            _ => Self::OsDisk(error),
        }
    }
}

/// Names the file that a failure is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<Cause>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|error| error.into().at(path))
    }
}
