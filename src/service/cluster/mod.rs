//! The bridge between a world and NATS, on a thread of its own. The world never waits for it.
//!
//! The bridge has no durable state: the world's links have the packets and their numbers. So after any trouble it
//! tells the world that all others are down, drops its connection, and starts over.

pub mod connection;
mod lease;
mod metrics;
mod peers;
mod permissions;
mod receiving;
mod rollback;
mod sending;

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use greenroom_engine::{ClusterStatus, Engine};
use prometheus::Registry;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use self::connection::{Connection, ConnectionError, Names};
use self::metrics::Metrics;
use self::peers::{Peers, Subscriptions};
use crate::Error;
use crate::project::settings::ClusterSettings;

const RETRY_PAUSE: Duration = Duration::from_millis(250);
const GOODBYE_WAIT: Duration = Duration::from_secs(1);

pub fn random() -> Result<u64, Error> {
    getrandom::u64().map_err(|cause| Error::system("draw a random number")(io::Error::other(cause.to_string())))
}

/// A handle on the bridge's thread, for as long as the world is in the cluster.
pub struct Membership {
    leave: oneshot::Sender<()>,
    has_left: oneshot::Receiver<Result<(), Error>>,
}

impl Membership {
    /// Call before the first tick. Returns when the world holds the lease on its name, or NATS has proved unreachable.
    /// A standby's leader gives its `term`, and does not wait: the journal's stream has made it the world's one process.
    pub async fn begin(
        settings: ClusterSettings,
        name: &str,
        data: Option<&Path>,
        (engine, registry): (&Engine, &Registry),
        term: Option<u64>,
    ) -> Result<Self, Error> {
        connection::check_files(&settings)?;
        let metrics = Metrics::new(registry).map_err(io::Error::other);
        let ((leave, is_leaving), (report, has_left)) = (oneshot::channel(), oneshot::channel());
        let (ready, is_ready) = oneshot::channel();
        let (cluster_status, process) = (engine.cluster_status(), random()?);
        let at_start = cluster_status.borrow().clone();
        let bridge = Bridge {
            names: Names::new(&settings.name),
            name: name.into(),
            data: data.map(Path::to_owned).unwrap_or_default(),
            peers: RefCell::new(Peers::new(engine.clone(), &at_start, process)),
            engine: engine.clone(),
            metrics: metrics.map_err(Error::system("register the cluster's metrics"))?,
            ready: Cell::new(Some(ready)),
            settings,
            process,
            term,
            cluster_status,
            at_start,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let thread = std::thread::Builder::new().name("bridge".into());
        runtime
            .and_then(|runtime| thread.spawn(move || drop(report.send(runtime.block_on(bridge.run(is_leaving))))))
            .map_err(Error::system("start the cluster's thread"))?;
        match if term.is_some() { Ok(()) } else { is_ready.await } {
            Ok(()) => Ok(Self { leave, has_left }),
            Err(_) => Err(has_left.await.ok().and_then(Result::err).unwrap_or(Error::Crashed)),
        }
    }

    /// Call after the last tick. Fails if the world was halted because another process has its name, or because its
    /// data folder is an older copy.
    pub async fn end(self) -> Result<(), Error> {
        drop(self.leave);
        self.has_left.await.unwrap_or(Err(Error::Crashed))
    }
}

struct Bridge {
    settings: ClusterSettings,
    names: Names,
    /// The world's name.
    name: String,
    /// The world's data folder, for messages.
    data: PathBuf,
    /// Tells this process from any other that runs the same world.
    process: u64,
    term: Option<u64>,
    engine: Engine,
    /// Never marked as seen, so a clone treats every update since start-up as a change.
    cluster_status: watch::Receiver<Arc<ClusterStatus>>,
    at_start: Arc<ClusterStatus>,
    peers: RefCell<Peers>,
    metrics: Metrics,
    /// Signals that start-up may continue.
    ready: Cell<Option<oneshot::Sender<()>>>,
}

impl Bridge {
    fn cluster_status(&self) -> Arc<ClusterStatus> {
        self.cluster_status.borrow().clone()
    }

