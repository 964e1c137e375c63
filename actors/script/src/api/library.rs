//! What only the Lua library may call. Each `_library.NAME` is `host.NAME` there; lua/host.lua declares them.

use greenroom_kernel::check_name_length;
use greenroom_lua::{Flow, Phase, Slot, Stack};

use super::{ENTER, FUNCTIONS, JSON_ARRAY, NOTE_CAUSE, return_boolean};
use crate::actor::Step;
use crate::fault::{Checked, argument};
use crate::library::is_library;
use crate::tasks::{Race, Role, State, TaskId};
use crate::turn::Turn;
use crate::{EventOrder, News};

/// Pushes `host` and `kept`, with which a file of the library is called.
pub(super) fn push_arguments(stack: &mut Stack<'_>) {
    stack.charge(40);
    let (host, kept) = (stack.top() + 1, stack.top() + 2);
    stack.push_kept(true);
    stack.push_field(host, "host");
    if stack.get(kept) != Slot::Table {
        stack.pop(1);
        stack.push_table(0, 32);
    }
    stack.insert(host);
    stack.push_copy(host);
    stack.set_field(kept, "host");
    // A loaded actor may have the table of a release that had fewer functions.
    for (index, (name, ..)) in FUNCTIONS.iter().enumerate() {
        if let Some(name) = name.strip_prefix("_library.") {
            stack.push_host_function(index);
            stack.set_field(host, name);
        }
    }
    stack.push_host_function(JSON_ARRAY);
    stack.set_field(host, "array");
    stack.push_null();
    stack.set_field(host, "null");
}

/// The file and line of the nearest function that is not the library's.
fn place_of_caller(stack: &Stack<'_>) -> Option<String> {
    stack.callers().filter_map(|frame| frame.place).find(|place| !is_library(place))
}

/// If the error at the top names a line of the library, it pushes one that names the line that used the library.
#[cold]
pub(super) fn blame_caller(stack: &mut Stack<'_>) {
    if let Slot::String(error) = stack.get(stack.top())
        && is_library(error)
        && let Some((_, problem)) = String::from_utf8_lossy(error).split_once(": ")
        && let Some(place) = place_of_caller(stack)
    {
        stack.push_string(format!("{place}: {problem}"));
    }
}

/// Wraps a function of the library in a native one. A tail call of that keeps the caller's frame, and so its line.
pub(super) fn entry(_: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    stack.push_host_closure(ENTER, 1);
    Ok(Flow::Return(1))
}

pub(super) fn enter(_: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    stack.push_upvalue();
    stack.insert(1);
    stack.push_host_function(NOTE_CAUSE);
    stack.insert(1);
    Ok(Flow::Call(stack.top() - 2))
}

pub(super) fn entered(_: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: Phase) -> Checked<Flow> {
    Ok(if phase == Phase::CallFailed { Flow::Raise } else { Flow::Return(stack.top().saturating_sub(1)) })
}

pub(super) fn raise(_: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    raise_at_caller(stack)
}

/// The message is the first value.
pub(super) fn raise_at_caller(stack: &mut Stack<'_>) -> Checked<Flow> {
    let place = place_of_caller(stack).map_or_else(String::new, |place| place + ": ");
    let error = [place.as_bytes(), argument(1).string(stack)?].concat();
    stack.charge(200 + error.len() / 16);
    stack.push_string(error);
    Ok(Flow::Raise)
}

pub(super) fn caller(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    stack.charge(50);
    stack.push_string(place_of_caller(stack).unwrap_or_else(|| turn.file_name()));
    Ok(Flow::Return(1))
}

pub(super) fn behaviour(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let Some(object) = turn.me.object else { return Ok(Flow::Return(0)) };
    // The library may be about to give it `on_undelivered`.
    turn.me.hears_refusals = true;
    stack.push_anchored(object.behaviour);
    Ok(Flow::Return(1))
}

pub(super) fn adopt(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let Some(task) = turn.current.and_then(|id| turn.me.tasks.get_mut(id)) else { return Ok(Flow::Return(0)) };
    task.from_run = false;
    task.rare.iter_mut().for_each(|rare| rare.top_level = None);
    let handle = task.rare.as_ref().and_then(|rare| rare.handle);
    handle.into_iter().for_each(|handle| stack.push_anchored(handle));
    Ok(Flow::Return(handle.is_some().into()))
}

pub(super) fn defer(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    argument(1).function(stack)?;
    turn.hold_memory(stack, 0)?;
    stack.charge(20);
    let task = turn.me.tasks.create(stack, stack.top(), Role::Spawned).id;
    turn.me.agenda.push_front(Step::Resume(task));
    Ok(Flow::Return(0))
}

pub(super) fn is_loading(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let is_loading = turn.current.and_then(|id| turn.me.tasks.get(id)).is_some_and(|task| {
        matches!(task.role, Role::Load | Role::Reloaded) || task.rare.as_ref().is_some_and(|rare| rare.requiring > 0)
    });
    return_boolean(stack, is_loading)
}

pub(super) fn is_running(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let mut family: Vec<_> =
        stack.handle(1).map(|number| TaskId(greenroom_kernel::Ticket(number))).into_iter().collect();
    while let Some(id) = family.pop() {
        let Some(task) = turn.me.tasks.get(id) else { continue };
        stack.charge(1);
        if matches!(task.state, State::Running) {
            return return_boolean(stack, true);
        }
        if let Some(Race::Open(racers)) = task.rare.as_ref().and_then(|rare| rare.race.as_ref()) {
            family.extend(racers);
        }
    }
    return_boolean(stack, false)
}

pub(super) fn state_changed(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let name = |place| argument(place).name(stack, check_name_length);
    let change = (name(1)?, argument(2).given(stack).map(|_| name(2)).transpose()?, name(3)?);
    turn.hold_memory(stack, 0)?;
    stack.charge(20);
    turn.charge_for_news(stack, &["state_changed"]);
    let news = News::StateChanged(turn.me.id, Box::new(change));
    turn.round.effects.events.push((turn.me.id, EventOrder::Announce(news)));
    Ok(Flow::Return(0))
}
