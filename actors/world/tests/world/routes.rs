//! Examples of routes: gaps, doors, corners and open ground.

use greenroom_kernel::Random;
use greenroom_world::{COORDINATE_MAX, Goal, Mover, NoPath, PathFinder, Point, Route, Terrain};

use crate::common::{at, centre, terrain};
use crate::movers::costs;

fn route(terrain: &Terrain, mover: &Mover, from: Point, goal: impl Into<Goal>) -> Result<Route, NoPath> {
    PathFinder::default().route(terrain, mover, from, goal, &mut 0)
}

fn waypoints(route: Result<Route, NoPath>) -> Vec<Point> {
    route.unwrap().waypoints().collect()
}

#[test]
fn a_body_passes_a_gap_as_wide_as_itself_and_no_narrower_one() {
    for gap in 1..=5 {
        let row = |y| if (3..3 + gap).contains(&y) { "...............".to_owned() } else { ".......@.......".into() };
        let terrain = terrain(&(0..11).map(row).collect::<Vec<_>>());
        let passes = |radius| route(&terrain, &Mover::with_radius(radius), centre(3, 7), centre(11, 7)).is_ok();
        assert!(passes(f64::from(gap) / 2.0) && !passes(f64::from(gap) / 2.0 + 0.01), "a gap of {gap}");
    }
}

#[test]
fn a_wide_body_ends_as_near_as_it_fits_to_a_goal_by_a_wall_and_cannot_reach_one_in_a_niche() {
    let (terrain, ogre) = (terrain(&[".......@@", ".........", ".......@@"]), Mover::with_radius(1.25));
    assert!(route(&terrain, &ogre, centre(1, 1), centre(6, 1)).unwrap().goal().distance_squared(at(5.75, 1.5)) < 1e-9);
    assert_eq!(route(&terrain, &ogre, centre(1, 1), centre(8, 1)).unwrap_err(), NoPath::Unreachable);
    assert_eq!(waypoints(route(&terrain, &ogre, centre(8, 1), centre(1, 1))), [at(5.75, 1.5), centre(1, 1)]);
}

#[test]
fn a_shut_door_is_reached_from_the_nearer_side_and_left_by_the_side_of_the_goal() {
    let (terrain, plain) = (terrain(&["...@...", "...@...", "...@...", "......."]), Mover::default());
    let door = Goal { point: centre(3, 0), within: 1.0, nearest: false };
    for (from, column) in [(centre(0, 3), 2.0), (centre(6, 3), 4.0), (centre(2, 2), 2.0)] {
        assert_eq!(route(&terrain, &plain, from, door).unwrap().goal().x.floor(), column);
    }
    assert_eq!(waypoints(route(&terrain, &plain, centre(3, 0), centre(6, 0))), [centre(4, 0), centre(6, 0)]);
    assert_eq!(waypoints(route(&terrain, &plain, centre(3, 0), centre(0, 0))), [centre(2, 0), centre(0, 0)]);
}

#[test]
fn a_goal_behind_a_wall_is_not_within_reach() {
    let (terrain, goal) = (terrain(&["..@.."]), Goal { point: centre(3, 0), within: 3.0, nearest: false });
    assert_eq!(route(&terrain, &Mover::default(), centre(1, 0), goal).unwrap_err(), NoPath::Unreachable);
    let nearest = route(&terrain, &Mover::default(), centre(0, 0), Goal { nearest: true, ..goal });
    assert_eq!(waypoints(nearest), [at(1.75, 0.5)]);
}

#[test]
fn an_archer_stops_at_the_shore_of_water_that_it_cannot_enter() {
    let terrain = terrain(&["....SSS.."]);
    let archer = Mover::default().with_costs(&costs(&[("swamp", f64::INFINITY)]));
    let end = |within| route(&terrain, &archer, centre(0, 0), Goal { point: centre(7, 0), within, nearest: false });
    assert!((end(5.0).unwrap().goal().x - 2.5).abs() < 1e-3 && end(3.0).is_err());
}

