//! The last resort, for a jam of any shape.
//!
//! A body that gets nowhere in a demand, a retreat or a plug **withdraws**: it goes a short way in a drawn direction,
//! drives back whoever is there, and then tries again. As with the back-off of Ethernet, the draws differ between
//! bodies and between attempts, and their range grows while the jam lasts. They follow from the body's id and its rank.

use std::f32::consts::TAU;

use greenroom_kernel::Random;

use super::driver::Driver;
use super::{COOLDOWN_SECONDS, LOW_URGENCY, PLUG_URGENCY, Retreat, URGENCY_MAX};
use crate::crowd::contacts::{Contacts, TOUCHING, own_direction};
use crate::crowd::limits::{Limit, Limits};
use crate::crowd::right_of_way::OUTRANKING_SECONDS;
use crate::crowd::step::Step;
use crate::crowd::vector::Vector;
use crate::path::Bar;

/// A body is idle while it stays this near to one place, in tiles or in its radii, whichever is more.
const IDLE_DISTANCE: f32 = 0.3;
/// It withdraws after one to two times so many idle seconds.
const PATIENCE_SECONDS: f32 = 2.5;
/// The shortest withdrawal, in seconds and in the body's widths. A body that is not wide counts as one tile wide.
const WITHDRAWAL_SECONDS: f32 = 1.0;
/// A body draws anew each time that its rank has grown by so many seconds.
const DRAW_SECONDS: f32 = 2.0;
/// The range of [`growth`] widens by 1 in so many seconds of rank, up to this.
const GROWTH_SECONDS: f32 = 15.0;
const GROWTH_MAX: f32 = 2.0;
/// A body tries so many directions. A walker adds this share of the direction that it came from to each.
const DIRECTIONS: usize = 14;
const BACKWARDS: f32 = 0.7;
/// A walker in a plug need only get to its own side of the corridor. It adds so much of the direction to its right, and
/// withdraws by this share of the usual length.
const RIGHTWARDS: f32 = 2.0;
const PLUG_SHARE: f32 = 0.5;
/// A tangled body shoves once it has stood still for so many seconds.
const CAGED_SECONDS: f32 = 1.0;

/// By how much a withdrawal is longer than the shortest, or a refuge further off than the nearest, as a share of that.
pub(super) fn growth(rank: f32, draws: &mut Random) -> f32 {
    draws.fraction() as f32 * (rank / GROWTH_SECONDS).clamp(0.0, GROWTH_MAX)
}

