use greenroom_kernel::{ActorId, KindId, Random};
use greenroom_world::{BodySpec, Moves, PhysicsWorld, Point, Push, SPEED_MAX, SpatialIndex, Terrain};

use crate::common::{at, centre, reloaded, saved, terrain};
use crate::saves::damage;

const ONE: ActorId = ActorId(1);
const TWO: ActorId = ActorId(2);

struct Table {
    terrain: Terrain,
    space: SpatialIndex,
    physics: PhysicsWorld,
    contacts: Vec<(ActorId, Option<ActorId>)>,
}

impl Table {
    fn on(terrain: Terrain) -> Self {
        Self { terrain, space: SpatialIndex::default(), physics: PhysicsWorld::default(), contacts: Vec::new() }
    }

    fn with(spec: BodySpec, place: Point, impulse: Point) -> Self {
        let mut table = Self::on(terrain(&vec![".".repeat(40); 10]));
        table.add(spec, place, impulse);
        table
    }

    fn add(&mut self, spec: BodySpec, place: Point, impulse: Point) {
        let actor = ActorId(self.space.len() as u64 + 1);
        self.space.place(actor, KindId(0), place);
        self.physics.describe(actor, spec);
        self.physics.push(actor, Push::Impulse(impulse));
    }

    fn tick(&mut self, walked: &[(ActorId, Point)]) -> Vec<(ActorId, Point)> {
        self.step(Moves { ends: walked.to_vec(), ..Moves::default() }).ends
    }

    fn step(&mut self, mut moves: Moves) -> Moves {
        self.physics.step(&self.terrain, &self.space, 0.05, &mut moves, &mut self.contacts);
        moves.ends.iter().for_each(|&(actor, to)| self.space.shift(actor, to));
        moves
    }

    /// Returns the first body's place and velocity.
    fn run(&mut self, ticks: usize) -> (Point, Point) {
        (0..ticks).for_each(|_| drop(self.tick(&[])));
        (self.space.position(ONE).unwrap(), self.physics.velocity(ONE))
    }
}

fn ball() -> BodySpec {
    BodySpec { dynamic: true, ..BodySpec::default() }
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value - expected).abs() <= 0.03 * expected.abs().max(1.0), "{value} is not {expected}");
}

#[test]
fn mass_force_and_damping_shape_the_velocity() {
    let mut table = Table::with(BodySpec { mass: 2.0, ..ball() }, at(5.0, 5.0), at(4.0, 0.0));
    assert_near(table.run(20).0.x, 7.0);
    table.physics.push(ONE, Push::Force(at(2.0, 0.0)));
    assert_near(table.run(20).1.x, 3.0);
    table.physics.push(ONE, Push::Stop);
    assert_eq!(table.tick(&[]), []);
    table.physics.push(ONE, Push::Impulse(at(f64::MAX, 0.0)));
    assert_near(table.physics.velocity(ONE).x, SPEED_MAX);
    assert_near(Table::with(BodySpec { damping: 1.0, ..ball() }, at(5.0, 5.0), at(5.0, 0.0)).run(20).1.x, 1.84);
    assert_eq!(BodySpec { mass: 0.0, ..ball() }.check().unwrap_err(), "body.mass must be from 0.001 to 1000000");
}

#[test]
fn a_damped_body_slides_its_impulse_over_mass_and_damping() {
    for (damping, has_company) in [2.0, 20.0, 100.0].into_iter().flat_map(|damping| [(damping, false), (damping, true)])
    {
        let mut table = Table::with(BodySpec { damping, mass: 2.0, ..ball() }, at(5.0, 5.0), at(100.0, 0.0));
        if has_company {
            table.add(BodySpec::default(), at(5.0, 5.85), at(0.0, 0.0));
        }
        assert_near((table.run(200).0.x - 5.0) * damping, 50.0);
    }
}

#[test]
fn a_damped_body_covers_ground_at_its_top_speed_and_is_still_against_a_wall() {
    let mut table = Table::with(BodySpec { damping: 20.0, ..ball() }, at(30.0, 5.0), at(0.0, 0.0));
    table.physics.push(ONE, Push::Force(at(80.0, 0.0)));
    let ((early, _), (late, velocity)) = (table.run(20), table.run(20));
    assert_near(late.x - early.x, 4.0);
    assert_near(velocity.x, 4.0);
    assert_near(table.run(40).1.x, 0.0);
}

