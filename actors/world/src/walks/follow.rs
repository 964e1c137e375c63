//! Chasing a body.
//!
//! Far from its target, a follower walks a route whose end it drags along behind the target, and asks for a search only
//! when the target has gone a good part of that route's length. Near the target it heads straight for its place on a
//! ring round the target. It never backs away from a target that comes towards it, so that bodies which follow each
//! other come to rest.
//!
//! A follower that [queues](super::queue) and gets no place waits outside the ring, or in line. One that has a place but
//! cannot get to it gives up pushing after a while.

use std::f64::consts::TAU;

use greenroom_kernel::ActorId;
use serde::{Deserialize, Serialize};

use super::guided::Stride;
use super::queue::{Access, Member, Queue};
use super::ring::{Claim, Newcomer, Place, Rings};
use super::walk::Walk;
use super::{Surroundings, WalkEnd};
use crate::path::{Goal, Mover, NoPath, PathFinder, Route};
use crate::physics::PhysicsWorld;
use crate::point::{Point, Tile};
use crate::terrain::Terrain;

/// The greatest [`FollowOptions::within`].
pub const FOLLOW_WITHIN_MAX: f64 = 256.0;
/// The least, which allows for rounding.
const WITHIN_MIN: f64 = 1e-6;
/// The least reach of a follower that avoids others, as a share of the two bodies' radii. Followers stand on a ring a
/// little inside their reach, and that ring must have room for them.
const REACH_PER_RADII: f64 = 1.15;
/// How much further than it fits a wide follower may stop.
const FIT_SLACK: f64 = 0.01;
/// The ring's radius, as a share of `within`. A follower that is a little further out than the ring counts as on it.
const RING: f64 = 0.9;
const RING_EDGE: f64 = 0.95;
/// How many tiles outside `within` a follower leaves its route for its place.
const NEAR: f64 = 2.0;
/// A target stands still if it is slower than this many tiles a second, and than a tenth of its follower.
const STILL_SPEED: f64 = 0.5;
/// A target that has moved further than this in a tick has jumped, and is not expected to do so again.
const JUMP: f64 = 2.0;
/// The cosines of the angles between a follower and its place from which it steps in, and at which it is there.
const STEPS_IN: f64 = 0.97;
const IS_THERE: f64 = 0.995;
/// The cosine and the sine of the angle by which a follower that circles its target aims ahead.
const CIRCLING: (f64, f64) = (0.866, 0.5);
/// A route is searched anew when the target has gone this share of its length, and at least so many tiles.
const DRIFT_SHARE: f64 = 0.4;
const DRIFT_MIN: f64 = 4.0;
/// A follower without a place waits so many of its radii outside the ring, which leaves a lane for those that have one.
const WAITING_RADII: f64 = 4.0;
/// A follower tries to get to its place for the time of one lap round the target, and so many seconds more.
const EFFORT_SECONDS: f64 = 4.0;
/// A follower's **effort** is how much of that time it has used up. While it waits for a place, its effort grows at this
/// share of the usual rate. If waiting were free, each waiting follower in turn could get a place and push for the whole
/// time, and the pack would take very long to settle.
const WAITING_EFFORT: f64 = 0.5;
/// The share of that effort which is forgotten in the same time at rest.
const RECOVERY: f64 = 0.05;
/// The share of that effort which it costs to be pushed out of reach. Followers that keep pushing each other out of a
/// ring that is too full soon give up.
const SETBACK: f64 = 0.35;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FollowOptions {
    /// The target is **in reach** if it is this near, with no wall between.
    pub within: f64,
    /// Whether the walk goes on when the target is in reach.
    pub stay: bool,
    /// The target is lost if it is further away than this.
    pub lose: f64,
    /// The follower's own radius.
    pub radius: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Follow {
    pub(super) target: ActorId,
    options: FollowOptions,
    /// The reach that the script asked for. `options` has a greater one if the two bodies need more room.
    asked_within: f64,
    /// Where the target was as this tick began, and where it is expected to be when the tick ends.
    seen: Point,
    expected: Point,
    is_target_moving: bool,
    /// Where the target was when the end of the route was last moved.
    routed_to: Point,
    /// How much further the target may go before the route is searched anew.
    drift_left: f64,
    /// Where the target was when a wide follower last did not fit within reach of it, and how near that did fit.
    nearest_fit: Option<(Point, f64)>,
    place: Option<Place>,
    /// It is at its place, and the target stands still.
    is_resting: bool,
    /// `None` unless it queues, and the target stands still.
    #[serde(default)]
    queue: Option<Queue>,
}

impl Follow {
    pub fn new(target: ActorId, target_at: Point, options: FollowOptions) -> Self {
        let within = options.within.max(WITHIN_MIN);
        Self {
            target,
            options: FollowOptions { within, ..options },
            asked_within: within,
            seen: target_at,
            expected: target_at,
            is_target_moving: false,
            routed_to: target_at,
            drift_left: DRIFT_MIN,
            nearest_fit: None,
            place: None,
            is_resting: false,
            queue: None,
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        let bearing = self.place.and_then(|place| place.bearing);
        [self.options.within, self.asked_within].iter().all(|within| (WITHIN_MIN..=FOLLOW_WITHIN_MAX).contains(within))
            && [self.seen, self.expected, self.routed_to].into_iter().chain(bearing).all(Point::is_valid)
            && self.queue.is_none_or(|queue| (0.0..=1.0).contains(&queue.effort))
    }

    /// How near the follower must get to a target that is there.
    fn reach(&self, target_at: Point) -> f64 {
        let fit = self.nearest_fit.filter(|&(at, _)| at == target_at).map_or(0.0, |(_, distance)| distance);
        fit.max(self.options.within)
    }

    /// Gives a follower that avoids others room to stand beside its target. Either body can change in mid-walk, and a
    /// target that is spawned in the same round as the walk begins has no size yet.
    pub(super) fn fit_reach(&mut self, actor: ActorId, is_steered: bool, physics: &PhysicsWorld) {
        let solid_target = is_steered.then(|| physics.spec(self.target)).filter(|target| !target.sensor);
        let radii = solid_target.map_or(0.0, |target| target.steering_radius() + physics.spec(actor).steering_radius());
        let within = self.asked_within.max(radii * REACH_PER_RADII);
        if within != self.options.within {
            (self.options.within, self.place, self.is_resting, self.queue) = (within, None, false, None);
        }
    }

    fn reaches(&self, terrain: &Terrain, at: Point, target_at: Point) -> bool {
        let within = self.reach(target_at);
        at.distance_squared(target_at) <= within * within
            && Goal { point: target_at, within, nearest: false }.is_reached(terrain, at, &mut 0)
    }

    /// A route to where the target was last seen, or to a place from which that is in reach.
    pub(super) fn route(
        &mut self,
        finder: &mut PathFinder,
        terrain: &Terrain,
        mover: &Mover,
        at: Point,
        steps: &mut u64,
    ) -> Result<Route, NoPath> {
        self.nearest_fit = None;
        let route = if self.reaches(terrain, at, self.seen) {
            Route::straight(at, at, mover)
        } else {
            // A search for one exact point is much the faster. It will do for a body that can walk wherever it can see.
            let is_plain = *mover == Mover::default() && !terrain.has_set_costs() && !terrain.blocked(self.seen);
            let within = if is_plain { 0.0 } else { self.options.within * 0.999 };
            finder.route(terrain, mover, at, Goal { point: self.seen, within, nearest: false }, steps)?
        };
        if !self.reaches(terrain, route.goal(), self.seen) {
            self.nearest_fit = Some((self.seen, route.goal().distance(self.seen) + FIT_SLACK));
            if !self.reaches(terrain, route.goal(), self.seen) {
                return Err(NoPath::Unreachable);
            }
        }
        (self.routed_to, self.drift_left) = (self.seen, DRIFT_MIN.max(DRIFT_SHARE * route.length_from(at)));
        Ok(route)
    }

    /// Where the target was last seen, and how it is followed.
    pub(super) fn target_and_options(&self) -> (Point, FollowOptions) {
        (self.seen, self.options)
    }

    pub(super) fn claim(&self, follower: ActorId, at: Point) -> Claim {
        let sector = self.place.map(|place| place.sector);
        Claim {
            target: self.target,
            follower,
            sector,
            member: self.queue.map(|queue| self.member(follower, at, queue)),
        }
    }

    fn member(&self, actor: ActorId, at: Point, Queue { rank, .. }: Queue) -> Member {
        let seat = self.place.and_then(|place| place.bearing.or_else(|| self.seen.direction_to(at)));
        Member { actor, ring_radius: self.options.within * RING, body_radius: self.options.radius, seat, rank }
    }

    /// How far the follower is outside its reach, if it queues. The nearest is served first.
    pub(super) fn precedence(&self, at: Point) -> Option<f64> {
        self.queue.map(|_| at.distance(self.seen) - self.options.within)
    }

    /// How far from the target the follower waits, if the ring has no room for it.
    pub(super) fn waiting_distance(&self) -> Option<f64> {
        let FollowOptions { within, radius, .. } = self.options;
        let distance = (within * RING + WAITING_RADII * radius).min(within + NEAR * 0.9);
        self.queue.is_some_and(|queue| queue.is_waiting).then_some(distance)
    }

    /// Whether it has tried for long enough to get to its place. It then comes straight, as near as others let it.
    pub(super) fn has_given_up(&self) -> bool {
        self.queue.is_some_and(|queue| queue.effort >= 1.0)
    }

    fn update_queue(&mut self, speed: f64, stride: &Stride<'_>) {
        if !stride.is_steered || !self.options.stay || self.is_target_moving {
            self.queue = None;
            return;
        }
        let share = stride.around.seconds / (EFFORT_SECONDS + TAU * (self.options.within + NEAR / 2.0) / speed);
        let queue = self.queue.get_or_insert_default();
        if self.is_resting {
            queue.effort = (queue.effort - share * RECOVERY).max(0.0);
        } else if self.place.is_some() {
            queue.effort = (queue.effort + share).min(1.0);
        } else if queue.is_waiting || queue.is_in_line() || stride.is_stalled {
            queue.effort = (queue.effort + share * WAITING_EFFORT).min(1.0);
        }
        queue.rank = queue.rank.filter(|&rank| rank > 0 || self.is_resting);
    }

    /// The direction to the target, if that is in reach. A follower that rests is left as its script turns it.
    pub(super) fn gaze(&self, at: Point) -> Option<Point> {
        let is_near = at.distance_squared(self.expected) <= self.reach(self.expected).powi(2);
        (is_near && !self.is_resting).then(|| at.direction_to(self.expected)).flatten()
    }

    pub(super) fn has_arrived(&self, at: Point, around: &Surroundings<'_>) -> bool {
        !self.options.stay
            && around.space.position(self.target).is_some_and(|there| self.reaches(around.terrain, at, there))
    }

    /// Lays the route for this tick's stride.
    pub(super) fn update(&mut self, walk: &mut Walk, stride: &mut Stride<'_>) -> Option<WalkEnd> {
        let (at, &Surroundings { terrain, space, seconds, .. }) = (stride.at, stride.around);
        let Some(there) = space.position(self.target) else { return Some(WalkEnd::Lost) };
        let (distance, FollowOptions { within, stay, lose, .. }) = (at.distance(there), self.options);
        if distance > lose {
            return Some(WalkEnd::Lost);
        }
        let motion = there.minus(std::mem::replace(&mut self.seen, there));
        let (pace, ahead) = (motion.length(), there.plus(motion));
        let is_steady = pace > 0.0 && pace <= JUMP && distance <= within + NEAR && !terrain.blocked(ahead);
        self.expected = if is_steady { ahead } else { there };
        if !stay && self.reaches(terrain, at, there) {
            return Some(WalkEnd::Arrived);
        }
        let is_moving = pace > STILL_SPEED.min(walk.speed / 10.0) * seconds;
        let has_stopped = std::mem::replace(&mut self.is_target_moving, is_moving) && !is_moving;
        self.update_queue(walk.speed, stride);
        let has_given_up = self.has_given_up();
        let is_held_up = stride.is_stalled && distance > within;
        if has_stopped || distance > within + 2.0 * NEAR || is_held_up && !has_given_up {
            stride.tries_afresh = self.place.take().is_some();
        }
        if self.queue.is_some_and(|queue| queue.is_in_line()) && !self.reaches(terrain, at, there) {
            walk.go_straight(terrain, at, at);
            let is_near = distance <= within + NEAR && terrain.line_of_sight(at, there, &mut 0);
            (stride.request.place_round, stride.request.line_to) = (is_near.then_some(self.target), Some(self.target));
            return None;
        }
        let may_get_in_line = self.queue.is_some() && (self.place.is_none() || has_given_up);
        let is_undisturbed =
            pace == 0.0 && at == walk.route.next && walk.route.checked_on == Some(terrain.fingerprint());
        if self.is_resting && is_undisturbed {
            return None;
        }
        let was_resting = std::mem::take(&mut self.is_resting);
        let would_rest = was_resting || stride.is_stalled || has_given_up;
        let rests_on = !is_moving && would_rest && self.reaches(terrain, at, self.expected);
        // A long stride along the route would end on the very spot of a target that stands.
        let near = if is_moving { NEAR } else { NEAR.max(stride.length) };
        let is_near = distance <= within + near && !walk.route.is_stepping_out();
        let step = if rests_on { Some(at) } else { is_near.then(|| self.close_in(walk, stride)).flatten() };
        stride.request.line_to = (may_get_in_line && step != Some(at)).then_some(self.target);
        if let Some(queue) = &mut self.queue {
            if was_resting && !rests_on {
                queue.effort = (queue.effort + SETBACK).min(1.0);
            }
            (queue.is_waiting, queue.rank) = (queue.is_waiting && step.is_some(), (step == Some(at)).then_some(0));
        }
        match step {
            Some(step) => {
                // The crowd may have moved a body that wished to stand.
                let had_stood = walk.route.from == walk.route.next && (stride.is_steered || walk.route.next == at);
                walk.go_straight(terrain, at, step);
                (self.routed_to, self.drift_left) = (there, DRIFT_MIN);
                self.is_resting = rests_on || had_stood && step == at && !is_moving && self.place.is_some();
                stride.request.place_round = (self.place.is_none() || has_given_up).then_some(self.target);
            }
            None => stride.request.route = !self.trail(walk, stride, distance),
        }
        None
    }

    /// The point to head straight for, which is where the body is if it should stand. `None` if walls are in the way.
    fn close_in(&mut self, walk: &Walk, stride: &Stride<'_>) -> Option<Point> {
        let (at, terrain, centre, within) = (stride.at, stride.around.terrain, self.expected, self.options.within);
        let (distance, outwards) = (at.distance(centre), centre.direction_to(at));
        let is_on_ring = distance <= within * if self.is_target_moving { RING } else { RING_EDGE };
        let on_ring = |bearing: Point| centre.plus(bearing.times(within * RING));
        let leads_to = |place: Point| walk.can_walk(terrain, at, place) && self.reaches(terrain, place, centre);
        if let Some(waiting) = self.waiting_distance() {
            if distance <= waiting && terrain.line_of_sight(at, centre, &mut 0) {
                return Some(at);
            }
            let spot = outwards.filter(|_| distance > waiting).map(|way| centre.plus(way.times(waiting * RING_EDGE)));
            if let Some(spot) = spot.filter(|&spot| walk.can_walk(terrain, at, spot)) {
                return Some(spot);
            }
        }
        let mut is_walled_off = false;
        match self.place.and_then(|place| place.bearing).filter(|_| !self.has_given_up()) {
            Some(bearing) if !self.is_target_moving => {
                let cosine = outwards.map_or(STEPS_IN, |outwards| outwards.dot(bearing));
                if !is_on_ring || cosine < IS_THERE {
                    let round = outwards.filter(|_| cosine < STEPS_IN).map(|from| self.circle(from, bearing, stride));
                    let is_open =
                        |to: &Point| walk.can_walk(terrain, at, *to) && terrain.line_of_sight(*to, centre, &mut 0);
                    let step = round.filter(is_open).or_else(|| Some(on_ring(bearing)).filter(|&to| leads_to(to)));
                    if step.is_some() {
                        return step;
                    }
                    is_walled_off = true;
                }
            }
            Some(bearing) if !is_on_ring => {
                // Halving each bearing's angle to the target's rear folds the ring into a fan behind the target.
                let rear = centre.direction_to(self.seen).or(outwards).unwrap_or(bearing);
                let fanned = Point::ZERO.direction_to(bearing.plus(rear)).unwrap_or(Point { x: -rear.y, y: rear.x });
                if leads_to(on_ring(fanned)) {
                    return Some(on_ring(fanned));
                }
            }
            _ => {}
        }
        let straight = outwards.filter(|_| !is_on_ring).map(on_ring).filter(|&to| leads_to(to));
        let step = straight.or_else(|| self.reaches(terrain, at, centre).then_some(at));
        if let Some(place) = self.place.as_mut().filter(|_| is_walled_off) {
            place.bearing = None;
        }
        step
    }

    /// The next point on the way round the target, from one bearing to another.
    fn circle(&self, from: Point, to: Point, stride: &Stride<'_>) -> Point {
        let FollowOptions { within, stay, radius, .. } = self.options;
        // The body keeps to the circle that touches the lines to these points. That must pass outside the others if it
        // avoids them, and out of reach if coming in reach would end the walk.
        let lane = match (stride.is_steered, stay) {
            (true, _) => (within * RING + 2.0 * radius).min(within + NEAR / 2.0).max(within * 1.05),
            (false, true) => within * RING * CIRCLING.0,
            (false, false) => within * 1.05,
        };
        let sine = CIRCLING.1.copysign(from.x * to.y - from.y * to.x);
        let turned = Point { x: from.x * CIRCLING.0 - from.y * sine, y: from.x * sine + from.y * CIRCLING.0 };
        self.expected.plus(turned.times((lane / CIRCLING.0).min(within + NEAR * 0.9)))
    }

    /// Keeps the end of the route at the target. Returns false if that takes a search.
    fn trail(&mut self, walk: &mut Walk, stride: &Stride<'_>, distance: f64) -> bool {
        let (at, terrain, there) = (stride.at, stride.around.terrain, self.seen);
        let moved = self.routed_to.distance(there);
        let runs_out = walk.route.later.is_empty() && at.distance(walk.route.next) <= stride.length;
        if !runs_out && moved <= (distance / 6.0).min(2.0) {
            return true;
        }
        if moved > self.drift_left || walk.route.is_stepping_out() {
            return !runs_out && moved <= self.drift_left;
        }
        let end = walk.route.goal();
        if !walk.can_walk(terrain, end, there) {
            // The target has gone round a corner, most likely through one of these points.
            let (from, to) = (end.tile(), there.tile());
            let bends = [self.routed_to, Tile { x: from.x, y: to.y }.centre(), Tile { x: to.x, y: from.y }.centre()];
            let is_way = |via: &Point| walk.can_walk(terrain, end, *via) && walk.can_walk(terrain, *via, there);
            let Some(via) = bends.into_iter().find(is_way) else { return false };
            append_taut(walk, terrain, at, via);
        }
        append_taut(walk, terrain, at, there);
        (self.routed_to, self.drift_left) = (there, self.drift_left - moved);
        true
    }

    pub(super) fn take_place(
        &mut self,
        actor: ActorId,
        at: Point,
        walk: &Walk,
        around: &Surroundings<'_>,
        rings: &mut Rings,
        steps: &mut u64,
    ) {
        let (target_at, FollowOptions { within, stay, radius, .. }) = (self.expected, self.options);
        // One that is done when it arrives goes only as far round as it must to have room.
        let elbow_room = if stay { f64::INFINITY } else { 3.0 * radius / (within * RING) };
        let newcomer = Newcomer { actor, at, target: self.target, target_at, within, elbow_room };
        let on_ring = |bearing: Point| target_at.plus(bearing.times(within * RING));
        let is_open = |bearing: Point, steps: &mut u64| {
            *steps += 4;
            walk.route.mover().can_stand(around.terrain, on_ring(bearing))
                && Goal { point: target_at, within, nearest: false }.is_reached(around.terrain, on_ring(bearing), steps)
        };
        let Some(mut queue) = self.queue else {
            self.place = Some(rings.choose(&newcomer, around.space, is_open, steps));
            return;
        };
        let followers = rings.follower_count(self.target);
        if followers < std::mem::replace(&mut queue.followers, followers) {
            queue.effort = 0.0;
        }
        if self.place.is_none() {
            let access = |bearing: Point, steps: &mut u64| match is_open(bearing, steps) {
                false => Access::Walled,
                true if bearing.dot(at.minus(target_at)) <= 0.0 => Access::Open,
                true if walk.can_walk(around.terrain, at, on_ring(bearing)) => Access::Direct,
                true => Access::Open,
            };
            self.place = rings.choose_seat(&newcomer, self.member(actor, at, queue), around.space, access, steps);
            queue.is_waiting = self.place.is_none();
        }
        self.queue = Some(queue);
    }

    /// Gets in line, stays in it or leaves it. `way` is where the body is heading, unless it is stalled.
    pub(super) fn line_up(
        &mut self,
        actor: ActorId,
        at: Point,
        way: Option<Point>,
        around: &Surroundings<'_>,
        rings: &Rings,
        steps: &mut u64,
    ) {
        let pack = rings.pack(self.target).filter(|_| self.place.is_none() || self.has_given_up());
        self.queue = self.queue.map(|queue| {
            let rank = pack.and_then(|pack| pack.rank_in_line(&self.member(actor, at, queue), at, way, around, steps));
            Queue { rank, ..queue }
        });
    }
}

/// Adds a leg to the route, and cuts the last corners if they are no longer needed.
fn append_taut(walk: &mut Walk, terrain: &Terrain, at: Point, waypoint: Point) {
    walk.route.append(waypoint);
    for _ in 0..2 {
        if !walk.last_bend(at).is_some_and(|bend| walk.can_cut(terrain, bend)) {
            break;
        }
        walk.drop_last_corner(at);
    }
}
