//! Space owns the bodies' positions and facings, and the index that finds them.

mod api;
mod placing;

use std::f64::consts::PI;
use std::sync::Arc;

use greenroom_kernel::{ActorId, KindId};
use greenroom_script::{EventSpec, HostFunction, Streaming};
use greenroom_world::{Point, SpatialIndex};
use prometheus::{IntGauge, Registry};

pub(crate) use self::api::{Found, actor_argument, own_facing, own_position, teleport};
pub(crate) use self::placing::PlaceBodies;
pub use self::placing::Placement;
use crate::runtime::{Batch, Context, Encoding, Interests, NoJob, Phase, Subsystem, SubsystemInput, encode};
use crate::telemetry::register_gauge;

pub(crate) const TELEPORTED: EventSpec = EventSpec::new("teleported", &["actor", "x", "y"]);
const ACTOR_MOVED: EventSpec = EventSpec::new("actor_moved", &["actor", "x", "y"]).streamed(Streaming::Never);

pub(crate) struct Space {
    index: Arc<SpatialIndex>,
    bodies: IntGauge,
}

pub(crate) enum SpaceCommand {
    Teleport { kind: KindId, to: Point },
    Face(f64),
}

impl Subsystem for Space {
    const NAME: &'static str = "space";
    const API: &'static [HostFunction] = api::FUNCTIONS;
    const EVENTS: &'static [&'static EventSpec] = &[&TELEPORTED, &ACTOR_MOVED];

    type Command = SpaceCommand;
    type View = SpatialIndex;
    type Saved = SpatialIndex;
    type Job = NoJob;

    fn restore(index: SpatialIndex, metrics: &Registry) -> prometheus::Result<Self> {
        Ok(Self { index: Arc::new(index), bodies: register_gauge(metrics, "bodies", "Actors that have a body.")? })
    }

    fn save(&self) -> Encoding {
        let index = self.index.clone();
        Encoding::later(index)
    }

    /// Teleports join the bodies that were spawned, so that later subsystems see both.
    fn apply(&mut self, commands: Batch<SpaceCommand>, context: &mut Context<'_>) {
        let spawned = std::mem::take(&mut context.bodies.placed);
        let mut facings = Vec::new();
        commands.for_each(|actor, command| match command {
            SpaceCommand::Teleport { kind, to } => context.bodies.placed.push((actor, kind, to)),
            SpaceCommand::Face(facing) => facings.push((actor, facing)),
        });
        context.bodies.placed.extend(spawned);
        let index = Arc::make_mut(&mut self.index);
        let placed = std::mem::take(&mut context.bodies.placed);
        for &(actor, kind, at) in &placed {
            let count = index.len();
            index.place(actor, kind, at);
            if index.len() > count {
                context.redraw(actor);
            }
        }
        context.bodies.placed = placed;
        for (actor, facing) in facings {
            index.face(actor, facing);
            context.redraw(actor);
        }
    }

    fn input(&mut self, input: SubsystemInput, context: &mut Context<'_>) {
        if let Some(bodies) = input.decode() {
            let failed = self.place_bodies(bodies, context);
            context.reply(input.waiter, Ok(failed));
        }
    }

    fn actors_removed(&mut self, actors: &[ActorId], _: &mut Context<'_>) {
        let index = Arc::make_mut(&mut self.index);
        actors.iter().for_each(|&actor| index.remove(actor));
    }

    fn step(&mut self, phase: Phase, context: &mut Context<'_>) {
        if phase != Phase::Commit {
            return;
        }
        let moved = std::mem::take(&mut context.bodies.moves.ends);
        if context.is_heard(&ACTOR_MOVED) {
            for &(actor, at) in moved.iter().filter(|(actor, at)| self.index.position(*actor) != Some(*at)) {
                context.emit(ACTOR_MOVED.with(&[actor.into(), at.x.into(), at.y.into()]));
            }
        }
        let index = Arc::make_mut(&mut self.index);
        index.shift_all(&moved, context.threads());
        index.face_all(&context.bodies.moves.facings);
        context.bodies.moves.ends = moved;
    }

    fn export_actor(&self, actor: ActorId) -> Option<Vec<u8>> {
        self.index.facing(actor).map(|facing| encode(&facing))
    }

    fn import_actor(&mut self, actor: ActorId, state: &[u8], _: &mut Context<'_>) {
        if let Some(facing) = rmp_serde::from_slice::<f64>(state).ok().filter(|facing| facing.abs() <= PI) {
            Arc::make_mut(&mut self.index).face(actor, facing);
        }
    }

    fn view(&self) -> Arc<SpatialIndex> {
        self.index.clone()
    }

    fn interests(&self) -> Interests {
        Interests { removals: true, bodies: true, moves: Some(Phase::Commit), ..Interests::default() }
    }

    fn record_metrics(&self) {
        self.bodies.set(self.index.len() as i64);
    }
}
