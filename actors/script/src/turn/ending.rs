//! The ways in which a task ends, and who is told.

use greenroom_kernel::{Answer, Failure, Payload, Token, Writer};
use greenroom_lua::{Frame, RunOutcome, Slot, Stack};

use super::Turn;
use super::memory::EFFECT_BYTES;
use crate::messaging::{Output, ScriptError};
use crate::task::{Caller, Race, Role, State, Task, TaskExtras, TaskId};

/// An error's text is cut here in the log and in a caller's `detail`.
const MESSAGE_BYTES_MAX: usize = 2000;
/// The steps that the `<close>` variables of a terminated task may use.
const GRACE_STEPS: i64 = 10_000;

/// Replaces `count` results at the top by the one value in which a handle keeps them, with `succeeded` first.
fn pack(stack: &mut Stack<'_>, succeeded: bool, count: usize) {
    let first = stack.top() + 1 - count;
    stack.push_table(count + 2, 0);
    stack.insert(first);
    (0..count).rev().for_each(|index| stack.set_item(first, index as i64 + 3));
    stack.push_boolean(succeeded);
    stack.set_item(first, 2);
    stack.push_integer(count as i64 + 1);
    stack.set_item(first, 1);
}

/// Pushes what [`pack`] packed at `place`, and counts it. `None` if it does not fit on the stack.
pub(crate) fn unpack(stack: &mut Stack<'_>, place: usize) -> Option<usize> {
    stack.push_item(place, 1);
    let count = if let Slot::Integer(count @ 0..) = stack.get(stack.top()) { count } else { 0 };
    stack.pop(1);
    stack.make_space(count as usize + 4).then(|| (2..count + 2).map(|index| stack.push_item(place, index)).count())
}

pub(crate) fn lines(frames: impl IntoIterator<Item = Frame>) -> Vec<String> {
    frames.into_iter().map(|frame| frame.to_string()).collect()
}

impl Turn<'_, '_> {
    /// The task has returned `count` results, which are at the top.
    #[inline(always)]
    pub(crate) fn finish(&mut self, stack: &mut Stack<'_>, id: TaskId, count: usize) {
        let top = stack.top() - count;
        let Some(task) = self.me.tasks.get(id) else { return stack.truncate(top) };
        let (thread, unread) = (task.thread, task.results.size());
        match task.role {
            Role::Handler { caller: Some(caller), .. } | Role::Eval { caller } => {
                self.send_results(stack, count, caller, id)
            }
            Role::Handler { .. } | Role::Listener { .. } => {}
            _ => {
                self.finish_other(stack, id, count);
                return stack.truncate(top);
            }
        }
        self.me.tasks.remove(id);
        self.write_off(id, unread);
        self.me.tasks.recycle(stack, thread);
        stack.truncate(top);
    }

    #[inline(never)]
    fn finish_other(&mut self, stack: &mut Stack<'_>, id: TaskId, count: usize) {
        let Some(task) = self.take_task(id) else { return };
        self.me.tasks.recycle(stack, task.thread);
        match task.role {
            Role::Spawned | Role::Racer { .. } | Role::Every { .. } => self.hand_over(stack, task, true, count),
            _ => self.hook_returned(stack, &task.role, count),
        }
    }

    #[inline(always)]
    fn send_results(&mut self, stack: &mut Stack<'_>, count: usize, caller: Caller, task: TaskId) {
        let short = if count == 1 { stack.encode_short(stack.top(), self.bounds()) } else { None };
        let problem = match short.map_or_else(|| self.copy_results(stack, count, task), Ok) {
            Ok(results) if stack.reserve_memory(results.size()) && self.round.spend(results.size() + EFFECT_BYTES) => {
                return self.round.reply(self.me.id, caller, Answer::Done, results);
            }
            Ok(_) => "not enough memory".into(),
            Err(problem) => problem,
        };
        self.refuse_results(caller, task, problem);
    }

