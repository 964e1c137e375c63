//! Several processes keep one world: one leads, and the others follow its journal through a JetStream stream.
//!
//! JetStream does the replication and the consensus. A process becomes the leader by adding a message to the stream,
//! and every message is stored only if the stream still ends where its writer thinks. So once a successor has written,
//! the old leader can write nothing, and so acknowledge nothing. Clocks decide only when a follower tries.
//! docs/internals/standby.md has the whole design.
//!
//! | module | contains |
//! |---|---|
//! | `message` | the stream's messages |
//! | `past` | the terms, scripts and limits that a history has had |
//! | `link`, `bucket`, `presence` | the connection with its stream, the object store, and the processes' announcements |
//! | `folder`, `attachments` | the data folder, and its session key and named saves |
//! | `lookout`, `plan` | whether the leader is alive, and what a process that starts should do |
//! | `following` | a follower |
//! | `leading`, `scripts` | becoming the leader, and with which scripts |
//! | `term` | a leader's writes |

mod attachments;
mod bucket;
mod folder;
mod following;
mod leading;
mod link;
mod lookout;
mod message;
mod metrics;
mod past;
mod plan;
mod presence;
mod scripts;
mod term;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use greenroom_engine::{Engine, FolderHistory, Scripts, was_recovery_interrupted};
use prometheus::Registry;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use self::attachments::Saves;
pub use self::folder::note_running_alone;
use self::folder::{Folder, Holding};
use self::link::{End, Link};
use self::lookout::{LOOK_PERIOD, Lookout};
use self::message::Object;
pub use self::message::Resignation;
use self::metrics::Metrics;
use self::plan::{Leader, Plan, Situation, plan};
use self::presence::{Presence, Role};
use self::scripts::ScriptChoice;
pub use self::term::Term;
use super::cluster::connection::{ConnectionError, check_files};
use super::cluster::random;
use super::http::{Leadership, Phase, Service};
use crate::Error;
use crate::project::launch::{Launch, Sources};
use crate::project::settings::ClusterSettings;

/// A follower takes over once the stream has been readable, and has not grown, for this long.
const SILENCE: Duration = Duration::from_secs(3);
/// A leader serves requests for this long after it sent a message that NATS confirmed. It is shorter than [`SILENCE`],
/// so a leader stops being ready before its successor starts. No acknowledgement depends on it.
const LEASE: Duration = Duration::from_millis(2500);
/// A process hears the others' announcements for this long before it acts.
const FIRST_LISTENING: Duration = Duration::from_millis(450);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// The pause grows to this while attempts keep failing, since each may load the whole world.
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(2);
const SUPERVISION_PERIOD: Duration = Duration::from_millis(25);
/// Compiling scripts takes as much stack as a process's first thread has.
const STACK_BYTES: usize = 8 << 20;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The leader's heartbeats run on the calling thread, so that thread must never wait for the disk or the engine.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("a panic ends the process")
}

async fn on_large_stack<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    let (reply, outcome) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().name("load".into()).stack_size(STACK_BYTES);
    thread.spawn(move || drop(reply.send(work()))).map_err(Error::system("start a thread"))?;
    outcome.await.map_err(|_| Error::Crashed)
}

/// What a process's tasks and terms share.
struct Shared {
    link: Link,
    presence: Presence,
    folder: Folder,
    metrics: Metrics,
    runtime: Handle,
}

/// Why a process has stopped following, or has not become the leader.
enum Setback {
    /// NATS cannot be used for now.
    Away(String),
    /// The process must start over. The text is empty if the cause has been logged.
    Retry(String),
    Fatal(Error),
    /// The leader's world has called `world.stop` with this status.
    WorldStopped(u8),
}

impl Setback {
    fn retry(cause: impl ToString) -> Self {
        Self::Retry(cause.to_string())
    }
}

