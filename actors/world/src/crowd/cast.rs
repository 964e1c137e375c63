//! Which bodies take part in a tick: the agents that are awake, and the bodies near them.

use greenroom_kernel::ActorId;

use super::Crowd;
use super::agent::SPEED_MAX;
use super::figure::{Manner, Role, Track};
use super::step::STEP_MAX;
use super::tick::STEPS_MAX;
use super::vector::Vector;
use crate::moves::Moves;
use crate::physics::{LARGE_RADIUS, PhysicsWorld};
use crate::point::{Point, Tile};
use crate::surroundings::Surroundings;

/// If at least one body in so many is awake, taking all bodies costs less than searching for those that are near.
const TAKE_ALL_RATIO: usize = 16;
/// The side of the squares in which bodies are sought. It is that of the spatial index's cells.
const SQUARE_SIDE: f64 = 4.0;

#[derive(Default)]
pub(super) struct Cast {
    /// The slots of the agents, sorted.
    pub slots: Vec<u32>,
    /// Whether `slots` has every agent. `outsiders` is then filled in only if there turn out to be any.
    pub is_everyone: bool,
    /// The other bodies, sorted.
    pub outsiders: Vec<(ActorId, Point)>,
}

impl Cast {
    pub fn gather(&mut self, crowd: &Crowd, around: &Surroundings<'_>, moves: &Moves) {
        self.slots.clear();
        self.outsiders.clear();
        let is_busy = TAKE_ALL_RATIO * moves.steered.wish_count().max(crowd.awake.len()) >= around.space.len();
        self.is_everyone = is_busy || !self.gather_near(crowd, around, moves);
        if self.is_everyone {
            self.slots.clear();
            self.slots.extend(0..crowd.agents.len() as u32);
        }
    }

    /// Returns false if there would be more squares to search than bodies.
    fn gather_near(&mut self, crowd: &Crowd, around: &Surroundings<'_>, moves: &Moves) -> bool {
        let &Surroundings { space, physics, seconds, .. } = around;
        let wishers = moves.steered.wishes().filter_map(|wish| Some((crowd.avoiders.0.get(wish.actor)?, wish.speed)));
        let mut squares = Vec::new();
        for (slot, speed) in wishers.chain(crowd.awake.iter().map(|&slot| (slot, 0.0))) {
            self.slots.push(slot);
            let agent = &crowd.agents[slot as usize];
            let Some(at) = space.position(agent.actor) else { continue };
            // It must mind what is within two steps of wherever it gets to, and looks ahead from there.
            let speed = f64::from(agent.speed.max(speed).min(SPEED_MAX));
            let travel = (4.0 * speed * seconds).min(f64::from(STEP_MAX) * (STEPS_MAX + 2.0));
            let reach = travel + f64::from((5.0 * agent.spec.radius).max(6.0)) + LARGE_RADIUS;
            let [first, last] = at.square(reach).map(|corner| corner.times(SQUARE_SIDE.recip()).tile());
            squares.extend(first.up_to(last).map(Tile::key));
            if squares.len() > 2 * space.len() {
                return false;
            }
        }
        squares.sort_unstable();
        squares.dedup();
        let mut add = |(actor, at): (ActorId, Point)| match crowd.avoiders.0.get(actor) {
            Some(slot) => self.slots.push(slot),
            None => self.outsiders.push((actor, at)),
        };
        for key in squares {
            let middle = Tile { x: (key >> 32) as i32, y: key as i32 }.centre().times(SQUARE_SIDE);
            space.visit_groups(middle.square(1.0), |group| group.for_each(&mut add));
        }
        physics.large_bodies().filter_map(|actor| Some((actor, space.position(actor)?))).for_each(add);
        self.slots.sort_unstable();
        self.slots.dedup();
        self.outsiders.sort_unstable_by_key(|&(actor, _)| actor);
        self.outsiders.dedup_by_key(|&mut (actor, _)| actor);
        true
    }

    /// Adds the tracks and manners of the bodies that are no agents, after the crowd's own.
    /// `placed` is how many of the cast's agents have a body.
    pub fn add_outsiders(&mut self, crowd: &mut Crowd, placed: usize, around: &Surroundings<'_>, moves: &Moves) {
        if self.is_everyone && placed < around.space.len() {
            self.outsiders.clear();
            self.outsiders.extend(around.space.iter().filter(|(actor, _)| !crowd.avoiders.contains(*actor)));
            self.outsiders.sort_unstable_by_key(|&(actor, _)| actor);
        }
        let mut ends = &moves.ends[..];
        for &(actor, at) in &self.outsiders {
            ends = &ends[ends.iter().take_while(|(mover, _)| *mover < actor).count()..];
            let end = ends.first().filter(|(mover, _)| *mover == actor);
            let velocity = end.map(|&(_, end)| end.minus(at).times(around.seconds.recip()));
            let (track, manner) = outsider(actor, at, velocity, around.physics);
            crowd.tracks.push(track);
            crowd.manners.push(manner);
        }
    }
}

/// A body that the crowd does not move. A sensor is absent, and a box counts as the circle inside it.
pub(super) fn outsider(actor: ActorId, at: Point, walk: Option<Point>, physics: &PhysicsWorld) -> (Track, Manner) {
    let spec = physics.spec(actor);
    let radius = spec.size.map_or(spec.radius, |(width, height)| width.min(height) / 2.0);
    let velocity = Vector::from(walk.unwrap_or_else(|| physics.velocity(actor))).at_most(SPEED_MAX);
    let role = if spec.sensor { Role::Absent } else { Role::Outsider };
    let marks = if velocity == Vector::ZERO { Manner::STANDS } else { 0 };
    (Track::still(at, radius as f32, role), Manner { actor, velocity, marks, ..Manner::default() })
}
