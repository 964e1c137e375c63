//! Making way for a walker that cannot get past.
//!
//! A wide body can fill a passage, and a standing body can be caught between a walker and a wall. So a walker that is
//! stuck **demands** the way. The bodies in its way that stand, or have a lower priority, **retreat**: each searches
//! the map for the nearest **refuge** off the walker's path, and goes there. A retreating body takes on the walker's
//! priority as its **rank**, and becomes the `driver` of the bodies in its own way.
//!
//! A walker that has no refuge, as in a dead end, is **cornered**. It takes the right of way, and demands the way in turn.
//! A standing body that is cornered drives its driver back instead, and **breaks out** along that body's way.
//!
//! When all that gets a body nowhere, its last resort is a `withdrawal`.

mod driver;
mod withdrawal;

use serde::{Deserialize, Serialize};

use self::driver::Driver;
use self::withdrawal::growth;
use super::company::Company;
use super::contacts::{Contacts, NEAREST, TOUCHING};
use super::figure::{Manner, Role};
use super::lanes::{Lanewise, Mask, all};
use super::limits::{Limit, Limits, nearest_within};
use super::moving::{ROOM_TO_RETREAT, SQUEEZED};
use super::scene::Scratch;
use super::step::Step;
use super::vector::Vector;
use crate::path::{Bar, Escape, Pursuit};
use crate::point::Point;

/// A body with a greater radius does not fit in a tile. The margin allows for rounding.
pub(super) const WIDE_RADIUS: f32 = 0.5001;
/// A demand lasts so many seconds after a body last barred the walker's way.
const DEMAND_SECONDS: f32 = 3.0;
/// When nobody drives it back any more, a body goes on towards its refuge for at most so many seconds. The retreat then
/// ends with a **cooldown**, in which the body stands.
const COASTING_SECONDS: f32 = 1.0;
const COOLDOWN_SECONDS: f32 = 0.7;
/// A body that is driven back searches for a refuge this often, in seconds.
const SEARCH_SECONDS: f32 = 0.5;
/// The urgency of a demand. Almost so many bodies in a row can retreat.
const URGENCY_MAX: u8 = 64;
/// A walker in a plug has this urgency, which drives nobody back. It only counts its idle time.
const PLUG_URGENCY: u8 = 1;
/// A body with no more urgency than this only asks for a little room, even in a passage.
const LOW_URGENCY: u8 = 4;
/// A body that makes room backs off to this distance from a retreating body, as a share of their radii.
const MAKING_ROOM: f32 = 1.25;
/// The way to a refuge keeps this far from other bodies if it can, as a share of the two radii. It may always lead so
/// many tiles nearer to a body than the agent is, since it runs through the centres of tiles.
const BERTH: f32 = 0.75;
const BERTH_SLACK: f32 = 0.3;
/// The way keeps clear of the driver, but may lead so many tiles too near, to allow for rounding.
const DRIVER_SLACK: f32 = 0.01;
/// A retreat is held up once the body has been idle for so many seconds.
const HELD_UP_SECONDS: f32 = 1.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Retreat {
    /// Above 0 while the agent drives back the bodies in its way. A retreating body has one less than its driver, which
    /// keeps bodies from driving each other for ever.
    pub urgency: u8,
    /// Whether the agent retreats. Otherwise, if it has any urgency, it demands the way or is in a plug.
    pub is_on: bool,
    is_withdrawal: bool,
    /// For how many more steps the demand or the retreat lasts, and in how many steps the next search is due.
    steps_left: u16,
    search_steps: u16,
    /// The priority of the walker that it makes way for.
    pub rank: f32,
    /// What is left of the leg that it retreats along.
    leg: Vector,
    /// The agent has been **idle** for so many seconds: it has stayed near this place, although it has urgency.
    idle_seconds: f32,
    idle_at: Point,
}

impl Retreat {
    /// Whether the agent retreats, demands the way or is in a plug.
    #[inline(always)]
    pub fn is_any(&self) -> bool {
        self.is_on | (self.urgency > 0)
    }

    /// A walker that demands the way keeps to its route, since the others must know which way to leave free.
    #[inline(always)]
    pub fn is_demand(&self) -> bool {
        !self.is_on & (self.urgency == URGENCY_MAX)
    }

    /// Whether the agent is getting on towards a refuge.
    #[inline(always)]
    pub fn is_under_way(&self) -> bool {
        self.is_on && self.urgency > 0 && !self.is_withdrawal && self.idle_seconds < HELD_UP_SECONDS
    }

    pub fn is_sound(&self) -> bool {
        [self.rank, self.leg.length(), self.idle_seconds].iter().all(|value| value.is_finite())
            && self.idle_at.is_valid()
            && self.urgency <= URGENCY_MAX
    }
}

