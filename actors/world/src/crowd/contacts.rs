//! The neighbours that an agent could touch in one step, and what each of them means for it.

use std::f32::consts::TAU;

use greenroom_kernel::ActorId;

use super::agent::fraction_of;
use super::figure::{Figure, Manner, Role, Track};
use super::glide::glide_length_max;
use super::grid::FoundList;
use super::lanes::{Floats, LANES, Lanewise, Mask, Vectors, all, each};
use super::right_of_way::RightsOfWay;
use super::scene::Scene;
use super::vector::Vector;
use super::wish::Wish;

/// Distances between two bodies, as shares of the sum of their radii. No step brings two agents nearer than this.
pub(super) const NEAREST: f32 = 0.705;
/// Two agents that are nearer than this were placed on each other.
const TANGLED: f32 = 0.7;
/// Two bodies that are this near touch, as far as right of way goes.
pub(super) const TOUCHING: f32 = 1.15;
/// A body that is this near to a goal has taken it.
const TAKES_GOAL: f32 = 0.75;
/// An agent that is tangled with this many is in a pile.
pub(super) const PILE: usize = 8;
/// An agent with more bodies than this in range makes a costly move, for which a step may have no work to spare.
const BRIEF_CONTACTS_MAX: usize = 24;

/// The distance that stands in for that of an empty lane. No limit of a body that far off matters.
const FAR: f32 = 1e9;

/// Up to four contacts, each in a lane. An empty lane is [`FAR`] off, and has no normal.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub figures: [u32; LANES],
    /// The direction to the other body, the distance to its centre, and the sum of the two radii.
    pub normal: Vectors,
    pub distance: Floats,
    pub radii: Floats,
    /// How far the other body's latest step went along `normal`, and how many more such steps it will glide.
    pub parting: Floats,
    pub glide_steps: Floats,
    /// Whether the other body is gliding or asleep, and so does not steer in this step.
    pub is_committed: Mask,
    /// These are as in [`Manner`].
    pub heading: Vectors,
    pub course: Vectors,
    pub right_of_way: RightsOfWay,
    goals: [u32; LANES],
    marks: [u32; LANES],
    roles: [u32; LANES],
    /// The cosine between the two bodies' courses.
    pub agreement: Floats,
}

impl Group {
    /// `figures` has from one to four entries. A body on the very same spot gets no normal.
    #[inline(always)]
    pub fn new(scene: &Scene<'_>, me: &Figure, figures: &[u32]) -> Self {
        let (is_filled, last) = (Mask::before(figures.len()), figures.len() - 1);
        let figures = [figures[0], figures[last.min(1)], figures[last.min(2)], figures[last]];
        let track = |lane: usize| &scene.tracks[figures[lane] as usize];
        let manner = |lane: usize| &scene.manners[figures[lane] as usize];
        let tracks: [&Track; LANES] = [track(0), track(1), track(2), track(3)];
        let manners: [&Manner; LANES] = [manner(0), manner(1), manner(2), manner(3)];
        let offset = Vectors::new(each(tracks, |track| Vector::between(me.at, track.at)));
        let distance = offset.length();
        let normal = offset * (is_filled & distance.above(all(1e-6))).keep(all(1.0) / distance);
        let glide_steps = Floats::new(each(tracks, |track| track.glide_steps.into()));
        let roles = each(tracks, |track| track.role as u32);
        let course = Vectors::new(each(manners, |manner| manner.course));
        let right_of_way = RightsOfWay::new(each(manners, |manner| manner.right_of_way));
        Self {
            figures,
            normal,
            distance: is_filled.pick(distance, all(FAR)),
            radii: Floats::new(each(tracks, |track| track.radius)) + me.radius,
            parting: Vectors::new(each(tracks, |track| track.step)).dot(normal),
            glide_steps,
            is_committed: glide_steps.above(all(0.0)) | Mask::matching(roles, u32::MAX, Role::Sleeper as u32),
            heading: Vectors::new(each(manners, |manner| manner.heading)),
            course,
            right_of_way: right_of_way.earlier(glide_steps * scene.aging),
            goals: each(manners, |manner| manner.goal),
            marks: each(manners, |manner| manner.marks),
            roles,
            agreement: course.along(me.course),
        }
    }

