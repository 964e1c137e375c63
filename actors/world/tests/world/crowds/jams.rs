//! Jams on bridges, in dead ends, at crossings and in cramped rooms.

use greenroom_kernel::Random;
use greenroom_world::{Aim, Goal, Point, WalkEnd};

use super::plaza::{NPC, Npc, Plaza};
use super::{for_seeds, walled};
use crate::common::{at, centre, terrain};
use crate::movers::costs;

/// The left, top, width and height of a rectangle of tiles.
type Room = [i32; 4];

const WEST: Room = [1, 1, 12, 14];
const EAST: Room = [23, 1, 12, 14];
const BENT_PASSAGE: [Room; 3] = [[13, 3, 7, 2], [18, 3, 2, 10], [18, 11, 5, 2]];

fn is_in(rooms: &[Room], x: i32, y: i32) -> bool {
    rooms
        .iter()
        .any(|&[left, top, width, height]| (left..left + width).contains(&x) && (top..top + height).contains(&y))
}

fn dug(rooms: &[Room]) -> Plaza {
    Plaza::new(walled(40, 40, |x, y| !is_in(rooms, x, y)))
}

/// How the tiles of a river are closed.
#[derive(Clone, Copy)]
enum River {
    SetCosts,
    ClassCosts,
}

/// The west room and the east room. The tiles between them are closed, but for the bridge.
fn bridged(bridge: &[Room], river: River) -> Plaza {
    let is_bank = |x, y| is_in(&[WEST, EAST], x, y) || is_in(bridge, x, y);
    let is_river = |x, y| is_in(&[[13, 1, 10, 14]], x, y) && !is_bank(x, y);
    let symbol = |x, y| match (is_river(x, y), is_bank(x, y)) {
        (true, _) => 'S',
        (_, true) => '.',
        _ => '@',
    };
    let row = |y| (0..40).map(|x| symbol(x, y)).collect::<String>();
    let mut plaza = Plaza::new(terrain(&(0..40).map(row).collect::<Vec<_>>()));
    match river {
        River::SetCosts => {
            let tiles = (0..40).flat_map(|x| (0..40).map(move |y| (x, y))).filter(|&(x, y)| is_river(x, y));
            plaza.terrain.set_costs(&tiles.map(|(x, y)| (centre(x, y), Some(f64::INFINITY))).collect::<Vec<_>>());
        }
        River::ClassCosts => plaza.costs = costs(&[("swamp", f64::INFINITY)]),
    }
    plaza
}

fn goal(point: Point) -> Aim {
    Aim::Point(Goal { point, within: 0.0, nearest: false })
}

/// Sends walkers from each room in turn to another room. No two start or end on top of each other.
fn send(plaza: &mut Plaza, rooms: &[Room], count: usize, radii: &[f64], random: &mut Random) {
    let mut taken: [Vec<(Point, f64)>; 2] = Default::default();
    for index in 0..count {
        let radius = radii[random.up_to(radii.len() as u64 - 1) as usize];
        let ends = [index, index + 1 + random.up_to(rooms.len() as u64 - 2) as usize];
        let places = [0, 1].map(|end| {
            let ([left, top, width, height], margin) = (rooms[ends[end] % rooms.len()].map(f64::from), radius.max(0.5));
            let mut within = |length: f64| margin + (length - 2.0 * margin) * random.fraction();
            let mut places = (0..200).map(|_| at(left + within(width), top + within(height)));
            let place =
                places.find(|place| taken[end].iter().all(|(other, size)| other.distance(*place) > size + radius))?;
            taken[end].push((place, radius));
            Some(place)
        });
        if let [Some(from), Some(to)] = places {
            plaza.walk(Npc { radius, ..NPC }, from, to);
        }
    }
}

