//! Getting away from a body or a point.
//!
//! A fleer squeezes past a threat only while that has not moved. It **doubles back** round a threat that chases it, but
//! only a few times unless it gains ground, so a flight in a closed area ends with the fleer cornered.

use greenroom_kernel::ActorId;
use serde::{Deserialize, Serialize};

use super::WalkEnd;
use super::guided::Stride;
use super::walk::Walk;
use crate::path::{Daring, Mover, NoPath, PathFinder, Route, Threat};
use crate::point::Point;
use crate::space::SpatialIndex;
use crate::terrain::Terrain;

/// How much further than asked a route leads: enough for rounding, and more if the threat is on the move.
const MARGIN: f64 = 1e-3;
const MOVING_MARGIN: f64 = 2.0;
/// One route gains no more distance than this.
const GAIN_MAX: f64 = 1024.0;
/// A route is planned anew when the threat has gone this share of its distance from the fleer, and at least so far.
const DRIFT_SHARE: f64 = 0.25;
const DRIFT_MIN: f64 = 0.2;
/// How often a fleer doubles back without getting so many tiles further from its threat than it has ever been.
const DOUBLINGS_MAX: u8 = 2;
const PROGRESS: f64 = 1.0;
/// A threat can also drive it round in circles. So while it doubles back, and once it may not do so again, it is
/// cornered after so many quarter turns round the threat.
const SWERVES_MAX: u8 = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flee {
    /// `None` for a flight from a point.
    pub(super) threat: Option<ActorId>,
    /// Where the threat is, or where it last was if it is gone.
    from: Point,
    distance: f64,
    /// Where the threat was when the route was planned.
    routed_from: Point,
    has_threat_moved: bool,
    /// Whether the route leads to the threat's side.
    is_doubling_back: bool,
    /// How often it has doubled back since it was `best_gap` from the threat.
    doublings: u8,
    best_gap: f64,
    /// Its quarter turns since it began or ceased to double back, and its offset from the threat after the latest of those.
    swerves: u8,
    bearing: Point,
}

impl Flee {
    pub fn new(threat: Option<ActorId>, from: Point, distance: f64) -> Self {
        let (has_threat_moved, is_doubling_back, doublings, best_gap, swerves) = Default::default();
        Self {
            threat,
            from,
            distance,
            routed_from: from,
            has_threat_moved,
            is_doubling_back,
            doublings,
            best_gap,
            swerves,
            bearing: Point::ZERO,
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.from.is_valid() && self.routed_from.is_valid() && self.distance >= 0.0
    }

    /// A route to a place that is far enough away, or else to the furthest that there is.
    pub(super) fn route(
        &mut self,
        finder: &mut PathFinder,
        terrain: &Terrain,
        mover: &Mover,
        at: Point,
        steps: &mut u64,
    ) -> Result<Route, NoPath> {
        let moved = std::mem::replace(&mut self.routed_from, self.from).distance(self.from);
        if self.is_far_enough(at) {
            return Ok(Route::straight(at, at, mover));
        }
        let distance = self.distance.min(at.distance(self.from) + GAIN_MAX);
        let margin = if moved > 0.0 { MOVING_MARGIN } else { MARGIN };
        self.has_threat_moved |= moved > DRIFT_MIN;
        let daring = match self.doublings < DOUBLINGS_MAX || self.is_doubling_back {
            _ if !self.has_threat_moved => Daring::SqueezePast,
            true => Daring::GoRound,
            false => Daring::StayOnThisSide,
        };
        let threat = Threat { at: self.from, daring };
        let route = finder.route_away(terrain, mover, at, threat, distance + margin, steps)?;
        let was_doubling_back = std::mem::replace(&mut self.is_doubling_back, threat.lies_towards(at, route.goal()));
        self.doublings = self.doublings.saturating_add(u8::from(self.is_doubling_back && !was_doubling_back));
        if self.is_doubling_back != was_doubling_back {
            (self.swerves, self.bearing) = (0, at.minus(self.from));
        }
        Ok(route)
    }

    fn is_far_enough(&self, at: Point) -> bool {
        at.distance(self.from) >= self.distance
    }

    pub(super) fn has_escaped(&mut self, at: Point, space: &SpatialIndex) -> bool {
        self.from = self.threat.and_then(|threat| space.position(threat)).unwrap_or(self.from);
        self.is_far_enough(at)
    }

    pub(super) fn update(&mut self, walk: &Walk, stride: &mut Stride<'_>) -> Option<WalkEnd> {
        if self.has_escaped(stride.at, stride.around.space) {
            return Some(WalkEnd::Arrived);
        }
        let (moved, gap) = (self.routed_from.distance(self.from), stride.at.distance(self.from));
        if gap >= self.best_gap + PROGRESS {
            (self.best_gap, self.doublings, self.swerves) = (gap, 0, 0);
        }
        let bearing = stride.at.minus(self.from);
        if self.doublings < DOUBLINGS_MAX && !self.is_doubling_back {
            (self.swerves, self.bearing) = (0, bearing);
        } else if bearing.dot(self.bearing) <= 0.0 {
            (self.swerves, self.bearing) = (self.swerves.saturating_add(1), bearing);
        }
        if self.swerves >= SWERVES_MAX {
            return Some(WalkEnd::Unreachable);
        }
        let is_outdated = moved > (gap * DRIFT_SHARE).max(DRIFT_MIN);
        // The new route is planned after this stride, and so is ready before the old one runs out.
        let runs_out = walk.ends_within(stride.at, stride.length * if moved > 0.0 { 2.0 } else { 1.0 });
        stride.request.route = is_outdated || runs_out && !self.is_far_enough(walk.route.goal());
        None
    }
}
