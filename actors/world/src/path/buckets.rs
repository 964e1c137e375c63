//! A bucket queue (Dial): a priority queue for keys that never fall, which orders them only by their high bits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::grid::set_bits;

/// The buckets that follow the current one are kept in a ring of this size. Later ones wait in a heap.
const RING: usize = 128;

pub(super) struct Buckets {
    /// A key's bucket is the key without this many of its lowest bits.
    shift: u32,
    current: u64,
    /// The items of each bucket, with the newest last.
    ring: Box<[Vec<u64>; RING]>,
    /// A bit for each bucket of the ring, which is set if the bucket has an item.
    occupied: [u64; RING / 64],
    /// The items that are too far ahead for the ring, each after its bucket.
    distant: BinaryHeap<Reverse<(u64, u64)>>,
}

impl Default for Buckets {
    fn default() -> Self {
        let (ring, distant) = (Box::new([const { Vec::new() }; RING]), BinaryHeap::new());
        Self { shift: 0, current: 0, ring, occupied: [0; _], distant }
    }
}

impl Buckets {
    /// Empties the queue. Its buckets are then at most `width` wide, and no key is to be below `least`.
    pub fn reset(&mut self, width: u64, least: u64) {
        for (index, word) in self.occupied.iter_mut().enumerate() {
            set_bits(std::mem::take(word)).for_each(|bit| self.ring[index * 64 + bit as usize].clear());
        }
        self.distant.clear();
        self.shift = width.ilog2();
        self.current = least >> self.shift;
    }

    #[inline(always)]
    pub fn push(&mut self, key: u64, item: u64) {
        let bucket = (key >> self.shift).max(self.current);
        if bucket - self.current < RING as u64 {
            self.put_in_ring(bucket, item);
        } else {
            self.distant.push(Reverse((bucket, item)));
        }
    }

    #[inline(always)]
    fn put_in_ring(&mut self, bucket: u64, item: u64) {
        let place = bucket as usize % RING;
        self.ring[place].push(item);
        self.occupied[place / 64] |= 1 << (place % 64);
    }

    /// In an order that follows from the calls since the last reset.
    pub fn items(&self) -> impl Iterator<Item = u64> {
        self.ring.iter().flatten().copied().chain(self.distant.iter().map(|&Reverse((_, item))| item))
    }

    /// The newest item of the lowest bucket, unless all the keys in that bucket are `limit` or more.
    #[inline(always)]
    pub fn pop_one_below(&mut self, limit: u64) -> Option<u64> {
        self.lowest_below(limit)?.pop()
    }

    /// The same for up to `most` items.
    #[inline(always)]
    pub fn pop_below(&mut self, limit: u64, most: usize) -> Option<impl Iterator<Item = u64>> {
        self.lowest_below(limit).map(|bucket| bucket.drain(bucket.len().saturating_sub(most)..))
    }

    #[inline(always)]
    fn lowest_below(&mut self, limit: u64) -> Option<&mut Vec<u64>> {
        if self.ring[self.current as usize % RING].is_empty() && self.advance()? << self.shift >= limit {
            return None;
        }
        Some(&mut self.ring[self.current as usize % RING])
    }

    /// Moves on from the current bucket, which is empty, to the next that has an item.
    #[inline]
    fn advance(&mut self) -> Option<u64> {
        let place = self.current as usize % RING;
        self.occupied[place / 64] &= !(1 << (place % 64));
        let in_ring = match self.occupied[place / 64] >> (place % 64) {
            0 => (1..=RING / 64).find_map(|ahead| {
                let word = self.occupied[(place / 64 + ahead) % (RING / 64)];
                (word != 0).then(|| ahead * 64 - place % 64 + word.trailing_zeros() as usize)
            }),
            word => Some(word.trailing_zeros() as usize),
        };
        let first_distant = |distant: &BinaryHeap<Reverse<(u64, u64)>>| distant.peek().map(|first| first.0);
        self.current = match in_ring {
            Some(ahead) => self.current + ahead as u64,
            None => first_distant(&self.distant)?.0,
        };
        while let Some((bucket, item)) =
            first_distant(&self.distant).filter(|first| first.0 - self.current < RING as u64)
        {
            self.distant.pop();
            self.put_in_ring(bucket, item);
        }
        Some(self.current)
    }
}
