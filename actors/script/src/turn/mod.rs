//! One actor's turn in a round: what runs next, and running it.

mod arguments;
mod atomic;
mod body;
mod director;
mod ending;
mod host_api;
mod lifecycle;
mod mail;
mod memory;
mod overrun;
mod receiving;
mod reload;
mod repeating;
mod replies;
mod requests;
mod round;
mod sandbox;
mod services;
mod state;
mod supervision;
mod top_level;
mod top_level_spawns;
mod type_map;
mod watch;

use greenroom_kernel::{Answer, Failure, Letter, Mailbox, Payload, Purpose, Ticket, Token};
use greenroom_lua::{Anchor, Bounds, Resumption, RunOutcome, Stack};

pub use self::arguments::{Argument, Checked, HostError, argument, bad_argument, point, refuse};
pub(crate) use self::ending::{lines, unpack};
pub use self::host_api::{
    BodyField, CallFn, HostApi, HostFunction, ResumeFn, return_boolean, return_payload, return_point, return_results,
};
pub(crate) use self::host_api::{place_of_caller, return_values};
pub use self::mail::MAIL_BYTES_PER_STEP;
pub(crate) use self::memory::NEWBORN_BYTES;
pub use self::memory::{COPY_BYTES, EFFECT_BYTES, PRINTED_COPIES, SAID_COPIES};
pub(crate) use self::overrun::Overrun;
use self::overrun::Queue;
use self::round::TurnOverlay;
pub use self::round::{Pass, Round, Scratch};
pub(crate) use self::sandbox::{run_in_sandbox, trial_of};
pub(crate) use self::state::{ActorState, AgendaItem};
pub use self::supervision::QuarantineCause;
pub(crate) use self::top_level::ModuleRuns;
pub use self::watch::{
    Audience, Capture, Coverage, Happening, Outcome, Site, Spot, Topic, TurnWatcher, Watcher, code_lines,
    describe_actor,
};
pub(crate) use self::watch::{Watch, is_users};
use crate::messaging::{DirectoryCommand, Exit, ListenerKind};
use crate::profile::Run;
use crate::program::Program;
use crate::task::{Role, State, TaskId, Wait};

/// What a turn needs from the owner of its Lua state.
pub(crate) enum After {
    Rest,
    Gone,
    /// Make a new Lua state, and then continue the turn.
    NewState,
    /// Reload the scripts, and then continue the turn.
    Reload,
}

/// One actor's turn in a round. Host functions are given it.
pub struct Turn<'t, 'r> {
    pub(crate) me: &'t mut ActorState,
    pub(crate) mailbox: &'t mut Mailbox,
    pub(crate) round: &'t mut Round<'r>,
    /// The innermost running task. `None` in `<close>` variables and metamethods that the host itself runs.
    pub(crate) current: Option<TaskId>,
    /// The actor ends as soon as no task is running.
    pub(crate) exit: Option<Exit>,
    /// It is ending, so asking it to stop changes nothing.
    pub(crate) is_ending: bool,
    /// Nothing may pause or wait, since the actor is not free to go on with it.
    pub(crate) is_out_of_turn: bool,
    /// The first result of a [`Role::Reloaded`] task that has returned.
    pub(crate) reload_result: Option<Anchor>,
}

impl<'t, 'r> Turn<'t, 'r> {
    /// Code that cannot pause is ended when it owes this many ticks' worth of steps.
    pub(crate) const DEBT_TICKS_MAX: i64 = 20;

    #[inline]
    pub(crate) fn new(me: &'t mut ActorState, mailbox: &'t mut Mailbox, round: &'t mut Round<'r>) -> Self {
        Self {
            me,
            mailbox,
            round,
            current: None,
            exit: None,
            is_ending: false,
            is_out_of_turn: false,
            reload_result: None,
        }
    }

    #[inline]
    pub(crate) fn steps_per_tick(&self) -> i64 {
        self.round.program.rules.limits.steps_per_tick.into()
    }

