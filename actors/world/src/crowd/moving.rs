//! The move that an agent makes, given the one that it wants: it leaves room to its neighbours, backs away from those
//! that press on it, and keeps out of walls.

use super::agent::{DRAWS_MAX, fraction_of, goal_digest};
use super::contacts::{Contact, Contacts, NEAREST, PILE, TOUCHING, own_direction};
use super::figure::{Figure, Role};
use super::limits::{Hull, Limit, WallQuery, add_walls, nearest_within};
use super::step::{Company, STILL, Scratch, Step};
use super::vector::{Vector, greater, lesser, pick};
use crate::point::Point;

/// Distances between two bodies, as shares of the sum of their radii. A walker stops at 1 unless it has the right of
/// way, and then at this.
const SQUEEZED: f32 = 0.72;
/// Bodies that are nearer than this move apart.
pub(super) const RELAXED: f32 = 0.97;
/// A walker without priority goes no nearer to a standing body, however fast it comes.
const POLITE: f32 = 0.93;
/// Walkers that are held up in one stream close up to this.
const IN_LINE: f32 = 0.9;
/// An agent keeps this far from a body that it gives way to.
const GIVING_WAY: f32 = 1.3;

/// The share of its speed at which an agent backs off when it is fully squeezed. Backing off by more than this share of
/// the overlap in one move would overshoot.
const BACKING: f32 = 0.8;
const BACKING_SHARE_MAX: f32 = 0.6;
/// How much harder it backs off from a body that has the right of way, how much harder a follower or a fleer does, and
/// how much harder still the others step out of that body's path.
const DEFERENCE: f32 = 2.2;
const LEAST_DEFERENCE: f32 = 1.3;
const SIDESTEP: f32 = 2.5;
/// The time in which an agent follows a change in what its neighbours call for. A glide counts towards it.
const INERTIA_SECONDS: f32 = 0.05;
/// A neighbour that is leaving is expected to go on at this factor of its speed. A queue that is starting speeds up.
const TRUST_IN_LEAVING: f32 = 1.2;

/// Bodies that stop in the midst of a pile wall the others in. So an agent that runs into something tries other
/// directions, until it is tangled with no more than so many bodies, or has tried so many directions.
const LOOSE_TANGLES: usize = 2;
const PATIENT_DRAWS: u8 = 30;
/// An agent that leaves a pile at less than this share of its greatest speed crawls.
const CRAWL: f32 = 0.15;

/// Glides are rounded, so a waypoint can be further than a whole number of steps by this factor.
const ARRIVAL_SLACK: f64 = 1.0001;

