//! The form in which a hibernating actor's record is kept in memory.
//!
//! Most of a small record is what every Lua state starts with, such as the table of globals. So each run of bytes that
//! also occurs in the saved heap of a blank actor is replaced by its place there. A dormant actor counts for its packed
//! size, so packing must give the same bytes in every run and on every machine.

use std::sync::{Arc, LazyLock};

use greenroom_script::blank_heap;

use crate::subsystems::host_api;

/// A run is found by its first bytes, and is at least this long.
const KEY_BYTES: usize = 8;
const HASH_BITS: u32 = 13;

static BLANK: LazyLock<Dictionary> = LazyLock::new(|| Dictionary::of(blank_heap(host_api())));

/// The record's length, and then its pieces. A piece is a count, that many bytes, and the place and the length of a run
/// in the dictionary. Numbers are LEB128.
#[derive(Clone)]
pub(crate) struct PackedRecord(Arc<[u8]>);

struct Dictionary {
    bytes: Vec<u8>,
    /// By the hash of a key: a place at which the key may be.
    places: Vec<u16>,
}

fn hash(key: &[u8; KEY_BYTES]) -> usize {
    (u64::from_le_bytes(*key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS)) as usize
}

fn put_number(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take_number(bytes: &mut &[u8]) -> usize {
    let length = 1 + bytes.iter().take_while(|byte| **byte >= 0x80).count();
    let digits;
    (digits, *bytes) = bytes.split_at(length);
    digits.iter().rev().fold(0, |number, digit| number << 7 | usize::from(digit & 0x7f))
}

fn put_piece(out: &mut Vec<u8>, own: &[u8], place: usize, length: usize) {
    put_number(out, own.len());
    out.extend_from_slice(own);
    put_number(out, place);
    put_number(out, length);
}

impl Dictionary {
    fn of(bytes: Vec<u8>) -> Self {
        let mut places = vec![0; 1 << HASH_BITS];
        bytes.array_windows().zip(0..u16::MAX).for_each(|(key, place)| places[hash(key)] = place);
        Self { bytes, places }
    }

    fn pack(&self, record: &[u8]) -> Vec<u8> {
        let (mut out, mut done, mut at) = (Vec::with_capacity(record.len()), 0, 0);
        put_number(&mut out, record.len());
        while let Some(key) = record[at..].first_chunk() {
            let place = usize::from(self.places[hash(key)]);
            if self.bytes[place..].first_chunk() != Some(key) {
                at += 1;
                continue;
            }
            let is_same = |(ours, theirs): &(&u8, &u8)| ours == theirs;
            let before =
                record[done..at].iter().rev().zip(self.bytes[..place].iter().rev()).take_while(is_same).count();
            let after = record[at..].iter().zip(&self.bytes[place..]).take_while(is_same).count();
            put_piece(&mut out, &record[done..at - before], place - before, before + after);
            (done, at) = (at + after, at + after);
        }
        put_piece(&mut out, &record[done..], 0, 0);
        out
    }

    fn unpack(&self, mut packed: &[u8]) -> Vec<u8> {
        let mut record = Vec::with_capacity(take_number(&mut packed));
        while !packed.is_empty() {
            let (count, own) = (take_number(&mut packed), packed);
            packed = &own[count..];
            let (place, length) = (take_number(&mut packed), take_number(&mut packed));
            record.extend_from_slice(&own[..count]);
            record.extend_from_slice(&self.bytes[place..place + length]);
        }
        record
    }
}

impl PackedRecord {
    pub fn of(record: &[u8]) -> Self {
        Self(BLANK.pack(record).into())
    }

    pub fn unpack(&self) -> Vec<u8> {
        BLANK.unpack(&self.0)
    }

    pub fn packed_length(&self) -> usize {
        self.0.len()
    }

    pub fn unpacked_length(&self) -> usize {
        take_number(&mut &*self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_record_unpacks_as_it_was_and_shared_runs_take_little_room(
            pieces in prop::collection::vec((prop::collection::vec(any::<u8>(), 0..200), 0..1000usize, 0..300usize), 0..8),
        ) {
            let (mut record, mut own_bytes) = (Vec::new(), 0);
            for (own, place, length) in &pieces {
                record.extend(own.iter().chain(BLANK.bytes.iter().skip(*place).take(*length)));
                own_bytes += own.len();
            }
            let packed = PackedRecord::of(&record);
            prop_assert!(packed.packed_length() <= own_bytes + 32 * (pieces.len() + 1));
            prop_assert_eq!((packed.unpacked_length(), packed.unpack()), (record.len(), record));
        }
    }
}
