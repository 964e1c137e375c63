//! Which free tiles can reach which.
//!
//! No move cuts a corner, so tiles are connected exactly when straight moves connect them. The grid is cut into square
//! patches, each labelled on its own, and labels are then joined across the patches' edges. A change costs one patch
//! and the joining, never a flood of the map.

use std::sync::Arc;

use crate::grid::Grid;
use crate::point::Tile;

const SIDE: usize = 32;
const WALL: u16 = 0;

/// The labels from 1 to `rim` are those that touch the patch's edge. Higher ones are shut in.
struct Patch {
    labels: [[u16; SIDE]; SIDE],
    rim: u16,
}

impl Patch {
    fn new(grid: &Grid, left: i32, top: i32) -> Self {
        let row = |y: i32| if y < grid.height() { !(grid.rows().word(y, left) >> (left & 63)) as u32 } else { 0 };
        let mut unlabelled: [u32; SIDE] = std::array::from_fn(|y| row(top + y as i32));
        if unlabelled == [u32::MAX; SIDE] {
            return Self { labels: [[1; SIDE]; SIDE], rim: 1 };
        }
        let mut patch = Self { labels: [[WALL; SIDE]; SIDE], rim: 0 };
        let (mut label, mut pending) = (WALL, Vec::new());
        for rim_only in [true, false] {
            patch.rim = label;
            for y in 0..SIDE {
                let seeds = if rim_only && y != 0 && y != SIDE - 1 { 1 | 1 << (SIDE - 1) } else { u32::MAX };
                while unlabelled[y] & seeds != 0 {
                    label += 1;
                    pending.push((y, 1 << (unlabelled[y] & seeds).trailing_zeros()));
                    patch.flood(&mut unlabelled, &mut pending, label);
                }
            }
        }
        patch
    }

    /// Labels all that can be reached from the `pending` tiles, which are rows with masks, a run at a time.
    fn flood(&mut self, unlabelled: &mut [u32; SIDE], pending: &mut Vec<(usize, u32)>, label: u16) {
        while let Some((y, seeds)) = pending.pop() {
            while unlabelled[y] & seeds != 0 {
                let seed = (unlabelled[y] & seeds).trailing_zeros();
                let first = seed + 1 - (unlabelled[y] << (31 - seed)).leading_ones();
                let length = (unlabelled[y] >> first).trailing_ones();
                let run = u32::MAX >> (32 - length) << first;
                unlabelled[y] &= !run;
                self.labels[y][first as usize..][..length as usize].fill(label);
                pending.extend([y.wrapping_sub(1), y + 1].into_iter().filter(|&y| y < SIDE).map(|y| (y, run)));
            }
        }
    }
}

/// A patch's label touches a label of the patch to its right, or below it.
#[derive(Clone, Copy, PartialEq)]
struct Link {
    own: u16,
    neighbour: u32,
    theirs: u16,
}

#[derive(Clone)]
pub(super) struct Regions {
    across: usize,
    patches: Vec<Arc<Patch>>,
    links: Vec<Arc<[Link]>>,
    /// Where each patch's rim labels begin in `roots`.
    starts: Vec<u32>,
    /// Equal for two rim labels exactly when they are connected.
    roots: Vec<u32>,
}

impl Regions {
    pub fn of(grid: &Grid) -> Self {
        let corners = |length: i32| (0..length).step_by(SIDE);
        let row = |top| corners(grid.width()).map(move |left| Arc::new(Patch::new(grid, left, top)));
        let patches = corners(grid.height()).flat_map(row).collect();
        let across = corners(grid.width()).len();
        let mut regions = Self { across, patches, links: Vec::new(), starts: Vec::new(), roots: Vec::new() };
        regions.links = (0..regions.patches.len()).map(|index| regions.links_of(index)).collect();
        regions.join();
        regions
    }

    /// Catches up with `grid`, which differs at the `changed` tiles only.
    pub fn update(&mut self, grid: &Grid, changed: &[Tile]) {
        let mut stale: Vec<usize> = changed.iter().map(|&tile| self.patch_of(tile)).collect();
        stale.sort_unstable();
        stale.dedup();
        let mut rims_differ = false;
        for &index in &stale {
            let patch = Patch::new(grid, (index % self.across * SIDE) as i32, (index / self.across * SIDE) as i32);
            rims_differ |= patch.rim != self.patches[index].rim;
            self.patches[index] = Arc::new(patch);
        }
        let across = self.across;
        for index in stale.iter().flat_map(|index| [0, 1, across].map(|back| index.checked_sub(back))).flatten() {
            let links = self.links_of(index);
            rims_differ |= links != self.links[index];
            self.links[index] = links;
        }
        if rims_differ {
            self.join();
        }
    }

    /// Both tiles lie in the grid, and are free.
    #[inline]
    pub fn connected(&self, one: Tile, other: Tile) -> bool {
        let region = |tile: Tile| {
            let index = self.patch_of(tile);
            let patch = &self.patches[index];
            let label = patch.labels[tile.y as usize % SIDE][tile.x as usize % SIDE];
            if label <= patch.rim { (self.roots[self.node(index, label)] as usize, WALL) } else { (index, label) }
        };
        region(one) == region(other)
    }

    fn patch_of(&self, tile: Tile) -> usize {
        tile.y as usize / SIDE * self.across + tile.x as usize / SIDE
    }

    fn node(&self, patch: usize, label: u16) -> usize {
        self.starts[patch] as usize + usize::from(label) - 1
    }

    fn links_of(&self, index: usize) -> Arc<[Link]> {
        let own = &self.patches[index].labels;
        let mut links = Vec::new();
        let mut link = |own: u16, neighbour: usize, theirs: u16| {
            let link = Link { own, neighbour: neighbour as u32, theirs };
            if own != WALL && theirs != WALL && links.last() != Some(&link) {
                links.push(link);
            }
        };
        if !(index + 1).is_multiple_of(self.across) {
            (0..SIDE).for_each(|y| link(own[y][SIDE - 1], index + 1, self.patches[index + 1].labels[y][0]));
        }
        if let Some(below) = self.patches.get(index + self.across) {
            (0..SIDE).for_each(|x| link(own[SIDE - 1][x], index + self.across, below.labels[0][x]));
        }
        links.into()
    }

    /// A union-find in which no node's parent is greater than itself, so that one rising pass flattens it.
    fn join(&mut self) {
        let mut total = 0;
        self.starts.clear();
        for patch in &self.patches {
            self.starts.push(total);
            total += u32::from(patch.rim);
        }
        let mut parents: Vec<u32> = (0..total).collect();
        for (index, links) in self.links.iter().enumerate() {
            for link in links.iter() {
                let own = root(&mut parents, self.node(index, link.own));
                let theirs = root(&mut parents, self.node(link.neighbour as usize, link.theirs));
                parents[own.max(theirs)] = own.min(theirs) as u32;
            }
        }
        for node in 0..parents.len() {
            parents[node] = parents[parents[node] as usize];
        }
        self.roots = parents;
    }
}

fn root(parents: &mut [u32], mut node: usize) -> usize {
    while parents[node] as usize != node {
        parents[node] = parents[parents[node] as usize];
        node = parents[node] as usize;
    }
    node
}
