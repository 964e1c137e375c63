//! How the world's memory is shared out for one round.

use greenroom_kernel::Limits;

/// A smaller `world_memory` refuses spawns, but holds no actor back. The process itself is larger than this.
const LIMIT_MIN: usize = 4 << 20;
/// One turn may always overshoot the limit by this much, or by an eighth of the limit if that is more.
const OVERSHOOT_MIN: usize = 4 << 20;
const SHARE_MIN: usize = 1024;
/// As many as there can be threads.
pub(crate) const LANES_MAX: usize = 256;

/// The bytes that count towards `limits.world_memory`, by how long they stay.
#[derive(Clone, Copy)]
pub struct MemoryUse {
    /// Until a script lets go of them.
    pub kept: usize,
    /// Printed lines, and the engine's own events.
    pub for_a_tick: usize,
    /// The effects of the last round.
    pub in_flight: usize,
}

/// It is fixed when a round begins, and follows from the world's state alone.
#[derive(Clone, Copy, Default)]
pub struct MemoryBudget {
    /// All that counts towards `limits.world_memory`.
    pub used: usize,
    /// The part of that which is not on its way from one round to the next.
    stored: usize,
    limit: usize,
    /// What each actor may add in a turn without its being counted until the round ends.
    pub(crate) share: usize,
    /// The number of lanes is `1 << lane_bits`.
    pub(crate) lane_bits: u32,
    /// What the actors of one lane may add between them without a look at the other lanes.
    pub(crate) lane_room: usize,
    /// The same for their effects, which soon pass. So a world that is full of heaps can still be put right by mail.
    pub(crate) lane_room_for_effects: usize,
}

impl MemoryBudget {
    pub fn new(limits: &Limits, actors: usize, MemoryUse { kept, for_a_tick, in_flight }: MemoryUse) -> Self {
        let (limit, stored) = (limits.world_memory.max(LIMIT_MIN), kept + for_a_tick);
        let used = stored + in_flight;
        // The last turn of each lane may fill a heap, and together those must stay within an eighth of the limit.
        let lane_bits = (limit / 8 / limits.actor_memory.max(1)).clamp(1, LANES_MAX).ilog2();
        // The reserve is a little more than all heaps can grow within their ceilings.
        let reserve = limit / 6;
        let shared = if used < limit { limit / 16 } else { (limit + reserve).saturating_sub(used) };
        let share = (limit / 32 / actors.max(1)).max(SHARE_MIN);
        let lane_room_for_effects = (limit / 16).saturating_sub(for_a_tick + in_flight).max(shared) >> lane_bits;
        Self { used, stored, limit, share, lane_bits, lane_room: shared >> lane_bits, lane_room_for_effects }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.used >= self.limit
    }

    /// Whether it would be full even with nothing in flight.
    #[inline]
    pub(crate) fn is_storage_full(&self) -> bool {
        self.stored >= self.limit
    }

    /// What is left below the limit.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.used)
    }

    /// What the engine may spend on sending out events at one time. There is always some, so that events go on.
    pub fn room_for_events(&self) -> usize {
        self.limit.saturating_sub(self.stored).max(self.limit / 16)
    }

    /// How far past the limit the turn that reaches it may grow its heap.
    #[inline]
    pub(crate) fn overshoot(&self) -> usize {
        (self.limit / 8).max(OVERSHOOT_MIN)
    }

    /// Whether so many bytes are more than a full world lets one of its queues hold.
    pub(crate) fn is_too_much_to_queue(&self, bytes: usize) -> bool {
        self.is_storage_full() && bytes > self.limit / 16
    }
}
