//! Bodies that are pushed about, seen from above: there is no gravity, and nothing rotates.
//!
//! Nothing of rapier outlives a tick. [`PhysicsWorld`] is plain data, and each step builds small islands from the bodies
//! that may collide and the walls near them. So a save is exact, and a body with nothing near never reaches rapier.

mod active_body;
mod body;
mod broad_phase;
mod island;
mod motion;
mod neighbours;
mod pieces;
mod spec;
mod walls;

use std::collections::BTreeSet;

use greenroom_kernel::ActorId;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use self::active_body::ActiveBody;
use self::body::Body;
pub use self::body::{Push, SPEED_MAX};
use self::broad_phase::ActiveBodies;
pub use self::spec::{BodySpec, RADIUS_MAX};
use crate::dense_map::DenseActorMap;
use crate::moves::Moves;
use crate::point::Point;
use crate::space::SpatialIndex;
use crate::terrain::Terrain;

/// A contact begins when the gap is this small, in tiles.
const TOUCHING_GAP: f64 = 0.01;
/// A contact lasts until a tick ends with a wider gap, so that trembling does not begin it anew.
const PARTING_GAP: f64 = 0.05;

/// A body is large if it reaches further than this from its centre.
pub(crate) const LARGE_RADIUS: f64 = 2.0;

/// Two bodies, the lower id first, or a body and the walls.
type Pair = (ActorId, Option<ActorId>);

fn pair(one: ActorId, other: ActorId) -> Pair {
    (one.min(other), Some(one.max(other)))
}

/// The bodies whose spec is not the default, and the contacts that are going on. Their places are in [`SpatialIndex`].
#[derive(Clone, Default)]
pub struct PhysicsWorld {
    bodies: DenseActorMap<Body>,
    dynamic_count: usize,
    /// Those of `bodies` that are large.
    large: BTreeSet<ActorId>,
    /// Sorted, and empty if no body is dynamic.
    touching: Vec<Pair>,
    /// The bodies removed since the last physics step. Their pairs in `touching` do not count.
    removed: BTreeSet<ActorId>,
}

impl PhysicsWorld {
    /// A body that stays dynamic keeps its motion. A spec that fails [`BodySpec::check`] changes nothing.
    pub fn describe(&mut self, actor: ActorId, spec: BodySpec) {
        if spec.check().is_ok() {
            let kept = self.bodies.get(actor).filter(|_| spec.dynamic).copied();
            let mut body = kept.unwrap_or(Body::new(spec));
            body.spec = spec;
            self.replace(actor, (spec != BodySpec::default()).then_some(body));
        }
    }

    pub fn remove(&mut self, actor: ActorId) {
        if !self.touching.is_empty() {
            self.removed.insert(actor);
        }
        self.replace(actor, None);
    }

    /// Does nothing to a body that is not dynamic. The speed is capped at [`SPEED_MAX`].
    pub fn push(&mut self, actor: ActorId, push: Push) {
        if let Some(body) = self.bodies.get_mut(actor).filter(|body| body.spec.dynamic) {
            body.push(push);
        }
    }

    /// In tiles a second. Zero unless the body is dynamic.
    pub fn velocity(&self, actor: ActorId) -> Point {
        self.bodies.get(actor).map_or(Point::ZERO, |body| body.velocity)
    }

    /// Whether the body has no velocity or force, and is not frozen.
    pub(crate) fn is_idle(&self, actor: ActorId) -> bool {
        let is_idle = |body: &Body| body.velocity == Point::ZERO && body.force == Point::ZERO && !body.is_frozen;
        self.bodies.get(actor).is_none_or(is_idle)
    }

    pub fn spec(&self, actor: ActorId) -> BodySpec {
        self.bodies.get(actor).map_or_else(BodySpec::default, |body| body.spec)
    }

