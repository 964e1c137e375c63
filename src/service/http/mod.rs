//! The HTTP service. No request waits without a bound, and none can slow a tick.

mod auth;
mod error;
mod fields;
mod json;
mod metrics;
mod openapi;
mod request;
mod response;
mod routes;
mod schemas;
mod server;
mod stream;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use greenroom_engine::{Engine, Refusal};
use prometheus::Registry;
use tokio::sync::watch;

use self::auth::access::Access;
pub use self::auth::access::bind;
pub use self::auth::keyring::Keyring;
use self::error::ApiError;
use self::metrics::Metrics;
use self::routes::debugger::DebugSlot;
pub use self::routes::images::ImageReader;
use self::routes::map::TilesVersion;
use self::routes::probes;
use self::server::connections::Connections;
use self::server::listener;
pub use self::server::listener::serve;
use super::reload::Reloader;
use crate::project::settings::Settings;

/// JSON may be this many times the size of the payload that it stands for.
const JSON_GROWTH: usize = 4;
const BODY_BYTES_LEAST: usize = 64 << 10;
/// How often a query that waits checks whether a debugger has stopped the world.
const STOP_CHECK_PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    /// The world is being recovered, or has yet to run its first tick.
    Starting,
    Ready,
    /// The last tick is running.
    Stopping,
    Ended,
    /// A leader that NATS has not confirmed lately. It may have a successor, or may become `Ready` again.
    Unconfirmed,
    /// The process has a standby's role other than the leader's.
    Standby,
}

/// What the routes need from a standby's leader.
pub trait Leadership: Send + Sync {
    /// False if another process may have taken over.
    fn is_confirmed(&self) -> bool;

    /// Blocks until any successor is sure to get this record of `sessions.key`.
    fn share_revocation(self: Arc<Self>, record: &[u8]) -> Result<(), String>;
}

/// The parts of the service that exist only once the world has started.
pub struct Running {
    pub engine: Engine,
    pub registry: Registry,
    pub reloader: Arc<Reloader>,
    pub keyring: Arc<Keyring>,
    pub images: ImageReader,
    pub leadership: Option<Arc<dyn Leadership>>,
}

/// What all requests share.
pub struct Service {
    running: RwLock<Option<Arc<Running>>>,
    /// In the phase `Standby`, the leader's URL if there is a leader.
    leader: watch::Sender<Option<String>>,
    settings: Settings,
    access: Access,
    connections: Arc<Connections>,
    metrics: Metrics,
    players: stream::PlayerLimits,
    tiles_version: TilesVersion,
    debug: DebugSlot,
    /// Tells this process from the one before a restart.
    process: String,
    phase: watch::Sender<Phase>,
}

impl Service {
    pub fn new(access: Access, settings: Settings) -> Self {
        let (metrics, phase) = (Metrics::new().expect("the names are valid"), watch::Sender::new(Phase::Starting));
        let connections = Arc::new(Connections::new(listener::room_for(settings.server.connections)));
        let (players, tiles_version) = (stream::PlayerLimits::default(), TilesVersion::default());
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let process = format!("{}-{}", started.as_micros(), std::process::id());
        Self {
            running: RwLock::default(),
            leader: watch::Sender::default(),
            settings,
            access,
            connections,
            metrics,
            players,
            tiles_version,
            debug: DebugSlot::default(),
            process,
            phase,
        }
    }

    /// The admin token, if the service has made it and so has to show it.
    pub fn generated_token(&self) -> Option<&str> {
        if let Access::GeneratedToken(token) = &self.access { Some(token) } else { None }
    }

