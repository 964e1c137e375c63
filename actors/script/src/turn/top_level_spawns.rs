//! The actors that a file's top level has spawned. When the file runs again, the same spawns return the same actors.
//!
//! The record is kept in the Lua heap, so it counts as the actor's memory, and a failed reload rolls it back.

use greenroom_kernel::{ActorId, KindId, Name};
use greenroom_lua::{Slot, Stack};

use super::Turn;

/// A field of the library's `kept` table: for each file, kind and name, the ids in the order of their spawns.
const IDS: &str = "spawned";
/// Under the same keys: how many such spawns there have been since the last reload.
const COUNTS: &str = "spawn_counts";

/// One call of `actor.spawn` by a top level: the `number`th with its file, kind and name.
pub(crate) struct TopLevelSpawn {
    key: Vec<u8>,
    number: i64,
}

/// Pushes the table that is the field `name` of the table at the top, and creates it if it is missing.
fn push_subtable(stack: &mut Stack<'_>, name: &[u8]) {
    let parent = stack.top();
    stack.push_field(parent, name);
    if stack.get(parent + 1) != Slot::Table {
        stack.pop(1);
        stack.push_table(0, 0);
        stack.push_copy(parent + 1);
        stack.set_field(parent, name);
    }
}

/// Call this before a reload runs the files again.
pub(super) fn restart_counting(stack: &mut Stack<'_>) {
    stack.push_kept(false);
    stack.push_nil();
    stack.set_field(stack.top() - 1, COUNTS);
    stack.pop(1);
}

impl TopLevelSpawn {
    /// Pushes three tables, of which the last is the list of ids.
    fn push_ids(&self, stack: &mut Stack<'_>) {
        stack.push_kept(true);
        push_subtable(stack, IDS.as_bytes());
        push_subtable(stack, &self.key);
    }

    /// The actor that this spawn made when the file last ran.
    pub fn earlier_actor(&self, stack: &mut Stack<'_>) -> Option<ActorId> {
        self.push_ids(stack);
        stack.push_item(stack.top(), self.number);
        let id = if let Slot::Integer(id) = stack.get(stack.top()) { Some(ActorId(id as u64)) } else { None };
        stack.pop(4);
        id
    }

    pub fn record(&self, stack: &mut Stack<'_>, id: ActorId) {
        self.push_ids(stack);
        stack.push_integer(id.0 as i64);
        stack.set_item(stack.top() - 1, self.number);
        stack.pop(3);
    }
}

impl Turn<'_, '_> {
    /// Counts a spawn, if a file's top level makes it.
    pub(crate) fn top_level_spawn(
        &self,
        stack: &mut Stack<'_>,
        kind: KindId,
        name: Option<&Name>,
    ) -> Option<TopLevelSpawn> {
        let (file, kind) = (self.running_file()?, self.round.program.kind_name(kind));
        let key = [file, kind.as_bytes(), name.map_or(&[][..], Name::as_bytes)].join(&b':');
        stack.charge(20);
        stack.push_kept(true);
        push_subtable(stack, COUNTS.as_bytes());
        let counts = stack.top();
        stack.push_field(counts, &key);
        let number = if let Slot::Integer(count) = stack.get(counts + 1) { count.saturating_add(1) } else { 1 };
        stack.push_integer(number);
        stack.set_field(counts, &key);
        stack.pop(3);
        Some(TopLevelSpawn { key, number })
    }
}
