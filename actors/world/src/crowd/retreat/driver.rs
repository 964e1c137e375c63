//! Who demands the way, and who must retreat from whom.

use super::{PLUG_URGENCY, URGENCY_MAX, WIDE_RADIUS};
use crate::crowd::agent::{Motion, goal_digest};
use crate::crowd::company::Company;
use crate::crowd::contacts::{Contacts, Group, TOUCHING};
use crate::crowd::figure::{Manner, Role};
use crate::crowd::lanes::{Lanewise, Mask, all};
use crate::crowd::limits::{Limit, WallQuery, add_walls};
use crate::crowd::right_of_way::RightOfWay;
use crate::crowd::step::{SAME_STREAM, Step};
use crate::crowd::vector::Vector;
use crate::point::Tile;

/// A walker is stuck once it has got no further for so many seconds. A walker that is pushed off its route again and
/// again can seem to get further. So it is also stuck if it is held up, and its priority has grown to so many seconds.
const STUCK_SECONDS: f32 = 2.0;
const STUCK_PRIORITY: f32 = 3.0;
/// Walkers of one stream can bar each other's way in a door or a bend. They sort that out by themselves as a rule, so a
/// walker demands the way of its own stream only once it has got no further for so many seconds.
const QUEUED_SECONDS: f32 = 8.0;
/// Walkers of any streams can form an arch in a door. A walker that is within so many tiles of a corner counts as in a
/// plug once it has got no further for so many seconds. Those further back in the queue keep their places.
const ARCH_DISTANCE: f32 = 2.0;
const ARCH_SECONDS: f32 = 15.0;
/// Bodies that fit in a tile squeeze past each other as a rule, but at a crossing the streams can sweep a walker back
/// again and again. A walker that has got no further for so many seconds is **starved**, and acts as a wide body does.
const STARVED_SECONDS: f32 = 30.0;
/// A walker is in a corridor if walls or closed tiles take up so many of the eight tiles round it. A door has fewer.
const CORRIDOR_WALLS: usize = 4;
/// A walker of any size demands the way once only standing bodies or walls have held it up for so many seconds.
const WEDGED_SECONDS: f32 = 4.0;
/// A retreating body drives another back if the cosine between its way and the direction to the other is more than
/// this.
const IN_THE_WAY: f32 = 0.1;
/// The same for a walker that demands the way. Two bodies can be wedged side by side.
const ABREAST: f32 = -0.15;
/// Two walkers meet head-on if the cosine between their headings is less than this.
const HEAD_ON: f32 = -0.5;

/// A body that drives the agent back.
#[derive(Clone, Copy)]
pub(super) struct Driver {
    pub figure: u32,
    /// From the body to the agent.
    pub offset: Vector,
    pub heading: Vector,
    pub radii: f32,
    pub rank: f32,
    /// It is at least 2.
    pub urgency: u8,
}

