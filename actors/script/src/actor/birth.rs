//! Making a new actor, from its kind's blueprint where that gives the same actor as running its file would.

use greenroom_kernel::{Mailbox, Tick};
use greenroom_lua::Lua;

use super::ScriptActor;
use crate::messaging::Birth;
use crate::program::Program;
use crate::turn::{ActorState, AgendaItem, Pass, Round};

impl ScriptActor {
    /// It runs nothing until its first turn.
    pub fn new(birth: Birth, program: &Program, now: Tick) -> Self {
        let mut lua = Lua::new(&program.image, &program.constants);
        lua.stack().set_fuel(program.rules.limits.steps_per_tick.into());
        Self::assemble(lua, Mailbox::default(), ActorState::new(birth, program, now))
    }

    /// Like [`Self::new`], but faster. Call it only in the actor's visit, if its turn follows at once, nobody watches
    /// that turn, and the actor gets no urgent letter.
    pub fn new_for_this_turn(birth: Birth, round: &mut Round<'_>) -> Self {
        let program = round.program;
        let has_usual_limits = round.views.lowered_budget.is_none()
            && round.scratch.allowance.heap_room.is_some_and(|room| room >= program.rules.limits.actor_memory);
        if round.pass != Pass::Run || !has_usual_limits || birth.id.is_director() {
            return Self::new(birth, program, round.tick);
        }
        let Some(blueprint) = program.blueprints.get(birth.kind) else {
            round.scratch.may_make_blueprint = true;
            return Self::new(birth, program, round.tick);
        };
        let mut me = ActorState::new(birth, program, round.tick);
        me.agenda[0] = AgendaItem::Init;
        (me.object, me.tasks, me.hears_refusals) =
            (Some(blueprint.object), blueprint.tasks.clone(), blueprint.hears_refusals);
        me.cold.behaviour_chunk = program.behaviour(me.kind).map_or(0, |chunk| chunk.id());
        me.cold.module_chunks = blueprint.module_chunks.clone();
        Self::assemble(blueprint.heap.copy(), Mailbox::default(), me)
    }
}
