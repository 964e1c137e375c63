//! The error type of the embedding API.

use std::fmt::Display;

use greenroom_engine::{Failure, Refusal, Target};

/// It displays as a message that names the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: &'static str,
    message: String,
}

impl Error {
    /// A word to match on, such as `no_actor`. docs/embedding.md lists them.
    pub fn code(&self) -> &str {
        self.code
    }

    pub(super) fn new(code: &'static str, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub(super) fn of_process(error: crate::Error) -> Self {
        match error {
            crate::Error::Input(_) => Self::new("bad_world", error),
            crate::Error::DirectorFailed => Self::new("failed", error),
            crate::Error::Crashed => Self::new("crashed", error),
            _ => Self::new("system", error),
        }
    }

    /// `subject` says what was asked.
    pub(super) fn of_refusal(subject: impl Display, refusal: Refusal) -> Self {
        let code = match &refusal {
            Refusal::Failure { failure, .. } => failure.code(),
            Refusal::BadName(_) => "bad_name",
            Refusal::BadPayload(_) => "bad_payload",
            Refusal::TooLarge(_) => "too_large",
            Refusal::BadScripts(_) => "bad_world",
            Refusal::Busy => Failure::Busy.code(),
            Refusal::Stopped => "stopped",
        };
        Self::new(code, format_args!("{subject}: {refusal}"))
    }
}

/// How an error names a message and its recipient.
pub(super) fn describe_message(name: &str, to: &Target) -> String {
    format!("'{name}' to {to}")
}
