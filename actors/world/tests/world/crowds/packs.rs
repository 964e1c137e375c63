//! Followers round one target, and other walks of bodies that avoid each other.

use greenroom_kernel::{ActorId, Random};
use greenroom_world::{Aim, Follow, FollowOptions, Point, WalkEnd};

use super::plaza::{LEAVER, NPC, Npc, Plaza};
use super::{cross, for_seeds, rooms, walled};
use crate::common::{at, centre};

pub fn follow(plaza: &mut Plaza, npc: Npc, from: Point, target: ActorId, stay: bool) -> ActorId {
    let options = FollowOptions { within: npc.within, stay, lose: f64::INFINITY, radius: npc.radius };
    let follower = plaza.stand(npc, from);
    assert!(plaza.aim(follower, Aim::Follow(Box::new(Follow::new(target, plaza.position(target), options)))));
    follower
}

/// It starts in rows of five, from x = 14.5 on.
fn pack(plaza: &mut Plaza, target: ActorId, count: i32, within: f64) -> Vec<ActorId> {
    (0..count).map(|n| follow(plaza, Npc { within, ..NPC }, centre(14 + n / 5, n % 5), target, true)).collect()
}

/// Runs until no body has moved for 3 s, and returns those of the pack that are then in reach.
#[track_caller]
fn settle(plaza: &mut Plaza, target: ActorId, pack: &[ActorId], within: f64) -> Vec<ActorId> {
    let (began, mut moved) = (plaza.time, plaza.time);
    let mut before = plaza.space.clone();
    while plaza.time < moved + 3.0 {
        plaza.tick();
        let mover = before.iter().find(|&(actor, place)| plaza.position(actor).distance(place) > 0.02);
        if let Some((actor, place)) = mover {
            assert!(plaza.time < began + 40.0, "of {}, {actor:?} still moves at {place:?}", pack.len());
            (before, moved) = (plaza.space.clone(), plaza.time);
        }
    }
    let is_in_reach = |wolf: &ActorId| plaza.position(*wolf).distance(plaza.position(target)) <= within;
    let in_reach: Vec<_> = pack.iter().copied().filter(is_in_reach).collect();
    println!("{} of {} are within {within} after {:.1} s", in_reach.len(), pack.len(), moved - began);
    in_reach
}

#[test]
fn pack_of_any_size_fills_its_ring_and_rests_without_moving_its_target() {
    for (count, within, avoids, places) in [
        (4, 1.0, true, 4),
        (8, 1.0, true, 6),
        (12, 1.0, true, 6),
        (12, 1.0, false, 6),
        (30, 1.0, true, 6),
        (20, 2.0, true, 14),
    ] {
        let mut plaza = Plaza::open();
        let deer = plaza.stand(Npc { avoids, ..NPC }, centre(5, 0));
        let wolves = pack(&mut plaza, deer, count, within);
        assert!(settle(&mut plaza, deer, &wolves, within).len() >= places);
        assert_eq!(plaza.position(deer), centre(5, 0));
    }
}

#[test]
fn pack_pushes_no_resting_follower_out_of_reach() {
    for skipped in [0, 5630] {
        let mut plaza = Plaza::open().skipping_ids(skipped);
        let deer = plaza.stand(NPC, centre(5, 0));
        let wolves = pack(&mut plaza, deer, 30, 1.0);
        assert!(settle(&mut plaza, deer, &wolves, 1.0).len() >= 6);
    }
}

#[test]
fn pack_rests_where_walls_leave_little_of_the_ring() {
    let corridor = walled(20, 5, |x, y| (5..13).contains(&x) && y != 2);
    let room = || walled(20, 8, |_, _| false);
    for (terrain, place) in [(corridor, centre(8, 2)), (room(), centre(0, 0)), (room(), centre(5, 0))] {
        let mut plaza = Plaza::new(terrain);
        let deer = plaza.stand(NPC, place);
        let wolves = pack(&mut plaza, deer, 10, 1.0);
        assert!(!settle(&mut plaza, deer, &wolves, 1.0).is_empty());
        assert_eq!(plaza.position(deer), place);
    }
}

#[test]
fn followers_that_wait_move_up_when_places_are_freed() {
    for (mut plaza, least) in
        [(Plaza::open(), 6), (Plaza::new(walled(20, 5, |x, y| (5..13).contains(&x) && y != 2)), 1)]
    {
        let deer = plaza.stand(NPC, centre(8, 2));
        let mut wolves = pack(&mut plaza, deer, 12, 1.0);
        for leavers in [1, 3, 0] {
            let in_reach = settle(&mut plaza, deer, &wolves, 1.0);
            assert!(in_reach.len() >= least);
            for &leaver in in_reach.iter().take(leavers) {
                plaza.remove(leaver);
                wolves.retain(|&wolf| wolf != leaver);
            }
        }
    }
}

