//! Finds the figures near a point. It is built anew for each step.

use std::hint::select_unpredictable;

use greenroom_kernel::prefetch_item;

use super::figure::{Manner, Role, Track};
use crate::grid::set_bits;
use crate::parallel::{parts_for, run_on_threads};
use crate::point::Point;

/// A search ends once it has found this many figures, or has tested this many figures and rows in one layer.
const FOUND_MAX: usize = 256;
const TESTED_MAX: usize = 16_384;
/// The same for a brief search.
const BRIEF_FOUND_MAX: usize = 64;
const BRIEF_TESTED_MAX: usize = 384;
/// Positions are rounded to units, of which a tile has 2 to this power.
const UNIT_BITS: u32 = 10;
const UNITS_PER_TILE: f32 = (1 << UNIT_BITS) as f32;
/// Each layer holds the figures up to this radius, in cells whose width is 2 to this power, in units.
const LAYERS: [(f32, u32); 5] = [(1.0 / 32.0, 5), (1.0 / 8.0, 7), (0.5, 9), (2.0, 11), (f32::INFINITY, 14)];
/// A cell is 2 to this power times as high as it is wide. Each row costs a search as much as several figures do.
const TALL_BITS: u32 = 2;
const QUARTERS: usize = 1 << TALL_BITS;
/// A stripe has at most so many buckets, so that it is sorted within the CPU's cache.
const STRIPE_BUCKETS_MAX: usize = 1 << 14;

/// Figures of very different sizes are in different layers, so that one giant does not widen every search.
///
/// A layer's table is split into **stripes** of consecutive buckets. Threads first deal their shares of the figures out
/// to the stripes, and then sort a stripe each. They deal each of a cell's square **quarters** out separately. A quarter
/// seldom has two figures, so that leaves little to sort.
#[derive(Default)]
pub(super) struct Grid {
    layers: [Layer; LAYERS.len()],
    /// A bit for each layer that has figures.
    filled: u64,
    deals: Vec<Deal>,
}

/// A table of buckets, in which the cells of a row are next to each other. The table wraps round, so cells that are far
/// apart can share a bucket.
#[derive(Default)]
struct Layer {
    radius_max: f32,
    cell_bits: u32,
    /// The number of buckets from a cell to the one below it.
    row_length: usize,
    /// Where each bucket begins in `spots`, and then where the last one ends.
    starts: Vec<u32>,
    spots: Vec<Spot>,
}

/// One thread's share of the figures, by layer, stripe and quarter. It is aligned so that threads share no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Deal {
    radius_max: [f32; LAYERS.len()],
    stripes: [Vec<[Vec<Spot>; QUARTERS]>; LAYERS.len()],
}

/// A stripe of a layer, which is about to be sorted.
struct Stripe<'a> {
    /// In the order of the quarters.
    unsorted: Vec<&'a [Spot]>,
    /// The stripe's parts of the layer's two lists, and where its part of `spots` begins.
    starts: &'a mut [u32],
    spots: &'a mut [Spot],
    first_spot: usize,
}

/// The low bits of a figure's position in units, its index, and the number of its quarter within the stripe.
#[derive(Clone, Copy, Default)]
struct Spot {
    x: i32,
    y: i32,
    figure: u32,
    quarter: u32,
}

impl Spot {
    /// The number of its bucket within the stripe.
    #[inline(always)]
    fn bucket(&self) -> usize {
        self.quarter as usize / QUARTERS
    }
}

/// The figures that a search has found.
pub(super) struct FoundList {
    items: [u32; FOUND_MAX],
    len: usize,
    /// Whether searches go on to the higher limits.
    pub is_thorough: bool,
    /// Searches add the figures and rows that they test.
    pub work: usize,
}

impl Default for FoundList {
    fn default() -> Self {
        Self { items: [0; FOUND_MAX], len: 0, is_thorough: false, work: 0 }
    }
}

impl FoundList {
    #[inline(always)]
    pub fn as_slice(&self) -> &[u32] {
        &self.items[..self.len]
    }

    /// `keep` is given each place in the list in turn.
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        for place in 0..std::mem::take(&mut self.len) {
            self.items[self.len] = self.items[place];
            self.len += usize::from(keep(place));
        }
    }
}

/// Rounded, and offset so as to be positive. Between 2^52 and 2^53, the low bits of an `f64` count whole numbers.
#[inline(always)]
fn units(at: Point) -> (i64, i64) {
    let units = |tiles: f64| (tiles * f64::from(UNITS_PER_TILE) + (3u64 << 51) as f64).to_bits() as i64;
    (units(at.x), units(at.y))
}

