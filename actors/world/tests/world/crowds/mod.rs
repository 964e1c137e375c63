//! Bodies that avoid each other. Every tick of every test checks distances, walls and speeds: see `plaza`.
//!
//! Ids break ties, so `FIRST_ID=500` gives other runs of the same scenes.

mod flights;
mod glides;
mod jams;
mod packs;
mod passages;
mod plaza;
mod random;

use std::f64::consts::TAU;
use std::panic::{RefUnwindSafe, catch_unwind};

use greenroom_kernel::{ActorId, KindId};
use greenroom_world::{Aim, Follow, FollowOptions, Point, Push, Terrain, WalkEnd};

use self::plaza::{LEAVER, NPC, Npc, Plaza};
use crate::common::{at, centre, terrain};
use crate::guided_walks::path;

fn walled(width: i32, height: i32, is_wall: impl Fn(i32, i32) -> bool) -> Terrain {
    let row = |y| (0..width).map(|x| if is_wall(x, y) { '@' } else { '.' }).collect::<String>();
    terrain(&(0..height).map(row).collect::<Vec<_>>())
}

/// Runs `test` for the first `count` seeds, or for a range such as `SEEDS=100..5000`, and names all that fail.
/// `hard_seeds` are always tried, because their scenes are of a rare kind.
fn for_seeds(count: u64, hard_seeds: &[u64], test: impl Fn(u64) + RefUnwindSafe) {
    let seeds = std::env::var("SEEDS").unwrap_or(count.to_string());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let seeds = (first.parse().unwrap()..end.parse().unwrap()).chain(hard_seeds.iter().copied());
    let failed: Vec<u64> = seeds.filter(|&seed| catch_unwind(|| test(seed)).is_err()).collect();
    assert!(failed.is_empty(), "the seeds {failed:?} fail");
}

/// Two rooms of 10 by 9 tiles, and a passage between them.
fn rooms(passage_width: i32, passage_length: i32) -> Plaza {
    let is_wall = |x, y| (10..10 + passage_length).contains(&x) && !(4..4 + passage_width).contains(&y);
    Plaza::new(walled(20 + passage_length, 9, is_wall))
}

/// Sends that many walkers from the west room to the east room, and that many the other way.
fn cross(plaza: &mut Plaza, npc: Npc, [east, west]: [i32; 2]) {
    let (width, spacing) = (f64::from(plaza.terrain.extent()[2]), 1f64.max(2.2 * npc.radius));
    let rows = (6.5 / spacing) as i32;
    for index in 0..east.max(west) {
        let (x, y) = (1.5 + f64::from(index / rows) * spacing, 1.5 + f64::from(index % rows) * spacing);
        if index < east {
            plaza.walk(npc, at(x, y), at(width - 1.5, 4.5));
        }
        if index < west {
            plaza.walk(npc, at(width - x, y), at(1.5, 4.5));
        }
    }
}

fn on_circle(radius: f64, turns: f64) -> Point {
    at(radius * libm::cos(turns * TAU), radius * libm::sin(turns * TAU))
}

fn circle(count: u32, radius: f64, npc: impl Fn(u32) -> Npc) -> Plaza {
    let mut plaza = Plaza::open();
    for index in 0..count {
        let turns = f64::from(index) / f64::from(count);
        plaza.walk(npc(index), on_circle(radius, turns), on_circle(-radius, turns));
    }
    plaza
}

#[test]
fn body_that_is_alone_walks_as_one_that_avoids_nobody() {
    for tick_rate in [2.0, 20.0, 200.0] {
        let corners = [centre(0, 0), centre(19, 0), centre(14, 8), at(20.99, 8.99)];
        let times = [false, true].map(|avoids| {
            let mut plaza = rooms(1, 1);
            plaza.tick_rate = tick_rate;
            let actor = plaza.stand(Npc { avoids, ..NPC }, centre(0, 8));
            plaza.aim(actor, path(&corners, false));
            plaza.finish(30.0);
            assert_eq!(plaza.position(actor), corners[3]);
            plaza.time
        });
        assert!((times[1] - times[0]).abs() <= 0.3 + 2.0 / tick_rate, "{times:?} at {tick_rate} Hz");
    }
}

