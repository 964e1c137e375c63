//! What follows a failure: restarts with growing delays, quarantine, and an operator's eval and revive.

use greenroom_kernel::{Answer, Letter, Payload, Purpose, Tick, Value};
use greenroom_lua::{Slot, Stack};
use serde::{Deserialize, Serialize};

use super::Turn;
use super::round::Pass;
use super::state::AgendaItem;
use crate::messaging::{Exit, Listener, ListenerKind, Output};
use crate::task::{Caller, Role, TaskId};

const WINDOW_SECONDS: f64 = 60.0;
const FAILURES_MAX: usize = 5;
/// A chain of tasks that wake each other may run for this many times `busy_seconds`, since each task alone may be well
/// behaved.
const RELAY_FACTOR: u64 = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Supervision {
    pub quarantined: bool,
    /// The ticks of the strikes in the last 60 s.
    failures: Vec<Tick>,
    /// The number of failures since the actor last went 60 s without failing.
    streak: u32,
    /// The tick of the last overrun. A failure in the same tick is taken to be that overrun, propagated.
    last_overrun: Option<Tick>,
    restarts: Vec<(Tick, Restart)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<QuarantineCause>>,
}

/// Why an actor is in quarantine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuarantineCause {
    pub tick: Tick,
    /// A clause, such as "its reload failed".
    pub reason: String,
    /// The task of the actor's last error, and that error with its traceback.
    pub task: Option<String>,
    pub error: Option<String>,
    pub traceback: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Restart {
    Run,
    Tick,
    Fresh,
}

#[derive(PartialEq)]
pub(crate) enum Policy {
    Keep,
    Fresh,
    Never,
}

impl Supervision {
    pub fn is_pending(&self) -> bool {
        self.quarantined || !self.restarts.is_empty()
    }

    pub fn ticks_mut(&mut self) -> impl Iterator<Item = &mut Tick> {
        let (restarts, cause) = (self.restarts.iter_mut().map(|(due, _)| due), self.cause.as_mut());
        self.failures.iter_mut().chain(&mut self.last_overrun).chain(restarts).chain(cause.map(|cause| &mut cause.tick))
    }

    pub fn next_restart(&self) -> Tick {
        self.restarts.iter().map(|(due, _)| *due).min().unwrap_or(Tick::NEVER)
    }
}

impl Turn<'_, '_> {
    pub(crate) fn restart_policy(&mut self, stack: &mut Stack<'_>) -> Result<Policy, String> {
        self.push_option(stack, b"restart");
        let policy = match stack.get(stack.top()) {
            // A function is accepted, since a behaviour may have a method called `restart`.
            Slot::Nil | Slot::Function | Slot::String(b"keep") => Ok(Policy::Keep),
            Slot::String(b"fresh") => Ok(Policy::Fresh),
            Slot::String(b"never") => Ok(Policy::Never),
            _ => Err(format!("{}: restart must be \"keep\", \"fresh\" or \"never\"", self.file_name())),
        };
        stack.pop(1);
        policy
    }

    /// `run` or `tick` has failed.
    pub(crate) fn supervise(&mut self, stack: &mut Stack<'_>, role: &Role) {
        let mut restart = if matches!(role, Role::Run) { Restart::Run } else { Restart::Tick };
        if restart == Restart::Run {
            self.cancel_work_of_run(stack, false);
        } else {
            self.me.next_tick = Tick::NEVER;
        }
        match self.restart_policy(stack) {
            Ok(Policy::Never) => return self.exit = self.exit.or(Some(Exit::Failed)),
            Ok(Policy::Fresh) => restart = Restart::Fresh,
            Ok(Policy::Keep) | Err(_) => {}
        }
        if self.me.cold.supervision.last_overrun != Some(self.now()) {
            self.count_failure();
        }
        let (now, rules) = (self.now(), &self.round.program.rules);
        let supervision = &mut self.me.unsettle().supervision;
        let pause = f64::from(1 << supervision.streak.saturating_sub(1).min(6));
        if !supervision.restarts.iter().any(|(_, planned)| *planned == restart) {
            supervision.restarts.push((now.after(rules.ticks(pause)), restart));
        }
    }