    /// The bodies that reach further than [`LARGE_RADIUS`].
    pub(crate) fn large_bodies(&self) -> impl Iterator<Item = ActorId> {
        self.large.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.bodies.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn dynamic_count(&self) -> usize {
        self.dynamic_count
    }

    /// One tick, from the places in `space`. `moves` has this tick's walkers.
    ///
    /// Walkers and bodies that are not dynamic push, and are never pushed. A dynamic body loses its velocity while it
    /// walks, and while its centre is in a wall, where only a teleport or a door can put it.
    ///
    /// Adds the dynamic bodies that moved to `moves`, and appends the contacts that began to `contacts`, sorted. A
    /// contact is a dynamic body and what it touched, which is `None` for any wall or the map's edge.
    pub fn step(
        &mut self,
        terrain: &Terrain,
        space: &SpatialIndex,
        seconds: f64,
        moves: &mut Moves,
        contacts: &mut Vec<(ActorId, Option<ActorId>)>,
    ) {
        if self.dynamic_count == 0 || !seconds.is_normal() || seconds < 0.0 {
            return;
        }
        let mut active = ActiveBodies::gather(&self.bodies, terrain, space, moves, seconds);
        let struck = motion::advance(&mut active, terrain);
        // Bodies in one island can meet although neither picked the other.
        struck.iter().filter_map(|&(one, other)| Some((one, other?))).for_each(|(one, other)| active.link(one, other));
        let (before, mut touching) = (self.pairs(), Vec::new());
        let mut tracker = ContactTracker {
            before: PairCursor::new(&before),
            struck: PairCursor::new(&struck),
            touching: &mut touching,
            began: contacts,
        };
        let mut dynamic = active.dynamic.iter().peekable();
        moves.ends.reserve(active.dynamic.len());
        for (actor, body) in self.bodies.iter_mut_from(ActorId(0)) {
            let Some(&(_, place)) = dynamic.next_if(|&&(next, _)| next == actor) else { continue };
            let piece = &active.pieces[place];
            body.velocity = match piece.is_free {
                true => body.free_motion(seconds, active.speed_max).outcome(piece.velocity),
                false => Point::ZERO,
            };
            if piece.is_free && piece.trail.iter().any(|&at| at != piece.start) {
                moves.corners.extend(piece.trail[..piece.trail.len() - 1].iter().map(|&at| (actor, at)));
                moves.ends.push((actor, piece.end()));
            }
            tracker.update(actor, piece, &active, terrain);
        }
        moves.sort();
        touching.sort_unstable();
        self.touching = touching;
        self.removed.clear();
    }

    fn pairs(&self) -> Vec<Pair> {
        let is_present = |actor: &ActorId| !self.removed.contains(actor);
        self.touching.iter().filter(|(one, other)| is_present(one) && other.iter().all(is_present)).copied().collect()
    }

    fn replace(&mut self, actor: ActorId, new: Option<Body>) {
        let old = self.bodies.take(actor);
        new.into_iter().for_each(|body| self.bodies.insert(actor, body));
        if new.as_ref().is_some_and(is_large) {
            self.large.insert(actor);
        } else {
            self.large.remove(&actor);
        }
        let count = |body: Option<Body>| usize::from(body.is_some_and(|body| body.spec.dynamic));
        self.dynamic_count = self.dynamic_count + count(new) - count(old);
        if self.dynamic_count == 0 {
            self.touching.clear();
            self.removed.clear();
        }
    }
}

/// Finds the contacts that begin and that go on, for dynamic bodies that come in the order of their ids.
struct ContactTracker<'a> {
    before: PairCursor<'a>,
    struck: PairCursor<'a>,
    touching: &'a mut Vec<Pair>,
    began: &'a mut Vec<Pair>,
}

impl ContactTracker<'_> {
    fn update(&mut self, actor: ActorId, piece: &ActiveBody, active: &ActiveBodies, terrain: &Terrain) {
        let mut note = |other: Option<ActorId>, meets: &dyn Fn() -> bool, stays: &dyn Fn() -> bool| {
            let pair = other.map_or((actor, None), |other| pair(actor, other));
            let is_old = self.before.contains(pair, actor);
            let is_new = !is_old && (self.struck.contains(pair, actor) || meets());
            self.began.extend(is_new.then_some((actor, other)));
            self.touching.extend(((is_old || is_new) && stays()).then_some(pair));
        };
        let ends_by_a_wall = |gap| walls::is_within(terrain, piece.outline, piece.end(), gap);
        note(None, &|| ends_by_a_wall(TOUCHING_GAP), &|| ends_by_a_wall(PARTING_GAP));
        for &neighbour in &piece.neighbours {
            let other = &active.pieces[&neighbour];
            if actor < neighbour || !other.material.dynamic {
                note(Some(neighbour), &|| piece.meets(other), &|| piece.gap_at_end(other) <= PARTING_GAP);
            }
        }
    }
}

/// Searches a sorted list of pairs on behalf of bodies that come in the order of their ids.
struct PairCursor<'a> {
    pairs: &'a [Pair],
    /// The pairs before this begin with earlier bodies.
    next: usize,
}

impl<'a> PairCursor<'a> {
    fn new(pairs: &'a [Pair]) -> Self {
        Self { pairs, next: 0 }
    }

    /// Most bodies are in no pair, and learn that without a search.
    fn contains(&mut self, pair: Pair, asker: ActorId) -> bool {
        self.next += self.pairs[self.next..].iter().take_while(|(first, _)| *first < asker).count();
        let begins_a_pair = self.pairs.get(self.next).is_some_and(|(first, _)| *first == asker);
        (begins_a_pair || pair.0 != asker) && self.pairs.binary_search(&pair).is_ok()
    }
}

fn is_large(body: &Body) -> bool {
    body.spec.outline().extent() > LARGE_RADIUS
}

impl Serialize for PhysicsWorld {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.bodies.iter().collect::<Vec<_>>(), self.pairs()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PhysicsWorld {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (bodies, touching) = <(Vec<(ActorId, Body)>, Vec<Pair>)>::deserialize(deserializer)?;
        let dynamic_count = bodies.iter().filter(|(_, body)| body.spec.dynamic).count();
        let is_sound = bodies.is_sorted_by(|one, next| one.0 < next.0)
            && bodies.iter().all(|(_, body)| body.is_sound() && body.spec != BodySpec::default())
            && touching.is_sorted_by(|one, next| one < next)
            && (dynamic_count > 0 || touching.is_empty());
        if !is_sound {
            return Err(de::Error::custom("a physical body or contact is out of order or out of range"));
        }
        let large = bodies.iter().filter(|(_, body)| is_large(body)).map(|&(actor, _)| actor).collect();
        let mut all = DenseActorMap::default();
        bodies.into_iter().for_each(|(actor, body)| all.insert(actor, body));
        Ok(Self { bodies: all, dynamic_count, large, touching, removed: BTreeSet::new() })
    }
}
