//! A dormant actor hibernates, and counts towards `limits.world_memory` only with the size of its record.
//!
//! That count decides what scripts may do. So which actors are dormant is saved, and follows from the world's history
//! alone: never from a shard, a slot, or whether the actor was hibernating already.
//!
//! - In a large world that uses enough of its memory, each actor is checked once in a period, at a tick that its id
//!   gives. It turns dormant if it is idle. A new actor is also checked after its first turn.
//! - A dormant actor is woken for its turns like any other, but stays awake only if the world has room for it. So any
//!   number of dormant actors can have a turn in one round.

use std::cmp::Reverse;
use std::ops::Range;

use greenroom_kernel::{ActorId, Rules, Tick};
use greenroom_script::{MemoryBudget, Pass, Round, ScriptActor};

use super::actor_table::{ActorTable, Review};
use crate::persistence::{SMALL_WORLD_ACTORS, is_idle};

/// The length of the period, and for how long an actor must be idle.
const IDLE_SECONDS: f64 = 10.0;

/// Whether idle actors turn dormant in a world with so many actors and that budget.
pub(crate) fn dormancy_applies(actors: usize, budget: impl FnOnce() -> MemoryBudget) -> bool {
    actors > SMALL_WORLD_ACTORS && budget().calls_for_dormancy()
}

/// The checks of one period.
///
/// The list is made at the first tick that needs it, so it is not saved. It lacks the actors that are born or stop
/// being dormant later, but those have had a turn too recently to be idle within the period.
#[derive(Default)]
pub(super) struct DormancyChecks {
    period: Range<Tick>,
    /// The last is the earliest.
    checks: Vec<(Tick, ActorId)>,
}

/// Whether the actor is dormant after this visit.
pub(super) fn ends_visit_dormant(actor: &ScriptActor, review: Review, has_turn: bool, round: &mut Round<'_>) -> bool {
    // Other visits run none of the actor's own work, and some of them depend on the threads.
    let has_run = has_turn && round.pass == Pass::Run;
    match review {
        Review::Dormant { .. } => !(has_run && round.admit_awake(actor.counted_bytes())),
        Review::Born => {
            has_run
                && dormancy_applies(round.views.roster.total(), || round.views.budget)
                && actor.rests_until(round.tick.after(round.program.rules.ticks(IDLE_SECONDS)))
        }
        Review::Woken => false,
    }
}

impl ActorTable {
    fn plan_dormancy_checks(&mut self, now: Tick, ticks: u64) {
        let awake = self.slots.iter().flatten().map(|slot| slot.actor.id());
        let hibernating = self.hibernating.actors.iter().filter(|(_, actor)| !actor.is_dormant).map(|(id, _)| *id);
        let check = |id: ActorId| (now.after((id.0 % ticks + ticks - now.0 % ticks) % ticks), id);
        let mut checks: Vec<_> = awake.chain(hibernating).map(check).collect();
        checks.sort_unstable_by_key(|(tick, _)| Reverse(*tick));
        self.dormancy = DormancyChecks { period: now..now.after(ticks), checks };
    }

    /// Runs the checks of the tick that is ending.
    pub fn make_idle_dormant(&mut self, now: Tick, rules: &Rules) {
        let (ticks, period) = (rules.ticks(IDLE_SECONDS), &self.dormancy.period);
        if !period.contains(&now) || period.start.after(ticks) != period.end {
            self.plan_dormancy_checks(now, ticks);
        }
        while let Some((tick, id)) = self.dormancy.checks.pop_if(|(tick, _)| *tick <= now) {
            let is_idle = |last_turn, due| tick == now && is_idle(last_turn, due, now, ticks);
            if let Some(slot) = self.find_awake(id) {
                if is_idle(slot.actor.last_turn(), slot.actor.due()) && slot.actor.is_at_rest() {
                    self.hibernate(id, true, now.after(1));
                }
            } else if self.hibernating.actors.get(&id).is_some_and(|actor| is_idle(actor.last_turn, actor.due)) {
                self.hibernating.make_dormant(id);
            }
        }
    }
}
