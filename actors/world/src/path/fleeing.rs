//! Routes that lead away from a threat.

use super::footing::Footing;
use super::search::area_for;
use super::weighted::{Aim, STRAIGHT};
use super::{Mover, NoPath, PathFinder, Route, step_out};
use crate::point::{COORDINATE_MAX, Point, Tile};
use crate::terrain::Terrain;

/// One search for a way out takes no more steps than this, and gains no more tiles on the threat.
const FLEE_STEPS_MAX: u64 = 100_000;
const FLEE_GAIN_MAX: f64 = 256.0;
/// A route ends this much further than it must, so that rounding never leaves it short.
const OVERSHOOT: f64 = 1e-6;

/// How far beside a threat a route is bent, if it would run over the threat: the first of these that walls allow.
const SIDESTEPS: [f64; 3] = [0.9, 0.7, 0.45];

/// What a body flees from.
#[derive(Clone, Copy, Debug)]
pub struct Threat {
    pub at: Point,
    pub daring: Daring,
}

/// How near to its threat a flight may lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daring {
    /// It may squeeze past the threat, if that is the only way to a place that is far enough.
    SqueezePast,
    /// It may get to the threat's other side, where there is room to go round.
    GoRound,
    /// It ends on this side of the threat.
    StayOnThisSide,
}

impl From<Point> for Threat {
    fn from(at: Point) -> Self {
        Self { at, daring: Daring::SqueezePast }
    }
}

impl Threat {
    /// Whether a body that goes from one point to the other goes to the threat's side.
    pub(crate) fn lies_towards(&self, from: Point, to: Point) -> bool {
        to.minus(from).dot(self.at.minus(from)) > 0.0
    }
}

/// What one search for a way out has found.
struct Escape {
    route: Result<Route, NoPath>,
    /// It has seen every place that can be reached, and none is far enough.
    is_shut_in: bool,
}

impl PathFinder {
    /// A cheapest way to somewhere at least `distance` from the threat. It gives the threat room, and passes it only as
    /// its [`Daring`] allows.
    ///
    /// The search is bounded. If it finds no such place, the route ends at the furthest that it did find, and if that
    /// is no further than `from`, there is no route.
    pub fn route_away(
        &mut self,
        terrain: &Terrain,
        mover: &Mover,
        from: Point,
        threat: impl Into<Threat>,
        distance: f64,
        steps: &mut u64,
    ) -> Result<Route, NoPath> {
        let threat: Threat = threat.into();
        if !from.is_valid() || !threat.at.is_valid() || distance.is_nan() {
            return Err(NoPath::Unreachable);
        }
        let (footing, distance) = (Footing::new(terrain, mover, steps), distance.min(COORDINATE_MAX));
        let wary = Footing::new(terrain, mover, steps).fleeing_from(threat.at);
        let mut plan = |from: Point, steps: &mut u64| {
            let gap = from.distance(threat.at);
            if gap >= distance {
                return Ok(Route::leg(from, from));
            }
            let heading = threat.at.direction_to(from).unwrap_or(Point { x: 1.0, y: 0.0 });
            let end = from.plus(heading.times(distance - gap + OVERSHOOT)).made_valid();
            let is_open = footing.can_walk(from, end, steps);
            if is_open && footing.is_cheapest(footing.cost_of_leg(from, end, steps), end.minus(from).length()) {
                return Ok(Route::leg(from, end));
            }
            let distance = distance.min(gap + FLEE_GAIN_MAX);
            let shy = Footing::new(terrain, mover, steps).fleeing_from(threat.at).giving_berth(from);
            let mut escape = self.search_away(&shy, from, threat, distance, steps);
            if escape.is_shut_in && threat.daring == Daring::SqueezePast {
                let squeezed = self.search_away(&wary, from, threat, distance, steps);
                escape = if squeezed.is_shut_in { escape } else { squeezed };
            }
            match escape.route {
                Ok(route) if !is_open || route.cost(&wary, steps) < wary.cost_of_leg(from, end, steps) => {
                    Ok(bend_round(route, &footing, threat.at, steps))
                }
                Err(failure) if !is_open => Err(failure),
                _ => Ok(Route::leg(from, end)),
            }
        };
        let (route, exit_legs) = if footing.can_stand(from, steps) {
            (plan(from, steps)?, 0)
        } else {
            step_out::best_route(&wary, from, |end| (distance - end.distance(threat.at)).max(0.0), plan, steps)?
        };
        Ok(route.checked(&footing, mover, exit_legs, steps))
    }

