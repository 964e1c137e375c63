//! All of an actor but its Lua heap and its mailbox.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use greenroom_kernel::{ActorId, Costs, KindId, Letter, Name, Payload, Random, Tick, Ticket};
use greenroom_lua::Anchor;
use greenroom_storage::FORMAT_VERSION;
use greenroom_world::BodySpec;
use serde::{Deserialize, Serialize};

use super::director::EarlySpawns;
use super::overrun::Overrun;
use super::supervision::Supervision;
use super::top_level::ModuleRuns;
use crate::messaging::{ActorLabel, Birth, Exit, Listeners};
use crate::program::{Object, Program};
use crate::task::{TaskId, Tasks};

/// All of an actor but its Lua heap and its mailbox.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ActorState {
    pub id: ActorId,
    pub kind: KindId,
    /// `None` until the behaviour's file has run.
    pub object: Option<Object>,
    pub tasks: Tasks,
    /// What runs before anything else: paused code first, then tasks that other tasks have woken.
    pub agenda: VecDeque<AgendaItem>,
    /// Tasks whose answers have come.
    pub answered: VecDeque<TaskId>,
    /// The size of the results that those tasks have yet to take.
    pub answered_bytes: usize,
    /// The tick since which the agenda has not been empty, if the actor's steps ran out in that time.
    pub busy_since: Option<Tick>,
    /// The first item of the agenda is code that has been paused.
    pub paused: bool,
    /// The handlers that hold the mailbox: they are waiting in a call, or have yet to resume after one.
    pub holders: Vec<TaskId>,
    /// The tick of the actor's last turn, and the number of messages that it has read in that tick.
    pub last_turn: (Tick, u32),
    /// When `tick` is next called.
    pub next_tick: Tick,
    pub listeners: Listeners,
    /// The wait of the task that is in `body.move_to`.
    pub walk: Option<Ticket>,
    /// Its behaviour has `on_undelivered`, or has yet to be loaded.
    pub hears_refusals: bool,
    pub random: Random,
    pub cold: Box<ColdState>,
    /// Something in `cold` needs looking at in each turn.
    pub unsettled: bool,
    #[serde(default)]
    pub backlog: Overrun,
    /// Its body is known to have the default shape and no costs, so that a walk need not read those from `cold`.
    #[serde(default)]
    pub has_plain_body: bool,
}

/// What an ordinary turn does not touch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ColdState {
    pub name: Option<Arc<Name>>,
    /// The actor's body table, unless it is the default.
    pub body: Option<Box<BodySpec>>,
    /// The arguments of `init`, kept for a fresh restart.
    pub args: Payload,
    /// The ids of the chunks that it runs: its behaviour's, and each module's by name.
    pub behaviour_chunk: u64,
    pub module_chunks: Vec<(Name, u64)>,
    /// Where saves before format 3 keep `package.loaded`.
    pub modules: Option<Anchor>,
    /// The task of `run`, from its start until it has returned, failures and restarts included.
    pub run: Option<TaskId>,
    pub supervision: Supervision,
    /// The owners of the actor's atomic sections, outermost first. The next field has the work that waits for those
    /// sections to end.
    pub atomic_owners: Vec<TaskId>,
    pub deferred: Vec<AgendaItem>,
    /// Letters that bypass the mailbox and are dealt with at the start of its next turn.
    pub urgent: Vec<Letter>,
    /// The actor's scripts have changed, and it has yet to reload.
    pub outdated: bool,
    /// The actor has been told to stop. It is stopped at this tick, unless it reads more mail before then.
    pub stop_by: Option<Tick>,
    /// The actor has been through a `"fresh"` restart.
    pub has_restarted_fresh: bool,
    /// Its mailbox has refused mail, and has not been empty since.
    pub overloaded: bool,
    /// The save format whose libraries the actor has. Before format 3, only the save's own version says which format
    /// that is.
    #[serde(default)]
    pub format: u32,
    #[serde(default)]
    pub module_runs: ModuleRuns,
    /// It is the director, its file or `init` has failed, and it has not been started again since.
    #[serde(default)]
    pub has_failed_to_start: bool,
    /// Set only in the director, until its `init` has returned.
    #[serde(default)]
    pub early_spawns: Option<Box<EarlySpawns>>,
    /// What its heap may keep while the world is out of memory.
    #[serde(default)]
    pub heap_ceiling: Option<usize>,
    /// Applies in place of `limits.actor_memory` if it is higher. It is 0 unless replaying an earlier release's journal
    /// took the heap over the limit.
    #[serde(default)]
    pub own_memory_limit: usize,
    /// The tasks in `actor.receive`, by the message's name and then oldest first.
    #[serde(default)]
    pub receivers: BTreeSet<(Name, Ticket)>,
    /// What subsystems keep for it, or will when its turn in their queue comes, each with the task that asked.
    #[serde(default)]
    pub claims: BTreeMap<Ticket, TaskId>,
    /// `body.costs` of its behaviour.
    #[serde(default)]
    pub body_costs: Costs,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum AgendaItem {
    Start,
    Resume(TaskId),
    /// Tells the sender of a triggered event that the listeners before this item have run.
    Acknowledge {
        to: ActorId,
        ticket: Ticket,
        ran: bool,
    },
    RestartRun,
    RestartFresh,
    Exit(Exit),
    /// Takes the place of `Start` in an actor that was copied from a blueprint. It never outlasts a turn.
    Init,
}

impl ActorState {
    pub fn new(birth: Birth, program: &Program, now: Tick) -> Self {
        Self {
            id: birth.id,
            kind: birth.kind,
            object: None,
            tasks: Tasks::default(),
            agenda: [AgendaItem::Start].into(),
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
            cold: Box::new(ColdState {
                name: birth.name,
                args: birth.args,
                format: FORMAT_VERSION,
                ..ColdState::default()
            }),
            unsettled: false,
            backlog: Overrun::None,
            has_plain_body: false,
        }
    }

    pub fn who(&self) -> ActorLabel {
        ActorLabel { id: self.id, kind: self.kind, name: self.cold.name.clone() }
    }

    #[inline]
    pub fn is_quarantined(&self) -> bool {
        self.unsettled && self.cold.supervision.quarantined
    }

    #[inline]
    pub fn is_atomic(&self) -> bool {
        self.unsettled && !self.cold.atomic_owners.is_empty()
    }

    #[inline]
    pub fn takes_mail(&self) -> bool {
        self.holders.is_empty() && !self.is_atomic()
    }

    /// Gives the cold state for a change, and marks the actor so that each turn checks that state.
    pub fn unsettle(&mut self) -> &mut ColdState {
        self.unsettled = true;
        &mut self.cold
    }

    #[cold]
    pub fn resettle(&mut self) {
        let ColdState { supervision, atomic_owners, urgent, outdated, overloaded, stop_by, heap_ceiling, .. } =
            &*self.cold;
        self.unsettled = supervision.is_pending()
            || !atomic_owners.is_empty()
            || !urgent.is_empty()
            || *outdated
            || *overloaded
            || stop_by.is_some()
            || heap_ceiling.is_some()
            || self.cold.own_memory_limit > 0
            || !self.cold.receivers.is_empty();
    }
}
