//! Watching a running world's turns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use greenroom_kernel::Target;
use greenroom_script::{Program, Watcher};

use super::Engine;
use crate::runtime::Refusal;
use crate::scheduler::Shared;
use crate::telemetry::Timeline;

/// The watcher is removed when this is dropped.
#[must_use]
pub struct Watching {
    shared: Arc<Shared>,
    watcher: Arc<dyn Watcher>,
}

impl Watching {
    /// Says whether the watcher is holding the world. A world that is held counts as paused, and not as stalled.
    pub fn set_stopped(&self, is_stopped: bool) {
        let mut latest = self.shared.latest();
        latest.at = Instant::now();
        self.shared.watchers.is_stopped.store(is_stopped, Relaxed);
        self.shared.metrics.world.record_pause(is_stopped || latest.is_paused);
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        self.shared.watchers.change(|list| list.retain(|other| !Arc::ptr_eq(other, &self.watcher)));
    }
}

impl Engine {
    /// Shows the watcher every turn from the next round on.
    pub fn watch(&self, watcher: Arc<dyn Watcher>) -> Watching {
        self.handle.shared.watchers.change(|list| list.push(watcher.clone()));
        Watching { shared: self.handle.shared.clone(), watcher }
    }

    /// The version of the scripts that is running.
    pub fn program(&self) -> Arc<Program> {
        self.handle.shared.latest().program.clone()
    }

    /// What has happened to an actor after the number `after` of its timeline. The first call starts the recording,
    /// which goes on for as long as it is read. An actor that has ended can still be asked for by its id.
    pub async fn timeline(&self, of: Target, after: u64) -> Result<Timeline, Refusal> {
        let watchers = &self.handle.shared.watchers;
        let actor = match of {
            Target::Id(id) if watchers.timelines.has(id) => id,
            other => self.find(other).await?,
        };
        let timeline = watchers.timelines.read(actor, after);
        watchers.change(|_| ());
        Ok(timeline)
    }
}
