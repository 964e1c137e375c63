//! Going on in a straight line for a few steps, without steering.
//!
//! An agent that steers chooses one move for a **span** of steps. It makes the first part of that move at once, and
//! **glides** through the rest. Its neighbours keep clear of the whole line that it has yet to glide along, so a glide
//! needs no checks, and is safe to break off anywhere.

use greenroom_kernel::ActorId;

use super::Crowd;
use super::agent::{Agent, State};
use super::figure::{Manner, Track};
use super::lanes::{Floats, Lanewise, all};
use super::right_of_way::exact_seconds;
use super::scene::Scene;
use super::step::Heading;
use super::tick::steps_in;
use super::vector::{Vector, pick};
use super::wish::Wish;
use crate::point::Point;

/// How long a span lasts, in seconds: usually, for a walker that others have slowed down, and
/// for a body that stands. Spans are shorter for an agent that is faster than usual.
const USUAL_SECONDS: f32 = 0.15;
const SLOW_SECONDS: f32 = 0.3;
const STANDING_SECONDS: f32 = 0.15;
/// A slow walker that has got no further for so many seconds is in a jam. Its spans then last so long, and are never cut
/// to less than so long.
const JAMMED_AFTER_SECONDS: f32 = 2.0;
const JAMMED_SECONDS: f32 = 0.6;
const JAMMED_SECONDS_MIN: f32 = 0.2;
/// An agent has been slowed down if it goes at less than this share of its speed. Its next move is then no longer than
/// it could go in so many seconds, so it need mind only the nearest bodies.
const SLOW: f32 = 0.2;
const SLOW_REACH_SECONDS: f32 = 0.05;
/// No glide is longer than this share of the body's radius, or of the usual radius if that is less.
const GLIDE_RADII: f32 = 0.8;
const USUAL_RADIUS: f32 = 0.4;
/// A glide ends this far short of a waypoint, since only a single step ends exactly on one.
const MARGIN: f32 = 0.002;
/// No span has more steps.
pub(super) const SPAN_MAX: f32 = 100.0;

/// The longest line that an agent of this radius can have yet to glide along.
#[inline(always)]
pub(super) fn glide_length_max(radius: Floats) -> Floats {
    radius.at_most(all(USUAL_RADIUS)) * GLIDE_RADII
}

/// For how many steps an agent chooses its next move, and how long that move may be.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub steps: u8,
    /// The span is never cut to fewer steps.
    pub least_steps: u8,
    pub reach: f32,
    /// Others have slowed the agent down.
    pub is_slow: bool,
}

impl Span {
    pub fn single(reach: f32) -> Self {
        Self { steps: 1, least_steps: 1, reach, is_slow: false }
    }

    /// `stride` is the longest single step. `wish` is given for an agent that walks or rests.
    #[inline(always)]
    pub fn choose(
        scene: &Scene<'_>,
        agent: &Agent,
        (at, last_step): (Point, Vector),
        wish: Option<&Wish>,
        heading: Heading,
        stride: f32,
        slowness: f32,
    ) -> Self {
        let (motion, length_max) = (&agent.motion, glide_length_max(all(agent.spec.radius)).lane(0));
        // The move must end before the walk has anything to decide.
        let room = match wish {
            Some(wish) if wish.is_steady && agent.state == State::Walking => {
                heading.distance.min(Vector::between(at, wish.goal).length() - wish.within) - MARGIN
            }
            None if agent.grace_steps > 0 => 0.0,
            None if motion.still_seconds > 0.0 || motion.scattering == 0 && !motion.retreat.is_on => f32::MAX,
            _ => 0.0,
        };
        let has_head_start = stride > 1.001 * agent.speed * scene.seconds;
        if agent.spec.is_dynamic || motion.plan.is_dodging || has_head_start || stride > length_max || room < stride {
            return Self::single(stride);
        }
        let steps_in = |seconds: f32| (seconds * slowness / scene.seconds + 0.01).min(SPAN_MAX);
        let is_hindered = (motion.hindrance != Vector::ZERO) | (motion.braking > 0.0) | wish.is_none();
        let slow = SLOW * agent.speed * scene.seconds;
        if is_hindered && last_step.dot(last_step) < slow * slow {
            let reach = (SLOW_REACH_SECONDS * agent.speed * slowness).min(length_max).min(room).max(stride);
            // A walker that is wedged must try one angle after another.
            let is_jammed = (motion.progress.fruitless > JAMMED_AFTER_SECONDS)
                & (motion.progress.wedged < 1.0)
                & (motion.skirting_seconds <= 0.0);
            let seconds = if wish.is_none() { STANDING_SECONDS } else { pick(is_jammed, JAMMED_SECONDS, SLOW_SECONDS) };
            let least_steps = (steps_in(pick(is_jammed, JAMMED_SECONDS_MIN, 0.0)) as u8).max(2);
            return Self { steps: scene.fit(steps_in(seconds) as u8), least_steps, reach, is_slow: true };
        }
        let steps = scene.fit(steps_in(USUAL_SECONDS).min((length_max + stride).min(room) / stride) as u8);
        Self { steps, least_steps: 1, reach: stride * f32::from(steps), is_slow: false }
    }
}

impl Crowd {
    /// Ends the glides of walkers whose walks were stopped. `seconds` is the length of a tick.
    pub(super) fn end_glides(&mut self, stopped: &[ActorId], seconds: f64) {
        let aging = exact_seconds((seconds / steps_in(seconds)) as f32);
        for slot in stopped.iter().filter_map(|&actor| Some(self.avoiders.0.get(actor)? as usize)) {
            self.agents[slot].end_glide(&mut self.tracks[slot], &mut self.manners[slot], aging);
        }
    }
}

impl Agent {
    /// Ends any glide before its time. `aging` is the length of a step, as right of way counts it.
    #[inline]
    pub fn end_glide(&mut self, track: &mut Track, manner: &mut Manner, aging: f32) {
        let glide_steps = std::mem::take(&mut track.glide_steps);
        if glide_steps > 0 && self.motion.is_waiting {
            self.motion.cut_wait(f32::from(glide_steps) * aging);
            *manner = self.manner();
        }
    }
}
