//! The limits that neighbours and walls set to one step.

use super::lanes::{Floats, LANES, Lanewise, Mask, Vectors, all};
use super::vector::{Vector, greater, lesser, pick};
use crate::path::Mover;
use crate::point::{Point, Tile, floor};
use crate::terrain::Terrain;

/// How far the centre of a body that fits in a tile keeps from walls, at most. Two such bodies must be able to squeeze
/// past each other in a corridor of one tile.
const CLEARANCE_MAX: f32 = 0.18;
const CLEARANCE_MIN: f32 = 1e-4;
/// Rounding can take a box this far into a wall that it slides along. It still fits there.
const BOX_ROUNDING: f32 = 4e-7;

/// A half-plane: a step may go at most `distance` in the direction `normal`. `distance` is never negative, so standing
/// still is within all limits.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub normal: Vector,
    pub distance: f32,
}

impl Limit {
    /// It allows every step.
    pub const NONE: Self = Self { normal: Vector::ZERO, distance: f32::MAX };

    #[inline(always)]
    pub fn allows(&self, step: Vector) -> bool {
        step.dot(self.normal) <= self.distance
    }

    /// The nearest step that it allows.
    #[inline(always)]
    pub fn cut(&self, step: Vector) -> Vector {
        step - self.normal * greater(step.dot(self.normal) - self.distance, 0.0)
    }
}

/// A [`Limit`] for each lane.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub normal: Vectors,
    pub distance: Floats,
}

impl Limits {
    /// Of at most four limits.
    #[inline(always)]
    pub fn new(limits: &[Limit]) -> Self {
        let limit = |lane: usize| limits.get(lane).unwrap_or(&Limit::NONE);
        let [a, b, c, d] = [limit(0), limit(1), limit(2), limit(3)];
        let normal = Vectors::new([a.normal, b.normal, c.normal, d.normal]);
        Self { normal, distance: Floats::new([a.distance, b.distance, c.distance, d.distance]) }
    }

    #[inline(always)]
    pub fn forbid(&self, step: Vector) -> Mask {
        self.normal.along(step).above(self.distance)
    }
}

/// The step within all limits that is nearest to `wanted`. It is never longer than `wanted`, and never opposed to it.
///
/// This is Seidel's incremental method: if the best step so far breaks a limit, the new best lies on that limit's edge.
pub(super) fn nearest_within(limits: &[Limits], wanted: Vector) -> Vector {
    let mut best = wanted;
    for (index, group) in limits.iter().enumerate() {
        let mut broken = group.forbid(best).bits();
        while broken != 0 {
            let lane = broken.trailing_zeros() as usize % LANES;
            let normal = group.normal.lane(lane);
            let (foot, edge) = (normal * group.distance.as_array()[lane], normal.right());
            let narrow = |(least, most): (Floats, Floats), earlier: &Limits, lanes: Mask| {
                let slope = earlier.normal.along(edge);
                let crossing = (earlier.distance - earlier.normal.along(foot)) / slope;
                let bounds_below = lanes & slope.below(all(-1e-5)) & crossing.above(least);
                let bounds_above = lanes & slope.above(all(1e-5)) & crossing.below(most);
                (bounds_below.pick(crossing, least), bounds_above.pick(crossing, most))
            };
            let mut range = narrow((all(f32::MIN), all(f32::MAX)), group, Mask::before(lane));
            for earlier in &limits[..index] {
                range = narrow(range, earlier, Mask::all(true));
            }
            let (least, most) = (range.0.greatest(), range.1.least());
            // Rounding can make the range empty. Its end nearer to the foot is then the safe choice.
            let along = pick(least <= most, edge.dot(wanted), 0.0);
            best = foot + edge * lesser(greater(along, lesser(least, most)), greater(least, most));
            broken = group.forbid(best).bits() & !1 << lane;
        }
    }
    best
}

/// A body as walls see it.
#[derive(Clone, Copy)]
pub(super) enum Hull {
    /// A circle of this radius, which slides round corners.
    Round(f32),
    /// The box of a wide body, by half its width and height.
    Box(Point),
}

impl Hull {
    pub fn round(radius: f32) -> Self {
        Self::Round((0.5 - 0.75 * radius).min(CLEARANCE_MAX).min(radius))
    }
}

/// One step of a body whose centre is on a free tile.
#[derive(Clone, Copy)]
pub(super) struct WallQuery {
    pub at: Point,
    pub hull: Hull,
    /// The step that it wants, and the longest that it may take.
    pub wanted: Vector,
    pub reach: f32,
    /// It may go as near to a wall as this point is.
    pub towards: Option<Point>,
}

impl WallQuery {
    /// How far from the body's centre a wall can matter, along either axis.
    #[inline(always)]
    fn extent(&self) -> f64 {
        match self.hull {
            Hull::Round(radius) => f64::from(radius + self.reach),
            Hull::Box(half) => half.x.max(half.y) + f64::from(self.reach),
        }
    }
}