#[test]
fn followers_that_come_one_by_one_fill_the_ring_too() {
    for (within, places) in [(1.0, 6), (1.5, 10), (2.0, 14), (3.0, 21)] {
        let mut plaza = Plaza::open();
        let (deer, mut wolves) = (plaza.stand(NPC, at(0.0, 0.0)), Vec::new());
        for n in 0..places + 2 {
            let (sine, cosine) = libm::sincos((n * n) as f64);
            wolves.push(follow(&mut plaza, Npc { within, ..NPC }, at(7.0 * cosine, 7.0 * sine), deer, true));
            (0..15).for_each(|_| _ = plaza.tick());
        }
        assert!(settle(&mut plaza, deer, &wolves, within).len() >= places);
    }
}

#[test]
fn packs_at_both_ends_of_a_corridor_each_get_at_the_target() {
    let mut plaza = Plaza::new(walled(24, 5, |x, y| (5..13).contains(&x) && y != 2));
    let deer = plaza.stand(NPC, centre(8, 2));
    let mut wolves = pack(&mut plaza, deer, 10, 1.0);
    settle(&mut plaza, deer, &wolves, 1.0);
    let latecomer = follow(&mut plaza, Npc { within: 1.0, ..NPC }, centre(0, 0), deer, true);
    wolves.push(latecomer);
    assert!(settle(&mut plaza, deer, &wolves, 1.0).contains(&latecomer));
}

#[test]
fn random_pack_among_walls_gets_at_its_target_and_rests() {
    for_seeds(16, &[174, 201, 210, 254, 278, 642], |seed| {
        let mut random = Random::new(seed, 0);
        let (door, length) = (random.up_to(5) as i32, 1 + random.up_to(6) as i32);
        let (width, pillars) = (1 + random.up_to(1) as i32, random.bits() & random.bits() & random.bits());
        let is_wall = |x: i32, y: i32| match x {
            ..6 => x % 2 == 1 && x < 5 && y % 2 == 1 && pillars >> (x + 6 * y) & 1 == 1,
            _ => x < 6 + length && !(door..door + width).contains(&y),
        };
        let mut plaza = Plaza::new(walled(24, 7, is_wall));
        let mut places = std::iter::repeat_with(|| at(0.3 + 12.0 * random.fraction(), 0.3 + 6.4 * random.fraction()));
        let place = places.find(|&place| !plaza.terrain.blocked(place)).unwrap();
        let (deer, within) = (plaza.stand(NPC, place), [1.0, 1.0, 1.5, 2.0, 4.0][random.up_to(4) as usize]);
        let wolves = pack(&mut plaza, deer, 3 + random.up_to(22) as i32, within);
        assert!(!settle(&mut plaza, deer, &wolves, within).is_empty());
    });
}

/// The followers differ in size, speed and reach, and come from all sides.
fn settle_large_mixed_pack(seed: u64, skipped: u64) {
    let mut random = Random::new(seed, 0);
    let (pillars, is_mixed) = (random.bits() & random.bits() & random.bits(), random.up_to(1) == 1);
    let is_wall = |x: i32, y: i32| match seed % 3 {
        0 => false,
        1 => x % 3 == 1 && y % 3 == 1 && pillars >> (x / 3 + 8 * (y / 3)) & 1 == 1,
        _ => (x == 8 || x == 16) && y % 8 != 4 || y == 12 && x % 8 != 4,
    };
    let mut plaza = Plaza::new(walled(24, 24, is_wall)).skipping_ids(skipped);
    plaza.tick_rate = [10.0, 20.0, 20.0, 30.0][random.up_to(3) as usize];
    let mut tiles: Vec<_> = (0..24 * 24).map(|n| (n % 24, n / 24)).filter(|&(x, y)| !is_wall(x, y)).collect();
    let mut free_place = |random: &mut Random| {
        let (x, y) = tiles.swap_remove(random.up_to(tiles.len() as u64 - 1) as usize);
        centre(x, y)
    };
    let deer = plaza.stand(NPC, free_place(&mut random));
    let random_npc = |random: &mut Random| Npc {
        radius: [0.25, 0.4, 0.4, 0.5][random.up_to(3) as usize],
        speed: 2.5 + 3.5 * random.fraction(),
        within: [1.1, 1.5, 2.0, 4.0][random.up_to(3) as usize],
        ..NPC
    };
    let (usual, mut wolves) = (random_npc(&mut random), Vec::new());
    for _ in 0..2 + random.up_to(70) {
        let npc = if is_mixed { random_npc(&mut random) } else { usual };
        wolves.push(follow(&mut plaza, npc, free_place(&mut random), deer, true));
    }
    assert!(!settle(&mut plaza, deer, &wolves, if is_mixed { 4.0 } else { usual.within }).is_empty());
}

