//! `greenroom serve`: a world in real time, behind HTTP.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use greenroom_engine::{Ending, Engine, KeyPrefix, Pace};
use prometheus::Registry;
use tokio::signal::unix::{Signal, SignalKind};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::Error;
use crate::outbound::{self, Dispatcher, Timing};
use crate::process::signals::{self, StopSignals};
use crate::process::{logging, terminal};
use crate::project::folder::Folder;
use crate::project::launch::{Launch, Sources, begin_log};
use crate::project::settings::ClusterSettings;
use crate::service::cluster::{self, Membership};
use crate::service::http::{self, ImageReader, Keyring, Leadership, Phase, Running, Service};
use crate::service::reload::Reloader;
use crate::service::standby::{self, Lead, Outcome, Resignation, Standby, Term};
use crate::service::{systemd, watch};

/// How long clients have to be told that the service is stopping.
const GOODBYE_WAIT: Duration = Duration::from_millis(1000);

pub async fn serve(launch: Launch, watches: bool) -> Result<u8, Error> {
    if watches && launch.world.is_none() {
        let advice = "the built-in village cannot change; name a folder, as in `greenroom serve WORLD --watch`";
        return Err(Error::at("--watch", advice));
    }
    let (folder, sources) = launch.read()?;
    terminal::start_spooling().map_err(Error::system("start writing the output and the log"))?;
    let stop_signals = StopSignals::listen()?;
    let hangups = Arc::new(Mutex::new(signals::listen(SignalKind::hangup())?));
    let (listener, access) = http::bind(&sources.settings.server)?;
    let address = listener.local_addr().map_err(Error::system("tell which port was bound"))?;

    // The probes answer from here on, however long a recovery takes.
    let service = Arc::new(Service::new(access, sources.settings.clone()));
    http::serve(listener, service.clone()).map_err(Error::system("start the HTTP server"))?;
    let announcer = Arc::new(Announcer { service: service.clone(), address, once: std::sync::Once::new() });
    let mut host = Host { service, announcer, stop_signals, hangups, watches };
    let outcome = match sources.settings.cluster.clone().filter(|cluster| cluster.standby) {
        Some(cluster) => host.serve_with_standby(launch, sources, cluster).await,
        None => host.serve_alone(launch, &folder, sources).await,
    };
    if host.service.phase() != Phase::Starting {
        host.service.enter(Phase::Ended);
        tokio::select! {
            _ = tokio::time::timeout(GOODBYE_WAIT, host.service.drained()) => {}
            _ = host.stop_signals.next() => {}
        }
    }
    outcome
}

/// Tells whoever started the process that it answers requests.
struct Announcer {
    service: Arc<Service>,
    address: SocketAddr,
    once: std::sync::Once,
}

impl Announcer {
    fn announce(&self) {
        self.once.call_once(|| {
            let (service, address) = (self.service.clone(), self.address);
            tokio::spawn(systemd::feed_watchdog(move || service.overdue()));
            systemd::notify("READY=1");
            if let Some(token) = self.service.generated_token() {
                let why = "this system cannot name a connection's user, so /v1 needs an admin token";
                tracing::info!(target: logging::ALWAYS, "{why}; the console is at http://{address}/#token={token}");
            }
            tracing::info!(target: logging::ALWAYS, "listening on http://{address}");
        });
    }
}

/// What lasts as long as the process. With a standby, that can be longer than one engine.
struct Host {
    service: Arc<Service>,
    announcer: Arc<Announcer>,
    stop_signals: StopSignals,
    hangups: Arc<Mutex<Signal>>,
    watches: bool,
}

/// An engine that is ready for its first tick in this process.
struct Served {
    engine: Engine,
    registry: Registry,
    launch: Launch,
    sources: Sources,
    key_prefix: KeyPrefix,
    term: Option<Arc<Term>>,
}

/// Draws what must differ each time that a world begins to run.
fn with_random_parts(launch: &Launch, sources: &Sources) -> Result<(Launch, KeyPrefix), Error> {
    let (settings, key_prefix) = (&sources.settings, outbound::random_key_prefix()?);
    let cluster_tag = settings.cluster.as_ref().map(|_| cluster::random().map(|bits| bits as u32)).transpose()?;
    Ok((Launch { cluster_tag, services: settings.service_setup(Some(key_prefix)), ..launch.clone() }, key_prefix))
}

impl Host {
    async fn serve_alone(&mut self, launch: Launch, folder: &Folder, sources: Sources) -> Result<u8, Error> {
        let (launch, key_prefix) = with_random_parts(&launch, &sources)?;
        let started = launch.start(folder, sources.clone())?;
        launch.data.as_deref().map(standby::note_running_alone).transpose()?;
        let (engine, registry) = (Engine::clone(&started.engine), started.registry.clone());
        let served = Served { engine, registry, launch, sources, key_prefix, term: None };
        let mut tasks = JoinSet::new();
        let outcome = self.run_world(served, &mut tasks).await?;
        self.stop_signals.close(&started.engine, outcome).await
    }

