//! Decodes an event's payload once for all its listeners on a thread.
//!
//! The first listener's table is kept as a template, and each later listener gets a copy of the template's nodes. That
//! works only for nodes that point into no actor's heap: numbers, booleans, and the short strings in the scripts' source,
//! which all actors share through the program's [`Image`](crate::Image). The copy costs the same steps and memory as
//! decoding, so no script can tell.

use std::cell::RefCell;

use greenroom_kernel::{Flavour, Payload, Token, word_of};

use crate::Stack;
use crate::layout::{self, Node, TValue, Table, tag};
use crate::shapes::{FIELDS_MAX, KEY_BYTES_MAX};

/// A listener may hear hundreds of events before the next listener hears the first.
const SLOT_BITS: u32 = 12;
/// No table that can be a template has a longer payload: a header of three bytes, and keys and values that are all
/// short strings, each with a byte for its length.
const PAYLOAD_BYTES_MAX: usize = 3 + FIELDS_MAX * 2 * (1 + KEY_BYTES_MAX);

struct Known {
    /// The serial of the image whose strings the template has.
    image: u64,
    payload: Payload,
    /// `None` if the payload must be decoded each time.
    template: Option<Template>,
}

struct Template {
    node_count: usize,
    last_free: usize,
    steps: i64,
    /// What its strings add to the count of an actor's memory.
    string_bytes: usize,
    nodes: [Node; FIELDS_MAX],
}

thread_local! {
    static KNOWN: RefCell<Vec<Option<Box<Known>>>> = RefCell::new((0..1 << SLOT_BITS).map(|_| None).collect());
}

#[inline(always)]
fn slot_of(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let hash = words.iter().map(|&word| u64::from_le_bytes(word)).fold(0, mix);
    (mix(hash, word_of(rest)) >> (64 - SLOT_BITS)) as usize
}

impl Stack<'_> {
    /// Does what [`Self::push_payload`] does, but faster if other actors have been given the same payload.
    #[inline(never)]
    pub fn push_shared_payload(&mut self, payload: &Payload) {
        let bytes = payload.as_bytes();
        if bytes.len() > PAYLOAD_BYTES_MAX {
            return self.push_payload(payload);
        }
        let (image, slot) = (self.image_serial(), slot_of(bytes));
        KNOWN.with_borrow_mut(|known| match known[slot].as_deref() {
            Some(known) if known.image == image && known.payload == *payload => match &known.template {
                // SAFETY: the template was made in a state of this image.
                Some(template) => unsafe { self.push_copy_of(template) },
                None => self.push_payload(payload),
            },
            _ => {
                let template = self.push_and_learn(payload);
                let learnt = Known { image, payload: payload.clone(), template };
                match &mut known[slot] {
                    Some(earlier) => **earlier = learnt,
                    empty => *empty = Some(Box::new(learnt)),
                }
            }
        });
    }

    /// # Safety
    /// The template's strings belong to this state's image.
    #[inline(always)]
    unsafe fn push_copy_of(&mut self, template: &Template) {
        // SAFETY: the new table has as many nodes as the template, and needs no barrier. Nothing collects.
        unsafe {
            let fuel = *layout::gr_meter();
            let table = self.new_record(template.node_count);
            (*table).nodes.copy_from_nonoverlapping(template.nodes.as_ptr(), template.node_count);
            (*table).last_free = (*table).nodes.add(template.last_free);
            if template.string_bytes > 0 {
                layout::gr_count_shared_strings(self.state, template.string_bytes);
            }
            // The template's steps include what `new_record` has just charged.
            *layout::gr_meter() = fuel - template.steps;
            self.push_raw(TValue::table(table));
        }
    }

    #[inline(never)]
    fn push_and_learn(&mut self, payload: &Payload) -> Option<Template> {
        // SAFETY: the stack keeps the decoded value alive, and that is a table if the payload starts with one.
        unsafe {
            let (fuel, surplus) = (*layout::gr_meter(), (*self.home).vm.surplus);
            self.push_payload(payload);
            let Token::Table { flavour: Flavour::Plain, list: 0, fields: fields @ 1..=FIELDS_MAX } =
                payload.reader().token()?
            else {
                return None;
            };
            let table = self.raw(self.top()).bits.table;
            let nodes = Table::parts(table).1;
            let is_portable = |value: TValue| {
                value.tag & tag::COLLECTABLE == 0
                    || value.tag == tag::SHORT_STRING && layout::gr_is_shared(self.state, value.bits.string) != 0
            };
            // Decoding drops a field whose key is repeated or nil. That can leave garbage, which a copy would not.
            let fits = nodes.iter().filter(|node| !node.value().is_nil()).count() == fields
                && nodes.len() == fields.next_power_of_two()
                && (*table).list.is_null()
                && nodes.iter().all(|node| is_portable(node.key()) && is_portable(node.value()));
            fits.then(|| Template {
                node_count: nodes.len(),
                last_free: (*table).last_free.offset_from_unsigned((*table).nodes),
                steps: fuel - *layout::gr_meter(),
                string_bytes: (*self.home).vm.surplus - surplus,
                nodes: std::array::from_fn(|node| nodes[node % nodes.len()]),
            })
        }
    }
}
