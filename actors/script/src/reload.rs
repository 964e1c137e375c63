//! Taking up new scripts in a live actor, and trying scripts out where they can do no harm.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, KindId, Payload, Tick, Value};
use greenroom_lua::{Chunk, Lua, Slot, Stack};

use crate::actor::Step;
use crate::tasks::{Role, Task};
use crate::top_level::TopLevel;
use crate::turn::Turn;
use crate::{
    Birth, Effects, Output, Pass, Program, ProgramError, Round, Scratch, ScriptActor, Tallies, Turnstile, Views,
};

impl ScriptActor {
    /// Notes a new program. If its scripts have changed it is due, and takes them up in its next turn.
    pub fn meet(&mut self, program: &Program, earlier: &Program) {
        if program.constants != earlier.constants {
            self.take_constants(program);
        }
        self.note_changed_files(program);
        // This version may undo the edit that it failed to take up, or mend the start that it was kept from.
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
        !matches!(self.me.agenda.front(), Some(Step::Start))
    }

    fn runs_other_files_than(&self, program: &Program) -> bool {
        let seldom = &self.me.seldom;
        let differs = |now: Option<&Arc<Chunk>>, then: u64| now.map_or(0, |chunk| chunk.id()) != then;
        self.has_begun() && differs(program.behaviour(self.me.kind), seldom.behaviour_chunk)
            || seldom.module_chunks.iter().any(|(name, id)| differs(program.module(name.as_bytes()), *id))
    }
}

/// If the new file or `reloaded` fails, the actor and the world are put back as they were, and it is quarantined.
#[cold]
pub(crate) fn apply(actor: &mut ScriptActor, round: &mut Round<'_>) {
    actor.me.seldom.outdated = false;
    // After an edit that was undone it goes on as it is, and one that has yet to start will do so in the new code.
    if actor.me.seldom.has_failed_to_start || !actor.runs_other_files_than(round.program) {
        if actor.me.is_quarantined() {
            Turn::new(&mut actor.me, &mut actor.mailbox, round).pardon();
        }
        return;
    }
    let (me, heap, fuel, mark) = (actor.me.clone(), actor.lua.save(), actor.lua.stack().fuel(), round.effects.mark());
    let mut turn = Turn::new(&mut actor.me, &mut actor.mailbox, round);
    let reloaded = turn.reload(&mut actor.lua.stack());
    if let Some(exit) = turn.exit {
        actor.me.agenda.push_front(Step::Exit(exit));
    } else if !reloaded {
        actor.lua =
            Lua::load(&round.program.image, &round.program.constants, &heap).expect("a heap loads as it was saved");
        actor.lua.stack().set_fuel(fuel);
        actor.me = me;
        round.effects.undo(mark);
        round.scratch.end_turn();
        let mut turn = Turn::new(&mut actor.me, &mut actor.mailbox, round);
        turn.me.seldom.supervision.quarantined = false;
        turn.quarantine();
    }
}

impl Turn<'_, '_> {
    /// Code that has paused finishes first, unless the reload would cancel it or the actor is frozen.
    pub fn can_reload(&self) -> bool {
        let is_cancelled = |task: &Task| {
            task.from_run && self.me.seldom.run.is_some()
                || task.top_level() == Some(TopLevel::BEHAVIOUR) && !matches!(task.role, Role::Load)
        };
        let restarts = |id: &_| self.me.tasks.get(*id).is_some_and(is_cancelled);
        self.me.is_quarantined() || !self.me.paused || self.paused_tasks().iter().all(restarts)
    }