impl Grid {
    /// `figures` are indexes into the two lists, and about `present` of those figures are not absent.
    pub fn build(&mut self, figures: &[u32], present: usize, tracks: &[Track], manners: &[Manner], threads: usize) {
        let (buckets, threads) = ((2 * present).next_power_of_two().max(64), parts_for(figures.len(), threads));
        let (row_length, stripe_buckets) = ((buckets << TALL_BITS).isqrt() | 1, buckets.min(STRIPE_BUCKETS_MAX));
        let shares = figures.chunks(figures.len().div_ceil(threads).max(1));
        self.deals.resize_with(shares.len(), Deal::default);
        run_on_threads(threads, shares.zip(&mut self.deals).collect(), |(figures, deal)| {
            deal.fill(figures, tracks, buckets, row_length);
        });
        let mut stripes = Vec::new();
        self.filled = 0;
        for (number, layer) in self.layers.iter_mut().enumerate() {
            let dealt = || self.deals.iter().map(|deal| &deal.stripes[number]);
            let count = dealt().flatten().flatten().map(Vec::len).sum();
            layer.spots.resize(count, Spot::default());
            if count == 0 {
                continue;
            }
            self.filled |= 1 << number;
            layer.radius_max = self.deals.iter().map(|deal| deal.radius_max[number]).fold(0.0, f32::max);
            (layer.cell_bits, layer.row_length) = (LAYERS[number].1, row_length);
            layer.starts.resize(buckets + 1, 0);
            layer.starts[buckets] = count as u32;
            let mut rest = &mut layer.spots[..];
            for (stripe, starts) in layer.starts.chunks_exact_mut(stripe_buckets).enumerate() {
                let quarter = |quarter: usize| dealt().map(move |stripes| &stripes[stripe][quarter][..]);
                let unsorted: Vec<_> = (0..QUARTERS).flat_map(quarter).collect();
                let (first_spot, length) = (count - rest.len(), unsorted.iter().map(|spots| spots.len()).sum());
                let spots = rest.split_off_mut(..length).unwrap_or_default();
                stripes.push(Stripe { unsorted, starts, spots, first_spot });
            }
        }
        run_on_threads(threads, stripes, |stripe| stripe.sort(manners));
    }

    /// Finds the figures but `own` within `range` of a point, and maybe some that are a little further. `range` is
    /// given the greatest radius that a figure may have. Returns false if there were too many to find them all.
    #[inline(always)]
    pub fn find(&self, own: u32, centre: Point, range: impl Fn(f32) -> f32, found: &mut FoundList) -> bool {
        found.len = 0;
        let centre = units(centre);
        for layer in set_bits(self.filled).map(|number| &self.layers[number as usize]) {
            if !layer.find(own, centre, (range(layer.radius_max) * UNITS_PER_TILE) as u32 + 3, found) {
                return false;
            }
        }
        true
    }

    /// The first of two stages of prefetching for a search round that point.
    #[inline(always)]
    pub fn prefetch_buckets(&self, centre: Point) {
        self.for_buckets_near(centre, |layer, bucket| prefetch_item(&layer.starts, bucket));
    }

    /// The second stage, which reads what the first has fetched.
    #[inline(always)]
    pub fn prefetch_spots(&self, centre: Point) {
        self.for_buckets_near(centre, |layer, bucket| {
            let start = layer.starts[bucket] as usize;
            [0, 4].into_iter().for_each(|offset| prefetch_item(&layer.spots, start + offset));
        });
    }

    /// Visits the buckets of the point's cell, and of the cells above and below it.
    #[inline(always)]
    fn for_buckets_near(&self, centre: Point, visit: impl Fn(&Layer, usize)) {
        let (x, y) = units(centre);
        for layer in set_bits(self.filled).map(|number| &self.layers[number as usize]) {
            let above = ((y >> (layer.cell_bits + TALL_BITS)) as usize - 1).wrapping_mul(layer.row_length);
            for row in 0..3 {
                let bucket = above.wrapping_add(row * layer.row_length + (x >> layer.cell_bits) as usize);
                visit(layer, bucket & (layer.starts.len() - 2));
            }
        }
    }
}

