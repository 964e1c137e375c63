//! What an agent does when ordinary steering gets it nowhere.

use super::agent::{Motion, Plan};
use super::company::Company;
use super::contacts::{Contacts, TOUCHING, takes_goal};
use super::figure::Role;
use super::grid::FoundList;
use super::lookahead::DETOUR_SECONDS;
use super::step::Step;
use super::vector::{Vector, greater, lesser, pick};
use super::wish::{Halt, Wish};

/// A walker gives up if it gets no further for so long: against standing bodies alone, and among other walkers. Large
/// bodies need longer to make way, so the first time is multiplied by a radius of more than 1.
const BLOCKED_SECONDS: f32 = 20.0;
const JAMMED_SECONDS: f32 = 120.0;
/// Retreating and skirting do not count towards those times, and being pushed to and fro can look like progress. So a
/// walker also gives up once its delays at one place add up to this.
const DELAYED_SECONDS_MAX: f32 = 300.0;

/// A standing body can cover the only place from which a walker is within reach of its goal. If that body has not made
/// way after so many seconds, the walker stops beside it, as it does beside a body on the goal itself.
const TAKEN_END_SECONDS: f32 = 8.0;

/// The seconds without progress after which a walker goes through a body that does not avoid others.
const PASS_THROUGH_SECONDS: f32 = 1.5;
/// It also does so after touching such bodies for this long in one hold-up. Going to and fro can look like progress.
const OBSTRUCTED_SECONDS: f32 = 3.5;
/// A standing body gives way through such a body if a walker that is held up is this near, as a share of their radii.
const CORNERED: f32 = 0.85;

/// A walker that has been stalled for so many seconds does not count as free when it gets only a little further.
const SLIDING_SECONDS: f32 = 4.0;

/// Very many walkers that cross on open ground form a **knot**, which those at its rim hold together by pressing
/// inward. So a walker that others have held up there for so many seconds **skirts** the knot: it heads for the nearest
/// rim, and goes round the outside. Its neighbours do the same, so the whole knot widens.
const KNOTTED_SECONDS: f32 = 12.0;
/// To find the knot's rim, a walker probes in eight directions at these distances, in its own radii. A probe lies
/// outside the knot if it has no more than so many walkers within so many radii.
const PROBE_DISTANCES: [f32; 5] = [6.0, 12.0, 24.0, 48.0, 96.0];
const PROBE_WALKERS_MAX: usize = 2;
const PROBE_RADII: f32 = 4.0;
/// A walker keeps to its route if the cosine between that and the way to the rim is more than this. Otherwise it goes
/// to the rim, turned by this angle in radians so as to go round the knot.
const OUTWARD: f32 = 0.3;
const CIRCLING_ANGLE: f32 = -1.2;
/// If it finds no rim, it veers from its route by this angle: to the right, and a little back.
const SKIRTING_ANGLE: f32 = 2.3;
/// A walker skirts for longer each time, up to so many seconds.
const SKIRTING_SECONDS_MAX: f32 = 5.0;
/// Before it skirts again, a walker tries its route for so many seconds.
const RETRY_SECONDS: f32 = 1.0;
/// A walker skirts only if no wall is near its way for so many tiles ahead: if an oncoming walker touches it, and if
/// not, since it may then be far back in a queue. It tests a square of 5 by 5 tiles every so many tiles.
const OPEN_TILES_IF_OPPOSED: u8 = 12;
const OPEN_TILES: u8 = 60;
const TEST_SPACING: usize = 4;
/// Skirting ends this many times as fast while no walker touches the walker.
const FREE_SKIRTING: f32 = 3.0;

/// Standing bodies in a tight place could push each other to and fro for ever. So a body that has been pushed about for
/// this many seconds, with no walker near, begins to resist pushes. After as long again it ignores this share of its
/// speed, and its resistance goes on growing until it rests.
const STIFFENING_SECONDS: f32 = 4.0;
const FRICTION: f32 = 0.2;
/// While another body is this near, as a share of their radii, it begins to resist only after so many seconds.
const CRUSHED: f32 = 0.78;
const CRUSHED_STIFFENING_SECONDS: f32 = 10.0;
/// A body counts as pushed about if it moves at more than this share of its speed.
const CREEPING: f32 = 0.001;
const RESTLESS_SECONDS_MAX: f32 = 60.0;

