//! A whole Lua state as bytes, suspended tasks included. vm/heap.h describes them.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use greenroom_kernel::Payload;
use mlua::ffi::lua_State;

use crate::layout::{self, Receiver};
use crate::state::Home;
use crate::{Chunk, Image, Lua};

/// States with the same history give equal bytes, whether or not they were saved and loaded on the way.
#[derive(Debug, Default)]
pub struct Heap {
    pub bytes: Vec<u8>,
    /// The files that its functions come from, in the order in which the bytes number them.
    pub chunks: Vec<Arc<Chunk>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the Lua heap is damaged: {0}")]
pub struct BadHeap(String);

impl Heap {
    /// Collects what one of the writers in vm/save.c gives its receiver.
    ///
    /// # Safety
    /// `home` is alive, and `write` writes its state.
    pub(crate) unsafe fn written_by(home: *const Home, write: impl FnOnce(Receiver, *mut c_void)) -> Self {
        unsafe extern "C" fn receive(to: *mut c_void, bytes: *const u8, size: usize, chunks: *const u64, count: usize) {
            // SAFETY: `to` is the pair below, and the saver passes two arrays with their lengths.
            unsafe {
                *to.cast::<(Vec<u8>, Vec<u64>)>() =
                    (std::slice::from_raw_parts(bytes, size).into(), std::slice::from_raw_parts(chunks, count).into());
            }
        }

        let mut saved: (Vec<u8>, Vec<u64>) = Default::default();
        write(receive, (&raw mut saved).cast());
        // SAFETY: the caller's promise.
        let home = unsafe { &*home };
        let chunk = |id: &u64| home.image.chunks().iter().chain(&home.copies).find(|chunk| chunk.id == *id).cloned();
        let chunks = saved.1.iter().map(|id| chunk(id).expect("a state keeps the chunks that it has copied"));
        Self { chunks: chunks.collect(), bytes: saved.0 }
    }
}

impl Lua {
    /// Saves all that is anchored or global. The main thread's stack is not saved.
    pub fn save(&mut self) -> Heap {
        // SAFETY: no Lua code is running, since a running state's `Lua` is borrowed by its `Stack`.
        unsafe { Heap::written_by(self.home, |receive, to| layout::gr_save(self.state, receive, to)) }
    }

    /// Restores a saved state, with the same anchors. `image` need not be the image that the state was created from.
    pub fn load(image: &Arc<Image>, constants: &Arc<[Payload]>, heap: &Heap) -> Result<Self, BadHeap> {
        // SAFETY: the state is new, and its stack holds the chunks' functions. A fault is a static C string, and
        // after one the state is only closed.
        Self::loaded_by(image, constants, heap, |state| unsafe {
            layout::gr_load_heap(state, heap.bytes.as_ptr(), heap.bytes.len())
                .as_ref()
                .map(|fault| CStr::from_ptr(fault))
        })
    }

    /// `read` gets a new state whose stack holds the functions of the heap's chunks, and returns a fault if any.
    pub(crate) fn loaded_by(
        image: &Arc<Image>,
        constants: &Arc<[Payload]>,
        heap: &Heap,
        read: impl FnOnce(*mut lua_State) -> Option<&'static CStr>,
    ) -> Result<Self, BadHeap> {
        let mut lua = Self::bare(image, constants);
        let mut stack = lua.stack();
        if !stack.make_space(heap.chunks.len() + 16) {
            return Err(BadHeap("it has too many chunks".into()));
        }
        heap.chunks.iter().for_each(|chunk| stack.push_chunk(chunk));
        read(lua.state).map_or(Ok(lua), |fault| Err(BadHeap(fault.to_string_lossy().into())))
    }
}