#[test]
fn large_mixed_pack_gets_at_its_target_and_rests() {
    for_seeds(4, &[13, 48], |seed| settle_large_mixed_pack(seed, 0));
    // The others keep pushing one follower just out of reach.
    for skipped in [11_831, 14_247] {
        settle_large_mixed_pack(48, skipped);
    }
}

#[test]
fn pack_surrounds_a_target_that_has_stopped() {
    let mut plaza = Plaza::open();
    let deer = plaza.walk(Npc { speed: 2.0, ..NPC }, at(8.0, 0.0), at(20.0, 0.0));
    let wolf = Npc { speed: 4.0, within: 1.5, ..NPC };
    let wolves: Vec<_> = (1..=8).map(|n| follow(&mut plaza, wolf, at(-f64::from(n), 0.0), deer, true)).collect();
    assert_eq!(settle(&mut plaza, deer, &wolves, 1.5), wolves);
    assert!(plaza.time < 23.0);
}

#[test]
fn full_ring_leaves_room_on_a_wider_one() {
    let mut plaza = Plaza::open();
    let deer = plaza.stand(NPC, at(8.0, 2.0));
    let wolves = pack(&mut plaza, deer, 8, 1.0);
    settle(&mut plaza, deer, &wolves, 1.0);
    let archer = follow(&mut plaza, Npc { within: 4.0, ..NPC }, at(20.0, 2.0), deer, true);
    assert_eq!(settle(&mut plaza, deer, &[archer], 4.0), [archer]);
}

#[test]
fn wide_follower_catches_a_target_that_hugs_a_wall() {
    for radius in [0.6, 0.9, 1.4, 2.2] {
        for place in [at(0.3, 3.0), at(0.05, 0.05), at(5.9, 0.5), at(5.95, 3.5), at(3.0, 6.9)] {
            let mut plaza = Plaza::new(walled(13, 7, |x, y| x == 6 && y != 3));
            let rat = plaza.stand(Npc { avoids: false, ..NPC }, place);
            let ogre = follow(&mut plaza, Npc { radius, avoids: false, within: 1.0, ..NPC }, at(3.0, 4.0), rat, false);
            plaza.finish(5.0);
            assert_eq!(plaza.ends[&ogre], WalkEnd::Arrived, "radius {radius}, {place:?}");
        }
    }
}

#[test]
fn follower_with_a_long_stride_stops_beside_its_target() {
    for speed in [8.0, 100.0] {
        let mut plaza = Plaza::open();
        plaza.tick_rate = 1.0;
        let npc = Npc { speed, avoids: false, within: 1.0, ..NPC };
        let deer = plaza.stand(npc, at(0.0, 0.0));
        let wolf = follow(&mut plaza, npc, at(12.0, 0.0), deer, false);
        plaza.finish(5.0);
        assert!(plaza.position(wolf).distance(at(0.9, 0.0)) < 0.01, "{:?}", plaza.position(wolf));
    }
}

#[test]
fn chain_of_short_walks_keeps_its_speed_and_shows_it() {
    for leg in [0.17, 0.2] {
        let mut plaza = Plaza::open();
        let walker = plaza.stand(NPC, at(0.0, 0.0));
        for n in 1..=60 {
            assert!(plaza.aim(walker, Aim::Point(at(f64::from(n) * leg, 0.0).into())));
            assert!(plaza.walks.velocity(walker).unwrap().distance(at(NPC.speed, 0.0)) < 1e-6);
            plaza.finish(1.0);
        }
        assert!((plaza.time / (60.0 * leg / NPC.speed) - 1.0).abs() < 0.07, "{} s for legs of {leg}", plaza.time);
    }
}

#[test]
fn walkers_do_not_give_up_as_a_long_jam_clears() {
    let mut plaza = Plaza::new(walled(22, 6, |x, y| (6..16).contains(&x) && !(2..4).contains(&y)));
    for y in [1.0, 3.0, 5.0] {
        for x in [2.0, 20.0] {
            plaza.walk(Npc { radius: 0.9, ..NPC }, at(x, y), at(22.0 - x, y));
        }
    }
    (0..600).for_each(|_| _ = plaza.tick());
    assert!(plaza.ends.values().all(|end| *end == WalkEnd::Arrived), "{:?}", plaza.ends);
}

