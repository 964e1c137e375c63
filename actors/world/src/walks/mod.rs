//! The bodies that are walking.
//!
//! - `walk` moves a body along a route. That is all that a **plain** walk, to one exact point, needs.
//! - `guided` is every other walk. It has an aim, which changes its route as it goes: `follow` with its `ring` of places
//!   and its `queue`, `flee` or `waypoints`. If its body avoids others, `steering` takes the place of striding.
//!
//! A tick moves all walks in parallel, with a bounded amount of work for each. Searches are made afterwards, in turn,
//! for as many of the walks that ask as the tick's share of work allows.

mod flee;
mod follow;
mod guided;
mod queue;
mod ring;
mod steering;
mod walk;
mod waypoints;

use greenroom_kernel::{ActorId, Ticket};
use serde::{Deserialize, Deserializer, Serialize, de};

pub use self::flee::Flee;
pub use self::follow::{FOLLOW_WITHIN_MAX, Follow, FollowOptions};
pub use self::guided::Aim;
use self::guided::{GuidedWalk, Request};
use self::ring::{Claim, Rings};
use self::walk::Walk;
pub use self::waypoints::{WAYPOINTS_MAX, Waypoints};
use crate::dense_map::DenseActorMap;
use crate::moves::Moves;
use crate::parallel::parts_for;
use crate::path::{PathFinder, Route};
use crate::point::Point;
use crate::space::SpatialIndex;
use crate::terrain::Terrain;

/// Once a tick has spent this much on checking and mending routes, it begins on no other. Plain walks, guided walks
/// and the places of followers each have such a share.
const REVIEW_STEPS_PER_TICK: u64 = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WalkEnd {
    Arrived,
    Unreachable,
    /// The body that it followed is gone, or too far away.
    Lost,
}

pub type EndedWalk = (ActorId, Ticket, WalkEnd);

/// A walk that has arrived in the last tick. The actor's next walk takes over from it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Arrival {
    actor: ActorId,
    pub ticket: Ticket,
    at: Point,
    /// With which the body came in, in tiles a second.
    pub velocity: Point,
    /// How much of the tick was left over.
    spare_seconds: f64,
}

/// A walk that is about to begin.
#[derive(Debug)]
pub struct Order {
    pub ticket: Ticket,
    pub from: Point,
    pub route: Route,
    /// In tiles a second.
    pub speed: f64,
    pub aim: Aim,
    /// Whether the walk only says how it wishes to move, and leaves moving the body to the crowd.
    pub is_steered: bool,
}

/// What walks read in a tick.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub terrain: &'a Terrain,
    pub space: &'a SpatialIndex,
    /// The length of the tick.
    pub seconds: f64,
    pub threads: usize,
}

/// A walk as operators see it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Way {
    /// Where the body is, and the points that it has yet to walk to.
    pub points: Vec<Point>,
    pub follows: Option<ActorId>,
    pub flees: Option<ActorId>,
}

/// No walker ever moves into a blocked tile.
///
/// When the walls change, routes are reviewed in turn, as many in a tick as its share of work allows. Until its turn
/// a walker checks each stride, and stands still if that is blocked.
#[derive(Clone, Default, Serialize)]
pub struct Walks {
    plain: DenseActorMap<Walk>,
    /// Where the reviews of plain walks go on, if the last tick could not finish them.
    next_review: ActorId,
    guided: DenseActorMap<GuidedWalk>,
    /// The same for the requests of guided walks.
    next_served: ActorId,
    /// Sorted by actor.
    arrivals: Vec<Arrival>,
    /// How many passes over the guided walks there have been.
    passes: u64,
    /// The fingerprint of a terrain on which every plain walk's route is known to be open. It is only a cache.
    #[serde(skip)]
    all_checked_on: Option<u64>,
    /// The sum of the walks' bytes.
    #[serde(skip)]
    bytes: usize,
    /// Empty between ticks.
    #[serde(skip)]
    parts: Vec<WalkResults>,
}

/// The results of one thread's part of the walkers in a tick. It is aligned so that threads share no cache line.
#[derive(Clone, Default)]
#[repr(align(128))]
struct WalkResults {
    moves: Moves,
    ended: Vec<EndedWalk>,
    arrivals: Vec<Arrival>,
    requests: Vec<(ActorId, Request)>,
    claims: Vec<Claim>,
    /// How far it has read in the lists of halts and of glides.
    next_halt: usize,
    next_glide: usize,
    bytes_gained: usize,
    bytes_freed: usize,
}

