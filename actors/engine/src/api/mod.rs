//! The handle through which a process starts a world, runs it and talks to it.

mod backends;
mod clients;
mod cluster;
mod commands;
mod follower;
mod inspect;
mod lockstep;
mod ops;
mod queries;
mod recording;
mod recovery;
mod services;
mod start;
#[cfg(test)]
mod subsystem_tests;
mod watching;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use actix::{Actor, Addr};
use greenroom_kernel::{ActorId, Name};
use greenroom_storage::{SaveDirectory, SaveEntry};
use tokio::sync::oneshot;

pub use self::backends::{BackendConnection, BackendHello, BackendSummary, BackendWelcome};
pub use self::clients::Client;
pub use self::commands::Spawn;
pub use self::follower::{FollowError, Follower};
pub use self::inspect::inspect;
pub use self::lockstep::Pending;
pub use self::ops::{CheckedOp, Op};
pub use self::queries::{Detail, Layout, LayoutVersion, Summary};
pub use self::recording::{Playback, Recording};
pub use self::recovery::was_recovery_interrupted;
pub use self::start::{DataFolder, Options, Origin, StartError, Storage, THREADS_MAX, World};
pub use self::watching::Watching;
use crate::persistence::{Input, WorldState};
use crate::runtime::{Crashed, MapChange, Resources, on_new_thread};
use crate::scheduler::{Clock, ClockMessage, Ending, Latest, Pace, Report, Scheduler, Shared, Surroundings, WakeError};
use crate::subsystems::SUBSYSTEMS;
use crate::telemetry::Metrics;

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    /// How many ticks have run, which is the number of the next.
    pub tick: u64,
    pub time: f64,
    pub paused: bool,
    /// The journal cannot be written, and the world is paused until it can.
    pub storage_failing: bool,
    /// A debugger has stopped the world, which then counts as paused. Nothing is answered until it goes on.
    pub at_breakpoint: bool,
    pub actors: usize,
    pub scripts_version: String,
    /// When the scheduler last began or ended a tick. It is also updated while the world is paused.
    pub last_beat: Instant,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reloaded {
    pub scripts_version: String,
    pub quarantined: Vec<ActorId>,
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
    save_directory: SaveDirectory,
    /// Serializes reloads, because each builds on the previous version.
    pub reloading: tokio::sync::Mutex<()>,
    _keeps_thread: oneshot::Sender<()>,
}

impl Handle {
    pub fn submit(&self, input: Input) {
        self.shared.clock_meter.depth.inc();
        self.clock.do_send(ClockMessage::Submit(Input { submitted: Instant::now(), ..input }));
    }

    /// Has the scheduler run `work` between two ticks, and pass the result to `done`.
    fn run_between_ticks<T>(
        &self,
        work: impl AsyncFnOnce(&mut Scheduler) -> Result<T, Crashed> + Send + 'static,
        done: impl FnOnce(T) + Send + 'static,
    ) {
        self.clock.do_send(ClockMessage::BetweenTicks(Box::new(|mut scheduler| {
            Box::pin(async move {
                work(&mut scheduler).await.map(done).unwrap_or_default();
                scheduler
            })
        })));
    }

    /// `None` if the world has crashed.
    pub async fn between_ticks<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Scheduler) -> Result<T, Crashed> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.run_between_ticks(work, |result| drop(reply.send(result)));
        answer.await.ok()
    }
}