    #[inline(never)]
    fn copy_results(&mut self, stack: &mut Stack<'_>, count: usize, task: TaskId) -> Result<Payload, String> {
        let (first, bounds, writer) = (stack.top() + 1 - count, self.bounds(), &mut self.round.scratch.writer);
        writer.clear();
        for index in 0..count {
            let Err(error) = stack.encode(first + index, writer, bounds) else { continue };
            let is_for_operator = self.me.tasks.get(task).is_some_and(|task| task.role.is_operators());
            let sketches = (is_for_operator && !error.is_too_large).then(|| self.sketch_results(stack, count));
            return sketches.flatten().ok_or_else(|| match index {
                0 => format!("reply{error}"),
                _ => format!("results[{}]{error}", index + 1),
            });
        }
        Ok(writer.finish())
    }

    /// Copies the results, with a description in place of each that cannot be copied. `None` if they are too large.
    #[cold]
    fn sketch_results(&mut self, stack: &mut Stack<'_>, count: usize) -> Option<Payload> {
        let (bounds, copy, mut results) = (self.bounds(), &mut self.round.scratch.writer, Writer::default());
        for place in stack.top() + 1 - count..=stack.top() {
            copy.clear();
            match stack.encode(place, copy, bounds) {
                Ok(()) => results.payload(&copy.finish()),
                Err(error) if error.is_too_large => return None,
                Err(_) => results.value(&stack.sketch(place)),
            }
            if results.size() > bounds.bytes {
                return None;
            }
        }
        Some(results.finish())
    }

    #[cold]
    fn refuse_results(&mut self, caller: Caller, task: TaskId, problem: String) {
        let Some(role) = self.me.tasks.get(task).map(|task| task.role.clone()) else { return };
        let message = format!("{}: {} returned what cannot be sent: {problem}", self.file_name(), role.label());
        self.report_error(&role, message.clone(), Vec::new());
        self.tell_caller_of_failure(caller, &message);
    }

    pub(crate) fn tell_caller_of_failure(&mut self, caller: Caller, message: &str) {
        self.round.spend_anyway(EFFECT_BYTES + message.len());
        let detail = self.round.scratch.values(&[Token::String(message.as_bytes())]);
        self.round.reply(self.me.id, caller, Answer::Failed(Failure::Failed), detail);
    }

    /// Removes a task from the actor's records. Its thread is left as it is.
    fn take_task(&mut self, id: TaskId) -> Option<Task> {
        let task = self.me.tasks.take(id)?;
        if let State::Waiting(wait) = &task.state {
            self.forget_wait(task.ticket, wait);
        }
        self.write_off(id, task.results.size());
        Some(task)
    }

    /// Releases what an ended task held: its hold on the mailbox, its atomic sections, and `unread` bytes of results.
    #[inline(always)]
    fn write_off(&mut self, id: TaskId, unread: usize) {
        self.me.answered_bytes = self.me.answered_bytes.saturating_sub(unread);
        if !self.me.holders.is_empty() {
            self.me.holders.retain(|holder| *holder != id);
        }
        if self.me.is_atomic() {
            while self.leave_atomic_section(id) {}
        }
    }

    /// Gives the `count` values at the top to the task's race or handle, if it has one, and pops them.
    fn hand_over(&mut self, stack: &mut Stack<'_>, task: Task, succeeded: bool, count: usize) {
        let TaskExtras { handle, joiners, cause, .. } = task.extras.map(|extras| *extras).unwrap_or_default();
        if let Role::Racer { parent, index } = task.role {
            let Some(Race::Open(racers)) = self.me.tasks.get_mut(parent).and_then(|parent| parent.extras().race.take())
            else {
                return stack.pop(count);
            };
            pack(stack, succeeded, count);
            let results = stack.anchor();
            if let Some(parent) = self.me.tasks.get_mut(parent) {
                (parent.extras().race, parent.extras().cause) = (Some(Race::Decided { winner: index, results }), cause);
                let ticket = parent.ticket;
                self.wake(ticket, Payload::default());
            }
            racers.into_iter().for_each(|racer| self.cancel(stack, racer));
        } else if let Some(handle) = handle {
            pack(stack, succeeded, count);
            stack.push_anchored(handle);
            stack.insert(stack.top() - 1);
            stack.set_handle_value(stack.top() - 1);
            stack.pop(1);
            stack.release(handle);
            joiners.into_iter().for_each(|joiner| self.wake(joiner, Payload::default()));
        } else {
            stack.pop(count);
        }
    }

