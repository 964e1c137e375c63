//! A body during one tick.

use greenroom_kernel::ActorId;

use super::spec::{BodySpec, Outline};
use super::{PARTING_GAP, TOUCHING_GAP};
use crate::point::Point;

pub(super) struct Piece {
    pub spec: BodySpec,
    pub outline: Outline,
    /// Whether it can be pushed: it is dynamic, and not frozen, walking or shut in a wall.
    pub is_free: bool,
    pub start: Point,
    pub velocity: Point,
    /// How far it is expected to go at most, in tiles.
    pub travel: f64,
    /// Its places after equal parts of the tick. Empty if it stands still.
    pub trail: Vec<Point>,
    /// The bodies that it may meet, sorted. Each of them lists it in turn.
    pub neighbours: Vec<ActorId>,
}

impl Piece {
    pub fn standing(spec: BodySpec, start: Point) -> Self {
        let (trail, neighbours) = Default::default();
        Self {
            spec,
            outline: spec.outline(),
            is_free: false,
            start,
            velocity: Point::ZERO,
            travel: 0.0,
            trail,
            neighbours,
        }
    }

    pub fn end(&self) -> Point {
        self.trail.last().copied().unwrap_or(self.start)
    }

    /// How far from its start, along an axis, it may touch anything.
    pub fn reach(&self) -> f64 {
        self.outline.extent() + self.travel + PARTING_GAP
    }

    pub fn collides_with(&self, other: &Self) -> bool {
        !self.spec.sensor && !other.spec.sensor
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
            let share = part as f64 / parts as f64;
            other.place_at(share).minus(self.place_at(share))
        };
        (0..parts).any(|part| self.meets_along(other.outline, offset(part), offset(part + 1)))
    }

    /// The gap is convex along a line, so a third of the line can be ruled out at a time.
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

    fn place_at(&self, share: f64) -> Point {
        let progress = share * self.trail.len() as f64;
        let part = progress as usize;
        let Some(&to) = self.trail.get(part) else { return self.end() };
        part.checked_sub(1).map_or(self.start, |last| self.trail[last]).towards(to, progress - part as f64)
    }
}
