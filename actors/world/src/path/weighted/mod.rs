//! A* over tiles of different costs.
//!
//! A move costs its length times the mean price of its two tiles. A tile is *calm* if all its open neighbours have its
//! own price. From a calm tile the search follows only the paths that make their diagonal moves first, as jump-point
//! search does, and runs along straight lines without queueing their tiles. Everywhere else it tries all eight moves.
//!
//! The queue orders tiles only roughly, so a tile is expanded again if a cheaper way to it turns up, and the search
//! goes on until nothing that is queued could beat the best path. Prices are read from the terrain as the search comes
//! near them. Nothing is prepared in advance, so a change to a wall or a cost has nothing to bring up to date.

use super::buckets::Buckets;
use super::footing::{Footing, SQUARE};
use super::{HEADINGS, NoPath};
use crate::grid::set_bits;
use crate::point::Tile;
use crate::terrain::{Area, CLOSED, Price};

/// The lengths of the two kinds of move. Their ratio is within 1e-7 of the square root of 2.
pub(super) const STRAIGHT: u64 = 2378;
pub(super) const DIAGONAL: u64 = 3363;

/// A run reads one tile further than this, and every tile within [`SQUARE`] of an expanded one has been read.
const RUN_MAX: i32 = SQUARE as i32 - 1;
/// Costs count as rare while the search has expanded this many calm tiles for each other one.
const CALM_TO_OTHER: i64 = 8;
/// The heading of the start, from which every move is tried.
const NO_HEADING: u8 = 8;
const UNREACHED: u64 = u64::MAX;
/// The search does not go past this cost, so that no sum overflows.
const COST_MAX: u64 = 1 << 62;
/// Buffers for more tiles than this are given back once searches have read as many.
const KEPT_TILES_MAX: usize = 1 << 22;

const STEPS_PER_EXPANSION: u64 = 6;

/// What a search looks for.
pub(super) trait Aim {
    /// No way from the anchor to an accepted one is shorter, in the units of [`STRAIGHT`]. Between two neighbours it
    /// changes by no more than the length of the move.
    fn length_left(&self, anchor: Tile) -> u64;

    /// Whether a path may end there. It is asked only where no length is left.
    fn accepts(&self, _anchor: Tile, _steps: &mut u64) -> bool {
        true
    }

    /// Hears of reachable anchors. If the search exhausts them, it has heard of them all.
    fn visit(&mut self, _anchor: Tile) {}
}

impl Aim for Tile {
    #[inline(always)]
    fn length_left(&self, anchor: Tile) -> u64 {
        let (diagonal, straight) = anchor.moves_to(*self);
        u64::from(diagonal) * DIAGONAL + u64::from(straight) * STRAIGHT
    }
}

#[derive(Clone, Copy)]
struct Queued {
    /// The low bits of the tile's cost when it was queued. If they have changed, the tile has been queued again.
    cost: u32,
    x: u16,
    y: u16,
    heading: u8,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum SquareState {
    #[default]
    Unread,
    Read,
    /// Its eight neighbours have been read too.
    Surrounded,
}

/// A search that can be run in stages. Its buffers are reused, and nothing that one search leaves affects the next.
///
/// The buffers hold the rows of the area, inside a border of closed squares.
#[derive(Default)]
pub(super) struct WeightedSearch {
    /// The anchor that is first in the buffers.
    origin: Tile,
    /// The buffers' width and height in squares.
    squares_size: (usize, usize),
    squares: Vec<SquareState>,
    read_squares: Vec<usize>,
    /// How many tiles have been read since the buffers were made.
    tiles_read: usize,
    prices: Vec<Price>,
    /// The cost of the cheapest way so far. It is 0 for a closed tile, so that no way to one is ever better.
    costs: Vec<u64>,
    queue: Buckets<Queued>,
    start: Tile,
    /// The cost of the cheapest way to an accepted anchor so far, and that anchor.
    best: Option<(u64, Tile)>,
    /// Falls by 1 for each calm tile that is expanded, and rises by [`CALM_TO_OTHER`] for each other one.
    unrest: i64,
}

impl WeightedSearch {
    /// `start` is open, and lies in `area`.
    pub fn begin(&mut self, footing: &Footing, area: Area, start: Tile, aim: &impl Aim, steps: &mut u64) {
        self.read_squares.drain(..).for_each(|square| self.squares[square] = SquareState::Unread);
        let in_squares = |side: i32| (side as usize).div_ceil(SQUARE) + 2;
        self.squares_size = (in_squares(area.size.x), in_squares(area.size.y));
        let squares = self.squares_size.0 * self.squares_size.1;
        if self.squares.len() < squares || self.tiles_read.min(self.costs.len()) > KEPT_TILES_MAX {
            // Zeroed memory costs nothing until it is touched.
            let tiles = squares * SQUARE * SQUARE;
            (self.prices, self.costs, self.tiles_read) = (vec![0; tiles], vec![0; tiles], 0);
            self.squares = vec![SquareState::Unread; squares];
        }
        (self.origin, self.start, self.best, self.unrest) = (area.corner.offset(-(SQUARE as i32)), start, None, 0);
        let Tile { x, y } = start.minus(self.origin);
        self.surround(footing, x as usize / SQUARE, y as usize / SQUARE, steps);
        let (index, rate) = (self.index(start), 2 * u64::from(footing.least));
        self.costs[index] = 0;
        let estimate = rate * aim.length_left(start);
        self.queue.reset(rate * STRAIGHT / 2, estimate);
        self.queue.push(estimate, Queued { cost: 0, x: x as u16, y: y as u16, heading: NO_HEADING });
    }

