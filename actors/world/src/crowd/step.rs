//! How one agent steers. It reads only the figures as they were before the step, so agents can steer in any order.

use super::agent::{Agent, Motion, State, fraction_of};
use super::company::Company;
use super::contacts::Contacts;
use super::facing::face;
use super::figure::{Figure, Manner, Track};
use super::glide::Span;
use super::lookahead::Lookout;
use super::moving::RELAXED;
use super::retreat::WIDE_RADIUS;
use super::right_of_way::{Attempt, RightOfWay};
use super::scene::{Scene, Scratch};
use super::vector::{Vector, greater, lesser, pick};
use super::wish::{Halt, Wish};
use crate::point::Point;

/// No step is longer, in tiles.
pub(super) const STEP_MAX: f32 = 8.0;

/// While an oncoming walker presses on an agent, a span is cut to so many seconds.
const CONTESTED_SECONDS: f32 = 0.15;
/// Walkers are in the same stream if the cosine between their courses is more than this.
pub(super) const SAME_STREAM: f32 = 0.3;
/// An agent with so many contacts is hemmed in.
const HEMMED_IN: usize = 4;

/// The times in which an agent reacts, in seconds. They are shorter for an agent that is faster than `USUAL_SPEED`.
const USUAL_SPEED: f32 = 3.0;
const LOOK_SECONDS: f32 = 0.3;
const TURN_SECONDS: f32 = 0.2;
const SLOW_LOOK_SECONDS: f32 = 0.4;
/// A walker in a throng has little choice of heading, so it looks ahead less often, unless its aim moves.
const THRONG_LOOK_SECONDS: f32 = 0.6;
/// A walker closes the gap to the next body in no less than this.
const HEADWAY_SECONDS: f32 = 0.1;

/// Shares of an agent's speed: what it gives up in giving way, what it gives up behind a walker that does, at which it
/// keeps right of oncoming traffic, at which it leaves a pile, and under which it counts as still.
const BRAKING: f32 = 0.35;
const YIELDING_BRAKING: f32 = 0.75;
const DRIFT: f32 = 0.2;
const SCATTERING: f32 = 1.5;
pub(super) const STILL: f32 = 0.03;

/// A standing agent falls asleep once it has been still for this many seconds.
const SLEEP_SECONDS: f32 = 0.25;
/// No more of a wait among walkers counts towards giving up as blocked. It is longer than every other wait for progress.
const QUEUED_SECONDS_MAX: f32 = 6.0;

/// The straight way to the point that a walker is heading for.
#[derive(Clone, Copy, Default)]
pub(super) struct Heading {
    pub direction: Vector,
    pub distance: f32,
}

impl Heading {
    /// How much nearer to the point a move brings the walker. The formula stays exact if the point is far off.
    #[inline(always)]
    fn gain(self, moved: Vector) -> f32 {
        let way = self.direction * self.distance;
        moved.dot(way * 2.0 - moved) / (self.distance + (way - moved).length() + 1e-12)
    }
}

pub(super) struct Outcome {
    /// Where its first step ends, that step, and how many more such steps it will glide.
    pub end: Point,
    pub step: Vector,
    pub glide_steps: u8,
    /// It has moved just as it wished to.
    pub is_straight: bool,
    pub facing: Option<f64>,
    pub halt: Option<Halt>,
}

pub(super) struct Step<'a> {
    pub scene: &'a Scene<'a>,
    pub me: &'a Figure,
    pub agent: &'a mut Agent,
    /// `None` unless it is walking.
    pub wish: Option<&'a Wish>,
    pub heading: Heading,
    pub is_in_wall: bool,
    /// The factor for its reaction times.
    pub slowness: f32,
    /// How far it may go in a single step.
    pub stride: f32,
    pub span: Span,
    /// How long the span lasts.
    pub seconds: f32,
    /// The share of the gap to a neighbour that the move may use: if that steers in this step too, and if not.
    pub gap_shares: [f32; 2],
}

