//! The bodies that are walking.
//!
//! - `walk` moves a body along a route. That is all that a **plain** walk, to one exact point, needs.
//! - `guided` is every other walk. It has an aim, which changes its route as it goes: `follow` with its `ring` of places
//!   and its `queue`, `flee` or `waypoints`. If its body avoids others, `steering` takes the place of striding.
//! - `tick` has the passes that move the walks on.

mod flee;
mod follow;
mod guided;
mod queue;
mod ring;
mod steering;
mod tick;
mod walk;
mod waypoints;

use greenroom_kernel::{ActorId, Ticket};
use serde::{Deserialize, Deserializer, Serialize, de};

pub use self::flee::Flee;
pub use self::follow::{FOLLOW_WITHIN_MAX, Follow, FollowOptions};
pub use self::guided::Aim;
use self::guided::GuidedWalk;
use self::tick::WalkResults;
use self::walk::Walk;
pub use self::waypoints::{WAYPOINTS_MAX, Waypoints};
use crate::dense_map::DenseActorMap;
use crate::path::Route;
use crate::point::Point;
use crate::surroundings::Surroundings;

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
    /// See [`Moves::stopped`](crate::Moves::stopped).
    stopped: Vec<ActorId>,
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

enum NewWalk {
    Plain(Walk),
    Guided(GuidedWalk),
}

impl Walks {
    /// Begins a plain walk to the end of the route.
    pub fn start(&mut self, actor: ActorId, ticket: Ticket, from: Point, route: Route, speed: f64) {
        let aim = Aim::Point(route.goal().into());
        self.begin(actor, Order { ticket, from, route, speed, aim, is_steered: false });
    }

    /// Replaces any walk of that actor.
    pub fn begin(&mut self, actor: ActorId, order: Order) {
        self.stop(actor);
        match self.prepare(actor, order) {
            NewWalk::Plain(walk) => self.plain.insert(actor, walk),
            NewWalk::Guided(walk) => self.guided.insert(actor, walk),
        }
    }

    /// Replaces any walks of those actors. The orders are sorted by actor, and no actor has two.
    pub fn begin_all(&mut self, orders: Vec<(ActorId, Order)>, threads: usize) {
        let (mut plain, mut guided) = (Vec::new(), Vec::new());
        for (actor, order) in orders {
            match self.prepare(actor, order) {
                NewWalk::Plain(walk) => {
                    self.bytes -= self.guided.take(actor).map_or(0, |earlier| earlier.bytes());
                    plain.push((actor, walk));
                }
                NewWalk::Guided(walk) => {
                    self.bytes -= self.plain.take(actor).map_or(0, |earlier| earlier.bytes());
                    guided.push((actor, walk));
                }
            }
        }
        if !plain.is_empty() {
            self.bytes -= self.plain.insert_all(plain, threads).iter().map(Walk::bytes).sum::<usize>();
        }
        if !guided.is_empty() {
            self.bytes -= self.guided.insert_all(guided, threads).iter().map(GuidedWalk::bytes).sum::<usize>();
        }
    }

    /// Makes the walk and counts its bytes. The caller must insert it.
    #[inline]
    fn prepare(&mut self, actor: ActorId, Order { ticket, from, route, speed, aim, is_steered }: Order) -> NewWalk {
        let arrival = self.arrival(actor).filter(|arrival| arrival.at == from);
        let walk = Walk::new(ticket, from, route, speed, arrival.map_or(0.0, |arrival| arrival.spare_seconds));
        if is_steered || !matches!(aim, Aim::Point(goal) if goal.within == 0.0 && !goal.nearest) {
            let mut walk = GuidedWalk::new(walk, aim);
            walk.set_steered(is_steered);
            self.bytes += walk.bytes();
            return NewWalk::Guided(walk);
        }
        if walk.route.checked_on != self.all_checked_on {
            self.all_checked_on = None;
        }
        self.bytes += walk.bytes();
        NewWalk::Plain(walk)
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
        let is_gliding = self.take(actor).is_some_and(|guided| guided.pause(self.passes).passes > 0);
        self.stopped.extend(is_gliding.then_some(actor));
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
        self.is_empty() && self.arrivals.is_empty() && self.stopped.is_empty()
    }

    /// Whether [`Self::settle`] may have anything to do.
    pub fn has_guided(&self) -> bool {
        self.guided.len() > 0
    }

    /// What the walks and their routes count for in the world's memory.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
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
    #[serde(default)] Vec<ActorId>,
);

impl<'de> Deserialize<'de> for Walks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let SavedWalks(plain, next_review, guided, next_served, arrivals, passes, stopped) =
            SavedWalks::deserialize(deserializer)?;
        let is_sound = guided.iter().all(|(actor, guided)| guided.is_sound() && plain.get(actor).is_none())
            && passes < u64::MAX / 2
            && arrivals.iter().all(|arrival| arrival.spare_seconds >= 0.0);
        if !is_sound {
            return Err(de::Error::custom("a walk is out of range, or a body has two"));
        }
        let sizes = plain.iter().map(|(_, walk)| walk.bytes()).chain(guided.iter().map(|(_, guided)| guided.bytes()));
        let bytes = sizes.sum();
        Ok(Self { plain, next_review, guided, next_served, arrivals, passes, stopped, bytes, ..Self::default() })
    }
}
