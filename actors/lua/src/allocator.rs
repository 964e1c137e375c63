//! Each actor's allocator. It counts the actor's memory, and refuses allocations beyond the limit.
//!
//! vm/blocks.c serves most small requests before they get here. vm/count.c takes some blocks out of the count again,
//! so the count can wrap around while those are freed.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::null_mut;

use crate::layout::Vm;

/// Lua needs no stricter alignment, and a size class is this wide.
const WORD: usize = 8;
const CLASSES: usize = 32;
/// The most free blocks that are kept for each size class.
const KEPT_MAX: usize = 256;

/// Free blocks of one size, linked through their first word.
#[repr(C)]
struct FreeList {
    first: *mut u8,
    room: usize,
}

unsafe extern "C" {
    /// This thread's free lists.
    safe fn gr_free_lists() -> *mut [FreeList; CLASSES];
}

/// A guard. The thread caches freed blocks until the guard is dropped.
struct Keeping;

thread_local! {
    static KEEPING: Keeping = {
        let room = if must_show_every_free() { 0 } else { KEPT_MAX };
        // SAFETY: only this thread has these lists, and it is not in vm/blocks.c.
        unsafe { (*gr_free_lists()).iter_mut().for_each(|list| list.room = room) };
        Keeping
    };
}

/// Whether caching is off, for valgrind and for the test that counts bytes.
fn must_show_every_free() -> bool {
    cfg!(debug_assertions) && std::env::var_os("NO_FREE_LISTS").is_some()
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

impl Drop for Keeping {
    fn drop(&mut self) {
        // SAFETY: as above. Each block was allocated with its class's layout, and starts with the address of the next.
        unsafe {
            for (class, list) in (*gr_free_lists()).iter_mut().enumerate() {
                list.room = 0;
                while !list.first.is_null() {
                    let next = list.first.cast::<*mut u8>().read();
                    alloc::dealloc(std::mem::replace(&mut list.first, next), layout_of(class));
                }
            }
        }
    }
}

/// # Safety
/// `block` is null, or has `old_size` bytes.
#[inline]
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

/// A block that [`allocate`] can free. `size` is above zero, and is not counted.
#[inline]
pub(crate) fn new_block(size: usize) -> *mut u8 {
    // SAFETY: there is no earlier block.
    unsafe { from_the_process(null_mut(), 0, size) }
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
                vm.used = vm.used.wrapping_sub(old_size);
                alloc::dealloc(block, layout_of(class_of(old_size)));
            }
            return null_mut();
        }
        #[cfg(feature = "faults")]
        if size > old_size && vm.ceiling != usize::MAX && crate::faults::strikes() {
            (vm.ceiling, vm.limit) = (0, 0);
        }
        let used = vm.used.wrapping_sub(old_size).wrapping_add(size);
        if used > vm.ceiling && size > old_size {
            return null_mut();
        }
        vm.used = used;
        KEEPING.try_with(|_| ()).unwrap_or_default();
        from_the_process(block, old_size, size).cast()
    }
}
