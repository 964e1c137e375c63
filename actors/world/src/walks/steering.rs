//! Keeping to a route with a body that something else moves: the crowd, which steers it round other bodies.

use greenroom_kernel::ActorId;
use serde::{Deserialize, Serialize};

use super::guided::{Aim, Stride};
use super::walk::{SHORT_LEG, Walk, along};
use crate::crowd::{Vector, Wish};
use crate::path::Goal;
use crate::point::Point;
use crate::terrain::Terrain;

/// A tick passes over the guided walks to advance them, and again to settle them.
const PASSES_PER_TICK: u64 = 2;
/// A point this near is reached.
const REACHED: f64 = 1e-3;
/// A wide body must get this near to a waypoint, since the next leg may lead through a gap in which it only just fits.
const REACHED_IF_WIDE: f64 = 1e-7;
/// A body this near the line of its leg is still on it.
const ON_THE_LINE: f64 = 1e-6;
/// A point of a script's path is passed from this near, and any other waypoint from this near if the body is off its
/// line.
const PASSING_DISTANCE: f64 = 0.3;
const CORNER_DISTANCE: f64 = 2.0;
/// A body that joins a leg from the side aims so many tiles further along that leg.
const JOINING_DISTANCE: f64 = 1.0;
/// A wide body that is this near to its leg tries to slide past the walls in its way.
const GRAZING_DISTANCE: f64 = 0.5;
/// The most waypoints that are passed in a tick.
const PASSES_MAX: usize = 8;
/// The most that a head start can make of the walk's speed.
const HASTE_MAX: f64 = 1.9;
/// A body is stalled once it has not got on for this many seconds. Getting on is a quarter of its speed, or more.
const STALL_SECONDS: f64 = 1.0;
const PROGRESS_SHARE: f64 = 0.25;
/// A body that is off its line tests its way against the walls each time that it has gone this far, or waited this
/// long.
const TEST_DISTANCE: f64 = 0.6;
const TEST_SECONDS: f64 = 1.0;
/// A walk's course is the direction to the point this many tiles further on.
const COURSE_DISTANCE: f64 = 4.0;
/// For how many seconds a walker tries to get past those that have stopped for its goal: if they leave it no room, if
/// they could make room for it within reach of the goal, and if it follows a body to stay.
const PERSISTENCE_FOR_A_POINT: f32 = 0.5;
const PERSISTENCE_FOR_AN_AREA: f32 = 5.0;
const PERSISTENCE_FOR_A_RING: f32 = 3.0;

/// The route's first leg begins where the body last was on a line that is known to be open.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Steering {
    /// Where the body really is.
    pub at: Point,
    /// The direction in which it last wished to move, or zero.
    wished: Vector,
    /// The direction of the leg after the waypoint `corner`. It is kept here because reading the route misses the
    /// cache.
    onward: Vector,
    corner: Vector,
    /// For how long it has not got on.
    stalled_seconds: f32,
    /// Its way is tested when this reaches 1.
    untested: f32,
    /// Others have taken the point that it is walking to.
    pub is_crowded_out: bool,
    /// Before the pass over the walks that has this number, the body glides and the walk makes no wish. `at` is then
    /// where the glide is expected to end, and `glide_step` is how far the body gets in a tick.
    glide_end: u64,
    glide_step: Vector,
    /// The seconds of head start in this tick's wish. It is 0 between ticks.
    #[serde(skip)]
    pub head_start: f32,
}

impl Steering {
    pub fn new(at: Point) -> Self {
        let (wished, onward, corner) = Default::default();
        Self {
            at,
            wished,
            onward,
            corner,
            stalled_seconds: 0.0,
            untested: 0.0,
            is_crowded_out: false,
            glide_end: 0,
            glide_step: Vector::ZERO,
            head_start: 0.0,
        }
    }

    pub fn is_sound(&self) -> bool {
        self.at.is_valid()
            && self.wished.length() <= 2.0
            && self.onward.length() <= 2.0
            && self.stalled_seconds >= 0.0
            && self.untested >= 0.0
    }

    pub fn is_stalled(&self) -> bool {
        f64::from(self.stalled_seconds) >= STALL_SECONDS
    }

