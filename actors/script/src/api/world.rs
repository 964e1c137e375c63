//! `world`: the clock, the blackboard, the map and who is where.

use greenroom_kernel::{ActorId, Payload, Target, Ticket, check_name_length};
use greenroom_lua::{Flow, Stack};
use greenroom_storage::check_save_name;

use super::body::return_position;
use super::return_boolean;
use crate::fault::{Checked, argument, bad_argument, point, refuse};
use crate::tasks::Wait;
use crate::turn::Turn;
use crate::{Blackboard, BlackboardOrder, EventOrder, NavigationOrder, News, Output};

pub(super) fn tick(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    stack.push_integer(turn.now().0 as i64);
    Ok(Flow::Return(1))
}

pub(super) fn time(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    stack.push_float(turn.round.program.rules.seconds(turn.now()));
    Ok(Flow::Return(1))
}

pub(super) fn stop(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let status = argument(1).given(stack).map_or(Ok(0), |status| status.integer(stack))?;
    let Ok(status) = u8::try_from(status) else { return bad_argument(1, "a status is from 0 to 255") };
    turn.hold_memory(stack, 0)?;
    turn.round.effects.output.push((turn.me.id, Output::StopWorld(status)));
    Ok(Flow::Return(0))
}

pub(super) fn save(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = argument(1).name(stack, |name| check_save_name(&String::from_utf8_lossy(name)))?.to_string();
    ask_the_clock(turn, stack, |actor, ticket| Output::Save { name, actor, ticket })
}

pub(super) fn load_map(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let path = String::from_utf8_lossy(argument(1).name(stack, check_name_length)?.as_bytes()).into_owned();
    ask_the_clock(turn, stack, |actor, ticket| Output::LoadMap { path, actor, ticket })
}

/// Waits for work with files, which the clock answers under the ticket.
fn ask_the_clock(
    turn: &mut Turn<'_, '_>,
    stack: &mut Stack<'_>,
    request: impl FnOnce(ActorId, Ticket) -> Output,
) -> Checked<Flow> {
    let task = turn.waiter(stack)?;
    turn.hold_memory(stack, 0)?;
    stack.charge(100);
    let (ticket, _) = turn.wait(task, Wait::Subsystem, f64::INFINITY);
    turn.round.effects.output.push((turn.me.id, request(turn.me.id, ticket)));
    Ok(Flow::Wait)
}

pub(super) fn game_over(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let result = turn.copy(stack, 1, "result")?;
    turn.hold_memory(stack, result.as_bytes().len())?;
    stack.charge(100);
    turn.charge_for_news(stack, &["game_over"]);
    turn.round.effects.events.push((turn.me.id, EventOrder::Announce(News::GameOver(turn.me.id, result))));
    Ok(Flow::Return(0))
}

impl Turn<'_, '_> {
    fn entry(&self, key: &[u8]) -> Option<&Payload> {
        let own = self.round.scratch.own.as_ref().and_then(|own| own.entries.get(key));
        own.or_else(|| self.round.views.blackboard.entries.get(key))
    }
}

fn return_payload(stack: &mut Stack<'_>, payload: &Payload) -> Checked<Flow> {
    stack.charge(8 + payload.as_bytes().len() / 8);
    stack.push_payload(payload);
    Ok(Flow::Return(1))
}

pub(super) fn get(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let value = turn.entry(argument(1).string(stack)?);
    return_payload(stack, value.unwrap_or(&Payload::default()))
}

pub(super) fn set(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let key = argument(1).name(stack, check_name_length)?;
    let value = turn.copy(stack, 2, "value")?;
    turn.hold_memory(stack, value.as_bytes().len())?;
    stack.charge(30);
    let size = |value: &Payload| Blackboard::size_of(key.as_bytes(), value) as isize;
    let (before, after) = (turn.entry(key.as_bytes()).map_or(0, size), size(&value));
    turn.check_room_to_keep((after - before).max(0) as usize)?;
    let (board, limits) = (&turn.round.views.blackboard, &turn.round.program.rules.limits);
    let own = turn.round.scratch.own.get_or_insert_default();
    let (keys, bytes) = (own.added_keys + after.signum() - before.signum(), own.added_bytes + after - before);
    if keys > own.added_keys && board.entries.len().saturating_add_signed(keys) > limits.blackboard_keys {
        return refuse(format!(
            "the blackboard has its limit of {} keys (limits.blackboard_keys)",
            limits.blackboard_keys
        ));
    }
    if after > before && board.bytes.saturating_add_signed(bytes) > limits.blackboard_bytes {
        return refuse(format!(
            "the blackboard has its limit of {} bytes (limits.blackboard_bytes)",
            limits.blackboard_bytes
        ));
    }
    (own.added_keys, own.added_bytes) = (keys, bytes);
    own.entries.insert(key.clone(), value.clone());
    turn.round.effects.blackboard.push((turn.me.id, BlackboardOrder::Set(key, value)));
    Ok(Flow::Return(0))
}

pub(super) fn map(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    return_payload(stack, &turn.round.views.ground.description)
}

pub(super) fn position(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let id = match argument(1).target(stack)? {
        Target::Id(id) => Some(id),
        name => turn.round.views.roster.find(&name),
    };
    stack.charge(4);
    return_position(
        stack,
        id.and_then(|id| if id == turn.me.id { turn.position() } else { turn.round.views.space.position(id) }),
    )
}

pub(super) fn nearby(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let centre = point(stack, 1)?;
    let radius = argument(3).not_negative(stack)?;
    let kind = argument(4).given(stack).map(|kind| turn.kind(stack, kind)).transpose()?;
    let (scratch, mut steps) = (&mut *turn.round.scratch, 0);
    turn.round.views.space.nearby(centre, radius, kind, &mut scratch.found, &mut steps);
    if let Some(own) = scratch.own.as_ref().and_then(|own| own.position) {
        let entry = ((own.x - centre.x).powi(2) + (own.y - centre.y).powi(2), turn.me.id);
        scratch.found.retain(|(_, id)| *id != turn.me.id);
        if entry.0 <= radius * radius && kind.is_none_or(|kind| kind == turn.me.kind) {
            scratch.found.insert(scratch.found.partition_point(|other| *other < entry), entry);
        }
    }
    stack.charge(steps as usize + scratch.found.len());
    stack.push_integers(scratch.found.iter().map(|(_, id)| id.0 as i64));
    Ok(Flow::Return(1))
}

pub(super) fn blocked(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let at = point(stack, 1)?;
    return_boolean(stack, turn.round.views.ground.terrain.blocked(at))
}

pub(super) fn set_blocked(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let at = point(stack, 1)?;
    let blocked = argument(3).boolean(stack)?;
    turn.round.views.ground.terrain.can_change(at).or_else(|problem| bad_argument(1, problem))?;
    turn.hold_memory(stack, 0)?;
    stack.charge(100);
    turn.round.effects.navigation.push((turn.me.id, NavigationOrder::SetBlocked(at, blocked)));
    Ok(Flow::Return(0))
}

pub(super) fn line_of_sight(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let (from, to, mut steps) = (point(stack, 1)?, point(stack, 3)?, 0);
    let is_clear = turn.round.views.ground.terrain.line_of_sight(from, to, &mut steps);
    stack.charge(steps as usize);
    return_boolean(stack, is_clear)
}
