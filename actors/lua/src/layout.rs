//! Lua's structs as far as Rust reads them, and the functions of vm/. vm/vm.h asserts the same offsets.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem::offset_of;

use mlua::ffi::{lua_Alloc, lua_State};

pub(crate) mod tag {
    pub const NIL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 17;
    pub const NULL: u8 = 2;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 19;
    pub const NATIVE: u8 = 22;
    pub const COLLECTABLE: u8 = 64;
    pub const SHORT_STRING: u8 = COLLECTABLE | 4;
    pub const LONG_STRING: u8 = COLLECTABLE | 20;
    pub const TABLE: u8 = COLLECTABLE | 5;
    pub const LUA_FUNCTION: u8 = COLLECTABLE | 6;
    pub const CLOSURE: u8 = COLLECTABLE | 38;
    pub const USERDATA: u8 = COLLECTABLE | 7;
    pub const THREAD: u8 = COLLECTABLE | 8;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct TValue {
    pub bits: Bits,
    pub tag: u8,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) union Bits {
    pub integer: i64,
    pub float: f64,
    pub string: *const TString,
    pub table: *mut Table,
}

impl TValue {
    pub const NIL: Self = Self::bare(tag::NIL);

    #[inline]
    pub const fn bare(tag: u8) -> Self {
        Self { bits: Bits { integer: 0 }, tag }
    }

    #[inline]
    pub const fn integer(integer: i64) -> Self {
        Self { bits: Bits { integer }, tag: tag::INTEGER }
    }

    #[inline]
    pub const fn float(float: f64) -> Self {
        Self { bits: Bits { float }, tag: tag::FLOAT }
    }

    #[inline]
    pub const fn table(table: *mut Table) -> Self {
        Self { bits: Bits { table }, tag: tag::TABLE }
    }

    /// As `gr_host_function` in vm/vm.h.
    pub const fn host_function(index: usize) -> Self {
        Self { bits: Bits { integer: index as i64 + 1 }, tag: tag::NATIVE }
    }

    /// A copy of the value without its padding, because copying the padding would stall the processor.
    #[inline(always)]
    pub fn fields(&self) -> Self {
        Self { bits: self.bits, tag: self.tag }
    }

    /// # Safety
    /// `place` can be written.
    #[inline(always)]
    pub unsafe fn store(self, place: *mut Self) {
        // SAFETY: the caller's promise.
        unsafe { ((*place).bits, (*place).tag) = (self.bits, self.tag) };
    }

    /// Lua has several tags for nil.
    #[inline]
    pub const fn is_nil(self) -> bool {
        self.tag & 0x0f == tag::NIL
    }
}

#[repr(C)]
pub(crate) struct TString {
    next: *mut c_void,
    pub tag: u8,
    marked: u8,
    extra: u8,
    short_length: u8,
    hash: c_uint,
    long_length: usize,
    contents: [u8; 0],
}

impl TString {
    /// The length of a string of under eight bytes, and its bytes as a little-endian number.
    ///
    /// # Safety
    /// `string` is alive.
    #[inline(always)]
    pub unsafe fn tiny(string: *const Self) -> Option<(usize, u64)> {
        // SAFETY: a short string's link lies just before its contents, so the eight bytes that end with the contents
        // are all part of the string, and have been written.
        unsafe {
            let length = Some(usize::from((*string).short_length)).filter(|&length| length < 8)?;
            let last = (&raw const (*string).contents).cast::<u8>().add(length).sub(8).cast::<u64>().read_unaligned();
            Some((length, last >> 8 >> (56 - 8 * length)))
        }
    }

