//! Crowds owns what the bodies that avoid each other remember, and moves them as their walks wish.

mod api;

use std::sync::Arc;

use greenroom_kernel::ActorId;
use greenroom_script::BodyField;
use greenroom_world::{AgentSpec, Avoiders, Crowd, Ground, Surroundings};
use prometheus::{IntGauge, Registry};

pub(crate) use self::api::avoids_others;
use crate::runtime::{Batch, Context, Encoding, Interests, NoJob, Phase, Subsystem, encode};
use crate::telemetry::register_gauge;

pub(crate) struct Crowds {
    crowd: Crowd,
    avoiding: IntGauge,
    awake: IntGauge,
    held_up: IntGauge,
}

/// The behaviour's `body.avoid`, with what avoidance must know of its body.
pub(crate) struct SetAvoid(Option<AgentSpec>);

impl Crowds {
    fn wake_while_restless(&self, context: &mut Context<'_>) {
        if self.crowd.is_restless() {
            context.wake(Phase::Move, context.tick());
        }
    }
}

impl Subsystem for Crowds {
    const NAME: &'static str = "crowds";
    const BODY_FIELDS: &'static [BodyField] = &[api::AVOID];

    type Command = SetAvoid;
    type View = Avoiders;
    type Saved = Crowd;
    type Job = NoJob;

    fn restore(crowd: Crowd, metrics: &Registry) -> prometheus::Result<Self> {
        Ok(Self {
            crowd,
            avoiding: register_gauge(metrics, "avoiding_bodies", "Bodies that avoid others.")?,
            awake: register_gauge(metrics, "steered_bodies", "Avoiding bodies that are walking or making room.")?,
            held_up: register_gauge(metrics, "held_up_walkers", "Avoiding walkers without progress for a second.")?,
        })
    }

    fn save(&self) -> Encoding {
        Encoding::later(self.crowd.saved())
    }

    /// Space comes earlier in the list, so the placed bodies include those that have teleported.
    fn apply(&mut self, commands: Batch<SetAvoid>, context: &mut Context<'_>) {
        commands.for_each(|actor, SetAvoid(spec)| match spec {
            Some(spec) => self.crowd.describe(actor, spec),
            None => self.crowd.remove(actor),
        });
        context.bodies.placed.iter().for_each(|&(actor, ..)| self.crowd.note_placed(actor));
        self.wake_while_restless(context);
    }

    /// Navigation has made the wishes by now, and physics will take these moves as those of walkers.
    fn step(&mut self, phase: Phase, context: &mut Context<'_>) {
        if phase == Phase::Move {
            let around = Surroundings {
                terrain: &context.view::<Ground>().terrain,
                space: context.view(),
                physics: context.view(),
                seconds: 1.0 / context.program().rules.tick_rate,
                threads: context.threads(),
            };
            self.crowd.advance(&around, &mut context.bodies.moves);
        }
        self.wake_while_restless(context);
    }

    fn actors_removed(&mut self, actors: &[ActorId], _: &mut Context<'_>) {
        actors.iter().for_each(|&actor| self.crowd.remove(actor));
    }

    fn export_actor(&self, actor: ActorId) -> Option<Vec<u8>> {
        self.crowd.spec(actor).map(encode)
    }

    fn import_actor(&mut self, actor: ActorId, state: &[u8], context: &mut Context<'_>) {
        if let Ok(spec) = rmp_serde::from_slice(state) {
            self.crowd.describe(actor, spec);
        }
        self.wake_while_restless(context);
    }

    fn view(&self) -> Arc<Avoiders> {
        self.crowd.avoiders()
    }

    fn interests(&self) -> Interests {
        let has_agents = !self.crowd.is_empty();
        Interests { removals: has_agents, bodies: has_agents, wishes: has_agents, ..Interests::default() }
    }

    fn bytes(&self) -> usize {
        self.crowd.bytes()
    }

    fn record_metrics(&self) {
        self.avoiding.set(self.crowd.len() as i64);
        self.awake.set(self.crowd.awake_count() as i64);
        self.held_up.set(self.crowd.held_up_count() as i64);
    }
}