#[test]
fn a_leg_does_not_cut_the_corner_of_a_closed_tile_on_either_side() {
    let mover = Mover::default().with_costs(&costs(&[("swamp", f64::INFINITY)]));
    for terrain in [terrain(&[".S", ".."]), terrain(&["..", "S."])] {
        assert!(!mover.can_walk(&terrain, centre(0, 0), centre(1, 1), &mut 0));
        assert_eq!(waypoints(route(&terrain, &mover, centre(0, 0), centre(1, 1))).len(), 2);
    }
}

#[test]
fn a_route_is_no_longer_open_once_it_has_become_dearer() {
    let (mut terrain, from) = (Terrain::open(), centre(-4, 0));
    let straight = route(&terrain, &Mover::default(), from, centre(4, 0)).unwrap();
    terrain.set_costs(&[(centre(0, 5), Some(9.0))]);
    assert!(straight.is_open(from, &terrain, &mut 0));
    terrain.set_costs(&[(centre(0, 0), Some(9.0))]);
    assert!(!straight.is_open(from, &terrain, &mut 0));
    assert!(waypoints(route(&terrain, &Mover::default(), from, centre(4, 0))).len() > 1);
}

#[test]
fn on_open_ground_a_far_goal_is_walked_to_whatever_the_size_and_the_costs() {
    let (mut terrain, far) = (Terrain::open(), at(COORDINATE_MAX - 20.0, 0.5));
    terrain.set_costs(&[(centre(9, 0), Some(5.0)), (centre(9, 9), Some(0.5))]);
    for mover in [Mover::default(), Mover::with_radius(16.0)] {
        let mut steps = 0;
        assert_eq!(waypoints(PathFinder::default().route(&terrain, &mover, centre(0, 0), far, &mut steps)), [far]);
        assert!(steps < 20_000, "{steps} steps");
    }
}

#[test]
fn a_cornered_body_flees_round_the_threat_and_out_of_a_dead_end() {
    let (mut finder, plain) = (PathFinder::default(), Mover::default());
    let (room, from, threat) = (terrain(&vec![".".repeat(20); 20]), centre(0, 0), centre(3, 3));
    let way = waypoints(finder.route_away(&room, &plain, from, threat, 10.0, &mut 0));
    assert!(way[way.len() - 1].distance_squared(threat) >= 100.0 && way.iter().all(|point| point.x.min(point.y) < 2.0));
    let (alley, threat) = (terrain(&["..........."]), centre(2, 0));
    assert_eq!(finder.route_away(&alley, &plain, from, threat, 5.0, &mut 0).unwrap().goal(), centre(7, 0));
    assert!(
        finder.route_away(&alley, &plain, from, threat, 1e300, &mut 0).is_err(),
        "nothing is won by squeezing past"
    );
    assert!(finder.route_away(&alley, &plain, centre(10, 0), threat, 50.0, &mut 0).is_err());
}

#[test]
fn random_points_spread_evenly_over_what_can_be_reached() {
    let (terrain, mut random, mut counts) =
        (terrain(&[".....@...", ".@@@@@...", ".....@..."]), Random::new(1, 0), [0; 27]);
    let mut finder = PathFinder::default();
    for _ in 0..2200 {
        let point = finder.random_point(&terrain, &Mover::default(), centre(4, 0), 30.0, &mut random, &mut 0).unwrap();
        counts[point.y as usize * 9 + point.x as usize] += 1;
    }
    for (index, count) in counts.into_iter().enumerate() {
        let is_reachable = index % 9 < 5 && !(10..14).contains(&index);
        assert!(if is_reachable { (150..250).contains(&count) } else { count == 0 }, "{counts:?}");
    }
}

#[test]
fn a_short_detour_on_a_wide_field_takes_few_steps_whatever_the_size_and_the_costs() {
    let mut terrain = terrain(&vec![".".repeat(1024); 1024]);
    terrain.set_blocked(&[(centre(500, 500), true)]);
    for cost in [None, Some(0.5)] {
        terrain.set_costs(&[(centre(9, 9), cost)]);
        let (ogre, mut steps) = (Mover::with_radius(1.4), 0);
        PathFinder::default().route(&terrain, &ogre, centre(496, 500), centre(504, 500), &mut steps).unwrap();
        assert!(steps < 5000, "{steps} steps");
    }
}
