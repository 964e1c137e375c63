//! Finds the figures near a point. It is built anew for each step.

use super::figure::{Manner, Role, Track};
use super::vector::Vector;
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
/// Each layer holds the figures up to this radius, in cells whose side is 2 to this power, in units.
const LAYERS: [(f32, u32); 5] = [(1.0 / 32.0, 6), (1.0 / 8.0, 8), (0.5, 10), (2.0, 12), (f32::INFINITY, 15)];

/// Figures of very different sizes are in different layers, so that one giant does not widen every search.
#[derive(Default)]
pub(super) struct Grid {
    layers: [Layer; LAYERS.len()],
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
    /// The spots in the order of their figures. Their buckets are not yet wrapped to the table's size.
    unsorted: Vec<Spot>,
}

/// The low bits of a figure's position in units, and its index.
#[derive(Clone, Copy, Default)]
struct Spot {
    x: i32,
    y: i32,
    figure: u32,
    bucket: u32,
}

/// The results of a search. `offset` is from the centre of the search, and is rounded.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    pub figure: u32,
    pub offset: Vector,
    /// The figure's radius is at most this, and mostly not much less.
    pub radius_max: f32,
}

pub(super) struct FoundList {
    items: [Found; FOUND_MAX],
    len: usize,
    /// Whether searches go on to the higher limits.
    pub is_thorough: bool,
    /// Searches add the figures and rows that they test.
    pub work: usize,
}

impl Default for FoundList {
    fn default() -> Self {
        Self { items: [Found::default(); FOUND_MAX], len: 0, is_thorough: false, work: 0 }
    }
}

impl FoundList {
    pub fn as_slice(&self) -> &[Found] {
        &self.items[..self.len]
    }
}

/// Never negative, so that the cast rounds down.
#[inline(always)]
fn units(at: Point) -> (i64, i64) {
    let units = |tiles: f64| (tiles * f64::from(UNITS_PER_TILE) + (1u64 << 42) as f64) as i64;
    (units(at.x), units(at.y))
}

impl Grid {
    /// `figures` are indexes into the two lists, and about `present` of those figures are not absent.
    pub fn build(&mut self, figures: impl Iterator<Item = u32>, present: usize, tracks: &[Track], manners: &[Manner]) {
        for (layer, (_, cell_bits)) in self.layers.iter_mut().zip(LAYERS) {
            (layer.radius_max, layer.cell_bits) = (0.0, cell_bits);
            layer.unsorted.clear();
        }
        // Every layer's rows are as long as the largest layer may need, since its size is not known yet.
        let row_length = buckets_for(present).isqrt() | 1;
        for (index, figure) in
            figures.map(|index| (index, &tracks[index as usize])).filter(|(_, track)| track.role != Role::Absent)
        {
            let layer = &mut self.layers[LAYERS.iter().filter(|(radius, _)| figure.radius > *radius).count()];
            let (x, y) = units(figure.at);
            let bucket = ((y >> layer.cell_bits) as usize).wrapping_mul(row_length) + (x >> layer.cell_bits) as usize;
            layer.radius_max = if figure.radius > layer.radius_max { figure.radius } else { layer.radius_max };
            layer.unsorted.push(Spot { x: x as i32, y: y as i32, figure: index, bucket: bucket as u32 });
        }
        self.layers.iter_mut().for_each(|layer| layer.sort(row_length, manners));
    }

    /// Finds the figures but `own` within `range` of a point, and maybe some that are a little further. `range` is
    /// given the greatest radius that a figure may have. Returns false if there were too many to find them all.
    #[inline(always)]
    pub fn find(&self, own: u32, centre: Point, range: impl Fn(f32) -> f32, found: &mut FoundList) -> bool {
        found.len = 0;
        let (centre, mut layers) = (units(centre), self.layers.iter().filter(|layer| !layer.spots.is_empty()));
        layers.all(|layer| layer.find(own, centre, range(layer.radius_max) * UNITS_PER_TILE + 2.0, found))
    }
}

fn buckets_for(figures: usize) -> usize {
    (2 * figures).next_power_of_two().max(64)
}

