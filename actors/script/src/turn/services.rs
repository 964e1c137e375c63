//! What a host function can ask of the turn that it runs in. A subsystem's Lua functions need nothing else.

use std::any::Any;

use greenroom_kernel::{ActorId, Failure, KindId, Letter, Name, Payload, Random, Tick, Ticket};
use greenroom_lua::Stack;

use super::Turn;
use super::arguments::{Argument, Checked, HostError, refuse};
use super::memory::EFFECT_BYTES;
use crate::messaging::{COPY_STEPS, EngineEvent, EventCommand, EventSpec, RemoteCommand, Sequencer, Views};
use crate::program::Program;
use crate::task::{Role, TaskId, Wait};

/// Who is running, and what it can read.
impl<'r> Turn<'_, 'r> {
    #[inline]
    pub fn id(&self) -> ActorId {
        self.me.id
    }

    #[inline]
    pub fn kind(&self) -> KindId {
        self.me.kind
    }

    #[inline]
    pub fn now(&self) -> Tick {
        self.round.tick
    }

    #[inline]
    pub fn program(&self) -> &'r Program {
        self.round.program
    }

    /// The world as it was when the round began.
    #[inline]
    pub fn views(&self) -> &'r Views {
        self.round.views
    }

    pub fn sequencer(&self) -> &'r Sequencer {
        self.round.sequencer
    }

    /// Where a subsystem notes what this actor has done in this turn, so that the actor sees its own changes before
    /// the view does. It is dropped when the turn ends.
    pub fn overlay<T: Any + Default + Send>(&mut self) -> &mut T {
        self.own_changes().subsystems.get_or_default()
    }

    /// `None` if [`Self::overlay`] has not been asked for in this turn.
    #[inline]
    pub fn overlay_if_any<T: Any>(&self) -> Option<&T> {
        self.round.scratch.overlay.as_ref()?.subsystems.get()
    }

    /// A buffer that all actors of the shard use in turn. No result may depend on what it held before.
    #[inline]
    pub fn buffer<T: Any + Default + Send>(&mut self) -> &mut T {
        self.round.scratch.buffers.get_or_default()
    }

    /// While the behaviour's `body` is read: whether this is a reload, in which the actor keeps its data.
    pub fn is_reloading(&self) -> bool {
        self.is_out_of_turn
    }

    /// Pushes a host function, such as one whose name starts with `_` and that scripts cannot reach by name.
    pub fn push_host_function(&self, stack: &mut Stack<'_>, name: &str) {
        match self.round.api.functions.iter().position(|function| function.name == name) {
            Some(index) => stack.push_host_function(index),
            None => stack.push_nil(),
        }
    }

    /// A new random stream, seeded by one draw from the actor's own.
    pub fn fork_random(&mut self) -> Random {
        Random::new(self.me.random.bits(), 0)
    }

    /// The kind that an argument names.
    pub fn kind_argument(&self, stack: &mut Stack<'_>, argument: Argument<'_>) -> Checked<KindId> {
        let name = argument.string(stack)?;
        if let Some(kind) = self.round.program.kind(name) {
            return Ok(kind);
        }
        let problem =
            format!("unknown kind '{}'{}", Name::new(&name[..name.len().min(64)]), self.round.program.kind_like(name));
        stack.charge(10_000);
        argument.bad(problem)
    }

    /// Copies the value at `place`, which errors call `root`. Nil gives the empty payload.
    #[inline(always)]
    pub fn copy(&mut self, stack: &mut Stack<'_>, place: usize, root: &str) -> Checked<Payload> {
        if stack.get(place).is_absent() {
            return Ok(Payload::default());
        }
        stack.encode_short(place, self.bounds()).map_or_else(|| self.copy_any(stack, place, root), Ok)
    }

    #[inline(never)]
    fn copy_any(&mut self, stack: &mut Stack<'_>, place: usize, root: &str) -> Checked<Payload> {
        let (bounds, writer) = (self.bounds(), &mut self.round.scratch.writer);
        writer.clear();
        match stack.encode(place, writer, bounds) {
            Ok(()) => Ok(writer.finish()),
            Err(error) => refuse(format!("{root}{error}")),
        }
    }
}

