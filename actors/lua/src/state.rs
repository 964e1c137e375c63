//! One actor's Lua state and its allocator.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::sync::Arc;

use greenroom_kernel::Payload;
use mlua::ffi;

use crate::layout::{self, Vm};
use crate::{Chunk, Image, Stack};

/// All that a state's C and Rust sides reach through its allocator's pointer.
#[repr(C)]
pub(crate) struct Home {
    pub vm: Vm,
    pub image: Arc<Image>,
    pub constants: Arc<[Payload]>,
    /// The chunks of other images that it has copied, whose text a save must carry.
    pub copies: Vec<Arc<Chunk>>,
}

/// A Lua state that shares nothing mutable with any other.
pub struct Lua {
    pub(crate) state: *mut ffi::lua_State,
    pub(crate) home: *mut Home,
}

// SAFETY: it owns its state, and no Lua code is running in it when it can be moved.
unsafe impl Send for Lua {}

/// Counts what one state allocates, and refuses to let it grow past its ceiling.
pub(crate) unsafe extern "C" fn allocate(
    vm: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: `vm` outlives its state, and only the thread that runs the state touches it. Lua passes the size with
    // which `block` was made, never asks for more than `isize::MAX`, and needs an alignment of 8.
    unsafe {
        let vm = &mut *vm.cast::<Vm>();
        let old_size = if block.is_null() { 0 } else { old_size };
        let layout = |size| Layout::from_size_align_unchecked(size, 8);
        if size == 0 {
            if !block.is_null() {
                alloc::dealloc(block.cast(), layout(old_size));
                vm.used -= old_size;
            }
            return std::ptr::null_mut();
        }
        #[cfg(feature = "faults")]
        if size > old_size && vm.ceiling != usize::MAX && crate::faults::strikes() {
            (vm.ceiling, vm.limit) = (0, 0);
        }
        let used = vm.used - old_size + size;
        if used > vm.ceiling && size > old_size {
            return std::ptr::null_mut();
        }
        let moved = if block.is_null() {
            alloc::alloc(layout(size))
        } else {
            alloc::realloc(block.cast(), layout(old_size), size)
        };
        if moved.is_null() {
            alloc::handle_alloc_error(layout(size));
        }
        vm.used = used;
        moved.cast()
    }
}

impl Lua {
    /// A state with the standard library and the host's. `constants` are the values of
    /// [`Library::constants`](crate::Library::constants).
    pub fn new(image: &Arc<Image>, constants: &Arc<[Payload]>) -> Self {
        let lua = Self::bare(image, constants);
        // SAFETY: the state is new, and its allocations cannot fail.
        unsafe { layout::gr_open(lua.state) };
        lua
    }

    pub(crate) fn bare(image: &Arc<Image>, constants: &Arc<[Payload]>) -> Self {
        let home =
            Home { vm: Vm::new(image.raw), image: image.clone(), constants: constants.clone(), copies: Vec::new() };
        let home = Box::into_raw(Box::new(home));
        // SAFETY: `home` starts with a `Vm`, and lives until the state is closed.
        Self { state: unsafe { ffi::lua_newstate(allocate, home.cast()) }, home }
    }

    /// The stack of the main thread, on which no Lua code runs between calls.
    #[inline]
    pub fn stack(&mut self) -> Stack<'_> {
        // SAFETY: the state is alive and idle while it is borrowed.
        unsafe { Stack::new(self.state, self.home) }
    }

    /// Frees the garbage that it has just made, while that is still in the cache.
    #[inline]
    pub fn sweep(&mut self) {
        // SAFETY: the state is alive and idle.
        unsafe { layout::gr_sweep(self.state) };
    }

    /// Bytes in use, garbage included.
    #[inline]
    pub fn memory(&self) -> usize {
        // SAFETY: `home` lives as long as `self`.
        unsafe { (*self.home).vm.used }
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: closing runs no Lua code: there are no finalizers, and the main thread has no variables to close.
        unsafe {
            ffi::lua_close(self.state);
            drop(Box::from_raw(self.home));
        }
    }
}
