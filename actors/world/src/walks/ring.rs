//! The places round a target, which its followers share out so that they do not stand on one spot.
//!
//! Every follower gets a place, unless it [queues](super::queue).

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use greenroom_kernel::ActorId;
use serde::{Deserialize, Serialize};

use super::queue::{Access, Member, Pack};
use crate::point::Point;
use crate::space::SpatialIndex;

/// A ring has this many sectors, one for each bit of a mask.
const SECTORS: u32 = u64::BITS;
/// Followers keep at most a third of the ring between them.
const SPACING_MAX: u32 = SECTORS / 3;

/// One follower's place.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Place {
    pub sector: u8,
    /// The direction from the target to the place. `None` for a follower that comes straight, from wherever it is.
    pub bearing: Option<Point>,
}

/// What each follower reports in each tick.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub target: ActorId,
    pub follower: ActorId,
    pub sector: Option<u8>,
    /// `None` unless it queues.
    pub member: Option<Member>,
}

/// The rings of the targets round which a follower asks for a place in this tick.
pub(super) struct Rings(BTreeMap<ActorId, Ring>);

#[derive(Default)]
struct Ring {
    /// Sorted.
    followers: Vec<ActorId>,
    pack: Pack,
    taken: u64,
    /// How many other bodies stand within reach of the target, once those have been looked for.
    bystanders: Option<usize>,
}

/// A follower that asks for a place.
pub(super) struct Newcomer {
    pub actor: ActorId,
    pub at: Point,
    pub target: ActorId,
    pub target_at: Point,
    pub within: f64,
    /// The widest angle that it wants between itself and its neighbours.
    pub elbow_room: f64,
}

impl Rings {
    pub fn new(targets: impl Iterator<Item = ActorId>) -> Self {
        Self(targets.map(|target| (target, Ring::default())).collect())
    }

    /// Claims come in the order of the followers' ids.
    pub fn add(&mut self, Claim { target, follower, sector, member }: Claim) {
        if let Some(ring) = self.0.get_mut(&target) {
            ring.followers.push(follower);
            member.into_iter().for_each(|member| ring.pack.add(member));
            ring.taken |= sector.map_or(0, |sector| bit(sector.into()));
        }
    }

    pub fn follower_count(&self, target: ActorId) -> usize {
        self.0.get(&target).map_or(0, |ring| ring.followers.len())
    }

    pub fn pack(&self, target: ActorId) -> Option<&Pack> {
        self.0.get(&target).map(|ring| &ring.pack)
    }

    /// [`Self::choose`] for a follower that queues. `None` if there is no seat for it.
    pub fn choose_seat(
        &mut self,
        newcomer: &Newcomer,
        member: Member,
        space: &SpatialIndex,
        access: impl FnMut(Point, &mut u64) -> Access,
        steps: &mut u64,
    ) -> Option<Place> {
        let ring = self.0.entry(newcomer.target).or_default();
        let bodies = ring.followers.len() + ring.count_bystanders(newcomer, space, steps);
        let own_bearing = newcomer.target_at.direction_to(newcomer.at);
        let own_bearing = own_bearing.unwrap_or_else(|| bearing_of(sector_by_id(newcomer.actor)));
        // Seats are far enough apart as they are, so room counts only up to an even share of the ring.
        let (spacing, taken) = ((SECTORS as usize / bodies.max(1)).min(SPACING_MAX as usize) as u32, ring.taken);
        let room = |bearing: Point| {
            let others = taken.rotate_right(sector_of(bearing));
            others.trailing_zeros().min(others.leading_zeros() + 1).min(spacing - spacing / 4)
        };
        let bearing = ring.pack.take_seat(member, own_bearing, access, room, steps)?;
        ring.taken |= bit(sector_of(bearing));
        Some(Place { sector: sector_of(bearing) as u8, bearing: Some(bearing) })
    }

