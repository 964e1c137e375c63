//! Every error that a client sees: `{"error": {"code", "message"}}`, with a fitting status.

use actix_web::http::StatusCode;
use actix_web::http::header::HeaderName;
use actix_web::{HttpResponse, ResponseError};
use greenroom_engine::{Failure, Refusal};
use serde_json::{Value as Json, json};
use utoipa::ToSchema;

// What `Problem` writes, for the OpenAPI document.
#[derive(ToSchema)]
#[expect(dead_code)]
pub struct ErrorBody {
    #[schema(inline)]
    error: Cause,
}

#[derive(ToSchema)]
#[expect(dead_code)]
struct Cause {
    code: String,
    message: String,
    /// A script's error, or whether a call that timed out has `started`.
    detail: Option<String>,
    /// Of a refused reload.
    file: Option<String>,
    line: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct Problem {
    status: StatusCode,
    error: Json,
    header: Option<Box<(HeaderName, String)>>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, error: json!({ "code": code, "message": message.into() }), header: None }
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

    pub fn header(self, name: HeaderName, value: &str) -> Self {
        Self { header: Some(Box::new((name, value.into()))), ..self }
    }

    /// The object under `error`.
    pub fn into_json(self) -> Json {
        self.error
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    fn field(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.error[name] = value.into();
        self
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if let Some(header) = self.header.clone() {
            response.insert_header(*header);
        }
        response.json(json!({ "error": self.error }))
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Failure { failure, detail } => {
                let (status, meaning) = explain(failure);
                match detail {
                    Some(detail) => {
                        Self::new(status, failure.code(), format!("{meaning}: {detail}")).field("detail", detail)
                    }
                    None => Self::new(status, failure.code(), meaning),
                }
            }
            Refusal::BadName(message) => Self::new(StatusCode::BAD_REQUEST, "bad_name", message),
            Refusal::BadPayload(message) => Self::new(StatusCode::BAD_REQUEST, "bad_payload", message),
            Refusal::TooLarge(message) => Self::too_large(message),
            Refusal::BadScripts(message) => {
                let (file, line) = place(&message);
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "bad_scripts", &message)
                    .field("file", file)
                    .field("line", line)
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
        Failure::Failed | Failure::BadMap | Failure::Deadlock | Failure::Unreachable | Failure::Interrupted => {
            (StatusCode::INTERNAL_SERVER_ERROR, "the script failed")
        }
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
