//! Directions, velocities and short distances.

use std::f32::consts::{FRAC_PI_4, PI};
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

use crate::point::Point;

/// It has half the precision of a [`Point`], so it never holds a position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vector {
    pub x: f32,
    pub y: f32,
}

impl Vector {
    pub const ZERO: Self = Self { x: 0.0, y: 0.0 };

    #[inline(always)]
    pub fn between(from: Point, to: Point) -> Self {
        Self { x: (to.x - from.x) as f32, y: (to.y - from.y) as f32 }
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y
    }

    #[inline(always)]
    pub fn length(self) -> f32 {
        self.dot(self).sqrt()
    }

    /// A quarter turn to the right, on a map whose y grows downward.
    #[inline(always)]
    pub fn right(self) -> Self {
        Self { x: -self.y, y: self.x }
    }

    /// The same direction with length 1, or zero if the vector is too short to have a direction.
    #[inline(always)]
    pub fn unit(self) -> Self {
        let length = self.length();
        if length > 1e-12 { self * length.recip() } else { Self::ZERO }
    }

    #[inline(always)]
    pub fn at_most(self, length: f32) -> Self {
        if self.dot(self) > length * length { self * (length / self.length()) } else { self }
    }

    /// The vector that lies that fraction of the way to `other`.
    #[inline(always)]
    pub fn towards(self, other: Self, fraction: f32) -> Self {
        self + (other - self) * fraction
    }

    /// The direction of a vector that is not zero, in radians from the x axis. It is as quick as [`cosine_and_sine`], and
    /// the error is under 0.000 1.
    #[inline(always)]
    pub fn angle(self) -> f32 {
        let (x, y) = (self.x.abs(), self.y.abs());
        // This is the tangent of the angle from the diagonal, which is from -1 to 1.
        let tangent = (y - x) / (y + x);
        let square = tangent * tangent;
        let series = 0.999_214 + square * (-0.321_175 + square * (0.146_264 - square * 0.038_986));
        let angle = FRAC_PI_4 + tangent * series;
        pick(self.x < 0.0, PI - angle, angle).copysign(self.y)
    }

    /// Turned to the right by an angle of at most 2.3 radians.
    #[inline(always)]
    pub fn turned(self, angle: f32) -> Self {
        let (cosine, sine) = cosine_and_sine(angle);
        self * cosine + self.right() * sine
    }
}

/// `f32::max` and `f32::min` for numbers that are not NaN, in one instruction.
#[inline(always)]
pub(super) fn greater(one: f32, other: f32) -> f32 {
    if one > other { one } else { other }
}

#[inline(always)]
pub(super) fn lesser(one: f32, other: f32) -> f32 {
    if one < other { one } else { other }
}

/// `if` without a branch.
#[inline(always)]
pub(super) fn pick(condition: bool, then: f32, otherwise: f32) -> f32 {
    f32::from_bits(std::hint::select_unpredictable(condition, then.to_bits(), otherwise.to_bits()))
}

/// By Taylor's series, which is quick and the same on every machine. The error is under 0.002 up to 2.3 radians.
#[inline(always)]
pub(super) const fn cosine_and_sine(angle: f32) -> (f32, f32) {
    let square = angle * angle;
    let cosine = 1.0 + square * (-0.5 + square * (1.0 / 24.0 + square * (-1.0 / 720.0 + square * (1.0 / 40320.0))));
    let sine = -1.0 / 6.0 + square * (1.0 / 120.0 + square * (-1.0 / 5040.0 + square * (1.0 / 362_880.0)));
    (cosine, angle + angle * square * sine)
}

impl From<Point> for Vector {
    #[inline(always)]
    fn from(Point { x, y }: Point) -> Self {
        Self { x: x as f32, y: y as f32 }
    }
}

impl From<Vector> for Point {
    #[inline(always)]
    fn from(Vector { x, y }: Vector) -> Self {
        Self { x: x.into(), y: y.into() }
    }
}

impl Add for Vector {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

impl AddAssign for Vector {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Vector {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y }
    }
}

impl Neg for Vector {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { x: -self.x, y: -self.y }
    }
}

impl Mul<f32> for Vector {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self { x: self.x * factor, y: self.y * factor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_angle_is_nearly_exact() {
        for exact in (-3141..=3141).map(|thousandths| thousandths as f32 / 1000.0) {
            let angle = (Vector { x: exact.cos(), y: exact.sin() } * 3.0).angle();
            assert!((angle - exact).abs() < 1e-4, "{angle} for {exact}");
        }
    }
}
