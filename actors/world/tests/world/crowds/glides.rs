//! What happens to a body between the steps in which it steers, and the bound on a step's work.

use std::collections::BTreeSet;

use greenroom_kernel::ActorId;
use greenroom_world::{Aim, Point, Push};

use super::plaza::{NPC, Npc, Plaza};
use super::walled;
use crate::common::{at, centre, reloaded, saved};

/// A walker that has gone east for that many ticks, and where it is. Successive numbers try each part of a glide.
fn under_way(ticks: u32) -> (Plaza, ActorId, Point) {
    let mut plaza = Plaza::new(walled(30, 9, |_, _| false));
    let walker = plaza.walk(NPC, centre(1, 4), centre(28, 4));
    (0..ticks).for_each(|_| _ = plaza.tick());
    let place = plaza.position(walker);
    (plaza, walker, place)
}

#[test]
fn walker_moves_in_every_tick_and_steers_in_few() {
    for tick_rate in [20.0, 60.0] {
        let (mut plaza, walker, _) = under_way(0);
        plaza.tick_rate = tick_rate;
        let mut wishes = 0;
        for _ in 0..4 * tick_rate as u32 {
            let before = plaza.position(walker);
            wishes += plaza.tick().steered.wish_count();
            let place = plaza.position(walker);
            assert!((place.x - before.x - NPC.speed / tick_rate).abs() < 1e-6 && place.y == before.y);
            assert!(plaza.walks.velocity(walker).unwrap().distance(at(NPC.speed, 0.0)) < 1e-4);
            assert!(plaza.walks.way_of(walker).points[0].distance(place) < 1e-4);
        }
        assert!(wishes <= 35, "{wishes} wishes in 4 s at {tick_rate} Hz");
    }
}

#[test]
fn walker_stops_or_turns_at_once() {
    for ticks in 3..7 {
        let (mut plaza, walker, place) = under_way(ticks);
        plaza.walks.stop(walker);
        plaza.come_to_rest(1.0);
        assert_eq!(plaza.position(walker), place);

        let (mut plaza, walker, place) = under_way(ticks);
        assert!(plaza.aim(walker, Aim::Point(at(place.x, 0.5).into())));
        plaza.tick();
        assert!(plaza.position(walker).distance(at(place.x, place.y - 0.15)) < 1e-6);
    }
}

#[test]
fn walker_keeps_its_distance_from_a_body_that_appears_in_front_of_it() {
    for (ticks, gap) in (3..7).flat_map(|ticks| [0.57, 0.65, 0.8].map(|gap| (ticks, gap))) {
        let (mut plaza, _, place) = under_way(ticks);
        plaza.stand(NPC, at(place.x + gap, place.y));
        plaza.finish(15.0);
    }
}

#[test]
fn walker_stays_out_of_a_wall_that_appears_in_front_of_it() {
    // In these ticks it comes to within a step or two of the tile's edge.
    for (ticks, wall) in [(2, 2), (3, 2), (8, 3), (9, 3), (15, 4), (16, 4), (22, 5), (23, 5)] {
        let (mut plaza, _, place) = under_way(ticks);
        assert!((0.0..0.35).contains(&(f64::from(wall) - place.x)));
        plaza.terrain.set_blocked(&[(centre(wall, 4), true)]);
        plaza.arrive(15.0);
    }
}

/// A file of walkers in a corridor, behind a body that is too wide to pass and too slow to be nudged.
fn queue() -> (Plaza, ActorId, Vec<ActorId>) {
    let mut plaza = Plaza::new(walled(24, 4, |x, y| y > 0 && x < 23));
    let blocker = plaza.stand(Npc { radius: 0.5, speed: 1e-3, ..NPC }, centre(14, 0));
    let walker = Npc { radius: 0.5, within: 1.0, leaves: true, ..NPC };
    let file = (0..8).map(|index| plaza.walk(walker, at(12.5 - 1.5 * f64::from(index), 0.5), centre(23, 3))).collect();
    (0..60).for_each(|_| _ = plaza.tick());
    (plaza, blocker, file)
}

#[test]
fn walkers_in_a_queue_stand_and_seldom_steer() {
    let (mut plaza, _, file) = queue();
    let (mut wishes, mut moves) = (0, 0);
    for tick in (0..20).map(|_| plaza.tick()) {
        wishes += tick.steered.wishes().filter(|wish| file[4..].contains(&wish.actor)).count();
        moves += tick.ends.iter().filter(|(actor, _)| file[4..].contains(actor)).count();
    }
    assert!(wishes <= 6 && moves <= 10, "{wishes} wishes and {moves} moves");
}

