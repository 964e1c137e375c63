//! Taking the letters that arrive before a turn.

use std::collections::BTreeMap;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Payload, Purpose, Target, Ticket, Token};

use super::ScriptActor;
use crate::messaging::{Output, Withdrawal};
use crate::task::{State, Wait};
use crate::turn::Round;

/// A subsystem's reply of this size is always taken: it is no larger than the task that waits for it.
const SMALL_REPLY_BYTES: usize = 1024;

impl ScriptActor {
    /// Accepts a letter, or returns a refusal to its sender. A [turn](Self::turn) must follow in the same round.
    #[inline(always)]
    pub fn deliver(&mut self, letter: Letter, round: &mut Round<'_>) {
        match letter.purpose {
            Purpose::Answer { ticket, answer } => self.take_answer(ticket, answer, letter.payload, round),
            Purpose::Message { .. } | Purpose::Call { .. } | Purpose::Event { .. }
                if !self.me.is_quarantined() && self.has_room_for(&letter, round) =>
            {
                self.mailbox.push(letter);
            }
            _ => self.deliver_unusual(letter, round),
        }
    }

    /// Delivers a copy of each event. Once one copy is refused, so are the rest, at no further cost.
    #[inline]
    pub fn deliver_copies(&mut self, events: &[Letter], round: &mut Round<'_>) {
        if events.len() > 1 {
            let places = round.program.rules.limits.mailbox_messages.saturating_sub(self.mailbox.len());
            let affordable = round.scratch.allowance.room_for_copies() / (2 * Letter::OVERHEAD_BYTES);
            self.mailbox.reserve(events.len().min(places).min(affordable));
        }
        for (index, event) in events.iter().enumerate() {
            let copy = Letter { to: self.me.id, ..event.clone() };
            if self.me.is_quarantined()
                || !self.has_room_for(event, round)
                || !round.admit_copy(event.size() + Letter::OVERHEAD_BYTES)
            {
                return self.refuse_copies(copy, events.len() - index - 1, round);
            }
            self.mailbox.push(copy);
        }
    }

    /// Only queued events come in runs, and nobody waits to hear of those, so counting the `rest` is enough.
    #[cold]
    fn refuse_copies(&mut self, first: Letter, rest: usize, round: &mut Round<'_>) {
        self.deliver_unusual(first, round);
        if let Some((_, Output::DeadLetter(last))) = round.effects.output.last_mut() {
            last.count += rest as u64;
        }
    }

    #[inline(always)]
    fn has_room_for(&self, letter: &Letter, round: &Round<'_>) -> bool {
        self.mailbox.admits(letter, &round.program.rules.limits, round.scratch.allowance.unread_max)
    }

    #[cold]
    fn deliver_unusual(&mut self, mut letter: Letter, round: &mut Round<'_>) {
        match letter.purpose {
            _ if letter.purpose.is_urgent() => self.me.unsettle().urgent.push(letter),
            Purpose::RefusableNotice if self.me.is_quarantined() || !self.has_room_for(&letter, round) => {
                let (me, name) = (letter.to, letter.name.clone());
                if !self.me.is_quarantined() {
                    round.count_dead_letter(me, ActorId::OUTSIDE, Target::Id(me), name, Failure::MailboxFull);
                }
                round.effects.commands.push(me, Withdrawal::Notice(Box::new(letter)));
            }
            Purpose::Notice | Purpose::RefusableNotice => self.mailbox.push(letter),
            Purpose::Stop => {
                self.me.unsettle().stop_by.get_or_insert(round.tick.after(round.program.rules.busy_ticks()));
                self.mailbox.push(letter);
            }
            _ if self.me.is_quarantined() => round.refuse(letter, Failure::Quarantined),
            Purpose::Request { ticket } if self.has_room_for(&letter, round) => {
                round.answer(letter.to, letter.from, ticket, Answer::Done, Payload::default());
                letter.purpose = Purpose::Message { alias: None, returns: false };
                self.mailbox.push(letter);
            }
            _ => {
                if !std::mem::replace(&mut self.me.unsettle().overloaded, true) {
                    self.name_the_flooder(letter.from, round);
                }
                if self.mailbox.admits(&letter, &round.program.rules.limits, usize::MAX) {
                    round.report_sender(&letter);
                }
                round.refuse(letter, Failure::MailboxFull);
            }
        }
    }

    fn name_the_flooder(&self, refused: ActorId, round: &mut Round<'_>) {
        let mut counts = BTreeMap::new();
        self.mailbox.iter().for_each(|letter| *counts.entry(letter.from).or_insert(0) += 1);
        let (sender, letters) = counts.into_iter().max_by_key(|(_, letters)| *letters).unwrap_or((refused, 0));
        round.effects.output.push((self.me.id, Output::Overload { who: self.me.who(), sender, letters }));
    }

    #[inline]
    fn take_answer(&mut self, ticket: Ticket, answer: Answer, payload: Payload, round: &mut Round<'_>) {
        let Some(task) = self.me.tasks.waiting(ticket) else { return };
        let State::Waiting(wait) = &mut task.state else { return };
        task.results = match (wait, answer) {
            (Wait::Call { begun, .. }, Answer::Begun) => return *begun = true,
            // The call's own timeout may not have fired yet, if the actor is paused or quarantined.
            (Wait::Call { deadline, begun, .. }, _) if *deadline <= round.tick => {
                return *begun |= answer == Answer::Done;
            }
            (Wait::Trigger { .. }, Answer::Failed(_)) => payload,
            (Wait::Trigger { audience, heard, ran }, _) => {
                match answer {
                    Answer::Audience(count) => *audience = Some(count),
                    _ => (*heard, *ran) = (heard.saturating_add(1), *ran || answer == Answer::Heard { ran: true }),
                }
                if *audience != Some(*heard) {
                    return;
                }
                round.scratch.values(&[Token::Boolean(*ran)])
            }
            // Replies bypass the mailbox's limits, so they must fit in the actor's memory instead.
            (Wait::Call { .. }, Answer::Done) if self.me.answered_bytes > round.unread_max() => {
                round.scratch.failure(Failure::Failed, &Payload::of(&"not enough memory for the reply".into()))
            }
            (Wait::Request(_), Answer::Done)
                if payload.size() > SMALL_REPLY_BYTES && self.me.answered_bytes > round.unread_max() =>
            {
                round.scratch.failure(Failure::TooLarge, &Payload::of(&"not enough memory for the reply".into()))
            }
            (Wait::Call { .. } | Wait::Subsystem | Wait::Request(_), Answer::Done) => payload,
            (Wait::Walk { .. }, Answer::Done) => round.scratch.values(&[Token::Boolean(true)]),
            (Wait::Call { .. } | Wait::Walk { .. } | Wait::Subsystem | Wait::Request(_), Answer::Failed(failure)) => {
                round.scratch.failure(failure, &payload)
            }
            _ => return,
        };
        task.state = State::Ready;
        self.me.answered_bytes += task.results.size();
        self.me.answered.push_back(task.id);
        self.me.tasks.timers.remove(ticket);
        self.me.walk.take_if(|walk| *walk == ticket);
    }
}
