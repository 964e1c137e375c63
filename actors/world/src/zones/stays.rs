//! Which zones each body is in.

use std::collections::BTreeSet;

use greenroom_kernel::{ActorId, IdMap, Places};

use super::Slot;

/// A summary from this value up stands for several zones, and the rest of it is their number.
const SEVERAL: u32 = 1 << 31;

/// A **stay** is one body in one zone. Few bodies are in more than one zone, so a body's **summary** is usually all there
/// is to read: the slot of its only zone. Summaries are quick to read in the order of the ids.
#[derive(Clone, Default)]
pub(super) struct Stays {
    summaries: Places,
    several: IdMap<ActorId, BTreeSet<Slot>>,
    len: usize,
}

impl Stays {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The zones that the body is in, in no fixed order.
    pub fn of(&self, actor: ActorId) -> impl Iterator<Item = Slot> {
        let summary = self.summaries.get(actor);
        let several = summary.filter(|&summary| summary >= SEVERAL).map(|_| &self.several[&actor]);
        summary.filter(|&summary| summary < SEVERAL).into_iter().chain(several.into_iter().flatten().copied())
    }

    /// How many zones each of these bodies is in.
    pub fn counts(&self, actors: impl Iterator<Item = ActorId>) -> impl Iterator<Item = u32> {
        self.summaries.of(actors).map(|summary| summary.map_or(0, |summary| summary.saturating_sub(SEVERAL).max(1)))
    }

    /// The body is not in that zone yet.
    pub fn begin(&mut self, actor: ActorId, zone: Slot) {
        self.len += 1;
        let Some(summary) = self.summaries.get(actor) else { return self.summaries.insert(actor, zone) };
        let zones = self.several.entry(actor).or_insert_with(|| BTreeSet::from([summary]));
        zones.insert(zone);
        self.summaries.insert(actor, SEVERAL + zones.len() as u32);
    }

    /// The body is in that zone.
    pub fn end(&mut self, actor: ActorId, zone: Slot) {
        self.len -= 1;
        let Some(zones) = self.several.get_mut(&actor) else {
            self.summaries.remove(actor);
            return;
        };
        zones.remove(&zone);
        if let Some(&only) = zones.first().filter(|_| zones.len() == 1) {
            self.several.remove(&actor);
            self.summaries.insert(actor, only);
        } else {
            self.summaries.insert(actor, SEVERAL + zones.len() as u32);
        }
    }
}
