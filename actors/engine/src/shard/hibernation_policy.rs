//! Which actors hibernate to save real memory.
//!
//! These actors count towards the world's memory as if they were awake. So nothing here changes the world, and a choice
//! may depend on the shard and on `hibernation.idle_seconds`.

use greenroom_kernel::{ActorId, Tick};
use greenroom_script::Round;

use super::actor_table::{ActorSlot, ActorTable, Place, Review};
use super::hibernating::HibernatingActor;
use crate::persistence::{Hibernation, SMALL_WORLD_ACTORS, is_idle};

/// A shard hibernates actors with this many bytes of heap in a tick, which takes a few milliseconds.
const HEAP_BYTES_PER_TICK: usize = 2 << 20;
/// An actor that keeps being woken early must be idle for up to `1 << BACKOFF_MAX` times as long as others.
const BACKOFF_MAX: u8 = 5;
/// An actor that has been woken early more often than this no longer hibernates straight after a turn.
const PROMPT_BACKOFF_MAX: u8 = 1;

pub(super) struct HibernationPolicy {
    pub setting: Hibernation,
    /// The shard's part of the actors of a small world. So many may always wait out their idle time awake.
    awake_allowed: usize,
    /// The slot that the search for idle actors looks at next.
    next_place: usize,
}

impl HibernationPolicy {
    pub fn new(setting: Hibernation, shards: usize) -> Self {
        Self { setting, awake_allowed: SMALL_WORLD_ACTORS / shards, next_place: 0 }
    }

    fn idle_ticks(&self, round: &Round<'_>) -> Option<u64> {
        self.setting.idle_ticks(&round.program.rules, round.views.roster.total())
    }
}

impl ActorTable {
    /// Wakes the actor, if it hibernates, because it has mail or is due.
    #[cold]
    pub(super) fn wake_for_visit(&mut self, id: ActorId, round: &mut Round<'_>) -> Option<Place> {
        let HibernatingActor { last_turn, backoff, is_dormant, .. } = self.hibernating.actors.get_mut(&id)?;
        if *is_dormant {
            round.begin_dormant_visit();
        }
        let idle_ticks = self.policy.idle_ticks(round).unwrap_or(0);
        // It is early if the actor has hibernated for less time than it first had to be idle.
        let is_early = round.tick < last_turn.after(idle_ticks.saturating_mul(2 << *backoff));
        *backoff = if is_early { BACKOFF_MAX.min(*backoff + 1) } else { backoff.saturating_sub(1) };
        self.wake(id, round.program)
    }

    /// After the visit of an actor that was just born or woken. If many actors are awake already, the actor does not
    /// wait out its idle time. So spawning or waking a crowd takes little more memory than the crowd's records.
    pub(super) fn hibernate_promptly(&mut self, place: Place, next_tick: Tick, round: &Round<'_>) {
        let is_crowded = self.awake_count() > self.policy.awake_allowed;
        let Some(ActorSlot { actor, backoff, review, .. }) = &mut self.slots[place as usize] else { return };
        let hibernates = if self.policy.setting.is_forced() {
            *review = Some(Review::Woken);
            actor.is_at_rest()
        } else {
            let rests = |ticks| actor.rests_until(round.tick.after(ticks));
            is_crowded && *backoff <= PROMPT_BACKOFF_MAX && self.policy.idle_ticks(round).is_some_and(rests)
        };
        if hibernates {
            let id = actor.id();
            self.hibernate(id, false, next_tick);
        }
    }

    /// Looks at enough slots to go round them all in half of `idle_ticks`, and hibernates the idle actors among them.
    pub fn hibernate_idle(&mut self, now: Tick, idle_ticks: u64) {
        let (count, mut heap_bytes) = (self.slots.len(), 0);
        for _ in 0..(count as u64).div_ceil(idle_ticks.div_ceil(2).max(1)) {
            let place = self.policy.next_place % count;
            self.policy.next_place = place + 1;
            let Some(ActorSlot { actor, backoff, .. }) = &self.slots[place] else { continue };
            let (last_turn, ticks) = (actor.last_turn(), idle_ticks.saturating_mul(1 << *backoff));
            // Most actors fail the first test, which reads less of them.
            if last_turn.after(ticks) <= now && is_idle(last_turn, actor.due(), now, ticks) && actor.is_at_rest() {
                heap_bytes += actor.heap_bytes();
                self.hibernate(actor.id(), false, now.after(1));
                if heap_bytes >= HEAP_BYTES_PER_TICK {
                    break;
                }
            }
        }
    }
}
