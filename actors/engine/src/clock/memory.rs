//! What counts towards `limits.world_memory`, and who is told when that holds an actor back.

use greenroom_kernel::{ActorId, Letter};
use greenroom_script::{EFFECT_BYTES, MemoryBudget, MemoryUse, Output, PRINTED_COPIES, Who};

use super::Conductor;

/// What an entry of the blackboard takes besides its key and value.
const ENTRY_BYTES: usize = 192;

/// What no view shows. Like the rest, each follows from the world's state, and so is the same after a load.
#[derive(Default)]
pub(super) struct HeldBytes {
    /// The effects of the last round. It is zero between ticks.
    pub in_flight: usize,
    pub zones: usize,
    pub cues: usize,
    /// The engine's own events that wait for the next tick.
    pub news: usize,
}

impl Conductor {
    /// As the world is now.
    pub(super) fn memory_budget(&self) -> MemoryBudget {
        let (views, held) = (&self.views, &self.held_bytes);
        let kept = [
            views.memory,
            views.blackboard.bytes + views.blackboard.entries.len() * ENTRY_BYTES,
            views.subscriptions.queued_bytes + views.subscriptions.queued_events * Letter::OVERHEAD_BYTES,
            // Each will be a letter when the actor that is watched ends.
            views.roster.watches * EFFECT_BYTES,
            held.zones + held.cues,
        ];
        let for_a_tick = held.news + self.printed.len() * PRINTED_COPIES;
        let used = MemoryUse { kept: kept.iter().sum(), for_a_tick, in_flight: held.in_flight };
        MemoryBudget::new(&self.program.rules.limits, views.roster.total(), used)
    }

    /// Whether the world has no memory for another actor.
    pub(super) fn is_out_of_memory(&self) -> bool {
        self.memory_budget().used >= self.program.rules.limits.world_memory
    }

    /// A subsystem has refused something that this actor caused.
    pub(super) fn report_lack_of_memory(&mut self, id: ActorId) {
        if let Some(member) = self.views.roster.get(id) {
            self.emit(Output::OutOfMemory(Who { id, kind: member.kind, name: member.name.clone() }));
        }
    }
}
