//! Choosing the inputs of a tick, and carrying them out.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Name, Payload, Purpose, Target, Tick, Ticket, Value};
use greenroom_script::{DeadLetter, Output, Program};

use super::Scheduler;
use crate::persistence::{Action, Input, Key, Verb, Verdict, Version};
use crate::runtime::Crashed;
use crate::shard::SetProgram;
use crate::subsystems::cluster::ClusterCommand;
use crate::subsystems::host_api;
use crate::subsystems::saves::SaveRequest;

/// The tickets of the inputs that are answered later in their tick.
#[derive(Default)]
pub(super) struct LateAnswers {
    /// Answered after the first round.
    pub reloads: Vec<Ticket>,
    /// Pauses, resumes and steps. These and `stops` are answered at the end of the tick.
    pub controls: Vec<Ticket>,
    pub stops: Vec<(Ticket, ActorId)>,
}

pub(super) fn text(text: &str) -> Payload {
    Payload::of(&text.into())
}

impl Scheduler {
    /// Returns the inputs that enter this tick, without requests that nobody waits for any more. Each `Step` gets its
    /// own tick, so the pauses, resumes and steps after it are deferred. Such a control is also deferred if an earlier
    /// input has the same idempotency key, since that input's outcome decides whether the control is a repeat.
    pub(super) fn choose_inputs(&mut self, arrived: Vec<Input>) -> Vec<Input> {
        let (mut chosen, mut is_putting_off) = (Vec::<Input>::with_capacity(arrived.len()), false);
        for input in std::mem::take(&mut self.inputs.later_controls).into_iter().chain(arrived) {
            if matches!(input.action, Action::Pause | Action::Resume | Action::Step) {
                let shares = |key: &Key| chosen.iter().flat_map(|other| &other.key).any(|other| other.name == key.name);
                is_putting_off =
                    is_putting_off || input.key.as_ref().filter(|_| self.is_new(&input)).is_some_and(shares);
                if is_putting_off {
                    self.inputs.later_controls.push(input);
                    continue;
                }
            }
            if !input.is_asked() || self.shared.requests.admit(input.ticket) {
                is_putting_off |= matches!(input.action, Action::Step) && self.is_new(&input);
                chosen.push(input);
            }
        }
        chosen
    }

    /// False if the input's idempotency key is known. Such an input is a repeat or is refused, and has no effect.
    pub(super) fn is_new(&self, input: &Input) -> bool {
        input.key.as_ref().is_none_or(|key| !self.inputs.keys.knows(key))
    }