impl Step<'_> {
    /// `is_backing_out` tells that the walker is on its way to a refuge.
    #[inline(always)]
    pub fn give_up_if_blocked(&mut self, wish: &Wish, contacts: &Contacts, is_backing_out: bool) -> Option<Halt> {
        if self.agent.motion.progress.wedged > TAKEN_END_SECONDS && self.is_end_of_route_taken(wish, contacts) {
            return Some(Halt::CrowdedOut);
        }
        let progress = &mut self.agent.motion.progress;
        let is_jammed = (progress.is_delayed() | is_backing_out) && {
            let delay = progress.note_delay(Vector::between(self.me.at, wish.goal), self.me.radius, self.seconds);
            progress.fruitless > JAMMED_SECONDS || delay > DELAYED_SECONDS_MAX
        };
        let blocked = progress.stalled.max(progress.wedged);
        (is_jammed || blocked > BLOCKED_SECONDS * self.me.radius.max(1.0)).then(|| {
            *progress = Default::default();
            Halt::Blocked
        })
    }

    /// Whether the walker touches a standing body that covers the last point of its route.
    #[cold]
    fn is_end_of_route_taken(&self, wish: &Wish, contacts: &Contacts) -> bool {
        let end = Wish { goal: wish.towards, within: 0.0, ..*wish };
        let mut touching = contacts.groups.iter().flat_map(|group| group.figures_of(group.is_within(TOUCHING)));
        wish.is_steady
            && wish.is_last_leg
            && touching.any(|figure| takes_goal(self.me, &self.scene.figure(figure), &end))
    }

    /// Whether the agent is to go through the bodies that do not avoid others.
    #[inline(always)]
    pub fn must_pass_through(&self, company: &Company, contacts: &Contacts) -> bool {
        let motion = &self.agent.motion;
        if !company.has_outsider {
            return false;
        } else if self.wish.is_none() {
            let mut near = contacts.groups.iter().flat_map(|group| group.figures_of(group.is_within(CORNERED)));
            return near.any(|figure| self.scene.tracks[figure as usize].is_held_up)
                || contacts.any(|group| group.is(Role::Stander) & group.is_within(CRUSHED));
        }
        let patience = if motion.plan.is_detour { DETOUR_SECONDS + 0.5 } else { PASS_THROUGH_SECONDS };
        motion.is_passing_through
            || motion.progress.stalled > patience
            || motion.progress.obstructed > OBSTRUCTED_SECONDS
    }

    /// The direction in which a skirting walker goes, and the step that it wants.
    #[cold]
    pub fn skirt(&mut self, found: &mut FoundList) -> (Vector, Vector) {
        if self.agent.motion.way_out == Vector::ZERO {
            self.agent.motion.way_out = self.find_way_out(found);
        }
        let (motion, direction) = (&mut self.agent.motion, self.heading.direction);
        let way = motion.way_out;
        motion.turn =
            libm::atan2f(way.dot(direction.right()), way.dot(direction)).clamp(-SKIRTING_ANGLE, SKIRTING_ANGLE);
        (motion.plan, motion.next_look, motion.heading) = (Plan::default(), 0.0, way);
        (way, way * (self.stride * f32::from(self.span.steps)))
    }

    /// Only walkers count, since the grid has all of those, but not the bodies that sleep far off.
    fn find_way_out(&self, found: &mut FoundList) -> Vector {
        let (scene, me, direction) = (self.scene, self.me, self.heading.direction);
        let mut is_outside = |offset: Vector| {
            let probe = me.at.plus(offset.into()).made_valid();
            let is_complete = scene.grid.find(u32::MAX, probe, |_| PROBE_RADII * me.radius, found);
            let walkers = found.as_slice().iter().filter(|&&figure| scene.tracks[figure as usize].role == Role::Walker);
            is_complete && walkers.count() <= PROBE_WALKERS_MAX && !scene.terrain.blocked(probe)
        };
        for radii in PROBE_DISTANCES {
            let ways = std::iter::successors(Some(direction), |&way| Some((way + way.right()).unit())).take(8);
            let sum = ways.filter(|&way| is_outside(way * (radii * me.radius))).reduce(|sum, way| sum + way);
            // Directions cancel out where the walker is in the middle, and then any of them will do.
            let Some(out) = sum.map(|sum| if sum.length() < 0.1 { direction.right() } else { sum.unit() }) else {
                continue;
            };
            return if out.dot(direction) > OUTWARD { direction } else { out.turned(CIRCLING_ANGLE).unit() };
        }
        direction.turned(SKIRTING_ANGLE).unit()
    }

    /// Counts for how long other walkers have held the walker up, and begins or ends its skirting.
    #[inline(always)]
    pub fn note_knot(&mut self, wish: &Wish, company: &Company) {
        let (at, seconds) = (self.me.at, self.seconds);
        let (motion, terrain) = (&mut self.agent.motion, self.scene.terrain);
        let is_held_up = wish.is_steady & motion.progress.is_impatient() & company.persistence.is_none();
        let is_knotted = company.has_walker & (is_held_up | (motion.skirting_seconds > 0.0));
        let knotted_seconds = motion.knotted_seconds + pick(is_knotted, seconds, -seconds);
        motion.knotted_seconds = lesser(greater(knotted_seconds, 0.0), KNOTTED_SECONDS + SKIRTING_SECONDS_MAX);
        if motion.skirting_seconds > 0.0 {
            motion.skirting_seconds -= seconds * if company.has_walker { 1.0 } else { FREE_SKIRTING };
            // A large knot takes long to come undone, which is no reason to give up.
            motion.progress.fruitless = greater(motion.progress.fruitless - seconds, 0.0);
        } else if (motion.knotted_seconds > KNOTTED_SECONDS) & is_knotted {
            motion.skirting_seconds -= seconds;
            if motion.skirting_seconds < -RETRY_SECONDS {
                motion.way_out = Vector::ZERO;
                // A walker that queues for a door or a corner keeps its place.
                let end = if wish.is_last_leg { self.heading.distance } else { f32::MAX };
                let tiles =
                    (0..=if company.is_opposed { OPEN_TILES_IF_OPPOSED } else { OPEN_TILES }).step_by(TEST_SPACING);
                let ahead = tiles.map(|tiles| at.plus((wish.course * f32::from(tiles).min(end)).into()));
                let is_in_the_open =
                    ahead.chain([wish.towards]).all(|point| self.agent.spec.mover.has_room_around(terrain, point));
                motion.skirting_seconds = if is_in_the_open { motion.knotted_seconds - KNOTTED_SECONDS } else { 0.0 };
            }
        }
    }

    /// Counts for how long a walker has been held up by standing bodies or walls, and by bodies that do not avoid others.
    #[inline(always)]
    pub fn note_obstacles(&mut self, company: &Company, contacts: &Contacts) {
        // A follower that stays is content to wait behind others.
        let must_get_on = self.wish.is_some_and(|wish| wish.is_steady || wish.persistence.is_infinite());
        let (is_wedged, is_backing_out) = (self.is_wedged(), self.agent.motion.retreat.is_under_way());
        let (is_held_up, progress) = (self.agent.motion.right_of_way.seniority > 0.0, &mut self.agent.motion.progress);
        // Sliding to and fro along the bodies can bring a walker a little further, without freeing it.
        let has_got_on = progress.fruitless == 0.0 && progress.stalled < SLIDING_SECONDS;
        // A walker that veers round a body can end up pressing straight into the corner of a wall, touching nobody.
        let is_held_by_wall = || progress.is_impatient() && !company.has_outsider && !contacts.has_walker();
        if has_got_on || company.has_walker || company.persistence.is_some() {
            progress.wedged = 0.0;
        } else if must_get_on && (company.has_stander || is_held_by_wall()) || is_wedged {
            // The time runs on while the walker withdraws. It stops while the walker is driven back, or walks freely.
            let is_elsewhere = is_wedged && (is_backing_out || !progress.is_impatient());
            progress.note_wedged(if is_elsewhere { 0.0 } else { self.seconds }, 2.0 * self.me.radius);
        }
        if !is_held_up {
            progress.obstructed = 0.0;
        } else if company.has_outsider {
            progress.obstructed += self.seconds;
        }
    }

    /// What is left of a push on a standing body.
    #[inline(always)]
    pub fn resist(&self, push: Vector, company: &Company, contacts: &Contacts) -> Vector {
        let motion = &self.agent.motion;
        if motion.restless_seconds <= STIFFENING_SECONDS || company.has_walker || contacts.tangles > 0 {
            return push;
        }
        let is_crushed = contacts.any(|group| group.is_within(CRUSHED));
        let overdue =
            motion.restless_seconds - if is_crushed { CRUSHED_STIFFENING_SECONDS } else { STIFFENING_SECONDS };
        push - push.at_most(overdue.max(0.0) / STIFFENING_SECONDS * FRICTION * self.agent.speed * self.seconds)
    }
}

impl Motion {
    /// Accounts for a standing body's move of so many `seconds`. At its full speed, the move would take `effort`
    /// seconds.
    #[inline(always)]
    pub fn note_push(&mut self, effort: f32, seconds: f32, company: &Company, contacts: &Contacts) {
        if company.has_walker || contacts.tangles > 0 {
            self.restless_seconds = 0.0;
        } else if effort > CREEPING * seconds {
            self.restless_seconds = (self.restless_seconds + seconds).min(RESTLESS_SECONDS_MAX);
        }
    }
}
