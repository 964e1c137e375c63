//! Bodies that meet in narrow passages, or queue for them.

use greenroom_kernel::Random;
use greenroom_world::{Mover, Point, WalkEnd};

use super::plaza::{LEAVER, NPC, Npc, Plaza};
use super::{for_seeds, walled};
use crate::common::{at, reloaded, saved};

/// A west room, a corridor of that width with 0, 1 or 2 bends, and an east room. Both rooms are 15 tiles wide, and the
/// map is 39 tiles wide.
fn corridor(width: i32, bends: u32) -> Plaza {
    let is_free = |x: i32, y: i32| {
        let (is_top_row, is_shaft) = ((4..4 + width).contains(&y), (19..19 + width).contains(&x));
        let is_bent = is_top_row && x < 19 || is_shaft && (4..15 + width).contains(&y);
        match bends {
            0 => is_top_row,
            1 => is_bent || x >= 16 && y >= 13,
            _ => is_bent || (15..15 + width).contains(&y) && x >= 19,
        }
    };
    Plaza::new(walled(39, 21, |x, y| (15..24).contains(&x) && !is_free(x, y)))
}

/// Sends the walkers through the corridor, from the west and from the east by turns.
fn swap_rooms(plaza: &mut Plaza, npcs: impl IntoIterator<Item = Npc>) {
    for (index, npc) in (0..).zip(npcs) {
        let (x, y) = (3.0 + 3.2 * f64::from(index / 10), 3.0 + 3.2 * f64::from(index / 2 % 5));
        let x = if index % 2 == 0 { x } else { 39.0 - x };
        plaza.walk(npc, at(x, y), at(39.0 - x, y));
    }
}

#[test]
fn two_of_any_width_swap_ends_of_a_corridor() {
    let pairs = [0.55, 0.6, 0.65, 0.75, 0.9, 1.0].map(|radius| (2, [radius; 2]));
    let others = [(2, [0.4, 0.9]), (2, [1.0, 0.5]), (3, [0.9, 0.9]), (3, [1.2, 1.2]), (3, [1.5, 1.5]), (5, [2.5, 2.0])];
    let scenes = [&pairs[..], &others].concat();
    // In the hard scene, the two are wedged exactly side by side.
    for_seeds(3 * scenes.len() as u64, &[522], |seed| {
        let (width, radii) = scenes[seed as usize / 3 % scenes.len()];
        let mut plaza = corridor(width, seed as u32 % 3).skipping_ids(seed);
        swap_rooms(&mut plaza, radii.map(|radius| Npc { radius, ..NPC }));
        plaza.arrive(50.0);
    });
}

#[test]
fn groups_of_mixed_widths_and_speeds_swap_ends_of_a_corridor() {
    // A body only just fits into the corridor, is pinned in a corner, or reaches a corner in the middle of a tick.
    for_seeds(6, &[17, 96, 114, 305, 317, 359, 376, 425, 436, 521, 563], |seed| {
        let mut random = Random::new(seed, 0);
        let width = 2 + random.up_to(1) as i32;
        let half = f64::from(width) / 2.0;
        let radii = [[half; 2], [0.15, half], [0.4, 0.9 * half], [0.6 * half, 0.75 * half]][random.up_to(3) as usize];
        let speeds = [[3.0; 2], [1.0, 6.0], [8.0; 2], [1.5; 2]][random.up_to(3) as usize];
        let (mut plaza, count) = (corridor(width, seed as u32 % 3), 2 + 2 * random.up_to(5));
        plaza.tick_rate = [10.0, 20.0, 20.0, 30.0][random.up_to(3) as usize];
        let mut either = |values: [f64; 2]| values[random.up_to(1) as usize];
        swap_rooms(&mut plaza, (0..count).map(|_| Npc { radius: either(radii), speed: either(speeds), ..NPC }));
        plaza.finish(300.0);
        assert!(plaza.ends.values().all(|end| *end == WalkEnd::Arrived), "{:?}", plaza.ends);
    });
}

