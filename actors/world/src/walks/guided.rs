//! A walk whose route changes as it goes.

use greenroom_kernel::{ActorId, prefetch_item};
use serde::{Deserialize, Serialize};

use super::flee::Flee;
use super::follow::Follow;
use super::ring::Rings;
use super::steering::Steering;
use super::walk::Walk;
use super::waypoints::Waypoints;
use super::{Surroundings, WalkEnd, WalkResults, Way};
use crate::crowd::{Halt, Vector, Wish};
use crate::dense_map::Pause;
use crate::path::{Goal, Mover, NoPath, PathFinder, Route};
use crate::point::Point;
use crate::space::{SlotHint, SpatialIndex};
use crate::terrain::Terrain;

/// What a guided walk counts for in the world's memory, beside its [`Walk`] and the points of a path.
const GUIDANCE_BYTES: usize = 256;
/// A moving follower's facing is kept until its direction has changed by about half a degree: this is the cosine.
const SAME_DIRECTION: f64 = 0.99996;

/// What a walk is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Aim {
    Point(Goal),
    Waypoints(Box<Waypoints>),
    Follow(Box<Follow>),
    Flee(Box<Flee>),
}

impl Aim {
    /// The route with which a walk begins. `stride` is how far the body gets in a tick.
    pub fn first_route(
        &mut self,
        finder: &mut PathFinder,
        terrain: &Terrain,
        mover: &Mover,
        at: Point,
        stride: f64,
        steps: &mut u64,
    ) -> Result<Route, NoPath> {
        let mut route = self.route(finder, terrain, mover, at, steps)?;
        if let Self::Waypoints(waypoints) = self {
            waypoints.set_stride(stride);
            waypoints.extend(&mut route, at, finder, terrain, steps)?;
        }
        Ok(route)
    }

    fn route(
        &mut self,
        finder: &mut PathFinder,
        terrain: &Terrain,
        mover: &Mover,
        at: Point,
        steps: &mut u64,
    ) -> Result<Route, NoPath> {
        match self {
            Self::Point(goal) => finder.route(terrain, mover, at, *goal, steps),
            Self::Waypoints(waypoints) => waypoints.route(finder, terrain, mover, at, steps),
            Self::Follow(follow) => follow.route(finder, terrain, mover, at, steps),
            Self::Flee(flee) => flee.route(finder, terrain, mover, at, steps),
        }
    }
}

/// What a walk needs from the tick's share of work.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Request {
    /// A whole new route.
    pub route: bool,
    /// A way back to its route, which it was pushed off.
    pub way_back: bool,
    /// More legs at the end of its route.
    pub more_legs: bool,
    /// A place round this target.
    pub place_round: Option<ActorId>,
    /// To know whether it can stand in line behind another follower of this target.
    pub line_to: Option<ActorId>,
}

impl Request {
    /// The target whose other followers the request concerns.
    pub fn target(&self) -> Option<ActorId> {
        self.place_round.or(self.line_to)
    }
}

/// One walk's part of a tick.
pub(super) struct Stride<'a> {
    pub around: &'a Surroundings<'a>,
    /// Where the body is.
    pub at: Point,
    /// How far it can get in this tick.
    pub length: f64,
    /// Whether the body avoids others, and whether those have kept it from getting on for a while.
    pub is_steered: bool,
    pub is_stalled: bool,
    /// Set by an aim that tries another way, so that the body counts as stalled no longer.
    pub tries_afresh: bool,
    pub request: Request,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct GuidedWalk {
    pub walk: Walk,
    aim: Aim,
    steering: Option<Steering>,
    /// In the last tick, or as the walk sets out.
    pub velocity: Point,
    /// The direction in which the walk last turned the body, or zero.
    heading: Point,
    #[serde(skip)]
    body: SlotHint,
}

impl GuidedWalk {
    pub fn new(walk: Walk, aim: Aim) -> Self {
        Self { velocity: walk.velocity(), walk, aim, steering: None, heading: Point::ZERO, body: SlotHint::default() }
    }

    pub fn set_steered(&mut self, is_steered: bool) {
        if is_steered != self.steering.is_some() {
            let at = self.position();
            if is_steered {
                self.walk.begin_leg_at(at)
            } else {
                self.walk.displace(at)
            }
            self.steering = is_steered.then(|| Steering::new(at));
        }
    }

