//! Places in the world, and the tiles that contain them.

use serde::{Deserialize, Serialize};

/// No body, goal or map object lies further from the origin along either axis.
pub const COORDINATE_MAX: f64 = 1e9;

/// A place, in tiles. Tile (i, j) covers `i <= x < i + 1` and `j <= y < j + 1`, and y grows downward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

impl Point {
    pub(crate) const ZERO: Self = Self { x: 0.0, y: 0.0 };

    /// Whether both coordinates are numbers within [`COORDINATE_MAX`].
    #[inline]
    pub fn is_valid(self) -> bool {
        self.x.abs() <= COORDINATE_MAX && self.y.abs() <= COORDINATE_MAX
    }

    #[inline]
    pub fn distance_squared(self, other: Self) -> f64 {
        let (dx, dy) = (other.x - self.x, other.y - self.y);
        dx * dx + dy * dy
    }

    #[inline]
    pub fn distance(self, other: Self) -> f64 {
        self.distance_squared(other).sqrt()
    }

    /// The direction to `other` as a vector of length 1. `None` if the two are the same point, or as good as.
    #[inline]
    pub(crate) fn direction_to(self, other: Self) -> Option<Self> {
        let distance = self.distance(other);
        (distance > 0.0).then(|| Self { x: (other.x - self.x) / distance, y: (other.y - self.y) / distance })
    }

    /// The direction to `other` in radians, from -π to π. `None` if the two are the same point.
    pub fn angle_to(self, other: Self) -> Option<f64> {
        (self != other).then(|| libm::atan2(other.y - self.y, other.x - self.x))
    }

    #[inline]
    pub(crate) fn plus(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }

    #[inline]
    pub(crate) fn minus(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y }
    }

    #[inline]
    pub(crate) fn times(self, factor: f64) -> Self {
        Self { x: self.x * factor, y: self.y * factor }
    }

    #[inline]
    pub(crate) fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y
    }

    #[inline]
    pub(crate) fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    /// The point that lies that fraction of the way to `other`.
    #[inline]
    pub(crate) fn towards(self, other: Self, fraction: f64) -> Self {
        self.plus(other.minus(self).times(fraction))
    }

    /// The least and the greatest corner of the square that reaches that far along each axis.
    #[inline]
    pub(crate) fn square(self, reach: f64) -> [Self; 2] {
        [-reach, reach].map(|by| Self { x: self.x + by, y: self.y + by }.made_valid())
    }

    /// The fractions of the line to `other` at which it enters and leaves a rectangle, if it meets the rectangle.
    pub(crate) fn part_within(self, other: Self, [least, most]: [Self; 2]) -> Option<(f64, f64)> {
        let part = |from: f64, to: f64, least: f64, most: f64| {
            if from == to {
                return (least..=most).contains(&from).then_some((0.0, 1.0));
            }
            let (one, other) = ((least - from) / (to - from), (most - from) / (to - from));
            Some((one.min(other), one.max(other)))
        };
        let (across, down) = (part(self.x, other.x, least.x, most.x)?, part(self.y, other.y, least.y, most.y)?);
        let (enters, leaves) = (across.0.max(down.0).max(0.0), across.1.min(down.1).min(1.0));
        (enters <= leaves).then_some((enters, leaves))
    }

    /// The nearest valid point, with zero for NaN.
    #[inline]
    pub(crate) fn made_valid(self) -> Self {
        let valid = |value: f64| if value.is_nan() { 0.0 } else { value.clamp(-COORDINATE_MAX, COORDINATE_MAX) };
        if self.is_valid() { self } else { Self { x: valid(self.x), y: valid(self.y) } }
    }

    #[inline(always)]
    pub(crate) fn tile(self) -> Tile {
        Tile { x: floor(self.x), y: floor(self.y) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tile {
    pub x: i32,
    pub y: i32,
}

impl Tile {
    /// Both coordinates in one word, for a hash map.
    #[inline]
    pub fn key(self) -> u64 {
        u64::from(self.x as u32) << 32 | u64::from(self.y as u32)
    }

    #[inline]
    pub fn centre(self) -> Point {
        Point { x: f64::from(self.x) + 0.5, y: f64::from(self.y) + 0.5 }
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }

    #[inline]
    pub fn minus(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y }
    }

    /// The tile that is that much further along both axes.
    #[inline]
    pub fn offset(self, by: i32) -> Self {
        Self { x: self.x + by, y: self.y + by }
    }

    /// The lower of the two coordinates along each axis.
    #[inline]
    pub fn least(self, other: Self) -> Self {
        Self { x: self.x.min(other.x), y: self.y.min(other.y) }
    }

    #[inline]
    pub fn greatest(self, other: Self) -> Self {
        Self { x: self.x.max(other.x), y: self.y.max(other.y) }
    }

    /// The tiles of the rectangle from this one to `last`, row by row.
    #[inline]
    pub fn up_to(self, last: Self) -> impl Iterator<Item = Self> {
        let rows = if self.x <= last.x { self.y..last.y + 1 } else { 0..0 };
        rows.flat_map(move |y| (self.x..last.x + 1).map(move |x| Self { x, y }))
    }

    /// The numbers of diagonal and of straight moves that lead to `other` when nothing is in the way.
    #[inline]
    pub fn moves_to(self, other: Self) -> (u32, u32) {
        let (dx, dy) = (self.x.abs_diff(other.x), self.y.abs_diff(other.y));
        (dx.min(dy), dx.abs_diff(dy))
    }

    /// The first move towards `other`: a diagonal one, while any is left.
    #[inline]
    pub fn heading(self, other: Self) -> Self {
        Self { x: (other.x - self.x).signum(), y: (other.y - self.y).signum() }
    }

    /// Where the way to `other` turns, if it makes its diagonal moves first.
    #[inline]
    pub fn bend(self, other: Self) -> Self {
        let (heading, diagonal) = (self.heading(other), self.moves_to(other).0 as i32);
        Self { x: self.x + heading.x * diagonal, y: self.y + heading.y * diagonal }
    }
}

/// Saturates, and gives zero for NaN. `f64::floor` is a library call on baseline x86-64.
#[inline]
pub(crate) fn floor(value: f64) -> i32 {
    // Between 2^52 and 2^53, the low bits of an `f64` count whole numbers, so adding this rounds to the nearest.
    const SHIFT: f64 = (3u64 << 51) as f64;
    let value = if value.is_nan() { 0.0 } else { value };
    let value = if value > i32::MIN.into() { value } else { i32::MIN.into() };
    let value = if value < i32::MAX.into() { value } else { i32::MAX.into() };
    let rounded = value + SHIFT;
    rounded.to_bits() as i32 - i32::from(rounded - SHIFT > value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floor_agrees_with_the_library() {
        let wholes = [0.0, 1.0, 2.0, 7.0, 1e9, i32::MAX.into(), -f64::from(i32::MIN), 1e18, f64::INFINITY, f64::NAN];
        for whole in wholes.into_iter().flat_map(|whole: f64| [whole, -whole]) {
            for value in [whole.next_down(), whole, whole.next_up(), whole + 0.25, whole + 0.5, whole + 0.75] {
                assert_eq!(floor(value), value.floor() as i32, "{value}");
            }
        }
    }
}