/// A west room and an east room, both 14 tiles wide. The corridor between them is diagonal or winds, and may have dead
/// ends beside it.
fn winding_corridor(width: i32, random: &mut Random) -> Plaza {
    let (mut x, mut y, mut blocks) = (12, 5, Vec::new());
    let longest = [1, 1, 3, 8][random.up_to(3) as usize];
    while x < 26 {
        let [east, south] = [(); 2].map(|()| 1 + random.up_to(longest - 1) as i32);
        let south = south.min(19 - y);
        blocks.extend((0..east).map(|step| (x + step, y)).chain((0..south).map(|step| (x + east, y + step))));
        (x, y) = (x + east, y + south);
    }
    blocks.push((x, y));
    for _ in 0..random.up_to(3) {
        let ((x, y), side) =
            (blocks[random.up_to(blocks.len() as u64 - 1) as usize], [-1, 1][random.up_to(1) as usize]);
        blocks.extend((1..=1 + random.up_to(5) as i32).map(|step| (x, y + side * step)));
    }
    let is_dug =
        |x, y| blocks.iter().any(|&(left, top)| (left..left + width).contains(&x) && (top..top + width).contains(&y));
    Plaza::new(walled(40, 24, |x, y| (14..26).contains(&x) && !is_dug(x, y)))
}

#[test]
fn groups_of_any_widths_swap_ends_of_a_winding_corridor() {
    for_seeds(8, &[], |seed| {
        let mut random = Random::new(seed, 0);
        let width = 2 + random.up_to(2) as i32;
        let mut plaza = winding_corridor(width, &mut random);
        plaza.tick_rate = [5.0, 10.0, 20.0, 20.0, 30.0][random.up_to(4) as usize];
        for index in 0..2 + random.up_to(6) {
            let radius = f64::from(width) * (0.1 + 0.4 * random.fraction().sqrt());
            let (x, y) = (if index % 2 == 0 { 3.0 } else { 37.0 }, 3.0 + 6.0 * (index / 2) as f64);
            plaza.walk(Npc { radius, speed: 1.5 + 4.0 * random.fraction(), ..NPC }, at(x, y), at(40.0 - x, y));
        }
        plaza.arrive_by_zigzags(300.0);
    });
}

#[test]
fn long_files_of_small_bodies_swap_ends_of_a_corridor() {
    // In the hard scene, the two files plug the corridor.
    for_seeds(4, &[61], |seed| {
        let mut random = Random::new(seed, 0);
        let mut plaza = winding_corridor(1 + i32::from(seed % 4 == 3), &mut random);
        let npc = Npc { radius: [0.4, 0.4, 0.5, 0.3][random.up_to(3) as usize], ..LEAVER };
        for index in 0..10 + random.up_to(40) {
            let (x, y) = (2.0 + 1.1 * (index / 20) as f64, 4.0 + 1.1 * (index / 2 % 10) as f64);
            let [x, goal_x] = if index % 2 == 0 { [x, 38.0] } else { [40.0 - x, 2.0] };
            plaza.walk(npc, at(x, y), at(goal_x, 12.0));
        }
        plaza.arrive_by_zigzags(300.0);
    });
}

/// A walker goes through a winding corridor in which up to three bodies stand.
fn pass_standing_bodies(seed: u64, skipped_ids: u64) {
    let mut random = Random::new(seed, 0);
    let width = 2 + random.up_to(2) as i32;
    let mut plaza = winding_corridor(width, &mut random).skipping_ids(skipped_ids);
    let npc = |random: &mut Random| {
        let radius = f64::from(width) * (0.1 + 0.4 * random.fraction().sqrt());
        Npc { radius, speed: 1.5 + 4.0 * random.fraction(), ..NPC }
    };
    let mut taken: Vec<(Point, f64)> = Vec::new();
    for _ in 0..1 + random.up_to(2) {
        let npc = npc(&mut random);
        let mut places = (0..200).map(|_| at(14.0 + random.up_to(24) as f64 / 2.0, random.up_to(48) as f64 / 2.0));
        let is_free = |place: &Point| {
            Mover::with_radius(npc.radius).can_stand(&plaza.terrain, *place)
                && taken.iter().all(|(other, radius)| other.distance(*place) > radius + npc.radius)
        };
        if let Some(place) = places.find(is_free) {
            plaza.stand(npc, place);
            taken.push((place, npc.radius));
        }
    }
    plaza.walk(npc(&mut random), at(3.0, 3.0), at(37.0, 3.0));
    plaza.arrive_by_zigzags(200.0);
    plaza.come_to_rest(30.0);
}

