//! One editor's session, on a thread of its own. It takes requests and the world's stops from one queue.

mod looking;
mod moving;
mod setting;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, Sender};
use std::thread::JoinHandle;

use greenroom_engine::{ActorId, Recording, Target, Watching};
use greenroom_script::{Position, TaskId};
use serde_json::{Value as Json, json};

use super::breakpoints::{Breakpoints, ChosenActor};
use super::debugger::{EditOrder, Goal};
use super::rewinder::{self, Found, Job};
use super::stop::{Inspector, Stop};
use super::{Arguments, Debugger, Files, Outlet, Request};

/// The one thread that an editor is shown while no task is stopped.
const WORLD_THREAD: u64 = 1;

pub enum Event {
    Request(Request),
    /// The editor has gone.
    Closed,
    /// The world is held until the sender is dropped.
    Stopped(Stop, Option<Sender<EditOrder>>),
    Found(Found),
    /// A world of the adapter's own has ended, with this status.
    Ended(u8),
}

/// What is debugged.
pub enum Subject {
    Live {
        debugger: Arc<Debugger>,
        /// For a service, which is told of each stop.
        watching: Option<Watching>,
        /// Runs once the editor has set its breakpoints.
        start: Box<dyn FnOnce() + Send>,
    },
    Replay {
        recording: Recording,
        threads: usize,
    },
}

/// What `initialize` and `launch` or `attach` have said.
pub struct SessionOptions {
    first_line: u32,
    first_column: u32,
    stops_on_entry: bool,
    /// The editor wants the world run, and not debugged.
    never_stops: bool,
    actor: Option<Target>,
    /// The tick at which a replay first stops.
    pub tick: Option<u64>,
}

impl SessionOptions {
    pub fn read(initialize: &Arguments, launch: &Arguments) -> Result<Self, String> {
        Ok(Self {
            first_line: initialize.flag("linesStartAt1")?.unwrap_or(true).into(),
            first_column: initialize.flag("columnsStartAt1")?.unwrap_or(true).into(),
            stops_on_entry: launch.flag("stopOnEntry")?.unwrap_or(false),
            never_stops: launch.flag("noDebug")?.unwrap_or(false),
            actor: launch.actor()?.as_deref().map(Target::parse),
            tick: launch.number("tick")?,
        })
    }
}

/// The parts of a session that only a replay has.
struct Replay {
    jobs: Sender<Job>,
    first_tick: u64,
    end: u64,
    /// Where each further step back ends, the next one last.
    behind: Vec<Stop>,
    /// The search that is under way: the stop that it began at, whether it is for a breakpoint, and its flag to cancel.
    search: Option<(Stop, bool, Arc<AtomicBool>)>,
}

pub struct Session {
    outlet: Outlet,
    events: Sender<Event>,
    files: Files,
    options: SessionOptions,
    /// In a replay, each run of the history has its own.
    debugger: Arc<Debugger>,
    watching: Option<Watching>,
    start: Option<Box<dyn FnOnce() + Send>>,
    replay: Option<Replay>,
    is_configured: bool,
    breakpoints: Breakpoints,
    last_breakpoint: u64,
    goal: Arc<Goal>,
    /// What has been shown of the world's present run.
    after: Option<Position>,
    stop: Option<Stop>,
    /// Present if the world is held at `stop`. In a replay it need not be, since a stop is a copy.
    hold: Option<Sender<EditOrder>>,
    inspector: Inspector,
    threads: BTreeMap<(ActorId, Option<TaskId>), u64>,
    last_thread: u64,
}

