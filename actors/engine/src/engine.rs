//! The handle through which a process starts a world, runs it and talks to it.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use actix::{Actor, Addr};
use greenroom_kernel::{ActorId, Name, Tick};
use greenroom_script::Program;
use greenroom_storage::{SaveDirectory, SaveEntry};
use tokio::sync::{oneshot, watch};

use crate::clock::{Clock, Command, Conductor, Input, NamedSaves};
use crate::cluster::Ledger;
use crate::errors::RecentErrors;
use crate::gateway::Audience;
use crate::hosting::{Crashed, on_new_thread};
use crate::metrics::{MailboxMeter, Metrics};
use crate::requests::Requests;
use crate::restore::Dormant;
use crate::{Options, StartError, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Without a pause, for so many more ticks.
    Fast {
        ticks: Option<u64>,
    },
    RealTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It has run the ticks that it was asked to, and can run more.
    Finished,
    /// By `world.stop`, with that status.
    Stopped(u8),
    DirectorFailed,
    /// By [`Engine::halt`].
    Halted,
    /// A subsystem has panicked.
    Crashed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    /// How many ticks have run, which is the number of the next.
    pub tick: u64,
    pub time: f64,
    pub paused: bool,
    /// The journal cannot be written, and the world is paused until it can.
    pub storage_failing: bool,
    pub actors: usize,
    pub scripts_version: String,
    /// When the clock last began or ended a tick. It also comes round in a pause.
    pub last_beat: Instant,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub ticks: u64,
    pub actors: usize,
    pub messages: u64,
    pub errors: u64,
    /// Covers every subsystem and every actor's Lua heap. It is empty if the world has crashed.
    pub hash: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reloaded {
    pub scripts_version: String,
    pub quarantined: Vec<ActorId>,
}

/// What other threads read while the world runs.
pub(crate) struct Shared {
    pub metrics: Arc<Metrics>,
    pub clock_meter: Arc<MailboxMeter>,
    pub requests: Requests,
    pub audience: Audience,
    pub errors: RecentErrors,
    pub ledger: watch::Sender<Arc<Ledger>>,
    pub is_halted: AtomicBool,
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
    pub fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A running world. Its threads end when the last clone is dropped.
#[derive(Clone)]
pub struct Engine {
    pub(crate) handle: Arc<Handle>,
    /// The idempotency key of the requests that are made through this clone.
    pub(crate) key: Option<Name>,
}

pub(crate) struct Handle {
    clock: Addr<Clock>,
    pub shared: Arc<Shared>,
    shelf: SaveDirectory,
    /// Each reload builds on the one before.
    pub reloading: tokio::sync::Mutex<()>,
    _keeps_thread: oneshot::Sender<()>,
}

impl Handle {
    pub fn submit(&self, input: Input) {
        self.shared.clock_meter.depth.inc();
        self.clock.do_send(Command::Submit(Input { submitted: Instant::now(), ..input }));
    }

    /// Has the clock run `work` between two ticks, and pass the result to `done`.
    fn send_on_errand<T>(
        &self,
        work: impl AsyncFnOnce(&mut Conductor) -> Result<T, Crashed> + Send + 'static,
        done: impl FnOnce(T) + Send + 'static,
    ) {
        self.clock.do_send(Command::BetweenTicks(Box::new(|mut conductor| {
            Box::pin(async move {
                work(&mut conductor).await.map(done).unwrap_or_default();
                conductor
            })
        })));
    }

    /// `None` if the world has crashed.
    pub async fn between_ticks<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Conductor) -> Result<T, Crashed> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.send_on_errand(work, |result| drop(reply.send(result)));
        answer.await.ok()
    }
}

