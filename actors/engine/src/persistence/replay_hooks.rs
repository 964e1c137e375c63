//! Hooks that run around each turn during a recovery or a replay, and while anyone watches the world.
//!
//! A rehearsal reports each turn before it begins, so that a crash shows which actors were running. A [`Freeze`] then
//! keeps those actors from running at that point again. In ticks that an earlier release ran, actors get more memory.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Tick};
use greenroom_script::{Audience, Round, ScriptActor};
use greenroom_world::Ground;
use serde::{Deserialize, Serialize};

/// A round in a world's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RoundId {
    pub tick: u64,
    /// From 0 in each tick.
    pub number: u32,
}

impl RoundId {
    /// The number of the first round that runs while the world is paused. Such rounds belong to the previous tick.
    pub const FIRST_IN_PAUSE: u32 = 1 << 31;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Suspect {
    Actor(ActorId),
    Kind(String),
}

/// Each suspect that would have a turn in this round, or later in the same tick, is quarantined instead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Freeze {
    pub from: RoundId,
    pub suspect: Suspect,
}

/// What a rehearsal reports.
#[derive(Debug, Serialize, Deserialize)]
pub enum Progress {
    Round(RoundId),
    /// The actor, of that kind, is about to get its mail and its turn.
    TurnBegan(ActorId, String),
    /// The turn has ended, and added about this many bytes to the actor's heap, its mailbox and the mail in flight.
    TurnEnded(ActorId, isize),
}

#[derive(Clone)]
pub struct Observer {
    /// Turns are reported from this tick on.
    pub turns_from: u64,
    pub report: Arc<dyn Fn(Progress) + Send + Sync>,
}

/// What applies while a history is run again.
#[derive(Default)]
pub(crate) struct ReplayHooks {
    /// Each freeze, with the end of the history in which it was found. Until that tick its suspects accept mail
    /// although they are quarantined, since the original run may have acknowledged that mail.
    pub freezes: Vec<(Freeze, Tick)>,
    pub observer: Option<Observer>,
    /// The first tick that no earlier release ran.
    pub own_from: Tick,
}

/// The part of an [`ReplayHooks`] that applies to one round.
#[derive(Clone)]
pub(crate) struct RoundHooks {
    /// Each suspect, and whether its freeze is in this tick.
    suspects: Vec<(Suspect, bool)>,
    observer: Option<Observer>,
    is_of_earlier_release: bool,
    audience: Option<Arc<Audience>>,
}

/// What [`RoundHooks`] remembers during one actor's turn.
pub(crate) struct Before {
    was_quarantined: bool,
    bytes: isize,
    /// The actor's own memory limit, set aside while a higher limit applies.
    own_memory_limit: Option<usize>,
}

impl ReplayHooks {
    pub fn announce(&self, round: RoundId) {
        self.observer.iter().for_each(|observer| (observer.report)(Progress::Round(round)));
    }

    pub fn of(&self, round: RoundId, audience: Option<Audience>) -> Option<RoundHooks> {
        let begun = self.freezes.iter().filter(|(freeze, end)| freeze.from <= round && round.tick < end.0);
        let suspects: Vec<_> =
            begun.map(|(freeze, _)| (freeze.suspect.clone(), freeze.from.tick == round.tick)).collect();
        let observer = self.observer.clone().filter(|observer| observer.turns_from <= round.tick);
        let is_of_earlier_release = round.tick < self.own_from.0;
        let applies = !suspects.is_empty() || observer.is_some() || is_of_earlier_release || audience.is_some();
        applies.then_some(RoundHooks { suspects, observer, is_of_earlier_release, audience: audience.map(Arc::new) })
    }
}

fn bytes_so_far(round: &Round<'_>) -> isize {
    *round.memory_change + round.scratch.in_flight as isize
}

impl RoundHooks {
    /// For each freeze that covers the actor, whether the freeze is in this tick.
    fn freezes_of(&self, actor: &ScriptActor, round: &Round<'_>) -> impl Iterator<Item = bool> {
        let covers = |suspect: &Suspect| match suspect {
            Suspect::Actor(id) => *id == actor.id(),
            Suspect::Kind(kind) => kind.as_bytes() == round.program.kind_name(actor.kind()).as_bytes(),
        };
        self.suspects.iter().filter(move |(suspect, _)| covers(suspect)).map(|(_, is_now)| *is_now)
    }

    #[cold]
    pub fn before_mail(&self, actor: &mut ScriptActor, round: &mut Round<'_>) -> Before {
        self.audience.iter().for_each(|audience| actor.begin_watch(audience, round));
        if let Some(observer) = &self.observer {
            let kind = String::from_utf8_lossy(round.program.kind_name(actor.kind()).as_bytes());
            (observer.report)(Progress::TurnBegan(actor.id(), kind.into()));
        }
        let was_quarantined = actor.is_quarantined() && self.freezes_of(actor, round).next().is_some();
        if was_quarantined {
            actor.set_quarantined(false);
        }
        Before { was_quarantined, bytes: bytes_so_far(round), own_memory_limit: None }
    }

    #[cold]
    pub fn after_mail(&self, before: &mut Before, actor: &mut ScriptActor, has_turn: bool, round: &mut Round<'_>) {
        if before.was_quarantined {
            actor.set_quarantined(true);
        }
        actor.watch_mail(round);
        if has_turn && self.freezes_of(actor, round).any(|is_now| is_now) {
            actor.freeze(round);
        }
        if !has_turn {
            self.after_turn(before, actor, true, round);
        } else if self.is_of_earlier_release {
            let object_bytes = round.views.get::<Ground>().description.bytes();
            before.own_memory_limit = Some(actor.begin_room_of_earlier_release(round, object_bytes));
        }
    }

    #[cold]
    pub fn after_turn(&self, before: &Before, actor: &mut ScriptActor, is_alive: bool, round: &mut Round<'_>) {
        actor.end_watch(is_alive, round);
        if let Some(own_limit) = before.own_memory_limit {
            actor.end_room_of_earlier_release(own_limit, is_alive, round);
        }
        if let Some(observer) = &self.observer {
            (observer.report)(Progress::TurnEnded(actor.id(), bytes_so_far(round) - before.bytes));
        }
    }
}
