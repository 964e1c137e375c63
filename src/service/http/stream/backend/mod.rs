//! The stream of a game's own server, from its welcome to the close.

mod answers;
mod ops;
mod requests;

use std::pin::pin;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use greenroom_engine::{
    Allowance, BackendConnection, BackendHello, BackendWelcome, Closing, Engine, Outbox, Refusal, Value,
};
use serde_json::json;

pub use self::answers::{OpResult, OutputItem};
use self::requests::{Call, take_frame};
use super::handler::{StreamHandler, finish_requests};
use super::heartbeat::Heartbeat;
use super::{calls, frames};
use crate::service::http::fields::Fields;
use crate::service::http::metrics::GaugeGuard;
use crate::service::http::server::connections::Purpose;
use crate::service::http::{ApiError, Phase, Service};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// While this many of a backend's calls are waiting for the world, no more frames are read.
const CALLS_MAX: usize = 2000;
/// Output is put in the outbox about so much at a time, and only while less than that is waiting there.
const OUTPUT_BYTES: usize = 128 << 10;

/// Reads the fields of a hello whose token has been checked.
pub fn read_hello(fields: Fields) -> Result<BackendHello, ApiError> {
    let mut fields = fields.only(&["type", "role", "name", "token", "kinds", "after", "hash"])?;
    let kind = |kind| match kind {
        Value::String(name) => Ok(String::from_utf8_lossy(&name).into_owned()),
        _ => Err(ApiError::bad_request("kinds must be an array of strings")),
    };
    let kinds = fields.list("kinds")?.map(|kinds| kinds.into_iter().map(kind).collect::<Result<_, _>>()).transpose()?;
    let hash = fields.text("hash")?.map(|text| u64::from_str_radix(&text, 16)).transpose();
    let hash = hash.map_err(|_| ApiError::bad_request("hash must be the hash of an output item or of a welcome"))?;
    Ok(BackendHello { name: fields.required_text("name")?, kinds, after: fields.count("after", 0)?, hash })
}

async fn call(engine: &Engine, outbox: &Outbox, Call { id, actor, name, payload, timeout }: Call) {
    let outcome = engine.call_any(actor, &name, payload, timeout).await;
    calls::answer(outbox, Some(id), outcome.map_err(|refusal| ApiError::from(refusal).into_json()));
}

fn answer_batches(service: &Service, backend: &mut BackendConnection, outbox: &Outbox) -> Result<(), Closing> {
    while let Some((seq, batch)) = backend.take_answer()? {
        outbox.push(answers::applied(seq, batch.as_deref(), &service.metrics));
    }
    Ok(())
}

impl StreamHandler {
    async fn connect_backend(
        &self,
        engine: &Engine,
        hello: BackendHello,
    ) -> Result<(BackendConnection, BackendWelcome), Closing> {
        let connected = tokio::select! {
            connected = engine.connect_backend(hello, CONNECT_TIMEOUT) => connected,
            closing = self.outbox.closed() => return Err(closing),
            () = self.service.reach(Phase::Ended) => Err(Refusal::Stopped),
        };
        connected.map_err(|refusal| match refusal {
            Refusal::BadName(problem) => self.refuse_hello(ApiError::bad_request(problem)),
            Refusal::Stopped => Closing::Stopping,
            other => {
                calls::refuse(&self.outbox, None, ApiError::from(other).into_json());
                Closing::Busy
            }
        })
    }

    pub(super) async fn attend_backend(&mut self, hello: BackendHello) -> Result<(), Closing> {
        let (service, outbox, name) = (self.service.clone(), self.outbox.clone(), hello.name.clone());
        let (engine, limits) = (&service.engine().map_err(|_| Closing::Stopping)?, service.settings.backends);
        let pinned = self.connection.pin(Purpose::Stream).ok_or(Closing::Busy);
        let pinned = pinned.inspect_err(|_| service.metrics.refused_connections.inc())?;
        let (mut backend, BackendWelcome { is_known, applied, after, hash, viewpoint }) =
            self.connect_backend(engine, hello).await?;
        self.incoming.set_bytes_max(limits.frame_bytes);
        outbox.set_allowance(Allowance { bytes: limits.buffer_bytes, stall: limits.stall });
        outbox.push(frames::of_json(&json!({
            "type": "welcome", "role": "backend", "name": name, "known": is_known, "applied": applied, "after": after,
            "hash": answers::hash_text(hash), "tick_rate": service.settings.world.rules.tick_rate,
        })));
        let viewer = viewpoint.map(|viewpoint| engine.connect(viewpoint, outbox.clone()));
        let (viewer, counted) =
            (viewer.transpose().map_err(|_| Closing::Stopping)?, GaugeGuard::new(&service.metrics.backends));

        let (mut waiting, mut heartbeat) = (FuturesUnordered::new(), Heartbeat::new(service.settings.server.idle));
        let mut end = pin!(service.reach(Phase::Ended));
        let closing = loop {
            if let Err(closing) = answer_batches(&service, &mut backend, &outbox) {
                break closing;
            }
            let (is_reading, has_output) = (backend.has_room() && waiting.len() < CALLS_MAX, backend.has_output());
            let step = tokio::select! {
                biased;
                closing = outbox.closed() => Err(closing),
                changed = backend.changed() => changed,
                () = outbox.below(OUTPUT_BYTES), if has_output => {
                    answers::output(&backend.take_output(OUTPUT_BYTES)).into_iter().for_each(|frames| outbox.push(frames));
                    Ok(())
                }
                () = &mut end => Err(Closing::Stopping),
                Some(()) = waiting.next() => Ok(()),
                received = self.receive(None), if is_reading => received.map(|message| {
                    heartbeat.note_heard();
                    if let Some(request) = message.and_then(|(frame, _)| take_frame(&service, &mut backend, &outbox, &frame)) {
                        // Its first poll hands it to the world, so frames enter in the order in which they came.
                        let mut calling = Box::pin(call(engine, &outbox, request));
                        waiting.extend((&mut calling).now_or_never().is_none().then_some(calling));
                    }
                }),
                () = heartbeat.due() => heartbeat.beat(&outbox, is_reading).and_then(|()| outbox.check_progress()),
            };
            if let Err(closing) = step {
                break closing;
            }
        };
        outbox.close(closing);
        drop((viewer, counted, pinned));
        finish_requests(&service, waiting).await;
        Ok(())
    }
}
