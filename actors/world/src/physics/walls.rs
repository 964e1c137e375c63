//! The walls near bodies, in the form that they can slide along.

use super::active_body::ActiveBody;
use super::spec::Outline;
use crate::point::{Point, Tile};
use crate::terrain::Terrain;

const SIDES: [Tile; 4] = [Tile { x: 0, y: -1 }, Tile { x: 0, y: 1 }, Tile { x: -1, y: 0 }, Tile { x: 1, y: 0 }];

/// A straight row of wall tiles that are all open on one side. It ends only where that face does, so it has no seams.
pub(super) struct Face {
    pub centre: Point,
    pub half: Point,
    /// Points away from the wall.
    pub normal: Point,
}

impl Face {
    pub fn is_near(&self, piece: &ActiveBody) -> bool {
        let offset = self.centre.minus(piece.start);
        (offset.x.abs() - self.half.x).max(offset.y.abs() - self.half.y) <= piece.reach()
    }
}

/// The faces within any of the squares, each given by its centre and its reach.
pub(super) fn faces(terrain: &Terrain, squares: impl Iterator<Item = (Point, f64)>) -> Vec<Face> {
    // Each edge is its side, its line, and its place along the line.
    let mut edges = Vec::new();
    for wall in squares.flat_map(|(centre, reach)| within(terrain, centre, reach)) {
        let open = SIDES.into_iter().enumerate().filter(|&(_, side)| !terrain.blocked(wall.plus(side).centre()));
        edges.extend(
            open.map(|(index, side)| if side.x == 0 { (index, wall.y, wall.x) } else { (index, wall.x, wall.y) }),
        );
    }
    edges.sort_unstable();
    edges.dedup();
    let rows = edges.chunk_by(|&(side, line, place), &next| (side, line, place + 1) == next);
    rows.map(|row| {
        let (side, line, first) = (SIDES[row[0].0], row[0].1, row[0].2);
        let point =
            |along, across| if side.x == 0 { Point { x: along, y: across } } else { Point { x: across, y: along } };
        let half_length = row.len() as f64 / 2.0;
        Face {
            centre: point(f64::from(first) + half_length, f64::from(line) + 0.5),
            half: point(half_length, 0.5),
            normal: Point { x: side.x.into(), y: side.y.into() },
        }
    })
    .collect()
}

/// Whether the gap between an outline there and some wall is at most `gap`.
pub(super) fn is_within(terrain: &Terrain, outline: Outline, at: Point, gap: f64) -> bool {
    let mut walls = within(terrain, at, outline.extent() + gap.max(0.0));
    walls.any(|wall| outline.gap(Outline::TILE, wall.centre().minus(at)) <= gap)
}

fn within(terrain: &Terrain, centre: Point, reach: f64) -> impl Iterator<Item = Tile> {
    let [least, most] = centre.square(reach).map(Point::tile);
    let (mut run, mut walls) = (Tile { x: least.x - 64, y: least.y }, 0u64);
    std::iter::from_fn(move || {
        // A run is up to 64 tiles of a row.
        while walls == 0 {
            run = if run.x + 64 <= most.x { Tile { x: run.x + 64, ..run } } else { Tile { x: least.x, y: run.y + 1 } };
            if run.y > most.y {
                return None;
            }
            walls = terrain.blocked_from(run) & u64::MAX >> (63 - (most.x - run.x).clamp(0, 63));
        }
        let wall = Tile { x: run.x + walls.trailing_zeros() as i32, ..run };
        walls &= walls - 1;
        Some(wall)
    })
}
