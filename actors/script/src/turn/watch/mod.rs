//! Watching turns, for a debugger, a timeline or coverage. A [`Watcher`] is no part of the world: it is never saved,
//! and nothing that it does can be noticed by a script, except an [`Edit`].

mod capture;
mod coverage;
mod spot;
mod story;

use std::sync::Arc;

use greenroom_kernel::Target;
use greenroom_lua::{Probe, Stack, set_hook};

pub use self::capture::{Capture, Outcome};
pub use self::coverage::{Coverage, code_lines};
pub use self::spot::{Site, Spot};
use self::story::Marks;
pub use self::story::{Happening, Topic, describe_actor};
use super::{ActorState, HostApi, Round, Turn};
use crate::messaging::{ActorLabel, Edit, Position};
use crate::program::{Program, is_library};
use crate::task::TaskId;

/// The folder in which `greenroom test` puts its own Lua.
const SPEC_RUNNER: &[u8] = b"lib/_spec/";
/// The files that users did not write, and that catch an error for good. The others catch errors to raise them again.
const CATCHING_FILES: [&[u8]; 3] = [b"greenroom/llm.lua", b"lib/_spec/assert.lua", b"lib/_spec/services.lua"];

/// Whether a user wrote the file. Watchers see no line and no frame of any other.
pub(crate) fn is_users(file: &[u8]) -> bool {
    !is_library(file) && !file.starts_with(SPEC_RUNNER)
}

pub trait Watcher: Send + Sync {
    /// The actor is about to get its mail and its turn. `None` leaves the turn unwatched.
    fn begin_turn(self: Arc<Self>, who: &ActorLabel, position: Position) -> Option<Box<dyn TurnWatcher>>;

    /// Whether it may hold up a tick. Real time then cuts no tick short, so that a stop changes nothing.
    fn may_stop(&self) -> bool {
        false
    }

    /// `ticks` have run. It is also called over and over while the world is paused.
    fn between_ticks(&self, _ticks: u64) {}
}

/// Watches one turn of one actor.
pub trait TurnWatcher: Send {
    /// Whether it needs [`Self::line`] and [`Self::error`], which make Lua several times slower.
    fn wants_lines(&self) -> bool {
        false
    }

    /// Whether it needs [`Self::happening`].
    fn wants_story(&self) -> bool {
        false
    }

    fn line(&mut self, _: &mut Spot<'_, '_, '_, '_>) {}

    /// An error has been raised, and the frames that led to it are still there.
    fn error(&mut self, _: &mut Spot<'_, '_, '_, '_>, _message: &str, _is_caught: bool) {}

    fn happening(&mut self, _: &Happening) {}

    /// The actor has printed this since the position.
    fn printed(&mut self, _text: &[u8], _: Position) {}

    /// `has_task` says whether a task is still there. The position is the turn's last.
    fn end_turn(&mut self, _has_task: &dyn Fn(TaskId) -> bool, _: Position) {}
}

impl ActorLabel {
    pub fn is(&self, target: &Target) -> bool {
        match target {
            Target::Id(id) => self.id == *id,
            Target::Name(name) => self.name.as_deref() == Some(name),
        }
    }
}

/// Who watches a round.
#[derive(Clone)]
pub struct Audience {
    pub watchers: Vec<Arc<dyn Watcher>>,
    /// In a replay: the edits that were made in this round.
    pub edits: Vec<Edit>,
    /// The round's number in its tick.
    pub round: u32,
    pub api: &'static HostApi,
    pub program: Arc<Program>,
}

/// The turn that is being watched.
pub(crate) struct Watch {
    watchers: Vec<Box<dyn TurnWatcher>>,
    edits: Vec<Edit>,
    /// Of the latest line or error.
    position: Position,
    api: &'static HostApi,
    program: Arc<Program>,
    wants_lines: bool,
    wants_story: bool,
    /// Whether the error that was last shown is caught, unless a line has begun since. Raising it again is not shown.
    unwinding: Option<bool>,
    marks: Marks,
}

