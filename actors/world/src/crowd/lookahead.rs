//! Choosing a heading, a few times a second, so as to pass other bodies without touching them.
//!
//! A walker tries a fan of headings. For each it works out how far it could go before it met one of its nearest
//! neighbours, as Detour's crowd does, and it takes the heading that would bring it nearest to where it is going, as in
//! the pedestrian model of Moussaïd, Helbing and Theraulaz. It prefers the right, and the heading that it has.

use std::hint::select_unpredictable;

use super::agent::{Motion, Plan};
use super::contacts::{Group, takes_goal};
use super::figure::{Figure, Manner, Role};
use super::grid::FoundList;
use super::lanes::{Floats, LANES, Lanewise, Mask, Vectors, all, each};
use super::scene::Scene;
use super::step::{Heading, SAME_STREAM};
use super::vector::{Vector, cosine_and_sine};
use super::wish::Wish;
use crate::path::Mover;

/// How many neighbours a walker minds, and how many tiles ahead one of ordinary size looks.
const NEIGHBOURS: usize = 6;
const HORIZON: f32 = 3.0;
/// How many headings it tries. Twelve fill three SIMD registers.
const HEADINGS: usize = 12;
static USUAL_FAN: Fan = Fan::of([0.0, 0.18, 0.38, 0.6, 0.86, 1.16, 1.5, -0.22, -0.46, -0.75, -1.1, -1.5], 1.0);
/// A walker on a detour keeps to the side that it has chosen, and may have to go away from its goal for a while.
const DETOUR_ANGLES: [f32; HEADINGS] = [0.0, 0.15, 0.3, 0.5, 0.7, 0.9, 1.1, 1.3, 1.5, 1.75, 2.0, 2.3];
static DETOUR_FANS: [Fan; 2] = [Fan::of(DETOUR_ANGLES, -1.0), Fan::of(DETOUR_ANGLES, 1.0)];
/// The distance at which it plans to pass, as a share of the two radii: usually, and once it has priority.
const BERTH: f32 = 1.1;
const TIGHT_BERTH: f32 = 0.9;
/// A heading scores 1 if it is straight and free. These are taken off: for a turn to the left, for the same with
/// oncoming traffic, and for each radian of change.
const LEFT_PENALTY: f32 = 0.07;
const WARY_LEFT_PENALTY: f32 = 0.17;
const CHANGE_PENALTY: f32 = 0.2;
/// A wholly free heading gains this much if a moving body that avoids nobody bars the route. So it does on open ground
/// if standing bodies do, until the walker has made no progress for so many seconds: that leads it to the end of a row.
const FREE_BONUS: f32 = 1.0;
pub(super) const DETOUR_SECONDS: f32 = 3.0;
/// How many walkers back the news of oncoming traffic is passed.
const WARINESS_MAX: u8 = 5;
/// A walker gives way to one with higher priority whose edge is within this many tiles.
const GIVE_WAY_GAP: f32 = 0.6;
/// So many walkers in a file wait for that, with the one that gives way, if the cosine between their courses is this.
const YIELDING_MAX: u8 = 3;
const YIELDING_AGREEMENT: f32 = 0.7;
/// A walker with this much priority no longer veers for the oncoming walkers that must give way to it.
const PLOUGHING_PRIORITY: f32 = 0.3;
/// Within this many tiles of a corner or a door, a walker does not try to overtake its own stream.
const QUEUE_DISTANCE: f32 = 4.5;

/// Headings, by their angles to the right of the route. The first is straight on.
struct Fan {
    angles: [f32; HEADINGS],
    cosines: [f32; HEADINGS],
    sines: [f32; HEADINGS],
}

impl Fan {
    const fn of(angles: [f32; HEADINGS], side: f32) -> Self {
        let (mut fan, mut index) = (Self { angles, cosines: angles, sines: angles }, 0);
        while index < HEADINGS {
            fan.angles[index] *= side;
            (fan.cosines[index], fan.sines[index]) = cosine_and_sine(fan.angles[index]);
            index += 1;
        }
        fan
    }
}

pub(super) struct Lookout<'a> {
    pub scene: &'a Scene<'a>,
    pub me: &'a Figure,
    /// Where `me` is among the scene's figures.
    pub index: u32,
    pub mover: &'a Mover,
    pub motion: &'a Motion,
    pub wish: &'a Wish,
    pub heading: Heading,
    pub speed: f32,
}

