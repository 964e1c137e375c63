//! An island: a few bodies and the walls near them, handed to rapier for one tick. No other file uses rapier.
//!
//! Rapier uses 32-bit floats, so each island has its own origin, and only the distances moved are read back.

use greenroom_kernel::ActorId;
use rapier2d::prelude::{
    ActiveHooks, CoefficientCombineRule, ColliderBuilder, ColliderHandle, PairFilterContext, PhysicsHooks,
    PhysicsWorld, RigidBodyBuilder, RigidBodyHandle, SolverFlags, Vector,
};

use super::active_body::ActiveBody;
use super::spec::FRICTION_MAX;
use super::walls::Face;
use super::{Pair, pair};
use crate::point::Point;
use crate::terrain::Terrain;

/// The cost of an empty rapier step, counted as this many bodies or pairs.
const WORK_PER_STEP: usize = 8;

/// What a collider stands for. Its user data is its index among these.
enum Part {
    Body(ActorId),
    /// The face lies where the dot product with `normal` is `level`.
    Wall {
        normal: Vector,
        level: f32,
    },
}

/// A free body, and what has become of it so far.
pub(super) struct Mover {
    pub actor: ActorId,
    pub trail: Vec<Point>,
    pub velocity: Point,
    handle: RigidBodyHandle,
    at: Point,
    in_scene: Vector,
}

pub(super) struct Island {
    world: PhysicsWorld,
    origin: Point,
    parts: Parts,
    pub movers: Vec<Mover>,
    /// The walkers that turn corners, each with its velocity in the steps to come, the next one last.
    turners: Vec<(RigidBodyHandle, Vec<Vector>)>,
}

impl Island {
    /// Each step will last `seconds`, in which nothing is expected to go further than `stride`.
    pub fn new(origin: Point, seconds: f64, stride: f64, speed_max: f64) -> Self {
        let mut world = PhysicsWorld::new();
        world.gravity = Vector::ZERO;
        let parameters = &mut world.integration_parameters;
        parameters.dt = seconds as f32;
        parameters.normalized_max_linear_velocity = speed_max as f32;
        // Rapier predicts contacts one step ahead, even head on, so continuous collision detection is not needed.
        parameters.normalized_prediction_distance += 2.0 * stride as f32;
        parameters.max_ccd_substeps = 0;
        parameters.contact_recycling = false;
        Self { world, origin, parts: Parts(Vec::new()), movers: Vec::new(), turners: Vec::new() }
    }

    pub fn add_mover(&mut self, actor: ActorId, piece: &ActiveBody) {
        let body = RigidBodyBuilder::dynamic().lock_rotations().can_sleep(false).linvel(narrow(piece.velocity));
        let (handle, in_scene) = self.add_body(actor, piece, body);
        self.movers.push(Mover {
            actor,
            trail: Vec::new(),
            velocity: piece.velocity,
            handle,
            at: piece.start,
            in_scene,
        });
    }

    /// A body that nothing here can push. A free body here belongs to another island, and stands still in this one.
    pub fn add_obstacle(&mut self, actor: ActorId, piece: &ActiveBody, steps: usize) {
        if !piece.is_free && piece.trail.len() > 1 {
            let place = |step: usize| piece.place_at(step as f64 / steps as f64);
            let velocity = |step| narrow(place(step + 1).minus(place(step))) / self.world.integration_parameters.dt;
            let velocities = (0..steps).rev().map(velocity).collect();
            let (handle, _) = self.add_body(actor, piece, RigidBodyBuilder::kinematic_velocity_based());
            return self.turners.push((handle, velocities));
        }
        let body = match piece.is_free || piece.velocity == Point::ZERO {
            true => RigidBodyBuilder::fixed(),
            false => RigidBodyBuilder::kinematic_velocity_based().linvel(narrow(piece.velocity)),
        };
        self.add_body(actor, piece, body);
    }