    #[inline]
    pub(crate) fn bounds(&self) -> Bounds {
        let limits = &self.round.program.rules.limits;
        Bounds { bytes: limits.message_bytes, depth: limits.message_depth }
    }

    pub(crate) fn own_changes(&mut self) -> &mut TurnOverlay {
        self.round.scratch.overlay.get_or_insert_default()
    }

    #[inline(always)]
    pub(crate) fn run(&mut self, stack: &mut Stack<'_>) -> After {
        let tally = self.round.tallies.of(self.me.kind);
        tally.deepest_mailbox = tally.deepest_mailbox.max(self.mailbox.len());
        if self.me.unsettled {
            self.withdraw_calls();
        }
        if self.round.pass != Pass::Run {
            return if self.round.pass == Pass::WhilePaused && self.me.unsettled {
                self.attend_in_pause(stack)
            } else {
                After::Rest
            };
        }
        self.set_budget(stack);
        let after = self.work(stack);
        if !self.round.scratch.holding.is_empty() {
            self.announce_holds();
        }
        after
    }

    #[inline(always)]
    pub(crate) fn set_budget(&mut self, stack: &mut Stack<'_>) {
        let (steps, elapsed) = (self.steps_per_tick(), self.now().0.saturating_sub(self.me.last_turn.0.0));
        let (mut gain, mut floor) = (steps, Self::fuel_floor(self.round.program));
        if let Some(lowered) = self.round.views.lowered_budget {
            // What the actor lacks in steps it may owe, so that code which cannot pause is ended no sooner.
            gain = steps.min(lowered.into());
            floor -= steps - gain;
            if elapsed > 0 {
                self.extend_deadlines(gain);
            }
        }
        if elapsed > 0 {
            stack.set_fuel(gain.min(stack.fuel().max(floor) + gain * elapsed.min(1 << 20) as i64));
            self.me.last_turn = (self.now(), 0);
        }
        let heap_limit = self.round.scratch.allowance.heap_limit;
        let own_limit = if self.me.unsettled { self.me.cold.own_memory_limit } else { 0 };
        stack.set_limits(floor, heap_limit.min(self.round.program.rules.limits.actor_memory.max(own_limit)));
    }

    #[inline]
    pub(crate) fn fuel_floor(program: &Program) -> i64 {
        -i64::from(program.rules.limits.steps_per_tick) * (Self::DEBT_TICKS_MAX - 1)
    }

    /// Paused code, and then the queues: `tick`, due tasks, replies and mail.
    #[inline(always)]
    fn work(&mut self, stack: &mut Stack<'_>) -> After {
        let (now, mut last_queue) = (self.now(), None);
        if self.me.busy_since.is_some() && !self.me.is_quarantined() {
            self.end_code_that_is_busy_too_long(stack);
        }
        loop {
            if self.me.unsettled && self.exit.is_none() {
                let after = self.attend(stack);
                if let (Some(after), None) = (after, self.exit) {
                    return after;
                }
            }
            if let Some(exit) = self.exit {
                if exit == Exit::NeverStarted && self.is_director() {
                    self.keep_failed_director(stack);
                    return After::Rest;
                }
                self.end(stack, exit);
                return After::Gone;
            }
            if self.me.agenda.is_empty() {
                self.me.busy_since = None;
            }
            if stack.fuel() <= 0 || self.round.scratch.allowance.is_overspent() {
                self.me.busy_since = self.me.busy_since.or((!self.me.agenda.is_empty()).then_some(now));
                self.me.backlog = last_queue.map_or(self.me.backlog, |last| self.me.backlog.after_overrun(last));
                return After::Rest;
            }
            let task = if let Some(item) = self.me.agenda.pop_front() {
                self.me.paused = false;
                match item {
                    AgendaItem::Resume(task) => Some(task),
                    _ => match self.run_agenda_item(stack, item) {
                        Some(after) => return after,
                        None => None,
                    },
                }
            } else if let Some((queue, task)) = self.take_next(stack) {
                last_queue = Some(queue);
                task
            } else {
                self.me.backlog = Overrun::None;
                return After::Rest;
            };
            if let Some(task) = task {
                self.activate(stack, task);
            }
        }
    }

