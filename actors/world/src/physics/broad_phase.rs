//! The broad phase: finds the bodies that take part in one tick, and the pairs that may collide.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use greenroom_kernel::ActorId;

use super::PARTING_GAP;
use super::active_body::ActiveBody;
use super::body::{Body, SPEED_MAX};
use super::neighbours::NeighbourFinder;
use super::pieces::{Pieces, Place};
use super::spec::BodySpec;
use crate::dense_map::DenseActorMap;
use crate::moves::{Moves, corners_of};
use crate::point::Point;
use crate::space::SpatialIndex;
use crate::terrain::Terrain;

/// The most tiles that a dynamic body moves in one tick. At tick rates below 12.5, this lowers the speed limit.
const TRAVEL_MAX: f64 = 8.0;
/// Each body is tested against at most this many neighbours: the nearest.
const NEIGHBOURS_MAX: usize = 16;
/// Of two bodies, the one with the greater reach finds the other. But dynamic bodies look far enough to find any
/// with this reach, so that ordinary walkers need not look at all.
const ORDINARY_REACH: f64 = 1.0;
/// The bodies that so many searches have found are read ahead, in loops in which the cache misses overlap.
const SEARCH_BATCH: usize = 64;

pub(super) struct ActiveBodies {
    pub pieces: Pieces,
    /// The dynamic bodies that have a position, sorted.
    pub dynamic: Vec<(ActorId, Place)>,
    /// The bodies that have neighbours.
    linked: Vec<ActorId>,
    pub seconds: f64,
    pub speed_max: f64,
}

/// One body's look round for its neighbours.
#[derive(Clone, Copy)]
struct Search {
    seeker: ActorId,
    /// Where the body is, and where the part of its move that counts begins.
    at: Point,
    start: Point,
    reach: f64,
}

impl Search {
    fn of(seeker: ActorId, at: Point, piece: &ActiveBody) -> Self {
        Self { seeker, at, start: piece.start, reach: piece.reach() }
    }
}