impl Step<'_> {
    /// Where the move ends, and whether it goes straight along the route. It may shorten the span.
    #[inline(always)]
    pub fn go(&mut self, wanted: Vector, company: &Company, scratch: &mut Scratch) -> (Point, bool) {
        let (Scratch { contacts, limits, .. }, at, seconds) = (scratch, self.me.at, self.seconds);
        if contacts.tangles >= PILE || self.agent.motion.scattering > 0 {
            return (self.scatter(contacts, limits), false);
        }
        limits.clear();
        let push = self.add_courtesy(contacts, company, limits);
        let push = if self.wish.is_none() { self.resist(push, company, contacts) } else { push };
        let is_allowed = limits.iter().all(|limit| limit.allows(wanted));
        let motion = &self.agent.motion;
        let is_free = is_allowed && push == Vector::ZERO && motion.hindrance == Vector::ZERO;
        let is_in_wall = self.is_in_wall;
        if let Some(wish) = self.wish.filter(|wish| (wish.is_line_open || is_in_wall) && !motion.is_crowded_out) {
            let is_on_course = (motion.turn == 0.0) & (motion.braking == 0.0) & (motion.drift == 0.0);
            let (full, reach) =
                (wish.stride / self.scene.steps * f64::from(self.span.steps), f64::from(self.span.reach) * 1.000_001);
            let (stride, distance) = (full.min(reach), at.distance(wish.towards));
            let arrives = distance <= stride * ARRIVAL_SLACK;
            let end = if arrives { wish.towards } else { at.towards(wish.towards, stride / distance) };
            if is_in_wall {
                // It has no room to steer until it has stepped out.
                let step = Vector::between(at, end);
                return (at.towards(end, self.share_that_keeps_apart(step, contacts).into()), wish.is_line_open);
            } else if (is_free && is_on_course || arrives && (is_allowed || company.has_rival))
                && (full <= reach || self.span.steps == 1)
                && !self.scene.terrain.blocked(end)
                && self.share_that_keeps_apart(Vector::between(at, end), contacts) == 1.0
            {
                self.agent.motion.hindrance = Vector::ZERO;
                return (end, true);
            }
        }
        if is_in_wall || is_free && wanted == Vector::ZERO {
            return (at, false);
        }
        // First comes the move that the neighbours call for. In a short span the agent then goes only part of the way
        // from its last move to that one. At last it keeps to the limits that must hold.
        let courtesies = limits.len();
        self.add_walls(wanted + push, limits);
        let walls = courtesies..limits.len();
        let inertia = greater(INERTIA_SECONDS - (seconds - self.scene.seconds) / self.slowness, 0.0);
        let called_for = if is_allowed { wanted } else { nearest_within(limits, wanted) } + push;
        let last = wanted + motion.hindrance * seconds;
        let smoothed = last.towards(called_for, self.blend(inertia)).at_most(self.stride * f32::from(self.span.steps));
        let still = STILL * self.agent.speed;
        // It comes to rest before it turns back, so that it never shakes.
        let may_turn_back = is_free | (motion.velocity.dot(motion.velocity) <= still * still);
        let is_within_limits = !is_allowed & (push == Vector::ZERO) & (inertia == 0.0);
        let mut chosen = smoothed;
        if !(is_within_limits & (may_turn_back | (smoothed.dot(motion.velocity) >= 0.0))) {
            self.add_squeezes(contacts.list.iter(), limits);
            limits.extend((!may_turn_back).then(|| Limit { normal: -motion.velocity.unit(), distance: 0.0 }));
            chosen = nearest_within(&limits[courtesies..], smoothed);
        }
        let end = self.cut_span(chosen, self.finish(chosen, &limits[walls], contacts));
        let made = Vector::between(at, end) * (seconds / self.seconds);
        let hindrance = (if is_allowed && push == Vector::ZERO { smoothed } else { made } - wanted) * seconds.recip();
        let is_gone = push == Vector::ZERO && is_allowed && hindrance.dot(hindrance) < still * still;
        self.agent.motion.hindrance = if is_gone { Vector::ZERO } else { hindrance };
        (end, false)
    }

    /// If a move to `end` is only a part of the chosen one, the agent keeps its speed and steers again sooner.
    #[inline(always)]
    fn cut_span(&mut self, chosen: Vector, end: Point) -> Point {
        let (at, made) = (self.me.at, Vector::between(self.me.at, end));
        if self.span.steps == 1 || made.dot(made) >= 0.99 * chosen.dot(chosen) {
            return end;
        }
        let covered = f32::from(self.span.steps) * (made.dot(made) / chosen.dot(chosen)).sqrt();
        let least = if self.span.is_slow { 2.0 } else { 1.0 };
        self.set_steps(self.scene.fit((greater(covered + 0.25, least) as u8).min(self.span.steps)));
        let share = f32::from(self.span.steps) / covered;
        if share < 1.0 { at.towards(end, share.into()) } else { end }
    }

    /// How far the move may go towards a neighbour, if the two are to stay that share of their radii apart.
    #[inline(always)]
    fn room(&self, contact: &Contact, least: f32) -> f32 {
        let gap = contact.distance - least * contact.radii;
        let share = self.gap_shares[usize::from(contact.is_committed)];
        // The neighbour is trusted to go on leaving, and is known to go on coming for as long as it glides.
        let leaving = greater(contact.parting, 0.0) * (f32::from(self.span.steps) - 1.0) * TRUST_IN_LEAVING;
        let coming = lesser(contact.parting, 0.0) * lesser(contact.glide_steps, self.span.steps.into());
        greater(lesser(gap * share, gap) + leaving + coming, 0.0)
    }

    /// Whether the agent goes through the other body as if it were not there.
    #[inline(always)]
    fn ignores(&self, other: &Figure) -> bool {
        (other.role == Role::Outsider) & self.agent.motion.is_passing_through
    }

    /// Adds the limits by which the agent leaves its neighbours their room, and returns the step by which it backs away
    /// from those that have taken some of its own.
    #[inline(always)]
    fn add_courtesy(&self, contacts: &Contacts, company: &Company, limits: &mut Vec<Limit>) -> Vector {
        let (me, mut push) = (self.me, Vector::ZERO);
        let backing = BACKING * self.agent.speed * self.seconds / (RELAXED - SQUEEZED);
        // A standing body does not back away from its followers, or they would drive it on for ever.
        let own_followers = self.wish.is_none().then(|| goal_digest(me.at, true));
        // Bodies that stand yield less readily. So do followers and fleers, whose aims move.
        let is_obliging = self.wish.is_some_and(|wish| wish.is_steady);
        // The loop picks between values, and does not branch, since the CPU could not guess which way.
        limits.extend(contacts.list.iter().map(|contact| {
            let (other, &Contact { normal, distance, radii, .. }) = (self.other(contact), contact);
            // Streams are ranked by priority. Within a stream the walker in front goes first. If either is out of line,
            // only the most senior walker in a group goes ahead.
            let (is_opposed, is_in_line) = (me.course.dot(other.course) <= 0.0, me.keeps_in_line & other.keeps_in_line);
            let (own, theirs) = (me.right_of_way, other.right_of_way);
            let in_stream = pick(is_in_line, -normal.dot(me.heading + other.heading), own.seniority - theirs.seniority);
            let lead = pick(is_opposed, own.priority - theirs.priority, in_stream);
            let squeezes = (lead > 0.0) & (is_opposed | is_in_line | !company.has_senior);
            let gives_way = is_opposed & (lead < 0.0) & is_obliging;
            let usual = pick(is_in_line & !is_opposed & (own.priority > 0.0), IN_LINE, 1.0);
            let room = self.room(contact, pick(squeezes, SQUEEZED, pick(gives_way, GIVING_WAY, usual)));

            let overlap = greater(pick(gives_way, GIVING_WAY, usual * RELAXED) * radii - distance, 0.0);
            let holds_ground = (squeezes | (own_followers == Some(other.goal))) & !contact.is_tangled();
            let overlap = pick(holds_ground | (other.role == Role::Outsider), 0.0, overlap);
            // It also steps out of the path of an oncoming walker that outranks it: to that walker's left, unless it is
            // on the right already.
            let (side, pressing) =
                (other.course.right(), greater(-normal.dot(other.course), 0.0) * pick(is_obliging, SIDESTEP, 1.0));
            let aside = pick(is_opposed & (lead < 0.0), pick(normal.dot(side) < -0.05, pressing, -pressing), 0.0);
            let length = overlap
                * lesser(backing / radii, BACKING_SHARE_MAX)
                * pick(lead < 0.0, pick(is_obliging, DEFERENCE, LEAST_DEFERENCE), 1.0);
            push += (side * aside - normal) * length;
            Limit { normal, distance: pick(self.ignores(&other), f32::MAX, room) }
        }));
        push
    }

    #[inline(always)]
    fn add_squeezes<'c>(&self, contacts: impl Iterator<Item = &'c Contact>, limits: &mut Vec<Limit>) {
        let is_polite = self.wish.is_some() && self.me.right_of_way.priority == 0.0;
        limits.extend(contacts.map(|contact| {
            let other = self.other(contact);
            let room = self.room(contact, pick(is_polite & other.stands(), POLITE, SQUEEZED));
            // Standing bodies that are tangled may slip past each other, or a corner could wedge them.
            let is_free = self.ignores(&other) | self.wish.is_none() & contact.is_tangled();
            Limit { normal: contact.normal, distance: pick(is_free, f32::MAX, room) }
        }));
    }

    #[inline(always)]
    fn add_walls(&self, wanted: Vector, limits: &mut Vec<Limit>) {
        let hull = self.agent.spec.mover.wall_box().map_or(Hull::round(self.me.radius), Hull::Box);
        let towards = self.wish.filter(|_| self.heading.distance < 1.0).map(|wish| wish.towards);
        add_walls(
            self.scene.terrain,
            &WallQuery { at: self.me.at, hull, wanted, reach: self.span.reach, towards },
            limits,
        );
    }

    /// How much of a move the agent can make and never come nearer to another agent than [`NEAREST`], whatever else has
    /// been decided. It may use half of the gap to an agent that steers in this step too, and all of the gap to the
    /// line along which any other agent will glide.
    #[inline(always)]
    fn share_that_keeps_apart(&self, step: Vector, contacts: &Contacts) -> f32 {
        contacts.list.iter().fold(1.0, |share, contact| {
            let coming = lesser(contact.parting, 0.0) * contact.glide_steps;
            let (mut normal, mut gap) = (contact.normal, contact.distance + coming - NEAREST * contact.radii);
            if (gap < 0.0) & (coming < 0.0) {
                // The other glides past, so what counts is the nearest point of its line.
                let (offset, line) =
                    (normal * contact.distance, self.scene.tracks[contact.figure as usize].step * contact.glide_steps);
                let nearest = offset + line * lesser(-offset.dot(line) / line.dot(line), 1.0);
                (normal, gap) = (nearest.unit(), nearest.length() - NEAREST * contact.radii);
            }
            let (approach, room) = (step.dot(normal), greater(gap, 0.0) * pick(contact.is_committed, 1.0, 0.5));
            let is_bound =
                approach * share > room && !contact.is_tangled() && self.minds(&self.other(contact), contacts);
            if is_bound { room / approach } else { share }
        })
    }

    /// Whether the agent must keep its distance from the other body. While it is still tangled in a pile, it
    /// goes through the others that are leaving the pile. So once no two are tangled, no two become so.
    fn minds(&self, other: &Figure, contacts: &Contacts) -> bool {
        other.role != Role::Outsider && !(self.me.is_scattering && other.is_scattering && contacts.tangles > 0)
    }

    /// Where a step ends, once it is cut down to what the agent must never do.
    #[inline(always)]
    fn finish(&self, mut step: Vector, walls: &[Limit], contacts: &Contacts) -> Point {
        let (at, terrain, mover) = (self.me.at, self.scene.terrain, &self.agent.spec.mover);
        step = step.at_most(self.span.reach);
        for wall in walls {
            step = step - wall.normal * (step.dot(wall.normal) - wall.distance).max(0.0);
        }
        let end_of = |step: Vector| at.plus((step * self.share_that_keeps_apart(step, contacts)).into());
        let end = end_of(step);
        if mover.has_costs(terrain) && mover.enters_closed_tile(terrain, at, end) {
            let slides = [Vector { y: 0.0, ..step }, Vector { x: 0.0, ..step }];
            let slides = slides
                .into_iter()
                .filter(|&slide| slide != Vector::ZERO && walls.iter().all(|wall| wall.allows(slide)));
            let is_open = |&end: &Point| !terrain.blocked(end) && !mover.enters_closed_tile(terrain, at, end);
            return slides.map(end_of).find(is_open).unwrap_or(at);
        }
        if terrain.blocked(end) { at } else { end }
    }

    /// Leaves a pile in a direction and at a speed of the agent's own, so that the pile spreads evenly, and in a time
    /// that grows only with its final width.
    #[cold]
    fn scatter(&mut self, contacts: &Contacts, limits: &mut Vec<Limit>) -> Point {
        let (me, draw) = (self.me, self.agent.motion.scattering);
        if self.scene.terrain.blocked(me.at) || draw == 0 {
            self.agent.motion.scattering = u8::from(draw == 0 && !self.scene.terrain.blocked(me.at));
            return me.at;
        }
        let length = self.span.reach * fraction_of(me.actor, 2 * draw - 1).sqrt();
        let wanted = own_direction(me.actor, 2 * draw - 2) * length;
        limits.clear();
        self.add_walls(wanted, limits);
        let walls = limits.len();
        self.add_squeezes(
            contacts.list.iter().filter(|contact| !contact.is_tangled() && self.minds(&self.other(contact), contacts)),
            limits,
        );
        let end = self.finish(nearest_within(limits, wanted), &limits[..walls], contacts);
        let is_stopped = Vector::between(me.at, end).dot(wanted) < 0.5 * length * length;
        // Two that have drawn much the same velocity would go on side by side, so one neighbour does not count.
        let is_clear = contacts.list.iter().filter(|contact| contact.is_within(TOUCHING)).count() <= 1;
        // It would never get clear of a body that it drives before it along a wall, and hardly at a crawl.
        let drives = |contact: &Contact| {
            contact.is_within(RELAXED) && contact.normal.dot(wanted) > 0.0 && !self.other(contact).is_scattering
        };
        let is_loose = contacts.tangles <= LOOSE_TANGLES;
        let lingers = is_loose && (length < CRAWL * self.span.reach || contacts.list.iter().any(drives));
        let may_stop = is_loose || draw >= PATIENT_DRAWS && contacts.tangles < PILE;
        self.agent.motion.scattering = if (is_clear || is_stopped && may_stop) && !contacts.is_partial {
            0
        } else if is_stopped || lingers {
            draw % DRAWS_MAX + 1
        } else {
            draw
        };
        end
    }
}
