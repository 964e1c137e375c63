//! Limiting an actor's heap to what the world has room for.

use greenroom_kernel::{Letter, Purpose};

use super::ScriptActor;
use crate::messaging::Output;
use crate::turn::{Pass, Round, Turn};

/// The extra memory that a heap at its ceiling may use for a reload, since the new scripts may be the fix.
const RELOAD_BYTES: usize = 256 << 10;

impl ScriptActor {
    /// Sets the heap's limit before a turn. Returns the ceiling, if the heap is within a ceiling and may exceed it
    /// during the turn.
    #[inline]
    pub(crate) fn limit_heap(&mut self, round: &mut Round<'_>) -> Option<usize> {
        if round.scratch.allowance.is_usual && !self.me.unsettled { None } else { self.limit_unusual_heap(round) }
    }

    #[inline(never)]
    fn limit_unusual_heap(&mut self, round: &mut Round<'_>) -> Option<usize> {
        let (allowance, heap) = (&mut round.scratch.allowance, self.lua.memory());
        allowance.is_usual = false;
        if round.pass == Pass::Deliver {
            return None;
        }
        // An operator must be able to inspect and repair any actor.
        let is_eval = |letter: &Letter| matches!(letter.purpose, Purpose::Eval { .. }) && letter.from.is_outside();
        if self.me.unsettled && self.me.cold.urgent.iter().any(is_eval) {
            allowance.heap_room = Some(usize::MAX);
            allowance.granted = allowance.granted.max(round.program.rules.limits.actor_memory);
            allowance.spare = allowance.granted;
        }
        // While the world is paused, which actors get an empty turn depends on the threads. So such a turn must not set
        // or clear a ceiling.
        if round.pass == Pass::WhilePaused {
            allowance.heap_limit = heap.saturating_add(allowance.heap_room.unwrap_or(0));
            return None;
        }
        if let Some(room) = allowance.heap_room {
            if self.me.unsettled {
                self.me.cold.heap_ceiling = None;
            }
            allowance.heap_limit = heap.saturating_add(room);
            return None;
        }
        if allowance.has_no_share() {
            allowance.heap_limit = heap;
            return None;
        }
        // A twelfth is more than the sixteenth that a collection must leave free.
        let fresh = heap + heap / 12 + 2 * allowance.share;
        let ceiling = self.me.cold.heap_ceiling.map_or(fresh, |earlier| earlier.min(fresh));
        self.me.unsettle().heap_ceiling = Some(ceiling);
        allowance.heap_limit = if heap <= ceiling { ceiling + allowance.spare } else { ceiling };
        allowance.was_throttled |= heap > ceiling;
        (heap <= ceiling).then_some(ceiling)
    }

    /// Runs after a turn that began within the ceiling. Only memory that survives a collection counts as growth.
    #[cold]
    pub(crate) fn enforce_ceiling(&mut self, ceiling: usize, round: &mut Round<'_>) {
        if self.lua.memory() > ceiling {
            let mut stack = self.lua.stack();
            stack.set_limits(Turn::fuel_floor(round.program), ceiling);
            round.scratch.allowance.was_throttled |= !stack.has_memory_for(0);
            self.lua.end_turn(false);
        }
    }

    /// Runs a reload with a little more room than the heap has otherwise.
    pub(crate) fn with_room_to_reload(&mut self, round: &mut Round<'_>, reload: fn(&mut Self, &mut Round<'_>)) {
        let limit = round.scratch.allowance.heap_limit;
        round.scratch.allowance.heap_limit = limit.max(self.lua.memory() + RELOAD_BYTES);
        reload(self, round);
        round.scratch.allowance.heap_limit = limit;
    }

    #[cold]
    pub(crate) fn report_lack_of_memory(&self, round: &mut Round<'_>) {
        round.scratch.allowance.is_usual = false;
        round.effects.output.push((self.me.id, Output::OutOfMemory(self.me.who())));
    }
}
