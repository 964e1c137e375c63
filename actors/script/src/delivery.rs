//! Letters on their way in and out: what arrives before a turn, and what is sent back when one cannot be delivered.

use std::collections::BTreeMap;

use greenroom_kernel::{ActorId, Answer, Failure, Flavour, Letter, Name, Payload, Purpose, Target, Ticket, Token};

use crate::tasks::{Caller, State, Wait};
use crate::{DeadLetter, DirectoryOrder, Output, Round, ScriptActor};

impl ScriptActor {
    /// Takes a letter, or refuses it to its sender. A [turn](Self::turn) must follow in the same round.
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

    /// The same for a copy of each event. Once one is refused so are the rest, at no cost for each.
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
            Purpose::Withdraw { .. } | Purpose::Eval { .. } | Purpose::Revive { .. } => {
                self.me.unsettle().urgent.push(letter)
            }
            // Contacts go on whether or not it reads, so unlike other notices they have no bound of their own.
            Purpose::Notice
                if letter.name.as_bytes() == b"collision"
                    && (self.mailbox.len() >= round.program.rules.limits.mailbox_messages
                        || self.mailbox.bytes() >= round.scratch.allowance.unread_max) =>
            {
                round.count_dead_letter(
                    letter.to,
                    ActorId::OUTSIDE,
                    Target::Id(letter.to),
                    letter.name,
                    Failure::MailboxFull,
                );
            }
            Purpose::Notice => self.mailbox.push(letter),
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
            // Its own timer is still to come if it is paused or frozen.
            (Wait::Call { deadline, begun, .. }, _) if *deadline <= round.tick => {
                return *begun |= answer == Answer::Done;
            }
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
            // Replies pass a full mailbox, so it is the actor's memory that they must fit in.
            (Wait::Call { .. }, Answer::Done) if self.me.answered_bytes > round.unread_max() => {
                round.scratch.failure(Failure::Failed, &Payload::of(&"not enough memory for the reply".into()))
            }
            (Wait::Call { .. } | Wait::Subsystem, Answer::Done) => payload,
            (Wait::Walk { .. }, Answer::Done) => round.scratch.values(&[Token::Boolean(true)]),
            (Wait::Call { .. } | Wait::Walk { .. } | Wait::Subsystem, Answer::Failed(failure)) => {
                round.scratch.failure(failure, &payload)
            }
            _ => return,
        };
        task.state = State::Ready;
        self.me.answered_bytes += task.results.as_bytes().len();
        self.me.answered.push_back(task.id);
        self.me.tasks.timers.remove(ticket);
        self.me.walk.take_if(|walk| *walk == ticket);
    }
}

impl Round<'_> {
    /// For replies and for notices, which pass a full mailbox.
    #[inline(always)]
    pub(crate) fn unread_max(&self) -> usize {
        self.program.rules.limits.actor_memory.min(self.scratch.allowance.unread_max)
    }

    #[inline(always)]
    pub(crate) fn answer(&mut self, from: ActorId, to: ActorId, ticket: Ticket, answer: Answer, payload: Payload) {
        self.effects.post(Letter { payload, ..Letter::new(from, to, Purpose::Answer { ticket, answer }, self.tick) });
    }

    /// Ends a call. The caller's hold ends in the same round, so that it cannot be taken for part of a deadlock.
    #[inline(always)]
    pub(crate) fn reply(&mut self, from: ActorId, caller: Caller, answer: Answer, payload: Payload) {
        self.answer(from, caller.actor, caller.ticket, answer, payload);
        if caller.holds {
            self.effects
                .directory
                .push((from, DirectoryOrder::Release { caller: caller.actor, ticket: caller.ticket }));
        }
    }

    /// Tells the sender that a letter will reach no handler. This is done in the addressee's name.
    #[cold]
    pub fn refuse(&mut self, letter: Letter, reason: Failure) {
        let (author, mut to) = (letter.to, Target::Id(letter.to));
        let (failed, nothing) = (Answer::Failed(reason), Payload::default());
        match &letter.purpose {
            Purpose::Message { alias, .. } => {
                to = alias.as_ref().map_or(to, |name| Target::Name(Name::clone(name)));
                self.return_to_sender(author, &to, &letter, reason);
            }
            &Purpose::Request { ticket } => self.answer(author, letter.from, ticket, failed, nothing),
            &Purpose::Call { ticket, holds, .. } => {
                self.reply(
                    author,
                    Caller { actor: letter.from, ticket, holds, knows_it_began: false },
                    failed,
                    nothing,
                );
            }
            &Purpose::Event { ticket: Some(ticket), .. } => {
                self.answer(author, letter.from, ticket, Answer::Heard { ran: false }, nothing);
            }
            Purpose::Event { .. } => {}
            &Purpose::Eval { ticket } | &Purpose::Revive { ticket } => {
                return self.answer(author, letter.from, ticket, failed, nothing);
            }
            Purpose::Notice | Purpose::Stop | Purpose::Answer { .. } | Purpose::Withdraw { .. } => return,
        }
        self.count_dead_letter(author, letter.from, to, letter.name, reason);
    }

    pub(crate) fn return_to_sender(&mut self, author: ActorId, to: &Target, letter: &Letter, reason: Failure) {
        if !matches!(letter.purpose, Purpose::Message { returns: true, .. }) {
            return;
        }
        let has_payload = !letter.payload.as_bytes().is_empty();
        let to = match to {
            Target::Id(id) => Token::Integer(id.0 as i64),
            Target::Name(name) => Token::String(name.as_bytes()),
        };
        let writer = &mut self.scratch.writer;
        writer.clear();
        writer.token(Token::Table { flavour: Flavour::Plain, list: 0, fields: 3 + usize::from(has_payload) });
        let (name, reason) = (Token::String(letter.name.as_bytes()), Token::String(reason.code().as_bytes()));
        for (key, value) in [("to", to), ("name", name), ("reason", reason)] {
            writer.token(Token::String(key.as_bytes()));
            writer.token(value);
        }
        if has_payload {
            writer.token(Token::String(b"payload"));
            writer.payload(&letter.payload);
        }
        let payload = writer.finish();
        self.notify(author, letter.from, "undelivered", payload);
    }

    pub(crate) fn notify(&mut self, author: ActorId, to: ActorId, name: &str, payload: Payload) {
        let stamp = self.tallies.stamp();
        self.effects.post(Letter {
            name: name.into(),
            payload,
            stamp,
            ..Letter::new(author, to, Purpose::Notice, self.tick)
        });
    }

    pub(crate) fn count_dead_letter(
        &mut self,
        author: ActorId,
        from: ActorId,
        to: Target,
        name: Name,
        reason: Failure,
    ) {
        let last = match self.effects.output.last() {
            Some((last_author, Output::DeadLetter(last))) if (*last_author, last.reason) == (author, reason) => {
                Some((last.from, &last.to, &last.name) == (from, &to, &name))
            }
            _ => None,
        };
        // With no memory for another report, it is counted in the last, although that names another letter.
        let joins_last = last.is_some_and(|is_alike| is_alike || !self.admit_refusal());
        match self.effects.output.last_mut() {
            Some((_, Output::DeadLetter(last))) if joins_last => last.count += 1,
            _ => {
                let dead = DeadLetter { from, to, name, reason, count: 1 };
                self.effects.output.push((author, Output::DeadLetter(Box::new(dead))));
            }
        }
    }
}
