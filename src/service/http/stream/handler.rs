//! Handles one WebSocket client, from its hello frame to the close.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_http::ws::OpCode;
use actix_web::web::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use greenroom_engine::{BackendHello, Client, Closing, Failure, Outbox, Refusal, Value, Viewpoint};
use serde_json::{Value as Json, json};
use tokio::time::{sleep, timeout};

use super::calls::{self, refuse};
use super::heartbeat::Heartbeat;
use super::incoming::{Incoming, Received};
use super::rate::{RateDecision, RateLimiter};
use super::{backend, frames, role_of};
use crate::service::http::auth::sessions::Session;
use crate::service::http::fields::Fields;
use crate::service::http::metrics::GaugeGuard;
use crate::service::http::schemas::Id;
use crate::service::http::server::connections::{Connection, Purpose};
use crate::service::http::{ApiError, Phase, Running, Service, json};

const HELLO_PATIENCE: Duration = Duration::from_secs(5);
const GOODBYE_PATIENCE: Duration = Duration::from_millis(500);
const LAST_REQUESTS_PATIENCE: Duration = Duration::from_secs(5);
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

/// What a hello asks for.
enum Hello {
    Viewer(Role),
    Backend(BackendHello),
}

/// A `send`, or with an id a `call`.
struct Request {
    id: Option<Json>,
    name: String,
    payload: Value,
    timeout: Duration,
}

fn fields_of(service: &Service, frame: &[u8]) -> Result<Fields, ApiError> {
    let value = json::parse(frame, service.depth_max(), 1);
    Fields::of(value.map_err(|cause| ApiError::bad_request(format!("the frame cannot be read: {cause}")))?)
}

