//! Reading a letter: starting its handler or listeners.

use std::collections::BTreeMap;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Name, Payload, Purpose, Target, Ticket};
use greenroom_lua::Stack;

use super::Turn;
use super::state::AgendaItem;
use crate::messaging::{Exit, Listener, ListenerKind};
use crate::task::{Caller, Role, TaskId, Tasks};

/// Reading a letter costs its receiver a step for this many bytes.
pub const MAIL_BYTES_PER_STEP: usize = 16;

impl Turn<'_, '_> {
    /// Gives the task of its handler, if that is to run at once.
    #[inline(always)]
    pub(crate) fn read(&mut self, stack: &mut Stack<'_>, letter: Letter) -> Option<TaskId> {
        // A notice is the most expensive letter to make, and the actor that reads it is the one that caused it.
        let is_notice = matches!(letter.purpose, Purpose::Notice | Purpose::RefusableNotice);
        stack.charge(if is_notice { 40 } else { 4 } + letter.payload.size() / MAIL_BYTES_PER_STEP);
        if self.me.unsettled && self.give_to_receiver(&letter) {
            return None;
        }
        let (sender, caller) = match letter.purpose {
            Purpose::Message { .. } => (letter.from, None),
            Purpose::Call { deadline, .. } if deadline <= self.now() => {
                return self.refuse(letter, Failure::Timeout);
            }
            Purpose::Call { ticket, holds, .. } => {
                (letter.from, Some(Caller { actor: letter.from, ticket, holds, knows_it_began: false }))
            }
            // The commonest event is much like a message.
            Purpose::Event { ticket: None, .. } if self.me.listeners.has_only_handler(&letter.name) => {
                (letter.from, None)
            }
            Purpose::Event { ticket, seen_by_waiters } => {
                self.hear(stack, &letter, ticket, seen_by_waiters);
                return None;
            }
            Purpose::Stop => {
                self.exit = Some(Exit::Stopped);
                return None;
            }
            _ => (ActorId::OUTSIDE, None),
        };
        if self.me.tasks.count() > Tasks::MAX {
            return self.refuse(letter, Failure::MailboxFull);
        }
        if !self.push_handler(stack, &letter) {
            return self.refuse(letter, Failure::NoHandler);
        }
        self.push_arguments(stack, &letter, sender);
        self.round.tallies.count_message(self.me.kind, letter.stamp);
        Some(self.me.tasks.create(stack, 5, Role::Handler { name: letter.name, caller }).id)
    }

    #[inline(always)]
    fn refuse(&mut self, letter: Letter, reason: Failure) -> Option<TaskId> {
        self.round.refuse(letter, reason);
        None
    }

    /// Pushes `on_<name>` and `self`, if there is such a handler.
    #[inline(always)]
    fn push_handler(&mut self, stack: &mut Stack<'_>, letter: &Letter) -> bool {
        if let (Some((message, name)), Some(object)) = (&self.round.scratch.handler_name, &self.me.object)
            && *message == letter.name
            && stack.push_known_method(object.behaviour, name, object.this)
        {
            return true;
        }
        self.look_up_handler(stack, &letter.name)
    }

    #[inline(never)]
    fn look_up_handler(&mut self, stack: &mut Stack<'_>, message: &Name) -> bool {
        let mut buffer = std::mem::take(&mut self.round.scratch.method_name);
        buffer.clear();
        buffer.extend_from_slice(b"on_");
        buffer.extend_from_slice(message.as_bytes());
        self.round.scratch.handler_name = stack.known_name(&buffer).map(|name| (message.clone(), name));
        let found = self.push_method(stack, &buffer);
        self.round.scratch.method_name = buffer;
        found
    }

    #[inline(always)]
    fn push_arguments(&mut self, stack: &mut Stack<'_>, letter: &Letter, sender: ActorId) {
        if matches!(letter.purpose, Purpose::Event { .. }) {
            stack.push_shared_payload(&letter.payload);
        } else {
            stack.push_payload(&letter.payload);
        }
        if sender.is_outside() {
            stack.push_nil()
        } else {
            stack.push_integer(sender.0 as i64)
        }
        stack.push_float(self.round.program.rules.seconds(letter.sent));
    }

