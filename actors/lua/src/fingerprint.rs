//! A hash of a function's code and of all that it captures, by which a reload tells whether the function has changed.
//!
//! It depends on no address, serial number, line or order of keys, so two runs of one text give the same.

use std::collections::{HashMap, VecDeque};
use std::ffi::{c_int, c_void};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Stack;
use crate::layout::{TString, TValue, Table, tag};

/// For all the functions of one [`Fingerprinter`] together.
const WORK_MAX: usize = 4 << 20;

type FieldReceiver = unsafe extern "C" fn(*mut c_void, *const TValue);

unsafe extern "C" {
    fn gr_code_hash(function: *const TValue, work: *mut usize) -> u64;
    fn gr_upvalue_of(function: *const TValue, index: c_int) -> *const TValue;
    fn gr_fields_read(
        function: *const TValue,
        index: c_int,
        receive: FieldReceiver,
        context: *mut c_void,
        work: *mut usize,
    ) -> c_int;
}

/// Takes fingerprints in one state, while no Lua code runs.
#[derive(Default)]
pub struct Fingerprinter {
    /// By address, the tables that count by a name and not by their contents.
    names: HashMap<usize, u64>,
    work: usize,
}

impl Fingerprinter {
    /// Makes the table at `place` count by a name alone, and likewise each table in it whose key starts with `prefix`.
    pub fn name_tables(&mut self, stack: &Stack<'_>, place: usize, prefix: &[u8]) {
        let table = stack.raw(place);
        if table.tag != tag::TABLE {
            return;
        }
        // SAFETY: the stack keeps the table alive, and the table its keys. The tags say which fields are set.
        unsafe {
            self.names.entry(address(table)).or_insert(0);
            let (_, nodes) = Table::parts(table.bits.table);
            self.work += nodes.len();
            for node in nodes.iter().filter(|node| node.value().tag == tag::TABLE) {
                if let Some(key) = text(node.key()).filter(|key| key.starts_with(prefix)) {
                    self.work += key.len() / 64;
                    self.names.entry(address(node.value())).or_insert(xxh3_64(key));
                }
            }
        }
    }

    /// `None` once it has done too much work.
    pub fn fingerprint(&mut self, stack: &Stack<'_>, place: usize) -> Option<u64> {
        let mut walk =
            Walk { names: &self.names, work: &mut self.work, numbers: HashMap::new(), queue: VecDeque::new(), hash: 0 };
        // SAFETY: the stack keeps alive all that the walk reaches, and nothing here allocates in the Lua heap.
        unsafe {
            walk.mention(stack.raw(place));
            while let Some(object) = walk.queue.pop_front() {
                if object.tag == tag::TABLE {
                    walk.table(object)
                } else {
                    walk.function(object)
                }
                if *walk.work > WORK_MAX {
                    return None;
                }
            }
        }
        Some(walk.hash)
    }

    /// About how many values it has looked at.
    pub fn work(&self) -> usize {
        self.work
    }
}

fn fold(hash: u64, word: u64) -> u64 {
    xxh3_64_with_seed(&word.to_le_bytes(), hash)
}

/// # Safety
/// `object` is a table or a closure.
unsafe fn address(object: TValue) -> usize {
    // SAFETY: the pointers of all objects share one place in the union.
    unsafe { object.bits.table as usize }
}

/// # Safety
/// `value` stays alive for `'a`.
unsafe fn text<'a>(value: TValue) -> Option<&'a [u8]> {
    // SAFETY: the tag says which field is set.
    matches!(value.tag, tag::SHORT_STRING | tag::LONG_STRING).then(|| unsafe { TString::bytes(value.bits.string) })
}

/// # Safety
/// `table` is a table that stays alive and unchanged.
unsafe fn entries(table: TValue, work: &mut usize) -> impl Iterator<Item = (TValue, TValue)> + use<> {
    // SAFETY: the caller's promise.
    let (items, nodes) = unsafe { Table::parts(table.bits.table) };
    *work += items.len() + nodes.len();
    let list = (1..).map(TValue::integer).zip(items.iter().copied());
    list.chain(nodes.iter().map(|node| (node.key(), node.value()))).filter(|(_, value)| !value.is_nil())
}