/// Parses a frame. An error comes with the call's id, if that could be read. A ping or a repeated hello gives
/// `None`.
fn read_request(service: &Service, outbox: &Outbox, frame: &[u8]) -> Result<Option<Request>, (Option<Json>, ApiError)> {
    let mut fields = fields_of(service, frame).map_err(|problem| (None, problem))?;
    let id = match fields.text("type").map_err(|problem| (None, problem))?.as_deref() {
        Some("hello") if fields.take("role") == "backend".into() => {
            let problem = "role: a backend's hello must be its first frame, with the token in it and not in a header";
            return Err((None, ApiError::bad_request(problem)));
        }
        Some("hello") => return Ok(None),
        Some("ping") => {
            outbox.push(frames::pong());
            return Ok(None);
        }
        Some("send") => None,
        Some("call") => Some(calls::id(&mut fields).map_err(|problem| (None, problem))?),
        _ => return Err((None, ApiError::bad_request("type must be send, call or ping"))),
    };
    let read = |mut fields: Fields| {
        let (name, timeout) = (fields.required_text("name")?, calls::timeout(&mut fields)?);
        Ok(Some(Request { id: id.clone(), name, payload: fields.take("payload"), timeout }))
    };
    fields.only(&["type", "id", "name", "payload", "timeout"]).and_then(read).map_err(|problem| (id, problem))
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

async fn ask(service: &Service, client: &Client, outbox: &Outbox, Request { id, name, payload, timeout }: Request) {
    let outcome = match service.players.room_to_wait() {
        Some(_room) => client.ask(&name, payload, id.is_some(), timeout).await,
        None => Err(Refusal::Busy),
    };
    calls::answer(outbox, id, outcome.map_err(for_a_player));
}

impl StreamHandler {
    /// Serves the client until the stream closes. `role` is given if the HTTP request was already authenticated.
    pub async fn serve_client(mut self, role: Option<Role>) {
        let (service, patience) = (self.service.clone(), HELLO_PATIENCE.min(self.service.settings.server.idle));
        let outbox = self.outbox.clone();
        let hello = match role {
            Some(role) => Ok(Hello::Viewer(role)),
            None => tokio::select! {
                closing = outbox.closed() => Err(closing),
                hello = timeout(patience, self.hello()) => hello.unwrap_or(Err(Closing::Unauthorized)),
                () = service.reach(Phase::Ended) => Err(Closing::Stopping),
            },
        };
        let served = match hello {
            Ok(Hello::Viewer(role)) => self.attend(role).await,
            Ok(Hello::Backend(hello)) => self.attend_backend(hello).await,
            Err(closing) => Err(closing),
        };
        if let Err(closing) = served {
            self.outbox.close(closing);
        }
        service.metrics.count_close(self.outbox.closed().await);
        if self.outbox.closing() != Some(Closing::Closed) {
            timeout(GOODBYE_PATIENCE, self.incoming.drain()).await.unwrap_or_default();
        }
    }

    async fn hello(&mut self) -> Result<Hello, Closing> {
        let rate = RateLimiter::default();
        let frame = loop {
            if let Some((frame, _)) = self.receive(Some(&rate)).await? {
                break frame;
            }
        };
        let mut fields = fields_of(&self.service, &frame).map_err(|_| Closing::Unauthorized)?;
        let role = match (fields.text("type").ok().flatten().as_deref(), fields.text("token")) {
            (Some("hello"), Ok(Some(token))) if !token.is_empty() => role_of(&self.service, &token)?,
            (Some("hello"), Ok(_)) if self.needs_no_token => Role::Admin,
            _ => return Err(Closing::Unauthorized),
        };
        match (fields.text("role").as_ref().map(Option::as_deref), role) {
            (Ok(Some("backend")), Role::Player(_)) => Err(Closing::Unauthorized),
            (Ok(Some("backend")), Role::Admin) => {
                backend::read_hello(fields).map(Hello::Backend).map_err(|problem| self.refuse_hello(problem))
            }
            (Ok(None | Some("player" | "admin")), role) => Ok(Hello::Viewer(role)),
            _ => Err(self.refuse_hello(ApiError::bad_request("role must be backend, player or admin"))),
        }
    }

    pub(super) fn refuse_hello(&self, problem: ApiError) -> Closing {
        refuse(&self.outbox, None, problem.into_json());
        Closing::BadHello
    }

    /// The next frame, and whether it is within the rate, if there is a limit. `None` if it was no message.
    pub(super) async fn receive(&mut self, rate: Option<&RateLimiter>) -> Result<Option<(Bytes, bool)>, Closing> {
        let Some((received, size)) = self.incoming.next().await? else { return Ok(None) };
        self.service.metrics.incoming.count_frames(1, size);
        match (
            received,
            rate.map_or(RateDecision::Allowed, |rate| rate.count_frame(size, &self.service.settings.clients)),
        ) {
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
                (Viewpoint::Admin, Arc::<RateLimiter>::default(), Duration::MAX, &metrics.admins, welcome)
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
        let running = service.running().map_err(|_| Closing::Stopping)?;
        let Running { engine, keyring, .. } = &*running;
        let (client, _counted) =
            (engine.connect(viewpoint, outbox.clone()).map_err(|_| Closing::Stopping)?, GaugeGuard::new(gauge));
        // A revocation that came after the token was checked has found no stream to close.
        if matches!(role, Role::Player(session) if session.is_revoked(keyring)) {
            outbox.close(Closing::Revoked);
        }

        let (mut waiting, mut heartbeat) = (FuturesUnordered::new(), Heartbeat::new(service.settings.server.idle));
        let (mut expiry, mut end) = (pin!(sleep(lifetime)), pin!(service.reach(Phase::Ended)));
        let closing = loop {
            tokio::select! {
                biased;
                closing = outbox.closed() => break closing,
                () = &mut expiry => break Closing::Expired,
                () = &mut end => break Closing::Stopping,
                Some(()) = waiting.next() => {}
                received = self.receive(Some(&rate)), if waiting.len() < WAITING_MAX => {
                    heartbeat.note_heard();
                    match received.map(|message| message.map(|(frame, is_allowed)| (read_request(&service, &outbox, &frame), is_allowed))) {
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
                () = heartbeat.due() => {
                    if let Err(closing) = heartbeat.beat(&outbox, waiting.len() < WAITING_MAX) {
                        break closing;
                    }
                }
            }
        };
        outbox.close(closing);
        client.leave();
        drop(pinned);
        finish_requests(&service, waiting).await;
        Ok(())
    }
}

/// Requests that a client sent before it left must still take effect, and dropping their futures would cancel them.
pub(super) async fn finish_requests(service: &Service, waiting: FuturesUnordered<impl Future<Output = ()>>) {
    tokio::select! {
        _ = timeout(LAST_REQUESTS_PATIENCE, waiting.for_each(async |()| ())) => {}
        () = service.reach(Phase::Ended) => {}
    }
}