/// Steers the agent that has the figure `index`. Returns `None`, if that is too costly for a
/// brief search.
#[inline]
pub(super) fn step(
    scene: &Scene<'_>,
    index: u32,
    at: Point,
    agent: &mut Agent,
    wish: Option<&Wish>,
    scratch: &mut Scratch,
) -> Option<Outcome> {
    let (track, seconds) = (Track { at, ..scene.tracks[index as usize] }, scene.seconds);
    let offset = wish.map_or(Vector::ZERO, |wish| Vector::between(at, wish.towards));
    let heading = Heading { direction: offset.unit(), distance: offset.length() };
    agent.motion.heading = heading.direction;
    let me = &Figure::new(&agent.track(track), &agent.manner(), scene.aging);
    let slowness = lesser(USUAL_SPEED / agent.speed, 1.0);
    let walk = wish.filter(|wish| agent.state == State::Walking && wish.towards != me.at);
    let haste = if agent.motion.scattering > 0 { SCATTERING } else { 1.0 };
    let stride =
        walk.map_or(0.0, |wish| (wish.stride / scene.steps) as f32).max(agent.speed * seconds * haste).min(STEP_MAX);
    let (mut span, headway) =
        (Span::choose(scene, agent, (at, track.step), wish, heading, stride, slowness), HEADWAY_SECONDS * slowness);
    let gap = stride / lesser(seconds / headway, 0.5);
    let share = scratch.contacts.find(scene, me, index, [gap, span.reach], &mut scratch.found)?;
    let (stride, is_in_wall) = (stride * share, scene.terrain.blocked(me.at));
    if share < 1.0 || is_in_wall || scratch.contacts.tangles > 0 {
        span = Span::single(stride);
    }
    let seconds = seconds * f32::from(span.steps);
    let gap_shares = [0.5, if span.steps > 1 { 1.0 } else { 0.5 }].map(|most| lesser(seconds / headway, most));
    let mut step =
        Step { scene, me, agent, wish: walk, heading, is_in_wall, slowness, stride, span, seconds, gap_shares };
    let company = step.meet(&scratch.contacts, &mut scratch.woken);
    let steps_in = |seconds: f32| (seconds / scene.seconds + 0.01) as u8;
    let contested_steps = steps_in(CONTESTED_SECONDS).max(step.span.least_steps);
    if company.is_contested && contested_steps < step.span.steps {
        step.set_steps(scene.fit(contested_steps));
    }
    let may_retreat = company.may_drive_back
        | (scratch.contacts.tangles > 0)
        | step.agent.motion.retreat.is_any()
        | step.is_wedged()
        | step.is_plugged_or_starved(&company);
    let retreat = if may_retreat { step.retreat(track.step, &company, scratch) } else { None };
    let wait = if retreat.is_none() { step.wait(&company, &scratch.contacts) } else { None };
    step.agent.motion.is_waiting = wait.is_some();
    let (way, (end, is_straight)) = if let Some(steps) = wait {
        step.set_steps(steps);
        step.agent.motion.hindrance = heading.direction * -step.agent.speed;
        (Vector::ZERO, (at, false))
    } else if let Some(end) = retreat {
        step.rouse(Vector::between(at, end), &scratch.contacts, &mut scratch.roused);
        (Vector::ZERO, (end, false))
    } else {
        let (way, wanted) = step.steer(index, &company, scratch);
        let (end, is_straight) = step.go(wanted, track.step, wish, &company, scratch);
        step.rouse(Vector::between(at, end), &scratch.contacts, &mut scratch.roused);
        (way, (end, is_straight))
    };
    // A body that is alone goes wherever its script says, and a pile must spread at any price. A body without a walk is
    // calmed by friction instead.
    let is_free = (scratch.contacts.len == 0) | (scratch.contacts.tangles > 0) | is_in_wall | wish.is_none();
    let unseen = STILL * step.agent.speed * step.seconds;
    let is_allowed = is_free
        || me.has(Manner::IS_SCATTERING)
        || step.agent.motion.reversals.allow(Vector::between(at, end), unseen, step.seconds);
    let (end, is_straight) = if is_allowed { (end, is_straight) } else { (at, false) };
    let halt = step.take_stock(end, &company, &scratch.contacts);
    let (seconds, steps) = (step.seconds, step.span.steps);
    if let Some(wish) = wish {
        let (left, near) = (Vector::between(end, wish.goal), wish.within + me.radius);
        agent.is_settled = agent.motion.is_crowded_out || left.dot(left) <= near * near;
    }
    let is_gradual = company.is_any || me.radius > WIDE_RADIUS && agent.motion.turn != 0.0;
    let turning = is_gradual.then_some(lesser(seconds / slowness, HEADWAY_SECONDS.max(scene.seconds / slowness)));
    let facing = wish.and_then(|wish| face(&mut agent.motion, me, wish, way, turning));
    let step = Vector::between(at, end) * f32::from(steps).recip();
    let end = if steps > 1 { at.plus(step.into()) } else { end };
    let glide_steps = if agent.is_awake() && halt.is_none() { steps - 1 } else { 0 };
    Some(Outcome { end, step, glide_steps, is_straight, facing, halt })
}

