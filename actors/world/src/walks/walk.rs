//! A body's progress along a route, and the changes to a route that need no search.

use greenroom_kernel::{ActorId, Ticket};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Arrival, Way};
use crate::path::Route;
use crate::point::Point;
use crate::terrain::Terrain;

/// A waypoint this near counts as reached, so that rounding never costs a walk one more tick.
const ARRIVAL_SLACK: f64 = 1e-9;
/// The longest line that a walk tests for walls outside the tick's share of work.
pub(super) const SHORT_LEG: f64 = 32.0;
/// What a walk and each of its waypoints count for in the world's memory.
const WALK_BYTES: usize = 144;
pub(super) const WAYPOINT_BYTES: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Walk {
    pub ticket: Ticket,
    #[serde(deserialize_with = "not_negative")]
    pub speed: f64,
    /// How far along the route's first leg the body is.
    #[serde(deserialize_with = "not_negative")]
    pub covered: f64,
    pub route: Route,
    /// The seconds that the last tick left over, and that the next stride makes up for.
    #[serde(default, deserialize_with = "not_negative")]
    pub head_start: f64,
}

impl Walk {
    pub fn new(ticket: Ticket, from: Point, route: Route, speed: f64, head_start: f64) -> Self {
        let mut walk = Self { ticket, speed: speed.max(0.0), covered: 0.0, route, head_start };
        if from != walk.route.from {
            walk.displace(from.made_valid());
        }
        walk
    }

    pub fn bytes(&self) -> usize {
        WALK_BYTES + WAYPOINT_BYTES * self.route.later.len()
    }

    fn leg_length(&self) -> f64 {
        self.route.from.distance(self.route.next)
    }

    pub fn position(&self) -> Point {
        along(self.route.from, self.route.next, self.covered, self.leg_length())
    }

    /// The direction of the first leg, unless that has no length.
    pub fn facing(&self) -> Option<f64> {
        self.route.from.angle_to(self.route.next)
    }

    pub fn velocity(&self) -> Point {
        self.route.from.direction_to(self.route.next).map_or(Point::ZERO, |way| way.times(self.speed.min(f64::MAX)))
    }

    pub fn way_from(&self, at: Point) -> Way {
        Way { points: [at].into_iter().chain(self.route.waypoints()).collect(), ..Way::default() }
    }

    /// Whether the rest of the route is at most that long, for a body that is `at` its first leg.
    pub fn ends_within(&self, mut at: Point, mut distance: f64) -> bool {
        self.route.waypoints().all(|next| {
            distance -= std::mem::replace(&mut at, next).distance(next);
            distance >= 0.0
        })
    }

    /// How far the body gets in this tick. It uses up the head start.
    #[inline]
    pub fn take_stride(&mut self, seconds: f64) -> f64 {
        (self.speed * (seconds + std::mem::take(&mut self.head_start))).max(0.0)
    }

    /// Returns the new position, and whether it is the goal.
    #[inline]
    pub fn stride(&mut self, distance: f64, mut pass: impl FnMut(Point)) -> (Point, bool) {
        let route = &mut self.route;
        self.covered += distance;
        loop {
            let length = route.from.distance(route.next);
            if self.covered < length - ARRIVAL_SLACK {
                return (along(route.from, route.next, self.covered, length), false);
            }
            let Some(waypoint) = route.later.pop() else { return (route.next, true) };
            pass(route.next);
            (route.from, route.next, self.covered) = (route.next, waypoint, (self.covered - length).max(0.0));
        }
    }

    /// How much of a tick of so many seconds was left when the last [`Self::stride`] reached the goal.
    pub fn spare_time(&self, seconds: f64) -> f64 {
        ((self.covered - self.leg_length()) / self.speed).max(0.0).min(seconds)
    }

    pub fn arrival(&self, actor: ActorId, at: Point, velocity: Point, spare_seconds: f64) -> Arrival {
        Arrival { actor, ticket: self.ticket, at, velocity, spare_seconds }
    }