/// How far the walker could go on each heading, and what kind of body ends the straight one.
struct FreePaths {
    fan: &'static Fan,
    lengths: [f32; HEADINGS],
    ends_at_stander: bool,
    ends_at_outsider: bool,
}

impl Lookout<'_> {
    /// `is_hemmed_in` tells that the nearest neighbours are those in `found`, from a search round the walker.
    pub fn plan(&self, is_hemmed_in: bool, found: &mut FoundList) -> Plan {
        let (me, Heading { direction, distance }) = (self.me, self.heading);
        let beyond = if self.wish.is_last_leg { 0.0 } else { 0.5 };
        let horizon = (distance + beyond).max(0.75 * me.radius).min(HORIZON.clamp(4.0 * me.radius, 15.0 * me.radius));
        // A body that comes on and avoids nobody leaves the walker all the work, and so must be seen twice as far off.
        let range = if self.scene.has_moving_outsiders { 2.0 * horizon } else { horizon };
        let (neighbours, count) = self.nearest((!is_hemmed_in).then_some(range), found);
        let mut plan = Plan::default();
        if count == 0 {
            return plan;
        }
        let first = Group::new(self.scene, me, &neighbours[..count.min(LANES)]);
        let second = (count > LANES).then(|| Group::new(self.scene, me, &neighbours[LANES..count]));
        let groups = || [Some(&first), second.as_ref()].into_iter().flatten();
        let [mut dodged, mut standing, mut gathered] = [Mask::default(); 3];
        for group in groups() {
            self.heed(group, &mut plan);
            dodged |= group.is(Role::Outsider) & !group.has(Manner::STANDS);
            standing |= group.has(Manner::STANDS);
            gathered |= group.has(Manner::IS_SETTLED) & group.has_goal(me.goal);
        }
        plan.is_dodging = dodged.any();
        let may_detour =
            (plan.wariness == 0) & (self.motion.progress.stalled < DETOUR_SECONDS) & standing.any() & !gathered.any()
                && self.mover.has_room_around(self.scene.terrain, me.at);
        let last = self.motion.plan;
        let is_committed = may_detour && last.is_detour && last.turn.abs() > 0.25;
        let fan = if is_committed { &DETOUR_FANS[usize::from(last.turn > 0.0)] } else { &USUAL_FAN };
        let mut paths =
            FreePaths { fan, lengths: [horizon; HEADINGS], ends_at_stander: false, ends_at_outsider: false };
        for group in groups() {
            self.shorten(&mut paths, group, may_detour);
        }
        if paths.lengths[0] < horizon {
            plan.is_detour = may_detour && paths.ends_at_stander;
            let must_dodge = paths.ends_at_outsider && !paths.ends_at_stander;
            let bonus = if plan.is_detour || must_dodge { FREE_BONUS } else { 0.0 };
            let score = |index: usize, length: f32| {
                self.score(&plan, fan, index, length / horizon) + if length >= horizon { bonus } else { 0.0 }
            };
            let mut scores: [f32; HEADINGS] = std::array::from_fn(|index| score(index, paths.lengths[index]));
            let mut is_tested = [false; HEADINGS];
            // Walls are tested only on a heading that is the best so far. The route itself is clear of them.
            plan.turn = loop {
                let best = place_of_greatest(&scores);
                if best == 0 || std::mem::replace(&mut is_tested[best], true) {
                    break fan.angles[best];
                }
                let way = direction * fan.cosines[best] + direction.right() * fan.sines[best];
                match self.distance_to_wall(way, paths.lengths[best]) {
                    Some(length) => scores[best] = score(best, length),
                    None => break fan.angles[best],
                }
            };
        }
        plan
    }

    /// The nearest figures that are not behind the walker, by their indexes, and how many there are. Without a
    /// `range` they are taken from `found` as it is.
    fn nearest(&self, range: Option<f32>, found: &mut FoundList) -> ([u32; NEIGHBOURS], usize) {
        let (me, direction) = (self.me, self.heading.direction);
        let ahead = direction * range.map_or(0.0, |range| range / 2.0);
        if let Some(range) = range {
            self.scene.grid.find(
                self.index,
                me.at.plus(ahead.into()),
                |radius| range / 2.0 + me.radius + radius,
                found,
            );
        }
        // Each key is the gap's high bits above a place in the list. Gaps are made positive, so keys have their order.
        let mut keys = [u32::MAX; NEIGHBOURS];
        for (place, &figure) in (0u32..).zip(found.as_slice()) {
            let other = &self.scene.tracks[figure as usize];
            let offset = Vector::between(me.at, other.at);
            let is_minded = offset.dot(direction) >= -0.3 * (me.radius + other.radius);
            let gap = offset.length() - other.radius + 32.0;
            let mut key = gap.to_bits() & !0xff | place | u32::from(!is_minded).wrapping_neg();
            for kept in &mut keys {
                (*kept, key) = ((*kept).min(key), (*kept).max(key));
            }
        }
        let count = keys.iter().filter(|&&key| key != u32::MAX).count();
        (keys.map(|key| found.as_slice().get(key as u8 as usize).map_or(0, |&figure| figure)), count)
    }

    /// Notes what the other walkers mean for the flow of traffic.
    #[inline(always)]
    fn heed(&self, group: &Group, plan: &mut Plan) {
        let (direction, zero, priority) = (self.heading.direction, all(0.0), all(self.me.right_of_way.priority));
        let (agreement, is_ahead) = (group.agreement, group.normal.along(direction).above(zero));
        let aside = group.normal.along(direction.right()).abs() * group.distance;
        let is_oncoming = is_ahead & agreement.below(all(-0.5)) & aside.below(group.radii * 2.0);
        let heard = (is_ahead & agreement.above(all(0.5))).keep(group.wariness() - 1.0);
        plan.wariness = plan.wariness.max(is_oncoming.pick(all(WARINESS_MAX.into()), heard).greatest() as u8);
        let is_outranked = group.right_of_way.priority.above(priority) & priority.above(zero);
        let gives_way = is_outranked & agreement.below(zero) & group.distance.below(group.radii + GIVE_WAY_GAP);
        let is_leader =
            is_ahead & agreement.above(all(YIELDING_AGREEMENT)) & !group.right_of_way.priority.below(priority);
        let heard = is_leader.keep(group.yielding() - 1.0);
        plan.yielding = plan.yielding.max(gives_way.pick(all(YIELDING_MAX.into()), heard).greatest() as u8);
        plan.gives_way |= gives_way.any();
    }

    /// Ends each free path where the walker would pass one of the bodies too closely.
    #[inline(always)]
    fn shorten(&self, paths: &mut FreePaths, group: &Group, may_detour: bool) {
        let (me, Heading { direction, distance }) = (self.me, self.heading);
        let (priority, stands, is_outsider) =
            (me.right_of_way.priority, group.has(Manner::STANDS), group.is(Role::Outsider));
        // It queues behind its own stream for a corner or a door, and those that give way to it will step aside.
        let queues = me.has(Manner::KEEPS_IN_LINE) & !self.wish.is_last_leg & (distance < QUEUE_DISTANCE);
        let is_queued_for = Mask::all(queues) & group.agreement.above(all(SAME_STREAM));
        let is_outranked = group.right_of_way.priority.below(all(priority)) & Mask::all(priority > PLOUGHING_PRIORITY);
        let gives_way = is_outranked & group.agreement.below(all(0.0));
        let is_ignored = is_outsider & Mask::all(self.motion.is_passing_through);
        let is_minded = group.is_filled() & !(is_ignored | is_queued_for | gives_way);
        let is_tight = Mask::all(priority > 0.0) & !(Mask::all(may_detour) & stands);
        let (radii, squared) =
            (group.radii * is_tight.pick(all(TIGHT_BERTH), all(BERTH)), group.distance * group.distance);
        let clear = (squared - radii * radii).at_least(squared * 0.06);
        // The frame is turned so that x runs along the route, and time is scaled so that the walker's speed is 1.
        let turned = |vector: Vectors| Vectors { x: vector.along(direction), y: vector.along(direction.right()) };
        let velocities = Vectors::new(each(group.figures, |figure| self.scene.manners[figure as usize].velocity));
        let (offset, velocity) = (turned(group.normal) * group.distance, turned(velocities) * all(self.speed.recip()));
        let may_take_goal = (stands & Mask::all(self.wish.is_last_leg)).bits();
        for lane in is_minded.lanes() {
            if may_take_goal >> lane & 1 == 1 && takes_goal(me, &self.scene.figure(group.figures[lane]), self.wish) {
                continue;
            }
            let straight = paths.lengths[0];
            shorten_all(&mut paths.lengths, paths.fan, offset.lane(lane), velocity.lane(lane), clear.lane(lane));
            let (is_nearest, holds) = (paths.lengths[0] < straight, |mask: Mask| mask.bits() >> lane & 1 == 1);
            paths.ends_at_stander = select_unpredictable(is_nearest, holds(stands), paths.ends_at_stander);
            paths.ends_at_outsider = select_unpredictable(is_nearest, holds(is_outsider), paths.ends_at_outsider);
        }
    }

    /// `free` is the heading's free path, as a share of the horizon.
    #[inline(always)]
    fn score(&self, plan: &Plan, fan: &Fan, index: usize, free: f32) -> f32 {
        let (angle, cosine) = (fan.angles[index], fan.cosines[index]);
        // A heading that leads away from the goal scores as if the walker had to come back.
        let useful = if free < cosine { free } else { cosine };
        let left_penalty = if plan.wariness > 0 { WARY_LEFT_PENALTY } else { LEFT_PENALTY };
        let left =
            if cosine < 0.0 { 1.0 - 0.5 * cosine } else { (1.0 + useful * (useful - 2.0 * cosine)).abs().sqrt() };
        1.0 - left
            - if angle < 0.0 { left_penalty } else { 0.0 }
            - CHANGE_PENALTY * (angle - self.motion.plan.turn).abs()
    }

    /// About how far the walker can go that way, if a wall or a closed tile is nearer than `length`.
    fn distance_to_wall(&self, way: Vector, length: f32) -> Option<f32> {
        let (radius, at) = (self.me.radius, self.me.at);
        let (spacing, margin) = if radius > 0.5 { (radius.max(1.0) / 2.0, radius) } else { (0.4, 0.1) };
        let mut samples = (0..(length / spacing) as u32).map(|count| count as f32 * spacing);
        let (terrain, ahead) = (self.scene.terrain, |length: f32| at.plus((way * length).into()));
        let Some(closed) = self.mover.closed_tiles(terrain, at) else {
            return samples.find(|free| terrain.blocked(ahead(free + spacing + margin)));
        };
        // A wide body may overhang closed tiles.
        let is_closed = |free: f32| closed.contains(ahead(free + spacing + margin.min(0.5)).tile());
        samples.find(|&free| terrain.blocked(ahead(free + spacing + margin)) || is_closed(free))
    }
}

