//! The way to the nearest place that is out of another body's path.

use super::HEADINGS;
use super::footing::Footing;
use super::mover::Mover;
use crate::point::Point;
use crate::terrain::Terrain;

/// A search visits no more anchors than this, in a square of this side round the body.
const VISITS_MAX: usize = 200;
const SIDE: i32 = 64;
/// A leg cuts across no more anchors of the path.
const LEG_ANCHORS_MAX: usize = 6;
/// A body without a refuge is cornered if its longest way has no more anchors than this, with its own.
const CORNER_ANCHORS_MAX: usize = 3;
/// A place lies behind the body if the cosine between the direction to it and the way of its retreat is less than this.
const BEHIND: f64 = -0.5;

/// A body that comes on, as the body that makes way sees it.
pub(crate) struct Pursuit {
    /// Where the pursuer is, and the direction of its path.
    pub at: Point,
    pub heading: Point,
    /// Which places the pursuer bars, and up to what distance.
    pub bar: Bar,
    pub depth: f64,
    /// How far from the pursuer's path a refuge is, and how far a place is that will do if there is no refuge.
    pub clearance: f64,
    pub least_clearance: f64,
    /// The other bodies nearby, each with the distance that a way should keep from it.
    pub bystanders: Vec<(Point, f64)>,
}

#[derive(Clone, Copy)]
pub(crate) enum Bar {
    /// The places behind the body, which is driven in the direction `away`, and those within `berth` of the pursuer.
    BehindBody { away: Point, berth: f64 },
    /// The places that lie behind the pursuer, both as the body sees it and along its route, which leads in this
    /// direction.
    BehindPursuer(Point),
}

/// What a search for a refuge finds.
pub(crate) struct Escape {
    /// The end of the first leg to the nearest refuge, or to a far place if no refuge is near. `None` if the body has
    /// nowhere to go.
    pub end: Option<Point>,
    pub has_refuge: bool,
    /// There is no refuge, and the body is at the end of the room that it has.
    pub is_cornered: bool,
}

impl Mover {
    /// It prefers a way round the bystanders. `draw` picks between refuges that are equally near.
    pub(crate) fn way_to_refuge(&self, terrain: &Terrain, at: Point, pursuit: &Pursuit, draw: usize) -> Escape {
        let footing = Footing::new(terrain, self, &mut 0);
        let escape = footing.escape(at, pursuit, &pursuit.bystanders, draw);
        if escape.has_refuge || pursuit.bystanders.is_empty() { escape } else { footing.escape(at, pursuit, &[], draw) }
    }
}

impl Footing<'_> {
    fn escape(&self, at: Point, pursuit: &Pursuit, bystanders: &[(Point, f64)], draw: usize) -> Escape {
        let start = self.anchor(at);
        let is_barred = |place: Point| {
            let is_behind = |apex: Point, direction: Point, cosine: f64| {
                let offset = place.minus(apex);
                offset.length() <= pursuit.depth && offset.dot(direction) < cosine * offset.length()
            };
            let is_barred_by_pursuer = match pursuit.bar {
                Bar::BehindBody { away, berth } => {
                    is_behind(self.centre(start), away, BEHIND) || place.distance(pursuit.at) < berth
                }
                Bar::BehindPursuer(course) => {
                    is_behind(pursuit.at, course, 0.0) && is_behind(pursuit.at, at.minus(pursuit.at), 0.0)
                }
            };
            is_barred_by_pursuer || bystanders.iter().any(|&(other, berth)| other.distance(place) < berth)
        };
        let across = Point { x: -pursuit.heading.y, y: pursuit.heading.x };
        let clearance = |place: Point| place.minus(pursuit.at).dot(across).abs();

        // The search is breadth-first. Each anchor is listed with the index of the anchor before it.
        let (mut visited, mut seen, mut next) = (vec![(start, 0)], [0u64; SIDE as usize], 0);
        seen[SIDE as usize / 2] = 1 << (SIDE / 2);
        let mut is_found = false;
        while !is_found && next < visited.len() && visited.len() < VISITS_MAX {
            let from = visited[next].0;
            for anchor in (0..4).map(|turn| from.plus(HEADINGS[(draw + turn) % 4 * 2])) {
                let (cell, place) = (anchor.minus(start).offset(SIDE / 2), self.centre(anchor));
                let Some(row) = seen.get_mut(cell.y as usize).filter(|_| (0..SIDE).contains(&cell.x)) else { continue };
                let is_new = *row >> cell.x & 1 == 0;
                *row |= 1 << cell.x;
                if is_new && !is_barred(place) && self.is_open(anchor, &mut 0) {
                    visited.push((anchor, next));
                    if clearance(place) >= pursuit.clearance {
                        is_found = true;
                        break;
                    }
                }
            }
            next += 1;
        }
        let is_exhausted = !is_found && next == visited.len();
        // In a cramped room, the place that is furthest off the path must do.
        let clearances =
            visited.iter().filter(|_| is_exhausted).map(|&(anchor, _)| clearance(self.centre(anchor))).enumerate();
        let tight = clearances.filter(|&(index, clearance)| index > 0 && clearance >= pursuit.least_clearance);
        let tight = tight.max_by(|one, other| one.1.total_cmp(&other.1)).map(|(index, _)| index);
        let back = std::iter::successors(Some(tight.unwrap_or(visited.len() - 1)), |&index| {
            (index > 0).then(|| visited[index].1)
        });
        let path: Vec<_> = back.map(|index| self.centre(visited[index].0)).collect();
        let ends = &path[path.len().saturating_sub(LEG_ANCHORS_MAX + 1)..];
        let end = ends.iter().copied().find(|&end| path.len() > 1 && self.can_walk(at, end, &mut 0));
        // Physics can press a dynamic body a little into a wall, so that no line from it is open.
        let end = end.or_else(|| Some(path[path.len().checked_sub(2)?]));
        let has_refuge = is_found || tight.is_some();
        Escape { end, has_refuge, is_cornered: is_exhausted && tight.is_none() && path.len() <= CORNER_ANCHORS_MAX }
    }
}
