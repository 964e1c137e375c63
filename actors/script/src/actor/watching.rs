//! Where the shard lets watchers in: before an actor's mail, after it, and after its turn.

use super::ScriptActor;
use crate::turn::{Audience, Round, Watch};

impl ScriptActor {
    /// [`Self::end_watch`] must follow in the same visit.
    pub fn begin_watch(&self, audience: &Audience, round: &mut Round<'_>) {
        round.scratch.watch = Watch::begin(audience, &self.me, self.mailbox.len(), round);
    }

    pub fn watch_mail(&self, round: &mut Round<'_>) {
        if let Some(mut watch) = round.scratch.watch.take() {
            watch.tell_mail(&self.me, &self.mailbox, round);
            round.scratch.watch = Some(watch);
        }
    }

    pub fn end_watch(&self, is_alive: bool, round: &mut Round<'_>) {
        if let Some(mut watch) = round.scratch.watch.take() {
            watch.end(&self.me, is_alive, round);
        }
    }
}
