//! What an operator does to the world as a script would: spawning, stopping, and queueing an event.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{
    ActorId, Answer, Failure, IdMap, Letter, Name, Payload, Purpose, Target, Ticket, Token, Writer,
};
use greenroom_script::{Birth, DirectoryCommand, EventCommand, QueuedEvent, ScriptError};
use greenroom_world::Point;

use super::Scheduler;
use super::input::text;
use crate::runtime::Crashed;

/// The pending spawns, which are answered after the first round. Each has its ticket, and its error if it failed to
/// start.
#[derive(Default)]
pub(super) struct PendingSpawns(IdMap<ActorId, (Ticket, Option<String>)>);

impl PendingSpawns {
    pub fn note(&mut self, error: &ScriptError) {
        if let Some((_, problem)) = self.0.get_mut(&error.who.id).filter(|_| matches!(&*error.task, "load" | "init")) {
            problem.get_or_insert_with(|| error.message.clone());
        }
    }
}

impl Scheduler {
    fn refuse(&mut self, ticket: Ticket, failure: Failure, detail: &str) {
        self.answer(ticket, Answer::Failed(failure), text(detail));
    }

    pub(super) async fn spawn(
        &mut self,
        ticket: Ticket,
        kind: &Name,
        args: Payload,
        name: Option<Name>,
        at: Option<Point>,
    ) -> Result<(), Crashed> {
        let (limits, roster, to_come) = (&self.program.rules.limits, &self.views.roster, &self.state.pending_births);
        let is_taken = |name: &&Name| {
            roster.named(name.as_bytes()).is_some() || to_come.iter().any(|birth| birth.name.as_deref() == Some(name))
        };
        let (failure, detail) = match (self.program.kind(kind.as_bytes()), name.as_ref().filter(is_taken)) {
            (None, _) => (Failure::NoKind, kind.to_string()),
            (_, Some(name)) => (Failure::NameTaken, name.to_string()),
            _ if roster.total() + to_come.len() >= limits.actors => (Failure::WorldFull, "limits.actors".into()),
            _ if self.is_out_of_memory() => (Failure::WorldFull, "limits.world_memory".into()),
            (Some(kind), None) => {
                let birth = Birth { id: self.sequencer.next_id(), kind, name: name.map(Arc::new), args, at };
                self.current.pending_spawns.0.insert(birth.id, (ticket, None));
                self.shards[0]
                    .buffers
                    .effects
                    .directory
                    .push((ActorId::OUTSIDE, DirectoryCommand::Spawn(Box::new(birth))));
                return self.take_effects().await;
            }
        };
        self.refuse(ticket, failure, &detail);
        Ok(())
    }

    pub(super) fn answer_spawns(&mut self) {
        for (id, (ticket, problem)) in std::mem::take(&mut self.current.pending_spawns).0 {
            match problem.filter(|_| self.views.roster.get(id).is_none()) {
                Some(problem) => self.refuse(ticket, Failure::Failed, &problem),
                None => self.answer(ticket, Answer::Done, Payload::of(&id.into())),
            }
        }
    }

    /// Returns the actor's id. If there is no such actor, it answers the request and returns `None`.
    pub(super) fn stop(&mut self, ticket: Ticket, to: &Target) -> Option<ActorId> {
        let id = self.views.roster.find(to);
        match id {
            Some(id) => self.deliver(Letter::new(ActorId::OUTSIDE, id, Purpose::Stop, self.state.tick)),
            None => self.answer(ticket, Answer::Failed(Failure::NoActor), Payload::default()),
        }
        id
    }

    pub(super) fn answer_stop(&mut self, ticket: Ticket, id: ActorId) {
        let mut results = Writer::default();
        results.token(Token::Integer(id.0 as i64));
        results.token(Token::Boolean(self.views.roster.get(id).is_none()));
        self.answer(ticket, Answer::Done, results.finish());
    }

    pub(super) async fn queue_event(
        &mut self,
        ticket: Ticket,
        name: Name,
        payload: Payload,
        submitted: Instant,
    ) -> Result<(), Crashed> {
        let purpose = Purpose::Event { ticket: None, seen_by_waiters: false };
        let blank = Letter::new(ActorId::OUTSIDE, ActorId::OUTSIDE, purpose, self.state.tick);
        let letter = Letter { name, payload, stamp: self.stamp(submitted), ..blank };
        let (queue, limits) = (&self.views.subscriptions, &self.program.rules.limits);
        if queue.queued_events >= limits.queued_events {
            self.refuse(ticket, Failure::WorldFull, "limits.queued_events");
        } else if queue.queued_bytes + letter.size() > limits.queued_event_bytes {
            self.refuse(ticket, Failure::WorldFull, "limits.queued_event_bytes");
        } else {
            let order = EventCommand::Queue(Box::new(QueuedEvent::new(letter, None)));
            self.shards[0].buffers.effects.events.push((ActorId::OUTSIDE, order));
            self.tell_events().await?;
            self.answer(ticket, Answer::Done, Payload::default());
        }
        Ok(())
    }
}
