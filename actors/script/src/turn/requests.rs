//! Waits for a subsystem that can time out or be cancelled, and claims, which last beyond the subsystem's answer.

use std::collections::BTreeSet;

use greenroom_kernel::{Failure, Name, Payload, Ticket, Token};
use greenroom_lua::{CallPhase, Flow, Stack};

use super::Turn;
use super::arguments::{Checked, refuse};
use super::host_api::{return_results, return_values};
use crate::messaging::Withdrawal;
use crate::task::{State, TaskId, Wait};

/// How many claims one actor can have or wait for.
const CLAIMS_MAX: usize = 1000;
/// Results up to this size are returned even to an actor that is short of memory. A failure's results are among them.
const SMALL_RESULTS_BYTES: usize = 1024;

/// A little more than the payload's values take in a Lua heap.
fn heap_bytes(payload: &Payload) -> usize {
    const TABLE_BYTES: usize = 80;
    const ITEM_BYTES: usize = 16;
    const FIELD_BYTES: usize = 32;
    const STRING_BYTES: usize = 56;
    /// Lua keeps one copy of each string up to this length.
    const SHARED_STRING_BYTES_MAX: usize = 40;
    let (mut reader, mut shared, mut bytes) = (payload.reader(), BTreeSet::new(), 0_usize);
    while let Some(token) = reader.token() {
        bytes += match token {
            Token::String(text) if text.len() > SHARED_STRING_BYTES_MAX || shared.insert(text) => {
                STRING_BYTES + text.len()
            }
            Token::Table { list, fields: 0, .. } => TABLE_BYTES + list * ITEM_BYTES,
            Token::Table { list, fields, .. } => {
                TABLE_BYTES + list * ITEM_BYTES + fields.next_power_of_two() * FIELD_BYTES
            }
            _ => 0,
        };
    }
    bytes
}

impl Turn<'_, '_> {
    /// Resumes a function that has waited. It returns the task's results, or `nil, "too_large", detail` if the actor's
    /// heap has no room for them.
    pub fn return_results_that_fit(&mut self, stack: &mut Stack<'_>, phase: CallPhase) -> Checked<Flow> {
        let Some(id) = self.current else { return Ok(Flow::Return(0)) };
        let Some(task) = self.me.tasks.get_mut(id) else { return Ok(Flow::Return(0)) };
        let bytes = task.results.size();
        if bytes <= SMALL_RESULTS_BYTES || stack.has_memory_for(heap_bytes(&task.results)) {
            return return_results(self, stack, phase);
        }
        task.results = Payload::default();
        self.me.answered_bytes = self.me.answered_bytes.saturating_sub(bytes);
        stack.charge(bytes / 16);
        let detail = Payload::of(&"there is not enough memory for the response".into());
        let failure = self.round.scratch.failure(Failure::TooLarge, &detail);
        return_values(stack, &failure)
    }

    /// Makes the task wait until a subsystem replies under the ticket, or gives it `nil, "timeout"` after `seconds`.
    /// If the task stops waiting first, the subsystems get `waits_abandoned`. The inspector says that the task is
    /// "waiting for" the `subject`.
    pub fn await_reply_for(&mut self, task: TaskId, seconds: f64, subject: &str) -> Ticket {
        let subject = &subject[..subject.floor_char_boundary(Name::BYTES_MAX)];
        self.wait(task, Wait::Request(subject.into()), seconds).0
    }

    /// Like [`Self::await_reply_for`], for something that the actor keeps after the answer. The subsystems also get
    /// `waits_abandoned` if the actor releases the claim, if the task fails or is cancelled, or if the actor restarts
    /// with a fresh state.
    pub fn await_claim(&mut self, task: TaskId, seconds: f64, subject: &str) -> Checked<Ticket> {
        if self.me.cold.claims.len() >= CLAIMS_MAX {
            return refuse(format!("an actor can have or wait for {CLAIMS_MAX} seats at most"));
        }
        let ticket = self.await_reply_for(task, seconds, subject);
        self.me.cold.claims.insert(ticket, task);
        Ok(ticket)
    }

    /// Returns false if the actor has no such claim, or has released it before.
    pub fn release_claim(&mut self, ticket: Ticket) -> bool {
        let is_granted = self.me.tasks.waiting(ticket).is_none() && self.me.cold.claims.contains_key(&ticket);
        if is_granted {
            self.withdraw_request(ticket);
        }
        is_granted
    }

    pub(crate) fn withdraw_request(&mut self, ticket: Ticket) {
        self.me.cold.claims.remove(&ticket);
        self.command(Withdrawal::Request(ticket));
    }

    /// Releases the claims that were made by the tasks that `is_gone` picks. Returns the steps that this costs.
    pub(crate) fn release_claims(&mut self, is_gone: impl Fn(TaskId) -> bool) -> usize {
        let claims = &self.me.cold.claims;
        let steps = claims.len() / 4;
        let tickets: Vec<_> = claims.iter().filter(|(_, task)| is_gone(**task)).map(|(ticket, _)| *ticket).collect();
        tickets.into_iter().for_each(|ticket| self.withdraw_request(ticket));
        steps
    }

    /// Gives `nil, "interrupted"` to each task that still waits for a claim.
    pub(crate) fn interrupt_claims(&mut self) {
        for ticket in self.me.cold.claims.keys().copied().collect::<Vec<_>>() {
            if self.me.tasks.task_with(ticket).is_some_and(|task| matches!(task.state, State::Waiting(_))) {
                self.withdraw_request(ticket);
                let results = self.failure(Failure::Interrupted);
                self.wake(ticket, results);
            }
        }
    }
}
