//! Paths with sizes and costs, compared with a plain Dijkstra's search over a plain model of the terrain.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::f64::consts::SQRT_2;

use greenroom_kernel::{Costs, Random};
use greenroom_world::{BodySpec, Goal, Mover, NoPath, PathFinder, Point, Terrain};
use proptest::prelude::*;

use crate::common::{at, centre, load, reloaded, saved, seeded, terrain};

type Tile = (i32, i32);

const UNIT: f64 = 1e9;
/// On open ground the model reaches this far beyond the field, which is further than any cheapest path goes.
const MARGIN: i32 = 5;

pub fn costs(entries: &[(&str, f64)]) -> Costs {
    entries.iter().map(|&(class, cost)| (class.to_owned(), cost)).collect()
}

/// A random map or stretch of open ground, a random mover, and a model of both that shares no code with them.
struct Field {
    terrain: Terrain,
    mover: Mover,
    random: Random,
    corner: Tile,
    size: Tile,
    body: (f64, f64),
    walls: BTreeSet<Tile>,
    class_costs: BTreeMap<Tile, f64>,
    set_costs: BTreeMap<Tile, f64>,
    /// What `set_costs` may give.
    palette: &'static [f64],
}

impl Field {
    fn new(seed: u64) -> Self {
        const PALETTES: [&[f64]; 5] =
            [&[], &[3.0, 1.5], &[0.5, 2.0, 10.0], &[f64::INFINITY, 4.0], &[0.01, 0.333, 1e6, 250.0, f64::INFINITY]];
        const BODIES: [(f64, f64); 8] =
            [(0.8, 0.8), (1.0, 1.0), (0.1, 0.1), (1.2, 1.2), (2.0, 2.0), (2.8, 2.8), (0.5, 3.0), (4.0, 1.5)];
        let mut random = Random::new(seed, 0);
        let mut pick = |count: usize| random.up_to(count as u64 - 1) as usize;
        let (size, body) = (([7, 16, 33, 70][pick(4)], [9, 24, 41][pick(3)]), BODIES[pick(8)]);
        let (palette, is_open) = (PALETTES[pick(5)], pick(3) == 0);
        let swamp_cost = palette.first().copied().unwrap_or(1.0);
        let mover = Mover::of(&BodySpec { size: Some(body), ..BodySpec::default() })
            .with_costs(&costs(&[("swamp", 77.0), ("road", 0.1)]))
            .with_costs(&costs(&[("swamp", swamp_cost)]));
        let (corner, (walls, class_costs, set_costs)) = (if is_open { (-20, -3) } else { (0, 0) }, Default::default());
        let mut field = Self {
            terrain: Terrain::open(),
            mover,
            random,
            corner,
            size,
            body,
            walls,
            class_costs,
            set_costs,
            palette,
        };
        if !is_open {
            field.class_costs = (0..4).flat_map(|_| field.patch(12, 12)).map(|tile| (tile, swamp_cost)).collect();
            let symbol = |tile| if field.class_costs.contains_key(&tile) { 'S' } else { '.' };
            let row = |y| (0..size.0).map(|x| symbol((x, y))).collect();
            field.terrain = terrain(&(0..size.1).map(row).collect::<Vec<String>>());
        }
        let changes = field.random.up_to((size.0 * size.1) as u64 / 40);
        field.change(changes);
        field
    }

    fn tile(&mut self) -> Tile {
        let mut draw = |first: i32, size: i32| first + self.random.up_to(size as u64 - 1) as i32;
        (draw(self.corner.0, self.size.0), draw(self.corner.1, self.size.1))
    }

    fn point(&mut self) -> Point {
        let (x, y) = self.tile();
        let mut within = || [0.0, 0.5, self.random.fraction()][self.random.up_to(2) as usize];
        at(f64::from(x) + within(), f64::from(y) + within())
    }

