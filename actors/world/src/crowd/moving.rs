//! The move that an agent makes, given the one that it wants: it leaves room to its neighbours, backs away from those
//! that press on it, and keeps out of walls.

use super::agent::{DRAWS_MAX, fraction_of, goal_digest};
use super::company::Company;
use super::contacts::{Contacts, Group, NEAREST, PILE, TOUCHING, own_direction};
use super::figure::{Manner, Role};
use super::lanes::{Floats, LANES, Lanewise, Mask, Vectors, all};
use super::limits::{Hull, Limit, Limits, WallQuery, add_walls, nearest_within};
use super::retreat::WIDE_RADIUS;
use super::scene::Scratch;
use super::step::{STILL, Step};
use super::vector::{Vector, greater};
use super::wish::Wish;
use crate::point::Point;

/// Distances between two bodies, as shares of the sum of their radii. A walker stops at 1 unless it has the right of
/// way, and then at this.
pub(super) const SQUEEZED: f32 = 0.72;
/// Bodies that are nearer than this move apart.
pub(super) const RELAXED: f32 = 0.97;
/// A walker without priority goes no nearer to a standing body, however fast it comes.
const POLITE: f32 = 0.93;
/// Walkers that are held up in one stream close up to this.
const IN_LINE: f32 = 0.9;
/// An agent keeps this far from a body that retreats. That body can then get out of the corner of a bend. With a wider
/// gap, a few large bodies would fill a room, and never clear its door.
pub(super) const ROOM_TO_RETREAT: f32 = 0.8;
/// An agent keeps this far from a dynamic body that avoids others. If the two touched, physics could press that body into
/// a wall or a neighbour.
const CLEAR: f32 = 1.05;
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
/// Tangled bodies also step to the side, by this share of their step back. In a row along a wall, they would otherwise
/// only push along that row.
const SHEAR: f32 = 0.25;
/// The time in which an agent follows a change in what its neighbours call for. A glide counts towards it.
const INERTIA_SECONDS: f32 = 0.05;
/// A neighbour that is leaving is expected to go on at this factor of its speed. A queue that is starting speeds up.
const TRUST_IN_LEAVING: f32 = 1.2;

/// Bodies that stop in the midst of a pile wall the others in. So an agent that runs into something tries other
/// directions, until it is tangled with no more than so many bodies, or has tried so many directions.
const LOOSE_TANGLES: usize = 2;
const PATIENT_DRAWS: u8 = 30;
/// A walker leaves a pile mostly along its route, by this share, so that it need not cross the others afterwards.
const ROUTE_SHARE: f32 = 0.75;
/// An agent that leaves a pile at less than this share of its greatest speed crawls.
const CRAWL: f32 = 0.15;
/// Two bodies keep pace if their velocities differ by less than this share of that speed.
const SAME_PACE: f32 = 0.03;

/// A resting follower is pushed no further from its target than this share of its reach.
const TETHER: f32 = 0.98;

/// Glides are rounded, so a waypoint can be further than a whole number of steps by this factor.
const ARRIVAL_SLACK: f64 = 1.0001;

