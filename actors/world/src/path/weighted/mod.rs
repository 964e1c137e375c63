//! A* over tiles of different costs.
//!
//! A move costs its length times the mean price of its two tiles. A search begins with `pruned` expansions, which are
//! the faster where the price seldom changes. If it changes often, the search goes on with `batched` ones.
//!
//! The queue orders tiles only roughly, so a tile is expanded again if a cheaper way to it turns up, and the search
//! goes on until nothing that is queued could beat the best path. Prices are read from the terrain as a search comes
//! near them, and are kept until a search has another terrain or another mover. Nothing is prepared in advance.

mod batched;
mod pruned;

use self::batched::{BATCH_MAX, Batch};
use self::pruned::Expansion;
use super::buckets::Buckets;
use super::footing::{Footing, PriceList, SQUARE};
use super::{HEADINGS, NoPath};
use crate::grid::set_bits;
use crate::point::Tile;
use crate::terrain::{Area, CLOSED, PLAIN, Price};

/// The lengths of the two kinds of move. Their ratio is within 1e-7 of the square root of 2.
pub(super) const STRAIGHT: u64 = 2378;
pub(super) const DIAGONAL: u64 = 3363;

/// A run reads one tile further than this, and every tile within [`SQUARE`] of a run's start has been read.
const RUN_MAX: i32 = SQUARE as i32 - 1;
/// Costs count as rare while the search has expanded this many calm tiles for each other one.
const CALM_TO_OTHER: i64 = 8;
/// The heading of the start, from which every move is tried.
const NO_HEADING: u8 = 8;
/// The search turns to batches once it has expanded this many more tiles that are not calm than calm ones. It turns
/// sooner if some tiles are cheaper than plain ones, since its estimate is then weak, and it has to flood the map.
const UNREST_MAX: u64 = 400;
const FLOODING_UNREST_MAX: u64 = 12;
const UNREACHED: u64 = u64::MAX;
/// The search does not go past this cost, so that no sum overflows.
const COST_MAX: u64 = 1 << 62;
/// Buffers for more tiles than this are given back once searches have read as many.
const KEPT_TILES_MAX: usize = 1 << 22;

const STEPS_PER_PRUNED_EXPANSION: u64 = 6;
const STEPS_PER_BATCHED_EXPANSION: u64 = 2;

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

/// A tile's row and column in the buffers, in the high and the low half of a word.
#[derive(Clone, Copy, Default)]
struct Spot(u32);

impl Spot {
    #[inline(always)]
    fn column_and_row(self) -> (usize, usize) {
        ((self.0 & 0xffff) as usize, (self.0 >> 16) as usize)
    }

    #[inline(always)]
    fn plus(self, by: Tile) -> Self {
        Self(self.0.wrapping_add_signed((by.y << 16) + by.x))
    }

    #[inline(always)]
    fn index(self, stride: usize) -> usize {
        let (column, row) = self.column_and_row();
        row * stride + column
    }

    #[inline(always)]
    fn anchor(self, origin: Tile) -> Tile {
        let (column, row) = self.column_and_row();
        origin.plus(Tile { x: column as i32, y: row as i32 })
    }
}

/// A tile in the queue: from the highest bits down its spot, the heading in which it was reached, and the low bits of its
/// cost. If those have changed, the tile has been queued again.
#[derive(Clone, Copy)]
struct Queued(u64);

impl Queued {
    const COST_BITS: u64 = (1 << 28) - 1;

    #[inline(always)]
    fn new(spot: Spot, heading: u8, cost: u64) -> Self {
        Self(u64::from(spot.0) << 32 | u64::from(heading) << 28 | cost & Self::COST_BITS)
    }

    #[inline(always)]
    fn spot(self) -> Spot {
        Spot((self.0 >> 32) as u32)
    }

    #[inline(always)]
    fn heading(self) -> u8 {
        (self.0 >> 28) as u8 & 15
    }

    #[inline(always)]
    fn has_cost(self, cost: u64) -> bool {
        (self.0 ^ cost) & Self::COST_BITS == 0
    }
}

#[derive(Clone, Copy, Default)]
struct SquareState {
    is_read: bool,
    /// The four squares that meet at its top-left corner have been read.
    is_corner_read: bool,
    /// So have its eight neighbours.
    is_surrounded: bool,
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
    /// Whose prices the buffers hold, and in which squares. Such a square is not read again, but is charged as if it were.
    price_list: Option<PriceList>,
    priced_squares: Vec<usize>,
    /// For each square, the steps that reading it took, or 0 if it is not priced.
    reading_steps: Vec<u16>,
    /// How many tiles have been read since the buffers were made.
    tiles_read: usize,
    prices: Vec<Price>,
    /// The cost of the cheapest way so far. It is 0 for a closed tile, so that no way to one is ever better.
    costs: Vec<u64>,
    /// Its items are [`Queued`].
    queue: Buckets,
    batch: Box<Batch>,
    start: Tile,
    /// The cost of the cheapest way to an accepted anchor so far, and that anchor.
    best: Option<(u64, Tile)>,
    /// Falls by 1 for each calm tile that is expanded, and rises by [`CALM_TO_OTHER`] for each other one.
    unrest: i64,
    /// The same with a weight of 1, and never below 0. See [`UNREST_MAX`].
    recent_unrest: u64,
    is_batching: bool,
}

