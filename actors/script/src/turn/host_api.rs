//! The functions that the host gives to Lua, and how a call reaches one.
//!
//! A save refers to each function by its name, and contains the stack of any function that is waiting. So a released
//! function must keep its name, and its `resume` must go on accepting the stack that its `call` left.

use std::collections::BTreeSet;
use std::ffi::CString;

use greenroom_kernel::{Payload, check_name_length};
use greenroom_lua::{CallPhase, Flow, Host, Library, Probe, Slot, Stack};
use greenroom_world::Point;

use super::Turn;
use super::arguments::{Argument, Checked, HostError, refuse};
use crate::messaging::{EventSpec, Views};
use crate::program::is_library;

/// The messages that only the engine sends, besides its events.
const NOTICES: [&[u8]; 4] = [b"down", b"undelivered", b"connected", b"disconnected"];
const RESERVED_PREFIXES: [&[u8]; 2] = [b"client_", b"engine_"];

pub type CallFn = fn(&mut Turn<'_, '_>, &mut Stack<'_>) -> Checked<Flow>;
pub type ResumeFn = fn(&mut Turn<'_, '_>, &mut Stack<'_>, CallPhase) -> Checked<Flow>;

#[derive(Clone, Copy)]
pub struct HostFunction {
    /// `library.field`, or a bare global. Scripts cannot see a name that starts with `_`.
    pub name: &'static str,
    call: CallFn,
    /// Runs when the function has waited, paused or called Lua. `None` stands for [`return_results`].
    pub(crate) resume: Option<ResumeFn>,
    /// The first save format in which actors have this function.
    pub(crate) first_format: u32,
    is_pure: bool,
}

impl HostFunction {
    /// After a wait it returns the results that its task was woken with.
    pub const fn new(name: &'static str, call: CallFn) -> Self {
        Self { name, call, resume: None, first_format: 1, is_pure: false }
    }

    /// Marks a function that a file's top level can call without keeping its kind from starting by copying. Its results
    /// must follow from its arguments, the Lua heap and the program, and it may change only what a blueprint has.
    #[must_use]
    pub const fn pure(self) -> Self {
        Self { is_pure: true, ..self }
    }

    /// Marks a function that was added to a library that earlier formats already had.
    #[must_use]
    pub const fn added_in_format(self, first_format: u32) -> Self {
        Self { first_format, ..self }
    }

    #[must_use]
    pub const fn resumed_by(self, resume: ResumeFn) -> Self {
        Self { resume: Some(resume), ..self }
    }
}

/// A field of a behaviour's `body` table that a subsystem reads.
#[derive(Clone, Copy)]
pub struct BodyField {
    pub name: &'static str,
    /// Runs whenever an actor takes a behaviour: at its start, after a fresh restart, and in a reload. It is given
    /// `None` if the field is not set. It checks the value, and sends its subsystem a command if the value has changed.
    pub read: fn(&mut Turn<'_, '_>, &mut Stack<'_>, Option<Argument<'_>>) -> Checked<()>,
}

/// All that scripts can call and hear. A process has one.
pub struct HostApi {
    pub(crate) functions: Vec<HostFunction>,
    pub(crate) body_fields: Vec<BodyField>,
    /// Of the fields that every body has, and of `body_fields`.
    pub(crate) body_field_names: Vec<&'static str>,
    pub(crate) library: Library,
    /// The names of the libraries that are not standard Lua's, or that take the place of one.
    pub(crate) globals: Vec<CString>,
    events: Vec<&'static EventSpec>,
    /// For each first byte, a bit mask of the lengths of the reserved names. This rules out most names without a
    /// comparison.
    reserved_lengths: [u64; 256],
    /// What scripts see while there is no world.
    pub(crate) empty_views: Views,
}

impl HostApi {
    pub(crate) fn assemble(
        functions: Vec<HostFunction>,
        library: Library,
        events: Vec<&'static EventSpec>,
        empty_views: Views,
    ) -> Self {
        let mut reserved_lengths = [0; _];
        for name in events.iter().map(|event| event.name.as_bytes()).chain(NOTICES) {
            reserved_lengths[usize::from(name[0])] |= 1 << (name.len() % 64);
        }
        for prefix in RESERVED_PREFIXES {
            reserved_lengths[usize::from(prefix[0])] = u64::MAX;
        }
        let libraries = functions.iter().filter_map(|function| Some(function.name.split_once('.')?.0));
        let libraries: BTreeSet<_> = libraries.filter(|name| !name.starts_with('_')).chain(["io", "package"]).collect();
        let globals = libraries.into_iter().filter_map(|name| CString::new(name).ok()).collect();
        let (body_fields, body_field_names) = (Vec::new(), super::body::FIELDS.into());
        Self { functions, body_fields, body_field_names, library, globals, events, reserved_lengths, empty_views }
    }

    #[must_use]
    pub fn with_body_fields(mut self, fields: impl IntoIterator<Item = BodyField>) -> Self {
        for field in fields {
            self.body_field_names.push(field.name);
            self.body_fields.push(field);
        }
        self
    }

    /// The engine's own events.
    pub fn events(&self) -> &[&'static EventSpec] {
        &self.events
    }

    pub fn event(&self, name: &[u8]) -> Option<&'static EventSpec> {
        self.events.iter().copied().find(|event| event.name.as_bytes() == name)
    }

    /// Says what keeps anyone but the engine from sending a message or event of this name.
    #[inline(always)]
    pub fn check_message_name(&self, name: &[u8]) -> Result<(), &'static str> {
        check_name_length(name)?;
        let may_be_reserved = self.reserved_lengths[usize::from(name[0])] >> (name.len() % 64) & 1 != 0;
        if may_be_reserved && self.is_reserved(name) { Err("is reserved for the engine") } else { Ok(()) }
    }

    #[inline(never)]
    fn is_reserved(&self, name: &[u8]) -> bool {
        NOTICES.contains(&name)
            || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || self.event(name).is_some()
    }

    pub fn host_function_names(&self) -> impl Iterator<Item = &'static str> {
        self.functions.iter().map(|function| function.name)
    }

    /// The name of every native function and continuation that a save can refer to, Lua's own included.
    pub fn function_names(&self) -> Vec<String> {
        greenroom_lua::function_names(&self.library)
    }
}