    #[inline(always)]
    pub fn is_filled(&self) -> Mask {
        self.distance.below(all(FAR))
    }

    #[inline(always)]
    pub fn is_within(&self, share: f32) -> Mask {
        self.distance.below(self.radii * share)
    }

    #[inline(always)]
    pub fn is_tangled(&self) -> Mask {
        self.is_within(TANGLED)
    }

    #[inline(always)]
    pub fn is(&self, role: Role) -> Mask {
        Mask::matching(self.roles, u32::MAX, role as u32)
    }

    /// `mark` is one of [`Manner`]'s, or several that must all be set.
    #[inline(always)]
    pub fn has(&self, mark: u32) -> Mask {
        Mask::matching(self.marks, mark, mark)
    }

    /// Whether the other body is a dynamic agent that physics is not moving, so that it can be woken.
    #[inline(always)]
    pub fn is_dynamic_at_rest(&self) -> Mask {
        self.has(Manner::IS_PUSHABLE | Manner::STANDS)
    }

    /// Whether the other body does not avoid others, so that an agent may go through it as a last resort.
    #[inline(always)]
    pub fn is_passable(&self) -> Mask {
        self.is(Role::Outsider) & !self.has(Manner::IS_PUSHABLE)
    }

    #[inline(always)]
    pub fn has_goal(&self, goal: u32) -> Mask {
        Mask::matching(self.goals, u32::MAX, goal)
    }

    #[inline(always)]
    pub fn wariness(&self) -> Floats {
        Floats::new(each(self.marks, |marks| ((marks >> Manner::WARINESS_SHIFT) as u8).into()))
    }

    #[inline(always)]
    pub fn yielding(&self) -> Floats {
        Floats::new(each(self.marks, |marks| ((marks >> Manner::YIELDING_SHIFT) as u8).into()))
    }

    #[inline(always)]
    pub fn urgency(&self) -> Floats {
        Floats::new(each(self.marks, |marks| ((marks >> Manner::URGENCY_SHIFT) as u8).into()))
    }

    /// The figures of those lanes.
    #[inline(always)]
    pub fn figures_of(&self, lanes: Mask) -> impl Iterator<Item = u32> {
        lanes.lanes().map(|lane| self.figures[lane])
    }
}

#[derive(Default)]
pub(super) struct Contacts {
    pub groups: Vec<Group>,
    pub len: usize,
    /// With how many agents it is tangled. In a pile, not all of those are listed.
    pub tangles: usize,
    /// There were too many bodies to list them all.
    pub is_partial: bool,
}

impl Contacts {
    /// Finds every body that is touching, whose edge is within `gap`, or that a move of length `reach` must mind.
    /// Returns the share of those two lengths for which the list is complete, which is less than 1 only where there are
    /// hundreds. Returns `None` if there are too many for a brief search. It leaves the contacts' figures in `found`.
    #[inline(always)]
    pub fn find(
        &mut self,
        scene: &Scene<'_>,
        me: &Figure,
        slot: u32,
        [gap, reach]: [f32; 2],
        found: &mut FoundList,
    ) -> Option<f32> {
        let mut share = 1.0;
        while share >= 1.0 / 16.0 {
            let (gap, reach) = (all(gap), all(share * reach));
            let ranges = |radii: Floats| {
                let for_safety = radii * NEAREST + reach + reach.at_least(glide_length_max(radii - me.radius));
                (radii + gap.at_least(radii * (TOUCHING - 1.0)) * share).at_least(for_safety)
            };
            let range = |radius: f32| ranges(all(me.radius + radius)).lane(0);
            let is_complete = scene.grid.find(slot, me.at, range, found);
            found.work += 4 * found.as_slice().len();
            (self.tangles, self.is_partial) = (0, !is_complete);
            self.fill(scene, me, found, ranges);
            // The bodies of a pile must all get out of it at once, though they cannot mind all the others.
            if self.tangles >= PILE || me.has(Manner::IS_SCATTERING) && self.tangles > 0 {
                return Some(share);
            } else if !found.is_thorough && (!is_complete || self.len > BRIEF_CONTACTS_MAX) {
                return None;
            } else if is_complete {
                return Some(share);
            }
            share /= 4.0;
        }
        Some(0.0)
    }