    /// Takes work from the first queue that has any, with the task to run for it, if there is one.
    #[inline(always)]
    fn take_next(&mut self, stack: &mut Stack<'_>) -> Option<(Queue, Option<TaskId>)> {
        if let Overrun::Lasting(first) = self.me.backlog {
            return self.take_next_from(stack, first);
        }
        // Spelt out, so that each queue's test leads straight to its own code.
        if self.has_work_in(Queue::Tick) {
            self.take_from(stack, Queue::Tick)
        } else if self.has_work_in(Queue::Timers) {
            self.take_from(stack, Queue::Timers)
        } else if self.has_work_in(Queue::Replies) {
            self.take_from(stack, Queue::Replies)
        } else if self.has_work_in(Queue::Mail) {
            self.take_from(stack, Queue::Mail)
        } else {
            None
        }
    }

    /// The same, where the queues go in a circle from `first`.
    #[cold]
    fn take_next_from(&mut self, stack: &mut Stack<'_>, first: Queue) -> Option<(Queue, Option<TaskId>)> {
        let circle = Queue::ALL.into_iter().cycle().skip(first as usize);
        let queue = circle.take(Queue::ALL.len()).find(|queue| self.has_work_in(*queue))?;
        self.take_from(stack, queue)
    }

    #[inline(always)]
    fn take_from(&mut self, stack: &mut Stack<'_>, queue: Queue) -> Option<(Queue, Option<TaskId>)> {
        let task = match queue {
            Queue::Tick => self.create_tick(stack),
            Queue::Timers => self.me.tasks.timers.pop_due(self.round.tick).and_then(|ticket| self.expire(ticket)),
            Queue::Replies => self.me.answered.pop_front(),
            Queue::Mail if self.me.is_atomic() => {
                self.offer_mail_to_atomic_section(stack);
                None
            }
            Queue::Mail => {
                let letter = self.mailbox.pop()?;
                self.me.last_turn.1 += 1;
                if self.me.unsettled {
                    self.put_off_stop();
                }
                self.read(stack, letter)
            }
        };
        Some((queue, task))
    }

    #[inline(always)]
    fn has_work_in(&self, queue: Queue) -> bool {
        let me = &*self.me;
        match queue {
            Queue::Tick => me.next_tick <= self.now(),
            Queue::Timers => me.tasks.timers.next() <= self.now(),
            Queue::Replies => !me.answered.is_empty(),
            Queue::Mail if self.mailbox.is_empty() => false,
            Queue::Mail if me.is_atomic() => me.awaited_mail_has_come(self.mailbox),
            Queue::Mail => me.holders.is_empty() && me.last_turn.1 < self.round.program.rules.limits.messages_per_tick,
        }
    }

    /// Checks the actor's cold state, and says if the turn cannot go on as it is.
    #[cold]
    fn attend(&mut self, stack: &mut Stack<'_>) -> Option<After> {
        if self.me.cold.outdated && self.can_reload() {
            return Some(After::Reload);
        }
        self.serve_operators(stack);
        if self.me.is_quarantined() {
            self.exit = self.exit.or(self.mailbox.has_stop().then_some(Exit::Stopped));
            return Some(After::Rest);
        }
        self.stop_if_overdue();
        self.queue_due_restarts();
        None
    }

    #[cold]
    fn attend_in_pause(&mut self, stack: &mut Stack<'_>) -> After {
        if self.me.cold.outdated && self.can_reload() {
            return After::Reload;
        }
        self.set_budget(stack);
        self.serve_operators(stack);
        let Some(exit) = self.exit else { return After::Rest };
        self.end(stack, exit);
        After::Gone
    }

