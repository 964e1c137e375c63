//! The service, over HTTP. The token goes to the address that was given, and to no proxy or redirection.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Method, RequestBuilder, StatusCode, Url};
use serde_json::Value as Json;

use crate::Error;
use crate::outbound::{build_client, root_cause};

/// The longest that the service lets a request wait.
pub const WAIT_SECONDS: u64 = 60;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_BYTES_MAX: usize = 32 << 20;

pub struct ApiClient {
    client: Client,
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
        let has_host = url.split_once("://").is_some_and(|(_, rest)| !rest.starts_with('/'));
        if !has_host || !Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(Error::at("URL", "it must be like http://127.0.0.1:7878"));
        }
        let configure = |builder: ClientBuilder| {
            // The service closes idle connections, and a prompt is mostly idle, so none is kept for reuse.
            let builder = builder.no_proxy().pool_max_idle_per_host(0).connect_timeout(CONNECT_TIMEOUT);
            builder.timeout(Duration::from_secs(WAIT_SECONDS + 15))
        };
        let client = build_client(configure).map_err(|cause| Error::at("URL", root_cause(cause)))?;
        Ok(Self { client, url: url.trim_end_matches('/').into(), token })
    }

    pub fn get(&self, path: &str) -> Result<Json, RequestError> {
        self.ask(Method::GET, path, String::new())
    }

    pub fn post(&self, path: &str, body: Option<Json>) -> Result<Json, RequestError> {
        self.ask(Method::POST, path, body.map(|body| body.to_string()).unwrap_or_default())
    }

    pub fn delete(&self, path: &str) -> Result<Json, RequestError> {
        self.ask(Method::DELETE, path, String::new())
    }

    fn ask(&self, method: Method, path: &str, body: String) -> Result<Json, RequestError> {
        let mut request = self.client.request(method, format!("{}/v1{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let request = request.header("Content-Type", "application/json").body(body);
        let (status, bytes) = fetch(request).map_err(|cause| format!("no answer from {}: {cause}", self.url))?;
        let answer = serde_json::from_slice::<Json>(&bytes);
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

/// The prompt blocks its own thread, which already has a runtime. So each request runs on another.
fn fetch(request: RequestBuilder) -> Result<(StatusCode, Vec<u8>), String> {
    let exchange = async {
        let (mut response, mut bytes) = (request.send().await.map_err(root_cause)?, Vec::new());
        while let Some(piece) = response.chunk().await.map_err(root_cause)? {
            bytes.extend_from_slice(&piece);
            if bytes.len() > ANSWER_BYTES_MAX {
                return Err(format!("its answer is over {ANSWER_BYTES_MAX} bytes"));
            }
        }
        Ok((response.status(), bytes))
    };
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(|cause| cause.to_string())?.block_on(exchange)
    };
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|_| Err("the request has failed".into()))
}
