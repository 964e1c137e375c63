//! Reloading a live actor.

use greenroom_lua::Lua;

use super::ScriptActor;
use super::summary::{any_module_differs, differs};
use crate::program::Program;
use crate::turn::{AgendaItem, Round, Turn};

impl ScriptActor {
    /// Records a new program. If the actor's scripts have changed, the actor becomes due, and reloads in its next turn.
    pub fn set_program(&mut self, program: &Program, earlier: &Program) {
        if program.has_other_constants_than(earlier) {
            self.take_constants(program);
        }
        self.note_changed_files(program);
        // This version may undo the edit whose reload failed, or fix the error that kept the actor from starting.
        if self.me.is_quarantined()
            && (self.runs_other_files_than(earlier)
                || !self.has_begun() && program.code_version() != earlier.code_version())
        {
            self.me.unsettle().outdated = true;
        }
    }

    pub(crate) fn take_constants(&mut self, program: &Program) {
        let mut stack = self.lua.stack();
        stack.set_constants(&program.constants);
        stack.push_globals();
        stack.push_field(1, "world");
        if !stack.is_proxy(2) {
            for (name, constant) in ["settings", "name"].into_iter().zip(program.constants.iter()) {
                stack.push_payload(constant);
                stack.set_field(2, name);
            }
        }
        self.lua.settle();
    }

    pub(crate) fn note_changed_files(&mut self, program: &Program) {
        if self.runs_other_files_than(program) {
            self.me.unsettle().outdated = true;
        }
    }

    fn has_begun(&self) -> bool {
        !matches!(self.me.agenda.front(), Some(AgendaItem::Start))
    }

    fn runs_other_files_than(&self, program: &Program) -> bool {
        let cold = &self.me.cold;
        self.has_begun() && differs(program.behaviour(self.me.kind), cold.behaviour_chunk)
            || any_module_differs(&cold.module_chunks, program)
    }
}

/// If the new file or `reloaded` fails, the actor and its effects are rolled back, and the actor is quarantined.
#[cold]
pub(super) fn reload_actor(actor: &mut ScriptActor, round: &mut Round<'_>) {
    actor.me.cold.outdated = false;
    // If the edit was undone, the actor continues unchanged. An actor that has yet to start will start in the new code.
    if actor.me.cold.has_failed_to_start || !actor.runs_other_files_than(round.program) {
        if actor.me.is_quarantined() {
            Turn::new(&mut actor.me, &mut actor.mailbox, round).clear_strikes();
        }
        return;
    }
    let (me, heap, fuel, mark) = (actor.me.clone(), actor.lua.save(), actor.lua.stack().fuel(), round.effects.mark());
    let mut turn = Turn::new(&mut actor.me, &mut actor.mailbox, round);
    let reloaded = turn.reload(&mut actor.lua.stack());
    if let Some(exit) = turn.exit {
        actor.me.agenda.push_front(AgendaItem::Exit(exit));
    } else if !reloaded {
        actor.lua =
            Lua::load(&round.program.image, &round.program.constants, &heap).expect("a heap loads as it was saved");
        actor.lua.stack().set_fuel(fuel);
        actor.me = me;
        round.effects.undo(mark);
        round.scratch.end_turn();
        let mut turn = Turn::new(&mut actor.me, &mut actor.mailbox, round);
        turn.me.cold.supervision.quarantined = false;
        turn.quarantine("its reload failed");
    }
}
