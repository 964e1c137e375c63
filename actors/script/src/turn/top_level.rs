//! Tracks the tasks and listeners that a file's top level starts, which end when the file runs again. Also has the work
//! that follows a file's run.

use std::collections::BTreeMap;

use greenroom_kernel::Name;
use greenroom_lua::{Fingerprinter, Modules, Slot, Stack};
use serde::{Deserialize, Serialize};

use super::{ActorState, Turn, trial_of};
use crate::messaging::{Listener, ListenerKind};
use crate::program::Work;
use crate::task::{DroppedListener, Role, Task, TaskId, TopLevel};

/// The modules that other code has required, and whose top level has started something.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ModuleRuns {
    latest: Vec<(Name, TopLevel)>,
    count: u32,
}

impl ModuleRuns {
    fn begin(&mut self) -> TopLevel {
        self.count = self.count.wrapping_add(1).max(1);
        TopLevel(self.count)
    }
}

fn work_of_task(stack: &mut Stack<'_>, task: &Task) -> Option<Work> {
    match task.role {
        Role::Every { function, .. } => stack.code_hash(function).map(Work::Timer),
        Role::Spawned => stack.task_code_hash(task.thread).map(Work::Task),
        _ => None,
    }
}

fn work_of_listener(stack: &mut Stack<'_>, event: &Name, listener: &Listener) -> Option<Work> {
    let ListenerKind::Function(function) = listener.listener_kind else { return None };
    Some(Work::Listener(event.clone(), stack.code_hash(function)?))
}

impl ActorState {
    /// What top levels have left running, each with its module unless the behaviour's file owns it.
    pub(super) fn work_of_top_levels(&mut self, stack: &mut Stack<'_>) -> Vec<(Option<Name>, Work)> {
        let mut owned = Vec::new();
        for task in self.tasks.iter() {
            owned.extend(task.top_level().zip(work_of_task(stack, task)));
        }
        for (event, listener) in self.listeners.iter_mut() {
            owned.extend(listener.top_level.zip(work_of_listener(stack, event, listener)));
        }
        let module_of = |owner| self.cold.module_runs.latest.iter().find(|(_, run)| *run == owner);
        owned.into_iter().map(|(owner, work)| (module_of(owner).map(|(name, _)| name.clone()), work)).collect()
    }

    /// Saves before format 3 do not say what a top level has started. For each piece of work that the top level starts
    /// in its trial, this takes the oldest one like it, since a file runs before the code that requires it goes on.
    pub(crate) fn claim_for_top_level<'w>(
        &mut self,
        stack: &mut Stack<'_>,
        module: Option<&Name>,
        started: impl Iterator<Item = &'w Work>,
    ) {
        let mut unclaimed = BTreeMap::<&Work, usize>::new();
        started.for_each(|work| *unclaimed.entry(work).or_default() += 1);
        if unclaimed.is_empty() {
            return;
        }
        let runs = &mut self.cold.module_runs;
        let owner = if module.is_some() { runs.begin() } else { TopLevel::BEHAVIOUR };
        runs.latest.extend(module.map(|name| (name.clone(), owner)));
        let mut claims = |work: Option<Work>| {
            let count = work.and_then(|work| unclaimed.get_mut(&work)).filter(|count| **count > 0);
            count.map(|count| *count -= 1).is_some()
        };
        // What a module starts outlasts the `run` that has required the module.
        let is_free =
            |top_level: Option<TopLevel>, from_run: bool| top_level.is_none() && (module.is_some() || !from_run);
        let mut tasks: Vec<_> = self.tasks.iter_mut().filter(|task| is_free(task.top_level(), task.from_run)).collect();
        tasks.sort_unstable_by_key(|task| task.id);
        for task in tasks {
            if claims(work_of_task(stack, task)) {
                task.from_run = false;
                task.extras().top_level = Some(owner);
            }
        }
        for (event, listener) in self.listeners.iter_mut() {
            if is_free(listener.top_level, listener.from_run) && claims(work_of_listener(stack, event, listener)) {
                (listener.top_level, listener.from_run) = (Some(owner), false);
            }
        }
    }
}

impl Turn<'_, '_> {
    /// The module whose top level the running task is in. The behaviour's own file has the empty name.
    pub(crate) fn running_file(&self) -> Option<&[u8]> {
        let task = self.me.tasks.get(self.current?)?;
        let module = task.extras.as_ref().and_then(|extras| extras.running_modules.last());
        module.map(|(name, _)| name.as_bytes()).or(task.is_loading_behaviour().then_some(&[]))
    }

    /// Whether the running code is a file's top level, which a reload runs again.
    pub fn is_at_top_level(&self) -> bool {
        self.running_file().is_some()
    }

    /// The owner of what `parent` starts now. A timer's firings have no owner, so a firing that has begun finishes, as
    /// a handler does.
    pub(crate) fn top_level_behind(&mut self, parent: Option<TaskId>) -> Option<TopLevel> {
        let task = self.me.tasks.get_mut(parent?).filter(|task| !matches!(task.role, Role::Every { .. }))?;
        let own = task.top_level();
        match task.extras.as_mut().and_then(|extras| extras.running_modules.last_mut()) {
            Some((_, module)) if own != Some(TopLevel::BEHAVIOUR) => {
                Some(*module.get_or_insert_with(|| self.me.cold.module_runs.begin()))
            }
            _ => own,
        }
    }

