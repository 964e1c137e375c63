//! Navigation owns the walls and the walks. Scripts plan their own routes, in parallel, on its view.

mod api;
mod paths_api;
mod search_budget;
mod walking;

use std::any::Any;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, Payload};
use greenroom_script::{BodyField, EventSpec, HostFunction, NavigationCommand};
use greenroom_world::{EndedWalk, Ground, PathFinder, SpatialIndex, Surroundings, WalkEnd, Walks};
use prometheus::{IntGauge, Registry};

pub(crate) use self::paths_api::{own_mover, own_terrain};
pub(crate) use self::walking::walking_velocity;
use crate::runtime::{Batch, Context, Encoding, Interests, MapChange, NoJob, Phase, Subsystem};
use crate::telemetry::register_gauge;

const ARRIVED: EventSpec = EventSpec::new("arrived", &["actor", "x", "y"]);

pub(crate) struct Navigation {
    ground: Arc<Ground>,
    /// What the ground's tiles and objects take.
    map_bytes: usize,
    walks: Arc<Walks>,
    finder: PathFinder,
    /// The walks that have ended in this tick. Their actors are told once their bodies have moved.
    ended: Vec<EndedWalk>,
    walkers: IntGauge,
}

impl Navigation {
    pub fn walks(&self) -> &Walks {
        &self.walks
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        let (around, walks) = (surroundings(&self.ground, context), Arc::make_mut(&mut self.walks));
        walks.advance(&around, &mut self.finder, &mut context.bodies.moves, &mut self.ended);
        if !self.ended.is_empty() || walks.has_guided() {
            context.wake(Phase::End, context.tick());
        }
    }

    fn report_ended_walks(&mut self, context: &mut Context<'_>) {
        if self.walks.has_guided() {
            Arc::make_mut(&mut self.walks).settle(
                &surroundings(&self.ground, context),
                &context.bodies.moves,
                &mut self.ended,
            );
        }
        let (index, arrivals_are_heard) = (context.view::<SpatialIndex>(), context.is_heard(&ARRIVED));
        for (actor, ticket, end) in self.ended.drain(..) {
            let outcome = match end {
                WalkEnd::Arrived => Ok(Payload::default()),
                WalkEnd::Unreachable => Err((Failure::Unreachable, Payload::default())),
                WalkEnd::Lost => Err((Failure::Lost, Payload::default())),
            };
            if let Some(at) = (arrivals_are_heard && outcome.is_ok()).then(|| index.position(actor)).flatten() {
                context.emit(ARRIVED.with(&[actor.into(), at.x.into(), at.y.into()]));
            }
            context.reply((actor, ticket), outcome);
        }
    }

    /// A body that is put somewhere from outside the world gets no turn in which its actor could end its walk.
    fn interrupt_placed_bodies(&mut self, context: &mut Context<'_>) {
        let ticket_of = |&(actor, ..): &(ActorId, _, _)| Some((actor, self.walks.ticket_of(actor)?));
        for (actor, ticket) in context.bodies.placed.iter().filter_map(ticket_of).collect::<Vec<_>>() {
            Arc::make_mut(&mut self.walks).stop(actor);
            context.reply((actor, ticket), Err((Failure::Interrupted, Payload::default())));
        }
    }

    fn wake_while_walking(&self, context: &mut Context<'_>) {
        if !self.walks.is_idle() {
            context.wake(Phase::Move, context.tick());
        }
    }
}

fn surroundings<'a, 'world: 'a>(ground: &'a Ground, context: &Context<'world>) -> Surroundings<'a> {
    let (seconds, threads) = (1.0 / context.program().rules.tick_rate, context.threads());
    Surroundings { terrain: &ground.terrain, space: context.view(), physics: context.view(), seconds, threads }
}

impl Subsystem for Navigation {
    const NAME: &'static str = "navigation";
    const API: &'static [HostFunction] = api::FUNCTIONS;
    const BODY_FIELDS: &'static [BodyField] = &[paths_api::COSTS_FIELD];
    const EVENTS: &'static [&'static EventSpec] = &[&ARRIVED];

    type Command = NavigationCommand;
    type View = Ground;
    type Saved = (Ground, Walks);
    type Job = NoJob;

    fn restore((ground, walks): Self::Saved, metrics: &Registry) -> prometheus::Result<Self> {
        let walkers = register_gauge(metrics, "walkers", "Bodies that are walking.")?;
        let map_bytes = ground.map_bytes();
        Ok(Self {
            ground: Arc::new(ground),
            map_bytes,
            walks: Arc::new(walks),
            finder: PathFinder::default(),
            ended: Vec::new(),
            walkers,
        })
    }

    fn save(&self) -> Encoding {
        let state = (self.ground.clone(), self.walks.clone());
        Encoding::later(state)
    }

    fn apply(&mut self, commands: Batch<NavigationCommand>, context: &mut Context<'_>) {
        let (mut doors, mut costs) = (Vec::new(), Vec::new());
        if context.bodies.is_placed_from_outside {
            self.interrupt_placed_bodies(context);
        }
        let (walks, mut orders) = (Arc::make_mut(&mut self.walks), Vec::new());
        commands.for_each(|actor, command| {
            // Walks begin together at the end, unless a later command of the same actor must see the walk.
            if let Some((_, order)) = orders.pop_if(|(author, _)| *author == actor) {
                walks.begin(actor, order);
            }
            match command {
                NavigationCommand::Walk(order) => orders.push((actor, order)),
                NavigationCommand::Halt => walks.stop(actor),
                NavigationCommand::SetSteered(is_steered) => walks.set_steered(actor, is_steered),
                NavigationCommand::SetBlocked(at, blocked) => doors.push((at, blocked)),
                NavigationCommand::SetCost(at, cost) => costs.push((at, cost)),
            }
        });
        walks.begin_all(orders, context.threads());
        if !doors.is_empty() {
            Arc::make_mut(&mut self.ground).terrain.set_blocked(&doors);
        }
        if !costs.is_empty() {
            Arc::make_mut(&mut self.ground).terrain.set_costs(&costs);
        }
        self.wake_while_walking(context);
    }

    fn step(&mut self, phase: Phase, context: &mut Context<'_>) {
        match phase {
            Phase::Move if !self.walks.is_idle() => self.advance(context),
            Phase::End => self.report_ended_walks(context),
            _ => {}
        }
        self.wake_while_walking(context);
    }

    fn map_changed(&mut self, change: &MapChange, context: &mut Context<'_>) {
        self.ground = Arc::new(change.level.ground.clone());
        self.map_bytes = self.ground.map_bytes();
        for walk in std::mem::take(&mut self.walks).tickets() {
            context.reply(walk, Err((Failure::Interrupted, Payload::default())));
        }
    }

    fn view(&self) -> Arc<Ground> {
        self.ground.clone()
    }

    fn second_view(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.walks.clone())
    }

    fn interests(&self) -> Interests {
        Interests { bodies: !self.walks.is_empty(), ..Interests::default() }
    }

    fn bytes(&self) -> usize {
        self.map_bytes + self.walks.bytes() + self.ground.terrain.cost_bytes()
    }

    fn record_metrics(&self) {
        self.walkers.set(self.walks.len() as i64);
    }
}