    #[inline(never)]
    fn run_agenda_item(&mut self, stack: &mut Stack<'_>, item: AgendaItem) -> Option<After> {
        match item {
            AgendaItem::Resume(task) => self.activate(stack, task),
            AgendaItem::Exit(exit) => self.exit = Some(exit),
            AgendaItem::Start => self.load_behaviour(stack),
            AgendaItem::Init => {
                // A copy has paid for its file like any other actor, so its profile shows those steps.
                let (steps, tallies) = (self.steps_per_tick() - stack.fuel(), &mut *self.round.tallies);
                let run = tallies.measures.then(|| tallies.begin_run(self.me.kind, &Role::Load).after_steps(steps));
                self.init(stack);
                self.end_activation(stack, run);
            }
            AgendaItem::Acknowledge { to, ticket, ran } => self.acknowledge(to, ticket, ran),
            AgendaItem::RestartRun | AgendaItem::RestartFresh if self.me.is_atomic() => {
                self.me.cold.deferred.push(item)
            }
            AgendaItem::RestartRun => self.start_run(stack),
            AgendaItem::RestartFresh => {
                self.abandon_work(stack, Failure::Failed);
                return self.exit.is_none().then_some(After::NewState);
            }
        }
        None
    }

    /// Ends the wait whose timer is due.
    #[inline(always)]
    fn expire(&mut self, ticket: Ticket) -> Option<TaskId> {
        let task = self.me.tasks.waiting(ticket)?;
        let (id, scratch) = (task.id, &mut *self.round.scratch);
        let State::Waiting(wait) = std::mem::replace(&mut task.state, State::Ready) else { return None };
        match wait {
            Wait::Time => return Some(id),
            Wait::Call { callee, begun, .. } => {
                let detail = scratch.values(&[Token::String(if begun { b"started" } else { b"not_started" })]);
                task.results = scratch.failure(Failure::Timeout, &detail);
                if !begun {
                    let withdraw = Purpose::Withdraw { ticket, reason: Failure::Timeout };
                    self.round.effects.post(Letter::new(self.me.id, callee, withdraw, self.round.tick));
                }
            }
            Wait::Trigger { ran, .. } => task.results = scratch.values(&[Token::Boolean(ran)]),
            _ => task.results = scratch.failure(Failure::Timeout, &Payload::default()),
        }
        self.forget_wait(ticket, &wait);
        Some(id)
    }

    /// Tells whoever knows of a wait that it has ended unanswered.
    pub(crate) fn forget_wait(&mut self, ticket: Ticket, wait: &Wait) {
        let (me, effects) = (self.me.id, &mut *self.round.effects);
        match wait {
            Wait::Call { holds: true, .. } => {
                effects.directory.push((me, DirectoryCommand::Release { caller: me, ticket }))
            }
            Wait::Event(name) => {
                self.me.listeners.remove(
                    me,
                    name.as_bytes(),
                    |listener| listener.listener_kind == ListenerKind::Waiter(ticket),
                    &mut effects.events,
                );
            }
            Wait::Walk { .. } if self.me.walk == Some(ticket) => {
                self.tell(Topic::Walk, || ("the walk ends with its task".into(), None));
                self.interrupt_walk();
            }
            Wait::Request(_) => self.withdraw_request(ticket),
            Wait::Message(name) => _ = self.me.cold.receivers.remove(&(name.clone(), ticket)),
            _ => {}
        }
    }

    /// Makes a waiting task go on after the running one.
    pub(crate) fn wake(&mut self, ticket: Ticket, results: Payload) {
        if let Some(task) = self.me.tasks.waiting(ticket) {
            (task.state, task.results) = (State::Ready, results);
            self.me.agenda.push_back(AgendaItem::Resume(task.id));
            self.me.tasks.timers.remove(ticket);
        }
    }

