//! Why the process ends badly, and with which status.

use std::fmt::Display;
use std::io;

use greenroom_engine::{Divergence, StartError};

use crate::text::Escaped;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A flag, setting, script, map, save or data folder cannot be used. The text starts with the place.
    #[error("{}", Escaped(.0))]
    Input(String),
    #[error("the director failed to start")]
    DirectorFailed,
    #[error("the replay diverged: {}", Escaped(&.0.to_string()))]
    Diverged(Divergence),
    /// The operating system refused something that the process needs.
    #[error("cannot {}: {cause}", Escaped(.action))]
    System { action: String, cause: io::Error },
    #[error("greenroom has crashed, which is a bug in it and not in the world's scripts")]
    Crashed,
}

impl From<StartError> for Error {
    fn from(error: StartError) -> Self {
        match error {
            StartError::World(message) => Self::Input(message),
            StartError::Crashed => Self::Crashed,
            other => Self::system("start the world")(io::Error::other(other)),
        }
    }
}

impl Error {
    pub(crate) fn at(place: impl Display, cause: impl Display) -> Self {
        Self::Input(format!("{place}: {cause}"))
    }

    pub(crate) fn system(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::System { action: action.into(), cause }
    }

    pub fn status(&self) -> u8 {
        match self {
            Self::DirectorFailed | Self::Diverged(_) | Self::System { .. } => 1,
            Self::Input(_) => 2,
            Self::Crashed => 101,
        }
    }
}