    /// The nearest place that leaves an even share of the ring to each body, or the roomiest that is left.
    /// `is_open` says whether walls allow a bearing.
    pub fn choose(
        &mut self,
        newcomer: &Newcomer,
        space: &SpatialIndex,
        mut is_open: impl FnMut(Point, &mut u64) -> bool,
        steps: &mut u64,
    ) -> Place {
        let ring = self.0.entry(newcomer.target).or_default();
        let bodies = ring.followers.len() + ring.count_bystanders(newcomer, space, steps);
        let own_bearing = newcomer.target_at.direction_to(newcomer.at);
        let by_id = sector_by_id(newcomer.actor);
        let own = own_bearing.map_or(by_id, sector_of);
        let wanted = (newcomer.elbow_room / TAU * f64::from(SECTORS)).ceil().min(SPACING_MAX.into()) as u32;
        let spacing = (SECTORS as usize / bodies.max(1)).min(wanted as usize).max(1) as u32;
        *steps += 20;

        // A follower that is there already puts up with a little less room, rather than move.
        let is_there = newcomer.at.distance(newcomer.target_at) <= newcomer.within;
        let own_spacing = if is_there { spacing - spacing / 4 } else { spacing };
        if bodies <= 1 || own_bearing.is_some() && too_near(ring.taken, own_spacing) & bit(own) == 0 {
            ring.taken |= bit(own);
            return Place { sector: own as u8, bearing: own_bearing.filter(|_| bodies > 1) };
        }
        let (taken, own) = if ring.taken == u64::MAX { (0, by_id) } else { (ring.taken, own) };
        let mut walled = 0;
        for spacing in (1..=spacing).rev() {
            let free = !too_near(taken, spacing) & !walled;
            let nearest_first = (0..SECTORS).map(|n| if n % 2 == 0 { own + n / 2 } else { own + SECTORS - 1 - n / 2 });
            for sector in nearest_first.filter(|&sector| free & bit(sector) != 0).map(|sector| sector % SECTORS) {
                if is_open(bearing_of(sector), steps) {
                    ring.taken |= bit(sector);
                    return Place { sector: sector as u8, bearing: Some(bearing_of(sector)) };
                }
                walled |= bit(sector);
            }
            *steps += 8;
        }
        Place { sector: own as u8, bearing: None }
    }
}

impl Ring {
    /// Marks their sectors as taken. A follower that has arrived, and is busy biting, is such a body.
    fn count_bystanders(&mut self, newcomer: &Newcomer, space: &SpatialIndex, steps: &mut u64) -> usize {
        if let Some(count) = self.bystanders {
            return count;
        }
        let mut near = Vec::new();
        space.nearby(newcomer.target_at, newcomer.within, None, &mut near, steps);
        near.retain(|(_, actor)| *actor != newcomer.target && self.followers.binary_search(actor).is_err());
        near.truncate(SECTORS as usize);
        let bearings = near.iter().filter_map(|&(_, actor)| newcomer.target_at.direction_to(space.position(actor)?));
        self.taken |= bearings.fold(0, |taken, bearing| taken | bit(sector_of(bearing)));
        *steps += 4 * near.len() as u64;
        *self.bystanders.insert(near.len())
    }
}

fn bit(sector: u32) -> u64 {
    1 << (sector % SECTORS)
}

/// Ids that follow each other are about a golden angle apart.
fn sector_by_id(ActorId(id): ActorId) -> u32 {
    (id.wrapping_mul(39) % u64::from(SECTORS)) as u32
}

fn bearing_of(sector: u32) -> Point {
    let (y, x) = libm::sincos(f64::from(sector) * TAU / f64::from(SECTORS));
    Point { x, y }
}

fn sector_of(bearing: Point) -> u32 {
    let turns = libm::atan2(bearing.y, bearing.x) / TAU + 1.0;
    (turns * f64::from(SECTORS) + 0.5) as u32 % SECTORS
}

/// The sectors that are less than `spacing` sectors from a taken one.
fn too_near(taken: u64, spacing: u32) -> u64 {
    (0..spacing).fold(0, |near, by| near | taken.rotate_left(by) | taken.rotate_right(by))
}
