//! Whether a straight line meets a wall.

use super::Terrain;
use crate::point::{Point, Tile, floor};

/// How far a walker keeps from the corners of walls. Under half a tile, or a diagonal move would not pass.
pub(crate) const CLEARANCE: f64 = 0.25;
/// Enough that rounding cannot let sight slip between two walls that meet at a corner.
const GRAZE: f64 = 1e-6;

impl Terrain {
    /// Whether the line touches no blocked tile, counting those of its ends. Swapping the ends changes nothing.
    pub fn line_of_sight(&self, from: Point, to: Point, steps: &mut u64) -> bool {
        self.sweep(from, to, GRAZE, steps)
    }

    /// Whether a body may walk the line. It holds between two points of a free tile, and for any row of legal moves.
    pub(crate) fn walkable(&self, from: Point, to: Point, steps: &mut u64) -> bool {
        self.sweep(from, to, CLEARANCE, steps)
    }

    /// [`Self::walkable`] from centre to centre, between free tiles that a row of like moves joins.
    pub(crate) fn is_open_row(&self, from: Tile, to: Tile, steps: &mut u64) -> bool {
        let (grid, mut tile, end) = (&self.grid, from.minus(self.corner), to.minus(self.corner));
        if !grid.contains(tile) || !grid.contains(end) {
            return self.walkable(from.centre(), to.centre(), steps);
        }
        let ((diagonal, straight), step) = (tile.moves_to(end), tile.heading(end));
        *steps += 1 + u64::from(diagonal / 2 + straight / 512);
        match (step.x, step.y) {
            (_, 0) => !grid.rows().any(tile.y, tile.x.min(end.x), tile.x.max(end.x)),
            (0, _) => !grid.columns().any(tile.x, tile.y.min(end.y), tile.y.max(end.y)),
            _ => (0..diagonal).all(|_| {
                let last = tile;
                tile = tile.plus(step);
                !grid.bars_diagonal(last, tile)
            }),
        }
    }

    /// Whether an upright box with that half size touches no wall while its centre follows the line.
    pub(crate) fn lets_box_pass(&self, from: Point, to: Point, half: Point, steps: &mut u64) -> bool {
        *steps += 3;
        let is_inside = |at: Point| [at.minus(half), at.plus(half)].iter().all(|corner| !self.blocked(*corner));
        if !is_inside(from) || !is_inside(to) {
            return false;
        }
        // The x of each point goes along the lines, and the y across them. The axis is chosen that crosses fewer lines.
        let (grid, corner) = (&self.grid, Point { x: self.corner.x.into(), y: self.corner.y.into() });
        let points = [from.minus(corner), to.minus(corner), half];
        let (lines, count, length, [one, other, half]) = if (to.x - from.x).abs() >= (to.y - from.y).abs() {
            (grid.rows(), grid.height(), grid.width(), points)
        } else {
            (grid.columns(), grid.width(), grid.height(), points.map(|Point { x, y }| Point { x: y, y: x }))
        };
        let (start, end) = if one.y <= other.y { (one, other) } else { (other, one) };
        let rise = end.y - start.y;
        let along = |across: f64| start.x + (end.x - start.x) * ((across - start.y) / rise).clamp(0.0, 1.0);
        (floor(start.y - half.y).max(0)..=floor(end.y + half.y).min(count - 1)).all(|line| {
            let (enters, leaves) = match rise > 0.0 {
                true => (along(f64::from(line) - half.y), along(f64::from(line) + 1.0 + half.y)),
                false => (start.x, end.x),
            };
            let first = floor(enters.min(leaves) - half.x).max(0);
            let last = floor(enters.max(leaves) + half.x).min(length - 1);
            *steps += 1 + last.saturating_sub(first).max(0) as u64 / 512;
            first > last || !lines.any(line, first, last)
        })
    }

    /// Whether no wall lies within `margin` of the line, among the tiles of the rectangle that its ends' tiles span.
    fn sweep(&self, from: Point, to: Point, margin: f64, steps: &mut u64) -> bool {
        *steps += 2;
        if self.blocked(from) || self.blocked(to) {
            return false;
        }
        // Each pair is (across the lines, along them), with the axis chosen that crosses fewer lines.
        let (grid, corner) = (&self.grid, self.corner);
        let (lines, one, other, corner, size) = if (to.x - from.x).abs() >= (to.y - from.y).abs() {
            (grid.rows(), (from.y, from.x), (to.y, to.x), (corner.y, corner.x), (grid.height(), grid.width()))
        } else {
            (grid.columns(), (from.x, from.y), (to.x, to.y), (corner.x, corner.y), (grid.width(), grid.height()))
        };
        let (start, end) = if one <= other { (one, other) } else { (other, one) };
        let least = floor(start.1.min(end.1)).max(corner.1);
        let most = floor(start.1.max(end.1)).min(corner.1 + size.1 - 1);
        let rise = end.0 - start.0;
        let along = |across: f64| start.1 + (end.1 - start.1) * ((across - start.0) / rise).clamp(0.0, 1.0);
        for line in floor(start.0).max(corner.0)..floor(end.0).min(corner.0 + size.0 - 1) + 1 {
            *steps += 1;
            // Most lines have no wall anywhere in the rectangle, which is quicker to find out.
            if (0..64).contains(&(most - least)) && !lines.any(line - corner.0, least - corner.1, most - corner.1) {
                continue;
            }
            let (enters, leaves) = match rise > 0.0 {
                true => (along(f64::from(line) - margin), along(f64::from(line) + 1.0 + margin)),
                false => (start.1, end.1),
            };
            let first = floor(enters.min(leaves) - margin).max(least);
            let last = floor(enters.max(leaves) + margin).min(most);
            if first <= last {
                *steps += (last - first) as u64 / 512;
                if lines.any(line - corner.0, first - corner.1, last - corner.1) {
                    return false;
                }
            }
        }
        true
    }
}
