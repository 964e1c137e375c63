//! The bodies that take part in one tick, and which of them may meet.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use greenroom_kernel::{ActorId, IdMap};

use super::PARTING_GAP;
use super::body::{Body, SPEED_MAX};
use super::crowd::Crowd;
use super::piece::Piece;
use super::spec::BodySpec;
use crate::moves::{Moves, corners_of};
use crate::point::Point;
use crate::space::Space;
use crate::terrain::Terrain;

/// No dynamic body goes further in one tick, in tiles. It lowers the speed limit below 12.5 ticks a second.
const TRAVEL_MAX: f64 = 8.0;
/// Each body picks no more than this many of those that it may meet: the nearest.
const NEIGHBOURS_MAX: usize = 16;
/// Of two bodies, the one with the greater reach finds the other. But dynamic bodies look far enough to find any
/// with this reach, so that ordinary walkers need not look at all.
const ORDINARY_REACH: f64 = 1.0;

pub(super) struct Cast {
    /// Its order never shows.
    pub pieces: IdMap<ActorId, Piece>,
    /// The dynamic bodies that have a place, sorted.
    pub dynamic: Vec<ActorId>,
    pub seconds: f64,
    pub speed_max: f64,
}

impl Cast {
    pub fn gather(
        bodies: &BTreeMap<ActorId, Body>,
        terrain: &Terrain,
        space: &Space,
        walked: &Moves,
        seconds: f64,
    ) -> Self {
        let speed_max = SPEED_MAX.min(TRAVEL_MAX / seconds);
        let mut cast = Self { pieces: IdMap::default(), dynamic: Vec::new(), seconds, speed_max };
        cast.pieces.reserve(bodies.len());
        let mut seekers = Vec::new();
        for (&actor, body) in bodies {
            let Some(start) = space.position(actor) else { continue };
            let mut piece = cast.kinematic(actor, body.spec, start, walked);
            if body.spec.dynamic {
                cast.dynamic.push(actor);
                piece.is_free = piece.trail.is_empty() && !body.is_frozen && !terrain.blocked(start);
            }
            if piece.is_free {
                piece.velocity = body.drift(seconds, speed_max).during;
                piece.travel = piece.velocity.length() * seconds;
            }
            if body.spec.dynamic || piece.reach() > ORDINARY_REACH {
                seekers.push(actor);
            }
            cast.pieces.insert(actor, piece);
        }
        let ordinary_stride = ORDINARY_REACH - Piece::standing(BodySpec::default(), Point::ZERO).reach();
        let mut turners = walked.corners.iter().map(|&(actor, _)| actor).peekable();
        for &(actor, end) in &walked.ends {
            let turns = std::iter::from_fn(|| turners.next_if(|&turner| turner <= actor)).last() == Some(actor);
            let is_far = |start: &Point| match turns {
                true => cast.kinematic(actor, BodySpec::default(), *start, walked).travel > ordinary_stride,
                false => end.minus(*start).length() > ordinary_stride,
            };
            let start = space.position(actor).filter(is_far);
            if let Some(start) = start.filter(|_| !cast.pieces.contains_key(&actor)) {
                cast.pieces.insert(actor, cast.kinematic(actor, BodySpec::default(), start, walked));
                seekers.push(actor);
            }
        }
        let mut crowd = Crowd::new(space);
        cast.introduce(&seekers, &mut crowd, walked);
        let hastened = cast.hasten();
        cast.pass_blows_on(&hastened, &mut crowd, walked);
        cast
    }

    /// A body that nothing pushes. Of a stride beyond the speed limit, only the last part counts.
    fn kinematic(&self, actor: ActorId, spec: BodySpec, start: Point, walked: &Moves) -> Piece {
        let Some(end) = walked.end_of(actor).map(Point::made_valid) else { return Piece::standing(spec, start) };
        let walking = |way: &[Point]| Piece::walking(spec, way, self.seconds, self.speed_max * self.seconds);
        let mut corners = corners_of(actor, &walked.corners).map(Point::made_valid).peekable();
        match corners.peek() {
            Some(_) => walking(&[start].into_iter().chain(corners).chain([end]).collect::<Vec<_>>()),
            None => walking(&[start, end]),
        }
    }