#[test]
fn queue_moves_off_soon_after_its_way_is_free_whatever_the_saves() {
    for ticks in [0, 7, 14, 21] {
        let mut twins = [(); 2].map(|()| {
            let (mut plaza, blocker, file) = queue();
            (0..ticks).for_each(|_| _ = plaza.tick());
            plaza.remove(blocker);
            (plaza, file[7])
        });
        let [(plaza, last), (twin, _)] = &mut twins;
        let place = plaza.position(*last);
        for _ in 0..50 {
            (twin.crowd, twin.walks) = (reloaded(&twin.crowd), reloaded(&twin.walks));
            assert!(plaza.tick() == twin.tick());
        }
        assert!(plaza.position(*last).x > place.x + 1.0, "from {place:?} to {:?}", plaza.position(*last));
    }
}

#[test]
fn walker_that_is_stopped_in_a_queue_makes_room_at_once_whatever_the_saves() {
    for ticks in [0, 7, 14, 21] {
        let (mut plaza, _, file) = queue();
        (0..ticks).for_each(|_| _ = plaza.tick());
        let place = plaza.position(file[7]);
        plaza.walks.stop(file[7]);
        (plaza.crowd, plaza.walks) = (reloaded(&plaza.crowd), reloaded(&plaza.walks));
        plaza.stand(Npc { speed: 1e-3, ..NPC }, at(place.x - 0.6, place.y + if place.y > 0.5 { -0.25 } else { 0.25 }));
        (0..2).for_each(|_| _ = plaza.tick());
        assert_ne!(plaza.position(file[7]), place, "after {ticks} ticks");
    }
}

#[test]
fn dynamic_walker_that_is_stopped_in_a_jam_is_left_to_physics_whatever_the_saves() {
    let mut twins = [(); 2].map(|()| {
        let (mut plaza, ogre) = (Plaza::new(walled(14, 2, |_, _| false)), Npc { radius: 0.9, is_dynamic: true, ..NPC });
        let walkers = [(4.0, 13.0), (10.0, 1.0)].map(|(from, to)| plaza.walk(ogre, at(from, 1.0), at(to, 1.0)));
        (0..40).for_each(|_| _ = plaza.tick());
        plaza.remove(walkers[1]);
        plaza.walks.stop(walkers[0]);
        plaza.physics.push(walkers[0], Push::Impulse(at(-1.0, 0.0)));
        (plaza, walkers[0])
    });
    let [(plaza, ogre), (twin, _)] = &mut twins;
    for tick in 0..30 {
        let place = plaza.position(*ogre);
        twin.crowd = reloaded(&twin.crowd);
        assert!(plaza.tick() == twin.tick() && saved(&plaza.crowd) == saved(&twin.crowd));
        assert!(plaza.position(*ogre).x < place.x);
        // It keeps its turn for 1.2 s.
        assert!((20..26).contains(&tick) || plaza.crowd.is_restless() == (tick < 20), "in tick {tick}");
    }
}

/// At this speed each body must mind a hundred others, and at this tick rate a tick has little work to spare.
#[test]
fn costly_moves_take_turns_whatever_the_threads_and_saves() {
    const BODIES: usize = 2100;
    let mut plazas = [1, 2].map(|threads| {
        let mut plaza = Plaza::open();
        (plaza.threads, plaza.tick_rate) = (threads, 100.0);
        for index in 0..BODIES as i32 {
            let place = centre(index / 46, index % 46);
            plaza.walk(Npc { speed: 300.0, ..NPC }, place, at(place.x + 1000.0, place.y));
        }
        plaza
    });
    let mut steered = BTreeSet::new();
    for _ in 0..20 {
        plazas[1].crowd = reloaded(&plazas[1].crowd);
        let [moves, twin] = plazas.each_mut().map(Plaza::tick);
        assert!(moves == twin);
        assert!(moves.ends.len() < BODIES / 3, "{} moved in one tick", moves.ends.len());
        steered.extend(moves.ends.iter().map(|&(actor, _)| actor));
    }
    assert_eq!(steered.len(), BODIES);
}