    pub fn open(&self, running: Running) {
        routes::map::renew_versions();
        *self.running.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(running));
        self.enter(Phase::Ready);
    }

    /// Lets go of the world, closes its streams, and refers requests to the leader.
    pub fn stand_by(&self, leader: Option<&str>) {
        self.leader.send_replace(leader.map(String::from));
        self.phase.send_if_modified(|phase| std::mem::replace(phase, Phase::Standby) != Phase::Standby);
        self.running.write().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// For metrics that outlast a world.
    pub fn registry(&self) -> &Registry {
        &self.metrics.registry
    }

    pub fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    /// How late the next beat of the engine's main loop is. Only a world that is ready can be late.
    pub fn overdue(&self) -> Duration {
        let period = Duration::from_secs_f64(1.0 / self.settings.world.rules.tick_rate);
        let engine = self.engine().ok().filter(|_| self.phase() == Phase::Ready);
        engine.map_or(Duration::ZERO, |engine| engine.status().last_beat.elapsed().saturating_sub(period))
    }

    pub fn enter(&self, phase: Phase) {
        self.phase.send_replace(phase);
    }

    /// Waits until no connection is open.
    pub async fn drained(&self) {
        while self.metrics.connections.get() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub async fn reach(&self, phase: Phase) {
        drop(self.phase.subscribe().wait_for(|now| *now >= phase).await);
    }

    /// `is_admin` says whether a refusal may name the leader.
    async fn started(&self, is_admin: bool) -> Result<(), ApiError> {
        tokio::time::timeout(request::TIMEOUT_MAX, self.reach(Phase::Ready)).await.map_err(|_| probes::starting())?;
        self.check_leading(is_admin)
    }

    /// Reads the lease itself, since the phase is a moment late when a frozen process thaws.
    fn check_leading(&self, is_admin: bool) -> Result<(), ApiError> {
        let leadership = self.running().ok().and_then(|running| running.leadership.clone());
        match self.phase() {
            Phase::Standby => Err(ApiError::standby(self.leader.borrow().as_deref().filter(|_| is_admin))),
            Phase::Unconfirmed => Err(probes::no_quorum()),
            Phase::Ready if leadership.is_some_and(|leadership| !leadership.is_confirmed()) => Err(probes::no_quorum()),
            _ => Ok(()),
        }
    }

    /// The error for a request that the world has left unanswered.
    fn interruption(&self) -> ApiError {
        if self.phase() > Phase::Ended { ApiError::unconfirmed() } else { Refusal::Stopped.into() }
    }

    /// No request under `/v1` gets to its handler before the world has started.
    fn running(&self) -> Result<Arc<Running>, ApiError> {
        self.running.read().unwrap_or_else(PoisonError::into_inner).clone().ok_or_else(|| self.interruption())
    }

    fn engine(&self) -> Result<Engine, ApiError> {
        self.running().map(|running| running.engine.clone())
    }

    fn body_bytes_max(&self) -> usize {
        self.settings.world.rules.limits.message_bytes.saturating_mul(JSON_GROWTH).max(BODY_BYTES_LEAST)
    }

    fn depth_max(&self) -> usize {
        self.settings.world.rules.limits.message_depth
    }

    /// The engine's answer, unless the world ends without one.
    async fn answer<T>(&self, question: impl Future<Output = Result<T, Refusal>>) -> Result<T, ApiError> {
        tokio::select! {
            biased;
            answer = question => match answer {
                Err(Refusal::Stopped) => Err(self.interruption()),
                answer => Ok(answer?),
            },
            () = self.reach(Phase::Ended) => Err(self.interruption()),
        }
    }

    /// Like [`Self::answer`], for a query that is answered between two ticks and has no timeout of its own.
    async fn look<T>(&self, look: impl Future<Output = Result<T, Refusal>>) -> Result<T, ApiError> {
        let stopped = async {
            while !self.engine().is_ok_and(|engine| engine.status().at_breakpoint) {
                tokio::time::sleep(STOP_CHECK_PERIOD).await;
            }
        };
        tokio::select! {
            biased;
            answer = tokio::time::timeout(request::TIMEOUT_MAX, self.answer(look)) => {
                answer.unwrap_or(Err(Refusal::Busy.into()))
            }
            () = stopped => Err(probes::at_breakpoint()),
        }
    }
}
