//! Which way a walking agent looks.

use std::f64::consts::PI;

use super::agent::Motion;
use super::figure::Figure;
use super::retreat::WIDE_RADIUS;
use super::vector::Vector;
use super::wish::Wish;

/// In a throng, the most radians a second by which a body turns.
const FACING_RATE: f32 = 4.0;
/// A wide body that veers often changes its waypoint, and each change jolts its way. So its facing follows that way
/// with a delay of so many seconds.
const WIDE_DELAY_SECONDS: f32 = 0.2;

/// The agent's new facing, if it should turn. `way` is where it is going. In a throng, and while a wide body veers,
/// it is given the seconds of the step, and turns gradually.
#[inline(always)]
pub(super) fn face(motion: &mut Motion, me: &Figure, wish: &Wish, way: Vector, seconds: Option<f32>) -> Option<f64> {
    let mut facing = if wish.gaze == Vector::ZERO { way } else { wish.gaze };
    let is_exact = wish.gaze == Vector::ZERO && motion.turn == 0.0 && seconds.is_none();
    // In a throng it turns only for more than three degrees.
    if facing == Vector::ZERO || facing.dot(motion.facing) > if is_exact { 0.999_999 } else { 0.998_5 } {
        return None;
    }
    if let Some(seconds) = seconds.filter(|_| motion.facing != Vector::ZERO) {
        let off = libm::copysignf(1.0, facing.dot(motion.facing.right()));
        let mut angle = FACING_RATE * seconds;
        if me.radius > WIDE_RADIUS {
            let whole = libm::acosf(facing.dot(motion.facing).max(-1.0));
            angle = angle.min(whole * seconds / (seconds + WIDE_DELAY_SECONDS));
        }
        let turned = motion.facing.turned((off * angle).clamp(-1.5, 1.5)).unit();
        facing = if turned.dot(motion.facing) > facing.dot(motion.facing) { turned } else { facing };
    }
    motion.facing = facing;
    if is_exact { me.at.angle_to(wish.towards) } else { Some(f64::from(facing.angle()).clamp(-PI, PI)) }
}