    /// Whether the price has seldom changed in what the search has covered so far.
    pub fn are_costs_rare(&self) -> bool {
        self.unrest <= 0
    }

    fn stride(&self) -> usize {
        self.squares_size.0 * SQUARE
    }

    fn index(&self, anchor: Tile) -> usize {
        let Tile { x, y } = anchor.minus(self.origin);
        y as usize * self.stride() + x as usize
    }

    /// Reads whatever is unread of a square and its neighbours.
    #[inline(never)]
    fn surround(&mut self, footing: &Footing, column: usize, row: usize, steps: &mut u64) {
        let (across, down) = self.squares_size;
        for row in row - 1..row + 2 {
            for column in column - 1..column + 2 {
                let square = row * across + column;
                if self.squares[square] != SquareState::Unread {
                    continue;
                }
                self.squares[square] = SquareState::Read;
                self.read_squares.push(square);
                self.tiles_read += SQUARE * SQUARE;
                let first = self.origin.plus(Tile { x: (column * SQUARE) as i32, y: (row * SQUARE) as i32 });
                let is_border = column == 0 || row == 0 || column == across - 1 || row == down - 1;
                let prices = if is_border { [[CLOSED; SQUARE]; SQUARE] } else { footing.read_square(first, steps) };
                let (first, stride) = (self.index(first), self.stride());
                for (line, prices) in prices.iter().enumerate() {
                    let costs = prices.map(|price| if price == CLOSED { 0 } else { UNREACHED });
                    self.prices[first + line * stride..][..SQUARE].copy_from_slice(prices);
                    self.costs[first + line * stride..][..SQUARE].copy_from_slice(&costs);
                }
            }
        }
        self.squares[row * across + column] = SquareState::Surrounded;
    }

    /// Goes on until it has the accepted anchor that is cheapest to reach. After it has given up, which it does once
    /// it has taken more than `steps_max`, it can be run further.
    pub fn run(
        &mut self,
        footing: &Footing,
        aim: &mut impl Aim,
        steps_max: u64,
        steps: &mut u64,
    ) -> Result<Tile, NoPath> {
        let (stride, rate, mut taken) = (self.stride(), 2 * u64::from(footing.least), 0);
        let offsets = HEADINGS.map(|step| step.y as isize * stride as isize + step.x as isize);
        let mut limit = self.best.map_or(COST_MAX, |(cost, _)| cost);
        let outcome = loop {
            if taken > steps_max {
                break Err(NoPath::GaveUp);
            }
            let Some(queued) = self.queue.pop_below(limit) else {
                break self.best.map(|(_, anchor)| anchor).ok_or(NoPath::Unreachable);
            };
            let (x, y) = (usize::from(queued.x), usize::from(queued.y));
            let (index, anchor) = (y * stride + x, self.origin.plus(Tile { x: x as i32, y: y as i32 }));
            let cost = self.costs[index];
            if cost as u32 != queued.cost {
                continue;
            }
            let length_left = aim.length_left(anchor);
            if cost + rate * length_left >= limit {
                continue;
            }
            taken += STEPS_PER_EXPANSION;
            if self.squares[y / SQUARE * self.squares_size.0 + x / SQUARE] != SquareState::Surrounded {
                self.surround(footing, x / SQUARE, y / SQUARE, &mut taken);
            }
            aim.visit(anchor);
            if length_left == 0 && aim.accepts(anchor, &mut taken) {
                (self.best, limit) = (Some((cost, anchor)), cost);
                continue;
            }
            // A run must not pass over an anchor that the aim accepts.
            let run_max = if length_left >= RUN_MAX as u64 * STRAIGHT { RUN_MAX } else { 1 };
            let Self { prices, costs, queue, .. } = self;
            let mut expansion =
                Expansion { prices, costs, queue, aim, offsets: &offsets, rate, queued, anchor, index, cost };
            self.unrest += if expansion.expand(stride, run_max) { -1 } else { CALM_TO_OTHER };
        };
        *steps += taken;
        outcome
    }