impl Engine {
    /// Starts the threads of a new or loaded world.
    pub(crate) fn wake(mut world: WorldState, options: Options, storage: &Storage) -> Result<Self, StartError> {
        let (program, first_level) = (world.program.clone(), world.first_level.take());
        let names = SUBSYSTEMS.iter().map(|subsystem| subsystem.name);
        let metrics = Metrics::new(&options.registry, world.actors.len(), names)?;
        metrics.introduce(&program);
        let (shared, save_directory) =
            (Arc::new(Shared::new(metrics, program.clone())), SaveDirectory::at(&storage.saves_folder));
        let resources = Resources {
            read_map: storage.read_map.clone(),
            save_directory: save_directory.clone(),
            named_saves_max: storage.saves_max,
            replica: Default::default(),
        };
        let (surroundings, theirs) = (
            Surroundings { output: options.output, game: options.game, resources, hibernation: storage.hibernation },
            shared.clone(),
        );
        let start = |keeps_thread| {
            Scheduler::new(world, surroundings, theirs).map(|scheduler| (Clock::new(scheduler).start(), keeps_thread))
        };
        let (clock, _keeps_thread) = on_new_thread("clock".into(), start)?.map_err(|error| match error {
            WakeError::Metrics(error) => StartError::Metrics(error),
            WakeError::Threads(error) => StartError::Threads(error),
        })?;
        let engine = Self {
            handle: Arc::new(Handle { clock, shared, save_directory, reloading: Default::default(), _keeps_thread }),
            key: None,
        };
        engine.attend(async |scheduler| {
            if let Some(level) = first_level {
                scheduler.change_map(MapChange { level: Arc::new(level), leaving: Vec::new() }).await?;
            }
            scheduler.introduce(program).await.map(|()| scheduler.publish())
        })?;
        Ok(engine)
    }

    /// Blocks until the scheduler has run `work`.
    pub(crate) fn attend<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Scheduler) -> Result<T, Crashed> + Send + 'static,
    ) -> Result<T, StartError> {
        let (reply, answer) = std::sync::mpsc::channel();
        self.handle.run_between_ticks(work, move |result| drop(reply.send(result)));
        answer.recv().map_err(|_| StartError::Crashed)
    }

    /// Runs ticks until the world ends, or `pace` says that it has run enough. One run at a time.
    pub async fn run(&self, pace: Pace) -> Ending {
        self.run_until(pace, || false).await
    }

    /// Like [`Self::run`], but the run is also finished as soon as `is_done` returns true between two ticks.
    pub async fn run_until(&self, pace: Pace, is_done: fn() -> bool) -> Ending {
        let (reply, ending) = oneshot::channel();
        self.handle.clock.do_send(ClockMessage::Run(pace, is_done, reply));
        ending.await.unwrap_or(Ending::Crashed)
    }

    /// Ends the world after the tick that is running.
    pub fn halt(&self) {
        self.handle.shared.is_halted.store(true, Relaxed);
        self.handle.clock.do_send(ClockMessage::Look);
    }

    pub fn status(&self) -> Status {
        let storage_failing = self.handle.shared.metrics.store.failing.get() != 0;
        let Latest { program, tick, actors, is_paused, at } = &*self.handle.shared.latest();
        let (time, scripts_version) = (program.rules.seconds(*tick), program.version.clone());
        let at_breakpoint = self.handle.shared.watchers.is_stopped.load(Relaxed);
        Status {
            at_breakpoint,
            tick: tick.0,
            time,
            paused: *is_paused || storage_failing || at_breakpoint,
            storage_failing,
            actors: *actors,
            scripts_version,
            last_beat: if at_breakpoint { Instant::now() } else { *at },
        }
    }

    /// Walks every Lua heap, between two ticks.
    pub async fn report(&self) -> Report {
        self.handle.between_ticks(async |scheduler| scheduler.report().await).await.unwrap_or_default()
    }

    /// Writes the world to a file, between two ticks. No script hears of it. The error starts with the file.
    pub async fn save(&self, path: PathBuf) -> Result<(), String> {
        let saved = self.handle.between_ticks(async move |scheduler| scheduler.save_to(&path).await).await;
        saved.unwrap_or_else(|| Err(StartError::Crashed.to_string()))
    }

    /// The named saves, in order of name. Reads the disk.
    pub fn saves(&self) -> Result<Vec<SaveEntry>, String> {
        self.handle.save_directory.list().map_err(|error| error.to_string())
    }

    /// Where the save of that name is written.
    pub fn save_path(&self, name: &str) -> PathBuf {
        self.handle.save_directory.path_of(name)
    }

    /// After the last run: finishes a named save that is being written, and leaves a checkpoint in the data folder.
    pub async fn close(&self) -> Result<(), String> {
        let closed = self.handle.between_ticks(async |scheduler| scheduler.close().await).await;
        closed.unwrap_or_else(|| Err(StartError::Crashed.to_string()))
    }
}