fn swap_ends_of_a_bridge(seed: u64, river: River) {
    let (bridge, count, radii): (&[Room], _, &[f64]) = match seed % 6 {
        0 => (&[[13, 7, 10, 2]], 2, &[0.7]),
        1 => (&[[13, 7, 10, 2]], 2, &[0.9]),
        2 => (&BENT_PASSAGE, 8, &[0.4, 0.9]),
        3 => (&[[13, 7, 10, 1]], 16, &[0.4, 0.5]),
        // These overhang the bridge.
        4 => (&[[13, 7, 10, 1]], 2, &[1.2]),
        _ => (&BENT_PASSAGE, 4, &[0.7, 1.2, 1.7]),
    };
    let mut plaza = bridged(bridge, river).skipping_ids(seed);
    assert!(!plaza.mover(NPC.radius).can_stand(&plaza.terrain, centre(15, 14)), "the river is open");
    send(&mut plaza, &[WEST, EAST], count, radii, &mut Random::new(seed, 0));
    plaza.arrive_by_zigzags(if count == 2 { 50.0 } else { 200.0 });
}

#[test]
fn bodies_swap_ends_of_a_bridge_between_closed_tiles() {
    for_seeds(9, &[], |seed| swap_ends_of_a_bridge(seed, River::SetCosts));
}

#[test]
fn bodies_swap_ends_of_a_bridge_between_tiles_of_a_closed_class() {
    for_seeds(6, &[], |seed| swap_ends_of_a_bridge(seed, River::ClassCosts));
}

#[test]
fn bodies_on_closed_tiles_can_leave_them() {
    for (radius, river) in
        [0.4, 0.9].into_iter().flat_map(|radius| [(radius, River::SetCosts), (radius, River::ClassCosts)])
    {
        let mut plaza = bridged(&[], river);
        plaza.walk(Npc { radius, ..NPC }, at(14.0, 4.0), at(3.0, 4.0));
        plaza.stand(Npc { radius, ..NPC }, at(14.0 - 2.0 * radius, 4.1));
        plaza.arrive(20.0);
    }
}

#[test]
fn walker_that_is_cornered_in_a_dead_end_gets_the_right_of_way() {
    for_seeds(8, &[], |seed| {
        let (mut plaza, mut random) = (dug(&[WEST, [13, 7, 14, 2]]).skipping_ids(seed), Random::new(seed, 0));
        let leaver = plaza.stand(Npc { radius: [0.9, 0.9, 0.7, 0.45][seed as usize % 4], ..NPC }, at(25.5, 8.0));
        plaza.walk(Npc { radius: 0.9, ..NPC }, at(10.0, 8.0), at(25.5, 8.0));
        (0..20 + random.up_to(60)).for_each(|_| _ = plaza.tick());
        assert!(plaza.aim(leaver, goal(at(3.0, 3.0))));
        plaza.arrive(30.0);
    });
}

#[test]
fn several_walkers_visit_a_dead_end_and_come_back() {
    for_seeds(3, &[], |seed| {
        let (mut plaza, mut random) = (dug(&[WEST, [13, 7, 14, 2]]).skipping_ids(seed), Random::new(seed, 0));
        let mut errands = [2.5, 5.0, 7.5, 10.0, 12.5].map(|y| {
            let (home, end) = (at(2.0 + 8.0 * random.fraction(), y), at(26.0, 8.0));
            let npc = Npc { radius: [0.4, 0.9][random.up_to(1) as usize], ..NPC };
            (plaza.walk(npc, home, end), vec![home, end, home])
        });
        while !plaza.walks.is_empty() {
            plaza.tick();
            for (walker, goals) in &mut errands {
                let Some(end) = plaza.ends.remove(walker) else { continue };
                assert_eq!(end, WalkEnd::Arrived);
                assert!(goals.pop().is_none_or(|point| plaza.aim(*walker, goal(point))));
            }
            assert!(plaza.time < 300.0, "they are still in the jam");
        }
        println!("{:.1} s of 300", plaza.time);
    });
}

