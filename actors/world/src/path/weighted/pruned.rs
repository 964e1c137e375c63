//! Expands one tile at a time, and tries as few moves from it as it can.
//!
//! A tile is *calm* if all its open neighbours have its own price. From a calm tile the search follows only the paths
//! that make their diagonal moves first, as jump-point search does, and runs along straight lines without queueing
//! their tiles. Everywhere else it tries all eight moves.

use super::{Aim, DIAGONAL, NO_HEADING, Queued, STRAIGHT, around, legal_moves, length_of};
use crate::grid::set_bits;
use crate::path::HEADINGS;
use crate::path::buckets::Buckets;
use crate::point::Tile;
use crate::terrain::{CLOSED, Price};

/// The moves out of one tile.
pub(super) struct Expansion<'a, A> {
    pub prices: &'a [Price],
    pub costs: &'a mut [u64],
    pub queue: &'a mut Buckets,
    pub aim: &'a mut A,
    /// What a move in each heading adds to an index.
    pub offsets: &'a [isize; 8],
    /// The least cost of a unit of length.
    pub rate: u64,
    pub queued: Queued,
    pub anchor: Tile,
    pub index: usize,
    pub cost: u64,
}

impl<A: Aim> Expansion<'_, A> {
    /// Returns whether the tile is calm.
    #[inline(always)]
    pub fn expand(&mut self, stride: usize, run_max: i32) -> bool {
        let (own, prices) = (self.prices[self.index], around(self.prices, self.index, stride));
        let is_calm = prices.iter().fold(true, |is_calm, &price| is_calm & is_like(price, own));
        let heading = usize::from(self.queued.heading()) % 8;
        let turned = |by: usize| prices[(heading + by) % 8];
        if !is_calm || self.queued.heading() == NO_HEADING {
            self.try_every_move(own, &prices, stride);
        } else if heading % 2 == 1 {
            self.run_straight((heading + 7) % 8, own, run_max);
            self.run_straight((heading + 1) % 8, own, run_max);
            if turned(1) | turned(7) != CLOSED {
                self.try_diagonal(heading, own);
            }
        } else {
            self.run_straight(heading, own, run_max);
            // Where a wall beside the way has just ended, paths turn round its corner.
            for (behind, side, slant) in [(3, 2, 1), (5, 6, 7)] {
                if turned(behind) > turned(side) {
                    self.run_straight((heading + side) % 8, own, run_max);
                    if turned(0) != CLOSED {
                        self.try_diagonal((heading + slant) % 8, own);
                    }
                }
            }
        }
        is_calm
    }

    #[inline(always)]
    fn try_every_move(&mut self, own: Price, prices: &[Price; 8], stride: usize) {
        let costs = around(self.costs, self.index, stride);
        let offers: [u64; 8] = std::array::from_fn(|heading| {
            self.cost + (u64::from(own) + u64::from(prices[heading])) * length_of(heading)
        });
        let better = (0..8).fold(0, |better, heading| better | u8::from(offers[heading] < costs[heading]) << heading);
        for heading in set_bits((better & legal_moves(prices)).into()).map(|heading| heading as usize % 8) {
            self.costs[self.index.wrapping_add_signed(self.offsets[heading])] = offers[heading];
            self.enqueue(heading, 1, offers[heading]);
        }
    }

    #[inline(always)]
    fn try_diagonal(&mut self, heading: usize, price: Price) {
        let next = &mut self.costs[self.index.wrapping_add_signed(self.offsets[heading])];
        let offer = self.cost + 2 * u64::from(price) * DIAGONAL;
        if offer < *next {
            *next = offer;
            self.enqueue(heading, 1, offer);
        }
    }

    /// Goes straight on while that is the cheapest way so far. It queues the first tile that is not calm, or beside
    /// which a wall has just ended.
    #[inline(always)]
    fn run_straight(&mut self, heading: usize, price: Price, run_max: i32) {
        let (prices, ahead, aside) = (self.prices, self.offsets[heading], self.offsets[(heading + 2) % 8]);
        let sides =
            |index: usize| (prices[index.wrapping_add_signed(aside)], prices[index.wrapping_add_signed(-aside)]);
        let (mut index, mut offer) = (self.index.wrapping_add_signed(ahead), self.cost);
        let (mut behind, mut beside) = (sides(self.index), sides(index));
        for moves in 1.. {
            offer += 2 * u64::from(price) * STRAIGHT;
            if offer >= self.costs[index] {
                return;
            }
            self.costs[index] = offer;
            self.aim.visit(self.anchor.plus(Tile { x: HEADINGS[heading].x * moves, y: HEADINGS[heading].y * moves }));
            index = index.wrapping_add_signed(ahead);
            let next = sides(index);
            let is_calm = is_like(prices[index], price) & is_like(next.0, price) & is_like(next.1, price);
            if (moves == run_max) | !is_calm | (behind.0 > beside.0) | (behind.1 > beside.1) {
                return self.enqueue(heading, moves, offer);
            }
            (behind, beside) = (beside, next);
        }
    }

    #[inline(always)]
    fn enqueue(&mut self, heading: usize, moves: i32, cost: u64) {
        let step = HEADINGS[heading];
        let by = Tile { x: step.x * moves, y: step.y * moves };
        let estimate = cost + self.rate * self.aim.length_left(self.anchor.plus(by));
        self.queue.push(estimate, Queued::new(self.queued.spot().plus(by), heading as u8, cost).0);
    }
}

/// Whether a neighbour leaves a tile of the price `own` calm.
#[inline(always)]
fn is_like(neighbour: Price, own: Price) -> bool {
    (neighbour == own) | (neighbour == CLOSED)
}