    /// Makes neighbours of each seeker and the bodies that it may meet, if either is dynamic.
    fn introduce(&mut self, seekers: &[ActorId], crowd: &mut Crowd, walked: &Moves) {
        let (mut found, mut near, mut pairs) = (Vec::new(), Vec::new(), Vec::new());
        for &seeker in seekers {
            let piece = &self.pieces[&seeker];
            if !crowd.admits(seeker) {
                continue;
            }
            crowd.around(piece.start, piece.reach() + piece.reach().max(ORDINARY_REACH), &mut found);
            for &(actor, at) in found.iter().filter(|&&(actor, _)| actor != seeker) {
                if !self.pieces.contains_key(&actor) {
                    self.pieces.insert(actor, self.kinematic(actor, BodySpec::default(), at, walked));
                }
                let (piece, other) = (&self.pieces[&seeker], &self.pieces[&actor]);
                let gap = piece.gap_at_start(other);
                if (piece.spec.dynamic || other.spec.dynamic) && gap <= piece.travel + other.travel + PARTING_GAP {
                    near.push((gap, actor));
                }
            }
            near.sort_unstable_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
            pairs.extend(near.drain(..).take(NEIGHBOURS_MAX).map(|(_, other)| (seeker, other)));
        }
        pairs.into_iter().for_each(|(seeker, other)| self.link(seeker, other));
    }

    /// Makes the two neighbours.
    pub fn link(&mut self, one: ActorId, other: ActorId) {
        for (actor, other) in [(one, other), (other, one)] {
            if let Some(piece) = self.pieces.get_mut(&actor)
                && let Err(place) = piece.neighbours.binary_search(&other)
            {
                piece.neighbours.insert(place, other);
            }
        }
    }

    /// Expects each free body to go as far as a blow from a neighbour could send it. Returns those that this changes.
    fn hasten(&mut self) -> Vec<ActorId> {
        let travel_max = self.speed_max * self.seconds;
        let mut hastened = Vec::new();
        for (actor, piece) in self.free() {
            let blows = self
                .solid_neighbours(piece)
                .map(|(_, other)| other.travel * (1.0 + piece.spec.restitution.max(other.spec.restitution)));
            let travel = blows.fold(0.0, f64::max).min(travel_max);
            if travel > piece.travel {
                hastened.push((actor, travel));
            }
        }
        for &(actor, travel) in &hastened {
            self.pieces.entry(actor).and_modify(|piece| piece.travel = travel);
        }
        hastened.into_iter().map(|(actor, _)| actor).collect()
    }

    /// Finds the neighbours of bodies that may be struck, and of those that these may strike in turn, to a chain's end.
    ///
    /// The hardest blow goes first and each body passes on one, so none comes back to grow without end.
    fn pass_blows_on(&mut self, hastened: &[ActorId], crowd: &mut Crowd, walked: &Moves) {
        // Floats that are not negative have the order of their bits.
        let rank = |actor: ActorId, travel: f64| (travel.to_bits(), Reverse(actor));
        let mut waiting: BinaryHeap<_> = hastened.iter().map(|actor| rank(*actor, self.pieces[actor].travel)).collect();
        let (mut passed, mut blows) = (BTreeSet::new(), Vec::new());
        while let Some((_, Reverse(actor))) = waiting.pop() {
            if !passed.insert(actor) {
                continue;
            }
            self.introduce(&[actor], crowd, walked);
            let piece = &self.pieces[&actor];
            for (next, other) in self.solid_neighbours(piece).filter(|(_, other)| other.is_free) {
                let bounce = 1.0 + piece.spec.restitution.max(other.spec.restitution);
                let gain = (bounce * piece.spec.mass / (piece.spec.mass + other.spec.mass)).max(1.0);
                let left = piece.travel - piece.gap_at_start(other).max(0.0);
                let travel = (left * gain).min(self.speed_max * self.seconds);
                if travel > other.travel && !passed.contains(&next) {
                    blows.push((next, travel));
                }
            }
            for (next, travel) in blows.drain(..) {
                self.pieces.entry(next).and_modify(|piece| piece.travel = travel);
                waiting.push(rank(next, travel));
            }
        }
    }

    fn free(&self) -> impl Iterator<Item = (ActorId, &Piece)> {
        self.dynamic.iter().map(|&actor| (actor, &self.pieces[&actor])).filter(|(_, piece)| piece.is_free)
    }

    /// The neighbours that it would collide with.
    pub fn solid_neighbours<'a>(&'a self, piece: &'a Piece) -> impl Iterator<Item = (ActorId, &'a Piece)> {
        let neighbours = piece.neighbours.iter().map(|&actor| (actor, &self.pieces[&actor]));
        neighbours.filter(|(_, other)| piece.collides_with(other))
    }
}
