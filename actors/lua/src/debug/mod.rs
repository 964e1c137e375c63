//! What a debugger needs of a state: a hook at each line and error, the frames' variables, and a copy to run code in.
//!
//! Only [`Probe::execute`] changes the state that is watched. Everything else leaves its steps, its memory, its serial
//! numbers and its collections as they would have been.

mod evaluation;
mod frames;
mod preview;
mod replica;

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};

use mlua::ffi::lua_State;

use self::frames::Cursor;
pub use self::frames::{CallFrame, FileFilter, Local, Scope};
pub use self::replica::{Entry, Evaluation, HeapCopy, Keys, Replica, Shown};
use crate::layout::{TValue, Vm};
use crate::{Anchor, Host, Image, Library, Stack};

type LineVisitor = unsafe extern "C" fn(*mut c_void, c_int);

unsafe extern "C" {
    safe fn gr_set_hook(is_on: c_int);
    fn gr_visit_lines(prototype: *const c_void, visit: LineVisitor, context: *mut c_void);
    fn gr_running_chunk(state: *mut lua_State) -> *const c_void;
}

/// While the hook is on, Lua code on this thread calls [`Host::line`] and [`Host::error`]. Set it only while no Lua code
/// is running.
pub fn set_hook(is_on: bool) {
    gr_set_hook(is_on.into());
}

/// # Safety
/// `prototype` is null or alive.
unsafe fn lines_of(prototype: *const c_void) -> BTreeSet<u32> {
    unsafe extern "C" fn insert(lines: *mut c_void, line: c_int) {
        // SAFETY: `lines` is the set below.
        unsafe { (*lines.cast::<BTreeSet<u32>>()).insert(line as u32) };
    }
    let mut lines = BTreeSet::new();
    if !prototype.is_null() {
        // SAFETY: the caller's promise.
        unsafe { gr_visit_lines(prototype, insert, (&raw mut lines).cast()) };
    }
    lines
}

/// The lines of a file that have code. `None` if the text does not compile.
pub fn code_lines(library: &Library, text: &[u8]) -> Option<BTreeSet<u32>> {
    let image = Image::new(library, [("", text)]).ok()?;
    // SAFETY: the image keeps its prototypes alive.
    image.prototypes.values().next().map(|&prototype| unsafe { lines_of(prototype) })
}

/// Lua code that is held at the start of a line or at an error, or a task that is suspended.
pub struct Probe<'a> {
    stack: Stack<'a>,
    /// Whether the stack's thread is the one that is held.
    is_running: bool,
    /// 0 unless a line is about to begin.
    line: u32,
    /// False for the error that ends a task which has run for too long.
    is_catchable: bool,
    task: Option<Anchor>,
    filter: FileFilter,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gr_host_hook(vm: *mut Vm, state: *mut lua_State, line: c_int, error: *const TValue) {
    // SAFETY: as in `gr_host_call`. The probe keeps the stack to itself, and uses only what lies above the frame's
    // values, whose top vm/debug.c restores. The error is alive.
    unsafe {
        let (host, stack) = (&mut **(*vm).host.cast::<&mut dyn Host>(), Stack::new(state, vm.cast()));
        let is_catchable = !error.is_null();
        let mut probe =
            Probe { stack, is_running: true, line: line.max(0) as u32, is_catchable, task: None, filter: |_| true };
        match error.as_ref() {
            _ if line > 0 => host.line(&mut probe),
            Some(error) => host.error(&mut probe, &preview::plain(error.fields())),
            None => host.error(&mut probe, "it ran for too long where Lua cannot pause (limits.steps_per_tick)"),
        }
    }
}

impl Stack<'_> {
    /// A task that is not running.
    pub fn probe(&mut self, task: Anchor, filter: FileFilter) -> Probe<'_> {
        // SAFETY: the new stack borrows this one.
        let stack = unsafe { Stack::new(self.state, self.home) };
        Probe { stack, is_running: false, line: 0, is_catchable: false, task: Some(task), filter }
    }

    /// One line of text for the value, as Lua source would have it, cut short if it is long.
    pub fn preview(&self, place: usize) -> String {
        // SAFETY: the stack keeps the value alive.
        unsafe { preview::of(self.raw(place)) }
    }

    /// The file and line of the innermost caller that the filter admits. Unlike [`Self::callers`], it costs no steps.
    pub fn calling_line(&self, filter: FileFilter) -> Option<String> {
        let frame = Cursor::over(vec![self.state]).find(|frame| frame.file().is_some_and(filter))?.describe();
        Some(format!("{}:{}", frame.file, frame.line))
    }
}

impl Probe<'_> {
    /// Says which task's frames are meant, and which files. Frames in any other file are left out everywhere.
    pub fn focus(&mut self, task: Option<Anchor>, filter: FileFilter) {
        (self.task, self.filter) = (task, filter);
    }

    /// The line that is about to begin.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The file of the running function, and the id of its chunk. The id is 0 for a chunk from `load`.
    pub fn file(&self) -> Option<(&[u8], u64)> {
        Cursor::innermost(self.stack.state)?.source()
    }

    /// The lines that have code in the running function's version of its file.
    pub fn code_lines(&self) -> BTreeSet<u32> {
        // SAFETY: a running function keeps its chunk alive.
        unsafe { lines_of(gr_running_chunk(self.stack.state)) }
    }
}
