//! Expands a **batch** of tiles at a time, as delta-stepping does, and tries all eight moves from each.
//!
//! Where prices change too often for pruning to help, what slows a search is the branches that the CPU cannot predict.
//! The loops over a batch have none. A batch is the newest tiles of the lowest bucket, so among ways of equal promise the
//! search keeps to a narrow beam.

use std::hint::select_unpredictable;

use super::{Spot, UNREACHED, around, length_of};
use crate::path::HEADINGS;
use crate::terrain::{CLOSED, Price};

/// The most tiles in a batch. A byte can then number each move from each of them.
pub(super) const BATCH_MAX: usize = 32;
const MOVES_MAX: usize = 8 * BATCH_MAX;

/// For each set of headings, its members in the lowest bytes of a word, and how many they are.
static MEMBERS: ([u64; 256], [u8; 256]) = {
    let (mut members, mut counts, mut index) = ([0; 256], [0; 256], 0);
    while index < 8 * 256 {
        let (set, heading) = (index / 8, index % 8);
        if set >> heading & 1 == 1 {
            members[set] |= (heading as u64) << (8 * counts[set]);
            counts[set] += 1;
        }
        index += 1;
    }
    (members, counts)
};

pub(super) struct Batch {
    /// The first `len` count.
    spots: [Spot; BATCH_MAX],
    len: usize,
    /// What each move from each tile has offered, and the numbers of those that were the cheapest way so far.
    offers: [[u64; 8]; BATCH_MAX],
    improving: [u8; MOVES_MAX + 8],
}

impl Default for Batch {
    fn default() -> Self {
        Self { spots: [Spot::default(); _], len: 0, offers: [[0; 8]; _], improving: [0; _] }
    }
}

impl Batch {
    /// Takes those of at most [`BATCH_MAX`] tiles that come with `true`, and counts them.
    #[inline(always)]
    pub fn fill(&mut self, spots: impl Iterator<Item = (Spot, bool)>) -> usize {
        let mut len = 0;
        for (spot, counts) in spots {
            self.spots[len % BATCH_MAX] = spot;
            len += usize::from(counts);
        }
        self.len = len;
        len
    }

    #[inline(always)]
    pub fn spot(&self, place: usize) -> Spot {
        self.spots[place % BATCH_MAX]
    }

    /// Lowers the costs of the tiles that the batch has a cheaper way to, and gives those with their new costs.
    #[inline(always)]
    pub fn expand(
        &mut self,
        prices: &[Price],
        costs: &mut [u64],
        stride: usize,
    ) -> impl Iterator<Item = (Spot, u64)> + use<'_> {
        let count = self.try_moves(prices, costs, stride);
        let (Self { spots, offers, improving, .. }, steps) = (&*self, HEADINGS.map(|step| Spot::default().plus(step)));
        improving[..count].iter().map(move |&number| {
            let (tile, heading) = (usize::from(number / 8), usize::from(number % 8));
            (Spot(spots[tile].0.wrapping_add(steps[heading].0)), offers[tile][heading])
        })
    }

    /// Returns how many moves were improving.
    #[inline(never)]
    fn try_moves(&mut self, prices: &[Price], costs: &mut [u64], stride: usize) -> usize {
        let (prices, mut sets) = (&prices[..costs.len()], [0u8; BATCH_MAX]);
        for ((spot, offers), set) in self.spots[..self.len].iter().zip(&mut self.offers).zip(&mut sets) {
            let index = spot.index(stride);
            let (cost, own, prices) = (costs[index], u64::from(prices[index]), around(prices, index, stride));
            let (above, rest) = costs[index - stride - 1..index + stride + 2].split_at_mut(stride);
            let (level, below) = rest.split_at_mut(stride);
            let ([north_west, north, north_east, ..], [west, _, east, ..], [south_west, south, south_east]) =
                (above, level, below)
            else {
                continue;
            };
            let (mut better, nexts) =
                (0u32, [east, south_east, south, south_west, west, north_west, north, north_east]);
            for (heading, next) in nexts.into_iter().enumerate().rev() {
                let cuts_a_corner = heading % 2 == 1 && prices[heading - 1].max(prices[(heading + 1) % 8]) == CLOSED;
                let offer = cost + (own + u64::from(prices[heading])) * length_of(heading);
                let offer = select_unpredictable(cuts_a_corner, UNREACHED, offer);
                better = 2 * better + u32::from(offer < *next);
                (offers[heading], *next) = (offer, select_unpredictable(offer < *next, offer, *next));
            }
            *set = better as u8;
        }
        let mut count = 0;
        for (tile, &set) in (0..).zip(&sets[..self.len]) {
            let numbers = MEMBERS.0[usize::from(set)] + tile * 0x0808_0808_0808_0808;
            self.improving[count % MOVES_MAX..][..8].copy_from_slice(&numbers.to_le_bytes());
            count += usize::from(MEMBERS.1[usize::from(set)]);
        }
        count
    }
}
