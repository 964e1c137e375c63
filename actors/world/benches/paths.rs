//! Compares `find_path` with A* from the `pathfinding` crate, on the same journeys in the same run.
//!
//! `cargo bench -p greenroom-world --bench paths -- FOLDER` uses the Moving AI `.map` files there, with an even
//! sample of the journeys in their `.map.scen` files. A relative folder starts from this crate. Without one, maps are
//! generated.
//!
//! Each map is measured without costs, with swamps in patches, and with roads as well. Both searches use the same
//! estimate, and the benchmark fails unless their paths cost the same.

mod clock;

use std::error::Error;
use std::fs;
use std::path::Path;

use greenroom_kernel::{Costs, Random};
use greenroom_world::{Map, Mover, PathFinder, Point, Terrain, WallRules};

use self::clock::cpu_seconds;

const JOURNEYS_MAX: usize = 100;
const GENERATED_SIDE: i32 = 512;
const STRAIGHT: u64 = 100_000_000;
const DIAGONAL: u64 = 141_421_356;

/// The costs of tiles, in halves.
const WALL: u8 = 0;
const ROAD: u8 = 1;
const GRASS: u8 = 2;
const SWAMP: u8 = 8;
/// Swamps are discs with a radius from 2 to this, one for each so many tiles. They cover about a fifth of a map.
const SWAMP_RADIUS_MAX: i32 = 12;
const TILES_PER_SWAMP: i32 = 800;
/// Roads are two tiles wide, and follow the shortest paths of random journeys: one for each so many rows of the map.
const ROWS_PER_ROAD: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Ground {
    Plain,
    Swamps,
    SwampsAndRoads,
}

type Tile = (i32, i32);

struct Course {
    name: String,
    map: Map,
    journeys: Vec<(Tile, Tile)>,
}

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo passes `--bench` to a benchmark, and not when it only runs one as a test.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let courses = match std::env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        Some(folder) => read_courses(Path::new(&folder))?,
        None => generate_courses()?,
    };
    for (title, ground) in
        [("no costs", Ground::Plain), ("swamps", Ground::Swamps), ("swamps and roads", Ground::SwampsAndRoads)]
    {
        println!("{title:<20}{:>10}{:>12}{:>14}{:>8}{:>12}", "journeys", "A* us", "find_path us", "ratio", "ns a step");
        courses.iter().try_for_each(|course| compare(course, ground))?;
    }
    Ok(())
}

/// The cost of each tile, row by row.
fn paint(map: &Map, ground: Ground) -> Vec<u8> {
    let (terrain, width, height) = (Terrain::of(map), map.width as i32, map.height as i32);
    let plain = |index| if terrain.blocked(centre((index % width, index / width))) { WALL } else { GRASS };
    let mut tiles: Vec<u8> = (0..width * height).map(plain).collect();
    let mut cover = |x: i32, y: i32, cost: u8| {
        if !terrain.blocked(centre((x, y))) {
            tiles[(y * width + x) as usize] = cost;
        }
    };
    let mut random = Random::new(2, 0);
    for _ in (0..width * height / TILES_PER_SWAMP).filter(|_| ground != Ground::Plain) {
        let mut draw = |count: i32| random.up_to(count as u64 - 1) as i32;
        let (x, y, radius) = (draw(width), draw(height), 2 + draw(SWAMP_RADIUS_MAX - 1));
        let square = (-radius..=radius).flat_map(|dy| (-radius..=radius).map(move |dx| (dx, dy)));
        square
            .filter(|(dx, dy)| dx * dx + dy * dy <= radius * radius)
            .for_each(|(dx, dy)| cover(x + dx, y + dy, SWAMP));
    }
    if ground == Ground::SwampsAndRoads {
        let mut finder = PathFinder::default();
        for (from, to) in random_journeys(map, 3).into_iter().take(height as usize / ROWS_PER_ROAD) {
            let path = finder.find_path(&terrain, &Mover::default(), centre(from), centre(to), &mut 0);
            for Point { x, y } in path.into_iter().flat_map(|(points, _)| points) {
                (0..4).for_each(|corner| cover(x as i32 + corner % 2, y as i32 + corner / 2, ROAD));
            }
        }
    }
    tiles
}

