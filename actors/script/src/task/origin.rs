//! Which run of a file's top level started a task or a listener.

use greenroom_kernel::Name;
use serde::{Deserialize, Serialize};

use super::{Role, Task};

/// One run of a file's top level, as the owner of the tasks, timers and listeners that it has started.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct TopLevel(pub u32);

impl TopLevel {
    /// The behaviour's file, with the modules that it requires. Each reload runs those again.
    pub const BEHAVIOUR: Self = Self(0);
}

/// A task that subscribes to `event` again gives the new listener the same owner, so that a reload still replaces it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DroppedListener {
    pub event: Name,
    /// `None` once that top level has run again, and has made a listener of its own.
    pub owner: Option<TopLevel>,
}

impl Task {
    pub fn top_level(&self) -> Option<TopLevel> {
        if matches!(self.role, Role::Load) { Some(TopLevel::BEHAVIOUR) } else { self.extras.as_ref()?.top_level }
    }

    /// Whether it is the task that runs the behaviour's file.
    pub fn is_loading_behaviour(&self) -> bool {
        matches!(self.role, Role::Load | Role::Reloaded) && self.top_level().is_some()
    }
}
