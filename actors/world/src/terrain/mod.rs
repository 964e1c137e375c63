//! The walls, the doors and the costs of the world as they are now.

mod regions;
mod set_costs;
mod sweep;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use self::regions::Regions;
pub use self::set_costs::COST_PATCH_BYTES;
use self::set_costs::SetCosts;
pub(crate) use self::set_costs::{CLOSED, PATCH_SIDE, PLAIN, Price, UNSET, price_of};
pub(crate) use self::sweep::CLEARANCE;
use crate::grid::Grid;
use crate::map::{Map, TileClasses};
use crate::point::{Point, Tile};

/// On open ground a wall's coordinates are at least minus this, and less than this.
pub const OPEN_WALL_MAX: i32 = 1024;

/// On open ground the grid is the [`frame`] of the walls that there are now, or empty, and all beyond it is free.
#[derive(Clone)]
pub struct Terrain {
    endless: bool,
    /// Where the grid's first tile lies.
    corner: Tile,
    grid: Grid,
    regions: Regions,
    /// A digest of the walls.
    fingerprint: u64,
    classes: Arc<TileClasses>,
    set_costs: SetCosts,
}

/// A rectangle of tiles to which a search keeps. The coordinates of its corner are multiples of 64.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub corner: Tile,
    pub size: Tile,
}

impl Terrain {
    pub fn open() -> Self {
        Self::new(true, Tile::default(), Grid::new(0, 0))
    }

    pub fn of(map: &Map) -> Self {
        Self { classes: map.classes().clone(), ..Self::new(false, Tile::default(), map.walls().clone()) }
    }

    fn new(endless: bool, corner: Tile, grid: Grid) -> Self {
        let blank = if endless { 0 } else { !mark(Tile { x: grid.width(), y: grid.height() }) };
        let fingerprint = grid.walls().fold(blank, |sum, wall| sum.wrapping_add(mark(wall.plus(corner))));
        let (classes, set_costs) = Default::default();
        Self { endless, corner, regions: Regions::of(&grid), grid, fingerprint, classes, set_costs }
    }

    /// Outside a map is blocked, and so is a point that is not valid.
    #[inline(always)]
    pub fn blocked(&self, at: Point) -> bool {
        if !at.is_valid() {
            return true;
        }
        let tile = at.tile().minus(self.corner);
        if self.grid.contains(tile) { self.grid.blocked(tile) } else { !self.endless }
    }