    /// Carries out the inputs, at the start of a tick.
    pub(super) async fn admit(&mut self, inputs: Vec<Input>) -> Result<LateAnswers, Crashed> {
        let mut waiting = LateAnswers::default();
        for Input { ticket, key, action, submitted } in inputs {
            let began = Instant::now();
            self.bookkeeping.last_ticket = self.bookkeeping.last_ticket.max(ticket.0);
            match (key.map_or(Verdict::First, |key| self.inputs.keys.look_up(key, ticket, self.state.tick)), action) {
                (Verdict::Settled(answer, payload), _) => self.shared.requests.answer(ticket, answer, payload),
                // A repeat cannot withdraw the first request, so it is reported as begun.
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
                (_, Action::Save(name)) => {
                    let name = if name.is_empty() { format!("tick-{}", self.ticks_run()) } else { name };
                    self.shards[0].buffers.effects.commands.push(ActorId::OUTSIDE, SaveRequest { name, ticket });
                    self.apply_commands(Vec::new(), Vec::new()).await?;
                }
                (_, Action::JobDone(result)) => self.finish_job(result).await?,
                (_, Action::Subsystem(input)) => _ = self.give_input(input, ticket).await?,
                (_, Action::Group { opening, actions }) => {
                    self.admit_group((opening, ticket), actions, submitted, &mut waiting).await?
                }
                (_, Action::Format2Saved(_) | Action::Format2Level(_)) => {}
                (_, Action::Spawn { kind, args, name, at }) => self.spawn(ticket, &kind, args, name, at).await?,
                (_, Action::Stop(to)) => waiting.stops.extend(self.stop(ticket, &to).map(|id| (ticket, id))),
                (_, Action::Event { name, payload }) => self.queue_event(ticket, name, payload, submitted).await?,
                (_, Action::Connected(actor)) => self.connect(actor),
                (_, Action::Disconnected(actor, reason)) => self.disconnect(actor, &reason),
                (_, Action::Join(name, tag)) => self.join(name, tag).await?,
                (_, Action::Restarted) => drop(self.tell_cluster(1, ClusterCommand::Restarted).await?),
                (_, Action::Transport(event)) => drop(self.tell_cluster(1, ClusterCommand::Transport(*event)).await?),
                (_, Action::SetBudget(lowered)) => self.set_budget(lowered),
                (_, Action::StartDirector) => {
                    self.bookkeeping.has_failed_director = false;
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
        self.admit_migrants().await?;
        Ok(waiting)
    }

    /// Answers a request from outside, and the repeats that have its idempotency key.
    pub(super) fn answer(&mut self, ticket: Ticket, answer: Answer, payload: Payload) {
        if self.current.groups.note(ticket, answer, &payload) {
            return;
        }
        for ticket in self.inputs.keys.note(ticket, answer, &payload).into_iter().chain([ticket]) {
            self.shared.requests.answer(ticket, answer, payload.clone());
        }
    }

    pub(super) fn admit_request(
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

    /// Uses the version's compiled program, unless the version comes from the journal or another version has been
    /// applied since it was compiled.
    fn compile(&self, Version { rules, scripts, compiled }: Version) -> Result<Arc<Program>, String> {
        let known = self.program.kind_names();
        let program = match compiled.filter(|program| program.kind_names().starts_with(&known)) {
            Some(program) => program,
            None => Arc::new(Program::new(host_api(), rules, scripts, &known).map_err(|error| error.0)?),
        };
        program.check_covers(&self.program, &self.views).map(|()| program).map_err(|error| error.0)
    }

    /// Makes `program` the running version of the scripts, on every shard.
    pub(crate) async fn introduce(&mut self, program: Arc<Program>) -> Result<(), Crashed> {
        self.shared.metrics.introduce(&program);
        let replies: Vec<_> =
            self.shards.iter().map(|shard| shard.address.post(1, SetProgram(program.clone()))).collect();
        for (shard, reply) in self.shards.iter_mut().zip(replies) {
            let (due, memory_change) = reply.await?;
            (shard.due, self.views.memory) = (due, self.views.memory.saturating_add_signed(memory_change));
        }
        self.shared.latest().program = program.clone();
        self.program = program;
        Ok(())
    }

    pub(super) fn answer_after_first_round(&mut self, waiting: &mut LateAnswers) {
        waiting.reloads.drain(..).for_each(|ticket| self.answer_reload(ticket));
        self.answer_spawns();
    }

    pub(super) async fn answer_at_end(&mut self, waiting: LateAnswers) -> Result<(), Crashed> {
        waiting.controls.into_iter().for_each(|ticket| self.answer(ticket, Answer::Done, Payload::default()));
        waiting.stops.into_iter().for_each(|(ticket, id)| self.answer_stop(ticket, id));
        self.close_groups().await
    }

    fn answer_reload(&mut self, ticket: Ticket) {
        let scripts_version = self.program.version.clone();
        if !self.output.log.is_muted {
            self.shared.metrics.count_reload(true);
            tracing::info!(scripts_version, quarantined = self.current.quarantined.len(), "reloaded");
        }
        let results =
            [scripts_version.as_str().into()].into_iter().chain(self.current.quarantined.iter().map(|&id| id.into()));
        self.answer(ticket, Answer::Done, Payload::of(&Value::list(results)));
    }
}
