//! The zones subsystem owns the trigger areas, and knows which bodies are in each.

mod api;

use std::ops::Range;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Name};
use greenroom_script::{EventSpec, HostFunction, Streaming};
use greenroom_world::{Crossing, CrossingKind, SpatialIndex, Zone, ZoneSet};
use prometheus::{IntGauge, Registry};

pub(crate) use self::api::charge_for_crossings;
use super::levels::LevelsView;
use crate::runtime::{Batch, BodyChanges, Context, Encoding, Interests, MapChange, NoJob, Phase, Subsystem};
use crate::telemetry::register_gauge;

const ZONE_ENTERED: EventSpec = EventSpec::new("zone_entered", &["actor", "zone"]);
const ZONE_INSIDE: EventSpec = EventSpec::new("zone_inside", &["actor", "zone"]).streamed(Streaming::Never);
const ZONE_LEFT: EventSpec = EventSpec::new("zone_left", &["actor", "zone"]);

pub(crate) struct Zones {
    zones: ZoneSet,
    /// Rises whenever a zone may have come or gone. It is for viewers, and is not saved.
    revision: u64,
    count: IntGauge,
}

pub(crate) enum ZoneCommand {
    Add(Box<Zone>),
    /// From a file's top level, which runs again at each reload.
    AddUnlessPresent(Box<Zone>),
    Remove(Name),
}

#[derive(Default)]
pub(crate) struct ZonesView {
    count: usize,
}

/// While the map is being replaced, the old map's actors enter no zone.
fn actors_to_ignore(context: &Context<'_>) -> Option<Range<ActorId>> {
    context.view::<LevelsView>().is_clearing_old_actors.then(|| context.map_actors().clone())
}

impl Zones {
    /// The current revision, and the zones if that revision is not `known`.
    pub fn list(&self, known: Option<u64>) -> (u64, Option<Vec<Zone>>) {
        (self.revision, (known != Some(self.revision)).then(|| self.zones.iter().cloned().collect()))
    }

    /// Makes a change within the world's memory, and emits the crossings that it causes.
    fn change(
        &mut self,
        context: &mut Context<'_>,
        change: impl FnOnce(&mut ZoneSet, &BodyChanges, &mut Vec<Crossing>),
    ) {
        let (mut crossings, count) = (Vec::new(), self.zones.len());
        let kept_out =
            self.zones.within_memory(context.memory_room(), |zones| change(zones, context.bodies, &mut crossings));
        self.revision += u64::from(self.zones.len() != count);
        if let Some(actor) = kept_out {
            context.report_lack_of_memory(actor);
        }
        for (kind, zone, actor) in crossings {
            let event = match kind {
                CrossingKind::Entered => &ZONE_ENTERED,
                CrossingKind::Inside => &ZONE_INSIDE,
                CrossingKind::Left => &ZONE_LEFT,
            };
            context.emit(event.with(&[actor.into(), zone.as_bytes().into()]));
        }
        if self.zones.has_dwellers() {
            context.wake(Phase::Track, context.tick());
        }
    }
}

impl Subsystem for Zones {
    const NAME: &'static str = "zones";
    const API: &'static [HostFunction] = api::FUNCTIONS;
    const EVENTS: &'static [&'static EventSpec] = &[&ZONE_ENTERED, &ZONE_INSIDE, &ZONE_LEFT];

    type Command = ZoneCommand;
    type View = ZonesView;
    type Saved = ZoneSet;
    type Job = NoJob;

    fn restore(zones: ZoneSet, metrics: &Registry) -> prometheus::Result<Self> {
        let count = register_gauge(metrics, "zones", "Zones, from the map and from scripts.")?;
        Ok(Self { zones, revision: 0, count })
    }

    fn save(&self) -> Encoding {
        Encoding::now(&self.zones)
    }

    /// Bodies that were placed or removed come first, and then the commands.
    fn apply(&mut self, commands: Batch<ZoneCommand>, context: &mut Context<'_>) {
        let (index, ignored) = (context.view::<SpatialIndex>(), actors_to_ignore(context).unwrap_or_default());
        self.revision += u64::from(!commands.is_empty());
        self.change(context, |zones, bodies, crossings| {
            if !zones.is_empty() {
                for &(actor, _, at) in bodies.placed.iter().filter(|(actor, ..)| !ignored.contains(actor)) {
                    zones.jump(actor, Some(at), crossings);
                }
                bodies.removed.iter().for_each(|&actor| zones.jump(actor, None, crossings));
            }
            commands.for_each(|_, command| match command {
                ZoneCommand::AddUnlessPresent(zone) if zones.contains(&zone) => {}
                ZoneCommand::Add(zone) | ZoneCommand::AddUnlessPresent(zone) => {
                    zones.add(*zone, false, index, crossings)
                }
                ZoneCommand::Remove(name) => zones.remove_named(&name, crossings),
            });
        });
    }

    fn step(&mut self, phase: Phase, context: &mut Context<'_>) {
        if phase != Phase::Track {
            return;
        }
        let (before, ignored) = (context.view::<SpatialIndex>(), actors_to_ignore(context));
        self.change(context, |zones, BodyChanges { moves, .. }, crossings| {
            let without = |ignored: Range<ActorId>| -> Vec<_> {
                moves.ends.iter().filter(|(actor, _)| !ignored.contains(actor)).copied().collect()
            };
            zones.follow(before, &moves.corners, ignored.map(without).as_ref().unwrap_or(&moves.ends), crossings);
        });
    }

    fn map_changed(&mut self, MapChange { level, leaving }: &MapChange, context: &mut Context<'_>) {
        let index = context.view::<SpatialIndex>();
        self.revision += 1;
        self.change(context, |zones, _, crossings| zones.change_map(level.zones.clone(), index, leaving, crossings));
    }

    fn view(&self) -> Arc<ZonesView> {
        Arc::new(ZonesView { count: self.zones.len() })
    }

    fn interests(&self) -> Interests {
        let has_zones = !self.zones.is_empty();
        Interests {
            removals: has_zones,
            bodies: has_zones,
            moves: has_zones.then_some(Phase::Track),
            ..Interests::default()
        }
    }

    fn placement_steps(&self) -> usize {
        2 * self.zones.crowding()
    }

    fn bytes(&self) -> usize {
        self.zones.bytes()
    }

    fn record_metrics(&self) {
        self.count.set(self.zones.len() as i64);
    }
}
