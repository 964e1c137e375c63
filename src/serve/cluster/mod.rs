//! The bridge between a world and NATS, on a thread of its own. The world never waits for it.
//!
//! It keeps nothing that must last: the world's links have the packets and their numbers. So after any trouble it
//! tells the world that all others are down, drops its connection, and starts over.

mod connection;
mod lease;
mod meters;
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

use greenroom_engine::{Engine, Ledger};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use self::connection::{Connection, Names, Trouble};
use self::meters::Meters;
use self::peers::{Peers, Subscriptions};
use crate::Error;
use crate::settings::ClusterSettings;
use crate::start::Started;

const RETRY_PAUSE: Duration = Duration::from_millis(250);
const GOODBYE_WAIT: Duration = Duration::from_secs(1);

pub fn random() -> Result<u64, Error> {
    getrandom::u64().map_err(|cause| Error::system("draw a random number")(io::Error::other(cause.to_string())))
}

/// A world's place in a cluster.
pub struct Membership {
    leave: oneshot::Sender<()>,
    has_left: oneshot::Receiver<Result<(), Error>>,
}

impl Membership {
    /// Before the first tick. It returns when the world has its name, or NATS has turned out to be away.
    pub async fn begin(
        settings: ClusterSettings,
        name: &str,
        data: Option<&Path>,
        started: &Started,
    ) -> Result<Self, Error> {
        connection::check_files(&settings)?;
        let meters = Meters::new(&started.registry).map_err(io::Error::other);
        let ((leave, is_leaving), (report, has_left)) = (oneshot::channel(), oneshot::channel());
        let (ready, is_ready) = oneshot::channel();
        let (ledger, process) = (started.engine.ledger(), random()?);
        let at_start = ledger.borrow().clone();
        let bridge = Bridge {
            names: Names::new(&settings.name),
            name: name.into(),
            data: data.map(Path::to_owned).unwrap_or_default(),
            peers: RefCell::new(Peers::new(Engine::clone(&started.engine), &at_start, process)),
            engine: Engine::clone(&started.engine),
            meters: meters.map_err(Error::system("register the cluster's metrics"))?,
            ready: Cell::new(Some(ready)),
            settings,
            process,
            ledger,
            at_start,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let thread = std::thread::Builder::new().name("bridge".into());
        runtime
            .and_then(|runtime| thread.spawn(move || drop(report.send(runtime.block_on(bridge.run(is_leaving))))))
            .map_err(Error::system("start the cluster's thread"))?;
        match is_ready.await {
            Ok(()) => Ok(Self { leave, has_left }),
            Err(_) => Err(has_left.await.ok().and_then(Result::err).unwrap_or(Error::Crashed)),
        }
    }

    /// After the last tick. It fails if the world was halted because another process has its name, or its
    /// data folder is an older copy.
    pub async fn end(self) -> Result<(), Error> {
        drop(self.leave);
        self.has_left.await.unwrap_or(Err(Error::Crashed))
    }
}

struct Bridge {
    settings: ClusterSettings,
    names: Names,
    /// The world's.
    name: String,
    /// Its data folder, for messages.
    data: PathBuf,
    /// Tells this process from any other that runs the same world.
    process: u64,
    engine: Engine,
    /// Each clone takes what has come since the start as a change.
    ledger: watch::Receiver<Arc<Ledger>>,
    at_start: Arc<Ledger>,
    peers: RefCell<Peers>,
    meters: Meters,
    /// Lets the start go on.
    ready: Cell<Option<oneshot::Sender<()>>>,
}

impl Bridge {
    fn ledger(&self) -> Arc<Ledger> {
        self.ledger.borrow().clone()
    }

    /// 0 for a world that has yet to join.
    fn life(&self) -> u32 {
        self.ledger.borrow().tags.last().copied().unwrap_or(0)
    }

    async fn run(self, is_leaving: oneshot::Receiver<()>) -> Result<(), Error> {
        let mut claimed = None;
        let outcome = tokio::select! {
            refusal = self.stay_connected(&mut claimed) => {
                self.engine.halt();
                Err(refusal)
            }
            () = self.keep_meters() => Ok(()),
            _ = is_leaving => Ok(()),
        };
        if let Some(connection) = claimed {
            let goodbye = async { self.say_goodbye(&connection).await.and(self.give_up_name(&connection).await) };
            // Otherwise the others find out by themselves.
            drop(timeout(GOODBYE_WAIT, goodbye).await);
        }
        outcome
    }

    /// It ends only if the world must not go on. `claimed` is the connection on which it has its name.
    async fn stay_connected(&self, claimed: &mut Option<Connection>) -> Error {
        let mut last_problem = None;
        loop {
            let Err(trouble) = self.session(claimed).await;
            self.meters.connected.set(0);
            self.peers.borrow_mut().lose_all();
            let ready = self.ready.take();
            let problem = match trouble {
                Trouble::NameTaken => {
                    return Error::at("world.name", format!("{:?} is already running in this cluster", self.name));
                }
                Trouble::RolledBack(missing) => return self.refuse_old_copy(&missing),
                Trouble::Refused(problem) if ready.is_some() => return Error::at("cluster.url", problem),
                Trouble::Refused(problem) | Trouble::Away(problem) => problem,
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

    async fn session(&self, claimed: &mut Option<Connection>) -> Result<Infallible, Trouble> {
        let (client, incidents) = connection::connect(&self.settings, &self.name).await?;
        let work = async {
            let hellos = client.subscribe(self.names.hellos()).await?;
            let receipts = client.subscribe(self.names.receipts(&self.name)).await?;
            self.probe_permissions(&client).await?;
            let connection = Connection::open(client.clone(), &self.names, self.settings.replicas).await?;
            let revision = self.claim_name(&connection).await?;
            let questions = client.subscribe(self.names.questions(&self.name)).await?;
            let inbox = self.open_inbox(&connection).await?;
            *claimed = Some(connection.clone());
            self.meters.connected.set(1);
            tracing::info!("joined the cluster {:?} as {:?}", self.settings.name, self.name);
            self.ready.take().into_iter().for_each(|ready| ready.send(()).unwrap_or_default());
            let talk = async {
                // Only its first tick settles who the world is.
                drop(self.ledger.clone().changed().await);
                tokio::select! {
                    trouble = self.keep_in_touch(&connection, Subscriptions { questions, hellos, receipts }) => trouble,
                    trouble = self.receive(&connection, inbox) => trouble,
                    trouble = self.send(&connection) => trouble,
                }
            };
            tokio::select! {
                trouble = self.keep_name(&connection, revision) => trouble,
                trouble = talk => trouble,
            }
        };
        tokio::select! {
            biased;
            trouble = self.await_incident(&client, incidents) => Err(trouble),
            trouble = work => trouble,
        }
    }
}