    /// Each listener gets a task before any runs, so what they subscribe or unsubscribe counts from the next event.
    #[inline(never)]
    fn hear(&mut self, stack: &mut Stack<'_>, letter: &Letter, ticket: Option<Ticket>, seen_by_waiters: bool) {
        let (mut ran, mut has_waiters, mut refusal) = (seen_by_waiters, false, None);
        for index in 0.. {
            let Some(&Listener { listener_kind, from_run, .. }) = self.me.listeners.of(&letter.name).get(index) else {
                break;
            };
            // Each gets its own copy of the payload, and the copies must not add up to more than the actor may have.
            if index > 0 && !stack.has_memory_for(0) || self.me.tasks.count() > Tasks::MAX {
                refusal = Some(Failure::MailboxFull);
                break;
            }
            let values = match listener_kind {
                ListenerKind::States
                    if self
                        .me
                        .listeners
                        .of(&letter.name)
                        .iter()
                        .any(|other| other.listener_kind == ListenerKind::Handler) =>
                {
                    continue;
                }
                ListenerKind::Handler | ListenerKind::States if self.push_handler(stack, letter) => 5,
                ListenerKind::Handler | ListenerKind::States => {
                    refusal = Some(Failure::NoHandler);
                    continue;
                }
                ListenerKind::Function(function) => {
                    stack.push_anchored(function);
                    4
                }
                ListenerKind::Waiter(waiter) => {
                    if !seen_by_waiters {
                        self.wake_with_letter(waiter, letter);
                        (ran, has_waiters) = (true, true);
                    }
                    continue;
                }
            };
            stack.charge(if index > 0 { 20 + letter.payload.size() / MAIL_BYTES_PER_STEP } else { 0 });
            self.push_arguments(stack, letter, letter.from);
            let name = letter.name.clone();
            let is_handler = matches!(listener_kind, ListenerKind::Handler | ListenerKind::States);
            let role = if is_handler { Role::Handler { name, caller: None } } else { Role::Listener { name } };
            let task = self.me.tasks.create(stack, values, role);
            task.from_run = from_run && !is_handler;
            self.me.agenda.push_back(AgendaItem::Resume(task.id));
            ran = true;
        }
        if has_waiters {
            self.drop_waiters(letter);
        }
        if ran {
            self.round.tallies.count_message(self.me.kind, letter.stamp);
        }
        if let Some(ticket) = ticket {
            self.me.agenda.push_back(AgendaItem::Acknowledge { to: letter.from, ticket, ran });
        }
        if let Some(reason) = refusal {
            self.round.count_dead_letter(self.me.id, letter.from, Target::Id(self.me.id), letter.name.clone(), reason);
        }
    }

    /// Waiters share the payload's bytes, so that many of them take no more memory than one.
    pub(crate) fn wake_with_letter(&mut self, waiter: Ticket, letter: &Letter) {
        if let Some(task) = self.me.tasks.waiting(waiter) {
            task.extras().event_sender = Some(letter.from);
        }
        self.wake(waiter, letter.payload.clone());
    }

    pub(crate) fn drop_waiters(&mut self, event: &Letter) {
        let is_waiter = |listener: &Listener| matches!(listener.listener_kind, ListenerKind::Waiter(_));
        self.me.listeners.remove(self.me.id, event.name.as_bytes(), is_waiter, &mut self.round.effects.events);
    }

    pub(crate) fn acknowledge(&mut self, to: ActorId, ticket: Ticket, ran: bool) {
        self.round.answer(self.me.id, to, ticket, Answer::Heard { ran }, Payload::default());
    }

    /// Takes out the calls that their callers have given up, in one pass.
    #[cold]
    pub(crate) fn withdraw_calls(&mut self) {
        let mut reasons = BTreeMap::new();
        self.me.cold.urgent.retain(|letter| {
            let Purpose::Withdraw { ticket, reason } = letter.purpose else { return true };
            reasons.insert((letter.from, ticket), reason);
            false
        });
        let reason = |letter: &Letter| match letter.purpose {
            Purpose::Call { ticket, .. } => reasons.get(&(letter.from, ticket)).copied(),
            _ => None,
        };
        if reasons.is_empty() {
            return;
        }
        for letter in self.mailbox.remove(|letter| reason(letter).is_some()) {
            let reason = reason(&letter).unwrap_or(Failure::Timeout);
            self.round.refuse(letter, reason);
        }
    }
}