impl Deal {
    fn fill(&mut self, figures: &[u32], tracks: &[Track], buckets: usize, row_length: usize) {
        self.radius_max = Default::default();
        for stripes in &mut self.stripes {
            stripes.resize_with(buckets.div_ceil(STRIPE_BUCKETS_MAX), Default::default);
            for spots in stripes.iter_mut().flatten() {
                // A pile that has passed through every stripe must not leave each with room for all figures.
                spots.shrink_to(if spots.capacity() > 4 * spots.len() + 1024 { 2 * spots.len() } else { usize::MAX });
                spots.clear();
            }
        }
        let is_present = |(_, track): &(u32, &Track)| track.role != Role::Absent;
        let mut present = figures.iter().map(|&figure| (figure, &tracks[figure as usize])).filter(is_present);
        let mut next = present.next();
        while let Some((_, &Track { radius, .. })) = next {
            let layer = LAYERS.iter().filter(|(radius_max, _)| radius > *radius_max).count();
            self.radius_max[layer] = self.radius_max[layer].max(radius);
            let (lists, cell_bits) = (self.stripes[layer].as_flattened_mut(), LAYERS[layer].1);
            // Most figures have the radius of the one before.
            while let Some((figure, track)) = next.filter(|(_, track)| track.radius.to_bits() == radius.to_bits()) {
                let (x, y) = units(track.at);
                let (column, line) = ((x >> cell_bits) as usize, (y >> cell_bits) as usize);
                let bucket = ((line >> TALL_BITS).wrapping_mul(row_length) + column) & (buckets - 1);
                let (stripe, quarter) = (bucket / STRIPE_BUCKETS_MAX, line % QUARTERS);
                let number = (bucket % STRIPE_BUCKETS_MAX * QUARTERS + quarter) as u32;
                lists[stripe * QUARTERS + quarter].push(Spot { x: x as i32, y: y as i32, figure, quarter: number });
                next = present.next();
            }
        }
    }
}

impl Stripe<'_> {
    /// A counting sort. The order within a bucket follows from positions and ids, and not from the figures' order.
    fn sort(self, manners: &[Manner]) {
        let Self { unsorted, starts, spots, first_spot } = self;
        starts.fill(0);
        unsorted.iter().copied().flatten().for_each(|spot| starts[spot.bucket()] += 1);
        let mut sum = first_spot as u32;
        for start in starts.iter_mut() {
            sum += *start;
            *start = sum;
        }
        unsorted.iter().copied().flatten().for_each(|&spot| {
            let start = &mut starts[spot.bucket()];
            *start -= 1;
            spots[*start as usize - first_spot] = spot;
        });
        let mut sorted = 0;
        while let Some(offset) = spots[sorted..].array_windows().position(|[one, next]| one.quarter == next.quarter) {
            let (first, quarter) = (sorted + offset, spots[sorted + offset].quarter);
            sorted = first + spots[first..].iter().take_while(|spot| spot.quarter == quarter).count();
            spots[first..sorted].sort_unstable_by_key(|spot| (spot.x, spot.y, manners[spot.figure as usize].actor));
        }
    }
}

/// The spots of up to three rows of cells, as one list. A loop for each row would cost more, since the CPU cannot guess
/// where a loop ends.
struct Rows {
    /// What takes a place in the list to a spot, for each row; and the places at which the later two rows begin.
    offsets: [usize; 3],
    seams: [usize; 2],
    len: usize,
}

impl Rows {
    #[inline(always)]
    fn spot(&self, place: usize) -> usize {
        let later = select_unpredictable(place < self.seams[1], self.offsets[1], self.offsets[2]);
        place.wrapping_add(select_unpredictable(place < self.seams[0], self.offsets[0], later))
    }
}

impl Layer {
    /// The rows that begin with the bucket `first`, unless there are more than three or they go past the table's end.
    #[inline(always)]
    fn three_rows(&self, first: usize, width: usize, height: usize) -> Option<Rows> {
        let starts = self.starts.get(first..=first + 2 * self.row_length + width).filter(|_| height <= 3)?;
        let row = |number: usize| {
            let start = number * self.row_length;
            (starts[start] as usize, (starts[start + width] - starts[start]) as usize * usize::from(number < height))
        };
        let [(top, above), (middle, between), (bottom, below)] = [row(0), row(1), row(2)];
        let offsets = [top, middle.wrapping_sub(above), bottom.wrapping_sub(above + between)];
        Some(Rows { offsets, seams: [above, above + between], len: above + between + below })
    }

