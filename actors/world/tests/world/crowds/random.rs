//! Random crowds.

use greenroom_kernel::{ActorId, Random};
use greenroom_world::{Aim, Crowd, Goal, Mover, Point, Terrain, WalkEnd};
use proptest::prelude::*;

use super::plaza::{LEAVER, NPC, Npc, Plaza};
use super::{for_seeds, on_circle, walled};
use crate::common::{at, centre, mutate, reloaded, saved, seeded};

/// Rooms with doors and pillars, and bodies of all sorts on them that do not overlap. Most of those walk.
fn random_plaza(seed: u64) -> Plaza {
    let mut random = Random::new(seed, 0);
    let (door, pillars) = (1 + random.up_to(2) as i32, random.bits());
    let is_wall = |x: i32, y: i32| match (x % 8, y % 8) {
        (0, along) if x > 0 => !(3..3 + door).contains(&along),
        (along, 0) if y > 0 => !(2..2 + door).contains(&along),
        _ => x % 4 == 2 && y % 4 == 2 && pillars >> ((x + 5 * y) % 64) & 3 == 0,
    };
    let mut plaza = Plaza::new(walled(24, 16, is_wall));
    plaza.tick_rate = [5.0, 10.0, 20.0, 20.0, 30.0, 60.0][random.up_to(5) as usize];
    let mut taken: Vec<(Point, f64)> = Vec::new();
    for _ in 0..10 + random.up_to(50) {
        let radius = [0.4, 0.4, 0.4, 0.4, 0.5, 0.25, 0.1, 0.8][random.up_to(7) as usize];
        let npc = Npc { radius, speed: 1.5 + 5.0 * random.fraction(), avoids: random.up_to(9) > 0, ..NPC };
        let [place, point] = [(); 2].map(|()| at(24.0 * random.fraction(), 16.0 * random.fraction()));
        let is_free = taken.iter().all(|&(other, other_radius)| other.distance(place) > radius + other_radius);
        if is_free && Mover::with_radius(radius).can_stand(&plaza.terrain, place) {
            taken.push((place, radius));
            let (actor, within) = (plaza.stand(npc, place), [0.0, 0.0, 1.0][random.up_to(2) as usize]);
            if random.up_to(4) > 0 {
                plaza.aim(actor, Aim::Point(Goal { point, within, nearest: false }));
            }
        }
    }
    plaza
}

#[test]
fn every_walker_arrives_and_all_come_to_rest() {
    // Standing bodies are caught against a wall or against a body without `avoid`, or such a body stands at a corner.
    // In the last two, a walker presses on the corner of a wall, and a body covers the only place in reach of a goal.
    for_seeds(
        12,
        &[123, 355, 594, 664, 1410, 1446, 1522, 1801, 2612, 3140, 3757, 3981, 4176, 101_406, 200_708, 302_329],
        |seed| {
            let mut plaza = random_plaza(seed);
            plaza.finish(90.0);
            assert!(plaza.ends.values().all(|end| *end == WalkEnd::Arrived), "{:?}", plaza.ends);
            plaza.come_to_rest(15.0);
        },
    );
}

/// Piles of one size of body or of several, on open ground, beside a wall, in a corner or in a corridor.
#[test]
fn pile_that_has_spread_stays_apart_and_comes_to_rest() {
    for_seeds(8, &[10, 30, 58, 74, 318, 358, 359, 630, 871], |seed| {
        let mut random = Random::new(seed, 0);
        let (terrain, spot, count_max) = match seed % 4 {
            0 => (Terrain::open(), at(0.0, 0.0), 80),
            1 => (walled(30, 30, |_, _| false), at(15.0, random.fraction()), 80),
            2 => (walled(30, 30, |_, _| false), at(random.fraction(), random.fraction()), 80),
            _ => (walled(80, 3, |_, _| false), at(40.0 * random.fraction(), 1.5), 40),
        };
        let mut plaza = Plaza::new(terrain);
        (plaza.tick_rate, plaza.checks_pairs) = ([10.0, 20.0, 20.0, 60.0][random.up_to(3) as usize], false);
        let (sizes, speed) = (2 * random.up_to(1), 2.0 + 4.0 * random.fraction());
        for _ in 0..2 + random.up_to(count_max) {
            plaza.stand(Npc { radius: [0.4, 0.5, 0.25][random.up_to(sizes) as usize], speed, ..NPC }, spot);
        }
        plaza.spread(20.0);
        plaza.come_to_rest(30.0);
    });
}

