//! A small world of walks, a crowd and physics, which checks the crowd's promises in every tick.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};

use greenroom_kernel::{ActorId, Costs, KindId, Ticket};
use greenroom_world::{
    AgentSpec, Aim, BodySpec, Crowd, Goal, Mover, Moves, Order, PathFinder, PhysicsWorld, Point, SpatialIndex,
    Surroundings, Terrain, WalkEnd, Walks,
};

use crate::common::at;

#[derive(Clone, Copy)]
pub struct Npc {
    pub radius: f64,
    pub speed: f64,
    pub avoids: bool,
    pub is_dynamic: bool,
    pub within: f64,
    /// It is removed when it arrives.
    pub leaves: bool,
}

pub const NPC: Npc = Npc { radius: 0.4, speed: 3.0, avoids: true, is_dynamic: false, within: 0.0, leaves: false };
pub const LEAVER: Npc = Npc { within: 1.5, leaves: true, ..NPC };

struct Tracked {
    npc: Npc,
    /// Its last move, and its last turn if that was a visible one.
    step: Point,
    turn: f64,
}

pub struct Plaza {
    pub terrain: Terrain,
    pub space: SpatialIndex,
    pub walks: Walks,
    pub crowd: Crowd,
    pub physics: PhysicsWorld,
    /// What the classes of tiles cost every body.
    pub costs: Costs,
    pub tick_rate: f64,
    pub threads: usize,
    /// Whether each tick checks the distances between bodies.
    pub checks_pairs: bool,
    pub time: f64,
    pub ends: BTreeMap<ActorId, WalkEnd>,
    bodies: BTreeMap<ActorId, Tracked>,
    next_id: u64,
    walked_seconds: f64,
    /// How often a body has turned back from one tick to the next, and how often it has reversed a turn of its facing.
    reversals: usize,
    wobbles: usize,
    /// How many corners the routes have, if they zigzag. Otherwise 0.
    zigzags: usize,
}

impl Plaza {
    pub fn new(terrain: Terrain) -> Self {
        Self {
            terrain,
            space: SpatialIndex::default(),
            walks: Walks::default(),
            crowd: Crowd::default(),
            physics: PhysicsWorld::default(),
            costs: Costs::default(),
            tick_rate: 20.0,
            threads: 1,
            checks_pairs: true,
            time: 0.0,
            ends: BTreeMap::new(),
            bodies: BTreeMap::new(),
            next_id: std::env::var("FIRST_ID").map_or(1, |id| id.parse().unwrap()),
            walked_seconds: 0.0,
            reversals: 0,
            wobbles: 0,
            zigzags: 0,
        }
    }

    pub fn open() -> Self {
        Self::new(Terrain::open())
    }

    /// Skips that many ids. Ids break ties, so the same scene then runs differently.
    pub fn skipping_ids(self, count: u64) -> Self {
        Self { next_id: self.next_id + count, ..self }
    }

    pub fn position(&self, actor: ActorId) -> Point {
        self.space.position(actor).unwrap()
    }

    pub fn mover(&self, radius: f64) -> Mover {
        Mover::with_radius(radius).with_costs(&self.costs)
    }

    pub fn stand(&mut self, npc: Npc, place: Point) -> ActorId {
        let (actor, body) =
            (ActorId(self.next_id), BodySpec { radius: npc.radius, dynamic: npc.is_dynamic, ..BodySpec::default() });
        self.next_id += 1;
        self.space.place(actor, KindId(0), place);
        self.physics.describe(actor, body);
        if npc.avoids {
            self.crowd.describe(actor, AgentSpec::new(&body, npc.speed, self.mover(npc.radius)));
        }
        self.bodies.insert(actor, Tracked { npc, step: at(0.0, 0.0), turn: 0.0 });
        actor
    }

    /// Returns whether there is a route.
    pub fn aim(&mut self, actor: ActorId, mut aim: Aim) -> bool {
        let (Npc { radius, speed, avoids, .. }, from) = (self.bodies[&actor].npc, self.position(actor));
        let (finder, mover) = (&mut PathFinder::default(), self.mover(radius));
        let route = aim.first_route(finder, &self.terrain, &mover, from, speed / self.tick_rate, &mut 0);
        let order = |route| Order { ticket: Ticket(1), from, route, speed, aim, is_steered: avoids };
        route.map(|route| self.walks.begin(actor, order(route))).is_ok()
    }