impl<'a> Step<'a> {
    #[inline(always)]
    pub fn set_steps(&mut self, steps: u8) {
        (self.span.steps, self.seconds) = (steps, self.scene.seconds * f32::from(steps));
    }

    /// The share of the way to a new value that a quantity goes in this move, if it follows with that delay.
    #[inline(always)]
    pub fn blend(&self, delay: f32) -> f32 {
        self.seconds / (self.seconds + delay * self.slowness)
    }

    /// The direction in which a walker goes, and the step that it wants if it meets nothing.
    #[inline(always)]
    fn steer(&mut self, index: u32, company: &Company, scratch: &mut Scratch) -> (Vector, Vector) {
        let Some(wish) = self.wish else { return (Vector::ZERO, Vector::ZERO) };
        let (scene, me, heading, blend) = (self.scene, self.me, self.heading, self.blend(TURN_SECONDS));
        let (speed, motion) = (self.agent.speed, &mut self.agent.motion);
        motion.is_crowded_out = company.persistence.is_some_and(|seconds| motion.progress.has_tried_for(seconds))
            || company.is_outside_pack && motion.progress.has_circled_for(wish.persistence)
            || company.has_rival && motion.progress.fruitless >= wish.persistence;
        if motion.is_crowded_out {
            return (Vector::ZERO, Vector::ZERO);
        }
        if motion.skirting_seconds > 0.0 {
            return self.skirt(&mut scratch.found);
        } else if motion.next_look <= 0.0 {
            // The second look comes early by a share of the agent's own, so that two never react to each other in step.
            let share = if motion.facing == Vector::ZERO { 0.3 + 0.7 * fraction_of(me.actor, 1) } else { 1.0 };
            let is_hemmed_in = scratch.contacts.len >= HEMMED_IN;
            let mover = &self.agent.spec.mover;
            motion.plan = Lookout { scene, me, index, mover, motion, wish, heading, speed }
                .plan(is_hemmed_in, &mut scratch.found);
            let is_in_throng = wish.is_steady & (is_hemmed_in | self.span.is_slow);
            let seconds =
                pick(is_in_throng, THRONG_LOOK_SECONDS, pick(self.span.is_slow, SLOW_LOOK_SECONDS, LOOK_SECONDS));
            motion.next_look = seconds * self.slowness * share;
        }
        let follow = |value: &mut f32, planned: f32| {
            *value += (planned - *value) * blend;
            *value = if (planned == 0.0) & (value.abs() < 0.02) { 0.0 } else { *value };
        };
        let has_room = !wish.is_last_leg || heading.distance > 2.0;
        follow(&mut motion.turn, if motion.retreat.is_demand() { 0.0 } else { motion.plan.turn });
        follow(
            &mut motion.braking,
            if motion.plan.gives_way {
                BRAKING
            } else if motion.plan.yielding > 0 {
                YIELDING_BRAKING
            } else {
                0.0
            },
        );
        follow(&mut motion.drift, if (motion.plan.wariness > 0) & has_room { DRIFT } else { 0.0 });
        let length = ((wish.stride / scene.steps) as f32).min(self.stride);
        if heading.distance <= length {
            self.set_steps(1);
            return (heading.direction, heading.direction * heading.distance);
        }
        let length = length * f32::from(self.span.steps);
        // A wide body must get right to its waypoint. If it aimed beyond, it would slide to and fro along a body there.
        let length = if me.radius > WIDE_RADIUS { lesser(length, heading.distance) } else { length };
        let veering = (heading.distance / me.radius).min(1.0);
        let way = heading.direction.turned(motion.turn * veering);
        (way, ((way * (1.0 - motion.braking) + wish.course.right() * motion.drift) * length).at_most(length))
    }

