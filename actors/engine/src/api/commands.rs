//! What can be asked of a running world from outside. Each request is checked here, and enters as an input.

use std::sync::Arc;
use std::time::{Duration, Instant};

use greenroom_kernel::{
    ActorId, Failure, Limits, Name, Payload, Target, Ticket, Value, check_actor_name, check_name_length,
};
use greenroom_script::{Program, Scripts};
use greenroom_storage::check_save_name;
use greenroom_world::{COORDINATE_MAX, Point};
use tokio::sync::oneshot;
use xxhash_rust::xxh3::xxh3_64;

use super::{Engine, Handle, Reloaded};
use crate::persistence::{Action, Input, Key, Verb};
use crate::runtime::{Refusal, RequestResult, STACK_BYTES, encode};
use crate::subsystems::host_api;

/// How long past its timeout a call waits to hear that it has been withdrawn.
const WITHDRAWAL_PATIENCE: Duration = Duration::from_secs(2);
const WITHDRAWAL_POLL: Duration = Duration::from_millis(10);

/// An actor that is spawned from outside.
#[derive(Clone, Debug, Default)]
pub struct Spawn {
    pub kind: String,
    pub args: Value,
    pub name: Option<String>,
    /// Where its body is, if it has one.
    pub at: Option<Point>,
}

fn id_in(answer: &Payload) -> ActorId {
    if let Value::Integer(id) = answer.value() { ActorId(id as u64) } else { ActorId::OUTSIDE }
}

/// Withdraws a call when its caller has disconnected or timed out.
struct Waiting<'a> {
    handle: &'a Handle,
    ticket: Ticket,
    bytes: usize,
    callee: Option<Target>,
    has_key: bool,
}

impl Waiting<'_> {
    /// Submits the withdrawal. Returns false if the request is not a call, or was already withdrawn.
    fn withdraw(&mut self) -> bool {
        let input = |callee| Input { ticket: self.ticket, ..Input::unasked(Action::Withdraw(callee)) };
        self.callee.take().map(|callee| self.handle.submit(input(callee))).is_some()
    }

    /// `not_started` promises that the request will never take effect. So it is returned only if the request never
    /// entered the world, or the world has withdrawn it.
    async fn give_up(&mut self, mut answer: oneshot::Receiver<RequestResult>) -> RequestResult {
        let (requests, deadline) = (&self.handle.shared.requests, Instant::now() + WITHDRAWAL_PATIENCE);
        if requests.recall(self.ticket) {
            // Only the world knows whether an earlier request with the same key has taken effect.
            return Err(Refusal::timeout(self.has_key));
        }
        if !requests.has_begun(self.ticket) && self.withdraw() {
            while !requests.has_begun(self.ticket) && Instant::now() < deadline {
                if let Ok(outcome) = tokio::time::timeout(WITHDRAWAL_POLL, &mut answer).await {
                    return outcome.unwrap_or(Err(Refusal::Stopped));
                }
            }
        }
        Err(Refusal::timeout(true))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.handle.shared.requests.release(self.ticket, self.bytes) {
            self.withdraw();
        }
    }
}

impl Engine {
    /// A clone whose requests take effect once, however often they are repeated with this key.
    pub fn with_key(&self, key: &[u8]) -> Result<Self, Refusal> {
        check_name_length(key).map_err(|problem| Refusal::BadName(format!("the idempotency key {problem}")))?;
        Ok(Self { key: Some(Name::new(key)), ..self.clone() })
    }

    pub(crate) async fn ask(&self, action: Action, timeout: Duration) -> Result<Payload, Refusal> {
        let (bytes, callee) = match &action {
            Action::Request { to, verb, payload, .. } => {
                (payload.as_bytes().len(), (*verb == Verb::Call).then(|| to.clone()))
            }
            Action::Event { payload, .. } | Action::Spawn { args: payload, .. } => (payload.as_bytes().len(), None),
            Action::Subsystem(input) => (input.size(), None),
            _ => (0, None),
        };
        // A retried reload counts as the same request, even if the files have changed since.
        let request = || if let Action::Reload(_) = action { 0 } else { xxh3_64(&encode(&action)) };
        let key = self.key.clone().map(|name| Key { name, request: request() });
        let (ticket, mut answer) = self.handle.shared.requests.open(bytes)?;
        let mut waiting = Waiting { handle: &self.handle, ticket, bytes, callee, has_key: key.is_some() };
        self.handle.submit(Input { ticket, key, ..Input::unasked(action) });
        match tokio::time::timeout(timeout, &mut answer).await {
            Ok(answer) => answer.unwrap_or(Err(Refusal::Stopped)),
            Err(_) => waiting.give_up(answer).await,
        }
    }

