//! Copies values between a Lua heap and a payload, on Lua's own structs.

use std::ffi::c_int;

use greenroom_kernel::{DEPTH_MAX, Flavour, Payload, Reader, ShortWriter, Token, Value, Writer, key_path};

use crate::layout::{self, TString, TValue, Table, Vm, tag};
use crate::shapes::{FIELDS_MAX, Fields, KEY_BYTES_MAX, Key};
use crate::state::Home;
use crate::{Slot, Stack, image};

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub bytes: usize,
    pub depth: usize,
}

/// Why a value cannot be copied. It displays as the rest of a sentence that starts with the value's name.
#[derive(Debug, thiserror::Error)]
#[error("{path} {problem}")]
pub struct Unsendable {
    path: String,
    problem: String,
    pub is_too_large: bool,
}

type Encoded = Result<(), Box<Unsendable>>;

#[cold]
fn unsendable(problem: String) -> Encoded {
    Err(Box::new(Unsendable { path: String::new(), problem, is_too_large: false }))
}

/// The registry indexes of the metatables that survive a copy. Saves depend on these values.
const ARRAY_MARK: c_int = 0;
const VECTOR_MARK: c_int = -1;

/// # Safety
/// `table` is alive in that state.
#[inline(always)]
pub(crate) unsafe fn flavour_of(state: *mut mlua::ffi::lua_State, table: *mut Table) -> Flavour {
    // SAFETY: the caller's promise. Nothing is created.
    unsafe {
        match (*table).metatable {
            mark if mark.is_null() => Flavour::Plain,
            mark if mark == layout::gr_own_table(state, ARRAY_MARK, 0) => Flavour::Array,
            mark if mark == layout::gr_own_table(state, VECTOR_MARK, 0) => Flavour::Vector,
            _ => Flavour::Plain,
        }
    }
}

/// The token for a value, if a single token can represent it.
///
/// # Safety
/// `value` is alive for `'a`.
#[inline(always)]
unsafe fn token_of<'a>(value: TValue) -> Option<Token<'a>> {
    // SAFETY: the tag says which field is set.
    Some(unsafe {
        match value.tag {
            tag::INTEGER => Token::Integer(value.bits.integer),
            tag::SHORT_STRING | tag::LONG_STRING => Token::String(TString::bytes(value.bits.string)),
            tag::FLOAT => Token::Float(value.bits.float),
            tag::FALSE | tag::TRUE => Token::Boolean(value.tag == tag::TRUE),
            tag::NULL => Token::Null,
            _ if value.is_nil() => Token::Nil,
            _ => return None,
        }
    })
}

/// Writes a value's token. `None` if no single token can represent it.
///
/// # Safety
/// `value` is alive.
#[inline(always)]
unsafe fn write_scalar(writer: &mut ShortWriter, value: TValue) -> Option<()> {
    // SAFETY: the caller's promise, and the tag says which field is set.
    unsafe {
        if value.tag == tag::INTEGER {
            writer.token(Token::Integer(value.bits.integer));
        } else if let Some((length, word)) =
            (value.tag == tag::SHORT_STRING).then(|| TString::tiny(value.bits.string)).flatten()
        {
            writer.tiny_string(length, word);
        } else {
            writer.token(token_of(value)?);
        }
    }
    Some(())
}

/// The tables that are being written, innermost first.
struct Enclosing<'a> {
    table: *mut Table,
    outer: Option<&'a Enclosing<'a>>,
}

struct Encoder<'a> {
    state: *mut mlua::ffi::lua_State,
    writer: &'a mut Writer,
    bounds: Bounds,
    /// The number of table slots visited. An emptied table has many slots, although it adds no bytes to the payload.
    places: usize,
}