#[test]
fn every_collision_of_a_chain_is_reported() {
    for (speed, count, spacing) in [(20.0, 3, 0.9), (40.0, 6, 0.9), (90.0, 12, 0.87), (60.0, 8, 1.2)] {
        let spec = BodySpec { restitution: 1.0, friction: 0.0, ..ball() };
        let mut table = Table::on(Terrain::open());
        table.add(spec, at(2.0, 5.0), at(speed, 0.0));
        (0..count).for_each(|index| table.add(spec, at(4.0 + spacing * index as f64, 5.0), at(0.0, 0.0)));
        table.run(20);
        let chain: Vec<_> = (1..=count).map(|id| (ActorId(id), Some(ActorId(id + 1)))).collect();
        table.contacts.sort_unstable();
        table.contacts.dedup();
        assert_eq!(table.contacts, chain, "at {speed}");
    }
}

#[test]
fn a_walker_meets_what_is_on_its_way_and_not_what_it_goes_round() {
    for (sensor, place, is_met) in
        [true, false].into_iter().flat_map(|sensor| [(sensor, at(6.5, 5.0), false), (sensor, at(6.5, 3.8), true)])
    {
        let mut table = Table::with(BodySpec { sensor, radius: 0.1, ..ball() }, place, at(0.0, 0.0));
        table.add(BodySpec::default(), at(5.5, 5.0), at(0.0, 0.0));
        let corners = vec![(TWO, at(5.5, 3.8)), (TWO, at(7.5, 3.8))];
        table.step(Moves { ends: vec![(TWO, at(7.5, 5.0))], corners, ..Moves::default() });
        assert_eq!(table.contacts, Vec::from_iter(is_met.then_some((ONE, Some(TWO)))), "{sensor} {place:?}");
        assert_eq!(table.space.position(ONE) != Some(place), is_met && !sensor);
    }
}

#[test]
fn restitution_sets_the_speed_of_a_bounce() {
    for (restitution, speed) in
        [0.0, 0.5, 1.0].into_iter().flat_map(|bounce| [3.0, 17.0, 90.0].map(|speed| (bounce, speed)))
    {
        let mut table = Table::with(BodySpec { restitution, ..ball() }, at(1.23, 5.0), at(-speed, 0.0));
        assert_near(table.run(8).1.x, speed * restitution);
        assert_eq!(table.contacts, [(ONE, None)]);
    }
}

#[test]
fn a_body_slides_along_a_wall_as_friction_allows_and_reports_it_once() {
    for (size, friction, speed) in [(None, 0.0, 10.0), (Some((0.8, 0.8)), 0.0, 10.0), (None, 0.5, 4.0)] {
        let mut table = Table::with(BodySpec { size, friction, ..ball() }, at(1.0, 0.4), at(10.0, 0.0));
        table.physics.push(ONE, Push::Force(at(0.0, -4.0)));
        assert_near(table.run(60).1.x, speed);
        assert_eq!(table.contacts, [(ONE, None)]);
    }
}

#[test]
fn a_blow_passes_momentum_on_even_far_from_the_origin() {
    let mut table = Table::on(Terrain::open());
    table.add(BodySpec { restitution: 1.0, ..ball() }, at(9e8, 5.0), at(8.0, 0.0));
    table.add(ball(), at(9e8 + 3.0, 5.0), at(0.0, 0.0));
    assert_near(table.run(20).1.x, 0.0);
    assert_near(table.physics.velocity(TWO).x, 8.0);
    assert_eq!(table.contacts, [(ONE, Some(TWO))]);
}

#[test]
fn each_of_hundreds_of_balls_strikes_the_body_in_its_way() {
    let mut table = Table::on(Terrain::open());
    for n in 0..300 {
        let place = at(f64::from(n % 20) * 7.3 - 70.0, f64::from(n / 20) * 5.1 - 40.0);
        table.add(ball(), place, at(8.0, 0.0));
        table.add(BodySpec::default(), at(place.x + 1.5, place.y), at(0.0, 0.0));
    }
    table.run(4);
    table.contacts.sort();
    let pairs: Vec<_> = (0..300).map(|n| (ActorId(2 * n + 1), Some(ActorId(2 * n + 2)))).collect();
    assert_eq!(table.contacts, pairs);
}

