//! What a shard still has to know of an actor that hibernates, which means that only its saved form is kept.

use std::sync::Arc;

use greenroom_kernel::{ActorId, KindId, Mailbox, Name, Tick};
use greenroom_lua::Chunk;

use super::{Footprint, ScriptActor, due};
use crate::profile::Tallies;
use crate::program::Program;
use crate::turn::{ActorState, AgendaItem};

/// A larger heap would take milliseconds to wake.
const HEAP_BYTES_MAX: usize = 1 << 20;

pub struct Summary {
    pub id: ActorId,
    /// As [`ScriptActor::due`].
    pub due: Tick,
    pub last_turn: Tick,
    pub files: FilesInUse,
    /// As [`ScriptActor::is_at_rest`].
    pub is_at_rest: bool,
    /// The number of event names that the actor listens to.
    pub subscriptions: usize,
    /// The length of the actor's name, or 0 if it has none.
    pub name_bytes: usize,
    footprint: Footprint,
}

/// The files whose change makes an actor reload, each with the id of its chunk.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilesInUse {
    pub kind: KindId,
    behaviour: u64,
    modules: Vec<(Name, u64)>,
}

impl FilesInUse {
    pub fn differ_from(&self, program: &Program) -> bool {
        differs(program.behaviour(self.kind), self.behaviour) || any_module_differs(&self.modules, program)
    }
}

/// The id 0 stands for a missing file.
pub(super) fn differs(now: Option<&Arc<Chunk>>, then: u64) -> bool {
    now.map_or(0, |chunk| chunk.id()) != then
}

pub(super) fn any_module_differs(modules: &[(Name, u64)], program: &Program) -> bool {
    modules.iter().any(|(name, id)| differs(program.module(name.as_bytes()), *id))
}

fn is_at_rest(me: &ActorState, mailbox: &Mailbox, heap_bytes: usize) -> bool {
    let has_begun = !matches!(me.agenda.front(), Some(AgendaItem::Start));
    let is_running = has_begun && !me.paused && !me.is_quarantined() && !me.cold.outdated;
    is_running && mailbox.is_empty() && heap_bytes <= HEAP_BYTES_MAX
}

impl Summary {
    pub(super) fn of(me: &ActorState, mailbox: &Mailbox, heap_bytes: usize) -> Self {
        Self {
            id: me.id,
            due: due(me, mailbox),
            last_turn: me.last_turn.0,
            files: FilesInUse {
                kind: me.kind,
                behaviour: me.cold.behaviour_chunk,
                modules: me.cold.module_chunks.clone(),
            },
            is_at_rest: is_at_rest(me, mailbox, heap_bytes),
            subscriptions: me.listeners.name_count(),
            name_bytes: me.cold.name.as_ref().map_or(0, |name| name.as_bytes().len()),
            footprint: Footprint::of(me, mailbox, heap_bytes, me.cold.args.as_bytes().len()),
        }
    }

    /// As [`ScriptActor::counted_bytes`].
    pub fn counted_bytes(&self) -> usize {
        self.footprint.memory + self.footprint.other_bytes
    }

    /// Tells the tallies of an actor that was loaded without being woken.
    pub fn report(&self, tallies: &mut Tallies) {
        let tally = tallies.of(self.files.kind);
        tally.memory_change += self.footprint.memory as i64;
        tally.quarantined_change += i64::from(self.footprint.quarantined);
        tally.change_mailbox_depth(0, self.footprint.waiting);
    }
}

impl ScriptActor {
    pub fn summary(&self) -> Summary {
        Summary::of(&self.me, &self.mailbox, self.lua.memory())
    }

    /// Whether the actor is running, has no unread mail, and is small enough to be woken quickly.
    pub fn is_at_rest(&self) -> bool {
        is_at_rest(&self.me, &self.mailbox, self.lua.memory())
    }

    /// Whether the actor is at rest, is not walking, and has nothing due before `tick`.
    pub fn rests_until(&self, tick: Tick) -> bool {
        tick <= self.due() && self.me.walk.is_none() && self.is_at_rest()
    }

    /// What the actor counts for in the world's memory, unless it is dormant.
    pub fn counted_bytes(&self) -> usize {
        self.reported.memory + self.reported.other_bytes
    }

    #[inline]
    pub fn last_turn(&self) -> Tick {
        self.me.last_turn.0
    }
}