    /// The task has raised the error at the top.
    #[cold]
    pub(crate) fn fail(&mut self, stack: &mut Stack<'_>, id: TaskId) {
        let Some(mut task) = self.take_task(id) else { return stack.pop(1) };
        let frames = stack.task_frames(task.thread);
        let mut message = self.describe_error(stack);
        let traceback = match task.extras().cause.take() {
            Some((cause, mut inner)) if stack.get(stack.top()) == Slot::String(&cause) => {
                inner.extend(
                    lines(frames.iter().cloned()).into_iter().filter(|line| !inner.contains(line)).collect::<Vec<_>>(),
                );
                inner
            }
            _ => lines(frames.iter().cloned()),
        };
        if !names_a_line(&message) {
            let place = frames.into_iter().find_map(|frame| frame.place).unwrap_or_else(|| self.file_name());
            message = format!("{place}: {message}");
        }
        match (&task.role, stack.get(stack.top())) {
            (Role::Racer { .. }, Slot::String(error)) => {
                task.extras().cause = Some((error[..error.len().min(MESSAGE_BYTES_MAX)].into(), traceback))
            }
            (Role::Racer { .. }, _) => {}
            _ => self.report_error(&task.role, message.clone(), traceback),
        }
        self.close(stack, &mut task);
        self.pass_on_failure(stack, task, &message);
    }

    /// Ends a task that has run for too long.
    #[cold]
    pub(crate) fn overrun(&mut self, stack: &mut Stack<'_>, id: TaskId, why: &str) {
        let Some(mut task) = self.take_task(id) else { return };
        let frames = stack.task_frames(task.thread);
        let place = frames.iter().find_map(|frame| frame.place.clone()).unwrap_or_else(|| self.file_name());
        let message = format!("{place}: ended, since {why}");
        self.report_error(&task.role, message.clone(), lines(frames));
        let fuel = stack.fuel();
        stack.set_fuel(fuel.max(GRACE_STEPS - self.steps_per_tick() * (Self::DEBT_TICKS_MAX - 1)));
        self.cancel_racers(stack, &mut task);
        self.close(stack, &mut task);
        stack.set_fuel(fuel.min(stack.fuel()));
        self.count_overrun();
        stack.push_string(&message);
        self.pass_on_failure(stack, task, &message);
    }

    /// Pops the error.
    fn pass_on_failure(&mut self, stack: &mut Stack<'_>, mut task: Task, message: &str) {
        if let Some(&mut caller) = task.role.caller_mut() {
            self.tell_caller_of_failure(caller, message);
        }
        let role = task.role.clone();
        self.hand_over(stack, task, false, 1);
        self.hook_failed(stack, &role);
    }

    /// The text of the error at the top.
    pub(crate) fn describe_error(&mut self, stack: &mut Stack<'_>) -> String {
        let (error, outer) = (stack.top(), self.current.take());
        let is_text = matches!(stack.get(error), Slot::String(_));
        let converted = !is_text && stack.push_text(error, self) == RunOutcome::Returned(1);
        self.current = outer;
        let mut text = match stack.get(if converted { error + 1 } else { error }) {
            Slot::String(text) => String::from_utf8_lossy(&text[..text.len().min(MESSAGE_BYTES_MAX)]).into_owned(),
            other => format!("an error of type {}", other.type_name()),
        };
        let (writer, bounds) =
            (&mut self.round.scratch.writer, greenroom_lua::Bounds { bytes: MESSAGE_BYTES_MAX / 4, depth: 8 });
        writer.clear();
        if stack.get(error) == Slot::Table && text.starts_with("table: ") && stack.encode(error, writer, bounds).is_ok()
        {
            text = writer.finish().value().to_string();
        }
        stack.truncate(error);
        text
    }

    pub(crate) fn report_error(&mut self, role: &Role, message: String, traceback: Vec<String>) {
        self.note_lack_of_memory(&message);
        // Code that starts failing tasks in a loop must not fill the memory with their reports. Nor must a million
        // dormant actors that are refused memory at once: the log names their kind as held back.
        let allowance = &self.round.scratch.allowance;
        if allowance.has_no_share() && allowance.was_throttled || !self.round.spend(0) {
            return;
        }
        let texts = traceback.iter().chain([&message]).map(|text| text.len() + size_of::<String>());
        self.round.spend_anyway(EFFECT_BYTES + texts.sum::<usize>());
        let (who, task, is_operators) = (self.me.who(), role.label(), role.is_operators());
        let error = ScriptError { who, task, is_operators, tick: self.now(), message, traceback };
        self.round.effects.output.push((self.me.id, Output::Error(Box::new(error))));
    }