impl Walks {
    /// Begins a plain walk to the end of the route.
    pub fn start(&mut self, actor: ActorId, ticket: Ticket, from: Point, route: Route, speed: f64) {
        let aim = Aim::Point(route.goal().into());
        self.begin(actor, Order { ticket, from, route, speed, aim, is_steered: false });
    }

    /// Replaces any walk of that actor.
    pub fn begin(&mut self, actor: ActorId, order: Order) {
        self.begin_all(vec![(actor, order)], 1);
    }

    /// Replaces any walks of those actors. The orders are sorted by actor, and no actor has two.
    pub fn begin_all(&mut self, orders: Vec<(ActorId, Order)>, threads: usize) {
        let (mut plain, mut guided) = (Vec::new(), Vec::new());
        for (actor, Order { ticket, from, route, speed, aim, is_steered }) in orders {
            let arrival = self.arrival(actor).filter(|arrival| arrival.at == from);
            let walk = Walk::new(ticket, from, route, speed, arrival.map_or(0.0, |arrival| arrival.spare_seconds));
            if is_steered || !matches!(aim, Aim::Point(goal) if goal.within == 0.0 && !goal.nearest) {
                let mut walk = GuidedWalk::new(walk, aim);
                walk.set_steered(is_steered);
                self.bytes += walk.bytes();
                self.bytes -= self.plain.take(actor).map_or(0, |earlier| earlier.bytes());
                guided.push((actor, walk));
            } else {
                if walk.route.checked_on != self.all_checked_on {
                    self.all_checked_on = None;
                }
                self.bytes += walk.bytes();
                self.bytes -= self.guided.take(actor).map_or(0, |earlier| earlier.bytes());
                plain.push((actor, walk));
            }
        }
        if !plain.is_empty() {
            self.bytes -= self.plain.insert_all(plain, threads).iter().map(Walk::bytes).sum::<usize>();
        }
        if !guided.is_empty() {
            self.bytes -= self.guided.insert_all(guided, threads).iter().map(GuidedWalk::bytes).sum::<usize>();
        }
    }

    /// Takes the actor's walk out. A plain walk comes as the guided walk that would do the same.
    fn take(&mut self, actor: ActorId) -> Option<GuidedWalk> {
        if let Some(walk) = self.plain.take(actor) {
            self.bytes -= walk.bytes();
            let goal = walk.route.goal().into();
            return Some(GuidedWalk::new(walk, Aim::Point(goal)));
        }
        self.guided.take(actor).inspect(|guided| self.bytes -= guided.bytes())
    }

    pub fn stop(&mut self, actor: ActorId) {
        self.take(actor);
    }

    /// Changes [`Order::is_steered`] for a walk that is under way.
    pub fn set_steered(&mut self, actor: ActorId, is_steered: bool) {
        if let Some(mut guided) = self.take(actor) {
            guided.set_steered(is_steered);
            self.bytes += guided.bytes();
            self.guided.insert(actor, guided);
        }
    }

    /// Who is walking, in the order of their ids.
    pub fn tickets(&self) -> Vec<(ActorId, Ticket)> {
        let all = self.plain.iter().chain(self.guided.iter().map(|(actor, guided)| (actor, &guided.walk)));
        let mut tickets: Vec<_> = all.map(|(actor, walk)| (actor, walk.ticket)).collect();
        tickets.sort_by_key(|&(actor, _)| actor);
        tickets
    }

    pub fn ticket_of(&self, actor: ActorId) -> Option<Ticket> {
        self.plain.get(actor).or_else(|| Some(&self.guided.get(actor)?.walk)).map(|walk| walk.ticket)
    }

    /// In tiles a second. `None` if the actor is not walking.
    pub fn velocity(&self, actor: ActorId) -> Option<Point> {
        self.plain.get(actor).map(Walk::velocity).or_else(|| Some(self.guided.get(actor)?.velocity))
    }

