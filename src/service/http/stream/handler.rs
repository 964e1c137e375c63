//! Handles one WebSocket client, from its hello frame to the close.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_http::ws::OpCode;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use greenroom_engine::{Client, Closing, Failure, Outbox, Refusal, Value, Viewpoint};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::incoming::{Incoming, Received};
use super::rate::{RateDecision, RateLimiter};
use super::{frames, role_of};
use crate::service::http::auth::sessions::Session;
use crate::service::http::fields::Fields;
use crate::service::http::metrics::GaugeGuard;
use crate::service::http::schemas::Id;
use crate::service::http::server::connections::{Connection, Purpose};
use crate::service::http::{ApiError, Phase, Running, Service, json};

const HELLO_PATIENCE: Duration = Duration::from_secs(5);
const GOODBYE_PATIENCE: Duration = Duration::from_millis(500);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// While this many of a client's requests are waiting for the world, no more frames are read.
const WAITING_MAX: usize = 256;

pub enum Role {
    Admin,
    Player(Session),
}

pub struct StreamHandler {
    pub service: Arc<Service>,
    pub connection: Rc<Connection>,
    pub incoming: Incoming,
    pub outbox: Arc<Outbox>,
    /// Its request came straight from the user who runs a service that has no admin token.
    pub needs_no_token: bool,
}

/// A `send`, or with an id a `call`.
struct Request {
    id: Option<Json>,
    name: String,
    payload: Value,
}

fn fields_of(service: &Service, frame: &[u8]) -> Result<Fields, ApiError> {
    let value = json::parse(frame, service.depth_max(), 1);
    Fields::of(value.map_err(|cause| ApiError::bad_request(format!("the frame cannot be read: {cause}")))?)
}

/// Parses a frame. An error comes with the call's id, if that could be read. A repeated hello gives `None`.
fn read_request(service: &Service, frame: &[u8]) -> Result<Option<Request>, (Option<Json>, ApiError)> {
    let mut fields = fields_of(service, frame).map_err(|problem| (None, problem))?;
    let id = match fields.text("type").map_err(|problem| (None, problem))?.as_deref() {
        Some("hello") => return Ok(None),
        Some("send") => None,
        Some("call") => match fields.take("id") {
            id @ (Value::String(_) | Value::Integer(_) | Value::Float(_)) => json::render(&id).ok(),
            _ => return Err((None, ApiError::bad_request("a call needs an id, which is a string or a number"))),
        },
        _ => return Err((None, ApiError::bad_request("type must be send or call"))),
    };
    let named = fields
        .only(&["type", "id", "name", "payload"])
        .and_then(|mut fields| Ok((fields.required_text("name")?, fields)));
    let (name, mut fields) = named.map_err(|problem| (id.clone(), problem))?;
    Ok(Some(Request { id, name, payload: fields.take("payload") }))
}

fn refuse(outbox: &Outbox, id: Option<Json>, error: Json) {
    outbox.push(frames::of_json(&match id {
        Some(id) => json!({ "type": "reply", "id": id, "error": error }),
        None => json!({ "type": "error", "error": error }),
    }));
}

/// A script's error names its files, and a storage error this machine's. Neither is a player's to read.
fn for_a_player(refusal: Refusal) -> Json {
    match refusal {
        Refusal::Failure { failure: failure @ (Failure::Failed | Failure::Storage), .. } => {
            ApiError::from(Refusal::Failure { failure, detail: None }).into_json()
        }
        other => ApiError::from(other).into_json(),
    }
}

async fn ask(service: &Service, client: &Client, outbox: &Outbox, Request { id, name, payload }: Request) {
    let outcome = match service.players.room_to_wait() {
        Some(_room) => client.ask(&name, payload, id.is_some(), CALL_TIMEOUT).await,
        None => Err(Refusal::Busy),
    };
    let not_json = |cause| frames::error("not_json", &format!("reply{cause}"));
    match (outcome.map_err(for_a_player).and_then(|reply| json::render(&reply).map_err(not_json)), id) {
        (Ok(reply), Some(id)) => outbox.push(frames::of_json(&json!({ "type": "reply", "id": id, "reply": reply }))),
        (Ok(_), None) => {}
        (Err(error), id) => refuse(outbox, id, error),
    }
}

impl StreamHandler {
    /// Serves the client until the stream closes. `role` is given if the HTTP request was already authenticated.
    pub async fn serve_client(mut self, role: Option<Role>) {
        let (service, patience) = (self.service.clone(), HELLO_PATIENCE.min(self.service.settings.server.idle));
        let outbox = self.outbox.clone();
        let role = match role {
            Some(role) => Ok(role),
            None => tokio::select! {
                closing = outbox.closed() => Err(closing),
                role = timeout(patience, self.hello()) => role.unwrap_or(Err(Closing::Unauthorized)),
                () = service.reach(Phase::Ended) => Err(Closing::Stopping),
            },
        };
        if let Err(closing) = async { self.attend(role?).await }.await {
            self.outbox.close(closing);
        }
        service.metrics.count_close(self.outbox.closed().await);
        if self.outbox.closing() != Some(Closing::Closed) {
            timeout(GOODBYE_PATIENCE, self.incoming.drain()).await.unwrap_or_default();
        }
    }

