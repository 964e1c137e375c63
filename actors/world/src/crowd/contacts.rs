//! The neighbours that an agent could touch in one step, and what each of them means for it.

use std::f32::consts::TAU;

use greenroom_kernel::ActorId;

use super::agent::fraction_of;
use super::figure::{Figure, Role};
use super::glide::glide_length_max;
use super::grid::FoundList;
use super::step::Scene;
use super::vector::{Vector, greater};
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

#[derive(Clone, Copy)]
pub(super) struct Contact {
    pub figure: u32,
    /// The direction to the other body, the distance to its centre, and the sum of the two radii.
    pub normal: Vector,
    pub distance: f32,
    pub radii: f32,
    /// How far the other body's latest step went along `normal`, and how many more such steps it will glide.
    pub parting: f32,
    pub glide_steps: f32,
    /// Whether the other body is gliding or asleep, and so does not steer in this step.
    pub is_committed: bool,
}

impl Contact {
    #[inline(always)]
    pub fn is_within(&self, share: f32) -> bool {
        self.distance < share * self.radii
    }

    pub fn is_tangled(&self) -> bool {
        self.is_within(TANGLED)
    }
}

#[derive(Default)]
pub(super) struct Contacts {
    pub list: Vec<Contact>,
    /// With how many agents it is tangled. In a pile, not all of those are listed.
    pub tangles: usize,
    /// There were too many bodies to list them all.
    pub is_partial: bool,
}

impl Contacts {
    /// Finds every body that is touching, whose edge is within `gap`, or that a move of length `reach` must mind.
    /// Returns the share of those two lengths for which the list is complete, which is less than 1 only where there are
    /// hundreds. Returns `None` if there are too many for a brief search.
    #[inline]
    pub fn find(
        &mut self,
        scene: &Scene<'_>,
        me: &Figure,
        slot: u32,
        [gap, reach]: [f32; 2],
        found: &mut FoundList,
    ) -> Option<f32> {
        for share in [1.0, 1.0 / 4.0, 1.0 / 16.0] {
            let range = |radius: f32| {
                let (radii, reach) = (me.radius + radius, share * reach);
                let for_safety = NEAREST * radii + reach + greater(reach, glide_length_max(radius));
                greater(radii + share * greater(gap, radii * (TOUCHING - 1.0)), for_safety)
            };
            let is_complete = scene.grid.find(slot, me.at, range, found);
            self.list.clear();
            (self.tangles, self.is_partial) = (0, !is_complete);
            for found in found.as_slice() {
                self.add(scene, me, found.figure, range);
            }
            found.work += 4 * found.as_slice().len();
            // The bodies of a pile must all get out of it at once, though they cannot mind all the others.
            if self.tangles >= PILE || me.is_scattering && self.tangles > 0 {
                return Some(share);
            } else if !found.is_thorough && (!is_complete || self.list.len() > BRIEF_CONTACTS_MAX) {
                return None;
            } else if is_complete {
                return Some(share);
            }
        }
        Some(0.0)
    }

    #[inline(always)]
    fn add(&mut self, scene: &Scene<'_>, me: &Figure, figure: u32, range: impl Fn(f32) -> f32) {
        let other = &scene.tracks[figure as usize];
        let (offset, radii) = (Vector::between(me.at, other.at), me.radius + other.radius);
        let distance = offset.length();
        if distance > range(other.radius) {
            return;
        }
        if distance < TANGLED * radii {
            // A body that does not avoid others may stand where it likes.
            self.tangles += usize::from(other.role != Role::Outsider);
            if other.role == Role::Outsider || self.tangles > PILE {
                return;
            }
        }
        let normal = if distance > 1e-6 {
            offset * distance.recip()
        } else {
            parting_direction(me.actor, scene.manners[figure as usize].actor)
        };
        let (parting, glide_steps) = (other.step.dot(normal), f32::from(other.glide_steps));
        let is_committed = (other.glide_steps > 0) | (other.role == Role::Sleeper);
        self.list.push(Contact { figure, normal, distance, radii, parting, glide_steps, is_committed });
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