    pub(crate) fn payload(&self, value: &Value) -> Result<Payload, Refusal> {
        let Limits { message_bytes, message_depth, .. } = self.handle.shared.latest().program.rules.limits;
        if !value.nests_within(message_depth) {
            let problem = format!("payload is nested deeper than {message_depth} tables (limits.message_depth)");
            return Err(Refusal::BadPayload(problem));
        }
        let payload = if *value == Value::Nil { Payload::default() } else { Payload::of(value) };
        if payload.as_bytes().len() > message_bytes {
            let problem = format!("payload is over the limit of {message_bytes} bytes (limits.message_bytes)");
            return Err(Refusal::TooLarge(problem));
        }
        Ok(payload)
    }

    /// Checks a payload from outside against the same rules as a script's payload.
    pub(crate) fn checked_payload(&self, name: &str, mut value: Value) -> Result<Payload, Refusal> {
        let program = self.handle.shared.latest().program.clone();
        if let Some(schema) = program.schema(name.as_bytes()) {
            schema.adapt_json(&mut value);
            schema.check(&value).map_err(|problem| Refusal::BadPayload(format!("message '{name}': {problem}")))?;
        }
        self.payload(&value)
    }

    pub(crate) fn letter(&self, name: &str, value: Value) -> Result<(Name, Payload), Refusal> {
        host_api()
            .check_message_name(name.as_bytes())
            .map_err(|problem| Refusal::BadName(format!("the message name {problem}")))?;
        Ok((name.into(), self.checked_payload(name, value)?))
    }

    async fn post(
        &self,
        to: Target,
        verb: Verb,
        name: &str,
        value: Value,
        timeout: Duration,
    ) -> Result<Payload, Refusal> {
        let (name, payload) = self.letter(name, value)?;
        self.ask(Action::Request { to, verb, name, payload }, timeout).await
    }

    async fn request(&self, to: Target, verb: Verb, value: &Value, timeout: Duration) -> Result<Payload, Refusal> {
        self.ask(Action::Request { to, verb, name: Name::default(), payload: self.payload(value)? }, timeout).await
    }

    /// Succeeds once the event is in the queue.
    pub async fn queue_event(&self, name: &str, payload: Value, timeout: Duration) -> Result<(), Refusal> {
        let (name, payload) = self.letter(name, payload)?;
        self.ask(Action::Event { name, payload }, timeout).await.map(drop)
    }

    /// Succeeds once the actor's `init` has begun without failing, or at once in a paused world.
    pub async fn spawn(&self, spawn: Spawn, timeout: Duration) -> Result<ActorId, Refusal> {
        Ok(id_in(&self.ask(self.spawn_action(spawn)?, timeout).await?))
    }

    pub(super) fn spawn_action(&self, Spawn { kind, args, name, at }: Spawn) -> Result<Action, Refusal> {
        if let Some(Err(problem)) = name.as_ref().map(|name| check_actor_name(name.as_bytes())) {
            return Err(Refusal::BadName(format!("the actor's name {problem}")));
        } else if at.is_some_and(|at| !at.is_valid()) {
            return Err(Refusal::BadPayload(format!("x and y must be within {COORDINATE_MAX} of 0")));
        }
        check_name_length(kind.as_bytes()).map_err(|problem| Refusal::BadName(format!("the kind {problem}")))?;
        let (kind, name) = (kind.as_str().into(), name.as_deref().map(Name::from));
        Ok(Action::Spawn { kind, args: self.payload(&args)?, name, at })
    }

    /// Stops an actor after the mail that it already has. Returns its id, and whether it had ended by the end of the
    /// tick.
    pub async fn stop(&self, to: Target, timeout: Duration) -> Result<(ActorId, bool), Refusal> {
        let answer = self.ask(Action::Stop(to), timeout).await?;
        Ok((id_in(&answer), answer.values().get(1) == Some(&Value::Boolean(true))))
    }

    /// Succeeds once the message is in the mailbox.
    pub async fn send(&self, to: Target, name: &str, payload: Value, timeout: Duration) -> Result<(), Refusal> {
        self.post(to, Verb::Send, name, payload, timeout).await.map(drop)
    }

    /// The timeout is in real time. A call that has not begun by then is withdrawn.
    pub async fn call(&self, to: Target, name: &str, payload: Value, timeout: Duration) -> Result<Vec<Value>, Refusal> {
        Ok(self.post(to, Verb::Call, name, payload, timeout).await?.values())
    }

    /// Runs Lua code in an actor, with `self` in scope, also in one that is busy or quarantined.
    pub async fn eval(&self, to: Target, code: &str, timeout: Duration) -> Result<Vec<Value>, Refusal> {
        Ok(self.request(to, Verb::Eval, &code.into(), timeout).await?.values())
    }

