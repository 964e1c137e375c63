//! The frames of a task, through the coroutines that it is resuming, and their variables.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use mlua::ffi::{self, lua_State};

use super::{Probe, preview};
use crate::layout::{TString, TValue};

/// The innermost frames that a debugger shows.
const FRAMES_MAX: usize = 200;
const VARARGS_MAX: usize = 200;
/// Coroutines cannot nest deeper.
const THREADS_MAX: usize = 200;

/// Says whether a file's frames are wanted.
pub type FileFilter = fn(&[u8]) -> bool;

/// The values are those of vm/debug.c.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Local = 0,
    Vararg = 1,
    Upvalue = 2,
}

#[derive(Clone, Debug)]
pub struct CallFrame {
    /// The name by which the function was called, if it has one.
    pub function: Option<String>,
    pub file: String,
    pub line: u32,
    /// The id of the file's chunk, or 0 for a chunk from `load`.
    pub chunk: u64,
    /// The variables that code on the frame's line can name, and each value of `...`.
    pub variables: Vec<(Scope, String)>,
}

pub struct Local {
    pub name: String,
    pub type_name: &'static str,
    pub text: String,
}

/// A frame of a thread that is alive and does not run while this exists. It mirrors `FrameCursor`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    thread: *mut lua_State,
    frame: *mut c_void,
}

pub(super) struct Variable {
    pub scope: Scope,
    pub name: String,
    pub value: TValue,
    index: c_int,
}

unsafe extern "C" {
    fn gr_resumed_by(thread: *mut lua_State) -> *mut lua_State;
    fn gr_anchored_thread(state: *mut lua_State, anchor: c_int) -> *mut lua_State;
    fn gr_next_frame(at: *mut Cursor) -> c_int;
    fn gr_frame_source(at: *const Cursor, chunk: *mut u64) -> *const TString;
    fn gr_describe_frame(at: *const Cursor, about: *mut ffi::lua_Debug);
    fn gr_frame_catches(at: *const Cursor) -> c_int;
    fn gr_variable(at: *const Cursor, scope: c_int, index: c_int, name: *mut *const c_char) -> *const TValue;
    fn gr_set_variable(at: *const Cursor, scope: c_int, index: c_int, value: *const TValue);
}

impl Cursor {
    fn caller(mut self) -> Option<Self> {
        // SAFETY: the frame is the thread's own, or null for the start of a walk.
        (unsafe { gr_next_frame(&mut self) } != 0).then_some(self)
    }

    pub fn innermost(thread: *mut lua_State) -> Option<Self> {
        Self { thread, frame: null_mut() }.caller()
    }

    /// The frames of threads that are listed outermost first. The frames come innermost first.
    pub fn over(threads: Vec<*mut lua_State>) -> impl Iterator<Item = Self> {
        let frames = |thread| std::iter::successors(Self::innermost(thread), |frame| frame.caller());
        threads.into_iter().rev().flat_map(frames)
    }