    fn search_away(
        &mut self,
        footing: &Footing,
        from: Point,
        threat: Threat,
        distance: f64,
        steps: &mut u64,
    ) -> Escape {
        let (start, steps_max) = (footing.anchor(from), self.steps_max().min(FLEE_STEPS_MAX));
        let area = match area_for(footing, [start, start], FLEE_GAIN_MAX as i32) {
            Ok(area) => area,
            Err(failure) => return Escape { route: Err(failure), is_shut_in: false },
        };
        let furthest_squared = from.distance_squared(threat.at);
        let mut away = Away { footing, from, threat, distance, furthest: None, furthest_squared };
        self.weighted.begin(footing, area, start, &away, steps);
        let found = self.weighted.run(footing, &mut away, steps_max, steps);
        let route = found.ok().or(away.furthest).ok_or(NoPath::Unreachable).map(|end| {
            self.turns.clear();
            self.weighted.trace(end, &mut self.turns, steps);
            self.pull_taut(footing, from, footing.centre(end), steps)
        });
        Escape { route, is_shut_in: found == Err(NoPath::Unreachable) }
    }
}

/// A search knows only tiles, so its route may still run over the threat. This moves the route's nearest point aside.
fn bend_round(route: Route, footing: &Footing, threat: Point, steps: &mut u64) -> Route {
    let mut points: Vec<_> = [route.from].into_iter().chain(route.waypoints()).collect();
    let passings = points.windows(2).enumerate().filter_map(|(index, leg)| {
        let along = leg[0].direction_to(leg[1])?;
        let nearest = leg[0].plus(along.times(threat.minus(leg[0]).dot(along).clamp(0.0, leg[0].distance(leg[1]))));
        (nearest != points[0]).then_some((nearest.distance(threat), index, nearest, along))
    });
    let Some((gap, index, nearest, along)) = passings.min_by(|one, other| one.0.total_cmp(&other.0)) else {
        return route;
    };
    // If the nearest point is a corner of the route, the new point takes its place.
    let is_corner = |place: usize| points[place].distance(nearest) < 1e-6 && (1..points.len() - 1).contains(&place);
    let replaced = (index + 1 - usize::from(is_corner(index)))..(index + 1 + usize::from(is_corner(index + 1)));
    let (before, after) = (points[replaced.start - 1], points[replaced.end]);
    let side = threat.direction_to(nearest).filter(|_| gap > 1e-6).unwrap_or(Point { x: -along.y, y: along.x });
    let wider = SIDESTEPS.into_iter().filter(|&width| width > gap);
    let mut vias = wider.flat_map(|width| [width, -width]).map(|width| threat.plus(side.times(width)));
    let Some(via) = vias.find(|&via| footing.can_walk(before, via, steps) && footing.can_walk(via, after, steps))
    else {
        return route;
    };
    points.splice(replaced, [via]);
    let mut bent = Route::leg(points[0], points[1]);
    bent.later.extend(points[2..].iter().rev());
    bent
}

/// Any place that is far enough from a threat.
struct Away<'a> {
    footing: &'a Footing<'a>,
    from: Point,
    threat: Threat,
    distance: f64,
    /// The furthest anchor so far, if any is further than the start, and the square of its distance.
    furthest: Option<Tile>,
    furthest_squared: f64,
}

impl Away<'_> {
    fn may_end_at(&self, end: Point) -> bool {
        self.threat.daring != Daring::StayOnThisSide || !self.threat.lies_towards(self.from, end)
    }
}

impl Aim for Away<'_> {
    #[inline]
    fn length_left(&self, anchor: Tile) -> u64 {
        ((self.distance - self.footing.centre(anchor).distance(self.threat.at)) * STRAIGHT as f64) as u64
    }

    fn accepts(&self, anchor: Tile, _: &mut u64) -> bool {
        let end = self.footing.centre(anchor);
        end.distance(self.threat.at) >= self.distance && self.may_end_at(end)
    }

    fn visit(&mut self, anchor: Tile) {
        let end = self.footing.centre(anchor);
        let squared = end.distance_squared(self.threat.at);
        if squared > self.furthest_squared && self.may_end_at(end) {
            (self.furthest, self.furthest_squared) = (Some(anchor), squared);
        }
    }
}
