//! Backing out of a passage that is too narrow for two.
//!
//! Two bodies that each fit in a tile can squeeze past each other anywhere. A wider body can fill a passage. So a walker
//! that gets no further there **retreats** from the oncoming walker that has the right of way. It leaves its route, and
//! goes wherever the walls let it get furthest from that walker and its path. That takes it round bends, and to one side
//! as soon as there is room. The walkers in its way retreat from it in turn.

use std::f32::consts::FRAC_1_SQRT_2;

use serde::{Deserialize, Serialize};

use super::contacts::{Contacts, Group, TOUCHING};
use super::figure::{Manner, Role};
use super::lanes::{Lanewise, Mask, all};
use super::limits::{Limit, Limits, WallQuery, add_walls, nearest_within};
use super::moving::ROOM_TO_RETREAT;
use super::step::{Company, SAME_STREAM, Scratch, Step};
use super::vector::Vector;
use crate::point::Point;

/// A body with a greater radius does not fit in a tile. The margin allows for rounding.
const WIDE_RADIUS: f32 = 0.5001;
/// A walker begins to retreat once it has got no further for so many seconds.
const STUCK_SECONDS: f32 = 2.0;
/// When nobody drives it back any more, it stands for so many seconds before it walks on.
const PAUSE_SECONDS: f32 = 0.7;
/// The urgency of a retreat from the walker that has the right of way. So many walkers in a row can retreat.
const URGENCY_MAX: u8 = 24;
/// A retreating body drives a walker back if the cosine between its way and the direction to the walker is more than this.
const IN_THE_WAY: f32 = 0.1;
/// The same for the walker that has the right of way. Two walkers can be wedged side by side.
const ABREAST: f32 = -0.15;
/// A walker retreats at its full speed from a body that is this near, as a share of their radii.
const URGENT: f32 = 1.1;
/// From a body that is further off, it retreats at no less than this share of its speed.
const PACE_MIN: f32 = 0.3;
/// A way back passes no nearer to a body than this share of their radii. It is a little more than a squeeze leaves.
const PASSING: f32 = 0.725;
/// Two walkers meet head-on if the cosine between their headings is less than this.
const HEAD_ON: f32 = -0.5;
/// What keeping its direction is worth to a walker, as a share of the distance that it looks ahead.
const STEADINESS: f32 = 0.1;
/// The directions that a walker tries. Walls run along the first four.
const DIRECTIONS: [Vector; 8] = {
    const fn towards(x: f32, y: f32) -> Vector {
        Vector { x, y }
    }
    let slant = FRAC_1_SQRT_2;
    [
        towards(1.0, 0.0),
        towards(0.0, 1.0),
        towards(-1.0, 0.0),
        towards(0.0, -1.0),
        towards(slant, slant),
        towards(-slant, slant),
        towards(-slant, -slant),
        towards(slant, -slant),
    ]
};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Retreat {
    /// Above 0 while a body drives the walker back. It is one less than that of a retreating body that does so, which
    /// keeps walkers from driving each other for ever.
    pub urgency: u8,
    /// The retreat ends after so many more steps in which no body drives the walker back.
    steps_left: u8,
}

impl Retreat {
    #[inline(always)]
    pub fn is_on(self) -> bool {
        self.steps_left > 0
    }
}

/// A body that drives the walker back.
pub(super) struct Driver {
    /// From the body to the walker.
    offset: Vector,
    heading: Vector,
    radii: f32,
}

impl Driver {
    /// How much further a move takes the walker from the body and from its path. `None` if the body bars that move.
    fn gain(&self, moved: Vector) -> Option<f32> {
        let (start, end) = (self.offset, self.offset + moved);
        let nearest = start + moved * (-start.dot(moved) / moved.dot(moved)).clamp(0.0, 1.0);
        let aside = |offset: Vector| offset.dot(self.heading.right()).abs().min(TOUCHING * self.radii);
        (nearest.length() >= start.length().min(PASSING * self.radii))
            .then(|| end.length() - start.length() + aside(end) - aside(start))
    }
}