/// The swamps are a class of tile, and the roads are set one tile at a time.
fn terrain_of(tiles: &[u8], width: usize) -> Result<Terrain, Box<dyn Error>> {
    let symbol = |cost: &u8| match *cost {
        WALL => '@',
        SWAMP => 'S',
        _ => '.',
    };
    let mut text = format!("height {}\nwidth {width}\nmap\n", tiles.len() / width);
    text.extend(tiles.chunks(width).flat_map(|row| row.iter().map(symbol).chain(['\n'])));
    let mut terrain =
        Terrain::of(&Map::load("painted.map", &WallRules::default(), &[("painted.map", text)].as_slice())?);
    let roads = (0..tiles.len()).filter(|&index| tiles[index] == ROAD);
    let road = |index| (centre(((index % width) as i32, (index / width) as i32)), Some(f64::from(ROAD) / 2.0));
    terrain.set_costs(&roads.map(road).collect::<Vec<_>>());
    Ok(terrain)
}

fn compare(Course { name, map, journeys }: &Course, ground: Ground) -> Result<(), Box<dyn Error>> {
    let (tiles, width, height) = (paint(map, ground), map.width as i32, map.height as i32);
    let terrain = terrain_of(&tiles, width as usize)?;
    let cost = |(x, y): Tile| match (0..width).contains(&x) && (0..height).contains(&y) {
        true => tiles[(y * width + x) as usize],
        false => WALL,
    };
    let least = if ground == Ground::SwampsAndRoads { ROAD } else { GRASS };
    let swamp = (ground != Ground::Plain).then(|| ("swamp".to_owned(), f64::from(SWAMP) / 2.0));
    let mover = Mover::default().with_costs(&Costs::from_iter(swamp));

    let (theirs, their_seconds) = timed(|| journeys.iter().map(|&(from, to)| a_star(&cost, least, from, to)).collect());
    let (mut finder, mut steps) = (PathFinder::default(), 0);
    let mut find = |(from, to), steps: &mut u64| finder.find_path(&terrain, &mover, centre(from), centre(to), steps);
    let (_, our_seconds) = timed(|| {
        steps = 0;
        journeys.iter().map(|&journey| find(journey, &mut steps).map_or(-1.0, |(_, length)| length)).collect()
    });

    for (&journey, theirs) in journeys.iter().zip(theirs) {
        let tile = |point: Point| (point.x as i32, point.y as i32);
        let of_move = |pair: &[Point]| cost_of_move(&cost, tile(pair[0]), tile(pair[1])).expect("a legal move");
        let ours = find(journey, &mut 0).map_or(-1.0, |(points, _)| in_tiles(points.windows(2).map(of_move).sum()));
        assert!((ours - theirs).abs() < 1e-3, "{name}: {journey:?} costs {ours}, and {theirs} by A*");
    }
    let count = journeys.len();
    let [their_us, our_us] = [their_seconds, our_seconds].map(|seconds| seconds * 1e6 / count as f64);
    let (ratio, step_ns) = (their_us / our_us, our_seconds * 1e9 / steps as f64);
    println!("{name:<20}{count:>10}{their_us:>12.1}{our_us:>14.1}{ratio:>8.1}{step_ns:>12.1}");
    Ok(())
}

/// The results, and the processor time of the fastest pass, of at least two passes that fill at least a fifth of a second.
fn timed(mut pass: impl FnMut() -> Vec<f64>) -> (Vec<f64>, f64) {
    let (began, mut fastest) = (cpu_seconds(), f64::INFINITY);
    loop {
        let (pass_began, is_first) = (cpu_seconds(), fastest.is_infinite());
        let results = pass();
        fastest = fastest.min(cpu_seconds() - pass_began);
        if !is_first && cpu_seconds() - began >= 0.2 {
            return (results, fastest);
        }
    }
}

/// The length of the move times the sum of its two tiles' costs, if the move is legal.
#[inline]
fn cost_of_move(cost: &impl Fn(Tile) -> u8, from: Tile, to: Tile) -> Option<u64> {
    let (diagonal, entered) = (from.0 != to.0 && from.1 != to.1, cost(to));
    let open = entered != WALL && (!diagonal || cost((to.0, from.1)) != WALL && cost((from.0, to.1)) != WALL);
    open.then(|| u64::from(cost(from) + entered) * if diagonal { DIAGONAL } else { STRAIGHT })
}

