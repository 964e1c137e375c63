use std::collections::BTreeMap;

use greenroom_kernel::{ActorId, KindId, Ticket};
use greenroom_world::{Mover, Moves, PathFinder, Point, SpatialIndex, Surroundings, Terrain, WalkEnd, Walks};
use proptest::prelude::*;

use crate::common::{Yard, at, centre, reloaded, saved, seeded, terrain};

const SECONDS: f64 = 0.05;
const WALKER: ActorId = ActorId(1);

type Moved = Vec<(ActorId, Point)>;
type Ended = Vec<(ActorId, Ticket, WalkEnd)>;

fn tick(walks: &mut Walks, terrain: &Terrain) -> (Moved, Ended) {
    let (moves, ended) = advance(walks, terrain, 1);
    (moves.ends, ended)
}

/// One tick of plain walks.
pub fn advance(walks: &mut Walks, terrain: &Terrain, threads: usize) -> (Moves, Ended) {
    let (mut moves, mut ended) = Default::default();
    let around = Surroundings {
        terrain,
        space: &SpatialIndex::default(),
        physics: &Default::default(),
        seconds: SECONDS,
        threads,
    };
    walks.advance(&around, &mut PathFinder::default(), &mut moves, &mut ended);
    (moves, ended)
}

fn walking(terrain: &Terrain, from: Point, to: Point, speed: f64) -> Walks {
    let mut walks = Walks::default();
    walks.start(
        WALKER,
        Ticket(7),
        from,
        PathFinder::default().route(terrain, &Mover::default(), from, to, &mut 0).unwrap(),
        speed,
    );
    walks
}

/// Every position of the only walker, and how its walk ends.
fn trail(mut walks: Walks, terrain: &Terrain) -> (Vec<Point>, WalkEnd) {
    let mut points = Vec::new();
    for _ in 0..10_000 {
        let (moved, ended) = tick(&mut walks, terrain);
        points.extend(moved.iter().map(|&(_, point)| point));
        if let [(WALKER, Ticket(7), outcome)] = ended[..] {
            assert!(walks.is_empty());
            return (points, outcome);
        }
    }
    panic!("the walk does not end");
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn walkers_never_enter_a_wall_and_a_save_changes_nothing(seed: u64) {
        let (mut yard, mut finder, mut walks) = (Yard::new(seed), PathFinder::default(), Walks::default());
        let mut walkers = BTreeMap::new();
        for id in 1..=30 {
            let (from, to, speed) = (yard.point(), yard.point(), [5.0, 10.0, 20.0 * 0.5f64.sqrt(), 70.0][id % 4]);
            if let Ok(route) = finder.route(&yard.terrain, &Mover::default(), from, to, &mut 0) {
                walks.start(ActorId(id as u64), Ticket(0), from, route, speed);
                walkers.insert(ActorId(id as u64), (from, to, speed));
            }
        }
        let mut twin = (walks.clone(), yard.terrain.clone());
        for round in 0..10_000 {
            if round < 40 && round % 2 == 0 {
                yard.toggle_doors(6);
                twin = (reloaded(&twin.0), reloaded(&yard.terrain));
            }
            let (moved, ended) = tick(&mut walks, &yard.terrain);
            prop_assert_eq!((moved.clone(), ended.clone()), tick(&mut twin.0, &twin.1));
            prop_assert_eq!(walks.bytes(), twin.0.bytes());
            prop_assert!(moved.is_sorted_by_key(|entry| entry.0) && ended.is_sorted_by_key(|entry| entry.0));
            for (actor, point) in moved {
                let (here, _, speed) = walkers.get_mut(&actor).unwrap();
                prop_assert!(!yard.terrain.blocked(point) || yard.terrain.blocked(*here), "{:?} is in a wall", point);
                prop_assert!(here.distance_squared(point).sqrt() <= *speed * SECONDS + 1e-6);
                *here = point;
            }
            for (actor, _, outcome) in ended {
                let (here, goal, _) = walkers.remove(&actor).unwrap();
                match outcome {
                    WalkEnd::Arrived => prop_assert_eq!(here, goal),
                    WalkEnd::Unreachable => prop_assert!(finder.find_path(&yard.terrain, &Mover::default(), here, goal, &mut 0).is_err()),
                    WalkEnd::Lost => prop_assert!(false, "a walk to a point has no target to lose"),
                }
            }
            if walks.is_empty() {
                break;
            }
        }
        prop_assert!(walkers.is_empty());
    }
}

#[test]
fn a_walk_on_open_ground_is_straight_and_takes_distance_over_speed() {
    let open = Terrain::open();
    let (points, outcome) = trail(walking(&open, at(-1.0, 0.1), at(2.0, 0.1), 3.0), &open);
    assert_eq!((points.len(), points[19], outcome), (20, at(2.0, 0.1), WalkEnd::Arrived));
    assert!(points.iter().all(|point| point.y == 0.1));
}

#[test]
fn a_walk_of_no_length_or_at_any_great_speed_takes_one_tick() {
    let (terrain, from) = (terrain(&[".@.", "..."]), centre(0, 0));
    for (to, speed) in [(from, 1.0), (centre(2, 0), f64::MAX), (centre(2, 0), f64::INFINITY)] {
        assert_eq!(trail(walking(&terrain, from, to, speed), &terrain), (vec![to], WalkEnd::Arrived));
    }
}