/// Goes through what a function reaches, breadth first. Each unsafe method needs its values to stay alive and
/// unchanged, with all that they reach.
struct Walk<'a> {
    names: &'a HashMap<usize, u64>,
    work: &'a mut usize,
    /// By address, in the order of first mention.
    numbers: HashMap<usize, u64>,
    /// The tables and closures whose contents are still to come.
    queue: VecDeque<TValue>,
    hash: u64,
}

impl Walk<'_> {
    /// A hash that leaves out the contents of a table, and the upvalues of a function.
    unsafe fn surface(&mut self, value: TValue) -> u64 {
        if *self.work > WORK_MAX {
            return 0;
        }
        // SAFETY: the tag says which field is set.
        unsafe {
            let bits = match value.tag {
                tag::INTEGER | tag::FLOAT => value.bits.integer as u64,
                tag::LUA_FUNCTION | tag::NATIVE | tag::CLOSURE => gr_code_hash(&value, self.work),
                tag::TABLE => self.names.get(&address(value)).copied().unwrap_or(1),
                _ if value.is_nil() => return 0,
                _ => text(value).inspect(|bytes| *self.work += bytes.len() / 64).map_or(0, xxh3_64),
            };
            fold(value.tag.into(), bits)
        }
    }

    /// What a table's entries are sorted by. A key that is itself a table counts by the surface of its entries.
    unsafe fn rank(&mut self, key: TValue) -> u64 {
        // SAFETY: the tag is checked, and a table keeps its entries alive.
        unsafe {
            if key.tag != tag::TABLE || self.names.contains_key(&address(key)) || *self.work > WORK_MAX {
                return self.surface(key);
            }
            let entries = entries(key, self.work);
            entries.map(|(key, value)| fold(self.surface(key), self.surface(value))).fold(0, u64::wrapping_add)
        }
    }

    unsafe fn mention(&mut self, value: TValue) {
        // SAFETY: only tables and closures are asked for their address.
        let word = unsafe {
            if matches!(value.tag, tag::TABLE | tag::LUA_FUNCTION | tag::CLOSURE)
                && !self.names.contains_key(&address(value))
            {
                let next = self.numbers.len() as u64;
                *self.numbers.entry(address(value)).or_insert_with(|| {
                    self.queue.push_back(value);
                    next
                })
            } else {
                self.surface(value)
            }
        };
        self.hash = fold(self.hash, word);
    }

    unsafe fn table(&mut self, table: TValue) {
        // SAFETY: a table keeps its entries and its metatable alive.
        unsafe {
            let entries = entries(table, self.work);
            let mut ranked: Vec<_> = entries.map(|(key, value)| (self.rank(key), key, value)).collect();
            ranked.sort_by_key(|(rank, ..)| *rank);
            self.hash = fold(self.hash, ranked.len() as u64);
            for (_, key, value) in ranked {
                self.mention(key);
                self.mention(value);
            }
            let metatable = (*table.bits.table).metatable;
            self.mention(if metatable.is_null() { TValue::NIL } else { TValue::table(metatable) });
        }
    }

    /// Of a captured table from which the function only reads fields by name, only those fields count.
    unsafe fn function(&mut self, function: TValue) {
        unsafe extern "C" fn receive(fields: *mut c_void, field: *const TValue) {
            // SAFETY: `fields` is the vector below, and `field` is a slot of a live table.
            unsafe { (*fields.cast::<Vec<TValue>>()).push((*field).fields()) }
        }

        // SAFETY: a closure keeps its upvalues alive, and `gr_fields_read` is given an index that it has.
        unsafe {
            self.hash = fold(self.hash, self.surface(function));
            for index in 0.. {
                let Some(upvalue) = gr_upvalue_of(&function, index).as_ref().map(TValue::fields) else { break };
                let mut fields: Vec<TValue> = Vec::new();
                let counts_by_fields = upvalue.tag == tag::TABLE
                    && !self.names.contains_key(&address(upvalue))
                    && gr_fields_read(&function, index, receive, (&raw mut fields).cast(), self.work) != 0;
                if counts_by_fields {
                    fields.into_iter().for_each(|field| self.mention(field));
                } else {
                    self.mention(upvalue);
                }
            }
        }
    }
}