/// Puts seekers that are near each other one after the other, so that they find the same cells in the CPU's cache. It
/// is a counting sort by squares, of which there are about as many as batches. Squares that are far apart may share a
/// count, which only costs time.
fn in_order_of_place(searches: Vec<Search>) -> Vec<Search> {
    let side = ((searches.len() / SEARCH_BATCH).isqrt() + 1).next_power_of_two();
    let square = |search: &Search| {
        let tile = search.at.tile();
        (tile.y >> 5) as usize % side * side + (tile.x >> 5) as usize % side
    };
    let mut starts = vec![0; side * side + 1];
    searches.iter().for_each(|search| starts[square(search) + 1] += 1);
    (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
    let mut sorted = searches.clone();
    for search in searches {
        let next = &mut starts[square(&search)];
        sorted[*next] = search;
        *next += 1;
    }
    sorted
}

impl ActiveBodies {
    pub fn gather(
        bodies: &DenseActorMap<Body>,
        terrain: &Terrain,
        space: &SpatialIndex,
        walked: &Moves,
        seconds: f64,
    ) -> Self {
        let speed_max = SPEED_MAX.min(TRAVEL_MAX / seconds);
        let (pieces, dynamic) = (Pieces::with_capacity(bodies.len()), Vec::with_capacity(bodies.len()));
        let mut active = Self { pieces, dynamic, linked: Vec::new(), seconds, speed_max };
        let (mut searches, mut position) = (Vec::with_capacity(bodies.len()), space.positions());
        for (actor, body) in bodies.iter() {
            let Some(start) = position(actor) else { continue };
            let mut piece = active.kinematic(actor, body.spec, start, walked);
            if body.spec.dynamic {
                let is_walking = !piece.trail.is_empty() || walked.steered.contains(actor);
                piece.is_free = !is_walking && !body.is_frozen && !terrain.blocked(start);
            }
            if piece.is_free {
                piece.velocity = body.free_motion(seconds, speed_max).during;
                piece.travel = piece.velocity.length() * seconds;
            }
            if body.spec.dynamic || piece.reach() > ORDINARY_REACH {
                searches.push(Search::of(actor, start, &piece));
            }
            let place = active.pieces.insert(actor, piece);
            active.dynamic.extend(body.spec.dynamic.then_some((actor, place)));
        }
        let ordinary_stride = ORDINARY_REACH - ActiveBody::standing(BodySpec::default(), Point::ZERO).reach();
        let mut turners = walked.corners.iter().map(|&(actor, _)| actor).peekable();
        for &(actor, end) in &walked.ends {
            let turns = std::iter::from_fn(|| turners.next_if(|&turner| turner <= actor)).last() == Some(actor);
            let is_far = |start: &Point| match turns {
                true => active.kinematic(actor, BodySpec::default(), *start, walked).travel > ordinary_stride,
                false => end.minus(*start).length() > ordinary_stride,
            };
            let start = position(actor).filter(is_far);
            if let Some(start) = start.filter(|_| !active.pieces.contains(actor)) {
                let piece = active.kinematic(actor, BodySpec::default(), start, walked);
                searches.push(Search::of(actor, start, &piece));
                active.pieces.insert(actor, piece);
            }
        }
        let mut finder = NeighbourFinder::new(space, searches.len());
        active.link_neighbours(&in_order_of_place(searches), &mut finder, walked);
        let raised = active.raise_travel();
        active.propagate_hits(&raised, &mut finder, walked);
        active
    }

    /// A body that nothing pushes. Of a stride beyond the speed limit, only the last part counts.
    fn kinematic(&self, actor: ActorId, spec: BodySpec, start: Point, walked: &Moves) -> ActiveBody {
        let Some(end) = walked.end_of(actor).map(Point::made_valid) else { return ActiveBody::standing(spec, start) };
        let walking = |way: &[Point]| ActiveBody::walking(spec, way, self.seconds, self.speed_max * self.seconds);
        let mut corners = corners_of(actor, &walked.corners).map(Point::made_valid).peekable();
        match corners.peek() {
            Some(_) => walking(&[start].into_iter().chain(corners).chain([end]).collect::<Vec<_>>()),
            None => walking(&[start, end]),
        }
    }

    /// Links each seeker with the bodies that it may collide with, if either is dynamic.
    fn link_neighbours(&mut self, searches: &[Search], finder: &mut NeighbourFinder, walked: &Moves) {
        let (mut found, mut candidates, mut near, mut pairs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for batch in searches.chunks(SEARCH_BATCH) {
            batch.last().into_iter().for_each(|search| finder.read_ahead(search.at));
            for &Search { seeker, at, start, reach } in batch {
                if finder.admits(seeker, at) {
                    finder.around(start, reach + reach.max(ORDINARY_REACH), &mut found);
                    let others = found.iter().filter(|&&(actor, _)| actor != seeker);
                    candidates.extend(others.map(|&(actor, at)| (seeker, actor, at)));
                }
            }
            self.pieces.read_ahead(candidates.iter().flat_map(|&(seeker, actor, _)| [seeker, actor]));
            for of_one_seeker in candidates.chunk_by(|one, next| one.0 == next.0) {
                for &(seeker, actor, at) in of_one_seeker {
                    if !self.pieces.contains(actor) {
                        self.pieces.insert(actor, self.kinematic(actor, BodySpec::default(), at, walked));
                    }
                    let (piece, other) = (&self.pieces[&seeker], &self.pieces[&actor]);
                    let gap = piece.gap_at_start(other);
                    if (piece.material.dynamic || other.material.dynamic)
                        && gap <= piece.travel + other.travel + PARTING_GAP
                    {
                        near.push((gap, seeker, actor));
                    }
                }
                near.sort_unstable_by(|one, other| one.0.total_cmp(&other.0).then(one.2.cmp(&other.2)));
                pairs.extend(near.drain(..).take(NEIGHBOURS_MAX).map(|(_, seeker, other)| (seeker, other)));
            }
            candidates.clear();
        }
        pairs.sort_unstable();
        pairs.into_iter().for_each(|(seeker, other)| self.link(seeker, other));
    }

    /// Makes the two neighbours.
    pub fn link(&mut self, one: ActorId, other: ActorId) {
        for (actor, other) in [(one, other), (other, one)] {
            if let Some(piece) = self.pieces.get_mut(actor)
                && let Err(place) = piece.neighbours.binary_search(&other)
            {
                self.linked.extend(piece.neighbours.is_empty().then_some(actor));
                piece.neighbours.insert(place, other);
            }
        }
    }

    /// Raises each free body's expected travel to what a hit from a neighbour could give it. Returns the bodies that
    /// this changes.
    fn raise_travel(&mut self) -> Vec<ActorId> {
        let travel_max = self.speed_max * self.seconds;
        let mut raised = Vec::new();
        for (actor, piece) in
            self.linked.iter().map(|actor| (*actor, &self.pieces[actor])).filter(|(_, piece)| piece.is_free)
        {
            let blows = self
                .solid_neighbours(piece)
                .map(|(_, other)| other.travel * (1.0 + piece.material.restitution.max(other.material.restitution)));
            let travel = blows.fold(0.0, f64::max).min(travel_max);
            if travel > piece.travel {
                raised.push((actor, travel));
            }
        }
        for &(actor, travel) in &raised {
            self.pieces[&actor].travel = travel;
        }
        raised.into_iter().map(|(actor, _)| actor).collect()
    }

    /// Finds the neighbours of bodies that may be struck, and of those that these may strike in turn, to a chain's end.
    ///
    /// The hardest blow goes first and each body passes on only one blow, so a blow cannot circle back and grow without
    /// end.
    fn propagate_hits(&mut self, raised: &[ActorId], finder: &mut NeighbourFinder, walked: &Moves) {
        // Non-negative floats sort in the same order as their bits.
        let rank = |actor: ActorId, travel: f64| (travel.to_bits(), Reverse(actor));
        let mut waiting: BinaryHeap<_> = raised.iter().map(|actor| rank(*actor, self.pieces[actor].travel)).collect();
        let (mut passed, mut blows) = (BTreeSet::new(), Vec::new());
        while let Some((_, Reverse(actor))) = waiting.pop() {
            if !passed.insert(actor) {
                continue;
            }
            let search = finder.position(actor).map(|at| Search::of(actor, at, &self.pieces[&actor]));
            self.link_neighbours(search.as_slice(), finder, walked);
            let piece = &self.pieces[&actor];
            for (next, other) in self.solid_neighbours(piece).filter(|(_, other)| other.is_free) {
                let bounce = 1.0 + piece.material.restitution.max(other.material.restitution);
                let gain = (bounce * piece.material.mass / (piece.material.mass + other.material.mass)).max(1.0);
                let left = piece.travel - piece.gap_at_start(other).max(0.0);
                let travel = (left * gain).min(self.speed_max * self.seconds);
                if travel > other.travel && !passed.contains(&next) {
                    blows.push((next, travel));
                }
            }
            for (next, travel) in blows.drain(..) {
                self.pieces[&next].travel = travel;
                waiting.push(rank(next, travel));
            }
        }
    }

    /// The neighbours that it would collide with.
    pub fn solid_neighbours<'a>(&'a self, piece: &'a ActiveBody) -> impl Iterator<Item = (ActorId, &'a ActiveBody)> {
        let neighbours = piece.neighbours.iter().map(|&actor| (actor, &self.pieces[&actor]));
        neighbours.filter(|(_, other)| piece.collides_with(other))
    }
}
