//! Room for what an earlier release let an actor hold. It counted memory otherwise, so when its journal is run again a
//! write that it acknowledged might no longer fit.

use super::ScriptActor;
use crate::turn::Round;

impl ScriptActor {
    /// Doubles its memory limit for one turn. Gives what [`Self::end_room_of_earlier_release`] needs.
    pub fn begin_room_of_earlier_release(&mut self, round: &Round<'_>) -> usize {
        let doubled = round.program.rules.limits.actor_memory.saturating_mul(2);
        std::mem::replace(&mut self.me.unsettle().own_memory_limit, doubled)
    }

    /// If it now holds more than its limit, it keeps a limit of its own a little above that, so that it can still run.
    pub fn end_room_of_earlier_release(&mut self, own_limit: usize, is_alive: bool, round: &mut Round<'_>) {
        let usual = round.program.rules.limits.actor_memory;
        let fits = !is_alive || self.fits_in(usual.max(own_limit) - usual / 32);
        self.me.cold.own_memory_limit = if fits { own_limit } else { self.lua.memory() + usual / 16 };
        self.me.resettle();
        self.report(is_alive, round.tallies, round.memory_change);
    }
}