    pub fn is_sound(&self) -> bool {
        self.steering.as_ref().is_none_or(Steering::is_sound)
            && match &self.aim {
                Aim::Point(goal) => goal.point.is_valid() && goal.within >= 0.0,
                Aim::Waypoints(waypoints) => waypoints.is_sound(),
                Aim::Follow(follow) => follow.is_sound(),
                Aim::Flee(flee) => flee.is_sound(),
            }
    }

    pub fn bytes(&self) -> usize {
        let points = if let Aim::Waypoints(waypoints) = &self.aim { waypoints.bytes() } else { 0 };
        self.walk.bytes() + GUIDANCE_BYTES + points
    }

    pub fn position(&self) -> Point {
        self.steering.as_ref().map_or_else(|| self.walk.position(), |steering| steering.at)
    }

    fn target(&self) -> Option<ActorId> {
        if let Aim::Follow(follow) = &self.aim { Some(follow.target) } else { None }
    }

    /// `pass` is the number of the next pass over the walks.
    pub fn way(&self, pass: u64) -> Way {
        let at = self.steering.as_ref().map_or_else(|| self.walk.position(), |steering| steering.position(pass));
        let flees = if let Aim::Flee(flee) = &self.aim { flee.threat } else { None };
        Way { follows: self.target(), flees, ..self.walk.way_from(at) }
    }

    /// How many passes over the walks, from the one with that number on, leave this walk out because its body glides.
    /// The crowd is told of the pause only if the body moves meanwhile.
    #[inline(always)]
    pub fn pause(&self, pass: u64) -> Pause {
        let of = |steering: &Steering| Pause { passes: steering.pause(pass), is_reported: steering.is_glide_moving() };
        self.steering.as_ref().map_or_else(Pause::default, of)
    }

    /// The crowd moves the body on for so many ticks, which begin with the pass that has that number.
    #[inline]
    pub fn begin_glide(&mut self, pass: u64, ticks: u8, seconds: f64) {
        if let Some(steering) = &mut self.steering {
            steering.begin_glide(pass, ticks, self.velocity.times(seconds), self.walk.speed, seconds);
        }
    }

    /// The body stands in a queue no longer, so the walk takes part again from the pass that has that number on.
    pub fn end_wait(&mut self, pass: u64, seconds: f64) {
        if let Some(steering) = &mut self.steering {
            steering.end_wait(pass, seconds);
        }
    }

    /// Starts to fetch the body into the CPU's cache.
    #[inline]
    pub fn prefetch_body(&self, space: &SpatialIndex) {
        space.prefetch(self.body);
    }

    /// Starts to fetch the body and the next waypoints.
    #[inline]
    pub fn prefetch(&self, space: &SpatialIndex) {
        self.prefetch_body(space);
        prefetch_item(&self.walk.route.later, self.walk.route.later.len().saturating_sub(1));
    }

    /// Moves the body, or says how it wishes to move. Returns how the walk has ended, if it has.
    pub fn advance(&mut self, actor: ActorId, around: &Surroundings<'_>, results: &mut WalkResults) -> Option<WalkEnd> {
        let Some(at) = around.space.locate(actor, &mut self.body) else { return Some(WalkEnd::Unreachable) };
        match &mut self.steering {
            Some(steering) => steering.at = at,
            // Physics can push a dynamic body in a tick in which it stands still.
            None if at != self.walk.position() => self.walk.displace(at),
            None => {}
        }
        let mut stride = Stride {
            around,
            at,
            length: self.walk.take_stride(around.seconds),
            is_steered: self.steering.is_some(),
            is_stalled: self.steering.as_ref().is_some_and(Steering::is_stalled),
            tries_afresh: false,
            request: Request::default(),
        };
        let mut end = match &mut self.aim {
            Aim::Point(_) => None,
            Aim::Waypoints(waypoints) => waypoints.update(&self.walk, &mut stride),
            Aim::Follow(follow) => {
                follow.fit_reach(actor, stride.is_steered, around.physics);
                follow.update(&mut self.walk, &mut stride)
            }
            Aim::Flee(flee) => flee.update(&self.walk, &mut stride),
        };
        match end {
            Some(WalkEnd::Arrived) => self.walk.go_straight(around.terrain, at, at),
            Some(_) => {
                // The body may still be in a glide of the walk that this one has replaced.
                results.moves.stopped.extend(stride.is_steered.then_some(actor));
                return end;
            }
            None => {}
        }
        if self.steering.is_some() {
            self.wish(actor, &mut stride, results);
        } else if self.take_stride(actor, &stride, results) {
            end = Some(WalkEnd::Arrived);
        }
        if end.is_none() {
            if let Aim::Follow(follow) = &self.aim {
                results.claims.push(follow.claim(actor, at));
            }
            if stride.request != Request::default() || !self.is_checked(around.terrain) {
                results.requests.push((actor, stride.request));
            }
        }
        end
    }

