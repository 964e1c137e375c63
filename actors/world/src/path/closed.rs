//! The tiles that one mover may not enter, since their cost is infinite.

use super::footing::Footing;
use super::mover::Mover;
use crate::point::{Point, Tile};
use crate::terrain::{CLOSED, Terrain};

/// Keeps rounding from taking a wide body onto a closed tile that it slides along.
const MARGIN: f64 = 3e-7;

pub(crate) struct ClosedTiles<'a>(Footing<'a>);

impl Mover {
    /// `None` if no tile is closed to the mover, or if it stands on a closed tile at `at` and so must be free to leave.
    #[inline(always)]
    pub(crate) fn closed_tiles<'a>(&self, terrain: &'a Terrain, at: Point) -> Option<ClosedTiles<'a>> {
        if self.has_costs(terrain) {
            ClosedTiles::find(terrain, self).filter(|closed| !closed.lie_under(at))
        } else {
            None
        }
    }

    /// Whether no wall and no closed tile is within two tiles of the point's tile.
    pub(crate) fn has_room_around(&self, terrain: &Terrain, at: Point) -> bool {
        let is_near =
            |closed: ClosedTiles<'_>| at.tile().offset(-2).up_to(at.tile().offset(2)).any(|tile| closed.contains(tile));
        terrain.is_open_around(at)
            && !(self.has_costs(terrain) && ClosedTiles::find(terrain, self).is_some_and(is_near))
    }
}

impl<'a> ClosedTiles<'a> {
    #[inline(never)]
    fn find(terrain: &'a Terrain, mover: &Mover) -> Option<Self> {
        // Pricing the classes takes far longer than this test.
        let is_any_set = terrain.set_costs_by_tile().summary().is_some_and(|set| set.most == CLOSED);
        let is_any = is_any_set || mover.costs().iter().any(|costs| costs.iter().any(|(_, cost)| cost.is_infinite()));
        is_any.then(|| Self(Footing::new(terrain, mover, &mut 0)))
    }

    fn lie_under(&self, at: Point) -> bool {
        self.0.price(self.0.anchor(at)) == CLOSED
    }

    pub fn contains(&self, tile: Tile) -> bool {
        self.0.tile_price(tile) == CLOSED
    }

    /// Half the size of the box that a wide body keeps off closed tiles. Only the tiles under the middle of its block
    /// count, so the rest of the body may overhang.
    pub fn wide_box(&self) -> Option<Point> {
        let half = |span: i32| if span % 2 == 0 { 0.5 + MARGIN } else { MARGIN };
        self.0.is_wide().then(|| Point { x: half(self.0.span.x), y: half(self.0.span.y) })
    }
}
