//! `body`: where the caller stands, walks and speaks.

use greenroom_kernel::{Failure, Payload, Tick, check_name_length};
use greenroom_lua::{Flow, Outcome, Phase, Slot, Stack};
use greenroom_world::{Point, Push};

use super::results;
use crate::fault::{Checked, argument, point, refuse};
use crate::tasks::{State, Wait};
use crate::turn::Turn;
use crate::{CueOrder, EventOrder, NavigationOrder, News};

const DEFAULT_SPEED: f64 = 3.0;

impl Turn<'_, '_> {
    pub(super) fn position(&self) -> Option<Point> {
        let own = self.round.scratch.own.as_ref().and_then(|own| own.position);
        own.or_else(|| self.round.views.space.position(self.me.id))
    }

    /// `body.speed` of the behaviour.
    pub(crate) fn walking_speed(&mut self, stack: &mut Stack<'_>) -> Result<f64, String> {
        let top = stack.top();
        self.push_option(stack, b"body");
        stack.push_field(top + 1, "speed");
        let speed = match (stack.get(top + 1), stack.get(top + 2)) {
            (Slot::Nil | Slot::Table, Slot::Nil) => Ok(DEFAULT_SPEED),
            (_, Slot::Integer(speed @ 1..)) => Ok(speed as f64),
            (_, Slot::Float(speed)) if speed > 0.0 => Ok(speed),
            (Slot::Table, _) => Err(format!("{}: body.speed must be a number above 0", self.file_name())),
            (other, _) => Err(format!("{}: body must be a table, not a {}", self.file_name(), other.type_name())),
        };
        stack.truncate(top);
        speed
    }

    /// Stops the body. A task that walks it is told so, one tick after it set out at the earliest.
    pub(crate) fn interrupt_walk(&mut self) {
        let Some(ticket) = self.me.walk.take() else { return };
        self.round.effects.navigation.push((self.me.id, NavigationOrder::Halt));
        let results = self.round.scratch.failure(Failure::Interrupted, &Payload::default());
        match self.me.tasks.waiting(ticket) {
            Some(task) if matches!(task.state, State::Waiting(Wait::Walk { since }) if since == self.round.tick) => {
                task.results = results;
                let id = task.id;
                self.wait(id, Wait::Time, 0.0);
            }
            _ => self.wake(ticket, results),
        }
    }
}

pub(super) fn return_position(stack: &mut Stack<'_>, position: Option<Point>) -> Checked<Flow> {
    let Some(Point { x, y }) = position else {
        stack.push_nil();
        return Ok(Flow::Return(1));
    };
    stack.push_float(x);
    stack.push_float(y);
    Ok(Flow::Return(2))
}

pub(super) fn position(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    return_position(stack, turn.position())
}

pub(super) fn teleport(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    point(stack, 1).and_then(|to| jump(turn, stack, to))
}

pub(super) fn jump(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, to: Point) -> Checked<Flow> {
    turn.hold_memory(stack, 0)?;
    stack.charge(40 + turn.steps_among_zones());
    turn.charge_for_news(stack, &["teleported", "zone_entered", "zone_left"]);
    turn.interrupt_walk();
    turn.own().position = Some(to);
    turn.round.effects.teleports.push((turn.me.id, to));
    turn.round.effects.events.push((turn.me.id, EventOrder::Announce(News::Teleported(turn.me.id, to))));
    Ok(Flow::Return(0))
}

pub(super) fn stop(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    turn.interrupt_walk();
    if turn.is_dynamic() { turn.push_body(stack, Push::Stop) } else { Ok(Flow::Return(0)) }
}

pub(super) fn move_to(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    set_out(turn, stack, Phase::Entered)
}

/// A walk always ends with results, so a task without any has only paused for its search.
pub(super) fn moved(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: Phase) -> Checked<Flow> {
    match turn.current.and_then(|id| turn.me.tasks.get(id)) {
        Some(task) if task.results.as_bytes().is_empty() => set_out(turn, stack, phase),
        _ => results(turn, stack, phase),
    }
}

fn set_out(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: Phase) -> Checked<Flow> {
    let to = point(stack, 1)?;
    let speed = match argument(3).given(stack) {
        Some(speed) => speed
            .number(stack)
            .and_then(|number| if number > 0.0 { Ok(number) } else { speed.bad("a speed must be above 0") })?,
        None => turn.walking_speed(stack).or_else(refuse)?,
    };
    let Some(from) = turn.position() else {
        return refuse("this actor has no body: spawn it with x and y, or call body.teleport first");
    };
    let task = turn.waiter(stack)?;
    turn.hold_memory(stack, 0)?;
    let Some(route) = turn.search(stack, phase, |finder, terrain, steps| finder.route(terrain, from, to, steps)) else {
        return Ok(Flow::Pause);
    };
    turn.spend(route.as_ref().map_or(0, |route| route.waypoints().count() * size_of::<Point>()))?;
    turn.interrupt_walk();
    match route {
        Ok(route) => {
            let ticket = turn.me.tasks.begin_wait(task, Wait::Walk { since: turn.now() }, Tick::NEVER);
            turn.me.walk = Some(ticket);
            turn.round.effects.navigation.push((turn.me.id, NavigationOrder::Walk { ticket, from, route, speed }));
        }
        Err(_) => {
            let results = turn.round.scratch.failure(Failure::Unreachable, &Payload::default());
            turn.me.tasks.get_mut(task).into_iter().for_each(|task| task.results = results.clone());
            turn.wait(task, Wait::Time, 0.0);
        }
    }
    stack.charge(20);
    Ok(Flow::Wait)
}

pub(super) fn say(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let is_number = matches!(stack.get(1), Slot::Integer(_) | Slot::Float(_));
    let place = if is_number && stack.push_text(1, turn) == Outcome::Returned(1) { stack.top() } else { 1 };
    argument(place).string(stack)?;
    let text = turn.copy(stack, place, "the text")?;
    turn.hold_memory(stack, text.as_bytes().len())?;
    stack.charge(20);
    turn.charge_for_news(stack, &["said"]);
    turn.round.effects.events.push((turn.me.id, EventOrder::Announce(News::Said(turn.me.id, text))));
    Ok(Flow::Return(0))
}

pub(super) fn cue(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let mut cue = CueOrder { name: argument(1).name(stack, check_name_length)?, seconds: 0.0, loops: Some(1) };
    if let Some(options) = argument(2).given(stack) {
        options.options(stack, &["seconds", "loops"])?;
        cue.seconds = options.field(stack, "seconds").map_or(Ok(0.0), |seconds| seconds.not_negative(stack))?;
        if let Some(loops) = options.field(stack, "loops") {
            cue.loops = match stack.get(stack.top()) {
                Slot::Boolean(for_ever) => (!for_ever).then_some(1),
                Slot::Float(f64::INFINITY) => None,
                _ => Some(loops.not_negative(stack).and_then(|_| loops.integer(stack))? as u64),
            };
        }
    }
    turn.hold_memory(stack, cue.name.as_bytes().len())?;
    stack.charge(100);
    turn.charge_for_news(stack, &["cue_started", "cue_ended"]);
    turn.round.effects.cues.push((turn.me.id, cue));
    Ok(Flow::Return(0))
}
