//! Standing in a queue.
//!
//! A walker that is close behind a held-up walker of its own stream **waits**: it stands still for a long span. It is
//! **roused** before that span ends if the walker in front moves on, or if another body presses on it.

use super::company::Company;
use super::contacts::{Contacts, Group};
use super::figure::{Manner, Role};
use super::glide::SPAN_MAX;
use super::lanes::{Floats, Lanewise, Mask, Vectors, all};
use super::step::{SAME_STREAM, Step};
use super::vector::Vector;

/// How long a walker waits if nothing rouses it. The wait is shorter for a walker that is faster than usual.
const WAIT_SECONDS: f32 = 1.5;
/// After so many seconds without progress, a walker steers between its waits, in case all are waiting for each other.
const OVERDUE_SECONDS: f32 = 3.0;
/// A walker that is this many tiles from a corner, or nearer, does not wait. It would block the corner.
const CORNER_DISTANCE: f32 = 0.5;
/// Another walker is in front if the cosine between the direction to it and the walker's own heading is more than this.
const IN_FRONT: f32 = 0.5;
/// Nobody waits behind a walker that moves away faster than this share of the waiting walker's speed.
const LEAVING: f32 = 0.2;
/// A walker waits only while the walker in front is this near, as a share of the sum of their radii.
const SPACING: f32 = 1.3;
/// An oncoming walker with the right of way ends a wait by coming this near, as a share of the sum of their radii.
const ONCOMING_PRESSES: f32 = 0.9;
/// Any other body ends a wait by coming this near, as a share of the sum of their radii.
const PRESSES: f32 = 0.74;

impl Step<'_> {
    /// For how many steps the agent waits, if it does.
    #[inline(always)]
    pub fn wait(&self, company: &Company, contacts: &Contacts) -> Option<u8> {
        let (me, motion, wish, zero) = (self.me, &self.agent.motion, self.wish?, all(0.0));
        let is_in_queue = me.has(Manner::KEEPS_IN_LINE) & !wish.is_last_leg & (self.heading.distance > CORNER_DISTANCE);
        let is_overdue = motion.is_waiting & (motion.progress.fruitless > OVERDUE_SECONDS);
        let must_get_free = self.is_in_wall | (motion.scattering > 0) | company.has_outsider;
        if !is_in_queue | is_overdue | must_get_free | self.agent.spec.is_dynamic | company.persistence.is_some() {
            return None;
        }
        let [mut has_leader, mut is_pressed] = [Mask::default(); 2];
        for group in &contacts.groups {
            let ahead = group.normal.along(me.heading);
            let is_in_front = ahead.above(all(IN_FRONT)) & (ahead + group.normal.dot(group.heading)).above(zero);
            let is_in_line = group.agreement.above(all(SAME_STREAM)) & group.has(Manner::KEEPS_IN_LINE);
            let is_held_up = group.right_of_way.seniority.above(zero) & group.parting.below(all(LEAVING * self.stride));
            let stays_near = (group.distance + group.parting * group.glide_steps).below(group.radii * SPACING);
            has_leader |= is_in_front & is_in_line & is_held_up & stays_near;
            is_pressed |=
                presses(group, group.distance, group.right_of_way.priority.above(all(me.right_of_way.priority)));
        }
        let steps = (WAIT_SECONDS * self.slowness / self.scene.seconds + 0.01).min(SPAN_MAX) as u8;
        (has_leader.any() & !is_pressed.any()).then(|| self.scene.fit(steps))
    }

    /// Adds to `roused` the neighbours whose wait the agent's move ends: those that it leaves behind in the queue, and
    /// those that it presses on. A neighbour that steers in this same step is added too, since it may just be beginning
    /// to wait. The tick later drops the neighbours that turn out not to wait.
    #[inline(always)]
    pub fn rouse(&self, moved: Vector, contacts: &Contacts, roused: &mut Vec<u32>) {
        for group in &contacts.groups {
            let may_wait = group.has(Manner::IS_WAITING) | group.is(Role::Walker) & !group.is_committed;
            let offset = group.normal * group.distance - Vectors::all(moved);
            let distance = offset.length();
            let leads = |offset: Vectors, distance: Floats| {
                (-offset.dot(group.heading)).above(distance * IN_FRONT) & distance.below(group.radii * SPACING)
            };
            let led = group.agreement.above(all(SAME_STREAM)) & leads(group.normal * group.distance, group.distance);
            let outranks = group.right_of_way.priority.below(all(self.me.right_of_way.priority));
            let rouses =
                may_wait & group.is_filled() & (led & !leads(offset, distance) | presses(group, distance, outranks));
            if rouses.any() {
                roused.extend(group.figures_of(rouses));
            }
        }
    }
}

/// Whether one of two bodies at that distance presses too hard for the other to wait. `outranks` tells that the body
/// that presses has the higher priority.
#[inline(always)]
fn presses(group: &Group, distance: Floats, outranks: Mask) -> Mask {
    let must_make_way = group.agreement.below(all(0.0)) & outranks;
    distance.below(group.radii * must_make_way.pick(all(ONCOMING_PRESSES), all(PRESSES)))
}
