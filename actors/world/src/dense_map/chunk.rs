//! One thread's part of a pass over a [`DenseActorMap`](super::DenseActorMap).

use greenroom_kernel::{ActorId, prefetch, prefetch_item};
use wide::u8x16;

use super::{Pause, likely_slot, slot_among};
use crate::grid::set_bits;

/// A pass that skips most values prefetches in two stages: first a value, and then what that value leads to. Each stage
/// runs so many visits before the next.
const VISITS_AHEAD: usize = 5;

/// A range of the map's slots, and the new entries whose ids fall in that range.
pub(super) struct Chunk<'a, 'v, T> {
    pub ids: &'a [ActorId],
    pub values: &'a mut [Option<T>],
    pub taken: &'a mut [u64],
    pub pauses: &'a mut [u8],
    pub reported: &'a mut [u64],
    pub unslotted: &'a mut [(ActorId, &'v mut T)],
}

/// How many slots a chunk has emptied, and the new entries that are yet to be removed.
#[derive(Clone, Default)]
pub(super) struct Removals {
    pub placed: usize,
    pub unslotted: Vec<ActorId>,
}

impl<T> Chunk<'_, '_, T> {
    /// Splits off the slots that the first `words` words of `taken` cover.
    pub fn split_off(&mut self, words: usize) -> Self {
        let places = self.ids.len().min(64 * words);
        let next = self.ids.get(places);
        let unslotted = self.unslotted.partition_point(|(id, _)| next.is_none_or(|next| id < next));
        Self {
            ids: self.ids.split_off(..places).unwrap_or_default(),
            values: self.values.split_off_mut(..places).unwrap_or_default(),
            taken: self.taken.split_off_mut(..words).unwrap_or_default(),
            pauses: self.pauses.split_off_mut(..places).unwrap_or_default(),
            reported: self.reported.split_off_mut(..words).unwrap_or_default(),
            unslotted: self.unslotted.split_off_mut(..unslotted).unwrap_or_default(),
        }
    }

    /// Moves the value of each entry that has a slot into that slot, and returns the values that were there.
    pub fn fill(self, entries: &mut [(ActorId, Option<T>)]) -> Vec<T> {
        let mut replaced = Vec::new();
        for batch in entries.chunks_mut(32) {
            // Reading ahead, in a loop whose iterations do not depend on each other, lets the cache misses overlap.
            let likely = batch.iter().filter_map(|(id, _)| likely_slot(self.ids, *id));
            let read = |place: usize| self.ids[place].0 ^ u64::from(self.values[place].is_some());
            std::hint::black_box(likely.fold(0, |sum, place| sum ^ read(place)));
            for (id, value) in batch {
                let Some(place) = slot_among(self.ids, *id) else { continue };
                self.taken[place / 64] |= 1 << (place % 64);
                self.pauses[place] = 0;
                replaced.extend(std::mem::replace(&mut self.values[place], value.take()));
            }
        }
        replaced
    }

    /// `roused` is sorted, and may have the ids of other chunks too.
    pub fn end_pauses(&mut self, roused: &[ActorId]) {
        const STRIDE: usize = 64;
        let (Some(first), Some(last)) = (self.ids.first(), self.ids.last()) else { return };
        let mut start = 0;
        for id in &roused[roused.partition_point(|id| id < first)..roused.partition_point(|id| id <= last)] {
            while self.ids.get(start + STRIDE).is_some_and(|later| later <= id) {
                start += STRIDE;
            }
            prefetch(self.ids.as_ptr().wrapping_add(start + STRIDE), STRIDE);
            if let Ok(place) = self.ids[start..self.ids.len().min(start + STRIDE)].binary_search(id) {
                self.pauses[start + place] = 0;
            }
        }
    }

    #[inline(always)]
    pub fn retain(self, mut keep: impl FnMut(ActorId, &mut T) -> bool) -> Removals {
        let (mut unslotted, mut gone) = (self.unslotted.iter_mut().peekable(), Removals::default());
        for (first, bits) in (0..).step_by(64).zip(self.taken) {
            for bit in set_bits(*bits) {
                let (id, place) = (self.ids[first + bit as usize], &mut self.values[first + bit as usize]);
                while let Some((id, value)) = unslotted.next_if(|(newcomer, _)| *newcomer < id) {
                    gone.unslotted.extend((!keep(*id, value)).then_some(*id));
                }
                if place.as_mut().is_some_and(|value| !keep(id, value)) {
                    (*place, *bits, gone.placed) = (None, *bits & !(1 << bit), gone.placed + 1);
                }
            }
        }
        unslotted.for_each(|(id, value)| gone.unslotted.extend((!keep(*id, value)).then_some(*id)));
        gone
    }

    #[inline(always)]
    pub fn retain_unpaused<N>(
        self,
        notes: &mut N,
        prefetch: &impl Fn(&T),
        skip: Option<&impl Fn(ActorId, &mut N)>,
        keep: &impl Fn(ActorId, &mut T, &mut N) -> Option<Pause>,
    ) -> Removals {
        let (mut unslotted, mut gone) = (self.unslotted.iter_mut().peekable(), Removals::default());
        let dues: Vec<u64> =
            self.taken.iter().zip(self.pauses.chunks(64)).map(|(bits, pauses)| bits & zeros_among(pauses)).collect();
        self.pauses.iter_mut().for_each(|pause| *pause = pause.saturating_sub(1));
        let places_of = |(first, &due): (usize, &u64)| set_bits(due).map(move |bit| first + bit as usize);
        let due_places: Vec<usize> = (0..).step_by(64).zip(&dues).flat_map(places_of).collect();
        let mut coming = due_places.windows(2 * VISITS_AHEAD + 1);
        for (word, &due) in dues.iter().enumerate() {
            let (first, bits, reported) = (64 * word, &mut self.taken[word], &mut self.reported[word]);
            for bit in set_bits(if skip.is_some() { due | *bits & *reported } else { due }) {
                let id = self.ids[first + bit as usize];
                while let Some((id, value)) = unslotted.next_if(|(newcomer, _)| *newcomer < id) {
                    gone.unslotted.extend(keep(*id, value, notes).is_none().then_some(*id));
                }
                if due >> bit & 1 == 0 {
                    skip.inspect(|skip| skip(id, notes));
                    continue;
                } else if let Some(places) = coming.next() {
                    prefetch_item(self.values, places[2 * VISITS_AHEAD]);
                    self.values[places[VISITS_AHEAD]].iter().for_each(prefetch);
                }
                let place = &mut self.values[first + bit as usize];
                if let Some(pause) = place.as_mut().and_then(|value| keep(id, value, notes)) {
                    self.pauses[first + bit as usize] = pause.passes;
                    *reported = *reported & !(1 << bit) | u64::from(pause.is_reported) << bit;
                } else {
                    (*place, *bits, gone.placed) = (None, *bits & !(1 << bit), gone.placed + 1);
                }
            }
        }
        unslotted.for_each(|(id, value)| gone.unslotted.extend(keep(*id, value, notes).is_none().then_some(*id)));
        gone
    }
}

/// A bit for each of up to 64 bytes, which is set if that byte is 0.
#[inline]
fn zeros_among(bytes: &[u8]) -> u64 {
    let (sixteens, rest) = bytes.as_chunks::<16>();
    let last = rest.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte == 0));
    let zeros = |bytes: &[u8; 16]| u64::from(u8x16::new(*bytes).simd_eq(u8x16::ZERO).to_bitmask());
    sixteens.iter().rev().fold(last, |bits, bytes| bits << 16 | zeros(bytes))
}