    /// `None` unless the actor's walk has arrived in the last tick.
    pub fn arrival(&self, actor: ActorId) -> Option<&Arrival> {
        self.arrivals.binary_search_by_key(&actor, |arrival| arrival.actor).ok().map(|place| &self.arrivals[place])
    }

    /// It has no points if the actor is not walking.
    pub fn way_of(&self, actor: ActorId) -> Way {
        let plain = self.plain.get(actor).map(|walk| walk.way_from(walk.position()));
        plain.or_else(|| self.guided.get(actor).map(|guided| guided.way(self.passes))).unwrap_or_default()
    }

    /// [`Self::way_of`] for each walker in a rectangle, in the order of their ids.
    pub fn ways_within(&self, [least, most]: [Point; 2]) -> impl Iterator<Item = (ActorId, Way)> {
        let is_inside = move |at: Point| (least.x..=most.x).contains(&at.x) && (least.y..=most.y).contains(&at.y);
        let plain = self.plain.iter().map(|(actor, walk)| (actor, walk.position()));
        let all = plain.chain(self.guided.iter().map(|(actor, guided)| (actor, guided.position())));
        let mut inside: Vec<_> = all.filter(|&(_, at)| is_inside(at)).map(|(actor, _)| actor).collect();
        inside.sort();
        inside.into_iter().map(|actor| (actor, self.way_of(actor)))
    }