    /// Follows and leads in turn, until a signal or the world itself ends the process.
    async fn serve_with_standby(
        &mut self,
        launch: Launch,
        sources: Sources,
        cluster: ClusterSettings,
    ) -> Result<u8, Error> {
        begin_log(sources.settings.log);
        let mut standby = Standby::start(cluster, &launch, &sources, self.service.clone(), self.announcer.address)?;
        let announcer = self.announcer.clone();
        tokio::spawn(async move {
            announcer.service.reach(Phase::Standby).await;
            announcer.announce();
        });
        loop {
            let (launch, key_prefix) = with_random_parts(&launch, &sources)?;
            let Lead { engine, registry, sources, term } = tokio::select! {
                _ = self.stop_signals.next() => return Ok(0),
                never = ignore_hangups(&self.hangups) => match never {},
                outcome = standby.wait_to_lead(launch.clone()) => match outcome? {
                    Outcome::Lead(lead) => *lead,
                    Outcome::WorldStopped(status) => return Ok(status),
                },
            };
            let mut tasks = JoinSet::new();
            tasks.spawn(standby::supervise(term.clone(), engine.clone(), self.service.clone()));
            let served =
                Served { engine: engine.clone(), registry, launch, sources, key_prefix, term: Some(term.clone()) };
            let mut outcome = self.run_world(served, &mut tasks).await?;
            let has_signal = self.stop_signals.status().is_some();
            if !term.is_over() {
                let resignation = match outcome {
                    Ok(status) if !has_signal => Resignation::WorldStopped(status),
                    _ => Resignation::HandOver,
                };
                term.resign_with_next_record(resignation);
                outcome = self.stop_signals.close(&engine, outcome).await;
            }
            if term.has_resigned() || self.stop_signals.status().is_some() || matches!(outcome, Err(Error::Crashed)) {
                // The exit frees a large world much faster than its actors can.
                std::mem::forget(engine);
                return outcome;
            }
            term.end("it could not write its last record");
            tasks.shutdown().await;
            standby.step_down(engine).await;
        }
    }

    /// Serves the world until it ends or halts, and gives the outcome of that. The outer error is one from before the
    /// first tick. What must run beside the world is added to `tasks`.
    async fn run_world(&mut self, served: Served, tasks: &mut JoinSet<()>) -> Result<Result<u8, Error>, Error> {
        let Served { engine, registry, launch, sources, key_prefix, term } = served;
        let (settings, data) = (&sources.settings, launch.data.as_deref());
        if let Some(dispatcher) = Dispatcher::start(&settings.services, &registry, key_prefix, Timing::Simulated)? {
            tasks.spawn(outbound::follow_in_real_time(engine.clone(), dispatcher));
        }
        let membership = match settings.cluster.clone() {
            Some(cluster) => {
                let (name, term) = (&settings.world.rules.name, term.as_ref().map(|term| term.number));
                Some(Membership::begin(cluster, name, data, (&engine, &registry), term).await?)
            }
            None => None,
        };
        if data.is_none() {
            tracing::info!("nothing is kept when this process ends; give --data DIR to keep the world");
        }
        if !settings.measures_kinds {
            engine.stop_measuring().await.map_err(|_| Error::Crashed)?;
        }
        let keyring = match &term {
            Some(term) => term.keyring.clone(),
            None => Arc::new(Keyring::open(data).map_err(Error::system("make a key for sessions"))?),
        };
        let running = Running {
            engine: engine.clone(),
            registry,
            keyring,
            images: ImageReader::new(launch.clone()),
            reloader: Arc::new(Reloader::new(engine, launch, sources)),
            leadership: term.clone().map(|term| term as Arc<dyn Leadership>),
        };
        let mut outcome = self.run_service(running, tasks).await;
        if term.is_some_and(|term| term.is_over()) && self.stop_signals.status().is_none() {
            self.service.stand_by(None);
        } else {
            self.service.enter(Phase::Ended);
        }
        if let Some(membership) = membership {
            outcome = membership.end().await.and(outcome);
        }
        Ok(outcome)
    }

    async fn run_service(&mut self, running: Running, tasks: &mut JoinSet<()>) -> Result<u8, Error> {
        let (engine, reloader, service) = (running.engine.clone(), running.reloader.clone(), &self.service);
        let has_standby = running.leadership.is_some();
        engine.remember_mail().await.map_err(|_| Error::Crashed)?;
        // The director's `init` runs in the first tick, and the service is not ready unless that succeeds.
        let first =
            self.stop_signals.run(&engine, Pace::Fast { ticks: Some(1) }, || service.enter(Phase::Stopping)).await?;
        if !matches!(first, Ending::Finished) || self.stop_signals.status().is_some() {
            return status_of(first);
        }

        service.open(running);
        tasks.spawn(reload_on(self.hangups.clone(), reloader.clone()));
        if self.watches {
            tasks.spawn(watch::watch(reloader));
        }
        self.announcer.announce();

        let on_signal = || {
            service.enter(Phase::Stopping);
            tracing::info!("stopping");
        };
        let ending = self.stop_signals.run(&engine, Pace::RealTime, on_signal).await;
        // A leader that is halted with no signal goes on as a follower.
        if !has_standby || self.stop_signals.status().is_some() {
            systemd::notify("STOPPING=1");
        }
        status_of(ending?)
    }
}

fn status_of(ending: Ending) -> Result<u8, Error> {
    match ending {
        Ending::Finished | Ending::Halted => Ok(0),
        Ending::Stopped(status) => Ok(status),
        Ending::DirectorFailed => Err(Error::DirectorFailed),
        Ending::Crashed => Err(Error::Crashed),
    }
}

async fn reload_on(hangups: Arc<Mutex<Signal>>, reloader: Arc<Reloader>) {
    let mut hangups = hangups.lock().await;
    while hangups.recv().await.is_some() {
        // The engine logs the outcome.
        let _ = reloader.reload(false).await;
    }
}

/// For a process that does not lead. A signal that was kept until its takeover could undo a later reload.
async fn ignore_hangups(hangups: &Mutex<Signal>) -> Infallible {
    let mut hangups = hangups.lock().await;
    while hangups.recv().await.is_some() {
        tracing::info!("SIGHUP is ignored, since only the leader reloads");
    }
    std::future::pending().await
}
