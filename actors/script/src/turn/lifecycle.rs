//! An actor's hooks, from loading its behaviour to `stop`.

use greenroom_kernel::{Failure, Tick};
use greenroom_lua::{RunOutcome, Slot, Stack};

use super::Turn;
use super::state::AgendaItem;
use crate::messaging::{DirectoryCommand, Exit};
use crate::program::{BLUEPRINT_BYTES_MAX, Blueprint, Object};
use crate::task::{Role, TaskId};

impl Turn<'_, '_> {
    pub(crate) fn load_behaviour(&mut self, stack: &mut Stack<'_>) {
        let Some(chunk) = self.round.program.behaviour(self.me.kind) else {
            return self.exit = Some(Exit::NeverStarted);
        };
        self.me.cold.behaviour_chunk = chunk.id();
        self.begin_start();
        stack.push_chunk(chunk);
        let task = self.me.tasks.create(stack, 1, Role::Load).id;
        self.activate(stack, task);
    }

    /// Pushes a field of the behaviour or of what it inherits from. An error on the way is logged, and reads as nil.
    #[inline(always)]
    pub(crate) fn push_option(&mut self, stack: &mut Stack<'_>, name: &[u8]) {
        let Some(object) = self.me.object else { return stack.push_nil() };
        let outer = self.current.take();
        let outcome = stack.push_inherited(object.behaviour, name, self);
        self.current = outer;
        if outcome != RunOutcome::Returned(1) {
            self.report_failed_lookup(stack, name, outcome);
        }
    }

    #[cold]
    fn report_failed_lookup(&mut self, stack: &mut Stack<'_>, name: &[u8], outcome: RunOutcome) {
        self.round.scratch.may_make_blueprint = false;
        let problem = if outcome == RunOutcome::Failed { self.describe_error(stack) } else { "it was ended".into() };
        stack.pop((outcome == RunOutcome::Failed).into());
        let message = format!("{}: looking up '{}' failed: {problem}", self.file_name(), String::from_utf8_lossy(name));
        self.report_error(&Role::Load, message, Vec::new());
        if outcome == RunOutcome::Overran {
            self.count_overrun();
        }
        stack.push_nil();
    }

    /// Pushes a method and `self`, if the behaviour has it.
    #[inline(always)]
    pub(crate) fn push_method(&mut self, stack: &mut Stack<'_>, name: &[u8]) -> bool {
        self.push_option(stack, name);
        match self.me.object {
            Some(object) if !matches!(stack.get(stack.top()), Slot::Nil | Slot::Boolean(false)) => {
                stack.push_anchored(object.this);
                true
            }
            _ => {
                stack.pop(1);
                false
            }
        }
    }

    pub(crate) fn has_method(&mut self, stack: &mut Stack<'_>, name: &[u8]) -> bool {
        let has_it = self.push_method(stack, name);
        stack.pop(2 * usize::from(has_it));
        has_it
    }

    /// Makes the table at the top the behaviour, or says what is wrong with it.
    pub(crate) fn adopt_behaviour(&mut self, stack: &mut Stack<'_>) -> Result<(), String> {
        let behaviour = stack.top();
        if stack.get(behaviour) != Slot::Table {
            let got = stack.get(behaviour).type_name();
            return Err(format!("{}: a behaviour's file must return a table, not {got}", self.file_name()));
        }
        self.take_fingerprints(stack, None);
        let (this, link) = self.me.object.map(|object| (object.this, object.link)).unwrap_or_else(|| {
            stack.push_table(0, 1);
            stack.push_table(0, 0);
            stack.push_copy(behaviour + 1);
            stack.set_metatable(behaviour + 2);
            (stack.anchor(), stack.anchor())
        });
        stack.push_anchored(link);
        stack.push_copy(behaviour);
        stack.set_field(behaviour + 1, "__index");
        stack.truncate(behaviour);
        if let Some(earlier) = self.me.object.replace(Object { this, link, behaviour: stack.anchor() }) {
            stack.release(earlier.behaviour);
        }
        self.me.hears_refusals = self.has_method(stack, b"on_undelivered");
        self.restart_policy(stack).map(drop)
    }

    /// Every new actor settles here, so that a copy from a blueprint cannot be told from one whose file has run.
    fn settle_and_offer_blueprint(&mut self, stack: &mut Stack<'_>) {
        let is_pure = std::mem::take(&mut self.round.scratch.may_make_blueprint);
        // A copy's turn would not begin without steps.
        if stack.settle_if_idle() && is_pure && stack.fuel() > 0 {
            let (me, program) = (&*self.me, self.round.program);
            program.blueprints.offer(me.kind, program.rules.limits.world_memory, || {
                Some(Blueprint {
                    heap: stack.snapshot(BLUEPRINT_BYTES_MAX)?,
                    object: me.object?,
                    tasks: me.tasks.clone(),
                    module_chunks: me.cold.module_chunks.clone(),
                    hears_refusals: me.hears_refusals,
                })
            });
        }
    }