#[test]
fn a_door_that_shuts_between_planning_and_starting_is_walked_round() {
    let mut terrain = terrain(&[".....", ".@@@.", "....."]);
    let walks = walking(&terrain, centre(0, 0), centre(4, 0), 3.0);
    terrain.set_blocked(&[(centre(2, 0), true)]);
    let (points, outcome) = trail(walks.clone(), &terrain);
    assert!(outcome == WalkEnd::Arrived && points.iter().any(|point| point.y >= 2.0));
    terrain.set_blocked(&[(centre(2, 2), true)]);
    assert_eq!(trail(walks, &terrain), (vec![], WalkEnd::Unreachable));
}

#[test]
fn a_route_that_was_planned_from_elsewhere_is_checked() {
    let (terrain, mut walks) = (terrain(&[".@.", "..."]), Walks::default());
    tick(&mut walks, &terrain);
    let route = PathFinder::default().route(&terrain, &Mover::default(), centre(2, 1), centre(2, 0), &mut 0).unwrap();
    walks.start(WALKER, Ticket(7), centre(0, 0), route, 3.0);
    let (points, outcome) = trail(walks, &terrain);
    assert!(outcome == WalkEnd::Arrived && points.iter().all(|&point| !terrain.blocked(point)));
}

#[test]
fn a_later_walk_replaces_the_first_and_a_stopped_one_says_nothing() {
    let open = Terrain::open();
    let mut walks = walking(&open, centre(0, 0), centre(9, 0), 1.0);
    let route = PathFinder::default().route(&open, &Mover::default(), centre(0, 0), centre(0, 1), &mut 0).unwrap();
    walks.start(WALKER, Ticket(8), centre(0, 0), route, 100.0);
    assert_eq!(tick(&mut walks.clone(), &open).1, [(WALKER, Ticket(8), WalkEnd::Arrived)]);
    walks.stop(WALKER);
    assert_eq!(tick(&mut walks, &open), (vec![], vec![]));
}

#[test]
fn a_crowd_is_replanned_over_several_ticks_and_none_starves_while_another_door_flaps() {
    let comb = |y: usize| (0..64).map(|x| if y > 0 && x % 2 == 1 && y % 7 != x % 5 { '@' } else { '.' }).collect();
    let mut terrain = terrain(&(0..64).map(comb).collect::<Vec<String>>());
    let (from, to, mut walks) = (centre(0, 0), centre(62, 0), Walks::default());
    let route = PathFinder::default().route(&terrain, &Mover::default(), from, to, &mut 0).unwrap();
    (1..=1000).for_each(|id| walks.start(ActorId(id), Ticket(id), from, route.clone(), 1e6));
    terrain.set_blocked(&(0..50).map(|y| (centre(31, y), true)).collect::<Vec<_>>());
    let mut arrivals = Vec::new();
    while !walks.is_empty() && arrivals.len() < 100 {
        terrain.set_blocked(&[(centre(62, 63), arrivals.len() % 2 == 0)]);
        let mut twin = reloaded(&walks);
        let (moved, ended) = tick(&mut walks, &terrain);
        assert_eq!(tick(&mut twin, &terrain).1, ended);
        assert_eq!(saved(&twin), saved(&walks));
        assert!(moved.len() == ended.len() && ended.iter().all(|&(.., outcome)| outcome == WalkEnd::Arrived));
        arrivals.push(ended.len());
    }
    assert!(arrivals.len() > 2 && arrivals.iter().sum::<usize>() == 1000, "{arrivals:?}");
}

#[test]
fn crowd_that_threads_share_moves_as_on_one() {
    let (mut yard, mut finder) = (Yard::new(3), PathFinder::default());
    let journeys = std::iter::repeat_with(|| (yard.point(), yard.point())).take(200).collect::<Vec<_>>();
    let route = |(from, to)| Some((from, finder.route(&yard.terrain, &Mover::default(), from, to, &mut 0).ok()?));
    let routes: Vec<_> = journeys.into_iter().filter_map(route).collect();
    let history = |threads| {
        let (mut walks, mut space, mut history) = (Walks::default(), SpatialIndex::default(), Vec::new());
        // Some slots are out of the order of the ids, and some walkers begin late.
        for id in (1..40_000).filter(|id| id % 50 != 0).chain((50..40_000).step_by(50)) {
            space.place(ActorId(id), KindId(0), routes[id as usize % routes.len()].0);
        }
        for tick in 0..4 {
            for id in (1..40_000).filter(|id| tick == if id % 20 == 0 { 2 } else { 0 }) {
                let (from, route) = routes[id as usize % routes.len()].clone();
                walks.start(ActorId(id), Ticket(id), from, route, 1.0 + (id % 30) as f64);
            }
            let ((moves, ended), mut near) = (advance(&mut walks, &yard.terrain, threads), Vec::new());
            space.shift_all(&moves.ends, threads);
            assert!(moves.ends.len() > 30_000 && moves.ends.iter().all(|&(id, at)| space.position(id) == Some(at)));
            space.nearby(routes[0].0, 5.0, None, &mut near, &mut 0);
            history.push((moves, ended, walks.bytes(), near, saved(&walks), saved(&space)));
        }
        history
    };
    assert!(history(1) == history(3));
}