    /// `ranges` is given the sums of the radii.
    #[inline(always)]
    fn fill(&mut self, scene: &Scene<'_>, me: &Figure, found: &mut FoundList, ranges: impl Fn(Floats) -> Floats) {
        let is_beyond = |group: &Group| group.distance.above(ranges(group.radii)) & group.is_filled();
        let mut is_unusual = Mask::default();
        self.groups.clear();
        for figures in found.as_slice().chunks(LANES) {
            let group = Group::new(scene, me, figures);
            is_unusual |= is_beyond(&group) | group.is_tangled();
            self.groups.push(group);
        }
        if is_unusual.any() {
            self.sift(scene, me, found, is_beyond);
        }
        self.len = found.as_slice().len();
    }

    /// Drops the bodies that are out of range, and deals with those that the agent is tangled with.
    #[inline(never)]
    fn sift(&mut self, scene: &Scene<'_>, me: &Figure, found: &mut FoundList, is_beyond: impl Fn(&Group) -> Mask) {
        found.retain(|place| {
            let group = &self.groups[place / LANES];
            let holds = |mask: Mask| mask.bits() >> (place % LANES) & 1 == 1;
            if !holds(group.is_tangled()) {
                return !holds(is_beyond(group));
            }
            // A body that does not avoid others may stand where it likes.
            if holds(group.is(Role::Outsider)) {
                return holds(group.has(Manner::IS_PUSHABLE));
            }
            self.tangles += 1;
            self.tangles <= PILE
        });
        self.groups.clear();
        for figures in found.as_slice().chunks(LANES) {
            let mut group = Group::new(scene, me, figures);
            for lane in (!group.distance.above(all(1e-6))).lanes() {
                let normal = parting_direction(me.actor, scene.manners[figures[lane] as usize].actor);
                (group.normal.x.as_mut_array()[lane], group.normal.y.as_mut_array()[lane]) = (normal.x, normal.y);
            }
            self.groups.push(group);
        }
    }

    /// Whether any contact is a walker, touching or not.
    #[inline(always)]
    pub fn has_walker(&self) -> bool {
        self.any(|group| group.is(Role::Walker) & group.is_filled())
    }

    /// Whether the test holds for any contact. It must not hold for an empty lane.
    #[inline(always)]
    pub fn any(&self, test: impl Fn(&Group) -> Mask) -> bool {
        self.groups.iter().any(|group| test(group).any())
    }
}

/// A direction of the actor's own. Those of ids in a row are evenly spread.
pub(super) fn own_direction(actor: ActorId, draw: u8) -> Vector {
    let (sine, cosine) = libm::sincosf(TAU * fraction_of(actor, draw));
    Vector { x: cosine, y: sine }
}

/// The direction in which `other` is taken to lie, of two bodies on the very same spot.
#[cold]
fn parting_direction(me: ActorId, other: ActorId) -> Vector {
    match (own_direction(other, 0) - own_direction(me, 0)).unit() {
        Vector::ZERO => Vector { x: if me < other { 1.0 } else { -1.0 }, y: 0.0 },
        direction => direction,
    }
}

/// Whether the other body stands so near to the walker's goal that the walker cannot get within reach of it.
#[inline]
pub(super) fn takes_goal(me: &Figure, other: &Figure, wish: &Wish) -> bool {
    let (offset, range) = (Vector::between(other.at, wish.goal), TAKES_GOAL * (me.radius + other.radius) - wish.within);
    range > 0.0 && offset.dot(offset) < range * range && other.stands()
}
