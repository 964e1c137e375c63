//! `require`: the world's lib/ folder, and the modules that are built in.

use greenroom_kernel::{Name, check_name_length};
use greenroom_lua::{CallPhase, Flow, Modules, Slot, Stack, is_standard_module};

use super::NOTE_CAUSE;
use super::library::push_arguments;
use crate::program::is_library;
use crate::turn::{Checked, Turn, argument, refuse};

/// The stack while a module runs.
const NAME: usize = 1;
const LOADED: usize = 2;
const FILE: usize = 3;

/// How many missing modules' names an actor remembers, in case a reload adds those modules.
const MISSING_MAX: usize = 64;

impl Turn<'_, '_> {
    fn count_requiring(&mut self, change: i32) {
        if let Some(task) = self.current.and_then(|id| self.me.tasks.get_mut(id)) {
            task.extras().requiring = task.extras().requiring.saturating_add_signed(change);
        }
    }

    /// Pushes the name of the module's file and the message handler, above which its function goes.
    fn begin_module(&mut self, stack: &mut Stack<'_>, module: &[u8], file: &str) {
        self.count_requiring(1);
        self.note_module_begun(module);
        note_requiring(stack, module, true);
        stack.push_string(file);
        stack.push_host_function(NOTE_CAUSE);
    }

    pub(super) fn depend_on(&mut self, module: Name, chunk: u64) {
        let modules = &mut self.me.cold.module_chunks;
        let has_room = chunk != 0 || modules.iter().filter(|(_, chunk)| *chunk == 0).count() < MISSING_MAX;
        if has_room && !modules.iter().any(|(known, _)| *known == module) {
            modules.push((module, chunk));
        }
    }
}

fn has_entry(stack: &mut Stack<'_>, table: Modules, module: &[u8]) -> bool {
    stack.push_modules(table, false);
    stack.push_field(stack.top(), module);
    let has_it = !stack.get(stack.top()).is_absent();
    stack.pop(2);
    has_it
}

fn note_requiring(stack: &mut Stack<'_>, module: &[u8], is_running: bool) {
    stack.push_modules(Modules::Requiring, true);
    if is_running {
        stack.push_boolean(true)
    } else {
        stack.push_nil()
    }
    stack.set_field(stack.top() - 1, module);
    stack.pop(1);
}

pub(super) fn require(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let given = argument(1).name(stack, check_name_length)?;
    let dotted: Vec<u8> = given.as_bytes().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    stack.charge(20);
    stack.truncate(0);
    stack.push_string(&dotted);
    stack.push_modules(Modules::Loaded, true);
    stack.push_field(LOADED, &dotted);
    if !matches!(stack.get(FILE), Slot::Nil | Slot::Boolean(false)) {
        return Ok(Flow::Return(1));
    }
    stack.truncate(LOADED);
    if is_standard_module(&dotted) {
        stack.push_globals();
        stack.push_field(FILE, &dotted);
        return Ok(Flow::Return(1));
    }
    if has_entry(stack, Modules::Requiring, &dotted) {
        return refuse(format!("module '{given}' requires itself, directly or through others"));
    }

    let program = turn.round.program;
    match program.module(&dotted) {
        _ if has_entry(stack, Modules::Preload, given.as_bytes()) => {
            turn.begin_module(stack, &dotted, ":preload:");
            stack.push_modules(Modules::Preload, false);
            stack.push_field(stack.top(), given.as_bytes());
            stack.insert(stack.top() - 1);
            stack.pop(1);
            stack.push_string(given.as_bytes());
            stack.push_copy(FILE);
            Ok(Flow::Call(2))
        }
        Some(chunk) => {
            turn.depend_on(Name::new(&dotted), chunk.id());
            turn.begin_module(stack, &dotted, chunk.name());
            stack.push_chunk(chunk);
            if is_library(chunk.name()) {
                push_arguments(turn, stack);
            } else {
                stack.push_string(given.as_bytes());
                stack.push_copy(FILE);
            }
            Ok(Flow::Call(2))
        }
        None => {
            stack.charge(10_000);
            turn.depend_on(Name::new(&dotted), 0);
            let path = given.to_string().replace('.', "/");
            let problem = match given.as_bytes().split(|byte| b"./".contains(byte)).any(<[u8]>::is_empty) {
                true => "a module's name is a path inside lib/, with dots between its parts".into(),
                false => format!("there is no lib/{path}.lua or lib/{path}/init.lua{}", program.module_like(&dotted)),
            };
            refuse(format!("module '{given}' not found: {problem}"))
        }
    }
}

pub(super) fn required(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
    turn.count_requiring(-1);
    let name = argument(NAME).name(stack, check_name_length)?;
    note_requiring(stack, name.as_bytes(), false);
    turn.note_module_ended(stack, &name, phase == CallPhase::CallFailed);
    if phase == CallPhase::CallFailed {
        stack.push_nil();
        stack.set_field(LOADED, name.as_bytes());
        return Ok(Flow::Raise);
    }
    // The message handler is between the file's name and the results.
    let result = FILE + 2;
    // As in Lua, a module that returns nothing may have put itself in `package.loaded`.
    if stack.get(result).is_absent() {
        stack.push_field(LOADED, name.as_bytes());
    } else {
        stack.push_copy(result);
    }
    if stack.get(stack.top()).is_absent() {
        stack.push_boolean(true);
    }
    stack.push_copy(stack.top());
    stack.set_field(LOADED, name.as_bytes());
    if matches!(stack.get(FILE), Slot::String(file) if is_library(file)) {
        return Ok(Flow::Return(1));
    }
    stack.push_copy(FILE);
    // A task that the module's earlier run started has just been cancelled, and may be this one.
    Ok(turn.unless_cancelled(stack, Flow::Return(2)))
}

/// `json.array(table?)`.
pub(super) fn json_array(_: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    match stack.get(1) {
        Slot::Table => stack.push_copy(1),
        Slot::Missing | Slot::Nil => stack.push_table(0, 0),
        _ => return argument(1).expected(stack, "table"),
    }
    stack.mark_array(stack.top());
    Ok(Flow::Return(1))
}
