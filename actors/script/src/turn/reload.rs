//! Running an actor's new files, and its `reloaded`.

use std::sync::Arc;

use greenroom_kernel::Tick;
use greenroom_lua::{Chunk, Slot, Stack};

use super::Turn;
use super::state::AgendaItem;
use crate::task::{Role, Task, TopLevel};

impl Turn<'_, '_> {
    /// Code that has paused finishes first, unless the reload would cancel it or the actor is quarantined.
    pub(crate) fn can_reload(&self) -> bool {
        let is_cancelled = |task: &Task| {
            task.from_run && self.me.cold.run.is_some()
                || task.top_level() == Some(TopLevel::BEHAVIOUR) && !matches!(task.role, Role::Load)
        };
        let restarts = |id: &_| self.me.tasks.get(*id).is_some_and(is_cancelled);
        self.me.is_quarantined() || !self.me.paused || self.paused_tasks().iter().all(restarts)
    }

    pub(crate) fn reload(&mut self, stack: &mut Stack<'_>) -> bool {
        let Some(chunk) = self.round.program.behaviour(self.me.kind) else { return false };
        self.is_out_of_turn = true;
        self.set_budget(stack);
        self.clear_strikes();
        let starts_afresh = self.drop_restarts();
        let restarts_run = self.me.cold.run.is_some();
        if restarts_run {
            self.cancel_work_of_run(stack, true);
        }
        self.cancel_work_of(stack, TopLevel::BEHAVIOUR);
        self.me.cold.behaviour_chunk = chunk.id();
        self.me.cold.module_chunks.clear();
        stack.forget_modules();
        super::top_level_spawns::restart_counting(stack);

        let had_run = self.has_method(stack, b"run");
        self.push_option(stack, b"version");
        if !self.load_file(stack, chunk) {
            return false;
        }
        // The library updates the objects of modules that the behaviour's file has not required again.
        stack.push_kept(false);
        stack.push_field(stack.top(), "reloaded");
        if stack.get(stack.top()) == Slot::Function && !self.call_now(stack, 1) {
            return false;
        }
        if self.push_method(stack, b"reloaded") {
            stack.push_copy(1);
            if !self.call_now(stack, 3) {
                return false;
            }
        }
        stack.truncate(0);
        let next_tick = self.me.next_tick;
        self.schedule_tick(stack);
        if self.me.next_tick != Tick::NEVER {
            self.me.next_tick = self.me.next_tick.min(next_tick);
        }
        if !starts_afresh && (restarts_run || !had_run) {
            self.me.agenda.push_back(AgendaItem::RestartRun);
        }
        true
    }

    /// Replaces a function and its arguments by its first result, unless it fails.
    pub(crate) fn call_now(&mut self, stack: &mut Stack<'_>, values: usize) -> bool {
        self.call_now_for(stack, values, None)
    }

    /// Like [`Self::call_now`], but any tasks and listeners that the function starts belong to `top_level`.
    fn call_now_for(&mut self, stack: &mut Stack<'_>, values: usize, top_level: Option<TopLevel>) -> bool {
        let task = self.me.tasks.create(stack, values, Role::Reloaded);
        task.extras().top_level = top_level;
        let task = task.id;
        self.run_out_of_turn(stack, task);
        let Some(result) = self.reload_result.take() else { return false };
        stack.push_anchored(result);
        stack.release(result);
        true
    }

    pub(crate) fn load_file(&mut self, stack: &mut Stack<'_>, chunk: &Arc<Chunk>) -> bool {
        stack.push_chunk(chunk);
        self.call_now_for(stack, 1, Some(TopLevel::BEHAVIOUR))
            && self
                .adopt_behaviour(stack)
                .and_then(|()| self.describe_body(stack))
                .map_err(|message| self.report_error(&Role::Reloaded, message, Vec::new()))
                .is_ok()
    }
}
