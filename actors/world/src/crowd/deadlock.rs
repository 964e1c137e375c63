//! What an agent does when ordinary steering gets it nowhere.

use super::contacts::Contacts;
use super::figure::Role;
use super::lookahead::DETOUR_SECONDS;
use super::step::{Company, Step};
use super::vector::Vector;

/// The seconds without progress after which a walker goes through a body that does not avoid others.
const PASS_THROUGH_SECONDS: f32 = 1.5;
/// It also does so after touching such bodies for this long in one hold-up. Going to and fro can look like progress.
const OBSTRUCTED_SECONDS: f32 = 3.5;
/// A standing body gives way through such a body if a walker that is held up is this near, as a share of their radii.
const CORNERED: f32 = 0.85;

/// Standing bodies can be caught between a walker and a wall. After so many seconds, the walker **wriggles**: it tries
/// these angles to its route in turn, each for so long, and so pushes those bodies from other sides.
const WEDGED_SECONDS: f32 = 4.0;
const WRIGGLES: [f32; 12] = [1.2, 0.5, 0.0, -1.2, -0.5, 0.0, 2.0, 1.0, 0.0, -2.0, -1.0, 0.0];
const WRIGGLE_SECONDS: f32 = 0.6;

/// Standing bodies in a tight place could push each other to and fro for ever. So one that has stood for this many
/// seconds begins to resist pushes, and after as long again ignores this share of its speed.
const STIFFENING_SECONDS: f32 = 4.0;
const FRICTION: f32 = 0.2;
/// It does not resist while another body is this near, as a share of their radii.
const CRUSHED: f32 = 0.78;

impl Step<'_> {
    /// Whether the agent is to go through the bodies that do not avoid others.
    #[inline(always)]
    pub fn must_pass_through(&self, company: &Company, contacts: &Contacts) -> bool {
        let motion = &self.agent.motion;
        if !company.has_outsider {
            return false;
        } else if self.wish.is_none() {
            let mut near = contacts.list.iter().filter(|contact| contact.is_within(CORNERED));
            return near.any(|contact| {
                let track = &self.scene.tracks[contact.figure as usize];
                track.is_held_up || track.role == Role::Stander && contact.is_within(CRUSHED)
            });
        }
        let patience = if motion.plan.is_detour { DETOUR_SECONDS + 0.5 } else { PASS_THROUGH_SECONDS };
        motion.is_passing_through
            || motion.progress.stalled > patience
            || motion.progress.obstructed > OBSTRUCTED_SECONDS
    }

    /// The angle by which the walker veers, if it wriggles.
    #[inline(always)]
    pub fn wriggle(&self) -> Option<f32> {
        let seconds = self.agent.motion.progress.wedged - WEDGED_SECONDS;
        (seconds > 0.0).then(|| WRIGGLES[(seconds / WRIGGLE_SECONDS) as usize % WRIGGLES.len()])
    }

    /// Counts for how long standing bodies, and bodies that do not avoid others, have been in a walker's way.
    #[inline(always)]
    pub fn note_obstacles(&mut self, company: &Company) {
        // A follower that stays is content to wait behind others.
        let must_get_on = self.wish.is_some_and(|wish| wish.is_steady || wish.persistence.is_infinite());
        let is_wedged = company.has_stander && must_get_on || self.wriggle().is_some();
        let (is_held_up, progress) = (self.agent.motion.right_of_way.seniority > 0.0, &mut self.agent.motion.progress);
        if progress.fruitless == 0.0 || company.has_walker || company.persistence.is_some() {
            progress.wedged = 0.0;
        } else if is_wedged {
            progress.wedged += self.seconds;
        }
        if !is_held_up {
            progress.obstructed = 0.0;
        } else if company.has_outsider {
            progress.obstructed += self.seconds;
        }
    }

    /// What is left of a push on a standing body.
    #[inline(always)]
    pub fn resist(&mut self, push: Vector, company: &Company, contacts: &Contacts) -> Vector {
        let stood = &mut self.agent.motion.undisturbed_seconds;
        *stood = if company.has_walker { 0.0 } else { (*stood + self.seconds).min(2.0 * STIFFENING_SECONDS) };
        if *stood <= STIFFENING_SECONDS || contacts.list.iter().any(|contact| contact.is_within(CRUSHED)) {
            return push;
        }
        push - push.at_most((*stood / STIFFENING_SECONDS - 1.0) * FRICTION * self.agent.speed * self.seconds)
    }
}
