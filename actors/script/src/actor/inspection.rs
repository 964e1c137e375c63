//! An actor between two ticks, for people to look at. Looking changes nothing that a script could notice.

use greenroom_kernel::{Flavour, Letter, Table, Tick, Value};
use greenroom_lua::{Frame, Local, Modules, Stack};

use super::ScriptActor;
use crate::program::{Program, is_library, source_of};
use crate::task::{Role, State, Task, Wait};
use crate::turn::{ActorState, is_users};

/// The module in which the library lists the active states of its machines and trees.
const STATUS_MODULE: &[u8] = b"greenroom.status";
/// A task that waits in this file only exists to close a machine or a quest log when the task is cancelled.
const KEEPER_FILE: &str = "greenroom/internal/live.lua:";

fn array(values: impl IntoIterator<Item = Value>) -> Value {
    Value::Table(Table { flavour: Flavour::Array, list: values.into_iter().collect(), fields: Vec::new() })
}

fn text(text: Option<String>) -> Value {
    text.map_or(Value::Nil, |text| text.as_str().into())
}

fn activity(task: &Task) -> String {
    match &task.state {
        _ if task.busy_since().is_some() => "paused".into(),
        State::Ready | State::Running => "ready".into(),
        State::Waiting(Wait::Time) if matches!(task.role, Role::Every { .. }) => "repeating".into(),
        State::Waiting(Wait::Time) => "waiting for time".into(),
        State::Waiting(Wait::Call { callee, .. }) if callee.is_outside() => "calling another world".into(),
        State::Waiting(Wait::Call { callee, .. }) => format!("calling {callee}"),
        State::Waiting(Wait::Event(name)) => format!("waiting for the event {name}"),
        State::Waiting(Wait::Trigger { .. }) => "triggering an event".into(),
        State::Waiting(Wait::Subsystem) => "waiting for the engine".into(),
        State::Waiting(Wait::Walk { .. }) => "walking".into(),
        State::Waiting(Wait::Request(subject)) => format!("waiting for {subject}"),
        State::Waiting(Wait::Message(name)) => format!("waiting for the message {name}"),
        State::Waiting(Wait::Task) => "waiting for a task".into(),
    }
}

fn describe_task(task: &Task, me: &ActorState, stack: &mut Stack<'_>, program: &Program) -> Value {
    let locals = stack.probe(task.thread, is_users).locals().into_iter().map(|Local { name, type_name, text }| {
        Value::record([("name", name.as_str().into()), ("type", type_name.into()), ("value", text.as_str().into())])
    });
    let (locals, stack) = (array(locals), &*stack);
    let place = |frame: Option<&Frame>| {
        let (at, source) =
            (frame.and_then(|frame| frame.place.clone()), frame.and_then(|frame| source_of(frame, stack, program)));
        [("at", text(at)), ("source", text(source))]
    };
    let describe = |frame: &Frame| {
        Value::record(place(Some(frame)).into_iter().chain([("function", frame.function.as_str().into())]))
    };
    let frames = stack.task_frames(task.thread);
    if frames.iter().find_map(|frame| frame.place.as_ref()).is_some_and(|place| place.starts_with(KEEPER_FILE)) {
        let status = "keeping a machine or a quest log";
        let facts = [("task", "library".into()), ("status", status.into()), ("due", Value::Nil), ("stack", array([]))];
        return Value::record(facts.into_iter().chain([("locals", array([]))]).chain(place(None)));
    }
    // A line in the world's scripts is more useful than a line in the built-in library.
    let is_own = |frame: &&Frame| frame.place.as_ref().is_some_and(|place| !is_library(place));
    let innermost = frames.iter().find(is_own).or_else(|| frames.iter().find(|frame| frame.place.is_some()));
    let due = me.tasks.timers.due(task.ticket);
    let facts = [
        ("task", task.role.label().as_str().into()),
        ("status", activity(task).as_str().into()),
        ("due", due.map_or(Value::Nil, |Tick(due)| Value::Integer(due.min(i64::MAX as u64) as i64))),
        ("stack", array(frames.iter().map(describe))),
        ("locals", locals),
    ];
    Value::record(facts.into_iter().chain(place(innermost)))
}

impl ScriptActor {
    pub fn status(&self) -> &'static str {
        match (self.me.is_quarantined(), self.me.paused) {
            (true, _) => "quarantined",
            (false, true) => "paused",
            (false, false) => "running",
        }
    }

    /// Oldest first.
    pub fn mail(&self) -> impl Iterator<Item = &Letter> {
        self.mailbox.iter()
    }

    pub fn mail_count(&self) -> usize {
        self.mailbox.len()
    }

    pub fn task_count(&self) -> usize {
        self.me.tasks.count() as usize
    }

    /// Bytes in its Lua heap, garbage included.
    pub fn memory(&self) -> usize {
        self.lua.memory()
    }

    /// The actor's `self`.
    pub fn state(&mut self) -> Value {
        let mut stack = self.lua.stack();
        self.me.object.into_iter().for_each(|object| stack.push_anchored(object.this));
        let state = stack.sketch(1);
        stack.truncate(0);
        state
    }

    /// Up to `most` tasks, oldest first, each with the line where it waits.
    pub fn tasks(&mut self, most: usize, program: &Program) -> Value {
        let (me, mut stack) = (&self.me, self.lua.stack());
        let tasks = me.tasks.select(|_| true).into_iter().rev().take(most).filter_map(|id| me.tasks.get(id));
        array(tasks.map(|task| describe_task(task, me, &mut stack, program)))
    }

    /// The name and the state of each machine and tree that is running.
    pub fn active_states(&mut self) -> Vec<(String, String)> {
        let mut stack = self.lua.stack();
        stack.push_modules(Modules::Loaded, false);
        stack.push_field(1, STATUS_MODULE);
        stack.push_field(2, "active");
        let active = stack.sketch(3);
        stack.truncate(0);
        let field = |entry: &Value, name: &[u8]| match entry {
            Value::Table(entry) => match entry.field(name) {
                Value::String(text) => Some(String::from_utf8_lossy(text).into_owned()),
                _ => None,
            },
            _ => None,
        };
        let entries = if let Value::Table(active) = active { active.list } else { Vec::new() };
        entries.iter().filter_map(|entry| field(entry, b"name").zip(field(entry, b"state"))).collect()
    }
}
