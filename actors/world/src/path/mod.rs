//! Shortest paths between tiles, and routes for bodies.

mod jump;
mod route;

use std::f64::consts::SQRT_2;

pub use self::route::Route;
use crate::point::{Point, Tile};
use crate::terrain::Terrain;

/// On open ground, no path that lists its tiles makes more moves.
pub const OPEN_PATH_TILES_MAX: u32 = 65_536;
/// On open ground, a way round walls is sought only between points this near the origin along both axes.
pub const OPEN_DETOUR_MAX: f64 = 2048.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoPath {
    /// An end is blocked, or walls part the two.
    #[error("unreachable")]
    Unreachable,
    /// Past [`OPEN_PATH_TILES_MAX`] or [`OPEN_DETOUR_MAX`].
    #[error("too far")]
    TooFar,
    /// It takes more steps than [`PathFinder::within`] allows.
    #[error("gave up")]
    GaveUp,
}

/// Scratch space for searches, one for each thread. No result or count of steps depends on what it did before.
#[derive(Default)]
pub struct PathFinder {
    scratch: jump::Scratch,
    /// The last path found, goal first. A row of like moves leads from each tile to the next.
    turns: Vec<Tile>,
    steps_max: Option<u64>,
}

impl PathFinder {
    /// Runs `search`, which may give up once it has taken more than `steps_max`.
    pub fn within<T>(&mut self, steps_max: Option<u64>, search: impl FnOnce(&mut Self) -> T) -> T {
        self.steps_max = steps_max;
        let outcome = search(self);
        self.steps_max = None;
        outcome
    }

    /// A shortest 8-way path that cuts no corner, as the centre of every tile from first to last, and its length.
    pub fn find_path(
        &mut self,
        terrain: &Terrain,
        from: Point,
        to: Point,
        steps: &mut u64,
    ) -> Result<(Vec<Point>, f64), NoPath> {
        self.find_turns(terrain, from, to, steps)?;
        let moves = self.turns.windows(2).map(|pair| pair[0].moves_to(pair[1]));
        let (diagonal, straight) = moves.fold((0, 0), |sum, moves| (sum.0 + moves.0, sum.1 + moves.1));
        if terrain.is_endless() && diagonal + straight > OPEN_PATH_TILES_MAX {
            return Err(NoPath::TooFar);
        }
        let mut tile = from.tile();
        let mut points = Vec::with_capacity((diagonal + straight) as usize + 1);
        points.push(tile.centre());
        for &turn in self.turns.iter().rev() {
            let (step, (diagonal, straight)) = (tile.heading(turn), tile.moves_to(turn));
            let ahead = |moves| Tile { x: tile.x + step.x * moves, y: tile.y + step.y * moves }.centre();
            points.extend((1..(diagonal + straight) as i32 + 1).map(ahead));
            tile = turn;
        }
        *steps += 2 + points.len() as u64 / 4;
        Ok((points, f64::from(diagonal) * SQRT_2 + f64::from(straight)))
    }

    /// A way to exactly `to`: a straight line if one can be walked, or else a shortest path, pulled taut.
    pub fn route(&mut self, terrain: &Terrain, from: Point, to: Point, steps: &mut u64) -> Result<Route, NoPath> {
        let mut route = Route { from, next: to, later: Vec::new(), checked_on: Some(terrain.fingerprint()) };
        if terrain.walkable(from, to, steps) {
            return Ok(route);
        }
        self.find_turns(terrain, from, to, steps)?;
        // `reached` can always be walked to `route.next`, and the centre of the goal's tile is the first such point.
        let mut reached = to;
        for candidate in self.turns.iter().map(|turn| turn.centre()).chain([from]) {
            if !terrain.walkable(candidate, route.next, steps) {
                route.later.push(std::mem::replace(&mut route.next, reached));
            }
            reached = candidate;
        }
        Ok(route)
    }

    fn find_turns(&mut self, terrain: &Terrain, from: Point, to: Point, steps: &mut u64) -> Result<(), NoPath> {
        *steps += 4;
        if !terrain.connected(from, to) {
            return Err(NoPath::Unreachable);
        }
        self.turns.clear();
        let (start, goal) = (from.tile(), to.tile());
        let mut is_open = |bend: &Tile| [start, goal].iter().all(|end| terrain.is_open_row(*end, *bend, steps));
        if let Some(bend) = [start.bend(goal), goal.bend(start)].into_iter().find(&mut is_open) {
            self.turns.extend([goal, bend, start]);
        } else {
            if terrain.is_endless() && [from.x, from.y, to.x, to.y].iter().any(|value| value.abs() > OPEN_DETOUR_MAX) {
                return Err(NoPath::TooFar);
            }
            let (grid, corner) = terrain.grid_around([start, goal], steps);
            let (ends, steps_max) = ([start, goal].map(|end| end.minus(corner)), self.steps_max.unwrap_or(u64::MAX));
            self.scratch.search(&grid, ends, steps_max, &mut self.turns, steps)?;
            self.turns.iter_mut().for_each(|turn| *turn = turn.plus(corner));
        }
        self.turns.dedup();
        Ok(())
    }
}