impl Watch {
    pub fn begin(audience: &Audience, me: &ActorState, waiting_mail: usize, round: &Round<'_>) -> Option<Box<Self>> {
        let (who, position) =
            (me.who(), Position { tick: round.tick.0, round: audience.round, actor: me.id, index: 0 });
        let watchers: Vec<_> =
            audience.watchers.iter().filter_map(|watcher| watcher.clone().begin_turn(&who, position)).collect();
        let edits: Vec<_> = audience.edits.iter().filter(|edit| edit.position.actor == me.id).cloned().collect();
        if watchers.is_empty() && edits.is_empty() {
            return None;
        }
        let wants_lines = !edits.is_empty() || watchers.iter().any(|watcher| watcher.wants_lines());
        set_hook(wants_lines);
        Some(Box::new(Self {
            wants_story: watchers.iter().any(|watcher| watcher.wants_story()),
            marks: Marks::of(round.effects, waiting_mail),
            api: audience.api,
            program: audience.program.clone(),
            unwinding: None,
            watchers,
            edits,
            position,
            wants_lines,
        }))
    }

    pub fn end(&mut self, me: &ActorState, is_alive: bool, round: &Round<'_>) {
        set_hook(false);
        self.catch_up(round);
        let has_task = |task| is_alive && me.tasks.get(task).is_some();
        self.watchers.iter_mut().for_each(|watcher| watcher.end_turn(&has_task, self.position));
    }
}

impl Turn<'_, '_> {
    /// Gives `show` the next position of the turn. Whatever runs meanwhile is not watched.
    fn show_to_watchers(
        &mut self,
        probe: &mut Probe<'_>,
        task: Option<TaskId>,
        show: impl FnOnce(&mut [Box<dyn TurnWatcher>], &mut Spot<'_, '_, '_, '_>),
    ) {
        let Some(mut watch) = self.round.scratch.watch.take() else { return };
        watch.catch_up(self.round);
        watch.position.index += 1;
        let mut watchers = std::mem::take(&mut watch.watchers);
        show(&mut watchers, &mut Spot { turn: self, probe, watch: &mut watch, task });
        watch.watchers = watchers;
        self.round.scratch.watch = Some(watch);
    }

    fn focus(&self, probe: &mut Probe<'_>) {
        probe.focus(self.current.and_then(|id| self.me.tasks.get(id)).map(|task| task.thread), is_users);
    }

    pub(super) fn watch_line(&mut self, probe: &mut Probe<'_>) {
        if !probe.file().is_some_and(|(file, _)| is_users(file)) {
            return;
        }
        self.focus(probe);
        self.show_to_watchers(probe, self.current, |watchers, spot| {
            spot.watch.unwinding = None;
            watchers.iter_mut().for_each(|watcher| watcher.line(spot));
            spot.repeat_edits();
        });
    }

    pub(super) fn watch_error(&mut self, probe: &mut Probe<'_>, message: &str) {
        self.focus(probe);
        let is_caught = probe.is_caught_by(|file| is_users(file) || CATCHING_FILES.contains(&file));
        // `assert(pcall(f))` raises an error that is not caught, right after one that was.
        let is_new = |watch: &Watch| watch.unwinding.is_none_or(|was_caught| was_caught && !is_caught);
        if !self.round.scratch.watch.as_deref().is_some_and(is_new) || probe.depth() == 0 {
            return;
        }
        self.show_to_watchers(probe, self.current, |watchers, spot| {
            spot.watch.unwinding = Some(is_caught);
            watchers.iter_mut().for_each(|watcher| watcher.error(spot, message, is_caught));
        });
    }

    /// A task that has paused is about to be ended, with no error raised in it.
    pub(super) fn watch_overrun(&mut self, stack: &mut Stack<'_>, id: TaskId, why: &str) {
        let is_watched = self.round.scratch.watch.as_ref().is_some_and(|watch| watch.wants_lines);
        let Some(task) = self.me.tasks.get(id).filter(|_| is_watched) else { return };
        // No Lua code is running, so the hook can be switched.
        set_hook(false);
        self.show_to_watchers(&mut stack.probe(task.thread, is_users), Some(id), |watchers, spot| {
            watchers.iter_mut().for_each(|watcher| watcher.error(spot, why, false));
        });
        set_hook(true);
    }
}