    fn is_checked(&self, terrain: &Terrain) -> bool {
        self.walk.route.checked_on == Some(terrain.fingerprint())
    }

    /// Whether the walk is over once the body is at the end of the route that it has now.
    fn ends_with_route(&self) -> bool {
        match &self.aim {
            Aim::Point(_) => true,
            Aim::Waypoints(waypoints) => waypoints.is_all_routed(),
            Aim::Follow(_) | Aim::Flee(_) => false,
        }
    }

    /// What a follower that is at that point looks at, if not where it is going.
    fn gaze(&self, at: Point) -> Option<Point> {
        if let Aim::Follow(follow) = &self.aim { follow.gaze(at) } else { None }
    }

    /// Moves a body that is not steered. Returns whether it has arrived.
    fn take_stride(&mut self, actor: ActorId, stride: &Stride<'_>, results: &mut WalkResults) -> bool {
        let &Surroundings { terrain, seconds, .. } = stride.around;
        if !self.is_checked(terrain) && !self.walk.may_stride(stride.length, terrain) {
            self.velocity = Point::ZERO;
            return false;
        }
        let corners = results.moves.corners.len();
        let (to, is_at_end) = self.walk.stride(stride.length, |corner| {
            results.moves.corners.push((actor, corner));
            if let Aim::Waypoints(waypoints) = &mut self.aim {
                waypoints.pass(corner);
            }
        });
        let has_moved = to != stride.at || results.moves.corners.len() > corners;
        let leg = self.walk.route.from.direction_to(self.walk.route.next);
        let facing = self.turn(self.gaze(to).or(leg), has_moved);
        results.moves.facings.extend(facing.map(|facing| (actor, facing)));
        if has_moved || facing.is_some() {
            results.moves.ends.push((actor, to));
        }
        if !is_at_end {
            self.velocity = leg.unwrap_or(Point::ZERO).times(self.walk.speed.min(f64::MAX));
            return false;
        }
        let spare_time = self.walk.spare_time(seconds);
        if self.ends_with_route() {
            results.arrivals.push(self.walk.arrival(actor, to, self.walk.velocity(), spare_time));
            return true;
        }
        if matches!(self.aim, Aim::Waypoints(_)) {
            self.walk.head_start = spare_time;
        }
        self.velocity = to.minus(stride.at).times(seconds.recip());
        self.walk.begin_leg_at(to);
        false
    }

    /// The body's new facing, if it should turn to that direction.
    fn turn(&mut self, direction: Option<Point>, has_moved: bool) -> Option<f64> {
        let Some(direction) = direction else {
            // A script may turn the body while it stands.
            self.heading = Point::ZERO;
            return None;
        };
        let is_chasing = has_moved && self.target().is_some();
        if direction == self.heading || is_chasing && direction.dot(self.heading) > SAME_DIRECTION {
            return None;
        }
        self.heading = direction;
        Point::ZERO.angle_to(direction)
    }

    #[inline]
    fn wish(&mut self, actor: ActorId, stride: &mut Stride<'_>, results: &mut WalkResults) {
        let gaze = self.gaze(stride.at).map_or(Vector::ZERO, Vector::from);
        let Some(steering) = &mut self.steering else { return };
        results.steered.walkers.push((actor, true));
        results.steered.wishes.push(Wish { gaze, ..steering.wish(actor, &mut self.walk, &mut self.aim, stride) });
    }

