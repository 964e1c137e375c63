//! A paused world. Its time stands still, and what comes in is taken as if the last tick had not quite ended.

use greenroom_kernel::Tick;
use greenroom_script::{News, Pass};

use super::{Action, Conductor, Input};
use crate::hosting::Crashed;
use crate::keys::Key;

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

    /// Gives the inputs that enter now, of those that someone still waits for. A step has a tick to itself, so the
    /// controls after it are put off. So is one that shares its key with an earlier input, whose fate decides its own.
    pub(super) fn choose_inputs(&mut self, arrived: Vec<Input>) -> Vec<Input> {
        let (mut chosen, mut is_putting_off) = (Vec::<Input>::with_capacity(arrived.len()), false);
        for input in std::mem::take(&mut self.later_controls).into_iter().chain(arrived) {
            if matches!(input.action, Action::Pause | Action::Resume | Action::Step) {
                let shares = |key: &Key| chosen.iter().flat_map(|other| &other.key).any(|other| other.name == key.name);
                is_putting_off =
                    is_putting_off || input.key.as_ref().filter(|_| self.is_new(&input)).is_some_and(shares);
                if is_putting_off {
                    self.later_controls.push(input);
                    continue;
                }
            }
            if !input.is_asked() || self.shared.requests.admit(input.ticket) {
                is_putting_off |= matches!(input.action, Action::Step) && self.is_new(&input);
                chosen.push(input);
            }
        }
        chosen
    }

    /// One whose key is known is a repeat or is refused, and takes no effect.
    fn is_new(&self, input: &Input) -> bool {
        input.key.as_ref().is_none_or(|key| !self.keys.knows(key))
    }

    /// Whether these inputs leave the world's time where it is. A replay has the same keys, and so the same answer.
    pub(super) fn stays_paused(&self, inputs: &[Input]) -> bool {
        let runs_a_tick = |input: &Input| matches!(input.action, Action::Resume | Action::Step) && self.is_new(input);
        self.state.is_paused && !inputs.iter().any(runs_a_tick)
    }

    /// As the world outside counts them.
    pub(super) fn ticks_run(&self) -> Tick {
        self.state.tick.after(self.is_in_pause.into())
    }

    pub(super) async fn take_in_pause(&mut self, inputs: Vec<Input>) -> Result<(), Crashed> {
        let next = self.state.tick;
        (self.state.tick, self.is_in_pause) = (Tick(next.0.saturating_sub(1)), true);
        self.announce_round();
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
