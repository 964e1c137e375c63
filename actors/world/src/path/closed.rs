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
        if self.has_costs(terrain) { ClosedTiles::find(terrain, self, at) } else { None }
    }

    /// Whether no wall and no closed tile is within two tiles of the point's tile.
    pub(crate) fn has_room_around(&self, terrain: &Terrain, at: Point) -> bool {
        let has_closed_tile = || {
            let (footing, mut tiles) =
                (Footing::new(terrain, self, &mut 0), at.tile().offset(-2).up_to(at.tile().offset(2)));
            footing.has_closed_tiles() && tiles.any(|tile| footing.tile_price(tile) == CLOSED)
        };
        terrain.is_open_around(at) && !(self.has_costs(terrain) && has_closed_tile())
    }
}

impl<'a> ClosedTiles<'a> {
    #[inline(never)]
    fn find(terrain: &'a Terrain, mover: &Mover, at: Point) -> Option<Self> {
        let footing = Footing::new(terrain, mover, &mut 0);
        (footing.has_closed_tiles() && footing.price(footing.anchor(at)) != CLOSED).then_some(Self(footing))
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