    /// The file and its chunk's id, unless the function is native or its chunk is not named after a file.
    pub fn source<'a>(self) -> Option<(&'a [u8], u64)> {
        let mut chunk = 0;
        // SAFETY: the frame keeps its function alive, and the function its chunk's name.
        let name = unsafe { gr_frame_source(&self, &mut chunk).as_ref().map(|name| TString::bytes(name)) };
        Some((name?.strip_prefix(b"@")?, chunk))
    }

    pub fn file<'a>(self) -> Option<&'a [u8]> {
        self.source().map(|(file, _)| file)
    }

    /// The frame without its variables.
    pub fn describe(self) -> CallFrame {
        let (file, chunk) = self.source().unwrap_or_default();
        // SAFETY: `lua_Debug` is plain data, and its name is a C string or null.
        unsafe {
            let mut about: ffi::lua_Debug = std::mem::zeroed();
            gr_describe_frame(&self, &mut about);
            CallFrame {
                function: about.name.as_ref().map(|name| CStr::from_ptr(name).to_string_lossy().into()),
                file: String::from_utf8_lossy(file).into(),
                line: about.currentline.max(0) as u32,
                chunk,
                variables: Vec::new(),
            }
        }
    }

    /// The locals in the order of their declarations, then `...`, then the upvalues. A variable that another hides is
    /// left out, and so are the hidden counters of loops. The frame is a Lua function's.
    pub fn variables(self) -> Vec<Variable> {
        let mut all: Vec<Variable> = Vec::new();
        for (scope, most) in [(Scope::Local, usize::MAX), (Scope::Vararg, VARARGS_MAX), (Scope::Upvalue, usize::MAX)] {
            for index in (0..).take(most) {
                let mut name = null();
                // SAFETY: a variable that exists has a name, and its frame keeps both alive.
                let (value, name) = unsafe {
                    let Some(value) = gr_variable(&self, scope as c_int, index, &mut name).as_ref() else { break };
                    (value.fields(), CStr::from_ptr(name).to_string_lossy().into_owned())
                };
                match scope {
                    Scope::Local if name.starts_with('(') => continue,
                    Scope::Local => all.retain(|other| other.name != name),
                    Scope::Upvalue if all.iter().any(|other| other.name == name) => continue,
                    _ => {}
                }
                all.push(Variable { scope, name, value: if value.is_nil() { TValue::NIL } else { value }, index });
            }
        }
        all
    }

    /// # Safety
    /// The frame's thread is running, the variable is the frame's, and `value` is alive in the same state.
    pub unsafe fn set(self, variable: &Variable, value: TValue) {
        // SAFETY: the caller's promise.
        unsafe { gr_set_variable(&self, variable.scope as c_int, variable.index, &value) };
    }
}

impl Probe<'_> {
    fn all_frames(&self) -> impl Iterator<Item = Cursor> + use<> {
        let (state, mut threads) = (self.stack.state, Vec::new());
        // SAFETY: the registry keeps the task's thread alive, and each thread the one that it is resuming.
        unsafe {
            let mut thread = self.task.map_or(null_mut(), |task| gr_anchored_thread(state, task.0));
            while !thread.is_null() && threads.len() < THREADS_MAX && !threads.contains(&thread) {
                threads.push(thread);
                thread = if thread == state { null_mut() } else { gr_resumed_by(thread) };
            }
        }
        if self.is_running && threads.last() != Some(&state) {
            threads.push(state);
        }
        Cursor::over(threads)
    }

    /// Innermost first.
    pub(super) fn frames(&self) -> impl Iterator<Item = Cursor> + use<> {
        let filter = self.filter;
        self.all_frames().filter(move |frame| frame.file().is_some_and(filter)).take(FRAMES_MAX)
    }

    /// How many frames there are.
    pub fn depth(&self) -> usize {
        self.all_frames().filter(|frame| frame.file().is_some_and(self.filter)).count()
    }

    /// Whether the error will end in a `pcall`, an `xpcall` or a `coroutine.resume` that one of these files has called.
    pub fn is_caught_by(&self, files: FileFilter) -> bool {
        let mut is_catching = false;
        // The innermost frame has raised the error, even if it is one of those three.
        self.is_catchable
            && self.all_frames().skip(1).any(|frame| {
                // SAFETY: the frame is alive.
                is_catching |= unsafe { gr_frame_catches(&frame) } != 0;
                frame.file().is_some_and(|file| std::mem::take(&mut is_catching) && files(file))
            })
    }

    /// The locals of the innermost frame.
    pub fn locals(&self) -> Vec<Local> {
        let variables = self.frames().next().map(Cursor::variables).unwrap_or_default();
        let show = |Variable { name, value, .. }| {
            // SAFETY: the frame keeps the value alive.
            Local { name, type_name: preview::type_name(value), text: unsafe { preview::of(value) } }
        };
        variables.into_iter().filter(|variable| variable.scope == Scope::Local).map(show).collect()
    }
}
