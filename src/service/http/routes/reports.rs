//! The routes for diagnosing scripts: the latest errors, and the profile.

use std::cmp::Reverse;

use actix_web::web::{self, Data};
use actix_web::{HttpRequest, HttpResponse};
use futures_util::FutureExt;
use greenroom_engine::{FailedActor, RecentError};
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::http::request::Query;
use crate::service::http::schemas::{Id, text};
use crate::service::http::{ApiError, Service};

/// The most handlers, and the most lines, in a profile.
const ROWS_MAX: usize = 500;

#[derive(Serialize, ToSchema)]
pub struct Errors {
    /// The last 100 distinct errors, oldest first.
    errors: Vec<ScriptError>,
}

#[derive(Serialize, ToSchema)]
struct ScriptError {
    /// The place of its last occurrence among all errors of this process.
    number: u64,
    /// How often it has occurred, in all actors of the kind.
    count: u64,
    /// The first 20 actors that had it. The rest of `count` happened in other actors.
    actors: Vec<Culprit>,
    /// This and the fields that follow are those of its last occurrence.
    tick: u64,
    actor: Id,
    kind: String,
    name: Option<String>,
    task: String,
    message: String,
    traceback: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Culprit {
    id: Id,
    name: Option<String>,
    /// How often this actor has had the error.
    count: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Profile {
    /// The real time that it covers.
    seconds: f64,
    /// The most expensive first.
    handlers: Vec<HandlerCost>,
    lines: Vec<LineCost>,
}

#[derive(Serialize, ToSchema)]
struct HandlerCost {
    kind: String,
    handler: String,
    runs: u64,
    steps: u64,
    /// Estimated from the runs that were timed.
    seconds: f64,
}

#[derive(Serialize, ToSchema)]
struct LineCost {
    kind: String,
    at: String,
    source: Option<String>,
    samples: u64,
    /// Estimated from the samples.
    steps: u64,
}

pub async fn errors(service: Data<Service>) -> Result<web::Json<Errors>, ApiError> {
    let culprit = |FailedActor { id, name, count }| Culprit { id: Id(id), name: name.as_deref().map(text), count };
    let describe = |RecentError { number, count, kind, error, actors }| ScriptError {
        number,
        count,
        actors: actors.into_iter().map(culprit).collect(),
        tick: error.tick.0,
        actor: Id(error.who.id),
        kind: text(&kind),
        name: error.who.name.as_deref().map(text),
        task: error.task,
        message: error.message,
        traceback: error.traceback,
    };
    Ok(web::Json(Errors { errors: service.engine()?.errors().into_iter().map(describe).collect() }))
}

pub async fn clear_errors(service: Data<Service>, request: HttpRequest) -> Result<web::Json<Errors>, ApiError> {
    let through = Query::of(&request, &["through"])?.value("through", "an error's number", |_| true)?;
    service.engine()?.clear_errors(through.unwrap_or(u64::MAX));
    errors(service).await
}

fn tabulate(profile: &greenroom_engine::Profile) -> Profile {
    let handlers = profile.handlers.iter().map(|((kind, handler), cost)| HandlerCost {
        kind: kind.clone(),
        handler: handler.clone(),
        runs: cost.count,
        steps: cost.steps,
        seconds: cost.seconds,
    });
    let lines = profile.lines().into_iter().map(|((kind, at, source), cost)| LineCost {
        kind: kind.into(),
        at: at.into(),
        source: source.map(String::from),
        samples: cost.count,
        steps: cost.steps,
    });
    let (mut handlers, mut lines) = (Vec::from_iter(handlers), Vec::from_iter(lines));
    handlers.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    lines.sort_by_key(|line| Reverse(line.steps));
    handlers.truncate(ROWS_MAX);
    lines.truncate(ROWS_MAX);
    Profile { seconds: profile.span.as_secs_f64(), handlers, lines }
}

pub async fn profile(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query = Query::of(&request, &["seconds", "format"])?;
    let format = query.value("format", "json or folded", |format: &String| matches!(&**format, "json" | "folded"))?;
    let (window, engine) = (query.seconds("seconds")?, service.engine()?);
    let mut profile = service.look(engine.profile()).await?;
    if let Some(window) = window {
        service.answer(tokio::time::sleep(window).map(Ok)).await?;
        profile = service.look(engine.profile()).await?.since(&profile);
    }
    Ok(match format.as_deref() {
        Some("folded") => HttpResponse::Ok().content_type("text/plain; charset=utf-8").body(profile.folded()),
        _ => HttpResponse::Ok().json(tabulate(&profile)),
    })
}