/// Adds the limits that keep the body out of all walls, and off the tiles that are closed to it.
#[inline]
pub(super) fn add_walls(terrain: &Terrain, mover: &Mover, query: &WallQuery, limits: &mut Vec<Limit>) {
    let own = query.at.tile();
    add_rows(query, |y| terrain.walls_from(Tile { x: own.x - 32, y }), limits);
    if mover.has_costs(terrain) {
        add_closed_tiles(terrain, mover, query, limits);
    }
}

#[inline(never)]
fn add_closed_tiles(terrain: &Terrain, mover: &Mover, query: &WallQuery, limits: &mut Vec<Limit>) {
    let Some(closed) = mover.closed_tiles(terrain, query.at) else { return };
    let query = WallQuery { hull: closed.wide_box().map_or(query.hull, Hull::Box), ..*query };
    let (first, extent) = (query.at.tile().x - 32, query.extent());
    let columns = floor(query.at.x - extent).max(first)..=floor(query.at.x + extent).min(first + 63);
    let row = |y| columns.clone().map(|x| u64::from(closed.contains(Tile { x, y })) << (x - first)).sum();
    add_rows(&query, row, limits);
}

/// `row` gives a bit for each wall of a row. Bit 32 is the body's own column.
///
/// A wall's limit also covers every wall that is further off along both axes. So only the nearest wall of a row on
/// either side counts, and only if it is nearer than those of the rows before.
#[inline(always)]
fn add_rows(query: &WallQuery, row: impl Fn(i32) -> u64, limits: &mut Vec<Limit>) {
    let (at, own, extent) = (query.at, query.at.tile(), query.extent());
    // The number of columns to the nearest wall on each side.
    let nearest = |walls: u64| [((walls << 31).leading_zeros() as i32), ((walls >> 32).trailing_zeros() as i32)];
    let mut beside = [own.x - floor(at.x - extent) + 1, floor(at.x + extent) - own.x + 1];
    let mut add_row = |y: i32, nearer_than: &mut [i32; 2]| {
        let [left, right] = nearest(row(y));
        let mut add = |columns: i32| limits.push(wall_limit(query, own, Tile { x: own.x + columns, y }, limits));
        let (has_left, has_right) = (left < nearer_than[0], (right < nearer_than[1]) & (right > 0));
        // The nearer wall comes first, since the limit of a corner depends on the earlier limits.
        if has_left & has_right {
            (if right < left { [right, -left] } else { [-left, right] }).into_iter().for_each(add);
        } else if has_left | has_right {
            add(if has_left { -left } else { right });
        }
        *nearer_than = [left.min(nearer_than[0]), right.min(nearer_than[1])];
    };
    add_row(own.y, &mut beside);
    let (mut above, mut below) = (beside, beside);
    (floor(at.y - extent)..own.y).rev().for_each(|y| add_row(y, &mut above));
    (own.y + 1..floor(at.y + extent) + 1).for_each(|y| add_row(y, &mut below));
}

/// How far a point lies outside a tile along each axis. It is negative where the point is abreast of the tile.
#[inline(always)]
fn gaps(at: Point, wall: Tile) -> Point {
    let centre = wall.centre();
    Point { x: (centre.x - at.x).abs() - 0.5, y: (centre.y - at.y).abs() - 0.5 }
}

#[inline]
fn wall_limit(query: &WallQuery, own: Tile, wall: Tile, earlier: &[Limit]) -> Limit {
    let heading = own.heading(wall);
    let side = Vector { x: heading.x as f32, y: heading.y as f32 };
    let outside = |at: Point| {
        let gaps = Vector::from(gaps(at, wall));
        Vector { x: gaps.x.max(0.0), y: gaps.y.max(0.0) }
    };
    match query.hull {
        Hull::Round(radius) => {
            let gaps = outside(query.at);
            let distance = gaps.length();
            let normal = match distance > 1e-9 {
                true => Vector { x: gaps.x * side.x, y: gaps.y * side.y } * distance.recip(),
                false => side.unit(),
            };
            let clearance = query.towards.map_or(radius, |towards| outside(towards).length().min(radius));
            Limit { normal, distance: (distance - clearance.max(CLEARANCE_MIN)).max(0.0) }
        }
        Hull::Box(half) => {
            // Either axis along which the box is clear of the tile keeps the two apart. It takes the one that suits.
            let gaps = Vector::from(gaps(query.at, wall).minus(half));
            let wanted = earlier.iter().fold(query.wanted, |step, limit| limit.cut(step));
            let slack = Vector { x: gaps.x - wanted.x * side.x, y: gaps.y - wanted.y * side.y };
            let is_corner = gaps.x >= -BOX_ROUNDING && gaps.y >= -BOX_ROUNDING;
            let is_across = if is_corner { slack.x > slack.y } else { gaps.x > gaps.y };
            if is_across && heading.x != 0 || heading.y == 0 {
                Limit { normal: Vector { y: 0.0, ..side }, distance: gaps.x.max(0.0) }
            } else {
                Limit { normal: Vector { x: 0.0, ..side }, distance: gaps.y.max(0.0) }
            }
        }
    }
}