#[test]
fn two_that_meet_exactly_head_on_pass_at_any_tick_rate_speed_and_size() {
    let scenes = [(20.0, 3.0, 0.4), (1.0, 3.0, 0.4), (5.0, 8.0, 0.4), (500.0, 3.0, 0.4), (20.0, 60.0, 0.4)];
    for (tick_rate, speed, radius) in scenes.into_iter().chain([(20.0, 0.3, 0.4), (20.0, 3.0, 0.01), (20.0, 3.0, 3.0)])
    {
        for middle in [0.0, 9.9e8] {
            let (mut plaza, npc, ends) =
                (Plaza::open(), Npc { speed, radius, ..NPC }, [at(middle - 6.0, 0.0), at(middle + 6.0, 0.0)]);
            plaza.tick_rate = tick_rate;
            let walkers = [plaza.walk(npc, ends[1], ends[0]), plaza.walk(npc, ends[0], ends[1])];
            plaza.finish((12.0 + 6.0 * radius) / speed * 1.2 + 0.3 + 1.0 / tick_rate);
            assert!(walkers.iter().zip(ends).all(|(&actor, end)| plaza.position(actor).distance(end) <= 1e-3));
        }
    }
}

#[test]
fn circles_cross() {
    circle(4, 5.0, |_| NPC).arrive(10.0);
    circle(40, 12.0, |_| NPC).arrive(32.0);
    circle(20, 12.0, |_| Npc { speed: 12.0, ..NPC }).finish(18.0);
    circle(8, 3.0, |_| Npc { speed: 0.5, ..NPC }).arrive(30.0);
    let mixed =
        |index| Npc { radius: [0.1, 0.4, 0.8, 1.4][index as usize % 4], speed: f64::from(2 + index % 5), ..NPC };
    circle(24, 14.0, mixed).arrive(40.0);
}

#[test]
fn large_circle_crosses() {
    circle(400, 56.0, |_| LEAVER).arrive(110.0);
}

#[test]
fn doors_and_corridors_let_everyone_through() {
    // The passage's width and length, the walkers each way, their radius, and the seconds that they may take.
    for (width, length, counts, radius, seconds) in [
        (2, 1, [30, 0], 0.4, 20.0),
        (1, 1, [30, 0], 0.4, 30.0),
        (2, 1, [18, 18], 0.4, 35.0),
        (1, 1, [18, 18], 0.4, 50.0),
        (1, 1, [10, 10], 0.5, 50.0),
        (1, 10, [1, 1], 0.5, 12.0),
        (1, 10, [10, 10], 0.4, 50.0),
        (3, 10, [24, 24], 0.4, 60.0),
        (2, 1, [5, 0], 1.0, 40.0),
        (2, 10, [1, 1], 1.0, 50.0),
        (2, 6, [2, 2], 0.8, 60.0),
    ] {
        let mut plaza = rooms(width, length);
        cross(&mut plaza, Npc { radius, ..LEAVER }, counts);
        plaza.arrive(seconds);
    }
}

#[test]
fn a_door_lets_two_streams_through_almost_as_fast_as_one() {
    // Single runs differ much, so each figure is the median of several.
    let [one_way, two_way] = [[48, 0], [24, 24]].map(|counts| {
        let seconds = |skipped: u64| {
            let mut plaza = rooms(1, 1).skipping_ids(skipped);
            cross(&mut plaza, LEAVER, counts);
            plaza.arrive(60.0);
            plaza.time
        };
        let mut times = [0, 100, 200, 300, 400, 500, 600].map(seconds);
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    });
    assert!(two_way < 1.4 * one_way, "{two_way} s against {one_way} s");
}

#[test]
fn a_door_works_at_low_and_high_tick_rates() {
    for tick_rate in [1.0, 4.0, 10.0, 120.0] {
        let mut plaza = rooms(1, 1);
        plaza.tick_rate = tick_rate;
        cross(&mut plaza, LEAVER, [6, 6]);
        plaza.arrive(35.0);
    }
}

