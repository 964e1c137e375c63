//! What ten times the bodies cost in zones and in physics, at the same density:
//! `cargo bench -p greenroom-world --bench scaling -- [zones] [physics]`. Ids have nothing to do with places.

mod clock;

use std::f64::consts::TAU;

use greenroom_kernel::{ActorId, KindId, Random};
use greenroom_world::{BodySpec, Moves, PhysicsWorld, Point, Push, SpatialIndex, Terrain, Zone, ZoneMode, ZoneSet};

use self::clock::cpu_seconds;

/// The allocator of the `greenroom` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SECONDS: f64 = 0.05;
const SPEED: f64 = 3.0;
const TICKS: usize = 8;
const RUNS: usize = 7;
const COUNTS: [usize; 3] = [1_000, 10_000, 100_000];

fn main() {
    // Cargo passes `--bench` to a benchmark, and not when it only runs one as a test.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    for (name, measure) in [("zones", zones as fn(usize) -> (f64, usize)), ("physics", physics)] {
        if !chosen.is_empty() && !chosen.iter().any(|one| one == name) {
            continue;
        }
        let mut best = [(f64::INFINITY, 0); 3];
        for _ in 0..RUNS {
            for (best, (seconds, events)) in best.iter_mut().zip(COUNTS.map(measure)) {
                *best = (best.0.min(seconds), events);
            }
        }
        let ([few, some, many], events) =
            (best.map(|(seconds, _)| seconds * 1e3 / TICKS as f64), best.map(|(_, events)| events));
        let ratios = format!("{:.1} and {:.1} times", some / few, many / some);
        println!(
            "{name}: {few:.2}, {some:.2} and {many:.2} ms a tick for {COUNTS:?} bodies: {ratios}; {events:?} events"
        );
    }
}

/// Places in a square, one in each cell of that side, in a random order.
fn scatter(count: usize, cell_side: f64, random: &mut Random) -> Vec<Point> {
    let (side, mut places) = (count.isqrt(), Vec::new());
    for index in 0..count {
        let [x, y] =
            [index / side, index % side].map(|cell| cell as f64 * cell_side + (cell_side - 1.0) * random.fraction());
        places.push(Point { x, y });
        places.swap(index, random.up_to(index as u64) as usize);
    }
    places
}

/// Bodies, one to 16 tiles, and a velocity for each.
fn bodies(count: usize, random: &mut Random) -> (SpatialIndex, Vec<(ActorId, Point)>) {
    let (mut space, mut velocities) = (SpatialIndex::default(), Vec::new());
    for (actor, place) in (1..).map(ActorId).zip(scatter(count, 4.0, random)) {
        let (sine, cosine) = libm::sincos(TAU * random.fraction());
        space.place(actor, KindId(0), place);
        velocities.push((actor, Point { x: SPEED * cosine, y: SPEED * sine }));
    }
    (space, velocities)
}

/// All bodies walk, and there is a zone of six tiles by six for every nine. Returns the seconds and the crossings.
fn zones(count: usize) -> (f64, usize) {
    let (mut random, mut zones, mut crossings, mut seconds) = (Random::new(1, 0), ZoneSet::default(), Vec::new(), 0.0);
    let (mut space, velocities) = bodies(count, &mut random);
    for (number, corner) in scatter(count / 9, 12.0, &mut random).into_iter().enumerate() {
        let zone = Zone::rectangle(format!("zone {number}").as_str().into(), corner, 6.0, 6.0, ZoneMode::Enter);
        zones.add(zone, false, &space, &mut Vec::new());
    }
    for _ in 0..TICKS {
        let end = |&(actor, velocity): &(ActorId, Point)| {
            let at = space.position(actor)?;
            Some((actor, Point { x: at.x + velocity.x * SECONDS, y: at.y + velocity.y * SECONDS }))
        };
        let (ends, start) = (velocities.iter().filter_map(end).collect::<Vec<_>>(), cpu_seconds());
        zones.follow(&space, &[], &ends, &mut crossings);
        seconds += cpu_seconds() - start;
        space.shift_all(&ends, 1);
    }
    (seconds, crossings.len())
}

/// All bodies are dynamic, and roll. Returns the seconds and the collisions.
fn physics(count: usize) -> (f64, usize) {
    let (mut physics, mut contacts, mut seconds, terrain) = (PhysicsWorld::default(), Vec::new(), 0.0, Terrain::open());
    let (mut space, velocities) = bodies(count, &mut Random::new(1, 0));
    for (actor, velocity) in velocities {
        physics.describe(actor, BodySpec { dynamic: true, restitution: 1.0, ..BodySpec::default() });
        physics.push(actor, Push::Impulse(velocity));
    }
    for _ in 0..TICKS {
        let (mut moves, start) = (Moves::default(), cpu_seconds());
        physics.step(&terrain, &space, SECONDS, &mut moves, &mut contacts);
        seconds += cpu_seconds() - start;
        space.shift_all(&moves.ends, 1);
    }
    (seconds, contacts.len())
}