impl Step<'_> {
    pub(super) fn draws(&self, rank: f32) -> Random {
        Random::new(self.me.actor.0, (rank / DRAW_SECONDS) as u64)
    }

    /// Counts for how long the agent has been idle, and turns its retreat or demand into a withdrawal if that is long.
    pub(super) fn withdraw_if_idle(
        &self,
        retreat: Retreat,
        contacts: &Contacts,
        limits: &mut Vec<Limits>,
        walls: &mut Vec<Limit>,
    ) -> Retreat {
        let (me, motion) = (self.me, &self.agent.motion);
        let Retreat { idle_seconds, idle_at, .. } = motion.retreat;
        if retreat.is_on && retreat.urgency == 0 {
            // Two bodies that are wedged can drive each other by turns, so a cooldown must not clear the idle time.
            return Retreat { idle_seconds, idle_at, ..retreat };
        } else if retreat.urgency == 0 || idle_at.distance(me.at) >= f64::from(IDLE_DISTANCE * me.radius.max(1.0)) {
            return Retreat { idle_seconds: 0.0, idle_at: me.at, ..retreat };
        }
        // The time runs more slowly for a body that needs long to get that far even at full speed.
        let seconds = if retreat.is_on { self.scene.seconds } else { self.seconds };
        let idle_seconds = idle_seconds + seconds * (self.agent.speed / me.radius.max(1.0)).min(1.0);
        let rank = if retreat.is_on { retreat.rank } else { motion.right_of_way.priority + self.scene.aging };
        let mut draws = self.draws(rank);
        if idle_seconds <= PATIENCE_SECONDS * (1.0 + draws.fraction() as f32) {
            return Retreat { idle_seconds, idle_at, ..retreat };
        }
        let is_in_plug = !retreat.is_on && retreat.urgency == PLUG_URGENCY;
        let factor = (1.0 + growth(rank, &mut draws)) * if is_in_plug { PLUG_SHARE } else { 1.0 };
        let (length, steps) = ((2.0 * me.radius).max(1.0) * factor, self.steps_in(WITHDRAWAL_SECONDS * factor));
        let mut withdrawal = Retreat {
            is_on: true,
            is_withdrawal: true,
            urgency: if is_in_plug { LOW_URGENCY } else { retreat.urgency },
            steps_left: steps.saturating_add(self.steps_in(COOLDOWN_SECONDS)),
            search_steps: steps,
            rank,
            idle_seconds: 0.0,
            idle_at,
            leg: Vector::ZERO,
        };
        // It takes the first direction in which it can move freely, or else the freest.
        let course = self.wish.map_or(Vector::ZERO, |wish| wish.course);
        let (bias, mut freest) =
            (course.right() * if is_in_plug { RIGHTWARDS } else { 0.0 } - course * BACKWARDS, -1.0);
        for _ in 0..DIRECTIONS {
            let (y, x) = libm::sincosf(TAU * draws.fraction() as f32);
            let direction = (Vector { x, y } + bias).unit();
            let free = self.retreating_step(direction * self.stride, &withdrawal, contacts, limits, walls).length();
            if free > freest && freest < 0.5 * self.stride {
                (freest, withdrawal.leg) = (free, direction * length);
            }
        }
        withdrawal
    }

    /// A standing body can be trapped in a niche that is too shallow to let its driver by. If a refuge lies further
    /// along the driver's way, the body outranks the driver and withdraws towards that refuge. `driven` is its retreat
    /// so far.
    pub(super) fn break_out(&self, driver: Driver, driven: Retreat, contacts: &Contacts) -> Option<Retreat> {
        let (figure, stands) = (driver.figure as usize, self.wish.is_none() && !self.agent.will_walk_on());
        let (is_in_the_way, way) = match driver.urgency {
            URGENCY_MAX => (self.scene.tracks[figure].is_held_up, self.scene.manners[figure].course),
            _ => (driven.urgency > LOW_URGENCY, driver.heading),
        };
        // The driver may be held up by something else, so only half of the draws lead to a breakout.
        if !stands || !is_in_the_way || self.draws(driven.rank).bits().is_multiple_of(2) {
            return None;
        }
        let escape = self.find_escape(driver, Bar::BehindPursuer(way.into()), TOUCHING, contacts);
        let leg = Vector::between(self.me.at, escape.end.filter(|_| escape.has_refuge)?);
        let seconds = WITHDRAWAL_SECONDS + leg.length() / self.agent.speed + COOLDOWN_SECONDS;
        let (rank, steps_left) = (driven.rank + OUTRANKING_SECONDS, self.steps_in(seconds));
        Some(Retreat { is_withdrawal: true, leg, rank, steps_left, ..driven })
    }

    /// An agent that must get out of a wall or a pile does not retreat. But the bodies round it can form a cage, in
    /// which it stays tangled. It then **shoves**: it drives back the bodies on one side, and a second later on
    /// another.
    pub(super) fn shove(&mut self) -> Retreat {
        let motion = &mut self.agent.motion;
        if motion.still_seconds <= CAGED_SECONDS || motion.scattering > 0 || self.is_in_wall {
            return Retreat::default();
        }
        motion.heading = own_direction(self.me.actor, (motion.still_seconds % 256.0) as u8);
        Retreat { urgency: LOW_URGENCY, is_on: true, ..Retreat::default() }
    }
}