#[test]
fn files_change_places_in_a_closed_corridor() {
    let mut plaza = Plaza::new(walled(20, 1, |_, _| false));
    for index in 0..5 {
        plaza.walk(NPC, centre(index, 0), centre(15 + index, 0));
        plaza.walk(NPC, centre(19 - index, 0), centre(4 - index, 0));
    }
    plaza.arrive(20.0);
}

#[test]
fn streams_that_meet_or_cross_get_through() {
    for is_crossing in [false, true] {
        let mut plaza = Plaza::open();
        for (along, across) in (0..40).map(|index| (f64::from(index / 5), f64::from(index % 5))) {
            plaza.walk(LEAVER, at(-6.0 - along, across), at(20.0, across));
            let [from, to] =
                [10.0 + along, -16.0].map(|along| if is_crossing { at(across, along) } else { at(along, across) });
            plaza.walk(LEAVER, from, to);
        }
        plaza.arrive(36.0);
    }
}

#[test]
fn standing_bodies_are_passed_untouched_where_there_is_room() {
    for (count, avoids) in [(1, true), (2, true), (7, true), (1, false), (9, false)] {
        let mut plaza = Plaza::open();
        let place = |index: i32| at(6.0, 0.85 * f64::from(2 * index + 1 - count) / 2.0);
        let standing: Vec<_> = (0..count).map(|index| plaza.stand(Npc { avoids, ..NPC }, place(index))).collect();
        let walker = plaza.walk(NPC, at(0.0, 0.0), at(12.0, 0.0));
        while !plaza.walks.is_empty() {
            plaza.tick();
            assert!(plaza.nearest_pair() > 0.85 && plaza.time < 10.0, "{count} in a row, at {}", plaza.time);
        }
        assert_eq!(plaza.position(walker), at(12.0, 0.0));
        assert!((0..).zip(standing).all(|(index, actor)| plaza.position(actor) == place(index)));
    }
}

#[test]
fn no_body_that_stands_in_a_doorway_stops_a_walker() {
    let standers = [NPC, Npc { radius: 0.5, speed: 1.0, ..NPC }, Npc { avoids: false, ..NPC }];
    for npc in standers.into_iter().chain([false, true].map(|avoids| Npc { avoids, is_dynamic: true, ..NPC })) {
        for length in [1, 6] {
            let mut plaza = rooms(1, length);
            plaza.stand(npc, centre(10, 4));
            let walker = plaza.walk(NPC, centre(2, 4), centre(18 + length, 7));
            plaza.arrive(20.0);
            assert_eq!(plaza.position(walker), centre(18 + length, 7));
        }
    }
}

#[test]
fn walker_gets_out_of_a_ring_of_standing_bodies() {
    let mut plaza = Plaza::open();
    (0..8).for_each(|index| _ = plaza.stand(NPC, on_circle(1.1, f64::from(index) / 8.0)));
    plaza.walk(NPC, at(0.0, 0.0), at(10.0, 0.0));
    plaza.arrive(10.0);
    plaza.come_to_rest(3.0);
}

#[test]
fn rolling_body_is_avoided() {
    let mut plaza = Plaza::open();
    let barrel = plaza.stand(Npc { avoids: false, is_dynamic: true, ..NPC }, at(10.0, 0.0));
    plaza.physics.push(barrel, Push::Impulse(at(-2.0, 0.0)));
    plaza.walk(NPC, at(0.0, 0.0), at(12.0, 0.0));
    plaza.arrive(5.0);
    assert_eq!(plaza.physics.velocity(barrel), at(-2.0, 0.0));
}

#[test]
fn walker_that_avoids_nobody_is_dodged() {
    for start in [12.0, 12.7, 13.4] {
        let mut plaza = Plaza::open();
        plaza.walk(Npc { avoids: false, ..NPC }, at(start, 0.0), at(-2.0, 0.0));
        plaza.walk(NPC, at(0.0, 0.0), at(12.0, 0.0));
        while !plaza.walks.is_empty() {
            plaza.tick();
            assert!(plaza.nearest_pair() > 0.7 && plaza.time < 6.0, "{} at {}", plaza.nearest_pair(), plaza.time);
        }
    }
}

