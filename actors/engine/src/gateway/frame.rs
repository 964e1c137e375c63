//! The world after a tick, as the scheduler hands it to the gateway.

use std::sync::Arc;

use greenroom_kernel::{ActorId, IdMap, Tick, Token};
use greenroom_script::{ClusterView, EngineEvent, Program, Roster, Streaming};
use greenroom_world::{Point, SpatialIndex};

use super::outbox::OutboxItem;
use super::viewer::Heard;
use crate::runtime::{StreamEvent, shown};

/// The most events that are kept for a gateway that has fallen behind.
const STREAM_EVENTS_MAX: usize = 1 << 20;

pub(crate) struct WorldFrame {
    /// How many ticks have run.
    pub tick: Tick,
    /// An actor with a higher id of the same tag is not born yet.
    pub last_id: ActorId,
    pub space: Arc<SpatialIndex>,
    pub roster: Arc<Roster>,
    pub cluster: Option<Arc<ClusterView>>,
    pub program: Arc<Program>,
    pub stream_events: Vec<(Tick, StreamEvent)>,
}

/// The actor whose viewers are shown the event.
fn performer(event: &EngineEvent) -> Option<ActorId> {
    match event.values.reader().token() {
        Some(Token::Integer(id)) if event.spec.streaming == Streaming::ToViewers => Some(ActorId(id as u64)),
        _ => None,
    }
}

impl WorldFrame {
    pub fn follow(&mut self, earlier: Self) {
        let later = std::mem::replace(&mut self.stream_events, earlier.stream_events);
        self.stream_events.extend(later.into_iter().take(STREAM_EVENTS_MAX.saturating_sub(self.stream_events.len())));
    }

    /// Whether an actor is not here, and may yet be.
    pub fn expects(&self, actor: ActorId) -> bool {
        actor.tag() == self.last_id.tag() && actor > self.last_id
            || self.cluster.as_ref().is_some_and(|cluster| cluster.under_way.contains_key(&actor))
    }

    /// Tells a player of the world that its actor has left for, if it has.
    pub fn farewell(&self, actor: ActorId) -> Option<OutboxItem> {
        let cluster = self.cluster.as_ref()?;
        let world = cluster.trail.get(&actor)?;
        Some(OutboxItem::Migrated { world: world.clone(), url: cluster.urls.get(world).cloned().flatten() })
    }

    pub fn events(&self) -> impl Iterator<Item = Heard> {
        self.stream_events.iter().map(|(Tick(tick), stream_event)| {
            let (name, sender, payload) = match stream_event {
                StreamEvent::Script { name, sender, payload } => (name.clone(), *sender, shown(payload)),
                StreamEvent::Engine(event) => (event.spec.name.into(), ActorId::OUTSIDE, shown(&event.payload())),
            };
            Heard { tick: *tick, name, sender, payload }
        })
    }
}

/// A frame, with what all viewers need to look things up in it.
pub(super) struct FrameIndex<'a> {
    pub frame: &'a WorldFrame,
    /// Each actor's speech and cues, with their places in the order of all.
    pub performances: IdMap<ActorId, Vec<(usize, &'a EngineEvent)>>,
    /// A scratch buffer that all viewers reuse.
    pub visible: Vec<(ActorId, Point)>,
}

impl<'a> FrameIndex<'a> {
    pub fn of(frame: &'a WorldFrame) -> Self {
        let mut performances = IdMap::<_, Vec<_>>::default();
        for (place, (_, stream_event)) in frame.stream_events.iter().enumerate() {
            if let StreamEvent::Engine(event) = stream_event
                && let Some(actor) = performer(event)
            {
                performances.entry(actor).or_default().push((place, event));
            }
        }
        Self { frame, performances, visible: Vec::new() }
    }
}