    fn contains(&self, (x, y): Tile, margin: i32) -> bool {
        let near = |value: i32, first: i32, size: i32| (first - margin..first + size + margin).contains(&value);
        near(x, self.corner.0, self.size.0) && near(y, self.corner.1, self.size.1)
    }

    fn patch(&mut self, width_max: u64, height_max: u64) -> Vec<Tile> {
        let ((left, top), width, height) = (self.tile(), self.random.up_to(width_max), self.random.up_to(height_max));
        let tiles = (0..=height as i32).flat_map(|y| (0..=width as i32).map(move |x| (left + x, top + y)));
        tiles.filter(|&tile| self.contains(tile, 0)).collect()
    }

    /// Builds and removes walls, and sets and unsets costs.
    fn change(&mut self, count: u64) {
        for _ in 0..count {
            let (width, height) = [(0, 0), (20, 0), (0, 20), (6, 6)][self.random.up_to(3) as usize];
            let (tiles, choice) = (self.patch(width, height), self.random.up_to(self.palette.len() as u64) as usize);
            if self.random.up_to(1) == 0 {
                let blocked = width == 0 || height == 0;
                self.terrain.set_blocked(&tiles.iter().map(|&(x, y)| (centre(x, y), blocked)).collect::<Vec<_>>());
                self.walls.retain(|wall| !tiles.contains(wall));
                self.walls.extend(tiles.iter().filter(|_| blocked));
            } else {
                let cost = self.palette.get(choice).copied();
                self.terrain.set_costs(&tiles.iter().map(|&(x, y)| (centre(x, y), cost)).collect::<Vec<_>>());
                self.set_costs.retain(|tile, _| !tiles.contains(tile));
                self.set_costs.extend(tiles.iter().filter_map(|&tile| Some((tile, cost?))));
            }
        }
    }

    fn span(&self) -> Tile {
        (self.body.0.ceil() as i32, self.body.1.ceil() as i32)
    }

    /// The middle of the block of tiles whose first is `block`.
    fn middle(&self, block: Tile) -> Point {
        at(f64::from(block.0) + f64::from(self.span().0) / 2.0, f64::from(block.1) + f64::from(self.span().1) / 2.0)
    }

    fn block_at(&self, middle: Point) -> Tile {
        let first = |middle: f64, span: i32| (middle - f64::from(span - 1) / 2.0).floor() as i32;
        (first(middle.x, self.span().0), first(middle.y, self.span().1))
    }

    fn is_wall(&self, tile: Tile) -> bool {
        self.walls.contains(&tile) || !self.terrain.is_endless() && !self.contains(tile, 0)
    }

    /// The cost of each block on which the body can stand.
    fn blocks(&self) -> HashMap<Tile, f64> {
        let cost = |tile| self.set_costs.get(&tile).or(self.class_costs.get(&tile)).copied().unwrap_or(1.0);
        let around = |first: i32, size: i32| first - MARGIN..first + size + MARGIN;
        let all =
            around(self.corner.1, self.size.1).flat_map(|y| around(self.corner.0, self.size.0).map(move |x| (x, y)));
        let (wide, high) = self.span();
        let fits = |&(x, y): &Tile| (0..wide * high).all(|index| !self.is_wall((x + index % wide, y + index / wide)));
        let priced = all.filter(fits).map(|block| {
            let Point { x, y } = self.middle(block);
            let under = [(-0.1, -0.1), (0.1, -0.1), (-0.1, 0.1), (0.1, 0.1)];
            let sum: f64 = under.iter().map(|by| cost(((x + by.0).floor() as i32, (y + by.1).floor() as i32))).sum();
            (block, (sum * 250.0 + 1e-6).floor() / 1000.0)
        });
        priced.filter(|(_, cost)| cost.is_finite()).collect()
    }

