//! The state of a body that persists between ticks, apart from its position.

use serde::{Deserialize, Serialize};

use super::spec::BodySpec;
use crate::point::Point;

/// The speed limit of dynamic bodies, in tiles a second.
pub const SPEED_MAX: f64 = 100.0;
/// A body that is slower, and under no force, comes to rest.
const SPEED_MIN: f64 = 1e-3;
/// If an island changes a velocity by less than this fraction, the change is only rounding error.
const ROUNDING_FRACTION: f64 = 1e-6;
/// The limit on a force or an impulse. It is enough to bring the heaviest body to full speed at once, and is far from
/// overflowing.
const PUSH_MAX: f64 = 1e15;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Push {
    /// Changes the velocity by this, divided by the mass.
    Impulse(Point),
    /// Replaces the steady force, which lasts.
    Force(Point),
    /// A frozen body is immovable and at rest, and ignores impulses. It keeps its force for when it thaws.
    Freeze(bool),
    /// Sets the velocity and the force to zero.
    Stop,
}

/// A body that is not dynamic has no velocity or force, and is not frozen.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Body {
    pub spec: BodySpec,
    pub velocity: Point,
    pub force: Point,
    pub is_frozen: bool,
}

impl Body {
    pub fn new(spec: BodySpec) -> Self {
        Self { spec, velocity: Point::ZERO, force: Point::ZERO, is_frozen: false }
    }

    pub fn is_sound(&self) -> bool {
        // Capping may round upward.
        let is_capped = self.velocity.length() <= SPEED_MAX * 1.001 && self.force.length() <= PUSH_MAX * 1.001;
        self.spec.check().is_ok()
            && is_capped
            && (self.spec.dynamic || *self == Self::new(self.spec))
            && (!self.is_frozen || self.velocity == Point::ZERO)
    }

    pub fn push(&mut self, push: Push) {
        match push {
            Push::Impulse(_) if self.is_frozen => {}
            Push::Impulse(impulse) => {
                let change = capped(impulse, PUSH_MAX).times(self.spec.mass.recip());
                self.velocity = capped(self.velocity.plus(change), SPEED_MAX);
            }
            Push::Force(force) => self.force = capped(force, PUSH_MAX),
            Push::Freeze(true) => (self.is_frozen, self.velocity) = (true, Point::ZERO),
            Push::Freeze(false) => self.is_frozen = false,
            Push::Stop => (self.velocity, self.force) = (Point::ZERO, Point::ZERO),
        }
    }

    /// The body's motion under force and damping alone, over a tick of `seconds`.
    pub fn free_motion(&self, seconds: f64, speed_max: f64) -> FreeMotion {
        if self.force == Point::ZERO && self.velocity.length() < SPEED_MIN {
            return FreeMotion { during: Point::ZERO, after: Point::ZERO };
        }
        let BodySpec { damping, mass, .. } = self.spec;
        let decay = damping * seconds;
        let lost = -libm::expm1(-decay);
        let is_damped = decay > 1e-12;
        let seconds_of_force = if is_damped { lost / damping } else { seconds };
        let after = capped(self.velocity.times(1.0 - lost).plus(self.force.times(seconds_of_force / mass)), speed_max);
        if !is_damped {
            return FreeMotion { during: after, after };
        }
        let kept = lost / decay;
        let mean = capped(self.velocity.times(kept).plus(self.force.times((1.0 - kept) / (damping * mass))), speed_max);
        FreeMotion { during: if mean.length() > after.length() { mean } else { after }, after }
    }
}

/// A body's velocities if it meets nothing.
pub(super) struct FreeMotion {
    /// The constant velocity that is used for the whole tick. For a body that damping slows, it is the mean, so that
    /// the distance is exact. It is never slower than `after`, so [`Self::outcome`] never adds to a collision's speed.
    pub during: Point,
    after: Point,
}

impl FreeMotion {
    /// The velocity that it keeps, given what collisions have made of `during`.
    pub fn outcome(&self, velocity: Point) -> Point {
        if self.during == self.after {
            velocity
        } else if velocity.minus(self.during).length() <= ROUNDING_FRACTION * self.during.length() {
            self.after
        } else {
            // The length of `during` can underflow to zero.
            velocity.times((self.after.length() / self.during.length()).min(1.0)).plus(Point::ZERO)
        }
    }
}

/// Shortens a vector to `length_max`. One that is not finite becomes zero, and no part is left a negative zero.
pub(super) fn capped(vector: Point, length_max: f64) -> Point {
    if !(vector.x.is_finite() && vector.y.is_finite()) {
        return Point::ZERO;
    }
    if vector.length() <= length_max {
        return vector.plus(Point::ZERO);
    }
    // The square of its length may overflow, but not that of its direction.
    let longest = vector.x.abs().max(vector.y.abs());
    let direction = Point { x: vector.x / longest, y: vector.y / longest };
    direction.times(length_max / direction.length()).plus(Point::ZERO)
}
