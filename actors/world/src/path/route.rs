//! The route that one body plans to walk.

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::point::Point;
use crate::terrain::Terrain;

/// Straight legs, from `from` through `next` to the goal. All its points are valid.
#[derive(Clone, Debug, Serialize)]
pub struct Route {
    pub(crate) from: Point,
    pub(crate) next: Point,
    /// The waypoints after `next`, the goal first.
    pub(crate) later: Vec<Point>,
    /// The fingerprint of a terrain on which every leg can be walked.
    pub(crate) checked_on: Option<u64>,
}

impl Route {
    /// The points to walk to, in order. The last is the goal.
    pub fn waypoints(&self) -> impl Iterator<Item = Point> {
        std::iter::once(self.next).chain(self.later.iter().rev().copied())
    }

    pub(crate) fn goal(&self) -> Point {
        self.later.first().copied().unwrap_or(self.next)
    }

    /// Whether a body that stands `at` some point of the first leg can walk the rest.
    pub(crate) fn is_open(&self, mut at: Point, terrain: &Terrain, steps: &mut u64) -> bool {
        self.waypoints().all(|next| terrain.walkable(std::mem::replace(&mut at, next), next, steps))
    }
}

impl<'de> Deserialize<'de> for Route {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (from, next, later, checked_on) = Deserialize::deserialize(deserializer)?;
        let route = Self { from, next, later, checked_on };
        let valid = route.from.is_valid() && route.waypoints().all(Point::is_valid);
        if valid { Ok(route) } else { Err(de::Error::custom("a route leaves the world")) }
    }
}