    /// Appends the anchors at which the cheapest way that was found to `end` turns, from `end` back to the start.
    pub fn trace(&self, end: Tile, turns: &mut Vec<Tile>, steps: &mut u64) {
        let (mut anchor, mut last_heading) = (end, usize::from(NO_HEADING));
        while anchor != self.start {
            let index = self.index(anchor);
            let (prices, costs) =
                (around(&self.prices, index, self.stride()), around(&self.costs, index, self.stride()));
            let (own, mut best) = (u64::from(self.prices[index]), (UNREACHED, 0));
            for heading in set_bits(legal_moves(&prices).into()).map(|heading| heading as usize) {
                let cost = costs[heading].saturating_add((own + u64::from(prices[heading])) * length_of(heading));
                if cost < best.0 || cost == best.0 && heading == last_heading {
                    best = (cost, heading);
                }
            }
            if best.1 != last_heading {
                turns.push(anchor);
            }
            (anchor, last_heading) = (anchor.plus(HEADINGS[best.1]), best.1);
            *steps += 2;
        }
        turns.push(anchor);
    }
}

/// The moves out of one tile.
struct Expansion<'a, A> {
    prices: &'a [Price],
    costs: &'a mut [u64],
    queue: &'a mut Buckets<Queued>,
    aim: &'a mut A,
    /// What a move in each heading adds to an index.
    offsets: &'a [isize; 8],
    /// The least cost of a unit of length.
    rate: u64,
    queued: Queued,
    anchor: Tile,
    index: usize,
    cost: u64,
}

impl<A: Aim> Expansion<'_, A> {
    /// Returns whether the tile is calm.
    #[inline(always)]
    fn expand(&mut self, stride: usize, run_max: i32) -> bool {
        let (own, prices) = (self.prices[self.index], around(self.prices, self.index, stride));
        let is_calm = prices.iter().fold(true, |is_calm, &price| is_calm & is_like(price, own));
        let heading = usize::from(self.queued.heading) % 8;
        let turned = |by: usize| prices[(heading + by) % 8];
        if !is_calm || self.queued.heading == NO_HEADING {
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
        let (x, y) = (i32::from(self.queued.x) + by.x, i32::from(self.queued.y) + by.y);
        let estimate = cost + self.rate * self.aim.length_left(self.anchor.plus(by));
        self.queue.push(estimate, Queued { cost: cost as u32, x: x as u16, y: y as u16, heading: heading as u8 });
    }
}

/// Whether a neighbour leaves a tile of the price `own` calm.
#[inline(always)]
fn is_like(neighbour: Price, own: Price) -> bool {
    (neighbour == own) | (neighbour == CLOSED)
}

/// The values of a tile's neighbours, in the order of [`HEADINGS`].
#[inline(always)]
fn around<T: Copy>(values: &[T], index: usize, stride: usize) -> [T; 8] {
    let row = |middle: usize| &values[middle - 1..middle + 2];
    let (above, own, below) = (row(index - stride), row(index), row(index + stride));
    [own[2], below[2], below[1], below[0], own[0], above[0], above[1], above[2]]
}

/// The set of headings in which a move neither enters a closed tile nor cuts the corner of one.
#[inline(always)]
fn legal_moves(prices: &[Price; 8]) -> u8 {
    const STRAIGHT_HEADINGS: u8 = 0b0101_0101;
    let open = (0..8).fold(0u8, |open, heading| open | u8::from(prices[heading] != CLOSED) << heading);
    open & (STRAIGHT_HEADINGS | open.rotate_left(1) & open.rotate_right(1))
}

#[inline(always)]
fn length_of(heading: usize) -> u64 {
    if heading.is_multiple_of(2) { STRAIGHT } else { DIAGONAL }
}