    /// Cancels the tasks, timers and function listeners that `run` started, and with `handlers` its other subscriptions.
    pub(crate) fn cancel_work_of_run(&mut self, stack: &mut Stack<'_>, handlers: bool) {
        self.me.tasks.select(|task| task.from_run).into_iter().for_each(|task| self.cancel(stack, task));
        let goes =
            |listener: &Listener| listener.from_run && (handlers || listener.listener_kind != ListenerKind::Handler);
        let functions = self.me.listeners.sweep(self.me.id, goes, &mut self.round.effects.events);
        functions.into_iter().for_each(|function| stack.release(function));
    }

    pub(crate) fn count_overrun(&mut self) {
        if self.me.cold.supervision.last_overrun.replace(self.round.tick) != Some(self.round.tick) {
            self.count_failure();
        }
    }

    fn count_failure(&mut self) {
        let (now, window) = (self.now(), self.round.program.rules.ticks(WINDOW_SECONDS));
        let supervision = &mut self.me.cold.supervision;
        supervision.failures.retain(|failure| failure.after(window) > now);
        supervision.streak = if supervision.failures.is_empty() { 1 } else { supervision.streak.saturating_add(1) };
        supervision.failures.push(now);
        if supervision.failures.len() >= FAILURES_MAX && !self.is_ending {
            self.quarantine(&format!("it failed {FAILURES_MAX} times in {WINDOW_SECONDS} s"));
        }
    }

    /// Keeps the reason, with the last error of this turn.
    pub(crate) fn note_cause_of_quarantine(&mut self, reason: &str) {
        let mut own = self.round.effects.output.iter().rev().take_while(|(author, _)| *author == self.me.id);
        let error = own.find_map(|(_, output)| if let Output::Error(error) = output { Some(error) } else { None });
        self.me.cold.supervision.cause = Some(Box::new(QuarantineCause {
            tick: self.round.tick,
            reason: reason.into(),
            task: error.map(|error| error.task.clone()),
            error: error.map(|error| error.message.clone()),
            traceback: error.map(|error| error.traceback.clone()).unwrap_or_default(),
        }));
    }

    pub(crate) fn quarantine(&mut self, reason: &str) {
        if !std::mem::replace(&mut self.me.unsettle().supervision.quarantined, true) {
            self.note_cause_of_quarantine(reason);
            self.interrupt_walk();
            self.interrupt_claims();
            self.round.effects.output.push((self.me.id, Output::Quarantined(self.me.who())));
        }
    }

    /// Clears the actor's strikes, and makes its pending restarts due now.
    pub(crate) fn clear_strikes(&mut self) {
        let now = self.now();
        let supervision = &mut self.me.unsettle().supervision;
        let restarts = supervision.restarts.iter().map(|(_, restart)| (now, *restart)).collect();
        if std::mem::replace(supervision, Supervision { restarts, ..Supervision::default() }).quarantined {
            self.skip_missed_firings();
        }
    }

    /// Cancels the pending restarts for a reload, which starts `run` and `tick` itself. Returns whether a fresh restart
    /// is still to come.
    pub(crate) fn drop_restarts(&mut self) -> bool {
        let restarts = &mut self.me.cold.supervision.restarts;
        restarts.retain(|(_, restart)| *restart == Restart::Fresh);
        let is_planned = !restarts.is_empty();
        self.me.agenda.retain(|item| !matches!(item, AgendaItem::RestartRun));
        self.me.cold.deferred.retain(|item| !matches!(item, AgendaItem::RestartRun));
        is_planned
            || self.me.agenda.iter().chain(&self.me.cold.deferred).any(|item| matches!(item, AgendaItem::RestartFresh))
    }