    /// Brings the agent's memory up to date. Returns why it will get no further, if it will not.
    #[inline(always)]
    fn take_stock(&mut self, end: Point, company: &Company, contacts: &Contacts) -> Option<Halt> {
        let (me, seconds, blend) = (self.me, self.seconds, self.blend(HEADWAY_SECONDS));
        let (moved, speed, motion) = (Vector::between(me.at, end), self.agent.speed, &mut self.agent.motion);
        motion.velocity = motion.velocity.towards(moved * seconds.recip(), blend);
        if motion.velocity.dot(motion.velocity) < 1e-12 * speed * speed {
            motion.velocity = Vector::ZERO;
        }
        let Some(wish) = self.wish else {
            if self.agent.will_walk_on() {
                // Its right of way must age as all others do.
                let motion = &mut self.agent.motion;
                motion.right_of_way.update(me.actor, &mut motion.progress, false, self.scene.aging, self.span.steps);
                if self.agent.grace_steps > 0 {
                    self.agent.note_grace(seconds);
                }
            }
            let motion = &mut self.agent.motion;
            motion.note_push(moved.length() / speed, seconds, company, contacts);
            let is_still = moved.length() <= STILL * speed * seconds;
            motion.still_seconds = if is_still { motion.still_seconds + seconds } else { 0.0 };
            let is_alone = is_still && !contacts.any(|group| group.is_within(RELAXED));
            let is_untangled = contacts.tangles == 0 && motion.scattering == 0 || self.scene.terrain.blocked(end);
            // Walkers keep clear of a dynamic body that sleeps, so they could never nudge it. And physics would throw a
            // squeezed body at a wall.
            let must_stay_awake = self.agent.spec.is_dynamic
                && (company.has_walker || contacts.any(|group| group.is_within(RELAXED) & !group.is_passable()));
            if self.agent.state == State::Standing
                && !must_stay_awake
                && self.agent.grace_steps == 0
                && is_untangled
                && !motion.retreat.is_on
                && (is_alone || motion.still_seconds >= SLEEP_SECONDS)
            {
                self.agent.state = State::Asleep;
                *motion = Motion { restless_seconds: motion.restless_seconds, ..Motion::default() };
            }
            return None;
        };
        if motion.is_crowded_out {
            motion.right_of_way = RightOfWay::NONE;
            return Some(Halt::CrowdedOut);
        }
        motion.next_look -= seconds * 1.001;
        let wanted = self.heading.distance.min(speed * seconds).min(STEP_MAX);
        // A wide body that has left its route may have to go back to rejoin it, which is no progress.
        let is_going_back = me.radius > WIDE_RADIUS && self.heading.direction.dot(wish.course) < 0.0;
        let attempt = Attempt {
            wanted,
            gained: if is_going_back { moved.dot(wish.course) } else { self.heading.gain(moved) },
            gives_way: motion.plan.gives_way || motion.plan.yielding > 0 || motion.retreat.is_on,
        };
        motion.progress.update(attempt, me.radius, speed, seconds);
        // Backing out of a long passage takes long, which is no reason to give up.
        let is_backing_out = motion.retreat.is_under_way();
        if is_backing_out {
            motion.progress.fruitless = greater(motion.progress.fruitless - seconds, 0.0);
        }
        motion.progress.jostled += if company.persistence.is_some() || company.is_outside_pack { seconds } else { 0.0 };
        if company.persistence.is_some_and(|seconds| seconds < 1.0) && wish.is_last_leg {
            motion.progress.stay_patient();
        }
        if company.is_outside_pack && motion.progress.jostled > wish.persistence {
            // A full ring has no room to be won by pushing.
            motion.progress.stay_patient();
            motion.right_of_way = RightOfWay::NONE;
        }
        motion.right_of_way.update(
            me.actor,
            &mut motion.progress,
            company.is_opposed | motion.retreat.is_any(),
            self.scene.aging,
            self.span.steps,
        );
        // A walker that gives way to another keeps further off than a touch.
        let has_walker = || company.has_walker || contacts.has_walker();
        if motion.progress.stalled > QUEUED_SECONDS_MAX && has_walker() {
            motion.progress.stalled = QUEUED_SECONDS_MAX;
        }
        self.note_obstacles(company, contacts);
        self.note_knot(wish, company);
        self.give_up_if_blocked(wish, contacts, is_backing_out)
    }
}
