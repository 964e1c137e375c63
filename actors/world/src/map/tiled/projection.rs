//! Converts Tiled's pixels to tiles, on orthogonal and isometric maps.

use crate::map::Form;
use crate::point::{Point, Tile};

pub struct Projection {
    pub isometric: bool,
    pub tile_width: f64,
    pub tile_height: f64,
    /// The map's first tile, in Tiled's coordinates.
    pub corner: Tile,
}

impl Projection {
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

    /// The form of a polygon or polyline, and the top-left corner and size of its bounding box.
    pub fn polygon(&self, pixels: &[Point], form: fn(Vec<Point>) -> Form) -> (Form, Point, Point) {
        let points: Vec<Point> = pixels.iter().map(|point| self.ground(*point)).collect();
        let extreme = |pick: fn(f64, f64) -> f64| {
            points.iter().copied().reduce(|a, b| Point { x: pick(a.x, b.x), y: pick(a.y, b.y) }).unwrap_or(Point::ZERO)
        };
        let least = extreme(f64::min);
        let from_corner = |point: Point| Point { x: point.x - least.x, y: point.y - least.y };
        (form(points.iter().copied().map(from_corner).collect()), least, from_corner(extreme(f64::max)))
    }

    /// The form of a tile's image, and the top-left corner and size of its box.
    ///
    /// On an isometric map an image stands upright. Its box is the square of ground under it, which is as wide on the
    /// screen as the image, and whose nearest corner is the middle of the image's lower edge.
    pub fn image(&self, pixels: Point, alignment: Option<Point>) -> (Form, Point, Point) {
        let Point { x: across, y: down } =
            alignment.unwrap_or(Point { x: if self.isometric { 0.5 } else { 0.0 }, y: 1.0 });
        if self.isometric {
            let foot = self.screen(Point { x: (0.5 - across) * pixels.x, y: (1.0 - down) * pixels.y });
            let side = pixels.x / self.tile_width;
            (Form::Tile, Point { x: foot.x - side, y: foot.y - side }, Point { x: side, y: side })
        } else {
            let size = self.ground(pixels);
            (Form::Tile, Point { x: -across * size.x, y: -down * size.y }, size)
        }
    }
}