impl Layer {
    /// A counting sort. The order within a bucket follows from positions and ids, and not from the figures' order.
    fn sort(&mut self, row_length: usize, manners: &[Manner]) {
        self.spots.resize(self.unsorted.len(), Spot::default());
        if self.unsorted.is_empty() {
            return;
        }
        let buckets = buckets_for(self.unsorted.len().max(4 * row_length));
        self.row_length = row_length;
        self.starts.clear();
        self.starts.resize(buckets + 1, 0);
        self.unsorted.iter().for_each(|spot| self.starts[spot.bucket as usize & (buckets - 1)] += 1);
        let mut sum = 0;
        for start in &mut self.starts {
            sum += *start;
            *start = sum;
        }
        for &spot in self.unsorted.iter().rev() {
            let start = &mut self.starts[spot.bucket as usize & (buckets - 1)];
            *start -= 1;
            self.spots[*start as usize] = Spot { bucket: spot.bucket & (buckets as u32 - 1), ..spot };
        }
        let actor = |spot: &Spot| manners[spot.figure as usize].actor;
        let order = |one: &Spot, other: &Spot| {
            (one.x, one.y).cmp(&(other.x, other.y)).then_with(|| actor(one).cmp(&actor(other)))
        };
        for bucket in self.spots.chunk_by_mut(|one, next| one.bucket == next.bucket).filter(|bucket| bucket.len() > 1) {
            bucket.sort_unstable_by(order);
        }
    }

    /// `centre` and `range` are in units.
    #[inline(always)]
    fn find(&self, own: u32, (x, y): (i64, i64), range: f32, found: &mut FoundList) -> bool {
        let (cell, reach) = (|units: i64| (units >> self.cell_bits) as usize, i64::from(range as i32) + 1);
        let (left, top, buckets) = (cell(x - reach), cell(y - reach), self.starts.len() - 1);
        let (mut width, mut height) = (cell(x + reach) - left + 1, cell(y + reach) - top + 1);
        if width > self.row_length || height * self.row_length > buckets {
            // The rows would overlap, so each bucket is visited once.
            (width, height) = (buckets.min(width + (height - 1) * self.row_length), 1);
        }
        let (mut len, mut tested, mut first) = (found.len, 0, top.wrapping_mul(self.row_length) + left);
        let (items, tested_max) = match found.is_thorough {
            true => (&mut found.items[..], TESTED_MAX),
            false => (&mut found.items[..BRIEF_FOUND_MAX], BRIEF_TESTED_MAX),
        };
        let mut test = |spots: &[Spot]| {
            let spots = &spots[..spots.len().min(tested_max - tested)];
            for (done, spot) in spots.iter().enumerate() {
                let Some(item) = items.get_mut(len) else {
                    tested += done;
                    return false;
                };
                let offset =
                    Vector { x: spot.x.wrapping_sub(x as i32) as f32, y: spot.y.wrapping_sub(y as i32) as f32 };
                *item =
                    Found { figure: spot.figure, offset: offset * UNITS_PER_TILE.recip(), radius_max: self.radius_max };
                len += usize::from((offset.dot(offset) <= range * range) & (spot.figure != own));
            }
            tested += spots.len() + 1;
            tested <= tested_max
        };
        let is_complete = (0..height).all(|_| {
            let (start, end) = (first & (buckets - 1), (first & (buckets - 1)) + width);
            first += self.row_length;
            test(&self.spots[self.starts[start] as usize..self.starts[end.min(buckets)] as usize])
                && (end <= buckets || test(&self.spots[..self.starts[end - buckets] as usize]))
        });
        (found.len, found.work) = (len, found.work + tested);
        is_complete
    }
}

#[cfg(test)]
mod tests {
    use greenroom_kernel::Random;

    use super::*;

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
            grid.build(0..=seed as u32, figures.len(), &figures, &vec![Manner::default(); figures.len()]);
            let (centre, reach, mut found) = (figures[0].at, (seed % 7).pow(2) as f32, FoundList::default());
            found.is_thorough = true;
            assert!(grid.find(u32::MAX, centre, |radius| radius + reach, &mut found));
            for (index, other) in figures.iter().enumerate() {
                let times = found.as_slice().iter().filter(|found| found.figure as usize == index).count();
                let is_in_range = Vector::between(centre, other.at).length() <= other.radius + reach;
                assert!(times == 1 || times == 0 && !is_in_range, "seed {seed}: figure {index} found {times} times");
            }
        }
    }
}
