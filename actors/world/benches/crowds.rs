//! What avoidance costs: `cargo bench -p greenroom-world --bench crowds -- [peer] [scaling] [pile] [worst] [rooms]`.
//!
//! `peer` compares it with the program that `CROWD_PEER` names, if that is set. The program is given a scene's file and
//! a number of threads, and prints the seconds that its steps took: processor time on one thread, and real time on
//! several. The file's first line has the numbers of bodies and of steps, the seconds of a step, and the bodies' radius
//! and speed. Each other line has a body's x, y, goal x and goal y.

mod clock;

use std::error::Error;
use std::fmt::Write;
use std::process::Command;
use std::time::Instant;

use greenroom_kernel::{ActorId, KindId, Random, Ticket};
use greenroom_world::{
    AgentSpec, Aim, BodySpec, Crowd, Map, Mover, Moves, Order, PathFinder, PhysicsWorld, Point, SpatialIndex,
    Surroundings, Terrain, Walks, WallRules,
};

use self::clock::cpu_seconds;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The allocator of the `greenroom` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SECONDS: f64 = 0.05;
const SPEED: f64 = 3.0;
const STEPS: usize = 100;
const RUNS: usize = 3;

struct Town {
    terrain: Terrain,
    space: SpatialIndex,
    walks: Walks,
    crowd: Crowd,
    finder: PathFinder,
    moves: Moves,
    speed: f64,
    avoids: bool,
    threads: usize,
    /// The seconds spent in the crowd, and in walks.
    spent: [f64; 2],
    /// The sums over all ticks of the walkers that avoid others, and of those among them that steered.
    counts: [usize; 2],
}

impl Town {
    fn new(terrain: Terrain, places: impl Iterator<Item = Point>, avoids: bool, threads: usize) -> Self {
        let (mut space, mut crowd) = (SpatialIndex::default(), Crowd::default());
        for (actor, place) in (1..).map(ActorId).zip(places) {
            space.place(actor, KindId(0), place);
            if avoids {
                crowd.describe(actor, AgentSpec::new(&BodySpec::default(), SPEED, Mover::default()));
            }
        }
        let (walks, finder, moves, spent, counts) = Default::default();
        Self { terrain, space, walks, crowd, finder, moves, speed: SPEED, avoids, threads, spent, counts }
    }

    /// Returns whether there is a route.
    fn walk(&mut self, actor: ActorId, goal: impl FnOnce(Point) -> Point) -> bool {
        let Some(from) = self.space.position(actor) else { return false };
        let goal = goal(from);
        let Ok(route) = self.finder.route(&self.terrain, &Mover::default(), from, goal, &mut 0) else { return false };
        let (ticket, aim) = (Ticket(1), Aim::Point(goal.into()));
        self.walks.begin(actor, Order { ticket, from, route, speed: self.speed, aim, is_steered: self.avoids });
        true
    }

    /// Returns the actors whose walks have ended.
    fn tick(&mut self) -> Vec<ActorId> {
        let Self { terrain, space, walks, crowd, finder, moves, threads, .. } = self;
        let (seconds, threads, physics, mut ended) = (SECONDS, *threads, &PhysicsWorld::default(), Vec::new());
        self.spent[1] += timed(threads, || {
            walks.advance(&Surroundings { terrain, space, physics, seconds, threads }, finder, moves, &mut ended)
        });
        self.spent[0] +=
            timed(threads, || crowd.advance(&Surroundings { terrain, space, physics, seconds, threads }, moves));
        self.spent[1] += timed(threads, || {
            space.shift_all(&moves.ends, threads);
            space.face_all(&moves.facings);
            walks.settle(&Surroundings { terrain, space, physics, seconds, threads }, moves, &mut ended);
        });
        self.counts = [self.counts[0] + moves.steered.walker_count(), self.counts[1] + moves.steered.wish_count()];
        moves.clear();
        ended.into_iter().map(|(actor, ..)| actor).collect()
    }
}

/// The seconds that `work` takes. On one thread they are processor time.
fn timed(threads: usize, work: impl FnOnce()) -> f64 {
    let start = (cpu_seconds(), Instant::now());
    work();
    if threads == 1 { cpu_seconds() - start.0 } else { start.1.elapsed().as_secs_f64() }
}

