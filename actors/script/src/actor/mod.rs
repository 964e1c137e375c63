//! A script actor as its shard sees it.

mod birth;
mod delivery;
mod earlier_release;
mod inspection;
mod memory;
mod migration;
mod quarantine;
mod reload;
mod sandbox;
mod saving;
mod summary;
mod watching;

use greenroom_kernel::{ActorId, KindId, Letter, Mailbox, Tick, prefetch};
use greenroom_lua::{Lua, PrefetchHint};

use self::reload::reload_actor;
pub use self::saving::{BadActor, SavedActor, blank_heap, compile_chunks};
pub use self::summary::{FilesInUse, Summary};
use crate::profile::Tallies;
use crate::program::Program;
use crate::turn::{ActorState, After, AgendaItem, ModuleRuns, NEWBORN_BYTES, Round, Turn};

/// About what an actor takes outside its Lua heap and its mail. It counts towards the world's memory.
const OWN_BYTES: usize = 2048;
/// The same estimate for each of the actor's tasks, and for each event name that it listens to.
const TASK_BYTES: usize = 256;
const SUBSCRIPTION_BYTES: usize = 512;

pub struct ScriptActor {
    pub(crate) lua: Lua,
    pub(crate) mailbox: Mailbox,
    pub(crate) me: ActorState,
    args_bytes: usize,
    /// The figures that were last reported to the tallies.
    reported: Footprint,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Footprint {
    memory: usize,
    waiting: usize,
    other_bytes: usize,
    quarantined: bool,
}

impl Footprint {
    #[inline(always)]
    fn of(me: &ActorState, mailbox: &Mailbox, heap_bytes: usize, args_bytes: usize) -> Self {
        let waiting = mailbox.len();
        let mail_bytes = mailbox.bytes() + waiting * Letter::OVERHEAD_BYTES + me.answered_bytes;
        let lists = me.tasks.count() as usize * TASK_BYTES + me.listeners.name_count() * SUBSCRIPTION_BYTES;
        let other_bytes = mail_bytes + lists + args_bytes + OWN_BYTES;
        Self { memory: heap_bytes, waiting, other_bytes, quarantined: me.is_quarantined() }
    }
}

impl ScriptActor {
    pub(crate) fn assemble(lua: Lua, mailbox: Mailbox, me: ActorState) -> Self {
        Self { args_bytes: me.cold.args.as_bytes().len(), lua, mailbox, me, reported: Footprint::default() }
    }

    #[inline]
    pub fn id(&self) -> ActorId {
        self.me.id
    }

    /// Whether the actor's Lua heap fits in `bytes`. Collects garbage first if necessary.
    pub fn fits_in(&mut self, bytes: usize) -> bool {
        if self.lua.memory() > bytes {
            self.lua.collect();
        }
        self.lua.memory() <= bytes
    }

    pub fn heap_bytes(&self) -> usize {
        self.lua.memory()
    }

    pub fn unread_bytes(&self) -> usize {
        self.mailbox.bytes()
    }

    pub fn kind(&self) -> KindId {
        self.me.kind
    }

    /// Freeing a large heap takes milliseconds, which are better spent on another thread.
    pub fn dispose(self) {
        if self.lua.memory() > 1 << 20 {
            // If the thread cannot start, the actor is dropped here instead.
            drop(std::thread::Builder::new().name("dispose".into()).spawn(|| drop(self)));
        }
    }

    /// The first of two stages that prefetch what the actor's turn will need. Each stage reads what the previous stage
    /// fetched.
    #[inline]
    pub fn prefetch_own(&self, hint: PrefetchHint) {
        self.lua.prefetch_state(hint);
        self.me.tasks.prefetch();
        if hint.starts_a_task {
            prefetch(self.mailbox.head(), 1);
        }
        if self.me.answered.capacity() > 0 {
            prefetch(self.me.answered.as_slices().0.as_ptr(), 1);
            prefetch(self.me.holders.as_ptr(), 1);
        }
    }

    #[inline]
    pub fn prefetch_heap(&self, hint: PrefetchHint) {
        self.lua.prefetch_heap(PrefetchHint {
            starts_a_task: hint.starts_a_task || self.me.next_tick != Tick::NEVER,
            ..hint
        });
    }

