//! The routes for the world's clock and its scripts.

use actix_web::HttpRequest;
use actix_web::web::{self, Data};
use futures_util::FutureExt;
use greenroom_engine::Status;
use serde::Serialize;
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::probes;
use crate::service::http::request::{self, Query};
use crate::service::http::schemas::Id;
use crate::service::http::{ApiError, Service};
use crate::service::reload::Outcome;

#[derive(Serialize, ToSchema)]
pub struct World {
    name: String,
    /// How many ticks have run.
    tick: u64,
    tick_rate: f64,
    /// Simulated seconds.
    time: f64,
    paused: bool,
    /// A debugger has stopped the world.
    at_breakpoint: bool,
    actors: usize,
    scripts_version: String,
    /// Changes when the service restarts.
    process: String,
    /// Why `/readyz` fails, if it does: a code such as `stalled`, `storage` or `stopping`.
    trouble: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Reloaded {
    scripts_version: String,
    /// The actors whose `reloaded` failed.
    quarantined: Vec<Id>,
    /// The sections of the settings that have changed and were not applied, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    needs_restart: Option<Vec<&'static str>>,
}

#[derive(Serialize, ToSchema)]
pub struct LastReload {
    /// How many reloads this process has applied or refused.
    number: u64,
    /// If the last one was refused, the error that `POST /v1/reload` gives for it.
    #[schema(value_type = Option<Object>)]
    error: Option<Json>,
    /// The scripts that are running.
    scripts_version: String,
    /// How many actors are in quarantine now, for any reason.
    in_quarantine: usize,
    /// The sections of the settings that have changed and were not applied.
    needs_restart: Vec<&'static str>,
}

type Answer = Result<web::Json<World>, ApiError>;

pub async fn status(service: Data<Service>) -> Answer {
    let Status { tick, time, paused, at_breakpoint, actors, scripts_version, .. } = service.engine()?.status();
    let (name, tick_rate) = (service.settings.world.rules.name.clone(), service.settings.world.rules.tick_rate);
    let trouble = probes::check_ready(&service).err().map(|error| error.into_code_and_message().0);
    let process = service.process.clone();
    Ok(web::Json(World {
        name,
        tick,
        tick_rate,
        time,
        paused,
        at_breakpoint,
        actors,
        scripts_version,
        process,
        trouble,
    }))
}

pub async fn pause(service: Data<Service>, request: HttpRequest) -> Answer {
    service.answer(request::engine(&service, &request)?.pause(request::timeout(&request)?)).await?;
    status(service).await
}

pub async fn resume(service: Data<Service>, request: HttpRequest) -> Answer {
    service.answer(request::engine(&service, &request)?.resume(request::timeout(&request)?)).await?;
    status(service).await
}

pub async fn step(service: Data<Service>, request: HttpRequest) -> Answer {
    service.answer(request::engine(&service, &request)?.step(request::timeout(&request)?)).await?;
    status(service).await
}

pub async fn reload(service: Data<Service>, request: HttpRequest) -> Result<web::Json<Reloaded>, ApiError> {
    let (engine, dry_run) = (request::engine(&service, &request)?, Query::of(&request, &["dry_run"])?.flag("dry_run")?);
    let Outcome { result, needs_restart, .. } =
        service.answer(service.running()?.reloader.reload_through(&engine, dry_run).map(Ok)).await?;
    let greenroom_engine::Reloaded { scripts_version, quarantined } = result?;
    let quarantined = quarantined.into_iter().map(Id).collect();
    let needs_restart = Some(needs_restart).filter(|sections| !sections.is_empty());
    Ok(web::Json(Reloaded { scripts_version, quarantined, needs_restart }))
}

pub async fn last_reload(service: Data<Service>) -> Result<web::Json<LastReload>, ApiError> {
    let (number, refusal, needs_restart) = match service.running()?.reloader.latest() {
        Some(Outcome { number, result, needs_restart }) => (number, result.err(), needs_restart),
        None => (0, None, Vec::new()),
    };
    let (engine, error) = (service.engine()?, refusal.map(|refusal| ApiError::from(refusal).into_json()));
    let (scripts_version, in_quarantine) = (engine.status().scripts_version, engine.quarantined());
    Ok(web::Json(LastReload { number, error, scripts_version, in_quarantine, needs_restart }))
}
