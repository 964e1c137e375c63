//! Running Lua code, and being called back by it.

use std::ffi::{c_int, c_void};

use mlua::ffi;

use crate::layout::{self, TValue, Vm, tag};
use crate::{Anchor, Probe, Slot, Stack};

/// What Lua code calls out to. It must keep all that a waiting call needs as its own plain data, or on the stack.
pub trait Host {
    /// `function` is a place in [`Library::functions`](crate::Library::functions).
    fn call(&mut self, stack: &mut Stack<'_>, function: usize, phase: CallPhase) -> Flow;

    /// The time that the `os` library reads.
    fn seconds(&mut self) -> f64;

    /// A line is about to begin. It is called only while [the hook](crate::set_hook) is on.
    fn line(&mut self, _: &mut Probe<'_>) {}

    /// An error is about to unwind the stack. It is called only while the hook is on.
    fn error(&mut self, _: &mut Probe<'_>, _message: &str) {}
}

/// How [`Stack::resume`] runs a task.
#[derive(Clone, Copy, Default)]
pub struct Resumption {
    /// The task can pause if the code that called the running host function, if any, could.
    pub may_pause: bool,
    /// The task was woken with no results. So if it waits in a function that
    /// [only returns those](crate::Library::returns_results), the host is not called.
    pub has_no_results: bool,
}

/// A name that has been looked up in one image, for all states of that image.
#[derive(Clone, Copy)]
pub struct KnownName {
    /// The image's serial.
    image: u64,
    /// The address of the image's string.
    string: usize,
}

/// Why a host function runs. Its stack is as it left it. vm/host.c has the same list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum CallPhase {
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
    /// Returns this many values from the top.
    Return(usize),
    /// Raises the value at the top.
    Raise,
    /// Suspends the task as [`RunOutcome::Waiting`]. Only where [`Stack::can_wait`].
    Wait,
    /// Suspends the task as [`RunOutcome::Paused`]. Only where [`Stack::can_pause`].
    Pause,
    /// Unwinds the task with an error that nothing catches.
    Abandon,
    /// Makes a protected call. At the top are a message handler, a function and this many arguments.
    Call(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunOutcome {
    /// The task returned, and this many results are at the top.
    Returned(usize),
    Waiting,
    /// The task's steps ran out.
    Paused,
    /// The error is at the top.
    Failed,
    /// The task's steps fell below the floor, in code that cannot pause.
    Overran,
    /// By [`Flow::Abandon`].
    Abandoned,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gr_host_call(vm: *mut Vm, state: *mut ffi::lua_State, function: c_int, phase: CallPhase) -> c_int {
    // SAFETY: Lua code runs only inside `Stack::enter`, which lent it this host. The current frame is the host
    // function's own, and the `Vm` starts a `Home`.
    let (host, mut stack) = unsafe { (&mut **(*vm).host.cast::<&mut dyn Host>(), Stack::new(state, vm.cast())) };
    let flow = host.call(&mut stack, function as usize, phase);
    match flow {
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

impl Stack<'_> {
    /// Lends `host` to the Lua code that `run` starts, and reads the outcome that it gives.
    #[inline(always)]
    fn enter(&mut self, mut host: &mut dyn Host, run: impl FnOnce(*mut c_void, &mut c_int) -> c_int) -> RunOutcome {
        self.need(3);
        let mut results = 0;
        let outcome = match run((&raw mut host).cast(), &mut results) {
            0 => return RunOutcome::Returned(results as usize),
            1 => return RunOutcome::Waiting,
            2 => return RunOutcome::Paused,
            3 => return RunOutcome::Failed,
            4 => RunOutcome::Overran,
            _ => RunOutcome::Abandoned,
        };
        self.pop(1);
        outcome
    }

    /// Whether the running host function can suspend its task. For example, it cannot inside a sort comparator.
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

    /// Creates a Lua thread for a task. The thread can be reused once that task has returned or been closed.
    #[cold]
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

    /// Starts a prepared task or goes on with a suspended one.
    #[inline]
    pub fn resume(&mut self, thread: Anchor, host: &mut dyn Host, how: Resumption) -> RunOutcome {
        let (state, home) = (self.state, self.home);
        // SAFETY: `enter` makes room, and `host` outlives the call. It checks the thread, and catches every jump.
        self.enter(host, |host, results| unsafe {
            (*home).vm.has_no_results = how.has_no_results;
            layout::gr_resume(state, thread.0, host, how.may_pause.into(), results)
        })
    }

    /// Runs the `<close>` variables of a task that is not running, and leaves its thread idle.
    pub fn close(&mut self, thread: Anchor, host: &mut dyn Host) -> RunOutcome {
        let state = self.state;
        // SAFETY: as in `resume`.
        self.enter(host, |host, _| unsafe { layout::gr_close(state, thread.0, host) })
    }

    fn ask(&mut self, host: &mut dyn Host, arguments: c_int) -> RunOutcome {
        let state = self.state;
        self.enter(host, |host, results| {
            *results = 1;
            // SAFETY: as in `resume`. The callers have pushed the arguments.
            unsafe { layout::gr_ask(state, host, arguments) }
        })
    }

    /// Pushes what `tostring` makes of a value.
    pub fn push_text(&mut self, place: usize, host: &mut dyn Host) -> RunOutcome {
        self.push_copy(place);
        self.ask(host, 1)
    }

    /// Pushes a field of an anchored value, through its `__index` chain.
    #[inline(always)]
    pub fn push_inherited(&mut self, object: Anchor, name: &[u8], host: &mut dyn Host) -> RunOutcome {
        // SAFETY: the registry keeps the object alive, and the object what is found in it. Nothing collects meanwhile.
        unsafe {
            if let Some(found) = layout::gr_inherited(self.state, object.0, self.new_key(name).bits.string).as_ref() {
                self.push_raw(if found.is_nil() { TValue::NIL } else { found.fields() });
                return RunOutcome::Returned(1);
            }
        }
        self.look_up(object, name, host)
    }

    /// Pushes the Lua function that `object` has or inherits under that name, and then `this`. Returns false, and pushes
    /// nothing, in any other case: [`Self::push_inherited`] then has the answer.
    #[inline(always)]
    pub fn push_known_method(&mut self, object: Anchor, name: &KnownName, this: Anchor) -> bool {
        // SAFETY: if the serials agree, the name is a string of this state's image. The rest is as above.
        unsafe {
            if name.image != self.image_serial() {
                return false;
            }
            let found = layout::gr_inherited(self.state, object.0, std::ptr::with_exposed_provenance(name.string));
            let Some(function) = found.as_ref().filter(|found| found.tag == tag::LUA_FUNCTION) else { return false };
            self.push_raw(function.fields());
        }
        self.push_anchored(this);
        true
    }

    /// No other image of the process has had this number.
    #[inline(always)]
    pub(crate) fn image_serial(&self) -> u64 {
        // SAFETY: an actor's state has an image, which starts with its serial.
        unsafe { (*self.home).vm.image.cast::<u64>().read() }
    }

    /// `None` unless the name is short and the scripts spell it out.
    pub fn known_name(&mut self, name: &[u8]) -> Option<KnownName> {
        // SAFETY: it only reads the image.
        unsafe {
            let string = layout::gr_known_key(self.state, name.as_ptr(), name.len());
            let image = self.image_serial();
            (!string.is_null()).then(|| KnownName { image, string: string.expose_provenance() })
        }
    }

    #[cold]
    fn look_up(&mut self, object: Anchor, name: &[u8], host: &mut dyn Host) -> RunOutcome {
        self.push_anchored(object);
        self.push_string(name);
        self.ask(host, 2)
    }
}