#[test]
fn standing_bodies_make_way_out_of_a_corridor() {
    // The walker is wedged beside a body until it withdraws, or keeps going back to rejoin its route.
    let wedged = [23, 29, 39, 50, 101_512];
    // A body is nudged into a niche that is too shallow, or the walker follows a body down a staircase of walls.
    let (trapped, zigzagging) = ([1632, 4410, 9006], [6350, 11_390, 20_216]);
    // The walker veers round a body until its walk heads back to the route.
    let veering = [70_901];
    // The walker slides to and fro at a corner, or weaves from one waypoint to the next.
    let (sliding, weaving) = ([50_190, 69_159], [27_404, 50_986, 78_197, 205_218]);
    let hard_seeds = [&wedged[..], &trapped, &zigzagging, &veering, &sliding, &weaving].concat();
    for_seeds(6, &hard_seeds, |seed| pass_standing_bodies(seed, 0));
}

#[test]
fn standing_bodies_get_out_of_shallow_niches() {
    // Each scene has a seed and a number of ids to skip.
    // The shortest way to a refuge leads through the body that drives the other back.
    let through_the_driver = [(14_515, 172), (21_328, 207)];
    // The body in the niche is driven by another standing body.
    let in_a_row = [(39_948, 169), (201_532, 1), (402_374, 0)];
    // The nearest refuge is the niche that the body has just left.
    let back_again = [(319_899, 0)];
    // The only way out leads close by the walker.
    let close_by = [(500_216, 0)];
    for (seed, skipped_ids) in [&through_the_driver[..], &in_a_row, &back_again, &close_by].concat() {
        (0..3).for_each(|more| pass_standing_bodies(seed, skipped_ids + more));
    }
}

/// A tick is then several steps. A body can be pushed off its line in one step, and meet nothing in the next.
#[test]
fn wide_bodies_keep_out_of_walls_at_low_tick_rates() {
    for_seeds(12, &[37, 47, 56], |seed| {
        let mut plaza = winding_corridor(2, &mut Random::new(seed, 0));
        plaza.tick_rate = [5.0, 2.0, 1.0][seed as usize % 3];
        let npcs = [0.9, 0.2, 0.7, 0.3, 0.2, 0.8, 0.3, 0.6].map(|radius| Npc { radius, speed: 6.0, ..NPC });
        swap_rooms(&mut plaza, npcs);
        plaza.finish(300.0);
    });
}

#[test]
fn walkers_keep_their_places_in_a_long_queue() {
    for (width, radius, count) in [(1, 0.4, 150), (2, 0.9, 30)] {
        let (door, goal) = (at(30.0, 15.0 + f64::from(width) / 2.0), at(38.0, 15.0));
        let mut plaza = Plaza::new(walled(40, 30, |x, y| x == 30 && !(15..15 + width).contains(&y)));
        let rows = (5.0 / radius) as i32;
        let place = |n: i32| at(27.0 - 2.5 * radius * f64::from(n / rows), 9.0 + 2.5 * radius * f64::from(n % rows));
        let mut nearest: Vec<_> =
            (0..count).map(|n| (plaza.walk(Npc { radius, ..LEAVER }, place(n), goal), f64::INFINITY)).collect();
        let mut setback: f64 = 0.0;
        while !plaza.walks.is_empty() && plaza.time < 200.0 {
            plaza.tick();
            for (walker, nearest) in &mut nearest {
                let Some(place) = plaza.space.position(*walker).filter(|place| place.x < door.x) else { continue };
                *nearest = nearest.min(place.distance(door));
                setback = setback.max(place.distance(door) - *nearest);
            }
        }
        assert!(setback < 4.0 * radius, "a walker with a radius of {radius} fell back by {setback}");
        plaza.arrive(1.0);
    }
}

#[test]
fn a_save_changes_nothing_in_a_retreat() {
    let [mut plaza, mut twin] = [(); 2].map(|()| {
        let mut plaza = corridor(2, 2);
        swap_rooms(&mut plaza, [Npc { radius: 0.9, ..NPC }; 4]);
        plaza
    });
    while !plaza.walks.is_empty() {
        (twin.crowd, twin.walks) = (reloaded(&twin.crowd), reloaded(&twin.walks));
        assert!(plaza.tick() == twin.tick() && plaza.time < 90.0);
        assert_eq!(saved(&plaza.crowd), saved(&twin.crowd));
    }
}

#[test]
fn walks_end_where_there_is_no_room_to_pass_at_all() {
    let (mut plaza, ogre) = (Plaza::new(walled(14, 2, |_, _| false)), Npc { radius: 0.9, ..NPC });
    plaza.walk(ogre, at(4.0, 1.0), at(13.0, 1.0));
    plaza.walk(ogre, at(10.0, 1.0), at(1.0, 1.0));
    plaza.finish(300.0);
}