    /// Whether all that [`Self::stride`] would cover can be walked.
    #[inline(never)]
    pub fn may_stride(&self, distance: f64, terrain: &Terrain) -> bool {
        let (mut from, mut at, mut covered) = (self.route.from, self.position(), self.covered + distance);
        for (leg, next) in self.route.waypoints().enumerate() {
            let length = from.distance(next);
            if covered < length - ARRIVAL_SLACK {
                return self.route.allows(terrain, leg, at, along(from, next, covered, length), &mut 0);
            }
            if !self.route.allows(terrain, leg, at, next, &mut 0) {
                return false;
            }
            (from, at, covered) = (next, next, (covered - length).max(0.0));
        }
        true
    }
}

/// Changing the route. The caller has tested each new leg with [`Walk::can_walk`].
impl Walk {
    /// Whether the line is short, and this body may walk it.
    pub fn can_walk(&self, terrain: &Terrain, from: Point, to: Point) -> bool {
        from.distance_squared(to) <= SHORT_LEG * SHORT_LEG && self.route.mover().can_walk(terrain, from, to, &mut 0)
    }

    /// Whether the body may leave out the middle one of three points, and pays no more for that.
    pub fn can_cut(&self, terrain: &Terrain, [from, via, to]: [Point; 3]) -> bool {
        let cost = |from, to| self.route.mover().cost_of_leg(terrain, from, to, &mut 0);
        from.distance_squared(via) <= SHORT_LEG * SHORT_LEG
            && self.can_walk(terrain, from, to)
            && cost(from, to) <= (cost(from, via) + cost(via, to)) * 1.001
    }

    pub fn set_route(&mut self, route: Route) {
        (self.route, self.covered) = (route, 0.0);
    }

    /// Replaces the route by one leg, which may have no length.
    pub fn go_straight(&mut self, terrain: &Terrain, from: Point, to: Point) {
        self.route.make_straight(from, to);
        (self.covered, self.route.checked_on) = (0.0, Some(terrain.fingerprint()));
    }

    /// Makes the first leg begin at that point.
    pub fn begin_leg_at(&mut self, at: Point) {
        (self.route.from, self.covered) = (at, 0.0);
    }

    /// The same, for a leg that has not been tested.
    pub fn displace(&mut self, at: Point) {
        self.begin_leg_at(at);
        self.route.checked_on = None;
    }

    /// Drops the point before the goal. The route has more than one leg, and is not stepping out.
    pub fn drop_last_corner(&mut self, at: Point) {
        if let [goal] = self.route.later[..] {
            self.route.later.clear();
            self.route.next = goal;
            self.begin_leg_at(at);
        } else {
            self.route.later.remove(1);
        }
    }

    /// The last three points of a route of more than one leg.
    pub fn last_bend(&self, at: Point) -> Option<[Point; 3]> {
        match self.route.later[..] {
            [] => None,
            [goal] => Some([at, self.route.next, goal]),
            [goal, corner] => Some([self.route.next, corner, goal]),
            [goal, corner, before, ..] => Some([before, corner, goal]),
        }
    }
}

/// Never outside the rectangle that the leg spans, however it rounds: only that was checked for walls.
#[inline]
pub(super) fn along(from: Point, to: Point, covered: f64, length: f64) -> Point {
    let fraction = if length > 0.0 { (covered / length).min(1.0) } else { 0.0 };
    let between = |from: f64, to: f64| {
        let value = from + (to - from) * fraction;
        std::hint::select_unpredictable((from < to) == (value < to), value, to)
    };
    Point { x: between(from.x, to.x), y: between(from.y, to.y) }
}

fn not_negative<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let value = f64::deserialize(deserializer)?;
    if value >= 0.0 { Ok(value) } else { Err(de::Error::custom("a walk's speed or progress is negative or NaN")) }
}
