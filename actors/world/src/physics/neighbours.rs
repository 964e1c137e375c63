//! Finds the bodies near a point, at a bounded cost however many are piled up there.

use greenroom_kernel::{ActorId, IdMap};

use crate::point::Point;
use crate::space::{SortedBodies, SpatialIndex};

/// Of the bodies whose centres are on one tile, only this many collide with other bodies: those with the lowest ids.
const BODIES_PER_TILE_MAX: usize = 16;
/// Once a tick has looked at this many bodies and cells, it finds no more.
const LOOKS_PER_TICK_MAX: u64 = 4_000_000;
/// The bodies are sorted by place if at least one in so many looks round, and at least so many in all.
const BODIES_PER_SEEKER_MAX: usize = 8;
const SEEKERS_MIN: usize = 256;

type Placed = (ActorId, Point);
/// The bodies of one cell.
type Group<'a> = &'a mut dyn ExactSizeIterator<Item = Placed>;

pub(super) struct NeighbourFinder<'a> {
    space: &'a SpatialIndex,
    /// It gives the same groups as `space`, and is only faster.
    sorted: Option<SortedBodies<'a>>,
    /// The bodies that count in each large group, keyed by the id of the group's first body.
    thinned: IdMap<ActorId, Vec<Placed>>,
    looks: u64,
}

impl<'a> NeighbourFinder<'a> {
    pub fn new(space: &'a SpatialIndex, seekers: usize) -> Self {
        let is_worth_sorting = seekers >= SEEKERS_MIN.max(space.len() / BODIES_PER_SEEKER_MAX);
        Self { space, sorted: is_worth_sorting.then(|| SortedBodies::of(space)), thinned: IdMap::default(), looks: 0 }
    }

    pub fn position(&self, actor: ActorId) -> Option<Point> {
        self.space.position(actor)
    }

    /// Prepares for looks from near that point.
    pub fn read_ahead(&self, at: Point) {
        self.sorted.iter().for_each(|sorted| sorted.read_ahead(at));
    }

    /// Gives `visit` each group that meets the rectangle, and the bodies that count in it if it is large.
    #[inline]
    fn visit_groups(&mut self, bounds: [Point; 2], mut visit: impl FnMut(Group<'_>, Option<&[Placed]>)) -> u64 {
        let visit = |group: Group<'_>| {
            let kept = thinned(&mut self.thinned, group);
            visit(group, kept);
        };
        match &self.sorted {
            Some(sorted) => sorted.visit_groups(bounds, visit),
            None => self.space.visit_groups(bounds, visit),
        }
    }

    /// Whether the body, which is at that point, is one of the [`BODIES_PER_TILE_MAX`] on its tile that collide.
    pub fn admits(&mut self, actor: ActorId, at: Point) -> bool {
        let mut is_admitted = true;
        self.visit_groups([at, at], |_, kept| {
            if let Some(kept) = kept {
                is_admitted = kept.binary_search_by_key(&(at.tile().key(), actor), order).is_ok();
            }
        });
        is_admitted
    }

    /// Replaces `found` by the bodies within `reach` of `centre` along both axes, in no fixed order.
    pub fn around(&mut self, centre: Point, reach: f64, found: &mut Vec<Placed>) {
        found.clear();
        if self.looks >= LOOKS_PER_TICK_MAX {
            return;
        }
        let cells = self.visit_groups(centre.square(reach), |group, kept| match kept {
            Some(kept) => found.extend_from_slice(kept),
            None => found.extend(group),
        });
        self.looks += cells + found.len() as u64;
        found.retain(|(_, at)| (at.x - centre.x).abs() <= reach && (at.y - centre.y).abs() <= reach);
    }
}

/// The bodies of a group that collide, sorted by [`order`]. In a small group all do, and the group is not read.
fn thinned<'a>(
    known: &'a mut IdMap<ActorId, Vec<Placed>>,
    group: &mut dyn ExactSizeIterator<Item = Placed>,
) -> Option<&'a [Placed]> {
    if group.len() <= BODIES_PER_TILE_MAX {
        return None;
    }
    let first = group.next()?;
    Some(known.entry(first.0).or_insert_with(|| {
        let mut bodies: Vec<_> = group.chain([first]).collect();
        bodies.sort_unstable_by_key(order);
        let tiles = bodies.chunk_by(|one, next| one.1.tile() == next.1.tile());
        tiles.flat_map(|tile| tile.iter().take(BODIES_PER_TILE_MAX)).copied().collect()
    }))
}

fn order(&(actor, at): &Placed) -> (u64, ActorId) {
    (at.tile().key(), actor)
}