impl Session {
    /// Tells the editor that it may set its breakpoints, and serves it until it disconnects.
    pub fn spawn(
        subject: Subject,
        files: Files,
        options: SessionOptions,
        outlet: Outlet,
        (events, queue): (Sender<Event>, Receiver<Event>),
    ) -> io::Result<JoinHandle<()>> {
        let (debugger, watching, start, replay) = match subject {
            Subject::Live { debugger, watching, start } => (debugger, watching, Some(start), None),
            Subject::Replay { recording, threads } => {
                let (first_tick, end) = (recording.first_tick(), recording.end());
                let jobs = rewinder::start(recording, threads, events.clone())?;
                let replay = Replay { jobs, first_tick, end, behind: Vec::new(), search: None };
                (Debugger::new(events.clone(), outlet.clone()), None, None, Some(replay))
            }
        };
        std::thread::Builder::new().name("debug session".into()).stack_size(super::STACK_BYTES).spawn(move || {
            let session = Self {
                breakpoints: Breakpoints {
                    actor: options.actor.clone().map(ChosenActor::new),
                    ..Breakpoints::default()
                },
                is_configured: false,
                last_breakpoint: 0,
                goal: Arc::new(Goal::Nowhere),
                after: None,
                stop: None,
                hold: None,
                inspector: Inspector::default(),
                threads: BTreeMap::new(),
                last_thread: WORLD_THREAD,
                outlet,
                events,
                files,
                options,
                debugger,
                watching,
                start,
                replay,
            };
            session.serve(queue);
        })
    }

    fn serve(mut self, queue: Receiver<Event>) {
        let is_replay = self.replay.is_some();
        let capabilities = json!({ "supportsStepBack": is_replay, "supportsSetVariable": !is_replay, "supportsSetExpression": !is_replay });
        self.outlet.event("capabilities", json!({ "capabilities": capabilities }));
        self.outlet.event("initialized", json!({}));
        for event in queue {
            match event {
                Event::Request(request) if request.command == "disconnect" => {
                    self.let_go();
                    return self.outlet.respond(&request, Ok(json!({})));
                }
                Event::Request(request) => self.answer(&request),
                Event::Closed => return self.let_go(),
                Event::Stopped(stop, hold) => self.arrive(stop, hold),
                Event::Found(found) => self.take_found(found),
                Event::Ended(status) => {
                    self.drop_missing_actor();
                    self.outlet.event("exited", json!({ "exitCode": status }));
                    self.outlet.event("terminated", json!({}));
                }
            }
        }
    }

    fn answer(&mut self, request: &Request) {
        let (arguments, done) = (&request.arguments, |()| json!({}));
        let outcome = match request.command.as_str() {
            "setBreakpoints" => self.set_breakpoints(arguments),
            "setExceptionBreakpoints" => self.set_error_stops(arguments).map(done),
            "configurationDone" => self.begin().map(done),
            "continue" => self.resume().map(|()| json!({ "allThreadsContinued": true })),
            "next" => self.step(|depth| depth).map(done),
            "stepIn" => self.step(|_| usize::MAX).map(done),
            "stepOut" => self.step(|depth| depth.saturating_sub(1)).map(done),
            "pause" => self.pause().map(done),
            "stepBack" => self.step_back().map(done),
            "reverseContinue" => self.reverse_continue().map(done),
            "goToTick" => self.go_to_tick_of(arguments).map(done),
            "threads" => Ok(self.list_threads()),
            "stackTrace" => self.stack_trace(arguments),
            "scopes" => self.capture().and_then(|_| self.inspector.scopes(arguments)),
            "variables" => self.capture().and_then(|capture| self.inspector.variables(&capture, arguments)),
            "evaluate" => self.evaluate(arguments),
            "setVariable" => self.set_variable(arguments),
            "setExpression" => self.set_expression(arguments),
            "exceptionInfo" => self.describe_error(),
            "source" => self.source(arguments),
            "initialize" | "launch" | "attach" => Err("the session has begun already".into()),
            other => Err(format!("greenroom does not support the request {other:?}")),
        };
        self.outlet.respond(request, outcome);
    }

    /// The stopped task's id as a thread. A task keeps its id from one stop to the next.
    fn thread(&mut self) -> u64 {
        const REMEMBERED_MAX: usize = 10_000;
        let Some(site) = self.stop.as_ref().and_then(Stop::capture).map(|capture| capture.site) else {
            return WORLD_THREAD;
        };
        if self.threads.len() > REMEMBERED_MAX {
            self.threads.clear();
        }
        *self.threads.entry((site.position.actor, site.task)).or_insert_with(|| {
            self.last_thread += 1;
            self.last_thread
        })
    }

    fn list_threads(&mut self) -> Json {
        let name = self.stop.as_ref().map_or_else(|| "the world".into(), Stop::thread_name);
        json!({ "threads": [{ "id": self.thread(), "name": name }] })
    }
}
