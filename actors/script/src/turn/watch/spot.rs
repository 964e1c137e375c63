//! What a watcher can do while a turn is held at a line or an error.

use std::collections::BTreeSet;

use greenroom_lua::Probe;

use super::capture::printed;
use super::{Capture, Edit, Position, Watch};
use crate::messaging::Output;
use crate::task::TaskId;
use crate::turn::{Pass, Turn};

/// A position, with what stepping needs to know of it.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub position: Position,
    /// `None` in a `<close>` variable or a metamethod that the engine runs.
    pub task: Option<TaskId>,
    /// How many frames of users' code the task has.
    pub depth: usize,
    tickets: u64,
}

impl Site {
    /// Whether the task of the same actor had yet to be created here.
    pub fn precedes(&self, task: TaskId) -> bool {
        self.tickets < task.serial()
    }
}

pub struct Spot<'s, 't, 'r, 'p> {
    pub(super) turn: &'s mut Turn<'t, 'r>,
    pub(super) probe: &'s mut Probe<'p>,
    pub(super) watch: &'s mut Watch,
    pub(super) task: Option<TaskId>,
}

impl Spot<'_, '_, '_, '_> {
    pub fn position(&self) -> Position {
        self.watch.position
    }

    pub fn task(&self) -> Option<TaskId> {
        self.task
    }

    pub fn has_task(&self, task: TaskId) -> bool {
        self.turn.me.tasks.get(task).is_some()
    }

    /// The file whose line is about to begin, and the id of that version of the file, or 0 if `load` compiled it.
    pub fn file(&self) -> (&[u8], u64) {
        self.probe.file().unwrap_or_default()
    }

    pub fn line(&self) -> u32 {
        self.probe.line()
    }

    /// The lines that have code in that version of the file.
    pub fn code_lines(&self) -> BTreeSet<u32> {
        self.probe.code_lines()
    }

    pub fn site(&self) -> Site {
        let (task, tickets) = (self.task, self.turn.me.tasks.tickets());
        Site { position: self.position(), task, depth: self.probe.depth(), tickets }
    }

    /// Waits until the actors with lower ids have had their turns in this round, on all threads. Watchers that call
    /// this see things in the order of their positions, and one at a time.
    pub fn wait_for_earlier_actors(&self) {
        self.turn.round.sequencer.wait_for_all_before(self.turn.me.id);
    }

    pub fn capture(&self) -> Capture {
        Capture::of(self)
    }

    /// Runs statements in the actor itself, in the frame at `level`, and has them journalled. They count as made even
    /// if they fail half way. Returns what they have printed.
    pub fn edit(&mut self, level: usize, code: &str) -> Result<Vec<u8>, String> {
        if self.line() == 0 {
            return Err("nothing can be changed at an error; step to a line first".into());
        } else if self.turn.round.pass != Pass::Run {
            return Err("nothing can be changed at a stop while an operator has paused the world".into());
        }
        let edit = Edit { position: self.position(), level, code: code.into() };
        let turn = &mut *self.turn;
        turn.round.effects.output.push((turn.me.id, Output::Edited(Box::new(edit))));
        let (current, was_out_of_turn) = (turn.current.take(), std::mem::replace(&mut turn.is_out_of_turn, true));
        let outcome = self.probe.execute(level, code, turn.me.object.map(|object| object.this), turn);
        (turn.current, turn.is_out_of_turn) = (current, was_out_of_turn);
        let output = &turn.round.effects.output;
        outcome.map(|()| printed(&output[std::mem::replace(&mut self.watch.marks.prints, output.len())..]))
    }

    /// In a replay: makes the edits that were made here. One that failed then fails again.
    pub(super) fn repeat_edits(&mut self) {
        while self.watch.edits.first().is_some_and(|edit| edit.position == self.watch.position) {
            let Edit { level, code, .. } = self.watch.edits.remove(0);
            drop(self.edit(level, &code));
        }
    }
}