    /// The world's incarnation, or 0 if it has not joined the cluster yet.
    fn incarnation(&self) -> u32 {
        self.cluster_status.borrow().tags.last().copied().unwrap_or(0)
    }

    async fn run(self, is_leaving: oneshot::Receiver<()>) -> Result<(), Error> {
        let mut claimed = None;
        let outcome = tokio::select! {
            refusal = self.stay_connected(&mut claimed) => {
                self.engine.halt();
                Err(refusal)
            }
            () = self.update_metrics() => Ok(()),
            _ = is_leaving => Ok(()),
        };
        if let Some(connection) = claimed {
            let goodbye = async { self.say_goodbye(&connection).await.and(self.release_lease(&connection).await) };
            // If the goodbye is lost, the peers notice when this world's heartbeats stop.
            drop(timeout(GOODBYE_WAIT, goodbye).await);
        }
        outcome
    }

    /// Connects and reconnects, and returns only if the world must halt. `claimed` is the connection that holds the
    /// lease.
    async fn stay_connected(&self, claimed: &mut Option<Connection>) -> Error {
        let mut last_problem = None;
        loop {
            let Err(error) = self.session(claimed).await;
            self.metrics.connected.set(0);
            self.peers.borrow_mut().lose_all();
            let ready = self.ready.take();
            let problem = match error {
                ConnectionError::NameTaken => {
                    return Error::at("world.name", format!("{:?} is already running in this cluster", self.name));
                }
                ConnectionError::RolledBack(missing) => return self.refuse_old_copy(&missing),
                ConnectionError::Refused(problem) if ready.is_some() => return Error::at("cluster.url", problem),
                ConnectionError::Refused(problem) | ConnectionError::Away(problem) => problem,
            };
            if claimed.take().is_some() || last_problem.as_ref() != Some(&problem) {
                tracing::warn!("the world is cut off from its cluster, and keeps trying: {problem}");
            }
            last_problem = Some(problem);
            ready.into_iter().for_each(|ready| ready.send(()).unwrap_or_default());
            sleep(RETRY_PAUSE).await;
        }
    }

    fn refuse_old_copy(&self, missing: &str) -> Error {
        let checkpoints = self.data.join("checkpoints");
        let problem = format!(
            "it is an older copy of this world's data folder: it lacks {missing}. Start from the latest copy. \
            To go on from this one, give --load the newest file in {} and --data a new folder",
            checkpoints.display()
        );
        Error::at(self.data.display(), problem)
    }

    async fn session(&self, claimed: &mut Option<Connection>) -> Result<Infallible, ConnectionError> {
        let (client, connection_events) = connection::connect(&self.settings, &self.name).await?;
        let work = async {
            let hellos = client.subscribe(self.names.hellos()).await?;
            let receipts = client.subscribe(self.names.receipts(&self.name)).await?;
            self.probe_permissions(&client).await?;
            let connection = Connection::open(client.clone(), &self.names, &self.settings).await?;
            let revision = self.acquire_lease(&connection).await?;
            let questions = client.subscribe(self.names.questions(&self.name)).await?;
            let inbox = self.open_inbox(&connection).await?;
            *claimed = Some(connection.clone());
            self.metrics.connected.set(1);
            tracing::info!("joined the cluster {:?} as {:?}", self.settings.name, self.name);
            self.ready.take().into_iter().for_each(|ready| ready.send(()).unwrap_or_default());
            let talk = async {
                // The world's incarnation is decided in its first tick.
                drop(self.cluster_status.clone().changed().await);
                tokio::select! {
                    error = self.exchange_heartbeats(&connection, Subscriptions { questions, hellos, receipts }) => {
                        error
                    }
                    error = self.receive(&connection, inbox) => error,
                    error = self.send(&connection) => error,
                }
            };
            tokio::select! {
                error = self.renew_lease(&connection, revision) => error,
                error = talk => error,
            }
        };
        tokio::select! {
            biased;
            error = self.wait_for_failure(&client, connection_events) => Err(error),
            error = work => error,
        }
    }
}
