//! What a supervisor and Prometheus ask. None of it waits for the world.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::{self, Data};
use prometheus::TextEncoder;
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::http::{ApiError, Phase, Service};

/// A world is stalled when a tick, or what the clock does between two, is overdue by this long.
const STALL: Duration = Duration::from_secs(3);

#[derive(Serialize, ToSchema)]
pub struct Health {
    status: &'static str,
}

fn unavailable(code: &str, message: &str) -> ApiError {
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, code, message)
}

pub fn starting() -> ApiError {
    unavailable("starting", "the world is being loaded or recovered")
}

pub fn at_breakpoint() -> ApiError {
    unavailable("at_breakpoint", "a debugger has stopped the world")
}

pub fn no_quorum() -> ApiError {
    unavailable("storage", "the world is paused until NATS can store its journal, and nothing was changed")
}

/// The engine's main loop also runs while the world is paused, and while the journal cannot be written, so neither
/// counts as a stall.
fn is_stalled(service: &Service) -> bool {
    service.overdue() > STALL
}

pub fn check_ready(service: &Service) -> Result<(), ApiError> {
    service.check_leading(false)?;
    match service.phase() {
        Phase::Starting => Err(starting()),
        Phase::Ready if service.engine()?.status().storage_failing => {
            Err(unavailable("storage", "the world is paused until its journal can be written"))
        }
        Phase::Ready if is_stalled(service) => Err(unavailable("stalled", "the world has stopped ticking")),
        Phase::Ready => Ok(()),
        Phase::Unconfirmed => Err(no_quorum()),
        Phase::Standby => Err(ApiError::standby(None)),
        Phase::Stopping | Phase::Ended => Err(unavailable("stopping", "the service is stopping")),
    }
}

pub async fn health() -> web::Json<Health> {
    web::Json(Health { status: "ok" })
}

pub async fn readiness(service: Data<Service>) -> Result<web::Json<Health>, ApiError> {
    check_ready(&service).map(|()| web::Json(Health { status: "ready" }))
}

pub async fn metrics(service: Data<Service>) -> Result<HttpResponse, ApiError> {
    service.metrics.ready.set(check_ready(&service).is_ok().into());
    service.metrics.stalled.set(is_stalled(&service).into());
    let mut families = service.running().map(|running| running.registry.gather()).unwrap_or_default();
    families.extend(service.metrics.registry.gather());
    let text = TextEncoder::new().encode_to_string(&families).map_err(ApiError::internal)?;
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(untype_bare_counters(&text)))
}

/// Prometheus wants a counter's name to end in `_total`, but scripts choose theirs. Queries do not look at the type.
fn untype_bare_counters(text: &str) -> String {
    let untype = |line| match str::strip_suffix(line, " counter\n") {
        Some(head) if head.starts_with("# TYPE greenroom_script_") && !head.ends_with("_total") => [head, " untyped\n"],
        _ => [line, ""],
    };
    text.split_inclusive('\n').flat_map(untype).collect()
}
