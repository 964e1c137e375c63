//! The API for a process that runs each tick itself. Between two ticks the world behaves as if paused, so a request
//! enters at once. Nothing here is journalled, and nothing waits on real time.

use std::sync::Arc;

use greenroom_kernel::{Name, Payload, Target, Ticket, Value};
use greenroom_script::Scripts;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::oneshot::{self};

use super::{Engine, Reloaded};
use crate::persistence::{Action, Input, Verb};
use crate::runtime::{Refusal, RequestResult};
use crate::scheduler::Shared;
use crate::subsystems::blackboard::BlackboardView;

/// A request that has entered the world. Dropping this does not cancel the request.
pub struct Pending {
    shared: Arc<Shared>,
    ticket: Ticket,
    answer: oneshot::Receiver<RequestResult>,
}

impl Pending {
    /// Returns the answer if it has arrived, and only once.
    pub fn take(&mut self) -> Option<Result<Vec<Value>, Refusal>> {
        match self.answer.try_recv() {
            Ok(outcome) => Some(outcome.map(|results| results.values())),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Closed) => Some(Err(Refusal::Stopped)),
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.shared.requests.release(self.ticket, 0);
    }
}

impl Engine {
    async fn enter(&self, to: Target, verb: Verb, name: Name, payload: Payload) -> Result<Pending, Refusal> {
        self.act_now(Action::Request { to, verb, name, payload }).await
    }

    async fn act_now(&self, action: Action) -> Result<Pending, Refusal> {
        // The payload goes straight into a mailbox, so it counts as 0 bytes of waiting requests.
        let (ticket, answer) = self.handle.shared.requests.open(0)?;
        let pending = Pending { shared: self.handle.shared.clone(), ticket, answer };
        let input = Input { ticket, ..Input::unasked(action) };
        let entered = self.handle.between_ticks(async move |scheduler| scheduler.take_at_once(input).await);
        if entered.await == Some(true) { Ok(pending) } else { Err(Refusal::Stopped) }
    }

    /// Puts a message in the actor's mailbox, and runs no tick.
    pub async fn send_now(&self, to: Target, name: &str, payload: Value) -> Result<(), Refusal> {
        let (name, payload) = self.letter(name, payload)?;
        self.enter(to, Verb::Send, name, payload).await?.take().transpose().map(drop)
    }

    /// Puts a call in the actor's mailbox, and runs no tick.
    pub async fn call_now(&self, to: Target, name: &str, payload: Value) -> Result<Pending, Refusal> {
        let (name, payload) = self.letter(name, payload)?;
        self.enter(to, Verb::Call, name, payload).await
    }

    /// Runs code in an actor to its end, and runs no tick.
    pub async fn eval_now(&self, to: Target, code: &str) -> Result<Vec<Value>, Refusal> {
        let mut pending = self.enter(to, Verb::Eval, Name::default(), self.payload(&code.into())?).await?;
        pending.take().unwrap_or(Err(Refusal::timeout(true)))
    }

    /// Checks and applies new scripts, and runs no tick.
    pub async fn reload_now(&self, scripts: Scripts) -> Result<Reloaded, Refusal> {
        let program = Arc::new(self.successor(scripts).await?);
        let answer = self.act_now(Action::reload(program)).await?.take().unwrap_or(Err(Refusal::Stopped));
        Reloaded::read(answer.map(|mut values| values.pop().unwrap_or_default()))
    }

    /// What `world.get` would give.
    pub async fn entry(&self, key: &str) -> Result<Value, Refusal> {
        let key = key.to_owned();
        let read = self.handle.between_ticks(async move |scheduler| {
            Ok(scheduler
                .views()
                .get::<BlackboardView>()
                .entries
                .get(key.as_bytes())
                .map(Payload::value)
                .unwrap_or_default())
        });
        read.await.ok_or(Refusal::Stopped)
    }
}
