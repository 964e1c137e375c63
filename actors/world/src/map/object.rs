//! What a designer has placed on a map.

use greenroom_kernel::Payload;
use serde::{Deserialize, Serialize};

use crate::point::Point;

/// A box in tiles, whose top-left corner is at `x` and `y` with the offsets of its layer and groups applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MapObject {
    pub id: u32,
    pub name: String,
    pub class: String,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    /// A table with sorted keys, which is empty if there are none.
    pub properties: Payload,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub form: Form,
    /// Degrees clockwise, about the object's `x` and `y`.
    pub rotation: f64,
}

/// What fills an object's box. Points are in tiles from the object's `x` and `y`, before rotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    Point,
    Rectangle,
    Ellipse,
    Capsule,
    Polygon(Vec<Point>),
    Polyline(Vec<Point>),
    Tile,
    Text(String),
}

impl MapObject {
    /// The middle of its box, where an NPC that is made from it stands.
    pub fn centre(&self) -> Point {
        let offset = rotated(Point { x: self.width / 2.0, y: self.height / 2.0 }, self.shape.rotation);
        Point { x: self.x + offset.x, y: self.y + offset.y }
    }

    pub(super) fn is_valid(&self) -> bool {
        let points = match &self.shape.form {
            Form::Polygon(points) | Form::Polyline(points) => points.as_slice(),
            _ => &[],
        };
        let own = [Point { x: self.x, y: self.y }, Point { x: self.width, y: self.height }, self.centre()];
        self.width >= 0.0 && self.height >= 0.0 && own.iter().chain(points).all(|point| point.is_valid())
    }
}

/// Exact for right angles, and the same on every machine, which the system's sine is not.
pub(crate) fn rotated(point: Point, degrees: f64) -> Point {
    let (sine, cosine) = match degrees.rem_euclid(360.0) {
        0.0 => (0.0, 1.0),
        90.0 => (1.0, 0.0),
        180.0 => (0.0, -1.0),
        270.0 => (-1.0, 0.0),
        other => libm::sincos(other.to_radians()),
    };
    Point { x: point.x * cosine - point.y * sine, y: point.x * sine + point.y * cosine }
}