    /// Why [`Self::set_blocked`] and [`Self::set_costs`] cannot work there.
    pub fn can_change(&self, at: Point) -> Result<(), &'static str> {
        match self.endless {
            true if at.is_valid() && can_be_a_wall(at.tile()) => Ok(()),
            true => Err("without a map, walls must be within 1024 tiles of the origin"),
            false if at.is_valid() && self.grid.contains(at.tile()) => Ok(()),
            false => Err("outside the map"),
        }
    }

    /// Applies the changes in order, skipping those that [`Self::can_change`] refuses.
    pub fn set_blocked(&mut self, changes: &[(Point, bool)]) {
        let allowed = changes.iter().filter(|(at, _)| self.can_change(*at).is_ok());
        let changes: Vec<(Tile, bool)> = allowed.map(|&(at, blocked)| (at.tile(), blocked)).collect();
        let mut reframed = false;
        if self.endless {
            reframed |= self.reframe(changes.iter().filter(|(_, blocked)| *blocked).map(|&(tile, _)| tile));
        }
        let mut changed = Vec::new();
        for (tile, blocked) in changes {
            if self.grid.set(tile.minus(self.corner), blocked) {
                let mark = if blocked { mark(tile) } else { mark(tile).wrapping_neg() };
                self.fingerprint = self.fingerprint.wrapping_add(mark);
                changed.push(tile.minus(self.corner));
            }
        }
        if self.endless {
            reframed |= self.reframe(std::iter::empty());
        }
        if reframed {
            self.regions = Regions::of(&self.grid);
        } else {
            self.regions.update(&self.grid, &changed);
        }
    }

    /// Gives each tile a cost for every mover, or with `None` leaves its cost to its class again. Applies the changes
    /// in order, skipping those that [`Self::can_change`] refuses.
    pub fn set_costs(&mut self, changes: &[(Point, Option<f64>)]) {
        let allowed = changes.iter().filter(|(at, _)| self.can_change(*at).is_ok());
        let changes: Vec<_> = allowed.map(|&(at, cost)| (at.tile(), cost.map_or(UNSET, price_of))).collect();
        if !changes.is_empty() {
            self.set_costs.set(changes.into_iter());
        }
    }

    /// About the memory that the tiles' classes and costs take.
    pub fn cost_bytes(&self) -> usize {
        self.classes.bytes() + self.set_costs.patch_count() * COST_PATCH_BYTES
    }

    /// About the work of copying the terrain, or of making one batch of changes to it.
    pub fn steps_to_change(&self) -> u64 {
        (self.grid.width() * self.grid.height()) as u64 / 256 + 4 * self.set_costs.patch_count() as u64
    }

    /// The first tile, the width and the height of the rectangle that holds every wall, which on a map is the map.
    pub fn extent(&self) -> [i32; 4] {
        [self.corner.x, self.corner.y, self.grid.width(), self.grid.height()]
    }

    pub fn is_endless(&self) -> bool {
        self.endless
    }

    /// A digest of the walls and of the costs that were set, by which a route can tell that they are as they were.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint.wrapping_add(self.set_costs.fingerprint())
    }

    /// A digest of the walls alone.
    pub fn wall_fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub(crate) fn classes(&self) -> &Arc<TileClasses> {
        &self.classes
    }

    #[inline]
    pub(crate) fn set_costs_by_tile(&self) -> &SetCosts {
        &self.set_costs
    }

    #[inline]
    pub(crate) fn has_set_costs(&self) -> bool {
        self.set_costs.summary().is_some()
    }

    /// A bit for each of the 64 tiles from `first` eastward, which is set if that tile is blocked.
    #[inline]
    pub(crate) fn walls_from(&self, first: Tile) -> u64 {
        let (Tile { x, y }, outside) = (first.minus(self.corner), if self.endless { 0 } else { u64::MAX });
        let word = |x: i32| if self.grid.contains(Tile { x, y }) { self.grid.rows().word(y, x) } else { outside };
        ((u128::from(word((x & !63) + 64)) << 64 | u128::from(word(x & !63))) >> (x & 63)) as u64
    }

    /// [`Self::walls_from`], in which the tiles beyond the valid coordinates count as walls too.
    #[inline]
    pub(crate) fn blocked_from(&self, first: Tile) -> u64 {
        let tile = |bit: i32| Tile { x: first.x + bit, ..first }.centre();
        if tile(0).is_valid() && tile(63).is_valid() {
            return self.walls_from(first);
        }
        (0..64).fold(0, |walls, bit| walls | u64::from(self.blocked(tile(bit))) << bit)
    }

    /// Whether no wall is within two tiles of the point's tile.
    pub(crate) fn is_open_around(&self, at: Point) -> bool {
        let corner = at.tile().offset(-2);
        (0..5).all(|row| self.walls_from(Tile { y: corner.y + row, ..corner }) & 0b11111 == 0)
    }

    /// [`Self::walls_from`] for each row of a square of 8 tiles. The coordinates of `first` are multiples of 8.
    #[inline]
    pub(crate) fn square_of_walls(&self, first: Tile) -> [u8; 8] {
        let (Tile { x, y }, outside) = (first.minus(self.corner), if self.endless { 0 } else { u8::MAX });
        let row = |y: i32| {
            if self.grid.contains(Tile { x, y }) { (self.grid.rows().word(y, x) >> (x & 63)) as u8 } else { outside }
        };
        std::array::from_fn(|down| row(y + down as i32))
    }

    /// The whole map. On open ground, what lies within `margin` of the walls, the costs and the two tiles.
    pub(crate) fn area_around(&self, ends: [Tile; 2], margin: i32) -> Area {
        if !self.endless {
            return Area { corner: self.corner, size: Tile { x: self.grid.width(), y: self.grid.height() } };
        }
        let costs = self.set_costs.summary().into_iter().flat_map(|summary| summary.bounds);
        let tiles = self.extreme_walls().chain(costs).chain(ends);
        let (corner, size) = frame(tiles.flat_map(|tile| [tile.offset(-margin), tile.offset(margin)]));
        Area { corner, size }
    }

    /// The walls of an area from [`Self::area_around`], as they stop the top-left tile of a block of size `span`.
    pub(crate) fn grid_for(&self, area: Area, span: Tile, steps: &mut u64) -> Cow<'_, Grid> {
        *steps += self.steps_for_grid(area, span);
        let mut grid = match self.endless {
            true => Cow::Owned(self.grid.reframed(self.corner.minus(area.corner), area.size)),
            false => Cow::Borrowed(&self.grid),
        };
        if span.x * span.y > 1 {
            grid.to_mut().thicken(span);
        }
        grid
    }

    pub(crate) fn steps_for_grid(&self, area: Area, span: Tile) -> u64 {
        let passes = u32::from(self.endless) + (2 * span.x - 1).ilog2() + (2 * span.y - 1).ilog2();
        (area.size.x * area.size.y / 256) as u64 * u64::from(passes)
    }

    pub(crate) fn connected(&self, from: Point, to: Point) -> bool {
        // The edge of a frame is free, and so stands for all that lies beyond it.
        let nearest = |at: Point| {
            let tile = at.tile().minus(self.corner);
            Tile { x: tile.x.clamp(0, self.grid.width() - 1), y: tile.y.clamp(0, self.grid.height() - 1) }
        };
        !self.blocked(from)
            && !self.blocked(to)
            && (!self.grid.contains(Tile::default()) || self.regions.connected(nearest(from), nearest(to)))
    }

    /// A grid that holds a shortest path between two connected tiles, and where its first tile lies.
    pub(crate) fn grid_around(&self, ends: [Tile; 2], steps: &mut u64) -> (Cow<'_, Grid>, Tile) {
        if ends.iter().all(|end| self.grid.contains(end.minus(self.corner))) {
            return (Cow::Borrowed(&self.grid), self.corner);
        }
        let (corner, size) = frame(self.extreme_walls().chain(ends));
        *steps += (size.x * size.y / 256) as u64;
        (Cow::Owned(self.grid.reframed(self.corner.minus(corner), size)), corner)
    }

    fn extreme_walls(&self) -> impl Iterator<Item = Tile> {
        self.grid.bounds_of_walls().into_iter().flat_map(<[Tile; 2]>::from).map(|wall| wall.plus(self.corner))
    }

    /// Fits the grid to its walls and to `more`. Returns whether it moved, which leaves the regions stale.
    fn reframe(&mut self, more: impl Iterator<Item = Tile>) -> bool {
        let (corner, size) = frame(self.extreme_walls().chain(more));
        let moves = (corner, size.x, size.y) != (self.corner, self.grid.width(), self.grid.height());
        if moves {
            self.grid = self.grid.reframed(self.corner.minus(corner), size);
            self.corner = corner;
        }
        moves
    }
}

