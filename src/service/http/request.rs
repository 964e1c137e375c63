//! The body, the query and the idempotency key of a request, within their limits.

use std::str::FromStr;
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, web};
use greenroom_engine::{Engine, Value};

use super::{ApiError, Service, json};

/// The most items in one answer.
pub const LIMIT_MAX: usize = 1000;
const BODY_WAIT_MAX: Duration = Duration::from_secs(30);
pub const TIMEOUT_DEFAULT: Duration = Duration::from_secs(5);
/// A request waits for the next tick and for the disk, so a shorter timeout could hardly be met.
pub const TIMEOUT_MIN: Duration = Duration::from_millis(200);
pub const TIMEOUT_MAX: Duration = Duration::from_secs(60);

pub async fn body(service: &Service, body: web::Payload) -> Result<Value, ApiError> {
    body_around(0, service, body).await
}

/// Reads a body in which a payload is nested `levels` deep. It is parsed as JSON whatever its `Content-Type`, since
/// `curl -d` labels it a form.
pub async fn body_around(levels: usize, service: &Service, body: web::Payload) -> Result<Value, ApiError> {
    let bytes_max = service.body_bytes_max();
    let bytes = tokio::time::timeout(BODY_WAIT_MAX, body.to_bytes_limited(bytes_max))
        .await
        .map_err(|_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "slow_body", "the body did not arrive in time"))?
        .map_err(|_| ApiError::too_large(format!("the body is larger than {bytes_max} bytes")))?
        .map_err(|error| ApiError::bad_request(format!("the body cannot be read: {error}")))?;
    json::parse(&bytes, service.depth_max(), levels).map_err(|error| match error.is_data() {
        true => ApiError::new(StatusCode::BAD_REQUEST, "bad_payload", format!("the body is refused: {error}")),
        false => ApiError::new(StatusCode::BAD_REQUEST, "bad_json", format!("the body is not JSON: {error}")),
    })
}

/// A handle on the engine that carries the request's `Idempotency-Key`, if it has one.
pub fn engine(service: &Service, request: &HttpRequest) -> Result<Engine, ApiError> {
    let mut keys = request.headers().get_all("idempotency-key");
    match (keys.next(), keys.next()) {
        (None, _) => service.engine(),
        (Some(key), None) => Ok(service.engine()?.with_key(key.as_bytes())?),
        _ => Err(ApiError::bad_request("Idempotency-Key is given more than once")),
    }
}

pub fn timeout(request: &HttpRequest) -> Result<Duration, ApiError> {
    timeout_or(request, TIMEOUT_DEFAULT)
}

pub fn timeout_or(request: &HttpRequest, default: Duration) -> Result<Duration, ApiError> {
    Ok(Query::of(request, &["timeout"])?.seconds("timeout")?.unwrap_or(default).max(TIMEOUT_MIN))
}

pub struct Query(Vec<(String, String)>);

impl Query {
    /// Any other parameter is refused: a misspelt `dry_run` must not reload a world.
    pub fn of(request: &HttpRequest, known: &[&str]) -> Result<Self, ApiError> {
        let parameters = web::Query::<Vec<(String, String)>>::from_query(request.query_string())
            .map_err(|error| ApiError::bad_request(error.to_string()))?
            .into_inner();
        for (place, (name, _)) in parameters.iter().enumerate() {
            if !known.contains(&name.as_str()) {
                let known = known.join(", ");
                return Err(ApiError::bad_request(format!("unknown parameter {name:?}; this route takes {known}")));
            } else if parameters[..place].iter().any(|(earlier, _)| earlier == name) {
                return Err(ApiError::bad_request(format!("{name} is given more than once")));
            }
        }
        Ok(Self(parameters))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == name).map(|(_, text)| text.as_str())
    }

    fn read<T>(&self, name: &str, wanted: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>, ApiError> {
        let refusal = |text| ApiError::bad_request(format!("{name} must be {wanted}, not {text:?}"));
        self.text(name).map(|text| read(text).ok_or_else(|| refusal(text))).transpose()
    }

    /// An empty parameter counts as not given, since forms send those.
    pub fn value<T: FromStr>(
        &self,
        name: &str,
        wanted: &str,
        fits: impl Fn(&T) -> bool,
    ) -> Result<Option<T>, ApiError> {
        let read = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().filter(&fits).map(Some) };
        self.read(name, wanted, read).map(Option::flatten)
    }

    /// Anything over a minute counts as a minute.
    pub fn seconds(&self, name: &str) -> Result<Option<Duration>, ApiError> {
        let read = |text: &str| text.parse().ok().filter(|seconds: &f64| *seconds > 0.0);
        let seconds = self.read(name, "a number of seconds above 0", read)?;
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.min(TIMEOUT_MAX.as_secs_f64()))))
    }

    pub fn flag(&self, name: &str) -> Result<bool, ApiError> {
        let flag = self.read(name, "true or false", |text| match text.to_lowercase().as_str() {
            "" | "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        });
        Ok(flag?.unwrap_or(false))
    }

    pub fn limit(&self, default: usize) -> Result<usize, ApiError> {
        let wanted = format!("a whole number from 1 to {LIMIT_MAX}");
        Ok(self.value("limit", &wanted, |limit| (1..=LIMIT_MAX).contains(limit))?.unwrap_or(default))
    }
}
