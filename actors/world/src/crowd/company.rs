//! What the bodies that touch an agent mean for it.

use super::contacts::{Contacts, TOUCHING, takes_goal};
use super::figure::{Figure, Manner, Role};
use super::lanes::{Lanewise, Mask, all};
use super::right_of_way::RightsOfWay;
use super::step::{SAME_STREAM, Step};
use super::vector::Vector;
use super::wish::Wish;

/// Distances between two bodies, as shares of the sum of their radii. A sleeping body wakes if another presses this
/// near.
const WAKING: f32 = 0.9;
/// An oncoming walker presses on an agent if it is this near.
const CONTESTED: f32 = 0.9;
/// The seconds without progress after which a walker stops beside a body that has taken its goal, and after which it
/// stops in a throng that is out of sight of its goal.
const TAKEN_GOAL_SECONDS: f32 = 0.25;
const HIDDEN_GOAL_SECONDS: f32 = 3.0;

#[derive(Default)]
pub(super) struct Company {
    pub is_any: bool,
    /// An oncoming walker presses on it.
    pub is_contested: bool,
    pub has_walker: bool,
    pub has_stander: bool,
    pub has_outsider: bool,
    /// A walker with more seniority touches it.
    pub has_senior: bool,
    /// It may have to retreat from a walker that touches it.
    pub may_drive_back: bool,
    /// A standing or oncoming body touches its front.
    pub is_opposed: bool,
    /// It is at its goal, as good as, and a walker with the same goal touches it.
    pub has_rival: bool,
    /// It follows a body, and touches a nearer follower that has got there, whether that stands or not.
    pub is_outside_pack: bool,
    /// For how many seconds it tries to get past those that stand on its goal or have stopped for it.
    pub persistence: Option<f32>,
}

impl Company {
    /// Notes what a body that touches the walker means for the walker's goal.
    fn note_body_near_goal(&mut self, me: &Figure, other: &Figure, wish: &Wish, is_at_goal: bool, is_ahead: bool) {
        let has_settled_there = other.has(Manner::IS_SETTLED) && other.goal == me.goal;
        let is_nearer = || other.at.distance_squared(wish.goal) < me.at.distance_squared(wish.goal);
        self.has_rival |= (other.role == Role::Walker) & (other.goal == me.goal) & is_at_goal;
        self.is_outside_pack |= wish.is_following && has_settled_there && is_nearer();
        if other.role != Role::Walker {
            if wish.is_last_leg && takes_goal(me, other, wish) && wish.persistence.is_finite() {
                self.persistence = Some(TAKEN_GOAL_SECONDS);
            } else if has_settled_there && (is_ahead || is_nearer()) {
                let least = if wish.is_last_leg { 0.0 } else { HIDDEN_GOAL_SECONDS };
                self.persistence.get_or_insert(wish.persistence.max(least));
            }
        }
    }
}

impl Step<'_> {
    /// Looks at the bodies that touch the agent: it shares their priority, and wakes those that it presses on.
    #[inline(always)]
    pub fn meet(&mut self, contacts: &Contacts, woken: &mut Vec<(u32, f32)>) -> Company {
        let (me, mut company, mut right_of_way) = (self.me, Company::default(), self.agent.motion.right_of_way);
        // A body that has just woken has not moved yet. If it woke its neighbours, they could take turns at that for ever.
        let is_moving = self.agent.motion.still_seconds == 0.0 && self.agent.motion.velocity != Vector::ZERO;
        let presses = match self.wish {
            Some(_) => me.right_of_way.priority > 0.0,
            None => is_moving || contacts.tangles > 0 && !self.is_in_wall,
        };
        let is_at_goal = self.heading.distance < me.radius && self.wish.is_some_and(|wish| wish.is_last_leg);
        let ([mut touches_any, mut walker, mut stander, mut outsider], zero) = ([Mask::default(); 4], all(0.0));
        let [mut senior, mut opposed, mut contested, mut drives_back] = [Mask::default(); 4];
        let mut shared = RightsOfWay::default();
        for group in &contacts.groups {
            let (touches, is_walker, is_sleeper) =
                (group.is_within(TOUCHING), group.is(Role::Walker), group.is(Role::Sleeper));
            let wakes = is_sleeper & (Mask::all(presses) & group.is_within(WAKING) | group.is_tangled());
            // A dynamic body at rest wakes before physics would push it, so that it can make way as any other does.
            let is_at_rest = group.is_dynamic_at_rest() & !group.has_goal(me.goal);
            let wakes = wakes | is_at_rest & touches & Mask::all(presses);
            if wakes.any() {
                woken.extend(group.figures_of(wakes).map(|figure| (figure, self.agent.motion.restless_seconds)));
            }
            walker |= touches & is_walker;
            outsider |= touches & group.is(Role::Outsider);
            drives_back |= touches & self.may_drive_back(group);
            let Some(wish) = self.wish else { continue };
            let is_ahead = group.normal.along(self.heading.direction).above(zero);
            touches_any |= touches;
            stander |= touches & (group.is(Role::Stander) | is_sleeper);
            senior |= touches & group.right_of_way.seniority.above(all(me.right_of_way.seniority));
            opposed |= touches & is_ahead & !group.agreement.above(zero);
            contested |= group.agreement.below(zero) & group.is_within(CONTESTED);
            shared.share(touches & group.agreement.above(all(SAME_STREAM)), &group.right_of_way);
            let shares_goal = group.has_goal(me.goal) & (group.has(Manner::IS_SETTLED) | Mask::all(is_at_goal));
            for lane in (touches & (Mask::all(wish.is_last_leg) & !is_walker | shares_goal)).lanes() {
                let (other, is_ahead) = (self.scene.figure(group.figures[lane]), is_ahead.bits() >> lane & 1 == 1);
                company.note_body_near_goal(me, &other, wish, is_at_goal, is_ahead);
            }
        }
        (company.is_any, company.is_contested, company.is_opposed) =
            (touches_any.any(), contested.any(), opposed.any());
        (company.has_walker, company.has_stander) = (walker.any(), stander.any());
        (company.has_outsider, company.has_senior) = (outsider.any(), senior.any());
        company.may_drive_back = drives_back.any();
        right_of_way.share(&shared);
        self.agent.motion.right_of_way = right_of_way;
        self.agent.motion.is_passing_through = self.must_pass_through(&company, contacts);
        company
    }
}
