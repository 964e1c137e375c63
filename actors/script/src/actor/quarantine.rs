//! Quarantine from outside, with which a recovery gets past a tick that kills the process.

use greenroom_kernel::{Failure, Letter, Purpose};

use super::ScriptActor;
use crate::turn::{QuarantineCause, Round, Turn};

impl ScriptActor {
    /// Quarantines the actor so that its next turn runs no code at all: not an operator's, a reload's or the hook
    /// `stop`.
    pub fn freeze(&mut self, round: &mut Round<'_>) {
        let cold = self.me.unsettle();
        (cold.outdated, cold.stop_by) = (false, None);
        let is_operators = |letter: &mut Letter| !matches!(letter.purpose, Purpose::Withdraw { .. });
        cold.urgent.extract_if(.., is_operators).for_each(|letter| round.refuse(letter, Failure::Quarantined));
        self.mailbox.remove(|letter| letter.purpose == Purpose::Stop);
        Turn::new(&mut self.me, &mut self.mailbox, round)
            .quarantine("its turn killed the process, so the recovery left it out");
    }

    /// Changes nothing else, so that a quarantine can be lifted for just as long as mail is delivered.
    pub fn set_quarantined(&mut self, is_quarantined: bool) {
        self.me.unsettle().supervision.quarantined = is_quarantined;
    }

    /// `None` outside a quarantine, and in one that a release before format 3 began.
    pub fn quarantine_cause(&self) -> Option<&QuarantineCause> {
        self.me.cold.supervision.cause.as_deref().filter(|_| self.is_quarantined())
    }

    pub fn is_quarantined(&self) -> bool {
        self.me.is_quarantined()
    }
}
