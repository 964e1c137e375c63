//! The service, over HTTP. The token goes to the address that was given, and to no proxy or redirection.

use std::time::Duration;

use serde_json::Value as Json;
use ureq::Agent;
use ureq::http::{Request, Uri};

use crate::Error;

/// The longest that the service lets a request wait.
pub const WAIT_SECONDS: u64 = 60;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_BYTES_MAX: u64 = 32 << 20;

pub struct ApiClient {
    agent: Agent,
    /// With no `/` at its end.
    pub url: String,
    pub token: Option<String>,
}

pub struct RequestError {
    /// The HTTP status, unless no answer came.
    pub status: Option<u16>,
    pub message: String,
}

impl From<String> for RequestError {
    fn from(message: String) -> Self {
        Self { status: None, message }
    }
}

/// Percent-encodes one segment of a path, or one value of a query.
pub fn encoded(text: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || byte == b'_' {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

impl ApiClient {
    /// No error shows the address, which could have a secret in it.
    pub fn new(address: &str, token: Option<String>) -> Result<Self, Error> {
        let url = if address.contains("://") { address.into() } else { format!("http://{address}") };
        if url.contains(['@', '?', '#']) {
            return Err(Error::at("URL", "it takes no user, query or fragment; give the token with --token-file"));
        }
        let is_web = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|host| !host.is_empty())
        };
        if !url.parse().is_ok_and(|uri| is_web(&uri)) {
            return Err(Error::at("URL", "it must be like http://127.0.0.1:7878"));
        }
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        // The service closes idle connections, and a prompt is mostly idle, so none is kept for reuse.
        let config = config.max_idle_connections(0).timeout_connect(Some(CONNECT_TIMEOUT));
        let agent = config.timeout_global(Some(Duration::from_secs(WAIT_SECONDS + 15))).build().into();
        Ok(Self { agent, url: url.trim_end_matches('/').into(), token })
    }

    pub fn get(&self, path: &str) -> Result<Json, RequestError> {
        self.ask("GET", path, String::new())
    }

    pub fn post(&self, path: &str, body: Option<Json>) -> Result<Json, RequestError> {
        self.ask("POST", path, body.map(|body| body.to_string()).unwrap_or_default())
    }

    fn ask(&self, method: &str, path: &str, body: String) -> Result<Json, RequestError> {
        let mut request = Request::builder().method(method).uri(format!("{}/v1{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let request =
            request.header("Content-Type", "application/json").body(body).map_err(|cause| cause.to_string())?;
        let unreachable = |cause: ureq::Error| format!("no answer from {}: {cause}", self.url);
        let mut response = self.agent.run(request).map_err(unreachable)?;
        let bytes = response.body_mut().with_config().limit(ANSWER_BYTES_MAX).read_to_vec().map_err(unreachable)?;
        let (status, answer) = (response.status(), serde_json::from_slice::<Json>(&bytes));
        let message = match answer {
            Ok(answer) if status.is_success() && answer.is_object() => return Ok(answer),
            Ok(answer) if answer["error"]["message"].is_string() => {
                answer["error"]["message"].as_str().unwrap_or_default().into()
            }
            _ => format!("{} answered {status}, and not as greenroom does", self.url),
        };
        Err(RequestError { status: Some(status.as_u16()), message })
    }
}
