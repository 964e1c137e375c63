//! The HTTP service. No request waits without a bound, and none can slow a tick.

mod access;
mod actors;
mod json;
mod problem;
mod request;
mod routes;
mod saves;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use actix_web::dev::Server;
use actix_web::{App, HttpServer, web};
use greenroom_engine::{Engine, Limits, Refusal};
use prometheus::Registry;
use tokio::sync::watch;

use self::access::Access;
pub use self::access::bind;
use self::problem::Problem;
use crate::reload::Reloader;

/// Handlers mostly wait for the engine, which needs the cores.
const WORKERS: usize = 2;
/// How long answers that are under way have to leave, once the world has ended.
const DRAIN_SECONDS: u64 = 1;
/// JSON may be this many times the size of the payload that it stands for.
const JSON_GROWTH: usize = 4;
const BODY_BYTES_LEAST: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Ready,
    /// The last tick is running.
    Stopping,
    Ended,
}

/// What all requests share.
pub struct Service {
    engine: Engine,
    registry: Registry,
    reloader: Arc<Reloader>,
    access: Access,
    body_bytes_max: usize,
    body_depth_max: usize,
    phase: watch::Sender<Phase>,
}

impl Service {
    pub fn new(engine: Engine, registry: Registry, reloader: Arc<Reloader>, access: Access, limits: &Limits) -> Self {
        Self {
            engine,
            registry,
            reloader,
            access,
            body_bytes_max: limits.message_bytes.saturating_mul(JSON_GROWTH).max(BODY_BYTES_LEAST),
            body_depth_max: limits.message_depth,
            phase: watch::Sender::new(Phase::Ready),
        }
    }

    pub fn enter(&self, phase: Phase) {
        self.phase.send_replace(phase);
    }

    /// The engine's answer, unless the world ends without one.
    async fn answer<T>(&self, question: impl Future<Output = Result<T, Refusal>>) -> Result<T, Problem> {
        let mut phase = self.phase.subscribe();
        tokio::select! {
            biased;
            answer = question => Ok(answer?),
            _ = phase.wait_for(|phase| *phase == Phase::Ended) => Err(Refusal::Stopped.into()),
        }
    }
}

pub fn server(listener: TcpListener, service: Arc<Service>) -> io::Result<Server> {
    let service = web::Data::from(service);
    let server = HttpServer::new(move || App::new().app_data(service.clone()).configure(routes::configure));
    Ok(server
        .workers(WORKERS)
        .tcp_nodelay(true)
        .disable_signals()
        .shutdown_timeout(DRAIN_SECONDS)
        .listen(listener)?
        .run())
}
