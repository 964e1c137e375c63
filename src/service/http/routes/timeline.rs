//! The route for an actor's timeline.

use actix_web::HttpRequest;
use actix_web::web::{self, Data, Path};
use greenroom_engine::Target;
use greenroom_script::Happening;
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::http::request::Query;
use crate::service::http::schemas::Id;
use crate::service::http::{ApiError, Service};

#[derive(Serialize, ToSchema)]
pub struct Timeline {
    id: Id,
    /// Oldest first. The newest 1,000 are kept.
    entries: Vec<TimelineEntry>,
    /// The `after` for the next request. If it is below the last one, the recording has begun again.
    next: u64,
    /// How many entries after `after` are no longer kept.
    dropped: u64,
}

#[derive(Serialize, ToSchema)]
struct TimelineEntry {
    number: u64,
    tick: u64,
    /// `life`, `mail_in`, `mail_out`, `state`, `walk`, `sight`, `request`, `error` or `output`.
    kind: &'static str,
    text: String,
    /// The file and line of the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
}

pub async fn read(
    service: Data<Service>,
    of: Path<String>,
    request: HttpRequest,
) -> Result<web::Json<Timeline>, ApiError> {
    let after = Query::of(&request, &["after"])?.value("after", "a whole number", |_| true)?.unwrap_or(0);
    let timeline = service.look(service.engine()?.timeline(Target::parse(&of), after)).await?;
    let entry =
        |(number, Happening { tick, topic, text, at })| TimelineEntry { number, tick, kind: topic.name(), text, at };
    let entries = timeline.happenings.into_iter().map(entry).collect();
    Ok(web::Json(Timeline { id: Id(timeline.actor), entries, next: timeline.last, dropped: timeline.dropped }))
}