#[test]
fn dynamic_walkers_keep_their_distance_while_they_wait_for_each_other() {
    for skipped in [0, 100, 200] {
        let mut plaza = rooms(1, 6).skipping_ids(skipped);
        cross(&mut plaza, Npc { is_dynamic: true, ..LEAVER }, [6, 6]);
        while !plaza.walks.is_empty() {
            plaza.tick();
            assert!(plaza.nearest_pair() >= 0.7 && plaza.time < 90.0, "{} at {}", plaza.nearest_pair(), plaza.time);
        }
    }
}

#[test]
fn dynamic_walkers_that_stop_in_a_jam_keep_their_distance() {
    for_seeds(6, &[], |seed| {
        let (mut plaza, mut random) = (rooms(1, 1).skipping_ids(seed), Random::new(seed, 0));
        let mut walkers = Vec::new();
        for (row, (from, to)) in (1..7).flat_map(|row| [(row, (3.5, 18.5)), (row, (17.5, 1.5))]) {
            let [from, to] = [from, to].map(|x| at(x, f64::from(row) + 0.5));
            walkers.push((plaza.walk(Npc { is_dynamic: true, ..LEAVER }, from, to), to, 0));
        }
        while plaza.ends.len() < walkers.len() {
            for (walker, to, stopped_ticks) in &mut walkers {
                if plaza.ends.contains_key(walker) {
                    continue;
                } else if *stopped_ticks > 0 {
                    *stopped_ticks -= 1;
                    assert!(*stopped_ticks > 0 || plaza.aim(*walker, Aim::Point((*to).into())));
                } else if random.up_to(60) == 1 {
                    plaza.walks.stop(*walker);
                    *stopped_ticks = 1 + random.up_to(10);
                }
            }
            plaza.tick();
            assert!(plaza.nearest_pair() >= 0.7 && plaza.time < 90.0, "{} at {}", plaza.nearest_pair(), plaza.time);
        }
        assert!(plaza.ends.values().all(|end| *end == WalkEnd::Arrived), "{:?}", plaza.ends);
    });
}

#[test]
fn pack_does_not_push_a_dynamic_target_in_a_corner() {
    for skipped in 0..4 {
        let mut plaza = Plaza::new(walled(18, 6, |_, _| false)).skipping_ids(skipped);
        let deer = plaza.stand(Npc { is_dynamic: true, ..NPC }, centre(1, 1));
        let wolves = pack(&mut plaza, deer, 8, 1.0);
        assert!(settle(&mut plaza, deer, &wolves, 1.0).len() >= 3);
        assert_eq!(plaza.position(deer), centre(1, 1));
    }
}

#[test]
fn dynamic_body_at_rest_makes_way_in_a_passage_that_a_wide_walker_fills() {
    for skipped in 0..4 {
        let mut plaza = rooms(2, 6).skipping_ids(skipped);
        plaza.stand(Npc { is_dynamic: true, ..NPC }, at(12.5, 4.45));
        plaza.walk(Npc { radius: 0.9, is_dynamic: true, ..NPC }, at(4.0, 5.0), at(22.0, 5.0));
        while !plaza.walks.is_empty() {
            plaza.tick();
            assert!(plaza.nearest_pair() >= 0.7 && plaza.time < 30.0, "{} at {}", plaza.nearest_pair(), plaza.time);
        }
        assert!(plaza.ends.values().all(|end| *end == WalkEnd::Arrived), "{:?}", plaza.ends);
    }
}

#[test]
fn dynamic_bodies_that_stop_in_a_squeeze_are_not_thrown_into_a_wall() {
    let (mut plaza, ogre) = (Plaza::new(walled(5, 2, |_, _| false)), Npc { radius: 0.9, is_dynamic: true, ..NPC });
    let mut ogres = Vec::new();
    for x in [1.0, 2.5, 4.0] {
        ogres.push(plaza.walk(ogre, at(x, 1.0), at(2.5, 1.01)));
    }
    plaza.tick();
    ogres.iter().for_each(|&ogre| plaza.walks.stop(ogre));
    for _ in 0..100 {
        plaza.tick();
        let fits = |&ogre: &ActorId| plaza.mover(0.89).can_stand(&plaza.terrain, plaza.position(ogre));
        assert!(ogres.iter().all(fits) && plaza.nearest_pair() >= 0.7, "at {}", plaza.time);
    }
}
