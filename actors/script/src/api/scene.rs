//! What `greenroom.scene` needs to make any actor speak and walk, whatever its behaviour is.
//!
//! A scene **leads** a body by having its actor evaluate a call of `greenroom.internal.walk`, as an operator could.

use greenroom_kernel::{ActorId, Name, Payload, Purpose, Target, check_name_length};
use greenroom_lua::{Flow, Phase, Stack};

use super::{body, return_boolean};
use crate::fault::{Checked, argument, refuse};
use crate::tasks::{Role, Wait};
use crate::turn::Turn;
use crate::{EFFECT_BYTES, EventOrder, News, scene};

impl Turn<'_, '_> {
    /// The actor whose scene is walking this one's body.
    fn leader(&self) -> Option<ActorId> {
        match self.me.tasks.holder_of(self.me.walk?)?.role {
            Role::Eval { caller } if !caller.actor.is_outside() => Some(caller.actor),
            _ => None,
        }
    }

    /// Makes the running task try its walk again in the next tick.
    fn give_way(&mut self, stack: &mut Stack<'_>) -> Checked<Flow> {
        let task = self.waiter(stack)?;
        stack.charge(4);
        self.wait(task, Wait::Time, 0.0);
        Ok(Flow::Wait)
    }

    fn have_evaluated(&mut self, stack: &mut Stack<'_>, purpose: Purpose, to: ActorId, call: &str) {
        stack.charge(200);
        let code = Payload::of(&format!("require('greenroom.internal.walk').{call}").as_str().into());
        let letter = self.letter(to, purpose, Name::default(), code);
        self.round.effects.post(letter);
    }
}

fn actor_at(stack: &mut Stack<'_>, place: usize) -> Checked<ActorId> {
    argument(place).integer(stack).map(|id| ActorId(id as u64))
}

/// `body.move_to`, which sets out only once no scene leads the body.
pub(super) fn move_in_turn(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    if turn.leader().is_some() { turn.give_way(stack) } else { body::move_to(turn, stack) }
}

pub(super) fn moved_in_turn(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: Phase) -> Checked<Flow> {
    let has_ended = |id| turn.me.tasks.get(id).is_some_and(|task| !task.results.as_bytes().is_empty());
    if turn.leader().is_some() && !turn.current.is_some_and(has_ended) {
        turn.give_way(stack)
    } else {
        body::moved(turn, stack, phase)
    }
}

pub(super) fn load_scene(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let given = argument(1).name(stack, check_name_length)?.to_string();
    let (name, program) = (given.replace('/', "."), turn.round.program);
    let key = scene::key(name.as_bytes());
    let chunk = program.module(key.as_bytes());
    stack.charge(20 + turn.me.seldom.module_chunks.len() / 4);
    turn.depend_on(key, chunk.map_or(0, |chunk| chunk.id()));
    let Some(chunk) = chunk else {
        stack.charge(10_000);
        return refuse(format!("there is no scenes/{given}.scene{}", program.scene_like(name.as_bytes())));
    };
    stack.push_chunk(chunk);
    Ok(Flow::Return(1))
}

/// Unlike `actor.find`, it knows the names that this turn has spawned under.
pub(super) fn find(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, check_name_length)?;
    let newborn = || Some(turn.round.scratch.own.as_ref()?.names.get(&name)?.0);
    let found = turn.round.views.roster.find(&Target::Name(name.clone())).or_else(newborn);
    found.into_iter().for_each(|id| stack.push_integer(id.0 as i64));
    Ok(Flow::Return(found.is_some().into()))
}

pub(super) fn say(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let speaker = actor_at(stack, 1)?;
    let text = turn.copy(stack, 2, "the text")?;
    turn.hold_memory(stack, text.as_bytes().len())?;
    stack.charge(20);
    turn.charge_for_news(stack, &["said"]);
    turn.round.effects.events.push((turn.me.id, EventOrder::Announce(News::Said(speaker, text))));
    Ok(Flow::Return(0))
}

pub(super) fn wait_ticks(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let ticks = argument(1).not_negative(stack)?.ceil() as u64;
    let task = turn.waiter(stack)?;
    turn.me.tasks.begin_wait(task, Wait::Time, turn.round.tick.after(ticks.max(1)));
    Ok(Flow::Wait)
}

pub(super) fn lead(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let (to, x, y) = (actor_at(stack, 1)?, argument(2).coordinate(stack)?, argument(3).coordinate(stack)?);
    let task = turn.waiter(stack)?;
    turn.hold_memory(stack, 0)?;
    let (ticket, _) = turn.wait(task, Wait::Subsystem, f64::INFINITY);
    turn.have_evaluated(stack, Purpose::Eval { ticket }, to, &format!("follow({x:?}, {y:?})"));
    Ok(Flow::Wait)
}

/// Nobody waits under the ticket, so the answer is dropped.
pub(super) fn release(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let (to, call) = (actor_at(stack, 1)?, format!("release({})", turn.me.id.0));
    turn.spend(EFFECT_BYTES)?;
    turn.have_evaluated(stack, Purpose::Eval { ticket: greenroom_kernel::Ticket(0) }, to, &call);
    Ok(Flow::Return(0))
}

pub(super) fn leader(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let leader = turn.leader();
    leader.into_iter().for_each(|id| stack.push_integer(id.0 as i64));
    Ok(Flow::Return(leader.is_some().into()))
}

pub(super) fn is_free(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    return_boolean(stack, !turn.is_intruding && !turn.me.is_atomic())?;
    stack.push_boolean(turn.me.is_quarantined());
    Ok(Flow::Return(2))
}