/// Effects. Each needs a [`Turn::charge_memory`] first.
impl Turn<'_, '_> {
    /// Counts an effect of `bytes` towards the world's memory, and towards the actor's until its turn ends.
    ///
    /// Unread notices count as well: no mailbox limit stops those, so this is what stops an actor that causes them
    /// faster than it reads them.
    #[inline(always)]
    pub fn charge_memory(&mut self, stack: &mut Stack<'_>, bytes: usize) -> Checked<()> {
        let notices_fit = self.mailbox.notice_bytes() <= self.round.unread_max();
        if notices_fit && stack.reserve_memory(bytes + Letter::OVERHEAD_BYTES / 2) {
            self.spend(bytes + EFFECT_BYTES)
        } else {
            Err(Box::new(HostError::Memory))
        }
    }

    /// Sends a command to the subsystem whose `Command` has this type. It is applied when the round ends.
    pub fn command<C: Send + 'static>(&mut self, command: C) {
        self.round.effects.commands.push(self.me.id, command);
    }

    pub fn command_cluster(&mut self, command: RemoteCommand) {
        self.round.effects.cluster.push((self.me.id, command));
    }

    pub fn emit(&mut self, event: EngineEvent) {
        self.round.effects.events.push((self.me.id, EventCommand::Announce(event)));
    }

    /// The actor that causes one of the engine's events pays for each listener's copy.
    pub fn charge_for_events(&self, stack: &mut Stack<'_>, events: &[&EventSpec]) {
        stack.charge(events.iter().map(|event| self.round.views.listener_count(event) * COPY_STEPS).sum());
    }
}

/// Waiting. The function gets its task from [`Turn::waiter`], says what the task waits for, and returns `Flow::Wait`.
impl Turn<'_, '_> {
    /// The running task, if it may wait here.
    #[inline(always)]
    pub fn waiter(&self, stack: &Stack<'_>) -> Checked<TaskId> {
        match self.current.and_then(|id| self.me.tasks.get(id)) {
            Some(task) if task.role.may_wait() && task.extras.is_none() && !self.is_out_of_turn && stack.can_wait() => {
                Ok(task.id)
            }
            _ => self.unusual_waiter(stack),
        }
    }

    #[inline(never)]
    fn unusual_waiter(&self, stack: &Stack<'_>) -> Checked<TaskId> {
        let Some(task) = self.current.and_then(|id| self.me.tasks.get(id)) else {
            return refuse("{function} cannot wait here: the engine is closing a variable or running a metamethod");
        };
        if matches!(task.role, Role::Stop) {
            refuse("{function} cannot wait in stop, since the actor is ending")
        } else if !task.role.may_wait() {
            refuse(format!(
                "{{function}} cannot wait in {}; start a task with task.spawn",
                task.role.label().replace("load", "a file's top level")
            ))
        } else if task.extras.as_ref().is_some_and(|extras| extras.requiring > 0) {
            refuse("{function} cannot wait in a module's top level")
        } else if self.is_out_of_turn && matches!(task.role, Role::Eval { .. }) {
            refuse("{function} cannot wait in an actor that is quarantined or busy, or while the world is paused")
        } else if !stack.can_wait() {
            refuse("{function} cannot wait across a C-call boundary, such as a sort comparator or a gsub callback")
        } else {
            Ok(task.id)
        }
    }

    /// Makes the task wait until a subsystem replies under the ticket. For a wait with a timeout, or one that the
    /// subsystem must forget if the task is cancelled, see [`Self::await_reply_for`].
    pub fn await_reply(&mut self, task: TaskId) -> Ticket {
        self.me.tasks.begin_wait(task, Wait::Subsystem, Tick::NEVER)
    }

    /// Makes the task wait until the next tick, and then go on with these results.
    pub fn await_next_tick(&mut self, task: TaskId, results: Payload) {
        if let Some(task) = self.me.tasks.get_mut(task) {
            task.results = results;
        }
        self.wait(task, Wait::Time, 0.0);
    }

    #[inline(always)]
    pub(crate) fn wait(&mut self, task: TaskId, wait: Wait, seconds: f64) -> (Ticket, Tick) {
        let due = self.now().after(self.round.program.rules.ticks(seconds));
        (self.me.tasks.begin_wait(task, wait, due), due)
    }

    /// The results `nil, code`.
    pub fn failure(&mut self, failure: Failure) -> Payload {
        self.round.scratch.failure(failure, &Payload::default())
    }

    /// Whether the running task has been woken with results. One that has only paused has none.
    pub fn has_results(&self) -> bool {
        self.current.and_then(|id| self.me.tasks.get(id)).is_some_and(|task| !task.results.as_bytes().is_empty())
    }

    /// When the running task or its actor first paused, if it has not waited since.
    pub fn busy_since(&self) -> Option<Tick> {
        self.current.and_then(|id| self.me.tasks.get(id)?.busy_since()).into_iter().chain(self.me.busy_since).min()
    }
}
