//! When an actor's tasks are due.

use greenroom_kernel::{Tick, Ticket, prefetch};
use serde::{Deserialize, Serialize};

use super::slot_of;

/// A binary heap with at most one entry for each task, which can be taken out again at once.
///
/// Tickets rise, so tasks that are due in the same tick come out in the order in which they began to wait.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(Tick, Ticket)>", into = "Vec<(Tick, Ticket)>")]
pub(crate) struct Timers {
    heap: Vec<(Tick, Ticket)>,
    /// By a task's slot: where its entry was last put.
    places: Vec<u32>,
}

impl Timers {
    #[inline]
    pub fn next(&self) -> Tick {
        self.heap.first().map_or(Tick::NEVER, |(due, _)| *due)
    }

    #[inline]
    pub fn add(&mut self, due: Tick, ticket: Ticket) {
        if due != Tick::NEVER {
            if self.places.len() <= slot_of(ticket) {
                self.places.resize(slot_of(ticket) + 1, 0);
            }
            self.heap.push((due, ticket));
            match self.heap.len() - 1 {
                0 => self.places[slot_of(ticket)] = 0,
                last => self.settle(last),
            }
        }
    }

    #[inline]
    pub fn pop_due(&mut self, now: Tick) -> Option<Ticket> {
        let &(_, ticket) = self.heap.first().filter(|(due, _)| *due <= now)?;
        self.take(0);
        Some(ticket)
    }

    #[inline]
    fn place_of(&self, ticket: Ticket) -> Option<usize> {
        let place = *self.places.get(slot_of(ticket))? as usize;
        (self.heap.get(place)?.1 == ticket).then_some(place)
    }

    #[inline]
    pub fn remove(&mut self, ticket: Ticket) {
        if let Some(place) = self.place_of(ticket) {
            self.take(place);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        if !self.places.is_empty() {
            prefetch(self.heap.as_ptr(), 1);
            prefetch(self.places.as_ptr(), 1);
        }
    }

    pub fn due(&self, ticket: Ticket) -> Option<Tick> {
        self.place_of(ticket).map(|place| self.heap[place].0)
    }

    pub fn tickets(&self) -> impl Iterator<Item = Ticket> {
        self.heap.iter().map(|(_, ticket)| *ticket)
    }

    #[inline]
    fn take(&mut self, place: usize) {
        self.heap.swap_remove(place);
        if place < self.heap.len() {
            self.settle(place);
        }
    }

    /// Moves the entry at `place` up or down to where it belongs.
    fn settle(&mut self, mut place: usize) {
        let entry = self.heap[place];
        loop {
            let child = (2 * place + 1..self.heap.len()).take(2).min_by_key(|&child| self.heap[child]);
            let other = match child {
                _ if place > 0 && entry < self.heap[(place - 1) / 2] => (place - 1) / 2,
                Some(child) if self.heap[child] < entry => child,
                _ => break,
            };
            self.put(place, self.heap[other]);
            place = other;
        }
        self.put(place, entry);
    }

    fn put(&mut self, place: usize, entry: (Tick, Ticket)) {
        self.heap[place] = entry;
        self.places[slot_of(entry.1)] = place as u32;
    }
}

impl From<Vec<(Tick, Ticket)>> for Timers {
    fn from(entries: Vec<(Tick, Ticket)>) -> Self {
        let mut timers = Self::default();
        entries.into_iter().for_each(|(due, ticket)| timers.add(due, ticket));
        timers
    }
}

impl From<Timers> for Vec<(Tick, Ticket)> {
    fn from(timers: Timers) -> Self {
        timers.heap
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
        fn what_is_not_removed_comes_out_in_order(entries in prop::collection::vec((0..20u64, any::<bool>()), 0..100)) {
            let entries: Vec<_> = entries.into_iter().zip(0..).map(|((due, keep), n)| (Tick(due), Ticket(n), keep)).collect();
            let mut timers = Timers::default();
            entries.iter().for_each(|&(due, ticket, _)| timers.add(due, ticket));
            entries.iter().filter(|entry| !entry.2).for_each(|entry| timers.remove(entry.1));
            let mut kept: Vec<_> = entries.into_iter().filter(|entry| entry.2).collect();
            kept.sort();
            let popped: Vec<_> = std::iter::from_fn(|| timers.pop_due(Tick(20))).collect();
            prop_assert_eq!(popped, kept.iter().map(|entry| entry.1).collect::<Vec<_>>());
        }
    }
}