impl Step<'_> {
    /// Where the move ends, and whether it goes straight along the route. It may shorten the span. `wish` is given
    /// for an agent that walks or rests.
    #[inline(always)]
    pub fn go(
        &mut self,
        wanted: Vector,
        last_step: Vector,
        wish: Option<&Wish>,
        company: &Company,
        scratch: &mut Scratch,
    ) -> (Point, bool) {
        let (Scratch { contacts, limits, walls, .. }, at, seconds) = (scratch, self.me.at, self.seconds);
        if contacts.tangles >= PILE || self.agent.motion.scattering > 0 {
            return (self.scatter(contacts, limits, walls), false);
        }
        limits.clear();
        let push = self.add_courtesy(contacts, company, limits);
        let push = if self.wish.is_none() { self.resist(push, company, contacts) } else { push };
        let is_allowed = !limits.iter().fold(Mask::default(), |any, limits| any | limits.forbid(wanted)).any();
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
                && self.is_line_still_open(end)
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
        self.find_walls(wanted + push, walls);
        let is_resting = self.wish.is_none();
        if let Some(wish) = wish.filter(|_| is_resting) {
            walls.extend(self.tether(wish, contacts));
        }
        let wall_count = walls.len();
        let inertia = greater(INERTIA_SECONDS - (seconds - self.scene.seconds) / self.slowness, 0.0);
        let mut velocity = motion.velocity;
        if self.me.radius > WIDE_RADIUS {
            // Without its walls, a wide body would try to slide round a neighbour into one, and shake along that wall.
            limits.extend(walls.chunks(LANES).map(Limits::new));
            // It can also slide to and fro between a wall and a neighbour, which its smoothed velocity would hide.
            velocity = last_step * self.scene.seconds.recip();
        }
        let called_for = if is_allowed { wanted } else { nearest_within(limits, wanted) } + push;
        let last = wanted + motion.hindrance * seconds;
        let smoothed = last.towards(called_for, self.blend(inertia)).at_most(self.stride * f32::from(self.span.steps));
        let still = STILL * self.agent.speed;
        // It comes to rest before it turns back, so that it never shakes.
        let may_turn_back = is_free | (velocity.dot(velocity) <= still * still);
        let is_within_limits = !is_allowed & (push == Vector::ZERO) & (inertia == 0.0);
        let mut chosen = smoothed;
        if !(is_within_limits & (may_turn_back | (smoothed.dot(velocity) >= 0.0))) {
            walls.extend((!may_turn_back).then(|| Limit { normal: -velocity.unit(), distance: 0.0 }));
            self.set_firm_limits(walls, contacts, |_| Mask::default(), limits);
            chosen = nearest_within(limits, smoothed);
        }
        let end = self.cut_span(chosen, self.finish(chosen, &walls[..wall_count], contacts));
        let made = Vector::between(at, end) * (seconds / self.seconds);
        let hindrance = (if is_allowed && push == Vector::ZERO { smoothed } else { made } - wanted) * seconds.recip();
        let is_gone = push == Vector::ZERO && is_allowed && hindrance.dot(hindrance) < still * still;
        self.agent.motion.hindrance = if is_gone { Vector::ZERO } else { hindrance };
        (end, false)
    }

    /// The limit that keeps a resting follower within reach of its target. If its pack could push it out, it would step
    /// back in again and again. The limit does not hold against a walker that is going elsewhere.
    #[cold]
    fn tether(&self, wish: &Wish, contacts: &Contacts) -> Option<Limit> {
        let outwards = Vector::between(wish.goal, self.me.at);
        let is_passed =
            |group: &Group| group.is_within(TOUCHING) & group.is(Role::Walker) & !group.has_goal(self.me.goal);
        let holds =
            wish.is_following && outwards.length() <= wish.within && contacts.tangles == 0 && !contacts.any(is_passed);
        holds.then(|| Limit {
            normal: outwards.unit(),
            distance: greater(TETHER * wish.within - outwards.length(), 0.0),
        })
    }

    /// A wish tells whether the line was open as the tick began. A wide body may have been pushed off it in a step
    /// since, and a rounding error matters where it only just fits.
    #[inline(always)]
    fn is_line_still_open(&self, end: Point) -> bool {
        let mover = &self.agent.spec.mover;
        !mover.is_wide() || mover.can_walk(self.scene.terrain, self.me.at, end, &mut 0)
    }

    /// If a move to `end` is only a part of the chosen one, the agent keeps its speed and steers again sooner.
    #[inline(always)]
    fn cut_span(&mut self, chosen: Vector, end: Point) -> Point {
        let (at, made) = (self.me.at, Vector::between(self.me.at, end));
        if self.span.steps == 1 || made.dot(made) >= 0.99 * chosen.dot(chosen) {
            return end;
        }
        let covered = f32::from(self.span.steps) * (made.dot(made) / chosen.dot(chosen)).sqrt();
        let least = f32::from(self.span.least_steps);
        self.set_steps(self.scene.fit((greater(covered + 0.25, least) as u8).min(self.span.steps)));
        let share = f32::from(self.span.steps) / covered;
        if share < 1.0 { at.towards(end, share.into()) } else { end }
    }

    /// How far the move may go towards a neighbour, if the two are to stay that share of their radii apart. From a
    /// body that physics would push, it stays [`CLEAR`] instead.
    #[inline(always)]
    pub fn room(&self, group: &Group, least: Floats) -> Floats {
        let least = group.has(Manner::IS_PUSHABLE).pick(all(CLEAR), least);
        let (gap, steps) = (group.distance - least * group.radii, f32::from(self.span.steps));
        let share = group.is_committed.pick(all(self.gap_shares[1]), all(self.gap_shares[0]));
        // The neighbour is trusted to go on leaving, and is known to go on coming for as long as it glides.
        let leaving = group.parting.at_least(all(0.0)) * ((steps - 1.0) * TRUST_IN_LEAVING);
        let coming = group.parting.at_most(all(0.0)) * group.glide_steps.at_most(all(steps));
        ((gap * share).at_most(gap) + leaving + coming).at_least(all(0.0))
    }

    /// Whether the agent goes through the other body as if it were not there.
    #[inline(always)]
    pub fn ignores(&self, group: &Group) -> Mask {
        group.is_passable() & Mask::all(self.agent.motion.is_passing_through)
    }

    /// Adds the limits by which the agent leaves its neighbours their room, and returns the step by which it backs away
    /// from those that have taken some of its own.
    #[inline(always)]
    fn add_courtesy(&self, contacts: &Contacts, company: &Company, limits: &mut Vec<Limits>) -> Vector {
        let (me, mut push, zero, one) = (self.me, Vectors::default(), all(0.0), all(1.0));
        let backing = all(BACKING * self.agent.speed * self.seconds / (RELAXED - SQUEEZED));
        // Bodies that stand yield less readily. So do followers and fleers, whose aims move.
        let is_obliging = Mask::all(self.wish.is_some_and(|wish| wish.is_steady));
        for group in &contacts.groups {
            let &Group { normal, distance, radii, right_of_way: theirs, .. } = group;
            // Streams are ranked by priority. Within a stream the walker in front goes first. If either is out of line,
            // only the most senior walker in a group goes ahead.
            let (own, is_opposed) = (me.right_of_way, !group.agreement.above(zero));
            let is_in_line = Mask::all(me.has(Manner::KEEPS_IN_LINE)) & group.has(Manner::KEEPS_IN_LINE);
            let in_front = -normal.dot(Vectors::all(me.heading) + group.heading);
            let in_stream = is_in_line.pick(in_front, own.seniority - theirs.seniority);
            let lead = is_opposed.pick(own.priority - theirs.priority, in_stream);
            let retreats = group.has(Manner::IS_RETREATING);
            let may_squeeze = lead.above(zero) & !retreats;
            let squeezes = may_squeeze & (is_opposed | is_in_line | Mask::all(!company.has_senior));
            let is_outranked = is_opposed & lead.below(zero);
            let gives_way = is_outranked & is_obliging;
            let usual = (is_in_line & !is_opposed & Mask::all(own.priority > 0.0)).pick(all(IN_LINE), one);
            let usual = retreats.pick(all(ROOM_TO_RETREAT), usual);
            let least = squeezes.pick(all(SQUEEZED), gives_way.pick(all(GIVING_WAY), usual));
            let room = self.room(group, least);
            limits.push(Limits { normal, distance: self.ignores(group).pick(all(f32::MAX), room) });

            let overlap = (gives_way.pick(all(GIVING_WAY), usual * RELAXED) * radii - distance).at_least(zero);
            // A standing body does not back away from its followers, or they would drive it on for ever.
            let follows = if self.wish.is_none() { group.has_goal(goal_digest(me.at, true)) } else { Mask::default() };
            let holds_ground = (squeezes | follows) & !group.is_tangled();
            let overlap = (!(holds_ground | group.is(Role::Outsider))).keep(overlap);
            // It also steps out of the path of an oncoming walker that outranks it: to that walker's left, unless it is
            // on the right already.
            let pressing = (-normal.dot(group.course)).at_least(zero) * is_obliging.pick(all(SIDESTEP), one);
            let side = group.course.right();
            let aside = is_outranked.keep(normal.dot(side).below(all(-0.05)).pick(pressing, -pressing));
            let deference = lead.below(zero).pick(is_obliging.pick(all(DEFERENCE), all(LEAST_DEFERENCE)), one);
            let length = overlap * (backing / radii).at_most(all(BACKING_SHARE_MAX)) * deference;
            let shear = normal.right() * group.is_tangled().keep(all(SHEAR));
            push = push + (side * aside + shear - normal) * length;
        }
        push.sum()
    }

    /// Replaces `limits` by those that must hold: `walls`, and how far the agent may squeeze each of its contacts.
    #[inline(always)]
    pub fn set_firm_limits(
        &self,
        walls: &[Limit],
        contacts: &Contacts,
        is_left_out: impl Fn(&Group) -> Mask,
        limits: &mut Vec<Limits>,
    ) {
        limits.clear();
        for walls in walls.chunks(LANES) {
            limits.push(Limits::new(walls));
        }
        let is_polite = Mask::all(self.wish.is_some() && self.me.right_of_way.priority == 0.0);
        for group in &contacts.groups {
            let least = (is_polite & group.has(Manner::STANDS)).pick(all(POLITE), all(SQUEEZED));
            let room = self.room(group, least);
            // Standing bodies that are tangled may slip past each other, or a corner could wedge them.
            let is_free =
                self.ignores(group) | Mask::all(self.wish.is_none()) & group.is_tangled() | is_left_out(group);
            limits.push(Limits { normal: group.normal, distance: is_free.pick(all(f32::MAX), room) });
        }
    }

    #[inline(always)]
    pub fn hull(&self) -> Hull {
        self.agent.spec.mover.wall_box().map_or(Hull::round(self.me.radius), Hull::Box)
    }

    #[inline(always)]
    pub fn find_walls(&self, wanted: Vector, walls: &mut Vec<Limit>) {
        let towards = self.wish.filter(|_| self.heading.distance < 1.0).map(|wish| wish.towards);
        let query = WallQuery { at: self.me.at, hull: self.hull(), wanted, reach: self.span.reach, towards };
        walls.clear();
        add_walls(self.scene.terrain, &self.agent.spec.mover, &query, walls);
    }

    /// How much of a move the agent can make and never come nearer to another agent than [`NEAREST`], whatever else has
    /// been decided. It may use half of the gap to an agent that steers in this step too, and all of the gap to the
    /// line along which any other agent will glide.
    #[inline(always)]
    fn share_that_keeps_apart(&self, step: Vector, contacts: &Contacts) -> f32 {
        let (mut share, zero) = (all(1.0), all(0.0));
        for group in &contacts.groups {
            let (coming, least) = (group.parting.at_most(zero) * group.glide_steps, group.radii * NEAREST);
            let (mut approach, mut gap) = (group.normal.along(step), group.distance + coming - least);
            let glides_past = gap.below(zero) & coming.below(zero);
            if glides_past.any() {
                // What counts is then the nearest point of the other's line.
                let steps = Vectors::new(group.figures.map(|figure| self.scene.tracks[figure as usize].step));
                let (offset, line) = (group.normal * group.distance, steps * group.glide_steps);
                let nearest = offset + line * (-offset.dot(line) / line.dot(line)).at_most(all(1.0));
                approach = glides_past.pick(nearest.along(step) / nearest.length(), approach);
                gap = glides_past.pick(nearest.length() - least, gap);
            }
            let room = gap.at_least(zero) * group.is_committed.pick(all(1.0), all(0.5));
            let is_bound = (approach * share).above(room) & !group.is_tangled() & self.minds(group, contacts);
            if is_bound.any() {
                share = is_bound.pick(room / approach, share);
            }
        }
        share.least()
    }

    /// Whether the agent must keep its distance from the other body. While it is still tangled in a pile, it
    /// goes through the others that are leaving the pile. So once no two are tangled, no two become so.
    #[inline(always)]
    fn minds(&self, group: &Group, contacts: &Contacts) -> Mask {
        let is_in_pile = Mask::all(self.me.has(Manner::IS_SCATTERING) & (contacts.tangles > 0));
        !(group.is_passable() | is_in_pile & group.has(Manner::IS_SCATTERING))
    }

    /// Where a step ends, once it is cut down to what the agent must never do.
    #[inline(always)]
    pub fn finish(&self, mut step: Vector, walls: &[Limit], contacts: &Contacts) -> Point {
        let (at, terrain, mover) = (self.me.at, self.scene.terrain, &self.agent.spec.mover);
        step = step.at_most(self.span.reach);
        step = walls.iter().fold(step, |step, wall| wall.cut(step));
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
    fn scatter(&mut self, contacts: &Contacts, limits: &mut Vec<Limits>, walls: &mut Vec<Limit>) -> Point {
        let (me, draw) = (self.me, self.agent.motion.scattering);
        if self.scene.terrain.blocked(me.at) || draw == 0 {
            self.agent.motion.scattering = u8::from(draw == 0 && !self.scene.terrain.blocked(me.at));
            return me.at;
        }
        let length = self.span.reach * fraction_of(me.actor, 2 * draw - 1).sqrt();
        let mut wanted = own_direction(me.actor, 2 * draw - 2) * length;
        if self.wish.is_some() && draw < PATIENT_DRAWS {
            wanted = wanted.towards(self.heading.direction * self.span.reach, ROUTE_SHARE);
        }
        let length = wanted.length();
        self.find_walls(wanted, walls);
        self.set_firm_limits(walls, contacts, |group| group.is_tangled() | !self.minds(group, contacts), limits);
        let end = self.finish(nearest_within(limits, wanted), walls, contacts);
        let is_stopped = Vector::between(me.at, end).dot(wanted) < 0.5 * length * length;
        // Two that have drawn much the same velocity would go on side by side, so one neighbour does not count.
        let is_clear = contacts.groups.iter().flat_map(|group| group.is_within(TOUCHING).lanes()).count() <= 1;
        // It would never get clear of a body that it drives before it along a wall, and hardly at a crawl.
        let drives = |group: &Group| {
            group.is_within(RELAXED) & group.normal.along(wanted).above(all(0.0)) & !group.has(Manner::IS_SCATTERING)
        };
        // Nor would it get clear of bodies that slide along a wall just as fast.
        let keeps_pace = |group: &Group| {
            let mut steps = group.figures_of(group.is_tangled()).map(|figure| self.scene.tracks[figure as usize].step);
            steps.any(|step| (step - Vector::between(me.at, end)).length() < SAME_PACE * self.span.reach)
        };
        let is_loose = contacts.tangles <= LOOSE_TANGLES;
        let lingers = is_loose
            && (length < CRAWL * self.span.reach || contacts.any(drives) || contacts.groups.iter().any(keeps_pace));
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
