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

impl Summary {
    /// `None` if the actor must stay awake. So an actor that hibernates is running, and has no unread mail.
    pub(super) fn of(me: &ActorState, mailbox: &Mailbox, heap_bytes: usize) -> Option<Self> {
        let has_begun = !matches!(me.agenda.front(), Some(AgendaItem::Start));
        let is_at_rest = mailbox.is_empty() && !me.paused && !me.is_quarantined() && !me.cold.outdated;
        (has_begun && is_at_rest && heap_bytes <= HEAP_BYTES_MAX).then(|| Self {
            id: me.id,
            due: due(me, mailbox),
            last_turn: me.last_turn.0,
            files: FilesInUse {
                kind: me.kind,
                behaviour: me.cold.behaviour_chunk,
                modules: me.cold.module_chunks.clone(),
            },
            footprint: Footprint::of(me, mailbox, heap_bytes, me.cold.args.as_bytes().len()),
        })
    }

    /// Counts an actor that was loaded without being woken. It counts as much as if it were awake.
    pub fn report(&self, tallies: &mut Tallies, memory_change: &mut isize) {
        *memory_change += (self.footprint.memory + self.footprint.other_bytes) as isize;
        tallies.of(self.files.kind).memory_change += self.footprint.memory as i64;
    }
}

impl ScriptActor {
    /// `None` if the actor cannot hibernate now.
    pub fn summary(&self) -> Option<Summary> {
        Summary::of(&self.me, &self.mailbox, self.lua.memory())
    }

    /// For an actor that has just been woken, and that the tallies have counted all along.
    pub fn mark_as_reported(&mut self) {
        self.reported = Footprint::of(&self.me, &self.mailbox, self.lua.memory(), self.args_bytes);
    }

    #[inline]
    pub fn last_turn(&self) -> Tick {
        self.me.last_turn.0
    }
}