    /// `centre` and `range` are in units.
    #[inline(never)]
    fn find(&self, own: u32, (x, y): (i64, i64), range: u32, found: &mut FoundList) -> bool {
        let (reach, buckets) = (i64::from(range), self.starts.len() - 1);
        let column = |units: i64| (units >> self.cell_bits) as usize;
        let (left, top) = (column(x - reach), column(y - reach) >> TALL_BITS);
        let (mut width, mut height) = (column(x + reach) - left + 1, (column(y + reach) >> TALL_BITS) - top + 1);
        if width > self.row_length || height * self.row_length > buckets {
            // The rows would overlap, so each bucket is visited once.
            (width, height) = (buckets.min(width + (height - 1) * self.row_length), 1);
        }
        let (found_max, tested_max) =
            if found.is_thorough { (FOUND_MAX, TESTED_MAX) } else { (BRIEF_FOUND_MAX, BRIEF_TESTED_MAX) };
        let (mut len, mut tested, mut first) = (found.len, 0, top.wrapping_mul(self.row_length) + left);
        let is_in_range = |spot: &Spot| {
            let squared = |one: i32, other: i64| i64::from(one.wrapping_sub(other as i32)).pow(2) as u64;
            (squared(spot.x, x) + squared(spot.y, y) <= u64::from(range).pow(2)) & (spot.figure != own)
        };
        if let Some(rows) = self.three_rows(first & (buckets - 1), width, height)
            && rows.len <= found_max.saturating_sub(len)
        {
            for spot in (0..rows.len).map(|place| &self.spots[rows.spot(place)]) {
                found.items[len % FOUND_MAX] = spot.figure;
                len += usize::from(is_in_range(spot));
            }
            (found.len, found.work) = (len, found.work + rows.len + height);
            return true;
        }
        // The buckets that are left of a row that goes past the table's end.
        let mut wrapped = 0;
        let is_complete = 'rows: loop {
            let (start, end) = if wrapped > 0 {
                (0, wrapped)
            } else if height > 0 {
                let start = first & (buckets - 1);
                (first, height) = (first + self.row_length, height - 1);
                (start, start + width)
            } else {
                break true;
            };
            wrapped = end.saturating_sub(buckets);
            let spots = &self.spots[self.starts[start] as usize..self.starts[end - wrapped] as usize];
            for spot in &spots[..spots.len().min(tested_max - tested)] {
                if len >= found_max {
                    tested += spots.element_offset(spot).unwrap_or(0);
                    break 'rows false;
                }
                found.items[len % FOUND_MAX] = spot.figure;
                len += usize::from(is_in_range(spot));
            }
            tested += spots.len() + 1;
            if tested > tested_max {
                break false;
            }
        };
        (found.len, found.work) = (len, found.work + tested.min(tested_max));
        is_complete
    }
}

#[cfg(test)]
mod tests {
    use greenroom_kernel::Random;

    use super::*;
    use crate::crowd::Vector;

    #[test]
    fn a_search_finds_each_figure_in_range_once() {
        for seed in 0..200 {
            let mut random = Random::new(seed, 0);
            let (middle, spread) = ([0.0, -999_999_000.0, 4_194_304.0][seed as usize % 3], 1 << random.up_to(9));
            let mut coordinate = || middle + (random.fraction() - 0.5) * f64::from(spread);
            let figure = |id: u64| {
                let radius = [0.4, 0.01, 0.1, 0.4, 1.5, 16.0][(id % (1 + seed % 6)) as usize];
                Track::still(Point { x: coordinate(), y: coordinate() }, radius, Role::Outsider)
            };
            let (figures, mut grid): (Vec<_>, _) = ((0..=seed).map(figure).collect(), Grid::default());
            // A table for very many figures has several stripes.
            let (indexes, present) = (Vec::from_iter(0..=seed as u32), figures.len() << (seed % 10));
            grid.build(&indexes, present, &figures, &vec![Manner::default(); figures.len()], 1);
            let (centre, reach, mut found) = (figures[0].at, (seed % 7).pow(2) as f32, FoundList::default());
            found.is_thorough = true;
            assert!(grid.find(u32::MAX, centre, |radius| radius + reach, &mut found));
            for (index, other) in figures.iter().enumerate() {
                let times = found.as_slice().iter().filter(|&&figure| figure as usize == index).count();
                let is_in_range = Vector::between(centre, other.at).length() <= other.radius + reach;
                assert!(times == 1 || times == 0 && !is_in_range, "seed {seed}: figure {index} found {times} times");
            }
        }
    }
}