fn in_tiles(cost: u64) -> f64 {
    cost as f64 / (2 * u64::from(GRASS) * STRAIGHT) as f64
}

fn a_star(cost: &impl Fn(Tile) -> u8, least: u8, from: Tile, to: Tile) -> f64 {
    let moves = |&(x, y): &Tile| {
        let around = [(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)].into_iter();
        around
            .map(move |(dx, dy)| (x + dx, y + dy))
            .filter_map(move |next| Some((next, cost_of_move(cost, (x, y), next)?)))
    };
    let estimate = |&(x, y): &Tile| {
        let (dx, dy) = (u64::from(x.abs_diff(to.0)), u64::from(y.abs_diff(to.1)));
        (dx.min(dy) * DIAGONAL + dx.abs_diff(dy) * STRAIGHT) * 2 * u64::from(least)
    };
    let found = pathfinding::prelude::astar(&from, moves, estimate, |&tile| tile == to);
    found.map_or(-1.0, |(_, cost)| in_tiles(cost))
}

fn centre((x, y): Tile) -> Point {
    Point { x: f64::from(x) + 0.5, y: f64::from(y) + 0.5 }
}

fn read_courses(folder: &Path) -> Result<Vec<Course>, Box<dyn Error>> {
    let mut courses = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !name.ends_with(".map") {
            continue;
        }
        let map = Map::load(&name, &WallRules::default(), &[(&name, fs::read(folder.join(&name))?)].as_slice())?;
        let journey = |line: &str| {
            let fields: Vec<i32> = line.split_whitespace().skip(4).take(4).flat_map(str::parse).collect();
            <[i32; 4]>::try_from(fields).ok().map(|[x1, y1, x2, y2]| ((x1, y1), (x2, y2)))
        };
        let scenarios = fs::read_to_string(folder.join(format!("{name}.scen"))).unwrap_or_default();
        let all: Vec<_> = scenarios.lines().filter_map(journey).collect();
        let journeys = match all.len() {
            0 => random_journeys(&map, 1),
            count => all.into_iter().step_by(count.div_ceil(JOURNEYS_MAX)).collect(),
        };
        courses.push(Course { name, map, journeys });
    }
    courses.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(courses)
}

fn generate_courses() -> Result<Vec<Course>, Box<dyn Error>> {
    let draw = |x: i32, y: i32, most: u64| Random::new(x as u64, y as u64).up_to(most) as i32;
    let rooms = |x: i32, y: i32| {
        x % 16 == 0 && y % 16 != 1 + draw(x, y / 16, 17) || y % 16 == 0 && x % 16 != 1 + draw(x / 16, y, 17)
    };
    let houses = |x: i32, y: i32| x % 24 >= 3 && y % 24 >= 3 && draw(x / 24, y / 24, 2) != 0;
    let scatter = |x: i32, y: i32| draw(x, y, 9) == 0;
    let course = |name: &str, wall: &dyn Fn(i32, i32) -> bool| {
        let mut text = format!("height {GENERATED_SIDE}\nwidth {GENERATED_SIDE}\nmap\n");
        for y in 0..GENERATED_SIDE {
            text.extend((0..GENERATED_SIDE).map(|x| if wall(x, y) { '@' } else { '.' }).chain(['\n']));
        }
        let map = Map::load("generated.map", &WallRules::default(), &[("generated.map", text)].as_slice());
        map.map(|map| Course { name: name.into(), journeys: random_journeys(&map, 1), map })
    };
    Ok(vec![course("rooms", &rooms)?, course("houses", &houses)?, course("scatter", &scatter)?])
}

/// Only journeys that can be made: on the others, A* would flood the map.
fn random_journeys(map: &Map, seed: u64) -> Vec<(Tile, Tile)> {
    let (terrain, mut finder, mut random) = (Terrain::of(map), PathFinder::default(), Random::new(seed, 0));
    let mut tile = || (random.up_to((map.width - 1).into()) as i32, random.up_to((map.height - 1).into()) as i32);
    let possible = |&(from, to): &(Tile, Tile)| {
        finder.find_path(&terrain, &Mover::default(), centre(from), centre(to), &mut 0).is_ok()
    };
    (0..1000 * JOURNEYS_MAX).map(|_| (tile(), tile())).filter(possible).take(JOURNEYS_MAX).collect()
}
