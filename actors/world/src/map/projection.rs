//! Converts between an editor's pixels and tiles, on orthogonal and isometric maps.

use super::object::rotated;
use super::tilemap::{Orientation, Tilemap};
use crate::point::Point;

#[derive(Clone, Copy)]
pub(super) struct Projection {
    pub isometric: bool,
    pub tile_width: f64,
    pub tile_height: f64,
}

impl Projection {
    pub fn of(tilemap: &Tilemap) -> Self {
        let isometric = tilemap.orientation == Orientation::Isometric;
        Self { isometric, tile_width: tilemap.tile_width.into(), tile_height: tilemap.tile_height.into() }
    }

    /// From the pixels that objects are placed in. On an isometric map both axes count in the height of a tile.
    pub fn ground(&self, pixels: Point) -> Point {
        let across = if self.isometric { self.tile_height } else { self.tile_width };
        Point { x: pixels.x / across, y: pixels.y / self.tile_height }
    }

    /// From pixels on the screen, in which offsets and images are measured.
    pub fn screen(&self, pixels: Point) -> Point {
        let (x, y) = (pixels.x / self.tile_width, pixels.y / self.tile_height);
        if self.isometric { Point { x: y + x, y: y - x } } else { Point { x, y } }
    }

    /// The inverse of [`Self::screen`].
    pub fn pixels(&self, Point { x, y }: Point) -> Point {
        let (x, y) = if self.isometric { ((x - y) / 2.0, (x + y) / 2.0) } else { (x, y) };
        Point { x: x * self.tile_width, y: y * self.tile_height }
    }

    /// Where a rotation on the screen takes the grid's two axes. `None` if it is the same rotation on the grid.
    pub fn rotated_axes(&self, degrees: f64) -> Option<[Point; 2]> {
        let axes = [Point { x: 1.0, y: 0.0 }, Point { x: 0.0, y: 1.0 }];
        (self.tile_width != self.tile_height && degrees.rem_euclid(180.0) != 0.0)
            .then(|| axes.map(|axis| self.screen(rotated(self.pixels(axis), degrees))))
    }
}