    /// Ends a quarantine, and returns whether the actor was in quarantine.
    pub async fn revive(&self, to: Target, timeout: Duration) -> Result<bool, Refusal> {
        Ok(self.request(to, Verb::Revive, &Value::Nil, timeout).await?.value() == Value::Boolean(true))
    }

    /// The world runs one more tick, in which scripts hear `paused`. Then its time stands still, and messages wait in
    /// their mailboxes; reloads, saves and `eval` still work.
    pub async fn pause(&self, timeout: Duration) -> Result<(), Refusal> {
        self.ask(Action::Pause, timeout).await.map(drop)
    }

    pub async fn resume(&self, timeout: Duration) -> Result<(), Refusal> {
        self.ask(Action::Resume, timeout).await.map(drop)
    }

    /// Runs one tick, and leaves the world paused.
    pub async fn step(&self, timeout: Duration) -> Result<(), Refusal> {
        self.ask(Action::Step, timeout).await.map(drop)
    }

    /// As `world.save` does. It succeeds when the save is on disk.
    pub async fn save_named(&self, name: &str, timeout: Duration) -> Result<(), Refusal> {
        check_save_name(name).map_err(|problem| Refusal::BadName(format!("the save's name {problem}")))?;
        self.ask(Action::Save(name.into()), timeout).await.map(drop)
    }

    /// Like [`Self::save_named`], with a name made from the tick at which the world receives the request. Returns that
    /// name.
    pub async fn save_named_by_tick(&self, timeout: Duration) -> Result<String, Refusal> {
        match self.ask(Action::Save(String::new()), timeout).await?.value() {
            Value::String(name) => Ok(String::from_utf8_lossy(&name).into()),
            _ => Err(Refusal::Stopped),
        }
    }

    /// Checks all the scripts, and applies them between two ticks. An `Err` in `scripts` says why they could not be
    /// read.
    pub async fn reload(&self, scripts: Result<Scripts, String>, dry_run: bool) -> Result<Reloaded, Refusal> {
        let reloaded = self.try_reload(scripts, dry_run).await;
        if let (Err(refusal), false) = (&reloaded, dry_run) {
            self.handle.shared.metrics.count_reload(false);
            tracing::error!("reload refused, and nothing changed: {refusal}");
        }
        reloaded
    }

    async fn try_reload(&self, scripts: Result<Scripts, String>, dry_run: bool) -> Result<Reloaded, Refusal> {
        let scripts = scripts.map_err(Refusal::BadScripts)?;
        let _one_at_a_time = self.handle.reloading.lock().await;
        let program = self.successor(scripts).await?;
        if dry_run {
            return Ok(Reloaded { scripts_version: program.version, quarantined: Vec::new() });
        }
        Reloaded::read(self.ask(Action::reload(Arc::new(program)), Duration::MAX).await.map(|answer| answer.value()))
    }

    /// Compiles and rehearses on another thread, so that the world never waits for that.
    pub(super) async fn successor(&self, scripts: Scripts) -> Result<Program, Refusal> {
        let (running, views) = self
            .handle
            .between_ticks(async |scheduler| Ok((scheduler.program().clone(), scheduler.views().clone())))
            .await
            .ok_or(Refusal::Stopped)?;
        let (built, result) = oneshot::channel();
        let build =
            move || built.send(running.successor(host_api(), running.rules.clone(), scripts, &views)).map_err(drop);
        std::thread::Builder::new()
            .name("reload".into())
            .stack_size(STACK_BYTES)
            .spawn(build)
            .map_err(|_| Refusal::Busy)?;
        result.await.map_err(|_| Refusal::Stopped)?.map_err(|error| Refusal::BadScripts(error.0))
    }
}

impl Reloaded {
    /// From the scheduler's answer to a reload.
    pub(super) fn read(answer: Result<Value, Refusal>) -> Result<Self, Refusal> {
        let results = match answer {
            Ok(Value::Table(results)) => results.list,
            Ok(_) => Vec::new(),
            Err(Refusal::Failure { failure: Failure::Failed, detail }) => {
                return Err(Refusal::BadScripts(detail.unwrap_or_default()));
            }
            Err(refusal) => return Err(refusal),
        };
        let mut reloaded = Reloaded { scripts_version: String::new(), quarantined: Vec::new() };
        for result in results {
            match result {
                Value::Integer(id) => reloaded.quarantined.push(ActorId(id as u64)),
                Value::String(version) => reloaded.scripts_version = String::from_utf8_lossy(&version).into(),
                _ => {}
            }
        }
        Ok(reloaded)
    }
}