fn can_be_a_wall(tile: Tile) -> bool {
    [tile.x, tile.y].iter().all(|value| (-OPEN_WALL_MAX..OPEN_WALL_MAX).contains(value))
}

/// The corner and size of the least rectangle, on multiples of 64, that holds the tiles and their neighbours.
fn frame(tiles: impl Iterator<Item = Tile>) -> (Tile, Tile) {
    let bounds = tiles.map(|tile| (tile, tile)).reduce(|(least, most), (tile, _)| {
        (Tile { x: least.x.min(tile.x), y: least.y.min(tile.y) }, Tile { x: most.x.max(tile.x), y: most.y.max(tile.y) })
    });
    bounds.map_or_else(Default::default, |(least, most)| {
        let corner = Tile { x: (least.x - 1) & !63, y: (least.y - 1) & !63 };
        (corner, Tile { x: (most.x + 65) & !63, y: (most.y + 65) & !63 }.minus(corner))
    })
}

/// One wall's share of a fingerprint.
fn mark(tile: Tile) -> u64 {
    let packed = u64::from(tile.x as u32) << 32 | u64::from(tile.y as u32);
    xxhash_rust::xxh3::xxh3_64(&packed.to_le_bytes())
}

impl Serialize for Terrain {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.endless, self.corner, &self.grid, &self.classes, &self.set_costs).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Terrain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// Formats 1 and 2 saved no classes or costs.
        #[derive(Deserialize)]
        struct Saved(bool, Tile, Grid, #[serde(default)] Arc<TileClasses>, #[serde(default)] SetCosts);

        let Saved(endless, corner, grid, classes, set_costs) = Saved::deserialize(deserializer)?;
        let sound = if endless {
            let place = |wall: Tile| Tile { x: wall.x.saturating_add(corner.x), y: wall.y.saturating_add(corner.y) };
            let walls = grid.bounds_of_walls().into_iter().flat_map(<[Tile; 2]>::from).map(place);
            walls.clone().all(can_be_a_wall) && frame(walls) == (corner, Tile { x: grid.width(), y: grid.height() })
        } else {
            corner == Tile::default()
        };
        if sound {
            Ok(Self { classes, set_costs, ..Self::new(endless, corner, grid) })
        } else {
            Err(de::Error::custom("a terrain is out of place"))
        }
    }
}
