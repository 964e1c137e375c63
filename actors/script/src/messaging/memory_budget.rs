//! How the world's memory is divided among actors for one round.

use greenroom_kernel::Limits;

/// A smaller `world_memory` refuses only spawns, since the process itself is larger than this.
const LIMIT_MIN: usize = 4 << 20;
/// One turn may always overshoot the limit by this much, or by an eighth of the limit if that is more.
const OVERSHOOT_MIN: usize = 4 << 20;
const SHARE_MIN: usize = 1024;
/// The reserve is the limit divided by this: a little more than all heaps can grow within their ceilings.
const RESERVE_DIVISOR: usize = 6;
/// As many as there can be threads.
pub(crate) const LANES_MAX: usize = 256;

/// The bytes that count towards `limits.world_memory`, by how long they stay.
#[derive(Clone, Copy)]
pub struct MemoryUse {
    /// Memory that stays until a script frees it.
    pub kept: usize,
    /// Printed lines, and the engine's own events.
    pub for_a_tick: usize,
    /// The effects of the last round.
    pub in_flight: usize,
}

/// The budget is fixed when a round begins, and depends only on the world's state.
#[derive(Clone, Copy, Default)]
pub struct MemoryBudget {
    /// All that counts towards `limits.world_memory`.
    pub used: usize,
    /// The part of `used` that is not in flight between two rounds.
    stored: usize,
    limit: usize,
    /// What each actor may add in a turn, unchecked until the round ends.
    pub(crate) share: usize,
    /// The number of lanes is `1 << lane_bits`.
    pub(crate) lane_bits: u32,
    /// What the actors of one lane may add in total, without waiting for the other lanes.
    pub(crate) lane_room: usize,
    /// The same allowance for the lane's effects, which are short-lived. So mail still works in a world whose heaps
    /// have filled it.
    pub(crate) lane_room_for_effects: usize,
}

impl MemoryBudget {
    pub fn new(limits: &Limits, actors: usize, MemoryUse { kept, for_a_tick, in_flight }: MemoryUse) -> Self {
        let (limit, stored) = (limits.world_memory.max(LIMIT_MIN), kept + for_a_tick);
        let used = stored + in_flight;
        // The last turn of each lane may fill a heap, and together those must stay within an eighth of the limit.
        let lane_bits = (limit / 8 / limits.actor_memory.max(1)).clamp(1, LANES_MAX).ilog2();
        let reserve = limit / RESERVE_DIVISOR;
        let shared = if used < limit { limit / 16 } else { (limit + reserve).saturating_sub(used) };
        let share = (limit / 32 / actors.max(1)).max(SHARE_MIN);
        let lane_room_for_effects = (limit / 16).saturating_sub(for_a_tick + in_flight).max(shared) >> lane_bits;
        Self { used, stored, limit, share, lane_bits, lane_room: shared >> lane_bits, lane_room_for_effects }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.used >= self.limit
    }

    /// Whether the world would be full even with nothing in flight.
    #[inline]
    pub(crate) fn is_storage_full(&self) -> bool {
        self.stored >= self.limit
    }

    /// Whether the world uses enough of its memory for idle actors to turn dormant.
    pub fn calls_for_dormancy(&self) -> bool {
        self.used > self.limit / 4
    }

    /// Whether dormant actors may stay awake after their turns. In one round they add at most a sixteenth of the limit
    /// for the lanes' rooms, and an eighth for the last actor of each lane. So they never fill the world.
    pub(crate) fn has_room_to_wake(&self) -> bool {
        self.used < self.limit / 4 * 3
    }

    /// Whether `growth` in this round leaves some of the reserve.
    pub(crate) fn has_reserve_after(&self, growth: usize) -> bool {
        self.used + growth < self.limit + self.limit / RESERVE_DIVISOR
    }

    /// What is left below the limit.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.used)
    }

    /// The memory that one dispatch of events may use. It is never zero, so that events keep flowing.
    pub fn room_for_events(&self) -> usize {
        self.limit.saturating_sub(self.stored).max(self.limit / 16)
    }

    /// The size to which a queue may grow that now counts for `bytes`. Even a full world allows it some.
    pub fn queue_limit(&self, bytes: usize) -> usize {
        bytes.saturating_add(self.limit.saturating_sub(self.stored)).max(self.limit / 16)
    }

    /// How far past the limit the turn that reaches it may grow its heap.
    #[inline]
    pub(crate) fn overshoot(&self) -> usize {
        (self.limit / 8).max(OVERSHOOT_MIN)
    }

    /// Whether `bytes` is more than one queue may contain while the world is full.
    pub(crate) fn is_too_much_to_queue(&self, bytes: usize) -> bool {
        self.is_storage_full() && bytes > self.limit / 16
    }
}