impl Step<'_> {
    /// Begins, continues or ends a retreat or a demand. Returns where the step ends, if the agent retreats.
    #[cold]
    pub fn retreat(&mut self, last_step: Vector, company: &Company, scratch: &mut Scratch) -> Option<Point> {
        if self.wish.is_none() && self.agent.will_walk_on() && !self.agent.motion.retreat.is_on {
            // It is no standing body.
            return None;
        }
        let Scratch { contacts, limits, walls, woken, roused, .. } = scratch;
        let must_get_free = self.is_in_wall || contacts.tangles > 0 || self.agent.motion.scattering > 0;
        let retreat = if must_get_free {
            self.shove()
        } else {
            let retreat = self.next_retreat(company, contacts, walls);
            self.withdraw_if_idle(retreat, contacts, limits, walls)
        };
        self.agent.motion.retreat = retreat;
        for group in contacts.groups.iter().filter(|_| retreat.urgency > 0) {
            let touches = group.is_within(TOUCHING);
            let wakes = touches & (group.is(Role::Sleeper) | group.is_dynamic_at_rest());
            woken.extend(group.figures_of(wakes).map(|figure| (figure, 0.0)));
            roused.extend(group.figures_of(touches & group.has(Manner::IS_WAITING) & Mask::all(retreat.is_on)));
        }
        if retreat.is_demand() {
            self.agent.motion.right_of_way.prolong(self.seconds);
        }
        if !retreat.is_on || must_get_free {
            return None;
        }
        self.set_steps(1);
        let (at, wanted, motion) = (self.me.at, retreat.leg.at_most(self.stride), &mut self.agent.motion);
        (motion.heading, motion.hindrance) = (wanted.unit(), self.heading.direction * -self.agent.speed);
        (motion.next_look, motion.is_crowded_out) = (0.0, false);
        let end = self.finish(self.retreating_step(wanted, &retreat, contacts, limits, walls), walls, contacts);
        // It stands for a step before it turns back, so that it never shakes.
        let end = if Vector::between(at, end).dot(last_step) < 0.0 { at } else { end };
        self.agent.motion.retreat.leg = retreat.leg - Vector::between(at, end);
        Some(end)
    }

    fn next_retreat(&mut self, company: &Company, contacts: &Contacts, walls: &mut Vec<Limit>) -> Retreat {
        let (last, aging, cooldown) = (self.agent.motion.retreat, self.scene.aging, self.steps_in(COOLDOWN_SECONDS));
        let (search_steps, is_leg_done) = (last.search_steps.saturating_sub(1), last.leg.length() < 0.01 * self.stride);
        if let Some(driver) = self.find_driver(company, contacts, walls) {
            let (urgency, rank) = (driver.urgency - 1, driver.rank + aging);
            let steps_left = cooldown.saturating_add(self.steps_in(COASTING_SECONDS));
            let driven = Retreat { urgency, is_on: true, steps_left, search_steps, rank, ..last };
            if search_steps > 0 && !is_leg_done {
                return driven;
            }
            let search_steps = self.steps_in(SEARCH_SECONDS * self.slowness);
            let (leg, is_cornered) = self.find_leg(driver, contacts, walls);
            let is_held_up = last.idle_seconds > HELD_UP_SECONDS;
            if (is_cornered || is_held_up && driver.urgency == URGENCY_MAX)
                && let Some(breakout) = self.break_out(driver, driven, contacts)
            {
                self.agent.motion.retreat.idle_seconds = 0.0;
                return breakout;
            }
            if is_cornered && self.must_get_through(company) && self.heading.direction.dot(driver.offset) < 0.0 {
                let motion = &mut self.agent.motion;
                motion.right_of_way.outrank(rank, &mut motion.progress);
                return Retreat {
                    urgency: URGENCY_MAX,
                    steps_left: self.steps_in(DEMAND_SECONDS),
                    ..Retreat::default()
                };
            }
            // A body that cannot get on along its leg may be wedged beside its driver, so it backs away first.
            let leg = if is_held_up { driver.offset } else { leg };
            Retreat { is_withdrawal: false, search_steps, leg, ..driven }
        } else if last.is_on && last.steps_left > cooldown && !is_leg_done {
            // Its urgency fades, or two bodies could go on driving each other long after the walker has gone.
            let urgency = last.urgency - u8::from(last.urgency > LOW_URGENCY && !last.is_withdrawal);
            Retreat { urgency, steps_left: last.steps_left - 1, search_steps, rank: last.rank + aging, ..last }
        } else if last.is_on && last.steps_left > 1 {
            Retreat { is_on: true, steps_left: cooldown.min(last.steps_left - 1), ..Retreat::default() }
        } else {
            let steps_left = match self.must_get_through(company) {
                true if self.is_barred(contacts, walls) => self.steps_in(DEMAND_SECONDS),
                true => last.steps_left.saturating_sub(self.span.steps.into()),
                false => 0,
            };
            let urgency = if steps_left > 0 { URGENCY_MAX } else { PLUG_URGENCY * u8::from(self.is_plugged(company)) };
            Retreat { urgency, steps_left, ..Retreat::default() }
        }
    }

    fn steps_in(&self, seconds: f32) -> u16 {
        (seconds / self.scene.seconds).ceil() as u16
    }

    /// The first leg of the way to a refuge, and whether the body is cornered. Without a refuge it backs away as far as
    /// the walls let it. In the open, a body that is driven by a retreating body only makes room.
    fn find_leg(&self, driver: Driver, contacts: &Contacts, walls: &mut Vec<Limit>) -> (Vector, bool) {
        let Driver { offset, heading, radii, urgency, rank, .. } = driver;
        if urgency <= LOW_URGENCY || urgency < URGENCY_MAX && !self.has_wall_within(radii / 2.0, walls) {
            return (offset.unit() * (MAKING_ROOM * radii - offset.length()), false);
        }
        // The search tries the middle of each block of tiles. The body can keep this far to one side of the middle.
        let radius = self.me.radius;
        let slack =
            if radius > WIDE_RADIUS { (2.0 * radius).ceil() / 2.0 - radius + DRIVER_SLACK } else { BERTH_SLACK };
        let berth = (SQUEEZED * radii).min(offset.length()) - slack;
        // The nearest refuge can be a niche in which the body is in the way again once its driver turns a corner. So
        // the longer a jam lasts, the further off the path a standing body may draw its refuge.
        let factor = if self.wish.is_none() { 1.0 + growth(rank, &mut self.draws(rank)) } else { 1.0 };
        let away = (offset.unit() + heading).unit().into();
        let search = |berth| self.find_escape(driver, Bar::BehindBody { away, berth }, TOUCHING * factor, contacts);
        // If the only way leads close by the driver, the body tries that way, since the driver may yield a little.
        let escape = Some(search(berth.into())).filter(|escape| !escape.is_cornered).unwrap_or_else(|| search(0.0));
        (escape.end.map_or(offset, |end| Vector::between(self.me.at, end)), escape.is_cornered)
    }

    /// `clearance` is how far a refuge lies from the driver's path, as a share of the two radii.
    fn find_escape(
        &self,
        Driver { figure, offset, heading, radii, rank, .. }: Driver,
        bar: Bar,
        clearance: f32,
        contacts: &Contacts,
    ) -> Escape {
        let (at, mut bystanders) = (self.me.at, Vec::new());
        for group in &contacts.groups {
            for lane in group.is_within(TOUCHING).lanes().filter(|&lane| group.figures[lane] != figure) {
                let berth = (BERTH * group.radii.lane(lane)).min(group.distance.lane(lane) - BERTH_SLACK);
                bystanders.push((self.scene.tracks[group.figures[lane] as usize].at, f64::from(berth)));
            }
        }
        let pursuit = Pursuit {
            at: at.minus(offset.into()),
            heading: heading.into(),
            bar,
            depth: f64::from(2.0 * radii + 2.0),
            least_clearance: f64::from(radii * SQUEEZED),
            clearance: f64::from(radii * clearance),
            bystanders,
        };
        self.agent.spec.mover.way_to_refuge(self.scene.terrain, at, &pursuit, self.draws(rank).up_to(3) as usize)
    }

    /// The nearest step to `wanted` that walls and bodies allow. It leaves the limits of the walls in `walls`.
    ///
    /// An agent leaves room to the bodies that it drives back, or they would be pinned in the corner of a bend. In a
    /// withdrawal it squeezes harder than in any other move, so that it can undo the moves that have wedged it.
    fn retreating_step(
        &self,
        wanted: Vector,
        retreat: &Retreat,
        contacts: &Contacts,
        limits: &mut Vec<Limits>,
        walls: &mut Vec<Limit>,
    ) -> Vector {
        self.find_walls(wanted, walls);
        self.set_firm_limits(walls, contacts, |_| Mask::all(true), limits);
        for group in &contacts.groups {
            let is_driven = group.has(Manner::IS_RETREATING) & group.urgency().below(all(retreat.urgency.into()));
            let usual = is_driven.pick(all(ROOM_TO_RETREAT), all(SQUEEZED));
            let room = self.room(group, if retreat.is_withdrawal { all(NEAREST) } else { usual });
            limits.push(Limits { normal: group.normal, distance: self.ignores(group).pick(all(f32::MAX), room) });
        }
        nearest_within(limits, wanted)
    }
}