    pub fn walk(&mut self, npc: Npc, from: Point, point: Point) -> ActorId {
        let actor = self.stand(npc, from);
        assert!(self.aim(actor, Aim::Point(Goal { point, within: npc.within, nearest: false })));
        actor
    }

    pub fn tick(&mut self) -> Moves {
        let (mut moves, mut ended) = (Moves::default(), Vec::new());
        let (terrain, seconds, threads) = (&self.terrain, 1.0 / self.tick_rate, self.threads);
        self.walked_seconds += self.walks.len() as f64 * seconds;
        self.time += seconds;
        let space = &self.space;
        self.walks.advance(
            &Surroundings { terrain, space, physics: &self.physics, seconds, threads },
            &mut PathFinder::default(),
            &mut moves,
            &mut ended,
        );
        self.crowd.advance(&Surroundings { terrain, space, physics: &self.physics, seconds, threads }, &mut moves);
        self.physics.step(terrain, space, seconds, &mut moves, &mut Vec::new());
        assert!(moves.ends.is_sorted_by(|one, next| one.0 < next.0));
        self.check(&moves);
        self.space.shift_all(&moves.ends, threads);
        moves.facings.iter().for_each(|&(actor, facing)| self.space.face(actor, facing));
        let around =
            Surroundings { terrain: &self.terrain, space: &self.space, physics: &self.physics, seconds, threads };
        self.walks.settle(&around, &moves, &mut ended);
        for (actor, _, end) in ended {
            self.ends.insert(actor, end);
            if self.bodies[&actor].npc.leaves {
                self.remove(actor);
            }
        }
        moves
    }

    /// How another crowd would move the bodies in the next tick.
    pub fn moves_of(&self, crowd: &mut Crowd) -> Moves {
        let (terrain, space, seconds, mut moves) = (&self.terrain, &self.space, 1.0 / self.tick_rate, Moves::default());
        let around = Surroundings { terrain, space, physics: &self.physics, seconds, threads: 1 };
        self.walks.clone().advance(&around, &mut PathFinder::default(), &mut moves, &mut Vec::new());
        crowd.advance(&Surroundings { terrain, space, physics: &self.physics, seconds, threads: 1 }, &mut moves);
        moves
    }

    pub fn remove(&mut self, actor: ActorId) {
        self.bodies.remove(&actor);
        self.walks.stop(actor);
        self.space.remove(actor);
        self.crowd.remove(actor);
        self.physics.remove(actor);
    }

    /// Runs before the bodies take their new places.
    fn check(&mut self, moves: &Moves) {
        let (time, ends): (_, BTreeMap<_, _>) = (self.time, moves.ends.iter().copied().collect());
        let is_agent = |npc: &Npc| npc.avoids && !npc.is_dynamic;
        let radius_max = self.bodies.values().map(|body| body.npc.radius).fold(0.0, f64::max);
        let stride_max = moves.ends.iter().map(|&(actor, end)| end.distance(self.position(actor))).fold(0.0, f64::max);
        let mut near = Vec::new();
        for (&actor, &end) in ends.iter().filter(|(actor, _)| is_agent(&self.bodies[actor].npc)) {
            let (Npc { radius, speed, .. }, start) = (self.bodies[&actor].npc, self.position(actor));
            let mover = self.mover(radius);
            assert!(start.distance(end) <= 2.0 * speed / self.tick_rate, "{actor:?} is too fast at {time}");
            let fits = |place| mover.can_stand(&self.terrain, place);
            assert!(fits(end) || !fits(start), "{actor:?} went from {start:?} into a wall at {end:?}, at {time}");
            if !self.checks_pairs {
                continue;
            }
            self.space.within(end, radius + radius_max + stride_max, &mut near);
            for &(other, was) in near.iter().filter(|(other, _)| *other != actor && is_agent(&self.bodies[other].npc)) {
                let (least, is) = (0.7 * (radius + self.bodies[&other].npc.radius), ends.get(&other).unwrap_or(&was));
                let was_apart = start.distance(was) >= least * 1.000_001;
                assert!(end.distance(*is) >= least || !was_apart, "{actor:?} and {other:?} are too near at {time}");
            }
        }
        for (actor, body) in &mut self.bodies {
            let start = self.space.position(*actor).unwrap();
            let end = ends.get(actor).unwrap_or(&start);
            let is_visible = start.distance(*end) > 0.03 * body.npc.speed / self.tick_rate;
            let step = if is_visible { at(end.x - start.x, end.y - start.y) } else { at(0.0, 0.0) };
            let cosine_min = if self.zigzags > 0 { -0.5 } else { 0.0 };
            let lengths = step.distance(at(0.0, 0.0)) * body.step.distance(at(0.0, 0.0));
            self.reversals += usize::from(step.x * body.step.x + step.y * body.step.y < cosine_min * lengths);
            body.step = step;
        }
        for &(actor, facing) in &moves.facings {
            assert!(facing.abs() <= PI);
            let turn = (facing - self.space.facing(actor).unwrap() + PI).rem_euclid(TAU) - PI;
            let last = &mut self.bodies.get_mut(&actor).unwrap().turn;
            if turn.abs() > 0.1 {
                self.wobbles += usize::from(turn * std::mem::replace(last, turn) < 0.0);
            }
        }
    }