#[test]
fn walker_stops_beside_a_body_that_stands_on_its_goal() {
    for (avoids, radius) in [(true, 0.4), (false, 0.4), (true, 3.0)] {
        let mut plaza = Plaza::open();
        let occupant = plaza.stand(Npc { avoids, radius, ..NPC }, at(8.0, 0.0));
        let walker = plaza.walk(NPC, at(0.0, 0.0), at(8.0, 0.0));
        plaza.arrive(4.0);
        plaza.come_to_rest(2.0);
        assert_eq!(plaza.position(occupant), at(8.0, 0.0));
        assert!((0.85..1.15).contains(&(plaza.position(walker).distance(at(8.0, 0.0)) / (radius + 0.4))));
    }
}

#[test]
fn many_with_one_goal_gather_round_it_and_come_to_rest() {
    let dead_end = || Plaza::new(walled(16, 9, |x, y| x >= 10 && y != 4));
    for (mut plaza, goal, within, spread) in [
        (Plaza::open(), at(20.0, 3.0), 0.0, 6.0),
        (Plaza::open(), at(20.0, 3.0), 2.0, 6.0),
        (rooms(1, 1), centre(12, 4), 0.0, 7.0),
        (dead_end(), centre(15, 4), 0.0, 11.0),
    ] {
        let walk = |index| plaza.walk(Npc { within, ..NPC }, centre(1 + index / 6, 1 + index % 6), goal);
        let walkers: Vec<_> = (0..30).map(walk).collect();
        plaza.arrive(50.0);
        plaza.come_to_rest(10.0);
        assert!(walkers.iter().all(|&walker| plaza.position(walker).distance(goal) < spread));
    }
}

#[test]
fn patrol_goes_on_past_a_point_that_is_taken() {
    let mut plaza = Plaza::open();
    let guard = plaza.stand(NPC, at(5.0, 0.0));
    let patrol = plaza.stand(NPC, at(0.0, 0.0));
    plaza.aim(patrol, path(&[at(5.0, 0.0), at(5.0, 5.0), at(0.0, 5.0)], false));
    plaza.arrive(8.0);
    assert_eq!([guard, patrol].map(|actor| plaza.position(actor)), [at(5.0, 0.0), at(0.0, 5.0)]);
}

#[test]
fn pack_that_is_too_large_for_its_ring_settles() {
    for skipped in [0, 99, 699] {
        let mut plaza = Plaza::open().skipping_ids(skipped);
        let deer = plaza.stand(NPC, at(8.0, 0.0));
        let options = FollowOptions { within: 1.5, stay: true, lose: f64::INFINITY, radius: 0.4 };
        for index in 0..24 {
            let wolf = plaza.stand(NPC, centre(-index / 5, index % 5));
            plaza.aim(wolf, Aim::Follow(Box::new(Follow::new(deer, at(8.0, 0.0), options))));
        }
        (0..600).for_each(|_| _ = plaza.tick());
        assert!(plaza.position(deer).distance(at(8.0, 0.0)) < 0.5, "the pack drives its target away");
        let before = plaza.space.clone();
        (0..60).for_each(|_| _ = plaza.tick());
        for (actor, place) in before.iter() {
            assert!(plaza.position(actor).distance(place) < 0.1, "{actor:?} is still moving");
            assert!(place.distance(plaza.position(deer)) < 5.0, "{actor:?} is at {place:?}");
        }
    }
}

#[test]
fn walk_that_bodies_block_for_good_ends_as_unreachable() {
    let mut plaza = Plaza::new(walled(14, 2, |_, _| false));
    let ogre = Npc { radius: 1.0, ..NPC };
    for x in [9.0, 11.0, 13.0] {
        plaza.stand(ogre, at(x, 1.0));
    }
    let walker = plaza.walk(ogre, at(1.0, 1.0), at(13.0, 1.0));
    plaza.finish(40.0);
    assert_eq!(plaza.ends[&walker], WalkEnd::Unreachable);
}

