//! Which zones each body is in.

use std::collections::BTreeSet;

use greenroom_kernel::{ActorId, IdMap, Places};

use super::Slot;

/// The summary of a body that is in several zones.
const SEVERAL: u32 = 1 << 31;
/// A tally covers so many ids in a row.
const RUN: u64 = 256;

/// A **stay** is one body in one zone. Few bodies are in more than one zone, so a body's **summary** is usually all there
/// is to read: the slot of its only zone.
#[derive(Clone, Default)]
pub(super) struct Stays {
    summaries: Places,
    several: IdMap<ActorId, BTreeSet<Slot>>,
    /// A digest of `summaries`, by id over [`RUN`]. Every tick reads it for every moving body, so it is small enough to
    /// stay in the CPU's cache.
    tallies: IdMap<u64, Tally>,
    len: usize,
}

/// Two bits for each body, which count its zones up to three.
type Tally = [u64; RUN as usize / 32];
const NO_STAYS: Tally = [0; _];

/// The word of a tally that has the body's bits, and where in that word they begin.
#[inline]
fn place_in_tally(ActorId(id): ActorId) -> (usize, u64) {
    ((id % RUN / 32) as usize, id % 32 * 2)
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
        let mut last = (u64::MAX, &NO_STAYS);
        actors.map(move |actor| {
            if last.0 != actor.0 / RUN {
                last = (actor.0 / RUN, self.tallies.get(&(actor.0 / RUN)).unwrap_or(&NO_STAYS));
            }
            let (word, shift) = place_in_tally(actor);
            match last.1[word] >> shift & 3 {
                3 => self.several[&actor].len() as u32,
                count => count as u32,
            }
        })
    }

    fn set_count(&mut self, actor: ActorId, count: usize) {
        let (tally, (word, shift)) = (self.tallies.entry(actor.0 / RUN).or_default(), place_in_tally(actor));
        tally[word] = tally[word] & !(3 << shift) | (count.min(3) as u64) << shift;
        if *tally == NO_STAYS {
            self.tallies.remove(&(actor.0 / RUN));
        }
    }

    /// The body is not in that zone yet.
    pub fn begin(&mut self, actor: ActorId, zone: Slot) {
        self.len += 1;
        let Some(summary) = self.summaries.get(actor) else {
            self.summaries.insert(actor, zone);
            return self.set_count(actor, 1);
        };
        let zones = self.several.entry(actor).or_insert_with(|| BTreeSet::from([summary]));
        zones.insert(zone);
        let count = zones.len();
        self.summaries.insert(actor, SEVERAL);
        self.set_count(actor, count);
    }

    /// The body is in that zone.
    pub fn end(&mut self, actor: ActorId, zone: Slot) {
        self.len -= 1;
        let Some(zones) = self.several.get_mut(&actor) else {
            self.summaries.remove(actor);
            return self.set_count(actor, 0);
        };
        zones.remove(&zone);
        let count = zones.len();
        if let Some(&only) = zones.first().filter(|_| count == 1) {
            self.several.remove(&actor);
            self.summaries.insert(actor, only);
        }
        self.set_count(actor, count);
    }
}
