//! Cheapest paths between tiles, and routes for bodies.
//!
//! - A `mover` is a body's size and costs, and `footing` is the terrain as that mover finds it.
//! - `search` finds a path, with `jump` where all tiles cost the same, and otherwise with `weighted` and its `buckets`.
//! - `planning` makes a `route` to a `goal` from that path. `fleeing` makes one away from a threat. Both may have to
//!   `step_out` of a wall first.
//! - `random_point` picks a place to wander to, and `refuge` a place that is out of another body's path.

mod buckets;
mod closed;
mod fleeing;
mod footing;
mod goal;
mod jump;
mod mover;
mod planning;
mod random_point;
mod refuge;
mod route;
mod search;
mod step_out;
mod weighted;

use std::f64::consts::SQRT_2;

pub use self::fleeing::{Daring, Threat};
use self::footing::Footing;
pub use self::goal::Goal;
pub use self::mover::Mover;
pub(crate) use self::refuge::{Bar, Escape, Pursuit};
pub use self::route::Route;
pub use self::step_out::STEP_OUT_MAX;
use crate::point::{Point, Tile};
use crate::terrain::Terrain;

/// On open ground, no path that lists its tiles makes more moves.
pub const OPEN_PATH_TILES_MAX: u32 = 65_536;
/// On open ground, a way round walls is sought only between points this near the origin along both axes.
pub const OPEN_DETOUR_MAX: f64 = 2048.0;

/// Clockwise from the east: the odd ones are diagonal. A set of headings is a byte with these bits.
const HEADINGS: [Tile; 8] = [
    Tile { x: 1, y: 0 },
    Tile { x: 1, y: 1 },
    Tile { x: 0, y: 1 },
    Tile { x: -1, y: 1 },
    Tile { x: -1, y: 0 },
    Tile { x: -1, y: -1 },
    Tile { x: 0, y: -1 },
    Tile { x: 1, y: -1 },
];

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
    jumps: jump::JumpSearch,
    weighted: weighted::WeightedSearch,
    /// The anchors of the last path found, goal first. A row of like moves leads from each to the next.
    turns: Vec<Tile>,
    steps_max: Option<u64>,
}

impl PathFinder {
    /// Runs `search`, which may give up once it has taken more than `steps_max`.
    pub fn within<T>(&mut self, steps_max: Option<u64>, search: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.steps_max, steps_max);
        let outcome = search(self);
        self.steps_max = outer;
        outcome
    }

    /// A cheapest 8-way path that cuts no corner, as the centre of every tile from first to last, and its length.
    ///
    /// For a wide mover the points are the centres of its blocks of tiles. If it does not fit at an end, it takes the
    /// nearest block that has that end in it.
    pub fn find_path(
        &mut self,
        terrain: &Terrain,
        mover: &Mover,
        from: Point,
        to: Point,
        steps: &mut u64,
    ) -> Result<(Vec<Point>, f64), NoPath> {
        let footing = Footing::new(terrain, mover, steps);
        let mut fitted = |end: Point| match footing.can_stand(end, steps) {
            true => Ok(end),
            false => footing.spot_covering(end, steps).ok_or(NoPath::Unreachable),
        };
        let (from, to) = (fitted(from)?, fitted(to)?);
        self.find_turns(&footing, from, to, steps)?;
        let moves = self.turns.windows(2).map(|pair| pair[0].moves_to(pair[1]));
        let (diagonal, straight) = moves.fold((0, 0), |sum, moves| (sum.0 + moves.0, sum.1 + moves.1));
        if terrain.is_endless() && diagonal + straight > OPEN_PATH_TILES_MAX {
            return Err(NoPath::TooFar);
        }
        let mut tile = footing.anchor(from);
        let mut points = Vec::with_capacity((diagonal + straight) as usize + 1);
        points.push(footing.centre(tile));
        for &turn in self.turns.iter().rev() {
            let (step, (diagonal, straight)) = (tile.heading(turn), tile.moves_to(turn));
            let ahead = |moves| footing.centre(Tile { x: tile.x + step.x * moves, y: tile.y + step.y * moves });
            points.extend((1..(diagonal + straight) as i32 + 1).map(ahead));
            tile = turn;
        }
        *steps += 2 + points.len() as u64 / 4;
        Ok((points, f64::from(diagonal) * SQRT_2 + f64::from(straight)))
    }

    fn steps_max(&self) -> u64 {
        self.steps_max.unwrap_or(u64::MAX)
    }
}
