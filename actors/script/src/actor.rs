//! A script actor as its stage sees it.

pub(crate) mod portrait;

use std::collections::VecDeque;
use std::sync::Arc;

use greenroom_kernel::{ActorId, KindId, Letter, Mailbox, Name, Payload, Random, Tick, Ticket};
use greenroom_lua::{Anchor, Errands, Lua, prefetch};
use greenroom_world::BodySpec;
use serde::{Deserialize, Serialize};

use crate::backlog::Backlog;
use crate::director::EarlySpawns;
use crate::listeners::Listeners;
use crate::memory::NEWBORN_BYTES;
use crate::saving::NEWEST_FORMAT;
use crate::supervision::Supervision;
use crate::tasks::{TaskId, Tasks};
use crate::top_level::ModuleRuns;
use crate::turn::{After, Turn};
use crate::{Birth, Exit, Program, Round, Tallies, Who, reload};

/// About what an actor takes outside its Lua heap and its mail. It counts towards the world's memory.
const OWN_BYTES: usize = 2048;
/// The same for each of its tasks, and for each name that it listens to.
const TASK_BYTES: usize = 256;
const SUBSCRIPTION_BYTES: usize = 512;

pub struct ScriptActor {
    pub(crate) lua: Lua,
    pub(crate) mailbox: Mailbox,
    pub(crate) me: Actor,
    args_bytes: usize,
    /// What the tallies were last told.
    reported: Footprint,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Footprint {
    memory: usize,
    waiting: usize,
    other_bytes: usize,
    quarantined: bool,
}

/// All of an actor but its Lua heap and its mailbox.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub id: ActorId,
    pub kind: KindId,
    /// `None` until the behaviour's file has run.
    pub object: Option<Object>,
    pub tasks: Tasks,
    /// What runs before anything else: paused code first, then tasks that other tasks have woken.
    pub agenda: VecDeque<Step>,
    /// Tasks whose answers have come.
    pub answered: VecDeque<TaskId>,
    /// The size of the results that they have yet to take.
    pub answered_bytes: usize,
    /// Since when the agenda has not been empty, if its steps ran out meanwhile.
    pub busy_since: Option<Tick>,
    /// The first step of the agenda is code that has paused.
    pub paused: bool,
    /// Its handlers that are in calls that hold the mailbox, or have yet to go on after one.
    pub holders: Vec<TaskId>,
    /// The tick of its last turn, and the messages that it took in it.
    pub last_turn: (Tick, u32),
    /// When `tick` is next called.
    pub next_tick: Tick,
    pub listeners: Listeners,
    /// The wait of the task that is in `body.move_to`.
    pub walk: Option<Ticket>,
    /// Its behaviour has `on_undelivered`, or has yet to be loaded.
    pub hears_refusals: bool,
    pub random: Random,
    pub seldom: Box<Seldom>,
    /// Something in `seldom` needs looking at in each turn.
    pub unsettled: bool,
    #[serde(default)]
    pub backlog: Backlog,
}

