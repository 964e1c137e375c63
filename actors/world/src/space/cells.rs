//! Which bodies are in each cell of the index, by their slots.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU32, Ordering};

use greenroom_kernel::IdMap;
use smallvec::SmallVec;

use super::{area, block_of};
use crate::grid::set_bits;
use crate::parallel::{parts_for_lookups, run_in_parallel};
use crate::point::Tile;
use crate::spare_room::is_mostly_spare;

/// The cells are spread over this many tables, so that threads can each change some of the tables.
const TABLES: usize = 32;
/// So many cells are read at a time before they are changed, so that their cache misses overlap.
const READ_AHEAD: usize = 32;

/// With its key, a list of up to this many slots fills one cache line.
type List = SmallVec<[u32; 11]>;
type Table = IdMap<u64, List>;

/// A body's slot, its old cell and its new cell.
pub(super) type Crossing = (u32, Tile, Tile);

/// A body's index in its cell's list. Only the thread that has the cell's table touches it.
#[derive(Default)]
struct Place(AtomicU32);

impl Place {
    fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed) as usize
    }

    fn set(&self, place: usize) {
        self.0.store(place as u32, Ordering::Relaxed);
    }
}

impl Clone for Place {
    fn clone(&self) -> Self {
        Self(AtomicU32::new(self.get() as u32))
    }
}

/// No list or mask is ever left empty.
#[derive(Clone, Default)]
pub(super) struct Cells {
    tables: [Table; TABLES],
    /// By slot.
    places: Vec<Place>,
    /// A bit for each cell of the block that contains a body.
    blocks: IdMap<u64, u64>,
    len: usize,
}

/// The cells of a block, which is eight cells by eight, share a table. Neighbouring blocks have different tables.
#[inline]
fn table_of(cell: Tile) -> usize {
    ((cell.x >> 3) + 7 * (cell.y >> 3)) as usize % TABLES
}

/// Returns whether the cell was empty.
#[inline]
fn enter(table: &mut Table, places: &[Place], cell: Tile, slot: u32) -> bool {
    let list = table.entry(cell.key()).or_default();
    places[slot as usize].set(list.len());
    list.push(slot);
    list.len() == 1
}

/// Returns whether the cell is now empty.
#[inline]
fn leave(table: &mut Table, places: &[Place], cell: Tile, slot: u32) -> bool {
    let Entry::Occupied(mut list) = table.entry(cell.key()) else { return false };
    let place = places[slot as usize].get();
    list.get_mut().swap_remove(place);
    if let Some(&moved) = list.get().get(place) {
        places[moved as usize].set(place);
    }
    if list.get().spilled() && is_mostly_spare(list.get().len(), list.get().capacity()) {
        list.get_mut().shrink_to_fit();
    }
    let is_empty = list.get().is_empty();
    if is_empty {
        list.remove();
    }
    is_empty
}

