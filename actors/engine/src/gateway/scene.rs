//! The world after a tick, as the clock hands it to the gateway.

use std::sync::Arc;

use greenroom_kernel::{ActorId, IdMap, Letter, Name, Payload, Tick};
use greenroom_script::{Abroad, News, Program, Roster};
use greenroom_world::{Point, Space};

use super::{Heard, Parcel};
use crate::news::{name_of, payload_of};

/// What is kept for a gateway that has fallen behind.
const HAPPENINGS_MAX: usize = 1 << 20;
/// A larger payload is left out of an admin's events.
const SHOWN_BYTES_MAX: usize = 2048;

pub(crate) struct Scene {
    /// How many ticks have run.
    pub tick: Tick,
    /// An actor with a higher id of the same tag is not born yet.
    pub last_id: ActorId,
    pub space: Arc<Space>,
    pub roster: Arc<Roster>,
    pub abroad: Option<Arc<Abroad>>,
    pub program: Arc<Program>,
    pub happenings: Vec<(Tick, Happening)>,
}

pub(crate) enum Happening {
    News(News),
    Event { name: Name, sender: ActorId, payload: Payload },
}

impl Happening {
    /// A view shows speech and cues. An admin who `follows_events` gets all but those that come every tick.
    pub fn of_news(news: &News, follows_events: bool) -> Option<Self> {
        match news {
            News::Moved(..) | News::ZoneInside(..) => None,
            _ => (follows_events || performer(news).is_some()).then(|| Self::News(news.clone())),
        }
    }

    pub fn of_event(event: &Letter) -> Self {
        Self::Event { name: event.name.clone(), sender: event.from, payload: shown(&event.payload) }
    }
}

/// Whose speech or cue it is.
fn performer(news: &News) -> Option<ActorId> {
    match news {
        News::Said(actor, _) | News::CueStarted(actor, ..) | News::CueEnded(actor, _) => Some(*actor),
        _ => None,
    }
}

/// The payload, unless it is too large to show among many.
pub(crate) fn shown(payload: &Payload) -> Payload {
    if payload.as_bytes().len() <= SHOWN_BYTES_MAX { payload.clone() } else { Payload::of(&"<too large>".into()) }
}

impl Scene {
    pub fn follow(&mut self, earlier: Self) {
        let later = std::mem::replace(&mut self.happenings, earlier.happenings);
        self.happenings.extend(later.into_iter().take(HAPPENINGS_MAX.saturating_sub(self.happenings.len())));
    }

    /// Whether an actor is not here, and may yet be.
    pub fn expects(&self, actor: ActorId) -> bool {
        actor.tag() == self.last_id.tag() && actor > self.last_id
            || self.abroad.as_ref().is_some_and(|abroad| abroad.under_way.contains_key(&actor))
    }

    /// Tells a player of the world that its actor has left for, if it has.
    pub fn farewell(&self, actor: ActorId) -> Option<Parcel> {
        let abroad = self.abroad.as_ref()?;
        let world = abroad.trail.get(&actor)?;
        Some(Parcel::Migrated { world: world.clone(), url: abroad.urls.get(world).cloned().flatten() })
    }

    pub fn events(&self) -> impl Iterator<Item = Heard> {
        self.happenings.iter().map(|(Tick(tick), happening)| {
            let (name, sender, payload) = match happening {
                Happening::Event { name, sender, payload } => (name.clone(), *sender, shown(payload)),
                Happening::News(news) => {
                    (name_of(news).into(), ActorId::OUTSIDE, shown(&Payload::of(&payload_of(news, &self.program))))
                }
            };
            Heard { tick: *tick, name, sender, payload }
        })
    }
}

/// A scene, with what all viewers need to look things up in it.
pub(super) struct Survey<'a> {
    pub scene: &'a Scene,
    /// Each actor's speech and cues, with their places in the order of all.
    pub performances: IdMap<ActorId, Vec<(usize, &'a News)>>,
    /// For each viewer in turn to fill.
    pub visible: Vec<(ActorId, Point)>,
}

impl<'a> Survey<'a> {
    pub fn of(scene: &'a Scene) -> Self {
        let mut performances = IdMap::<_, Vec<_>>::default();
        for (place, (_, happening)) in scene.happenings.iter().enumerate() {
            if let Happening::News(news) = happening
                && let Some(actor) = performer(news)
            {
                performances.entry(actor).or_default().push((place, news));
            }
        }
        Self { scene, performances, visible: Vec::new() }
    }
}