/// What an ordinary turn does not touch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Seldom {
    pub name: Option<Arc<Name>>,
    /// Its body, unless that is the default one.
    pub body: Option<Box<BodySpec>>,
    /// For a fresh restart.
    pub args: Payload,
    /// The ids of the chunks that it runs: its behaviour's, and each module's by name.
    pub behaviour_chunk: u64,
    pub module_chunks: Vec<(Name, u64)>,
    /// Where saves before format 3 keep `package.loaded`.
    pub modules: Option<Anchor>,
    /// The task of `run`, from its start until it has returned, failures and restarts included.
    pub run: Option<TaskId>,
    pub supervision: Supervision,
    /// The owners of its atomic sections, outermost first, and the steps that wait for those to end.
    pub atomic_owners: Vec<TaskId>,
    pub deferred: Vec<Step>,
    /// Letters that bypass the mailbox and are dealt with at the start of its next turn.
    pub urgent: Vec<Letter>,
    /// Its scripts have changed, and it has yet to take up the new ones.
    pub outdated: bool,
    /// It has been told to stop, and does so by this tick unless it reads more of the mail before that.
    pub stop_by: Option<Tick>,
    /// It has been through a fresh restart.
    pub is_reborn: bool,
    /// Its mailbox has refused mail, and has not been empty since.
    pub overloaded: bool,
    /// It has all the libraries of this format of saves. Before format 3 only the save says which that is.
    #[serde(default)]
    pub format: u32,
    #[serde(default)]
    pub module_runs: ModuleRuns,
    /// It is the director, its file or `init` has failed, and it has not been started again since.
    #[serde(default)]
    pub has_failed_to_start: bool,
    /// Only the director has them, until its `init` has returned.
    #[serde(default)]
    pub early_spawns: Option<Box<EarlySpawns>>,
    /// What its heap may keep while the world is out of memory.
    #[serde(default)]
    pub heap_ceiling: Option<usize>,
    /// Applies in place of `limits.actor_memory` if it is higher. It is 0 unless an earlier release filled its heap.
    #[serde(default)]
    pub own_memory_limit: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Object {
    pub this: Anchor,
    pub behaviour: Anchor,
    /// The metatable of `self`, whose `__index` is the behaviour.
    pub link: Anchor,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Step {
    Start,
    Resume(TaskId),
    /// Tells the sender of a triggered event that the listeners before this step have had it.
    Acknowledge {
        to: ActorId,
        ticket: Ticket,
        ran: bool,
    },
    RestartRun,
    RestartFresh,
    Exit(Exit),
}

impl Actor {
    pub fn who(&self) -> Who {
        Who { id: self.id, kind: self.kind, name: self.seldom.name.clone() }
    }

    #[inline]
    pub fn is_quarantined(&self) -> bool {
        self.unsettled && self.seldom.supervision.quarantined
    }

    #[inline]
    pub fn is_atomic(&self) -> bool {
        self.unsettled && !self.seldom.atomic_owners.is_empty()
    }

    #[inline]
    pub fn takes_mail(&self) -> bool {
        self.holders.is_empty() && !self.is_atomic()
    }

    /// For changing something that each turn must then look at.
    pub fn unsettle(&mut self) -> &mut Seldom {
        self.unsettled = true;
        &mut self.seldom
    }

    #[cold]
    pub fn resettle(&mut self) {
        let Seldom { supervision, atomic_owners, urgent, outdated, overloaded, stop_by, heap_ceiling, .. } =
            &*self.seldom;
        self.unsettled = supervision.is_pending()
            || !atomic_owners.is_empty()
            || !urgent.is_empty()
            || *outdated
            || *overloaded
            || stop_by.is_some()
            || heap_ceiling.is_some()
            || self.seldom.own_memory_limit > 0;
    }
}

impl ScriptActor {
    /// It runs nothing until its first turn.
    pub fn new(birth: Birth, program: &Program, now: Tick) -> Self {
        let mut lua = Lua::new(&program.image, &program.constants);
        lua.stack().set_fuel(program.rules.limits.steps_per_tick.into());
        let me = Actor {
            id: birth.id,
            kind: birth.kind,
            object: None,
            tasks: Tasks::default(),
            agenda: [Step::Start].into(),
            answered: VecDeque::new(),
            answered_bytes: 0,
            busy_since: None,
            paused: false,
            holders: Vec::new(),
            last_turn: (now, 0),
            next_tick: Tick::NEVER,
            listeners: Listeners::default(),
            walk: None,
            hears_refusals: true,
            random: Random::new(program.rules.seed, birth.id.0),
            seldom: Box::new(Seldom { name: birth.name, args: birth.args, format: NEWEST_FORMAT, ..Seldom::default() }),
            unsettled: false,
            backlog: Backlog::None,
        };
        Self::assemble(lua, Mailbox::default(), me)
    }

    pub(crate) fn assemble(lua: Lua, mailbox: Mailbox, me: Actor) -> Self {
        Self { args_bytes: me.seldom.args.as_bytes().len(), lua, mailbox, me, reported: Footprint::default() }
    }

    #[inline]
    pub fn id(&self) -> ActorId {
        self.me.id
    }

    /// Whether its Lua heap is at most that large, after a collection if it takes one.
    pub fn fits_in(&mut self, bytes: usize) -> bool {
        if self.lua.memory() > bytes {
            self.lua.collect();
        }
        self.lua.memory() <= bytes
    }

    pub fn heap_bytes(&self) -> usize {
        self.lua.memory()
    }

    pub fn kind(&self) -> KindId {
        self.me.kind
    }

    /// Freeing a large heap takes milliseconds, which are better spent on another thread.
    pub fn dispose(self) {
        if self.lua.memory() > 1 << 20 {
            // If no thread can be had, the failed start drops it here.
            drop(std::thread::Builder::new().name("dispose".into()).spawn(|| drop(self)));
        }
    }

    /// The first of two steps that fetch what its turn will need. Each reads what the one before it has fetched.
    #[inline]
    pub fn prefetch_own(&self, errands: Errands) {
        self.lua.prefetch_state(errands);
        self.me.tasks.prefetch();
        if errands.starts_a_task {
            prefetch(self.mailbox.head(), 1);
        }
        if self.me.answered.capacity() > 0 {
            prefetch(self.me.answered.as_slices().0.as_ptr(), 1);
            prefetch(self.me.holders.as_ptr(), 1);
        }
    }

    #[inline]
    pub fn prefetch_heap(&self, errands: Errands) {
        self.lua.prefetch_heap(Errands {
            starts_a_task: errands.starts_a_task || self.me.next_tick != Tick::NEVER,
            ..errands
        });
    }

    /// Runs all that it has to do in this round, ends the visit, and says whether it is still alive.
    #[inline]
    pub fn turn(&mut self, round: &mut Round<'_>) -> bool {
        let ceiling = self.limit_heap(round);
        let alive = loop {
            let mut stack = self.lua.stack();
            match Turn::new(&mut self.me, &mut self.mailbox, round).run(&mut stack) {
                After::Rest => break true,
                After::Gone => break false,
                After::NewState => self.renew(round.program),
                After::Reload => self.with_room_to_reload(round, reload::apply),
            }
        };
        if alive {
            self.lua.end_turn(!self.me.paused);
            ceiling.into_iter().for_each(|ceiling| self.hold_to_ceiling(ceiling, round));
        }
        if round.scratch.allowance.was_held_back {
            self.report_lack_of_memory(round);
        }
        round.scratch.end_turn();
        self.mailbox.trim();
        if self.me.unsettled {
            self.me.seldom.overloaded &= !self.mailbox.is_empty();
            self.me.resettle();
        }
        // Its spawner has answered for a newborn's first bytes.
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
        (self.me.object, self.me.seldom.run) = (None, None);
        self.me.seldom.module_chunks.clear();
        (self.me.seldom.module_runs, self.me.seldom.own_memory_limit) = (ModuleRuns::default(), 0);
        // Another attempt at a first start is still a first start.
        self.me.seldom.is_reborn |= !std::mem::take(&mut self.me.seldom.has_failed_to_start);
        self.me.next_tick = Tick::NEVER;
        self.me.agenda.push_front(Step::Start);
    }

    /// Tells the tallies what has changed.
    #[inline]
    pub fn report(&mut self, alive: bool, tallies: &mut Tallies, memory_change: &mut isize) {
        let (me, waiting) = (&self.me, self.mailbox.len());
        let mail_bytes = self.mailbox.bytes() + waiting * Letter::OVERHEAD_BYTES + me.answered_bytes;
        let lists = me.tasks.count() as usize * TASK_BYTES + me.listeners.name_count() * SUBSCRIPTION_BYTES;
        let other_bytes = mail_bytes + lists + self.args_bytes + OWN_BYTES;
        let now = Footprint { memory: self.lua.memory(), waiting, other_bytes, quarantined: self.me.is_quarantined() };
        let now = if alive { now } else { Footprint::default() };
        let then = std::mem::replace(&mut self.reported, now);
        *memory_change += (now.memory + now.other_bytes) as isize - (then.memory + then.other_bytes) as isize;
        if !tallies.measures {
            return;
        }
        let tally = tallies.of(self.me.kind);
        tally.memory_change += now.memory as i64 - then.memory as i64;
        if now.waiting != then.waiting {
            tally.restack(then.waiting, now.waiting);
        }
        tally.quarantined_change += i64::from(now.quarantined) - i64::from(then.quarantined);
    }

    /// The first tick in which it has something to do even if no letter comes. It is in the past if work is left over.
    #[inline]
    pub fn due(&self) -> Tick {
        let me = &self.me;
        let has_work = !me.agenda.is_empty() || !me.answered.is_empty() || !self.mailbox.is_empty() && me.takes_mail();
        let due = if has_work { Tick(0) } else { me.tasks.timers.next() };
        match &*me.seldom {
            _ if !me.unsettled => due.min(me.next_tick),
            seldom if !seldom.urgent.is_empty() || seldom.outdated => Tick(0),
            seldom if seldom.supervision.quarantined => {
                if self.mailbox.has_stop() {
                    Tick(0)
                } else {
                    Tick::NEVER
                }
            }
            _ if me.is_atomic() && me.awaited_event_has_come(&self.mailbox) => Tick(0),
            seldom => due
                .min(me.next_tick)
                .min(seldom.supervision.next_restart())
                .min(seldom.stop_by.filter(|_| me.holders.is_empty()).unwrap_or(Tick::NEVER)),
        }
    }
}
