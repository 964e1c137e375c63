//! Who watches the world's turns: debuggers, coverage, and the timelines of the console.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use greenroom_script::{Audience, Watcher};

use super::Scheduler;
use crate::persistence::RoundId;
use crate::subsystems::host_api;
use crate::telemetry::Timelines;

#[derive(Default)]
pub(crate) struct Watchers {
    list: Mutex<Vec<Arc<dyn Watcher>>>,
    pub timelines: Arc<Timelines>,
    /// False if there is surely no watcher, so that an unwatched round takes no lock.
    may_have_any: AtomicBool,
    /// A debugger is holding the world.
    pub is_stopped: AtomicBool,
}

impl Watchers {
    /// Takes effect with the next round. Call it also after a timeline has been started.
    pub fn change(&self, change: impl FnOnce(&mut Vec<Arc<dyn Watcher>>)) {
        let mut list = self.list();
        change(&mut list);
        self.may_have_any.store(true, Relaxed);
    }

    fn list(&self) -> MutexGuard<'_, Vec<Arc<dyn Watcher>>> {
        self.list.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn all(&self) -> Vec<Arc<dyn Watcher>> {
        if !self.may_have_any.load(Relaxed) {
            return Vec::new();
        }
        let list = self.list();
        let mut all = list.clone();
        if self.timelines.prune() {
            all.push(self.timelines.clone());
        }
        self.may_have_any.store(!all.is_empty(), Relaxed);
        all
    }
}

impl Scheduler {
    /// `None` if nobody watches the round, and it has no edits to repeat.
    pub(super) fn audience_of(&mut self, round: RoundId) -> Option<Audience> {
        let watchers = self.shared.watchers.all();
        if watchers.is_empty() && self.current.recorded_edits.is_empty() {
            return None;
        }
        self.current.may_be_stopped |= watchers.iter().any(|watcher| watcher.may_stop());
        let edits = self.current.recorded_edits.iter().filter(|edit| edit.position.round == round.number);
        let (edits, program) = (edits.cloned().collect(), self.program.clone());
        Some(Audience { watchers, edits, round: round.number, api: host_api(), program })
    }
}
