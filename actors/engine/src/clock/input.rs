//! The one door into the world. A world is a function of how it began and of what came through here, at which tick.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Name, Payload, Purpose, Rules, Target, Tick, Ticket, Value};
use greenroom_script::{DeadLetter, Output, Program, Scripts};
use greenroom_world::Point;
use serde::{Deserialize, Serialize};

use super::Conductor;
use crate::cluster::{Matter, Tidings};
use crate::hosting::Crashed;
use crate::keys::{Key, Verdict};
use crate::level::Level;
use crate::stage::Meet;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Input {
    /// Under which it is answered. It is 0 where nobody asked.
    pub ticket: Ticket,
    pub key: Option<Key>,
    pub action: Action,
    #[serde(skip, default = "Instant::now")]
    pub submitted: Instant,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Action {
    Request {
        to: Target,
        verb: Verb,
        name: Name,
        payload: Payload,
    },
    /// Nobody waits for the call with this ticket any more.
    Withdraw(Target),
    /// The answer is the version, and then the actors that were quarantined as they took it up.
    Reload(Box<Version>),
    /// An empty name stands for one that is made from the tick. The answer is the name.
    Save(String),
    /// How the first planned save went.
    Saved(Result<(), String>),
    /// The map that `world.load_map` asked for.
    Level(Result<Box<Level>, String>),
    Pause,
    Resume,
    Step,
    /// The answer is the id.
    Spawn {
        kind: Name,
        args: Payload,
        name: Option<Name>,
        at: Option<Point>,
    },
    /// The answer is the id, and whether the actor has ended.
    Stop(Target),
    Event {
        name: Name,
        payload: Payload,
    },
    /// A client has come to that actor, or gone for that reason.
    Connected(ActorId),
    Disconnected(ActorId, Name),
    /// The world takes that name in a cluster, and that tag for its ids.
    Join(Name, u32),
    /// A new process has taken over a world that has been in a cluster.
    Restarted,
    Tidings(Box<Tidings>),
    /// A new process tries again the director whose first start failed.
    StartDirector,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Version {
    rules: Rules,
    scripts: Scripts,
    #[serde(skip)]
    compiled: Option<Arc<Program>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Verb {
    Send,
    Call,
    Eval,
    Revive,
}

impl Input {
    pub fn unasked(action: Action) -> Self {
        Self { ticket: Ticket(0), key: None, action, submitted: Instant::now() }
    }

    /// Whether someone asked for it, and can be told that it was refused.
    pub fn is_asked(&self) -> bool {
        self.ticket != Ticket(0) && !matches!(self.action, Action::Withdraw(_))
    }
}

impl Action {
    pub fn reload(program: Arc<Program>) -> Self {
        Self::Reload(Box::new(Version {
            rules: program.rules.clone(),
            scripts: program.scripts.clone(),
            compiled: Some(program),
        }))
    }
}

/// The tickets of the inputs that are answered later in their tick.
#[derive(Default)]
pub(super) struct Waiting {
    /// After the first round.
    pub reloads: Vec<Ticket>,
    /// At its end.
    pub controls: Vec<Ticket>,
    pub stops: Vec<(Ticket, ActorId)>,
}

pub(super) fn text(text: &str) -> Payload {
    Payload::of(&text.into())
}

impl Conductor {
    /// At the start of a tick.
    pub(super) async fn admit(&mut self, inputs: Vec<Input>) -> Result<Waiting, Crashed> {
        let mut waiting = Waiting::default();
        for Input { ticket, key, action, submitted } in inputs {
            let began = Instant::now();
            self.books.last_ticket = self.books.last_ticket.max(ticket.0);
            match (key.map_or(Verdict::First, |key| self.keys.look_up(key, ticket, self.state.tick)), action) {
                (Verdict::Settled(answer, payload), _) => self.shared.requests.answer(ticket, answer, payload),
                // A repeat cannot withdraw the first request, so to its asker that has as good as begun.
                (Verdict::Follows, _) => self.shared.requests.answer(ticket, Answer::Begun, Payload::default()),
                (_, Action::Request { to, verb, name, payload }) => {
                    self.admit_request(to, verb, name, payload, ticket, submitted)
                }
                (_, Action::Withdraw(to)) => {
                    let withdraw = Purpose::Withdraw { ticket, reason: Failure::Timeout };
                    if let Some(to) = self.views.roster.find(&to) {
                        self.deliver(Letter::new(ActorId::OUTSIDE, to, withdraw, self.state.tick));
                    }
                }
                (_, Action::Reload(version)) => match self.compile(*version) {
                    Ok(program) => {
                        self.introduce(program).await?;
                        waiting.reloads.push(ticket);
                    }
                    Err(problem) => self.answer(ticket, Answer::Failed(Failure::Failed), text(&problem)),
                },
                (_, Action::Save(name)) if name.is_empty() => {
                    self.plan_save(format!("tick-{}", self.ticks_run()), ActorId::OUTSIDE, ticket)
                }
                (_, Action::Save(name)) => self.plan_save(name, ActorId::OUTSIDE, ticket),
                (_, Action::Saved(outcome)) => self.finish_save(outcome),
                (_, Action::Level(level)) => self.change_level(level).await?,
                (_, Action::Spawn { kind, args, name, at }) => self.spawn(ticket, &kind, args, name, at).await?,
                (_, Action::Stop(to)) => waiting.stops.extend(self.stop(ticket, &to).map(|id| (ticket, id))),
                (_, Action::Event { name, payload }) => self.queue_event(ticket, name, payload, submitted).await?,
                (_, Action::Connected(actor)) => self.connect(actor),
                (_, Action::Disconnected(actor, reason)) => self.disconnect(actor, &reason),
                (_, Action::Join(name, tag)) => self.join(name, tag).await?,
                (_, Action::Restarted) => drop(self.tell_links(1, Matter::Restarted).await?),
                (_, Action::Tidings(tidings)) => drop(self.tell_links(1, Matter::Tidings(*tidings)).await?),
                (_, Action::StartDirector) => {
                    self.books.has_failed_director = false;
                    let director = Target::Name("main".into());
                    self.admit_request(director, Verb::Revive, Name::default(), Payload::default(), ticket, submitted)
                }
                (_, control @ (Action::Pause | Action::Resume | Action::Step)) => {
                    self.set_paused(!matches!(control, Action::Resume));
                    waiting.controls.push(ticket);
                }
            }
            self.shared.clock_meter.record_batch(1, began - submitted, began.elapsed());
        }
        self.open_borders().await?;
        Ok(waiting)
    }

    /// To a request from outside, and to its repeats.
    pub(super) fn answer(&mut self, ticket: Ticket, answer: Answer, payload: Payload) {
        for ticket in self.keys.note(ticket, answer, &payload).into_iter().chain([ticket]) {
            self.shared.requests.answer(ticket, answer, payload.clone());
        }
    }

    fn admit_request(
        &mut self,
        to: Target,
        verb: Verb,
        name: Name,
        payload: Payload,
        ticket: Ticket,
        submitted: Instant,
    ) {
        let Some(id) = self.views.roster.find(&to) else {
            self.answer(ticket, Answer::Failed(Failure::NoActor), Payload::default());
            if matches!(verb, Verb::Send | Verb::Call) {
                let letter = DeadLetter { from: ActorId::OUTSIDE, to, name, reason: Failure::NoActor, count: 1 };
                self.emit(Output::DeadLetter(Box::new(letter)));
            }
            return;
        };
        let purpose = match verb {
            Verb::Send => Purpose::Request { ticket },
            Verb::Call => Purpose::Call { ticket, deadline: Tick::NEVER, holds: false },
            Verb::Eval => Purpose::Eval { ticket },
            Verb::Revive => Purpose::Revive { ticket },
        };
        let stamp = self.stamp(submitted);
        self.deliver(Letter { name, payload, stamp, ..Letter::new(ActorId::OUTSIDE, id, purpose, self.state.tick) });
    }

    /// A version comes compiled, unless it is from the journal or another has been applied since it was.
    fn compile(&self, Version { rules, scripts, compiled }: Version) -> Result<Arc<Program>, String> {
        let known = self.program.kind_names();
        let program = match compiled.filter(|program| program.kind_names().starts_with(&known)) {
            Some(program) => program,
            None => Arc::new(Program::new(rules, scripts, &known).map_err(|error| error.0)?),
        };
        program.check_covers(&self.program, &self.views).map(|()| program).map_err(|error| error.0)
    }

    /// Makes it the version that runs.
    pub(crate) async fn introduce(&mut self, program: Arc<Program>) -> Result<(), Crashed> {
        self.shared.metrics.introduce(&program);
        let replies: Vec<_> = self.stages.iter().map(|stage| stage.address.post(1, Meet(program.clone()))).collect();
        for (stage, reply) in self.stages.iter_mut().zip(replies) {
            let (due, memory_change) = reply.await?;
            (stage.due, self.views.memory) = (due, self.views.memory.saturating_add_signed(memory_change));
        }
        self.shared.latest().program = program.clone();
        self.program = program;
        Ok(())
    }

    pub(super) fn answer_after_first_round(&mut self, waiting: &mut Waiting) {
        waiting.reloads.drain(..).for_each(|ticket| self.answer_reload(ticket));
        self.answer_spawns();
    }

    pub(super) fn answer_at_end(&mut self, waiting: Waiting) {
        waiting.controls.into_iter().for_each(|ticket| self.answer(ticket, Answer::Done, Payload::default()));
        waiting.stops.into_iter().for_each(|(ticket, id)| self.answer_stop(ticket, id));
    }

    fn answer_reload(&mut self, ticket: Ticket) {
        let scripts_version = self.program.version.clone();
        if !self.log.is_muted {
            self.shared.metrics.count_reload(true);
            tracing::info!(scripts_version, quarantined = self.quarantined.len(), "reloaded");
        }
        let results = [scripts_version.as_str().into()].into_iter().chain(self.quarantined.iter().map(|&id| id.into()));
        self.answer(ticket, Answer::Done, Payload::of(&Value::list(results)));
    }
}