impl Cells {
    /// How many cells have a body.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn blocks(&self) -> &IdMap<u64, u64> {
        &self.blocks
    }

    /// Panics if the cell is empty.
    #[inline]
    pub fn list(&self, cell: Tile) -> &[u32] {
        &self.tables[table_of(cell)][&cell.key()]
    }

    pub fn enter(&mut self, cell: Tile, slot: u32) {
        self.places.resize_with(self.places.len().max(slot as usize + 1), Place::default);
        if enter(&mut self.tables[table_of(cell)], &self.places, cell, slot) {
            self.note_filled(cell);
        }
    }

    pub fn leave(&mut self, cell: Tile, slot: u32) {
        if leave(&mut self.tables[table_of(cell)], &self.places, cell, slot) {
            self.note_emptied(cell);
        }
    }

    /// Moves many bodies to other cells. No slot may appear twice.
    pub fn cross(&mut self, crossings: &[Crossing], threads: usize) {
        // All bodies leave before any enters, because a body's two cells may belong to different threads.
        for cell in self.change_all(crossings, threads, |&(slot, old, _)| (old, slot), leave) {
            self.note_emptied(cell);
        }
        for cell in self.change_all(crossings, threads, |&(slot, _, new)| (new, slot), enter) {
            self.note_filled(cell);
        }
    }

    /// Calls `change` for the cell that `pick` gives of each crossing. Returns the cells for which `change` says true.
    fn change_all(
        &mut self,
        crossings: &[Crossing],
        threads: usize,
        pick: impl Fn(&Crossing) -> (Tile, u32) + Sync,
        change: impl Fn(&mut Table, &[Place], Tile, u32) -> bool + Sync,
    ) -> Vec<Tile> {
        let each = TABLES.div_ceil(parts_for_lookups(crossings.len(), threads));
        let (places, mut results) = (&self.places[..], vec![Vec::new(); TABLES.div_ceil(each)]);
        let parts = (0..).step_by(each).zip(self.tables.chunks_mut(each)).zip(&mut results);
        run_in_parallel(parts.collect(), |((first, tables), result): ((usize, &mut [Table]), _)| {
            let all = crossings.iter().map(&pick).map(|(cell, slot)| (table_of(cell).wrapping_sub(first), cell, slot));
            let (own, mut flagged) = (all.filter(|&(table, ..)| table < each).collect::<Vec<_>>(), Vec::new());
            for batch in own.chunks(READ_AHEAD) {
                let read = |&(table, cell, slot): &(usize, Tile, u32)| {
                    tables[table].get(&cell.key()).map_or(0, List::len) + places[slot as usize].get()
                };
                std::hint::black_box(batch.iter().map(read).sum::<usize>());
                for &(table, cell, slot) in batch {
                    flagged.extend(change(&mut tables[table], places, cell, slot).then_some(cell));
                }
            }
            *result = flagged;
        });
        results.concat()
    }

    fn note_filled(&mut self, cell: Tile) {
        let (block, bit) = block_of(cell);
        *self.blocks.entry(block.key()).or_default() |= bit;
        self.len += 1;
    }

    fn note_emptied(&mut self, cell: Tile) {
        let (block, bit) = block_of(cell);
        if let Entry::Occupied(mut occupied) = self.blocks.entry(block.key()) {
            *occupied.get_mut() &= !bit;
            if *occupied.get() == 0 {
                occupied.remove();
            }
        }
        self.len -= 1;
    }

    /// Visits the cells from `least` to `most` that have a body. Returns the steps spent in finding them.
    #[inline]
    pub fn find(&self, least: Tile, most: Tile, mut visit: impl FnMut(Tile)) -> u64 {
        let (first, last) = (block_of(least).0, block_of(most).0);
        let mut visit_block = |block: Tile, occupied: u64| {
            let corner = Tile { x: block.x * 8, y: block.y * 8 };
            let (low, high) = (least.minus(corner), most.minus(corner));
            let columns = (0xff << low.x.max(0) & 0xff >> (7 - high.x.min(7))) * 0x0101_0101_0101_0101;
            let rows = u64::MAX << (8 * low.y.max(0)) & u64::MAX >> (8 * (7 - high.y.min(7)));
            set_bits(occupied & columns & rows).for_each(|bit| visit(corner.plus(Tile { x: bit % 8, y: bit / 8 })));
        };
        if area(first, last) <= self.blocks.len() as u64 {
            for block in (first.y..=last.y).flat_map(|y| (first.x..=last.x).map(move |x| Tile { x, y })) {
                visit_block(block, self.blocks.get(&block.key()).copied().unwrap_or(0));
            }
            return area(first, last);
        }
        for (&key, &occupied) in &self.blocks {
            let block = Tile { x: (key >> 32) as i32, y: key as i32 };
            if (first.x..=last.x).contains(&block.x) && (first.y..=last.y).contains(&block.y) {
                visit_block(block, occupied);
            }
        }
        self.blocks.len() as u64 / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_gives_back_the_room_of_a_crowd_that_has_left() {
        let (mut cells, [here, there]) = (Cells::default(), [0, 1].map(|x| Tile { x, y: 0 }));
        (0..5000).for_each(|slot| cells.enter(here, slot));
        cells.cross(&Vec::from_iter((1..5000).map(|slot| (slot, here, there))), 2);
        assert_eq!(cells.list(here), [0]);
        assert!(!cells.tables[table_of(here)][&here.key()].spilled());
    }
}
