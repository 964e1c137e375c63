//! Each actor's allocator. It counts what the actor holds, and refuses to let that pass its limit.
//!
//! Small blocks that one actor frees are kept on its thread for the next, which gets them still in the cache.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use crate::layout::Vm;

/// Lua needs no stricter alignment, and a size class is this wide.
const WORD: usize = 8;
const CLASSES: usize = 32;
/// For each class. A build with assertions keeps none, so that valgrind sees every free.
const KEPT_MAX: usize = if cfg!(debug_assertions) { 0 } else { 256 };

/// Free blocks of one size, linked through their first word.
struct FreeList {
    first: Cell<*mut u8>,
    room: Cell<usize>,
}

struct Kept([FreeList; CLASSES]);

thread_local! {
    static KEPT: Kept = const { Kept([const { FreeList { first: Cell::new(null_mut()), room: Cell::new(KEPT_MAX) } }; CLASSES]) };
}

#[inline(always)]
fn class_of(size: usize) -> usize {
    (size - 1) / WORD
}

#[inline(always)]
fn layout_of(class: usize) -> Layout {
    // SAFETY: Lua never asks for more than `isize::MAX - 8`, which is over every limit.
    unsafe { Layout::from_size_align_unchecked((class + 1) * WORD, WORD) }
}

impl FreeList {
    #[inline(always)]
    fn take(&self) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|block| !block.is_null())?;
        // SAFETY: a block on the list starts with the address of the next.
        self.first.set(unsafe { block.cast::<*mut u8>().read() });
        self.room.set(self.room.get() + 1);
        Some(block)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        for (class, list) in self.0.iter().enumerate() {
            // SAFETY: each was allocated with its class's layout.
            std::iter::from_fn(|| list.take()).for_each(|block| unsafe { alloc::dealloc(block, layout_of(class)) });
        }
    }
}

/// # Safety
/// `block` is of that class, and unused from now on.
#[inline(always)]
unsafe fn free(block: *mut u8, class: usize) {
    let keep = |kept: &Kept| {
        let list = kept.0.get(class).filter(|list| list.room.get() > 0)?;
        // SAFETY: it is a word long at least, and aligned.
        unsafe { block.cast::<*mut u8>().write(list.first.replace(block)) };
        list.room.set(list.room.get() - 1);
        Some(())
    };
    if KEPT.try_with(keep) != Ok(Some(())) {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(block, layout_of(class)) };
    }
}

/// # Safety
/// `block` is null, or has `old_size` bytes.
#[inline(never)]
unsafe fn from_the_process(block: *mut u8, old_size: usize, size: usize) -> *mut u8 {
    let layout = layout_of(class_of(size));
    // SAFETY: neither size is zero.
    let moved = unsafe {
        if block.is_null() {
            alloc::alloc(layout)
        } else {
            alloc::realloc(block, layout_of(class_of(old_size)), layout.size())
        }
    };
    if moved.is_null() { alloc::handle_alloc_error(layout) } else { moved }
}

/// Lua's `lua_Alloc`.
pub(crate) unsafe extern "C" fn allocate(
    vm: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: `vm` outlives its state, and only the thread that runs the state touches it. Lua passes the size with
    // which `block` was made.
    unsafe {
        let (vm, block) = (&mut *vm.cast::<Vm>(), block.cast::<u8>());
        let old_size = if block.is_null() { 0 } else { old_size };
        if size == 0 {
            if !block.is_null() {
                vm.used -= old_size;
                free(block, class_of(old_size));
            }
            return null_mut();
        }
        #[cfg(feature = "faults")]
        if size > old_size && vm.ceiling != usize::MAX && crate::faults::strikes() {
            (vm.ceiling, vm.limit) = (0, 0);
        }
        let used = vm.used - old_size + size;
        if used > vm.ceiling && size > old_size {
            return null_mut();
        }
        vm.used = used;
        match KEPT.try_with(|kept| kept.0.get(class_of(size)).filter(|_| block.is_null())?.take()) {
            Ok(Some(kept)) => kept.cast(),
            _ => from_the_process(block, old_size, size).cast(),
        }
    }
}
