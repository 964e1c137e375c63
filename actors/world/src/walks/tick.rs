//! The passes that a tick makes over the walks.
//!
//! A tick moves all walks in parallel, with a bounded amount of work for each. Searches are made afterwards, in turn,
//! for as many of the walks that ask as the tick's share of work allows.

use greenroom_kernel::ActorId;

use super::guided::{GuidedWalk, Request};
use super::ring::{Claim, Rings};
use super::walk::WAYPOINT_BYTES;
use super::{Arrival, EndedWalk, Surroundings, WalkEnd, Walks};
use crate::crowd::SteeredStretch;
use crate::dense_map::Pause;
use crate::moves::Moves;
use crate::parallel::parts_for;
use crate::path::PathFinder;
use crate::terrain::Terrain;

/// Once a tick has spent this much on checking and mending routes, it begins on no other. Plain walks, guided walks
/// and the places of followers each have such a share.
const REVIEW_STEPS_PER_TICK: u64 = 500_000;

/// The results of one thread's part of the walkers in a tick. It is aligned so that threads share no cache line.
#[derive(Clone, Default)]
#[repr(align(128))]
pub(super) struct WalkResults {
    pub moves: Moves,
    pub steered: SteeredStretch,
    pub ended: Vec<EndedWalk>,
    pub arrivals: Vec<Arrival>,
    pub requests: Vec<(ActorId, Request)>,
    pub claims: Vec<Claim>,
    /// How far it has read in the lists of halts, of glides and of roused walkers.
    next_halt: usize,
    next_glide: usize,
    next_roused: usize,
    pub bytes_gained: usize,
    pub bytes_freed: usize,
}

impl Walks {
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
        moves.stopped.append(&mut self.stopped);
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
        self.parts
            .iter_mut()
            .for_each(|results| (results.next_halt, results.next_glide, results.next_roused) = (0, 0, 0));
        let (pass, prefetch) = (self.begin_pass(), |guided: &GuidedWalk| guided.prefetch_body(around.space));
        let skip = None::<fn(ActorId, &mut WalkResults)>;
        let visit = |actor, guided: &mut GuidedWalk, results: &mut WalkResults| {
            if guided.pause(pass).passes == 0 {
                let halt = read_on(&moves.halts, &mut results.next_halt, actor);
                if let Some(end) = guided.settle(actor, halt, around, results) {
                    results.ended.push((actor, guided.walk.ticket, end));
                    results.bytes_freed += guided.bytes();
                    return None;
                } else if let Some(ticks) = read_on(&moves.glides, &mut results.next_glide, actor) {
                    guided.begin_glide(pass + 1, ticks, around.seconds);
                }
            }
            results.next_roused +=
                moves.roused[results.next_roused..].iter().take_while(|&&other| other < actor).count();
            if moves.roused.get(results.next_roused) == Some(&actor) {
                guided.end_wait(pass + 1, around.seconds);
            }
            Some(guided.pause(pass + 1))
        };
        self.guided.retain_unpaused(&mut self.parts[..parts], &moves.roused, prefetch, skip, visit);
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
                    results.bytes_freed += WAYPOINT_BYTES;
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
        let (pass, prefetch) = (self.begin_pass(), |guided: &GuidedWalk| guided.prefetch(around.space));
        let skip = |actor, results: &mut WalkResults| results.steered.walkers.push((actor, false));
        std::mem::swap(moves, &mut self.parts[0].moves);
        self.guided.retain_unpaused(&mut self.parts[..parts], &[], prefetch, Some(skip), |actor, guided, results| {
            if let Pause { passes: 1.., is_reported } = guided.pause(pass) {
                if is_reported {
                    skip(actor, results);
                }
                return Some(guided.pause(pass + 1));
            }
            results.bytes_freed += guided.bytes();
            let end = guided.advance(actor, around, results);
            match end {
                Some(end) => results.ended.push((actor, guided.walk.ticket, end)),
                None => results.bytes_gained += guided.bytes(),
            }
            end.is_none().then(Pause::default)
        });
        std::mem::swap(moves, &mut self.parts[0].moves);
        moves.steered.stretches.resize_with(parts, SteeredStretch::default);
        for (stretch, results) in moves.steered.stretches.iter_mut().zip(&mut self.parts) {
            std::mem::swap(stretch, &mut results.steered);
        }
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
