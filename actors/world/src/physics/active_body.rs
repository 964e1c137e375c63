//! A body's working state during one physics step.

use greenroom_kernel::ActorId;
use smallvec::{SmallVec, smallvec};

use super::body::capped;
use super::spec::{BodySpec, Material, Outline};
use super::{PARTING_GAP, TOUCHING_GAP};
use crate::point::Point;

/// A walk with corners is followed in parts of at most this many tiles.
const WALK_PART_MAX: f64 = 0.25;

pub(super) struct ActiveBody {
    pub material: Material,
    pub outline: Outline,
    /// Whether the body can be pushed: it is dynamic, and not frozen, walking or inside a wall.
    pub is_free: bool,
    /// Whether it has been given to a group of bodies that move together.
    pub is_grouped: bool,
    pub start: Point,
    /// Not used for a walk with corners, which has only its trail.
    pub velocity: Point,
    /// How far it is expected to go at most, in tiles.
    pub travel: f64,
    /// The body's positions at equal intervals through the tick. Empty if it stands still.
    pub trail: SmallVec<[Point; 1]>,
    /// The bodies that this body may meet, sorted. The relation is symmetric.
    pub neighbours: Vec<ActorId>,
}

impl ActiveBody {
    pub fn standing(spec: BodySpec, start: Point) -> Self {
        let (trail, neighbours) = Default::default();
        Self {
            material: Material::of(&spec),
            outline: spec.outline(),
            is_free: false,
            is_grouped: false,
            start,
            velocity: Point::ZERO,
            travel: 0.0,
            trail,
            neighbours,
        }
    }

    /// A body that walks `way`, which has two points at least. Only the last `travel_max` tiles of it count.
    pub fn walking(spec: BodySpec, way: &[Point], seconds: f64, travel_max: f64) -> Self {
        let end = way[way.len() - 1];
        if let &[start, _] = way {
            let stride = capped(end.minus(start), travel_max);
            let (velocity, travel) = (stride.times(seconds.recip()), stride.length());
            return Self { velocity, travel, trail: smallvec![end], ..Self::standing(spec, end.minus(stride)) };
        }
        let travel = way.windows(2).map(|leg| leg[1].minus(leg[0]).length()).sum::<f64>().min(travel_max);
        let parts = (travel / WALK_PART_MAX).ceil().max(2.0) as usize;
        let place = |part: usize| short_of_the_end(way, travel * (parts - part) as f64 / parts as f64);
        Self { travel, trail: (1..=parts).map(place).collect(), ..Self::standing(spec, place(0)) }
    }

    pub fn end(&self) -> Point {
        self.trail.last().copied().unwrap_or(self.start)
    }

    /// How far from its start, along an axis, it may touch anything.
    pub fn reach(&self) -> f64 {
        self.outline.extent() + self.travel + PARTING_GAP
    }

    pub fn collides_with(&self, other: &Self) -> bool {
        !self.material.sensor && !other.material.sensor
    }

    pub fn gap_at_start(&self, other: &Self) -> f64 {
        self.outline.gap(other.outline, other.start.minus(self.start))
    }

    pub fn gap_at_end(&self, other: &Self) -> f64 {
        self.outline.gap(other.outline, other.end().minus(self.end()))
    }

    /// Whether the two touch at any moment of the tick.
    pub fn meets(&self, other: &Self) -> bool {
        let parts = self.trail.len().max(other.trail.len()).max(1);
        let offset = |part: usize| {
            let fraction = part as f64 / parts as f64;
            other.place_at(fraction).minus(self.place_at(fraction))
        };
        (0..parts).any(|part| self.meets_along(other.outline, offset(part), offset(part + 1)))
    }

    /// A ternary search: the gap is convex along a line, so a third of the line can be ruled out at a time.
    fn meets_along(&self, other: Outline, mut from: Point, mut to: Point) -> bool {
        let gap = |offset: Point| self.outline.gap(other, offset) - TOUCHING_GAP;
        loop {
            let (least, length) = (gap(from).min(gap(to)), to.minus(from).length());
            if least <= 0.0 || least > length / 2.0 || length < 1e-3 {
                return least <= 0.0;
            }
            let (early, late) = (from.towards(to, 1.0 / 3.0), from.towards(to, 2.0 / 3.0));
            if gap(early) < gap(late) { to = late } else { from = early }
        }
    }

    /// Where it is after that fraction of the tick.
    pub fn place_at(&self, fraction: f64) -> Point {
        let progress = fraction * self.trail.len() as f64;
        let part = progress as usize;
        let Some(&to) = self.trail.get(part) else { return self.end() };
        part.checked_sub(1).map_or(self.start, |last| self.trail[last]).towards(to, progress - part as f64)
    }
}

/// The point on `way` that is `distance` before its end.
fn short_of_the_end(way: &[Point], mut distance: f64) -> Point {
    for leg in way.windows(2).rev() {
        let length = leg[1].minus(leg[0]).length();
        if distance < length {
            return leg[1].towards(leg[0], distance / length);
        }
        distance -= length;
    }
    way[0]
}
