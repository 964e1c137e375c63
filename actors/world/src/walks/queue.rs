//! Followers that avoid each other and stay **queue** round a target that stands.
//!
//! Their ring is divided into **seats**, each as wide as a body, and the nearest followers get those. The others wait a
//! little further out. One that comes upon a follower that stands gets **in line** behind it, until that
//! follower moves. So a pack of any size comes to rest, whatever the walls.

use std::f64::consts::{PI, TAU};

use greenroom_kernel::ActorId;
use serde::{Deserialize, Serialize};

use super::Surroundings;
use crate::point::Point;

/// A ring has no more seats. Beyond that they are wider than a body.
const SEATS_MAX: usize = 256;
/// A follower gets in line behind another that is this near, and leaves the line once that is this far, as shares of
/// its own diameter.
const JOINING_GAP: f64 = 0.25;
const LEAVING_GAP: f64 = 0.75;
/// On open ground a line has a row for each so many followers. Others go on round the target.
const FOLLOWERS_FOR_A_ROW: usize = 16;

/// What a follower remembers while it queues.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Queue {
    /// It found no seat when it last asked.
    pub is_waiting: bool,
    /// How long it has tried to get to a seat. It gives up at 1.
    pub effort: f64,
    /// How many followers the target had when it last asked. If one leaves, it tries afresh.
    pub followers: usize,
    /// `None` unless it stands. It is then 0, or in a line more than the rank of the follower in front.
    pub rank: Option<u32>,
}

impl Queue {
    pub fn is_in_line(&self) -> bool {
        self.rank.is_some_and(|rank| rank > 0)
    }
}

/// A follower that queues, as the others see it.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub actor: ActorId,
    pub ring_radius: f64,
    pub body_radius: f64,
    /// The direction from the target to its seat, if it has one.
    pub seat: Option<Point>,
    /// See [`Queue::rank`].
    pub rank: Option<u32>,
}

impl Member {
    /// Half the angle that the body covers on its ring.
    fn half_angle(&self) -> f64 {
        libm::asin((self.body_radius / self.ring_radius).min(1.0))
    }

    fn shares_ring_with(&self, other: &Self) -> bool {
        (self.ring_radius - other.ring_radius).abs() < self.body_radius + other.body_radius
    }
}

/// The followers that queue round one target, in one tick.
#[derive(Default)]
pub(super) struct Pack {
    /// Sorted by actor.
    members: Vec<Member>,
    /// Those of them that have a seat.
    seated: Vec<Member>,
    radius_max: f64,
    /// The seats as the last asker saw them, unless one has been taken since.
    seats: Option<Seats>,
}

/// The seats of one ring, for bodies of one size. They are laid out from a seat that is taken, so none is wasted.
struct Seats {
    /// The radii of the ring and of the bodies.
    radii: (f64, f64),
    first_angle: f64,
    is_free: Vec<bool>,
    is_any_free: bool,
}

impl Seats {
    /// `angle` is where the first seat lies if none is taken.
    fn new(asker: &Member, angle: f64, seated: &[Member], steps: &mut u64) -> Self {
        let rivals = || seated.iter().filter(|other| other.shares_ring_with(asker));
        let first_angle = rivals().find_map(|other| other.seat).map_or(angle, angle_of);
        let count = ((PI / asker.half_angle()) as usize).clamp(1, SEATS_MAX);
        let (width, mut is_free) = (TAU / count as f64, vec![true; count]);
        for (other, seat) in rivals().filter_map(|other| Some((other, other.seat?))) {
            // Bodies can squeeze, so a rival bars only the seats that it covers by half.
            let reach = (0.5 * (other.half_angle() + asker.half_angle()) / width).max(0.5);
            let middle = (angle_of(seat) - first_angle) / width;
            for index in (middle - reach).ceil() as i64..=(middle + reach).floor() as i64 {
                is_free[index.rem_euclid(count as i64) as usize] = false;
                *steps += 1;
            }
        }
        *steps += 4 * seated.len() as u64 + count as u64 / 8;
        let (radii, is_any_free) = ((asker.ring_radius, asker.body_radius), is_free.contains(&true));
        Self { radii, first_angle, is_free, is_any_free }
    }
}

/// What the walls let a follower do, for a direction from its target.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Walled,
    /// It can stand on the ring there.
    Open,
    /// It can also walk straight there, without passing the target.
    Direct,
}

impl Pack {
    /// Members come in the order of their ids.
    pub fn add(&mut self, member: Member) {
        self.members.push(member);
        self.seated.extend(member.seat.map(|_| member));
        self.radius_max = self.radius_max.max(member.body_radius);
    }

