//! Moves the free bodies of one tick, each by the cheapest method that is correct for it.

use std::collections::BTreeSet;

use greenroom_kernel::ActorId;

use super::active_body::ActiveBody;
use super::body::capped;
use super::broad_phase::ActiveBodies;
use super::island::Island;
use super::walls::{self, Face};
use super::{Pair, TOUCHING_GAP};
use crate::point::Point;
use crate::terrain::Terrain;

/// The most bodies that one island moves. The island treats their other neighbours as standing still.
const MOVERS_PER_ISLAND_MAX: usize = 256;
/// The bodies, walls and pairs of every rapier step count as work. After this much, a tick begins no other island.
const WORK_PER_TICK_MAX: usize = 50_000;
const STEPS_PER_SCENE_MAX: f64 = 32.0;
const STEP_SECONDS_MAX: f64 = 0.05;
const STRIDE_MAX: f64 = 0.25;
/// Bodies at rest that overlap by less are left alone.
const OVERLAP_MAX: f64 = 2.0 * TOUCHING_GAP;

/// Gives each free body its trail and its new velocity. Returns the pairs that pushed each other, sorted.
pub(super) fn advance(active: &mut ActiveBodies, terrain: &Terrain) -> Vec<Pair> {
    let (mut struck, mut movers, mut work) = (Vec::new(), Vec::new(), 0);
    for index in 0..active.dynamic.len() {
        let (actor, place) = active.dynamic[index];
        let piece = &active.pieces[place];
        if !piece.is_free || piece.is_grouped || is_at_rest(active, piece, terrain) {
            continue;
        }
        if work < WORK_PER_TICK_MAX {
            group_around(actor, active, &mut movers);
            let piece = &active.pieces[place];
            // Half a tile to spare, since bodies that overlap are moved apart whatever their velocity.
            let squares =
                movers.iter().map(|mover| &active.pieces[mover]).map(|piece| (piece.start, piece.reach() + 0.5));
            let faces = walls::faces(terrain, squares);
            if active.solid_neighbours(piece).next().is_some() || faces.iter().any(|face| face.is_near(piece)) {
                work += simulate(&movers, &faces, active, terrain, &mut struck);
                continue;
            }
        }
        coast(actor, &mut active.pieces[place], active.seconds, terrain, &mut struck);
    }
    struck.sort_unstable();
    struck.dedup();
    struck
}

fn is_at_rest(active: &ActiveBodies, piece: &ActiveBody, terrain: &Terrain) -> bool {
    piece.travel == 0.0
        && active.solid_neighbours(piece).all(|(_, other)| piece.gap_at_start(other) > -OVERLAP_MAX)
        && !walls::is_within(terrain, piece.outline, piece.start, -OVERLAP_MAX)
}

/// Replaces `group` by the free bodies that may push one another, starting from `first`. No body is in two groups.
fn group_around(first: ActorId, active: &mut ActiveBodies, group: &mut Vec<ActorId>) {
    group.clear();
    group.push(first);
    active.pieces[&first].is_grouped = true;
    let mut next = 0;
    while let Some(member) = group.get(next) {
        let (joining, known) = (active.solid_neighbours(&active.pieces[member]), group.len());
        let joining = joining.filter(|(_, other)| other.is_free && !other.is_grouped).map(|(actor, _)| actor);
        group.extend(joining.take(MOVERS_PER_ISLAND_MAX - known));
        group[known..].iter().for_each(|actor| active.pieces[actor].is_grouped = true);
        next += 1;
    }
    group.sort_unstable();
}

/// Moves a body in a straight line, ignoring other bodies, or stops it if that would take its centre into a wall.
fn coast(actor: ActorId, piece: &mut ActiveBody, seconds: f64, terrain: &Terrain, struck: &mut Vec<Pair>) {
    let end = piece.start.plus(piece.velocity.times(seconds));
    if terrain.line_of_sight(piece.start, end, &mut 0) {
        piece.trail.push(end);
    } else {
        piece.velocity = Point::ZERO;
        struck.push((actor, None));
    }
}

/// Runs one island through the tick, and returns the work done. `movers` is sorted, and not empty.
fn simulate(
    movers: &[ActorId],
    faces: &[Face],
    active: &mut ActiveBodies,
    terrain: &Terrain,
    struck: &mut Vec<Pair>,
) -> usize {
    let pieces = || movers.iter().map(|actor| &active.pieces[actor]);
    let travel = pieces().map(|piece| piece.travel).fold(0.0, f64::max);
    let stride = pieces().map(|piece| piece.outline.depth()).fold(STRIDE_MAX, f64::min);
    let steps = (travel / stride).max(active.seconds / STEP_SECONDS_MAX).ceil().clamp(1.0, STEPS_PER_SCENE_MAX);

    let mut island =
        Island::new(active.pieces[&movers[0]].start, active.seconds / steps, travel / steps, active.speed_max);
    movers.iter().for_each(|&actor| island.add_mover(actor, &active.pieces[&actor]));
    let neighbours = pieces().flat_map(|piece| active.solid_neighbours(piece)).map(|(actor, _)| actor);
    let obstacles: BTreeSet<ActorId> = neighbours.filter(|actor| movers.binary_search(actor).is_err()).collect();
    obstacles.into_iter().for_each(|actor| island.add_obstacle(actor, &active.pieces[&actor], steps as usize));
    faces.iter().for_each(|face| island.add_wall(face));

    let work = (0..steps as usize).map(|_| island.step(terrain, struck)).sum();
    for mover in island.movers {
        let velocity = capped(mover.velocity, active.speed_max);
        let piece = &mut active.pieces[&mover.actor];
        (piece.trail, piece.velocity) = (mover.trail.into(), velocity);
    }
    work
}
