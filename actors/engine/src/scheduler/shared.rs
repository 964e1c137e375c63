//! What other threads read while the world runs.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use greenroom_kernel::Tick;
use greenroom_script::Program;
use tokio::sync::watch;

use super::watchers::Watchers;
use crate::gateway::Audience;
use crate::runtime::Requests;
use crate::subsystems::cluster::ClusterStatus;
use crate::telemetry::{MailboxMeter, Metrics, RecentErrors};

/// What other threads read while the world runs.
pub(crate) struct Shared {
    pub metrics: Arc<Metrics>,
    pub clock_meter: Arc<MailboxMeter>,
    pub requests: Requests,
    pub audience: Audience,
    pub errors: RecentErrors,
    pub cluster_status: watch::Sender<Arc<ClusterStatus>>,
    pub is_halted: AtomicBool,
    pub watchers: Watchers,
    latest: Mutex<Latest>,
}

/// As of the end of the last tick.
pub(crate) struct Latest {
    pub program: Arc<Program>,
    pub tick: Tick,
    pub actors: usize,
    pub is_paused: bool,
    pub at: Instant,
}

impl Shared {
    pub fn new(metrics: Metrics, program: Arc<Program>) -> Self {
        Self {
            clock_meter: metrics.subsystem("clock"),
            metrics: Arc::new(metrics),
            requests: Requests::default(),
            audience: Audience::default(),
            errors: RecentErrors::default(),
            cluster_status: watch::Sender::default(),
            is_halted: AtomicBool::new(false),
            watchers: Watchers::default(),
            latest: Mutex::new(Latest { program, tick: Tick(0), actors: 0, is_paused: false, at: Instant::now() }),
        }
    }

    pub fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