    /// Brings the route up to where the body is, and says how the body would like to move.
    #[inline]
    pub fn wish(&mut self, actor: ActorId, walk: &mut Walk, aim: &mut Aim, stride: &mut Stride<'_>) -> Wish {
        let (at, terrain, seconds) = (self.at, stride.around.terrain, stride.around.seconds);
        if let Aim::Point(goal) = aim
            && goal.within > 0.0
            && walk.route.later.is_empty()
            && goal.point != walk.route.next
            && at.distance(walk.route.next) < CORNER_DISTANCE
            && walk.can_walk(terrain, walk.route.next, goal.point)
        {
            // Others may stand where the route comes within reach of the goal, and any other such place will do.
            walk.route.append(goal.point);
        }
        if self.wished == Vector::ZERO && matches!(aim, Aim::Point(_)) {
            join_second_leg(walk, at, terrain);
        }
        let is_due = self.untested >= 1.0;
        for _ in 0..PASSES_MAX {
            if !self.pass_waypoint(walk, aim, stride, is_due) {
                break;
            }
        }
        let mut is_on_the_line = !is_off_the_line(walk, at);
        if is_due {
            is_on_the_line = is_on_the_line || test_way(walk, stride);
            self.untested = if stride.request.way_back { 1.0 } else { 0.0 };
        }
        if stride.tries_afresh {
            self.stalled_seconds = 0.0;
        }
        let (next, after) = (walk.route.next, walk.route.later.last());
        let (offset, length) = (Vector::between(at, next), stride.length.min(walk.speed * seconds * HASTE_MAX));
        let distance = f64::from(offset.length());
        self.head_start = ((length - walk.speed * seconds) / walk.speed).max(0.0) as f32;
        self.wished = offset.unit();
        if self.corner != Vector::from(next) || after.is_some() == (self.onward == Vector::ZERO) {
            (self.corner, self.onward) =
                (next.into(), after.map_or(Vector::ZERO, |&after| Vector::between(next, after).unit()));
        }
        let course = (offset + self.onward * (COURSE_DISTANCE - distance).max(0.0) as f32).unit();
        if after.is_some() && distance < length {
            // The body stops at the corner, and makes up the time on the next leg.
            walk.head_start = ((length - distance) / walk.speed).min(seconds).max(0.0);
        }
        let (goal, within, persistence) = destination(walk, aim);
        Wish {
            actor,
            from: at,
            towards: next,
            stride: length,
            goal,
            course,
            gaze: Vector::ZERO,
            speed: walk.speed as f32,
            within: within as f32,
            persistence,
            is_following: matches!(aim, Aim::Follow(_)),
            is_last_leg: after.is_none() || next == goal,
            is_line_open: is_on_the_line && walk.route.checked_on == Some(terrain.fingerprint()),
            is_steady: matches!(aim, Aim::Point(_) | Aim::Waypoints(_)),
        }
    }

    /// Heads for the waypoint after the next, if the body is done with the next. Returns whether it is.
    #[inline]
    fn pass_waypoint(&mut self, walk: &mut Walk, aim: &mut Aim, stride: &Stride<'_>, is_due: bool) -> bool {
        let (at, next, terrain) = (self.at, walk.route.next, stride.around.terrain);
        let reach = stride.length.max(PASSING_DISTANCE);
        if at.distance_squared(next) > reach * reach && !is_due && !self.is_crowded_out {
            return false;
        }
        // A body that nothing has pushed off its line cuts no corner by more than a stride.
        let reach = if is_off_the_line(walk, at) { reach } else { stride.length };
        let has_overshot = Vector::between(at, next).dot(self.onward) < 0.0;
        let is_far = at.distance(next) > reach.max(CORNER_DISTANCE) && !has_overshot && !self.is_crowded_out;
        let Some(&after) = walk.route.later.last().filter(|_| !is_far) else { return false };
        let (distance, ahead) = (at.distance(next), along(next, after, SHORT_LEG / 2.0, next.distance(after)));
        let is_stop = matches!(aim, Aim::Waypoints(waypoints) if waypoints.is_next_stop(next));
        let is_left_out = is_stop && std::mem::take(&mut self.is_crowded_out);
        let is_reached =
            distance <= REACHED_IF_WIDE || distance <= REACHED && !walk.route.mover().is_wide() || is_left_out;
        let is_astray = is_due && !is_stop && (self.is_stalled() || is_off_the_line(walk, at));
        let is_near = match is_stop {
            true => distance <= reach && nearest_on_leg(at, ahead, next).distance(next) <= PASSING_DISTANCE,
            false => distance <= reach || is_astray && distance <= CORNER_DISTANCE,
        };
        let leads_to = |ahead: Point| match is_near {
            true => walk.can_walk(terrain, at, ahead),
            false => is_astray && has_overshot && walk.can_cut(terrain, [at, next, ahead]),
        };
        // A wide body that is off its line often cannot walk straight to a far point of the next leg, but to a near
        // one.
        let near = (is_astray && walk.route.mover().is_wide())
            .then(|| along(next, after, CORNER_DISTANCE, next.distance(after)));
        let ahead =
            if is_reached { Some(after) } else { [ahead].into_iter().chain(near).find(|&ahead| leads_to(ahead)) };
        if let Some(ahead) = ahead {
            walk.route.later.pop();
            walk.route.next = after;
            walk.begin_leg_at(if is_reached { next } else { at });
            if ahead != after {
                walk.route.prepend(ahead);
            }
            if let Aim::Waypoints(waypoints) = aim {
                waypoints.pass(next);
            }
        }
        ahead.is_some()
    }

