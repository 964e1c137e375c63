//! The routes for the world's clock and its scripts.

use actix_web::HttpRequest;
use actix_web::web::{self, Data};
use greenroom_engine::Status;
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::http::request::{self, Query};
use crate::service::http::schemas::Id;
use crate::service::http::{ApiError, Service};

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
}

#[derive(Serialize, ToSchema)]
pub struct Reloaded {
    scripts_version: String,
    /// The actors whose `reloaded` failed.
    quarantined: Vec<Id>,
}

type Answer = Result<web::Json<World>, ApiError>;

pub async fn status(service: Data<Service>) -> Answer {
    let Status { tick, time, paused, at_breakpoint, actors, scripts_version, .. } = service.engine()?.status();
    let (name, tick_rate) = (service.settings.world.rules.name.clone(), service.settings.world.rules.tick_rate);
    Ok(web::Json(World { name, tick, tick_rate, time, paused, at_breakpoint, actors, scripts_version }))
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
    let reloaded = service.answer(service.running()?.reloader.reload_through(&engine, dry_run)).await?;
    let quarantined = reloaded.quarantined.into_iter().map(Id).collect();
    Ok(web::Json(Reloaded { scripts_version: reloaded.scripts_version, quarantined }))
}
