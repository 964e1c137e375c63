//! Every error that a client sees: `{"error": {"code", "message"}}`, with a fitting status.

use actix_web::http::StatusCode;
use actix_web::http::header::HeaderName;
use actix_web::{HttpResponse, ResponseError};
use greenroom_engine::{Failure, Refusal};
use serde::Serialize;
use serde_json::{Value as Json, json};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct ErrorBody {
    #[schema(inline)]
    error: Cause,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
struct Cause {
    code: String,
    /// A script's error, or whether a call that timed out has `started`.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    /// Of a refused reload.
    // `file` and `line` are null if a refused reload has no place, and are left out of any other error.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    file: Option<Option<String>>,
    /// With `standby`: the leader's URL, or null while there is no leader.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    leader: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>)]
    line: Option<Option<u32>>,
    message: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{}", json!(.cause))]
pub struct ApiError {
    status: StatusCode,
    cause: Box<Cause>,
    header: Option<Box<(HeaderName, String)>>,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        let cause = Cause { code: code.into(), message: message.into(), ..Cause::default() };
        Self { status, cause: Box::new(cause), header: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", cause.to_string())
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }

    pub fn standby(leader: Option<&str>) -> Self {
        let message =
            leader.map_or("this process does not lead the world".into(), |url| format!("the leader is {url}"));
        let mut error = Self::new(StatusCode::SERVICE_UNAVAILABLE, "standby", message);
        error.cause.leader = Some(leader.map(String::from));
        error
    }

    pub fn unconfirmed() -> Self {
        let message = "this process has lost NATS or the lead, and the request may or may not take effect; \
            retry it with the same Idempotency-Key";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unconfirmed", message)
    }

    pub fn header(self, name: HeaderName, value: &str) -> Self {
        Self { header: Some(Box::new((name, value.into()))), ..self }
    }

    /// The object under `error`.
    pub fn into_json(self) -> Json {
        json!(self.cause)
    }

    pub fn into_code_and_message(self) -> (String, String) {
        (self.cause.code, self.cause.message)
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    fn with_detail(mut self, detail: String) -> Self {
        self.cause.detail = Some(detail);
        self
    }

    fn with_place(mut self, (file, line): (Option<&str>, Option<u32>)) -> Self {
        (self.cause.file, self.cause.line) = (Some(file.map(String::from)), Some(line));
        self
    }
}

impl ResponseError for ApiError {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if let Some(header) = self.header.clone() {
            response.insert_header(*header);
        }
        response.json(ErrorBody { error: Cause::clone(&self.cause) })
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Failure { failure, detail } => {
                let (status, meaning) = explain(failure);
                match detail {
                    Some(detail) => {
                        Self::new(status, failure.code(), format!("{meaning}: {detail}")).with_detail(detail)
                    }
                    None => Self::new(status, failure.code(), meaning),
                }
            }
            Refusal::BadName(message) => Self::new(StatusCode::BAD_REQUEST, "bad_name", message),
            Refusal::BadPayload(message) => Self::new(StatusCode::BAD_REQUEST, "bad_payload", message),
            Refusal::TooLarge(message) => Self::too_large(message),
            Refusal::BadScripts(message) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "bad_scripts", &message).with_place(place(&message))
            }
            Refusal::Busy => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "busy", "too many requests are waiting; try again")
            }
            Refusal::Stopped => Self::new(StatusCode::SERVICE_UNAVAILABLE, "stopped", "the world has ended"),
        }
    }
}

fn explain(failure: Failure) -> (StatusCode, &'static str) {
    match failure {
        Failure::NoActor => (StatusCode::NOT_FOUND, "there is no such actor"),
        Failure::NoHandler => (StatusCode::NOT_FOUND, "the actor has no handler for this message"),
        Failure::MailboxFull => (StatusCode::TOO_MANY_REQUESTS, "the actor's mailbox is full"),
        Failure::Quarantined => (StatusCode::CONFLICT, "the actor is quarantined until it is revived or reloaded"),
        Failure::Storage => (StatusCode::SERVICE_UNAVAILABLE, "it could not be stored, and nothing was changed"),
        Failure::Busy => (StatusCode::SERVICE_UNAVAILABLE, "too many saves are waiting"),
        Failure::KeyReused => (StatusCode::CONFLICT, "this Idempotency-Key was used for another request"),
        Failure::NoKind => (StatusCode::UNPROCESSABLE_ENTITY, "there is no such kind"),
        Failure::NameTaken => (StatusCode::CONFLICT, "the name is taken"),
        Failure::WorldFull => (StatusCode::TOO_MANY_REQUESTS, "the world is at its limit"),
        Failure::Timeout => (StatusCode::GATEWAY_TIMEOUT, "the actor did not answer in time"),
        Failure::Version | Failure::NotPortable => (StatusCode::CONFLICT, "the actor cannot migrate"),
        Failure::Failed
        | Failure::BadMap
        | Failure::Deadlock
        | Failure::Unreachable
        | Failure::Interrupted
        | Failure::Lost
        | Failure::NoService
        | Failure::TooLarge
        | Failure::NoResource => (StatusCode::INTERNAL_SERVER_ERROR, "the script failed"),
    }
}

/// What a message that starts with `file:line: ` or `file: ` says of its place.
fn place(message: &str) -> (Option<&str>, Option<u32>) {
    let Some((place, _)) = message.lines().next().and_then(|line| line.split_once(": ")) else { return (None, None) };
    match place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?))) {
        Some((file, line)) => (Some(file), Some(line)),
        None => (Some(place).filter(|file| std::path::Path::new(file).extension().is_some()), None),
    }
}
