//! Running Lua code, and being called back by it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;

use mlua::ffi;

use crate::layout::{self, TValue, Vm};
use crate::{Anchor, Slot, Stack};

/// What Lua code calls out to. It must keep all that a waiting call needs as its own plain data, or on the stack.
pub trait Host {
    /// `function` is a place in [`Library::functions`](crate::Library::functions).
    fn call(&mut self, stack: &mut Stack<'_>, function: usize, phase: Phase) -> Flow;

    /// The time that the `os` library reads.
    fn seconds(&self) -> f64;
}

/// Why a host function runs. Its stack is as it left it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Entered,
    /// After [`Flow::Wait`] or [`Flow::Pause`].
    Resumed,
    /// After [`Flow::Call`], with the results in place of the function and its arguments.
    CallReturned,
    /// After [`Flow::Call`], with the error in their place.
    CallFailed,
}

/// What happens when a host function has done its part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Returns so many values from the top.
    Return(usize),
    /// Raises the value at the top.
    Raise,
    /// Suspends the task as [`Outcome::Waiting`]. Only where [`Stack::can_wait`].
    Wait,
    /// Suspends the task as [`Outcome::Paused`]. Only where [`Stack::can_pause`].
    Pause,
    /// Unwinds the task with an error that nothing catches.
    Abandon,
    /// Makes a protected call. At the top are a message handler, a function and so many arguments.
    Call(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// So many results are at the top.
    Returned(usize),
    Waiting,
    /// Its steps ran out.
    Paused,
    /// The error is at the top.
    Failed,
    /// Its steps fell below the floor.
    Overran,
    /// By [`Flow::Abandon`].
    Abandoned,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gr_host_call(vm: *mut Vm, state: *mut ffi::lua_State, function: c_int, phase: c_int) -> c_int {
    let phase = [Phase::Entered, Phase::Resumed, Phase::CallReturned, Phase::CallFailed][phase as usize];
    // SAFETY: Lua code runs only inside `Stack::enter`, which lent it this host. The current frame is the host
    // function's own, and the `Vm` starts a `Home`.
    let (host, mut stack) = unsafe { (&mut **(*vm).host.cast::<&mut dyn Host>(), Stack::new(state, vm.cast())) };
    match host.call(&mut stack, function as usize, phase) {
        Flow::Return(count) => count.min(stack.top()) as c_int,
        Flow::Raise => {
            assert!(stack.top() > 0, "nothing to raise");
            -1
        }
        Flow::Wait => -2,
        Flow::Pause => -3,
        Flow::Abandon => -4,
        Flow::Call(arguments) => {
            assert!(
                stack.get(stack.top().saturating_sub(arguments).saturating_sub(1)) == Slot::Function,
                "no message handler"
            );
            -5 - arguments as c_int
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gr_host_seconds(vm: *mut Vm) -> f64 {
    // SAFETY: as in `gr_host_call`.
    unsafe { (**(*vm).host.cast::<&mut dyn Host>()).seconds() }
}

/// One line of a traceback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The file and line, unless the function is native.
    pub place: Option<String>,
    pub function: String,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: in {}", self.place.as_deref().unwrap_or("[C]"), self.function)
    }
}

/// # Safety
/// `thread` is alive.
unsafe fn frame(thread: *mut ffi::lua_State, level: c_int) -> Option<Frame> {
    // SAFETY: `lua_Debug` is plain data. These options push nothing, and give C strings or null.
    unsafe {
        let text =
            |text: *const c_char| if text.is_null() { "".into() } else { CStr::from_ptr(text).to_string_lossy() };
        let mut about: ffi::lua_Debug = std::mem::zeroed();
        if ffi::lua_getstack(thread, level, &mut about) == 0 {
            return None;
        }
        ffi::lua_getinfo(thread, c"Sln".as_ptr(), &mut about);
        let file = text(about.short_src.as_ptr());
        let function = match (&*text(about.namewhat), &*text(about.what)) {
            ("", "main") => "main chunk".into(),
            ("", "C") => "?".into(),
            ("", _) => format!("function <{file}:{}>", about.linedefined),
            ("global" | "field", _) => format!("function '{}'", text(about.name)),
            (role, _) => format!("{role} '{}'", text(about.name)),
        };
        Some(Frame { place: (about.currentline > 0).then(|| format!("{file}:{}", about.currentline)), function })
    }
}

impl Stack<'_> {
    /// The innermost frames that a traceback shows.
    const FRAMES_MAX: usize = 24;

    /// Lends `host` to the Lua code that `run` starts, and reads the outcome that it gives.
    #[inline(always)]
    fn enter(&mut self, mut host: &mut dyn Host, run: impl FnOnce(*mut c_void, &mut c_int) -> c_int) -> Outcome {
        self.need(2);
        let mut results = 0;
        let outcome = match run((&raw mut host).cast(), &mut results) {
            0 => return Outcome::Returned(results as usize),
            1 => return Outcome::Waiting,
            2 => return Outcome::Paused,
            3 => return Outcome::Failed,
            4 => Outcome::Overran,
            _ => Outcome::Abandoned,
        };
        self.pop(1);
        outcome
    }

    /// Whether the running host function can suspend its task. It cannot inside a sort comparator, for one.
    #[inline]
    pub fn can_wait(&self) -> bool {
        // SAFETY: it only reads the state.
        unsafe { layout::gr_can_wait(self.state) != 0 }
    }

    /// Whether the running host function can pause its task, and with it any task that is running that one.
    pub fn can_pause(&self) -> bool {
        // SAFETY: it only reads the state.
        unsafe { layout::gr_can_pause(self.state) != 0 }
    }

    /// A thread for tasks. It can serve another once it has returned or been closed.
    pub fn new_task_thread(&mut self) -> Anchor {
        self.need(1);
        // SAFETY: there is room.
        unsafe { layout::gr_push_task_thread(self.state) };
        self.anchor()
    }

    /// Moves a function and its arguments, `count` values in all, from the top to an idle task thread.
    #[inline]
    pub fn prepare(&mut self, thread: Anchor, count: usize) {
        // SAFETY: there are that many values. It checks the thread.
        unsafe { layout::gr_prepare(self.state, thread.0, count.min(self.top()) as c_int) };
    }

    /// Starts a prepared task or goes on with a suspended one. It can pause if `may_pause`, and if the code that
    /// called the running host function, if any, could.
    #[inline]
    pub fn resume(&mut self, thread: Anchor, host: &mut dyn Host, may_pause: bool) -> Outcome {
        let state = self.state;
        // SAFETY: `enter` makes room, and `host` outlives the call. It checks the thread, and catches every jump.
        self.enter(host, |host, results| unsafe { layout::gr_resume(state, thread.0, host, may_pause.into(), results) })
    }

    /// Runs the `<close>` variables of a task that is not running, and leaves its thread idle.
    pub fn close(&mut self, thread: Anchor, host: &mut dyn Host) -> Outcome {
        let state = self.state;
        // SAFETY: as in `resume`.
        self.enter(host, |host, _| unsafe { layout::gr_close(state, thread.0, host) })
    }

    fn ask(&mut self, host: &mut dyn Host, arguments: c_int) -> Outcome {
        let state = self.state;
        self.enter(host, |host, results| {
            *results = 1;
            // SAFETY: as in `resume`. The callers have pushed the arguments.
            unsafe { layout::gr_ask(state, host, arguments) }
        })
    }

    /// Pushes what `tostring` makes of a value.
    pub fn push_text(&mut self, place: usize, host: &mut dyn Host) -> Outcome {
        self.push_copy(place);
        self.ask(host, 1)
    }

    /// Pushes a field of an anchored value, through its `__index` chain.
    #[inline]
    pub fn push_inherited(&mut self, object: Anchor, name: &[u8], host: &mut dyn Host) -> Outcome {
        // SAFETY: the registry keeps the object alive, and the object what is found in it.
        unsafe {
            let anchored = layout::gr_anchored(self.state, object.0);
            if let Some(&found) = layout::gr_inherited(self.state, anchored, name.as_ptr(), name.len()).as_ref() {
                self.push_raw(if found.is_nil() { TValue::NIL } else { found });
                return Outcome::Returned(1);
            }
        }
        self.push_anchored(object);
        self.push_string(name);
        self.ask(host, 2)
    }

    /// The frames of the running thread, from the running host function's caller outward.
    pub fn callers(&self) -> impl Iterator<Item = Frame> + '_ {
        // SAFETY: the thread is alive while it is borrowed.
        (1..=Self::FRAMES_MAX as c_int).map_while(|level| unsafe { frame(self.state, level) })
    }

    /// Where a task is suspended or has failed, innermost first, through the coroutines that it is resuming.
    pub fn task_frames(&self, thread: Anchor) -> Vec<Frame> {
        // SAFETY: the registry keeps the task's thread alive, and each thread the one that it is resuming.
        unsafe {
            let alive = |thread: *mut ffi::lua_State| (!thread.is_null()).then_some(thread);
            let outermost = alive(layout::gr_task_thread(self.state, thread.0));
            let threads: Vec<_> =
                std::iter::successors(outermost, |&outer| alive(layout::gr_inner_thread(outer))).take(200).collect();
            let frames =
                threads.into_iter().rev().flat_map(|thread| (0..).map_while(move |level| frame(thread, level)));
            frames.take(Self::FRAMES_MAX).collect()
        }
    }
}