    /// Whether a body there overlaps a wall. One that fits in a tile does so only with its centre.
    fn overlaps_a_wall(&self, Point { x, y }: Point) -> bool {
        let half = if self.mover.is_wide() { (self.body.0 / 2.0 - 1e-5, self.body.1 / 2.0 - 1e-5) } else { (0.0, 0.0) };
        let covered = |middle: f64, half: f64| (middle - half).floor() as i32..=(middle + half).floor() as i32;
        covered(y, half.1).any(|row| covered(x, half.0).any(|column| self.is_wall((column, row))))
    }

    /// A block on which the body can stand, if one is soon found.
    fn open_block(&mut self, blocks: &HashMap<Tile, f64>) -> Option<Tile> {
        (0..20).map(|_| self.tile()).find(|block| blocks.contains_key(block))
    }
}

fn cost_of_move(blocks: &HashMap<Tile, f64>, from: Tile, to: Tile) -> Option<f64> {
    let squared = (to.0 - from.0).pow(2) + (to.1 - from.1).pow(2);
    let is_legal =
        [1, 2].contains(&squared) && [(from.0, to.1), (to.0, from.1)].iter().all(|side| blocks.contains_key(side));
    let mean = (blocks.get(&from)? + blocks.get(&to)?) / 2.0;
    is_legal.then_some(mean * if squared == 2 { SQRT_2 } else { 1.0 })
}

/// The least cost of each block that can be reached.
fn dijkstra(blocks: &HashMap<Tile, f64>, start: Tile) -> HashMap<Tile, f64> {
    let moves = |&from: &Tile| {
        let around = (0..9).map(move |index| (from.0 + index % 3 - 1, from.1 + index / 3 - 1));
        around.filter_map(move |to| Some((to, (cost_of_move(blocks, from, to)? * UNIT) as u64)))
    };
    let reached = pathfinding::prelude::dijkstra_all(&start, moves);
    reached.into_iter().map(|(block, (_, cost))| (block, cost as f64 / UNIT)).chain([(start, 0.0)]).collect()
}