impl Encoder<'_> {
    const PLACES_MAX: usize = 1 << 24;

    /// # Safety
    /// `value` is alive, and stays so since nothing here collects.
    #[inline(always)]
    unsafe fn value(&mut self, value: TValue, outer: Option<&Enclosing<'_>>) -> Encoded {
        // SAFETY: the caller's promise, and the tag says which field is set.
        unsafe {
            match (token_of(value), value.tag) {
                (Some(Token::String(bytes)), _) if bytes.len() > self.bounds.bytes => self.too_large(),
                (Some(token), _) => self.put(token),
                (_, tag::TABLE) => self.table(value.bits.table, outer),
                (_, tag::THREAD) => unsendable("is a coroutine".into()),
                (_, tag::USERDATA) => unsendable("is a task's handle".into()),
                _ => unsendable("is a function".into()),
            }
        }
    }

    #[inline(always)]
    fn put(&mut self, token: Token<'_>) -> Encoded {
        self.writer.token(token);
        if self.writer.size() > self.bounds.bytes { self.too_large() } else { Ok(()) }
    }

    #[cold]
    fn too_large(&self) -> Encoded {
        let problem = format!("takes it over the limit of {} bytes (limits.message_bytes)", self.bounds.bytes);
        Err(Box::new(Unsendable { path: String::new(), problem, is_too_large: true }))
    }

    /// # Safety
    /// As for `value`.
    unsafe fn table(&mut self, table: *mut Table, outer: Option<&Enclosing<'_>>) -> Encoded {
        let mut depth = 1;
        for enclosing in std::iter::successors(outer, |enclosing| enclosing.outer) {
            if enclosing.table == table {
                return unsendable("is a cycle".into());
            }
            depth += 1;
        }
        if depth > self.bounds.depth.min(DEPTH_MAX) {
            return unsendable(format!("is nested deeper than {} tables (limits.message_depth)", self.bounds.depth));
        }
        // SAFETY: the table is alive, and no Lua code runs that could resize it.
        let ((items, nodes), flavour) = unsafe {
            if (*table).proxy != 0 {
                layout::gr_fill_proxy(self.state, table);
            }
            (Table::parts(table), flavour_of(self.state, table))
        };
        self.places += items.len() + nodes.len();
        if self.places > Self::PLACES_MAX.max(4 * self.bounds.bytes) {
            return self.too_large();
        }
        let list = items.iter().position(|item| item.is_nil()).unwrap_or(items.len());
        let mut fields = nodes.iter().filter(|node| !node.value().is_nil()).count();
        if list < items.len() {
            fields += items[list..].iter().filter(|item| !item.is_nil()).count();
        }
        self.put(Token::Table { flavour, list, fields })?;

        let enclosing = Enclosing { table, outer };
        // SAFETY: the table keeps its keys and values alive.
        unsafe {
            for (place, &item) in items.iter().enumerate() {
                let index = TValue::integer(place as i64 + 1);
                if place < list {
                    self.value(item, Some(&enclosing)).map_err(|error| inside(index, error))?;
                } else if !item.is_nil() {
                    self.field(index, item, &enclosing)?;
                }
            }
            for node in nodes {
                if !node.value().is_nil() {
                    self.field(node.key(), node.value(), &enclosing)?;
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for `value`.
    #[inline(always)]
    unsafe fn field(&mut self, key: TValue, value: TValue, enclosing: &Enclosing<'_>) -> Encoded {
        // SAFETY: the caller's promise.
        unsafe {
            match key.tag {
                tag::SHORT_STRING | tag::LONG_STRING => self.put(Token::String(TString::bytes(key.bits.string)))?,
                tag::INTEGER => self.put(Token::Integer(key.bits.integer))?,
                tag::FLOAT => self.put(Token::Float(key.bits.float))?,
                tag::FALSE | tag::TRUE => self.put(Token::Boolean(key.tag == tag::TRUE))?,
                _ => return unsendable("has a key that is not a boolean, number or string".into()),
            }
            self.value(value, Some(enclosing)).map_err(|error| inside(key, error))
        }
    }
}

/// # Safety
/// `key` is alive, and a boolean, number or string.
#[cold]
unsafe fn inside(key: TValue, mut error: Box<Unsendable>) -> Box<Unsendable> {
    // SAFETY: the tag says which field is set.
    let key = unsafe {
        match key.tag {
            tag::INTEGER => Value::Integer(key.bits.integer),
            tag::FLOAT => Value::Float(key.bits.float),
            tag::FALSE | tag::TRUE => Value::Boolean(key.tag == tag::TRUE),
            _ => Value::String(TString::bytes(key.bits.string).iter().copied().take(64).collect()),
        }
    };
    error.path.insert_str(0, &key_path(&key));
    error
}

impl Stack<'_> {
    /// Appends the value at `place` to `writer`, and charges for the work.
    #[inline]
    pub fn encode(&mut self, place: usize, writer: &mut Writer, bounds: Bounds) -> Result<(), Box<Unsendable>> {
        let before = writer.size();
        let mut encoder = Encoder { state: self.state, writer, bounds, places: 0 };
        // SAFETY: the stack keeps the value alive.
        let encoded = unsafe { encoder.value(self.raw(place), None) };
        self.charge(encoder.places / 2 + (encoder.writer.size() - before) / 64);
        encoded
    }

    /// Does what [`Self::encode`] would for the commonest payloads, a scalar or a few named scalars, without a buffer.
    /// Returns `None` for any other payload.
    #[inline(always)]
    pub fn encode_short(&mut self, place: usize, bounds: Bounds) -> Option<Payload> {
        let (value, mut writer, mut places) = (self.raw(place), ShortWriter::default(), 0);
        // SAFETY: the stack keeps the value alive, a table its keys and values, and the tags say which fields are set.
        unsafe {
            if value.tag == tag::TABLE {
                let table = value.bits.table;
                let is_plain = (*table).list.is_null() && (*table).metatable.is_null() && (*table).proxy == 0;
                let nodes =
                    (is_plain && bounds.depth > 0).then(|| Table::parts(table).1).filter(|nodes| nodes.len() <= 8)?;
                writer.token(Token::Table { flavour: Flavour::Plain, list: 0, fields: 0 });
                let mut fields = 0;
                for node in nodes.iter().filter(|node| !node.value().is_nil()) {
                    write_scalar(&mut writer, Some(node.key()).filter(|key| key.tag == tag::SHORT_STRING)?)?;
                    write_scalar(&mut writer, node.value())?;
                    fields += 1;
                }
                writer.set_field_count(fields);
                places = nodes.len();
            } else {
                write_scalar(&mut writer, value)?;
            }
        }
        let payload = writer.finish(bounds.bytes)?;
        self.charge(places / 2);
        Some(payload)
    }

    /// Pushes the payload's first value, or nil.
    #[inline]
    pub fn push_payload(&mut self, payload: &Payload) {
        let value = self.decode(&mut payload.reader(), DEPTH_MAX);
        // SAFETY: it was made just now.
        unsafe { self.push_raw(value) };
    }

    /// Pushes all the payload's values and counts them, unless they do not fit on the stack.
    #[inline]
    pub fn push_payload_values(&mut self, payload: &Payload) -> Option<usize> {
        let (mut reader, top) = (payload.reader(), self.top());
        while !reader.is_empty() {
            if !self.make_space(1) {
                self.truncate(top);
                return None;
            }
            let value = self.decode(&mut reader, DEPTH_MAX);
            // SAFETY: it was made just now.
            unsafe { self.push_raw(value) };
        }
        Some(self.top() - top)
    }

    /// Gives the table at `place` the mark of a JSON array.
    pub fn mark_array(&mut self, place: usize) {
        if self.get(place) == Slot::Table {
            // SAFETY: the registry keeps the mark alive.
            unsafe {
                let mark = layout::gr_own_table(self.state, ARRAY_MARK, 1);
                self.push_raw(TValue::table(mark));
            }
            self.set_metatable(place);
        }
    }

    /// Pushes the metatable of vectors.
    pub fn push_vector_mark(&mut self) {
        let mark = self.vector_mark();
        // SAFETY: the registry keeps it alive.
        unsafe { self.push_raw(TValue::table(mark)) };
    }

    /// The metatable of vectors. If this creates it, its metamethods are the host's placeholders. Does not touch the
    /// stack, or collect.
    fn vector_mark(&mut self) -> *mut Table {
        // SAFETY: the registry keeps the mark alive, and a new table needs no barrier.
        unsafe {
            let known = layout::gr_own_table(self.state, VECTOR_MARK, 0);
            if !known.is_null() {
                return known;
            }
            let mark = layout::gr_own_table(self.state, VECTOR_MARK, 1);
            for (event, index) in image::vector_metamethods() {
                layout::gr_set(self.state, mark, &self.new_string(event.as_bytes()), &TValue::host_function(index));
            }
            mark
        }
    }

    /// The value is kept alive by nothing, so it must be stored before anything collects.
    #[inline(always)]
    fn decode(&mut self, reader: &mut Reader<'_>, depth_left: usize) -> TValue {
        match reader.token().unwrap_or(Token::Nil) {
            Token::String(bytes) => self.new_string(bytes),
            Token::Integer(integer) => TValue::integer(integer),
            Token::Float(float) => TValue::float(float),
            Token::Boolean(boolean) => TValue::bare(if boolean { tag::TRUE } else { tag::FALSE }),
            Token::Null => TValue::bare(tag::NULL),
            Token::Table { flavour, list, fields } if depth_left > 0 && list.max(fields) < 1 << 29 => {
                self.decode_table(reader, flavour, list, fields, depth_left - 1)
            }
            Token::Nil | Token::Table { .. } => TValue::NIL,
        }
    }

    #[inline(never)]
    fn decode_apart(&mut self, reader: &mut Reader<'_>, depth_left: usize) -> TValue {
        self.decode(reader, depth_left)
    }

    /// An empty table for 1 to [`FIELDS_MAX`] fields. Nothing keeps it alive.
    #[inline(always)]
    pub(crate) fn new_record(&mut self, fields: usize) -> *mut Table {
        // SAFETY: neither function collects, and the table has no list.
        unsafe {
            match layout::gr_record(self.state, fields.next_power_of_two() as u32) {
                table if table.is_null() => layout::gr_table(self.state, 0, fields as u32),
                table => Table::without_cached_metamethods(table),
            }
        }
    }

    /// Makes a small table without a list. Sets its fields for as long as their keys are names, and counts those.
    #[inline(always)]
    fn decode_named(&mut self, reader: &mut Reader<'_>, count: usize, depth_left: usize) -> (*mut Table, usize) {
        let mut fields = Fields::new();
        // SAFETY: there are at most `FIELDS_MAX` fields, and the table is made for all. Decoding does not collect.
        unsafe {
            let table = self.new_record(count);
            while fields.count() < count {
                let key = match reader.tiny_string() {
                    Some((length, word)) => Key::tiny(length, word),
                    None => match reader.short_string(KEY_BYTES_MAX) {
                        Some(name) => self.key(name),
                        None => break,
                    },
                };
                fields.push(key, self.decode(reader, depth_left));
            }
            self.fill(table, &fields, count);
            (table, fields.count())
        }
    }

    fn decode_table(
        &mut self,
        reader: &mut Reader<'_>,
        flavour: Flavour,
        list: usize,
        fields: usize,
        depth_left: usize,
    ) -> TValue {
        // SAFETY: the table has `list` items. Nothing here collects, and a new table needs no barrier.
        unsafe {
            let (table, named) = if list == 0 && (1..=FIELDS_MAX).contains(&fields) {
                self.decode_named(reader, fields, depth_left)
            } else {
                (layout::gr_table(self.state, list as u32, fields as u32), 0)
            };
            for index in 0..list {
                let item = self.decode_apart(reader, depth_left);
                item.store((*table).list.add(index));
            }
            for _ in named..fields {
                let key = self.decode_apart(reader, 0);
                let value = self.decode_apart(reader, depth_left);
                layout::gr_set(self.state, table, &key, &value);
            }
            match flavour {
                Flavour::Plain => {}
                Flavour::Array => (*table).metatable = layout::gr_own_table(self.state, ARRAY_MARK, 1),
                Flavour::Vector => (*table).metatable = self.vector_mark(),
            }
            TValue::table(table)
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gr_host_constant(vm: *mut Vm, state: *mut mlua::ffi::lua_State, index: usize, value: *mut TValue) {
    // SAFETY: only an actor's state has proxies, and its `Vm` starts a `Home`. Decoding does not touch the stack, and
    // the caller stores the value before anything collects.
    unsafe {
        let home = vm.cast::<Home>();
        let constants: &[Payload] = &(*home).constants;
        let constant = constants.get(index).cloned().unwrap_or_default();
        value.write(Stack::new(state, home).decode(&mut constant.reader(), DEPTH_MAX));
    }
}
