//! Following, fleeing and paths, with bodies that stride and with bodies that something else moves.

use greenroom_kernel::{ActorId, KindId, Ticket};
use greenroom_world::{
    Aim, EndedWalk, Flee, Follow, FollowOptions, Goal, Mover, Moves, Order, PathFinder, Point, SpatialIndex,
    Surroundings, Terrain, WalkEnd, Walks, Waypoints,
};
use proptest::prelude::*;

use crate::common::{Yard, at, centre, reloaded, saved, seeded, terrain};

const SECONDS: f64 = 0.05;

#[derive(Clone)]
pub struct Field {
    pub terrain: Terrain,
    pub space: SpatialIndex,
    pub walks: Walks,
    threads: usize,
}

impl Field {
    pub fn new(terrain: Terrain) -> Self {
        Self { terrain, space: SpatialIndex::default(), walks: Walks::default(), threads: 1 }
    }

    fn position(&self, id: u64) -> Point {
        self.space.position(ActorId(id)).unwrap()
    }

    /// Returns whether there is a route.
    pub fn begin(&mut self, id: u64, from: Point, mut aim: Aim, speed: f64, is_steered: bool) -> bool {
        self.space.place(ActorId(id), KindId(0), from);
        let (finder, mover) = (&mut PathFinder::default(), Mover::default());
        let route = aim.first_route(finder, &self.terrain, &mover, from, speed * SECONDS, &mut 0);
        let order = |route| Order { ticket: Ticket(id), from, route, speed, aim, is_steered };
        route.map(|route| self.walks.begin(ActorId(id), order(route))).is_ok()
    }

    pub fn follow(&self, target: u64, within: f64, stay: bool) -> Aim {
        let options = FollowOptions { within, stay, lose: f64::INFINITY, radius: 0.4 };
        Aim::Follow(Box::new(Follow::new(ActorId(target), self.position(target), options)))
    }

    /// Each steered body goes where it wishes, and `push` further, unless a wall is in the way.
    pub fn tick(&mut self, push: Point) -> (Moves, Vec<EndedWalk>) {
        let (mut moves, mut ended, threads) = (Moves::default(), Vec::new(), self.threads);
        let around = Surroundings {
            terrain: &self.terrain,
            space: &self.space,
            physics: &Default::default(),
            seconds: SECONDS,
            threads,
        };
        self.walks.advance(&around, &mut PathFinder::default(), &mut moves, &mut ended);
        assert!(
            moves.ends.is_sorted_by(|one, next| one.0 < next.0)
                && moves.steered.wishes().is_sorted_by_key(|wish| wish.actor)
        );
        self.space.shift_all(&moves.ends, threads);
        for wish in moves.steered.wishes() {
            let from = self.space.position(wish.actor).unwrap();
            let (to, share) = (wish.towards, wish.stride / from.distance(wish.towards));
            let wished =
                if share < 1.0 { at(from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share) } else { to };
            let is_open = |to: &Point| self.terrain.blocked(from) || self.terrain.line_of_sight(from, *to, &mut 0);
            let to = [at(wished.x + push.x, wished.y + push.y), wished].into_iter().find(is_open);
            self.space.shift(wish.actor, to.unwrap_or(from));
        }
        self.walks.settle(
            &Surroundings {
                terrain: &self.terrain,
                space: &self.space,
                physics: &Default::default(),
                seconds: SECONDS,
                threads,
            },
            &moves,
            &mut ended,
        );
        (moves, ended)
    }
}

pub fn path(points: &[Point], is_loop: bool) -> Aim {
    Aim::Waypoints(Box::new(Waypoints::new(points.to_vec(), is_loop)))
}