    /// Notes where the body has ended the tick, and returns the velocity that took it there.
    #[inline]
    pub fn take_position(&mut self, at: Point, speed: f64, seconds: f64) -> Point {
        let moved = at.minus(std::mem::replace(&mut self.at, at));
        self.note_move(moved, speed, seconds);
        moved.times(seconds.recip())
    }

    /// Accounts in advance for a glide of so many ticks, each of which moves the body by `step`.
    #[inline]
    pub fn begin_glide(&mut self, pass: u64, ticks: u8, step: Point, speed: f64, seconds: f64) {
        let moved = step.times(ticks.into());
        self.note_move(moved, speed, seconds * f64::from(ticks));
        (self.at, self.glide_step) = (self.at.plus(moved).made_valid(), step.into());
        self.glide_end = pass.saturating_add(PASSES_PER_TICK * u64::from(ticks));
    }

    /// Ends a glide in which the body stands still, and takes back what was accounted for its remaining ticks.
    pub fn end_wait(&mut self, pass: u64, seconds: f64) {
        let left = seconds * f64::from(self.pause(pass)) / PASSES_PER_TICK as f64;
        self.stalled_seconds = (self.stalled_seconds - left as f32).max(0.0);
        self.untested = (self.untested - (left / TEST_SECONDS) as f32).max(0.0);
        self.glide_end = self.glide_end.min(pass);
    }

    /// How many passes are left of a glide, from the one with that number on.
    #[inline(always)]
    pub fn pause(&self, pass: u64) -> u8 {
        self.glide_end.saturating_sub(pass).min(u8::MAX.into()) as u8
    }

    /// Whether the body moves in its latest glide, and does not just wait.
    #[inline(always)]
    pub fn is_glide_moving(&self) -> bool {
        self.glide_step != Vector::ZERO
    }

    /// About where the body is before that pass.
    pub fn position(&self, pass: u64) -> Point {
        let ticks = f64::from(self.pause(pass)) / PASSES_PER_TICK as f64;
        self.at.minus(Point::from(self.glide_step).times(ticks)).made_valid()
    }

    #[inline]
    fn note_move(&mut self, moved: Point, speed: f64, seconds: f64) {
        let regained = moved.dot(self.wished.into()) / (speed * PROGRESS_SHARE);
        self.stalled_seconds = match self.wished == Vector::ZERO {
            true => 0.0,
            false => (2.0 * STALL_SECONDS).min(f64::from(self.stalled_seconds) + seconds - regained).max(0.0) as f32,
        };
        self.untested += (moved.length() / TEST_DISTANCE).max(seconds / TEST_SECONDS).min(1.0) as f32;
    }

    /// Whether the body is at the end of its route, or within reach of `goal`.
    #[inline]
    pub fn has_arrived(&self, walk: &Walk, goal: Option<&Goal>, terrain: &Terrain) -> bool {
        walk.route.later.is_empty() && self.at.distance_squared(walk.route.next) <= REACHED * REACHED
            || goal.is_some_and(|goal| goal.within > 0.0 && goal.is_reached(terrain, self.at, &mut 0))
    }
}