#[test]
fn small_bodies_get_over_a_crossing_of_corridors() {
    let rooms = [[1, 15, 9, 10], [30, 15, 9, 10], [15, 1, 10, 9], [15, 30, 10, 9]];
    // In the hard scenes, the streams keep a walker from the crossing.
    for_seeds(0, &[15, 23], |seed| {
        let mut plaza = dug(&[&rooms[..], &[[10, 19, 20, 1], [19, 10, 1, 20]]].concat());
        send(&mut plaza, &rooms, 40, &[0.4, 0.5], &mut Random::new(seed, 0));
        plaza.arrive_by_zigzags(400.0);
    });
}

#[test]
fn giants_swap_cramped_rooms() {
    // Giants that have arrived must make way, and the room has no place that is well off the path. In the last
    // scenes, most giants end up in one room, or a small walker is driven a long way back.
    for_seeds(2, &[4, 7, 9, 38, 336, 363, 1284], |seed| {
        let mut plaza = dug(&[WEST, EAST, [13, 7, 10, 5]]);
        send(&mut plaza, &[WEST, EAST], 6, &[0.3, 2.4], &mut Random::new(seed, 0));
        plaza.arrive_by_zigzags(600.0);
    });
}

#[test]
fn walkers_that_drive_each_other_to_and_fro_give_up() {
    for_seeds(3, &[], |seed| {
        let length = 14 + 12 * (seed % 3) as i32;
        let (mut plaza, ogre) =
            (dug(&[[1, 1, length, 2], [length - 1, 1, 2, 12]]).skipping_ids(seed), Npc { radius: 0.9, ..NPC });
        let far = f64::from(length);
        plaza.walk(ogre, at(5.0, 2.0), at(far, 12.0));
        plaza.walk(ogre, at(far, 8.0), at(2.0, 2.0));
        // Delays of 300 s end the first walk. The second ends at the standing body that this leaves.
        plaza.finish(400.0);
        assert!(plaza.ends.values().any(|end| *end == WalkEnd::Unreachable));
    });
}

#[test]
fn walkers_that_stop_for_a_moment_again_and_again_clear_a_jam() {
    // In the hard scene, physics presses a stopped body into the wall of a bend.
    for_seeds(8, &[11], |seed| {
        let ogre = Npc { radius: 0.9, is_dynamic: seed % 4 >= 2, ..NPC };
        let (mut plaza, mut random) =
            (dug(&[&[WEST, EAST], &BENT_PASSAGE[..]].concat()).skipping_ids(seed), Random::new(seed, 0));
        let mut walkers = [[8.0, 32.0], [29.0, 4.0]].map(|ends| {
            let [from, to] = ends.map(|x| at(x, 2.0 + 12.0 * random.fraction()));
            (plaza.walk(ogre, from, to), to, random.up_to(10))
        });
        let stopped_ticks = 1 + seed % 2;
        while plaza.ends.len() < 2 {
            for (walker, to, ticks) in &mut walkers {
                *ticks = (*ticks + 1) % (10 + stopped_ticks);
                if *ticks == 10 {
                    plaza.walks.stop(*walker);
                } else if *ticks == 0 && !plaza.ends.contains_key(walker) {
                    assert!(plaza.aim(*walker, goal(*to)));
                }
            }
            plaza.tick();
            assert!(plaza.time < 70.0, "they are still in the jam");
        }
        assert!(plaza.ends.values().all(|end| *end == WalkEnd::Arrived), "{:?}", plaza.ends);
        plaza.come_to_rest(5.0);
    });
}

#[test]
fn wide_walker_beside_its_route_does_not_turn_back_for_each_new_walk() {
    let is_wall = |x, y| (12..16).contains(&x) && !(4..6).contains(&y);
    let mut plaza = Plaza::new(super::walled(24, 10, is_wall));
    let (ogre, to) = (plaza.stand(Npc { radius: 1.0, speed: 2.0, ..NPC }, at(4.2, 5.01)), at(21.0, 5.0));
    while plaza.ends.is_empty() {
        let before = plaza.position(ogre);
        assert!(plaza.aim(ogre, goal(to)) && plaza.time < 12.0);
        plaza.tick();
        assert!(plaza.position(ogre).x >= before.x, "it went back from {before:?}");
    }
}
