//! A copy of the bodies in the order of their cells. In the index, neighbours lie anywhere in memory, so a pass that
//! looks round most bodies is much faster on this copy, although it has to make the copy first.

use greenroom_kernel::{ActorId, IdMap};

use super::{NOBODY, SpatialIndex, block_of, cell_of};
use crate::point::{Point, Tile};

/// No more bodies of a block are read ahead.
const READ_AHEAD_MAX: usize = 256;

pub(crate) struct SortedBodies<'a> {
    index: &'a SpatialIndex,
    /// For each block, its mask of cells that have a body, and the number of its first such cell.
    blocks: IdMap<u64, (u64, u32)>,
    /// Where the bodies of each numbered cell start in `bodies`, and then where the last cell's end.
    starts: Vec<u32>,
    bodies: Vec<(ActorId, Point)>,
}

impl<'a> SortedBodies<'a> {
    /// A counting sort.
    pub fn of(index: &'a SpatialIndex) -> Self {
        let mut cells = 0;
        let number = |(&key, &mask): (&u64, &u64)| {
            cells += mask.count_ones();
            (key, (mask, cells - mask.count_ones()))
        };
        let blocks = index.cells.blocks().iter().map(number).collect();
        let (starts, bodies) = (vec![0; cells as usize + 1], vec![(NOBODY, Point::ZERO); index.len()]);
        let mut sorted = Self { index, blocks, starts, bodies };
        let present = || index.bodies.iter().filter(|body| body.actor != NOBODY);
        let numbers: Vec<_> = present().map(|body| sorted.number_of(body.cell) as u32).collect();
        numbers.iter().for_each(|&number| sorted.starts[number as usize] += 1);
        (1..sorted.starts.len()).for_each(|number| sorted.starts[number] += sorted.starts[number - 1]);
        for (body, number) in present().zip(numbers) {
            let start = &mut sorted.starts[number as usize];
            *start -= 1;
            sorted.bodies[*start as usize] = (body.actor, body.at);
        }
        sorted
    }

    /// The cell has a body.
    #[inline]
    fn number_of(&self, cell: Tile) -> usize {
        let (block, bit) = block_of(cell);
        let (mask, first) = self.blocks[&block.key()];
        (first + (mask & (bit - 1)).count_ones()) as usize
    }

    /// Brings the bodies of the point's block into the CPU's cache, in a loop in which the misses overlap.
    pub fn read_ahead(&self, at: Point) {
        let Some(&(mask, first)) = self.blocks.get(&block_of(cell_of(at)).0.key()) else { return };
        let [start, end] = [first, first + mask.count_ones()].map(|number| self.starts[number as usize] as usize);
        let bodies = self.bodies[start..end].iter().take(READ_AHEAD_MAX).step_by(2);
        std::hint::black_box(bodies.fold(0, |sum, (actor, _)| sum ^ actor.0));
    }

    /// The same as [`SpatialIndex::visit_groups`].
    pub fn visit_groups(
        &self,
        bounds: [Point; 2],
        mut visit: impl FnMut(&mut dyn ExactSizeIterator<Item = (ActorId, Point)>),
    ) -> u64 {
        let [least, most] = bounds.map(|corner| cell_of(corner.made_valid()));
        self.index.cells.find(least, most, |cell| {
            let number = self.number_of(cell);
            visit(&mut self.bodies[self.starts[number] as usize..self.starts[number + 1] as usize].iter().copied());
        })
    }
}