#[test]
fn nobody_is_pushed_onto_a_tile_that_it_may_not_enter() {
    let mut plaza = Plaza::new(walled(21, 9, |_, _| false));
    let is_lava = |x, y| (8..13).contains(&x) && y != 4;
    let lava = (0..21).flat_map(|x| (0..9).map(move |y| (x, y))).filter(|&(x, y)| is_lava(x, y));
    plaza.terrain.set_costs(&lava.map(|(x, y)| (centre(x, y), Some(f64::INFINITY))).collect::<Vec<_>>());
    cross(&mut plaza, LEAVER, [6, 6]);
    while !plaza.walks.is_empty() {
        assert!(plaza.tick().ends.iter().all(|(_, end)| !is_lava(end.x as i32, end.y as i32)) && plaza.time < 40.0);
    }
    plaza.arrive(1.0);
}

#[test]
fn bodies_on_one_spot_separate_and_fall_asleep() {
    for (count, seconds) in [(2, 1.0), (3, 1.0), (7, 1.5), (30, 3.0), (200, 8.0)] {
        for (mut plaza, spot, seconds) in [
            (Plaza::open(), at(0.0, 0.0), seconds),
            (Plaza::new(walled(30, 30, |_, _| false)), at(0.0, 0.0), 3.0 * seconds),
        ] {
            plaza.checks_pairs = count < 8;
            (0..count).for_each(|_| _ = plaza.stand(NPC, spot));
            plaza.spread(seconds);
            println!("{count} have separated after {:.1} s", plaza.time);
            plaza.come_to_rest(20.0);
        }
    }
}

#[test]
fn bodies_that_a_wall_lines_up_separate() {
    let mut plaza = Plaza::new(walled(8, 3, |_, _| false));
    (0..6).for_each(|index| _ = plaza.stand(NPC, at(0.18, 0.18 + 0.528 * f64::from(index))));
    plaza.spread(3.0);
    plaza.come_to_rest(10.0);

    for skipped in [99, 199, 599, 9503] {
        let mut plaza = Plaza::new(walled(30, 30, |_, _| false)).skipping_ids(skipped);
        plaza.checks_pairs = false;
        (0..30).for_each(|_| _ = plaza.stand(NPC, at(0.0, 0.0)));
        plaza.spread(9.0);
        plaza.come_to_rest(20.0);
    }
}

#[test]
fn body_that_teleports_onto_a_sleeper_wakes_it() {
    let mut plaza = Plaza::open();
    let [sleeper, jumper] = [0.0, 50.0].map(|x| plaza.stand(NPC, at(x, 0.0)));
    plaza.come_to_rest(0.1);
    plaza.space.place(jumper, KindId(0), at(0.0, 0.0));
    plaza.crowd.note_placed(jumper);
    plaza.come_to_rest(2.0);
    assert!(plaza.nearest_pair() > 0.9 && plaza.position(sleeper) != at(0.0, 0.0));
}

#[test]
fn bodies_that_stand_apart_stay_asleep_while_others_walk() {
    let mut plaza = Plaza::open();
    (0..900).for_each(|index| _ = plaza.stand(NPC, centre(index / 30 * 3, index % 30 * 3)));
    plaza.come_to_rest(0.04);
    let walker = plaza.walk(NPC, centre(-2, 3), centre(20, 3));
    while !plaza.walks.is_empty() {
        assert!(plaza.tick().ends.iter().all(|&(actor, _)| actor == walker) && plaza.crowd.awake_count() == 1);
        assert!(plaza.nearest_pair() > 0.9 && plaza.time < 10.0);
    }
}

#[test]
fn large_body_that_avoids_nobody_is_seen_from_afar() {
    let mut plaza = Plaza::open();
    (0..2000).for_each(|index| _ = plaza.stand(Npc { avoids: false, ..NPC }, centre(index, 100)));
    plaza.stand(Npc { avoids: false, radius: 16.0, ..NPC }, at(0.0, 0.0));
    let walker: ActorId = plaza.walk(NPC, at(-20.0, 8.0), at(20.0, 8.0));
    while !plaza.walks.is_empty() {
        plaza.tick();
        assert!(plaza.position(walker).distance(at(0.0, 0.0)) > 15.0 && plaza.time < 25.0);
    }
}
