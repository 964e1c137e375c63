//! The routes that talk to one actor, or to all that listen.

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Path, Payload};
use greenroom_engine::{Target, Value};
use serde::Serialize;
use serde_json::Value as Json;
use utoipa::ToSchema;

use crate::service::http::response::Queued;
use crate::service::http::schemas::Accepted;
use crate::service::http::{ApiError, Service, json, request};

#[derive(Serialize, ToSchema)]
pub struct Reply {
    /// The handler's first result.
    reply: Json,
    results: Vec<Json>,
}

#[derive(ToSchema)]
pub struct Code {
    /// An expression or statements, with `self` in scope.
    #[schema(example = "return world.time()")]
    code: String,
}

impl Code {
    fn read(body: &Value) -> Result<Self, ApiError> {
        if let Value::Table(table) = body
            && let Value::String(code) = table.field(b"code")
        {
            return Ok(Self { code: String::from_utf8_lossy(code).into() });
        }
        Err(ApiError::bad_request(r#"the body must hold Lua as a string, such as {"code": "return self"}"#))
    }
}

#[derive(Serialize, ToSchema)]
pub struct Results {
    results: Vec<Json>,
}

#[derive(Serialize, ToSchema)]
pub struct Revived {
    /// Whether it was in quarantine.
    revived: bool,
}

pub async fn queue_event(
    service: Data<Service>,
    name: Path<String>,
    request: HttpRequest,
    body: Payload,
) -> Result<Queued<Accepted>, ApiError> {
    let (payload, engine) = (request::body(&service, body).await?, request::engine(&service, &request)?);
    service.answer(engine.queue_event(&name, payload, request::timeout(&request)?)).await?;
    Ok(Queued::new(Accepted {}))
}

pub async fn send(
    service: Data<Service>,
    path: Path<(String, String)>,
    request: HttpRequest,
    body: Payload,
) -> Result<Queued<Accepted>, ApiError> {
    let (to, name) = path.into_inner();
    let (payload, engine) = (request::body(&service, body).await?, request::engine(&service, &request)?);
    service.answer(engine.send(Target::parse(&to), &name, payload, request::timeout(&request)?)).await?;
    Ok(Queued::new(Accepted {}))
}

pub async fn call(
    service: Data<Service>,
    path: Path<(String, String)>,
    request: HttpRequest,
    body: Payload,
) -> Result<web::Json<Reply>, ApiError> {
    let (to, name) = path.into_inner();
    let (payload, engine) = (request::body(&service, body).await?, request::engine(&service, &request)?);
    let call = engine.call(Target::parse(&to), &name, payload, request::timeout(&request)?);
    let results = render(&service.answer(call).await?)?;
    Ok(web::Json(Reply { reply: results.first().cloned().unwrap_or_default(), results }))
}

pub async fn eval(
    service: Data<Service>,
    to: Path<String>,
    request: HttpRequest,
    body: Payload,
) -> Result<web::Json<Results>, ApiError> {
    let Code { code } = Code::read(&request::body(&service, body).await?)?;
    let engine = request::engine(&service, &request)?;
    let results = service.answer(engine.eval(Target::parse(&to), &code, request::timeout(&request)?)).await?;
    Ok(web::Json(Results { results: results.iter().map(crate::json::render).collect() }))
}

pub async fn revive(
    service: Data<Service>,
    to: Path<String>,
    request: HttpRequest,
) -> Result<web::Json<Revived>, ApiError> {
    let engine = request::engine(&service, &request)?;
    let revived = service.answer(engine.revive(Target::parse(&to), request::timeout(&request)?)).await?;
    Ok(web::Json(Revived { revived }))
}

/// An error counts results from 1, as Lua does, and calls the first `reply`.
fn render(results: &[Value]) -> Result<Vec<Json>, ApiError> {
    let rendered = results.iter().zip(1..).map(|(result, place)| {
        json::render(result).map_err(|error| {
            let name = if place == 1 { "reply".into() } else { format!("results[{place}]") };
            ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "not_json", format!("{name}{error}"))
        })
    });
    rendered.collect()
}