    /// Goes on with the start of an actor whose file has run.
    pub(super) fn init(&mut self, stack: &mut Stack<'_>) {
        if let Err(message) = self.describe_body(stack) {
            self.refuse_behaviour(message);
        } else if self.push_method(stack, b"init") {
            stack.push_payload(&self.me.cold.args);
            let init = self.me.tasks.create(stack, 3, Role::Init).id;
            self.resume(stack, init);
        } else {
            self.begin_running(stack);
        }
    }

    fn refuse_behaviour(&mut self, message: String) {
        self.report_error(&Role::Load, message, Vec::new());
        self.exit = Some(Exit::NeverStarted);
    }

    /// A task that the engine started for a hook has returned `count` results, which are at the top.
    pub(crate) fn hook_returned(&mut self, stack: &mut Stack<'_>, role: &Role, count: usize) {
        match role {
            Role::Load => {
                stack.push_nil();
                stack.pop(count);
                match self.adopt_behaviour(stack) {
                    Err(message) => self.refuse_behaviour(message),
                    Ok(()) => {
                        self.settle_and_offer_blueprint(stack);
                        self.init(stack);
                    }
                }
            }
            Role::Init => self.begin_running(stack),
            Role::Run => self.me.cold.run = None,
            // A `tick` that was paused must not be followed at once by the next `tick`, or nothing else would ever run.
            Role::Tick => self.me.next_tick = self.me.next_tick.max(self.now().after(1)),
            Role::Reloaded => {
                stack.push_nil();
                stack.pop(count);
                self.reload_result = Some(stack.anchor());
            }
            _ => {}
        }
    }

    pub(crate) fn hook_failed(&mut self, stack: &mut Stack<'_>, role: &Role) {
        match role {
            Role::Load | Role::Init => self.exit = Some(Exit::NeverStarted),
            Role::Run | Role::Tick => self.supervise(stack, role),
            _ => {}
        }
    }

    fn begin_running(&mut self, stack: &mut Stack<'_>) {
        self.finish_start();
        self.schedule_tick(stack);
        if let Some(run) = self.create_run(stack) {
            self.me.agenda.push_front(AgendaItem::Resume(run));
        }
    }

    pub(crate) fn schedule_tick(&mut self, stack: &mut Stack<'_>) {
        self.me.next_tick = if self.has_method(stack, b"tick") { self.now().after(1) } else { Tick::NEVER };
    }

    fn create_run(&mut self, stack: &mut Stack<'_>) -> Option<TaskId> {
        self.me.cold.run = self.push_method(stack, b"run").then(|| {
            let task = self.me.tasks.create(stack, 2, Role::Run);
            task.from_run = true;
            task.id
        });
        self.me.cold.run
    }

    pub(crate) fn start_run(&mut self, stack: &mut Stack<'_>) {
        if let Some(run) = self.create_run(stack) {
            self.activate(stack, run);
        }
    }

    #[inline(never)]
    pub(crate) fn create_tick(&mut self, stack: &mut Stack<'_>) -> Option<TaskId> {
        self.me.next_tick = self.now().after(1);
        (!self.me.is_atomic() && self.push_method(stack, b"tick")).then(|| {
            stack.push_float(1.0 / self.round.program.rules.tick_rate);
            self.me.tasks.create(stack, 3, Role::Tick).id
        })
    }

    /// Cancels every task and drops every subscription. Callers get `failure`.
    pub(crate) fn abandon_work(&mut self, stack: &mut Stack<'_>, failure: Failure) {
        // The second pass is for what `<close>` variables start in the first. What they start after that has no
        // caller, and is dropped with the Lua state.
        for _ in 0..2 {
            self.me.tasks.select(|_| true).into_iter().for_each(|task| self.discard_as(stack, task, failure));
        }
        self.interrupt_walk();
        self.release_claims(|_| true);
        self.me.cold.receivers.clear();
        self.me.listeners.sweep(self.me.id, |_| true, &mut self.round.effects.events);
        self.me.agenda.retain(|item| matches!(item, AgendaItem::Acknowledge { .. }));
        self.me.answered.clear();
        self.me.holders.clear();
        self.me.cold.atomic_owners.clear();
        self.me.cold.deferred.clear();
        self.me.paused = false;
    }

    #[cold]
    pub(crate) fn end(&mut self, stack: &mut Stack<'_>, exit: Exit) {
        (self.exit, self.is_ending, self.is_out_of_turn) = (None, true, true);
        self.abandon_work(stack, Failure::NoActor);
        if exit != Exit::NeverStarted && self.push_method(stack, b"stop") {
            stack.push_string(exit.reason());
            let task = self.me.tasks.create(stack, 3, Role::Stop).id;
            self.activate(stack, task);
            self.abandon_work(stack, Failure::NoActor);
        }
        while let Some(item) = self.me.agenda.pop_front() {
            if let AgendaItem::Acknowledge { to, ticket, ran } = item {
                self.acknowledge(to, ticket, ran);
            }
        }
        let urgent = std::mem::take(&mut self.me.cold.urgent);
        for letter in urgent.into_iter().chain(std::iter::from_fn(|| self.mailbox.pop())) {
            self.round.refuse(letter, Failure::NoActor);
        }
        let exit = if exit == Exit::NeverStarted && self.me.cold.has_restarted_fresh { Exit::Failed } else { exit };
        self.round.effects.directory.push((self.me.id, DirectoryCommand::Ended(exit)));
    }
}