    fn reload(&mut self, stack: &mut Stack<'_>) -> bool {
        let Some(chunk) = self.round.program.behaviour(self.me.kind) else { return false };
        self.is_intruding = true;
        self.set_budget(stack);
        self.pardon();
        let starts_afresh = self.drop_restarts();
        let restarts_run = self.me.seldom.run.is_some();
        if restarts_run {
            self.cancel_work_of_run(stack, true);
        }
        self.cancel_work_of(stack, TopLevel::BEHAVIOUR);
        self.me.seldom.behaviour_chunk = chunk.id();
        self.me.seldom.module_chunks.clear();
        stack.forget_modules();

        let had_run = self.has_method(stack, b"run");
        self.push_option(stack, b"version");
        if !self.load_file(stack, chunk) {
            return false;
        }
        // The library brings up to date what the behaviour's file has not required again.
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
            self.me.agenda.push_back(Step::RestartRun);
        }
        true
    }

    /// Replaces a function and its arguments by its first result, unless it fails.
    fn call_now(&mut self, stack: &mut Stack<'_>, values: usize) -> bool {
        self.call_now_for(stack, values, None)
    }

    /// What it starts belongs to `top_level`.
    fn call_now_for(&mut self, stack: &mut Stack<'_>, values: usize, top_level: Option<TopLevel>) -> bool {
        let task = self.me.tasks.create(stack, values, Role::Reloaded);
        task.rare().top_level = top_level;
        let task = task.id;
        self.intrude(stack, task);
        let Some(result) = self.reload_result.take() else { return false };
        stack.push_anchored(result);
        stack.release(result);
        true
    }

    fn load_file(&mut self, stack: &mut Stack<'_>, chunk: &Arc<Chunk>) -> bool {
        stack.push_chunk(chunk);
        self.call_now_for(stack, 1, Some(TopLevel::BEHAVIOUR))
            && self
                .adopt_behaviour(stack)
                .map_err(|message| self.report_error(&Role::Reloaded, message, Vec::new()))
                .is_ok()
    }
}

/// Lends `act` an actor whose effects go nowhere. If it gives nothing, the actor's error is the result.
fn in_the_wings<T>(
    program: &Program,
    views: &Views,
    chunk: &Arc<Chunk>,
    act: impl FnOnce(&mut Turn<'_, '_>, &mut Stack<'_>) -> Option<T>,
) -> Result<T, ProgramError> {
    let id = ActorId(i64::MAX as u64 / 2);
    let kind = program.kind_of(chunk).unwrap_or(KindId(0));
    let mut actor =
        ScriptActor::new(Birth { id, kind, name: None, args: Payload::default(), at: None }, program, Tick(0));
    let mut effects = Effects::new(1);
    let mut round = Round {
        tick: Tick(0),
        pass: Pass::Run,
        program,
        views,
        turnstile: &Turnstile::new(0, id),
        effects: &mut effects,
        tallies: &mut Tallies::new(Instant::now()),
        scratch: &mut Scratch::default(),
        memory_change: &mut 0,
    };
    let (mut turn, mut stack) = (Turn::new(&mut actor.me, &mut actor.mailbox, &mut round), actor.lua.stack());
    turn.set_budget(&mut stack);
    act(&mut turn, &mut stack).ok_or_else(|| {
        let mut errors = effects
            .output
            .into_iter()
            .filter_map(|(_, output)| if let Output::Error(error) = output { Some(error.message) } else { None });
        ProgramError(
            errors.next_back().unwrap_or_else(|| format!("{}: it stops its actor instead of returning", chunk.name())),
        )
    })
}

pub(crate) fn rehearse(program: &Program, views: &Views, chunk: &Arc<Chunk>) -> Result<(), ProgramError> {
    in_the_wings(program, views, chunk, |turn, stack| turn.load_file(stack, chunk).then_some(()))
}

/// What a file returns.
pub(crate) fn evaluate(program: &Program, views: &Views, chunk: &Arc<Chunk>) -> Result<Value, ProgramError> {
    in_the_wings(program, views, chunk, |turn, stack| {
        stack.push_chunk(chunk);
        turn.call_now(stack, 1).then(|| {
            let (mut writer, bounds) =
                (greenroom_kernel::Writer::default(), greenroom_lua::Bounds { bytes: 16 << 20, depth: 64 });
            match stack.encode(stack.top(), &mut writer, bounds) {
                _ if stack.get(stack.top()) != Slot::Table => {
                    Err(ProgramError(format!("{}: it must return a table", chunk.name())))
                }
                Ok(()) => Ok(writer.finish().value()),
                Err(error) => Err(ProgramError(format!("{}: what it returns{error}", chunk.name()))),
            }
        })
    })?
}
