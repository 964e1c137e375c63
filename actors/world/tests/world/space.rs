use std::collections::{BTreeMap, BTreeSet};

use greenroom_kernel::{ActorId, KindId, Random};
use greenroom_world::{COORDINATE_MAX, Point, SpatialIndex};
use proptest::prelude::*;

use crate::common::{at, reloaded, saved, seeded};

fn nearby(space: &SpatialIndex, centre: Point, radius: f64, kind: Option<KindId>) -> (Vec<(f64, ActorId)>, u64) {
    let (mut found, mut steps) = (vec![(0.0, ActorId::OUTSIDE)], 0);
    space.nearby(centre, radius, kind, &mut found, &mut steps);
    (found, steps)
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn nearby_agrees_with_a_plain_scan_whatever_the_history(
        seed: u64,
        reach in prop::sample::select(vec![3.0, 20.0, 100.0, 5000.0, COORDINATE_MAX]),
    ) {
        let (mut space, mut bodies, mut random) = (SpatialIndex::default(), BTreeMap::new(), Random::new(seed, 0));
        let point = |random: &mut Random| {
            let mut coordinate = || ((random.fraction() * 2.0 - 1.0) * reach * 2.0).round() / 2.0;
            at(coordinate(), coordinate())
        };
        for _ in 0..600 {
            let (actor, to) = (ActorId(random.up_to(200)), point(&mut random));
            match random.up_to(3) {
                0 => {
                    space.remove(actor);
                    bodies.remove(&actor);
                }
                1 => {
                    let mut moves: Vec<_> = (0..random.up_to(6)).map(|_| (ActorId(random.up_to(200)), point(&mut random))).collect();
                    moves.push((actor, to));
                    let moves = Vec::from_iter(BTreeMap::from_iter(moves));
                    space.shift_all(&moves, 1);
                    moves.into_iter().for_each(|(actor, to)| _ = bodies.entry(actor).and_modify(|(_, at)| *at = to));
                }
                _ => {
                    let kind = KindId(random.up_to(20).min(2) as u32);
                    space.place(actor, kind, to);
                    bodies.insert(actor, (kind, to));
                }
            }
            prop_assert_eq!(space.position(actor), bodies.get(&actor).map(|body| body.1));
            prop_assert_eq!(space.len(), bodies.len());
        }
        let mut fresh = SpatialIndex::default();
        bodies.iter().rev().for_each(|(&actor, &(kind, at))| fresh.place(actor, kind, at));
        prop_assert_eq!(saved(&fresh), saved(&space));
        let loaded = reloaded(&space);
        for radius in [0.0, 0.5, 2.5, 5.0, reach / 4.0, reach, f64::MAX, f64::INFINITY] {
            for kind in [None, Some(KindId(0)), Some(KindId(2)), Some(KindId(9))] {
                let centre = point(&mut random);
                let kin = bodies.iter().filter(|(_, body)| kind.is_none_or(|kind| kind == body.0));
                let mut wanted: Vec<_> = kin.map(|(&actor, body)| (centre.distance_squared(body.1), actor)).collect();
                wanted.retain(|&(squared, _)| squared <= radius * radius);
                wanted.sort_by(|one, other| one.partial_cmp(other).unwrap());
                let answer = nearby(&space, centre, radius, kind);
                prop_assert_eq!(&answer.0, &wanted);
                prop_assert_eq!(&answer, &nearby(&loaded, centre, radius, kind));

                let listeners = BTreeSet::from_iter((0..random.up_to(400)).map(|_| ActorId(random.up_to(250))));
                let near = nearby(&space, centre, radius, None).0.into_iter().map(|(_, actor)| actor);
                let (wanted, mut steps) = (&BTreeSet::from_iter(near) & &listeners, [0; 2]);
                prop_assert_eq!(space.among(&listeners, centre, radius, &mut steps[0]), Vec::from_iter(wanted));
                loaded.among(&listeners, centre, radius, &mut steps[1]);
                prop_assert_eq!(steps[0], steps[1]);
            }
        }
    }
}

#[test]
fn a_distant_crowd_costs_a_query_next_to_nothing() {
    let (mut space, player) = (SpatialIndex::default(), KindId(1));
    (1..=10_000).for_each(|id| space.place(ActorId(id), KindId(0), at((id % 100) as f64, (id / 100) as f64)));
    space.place(ActorId(20_000), player, at(-2000.0, 0.0));
    for (radius, kind) in [(3.0, None), (1000.0, None), (f64::INFINITY, Some(player))] {
        let (found, steps) = nearby(&space, at(-2000.0, 3.0), radius, kind);
        assert_eq!(found, [(9.0, ActorId(20_000))]);
        assert!(steps < 30, "{steps} steps");
    }
}

#[test]
fn numbers_that_are_not_valid_find_nothing_and_spoil_no_save() {
    let mut space = SpatialIndex::default();
    space.place(ActorId(1), KindId(0), at(f64::NAN, f64::INFINITY));
    assert_eq!(reloaded(&space).position(ActorId(1)), Some(at(0.0, COORDINATE_MAX)));
    for (x, radius) in [(0.0, f64::NAN), (0.0, -1.0), (f64::NAN, f64::INFINITY)] {
        assert_eq!(nearby(&space, at(x, COORDINATE_MAX), radius, None).0, []);
    }
}

#[test]
fn crowd_that_changes_cells_on_many_threads_is_found_as_in_a_fresh_index() {
    let (mut space, mut random) = (SpatialIndex::default(), Random::new(1, 0));
    (1..=6000).for_each(|id| space.place(ActorId(id), KindId(0), at(0.0, 0.0)));
    for (threads, side) in [(2, 30.0), (3, 900.0), (5, 200.0), (64, 900.0), (2, 1.0)] {
        let mut point = || at((random.fraction() - 0.5) * side, (random.fraction() - 0.5) * side);
        let moves: Vec<_> = (1..=6000).map(|id| (ActorId(id), point())).collect();
        space.shift_all(&moves, threads);
        let fresh = reloaded(&space);
        for radius in [3.0, 40.0, 2000.0] {
            let centre = point();
            assert_eq!(nearby(&space, centre, radius, None), nearby(&fresh, centre, radius, None));
        }
    }
}