impl WeightedSearch {
    /// `start` is open, and lies in `area`.
    pub fn begin(&mut self, footing: &Footing, area: Area, start: Tile, aim: &impl Aim, steps: &mut u64) {
        self.read_squares.drain(..).for_each(|square| self.squares[square] = SquareState::default());
        let in_squares = |side: i32| (side as usize).div_ceil(SQUARE) + 2;
        let layout = (area.corner.offset(-(SQUARE as i32)), (in_squares(area.size.x), in_squares(area.size.y)));
        let is_priced = self.price_list.as_ref().is_some_and(|list| footing.has_price_list(list));
        if !is_priced || layout != (self.origin, self.squares_size) {
            self.priced_squares.drain(..).for_each(|square| self.reading_steps[square] = 0);
            ((self.origin, self.squares_size), self.price_list) = (layout, footing.price_list());
        }
        let squares = self.squares_size.0 * self.squares_size.1;
        if self.squares.len() < squares || self.tiles_read.min(self.costs.len()) > KEPT_TILES_MAX {
            // Zeroed memory costs nothing until it is touched.
            let tiles = squares * SQUARE * SQUARE;
            (self.prices, self.costs, self.tiles_read) = (vec![0; tiles], vec![0; tiles], 0);
            (self.squares, self.reading_steps) = (vec![SquareState::default(); squares], vec![0; squares]);
            self.priced_squares.clear();
        }
        (self.start, self.best, self.unrest) = (start, None, 0);
        let Tile { x, y } = start.minus(self.origin);
        let spot = Spot::default().plus(Tile { x, y });
        (self.recent_unrest, self.is_batching) = (0, false);
        self.read_around(footing, spot, steps);
        let (index, rate) = (self.index(start), 2 * u64::from(footing.least));
        self.costs[index] = 0;
        let estimate = rate * aim.length_left(start);
        self.queue.reset(rate * STRAIGHT, estimate);
        self.queue.push(estimate, Queued::new(spot, NO_HEADING, 0).0);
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

    /// Makes sure that the tiles within half a square of that one have been read.
    #[inline(always)]
    fn read_around(&mut self, footing: &Footing, spot: Spot, steps: &mut u64) {
        let (column, row) = spot.column_and_row();
        let (column, row) = ((column + SQUARE / 2) / SQUARE, (row + SQUARE / 2) / SQUARE);
        if !self.squares[row * self.squares_size.0 + column].is_corner_read {
            self.read_corner(footing, column, row, steps);
        }
    }

    /// Makes sure that the tile's square and its eight neighbours have been read.
    #[inline(always)]
    fn read_far_around(&mut self, footing: &Footing, spot: Spot, steps: &mut u64) {
        let (column, row) = spot.column_and_row();
        let (column, row) = (column / SQUARE, row / SQUARE);
        if !std::mem::replace(&mut self.squares[row * self.squares_size.0 + column].is_surrounded, true) {
            for (column, row) in [(column, row), (column + 1, row), (column, row + 1), (column + 1, row + 1)] {
                self.read_corner(footing, column, row, steps);
            }
        }
    }

    /// Reads whatever is unread of the four squares that meet at a square's top-left corner.
    #[inline(never)]
    fn read_corner(&mut self, footing: &Footing, column: usize, row: usize, steps: &mut u64) {
        let (across, down) = self.squares_size;
        self.squares[row * across + column].is_corner_read = true;
        for (column, row) in [(column - 1, row - 1), (column, row - 1), (column - 1, row), (column, row)] {
            let square = row * across + column;
            if std::mem::replace(&mut self.squares[square].is_read, true) {
                continue;
            }
            self.read_squares.push(square);
            self.tiles_read += SQUARE * SQUARE;
            let first = self.origin.plus(Tile { x: (column * SQUARE) as i32, y: (row * SQUARE) as i32 });
            let (index, stride) = (self.index(first), self.stride());
            if self.reading_steps[square] == 0 {
                let (is_border, mut taken) = (column == 0 || row == 0 || column == across - 1 || row == down - 1, 1);
                let prices =
                    if is_border { [[CLOSED; SQUARE]; SQUARE] } else { footing.read_square(first, &mut taken) };
                for (line, prices) in prices.iter().enumerate() {
                    self.prices[index + line * stride..][..SQUARE].copy_from_slice(prices);
                }
                self.reading_steps[square] = taken as u16;
                self.priced_squares.push(square);
            }
            *steps += u64::from(self.reading_steps[square]);
            for index in (0..SQUARE).map(|line| index + line * stride) {
                let (costs, prices) = (&mut self.costs[index..][..SQUARE], &self.prices[index..][..SQUARE]);
                costs
                    .iter_mut()
                    .zip(prices)
                    .for_each(|(cost, &price)| *cost = if price == CLOSED { 0 } else { UNREACHED });
            }
        }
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
        let mut taken = 0;
        let is_over = self.run_pruned(footing, aim, steps_max, &mut taken)
            || taken <= steps_max && self.run_batched(footing, aim, steps_max, &mut taken);
        *steps += taken;
        if is_over { self.best.map(|(_, anchor)| anchor).ok_or(NoPath::Unreachable) } else { Err(NoPath::GaveUp) }
    }

    fn limit(&self) -> u64 {
        self.best.map_or(COST_MAX, |(cost, _)| cost)
    }

    /// Returns whether the search is over. It stops early if it is out of steps, or if pruning does not pay.
    fn run_pruned(&mut self, footing: &Footing, aim: &mut impl Aim, steps_max: u64, steps: &mut u64) -> bool {
        let (stride, rate, mut limit) = (self.stride(), 2 * u64::from(footing.least), self.limit());
        let offsets = HEADINGS.map(|step| step.y as isize * stride as isize + step.x as isize);
        let unrest_max = if footing.least < PLAIN { FLOODING_UNREST_MAX } else { UNREST_MAX };
        while *steps <= steps_max && self.recent_unrest < unrest_max {
            let Some(queued) = self.queue.pop_one_below(limit).map(Queued) else { return true };
            let (index, anchor) = (queued.spot().index(stride), queued.spot().anchor(self.origin));
            let (cost, length_left) = (self.costs[index], aim.length_left(anchor));
            if !queued.has_cost(cost) || cost + rate * length_left >= limit {
                continue;
            }
            *steps += STEPS_PER_PRUNED_EXPANSION;
            self.read_far_around(footing, queued.spot(), steps);
            aim.visit(anchor);
            if length_left == 0 && aim.accepts(anchor, steps) {
                (self.best, limit) = (Some((cost, anchor)), cost);
                continue;
            }
            // A run must not pass over an anchor that the aim accepts.
            let run_max = if length_left >= RUN_MAX as u64 * STRAIGHT { RUN_MAX } else { 1 };
            let Self { prices, costs, queue, .. } = self;
            let mut expansion =
                Expansion { prices, costs, queue, aim, offsets: &offsets, rate, queued, anchor, index, cost };
            if expansion.expand(stride, run_max) {
                (self.unrest, self.recent_unrest) = (self.unrest - 1, self.recent_unrest.saturating_sub(1));
            } else {
                (self.unrest, self.recent_unrest) = (self.unrest + CALM_TO_OTHER, self.recent_unrest + 1);
            }
        }
        false
    }

    /// Returns whether the search is over. It stops early if it is out of steps.
    fn run_batched(&mut self, footing: &Footing, aim: &mut impl Aim, steps_max: u64, steps: &mut u64) -> bool {
        let (stride, rate, origin, mut limit) =
            (self.stride(), 2 * u64::from(footing.least), self.origin, self.limit());
        if !std::mem::replace(&mut self.is_batching, true) {
            // Pruned expansions show a tile to the aim as it leaves the queue, and batched ones as it enters.
            for queued in self.queue.items().map(Queued) {
                let (cost, anchor) = (self.costs[queued.spot().index(stride)], queued.spot().anchor(origin));
                aim.visit(anchor);
                if cost < limit && aim.length_left(anchor) == 0 && aim.accepts(anchor, steps) {
                    (self.best, limit) = (Some((cost, anchor)), cost);
                }
            }
        }
        while *steps <= steps_max {
            let Some(items) = self.queue.pop_below(limit, BATCH_MAX) else { return true };
            let (costs, is_any_found) = (&self.costs[..], self.best.is_some());
            let count = self.batch.fill(items.map(Queued).map(|queued| {
                let (spot, cost) = (queued.spot(), costs[queued.spot().index(stride)]);
                let may_win = !is_any_found || cost + rate * aim.length_left(spot.anchor(origin)) < limit;
                (spot, queued.has_cost(cost) & may_win)
            }));
            *steps += STEPS_PER_BATCHED_EXPANSION * count as u64;
            (0..count).for_each(|place| self.read_around(footing, self.batch.spot(place), steps));
            for (spot, cost) in self.batch.expand(&self.prices, &mut self.costs, stride) {
                let anchor = spot.anchor(origin);
                let length_left = aim.length_left(anchor);
                let estimate = cost + rate * length_left;
                if estimate >= limit {
                    continue;
                }
                aim.visit(anchor);
                if length_left == 0 && aim.accepts(anchor, steps) {
                    (self.best, limit) = (Some((cost, anchor)), cost);
                } else {
                    self.queue.push(estimate, Queued::new(spot, NO_HEADING, cost).0);
                }
            }
        }
        false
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
