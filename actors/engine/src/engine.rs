//! The handle through which a process starts a world, runs it and talks to it.

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use actix::{Actor, Addr};
use greenroom_kernel::{ActorId, Failure, Name, Payload, Rules, Target, Tick, Ticket, Value, check_message_name};
use greenroom_script::{Births, Program, Scripts};
use greenroom_world::Map;
use prometheus::Registry;
use tokio::sync::oneshot;

use crate::clock::{Clock, Command, Conductor, Input, Opening, Verb};
use crate::hosting::on_new_thread;
use crate::metrics::{MailboxMeter, Metrics};
use crate::requests::Requests;
use crate::{Refusal, opening};

pub const THREADS_MAX: usize = 256;

pub struct World {
    pub rules: Rules,
    pub scripts: Scripts,
    /// With its path, for messages.
    pub map: Option<(String, Map)>,
}

pub struct Options {
    /// From 1 to [`THREADS_MAX`]. It changes the speed, and nothing else.
    pub threads: usize,
    pub registry: Registry,
    /// Takes what scripts print, and is flushed after each tick that printed.
    pub output: Box<dyn Write + Send>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// It starts with the file, and with the line where there is one.
    #[error("{0}")]
    World(String),
    #[error("cannot register the metrics: {0}")]
    Metrics(#[from] prometheus::Error),
    #[error("cannot start the world's threads: {0}")]
    Threads(#[from] std::io::Error),
}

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
    pub actors: usize,
    pub scripts_version: String,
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
    pub is_halted: AtomicBool,
    latest: Mutex<Latest>,
}

/// As of the end of the last tick.
pub(crate) struct Latest {
    pub program: Arc<Program>,
    pub tick: Tick,
    pub actors: usize,
}

impl Shared {
    pub fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A running world. Its threads end when the last clone is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Handle>);

struct Handle {
    clock: Addr<Clock>,
    shared: Arc<Shared>,
    /// Each reload builds on the one before.
    reloading: tokio::sync::Mutex<()>,
    _keeps_thread: oneshot::Sender<()>,
}

/// Withdraws a request whose asker has gone or given up.
struct Waiting<'a> {
    handle: &'a Handle,
    ticket: Ticket,
    bytes: usize,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(addressee) = self.handle.shared.requests.release(self.ticket, self.bytes) {
            self.handle.submit(Input::Withdraw { to: addressee, ticket: self.ticket });
        }
    }
}

impl Handle {
    fn submit(&self, input: Input) {
        self.shared.clock_meter.depth.inc();
        self.clock.do_send(Command::Submit(input, Instant::now()));
    }

    async fn ask<T>(&self, command: impl FnOnce(oneshot::Sender<T>) -> Command) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.clock.do_send(command(reply));
        answer.await.ok()
    }

    async fn request(
        &self,
        to: Target,
        verb: Verb,
        name: Name,
        payload: Payload,
        timeout: Duration,
    ) -> Result<Payload, Refusal> {
        let bytes = payload.as_bytes().len();
        let (ticket, answer) = self.shared.requests.open(bytes)?;
        let _waiting = Waiting { handle: self, ticket, bytes };
        self.submit(Input::Request { to, verb, name, payload, ticket });
        match tokio::time::timeout(timeout, answer).await {
            Ok(answer) => answer.unwrap_or(Err(Refusal::Stopped)),
            Err(_) => {
                let detail = if self.shared.requests.has_begun(ticket) { "started" } else { "not_started" };
                Err(Refusal::Failure { failure: Failure::Timeout, detail: Some(detail.into()) })
            }
        }
    }

    /// Holds a message from outside to the rules that a script's would be held to.
    async fn post(
        &self,
        to: Target,
        verb: Verb,
        name: &str,
        mut value: Value,
        timeout: Duration,
    ) -> Result<Payload, Refusal> {
        check_message_name(name.as_bytes())
            .map_err(|problem| Refusal::BadName(format!("the message name {problem}")))?;
        let program = self.shared.latest().program.clone();
        let limits = &program.rules.limits;
        if !value.nests_within(limits.message_depth) {
            return Err(Refusal::BadPayload(format!(
                "payload is nested deeper than {} tables (limits.message_depth)",
                limits.message_depth
            )));
        }
        if let Some(schema) = program.schema(name.as_bytes()) {
            schema.adapt_json(&mut value);
            schema.check(&value).map_err(|problem| Refusal::BadPayload(format!("message '{name}': {problem}")))?;
        }
        let payload = if value == Value::Nil { Payload::default() } else { Payload::of(&value) };
        self.request(to, verb, name.into(), self.bounded(payload)?, timeout).await
    }

    fn bounded(&self, payload: Payload) -> Result<Payload, Refusal> {
        let most = self.shared.latest().program.rules.limits.message_bytes;
        let refusal = || Refusal::TooLarge(format!("payload is over the limit of {most} bytes (limits.message_bytes)"));
        if payload.as_bytes().len() <= most { Ok(payload) } else { Err(refusal()) }
    }

    /// Compiles and rehearses on another thread, so that the world never waits for that.
    async fn reload(&self, scripts: Result<Scripts, String>, dry_run: bool) -> Result<Reloaded, Refusal> {
        let scripts = scripts.map_err(Refusal::BadScripts)?;
        let _one_at_a_time = self.reloading.lock().await;
        let (running, views) = self.ask(Command::Glimpse).await.ok_or(Refusal::Stopped)?;
        let build = move || {
            let program = Program::new(running.rules.clone(), scripts, &running.kind_names())?;
            program.check_covers(&running, &views.roster)?;
            program.rehearse(&running, &views).map(|()| Arc::new(program))
        };
        let (built, result) = oneshot::channel();
        let thread = std::thread::Builder::new().name("reload".into()).stack_size(crate::hosting::STACK_BYTES);
        thread.spawn(move || built.send(build()).map_err(drop)).map_err(|_| Refusal::Busy)?;
        let program = result.await.map_err(|_| Refusal::Stopped)?.map_err(|error| Refusal::BadScripts(error.0))?;
        let scripts_version = program.version.clone();
        if dry_run {
            return Ok(Reloaded { scripts_version, quarantined: Vec::new() });
        }
        let (reply, applied) = oneshot::channel();
        self.submit(Input::Reload { program, reply });
        let quarantined = applied.await.map_err(|_| Refusal::Stopped)?.map_err(|error| Refusal::BadScripts(error.0))?;
        Ok(Reloaded { scripts_version, quarantined })
    }
}