    pub(crate) fn queue_due_restarts(&mut self) {
        let now = self.now();
        let restarts = &mut self.me.cold.supervision.restarts;
        while let Some(place) = restarts.iter().position(|(due, _)| *due <= now) {
            self.round.tallies.of(self.me.kind).restarts += 1;
            match restarts.remove(place).1 {
                Restart::Run => self.me.agenda.push_back(AgendaItem::RestartRun),
                Restart::Fresh => self.me.agenda.push_back(AgendaItem::RestartFresh),
                Restart::Tick => self.me.next_tick = now,
            }
        }
    }

    /// The tasks that have paused, innermost first. They lead the agenda.
    pub(crate) fn paused_tasks(&self) -> Vec<TaskId> {
        let task = |item: &AgendaItem| if let AgendaItem::Resume(id) = item { self.me.tasks.get(*id) } else { None };
        self.me.agenda.iter().filter_map(task).filter(|task| task.busy_since().is_some()).map(|task| task.id).collect()
    }

    #[cold]
    pub(crate) fn end_code_that_is_busy_too_long(&mut self, stack: &mut Stack<'_>) {
        let rules = &self.round.program.rules;
        let (seconds, ticks) = (rules.limits.busy_seconds, rules.busy_ticks());
        for id in self.paused_tasks() {
            if self
                .me
                .tasks
                .get(id)
                .and_then(|task| task.busy_since())
                .is_some_and(|since| since.after(ticks) <= self.now())
            {
                let why = format!("it ran for {seconds} s without waiting (limits.busy_seconds)");
                self.watch_overrun(stack, id, &why);
                self.overrun(stack, id, &why);
            }
        }
        // Tasks that keep waking each other, with no time passing, count as one endless loop.
        if self
            .me
            .busy_since
            .take_if(|since| since.after(ticks.saturating_mul(RELAY_FACTOR)) <= self.round.tick)
            .is_some()
        {
            let relay = self
                .me
                .agenda
                .iter()
                .filter_map(|item| if let AgendaItem::Resume(id) = item { Some(*id) } else { None });
            for id in relay.collect::<Vec<_>>() {
                self.overrun(stack, id, "tasks kept waking each other with no time passing (limits.busy_seconds)");
            }
        }
    }

    /// Call this once in each tick in which the actor gains only `gain` steps. Only that share of such ticks counts
    /// towards `limits.busy_seconds`, so no code is ended because it was slowed.
    #[cold]
    pub(crate) fn extend_deadlines(&mut self, gain: i64) {
        let counted = |tick: Tick| u128::from(tick.0) * gain as u128 / self.steps_per_tick() as u128;
        if counted(self.now()) != counted(self.now().after(1)) {
            return;
        }
        let put_off = |tick: &mut Option<Tick>| *tick = tick.map(|tick| tick.after(1));
        for id in self.paused_tasks() {
            self.me.tasks.get_mut(id).into_iter().for_each(|task| put_off(&mut task.extras().busy_since));
        }
        put_off(&mut self.me.busy_since);
        if self.me.unsettled {
            put_off(&mut self.me.cold.stop_by);
        }
    }

    /// Extends the deadline of a pending stop, since an actor that is reading its mail will reach the stop.
    #[cold]
    pub(crate) fn put_off_stop(&mut self) {
        let later = self.now().after(self.round.program.rules.busy_ticks());
        self.me.cold.stop_by.iter_mut().for_each(|by| *by = later);
    }

    /// Stops an actor that cannot reach its stop because an atomic section or its own tasks keep it from reading mail.
    /// A handler that is in a call or is paused is still working on earlier mail, and has a deadline of its own.
    pub(crate) fn stop_if_overdue(&mut self) {
        let is_handler =
            |id: &TaskId| self.me.tasks.get(*id).is_some_and(|task| matches!(task.role, Role::Handler { .. }));
        if self.me.cold.stop_by.is_some_and(|by| by <= self.now()) {
            if !self.me.holders.is_empty() || self.paused_tasks().iter().any(is_handler) {
                self.put_off_stop();
            } else {
                self.exit = self.exit.or(Some(Exit::Stopped));
            }
        }
    }