/// The point that the walker must get to, how near to it, and for how long it tries if others are there.
#[inline]
fn destination(walk: &Walk, aim: &Aim) -> (Point, f64, f32) {
    match aim {
        Aim::Point(goal) if goal.within > PASSING_DISTANCE => (goal.point, goal.within, PERSISTENCE_FOR_AN_AREA),
        Aim::Point(goal) => {
            let may_end_short = goal.nearest || walk.route.later.is_empty() || walk.route.mover().is_wide();
            (if may_end_short { walk.route.goal() } else { goal.point }, goal.within, PERSISTENCE_FOR_A_POINT)
        }
        Aim::Waypoints(waypoints) => (waypoints.next_stop().unwrap_or(walk.route.next), 0.0, PERSISTENCE_FOR_A_POINT),
        Aim::Follow(follow) => {
            let (target_at, options) = follow.target_and_options();
            let persistence = if options.stay { PERSISTENCE_FOR_A_RING } else { f32::INFINITY };
            match follow.waiting_distance() {
                Some(distance) => (target_at, distance, 0.0),
                None => (target_at, options.within, if follow.has_given_up() { 0.0 } else { persistence }),
            }
        }
        Aim::Flee(_) => (walk.route.next, 0.0, f32::INFINITY),
    }
}

/// A new route can begin by going back to the middle of a tile, if others have pushed the body aside. The body then
/// joins the route further on, or a script that keeps starting new walks would make it go to and fro.
fn join_second_leg(walk: &mut Walk, at: Point, terrain: &Terrain) {
    let (next, Some(&after)) = (walk.route.next, walk.route.later.last()) else { return };
    let abreast = nearest_on_leg(next, after, at);
    let is_behind = abreast != next && at.distance(next) < CORNER_DISTANCE;
    if is_behind && !walk.route.is_stepping_out() && !walk.route.mover().has_costs(terrain) {
        let ahead = along(abreast, after, JOINING_DISTANCE, abreast.distance(after));
        let can_join = |&joint: &Point| joint != after && walk.can_walk(terrain, at, joint);
        walk.route.next = [ahead, abreast].into_iter().find(can_join).unwrap_or(next);
    }
}

/// Makes the leg begin where the body is, if it can walk straight on from there. Returns whether it can.
fn test_way(walk: &mut Walk, stride: &mut Stride<'_>) -> bool {
    let (at, terrain) = (stride.at, stride.around.terrain);
    shorten_leg(walk, at);
    let astray = nearest_on_leg(walk.route.from, walk.route.next, at).distance(at);
    let (next, mover) = (walk.route.next, walk.route.mover());
    if walk.can_walk(terrain, at, next) {
        walk.begin_leg_at(at);
        return true;
    }
    // A body slides round a corner that its line only grazes. A wide body does so only near its leg, and while it gets
    // on. If it went back to its leg at once, a neighbour could push it off again and again.
    let is_grazing = !mover.is_wide() || astray <= GRAZING_DISTANCE && !stride.is_stalled;
    let slides = is_grazing && !mover.has_costs(terrain) && at.distance(next) <= SHORT_LEG;
    stride.request.way_back = !(slides && terrain.line_of_sight(at, next, &mut 0));
    false
}

#[inline]
fn is_off_the_line(walk: &Walk, at: Point) -> bool {
    let (from, next) = (walk.route.from, walk.route.next);
    let (leg, offset, near) = (next.minus(from), at.minus(from), ON_THE_LINE * ON_THE_LINE);
    // Nearly every body in a crowd is well to one side of the line, and this finds that out without a division.
    let aside = leg.x * offset.y - leg.y * offset.x;
    aside * aside > 4.0 * near * leg.dot(leg) || nearest_on_leg(from, next, at).distance_squared(at) > near
}

#[inline]
fn nearest_on_leg(from: Point, next: Point, at: Point) -> Point {
    let leg = next.minus(from);
    if from == next { from } else { from.towards(next, (at.minus(from).dot(leg) / leg.dot(leg)).clamp(0.0, 1.0)) }
}

/// Adds a waypoint to a long leg, a little ahead of the body, so that the way back to the leg is quick to test.
fn shorten_leg(walk: &mut Walk, at: Point) {
    let (from, next) = (walk.route.from, walk.route.next);
    let abreast = nearest_on_leg(from, next, at);
    if abreast.distance(next) > SHORT_LEG * 0.75 {
        walk.route.prepend(along(from, next, from.distance(abreast) + SHORT_LEG / 2.0, from.distance(next)));
    }
}
