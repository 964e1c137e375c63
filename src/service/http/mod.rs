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

use std::sync::{Arc, OnceLock};
use std::time::Duration;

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
}

/// The parts of the service that exist only once the world has started.
pub struct Running {
    pub engine: Engine,
    pub registry: Registry,
    pub reloader: Arc<Reloader>,
    pub keyring: Keyring,
    pub images: ImageReader,
}

/// What all requests share.
pub struct Service {
    running: OnceLock<Running>,
    settings: Settings,
    access: Access,
    connections: Arc<Connections>,
    metrics: Metrics,
    players: stream::PlayerLimits,
    tiles_version: TilesVersion,
    debug: DebugSlot,
    phase: watch::Sender<Phase>,
}

impl Service {
    pub fn new(access: Access, settings: Settings) -> Self {
        let (metrics, phase) = (Metrics::new().expect("the names are valid"), watch::Sender::new(Phase::Starting));
        let connections = Arc::new(Connections::new(listener::room_for(settings.server.connections)));
        let (players, tiles_version) = (stream::PlayerLimits::default(), TilesVersion::default());
        Self {
            running: OnceLock::new(),
            settings,
            access,
            connections,
            metrics,
            players,
            tiles_version,
            debug: DebugSlot::default(),
            phase,
        }
    }

    /// The admin token, if the service has made it and so has to show it.
    pub fn generated_token(&self) -> Option<&str> {
        if let Access::GeneratedToken(token) = &self.access { Some(token) } else { None }
    }

    pub fn open(&self, running: Running) {
        self.running.get_or_init(|| running);
        self.enter(Phase::Ready);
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

    async fn reach(&self, phase: Phase) {
        drop(self.phase.subscribe().wait_for(|now| *now >= phase).await);
    }

    async fn started(&self) -> Result<(), ApiError> {
        tokio::time::timeout(request::TIMEOUT_MAX, self.reach(Phase::Ready)).await.map_err(|_| probes::starting())
    }

    /// No request under `/v1` gets to its handler before the world has started.
    fn running(&self) -> Result<&Running, ApiError> {
        self.running.get().ok_or_else(|| Refusal::Stopped.into())
    }

    fn engine(&self) -> Result<&Engine, ApiError> {
        self.running().map(|running| &running.engine)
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
            answer = question => Ok(answer?),
            () = self.reach(Phase::Ended) => Err(Refusal::Stopped.into()),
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
