//! The events that wait for the next tick.

use std::collections::VecDeque;

use greenroom_kernel::{Name, NameMap, Stamp, Tick};
use greenroom_script::{News, QueuedEvent};
use serde::{Deserialize, Serialize, Serializer};

/// What one of the engine's events counts for besides a payload, from the queue to the letter that is made of it.
const NEWS_BYTES: usize = 256;

#[derive(Serialize, Deserialize)]
pub(super) enum Queued {
    Event(Box<QueuedEvent>),
    News(News, Tick, #[serde(skip)] Stamp),
}

/// Oldest first. An event can be taken out by its name without a search.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Queued>")]
pub(super) struct Queue {
    /// An aborted event leaves a gap.
    entries: Vec<Option<Queued>>,
    gaps: usize,
    /// The places of the scripts' events among the first `indexed` entries. Only an abort brings it up to date.
    places: NameMap<VecDeque<usize>>,
    indexed: usize,
    news_bytes: usize,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.entries.len() - self.gaps
    }

    /// What the engine's own events count for in the world's memory.
    pub fn news_bytes(&self) -> usize {
        self.news_bytes
    }

    pub fn iter(&self) -> impl Iterator<Item = &Queued> {
        self.entries.iter().flatten()
    }

    pub fn push(&mut self, queued: Queued) {
        self.news_bytes += match &queued {
            Queued::News(News::Said(_, payload) | News::GameOver(_, payload), ..) => {
                NEWS_BYTES + payload.as_bytes().len()
            }
            Queued::News(..) => NEWS_BYTES,
            Queued::Event(_) => 0,
        };
        self.entries.push(Some(queued));
    }

    /// Leaves it empty.
    pub fn take_all(&mut self) -> impl Iterator<Item = Queued> + use<> {
        std::mem::take(self).entries.into_iter().flatten()
    }

    /// Takes out the oldest of the scripts' events of that name.
    pub fn abort(&mut self, name: &Name) -> Option<Box<QueuedEvent>> {
        if self.gaps > self.len() {
            self.take_all().for_each(|queued| self.push(queued));
        }
        for (place, entry) in self.entries.iter().enumerate().skip(self.indexed) {
            if let Some(Queued::Event(event)) = entry {
                self.places.entry(event.letter.name.clone()).or_default().push_back(place);
            }
        }
        self.indexed = self.entries.len();
        let place = self.places.get_mut(name)?.pop_front()?;
        let Some(Queued::Event(event)) = self.entries[place].take() else { return None };
        self.gaps += 1;
        Some(event)
    }
}

impl From<Vec<Queued>> for Queue {
    fn from(entries: Vec<Queued>) -> Self {
        let mut queue = Self::default();
        entries.into_iter().for_each(|queued| queue.push(queued));
        queue
    }
}

impl Serialize for Queue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(serializer)
    }
}