    /// Runs all the actor's work for this round, ends the visit, and returns whether the actor is still alive.
    #[inline(always)]
    pub fn turn(&mut self, round: &mut Round<'_>) -> bool {
        let ceiling = self.limit_heap(round);
        let alive = loop {
            let mut stack = self.lua.stack();
            match Turn::new(&mut self.me, &mut self.mailbox, round).run(&mut stack) {
                After::Rest => break true,
                After::Gone => break false,
                After::NewState => self.renew(round.program),
                After::Reload => self.with_room_to_reload(round, reload_actor),
            }
        };
        if alive {
            self.lua.end_turn(!self.me.paused);
            ceiling.into_iter().for_each(|ceiling| self.enforce_ceiling(ceiling, round));
        }
        if round.scratch.allowance.was_throttled {
            self.report_lack_of_memory(round);
        }
        round.scratch.end_turn();
        self.mailbox.trim();
        if self.me.unsettled {
            self.me.cold.overloaded &= !self.mailbox.is_empty();
            self.me.resettle();
        }
        // A new actor's first bytes were already counted against its spawner.
        let prepaid = if self.reported.other_bytes == 0 { NEWBORN_BYTES as isize } else { 0 };
        let before = *round.memory_change + prepaid;
        self.report(alive, round.tallies, round.memory_change);
        round.end_visit((*round.memory_change - before).max(0) as usize);
        alive
    }

    #[cold]
    fn renew(&mut self, program: &Program) {
        let fuel = self.lua.stack().fuel();
        self.lua = Lua::new(&program.image, &program.constants);
        self.lua.stack().set_fuel(fuel);
        self.me.tasks = self.me.tasks.renewed();
        (self.me.object, self.me.cold.run) = (None, None);
        self.me.cold.module_chunks.clear();
        (self.me.cold.module_runs, self.me.cold.own_memory_limit) = (ModuleRuns::default(), 0);
        // Retrying a failed first start does not count as a fresh restart.
        self.me.cold.has_restarted_fresh |= !std::mem::take(&mut self.me.cold.has_failed_to_start);
        self.me.next_tick = Tick::NEVER;
        self.me.agenda.push_front(AgendaItem::Start);
    }

    /// Tells the tallies what has changed.
    #[inline]
    pub fn report(&mut self, alive: bool, tallies: &mut Tallies, memory_change: &mut isize) {
        let now = Footprint::of(&self.me, &self.mailbox, self.lua.memory(), self.args_bytes);
        let now = if alive { now } else { Footprint::default() };
        let then = std::mem::replace(&mut self.reported, now);
        *memory_change += (now.memory + now.other_bytes) as isize - (then.memory + then.other_bytes) as isize;
        if !tallies.measures {
            return;
        }
        let tally = tallies.of(self.me.kind);
        tally.memory_change += now.memory as i64 - then.memory as i64;
        if now.waiting != then.waiting {
            tally.change_mailbox_depth(then.waiting, now.waiting);
        }
        tally.quarantined_change += i64::from(now.quarantined) - i64::from(then.quarantined);
    }

    /// The first tick in which the actor has work even if no letter comes. That tick is in the past if work is left
    /// over.
    #[inline(always)]
    pub fn due(&self) -> Tick {
        due(&self.me, &self.mailbox)
    }

    /// Whether the actor has used up its steps for this tick.
    pub fn is_out_of_steps(&mut self) -> bool {
        self.lua.stack().fuel() <= 0
    }
}

#[inline(always)]
fn due(me: &ActorState, mailbox: &Mailbox) -> Tick {
    let has_work = !me.agenda.is_empty() || !me.answered.is_empty() || !mailbox.is_empty() && me.takes_mail();
    let due = if has_work { Tick(0) } else { me.tasks.timers.next() };
    match &*me.cold {
        _ if !me.unsettled => due.min(me.next_tick),
        cold if !cold.urgent.is_empty() || cold.outdated => Tick(0),
        cold if cold.supervision.quarantined => {
            if mailbox.has_stop() {
                Tick(0)
            } else {
                Tick::NEVER
            }
        }
        _ if me.is_atomic() && me.awaited_mail_has_come(mailbox) => Tick(0),
        cold => due
            .min(me.next_tick)
            .min(cold.supervision.next_restart())
            .min(cold.stop_by.filter(|_| me.holders.is_empty()).unwrap_or(Tick::NEVER)),
    }
}