    /// Takes a free seat that the asker can get to, and gives its direction. Of those with the highest `room`, it is
    /// the nearest to `own_bearing`.
    pub fn take_seat(
        &mut self,
        asker: Member,
        own_bearing: Point,
        mut access: impl FnMut(Point, &mut u64) -> Access,
        room: impl Fn(Point) -> u32,
        steps: &mut u64,
    ) -> Option<Point> {
        self.seats.take_if(|seats| seats.radii != (asker.ring_radius, asker.body_radius));
        let seats = self.seats.get_or_insert_with(|| Seats::new(&asker, angle_of(own_bearing), &self.seated, steps));
        if !seats.is_any_free {
            return None;
        }
        let (count, own_angle) = (seats.is_free.len() as i64, angle_of(own_bearing));
        let (width, mut best, mut reachable) = (TAU / count as f64, None, 0);
        let own = (own_angle - seats.first_angle) / width;
        for (nearest, way) in [(own.floor() as i64, -1), (own.floor() as i64 + 1, 1)] {
            // The follower can go round the target as far as the first wall.
            let mut can_go_round = true;
            for index in (0..count).map(|ahead| nearest + way * ahead) {
                let (y, x) = libm::sincos(seats.first_angle + index as f64 * width);
                let (bearing, detour) = (Point { x, y }, (index as f64 - own).abs());
                if !can_go_round && detour * width > PI / 2.0 {
                    break;
                }
                let access = access(bearing, steps);
                can_go_round &= access != Access::Walled;
                reachable += i64::from(can_go_round);
                if seats.is_free[index.rem_euclid(count) as usize] && (can_go_round || access == Access::Direct) {
                    let merit = (room(bearing), -detour);
                    best = best.filter(|&(best, _)| best >= merit).or(Some((merit, bearing)));
                }
            }
        }
        // Walls may leave a gap that has no seat in it. If they leave little of a wide ring, more rows fit inside it, and
        // the follower pushes in behind the others.
        let rivals = || self.seated.iter().filter(|other| other.shares_ring_with(&asker));
        let is_apart = |other: &Member| {
            other.seat.is_none_or(|seat| seat.dot(own_bearing) <= libm::cos(other.half_angle() + asker.half_angle()))
        };
        let rows = (asker.ring_radius / (2.0 * asker.body_radius)) as i64;
        let fits = || (rivals().count() as i64) < count.min(reachable.max(1) * rows) || rivals().all(is_apart);
        *steps += 2 * self.seated.len() as u64;
        let seat = best.map(|(_, bearing)| bearing).or_else(|| fits().then_some(own_bearing))?;
        self.seated.push(Member { seat: Some(seat), ..asker });
        self.seats = None;
        Some(seat)
    }

    /// The asker's rank in a line, if it is next to a follower that stands.
    ///
    /// It joins a line behind a follower of its own ring that is in its `way`, or behind any if it has no way because
    /// it is stalled. Once in line it counts only the followers of a lower rank, so that two never wait for each other.
    /// It keeps its rank, since with a lower rank it might no longer count the follower right in front.
    pub fn rank_in_line(
        &self,
        asker: &Member,
        at: Point,
        way: Option<Point>,
        &Surroundings { space, terrain, .. }: &Surroundings<'_>,
        steps: &mut u64,
    ) -> Option<u32> {
        let own_rank = asker.rank.filter(|&rank| rank > 0);
        let reach = asker.body_radius * (1.0 + 2.0 * if own_rank.is_some() { LEAVING_GAP } else { JOINING_GAP });
        let rows = (self.members.len() / FOLLOWERS_FOR_A_ROW).max(1) as u32;
        let (rank_max, mut near) = (if terrain.is_open_around(at) { rows } else { u32::MAX }, Vec::new());
        space.nearby(at, reach + self.radius_max, None, &mut near, steps);
        let ranks = near.iter().filter(|&&(_, actor)| actor != asker.actor).filter_map(|&(squared, actor)| {
            let other = &self.members[self.members.binary_search_by_key(&actor, |member| member.actor).ok()?];
            let (rank, offset) = (other.rank?, space.position(actor)?.minus(at));
            let counts = match own_rank {
                Some(own_rank) => rank < own_rank,
                None => way.is_none_or(|way| other.shares_ring_with(asker) && offset.dot(way) > 0.0 && rank < rank_max),
            };
            (counts && squared.sqrt() <= reach + other.body_radius).then_some(rank.saturating_add(1))
        });
        ranks.min().map(|rank| own_rank.unwrap_or(rank))
    }
}

fn angle_of(bearing: Point) -> f64 {
    libm::atan2(bearing.y, bearing.x)
}