impl Turn<'_, '_> {
    #[inline(always)]
    pub(crate) fn call_function(&mut self, stack: &mut Stack<'_>, function: usize, phase: CallPhase) -> Flow {
        let HostFunction { name, call, resume, is_pure, .. } = &self.round.api.functions[function];
        self.round.scratch.may_make_blueprint &= is_pure;
        let flow = match phase {
            CallPhase::Entered => call(self, stack),
            _ => resume.unwrap_or(return_results)(self, stack, phase),
        };
        flow.unwrap_or_else(|error| raise(*error, stack, name))
    }
}

#[cold]
#[inline(never)]
fn raise(error: HostError, stack: &mut Stack<'_>, function: &str) -> Flow {
    // Of the library's own functions, only those of scenes can be refused a wait.
    let flow = error.raise(stack, if function.starts_with("_library.") { "a scene" } else { function });
    blame_caller(stack);
    flow
}

impl Host for Turn<'_, '_> {
    fn call(&mut self, stack: &mut Stack<'_>, function: usize, phase: CallPhase) -> Flow {
        match self.round.scratch.watch {
            Some(_) => self.call_watched(stack, function, phase),
            None => self.call_function(stack, function, phase),
        }
    }

    fn line(&mut self, probe: &mut Probe<'_>) {
        self.watch_line(probe);
    }

    fn error(&mut self, probe: &mut Probe<'_>, message: &str) {
        self.watch_error(probe, message);
    }

    fn seconds(&mut self) -> f64 {
        self.round.scratch.may_make_blueprint = false;
        self.round.program.rules.seconds(self.now())
    }
}

/// Returns the results with which the task was woken.
pub fn return_results(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, _: CallPhase) -> Checked<Flow> {
    match turn.current.and_then(|id| turn.me.tasks.get_mut(id)) {
        Some(task) if task.results.size() > 0 => {
            turn.me.answered_bytes = turn.me.answered_bytes.saturating_sub(task.results.size());
            return_values(stack, &std::mem::take(&mut task.results))
        }
        _ => Ok(Flow::Return(0)),
    }
}

#[inline(always)]
pub(crate) fn return_values(stack: &mut Stack<'_>, values: &Payload) -> Checked<Flow> {
    stack.charge(values.size() / 16);
    stack.push_payload_values(values).map_or_else(|| refuse("too many results"), |count| Ok(Flow::Return(count)))
}

/// Returns a copy of one value, and charges for it.
pub fn return_payload(stack: &mut Stack<'_>, payload: &Payload) -> Checked<Flow> {
    stack.charge(8 + payload.size() / 8);
    stack.push_payload(payload);
    Ok(Flow::Return(1))
}

pub fn return_boolean(stack: &mut Stack<'_>, boolean: bool) -> Checked<Flow> {
    stack.push_boolean(boolean);
    Ok(Flow::Return(1))
}

/// Returns `x, y`, or nil.
pub fn return_point(stack: &mut Stack<'_>, point: Option<Point>) -> Checked<Flow> {
    let Some(Point { x, y }) = point else {
        stack.push_nil();
        return Ok(Flow::Return(1));
    };
    stack.push_float(x);
    stack.push_float(y);
    Ok(Flow::Return(2))
}

/// The file and line of the nearest function that is not the Lua library's.
pub(crate) fn place_of_caller(stack: &Stack<'_>) -> Option<String> {
    stack.callers().filter_map(|frame| frame.place).find(|place| !is_library(place))
}

/// If the error at the top names a line of the Lua library, this pushes a new error that names the line that called the
/// library.
#[cold]
fn blame_caller(stack: &mut Stack<'_>) {
    if let Slot::String(error) = stack.get(stack.top())
        && is_library(error)
        && let Some((_, problem)) = String::from_utf8_lossy(error).split_once(": ")
        && let Some(place) = place_of_caller(stack)
    {
        stack.push_string(format!("{place}: {problem}"));
    }
}
