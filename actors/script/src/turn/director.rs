//! The director's start. A world needs its director, so a director whose file or `init` fails is quarantined instead of
//! stopped.

use std::collections::BTreeMap;

use greenroom_kernel::{ActorId, Failure, KindId, Name};
use greenroom_lua::Stack;
use serde::{Deserialize, Serialize};

use super::Turn;
use super::state::AgendaItem;
use crate::messaging::Output;

/// The actors that the director has spawned while it starts, by kind and name. If the start fails, the next attempt's
/// spawns return these actors, so that it neither duplicates them nor finds their names taken.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct EarlySpawns(BTreeMap<(KindId, Option<Name>), Siblings>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Siblings {
    ids: Vec<ActorId>,
    /// How many of these actors the current attempt's spawns have returned.
    given: usize,
}

impl Turn<'_, '_> {
    pub(crate) fn is_director(&self) -> bool {
        self.me.id.is_director()
    }

    /// Runs just before an actor's file runs in a new Lua state.
    pub(crate) fn begin_start(&mut self) {
        if self.is_director() {
            let spawns = self.me.cold.early_spawns.get_or_insert_default();
            spawns.0.values_mut().for_each(|siblings| siblings.given = 0);
        }
    }

    /// Runs when the actor's `init` has returned.
    pub(crate) fn finish_start(&mut self) {
        if self.is_director() {
            self.me.cold.early_spawns = None;
            self.round.effects.output.push((self.me.id, Output::DirectorStarted));
        }
    }

    /// The actor that stands for this spawn, if a failed attempt has made it already and it still lives.
    pub(crate) fn earlier_spawn(&mut self, kind: KindId, name: Option<&Name>) -> Option<ActorId> {
        let siblings = self.me.cold.early_spawns.as_mut()?.0.get_mut(&(kind, name.cloned()))?;
        while let Some(&id) = siblings.ids.get(siblings.given) {
            siblings.given += 1;
            if self.round.views.roster.get(id).is_some() {
                return Some(id);
            }
        }
        None
    }

    pub(crate) fn note_spawn(&mut self, kind: KindId, name: Option<&Name>, id: ActorId) {
        if let Some(spawns) = &mut self.me.cold.early_spawns {
            let siblings = spawns.0.entry((kind, name.cloned())).or_default();
            siblings.ids.push(id);
            siblings.given += 1;
        }
    }

    /// The director keeps its mail, and starts afresh when its quarantine ends.
    #[cold]
    pub(crate) fn keep_failed_director(&mut self, stack: &mut Stack<'_>) {
        self.abandon_work(stack, Failure::Failed);
        self.exit = None;
        self.me.agenda.push_back(AgendaItem::RestartFresh);
        self.me.cold.has_failed_to_start = true;
        if self.me.cold.has_restarted_fresh {
            self.quarantine("it failed to start");
        } else {
            self.note_cause_of_quarantine("it failed to start");
            // The process ends after this tick, so the log's advice on a quarantine would be wrong.
            self.me.unsettle().supervision.quarantined = true;
            self.round.effects.output.push((self.me.id, Output::DirectorFailed));
        }
    }
}