#[test]
fn a_sensor_reports_and_does_not_collide() {
    let mut table = Table::with(ball(), at(5.0, 5.0), at(100.0, 0.0));
    table.add(BodySpec { sensor: true, radius: 0.05, ..BodySpec::default() }, at(7.0, 5.0), at(0.0, 0.0));
    assert_near(table.run(2).0.x, 15.0);
    assert_eq!(table.contacts, [(ONE, Some(TWO))]);
}

#[test]
fn a_walker_pushes_a_body_unless_it_is_frozen() {
    for is_frozen in [false, true] {
        let mut table = Table::with(BodySpec { damping: 5.0, ..ball() }, at(7.0, 5.0), at(0.0, 0.0));
        table.add(BodySpec::default(), at(5.0, 5.0), at(0.0, 0.0));
        table.physics.push(ONE, Push::Freeze(is_frozen));
        (1..=20).for_each(|tick| drop(table.tick(&[(TWO, at(5.0 + 0.15 * f64::from(tick), 5.0))])));
        assert_near(table.run(0).0.x, if is_frozen { 7.0 } else { 8.8 });
        assert_eq!(table.contacts, [(ONE, Some(TWO))]);
    }
}

#[test]
fn bodies_on_one_spot_spread_out_and_come_to_rest() {
    let mut table = Table::on(Terrain::open());
    (0..10).for_each(|_| table.add(BodySpec { damping: 3.0, ..ball() }, at(5.0, 5.0), at(0.0, 0.0)));
    table.run(120);
    assert_eq!(table.tick(&[]), []);
    assert!(table.space.position(ONE).unwrap().distance_squared(table.space.position(TWO).unwrap()) > 0.5);
}

#[test]
fn a_pile_of_thousands_makes_few_contacts() {
    let mut table = Table::on(Terrain::open());
    (0..5000).for_each(|_| table.add(ball(), at(5.5, 5.5), at(0.0, 0.0)));
    table.run(1);
    assert_eq!(table.contacts.len(), 16 * 15 / 2);
}

#[test]
fn nothing_tunnels_and_a_loaded_world_goes_on_identically() {
    for seed in 0..6 {
        let mut random = Random::new(seed, 0);
        let mut table = Table::on(terrain(&[".......", ".@@@@@.", ".@...@.", ".@...@.", ".@@@@@.", "......."]));
        for x in 2..5 {
            let (side, mass) = (0.02 + random.fraction() * 0.8, 0.01 + random.fraction().powi(4) * 100.0);
            let size = (x == 3).then_some((side, side));
            table.add(
                BodySpec { radius: side / 2.0, size, mass, restitution: random.fraction(), ..ball() },
                centre(x, 2),
                at(0.0, 0.0),
            );
        }
        for _ in 0..10 {
            let impulse = at(random.fraction() * 400.0 - 200.0, random.fraction() * 400.0 - 200.0);
            table.physics.push(ActorId(1 + random.up_to(2)), Push::Impulse(impulse));
            let mut twin = Table {
                space: reloaded(&table.space),
                physics: reloaded(&table.physics),
                ..Table::on(table.terrain.clone())
            };
            table.contacts.clear();
            let moved = table.tick(&[]);
            assert!(moved.iter().all(|(_, to)| (2.0..5.0).contains(&to.x) && (2.0..4.0).contains(&to.y)), "{moved:?}");
            assert_eq!(
                (twin.tick(&[]), &twin.contacts, saved(&twin.physics)),
                (moved, &table.contacts, saved(&table.physics))
            );
        }
    }
}

#[test]
fn damaged_physics_is_refused_or_sound() {
    let mut table = Table::with(ball(), at(5.0, 5.0), at(1.0, 0.0));
    damage(&table.physics.clone(), |physics| {
        table.physics = physics;
        table.space.shift(ONE, at(5.0, 5.0));
        assert!(table.run(1).1.is_valid());
    });
}