proptest! {
    #![proptest_config(seeded(24))]

    /// Bodies 1 to 4 are the targets and threats. Doors change and steered bodies are jostled in the first 40 ticks.
    #[test]
    fn every_walk_ends_as_it_says_and_a_save_changes_nothing(seed: u64) {
        let mut yard = Yard::new(seed);
        let mut field = Field::new(yard.terrain.clone());
        let point = |yard: &mut Yard| { let (x, y) = yard.tile(); centre(x, y) };
        let mut walkers = std::collections::BTreeMap::new();
        for id in 1..=28 {
            let (from, to, other) = (point(&mut yard), point(&mut yard), id % 3 + 1);
            let (speed, within) = ([6.0, 11.0, 40.0][yard.random.up_to(2) as usize], yard.random.fraction() * 4.0 + 0.1);
            let aim = match (id - 1) / 4 {
                0 | 1 => path(&[point(&mut yard), to], false),
                2 => Aim::Point(Goal { point: to, within, nearest: false }),
                3 => Aim::Flee(Box::new(Flee::new(Some(ActorId(other)), field.position(other), 8.0))),
                _ => field.follow(other, within, false),
            };
            if field.begin(id, from, aim.clone(), speed, id % 2 == 0) {
                walkers.insert(id, (aim, to, other, within, speed));
            }
        }
        let mut twin = field.clone();
        for tick in 0..5000 {
            let mut push = at(0.0, 0.0);
            if tick < 40 {
                yard.toggle_doors(if tick % 4 == 0 { 6 } else { 0 });
                (field.terrain, twin.terrain) = (yard.terrain.clone(), yard.terrain.clone());
                twin.walks = reloaded(&twin.walks);
                push = at(yard.random.fraction() - 0.5, yard.random.fraction() - 0.5);
            }
            let before = field.space.clone();
            let (moves, ended) = field.tick(push);
            prop_assert_eq!((moves.clone(), ended.clone()), twin.tick(push));
            prop_assert_eq!(field.walks.bytes(), twin.walks.bytes());
            for (actor, to) in moves.ends {
                let from = before.position(actor).unwrap();
                prop_assert!(!field.terrain.blocked(to) || field.terrain.blocked(from), "{:?} went into a wall", actor);
                prop_assert!(from.distance(to) <= 2.0 * walkers[&actor.0].4 * SECONDS + 1e-6);
            }
            for (ActorId(id), _, end) in ended {
                let ((aim, to, other, within, _), here) = (walkers.remove(&id).unwrap(), field.position(id));
                let (there, was_there) = (field.position(other), before.position(ActorId(other)).unwrap());
                // A steered follower needs room beside its target.
                let within = if id % 2 == 0 && matches!(aim, Aim::Follow(_)) { within.max(0.92) } else { within };
                let reaches = |point| Goal { point, within: within + 2e-3, nearest: false }.is_reached(&field.terrain, here, &mut 0);
                let can_reach = |point| {
                    let goal = Goal { point, within: within * 0.99, nearest: false };
                    PathFinder::default().route(&field.terrain, &Mover::default(), here, goal, &mut 0).is_ok()
                };
                let is_right = match (&aim, end) {
                    _ if tick < 40 && id % 2 == 0 => true,
                    (Aim::Waypoints(_), WalkEnd::Arrived) => here.distance(to) <= 1e-3,
                    (Aim::Point(_), WalkEnd::Arrived) => reaches(to),
                    (Aim::Point(_), _) => !can_reach(to),
                    (Aim::Flee(_), WalkEnd::Arrived) => here.distance(there).max(here.distance(was_there)) >= 8.0,
                    (Aim::Follow(_), WalkEnd::Arrived) => reaches(there) || reaches(was_there),
                    (Aim::Follow(_), _) => !can_reach(was_there),
                    (_, end) => end == WalkEnd::Unreachable,
                };
                prop_assert!(is_right, "{} {:?} ended as {:?} at {:?} in tick {}", id, aim, end, here, tick);
            }
            if field.walks.is_empty() {
                break;
            }
        }
        prop_assert!(walkers.is_empty() && field.walks.bytes() == 0, "{:?} go on", walkers);
    }
}

#[test]
fn steered_body_that_is_pushed_behind_a_wall_finds_its_way_back() {
    let mut field = Field::new(terrain(&["........", ".@@@@@@@", "........"]));
    assert!(field.begin(1, centre(0, 0), Aim::Point(centre(7, 0).into()), 4.0, true));
    field.tick(at(0.0, 0.0));
    field.space.shift(ActorId(1), centre(5, 2));
    let ticks = (1..200).find(|_| !field.tick(at(0.0, 0.0)).1.is_empty());
    assert!(ticks.is_some_and(|ticks| ticks < 80) && field.position(1).distance(centre(7, 0)) < 1e-3, "{ticks:?}");
}

#[test]
fn walk_goes_on_when_its_body_begins_or_ceases_to_be_steered() {
    let mut field = Field::new(terrain(&["....", "@@@.", "...."]));
    assert!(field.begin(1, centre(0, 0), Aim::Point(centre(0, 2).into()), 4.0, false));
    for tick in 0..50 {
        let is_steered = tick / 5 % 2 == 1;
        field.walks.set_steered(ActorId(1), is_steered);
        let (moves, ended) = field.tick(at(0.0, 0.0));
        assert_eq!((moves.steered.wish_count(), moves.ends.len()), if is_steered { (1, 0) } else { (0, 1) });
        if !ended.is_empty() {
            return assert!(field.position(1).distance(centre(0, 2)) < 1e-3);
        }
    }
    panic!("the walk does not end");
}

#[test]
fn followers_that_all_need_a_search_get_it_over_several_ticks() {
    let comb = |y: usize| (0..64).map(|x| if y > 0 && x % 2 == 1 && y % 7 != x % 5 { '@' } else { '.' }).collect();
    let mut field = Field::new(terrain(&(0..64).map(comb).collect::<Vec<String>>()));
    field.space.place(ActorId(1), KindId(0), centre(0, 60));
    (2..1002).for_each(|id| assert!(field.begin(id, centre(0, 63), field.follow(1, 1.0, false), 1e6, false)));
    field.space.shift(ActorId(1), centre(62, 63));
    let arrivals: Vec<_> = (0..100).map(|_| field.tick(at(0.0, 0.0)).1.len()).filter(|&count| count > 0).collect();
    assert!(arrivals.len() > 2 && arrivals.iter().sum::<usize>() == 1000, "{arrivals:?}");
}

#[test]
fn followers_that_threads_share_move_as_on_one() {
    let history = |threads| {
        let mut field = Field { threads, ..Field::new(Terrain::open()) };
        for id in 1..=17_000 {
            let here = at((id % 100) as f64 * 9.0, (id / 100) as f64 * 0.02);
            let aim = if id <= 100 {
                Aim::Point(at(here.x, 9.0).into())
            } else {
                field.follow((id - 1) % 100 + 1, 1.0, true)
            };
            assert!(field.begin(id, here, aim, 3.0, false));
        }
        (0..3).map(|_| (field.tick(at(0.0, 0.0)), saved(&field.walks))).collect::<Vec<_>>()
    };
    assert!(history(1) == history(2));
}
