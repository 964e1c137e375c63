//! What a user changes in a debugger, and where in a history that is.

use greenroom_kernel::ActorId;
use serde::{Deserialize, Serialize};

/// A line or an error in a world's history. It is the same in every run of that history, on any number of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub tick: u64,
    pub round: u32,
    pub actor: ActorId,
    /// Counts the lines and errors of the actor's turn, from 1.
    pub index: u64,
}

impl Position {
    /// Before all that happens in the tick.
    pub fn before(tick: u64) -> Self {
        Self { tick, round: 0, actor: ActorId::OUTSIDE, index: 0 }
    }
}

/// Statements that a user has run at a stop. They are an input, so a replay runs them at the same position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub position: Position,
    /// The frame, from 0 for the innermost.
    pub level: usize,
    pub code: String,
}