    pub(crate) fn serve_operators(&mut self, stack: &mut Stack<'_>) {
        // An actor that has not started has no `self` yet, and its start is next on the agenda.
        if matches!(self.me.agenda.front(), Some(AgendaItem::Start)) && !self.me.is_quarantined() {
            return;
        }
        while self.exit.is_none() && !self.me.cold.urgent.is_empty() {
            let letter = self.me.cold.urgent.remove(0);
            match letter.purpose {
                Purpose::Eval { ticket } => self.eval(
                    stack,
                    &letter,
                    Caller { actor: letter.from, ticket, holds: false, knows_it_began: false },
                ),
                Purpose::Steer { ticket } => self.steer(
                    stack,
                    &letter,
                    Caller { actor: letter.from, ticket, holds: false, knows_it_began: false },
                ),
                Purpose::Revive { ticket } => {
                    let was_quarantined = self.me.is_quarantined();
                    if was_quarantined {
                        self.clear_strikes();
                    }
                    self.round.answer(
                        self.me.id,
                        letter.from,
                        ticket,
                        Answer::Done,
                        Payload::of(&Value::Boolean(was_quarantined)),
                    );
                }
                _ => {}
            }
        }
    }

    /// Runs an operator's code, as an expression if it is one.
    fn eval(&mut self, stack: &mut Stack<'_>, letter: &Letter, caller: Caller) {
        let Value::String(code) = letter.payload.value() else {
            return self.tell_caller_of_failure(caller, "the code is not text");
        };
        let compiles =
            |stack: &mut Stack<'_>, start: &str| stack.push_compiled(c"=eval", &[start.as_bytes(), &code].concat());
        if !compiles(stack, "local self = ... return ") {
            stack.pop(1);
            if !compiles(stack, "local self = ... ;") {
                let message = self.describe_error(stack);
                stack.pop(1);
                return self.tell_caller_of_failure(caller, &message);
            }
        }
        match self.me.object {
            Some(object) => stack.push_anchored(object.this),
            None => stack.push_nil(),
        }
        self.run_urgently(stack, 2, caller);
    }

    /// Carries out a scene's command, whatever the behaviour is.
    fn steer(&mut self, stack: &mut Stack<'_>, letter: &Letter, caller: Caller) {
        let Some(chunk) = self.round.program.built_in("greenroom/internal/steer.lua") else { return };
        stack.push_chunk(chunk);
        stack.push_string(letter.name.as_bytes());
        let arguments = stack.push_payload_values(&letter.payload).unwrap_or(0);
        self.run_urgently(stack, 2 + arguments, caller);
    }

    /// Makes a task of the values at the top. If the actor is quarantined or busy, the task gets its own budget of
    /// steps and cannot wait.
    fn run_urgently(&mut self, stack: &mut Stack<'_>, values: usize, caller: Caller) {
        let task = self.me.tasks.create(stack, values, Role::Eval { caller }).id;
        if self.round.pass == Pass::WhilePaused
            || self.me.is_quarantined()
            || self.me.paused
            || self.me.is_atomic()
            || stack.fuel() <= 0
        {
            self.run_out_of_turn(stack, task);
        } else {
            self.activate(stack, task);
        }
    }

    /// Runs a task to its end now, whatever the actor was doing, on a separate budget of steps.
    pub(crate) fn run_out_of_turn(&mut self, stack: &mut Stack<'_>, task: TaskId) {
        let (fuel, was_out_of_turn) = (stack.fuel(), std::mem::replace(&mut self.is_out_of_turn, true));
        stack.set_fuel(self.steps_per_tick());
        self.resume(stack, task);
        stack.set_fuel(fuel);
        self.is_out_of_turn = was_out_of_turn;
    }
}
