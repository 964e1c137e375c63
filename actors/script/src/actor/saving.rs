//! An actor between two ticks as data: for saves, and for comparing runs.

use std::ffi::CString;
use std::sync::Arc;

use greenroom_kernel::{KindId, Mailbox};
use greenroom_lua::{BadHeap, Chunk, Heap, Image, Lua, Slot, Stack};
use greenroom_storage::FORMAT_VERSION;
use serde::{Deserialize, Serialize};

use super::earlier_release::{TOP_LEVEL_OWNERS_SINCE, claim_work_of_top_levels};
use super::{Footprint, ScriptActor, Summary};
use crate::messaging::{Birth, Exit};
use crate::program::{Program, ProgramError};
use crate::turn::{ActorState, AgendaItem, HostApi};

/// All of an actor but its Lua heap. It reads what [`ScriptActor::save`] gives.
///
/// The numbers are the steps that the actor has left, and the bytes that its heap counts for, which formats before 3
/// lack.
#[derive(Deserialize)]
pub struct SavedActor(ActorState, Mailbox, i64, #[serde(default)] Option<usize>);

impl SavedActor {
    fn check(&self, program: &Program) -> Result<(), BadActor> {
        let Self(me, mailbox, ..) = self;
        if program.behaviour(me.kind).is_none() {
            return Err(BadActor::Data("its kind is not among the scripts"));
        }
        if !me.tasks.is_sound() || mailbox.iter().any(|letter| letter.to != me.id) {
            return Err(BadActor::Data("its tasks or its mail are inconsistent"));
        }
        Ok(())
    }

    /// `None` if the actor cannot hibernate as it is, and so has to be loaded.
    pub fn summary(&self, program: &Program) -> Option<Summary> {
        let heap_bytes = self.3.filter(|_| self.0.cold.format == FORMAT_VERSION && self.check(program).is_ok())?;
        Some(Summary::of(&self.0, &self.1, heap_bytes))
    }

    /// Replaces the kind's id, since each world numbers the kinds in its own way.
    #[must_use]
    pub fn of_kind(mut self, kind: KindId) -> Self {
        self.0.kind = kind;
        self
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BadActor {
    #[error(transparent)]
    Heap(#[from] BadHeap),
    #[error("{0}")]
    Data(&'static str),
}

/// Compiles files of earlier versions, in which saved tasks still run.
pub fn compile_chunks<'a>(
    api: &HostApi,
    files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> Result<Vec<Arc<Chunk>>, ProgramError> {
    Image::new(&api.library, files)
        .map(|image| image.chunks().to_vec())
        .map_err(|error| ProgramError(error.to_string()))
}

/// The saved heap of an actor that has run nothing. It depends on no script and no setting.
pub fn blank_heap(api: &HostApi) -> Vec<u8> {
    let image = Image::new(&api.library, []).expect("an image without scripts has nothing to reject");
    Lua::new(&image, &Arc::default()).save().bytes
}

impl ScriptActor {
    /// Its plain data, which reads back as a [`SavedActor`], and its heap.
    pub fn save(&mut self) -> (impl Serialize + '_, Heap) {
        let (fuel, heap) = (self.lua.stack().fuel(), self.lua.save());
        ((&self.me, &self.mailbox, fuel, Some(self.lua.memory())), heap)
    }

    pub fn load(saved: SavedActor, heap: &Heap, program: &Program) -> Result<Self, BadActor> {
        saved.check(program)?;
        let SavedActor(me, mailbox, fuel, _) = saved;
        let mut lua = Lua::load(&program.image, &program.constants, heap)?;
        lua.stack().set_fuel(fuel.min(u32::MAX.into()));
        Ok(Self::assemble(lua, mailbox, me))
    }

    /// Loads an actor that has a [summary](SavedActor::summary), and that the tallies have counted all along.
    ///
    /// If the heap is damaged, the error comes with an actor that has only its mail, and that fails in its next turn.
    pub fn wake(saved: SavedActor, heap: &Heap, program: &Program) -> (Self, Option<BadHeap>) {
        let SavedActor(me, mailbox, fuel, heap_bytes) = saved;
        let reported = Footprint::of(&me, &mailbox, heap_bytes.unwrap_or(0), me.cold.args.as_bytes().len());
        match Lua::load(&program.image, &program.constants, heap) {
            Ok(mut lua) => {
                lua.stack().set_fuel(fuel.min(u32::MAX.into()));
                (Self { reported, ..Self::assemble(lua, mailbox, me) }, None)
            }
            Err(error) => {
                let birth = Birth { id: me.id, kind: me.kind, name: me.cold.name, args: me.cold.args, at: None };
                let mut actor = Self { reported, mailbox, ..Self::new(birth, program, me.last_turn.0) };
                (actor.me.listeners, actor.me.cold.behaviour_chunk) = (me.listeners, me.cold.behaviour_chunk);
                actor.me.agenda = [AgendaItem::Exit(Exit::Failed)].into();
                (actor, Some(error))
            }
        }
    }

    /// Gives an actor from a save of an earlier format the libraries and functions that have been added since. A saved
    /// actor has its own table of globals, which lacks them.
    pub fn upgrade(&mut self, api: &HostApi, program: &Program, format: u32) {
        let format = std::mem::replace(&mut self.me.cold.format, FORMAT_VERSION).max(format);
        let mut stack = self.lua.stack();
        if let Some(modules) = self.me.cold.modules.take() {
            stack.push_anchored(modules);
            stack.set_loaded_modules();
            stack.release(modules);
        }
        let libraries: &[CString] = if format < FORMAT_VERSION { &api.globals } else { &[] };
        for library in libraries {
            stack.push_globals();
            stack.push_field(1, library.to_bytes());
            if stack.get(2).is_absent() {
                stack.push_library(library);
                stack.set_field(1, library.to_bytes());
            }
            stack.truncate(0);
        }
        add_new_functions(&mut stack, api, format);
        if format < TOP_LEVEL_OWNERS_SINCE {
            claim_work_of_top_levels(&mut self.me, &mut stack, api, program);
        }
        self.lua.settle();
    }

    /// A cheap fingerprint of the actor, which changes with nearly any difference in what its code has done.
    pub fn trace(&mut self) -> [u64; 4] {
        [
            self.lua.stack().fuel() as u64,
            self.me.tasks.tickets(),
            self.me.random.clone().bits(),
            self.mailbox.bytes() as u64,
        ]
    }
}

/// An actor that has read a constant such as `world.settings` has its own copy of that library, as it was then.
fn add_new_functions(stack: &mut Stack<'_>, api: &HostApi, format: u32) {
    let members = api.functions.iter().enumerate().filter_map(|(index, function)| {
        function.name.split_once('.').map(|(library, field)| (index, library, field, function.first_format))
    });
    for (index, library, field, _) in members.clone().filter(|&(.., first_format)| first_format > format) {
        stack.push_globals();
        stack.push_field(1, library);
        // The script may have put a table of its own under the library's name.
        let is_copy = stack.get(2) == Slot::Table
            && !stack.is_proxy(2)
            && members.clone().filter(|&(_, other, ..)| other == library).any(|(sibling, _, field, _)| {
                stack.truncate(2);
                stack.push_field(2, field);
                stack.push_host_function(sibling);
                stack.same(3, 4)
            });
        if is_copy {
            stack.push_field(2, field);
            if stack.get(stack.top()).is_absent() {
                stack.push_host_function(index);
                stack.set_field(2, field);
            }
        }
        stack.truncate(0);
    }
}
