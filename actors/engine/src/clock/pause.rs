//! A paused world. Its time stands still, and what comes in is taken as if the last tick had not quite ended.

use greenroom_kernel::Tick;
use greenroom_script::{News, Pass};

use super::{Action, Conductor, Input};
use crate::hosting::Crashed;

impl Conductor {
    pub(super) fn set_paused(&mut self, is_paused: bool) {
        if std::mem::replace(&mut self.state.is_paused, is_paused) != is_paused {
            self.news.push(if is_paused { News::Paused } else { News::Resumed });
        }
    }

    /// A pause lasts no longer than the process that was told to make it.
    pub fn end_earlier_pause(&mut self) {
        self.hold(self.state.is_paused.then_some(Action::Resume));
    }

    /// Whether these inputs leave the world's time where it is.
    pub(super) fn stays_paused(&self, inputs: &[Input]) -> bool {
        self.state.is_paused && !inputs.iter().any(|input| matches!(input.action, Action::Resume | Action::Step))
    }

    pub(super) async fn take_in_pause(&mut self, inputs: Vec<Input>) -> Result<(), Crashed> {
        let next = self.state.tick;
        (self.state.tick, self.is_in_pause) = (Tick(next.0.saturating_sub(1)), true);
        let mut waiting = self.admit(inputs).await?;
        self.round(Pass::Attend).await?;
        self.answer_after_first_round(&mut waiting);
        self.settle().await?;
        self.close_borders().await?;
        (self.state.tick, self.is_in_pause) = (next, false);
        self.let_out();
        self.answer_at_end(waiting);
        Ok(())
    }
}