impl Engine {
    /// Compiles the scripts and starts the threads. No tick runs until [`Engine::run`].
    pub fn start(world: World, options: Options) -> Result<Self, StartError> {
        let World { rules, scripts, map } = world;
        let threads = options.threads.clamp(1, THREADS_MAX);
        let program = Arc::new(Program::new(rules, scripts, &[]).map_err(|error| StartError::World(error.0))?);
        let births = Arc::new(Births::new(threads, ActorId::OUTSIDE));
        let cast = opening::cast(&program, map.as_ref(), &births).map_err(StartError::World)?;
        let ground = map.map(|(_, map)| opening::ground(&map)).unwrap_or_default();

        let metrics = Arc::new(Metrics::new(&options.registry, threads)?);
        metrics.introduce(&program);
        let shared = Arc::new(Shared {
            clock_meter: metrics.subsystem("clock"),
            metrics,
            requests: Requests::default(),
            is_halted: AtomicBool::new(false),
            latest: Mutex::new(Latest { program: program.clone(), tick: Tick(0), actors: 0 }),
        });
        let opening =
            Opening { program, births, cast, ground, threads, output: options.output, shared: shared.clone() };
        let start =
            |keeps_thread| Conductor::new(opening).map(|conductor| (Clock::new(conductor).start(), keeps_thread));
        let (clock, _keeps_thread) = on_new_thread("clock".into(), start)??;
        Ok(Self(Arc::new(Handle { clock, shared, reloading: tokio::sync::Mutex::new(()), _keeps_thread })))
    }

    /// Runs ticks until the world ends, or `pace` says that it has run enough. One run at a time.
    pub async fn run(&self, pace: Pace) -> Ending {
        self.0.ask(|reply| Command::Run(pace, reply)).await.unwrap_or(Ending::Crashed)
    }

    /// Ends the world after the tick that is running.
    pub fn halt(&self) {
        self.0.shared.is_halted.store(true, Relaxed);
        self.0.clock.do_send(Command::Look);
    }

    pub fn status(&self) -> Status {
        let Latest { program, tick, actors } = &*self.0.shared.latest();
        Status {
            tick: tick.0,
            time: program.rules.seconds(*tick),
            paused: false,
            actors: *actors,
            scripts_version: program.version.clone(),
        }
    }

    /// It walks every Lua heap, between two ticks.
    pub async fn report(&self) -> Report {
        self.0.ask(Command::Report).await.unwrap_or_default()
    }

    /// Succeeds once the message is in the mailbox.
    pub async fn send(&self, to: Target, name: &str, payload: Value, timeout: Duration) -> Result<(), Refusal> {
        self.0.post(to, Verb::Send, name, payload, timeout).await.map(drop)
    }

    /// The timeout is in real time. A call that has not begun by then is withdrawn.
    pub async fn call(&self, to: Target, name: &str, payload: Value, timeout: Duration) -> Result<Vec<Value>, Refusal> {
        Ok(self.0.post(to, Verb::Call, name, payload, timeout).await?.values())
    }

    /// Runs Lua code in an actor, with `self` in scope, also in one that is busy or quarantined.
    pub async fn eval(&self, to: Target, code: &str, timeout: Duration) -> Result<Vec<Value>, Refusal> {
        let code = self.0.bounded(Payload::of(&code.into()))?;
        Ok(self.0.request(to, Verb::Eval, Name::default(), code, timeout).await?.values())
    }

    /// Ends a quarantine, and says whether there was one.
    pub async fn revive(&self, to: Target, timeout: Duration) -> Result<bool, Refusal> {
        Ok(self.0.request(to, Verb::Revive, Name::default(), Payload::default(), timeout).await?.value()
            == Value::Boolean(true))
    }

    /// Checks the scripts whole, and applies them between two ticks. `Err` says why they could not even be read.
    pub async fn reload(&self, scripts: Result<Scripts, String>, dry_run: bool) -> Result<Reloaded, Refusal> {
        let reloaded = self.0.reload(scripts, dry_run).await;
        if !dry_run {
            self.0.shared.metrics.count_reload(reloaded.is_ok());
            match &reloaded {
                Ok(Reloaded { scripts_version, quarantined }) => {
                    tracing::info!(scripts_version, quarantined = quarantined.len(), "reloaded")
                }
                Err(refusal) => tracing::error!("reload refused, and nothing changed: {refusal}"),
            }
        }
        reloaded
    }
}