impl Step<'_> {
    /// The bodies that the agent may have to retreat from, or demand the way of. It is a quick test, which holds for
    /// few.
    #[inline(always)]
    pub(in crate::crowd) fn may_drive_back(&self, group: &Group) -> Mask {
        let is_stuck = Mask::all(self.is_stuck()) & self.either_is_wide(group);
        group.urgency().above(all(PLUG_URGENCY.into())) | is_stuck
    }

    #[inline(always)]
    fn is_stuck(&self) -> bool {
        let Motion { progress, right_of_way, .. } = &self.agent.motion;
        (progress.fruitless > STUCK_SECONDS) | (right_of_way.priority > STUCK_PRIORITY) & progress.is_impatient()
    }

    #[inline(always)]
    pub(in crate::crowd) fn is_wedged(&self) -> bool {
        self.agent.motion.progress.wedged > WEDGED_SECONDS
    }

    #[inline(always)]
    pub(in crate::crowd) fn is_plugged_or_starved(&self, company: &Company) -> bool {
        self.agent.motion.progress.fruitless > STUCK_SECONDS
            && (self.is_starved() && company.has_walker || self.is_plugged(company))
    }

    /// Two bodies that each fit in a tile can squeeze past each other anywhere, but two files of them can **plug** a
    /// corridor. A walker in a plug is stuck there, and an oncoming walker presses on it.
    #[inline(always)]
    pub(super) fn is_plugged(&self, company: &Company) -> bool {
        let walls = || {
            let (terrain, own) = (self.scene.terrain, self.me.at.tile());
            let closed = self.agent.spec.mover.closed_tiles(terrain, self.me.at);
            let is_closed = |tile: Tile| closed.as_ref().is_some_and(|closed| closed.contains(tile));
            own.offset(-1)
                .up_to(own.offset(1))
                .filter(|&tile| terrain.blocked(tile.centre()) || is_closed(tile))
                .count()
        };
        let fruitless = self.agent.motion.progress.fruitless;
        let is_at_corner = || self.heading.distance < ARCH_DISTANCE && self.wish.is_some_and(|wish| !wish.is_last_leg);
        let is_in_arch = || fruitless > ARCH_SECONDS && company.has_walker && is_at_corner();
        let is_in_corridor = || company.is_contested && self.me.radius <= WIDE_RADIUS && walls() >= CORRIDOR_WALLS;
        fruitless > STUCK_SECONDS && (is_in_corridor() || is_in_arch())
    }

    #[inline(always)]
    fn either_is_wide(&self, group: &Group) -> Mask {
        Mask::all(self.me.radius > WIDE_RADIUS) | group.radii.above(all(self.me.radius + WIDE_RADIUS))
    }

    fn cannot_squeeze_past(&self, group: &Group) -> Mask {
        self.either_is_wide(group) | Mask::all(self.is_starved())
    }

    fn is_starved(&self) -> bool {
        self.agent.motion.progress.fruitless > STARVED_SECONDS
    }

    /// Whether the agent is a walker that has to get past others. A walker among the bodies at its goal has not.
    pub(super) fn must_get_through(&self, company: &Company) -> bool {
        company.persistence.is_none()
            && self.wish.is_some_and(|wish| wish.is_steady || !wish.is_last_leg || self.is_wedged())
    }

    /// In a bend, the courses of two walkers can agree although each bars the other's way.
    fn is_opposed(&self, group: &Group) -> Mask {
        let course = self.wish.map_or(Vector::ZERO, |wish| wish.course);
        !group.course.along(course).above(all(SAME_STREAM))
            | group.heading.along(self.heading.direction).below(all(HEAD_ON))
    }

    /// Walkers that come to a door from opposite sides share their priority, through the walkers between them.
    fn is_of_other_stream(&self, group: &Group) -> Mask {
        let course = self.wish.map_or(Vector::ZERO, |wish| wish.course);
        let shares_priority = group.right_of_way.priority.equals(all(self.agent.motion.right_of_way.priority));
        !(shares_priority | group.course.along(course).above(all(SAME_STREAM)))
    }

    /// Whether the walker is stuck behind a body that it cannot pass, or follows that body as it retreats.
    pub(super) fn is_barred(&self, contacts: &Contacts, walls: &mut Vec<Limit>) -> bool {
        let motion = &self.agent.motion;
        let is_barred_in_passage = |group: &Group| {
            let is_opposed = self.is_opposed(group) & !group.is(Role::Outsider);
            let is_overdue = Mask::all(motion.progress.fruitless > QUEUED_SECONDS);
            let is_oncoming = is_opposed & (self.is_of_other_stream(group) | is_overdue);
            let is_followed = Mask::all(motion.retreat.is_any()) & group.has(Manner::IS_RETREATING);
            let bars = Mask::all(self.is_stuck()) & is_oncoming | is_followed;
            let bars = bars & self.cannot_squeeze_past(group);
            (bars & group.is_within(TOUCHING)).lanes().any(|lane| self.has_wall_within(group.radii.lane(lane), walls))
        };
        motion.right_of_way.priority > 0.0 && (self.is_wedged() || contacts.groups.iter().any(is_barred_in_passage))
    }

    /// Of the bodies that drive the agent back, the most urgent of the highest rank.
    pub(super) fn find_driver(&self, company: &Company, contacts: &Contacts, walls: &mut Vec<Limit>) -> Option<Driver> {
        let (retreat, must_get_through) = (&self.agent.motion.retreat, self.must_get_through(company));
        let own = if must_get_through { self.agent.motion.right_of_way } else { RightOfWay::NONE };
        let own_rank = if retreat.is_on { retreat.rank.max(own.priority) } else { own.priority };
        let mut best: Option<Driver> = None;
        for group in &contacts.groups {
            for lane in group.is_within(TOUCHING).lanes() {
                let other = &self.scene.manners[group.figures[lane] as usize];
                let (away, radii) = (-group.normal.lane(lane), group.radii.lane(lane));
                let (rank, urgency) = (group.right_of_way.priority.lane(lane), group.urgency().lane(lane) as u8);
                let is_retreating = other.marks & Manner::IS_RETREATING != 0;
                let drives = if is_retreating {
                    urgency > 1 && (rank, urgency) > (own_rank, retreat.urgency) && away.dot(other.heading) > IN_THE_WAY
                } else if away.dot(other.heading).max(away.dot(other.course)) <= ABREAST {
                    false
                } else if self.wish.is_none() {
                    // A standing body does not make way for its own followers.
                    urgency == URGENCY_MAX && rank >= own_rank && other.goal != goal_digest(self.me.at, true)
                } else {
                    let holds = |mask: Mask| mask.bits() >> lane & 1 == 1;
                    let is_outranked = (rank, group.right_of_way.seniority.lane(lane)) > (own.priority, own.seniority);
                    let is_stuck = retreat.is_on || must_get_through && self.is_stuck();
                    let is_in_passage = self.has_wall_within(radii, walls);
                    let is_rival = holds(
                        group.is(Role::Walker) & self.is_of_other_stream(group) & self.cannot_squeeze_past(group),
                    );
                    let is_asked = urgency == URGENCY_MAX && (is_in_passage || !must_get_through)
                        || is_stuck && is_rival && is_in_passage;
                    is_asked && holds(self.is_opposed(group)) && is_outranked
                };
                let urgency = if is_retreating { urgency } else { URGENCY_MAX };
                if drives && best.is_none_or(|best| (rank, urgency) > (best.rank, best.urgency)) {
                    let offset = away * group.distance.lane(lane);
                    best = Some(Driver {
                        figure: group.figures[lane],
                        offset,
                        heading: other.heading,
                        radii,
                        rank,
                        urgency,
                    });
                }
            }
        }
        best
    }

    pub(super) fn has_wall_within(&self, reach: f32, walls: &mut Vec<Limit>) -> bool {
        walls.clear();
        let query = WallQuery { at: self.me.at, hull: self.hull(), wanted: Vector::ZERO, reach, towards: None };
        add_walls(self.scene.terrain, &self.agent.spec.mover, &query, walls);
        !walls.is_empty()
    }
}
