//! The values that the host can see: a host function's own frame, or the main thread's.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::sync::Arc;

use greenroom_kernel::Payload;
use mlua::ffi;
use serde::{Deserialize, Serialize};

use crate::Chunk;
use crate::layout::{self, Bits, TString, TValue, Thread, tag};
use crate::state::Home;

/// Keeps a Lua value alive, and finds it again, also after a save. It belongs to one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor(pub(crate) c_int);

/// What is at one place of a [`Stack`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot<'a> {
    /// Past the top.
    Missing,
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(&'a [u8]),
    Table,
    Function,
    Thread,
    Userdata,
}

impl Slot<'_> {
    #[inline]
    pub fn is_absent(self) -> bool {
        matches!(self, Self::Missing | Self::Nil)
    }

    /// As Lua's argument errors put it.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Missing => "no value",
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Integer(_) | Self::Float(_) => "number",
            Self::String(_) => "string",
            Self::Table => "table",
            Self::Function => "function",
            Self::Thread => "thread",
            Self::Userdata => "userdata",
        }
    }
}

/// Places count from 1. Nothing here runs a metamethod, and what needs a table does nothing with another value.
///
/// Sixteen pushes always fit; for more, ask [`Stack::make_space`].
pub struct Stack<'a> {
    pub(crate) state: *mut ffi::lua_State,
    pub(crate) home: *mut Home,
    borrow: PhantomData<&'a mut ()>,
}

