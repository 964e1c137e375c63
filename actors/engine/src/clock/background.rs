//! Work with files that the world has asked for. It runs on another thread, and its outcome comes back as an input.

use std::sync::mpsc::{Receiver, TryRecvError};

#[derive(Default)]
pub(super) enum Background<T> {
    #[default]
    NotBegun,
    Running(Receiver<Result<T, String>>),
    Done(Result<T, String>),
    /// Its outcome is on the way in.
    Announced,
}

impl<T> Background<T> {
    pub fn look(&mut self, waits: bool) {
        if let Self::Running(running) = self {
            match if waits { running.recv().map_err(|_| TryRecvError::Disconnected) } else { running.try_recv() } {
                Ok(outcome) => *self = Self::Done(outcome),
                Err(TryRecvError::Disconnected) => *self = Self::Done(Err("its thread has failed".into())),
                Err(TryRecvError::Empty) => {}
            }
        }
    }

    /// A world that is not in real time `waits`, so that the tick at which it hears the outcome is always the same.
    pub fn take_outcome(&mut self, waits: bool) -> Option<Result<T, String>> {
        self.look(waits);
        match std::mem::replace(self, Self::Announced) {
            Self::Done(outcome) => Some(outcome),
            other => {
                *self = other;
                None
            }
        }
    }
}