    pub(crate) fn cancel_work_of(&mut self, stack: &mut Stack<'_>, owner: TopLevel) {
        let owns = |task: &Task| task.top_level() == Some(owner) && !task.is_loading_behaviour();
        self.me.tasks.select(owns).into_iter().for_each(|task| self.cancel(stack, task));
        let commands = &mut self.round.effects.events;
        let functions = self.me.listeners.sweep(self.me.id, |listener| listener.top_level == Some(owner), commands);
        functions.into_iter().for_each(|function| stack.release(function));
        let dropped = self.me.tasks.iter_mut().filter_map(|task| task.extras.as_mut()?.dropped_listener.as_mut());
        dropped.filter(|dropped| dropped.owner == Some(owner)).for_each(|dropped| dropped.owner = None);
    }

    pub(crate) fn note_dropped_listener(&mut self, event: &Name, owner: TopLevel) {
        if let Some(task) = self.current.and_then(|id| self.me.tasks.get_mut(id)) {
            task.extras().dropped_listener =
                Some(Box::new(DroppedListener { event: event.clone(), owner: Some(owner) }));
        }
    }

    pub(crate) fn take_dropped_listener(&mut self, event: &Name) -> Option<Box<DroppedListener>> {
        self.me
            .tasks
            .get_mut(self.current?)?
            .extras
            .as_mut()?
            .dropped_listener
            .take_if(|dropped| dropped.event == *event)
    }

    pub(crate) fn note_module_begun(&mut self, name: &[u8]) {
        if let Some(task) = self.current.and_then(|id| self.me.tasks.get_mut(id)) {
            task.extras().running_modules.push((Name::new(name), None));
        }
    }

    /// Cancels the work that the module's previous run started. If this run failed, the earlier work stays instead.
    pub(crate) fn note_module_ended(&mut self, stack: &mut Stack<'_>, name: &Name, has_failed: bool) {
        let Some(task) = self.current.and_then(|id| self.me.tasks.get_mut(id)) else { return };
        let run = task.extras().running_modules.pop().and_then(|(_, run)| run);
        let is_outermost = task.extras().running_modules.is_empty() && !task.is_loading_behaviour();
        let latest = &mut self.me.cold.module_runs.latest;
        let outdated = if has_failed {
            run
        } else {
            let earlier = latest.iter().position(|(known, _)| known == name).map(|place| latest.remove(place).1);
            latest.extend(run.map(|run| (name.clone(), run)));
            earlier
        };
        if let Some(outdated) = outdated {
            let listeners: usize = self.me.listeners.names().map(|name| self.me.listeners.of(name).len()).sum();
            stack.charge(20 + self.me.tasks.count() as usize + listeners);
            self.cancel_work_of(stack, outdated);
        }
        if is_outermost {
            self.take_fingerprints(stack, Some(name));
        }
    }

    /// Fills in the library's `kept.awaiting_fingerprints`. It is done when a file has run: its locals then all have
    /// their values, and no other code has changed them yet. That file is the behaviour's unless `module` names
    /// another.
    ///
    /// Each function also gets the fingerprint that it has in the file's trial, in which only an edit can change a
    /// value.
    pub(crate) fn take_fingerprints(&mut self, stack: &mut Stack<'_>, module: Option<&Name>) {
        let (kept, waiting, spare) = (stack.top() + 1, stack.top() + 2, stack.top() + 3);
        stack.push_kept(false);
        if stack.get(kept) == Slot::Table {
            stack.push_field(kept, "awaiting_fingerprints");
        }
        if stack.get(waiting) != Slot::Table {
            return stack.truncate(kept - 1);
        }
        let (api, program) = (self.round.api, self.round.program);
        let is_a_file = module.is_none_or(|name| program.module(name.as_bytes()).is_some());
        let trial =
            (is_a_file && self.round.scratch.trial.is_none()).then(|| trial_of(api, program, self.me.kind, module));
        // Old and new code share these tables, or they are the library's, so their contents are no part of a change.
        let mut fingerprinter = Fingerprinter::default();
        stack.push_globals();
        stack.push_field(kept, "definitions");
        stack.push_modules(Modules::Loaded, false);
        for (place, prefix) in [(kept, ""), (spare + 1, ""), (spare + 2, "greenroom."), (spare, "")] {
            fingerprinter.name_tables(stack, place, prefix.as_bytes());
        }
        for index in 1.. {
            stack.truncate(waiting);
            stack.push_item(waiting, index);
            if stack.get(spare) != Slot::Table {
                break;
            }
            stack.push_field(spare, "fn");
            let Some(fingerprint) = fingerprinter.fingerprint(stack, spare + 1) else { break };
            stack.push_integer(fingerprint as i64);
            stack.set_field(spare, "fingerprint");
            stack.push_field(spare, "name");
            let Slot::String(name) = stack.get(stack.top()) else { continue };
            if let Some(running) = &mut self.round.scratch.trial {
                running.result.fingerprints.entry(name.into()).or_insert(fingerprint);
            } else if let Some(&in_trial) = trial.as_ref().and_then(|trial| trial.fingerprints.get(name)) {
                stack.push_integer(in_trial as i64);
                stack.set_field(spare, "trial_fingerprint");
            }
        }
        stack.charge(20 + fingerprinter.work() / 4);
        stack.push_nil();
        stack.set_field(kept, "awaiting_fingerprints");
        stack.truncate(kept - 1);
    }
}