impl Engine {
    /// Gives a world its threads.
    pub(crate) fn wake(mut world: Dormant, options: Options, storage: &Storage) -> Result<Self, StartError> {
        let (program, metrics) =
            (world.program.clone(), Arc::new(Metrics::new(&options.registry, world.actors.len())?));
        metrics.introduce(&program);
        let shared = Arc::new(Shared {
            clock_meter: metrics.subsystem("clock"),
            metrics,
            requests: Requests::default(),
            audience: Audience::default(),
            errors: RecentErrors::default(),
            ledger: watch::Sender::default(),
            is_halted: AtomicBool::new(false),
            latest: Mutex::new(Latest {
                program: program.clone(),
                tick: Tick(0),
                actors: 0,
                is_paused: false,
                at: Instant::now(),
            }),
        });
        let (shelf, saves_max, read_map) =
            (SaveDirectory::at(&storage.saves_folder), storage.saves_max, storage.read_map.clone());
        let (named_saves, theirs) =
            (NamedSaves::new(shelf.clone(), saves_max, world.clock.books.save_outcome.take()), shared.clone());
        let start = |keeps_thread| {
            Conductor::new(world, named_saves, read_map, options, theirs)
                .map(|conductor| (Clock::new(conductor).start(), keeps_thread))
        };
        let (clock, _keeps_thread) = on_new_thread("clock".into(), start)??;
        let engine = Self {
            handle: Arc::new(Handle { clock, shared, shelf, reloading: Default::default(), _keeps_thread }),
            key: None,
        };
        engine.attend(async |conductor| conductor.introduce(program).await.map(|()| conductor.publish()))?;
        Ok(engine)
    }

    /// Blocks until the clock has run `work`.
    pub(crate) fn attend<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Conductor) -> Result<T, Crashed> + Send + 'static,
    ) -> Result<T, StartError> {
        let (reply, answer) = std::sync::mpsc::channel();
        self.handle.send_on_errand(work, move |result| drop(reply.send(result)));
        answer.recv().map_err(|_| StartError::Crashed)
    }

    /// Runs ticks until the world ends, or `pace` says that it has run enough. One run at a time.
    pub async fn run(&self, pace: Pace) -> Ending {
        let (reply, ending) = oneshot::channel();
        self.handle.clock.do_send(Command::Run(pace, reply));
        ending.await.unwrap_or(Ending::Crashed)
    }

    /// Ends the world after the tick that is running.
    pub fn halt(&self) {
        self.handle.shared.is_halted.store(true, Relaxed);
        self.handle.clock.do_send(Command::Look);
    }

    pub fn status(&self) -> Status {
        let storage_failing = self.handle.shared.metrics.store.failing.get() != 0;
        let Latest { program, tick, actors, is_paused, at } = &*self.handle.shared.latest();
        let (time, scripts_version) = (program.rules.seconds(*tick), program.version.clone());
        Status {
            tick: tick.0,
            time,
            paused: *is_paused || storage_failing,
            storage_failing,
            actors: *actors,
            scripts_version,
            last_beat: *at,
        }
    }

    /// It walks every Lua heap, between two ticks.
    pub async fn report(&self) -> Report {
        self.handle.between_ticks(async |conductor| conductor.report().await).await.unwrap_or_default()
    }

    /// Writes the world to a file, between two ticks. No script hears of it. The error starts with the file.
    pub async fn save(&self, path: PathBuf) -> Result<(), String> {
        let saved = self.handle.between_ticks(async move |conductor| conductor.save_to(&path).await).await;
        saved.unwrap_or_else(|| Err(StartError::Crashed.to_string()))
    }

    /// The named saves, by name. It reads the disk.
    pub fn saves(&self) -> Result<Vec<SaveEntry>, String> {
        self.handle.shelf.list().map_err(|error| error.to_string())
    }

    /// After the last run: finishes a named save that is being written, and leaves a checkpoint in the data folder.
    pub async fn close(&self) -> Result<(), String> {
        let closed = self.handle.between_ticks(async |conductor| conductor.close().await).await;
        closed.unwrap_or_else(|| Err(StartError::Crashed.to_string()))
    }
}