/// Points along the legs, at most a tenth of a tile apart.
fn trail(from: Point, waypoints: impl Iterator<Item = Point>) -> Vec<Point> {
    waypoints.fold(vec![from], |mut trail, to| {
        let from = trail[trail.len() - 1];
        let count = (from.distance_squared(to).sqrt() * 10.0).ceil();
        let between = |index| (f64::from(index) + 0.37) / (count + 1.0);
        let point = |part: f64| at(from.x + (to.x - from.x) * part, from.y + (to.y - from.y) * part);
        trail.extend((0..count as u32).map(between).map(point).chain([to]));
        trail
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn paths_and_routes_are_as_cheap_as_dijkstras_while_doors_and_costs_change(seed: u64) {
        let (mut field, mut finder) = (Field::new(seed), PathFinder::default());
        for _ in 0..2 {
            let blocks = field.blocks();
            let Some(start) = field.open_block(&blocks) else { break };
            let (cheapest, from) = (dijkstra(&blocks, start), field.middle(start));
            for _ in 0..8 {
                let Some(goal) = field.open_block(&blocks) else { break };
                let (to, Field { terrain, mover, .. }) = (field.middle(goal), &field);
                let (path, route) = (finder.find_path(terrain, mover, from, to, &mut 0), finder.route(terrain, mover, from, to, &mut 0));
                let Some(&least) = cheapest.get(&goal) else {
                    prop_assert_eq!((path.err(), route.err()), (Some(NoPath::Unreachable), Some(NoPath::Unreachable)));
                    continue;
                };
                let (points, route) = (path.unwrap().0, route.unwrap());
                prop_assert_eq!((points[0], points[points.len() - 1], route.goal()), (from, to, to));
                let moves = points.windows(2).map(|pair| cost_of_move(&blocks, field.block_at(pair[0]), field.block_at(pair[1])));
                let cost = moves.sum::<Option<f64>>().expect("every move is legal");
                prop_assert!((cost - least).abs() <= 1e-6 * (1.0 + least), "{} is not {}", cost, least);

                let legs = std::iter::once(from).chain(route.waypoints()).zip(route.waypoints());
                let cost: f64 = legs.map(|(from, to)| mover.cost_of_leg(terrain, from, to, &mut 0)).sum();
                prop_assert!(cost <= least + 1e-6 * (1.0 + least), "the route costs {}, and the path {}", cost, least);
                prop_assert!(route.is_open(from, terrain, &mut 0));
                prop_assert_eq!(trail(from, route.waypoints()).into_iter().find(|&point| field.overlaps_a_wall(point)), None);
            }
            field.change(4);
        }
    }

    #[test]
    fn a_used_finder_gives_the_paths_and_the_steps_of_a_new_one(seed: u64) {
        let (mut fields, mut used) = ([seed, !seed].map(Field::new), PathFinder::default());
        let swamp_lover = Mover::default().with_costs(&costs(&[("swamp", 0.25)]));
        for round in 0..24 {
            let field = &mut fields[round / 8 % 2];
            field.change(u64::from(round % 8 == 2));
            let (from, to, threat) = (field.point(), field.point(), field.point());
            let mover = if round % 8 == 4 { &swamp_lover } else { &field.mover };
            if round % 8 == 6 {
                _ = used.route_away(&field.terrain, mover, from, threat, 30.0, &mut 0);
            }
            let [by_used, by_new] = [&mut used, &mut PathFinder::default()].map(|finder| {
                let mut steps = 0;
                (finder.find_path(&field.terrain, mover, from, to, &mut steps), steps)
            });
            prop_assert_eq!(by_used, by_new);
        }
    }

    #[test]
    fn a_legs_cost_is_the_sum_of_its_small_parts(seed: u64) {
        let mut field = Field::new(seed);
        let (blocks, (from, to)) = (field.blocks(), (field.point(), field.point()));
        let part = |index| (f64::from(index) + 0.5) / 4000.0;
        let points = (0..4000).map(part).map(|part| at(from.x + (to.x - from.x) * part, from.y + (to.y - from.y) * part));
        let samples: Option<Vec<f64>> = points.map(|point| blocks.get(&field.block_at(point)).copied()).collect();
        if let Some(samples) = samples.filter(|_| field.palette.len() < 4 && !field.palette.contains(&f64::INFINITY)) {
            let sum = samples.iter().sum::<f64>() / 4000.0 * from.distance_squared(to).sqrt();
            let cost = field.mover.cost_of_leg(&field.terrain, from, to, &mut 0);
            prop_assert!((cost - sum).abs() <= 0.01 * sum, "{} is not {}", cost, sum);
        }
    }

    #[test]
    fn routes_come_within_reach_get_as_near_as_they_can_and_flee_as_far_as_dijkstra_says(seed: u64) {
        let (mut field, mut finder) = (Field::new(seed), PathFinder::default());
        let blocks = field.blocks();
        let Some(start) = field.open_block(&blocks) else { return Ok(()) };
        let from = field.middle(start);
        let reachable: Vec<Point> = dijkstra(&blocks, start).keys().map(|&block| field.middle(block)).collect();
        for within in [0.3, 1.0, 2.5, 9.0] {
            let (point, Field { terrain, mover, .. }) = (field.point(), &field);
            let distance = |other: Point| other.distance_squared(point).sqrt();
            let goal = Goal { point, within, nearest: false };
            let near = finder.route(terrain, mover, from, goal, &mut 0);
            match &near {
                Ok(route) if mover.can_stand(terrain, point) || terrain.blocked(point) => {
                    prop_assert!(goal.is_reached(terrain, route.goal(), &mut 0))
                }
                Ok(route) => prop_assert!(distance(route.goal()) <= within.max(2.5) + 1e-4),
                Err(_) => prop_assert!(!reachable.iter().any(|&place| goal.is_reached(terrain, place, &mut 0))),
            }

            let nearest = finder.route(terrain, mover, from, Goal { point, within: 0.0, nearest: true }, &mut 0).unwrap();
            let least = reachable.iter().copied().map(distance).fold(f64::INFINITY, f64::min);
            prop_assert!(distance(nearest.goal()) <= least + 1e-4, "{:?} for {:?}", nearest.goal(), point);

            let wanted = distance(from) + within;
            let away = finder.route_away(terrain, mover, from, point, wanted, &mut 0);
            let most = reachable.iter().copied().map(distance).fold(0.0, f64::max);
            // For a place that is not far enough, a fleer does not squeeze past the threat.
            let is_clear = |&block: &_| distance(field.middle(block)) > 4.0;
            let clear = blocks.iter().filter(|(block, _)| is_clear(block) || **block == start).map(|(&block, &cost)| (block, cost));
            let furthest = dijkstra(&clear.collect(), start).keys().map(|&block| distance(field.middle(block))).fold(0.0, f64::max);
            let least = if most >= wanted { wanted } else { furthest };
            prop_assert!(away.as_ref().map_or(distance(from), |route| distance(route.goal())) >= least - 1e-9);

            for route in [near.ok(), Some(nearest), away.ok()].into_iter().flatten() {
                prop_assert!(route.is_open(from, terrain, &mut 0), "{:?}", route);
                prop_assert_eq!(trail(from, route.waypoints()).into_iter().find(|&point| field.overlaps_a_wall(point)), None);
            }
        }
    }

    #[test]
    fn a_body_steps_out_without_entering_another_wall_and_reaches_its_random_points(seed: u64) {
        let (mut field, mut finder) = (Field::new(seed), PathFinder::default());
        for radius in [0.0, 2.0, 6.0, 1e3] {
            let from = field.point();
            let Field { terrain, mover, random, .. } = &mut field;
            let Some(to) = finder.random_point(terrain, mover, from, radius, random, &mut 0) else {
                prop_assert!(!mover.can_stand(terrain, from));
                continue;
            };
            prop_assert!(from.distance_squared(to) <= radius * radius && mover.can_stand(terrain, to));
            let route = finder.route(terrain, mover, from, to, &mut 0).unwrap();
            prop_assert!(route.goal() == to && route.is_open(from, terrain, &mut 0), "{:?}", route);
            let mut outside = trail(from, route.waypoints()).into_iter().skip_while(|&point| terrain.blocked(point));
            prop_assert_eq!(outside.find(|&point| terrain.blocked(point)), None);
        }
    }

    #[test]
    fn a_loaded_terrain_and_a_new_finder_give_the_same_paths_and_steps(seed: u64) {
        let (mut field, mut used) = (Field::new(seed), PathFinder::default());
        for _ in 0..4 {
            field.change(3);
            let (copy, from, to) = (reloaded(&field.terrain), field.point(), field.point());
            prop_assert_eq!((saved(&copy), copy.fingerprint()), (saved(&field.terrain), field.terrain.fingerprint()));
            let answers = |finder: &mut PathFinder, terrain, mover| {
                let (mut steps, goal) = (0, Goal { point: to, within: 1.0, nearest: true });
                let path = finder.find_path(terrain, mover, from, to, &mut steps);
                let routes = [finder.route(terrain, mover, from, goal, &mut steps), finder.route_away(terrain, mover, from, to, 20.0, &mut steps)];
                (path, routes.map(|route| route.map(|route| saved(&reloaded(&route)))), steps)
            };
            let mover = reloaded(&field.mover);
            prop_assert_eq!(answers(&mut used, &field.terrain, &field.mover), answers(&mut PathFinder::default(), &copy, &mover));
        }
    }
}

#[test]
fn a_tile_costs_what_its_topmost_class_with_a_cost_does() {
    let map = r#"<map orientation="orthogonal" width="4" height="1" tilewidth="8" tileheight="8">
        <tileset firstgid="1" name="t" tilewidth="8" tileheight="8" tilecount="4" columns="4">
        <tile id="0" type="water"/><tile id="1" type="bridge"/><tile id="2" type="lily"/><tile id="3" type="unused"/></tileset>
        <layer name="low" width="4" height="1"><data encoding="csv">1,1,1,0</data></layer>
        <layer name="high" width="4" height="1" offsetx="8"><data encoding="csv">2147483650,3,0,3</data></layer></map>"#;
    let map = load(&[("m.tmx", map)]).unwrap();
    assert_eq!(map.tile_classes(), ["bridge", "lily", "water"]);
    let (mut terrain, mover) =
        (Terrain::of(&map), Mover::default().with_costs(&costs(&[("water", 8.0), ("bridge", 0.5)])));
    let row = |terrain: &Terrain| {
        [0.0, 1.0, 2.0, 3.0].map(|x| 2.0 * mover.cost_of_leg(terrain, at(x, 0.5), at(x + 0.5, 0.5), &mut 0))
    };
    assert_eq!(row(&terrain), [8.0, 0.5, 8.0, 1.0]);
    let before = saved(&terrain);
    terrain.set_costs(&[(centre(0, 0), Some(1.0)), (centre(3, 0), Some(2.0))]);
    assert_eq!(row(&terrain), [1.0, 0.5, 8.0, 2.0]);
    terrain.set_costs(&[(centre(0, 0), None), (centre(3, 0), None)]);
    assert_eq!(saved(&terrain), before);
}

#[test]
fn an_ldtk_value_costs_what_its_identifier_does() {
    let terrain = Terrain::of(&load(crate::ldtk::KEEP).unwrap());
    let mover = Mover::default().with_costs(&costs(&[("water", 6.0)]));
    assert_eq!(mover.cost_of_leg(&terrain, centre(1, 0), centre(1, 1), &mut 0), 3.5);
}

/// Long enough for the weighted search to hand over to jump-point search, and to take over again.
#[test]
fn long_paths_through_a_maze_are_as_cheap_as_dijkstras() {
    for (seed, body, palette) in [(1, 0.8, &[5.0][..]), (2, 2.0, &[]), (3, 2.8, &[5.0]), (4, 1.5, &[0.5, 3.0])] {
        let mut field = Field {
            terrain: terrain(&vec![".".repeat(130); 90]),
            mover: Mover::with_radius(body / 2.0),
            random: Random::new(seed, 0),
            corner: (0, 0),
            size: (130, 90),
            body: (body, body),
            walls: BTreeSet::new(),
            class_costs: BTreeMap::new(),
            set_costs: BTreeMap::new(),
            palette,
        };
        field.walls.extend((1..10).flat_map(|wall| (0..84).map(move |y| (13 * wall, y + 6 * (wall % 2)))));
        field.terrain.set_blocked(&field.walls.iter().map(|&(x, y)| (centre(x, y), true)).collect::<Vec<_>>());
        field.change(16);
        let blocks = field.blocks();
        let start = field.open_block(&blocks).unwrap();
        let cheapest = dijkstra(&blocks, start);
        for _ in 0..12 {
            let goal = field.open_block(&blocks).unwrap();
            let (from, to) = (field.middle(start), field.middle(goal));
            let cost = PathFinder::default().find_path(&field.terrain, &field.mover, from, to, &mut 0).ok().map(
                |(points, _)| {
                    let moves = points
                        .windows(2)
                        .map(|pair| cost_of_move(&blocks, field.block_at(pair[0]), field.block_at(pair[1])));
                    moves.sum::<Option<f64>>().unwrap()
                },
            );
            assert_eq!(cost.is_some(), cheapest.contains_key(&goal));
            assert!(cost.is_none_or(|cost| (cost - cheapest[&goal]).abs() < 1e-3), "{cost:?} to {goal:?}");
        }
    }
}