fn main() -> Result {
    // Cargo passes `--bench` to a benchmark, and not when it only runs one as a test.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let cores = std::thread::available_parallelism()?.get();
    let parts = [
        ("peer", peer as fn(usize) -> Result),
        ("scaling", scaling),
        ("pile", pile),
        ("worst", worst),
        ("rooms", rooms),
    ];
    for (_, measure) in parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|one| one == name)) {
        [1, cores].into_iter().take(cores.min(2)).try_for_each(measure)?;
    }
    Ok(())
}

/// Bodies in a square, one to four tiles, each with a goal 20 tiles off in a direction of its own. Their ids have
/// nothing to do with their places.
fn journeys(count: usize) -> Vec<[Point; 2]> {
    let (mut random, side) = (Random::new(1, 0), count.isqrt());
    let mut journeys = Vec::new();
    for index in 0..count {
        let [x, y] = [index / side, index % side].map(|place| 2.0 * place as f64 + random.fraction());
        let (sine, cosine) = libm::sincos(std::f64::consts::TAU * random.fraction());
        journeys.push([Point { x, y }, Point { x: x + 20.0 * cosine, y: y + 20.0 * sine }]);
        journeys.swap(index, random.up_to(index as u64) as usize);
    }
    journeys
}

/// The seconds that the crowd takes for [`STEPS`] steps.
fn cross(journeys: &[[Point; 2]], threads: usize) -> f64 {
    let mut town = Town::new(Terrain::open(), journeys.iter().map(|[from, _]| *from), true, threads);
    (1..).zip(journeys).for_each(|(id, [_, to])| assert!(town.walk(ActorId(id), |_| *to)));
    (0..STEPS).for_each(|_| drop(town.tick()));
    town.spent[0]
}

fn nanoseconds(seconds: f64, bodies: usize, steps: usize) -> f64 {
    seconds * 1e9 / (bodies * steps) as f64
}

fn peer(threads: usize) -> Result {
    let Some(program) = std::env::var_os("CROWD_PEER") else { return Ok(()) };
    let (journeys, file) = (journeys(10_000), std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("crowd.txt"));
    let mut scene = format!("{} {STEPS} {SECONDS} {} {SPEED}\n", journeys.len(), BodySpec::default().radius);
    journeys.iter().try_for_each(|[from, to]| writeln!(scene, "{} {} {} {}", from.x, from.y, to.x, to.y))?;
    std::fs::write(&file, scene)?;
    let (mut ours, mut theirs) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..RUNS {
        let output = Command::new(&program).arg(&file).arg(threads.to_string()).output()?;
        theirs = theirs.min(String::from_utf8(output.stdout)?.trim().parse()?);
        ours = ours.min(cross(&journeys, threads));
    }
    let [ours, theirs] = [ours, theirs].map(|seconds| nanoseconds(seconds, journeys.len(), STEPS));
    println!(
        "peer, {threads} threads: {ours:.0} ns for each body and step against {theirs:.0}, a ratio of {:.2}",
        ours / theirs
    );
    Ok(())
}

fn scaling(threads: usize) -> Result {
    let (scenes, mut best) = ([1_000, 10_000, 100_000].map(journeys), [f64::INFINITY; 3]);
    for _ in 0..RUNS {
        best.iter_mut().zip(&scenes).for_each(|(best, journeys)| *best = best.min(cross(journeys, threads)));
    }
    let [few, some, many] = best.map(|seconds| seconds * 1e3 / STEPS as f64);
    println!(
        "scaling, {threads} threads: {few:.2}, {some:.2} and {many:.2} ms a step for 1,000, 10,000 and 100,000 bodies: {:.1} and {:.1} times",
        some / few,
        many / some
    );
    Ok(())
}

/// 10,000 bodies are spawned on one spot.
fn pile(threads: usize) -> Result {
    let mut town = Town::new(Terrain::open(), std::iter::repeat_n(Point { x: 0.0, y: 0.0 }, 10_000), true, threads);
    let (mut ticks, mut slowest, mut near) = (0, 0f64, Vec::new());
    let mut is_tangled = |space: &SpatialIndex| {
        space.iter().any(|(_, at)| {
            space.within(at, 0.56, &mut near);
            near.len() > 1
        })
    };
    while ticks < 2400 && (ticks % 10 != 0 || is_tangled(&town.space)) {
        (ticks, slowest) = (ticks + 1, slowest.max(timed(threads, || drop(town.tick()))));
    }
    let (seconds, slowest) = (f64::from(ticks) * SECONDS, slowest * 1e3);
    println!(
        "pile, {threads} threads: apart after {seconds:.1} simulated seconds; the slowest step took {slowest:.1} ms"
    );
    Ok(())
}

