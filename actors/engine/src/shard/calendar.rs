//! Which of a shard's actors is due when. An actor costs nothing until it is due.

use std::collections::BTreeSet;

use greenroom_kernel::{ActorId, Tick};

use super::wakeups::{Cause, Wakeups};

/// The entries that one actor has in the [`Calendar`].
#[derive(Clone, Copy)]
pub(super) struct Entries {
    /// The tick of its entry in [`Calendar::later`], if it has one. That tick may be earlier than the actor is due.
    alarm: Tick,
    is_soon: bool,
}

impl Entries {
    pub const NONE: Self = Self { alarm: Tick::NEVER, is_soon: false };

    /// Forgets the entry that has caused a wakeup. Returns false if the wakeup has another cause.
    #[inline(always)]
    pub fn take(&mut self, cause: Cause) -> bool {
        match cause {
            Cause::Soon => self.is_soon = false,
            Cause::Alarm => self.alarm = Tick::NEVER,
            _ => return false,
        }
        true
    }
}

#[derive(Default)]
pub(super) struct Calendar {
    /// The actors that are due in the next tick.
    soon: Vec<ActorId>,
    later: BTreeSet<(Tick, ActorId)>,
}

impl Calendar {
    #[inline(always)]
    pub fn plan(&mut self, id: ActorId, entries: &mut Entries, due: Tick, next_tick: Tick) {
        if due <= next_tick {
            if !std::mem::replace(&mut entries.is_soon, true) {
                self.soon.push(id);
            }
        } else if due < entries.alarm {
            self.set_alarm(id, entries, due);
        }
    }

    #[inline(never)]
    fn set_alarm(&mut self, id: ActorId, entries: &mut Entries, due: Tick) {
        self.cancel_alarm(id, entries);
        entries.alarm = due;
        self.later.insert((due, id));
    }

    pub fn cancel_alarm(&mut self, id: ActorId, entries: &mut Entries) {
        if entries.alarm != Tick::NEVER {
            self.later.remove(&(std::mem::replace(&mut entries.alarm, Tick::NEVER), id));
        }
    }

    pub fn due(&self) -> Tick {
        if self.soon.is_empty() { self.later.first().map_or(Tick::NEVER, |(due, ..)| *due) } else { Tick(0) }
    }

    pub fn wake_those_due(&mut self, now: Tick, wakeups: &mut Wakeups) {
        self.soon.drain(..).for_each(|id| wakeups.add(id, Cause::Soon));
        while let Some(&(_, id)) = self.later.first().filter(|(due, _)| *due <= now) {
            self.later.pop_first();
            wakeups.add(id, Cause::Alarm);
        }
    }
}