/// `clear` is the squared distance to a body at `offset`, less the squared distance at which the walker meets it. In a
/// function of its own, and without branches, the loop is compiled to SIMD instructions.
#[inline(never)]
fn shorten_all(lengths: &mut [f32; HEADINGS], fan: &Fan, offset: Vector, velocity: Vector, clear: f32) {
    for (index, length) in lengths.iter_mut().enumerate() {
        let (x, y) = (fan.cosines[index] - velocity.x, fan.sines[index] - velocity.y);
        let closing = x * offset.x + y * offset.y;
        let discriminant = closing * closing - (x * x + y * y) * clear;
        let impact = clear / (closing + discriminant.abs().sqrt());
        let meets = u32::from((closing > 0.0) & (discriminant > 0.0) & (impact < *length)).wrapping_neg();
        *length = f32::from_bits(impact.to_bits() & meets | length.to_bits() & !meets);
    }
}

/// The first of the greatest scores. It has no branch for the CPU to guess wrong.
#[inline(always)]
fn place_of_greatest(scores: &[f32; HEADINGS]) -> usize {
    let ([a, b, c], _) = scores.as_chunks() else { return 0 };
    let [a, b, c] = [Floats::new(*a), Floats::new(*b), Floats::new(*c)];
    let greatest = all(a.at_least(b).at_least(c).greatest());
    let places =
        a.equals(greatest).bits() | b.equals(greatest).bits() << LANES | c.equals(greatest).bits() << (2 * LANES);
    (places.trailing_zeros() as usize) % 32 % HEADINGS
}