    /// The least distance between two bodies, as a share of the sum of their radii.
    pub fn nearest_pair(&self) -> f64 {
        let (mut near, mut least) = (Vec::new(), f64::INFINITY);
        for (&actor, body) in &self.bodies {
            self.space.within(self.position(actor), 2.0 * body.npc.radius, &mut near);
            for (other, place) in near.iter().filter(|(other, _)| *other != actor) {
                least =
                    least.min(place.distance(self.position(actor)) / (body.npc.radius + self.bodies[other].npc.radius));
            }
        }
        least
    }

    /// Runs until no two bodies are too near, which must be within that time. From then on, each tick checks that.
    #[track_caller]
    pub fn spread(&mut self, seconds: f64) {
        while self.nearest_pair() < 0.7 {
            assert!(self.time < seconds, "{} are still tangled after {seconds} s", self.bodies.len());
            self.tick();
        }
        self.checks_pairs = true;
    }

    /// Runs until no walk is left, which must be within that time.
    #[track_caller]
    pub fn finish(&mut self, seconds: f64) {
        let deadline = self.time + seconds;
        while !self.walks.is_empty() && self.time < deadline {
            self.tick();
        }
        let left: Vec<_> =
            self.walks.tickets().iter().take(8).map(|&(actor, _)| (actor, self.walks.way_of(actor).points)).collect();
        assert!(left.is_empty(), "{} are still walking after {seconds} s, such as {left:.2?}", self.walks.len());
    }

    /// Like [`Self::finish`], and all must arrive without shaking.
    #[track_caller]
    pub fn arrive(&mut self, seconds: f64) {
        self.finish(seconds);
        let [reversals, wobbles] =
            [self.reversals, self.wobbles.saturating_sub(self.zigzags)].map(|count| count as f64 / self.walked_seconds);
        let (test, time) = (std::thread::current().name().unwrap_or("").to_owned(), self.time);
        println!("{test}: {time:.1} s of {seconds:.0}; a second, {reversals:.2} reversals and {wobbles:.2} wobbles");
        assert!(self.ends.values().all(|end| *end == WalkEnd::Arrived), "{:?}", self.ends);
        assert!(reversals < 0.5 && wobbles < 1.0, "they shake");
    }

    /// [`Self::arrive`] for routes that zigzag. Each corner may add a wobble, and a right angle is no reversal.
    #[track_caller]
    pub fn arrive_by_zigzags(&mut self, seconds: f64) {
        let corners = |&(actor, _): &(ActorId, Ticket)| self.walks.way_of(actor).points.len() - 2;
        self.zigzags = self.walks.tickets().iter().map(corners).sum();
        self.arrive(seconds);
    }

    /// Runs until every body is asleep, which must be within that time.
    #[track_caller]
    pub fn come_to_rest(&mut self, seconds: f64) {
        let deadline = self.time + seconds;
        while self.crowd.is_restless() {
            assert!(self.time < deadline, "{} are awake after {seconds} s", self.crowd.awake_count());
            self.tick();
        }
    }
}
