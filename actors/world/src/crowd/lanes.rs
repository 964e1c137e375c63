//! Arithmetic on four neighbours at once, each in a **lane** of a SIMD register.
//!
//! Only operations that IEEE 754 defines exactly are used, so every processor gives the same results.

use std::ops::{Add, BitAnd, BitOr, BitOrAssign, Mul, Not, Sub};

pub(super) use wide::f32x4 as Floats;
use wide::u32x4;

use super::vector::{Vector, greater, lesser};
use crate::grid::set_bits;

pub(super) const LANES: usize = 4;

#[inline(always)]
pub(super) fn all(value: f32) -> Floats {
    Floats::new([value; LANES])
}

/// `array::map`, which the compiler does not always inline.
#[inline(always)]
pub(super) fn each<T: Copy, U>([a, b, c, d]: [T; LANES], read: impl Fn(T) -> U) -> [U; LANES] {
    [read(a), read(b), read(c), read(d)]
}

/// Comparisons, and what else [`Floats`] lack.
pub(super) trait Lanewise: Sized {
    fn below(self, other: Self) -> Mask;
    fn above(self, other: Self) -> Mask;
    fn equals(self, other: Self) -> Mask;
    /// Unlike `max` and `min`, these two treat zeros and NaN alike on all processors.
    fn at_least(self, other: Self) -> Self;
    fn at_most(self, other: Self) -> Self;
    fn lane(self, lane: usize) -> f32;
    fn least(self) -> f32;
    fn greatest(self) -> f32;
}

impl Lanewise for Floats {
    #[inline(always)]
    fn below(self, other: Self) -> Mask {
        Mask(self.simd_lt(other))
    }

    #[inline(always)]
    fn above(self, other: Self) -> Mask {
        Mask(other.simd_lt(self))
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Mask {
        Mask(self.simd_eq(other))
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> Self {
        self.above(other).pick(self, other)
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> Self {
        self.below(other).pick(self, other)
    }

    #[inline(always)]
    fn lane(self, lane: usize) -> f32 {
        self.as_array()[lane % LANES]
    }

    #[inline(always)]
    fn least(self) -> f32 {
        let [a, b, c, d] = self.to_array();
        lesser(lesser(a, c), lesser(b, d))
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        let [a, b, c, d] = self.to_array();
        greater(greater(a, c), greater(b, d))
    }
}

/// A `bool` for each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Mask(Floats);

impl Mask {
    #[inline(always)]
    pub fn all(value: bool) -> Self {
        Self(all(f32::from_bits(u32::from(value).wrapping_neg())))
    }

    /// True for the lanes before that one.
    #[inline(always)]
    pub fn before(lane: usize) -> Self {
        Floats::new([0.0, 1.0, 2.0, 3.0]).below(all(lane as u32 as f32))
    }

    /// True for the lanes whose word has the bits of `value`, among the bits of `field`.
    #[inline(always)]
    pub fn matching(words: [u32; LANES], field: u32, value: u32) -> Self {
        Self(Floats::from_bits((u32x4::new(words) & u32x4::splat(field)).simd_eq(u32x4::splat(value))))
    }

    #[inline(always)]
    pub fn pick(self, then: Floats, otherwise: Floats) -> Floats {
        self.0.select(then, otherwise)
    }

    /// `value` in the lanes that are true, and 0 in the others.
    #[inline(always)]
    pub fn keep(self, value: Floats) -> Floats {
        self.0 & value
    }

    /// A bit for each lane.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0.to_bitmask()
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.bits() != 0
    }

    /// The numbers of the lanes that are true.
    #[inline(always)]
    pub fn lanes(self) -> impl Iterator<Item = usize> {
        set_bits(self.bits().into()).map(|lane| lane as usize % LANES)
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Mask {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

/// A [`Vector`] for each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Vectors {
    pub x: Floats,
    pub y: Floats,
}

impl Vectors {
    #[inline(always)]
    pub fn new([a, b, c, d]: [Vector; LANES]) -> Self {
        Self { x: Floats::new([a.x, b.x, c.x, d.x]), y: Floats::new([a.y, b.y, c.y, d.y]) }
    }

    #[inline(always)]
    pub fn all(Vector { x, y }: Vector) -> Self {
        Self { x: all(x), y: all(y) }
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> Floats {
        self.x * other.x + self.y * other.y
    }

    /// The dot product with the same vector in each lane.
    #[inline(always)]
    pub fn along(self, direction: Vector) -> Floats {
        self.dot(Self::all(direction))
    }

    #[inline(always)]
    pub fn length(self) -> Floats {
        self.dot(self).sqrt()
    }

    #[inline(always)]
    pub fn right(self) -> Self {
        Self { x: -self.y, y: self.x }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Vector {
        Vector { x: self.x.lane(lane), y: self.y.lane(lane) }
    }

    #[inline(always)]
    pub fn sum(self) -> Vector {
        (self.lane(0) + self.lane(2)) + (self.lane(1) + self.lane(3))
    }
}

impl Add for Vectors {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

impl Sub for Vectors {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y }
    }
}

impl Mul<Floats> for Vectors {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: Floats) -> Self {
        Self { x: self.x * factor, y: self.y * factor }
    }
}