    /// # Safety
    /// `string` must stay alive for `'a`.
    #[inline(always)]
    pub unsafe fn bytes<'a>(string: *const Self) -> &'a [u8] {
        // SAFETY: a live string's bytes follow its header, and never change.
        unsafe {
            let length =
                if (*string).short_length == 0xff { (*string).long_length } else { (*string).short_length.into() };
            std::slice::from_raw_parts((&raw const (*string).contents).cast(), length)
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Node {
    value: Bits,
    value_tag: u8,
    key_tag: u8,
    next: c_int,
    key: Bits,
}

#[repr(C)]
pub(crate) struct Table {
    next: *mut c_void,
    header: [u8; 2],
    /// Lua's cache of the metamethods that the table lacks.
    absent_metamethods: u8,
    pub node_bits: u8,
    list_limit: c_uint,
    pub list: *mut TValue,
    pub nodes: *mut Node,
    pub last_free: *mut Node,
    pub metatable: *mut Table,
    serial: c_uint,
    pub proxy: c_uint,
}

impl Node {
    #[inline(always)]
    pub fn set_value(&mut self, value: TValue) {
        (self.value, self.value_tag) = (value.bits, value.tag);
    }

    #[inline(always)]
    pub fn key(&self) -> TValue {
        TValue { bits: self.key, tag: self.key_tag }
    }

    #[inline(always)]
    pub fn value(&self) -> TValue {
        TValue { bits: self.value, tag: self.value_tag }
    }
}

impl Table {
    /// Prepares a new table for fields that are set without Lua's own functions.
    ///
    /// # Safety
    /// `table` is alive, and has no list.
    #[inline(always)]
    pub unsafe fn without_cached_metamethods(table: *mut Self) -> *mut Self {
        // SAFETY: the caller's promise.
        unsafe { (*table).absent_metamethods = 0 };
        table
    }

    /// Its array part and its hash part.
    ///
    /// # Safety
    /// `table` must stay alive and keep its size for `'a`.
    #[inline(always)]
    pub unsafe fn parts<'a>(table: *const Self) -> (&'a [TValue], &'a [Node]) {
        // SAFETY: a table without nodes points at one empty node.
        unsafe {
            let items = if (*table).list.is_null() {
                &[][..]
            } else {
                std::slice::from_raw_parts((*table).list, gr_list_size(table) as usize)
            };
            (items, std::slice::from_raw_parts((*table).nodes, 1 << (*table).node_bits))
        }
    }
}

/// The start of a `lua_State`.
#[repr(C)]
pub(crate) struct Thread {
    header: [usize; 2],
    pub top: *mut TValue,
    global: *mut c_void,
    pub frame: *mut CallInfo,
}

/// The start of a `CallInfo`.
#[repr(C)]
pub(crate) struct CallInfo {
    pub function: *mut TValue,
    pub top: *mut TValue,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Vm {
    pub image: *const c_void,
    pub used: usize,
    pub ceiling: usize,
    pub limit: usize,
    pub host: *mut c_void,
    pub fuel: i64,
    pub floor: i64,
    pub serials: c_uint,
    pub depth: u16,
    flags: [u8; 5],
    pub has_no_garbage: bool,
    pub has_no_results: bool,
    pub running_fuel: *mut i64,
    pub surplus: usize,
    collector: [usize; 3],
    pub trails: [Trail; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Trail {
    pub count: u8,
    laid: u8,
    runs_left: u16,
    pub lines: [i32; 39],
}

impl Vm {
    pub fn new(image: *const c_void) -> Self {
        let (ceiling, limit, host) = (usize::MAX, isize::MAX as usize, std::ptr::null_mut());
        // An actor's first three runs are its file, `init` and `run`. They do not recur, so no trail is recorded for
        // them.
        let trails = [3, 0].map(|runs_left| Trail { count: 0, laid: 0, runs_left, lines: [0; _] });
        let (running_fuel, flags) = (std::ptr::null_mut(), [0; _]);
        Self {
            image,
            used: 0,
            ceiling,
            limit,
            host,
            fuel: 0,
            floor: 0,
            serials: 0,
            depth: 0,
            flags,
            has_no_garbage: false,
            has_no_results: false,
            running_fuel,
            surplus: 0,
            collector: [0; _],
            trails,
        }
    }

    /// The counter that currently has the VM's remaining steps.
    ///
    /// # Safety
    /// `vm` is alive.
    #[inline(always)]
    pub unsafe fn fuel_of(vm: *mut Self) -> *mut i64 {
        // SAFETY: the caller's promise.
        unsafe { if (*vm).depth > 0 { (*vm).running_fuel } else { &raw mut (*vm).fuel } }
    }
}

const _: () = {
    assert!(size_of::<Vm>() == 432 && offset_of!(Vm, depth) == 60 && offset_of!(Vm, has_no_garbage) == 67);
    assert!(size_of::<TValue>() == 16 && size_of::<Node>() == 24 && offset_of!(Node, key) == 16);
    assert!(offset_of!(TString, short_length) == 11 && offset_of!(TString, contents) == 24);
    assert!(offset_of!(Table, node_bits) == 11 && offset_of!(Table, metatable) == 40 && offset_of!(Table, proxy) == 52);
    assert!(offset_of!(Thread, top) == 16 && offset_of!(Thread, frame) == 32);
};

pub(crate) type Receiver = unsafe extern "C" fn(*mut c_void, *const u8, usize, *const u64, usize);

unsafe extern "C" {
    pub(crate) fn gr_name_library(host_functions: c_int);
    pub(crate) fn gr_name_host_function(name: *const c_char, index: c_int, takes_text: c_int, returns_results: c_int);
    pub(crate) fn gr_native_name(index: c_int) -> *const c_char;

    pub(crate) fn gr_image_new(allocate: lua_Alloc, vm: *mut Vm) -> *mut c_void;
    pub(crate) fn gr_image_function(image: *mut c_void, library: *const c_char, field: *const c_char, index: c_int);
    pub(crate) fn gr_image_constant(image: *mut c_void, library: *const c_char, field: *const c_char, index: usize);
    pub(crate) fn gr_image_compile(
        image: *mut c_void,
        name: *const c_char,
        text: *const u8,
        length: usize,
        chunk: u64,
    ) -> *mut c_void;
    pub(crate) fn gr_image_state(image: *mut c_void) -> *mut lua_State;
    pub(crate) fn gr_image_freeze(image: *mut c_void);
    pub(crate) fn gr_image_free(image: *mut c_void);

    pub(crate) fn gr_open(state: *mut lua_State);
    pub(crate) fn gr_push_chunk(state: *mut lua_State, prototype: *mut c_void);
    pub(crate) fn gr_push_copy(state: *mut lua_State, bytecode: *const u8, length: usize, chunk: u64);
    pub(crate) fn gr_compile(state: *mut lua_State, name: *const c_char, mode: *const c_char) -> c_int;
    pub(crate) fn gr_find_copy(state: *mut lua_State, chunk: u64) -> *mut c_void;
    pub(crate) fn gr_settle(state: *mut lua_State);
    pub(crate) fn gr_trim_and_settle(state: *mut lua_State);
    pub(crate) fn gr_end_turn(state: *mut lua_State, may_sleep: c_int);
    pub(crate) fn gr_force_space(state: *mut lua_State, count: c_int);
    pub(crate) fn gr_make_room(state: *mut lua_State, size: usize) -> c_int;

    pub(crate) fn gr_string(state: *mut lua_State, text: *const u8, length: usize) -> *const TString;
    pub(crate) fn gr_key(state: *mut lua_State, text: *const u8, length: usize) -> *const TString;
    pub(crate) fn gr_known_key(state: *mut lua_State, text: *const u8, length: usize) -> *const TString;
    pub(crate) fn gr_table(state: *mut lua_State, list: c_uint, fields: c_uint) -> *mut Table;
    pub(crate) fn gr_record(state: *mut lua_State, nodes: c_uint) -> *mut Table;
    pub(crate) fn gr_set(state: *mut lua_State, table: *mut Table, key: *const TValue, value: *const TValue);
    pub(crate) fn gr_is_shared(state: *mut lua_State, string: *const TString) -> c_int;
    pub(crate) fn gr_count_shared_strings(state: *mut lua_State, bytes: usize);
    pub(crate) fn gr_meter() -> *mut i64;
    pub(crate) fn gr_list_size(table: *const Table) -> c_uint;
    pub(crate) fn gr_own_table(state: *mut lua_State, index: c_int, create: c_int) -> *mut Table;
    pub(crate) fn gr_set_own_table(state: *mut lua_State, index: c_int);
    pub(crate) fn gr_is_standard_module(name: *const u8, length: usize) -> c_int;
    pub(crate) fn gr_forget_modules(state: *mut lua_State);
    pub(crate) fn gr_fill_proxy(state: *mut lua_State, proxy: *mut Table);
    pub(crate) fn gr_anchored(state: *mut lua_State, anchor: c_int) -> *const TValue;
    pub(crate) fn gr_inherited(state: *mut lua_State, anchor: c_int, key: *const TString) -> *const TValue;

    pub(crate) fn gr_push_library(state: *mut lua_State, name: *const c_char);
    pub(crate) fn gr_close_over(state: *mut lua_State, function: c_int);
    pub(crate) fn gr_can_pause(state: *mut lua_State) -> c_int;
    pub(crate) fn gr_can_wait(state: *mut lua_State) -> c_int;
    pub(crate) fn gr_push_task_thread(state: *mut lua_State);
    pub(crate) fn gr_task_thread(state: *mut lua_State, anchor: c_int) -> *mut lua_State;
    pub(crate) fn gr_inner_thread(thread: *mut lua_State) -> *mut lua_State;
    pub(crate) fn gr_prepare(state: *mut lua_State, anchor: c_int, count: c_int);
    pub(crate) fn gr_resume(
        state: *mut lua_State,
        anchor: c_int,
        host: *mut c_void,
        can_pause: c_int,
        results: *mut c_int,
    ) -> c_int;
    pub(crate) fn gr_close(state: *mut lua_State, anchor: c_int, host: *mut c_void) -> c_int;
    pub(crate) fn gr_ask(state: *mut lua_State, host: *mut c_void, arguments: c_int) -> c_int;

    pub(crate) fn gr_save(state: *mut lua_State, receive: Receiver, context: *mut c_void);
    pub(crate) fn gr_load_heap(state: *mut lua_State, bytes: *const u8, size: usize) -> *const c_char;
}