    pub fn len(&self) -> usize {
        self.plain.len() + self.guided.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether [`Self::advance`] would change nothing.
    pub fn is_idle(&self) -> bool {
        self.is_empty() && self.arrivals.is_empty()
    }

    /// Whether [`Self::settle`] may have anything to do.
    pub fn has_guided(&self) -> bool {
        self.guided.len() > 0
    }

    /// What the walks and their routes count for in the world's memory.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// One tick. Adds to `moves`, which holds no other bodies yet, and appends finished walks to `ended`, in the order
    /// of actor ids.
    pub fn advance(
        &mut self,
        around: &Surroundings<'_>,
        finder: &mut PathFinder,
        moves: &mut Moves,
        ended: &mut Vec<EndedWalk>,
    ) {
        let first_ended = ended.len();
        self.arrivals.clear();
        if self.all_checked_on != Some(around.terrain.fingerprint()) {
            self.review(around.terrain, finder, ended);
        }
        self.advance_plain(around, moves, ended);
        if self.has_guided() {
            self.advance_guided(around, finder, moves, ended);
        }
        ended[first_ended..].sort_by_key(|&(actor, ..)| actor);
    }

    /// Ends the walks that have got where they wanted, now that all bodies have taken their new places. Appends those
    /// to `ended`, in the order of actor ids.
    pub fn settle(&mut self, around: &Surroundings<'_>, moves: &Moves, ended: &mut Vec<EndedWalk>) {
        if !self.has_guided() {
            return;
        }
        let parts = self.split(self.guided.len(), around.threads);
        self.parts.iter_mut().for_each(|results| (results.next_halt, results.next_glide) = (0, 0));
        let (pass, read_ahead) = (self.begin_pass(), GuidedWalk::reader(around.space));
        let skip = None::<fn(ActorId, &mut WalkResults)>;
        self.guided.retain_unpaused(&mut self.parts[..parts], read_ahead, skip, |actor, guided, results| {
            if guided.pause(pass) == 0 {
                let halt = read_on(&moves.halts, &mut results.next_halt, actor);
                if let Some(end) = guided.settle(actor, halt, around, results) {
                    results.ended.push((actor, guided.walk.ticket, end));
                    results.bytes_freed += guided.bytes();
                    return None;
                } else if let Some(ticks) = read_on(&moves.glides, &mut results.next_glide, actor) {
                    guided.begin_glide(pass + 1, ticks, around.seconds);
                }
            }
            Some(guided.pause(pass + 1))
        });
        for &actor in &moves.roused {
            self.guided.unpause(actor).into_iter().for_each(|guided| guided.end_wait(pass + 1, around.seconds));
        }
        self.gather(&mut Moves::default(), ended);
        self.arrivals.sort_by_key(|arrival| arrival.actor);
    }

    /// The number of the pass over the guided walks that begins.
    fn begin_pass(&mut self) -> u64 {
        self.passes += 1;
        self.passes - 1
    }

    /// Into how many of `self.parts` a pass over so many walks is split.
    fn split(&mut self, walks: usize, threads: usize) -> usize {
        let parts = parts_for(walks, threads);
        self.parts.resize_with(parts.max(self.parts.len()), WalkResults::default);
        parts
    }

    fn gather(&mut self, moves: &mut Moves, ended: &mut Vec<EndedWalk>) {
        for results in &mut self.parts {
            moves.append(&mut results.moves);
            ended.append(&mut results.ended);
            self.arrivals.append(&mut results.arrivals);
            self.bytes += std::mem::take(&mut results.bytes_gained);
            self.bytes -= std::mem::take(&mut results.bytes_freed);
        }
    }

    fn advance_plain(&mut self, around: &Surroundings<'_>, moves: &mut Moves, ended: &mut Vec<EndedWalk>) {
        let (&Surroundings { terrain, seconds, threads, .. }, walls) = (around, Some(around.terrain.fingerprint()));
        let parts = self.split(self.plain.len(), threads);
        // The first part writes straight into the caller's lists.
        std::mem::swap(moves, &mut self.parts[0].moves);
        self.plain.retain(
            &mut self.parts[..parts],
            #[inline(always)]
            |actor, walk, results| {
                let stride = walk.take_stride(seconds);
                if walk.route.checked_on != walls && !walk.may_stride(stride, terrain) {
                    return true;
                }
                let mut has_turned = walk.covered == 0.0;
                let (at, arrived) = walk.stride(stride, |corner| {
                    results.moves.corners.push((actor, corner));
                    results.bytes_freed += walk::WAYPOINT_BYTES;
                    has_turned = true;
                });
                results.moves.ends.push((actor, at));
                if has_turned {
                    results.moves.facings.extend(walk.facing().map(|facing| (actor, facing)));
                }
                if arrived {
                    results.ended.push((actor, walk.ticket, WalkEnd::Arrived));
                    results.arrivals.push(walk.arrival(actor, at, walk.velocity(), walk.spare_time(seconds)));
                    results.bytes_freed += walk.bytes();
                }
                !arrived
            },
        );
        std::mem::swap(moves, &mut self.parts[0].moves);
        self.gather(moves, ended);
    }

    fn review(&mut self, terrain: &Terrain, finder: &mut PathFinder, ended: &mut Vec<EndedWalk>) {
        let (walls, first_ended) = (Some(terrain.fingerprint()), ended.len());
        let first = std::mem::take(&mut self.next_review);
        let mut steps = 0;
        self.all_checked_on = walls;
        for (actor, walk) in self.plain.iter_mut_from(first).filter(|(_, walk)| walk.route.checked_on != walls) {
            if steps >= REVIEW_STEPS_PER_TICK {
                (self.next_review, self.all_checked_on) = (actor, None);
                break;
            }
            let at = walk.position();
            if walk.route.is_open(at, terrain, &mut steps) {
                walk.route.checked_on = walls;
            } else if let Ok(route) = finder.route(terrain, walk.route.mover(), at, walk.route.goal(), &mut steps) {
                self.bytes -= walk.bytes();
                walk.set_route(route);
                self.bytes += walk.bytes();
            } else {
                ended.push((actor, walk.ticket, WalkEnd::Unreachable));
            }
        }
        ended[first_ended..].iter().for_each(|&(actor, ..)| self.stop(actor));
    }

    fn advance_guided(
        &mut self,
        around: &Surroundings<'_>,
        finder: &mut PathFinder,
        moves: &mut Moves,
        ended: &mut Vec<EndedWalk>,
    ) {
        let (parts, is_mixed) = (self.split(self.guided.len(), around.threads), !moves.ends.is_empty());
        let (pass, read_ahead) = (self.begin_pass(), GuidedWalk::reader(around.space));
        let skip = |actor, results: &mut WalkResults| results.moves.steered.push((actor, false));
        std::mem::swap(moves, &mut self.parts[0].moves);
        self.guided.retain_unpaused(&mut self.parts[..parts], read_ahead, Some(skip), |actor, guided, results| {
            if guided.pause(pass) > 0 {
                skip(actor, results);
                return Some(guided.pause(pass + 1));
            }
            results.bytes_freed += guided.bytes();
            let end = guided.advance(actor, around, results);
            match end {
                Some(end) => results.ended.push((actor, guided.walk.ticket, end)),
                None => results.bytes_gained += guided.bytes(),
            }
            end.is_none().then_some(0)
        });
        std::mem::swap(moves, &mut self.parts[0].moves);
        self.gather(moves, ended);
        self.arrivals.sort_by_key(|arrival| arrival.actor);
        if is_mixed {
            moves.sort();
        }
        self.serve_requests(around, finder, ended);
    }

    /// Followers that do not queue come first, since each asks only once. The others are served nearest first.
    fn place_followers(&mut self, requests: &[(ActorId, Request)], around: &Surroundings<'_>) {
        let mut rings = Rings::new(requests.iter().filter_map(|(_, request)| request.target()));
        self.parts.iter_mut().flat_map(|results| results.claims.drain(..)).for_each(|claim| rings.add(claim));
        let precedence = |actor| self.guided.get(actor).and_then(GuidedWalk::precedence).unwrap_or(f64::NEG_INFINITY);
        let askers = requests.iter().filter(|(_, request)| request.target().is_some());
        let mut askers: Vec<_> = askers.map(|&(actor, request)| (precedence(actor), actor, request)).collect();
        askers.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut steps = 0;
        for (_, actor, request) in askers {
            if let Some(guided) = self.guided.get_mut(actor).filter(|_| steps < REVIEW_STEPS_PER_TICK) {
                guided.place(actor, request, around, &mut rings, &mut steps);
            }
        }
    }

    /// A walk that is not served asks again in the next tick, so requests need not be saved.
    fn serve_requests(&mut self, around: &Surroundings<'_>, finder: &mut PathFinder, ended: &mut Vec<EndedWalk>) {
        let mut requests: Vec<_> = self.parts.iter_mut().flat_map(|results| results.requests.drain(..)).collect();
        let first = std::mem::take(&mut self.next_served);
        let earlier = requests.partition_point(|&(actor, _)| actor < first);
        requests.rotate_left(earlier);
        self.place_followers(&requests, around);
        let mut steps = 0;
        for (actor, request) in requests {
            if steps >= REVIEW_STEPS_PER_TICK {
                self.next_served = actor;
                break;
            }
            let Some(guided) = self.guided.get_mut(actor) else { continue };
            self.bytes -= guided.bytes();
            let outcome = guided.serve(request, around.terrain, finder, &mut steps);
            self.bytes += guided.bytes();
            if outcome.is_err() {
                ended.push((actor, guided.walk.ticket, WalkEnd::Unreachable));
                self.stop(actor);
            }
        }
    }
}

/// The actor's entry in a list that is sorted by actor. `next` is how far earlier actors have read.
#[inline(always)]
fn read_on<T: Copy>(list: &[(ActorId, T)], next: &mut usize, actor: ActorId) -> Option<T> {
    *next += list[*next..].iter().take_while(|(other, _)| *other < actor).count();
    list.get(*next).filter(|(other, _)| *other == actor).map(|&(_, entry)| entry)
}

/// Formats before 3 have only the first two fields.
#[derive(Deserialize)]
struct SavedWalks(
    DenseActorMap<Walk>,
    ActorId,
    #[serde(default)] DenseActorMap<GuidedWalk>,
    #[serde(default)] ActorId,
    #[serde(default)] Vec<Arrival>,
    #[serde(default)] u64,
);

impl<'de> Deserialize<'de> for Walks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let SavedWalks(plain, next_review, guided, next_served, arrivals, passes) =
            SavedWalks::deserialize(deserializer)?;
        let is_sound = guided.iter().all(|(actor, guided)| guided.is_sound() && plain.get(actor).is_none())
            && passes < u64::MAX / 2
            && arrivals.iter().all(|arrival| arrival.spare_seconds >= 0.0);
        if !is_sound {
            return Err(de::Error::custom("a walk is out of range, or a body has two"));
        }
        let sizes = plain.iter().map(|(_, walk)| walk.bytes()).chain(guided.iter().map(|(_, guided)| guided.bytes()));
        let bytes = sizes.sum();
        Ok(Self { plain, next_review, guided, next_served, arrivals, passes, bytes, ..Self::default() })
    }
}
