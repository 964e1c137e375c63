//! Which zones are near a place.

use std::collections::BTreeMap;

use greenroom_kernel::IdMap;

use super::Slot;
use crate::point::{Point, Tile};
use crate::spare_room::is_mostly_spare;

/// So many cells are read ahead at a time, in a loop in which the cache misses overlap.
const CELLS_READ_AHEAD: usize = 64;

/// The width and height of a grid's cells, in tiles.
type Scale = [u64; 2];

/// Grids of rising coarseness. A rectangle goes in the finest grid whose cells are at least its size, so it is in at
/// most four cells.
///
/// No grid or cell is ever left empty.
#[derive(Clone, Default)]
pub(super) struct Index {
    grids: BTreeMap<Scale, IdMap<u64, Vec<Outline>>>,
    /// How many cells there are of each length.
    lengths: BTreeMap<usize, usize>,
}

/// A zone's bounds, rounded. Rounding keeps the order of numbers, so what is true of rounded numbers that differ is true
/// of the exact ones. An outline is small, so that the cells of a large world fit in the CPU's cache.
#[derive(Clone)]
struct Outline {
    bounds: Rounded,
    zone: Slot,
    /// Whether the zone is all that lies within its bounds.
    is_rectangle: bool,
}

type Rounded = [[f32; 2]; 2];

#[inline]
fn rounded(bounds: [Point; 2]) -> Rounded {
    bounds.map(|corner| [corner.x as f32, corner.y as f32])
}

impl Outline {
    #[inline]
    fn may_meet(&self, [least, most]: Rounded) -> bool {
        let [low, high] = self.bounds;
        (low[0] <= most[0]) & (low[1] <= most[1]) & (least[0] <= high[0]) & (least[1] <= high[1])
    }

    #[inline]
    fn surely_surrounds(&self, [least, most]: Rounded) -> bool {
        let [low, high] = self.bounds;
        self.is_rectangle & (low[0] < least[0]) & (low[1] < least[1]) & (most[0] < high[0]) & (most[1] < high[1])
    }
}

impl Index {
    pub fn insert(&mut self, zone: Slot, bounds: [Point; 2], is_rectangle: bool) {
        let scale = scale_of(bounds);
        let grid = self.grids.entry(scale).or_default();
        for cell in cells(span(bounds, scale)) {
            let list = grid.entry(cell).or_default();
            list.push(Outline { bounds: rounded(bounds), zone, is_rectangle });
            recount(&mut self.lengths, list.len() - 1, list.len());
        }
    }

    pub fn remove(&mut self, zone: Slot, bounds: [Point; 2]) {
        let scale = scale_of(bounds);
        let grid = self.grids.entry(scale).or_default();
        for cell in cells(span(bounds, scale)) {
            let list = grid.entry(cell).or_default();
            list.retain(|outline| outline.zone != zone);
            recount(&mut self.lengths, list.len() + 1, list.len());
            if list.is_empty() {
                grid.remove(&cell);
            } else if is_mostly_spare(list.len(), list.capacity()) {
                list.shrink_to_fit();
            }
        }
        if grid.is_empty() {
            self.grids.remove(&scale);
        }
    }

    /// The most rectangles in one cell.
    pub fn crowding(&self) -> usize {
        self.lengths.last_key_value().map_or(0, |(length, _)| *length)
    }

    /// Replaces `counts` by how many zones surround each of these small rectangles. A count is `None` if a zone's edge
    /// may run through the rectangle.
    pub fn count_around(&self, rectangles: &[[Point; 2]], counts: &mut Vec<Option<u32>>) {
        counts.clear();
        counts.resize(rectangles.len(), Some(0));
        let (mut wanted, mut tests) = (Vec::with_capacity(2 * rectangles.len()), Vec::new());
        for (&scale, grid) in &self.grids {
            for (number, &bounds) in rectangles.iter().enumerate() {
                let [first, last] = span(bounds, scale);
                if last.x - first.x > 1 || last.y - first.y > 1 {
                    counts[number] = None;
                    continue;
                }
                first.up_to(last).for_each(|tile| wanted.push((number, tile.key(), tile == first)));
            }
            // The cells are looked up in a loop of their own, in which the cache misses overlap.
            tests.reserve(wanted.len());
            tests.extend(
                wanted.drain(..).filter_map(|(number, key, is_first)| Some((number, &grid.get(&key)?[..], is_first))),
            );
            for tests in tests.chunks(CELLS_READ_AHEAD) {
                let lines = |zones: &[Outline]| {
                    (0..4).map(|third| zones[(zones.len() - 1) * third / 3].bounds[0][0].to_bits()).fold(0, u32::max)
                };
                std::hint::black_box(tests.iter().map(|(_, zones, _)| lines(zones)).fold(0, u32::max));
                for &(number, zones, is_first) in tests {
                    let (leg, mut around, mut met) = (rounded(rectangles[number]), 0, 0);
                    for zone in zones {
                        around += u32::from(zone.surely_surrounds(leg));
                        met += u32::from(zone.may_meet(leg));
                    }
                    // A zone that surrounds the rectangle is in all of its cells.
                    let count = counts[number].filter(|_| met == around);
                    counts[number] = count.map(|count| count + around * u32::from(is_first));
                }
            }
            tests.clear();
        }
    }

    /// Appends the zones whose outlines meet `bounds`, in no fixed order and some more than once.
    pub fn find(&self, bounds: [Point; 2], found: &mut Vec<Slot>) {
        let meets = |outline: &&Outline| outline.may_meet(rounded(bounds));
        let mut visit = |cell: &Vec<Outline>| found.extend(cell.iter().filter(meets).map(|outline| outline.zone));
        for (&scale, grid) in &self.grids {
            let [first, last] = span(bounds, scale);
            if (last.x - first.x + 1) as u64 * (last.y - first.y + 1) as u64 <= grid.len() as u64 {
                cells([first, last]).filter_map(|cell| grid.get(&cell)).for_each(&mut visit);
            } else {
                grid.values().for_each(&mut visit);
            }
        }
    }
}

/// A cell has gone from one length to another.
fn recount(lengths: &mut BTreeMap<usize, usize>, before: usize, after: usize) {
    match lengths.get_mut(&before) {
        Some(1) => _ = lengths.remove(&before),
        Some(count) => *count -= 1,
        None => {}
    }
    if after > 0 {
        *lengths.entry(after).or_default() += 1;
    }
}

fn scale_of([least, most]: [Point; 2]) -> Scale {
    [most.x - least.x, most.y - least.y].map(|extent| {
        let mut side = 4;
        while (side as f64) < extent {
            side *= 8;
        }
        side
    })
}

fn span(bounds: [Point; 2], [width, height]: Scale) -> [Tile; 2] {
    bounds.map(|corner| Point { x: corner.x / width as f64, y: corner.y / height as f64 }.tile())
}

fn cells([first, last]: [Tile; 2]) -> impl Iterator<Item = u64> {
    (first.y..=last.y).flat_map(move |y| (first.x..=last.x).map(move |x| Tile { x, y }.key()))
}
