//! An actor between two ticks as data: for saves, for comparing runs, and for people to look at.

use std::ffi::CStr;
use std::sync::Arc;

use greenroom_kernel::{Flavour, Mailbox, Table, Tick, Value};
use greenroom_lua::{BadHeap, Chunk, Heap, Image, Lua};
use serde::{Deserialize, Serialize};

use crate::actor::Actor;
use crate::tasks::{Role, State, Task, Wait};
use crate::{Program, ProgramError, ScriptActor, api};

/// A saved actor has its own table of globals. These are missing from it before that format.
const LIBRARIES_SINCE: [(u32, &CStr); 1] = [(2, c"client")];

/// All of an actor but its Lua heap. It reads what [`ScriptActor::save`] gives.
#[derive(Deserialize)]
pub struct SavedActor(Actor, Mailbox, i64);

#[derive(Debug, thiserror::Error)]
pub enum BadActor {
    #[error(transparent)]
    Heap(#[from] BadHeap),
    #[error("{0}")]
    Data(&'static str),
}

/// Compiles files of earlier versions, in which saved tasks still run.
pub fn compile_chunks<'a>(
    files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> Result<Vec<Arc<Chunk>>, ProgramError> {
    Image::new(&api::library(), files)
        .map(|image| image.chunks().to_vec())
        .map_err(|error| ProgramError(error.to_string()))
}

fn array(values: impl IntoIterator<Item = Value>) -> Value {
    Value::Table(Table { flavour: Flavour::Array, list: values.into_iter().collect(), fields: Vec::new() })
}

fn activity(task: &Task) -> String {
    match &task.state {
        _ if task.busy_since().is_some() => "paused".into(),
        State::Ready | State::Running => "ready".into(),
        State::Waiting(Wait::Time) if matches!(task.role, Role::Every { .. }) => "repeating".into(),
        State::Waiting(Wait::Time) => "waiting for time".into(),
        State::Waiting(Wait::Call { callee, .. }) => format!("calling {callee}"),
        State::Waiting(Wait::Event(name)) => format!("waiting for the event {name}"),
        State::Waiting(Wait::Trigger { .. }) => "triggering an event".into(),
        State::Waiting(Wait::Subsystem) => "waiting for the engine".into(),
        State::Waiting(Wait::Walk { .. }) => "walking".into(),
        State::Waiting(Wait::Task) => "waiting for a task".into(),
    }
}

impl ScriptActor {
    /// Its plain data, which reads back as a [`SavedActor`], and its heap.
    pub fn save(&mut self) -> (impl Serialize + '_, Heap) {
        let (fuel, heap) = (self.lua.stack().fuel(), self.lua.save());
        ((&self.me, &self.mailbox, fuel), heap)
    }

    pub fn load(SavedActor(me, mailbox, fuel): SavedActor, heap: &Heap, program: &Program) -> Result<Self, BadActor> {
        if program.behaviour(me.kind).is_none() {
            return Err(BadActor::Data("its kind is not among the scripts"));
        }
        if !me.tasks.is_sound() || mailbox.iter().any(|letter| letter.to != me.id) {
            return Err(BadActor::Data("its tasks or its mail are inconsistent"));
        }
        let mut lua = Lua::load(&program.image, &program.constants, heap)?;
        lua.stack().set_fuel(fuel.min(u32::MAX.into()));
        Ok(Self::assemble(lua, mailbox, me))
    }

    /// Gives an actor from a save of an earlier format the libraries that have been added since.
    pub fn upgrade(&mut self, format: u32) {
        let mut stack = self.lua.stack();
        for (_, library) in LIBRARIES_SINCE.iter().filter(|(since, _)| *since > format) {
            stack.push_globals();
            stack.push_field(1, library.to_bytes());
            if stack.get(2).is_absent() {
                stack.push_library(library);
                stack.set_field(1, library.to_bytes());
            }
            stack.truncate(0);
        }
    }

    /// Changes with nearly any change in what its code has done, and costs next to nothing.
    pub fn trace(&mut self) -> [u64; 4] {
        [
            self.lua.stack().fuel() as u64,
            self.me.tasks.tickets(),
            self.me.random.clone().bits(),
            self.mailbox.bytes() as u64,
        ]
    }

    /// `status`, `mailbox`, `state` (its `self`), and `tasks`, each with the line where it waits.
    pub fn describe(&mut self) -> Vec<(&'static str, Value)> {
        let (me, mut stack) = (&self.me, self.lua.stack());
        me.object.into_iter().for_each(|object| stack.push_anchored(object.this));
        let state = stack.sketch(1);
        stack.truncate(0);
        let task = |task: &Task| {
            let place = stack.task_frames(task.thread).into_iter().find_map(|frame| frame.place);
            let due = me
                .tasks
                .timers
                .due(task.ticket)
                .map_or(Value::Nil, |Tick(due)| Value::Integer(due.min(i64::MAX as u64) as i64));
            let at = place.map_or(Value::Nil, |place| place.as_str().into());
            Value::record([
                ("task", task.role.label().as_str().into()),
                ("status", activity(task).as_str().into()),
                ("at", at),
                ("due", due),
            ])
        };
        let tasks = array(me.tasks.select(|_| true).into_iter().rev().filter_map(|id| me.tasks.get(id)).map(task));
        let status = if me.is_quarantined() {
            "quarantined"
        } else if me.paused {
            "paused"
        } else {
            "running"
        };
        vec![
            ("status", status.into()),
            ("mailbox", Value::Integer(self.mailbox.len() as i64)),
            ("state", state),
            ("tasks", tasks),
        ]
    }
}
