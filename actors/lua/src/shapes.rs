//! Makes a payload's small tables from the layout of the last one that had the same keys.
//!
//! A table comes out exactly as setting its fields in turn would leave it, and at the same charge.

use std::cell::RefCell;
use std::mem::MaybeUninit;

use greenroom_kernel::word_of;

use crate::Stack;
use crate::layout::{self, Bits, Node, TString, TValue, Table, tag};

pub(crate) const FIELDS_MAX: usize = 8;
/// Lua interns strings up to this length.
pub(crate) const KEY_BYTES_MAX: usize = 40;
const SLOT_BITS: u32 = 6;

/// A short key's bytes under its length plus one, or the address of a longer key's string.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Key(u64);

impl Key {
    /// A key of under eight bytes, which `word` has in little-endian order.
    #[inline(always)]
    pub fn tiny(length: usize, word: u64) -> Self {
        Self(word | (length as u64 + 1) << 56)
    }
}

/// The first fields of a table that is being decoded.
pub(crate) struct Fields {
    items: [MaybeUninit<(Key, TValue)>; FIELDS_MAX],
    count: usize,
    /// Of the keys.
    hash: u64,
}

impl Fields {
    #[inline(always)]
    pub fn new() -> Self {
        Self { items: [const { MaybeUninit::uninit() }; _], count: 0, hash: 0 }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn push(&mut self, key: Key, value: TValue) {
        self.items[self.count].write((key, value.fields()));
        self.count += 1;
        self.hash = (self.hash ^ key.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    #[inline(always)]
    fn as_slice(&self) -> &[(Key, TValue)] {
        // SAFETY: that many have been written.
        unsafe { std::slice::from_raw_parts(self.items.as_ptr().cast(), self.count) }
    }

    #[inline(always)]
    fn slot(&self) -> usize {
        (self.hash >> (64 - SLOT_BITS)) as usize
    }
}

#[derive(Clone, Copy)]
struct Shape {
    /// The serial of the image whose strings the keys are.
    image: u64,
    count: usize,
    keys: [Key; FIELDS_MAX],
    /// Each field's node.
    places: [u8; FIELDS_MAX],
    last_free: u8,
    steps: u8,
    nodes: [Node; FIELDS_MAX],
}

thread_local! {
    static SHAPES: RefCell<Box<[Option<Shape>; 1 << SLOT_BITS]>> = RefCell::new(Box::new([None; _]));
}

impl Stack<'_> {
    /// The key is valid only until the next collection.
    #[inline(always)]
    pub(crate) fn key(&mut self, bytes: &[u8]) -> Key {
        match bytes.len() {
            ..8 => Key::tiny(bytes.len(), word_of(bytes)),
            // SAFETY: it is a string.
            _ => Key(unsafe { self.new_key(bytes).bits.string }.expose_provenance() as u64),
        }
    }

    fn string_of(&mut self, Key(key): Key) -> TValue {
        match (key >> 56) as usize {
            0 => TValue {
                bits: Bits { string: std::ptr::with_exposed_provenance(key as usize) },
                tag: tag::SHORT_STRING,
            },
            length => self.new_key(&key.to_le_bytes()[..length - 1]),
        }
    }

    /// Gives a table its first fields, of `count` in all.
    ///
    /// # Safety
    /// `table` is empty, and was made for `count` fields, which is at most [`FIELDS_MAX`]. Nothing has collected since
    /// it, the keys and the values were made.
    #[inline(always)]
    pub(crate) unsafe fn fill(&mut self, table: *mut Table, fields: &Fields, count: usize) {
        let (slot, fields) = (fields.slot(), fields.as_slice());
        // SAFETY: a shape of as many fields has as many nodes, and its keys are strings of this state's image. A new
        // table needs no barrier.
        unsafe {
            let image = self.image_serial();
            let copy = |shapes: &RefCell<Box<[Option<Shape>; _]>>| {
                let shapes = shapes.borrow();
                let shape = shapes[slot].as_ref()?;
                let fits = |((key, value), known): (&(Key, TValue), &Key)| key == known && !value.is_nil();
                if (shape.image, shape.count, fields.len()) != (image, count, count)
                    || !fields.iter().zip(&shape.keys).all(fits)
                {
                    return None;
                }
                let nodes = (*table).nodes;
                // With constant sizes, the usual copies need no call.
                match (*table).node_bits {
                    1 => nodes.copy_from_nonoverlapping(shape.nodes.as_ptr(), 2),
                    2 => nodes.copy_from_nonoverlapping(shape.nodes.as_ptr(), 4),
                    bits => nodes.copy_from_nonoverlapping(shape.nodes.as_ptr(), 1 << bits),
                }
                for (&(_, value), &place) in fields.iter().zip(&shape.places) {
                    (*nodes.add(place.into())).set_value(value);
                }
                (*table).last_free = nodes.add(shape.last_free.into());
                if shape.steps > 0 {
                    *layout::gr_meter() -= i64::from(shape.steps);
                }
                Some(())
            };
            if SHAPES.try_with(copy) != Ok(Some(())) {
                self.fill_and_learn(table, fields, count, slot);
            }
        }
    }

    /// # Safety
    /// As for [`Self::fill`].
    #[inline(never)]
    unsafe fn fill_and_learn(&mut self, table: *mut Table, fields: &[(Key, TValue)], count: usize, slot: usize) {
        let mut strings = [std::ptr::null::<TString>(); FIELDS_MAX];
        // SAFETY: the caller's promise. The table has room for the fields, so it keeps its nodes.
        unsafe {
            let (fuel, mut is_common) = (*layout::gr_meter(), fields.len() == count);
            for (&(key, value), string) in fields.iter().zip(&mut strings) {
                let key = self.string_of(key);
                *string = key.bits.string;
                is_common = is_common && !value.is_nil() && layout::gr_is_shared(self.state, *string) != 0;
                layout::gr_set(self.state, table, &key, &value);
            }
            let (true, Ok(steps)) = (is_common, u8::try_from(fuel - *layout::gr_meter())) else { return };
            let nodes = Table::parts(table).1;
            let place = |string| {
                nodes.iter().position(|node| node.key().tag == tag::SHORT_STRING && node.key().bits.string == string)
            };
            let shape = Shape {
                image: self.image_serial(),
                count,
                keys: std::array::from_fn(|field| fields.get(field).map_or(Key(0), |(key, _)| *key)),
                places: strings.map(|string| place(string).unwrap_or(0) as u8),
                last_free: (*table).last_free.offset_from((*table).nodes) as u8,
                steps,
                nodes: std::array::from_fn(|node| nodes[node % nodes.len()]),
            };
            SHAPES.try_with(|shapes| shapes.borrow_mut()[slot] = Some(shape)).unwrap_or_default();
        }
    }
}
