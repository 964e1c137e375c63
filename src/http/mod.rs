//! The HTTP service. No request waits without a bound, and none can slow a tick.

mod access;
mod actors;
mod connections;
mod fields;
mod json;
mod keyring;
mod listener;
mod map;
mod meters;
mod openapi;
mod pages;
mod peer;
mod probes;
mod problem;
mod reports;
mod request;
mod response;
mod roster;
mod routes;
mod saves;
mod sessions;
mod shapes;
mod socket;
mod stream;
mod world;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use greenroom_engine::{Engine, Refusal};
use prometheus::Registry;
use tokio::sync::watch;

use self::access::Access;
pub use self::access::bind;
use self::connections::Connections;
pub use self::keyring::Keyring;
pub use self::listener::serve;
use self::meters::Meters;
use self::problem::Problem;
use crate::reload::Reloader;
use crate::settings::Settings;

/// JSON may be this many times the size of the payload that it stands for.
const JSON_GROWTH: usize = 4;
const BODY_BYTES_LEAST: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    /// The world is being recovered, or has yet to run its first tick.
    Starting,
    Ready,
    /// The last tick is running.
    Stopping,
    Ended,
}

/// What there is once the world has started.
pub struct Running {
    pub engine: Engine,
    pub registry: Registry,
    pub reloader: Arc<Reloader>,
    pub keyring: Keyring,
}

/// What all requests share.
pub struct Service {
    running: OnceLock<Running>,
    settings: Settings,
    access: Access,
    connections: Arc<Connections>,
    meters: Meters,
    players: stream::Players,
    phase: watch::Sender<Phase>,
}

impl Service {
    pub fn new(access: Access, settings: Settings) -> Self {
        let (meters, phase) = (Meters::new().expect("the names are valid"), watch::Sender::new(Phase::Starting));
        let connections = Arc::new(Connections::new(listener::room_for(settings.server.connections)));
        let players = stream::Players::default();
        Self { running: OnceLock::new(), settings, access, connections, meters, players, phase }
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
        while self.meters.connections.get() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    async fn reach(&self, phase: Phase) {
        drop(self.phase.subscribe().wait_for(|now| *now >= phase).await);
    }

    async fn started(&self) -> Result<(), Problem> {
        tokio::time::timeout(request::TIMEOUT_MAX, self.reach(Phase::Ready)).await.map_err(|_| probes::starting())
    }

    /// No request under `/v1` gets to its handler before the world has started.
    fn running(&self) -> Result<&Running, Problem> {
        self.running.get().ok_or_else(|| Refusal::Stopped.into())
    }

    fn engine(&self) -> Result<&Engine, Problem> {
        self.running().map(|running| &running.engine)
    }

    fn body_bytes_max(&self) -> usize {
        self.settings.world.rules.limits.message_bytes.saturating_mul(JSON_GROWTH).max(BODY_BYTES_LEAST)
    }

    fn depth_max(&self) -> usize {
        self.settings.world.rules.limits.message_depth
    }

    /// The engine's answer, unless the world ends without one.
    async fn answer<T>(&self, question: impl Future<Output = Result<T, Refusal>>) -> Result<T, Problem> {
        tokio::select! {
            biased;
            answer = question => Ok(answer?),
            () = self.reach(Phase::Ended) => Err(Refusal::Stopped.into()),
        }
    }

    /// The same for what is read between two ticks, which has no timeout of its own.
    async fn look<T>(&self, look: impl Future<Output = Result<T, Refusal>>) -> Result<T, Problem> {
        tokio::time::timeout(request::TIMEOUT_MAX, self.answer(look)).await.unwrap_or(Err(Refusal::Busy.into()))
    }
}