    async fn hello(&mut self) -> Result<Role, Closing> {
        let rate = RateLimiter::default();
        let frame = loop {
            if let Some((frame, _)) = self.receive(&rate).await? {
                break frame;
            }
        };
        let mut fields = fields_of(&self.service, &frame).map_err(|_| Closing::Unauthorized)?;
        match (fields.text("type").ok().flatten().as_deref(), fields.text("token")) {
            (Some("hello"), Ok(Some(token))) if !token.is_empty() => role_of(&self.service, &token),
            (Some("hello"), Ok(_)) if self.needs_no_token => Ok(Role::Admin),
            _ => Err(Closing::Unauthorized),
        }
    }

    /// The next frame, and whether it is within the rate. `None` if it was no message.
    async fn receive(&mut self, rate: &RateLimiter) -> Result<Option<(actix_web::web::Bytes, bool)>, Closing> {
        let Some((received, size)) = self.incoming.next().await? else { return Ok(None) };
        self.service.metrics.incoming.count_frame(size);
        match (received, rate.count_frame(size, &self.service.settings.clients)) {
            (_, RateDecision::Closed) => return Err(Closing::RateLimited),
            (Received::Message(frame), verdict) => return Ok(Some((frame, verdict == RateDecision::Allowed))),
            (Received::Ping(bytes), _) => self.outbox.push(frames::control(OpCode::Pong, &bytes)),
            (Received::Pong, _) => {}
        }
        Ok(None)
    }

    async fn attend(&mut self, role: Role) -> Result<(), Closing> {
        let (service, outbox) = (self.service.clone(), self.outbox.clone());
        let (metrics, tick_rate) = (&service.metrics, service.settings.world.rules.tick_rate);
        let (viewpoint, rate, lifetime, gauge, welcome) = match role {
            Role::Admin => {
                let welcome = json!({ "type": "welcome", "role": "admin", "actor": null, "view_radius": null, "tick_rate": tick_rate });
                (Viewpoint::Admin, Arc::default(), Duration::MAX, &metrics.admins, welcome)
            }
            Role::Player(session @ Session { actor, radius, .. }) => {
                let welcome = json!({ "type": "welcome", "role": "player", "actor": Id(actor), "view_radius": radius, "tick_rate": tick_rate });
                (
                    Viewpoint::Player { actor, radius },
                    service.players.rate_of(actor),
                    session.time_left(),
                    &metrics.players,
                    welcome,
                )
            }
        };
        if rate.count_connection() != RateDecision::Allowed {
            return Err(Closing::RateLimited);
        }
        let pinned = self.connection.pin(Purpose::Stream).ok_or(Closing::Busy);
        let pinned = pinned.inspect_err(|_| metrics.refused_connections.inc())?;
        outbox.push(frames::of_json(&welcome));
        let Running { engine, keyring, .. } = service.running().map_err(|_| Closing::Stopping)?;
        let (client, _counted) =
            (engine.connect(viewpoint, outbox.clone()).map_err(|_| Closing::Stopping)?, GaugeGuard::new(gauge));
        // A revocation that came after the token was checked has found no stream to close.
        if matches!(role, Role::Player(session) if session.is_revoked(keyring)) {
            outbox.close(Closing::Revoked);
        }

        let (mut waiting, idle) = (FuturesUnordered::new(), service.settings.server.idle);
        let (mut expiry, mut end) = (pin!(sleep(lifetime)), pin!(service.reach(Phase::Ended)));
        let (mut last_heard, mut next_ping) = (Instant::now(), pin!(sleep_until(Instant::now() + idle / 3)));
        let closing = loop {
            tokio::select! {
                biased;
                closing = outbox.closed() => break closing,
                () = &mut expiry => break Closing::Expired,
                () = &mut end => break Closing::Stopping,
                Some(()) = waiting.next() => {}
                received = self.receive(&rate), if waiting.len() < WAITING_MAX => {
                    last_heard = Instant::now();
                    match received.map(|message| message.map(|(frame, is_allowed)| (read_request(&service, &frame), is_allowed))) {
                        Err(closing) => break closing,
                        Ok(None | Some((Ok(None), _))) => {}
                        Ok(Some((Err((id, problem)), _))) => refuse(&outbox, id, problem.into_json()),
                        Ok(Some((Ok(Some(request)), false))) => {
                            refuse(&outbox, request.id, frames::error("rate_limited", frames::meaning(Closing::RateLimited)));
                        }
                        Ok(Some((Ok(Some(request)), true))) => {
                            // Its first poll hands it to the world, so frames enter in the order in which they came.
                            let mut asking = Box::pin(ask(&service, &client, &outbox, request));
                            waiting.extend((&mut asking).now_or_never().is_none().then_some(asking));
                        }
                    }
                }
                () = &mut next_ping => {
                    if last_heard.elapsed() >= idle {
                        break Closing::Idle;
                    }
                    outbox.push(frames::control(OpCode::Ping, b""));
                    next_ping.as_mut().reset(Instant::now() + idle / 3);
                }
            }
        };
        outbox.close(closing);
        client.leave();
        drop(pinned);
        // Requests that the client sent before it left must still take effect, and dropping their futures would cancel
        // them.
        let last_words = timeout(CALL_TIMEOUT, waiting.for_each(async |()| ()));
        tokio::select! {
            _ = last_words => {}
            () = service.reach(Phase::Ended) => {}
        }
        Ok(())
    }
}