impl Stack<'_> {
    /// # Safety
    /// `state` is a thread of `home`'s state, whose current frame is the host's for as long as this lives.
    #[inline]
    pub(crate) unsafe fn new(state: *mut ffi::lua_State, home: *mut Home) -> Self {
        Self { state, home, borrow: PhantomData }
    }

    #[inline(always)]
    fn thread(&self) -> *mut Thread {
        self.state.cast()
    }

    /// The place of the last value.
    #[inline(always)]
    pub fn top(&self) -> usize {
        // SAFETY: both point into the thread's stack, and the top is above the frame's function.
        unsafe { (*self.thread()).top.offset_from((*(*self.thread()).frame).function) as usize - 1 }
    }

    #[inline(always)]
    pub(crate) fn raw(&self, place: usize) -> TValue {
        // SAFETY: the places up to the top hold values.
        if (1..=self.top()).contains(&place) {
            unsafe { *(*(*self.thread()).frame).function.add(place) }
        } else {
            TValue::NIL
        }
    }

    #[inline(always)]
    pub fn get(&self, place: usize) -> Slot<'_> {
        let value = self.raw(place);
        // SAFETY: the tag says which field is set. The stack keeps a string alive until it is borrowed mutably.
        unsafe {
            match value.tag {
                tag::INTEGER => Slot::Integer(value.bits.integer),
                tag::SHORT_STRING | tag::LONG_STRING => Slot::String(TString::bytes(value.bits.string)),
                tag::FLOAT => Slot::Float(value.bits.float),
                tag::FALSE | tag::TRUE => Slot::Boolean(value.tag == tag::TRUE),
                tag::TABLE => Slot::Table,
                tag::LUA_FUNCTION | tag::NATIVE | tag::CLOSURE => Slot::Function,
                tag::THREAD => Slot::Thread,
                tag::USERDATA | tag::NULL => Slot::Userdata,
                _ if place > self.top() => Slot::Missing,
                _ => Slot::Nil,
            }
        }
    }

    /// The number there, or in the string there, as Lua's arithmetic would read it.
    pub fn coerce_number(&self, place: usize) -> Option<f64> {
        let mut is_number = 0;
        // SAFETY: the place is in the frame, and converting changes nothing.
        let number = (1..=self.top())
            .contains(&place)
            .then(|| unsafe { ffi::lua_tonumberx(self.state, place as c_int, &mut is_number) });
        number.filter(|_| is_number != 0)
    }

    /// Drops the values above `top`.
    #[inline(always)]
    pub fn truncate(&mut self, top: usize) {
        // SAFETY: it only lowers the top, and not below the frame. The host has no variables to close.
        unsafe { (*self.thread()).top = (*self.thread()).top.sub(self.top().saturating_sub(top)) };
    }

    #[inline(always)]
    pub fn pop(&mut self, count: usize) {
        self.truncate(self.top().saturating_sub(count));
    }

    /// Whether `count` more values fit under Lua's limit of a million for each thread.
    #[inline(always)]
    #[must_use]
    pub fn make_space(&mut self, count: usize) -> bool {
        // SAFETY: both point into the thread's stack. Growing it cannot raise.
        unsafe {
            (*(*self.thread()).frame).top.offset_from((*self.thread()).top) >= count.min(isize::MAX as usize) as isize
                || count < 1_000_000 && ffi::lua_checkstack(self.state, count as c_int) != 0
        }
    }

    #[inline(always)]
    pub(crate) fn need(&mut self, count: usize) {
        assert!(self.make_space(count), "the host pushed more than it made space for");
    }

    /// # Safety
    /// `value` is alive in this state.
    #[inline(always)]
    pub(crate) unsafe fn push_raw(&mut self, value: TValue) {
        // Growing the stack cannot collect, so `value` stays alive.
        self.need(1);
        // SAFETY: there is room at the top.
        unsafe {
            (*self.thread()).top.write(value);
            (*self.thread()).top = (*self.thread()).top.add(1);
        }
    }

    #[inline]
    pub fn push_nil(&mut self) {
        // SAFETY: it refers to no object.
        unsafe { self.push_raw(TValue::NIL) }
    }

    /// `json.null`.
    pub fn push_null(&mut self) {
        // SAFETY: it refers to no object.
        unsafe { self.push_raw(TValue::bare(tag::NULL)) }
    }

    #[inline]
    pub fn push_boolean(&mut self, boolean: bool) {
        // SAFETY: it refers to no object.
        unsafe { self.push_raw(TValue::bare(if boolean { tag::TRUE } else { tag::FALSE })) }
    }

    #[inline]
    pub fn push_integer(&mut self, integer: i64) {
        // SAFETY: it refers to no object.
        unsafe { self.push_raw(TValue::integer(integer)) }
    }

    #[inline]
    pub fn push_float(&mut self, float: f64) {
        // SAFETY: it refers to no object.
        unsafe { self.push_raw(TValue::float(float)) }
    }

    #[inline]
    pub fn push_string(&mut self, bytes: impl AsRef<[u8]>) {
        let string = self.new_string(bytes.as_ref());
        // SAFETY: it was made just now.
        unsafe { self.push_raw(string) }
    }

    /// A string that nothing keeps alive yet.
    #[inline(always)]
    pub(crate) fn new_string(&mut self, bytes: &[u8]) -> TValue {
        // SAFETY: it copies the bytes, and cannot fail.
        unsafe {
            let string = layout::gr_string(self.state, bytes.as_ptr(), bytes.len());
            TValue { bits: Bits { string }, tag: (*string).tag | tag::COLLECTABLE }
        }
    }

    /// The host function at that place in the [`Library`](crate::Library).
    pub fn push_host_function(&mut self, index: usize) {
        // SAFETY: it refers to no object.
        unsafe { self.push_raw(TValue { bits: Bits { function: layout::gr_host_functions[index] }, tag: tag::NATIVE }) }
    }

    #[inline]
    pub fn push_copy(&mut self, place: usize) {
        // SAFETY: the stack keeps it alive.
        unsafe { self.push_raw(self.raw(place)) }
    }

    /// Moves the top value down to `place`.
    pub fn insert(&mut self, place: usize) {
        if (1..=self.top()).contains(&place) {
            // SAFETY: the place is in the frame.
            unsafe { ffi::lua_insert(self.state, place as c_int) };
        }
    }

    pub fn same(&self, a: usize, b: usize) -> bool {
        // SAFETY: both places are in the frame.
        [a, b].iter().all(|place| (1..=self.top()).contains(place))
            && unsafe { ffi::lua_rawequal(self.state, a as c_int, b as c_int) } != 0
    }

    /// A new table with room for so many entries.
    pub fn push_table(&mut self, list: usize, fields: usize) {
        // SAFETY: the sizes are within Lua's limits, and it is pushed at once.
        unsafe {
            let table = layout::gr_table(self.state, list.min(1 << 24) as u32, fields.min(1 << 24) as u32);
            self.push_raw(TValue::table(table));
        }
    }

    /// A new list of integers.
    pub fn push_integers(&mut self, integers: impl ExactSizeIterator<Item = i64>) {
        let count = integers.len().min(1 << 30);
        // SAFETY: the table has `count` items, and is pushed before anything collects.
        unsafe {
            let table = layout::gr_table(self.state, count as u32, 0);
            integers
                .take(count)
                .enumerate()
                .for_each(|(index, item)| (*table).list.add(index).write(TValue::integer(item)));
            self.push_raw(TValue::table(table));
        }
    }

    /// Whether it is a library's table that is still shared, and so has not copied its constants.
    pub fn is_view(&self, place: usize) -> bool {
        // SAFETY: the stack keeps the table alive.
        self.get(place) == Slot::Table && unsafe { (*self.raw(place).bits.table).view } != 0
    }

    pub fn push_globals(&mut self) {
        self.push_anchored(Anchor(ffi::LUA_RIDX_GLOBALS as c_int));
    }

    /// Replaces the key at the top by its value in the table at `table`.
    pub fn get_keyed(&mut self, table: usize) {
        if self.get(table) == Slot::Table {
            // SAFETY: there is a table, so there is a top.
            unsafe { ffi::lua_rawget(self.state, table as c_int) };
        } else {
            self.pop(1);
            self.push_nil();
        }
    }

    pub fn push_field(&mut self, table: usize, name: impl AsRef<[u8]>) {
        self.push_string(name);
        self.get_keyed(table);
    }

    pub fn push_item(&mut self, table: usize, index: i64) {
        self.push_integer(index);
        self.get_keyed(table);
    }

    /// Pops a value into the table at `table`, which is below it.
    pub fn set_field(&mut self, table: usize, name: impl AsRef<[u8]>) {
        if table < self.top() && self.get(table) == Slot::Table {
            self.push_string(name);
            self.insert(self.top() - 1);
            // SAFETY: a table, a valid key and a value are in place.
            unsafe { ffi::lua_rawset(self.state, table as c_int) };
        } else {
            self.pop(1);
        }
    }

    /// Pops a value into the table at `table`, which is below it.
    pub fn set_item(&mut self, table: usize, index: i64) {
        if table < self.top() && self.get(table) == Slot::Table {
            // SAFETY: a table and a value are in place.
            unsafe { ffi::lua_rawseti(self.state, table as c_int, index) };
        } else {
            self.pop(1);
        }
    }

    /// Replaces the key at the top by the table's next key and its value, or pops it at the end. The key is nil or
    /// one that this gave, and the table has not changed since.
    pub(crate) fn next(&mut self, table: usize) -> bool {
        self.need(1);
        // SAFETY: the callers in this crate keep to the above.
        unsafe { ffi::lua_next(self.state, table as c_int) != 0 }
    }

    /// The first key of the table at `table` that is not among `known`, as text.
    pub fn stray_key(&mut self, table: usize, known: &[&str]) -> Option<String> {
        if self.get(table) != Slot::Table {
            return None;
        }
        let top = self.top();
        self.push_nil();
        while self.next(table) {
            let stray = match self.get(top + 1) {
                Slot::String(key) if known.iter().any(|name| name.as_bytes() == key) => None,
                Slot::String(key) => Some(String::from_utf8_lossy(&key[..key.len().min(64)]).into_owned()),
                Slot::Integer(index) => Some(format!("[{index}]")),
                other => Some(format!("[{}]", other.type_name())),
            };
            self.truncate(top + usize::from(stray.is_none()));
            if stray.is_some() {
                return stray;
            }
        }
        None
    }

    /// Pops a table and makes it the metatable of the table at `table`.
    pub fn set_metatable(&mut self, table: usize) {
        if self.get(table) == Slot::Table && self.get(self.top()) == Slot::Table {
            // SAFETY: both are tables.
            unsafe { ffi::lua_setmetatable(self.state, table as c_int) };
        } else {
            self.pop(1);
        }
    }

    /// Whether the value there is a function, or has `__call`.
    pub fn is_callable(&mut self, place: usize) -> bool {
        if self.get(place) != Slot::Table {
            return self.get(place) == Slot::Function;
        }
        self.need(2);
        // SAFETY: the place holds a table, there is room, and the access is raw.
        let found = unsafe { ffi::luaL_getmetafield(self.state, place as c_int, c"__call".as_ptr()) } != ffi::LUA_TNIL;
        self.pop(found.into());
        found
    }

    /// Pops a value and keeps it until [`Stack::release`].
    pub fn anchor(&mut self) -> Anchor {
        assert!(self.top() > 0, "nothing to anchor");
        self.need(2);
        // SAFETY: there is a value and room. The registry is a table, and every access to it is raw.
        Anchor(unsafe { ffi::luaL_ref(self.state, ffi::LUA_REGISTRYINDEX) })
    }

    pub fn release(&mut self, anchor: Anchor) {
        self.need(2);
        // The lower places of the registry are Lua's own.
        if anchor.0 > ffi::LUA_RIDX_LAST as c_int + 1 {
            // SAFETY: as in `anchor`. Releasing twice only confuses which anchor is handed out next.
            unsafe { ffi::luaL_unref(self.state, ffi::LUA_REGISTRYINDEX, anchor.0) };
        }
    }

    #[inline]
    pub fn push_anchored(&mut self, anchor: Anchor) {
        // SAFETY: the registry keeps it alive.
        unsafe {
            let value = *layout::gr_anchored(self.state, anchor.0);
            self.push_raw(if value.is_nil() { TValue::NIL } else { value });
        }
    }

    /// A new userdata that scripts can hold but not open. It has a number, and can hold one Lua value.
    pub fn push_handle(&mut self, number: u64) {
        self.need(1);
        // SAFETY: there is room, and the new block has the size and alignment of the number.
        unsafe { ffi::lua_newuserdatauv(self.state, size_of::<u64>(), 1).cast::<u64>().write(number) };
    }

    pub fn handle(&self, place: usize) -> Option<u64> {
        // SAFETY: handles are the only userdata that can reach the host.
        (self.raw(place).tag == tag::USERDATA)
            .then(|| unsafe { ffi::lua_touserdata(self.state, place as c_int).cast::<u64>().read() })
    }

    pub fn push_handle_value(&mut self, place: usize) {
        self.need(1);
        match self.handle(place) {
            // SAFETY: it is a userdata, and there is room.
            Some(_) => drop(unsafe { ffi::lua_getiuservalue(self.state, place as c_int, 1) }),
            None => self.push_nil(),
        }
    }

    /// Pops a value into the handle at `place`.
    pub fn set_handle_value(&mut self, place: usize) {
        match self.handle(place) {
            // SAFETY: it is a userdata, so there is a top.
            Some(_) => drop(unsafe { ffi::lua_setiuservalue(self.state, place as c_int, 1) }),
            None => self.pop(1),
        }
    }

    /// The main function of a chunk: shared if it is in the state's image, and copied otherwise.
    pub fn push_chunk(&mut self, chunk: &Arc<Chunk>) {
        self.need(1);
        // SAFETY: the image outlives the state, and the bytecode is what this build of Lua dumped.
        unsafe {
            if let Some(&prototype) = (&*(*self.home).image).prototypes.get(&chunk.id) {
                return layout::gr_push_shared(self.state, prototype);
            }
            let state = self.state;
            (*self.home).copies.retain(|copy| copy.id != chunk.id && layout::gr_has_copy(state, copy.id) != 0);
            (*self.home).copies.push(chunk.clone());
            layout::gr_push_copied(state, chunk.bytecode.as_ptr(), chunk.bytecode.len(), chunk.id);
        }
    }

    /// Compiles text as `load` would, and pushes the function or the error. `name` starts with `=`.
    pub fn push_compiled(&mut self, name: &CStr, text: &[u8]) -> bool {
        self.push_string(text);
        self.need(2);
        // SAFETY: the text is at the top, there is room, and the compiler catches its own errors.
        unsafe { layout::gr_compile(self.state, name.as_ptr(), c"t".as_ptr()) == 0 }
    }

    /// For library tables that have not yet copied theirs.
    pub fn set_constants(&mut self, constants: &Arc<[Payload]>) {
        // SAFETY: `home` outlives the stack, and no constant is being read.
        unsafe { (*self.home).constants = constants.clone() };
    }

    /// Steps left. It falls below zero where code could not pause.
    #[inline]
    pub fn fuel(&self) -> i64 {
        // SAFETY: `home` outlives the stack.
        unsafe { *layout::gr_fuel_of(self.home.cast()) }
    }

    #[inline]
    pub fn set_fuel(&mut self, fuel: i64) {
        // SAFETY: `home` outlives the stack.
        unsafe { *layout::gr_fuel_of(self.home.cast()) = fuel.clamp(i64::MIN / 2, i64::MAX / 2) };
    }

    #[inline]
    pub fn charge(&mut self, steps: usize) {
        // SAFETY: `home` outlives the stack.
        unsafe { *layout::gr_fuel_of(self.home.cast()) -= steps.min(1 << 40) as i64 };
    }

    /// Code that cannot pause is ended when its fuel is below `floor`. Lua code cannot allocate past `memory` bytes.
    #[inline]
    pub fn set_limits(&mut self, floor: i64, memory: usize) {
        // SAFETY: `home` outlives the stack.
        unsafe { ((*self.home).vm.floor, (*self.home).vm.limit) = (floor, memory.min(isize::MAX as usize)) };
    }

    /// Whether so many more bytes fit under the memory limit, after a collection if it takes one.
    #[inline]
    pub fn has_memory_for(&mut self, bytes: usize) -> bool {
        // SAFETY: `home` outlives the stack, and all that the host uses is on the stack or anchored.
        unsafe {
            (*self.home).vm.used.saturating_add(bytes) <= (*self.home).vm.limit
                || layout::gr_make_room(self.state, bytes) != 0
        }
    }

    /// Takes bytes that the host holds for this state out of its memory limit, until that is next set, if they fit.
    #[inline]
    #[must_use]
    pub fn reserve_memory(&mut self, bytes: usize) -> bool {
        let fits = self.has_memory_for(bytes);
        // SAFETY: `home` outlives the stack.
        unsafe { (*self.home).vm.limit -= if fits { bytes } else { 0 } };
        fits
    }
}