    /// The directory hears only of the holds that outlast the turn.
    pub(crate) fn announce_holds(&mut self) {
        for ticket in self.round.scratch.holding.drain(..) {
            if let Some(&mut State::Waiting(Wait::Call { callee, .. })) =
                self.me.tasks.waiting(ticket).map(|task| &mut task.state)
            {
                self.round.effects.directory.push((self.me.id, DirectoryCommand::Hold { callee, ticket }));
            }
        }
    }

    /// Runs a ready task from the top level, unless an atomic section keeps it out.
    #[inline(always)]
    pub(crate) fn activate(&mut self, stack: &mut Stack<'_>, id: TaskId) {
        if self.me.is_atomic() && !self.may_run(id) {
            return self.me.cold.deferred.push(AgendaItem::Resume(id));
        }
        let role = if self.round.tallies.measures { self.me.tasks.role_behind(id) } else { None };
        let run = role.map(
            #[inline(always)]
            |role| self.round.tallies.begin_run(self.me.kind, role),
        );
        self.resume(stack, id);
        self.end_activation(stack, run);
    }

    #[inline(always)]
    fn end_activation(&mut self, stack: &Stack<'_>, run: Option<Run>) {
        if let Some(run) = run {
            self.round.tallies.end_run(self.me.kind, run, stack, self.round.program);
        }
        if !self.round.scratch.pausing.is_empty() {
            self.put_paused_first();
        }
    }

    #[cold]
    fn put_paused_first(&mut self) {
        for id in self.round.scratch.pausing.drain(..).rev() {
            self.me.agenda.push_front(AgendaItem::Resume(id));
            self.me.paused = true;
        }
    }

    /// Runs a ready task until it ends, waits or pauses. A host function may call this for a task that it has started.
    pub(crate) fn resume(&mut self, stack: &mut Stack<'_>, id: TaskId) {
        let Some(task) = self.me.tasks.get_mut(id).filter(|task| matches!(task.state, State::Ready)) else { return };
        if let Role::Every { .. } = task.role {
            return self.fire(stack, id);
        }
        task.state = State::Running;
        let thread = task.thread;
        // A watcher is told of each return.
        let has_no_results = task.results.size() == 0 && self.round.scratch.watch.is_none();
        if !self.me.holders.is_empty() {
            stack.charge(self.me.holders.len() / 16);
            self.me.holders.retain(|holder| *holder != id);
        }
        let (outer, may_pause) = (self.current.replace(id), !self.is_out_of_turn);
        let outcome = stack.resume(thread, self, Resumption { may_pause, has_no_results });
        self.current = outer;
        match outcome {
            RunOutcome::Returned(count) => self.finish(stack, id, count),
            RunOutcome::Waiting | RunOutcome::Paused => self.suspend(stack, id, outcome == RunOutcome::Paused),
            RunOutcome::Failed => self.fail(stack, id),
            RunOutcome::Overran => {
                self.overrun(stack, id, "it ran for too long where Lua cannot pause (limits.steps_per_tick)")
            }
            RunOutcome::Abandoned => self.discard(stack, id),
        }
    }

    #[inline]
    fn suspend(&mut self, stack: &mut Stack<'_>, id: TaskId, paused: bool) {
        let now = self.now();
        let Some(task) = self.me.tasks.get_mut(id) else { return };
        if task.is_cancelled() || self.exit.is_some() {
            return self.discard(stack, id);
        }
        if paused {
            task.state = State::Ready;
            task.extras().busy_since.get_or_insert(now);
            self.round.scratch.pausing.push(id);
        } else if let Some(extras) = &mut task.extras {
            extras.busy_since = None;
        }
        if let Some(caller) = task.role.caller_mut()
            && !std::mem::replace(&mut caller.knows_it_began, true)
        {
            self.round.answer(self.me.id, caller.actor, caller.ticket, Answer::Begun, Payload::default());
        }
    }
}