    pub fn add_wall(&mut self, face: &Face) {
        let (centre, half, normal) = (narrow(face.centre.minus(self.origin)), narrow(face.half), narrow(face.normal));
        let collider = ColliderBuilder::cuboid(half.x, half.y)
            .translation(centre)
            .friction(FRICTION_MAX as f32)
            .active_hooks(ActiveHooks::FILTER_CONTACT_PAIRS)
            .user_data(self.parts.add(Part::Wall { normal, level: centre.dot(normal) + 0.5 }));
        self.world.insert_collider(collider, None);
    }

    fn add_body(&mut self, actor: ActorId, piece: &ActiveBody, body: RigidBodyBuilder) -> (RigidBodyHandle, Vector) {
        let (ActiveBody { material, outline, .. }, at) = (piece, narrow(piece.start.minus(self.origin)));
        let shape = match outline.half {
            Point::ZERO => ColliderBuilder::ball(outline.radius as f32),
            half => ColliderBuilder::cuboid(half.x as f32, half.y as f32),
        };
        let collider = shape
            .mass(material.mass as f32)
            .friction(material.friction)
            .friction_combine_rule(CoefficientCombineRule::Min)
            .restitution(material.restitution as f32)
            .restitution_combine_rule(CoefficientCombineRule::Max)
            .user_data(self.parts.add(Part::Body(actor)));
        (self.world.insert(body.translation(at), collider).0, at)
    }

    /// Appends the pairs that pushed each other to `struck`, and returns the work done.
    ///
    /// Whatever the solver says, no centre passes into or through a wall: such a body stays where it was, and stops.
    pub fn step(&mut self, terrain: &Terrain, struck: &mut Vec<Pair>) -> usize {
        for (handle, velocities) in &mut self.turners {
            self.world.bodies[*handle].set_linvel(velocities.pop().unwrap_or_default(), true);
        }
        self.world.step_with_events(&self.parts, &());
        for mover in &mut self.movers {
            let body = &mut self.world.bodies[mover.handle];
            let to = mover.at.plus(widen(body.translation()).minus(widen(mover.in_scene)));
            if terrain.line_of_sight(mover.at, to, &mut 0) {
                (mover.at, mover.in_scene) = (to, body.translation());
            } else {
                body.set_translation(mover.in_scene, true);
                body.set_linvel(Vector::ZERO, true);
                struck.push((mover.actor, None));
            }
            mover.trail.push(mover.at);
            mover.velocity = widen(body.linvel());
        }
        let part = |collider: ColliderHandle| &self.parts.0[self.world.colliders[collider].user_data as usize];
        let mut work = WORK_PER_STEP + self.parts.0.len();
        for contact in self.world.narrow_phase.contact_pairs() {
            work += 1;
            if contact.total_impulse_magnitude() > 0.0 {
                match (part(contact.collider1), part(contact.collider2)) {
                    (Part::Body(one), Part::Body(other)) => struck.push(pair(*one, *other)),
                    (Part::Body(actor), _) | (_, Part::Body(actor)) => struck.push((*actor, None)),
                    _ => {}
                }
            }
        }
        work
    }
}

struct Parts(Vec<Part>);

impl Parts {
    fn add(&mut self, part: Part) -> u128 {
        self.0.push(part);
        self.0.len() as u128 - 1
    }
}

impl PhysicsHooks for Parts {
    /// A face stops only what is in front of it. Else its ends would trip bodies that slide along the next face.
    fn filter_contact_pair(&self, context: &PairFilterContext) -> Option<SolverFlags> {
        let [one, other] = [context.collider1, context.collider2].map(|handle| &context.colliders[handle]);
        let is_hidden = [(one, other), (other, one)].into_iter().any(|(wall, body)| {
            matches!(self.0[wall.user_data as usize], Part::Wall { normal, level } if body.translation().dot(normal) < level)
        });
        (!is_hidden).then_some(SolverFlags::COMPUTE_RIGID_IMPULSES)
    }
}

fn narrow(point: Point) -> Vector {
    Vector::new(point.x as f32, point.y as f32)
}

fn widen(vector: Vector) -> Point {
    Point { x: vector.x.into(), y: vector.y.into() }
}
