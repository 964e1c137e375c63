//! A limit on how often a walker among other bodies turns back, so that it cannot shake.

use serde::{Deserialize, Serialize};

use super::vector::{Vector, greater};

/// Each reversal adds so many milliseconds to a debt, which passes with time.
const DEBT_PER_REVERSAL: u16 = 500;
/// A body with more debt may not turn back. So it can turn back twice at once, and then twice a second.
const DEBT_MAX: u16 = 500;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Reversals {
    /// The rough direction of the body's latest move that could be seen.
    bearing: [i8; 2],
    debt: u16,
}

impl Reversals {
    /// Accounts for a move that takes so many seconds. Returns false if the body must stand still instead. A move that
    /// is no longer than `unseen` is always allowed.
    #[inline(always)]
    pub fn allow(&mut self, moved: Vector, unseen: f32, seconds: f32) -> bool {
        let debt = self.debt;
        self.debt = debt.saturating_sub((seconds * 1000.0 + 1.0) as u16);
        let (bearing, squared) = (Vector { x: self.bearing[0].into(), y: self.bearing[1].into() }, moved.dot(moved));
        if squared <= unseen * unseen {
            return true;
        }
        // A reversal is a turn by more than about 120 degrees.
        let along = moved.dot(bearing);
        if (along < 0.0) & (along * along > 0.22 * squared * bearing.dot(bearing)) {
            if debt > DEBT_MAX {
                return false;
            }
            self.debt += DEBT_PER_REVERSAL;
        }
        let scaled = moved * (127.0 / greater(moved.x.abs(), moved.y.abs()));
        self.bearing = [scaled.x as i8, scaled.y as i8];
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_turns_back_twice_at_once_and_then_twice_a_second() {
        for rate in [10, 20, 120] {
            let (mut reversals, mut moved, mut count) = (Reversals::default(), Vector { x: 0.1, y: 0.03 }, 0);
            let seconds = 1.0 / rate as f32;
            assert!(reversals.allow(moved, 0.001, seconds));
            for step in 0..10 * rate {
                let is_allowed = reversals.allow(-moved, 0.001, seconds);
                assert!(is_allowed || step >= 2);
                (moved, count) = if is_allowed { (-moved, count + 1) } else { (moved, count) };
            }
            assert!((19..=24).contains(&count), "{count} reversals at {rate} Hz");
        }
    }
}