/// The slowest ticks of scenes that are as costly as scripts can make them. All bodies walk to one point.
fn worst(threads: usize) -> Result {
    const BODIES: usize = 10_000;
    // The distance between neighbours, the radius of every other body and of the rest, and the speed.
    let scenes = [
        ("on one spot", 0.0, [0.4, 0.4], SPEED),
        ("huge, on one spot", 0.0, [16.0, 16.0], SPEED),
        ("fast and packed", 0.8, [0.4, 0.4], 1e6),
        ("fast, tiny and packed", 0.02, [0.01, 0.01], 1e6),
        ("fast, tiny and far apart", 1.0, [0.01, 0.01], 1e6),
        ("huge and tiny", 0.5, [0.01, 16.0], SPEED),
    ];
    for (name, spacing, radii, speed) in scenes {
        let place = |index: usize| Point { x: spacing * (index / 100) as f64, y: spacing * (index % 100) as f64 };
        let mut town = Town::new(Terrain::open(), (0..BODIES).map(place), true, threads);
        town.speed = speed;
        for id in 1..=BODIES as u64 {
            let body = BodySpec { radius: radii[id as usize % 2], ..BodySpec::default() };
            town.crowd.describe(ActorId(id), AgentSpec::new(&body, speed, Mover::of(&body)));
            town.walk(ActorId(id), |_| Point { x: 50.0 * spacing + 9.0, y: 50.0 * spacing });
        }
        let slowest = (0..10).map(|_| timed(threads, || drop(town.tick()))).fold(0.0, f64::max) * 1e3;
        println!("worst, {threads} threads, {name}: the slowest tick took {slowest:.1} ms");
    }
    Ok(())
}

/// 100,000 bodies wander through rooms with doors of one tile, as in the town workload, but with no scripts.
fn rooms(threads: usize) -> Result {
    const SIDE: usize = 512;
    const BODIES: usize = 100_000;
    const TICKS: usize = 400;
    let door = |x: usize, y: usize| 1 + (x / 16 * 7 + y / 16 * 11) % 15;
    let is_open = |x: usize, y: usize| match (x % 16, y % 16) {
        (0, along) => x > 0 && along == door(x, y),
        (along, 0) => y > 0 && along == door(y, x),
        _ => true,
    };
    let rows: String =
        (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| if is_open(x, y) { '.' } else { '@' }).chain(['\n'])).collect();
    let files = [("rooms.map", format!("type octile\nheight {SIDE}\nwidth {SIDE}\nmap\n{rows}"))];
    let terrain = Terrain::of(&Map::load("rooms.map", &WallRules::default(), &&files[..])?);
    for avoids in [false, true] {
        let mut random = Random::new(1, 0);
        let mut coordinate = || random.up_to(SIDE as u64 - 1) as f64 + 0.5;
        let places = std::iter::repeat_with(|| Point { x: coordinate(), y: coordinate() });
        let mut town =
            Town::new(terrain.clone(), places.filter(|&at| !terrain.blocked(at)).take(BODIES), avoids, threads);
        let (mut due, mut idle, mut arrivals) =
            (vec![Vec::new(); TICKS + 101], (1..=BODIES as u64).map(ActorId).collect::<Vec<_>>(), 0);
        for tick in 0..TICKS {
            idle.drain(..).for_each(|actor| due[tick + 20 + random.up_to(80) as usize].push(actor));
            for actor in std::mem::take(&mut due[tick]) {
                let [x, y] = [(); 2].map(|()| random.up_to(24) as f64 - 12.0);
                idle.extend((!town.walk(actor, |from| Point { x: from.x + x, y: from.y + y })).then_some(actor));
            }
            let ended = town.tick();
            arrivals += ended.len();
            idle.extend(ended);
        }
        let [crowd, walks] = town.spent.map(|seconds| seconds * 1e3 / TICKS as f64);
        let [walking, steering] = town.counts.map(|count| count / TICKS);
        println!(
            "rooms, {threads} threads, avoid = {avoids}: {crowd:.1} ms a tick in the crowd and {walks:.1} in walks; \
             {walking} are in the crowd and {steering} steer in a tick; {arrivals} walks ended"
        );
    }
    Ok(())
}
