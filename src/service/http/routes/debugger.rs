//! The routes through which `greenroom debug` attaches. They carry messages of the Debug Adapter Protocol.
//!
//! A session lasts only as long as its messages are polled for, so an editor that disappears cannot hold the world.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Path, Payload};
use serde::Serialize;
use serde_json::{Value as Json, json};
use tokio::sync::Notify;
use utoipa::ToSchema;

use crate::debug::{Arguments, Debugger, Event, Files, Outlet, Request, Session, SessionOptions, Subject};
use crate::json::render;
use crate::service::http::auth::access::generate_token;
use crate::service::http::response::{Created, Queued};
use crate::service::http::schemas::Accepted;
use crate::service::http::{ApiError, Phase, Service, request};

/// A poll is answered after this long even if there is no message.
const POLL_WAIT: Duration = Duration::from_millis(500);
/// The session ends when no request has come for this long.
const LAPSE: Duration = Duration::from_secs(3);
const LAPSE_CHECK_PERIOD: Duration = Duration::from_millis(50);
/// What scripts print is dropped while this many bytes of messages wait to be polled.
const WAITING_BYTES_MAX: usize = 4 << 20;
/// A request nests no deeper, whatever `limits.message_depth` allows the scripts.
const MESSAGE_DEPTH: usize = 8;

/// The service's one session.
#[derive(Default)]
pub struct DebugSlot(Mutex<Option<Attached>>);

struct Attached {
    id: String,
    events: Sender<Event>,
    mail: Arc<Mail>,
    heard_at: Instant,
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.events.send(Event::Closed).unwrap_or_default();
        self.mail.arrival.notify_one();
        tracing::info!("the debugger has detached");
    }
}

/// The messages that wait for the editor.
#[derive(Default)]
struct Mail {
    waiting: Mutex<Waiting>,
    arrival: Notify,
}

#[derive(Default)]
struct Waiting {
    messages: Vec<Json>,
    output_bytes: usize,
    dropped_lines: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mail {
    fn push(&self, message: Json) {
        const ENVELOPE_BYTES: usize = 100;
        let mut waiting = lock(&self.waiting);
        if let Some(output) = message["body"]["output"].as_str() {
            if waiting.output_bytes + output.len() > WAITING_BYTES_MAX {
                return waiting.dropped_lines += 1;
            }
            waiting.output_bytes += output.len() + ENVELOPE_BYTES;
        }
        waiting.messages.push(message);
        self.arrival.notify_one();
    }

    fn take(&self) -> Vec<Json> {
        let Waiting { mut messages, dropped_lines, .. } = std::mem::take(&mut *lock(&self.waiting));
        let note =
            json!({ "category": "console", "output": format!("{dropped_lines} lines of output were dropped.\n") });
        messages.extend((dropped_lines > 0).then(|| json!({ "type": "event", "event": "output", "body": note })));
        messages
    }
}

impl DebugSlot {
    /// Uses the session, which renews it.
    fn with<T>(&self, id: &str, act: impl FnOnce(&Attached) -> T) -> Result<T, ApiError> {
        let mut slot = lock(&self.0);
        let gone = || ApiError::new(StatusCode::NOT_FOUND, "no_session", "the service has no such debugging session");
        let attached = slot.as_mut().filter(|attached| attached.id == id).ok_or_else(gone)?;
        attached.heard_at = Instant::now();
        Ok(act(attached))
    }
}

#[derive(Serialize, ToSchema)]
pub struct DebugSession {
    session: String,
}

#[derive(Serialize, ToSchema)]
pub struct DebugMessages {
    /// Responses and events, without their `seq`.
    messages: Vec<Json>,
}

/// The options of `initialize` and `attach` that concern the service.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DebugOptions {
    /// The world's folder on the editor's disk.
    world: Option<String>,
    /// The only actor that stops.
    actor: Option<String>,
    stop_on_entry: Option<bool>,
    lines_start_at1: Option<bool>,
    columns_start_at1: Option<bool>,
}

/// A request of the Debug Adapter Protocol.
#[derive(Serialize, ToSchema)]
pub struct DebugRequest {
    seq: u64,
    #[schema(pattern = "^request$")]
    r#type: String,
    command: String,
    arguments: Option<Json>,
}

/// Ends the session once it has lapsed, or the service is stopping.
async fn end_when_due(service: Data<Service>, id: String) {
    loop {
        tokio::time::sleep(LAPSE_CHECK_PERIOD).await;
        let mut slot = lock(&service.debug.0);
        let Some(attached) = slot.as_ref().filter(|attached| attached.id == id) else { return };
        if attached.heard_at.elapsed() > LAPSE || *service.phase.borrow() >= Phase::Stopping {
            return *slot = None;
        }
    }
}

pub async fn attach(service: Data<Service>, body: Payload) -> Result<Created<DebugSession>, ApiError> {
    let arguments = Arguments(render(&request::body_around(MESSAGE_DEPTH, &service, body).await?));
    if !arguments.0.is_object() {
        return Err(ApiError::bad_request("the body must be an object"));
    }
    let options = SessionOptions::read(&arguments, &arguments).map_err(ApiError::bad_request)?;
    let root = arguments.text("world").map_err(ApiError::bad_request)?.map(Into::into);
    let (engine, id) = (service.engine()?, generate_token().map_err(ApiError::internal)?);
    let mut slot = lock(&service.debug.0);
    if slot.is_some() {
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            "debugger_attached",
            "another debugger is attached to the service",
        ));
    }
    let ((events, queue), mail) = (mpsc::channel(), Arc::<Mail>::default());
    let inbox = mail.clone();
    let outlet = Outlet::new(move |message| inbox.push(message));
    let debugger = Debugger::new(events.clone(), outlet.clone());
    let subject = Subject::Live { watching: Some(engine.watch(debugger.clone())), debugger, start: Box::new(|| ()) };
    let files = Files::elsewhere(root, move |name| engine.program().scripts.files.get(name).cloned()).for_service();
    Session::spawn(subject, files, options, outlet, (events.clone(), queue)).map_err(ApiError::internal)?;
    *slot = Some(Attached { id: id.clone(), events, mail, heard_at: Instant::now() });
    tracing::info!("a debugger has attached");
    actix_web::rt::spawn(end_when_due(service.clone(), id.clone()));
    Ok(Created::new(DebugSession { session: id }))
}

pub async fn send(service: Data<Service>, id: Path<String>, body: Payload) -> Result<Queued<Accepted>, ApiError> {
    let message = render(&request::body_around(MESSAGE_DEPTH, &service, body).await?);
    let request =
        Request::of(message).ok_or_else(|| ApiError::bad_request("the body is not a request of the protocol"))?;
    let is_last = request.command == "disconnect";
    service.debug.with(&id, |attached| attached.events.send(Event::Request(request)).unwrap_or_default())?;
    if is_last {
        detach(service, id).await?;
    }
    Ok(Queued::new(Accepted {}))
}

pub async fn poll(service: Data<Service>, id: Path<String>) -> Result<web::Json<DebugMessages>, ApiError> {
    let mail = service.debug.with(&id, |attached| attached.mail.clone())?;
    tokio::time::timeout(POLL_WAIT, mail.arrival.notified()).await.unwrap_or_default();
    Ok(web::Json(DebugMessages { messages: mail.take() }))
}

pub async fn detach(service: Data<Service>, id: Path<String>) -> Result<web::Json<Accepted>, ApiError> {
    service.debug.with(&id, |_| ())?;
    lock(&service.debug.0).take_if(|attached| attached.id == *id);
    Ok(web::Json(Accepted {}))
}
