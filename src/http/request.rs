//! The body, the query and the idempotency key of a request, within their limits.

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, web};
use greenroom_engine::{Engine, Value};

use super::{Problem, Service, json};

const BODY_WAIT_MAX: Duration = Duration::from_secs(30);
const TIMEOUT_DEFAULT: Duration = Duration::from_secs(5);
const TIMEOUT_SECONDS_MAX: f64 = 60.0;

/// The body is JSON whatever its `Content-Type`, since `curl -d` calls it a form.
pub async fn body(service: &Service, body: web::Payload) -> Result<Value, Problem> {
    let bytes_max = service.body_bytes_max;
    let bytes = tokio::time::timeout(BODY_WAIT_MAX, body.to_bytes_limited(bytes_max))
        .await
        .map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "slow_body", "the body did not arrive in time"))?
        .map_err(|_| Problem::too_large(format!("the body is larger than {bytes_max} bytes")))?
        .map_err(|error| Problem::bad_request(format!("the body cannot be read: {error}")))?;
    json::parse(&bytes, service.body_depth_max).map_err(|error| match error.is_data() {
        true => Problem::new(StatusCode::BAD_REQUEST, "bad_payload", format!("the body is refused: {error}")),
        false => Problem::new(StatusCode::BAD_REQUEST, "bad_json", format!("the body is not JSON: {error}")),
    })
}

/// The engine to ask, under the request's `Idempotency-Key` if it has one.
pub fn engine(service: &Service, request: &HttpRequest) -> Result<Engine, Problem> {
    let mut keys = request.headers().get_all("idempotency-key");
    match (keys.next(), keys.next()) {
        (None, _) => Ok(service.engine.clone()),
        (Some(key), None) => Ok(service.engine.with_key(key.as_bytes())?),
        _ => Err(Problem::bad_request("Idempotency-Key is given more than once")),
    }
}

pub fn timeout(request: &HttpRequest) -> Result<Duration, Problem> {
    timeout_or(request, TIMEOUT_DEFAULT)
}

pub fn timeout_or(request: &HttpRequest, default: Duration) -> Result<Duration, Problem> {
    let Some(text) = sole_parameter(request, "timeout")? else { return Ok(default) };
    match text.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(TIMEOUT_SECONDS_MAX))),
        _ => Err(Problem::bad_request(format!("timeout must be a number of seconds above 0, not {text:?}"))),
    }
}

pub fn dry_run(request: &HttpRequest) -> Result<bool, Problem> {
    match sole_parameter(request, "dry_run")?.map(|text| text.to_lowercase()).as_deref() {
        Some("" | "true" | "1") => Ok(true),
        None | Some("false" | "0") => Ok(false),
        Some(text) => Err(Problem::bad_request(format!("dry_run must be true or false, not {text:?}"))),
    }
}

/// Any other parameter is refused: a misspelt `dry_run` must not reload a world.
fn sole_parameter(request: &HttpRequest, known: &str) -> Result<Option<String>, Problem> {
    let mut parameters = web::Query::<Vec<(String, String)>>::from_query(request.query_string())
        .map_err(|error| Problem::bad_request(error.to_string()))?
        .into_inner();
    match parameters.iter().find(|(name, _)| name != known) {
        Some((name, _)) => Err(Problem::bad_request(format!("unknown parameter {name:?}; this route takes {known}"))),
        None if parameters.len() > 1 => Err(Problem::bad_request(format!("{known} is given more than once"))),
        None => Ok(parameters.pop().map(|(_, value)| value)),
    }
}