/// The bodies round them can form a cage.
#[test]
fn bodies_that_are_put_into_a_packed_dead_end_separate() {
    for_seeds(2, &[29, 37, 41, 42], |seed| {
        let (mut plaza, mut random) = (Plaza::new(walled(30, 3, |_, _| false)), Random::new(seed, 0));
        plaza.checks_pairs = false;
        for n in 0..40 {
            plaza.stand(
                NPC,
                at(0.18 + 0.64 * f64::from(n / 4), 0.18 + 0.75 * f64::from(n % 4) + 0.38 * f64::from(n / 4 % 2)),
            );
        }
        plaza.come_to_rest(20.0);
        (0..2 + random.up_to(4))
            .for_each(|_| _ = plaza.stand(NPC, at(0.2 + random.fraction(), 0.2 + random.fraction())));
        plaza.spread(plaza.time + 20.0);
        plaza.come_to_rest(30.0);
    });
}

#[test]
fn walkers_that_start_on_one_spot_all_get_away() {
    let (mut plaza, mut random) = (Plaza::open(), Random::new(0, 0));
    plaza.checks_pairs = false;
    for _ in 0..1200 {
        plaza.walk(LEAVER, at(0.0, 0.0), on_circle(30.0, random.fraction()));
    }
    plaza.arrive(26.0);
}

#[test]
fn knot_of_walkers_that_start_side_by_side_comes_undone() {
    let (mut plaza, mut random) = (Plaza::open(), Random::new(0, 0));
    plaza.checks_pairs = false;
    for n in 0..40 * 40 {
        let place = at(0.85 * f64::from(n / 40 - 20), 0.85 * f64::from(n % 40 - 20));
        plaza.walk(LEAVER, place, on_circle(50.0, random.fraction()));
    }
    (0..1000).for_each(|_| _ = plaza.tick());
    assert!(plaza.walks.len() < 830, "{} are still walking", plaza.walks.len());
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(12) })]

    #[test]
    fn a_save_changes_nothing(seed: u64) {
        let (mut plaza, mut twin) = (random_plaza(seed), random_plaza(seed));
        for tick in 0..60 {
            if tick % 3 == 0 {
                [&mut plaza, &mut twin].into_iter().for_each(|plaza| plaza.remove(ActorId(seed % 20 + tick)));
            }
            (twin.crowd, twin.walks) = (reloaded(&twin.crowd), reloaded(&twin.walks));
            prop_assert_eq!(plaza.tick(), twin.tick());
            prop_assert_eq!(saved(&plaza.crowd), saved(&twin.crowd));
        }
    }

    /// A damaged save is refused, or else gives a crowd that keeps its bodies in the world.
    #[test]
    fn a_damaged_save_does_no_harm(seed: u64) {
        let (mut plaza, mut random) = (random_plaza(seed), Random::new(seed, 1));
        (0..20).for_each(|_| _ = plaza.tick());
        for _ in 0..40 {
            let mut bytes = saved(&plaza.crowd);
            mutate(&mut bytes, &[b"\xca\x7f\xc0\0\0", b"\xca\x7f\x7f\xff\xff", b"\xca\xff\x80\0\0"], &mut random);
            let Ok(mut crowd) = rmp_serde::from_slice::<Crowd>(&bytes) else { continue };
            prop_assert!(plaza.moves_of(&mut crowd).ends.iter().all(|(_, end)| end.is_valid()));
        }
    }
}

#[test]
fn threads_change_nothing() {
    let mut plazas = [1, 2, 3].map(|threads| {
        let (mut plaza, mut random) = (Plaza::open(), Random::new(1, 0));
        (plaza.threads, plaza.tick_rate) = (threads, 10.0);
        for index in 0..3300 {
            let (place, mut coordinate) = (centre(index / 60, index % 60), || 60.0 * random.fraction());
            if index % 3 == 0 {
                plaza.stand(NPC, place)
            } else {
                plaza.walk(NPC, place, at(coordinate(), coordinate()))
            };
        }
        plaza
    });
    for _ in 0..8 {
        let [one, two, three] = plazas.each_mut().map(Plaza::tick);
        assert!(one == two && one == three);
    }
}