    pub(crate) fn file_name(&self) -> String {
        self.round.program.behaviour(self.me.kind).map_or("?", |chunk| chunk.name()).into()
    }

    /// Runs the task's `<close>` variables and gives back what it held.
    fn close(&mut self, stack: &mut Stack<'_>, task: &mut Task) {
        stack.charge(20);
        let outer = self.current.take();
        let outcome = stack.close(task.thread, self);
        self.current = outer;
        stack.charge(self.release_claims(|claimant| claimant == task.id));
        if outcome == RunOutcome::Failed {
            let message = self.describe_error(stack);
            stack.pop(1);
            self.report_error(&task.role, message, vec!["[C]: in a <close> variable".into()]);
        } else if outcome == RunOutcome::Overran {
            let message = format!("{}: a <close> variable was ended, since it ran for too long", self.file_name());
            self.report_error(&task.role, message, Vec::new());
            self.count_overrun();
        }
        self.me.tasks.recycle(stack, task.thread);
        if let Role::Every { function, .. } = task.role {
            stack.release(function);
        }
        if let Some(Race::Decided { results, .. }) = task.extras.as_mut().and_then(|extras| extras.race.take()) {
            stack.release(results);
        }
    }

    /// Cancels a task. One that is running ends when control is back with it.
    pub(crate) fn cancel(&mut self, stack: &mut Stack<'_>, id: TaskId) {
        let is_running = |task: &Task| matches!(task.state, State::Running);
        if !self.me.tasks.get(id).is_some_and(is_running) {
            return self.discard(stack, id);
        }
        // A racer that has yet to wait runs inside its parent's call, and must not outlive it either.
        let mut family = vec![id];
        while let Some(member) = family.pop() {
            let Some(task) = self.me.tasks.get_mut(member).filter(|task| is_running(task)) else { continue };
            task.extras().cancelled = true;
            if let Some(Race::Open(racers)) = &task.extras().race {
                family.extend(racers);
            }
        }
    }

    /// Cancels a task that is not running any more.
    pub(crate) fn discard(&mut self, stack: &mut Stack<'_>, id: TaskId) {
        self.discard_as(
            stack,
            id,
            if self.exit.is_some() || self.is_ending { Failure::NoActor } else { Failure::Failed },
        );
    }

    /// `failure` is what its caller gets, if it has one.
    pub(crate) fn discard_as(&mut self, stack: &mut Stack<'_>, id: TaskId, failure: Failure) {
        let Some(mut task) = self.take_task(id) else { return };
        self.cancel_racers(stack, &mut task);
        self.close(stack, &mut task);
        if let Some(&mut caller) = task.role.caller_mut() {
            self.round.reply(self.me.id, caller, Answer::Failed(failure), Payload::default());
        }
        if !matches!(task.role, Role::Racer { .. }) {
            stack.push_string("cancelled");
            self.hand_over(stack, task, false, 1);
        }
    }

    /// Innermost first, and without recursion, since races nest as deep as memory allows.
    fn cancel_racers(&mut self, stack: &mut Stack<'_>, task: &mut Task) {
        let racers = |task: &mut Task| match task
            .extras
            .as_mut()
            .and_then(|extras| extras.race.take_if(|race| matches!(race, Race::Open(_))))
        {
            Some(Race::Open(racers)) => racers,
            _ => Vec::new(),
        };
        let mut all = racers(task);
        for index in 0.. {
            let Some(&racer) = all.get(index) else { break };
            all.extend(self.me.tasks.get_mut(racer).map(racers).unwrap_or_default());
        }
        all.into_iter().rev().for_each(|racer| self.cancel(stack, racer));
    }
}

/// Whether it starts like `guard.lua:14:`.
fn names_a_line(message: &str) -> bool {
    let mut parts = message.splitn(3, ':').skip(1);
    parts.next().is_some_and(|line| line.parse::<u32>().is_ok()) && parts.next().is_some()
}
