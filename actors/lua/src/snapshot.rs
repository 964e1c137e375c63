//! A snapshot of a state's memory, from which equal states are made by copying bytes.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use greenroom_kernel::Payload;
use mlua::ffi::{self, lua_State};

use crate::allocator::{allocate, new_block};
use crate::layout::{self, Vm};
use crate::state::Home;
use crate::{Image, Lua, Stack};

const WORD: usize = size_of::<usize>();

/// As in vm/snapshot.c.
#[repr(C)]
struct Survey {
    context: *mut Findings,
    block: unsafe extern "C" fn(*mut Findings, *const u8, usize),
    pointer: unsafe extern "C" fn(*mut Findings, *const usize, *const u8),
}

#[derive(Default)]
struct Findings {
    /// Each block's start and size.
    blocks: Vec<(*const u8, usize)>,
    /// Each field, and an address in the block that it points into.
    pointers: Vec<(*const usize, *const u8)>,
}

unsafe extern "C" {
    #[expect(improper_ctypes, reason = "C only passes the context on")]
    fn gr_survey(state: *mut lua_State, survey: &Survey) -> c_int;
}

unsafe extern "C" fn note_block(findings: *mut Findings, start: *const u8, size: usize) {
    // SAFETY: it is the survey's context.
    unsafe { (*findings).blocks.push((start, size)) }
}

unsafe extern "C" fn note_pointer(findings: *mut Findings, field: *const usize, inside: *const u8) {
    // SAFETY: it is the survey's context.
    unsafe { (*findings).pointers.push((field, inside)) }
}

/// A place in one of a state's blocks.
#[derive(Clone, Copy)]
struct Place {
    block: u32,
    offset: u32,
}

impl Findings {
    /// `None` for an address outside the state, such as that of a string of the image. The blocks are sorted.
    fn block_of(&self, address: *const u8) -> Option<usize> {
        let block = self.blocks.partition_point(|&(start, _)| start <= address).checked_sub(1)?;
        (address < self.blocks[block].0.wrapping_add(self.blocks[block].1)).then_some(block)
    }

    fn place(&self, block: usize, address: usize) -> Place {
        Place { block: block as u32, offset: (address - self.blocks[block].0.addr()) as u32 }
    }
}

pub struct Snapshot {
    /// The blocks' contents, one after another. Each starts at a new word.
    words: Vec<MaybeUninit<usize>>,
    sizes: Vec<u32>,
    /// Each pointer's own place, and the place that it points at.
    pointers: Vec<(Place, Place)>,
    main_thread: Place,
    vm: Vm,
    image: Arc<Image>,
    constants: Arc<[Payload]>,
}

// SAFETY: nothing is written after it is made. The only pointers that a copy takes over unchanged and then follows lead
// into the image, which is frozen and which the snapshot keeps alive.
unsafe impl Send for Snapshot {}
// SAFETY: as above.
unsafe impl Sync for Snapshot {}

impl Stack<'_> {
    /// Does what [`Lua::settle`] does, and collects if the state has grown much. It does nothing, and returns false, if
    /// Lua code is running or the stack is not empty.
    pub fn settle_if_idle(&mut self) -> bool {
        // SAFETY: `home` outlives the stack. While no Lua code runs, this is the main thread.
        unsafe {
            let is_idle = (*self.home).vm.depth == 0 && self.top() == 0;
            if is_idle {
                layout::gr_trim_and_settle(self.state);
            }
            is_idle
        }
    }

    /// Settles the state and takes its snapshot. `None` if it is not idle, contains code that is not its image's, or
    /// takes more than `bytes_max`.
    pub fn snapshot(&mut self, bytes_max: u32) -> Option<Snapshot> {
        let mut findings = Findings::default();
        let survey = Survey { context: &raw mut findings, block: note_block, pointer: note_pointer };
        if !self.settle_if_idle() {
            return None;
        }
        // SAFETY: the state is idle and settled, and the survey only reads it.
        if unsafe { (*self.home).vm.used > bytes_max as usize || gr_survey(self.state, &survey) == 0 } {
            return None;
        }
        findings.blocks.sort_unstable();
        let word_count: usize = findings.blocks.iter().map(|(_, size)| size.div_ceil(WORD)).sum();
        if word_count * WORD > bytes_max as usize {
            return None;
        }
        let mut words = Vec::with_capacity(word_count);
        for &(start, size) in &findings.blocks {
            // SAFETY: the allocator aligns each block to a word, and rounds its size up to one.
            words.extend_from_slice(unsafe { std::slice::from_raw_parts(start.cast(), size.div_ceil(WORD)) });
        }
        let mut pointers = Vec::new();
        for &(field, inside) in &findings.pointers {
            let Some(target) = findings.block_of(inside) else { continue };
            // SAFETY: the field is part of the state.
            let to = findings.place(target, unsafe { *field });
            pointers.push((findings.place(findings.block_of(field.cast())?, field.addr()), to));
        }
        // SAFETY: `home` outlives the stack.
        let Home { vm, image, constants, .. } = unsafe { &*self.home };
        Some(Snapshot {
            words,
            sizes: findings.blocks.iter().map(|&(_, size)| size as u32).collect(),
            pointers,
            main_thread: findings.place(findings.block_of(self.state.cast())?, self.state.addr()),
            vm: *vm,
            image: image.clone(),
            constants: constants.clone(),
        })
    }
}

impl Snapshot {
    /// The memory that the snapshot takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.words) + size_of_val(&*self.sizes) + size_of_val(&*self.pointers)
    }

    /// A state that no script can tell from the original, with the same anchors, steps and count of memory.
    pub fn copy(&self) -> Lua {
        let home =
            Home { vm: self.vm, image: self.image.clone(), constants: self.constants.clone(), copies: Vec::new() };
        let (home, mut source) = (Box::into_raw(Box::new(home)), self.words.as_ptr());
        // SAFETY: each new block has the size of its original, and every place lies in or just past its block. Once the
        // pointers are set, nothing that the state follows leads to the original.
        unsafe {
            let copy = |&size: &u32| {
                let (block, words) = (new_block(size as usize), (size as usize).div_ceil(WORD));
                source.copy_to_nonoverlapping(block.cast(), words);
                source = source.add(words);
                block
            };
            let blocks: Vec<*mut u8> = self.sizes.iter().map(copy).collect();
            let address = |place: Place| blocks.get_unchecked(place.block as usize).add(place.offset as usize);
            self.pointers.iter().for_each(|&(field, to)| address(field).cast::<*mut u8>().write(address(to)));
            let state = address(self.main_thread).cast();
            ffi::lua_setallocf(state, allocate, home.cast::<c_void>());
            Lua { state, home }
        }
    }
}