    /// How the walk has ended, if it has, judged by where the bodies are after the tick's moves.
    #[inline]
    pub fn settle(
        &mut self,
        actor: ActorId,
        halt: Option<Halt>,
        around: &Surroundings<'_>,
        results: &mut WalkResults,
    ) -> Option<WalkEnd> {
        let at = around.space.locate(actor, &mut self.body)?;
        let ends_with_route = match &self.aim {
            Aim::Waypoints(waypoints) => waypoints.is_heading_for_last(),
            _ => self.ends_with_route(),
        };
        if let Some(steering) = &mut self.steering {
            self.velocity = steering.take_position(at, self.walk.speed, around.seconds);
            steering.is_crowded_out = halt == Some(Halt::CrowdedOut);
            let goal = if let Aim::Point(goal) = &self.aim { Some(goal) } else { None };
            let head_start = f64::from(std::mem::take(&mut steering.head_start));
            if ends_with_route && steering.has_arrived(&self.walk, goal, around.terrain) {
                let used = self.velocity.length() / self.walk.speed;
                let spare_time = (around.seconds * (1.0 - used) + head_start).max(0.0).min(around.seconds);
                results.arrivals.push(self.walk.arrival(actor, at, self.velocity, spare_time));
                return Some(WalkEnd::Arrived);
            }
        }
        let (has_arrived, stays) = match &mut self.aim {
            Aim::Point(_) | Aim::Waypoints(_) => (ends_with_route && halt == Some(Halt::CrowdedOut), false),
            Aim::Follow(follow) => (follow.has_arrived(at, around), follow.target_and_options().1.stay),
            Aim::Flee(flee) => (flee.has_escaped(at, around.space), false),
        };
        results.arrivals.extend(has_arrived.then(|| self.walk.arrival(actor, at, self.velocity, 0.0)));
        let is_blocked = halt == Some(Halt::Blocked) && !stays;
        if has_arrived { Some(WalkEnd::Arrived) } else { is_blocked.then_some(WalkEnd::Unreachable) }
    }

    /// See [`Follow::precedence`].
    pub fn precedence(&self) -> Option<f64> {
        if let Aim::Follow(follow) = &self.aim { follow.precedence(self.position()) } else { None }
    }

    /// Does what a follower has asked for that concerns the other followers.
    pub fn place(
        &mut self,
        actor: ActorId,
        request: Request,
        around: &Surroundings<'_>,
        rings: &mut Rings,
        steps: &mut u64,
    ) {
        let at = self.position();
        let Aim::Follow(follow) = &mut self.aim else { return };
        *steps += 4;
        if request.place_round.is_some() {
            follow.take_place(actor, at, &self.walk, around, rings, steps);
        }
        if request.line_to.is_some() {
            let is_stalled = self.steering.as_ref().is_some_and(Steering::is_stalled);
            let way = (!is_stalled).then(|| self.walk.route.next.minus(at));
            follow.line_up(actor, at, way, around, rings, steps);
        }
    }

    /// Lays the routes that the walk has asked for, and reviews its route if the walls have changed.
    pub fn serve(
        &mut self,
        request: Request,
        terrain: &Terrain,
        finder: &mut PathFinder,
        steps: &mut u64,
    ) -> Result<(), NoPath> {
        let at = self.position();
        *steps += 4;
        let keeps_route = !request.route
            && (!request.way_back || self.find_way_back(at, terrain, finder, steps))
            && (self.is_checked(terrain) || self.review(terrain, steps));
        if !keeps_route {
            let route = self.aim.route(finder, terrain, self.walk.route.mover(), at, steps)?;
            self.walk.set_route(route);
        }
        match &mut self.aim {
            Aim::Waypoints(waypoints) => waypoints.extend(&mut self.walk.route, at, finder, terrain, steps),
            _ => Ok(()),
        }
    }

    /// Whether the route is still good on walls that have changed.
    fn review(&mut self, terrain: &Terrain, steps: &mut u64) -> bool {
        let end = self.walk.route.goal();
        // A door may have opened on the way to the goal, or shut between the route's end and the goal.
        let ends_well = match &self.aim {
            Aim::Point(goal) => end == goal.point || goal.is_reached(terrain, end, steps),
            _ => true,
        };
        let is_good = ends_well && self.walk.route.is_open(self.walk.position(), terrain, steps);
        self.walk.route.checked_on = is_good.then(|| terrain.fingerprint());
        is_good
    }

    /// Puts a way from where the body is to its next waypoint before the route. Returns whether there is a short one.
    fn find_way_back(&mut self, at: Point, terrain: &Terrain, finder: &mut PathFinder, steps: &mut u64) -> bool {
        let (mover, next) = (self.walk.route.mover(), self.walk.route.next);
        let Ok(back) = finder.route(terrain, mover, at, next, steps) else { return false };
        let is_good = back.goal() == next && back.later.len() <= 2 && !back.is_stepping_out();
        if is_good {
            back.later.iter().chain([&back.next]).skip(1).for_each(|&waypoint| self.walk.route.prepend(waypoint));
            self.walk.begin_leg_at(at);
        }
        is_good
    }
}
