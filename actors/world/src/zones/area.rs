//! The ground that a zone covers.

use serde::{Deserialize, Serialize};

use crate::map::{Form, MapObject, rotated};
use crate::point::{COORDINATE_MAX, Point};

/// No zone is a polygon with more corners.
pub const ZONE_CORNERS_MAX: usize = 1024;
/// Beyond every body, and beyond every corner of a valid map object however it is rotated.
const EXTENT_MAX: f64 = 4.0 * COORDINATE_MAX;

/// Like a tile, an area includes its upper and left edges but not the others, so neighbours share no point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Area {
    Rectangle {
        least: Point,
        most: Point,
    },
    /// `axis` is the direction of the first radius.
    Ellipse {
        centre: Point,
        axis: Point,
        radii: Point,
    },
    /// Filled by the even-odd rule.
    Polygon(Vec<Point>),
}

impl Area {
    pub fn rectangle(corner: Point, size: Point) -> Self {
        let within = |value: f64| if value.is_nan() { 0.0 } else { value.clamp(-EXTENT_MAX, EXTENT_MAX) };
        let opposite = corner.plus(Point { x: size.x.max(0.0), y: size.y.max(0.0) });
        let [least, most] = [corner, opposite].map(|point| Point { x: within(point.x), y: within(point.y) });
        Self::Rectangle { least, most }
    }

    pub fn of_object(object: &MapObject) -> Result<Self, String> {
        let (corner, size) = (Point { x: object.x, y: object.y }, Point { x: object.width, y: object.height });
        let rotation = object.shape.rotation;
        let polygon = || Self::Polygon(object.outline().points);
        let area = match &object.shape.form {
            Form::Rectangle | Form::Ellipse if size == Point::ZERO => Self::rectangle(corner, size),
            Form::Rectangle if rotation == 0.0 => Self::rectangle(corner, size),
            Form::Rectangle => polygon(),
            Form::Ellipse if object.shape.skewed_axes.is_some() => polygon(),
            Form::Ellipse => {
                let axis = rotated(Point { x: 1.0, y: 0.0 }, rotation);
                Self::Ellipse { centre: object.centre(), axis, radii: size.times(0.5) }
            }
            Form::Polygon(points) if (3..=ZONE_CORNERS_MAX).contains(&points.len()) => polygon(),
            Form::Polygon(points) => {
                return Err(format!("a zone must have from 3 to {ZONE_CORNERS_MAX} corners, not {}", points.len()));
            }
            _ => return Err("a zone must be a rectangle, an ellipse or a polygon".into()),
        };
        if area.is_sound() { Ok(area) } else { Err("it lies too far from the origin".into()) }
    }

    pub fn is_sound(&self) -> bool {
        let near = |point: &Point| point.x.abs() <= EXTENT_MAX && point.y.abs() <= EXTENT_MAX;
        match self {
            Self::Rectangle { least, most } => near(least) && near(most) && least.x <= most.x && least.y <= most.y,
            Self::Ellipse { centre, axis, radii } => {
                near(centre) && near(radii) && radii.x.min(radii.y) >= 0.0 && (axis.length() - 1.0).abs() < 1e-9
            }
            Self::Polygon(corners) => (3..=ZONE_CORNERS_MAX).contains(&corners.len()) && corners.iter().all(near),
        }
    }

    /// The corners of a rectangle that contains every valid point of the area.
    pub fn bounds(&self) -> [Point; 2] {
        let bounds = match self {
            Self::Rectangle { least, most } => [*least, *most],
            Self::Ellipse { centre, radii, .. } => centre.square(radii.x.max(radii.y)),
            Self::Polygon(corners) => bounds_of(corners),
        };
        bounds.map(Point::made_valid)
    }

    pub fn outline(&self) -> Vec<Point> {
        const ELLIPSE_CORNERS: u32 = 32;
        match self {
            Self::Rectangle { least, most } => {
                vec![*least, Point { y: least.y, ..*most }, *most, Point { x: least.x, ..*most }]
            }
            Self::Ellipse { centre, axis, radii } => {
                let across = Point { x: -axis.y, y: axis.x };
                let corner = |index| {
                    let (sine, cosine) =
                        libm::sincos(std::f64::consts::TAU * f64::from(index) / f64::from(ELLIPSE_CORNERS));
                    centre.plus(axis.times(radii.x * cosine)).plus(across.times(radii.y * sine))
                };
                (0..ELLIPSE_CORNERS).map(corner).collect()
            }
            Self::Polygon(corners) => corners.clone(),
        }
    }

    pub fn contains(&self, at: Point) -> bool {
        match self {
            Self::Rectangle { least, most } => (least.x..most.x).contains(&at.x) && (least.y..most.y).contains(&at.y),
            Self::Ellipse { centre, axis, radii } => {
                let at = in_radii(at.minus(*centre), *axis, *radii);
                at.dot(at) < 1.0
            }
            Self::Polygon(corners) => {
                let spanning = edges(corners).filter(|(one, next)| (one.y > at.y) != (next.y > at.y));
                let beyond =
                    spanning.filter(|&(one, next)| at.x < one.towards(next, (at.y - one.y) / (next.y - one.y)).x);
                beyond.count() % 2 == 1
            }
        }
    }

    /// Replaces `cuts` by ascending fractions of the line, from 0 to 1. Between two cuts, the line is wholly inside or
    /// wholly outside.
    pub fn cut(&self, from: Point, to: Point, cuts: &mut Vec<f64>) {
        let way = to.minus(from);
        cuts.clear();
        match self {
            Self::Rectangle { least, most } => {
                cuts.extend(
                    [least, most].iter().flat_map(|edge| [(edge.x - from.x) / way.x, (edge.y - from.y) / way.y]),
                );
            }
            Self::Ellipse { centre, axis, radii } => {
                let [start, way] = [from.minus(*centre), way].map(|offset| in_radii(offset, *axis, *radii));
                let nearest = -start.dot(way) / way.dot(way);
                let miss = start.plus(way.times(nearest));
                let half_chord = ((1.0 - miss.dot(miss)) / way.dot(way)).sqrt();
                cuts.extend([nearest - half_chord, nearest + half_chord]);
            }
            Self::Polygon(corners) => {
                let side = |corner: Point| cross(way, corner.minus(from));
                let met = edges(corners).filter(|&(one, next)| side(one) * side(next) <= 0.0);
                cuts.extend(
                    met.map(|(one, next)| cross(one.minus(from), next.minus(one)) / cross(way, next.minus(one))),
                );
            }
        }
        // This also drops the infinities and NaNs of lines that miss or run parallel.
        cuts.retain(|&fraction| fraction > 0.0 && fraction < 1.0);
        cuts.extend([0.0, 1.0]);
        cuts.sort_unstable_by(f64::total_cmp);
        cuts.dedup();
    }
}

/// `points` is not empty.
pub(super) fn bounds_of(points: &[Point]) -> [Point; 2] {
    points.iter().fold([points[0]; 2], |[least, most], at| {
        [Point { x: least.x.min(at.x), y: least.y.min(at.y) }, Point { x: most.x.max(at.x), y: most.y.max(at.y) }]
    })
}

fn edges(corners: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    corners.iter().copied().zip(corners.iter().copied().cycle().skip(1))
}

/// An offset, in coordinates in which the ellipse is the unit circle.
fn in_radii(offset: Point, axis: Point, radii: Point) -> Point {
    Point { x: axis.dot(offset) / radii.x, y: cross(axis, offset) / radii.y }
}

fn cross(one: Point, other: Point) -> f64 {
    one.x * other.y - one.y * other.x
}