impl From<ConnectionError> for Setback {
    fn from(error: ConnectionError) -> Self {
        Self::Away(error.into_text())
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// A world that this process leads, ready for its next tick.
pub struct Lead {
    pub engine: Engine,
    pub registry: Registry,
    /// With the scripts that are on disk now.
    pub sources: Sources,
    pub term: Arc<Term>,
}

pub enum Outcome {
    Lead(Box<Lead>),
    WorldStopped(u8),
}

pub struct Standby {
    shared: Arc<Shared>,
    service: Arc<Service>,
    launch: Launch,
    sources: Sources,
    /// What this process's followers give to clients as the leader's URL.
    address: String,
    scripts: ScriptChoice,
    lookout: Lookout,
    /// The checkpoint from which the running follower started, and those from which the last two that differed did.
    started_from: Option<Object>,
    differed_from: Vec<Object>,
    /// The checkpoint of a base that could not be read from NATS.
    missing_base: Option<Object>,
    /// The process has followed or led, so its settings are right.
    has_worked: bool,
    /// Each problem is logged once.
    last_problem: Option<String>,
    retry_pause: Duration,
}

/// An address that other machines can use, as far as this process can tell.
fn url_of(listening: SocketAddr) -> String {
    match sysinfo::System::host_name().ok().filter(|_| listening.ip().is_unspecified()) {
        Some(host) => format!("http://{host}:{}", listening.port()),
        None => format!("http://{listening}"),
    }
}

impl Standby {
    /// Locks the data folder, and begins to connect.
    pub fn start(
        settings: ClusterSettings,
        launch: &Launch,
        sources: &Sources,
        service: Arc<Service>,
        listening: SocketAddr,
    ) -> Result<Self, Error> {
        check_files(&settings)?;
        let data =
            launch.data.as_ref().ok_or_else(|| Error::at("cluster.standby", "it needs a folder; give --data DIR"))?;
        let address = settings.public_url.clone().unwrap_or_else(|| url_of(listening));
        let metrics = Metrics::new(service.registry(), &sources.settings.world.rules.name).map_err(io::Error::other);
        let shared = Arc::new(Shared {
            link: Link::new(settings, &sources.settings.world.rules.name),
            presence: Presence::new(random()?),
            folder: Folder::open(data)?,
            metrics: metrics.map_err(Error::system("register the standby's metrics"))?,
            runtime: Handle::current(),
        });
        let (connecting, measuring) = (shared.clone(), (shared.clone(), service.clone()));
        tokio::spawn(async move { connecting.link.stay_connected(&connecting.presence).await });
        tokio::spawn(async move { update_metrics(&measuring.0, &measuring.1).await });
        Ok(Self {
            shared,
            service,
            launch: launch.clone(),
            sources: sources.clone(),
            address,
            scripts: ScriptChoice::new(sources.scripts.clone(), sources.settings.world.rules.clone()),
            lookout: Lookout::default(),
            started_from: None,
            differed_from: Vec::new(),
            missing_base: None,
            has_worked: false,
            last_problem: None,
            retry_pause: RETRY_PAUSE,
        })
    }

    /// Follows the leader for as long as there is one. `launch` is for the world that this process will lead.
    pub async fn wait_to_lead(&mut self, launch: Launch) -> Result<Outcome, Error> {
        (self.launch, self.lookout) = (launch, Lookout::default());
        loop {
            let attempt = self.attempt().await;
            if attempt.is_err() {
                self.shared.presence.own.send_modify(|own| own.role = Role::Waiting);
            }
            let pause = match attempt {
                Ok(lead) => {
                    self.note_working();
                    return Ok(Outcome::Lead(Box::new(lead)));
                }
                Err(Setback::WorldStopped(status)) => return Ok(Outcome::WorldStopped(status)),
                Err(Setback::Fatal(error)) => return Err(error),
                Err(Setback::Away(problem)) => {
                    if let Some(refusal) = self.shared.link.take_refusal().filter(|_| !self.has_worked) {
                        return Err(Error::at("cluster.url", refusal));
                    }
                    self.complain(&problem);
                    RETRY_PAUSE
                }
                Err(Setback::Retry(problem)) => {
                    self.complain(&problem);
                    let longer = (self.retry_pause * 2).min(RETRY_PAUSE_MAX);
                    std::mem::replace(&mut self.retry_pause, longer)
                }
            };
            sleep(pause).await;
        }
    }

    /// Call when a term is over and the process goes on. It frees the world, which is then loaded again from NATS.
    pub async fn step_down(&mut self, engine: Engine) {
        self.service.stand_by(None);
        engine.release_folder().await;
        let files = self.read_scripts().await;
        self.scripts.note_term_ended(files);
    }

    /// The scripts on disk, or `None` if they cannot be read.
    fn read_scripts(&self) -> impl Future<Output = Option<Scripts>> + use<> {
        let launch = self.launch.clone();
        blocking(move || launch.read().ok().map(|(_, sources)| sources.scripts))
    }

    fn note_working(&mut self) {
        (self.has_worked, self.last_problem, self.retry_pause) = (true, None, RETRY_PAUSE);
    }

    /// Logs why this process cannot go on for now, and stops requests from waiting for it.
    fn complain(&mut self, problem: &str) {
        if self.service.phase() == Phase::Starting || self.lookout.leader() != Leader::Alive {
            self.service.stand_by(None);
        }
        if !problem.is_empty() && self.last_problem.replace(problem.into()).as_deref() != Some(problem) {
            tracing::warn!("standing by: {problem}");
        }
    }

    fn no_saves(&self) -> Saves {
        Saves::new(self.launch.saves_folder(&self.sources.settings.data))
    }

    async fn look(&mut self) -> Result<End, Setback> {
        let end = self.shared.link.end().await.inspect_err(|_| self.lookout.see_nothing())?;
        self.lookout.see(&end);
        if let Some(status) = self.lookout.stop_status(&end) {
            return Err(Setback::WorldStopped(status));
        }
        let leader = end.header().filter(|last| last.resignation.is_none());
        self.shared.metrics.term.set(end.header().map_or(0, |last| last.progress.term as i64));
        let is_heard = self.shared.presence.leader().is_some();
        match (self.lookout.leader(), leader) {
            (Leader::Alive, Some(leader)) => self.service.stand_by(Some(&leader.address)),
            (Leader::Unknown, Some(leader)) if is_heard => self.service.stand_by(Some(&leader.address)),
            // A process that is about to lead lets requests wait, as any process does that is starting.
            _ if self.service.phase() == Phase::Starting => {}
            _ => self.service.stand_by(None),
        }
        Ok(end)
    }

    /// Reads the folder once no earlier engine of this process has it, and tells the other processes what it has.
    async fn survey_folder(&self) -> Result<Holding, Setback> {
        while FolderHistory::is_in_use(&self.shared.folder.path) {
            sleep(SUPERVISION_PERIOD).await;
        }
        let shared = self.shared.clone();
        let own = blocking(move || shared.folder.create_if_deleted().and_then(|()| shared.folder.holding()));
        let own = own.await.map_err(Setback::retry)?;
        let mut progress = own.progress();
        // A save to start from outranks an empty folder.
        progress.position += u64::from(own == Holding::Nothing && self.launch.load.is_some());
        self.shared.presence.own.send_modify(|peer| (peer.progress, peer.has_led) = (progress, own.has_led()));
        Ok(own)
    }

    async fn attempt(&mut self) -> Result<Lead, Setback> {
        let (own, shared) = (self.survey_folder().await?, self.shared.clone());
        let own_past = shared.folder.past(own);
        if self.service.phase() == Phase::Starting {
            drop(timeout(SILENCE, shared.link.first_attempt()).await);
        }
        loop {
            let end = self.look().await?;
            let checkpoint = end.header().map(|last| &last.base.checkpoint);
            let situation = Situation {
                own,
                own_past: &own_past,
                last: end.header(),
                leader: self.lookout.leader(),
                listened: shared.presence.listened(),
                is_outranked: shared.presence.is_outranked(),
                hears_own_leader: shared.presence.hears_leader_of(own.progress()),
                accepts_loss: self.launch.recovery.accepts_loss,
                was_interrupted: was_recovery_interrupted(&shared.folder.path),
                differs: self.differed_from.iter().filter(|from| Some(*from) == checkpoint).count() >= 2,
                accepts_divergence: self.launch.recovery.accepts_divergence,
                is_base_missing: checkpoint.is_some() && self.missing_base.as_ref() == checkpoint,
            };
            let has_leader = situation.leader == Leader::Alive || shared.presence.leader().is_some();
            let next = match plan(situation) {
                Plan::Fill | Plan::Follow | Plan::Recover if !has_leader && situation.listened < FIRST_LISTENING => {
                    Plan::Wait(None)
                }
                Plan::Fill | Plan::Follow | Plan::Recover if !has_leader && shared.link.is_name_in_use().await? => {
                    Plan::Wait(Some("a process without cluster.standby is running this world"))
                }
                next => next,
            };
            match (next, end) {
                (Plan::Refuse(why), _) => return Err(self.refusal(why).into()),
                (Plan::Fill, end) => return self.fill(own, end).await,
                (Plan::Follow, End::Message(last)) => return self.follow(own, *last).await,
                (Plan::Recover, End::Message(last)) => return self.recover(own, *last).await,
                (Plan::Wait(Some(why)), _) => self.complain(why),
                _ => {}
            }
            sleep(LOOK_PERIOD).await;
        }
    }

    fn refusal(&self, why: &str) -> Error {
        let stream = self.shared.link.names.journal(&self.shared.link.world);
        let advice = format!(
            "To follow the world in NATS, give --data an empty folder. To keep this folder's world instead, stop the \
            other processes, delete the stream {stream} and their folders, and start this process first"
        );
        Error::at(self.shared.folder.path.display(), format!("{why}. {advice}"))
    }
}

async fn update_metrics(shared: &Shared, service: &Service) {
    let Shared { presence, metrics, .. } = shared;
    loop {
        let own = presence.own.borrow().clone();
        // A leader that NATS has not confirmed lately may have a successor already.
        let role = if own.role == Role::Leader && service.phase() != Phase::Ready { Role::Waiting } else { own.role };
        let followers = presence.peers().iter().filter(|peer| peer.role == Role::Follower).count();
        let lag = presence.leader().map_or(0, |leader| leader.tick.saturating_sub(own.tick));
        metrics.show_role(role);
        metrics.followers.set(if role == Role::Leader { followers as i64 } else { 0 });
        metrics.lag_ticks.set(if role == Role::Follower { lag as i64 } else { 0 });
        if own.role == Role::Leader {
            metrics.term.set(own.progress.term as i64);
        }
        sleep(SUPERVISION_PERIOD).await;
    }
}

/// Runs beside a leader's world. It takes the service out of use while NATS does not confirm the term, and halts the
/// world once the term is over.
pub async fn supervise(term: Arc<Term>, engine: Engine, service: Arc<Service>) {
    let is_stopping = || matches!(service.phase(), Phase::Stopping | Phase::Ended);
    while timeout(SUPERVISION_PERIOD, term.over()).await.is_err() {
        let is_confirmed = term.is_confirmed();
        match service.phase() {
            Phase::Ready if !is_confirmed => service.enter(Phase::Unconfirmed),
            Phase::Unconfirmed if is_confirmed => {
                tracing::info!("NATS stores the journal again, and the world goes on");
                service.enter(Phase::Ready);
            }
            _ if is_stopping() && !is_confirmed => term.end("it is stopping, and NATS does not answer"),
            _ => {}
        }
    }
    if !is_stopping() {
        service.stand_by(None);
    }
    engine.halt();
}