impl Step<'_> {
    /// The bodies that the walker may have to retreat from. It is a quick test, which holds for few bodies.
    #[inline(always)]
    pub fn may_drive_back(&self, group: &Group) -> Mask {
        let is_stuck = self.agent.motion.progress.fruitless > STUCK_SECONDS;
        group.has(Manner::IS_RETREATING) | Mask::all(is_stuck) & self.either_is_wide(group)
    }

    #[inline(always)]
    fn either_is_wide(&self, group: &Group) -> Mask {
        Mask::all(self.me.radius > WIDE_RADIUS) | group.radii.above(all(self.me.radius + WIDE_RADIUS))
    }

    /// Begins, continues or ends a retreat. Returns where the step ends, if the walker retreats.
    #[cold]
    pub fn retreat(&mut self, last_step: Vector, company: &Company, scratch: &mut Scratch) -> Option<Point> {
        let Scratch { contacts, limits, walls, drivers, .. } = scratch;
        let (wish, motion) = (self.wish?, &self.agent.motion);
        let must_get_free = self.is_in_wall || contacts.tangles > 0 || motion.scattering > 0;
        // A follower that has got near its target has no passage ahead.
        if must_get_free || company.persistence.is_some() || !wish.is_steady && wish.is_last_leg {
            self.agent.motion.retreat = Retreat::default();
            return None;
        }
        let urgency = self.find_drivers(contacts, drivers, walls);
        let steps_left = match urgency {
            0 => self.agent.motion.retreat.steps_left.saturating_sub(1),
            _ => (PAUSE_SECONDS / self.scene.seconds).ceil() as u8,
        };
        self.agent.motion.retreat = Retreat { urgency, steps_left };
        if steps_left == 0 {
            return None;
        }
        self.set_steps(1);
        let direction = self.way_back(drivers, last_step.unit(), walls);
        let nearest = drivers.iter().map(|driver| driver.offset.length() / driver.radii).fold(TOUCHING, f32::min);
        let wanted = direction * (self.stride * ((TOUCHING - nearest) / (TOUCHING - URGENT)).clamp(PACE_MIN, 1.0));
        let motion = &mut self.agent.motion;
        (motion.heading, motion.hindrance) = (direction, self.heading.direction * -self.agent.speed);
        (motion.next_look, motion.is_crowded_out) = (0.0, false);
        self.find_walls(wanted, walls);
        self.set_firm_limits(walls, contacts, |_| Mask::default(), limits);
        // It leaves room to the walkers that it drives back, or they would be pinned in the corner of a bend.
        for group in &contacts.groups {
            let is_driven = group.has(Manner::IS_RETREATING) & group.urgency().below(all(urgency.into()));
            let distance = is_driven.pick(self.room(group, all(ROOM_TO_RETREAT)), all(f32::MAX));
            limits.push(Limits { normal: group.normal, distance });
        }
        let end = self.finish(nearest_within(limits, wanted), walls, contacts);
        // It stands for a step before it turns back, so that it never shakes.
        Some(if Vector::between(self.me.at, end).dot(last_step) < 0.0 { self.me.at } else { end })
    }

    /// Lists the bodies that drive the walker back, and returns the urgency of its retreat.
    fn find_drivers(&self, contacts: &Contacts, drivers: &mut Vec<Driver>, walls: &mut Vec<Limit>) -> u8 {
        let (me, motion, mut urgency) = (self.me, &self.agent.motion, 0);
        let is_stuck = motion.retreat.is_on() || motion.progress.fruitless > STUCK_SECONDS;
        drivers.clear();
        for group in &contacts.groups {
            for lane in (group.is_within(TOUCHING) & group.is(Role::Walker)).lanes() {
                let other = &self.scene.manners[group.figures[lane] as usize];
                let (away, radii) = (-group.normal.lane(lane), group.radii.lane(lane));
                // In a bend, the courses of two walkers can agree although each bars the other's way.
                let is_opposed = group.agreement.lane(lane) <= SAME_STREAM
                    || other.marks & Manner::IS_RETREATING == 0 && me.heading.dot(other.heading) < HEAD_ON;
                let (own, theirs) = (me.right_of_way, &group.right_of_way);
                let lead = match own.priority - theirs.priority.lane(lane) {
                    0.0 => own.seniority - theirs.seniority.lane(lane),
                    lead => lead,
                };
                let passed_on = if other.marks & Manner::IS_RETREATING != 0 {
                    let theirs = group.urgency().lane(lane) as u8;
                    let goes_first = is_opposed && lead > 0.0;
                    let drives = !goes_first && theirs > motion.retreat.urgency && away.dot(other.heading) > IN_THE_WAY;
                    if drives { theirs - 1 } else { 0 }
                } else {
                    let is_wide = self.either_is_wide(group).bits() >> lane & 1 == 1;
                    let is_in_the_way = away.dot(other.heading).max(away.dot(other.course)) > ABREAST;
                    let drives = is_stuck && is_wide && is_opposed && lead < 0.0 && is_in_the_way;
                    if drives && self.has_wall_within(radii, walls) { URGENCY_MAX } else { 0 }
                };
                if passed_on > 0 {
                    drivers.push(Driver { offset: away * group.distance.lane(lane), heading: other.heading, radii });
                    urgency = urgency.max(passed_on);
                }
            }
        }
        urgency
    }

    fn has_wall_within(&self, reach: f32, walls: &mut Vec<Limit>) -> bool {
        self.find_walls_within(reach, Vector::ZERO, walls);
        !walls.is_empty()
    }

    fn find_walls_within(&self, reach: f32, wanted: Vector, walls: &mut Vec<Limit>) {
        walls.clear();
        let query = WallQuery { at: self.me.at, hull: self.hull(), wanted, reach, towards: None };
        add_walls(self.scene.terrain, &query, walls);
    }

    /// The direction that leads furthest from the drivers, or zero if none leads away from them.
    fn way_back(&self, drivers: &[Driver], last_direction: Vector, walls: &mut Vec<Limit>) -> Vector {
        let Some(reach) = drivers.iter().map(|driver| driver.radii).reduce(f32::max) else { return Vector::ZERO };
        let mut best = (0.0, Vector::ZERO);
        for direction in DIRECTIONS {
            self.find_walls_within(reach, direction * reach, walls);
            let moved = walls.iter().fold(direction * reach, |moved, wall| wall.cut(moved));
            if moved.unit() == Vector::ZERO {
                continue;
            }
            let Some(gain) = drivers.iter().map(|driver| driver.gain(moved)).sum::<Option<f32>>() else { continue };
            let score = gain + STEADINESS * moved.dot(last_direction);
            if score > best.0 {
                best = (score, moved.unit());
            }
        }
        best.1
    }
}
