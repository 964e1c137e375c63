//! The process's one HTTP client, and requests and responses as it has them.

use std::collections::BTreeMap;
use std::time::Duration;

use greenroom_engine::{Payload, RequestBody, ServiceRequest, Table, Value};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, ClientBuilder, Method, Request, Url, redirect};

use crate::Error;
use crate::json;
use crate::project::folder::read_limited;
use crate::project::settings::ServiceSettings;

/// Many servers close a connection that has been idle for 5 s, and a POST that meets such a close cannot be repeated.
const IDLE_CONNECTION_LIFETIME: Duration = Duration::from_secs(4);
const CA_FILE_BYTES_MAX: usize = 4 << 20;
/// The same as for `json.decode`.
const JSON_DEPTH_MAX: usize = 100;

/// A whole response.
pub struct Received {
    pub status: u16,
    /// By name, in lower case.
    pub headers: BTreeMap<String, Vec<u8>>,
    pub body: Vec<u8>,
}

/// Why an attempt has no response. The text has no URL in it.
pub enum Trouble {
    /// The request is not one that HTTP can carry.
    Unsendable(String),
    /// There was no connection, so the server has seen nothing.
    NotSent(String),
    CutOff(String),
    TimedOut,
    TooLarge,
}

/// A client that follows no redirect. Where the system has no certificates, it still speaks plain HTTP.
pub fn build_client(configure: impl Fn(ClientBuilder) -> ClientBuilder) -> reqwest::Result<Client> {
    let builder = || {
        let agent = concat!("greenroom/", env!("CARGO_PKG_VERSION"));
        configure(Client::builder().redirect(redirect::Policy::none()).user_agent(agent).http1_title_case_headers())
    };
    builder().build().or_else(|_| builder().tls_certs_only([]).build())
}

/// It takes its proxies from the environment.
pub fn client_for(name: &str, settings: &ServiceSettings) -> Result<Client, Error> {
    let mut authorities = None;
    if let Some(path) = &settings.ca_file {
        let refusal = |cause: String| Error::at(path.display(), format!("services.{name}.ca_file: {cause}"));
        let text = read_limited(path, CA_FILE_BYTES_MAX).map_err(|cause| refusal(cause.to_string()))?;
        let found = Certificate::from_pem_bundle(&text).ok().filter(|found| !found.is_empty());
        authorities = Some(found.ok_or_else(|| refusal("it must hold certificates in PEM".into()))?);
    }
    let configure = |builder: ClientBuilder| {
        let builder = builder.pool_idle_timeout(IDLE_CONNECTION_LIFETIME);
        match authorities.clone() {
            Some(authorities) => builder.tls_certs_only(authorities),
            None => builder,
        }
    };
    build_client(configure).map_err(|error| Error::at(format!("services.{name}"), root_cause(error)))
}

/// The innermost cause, such as "Connection refused". The outer ones say little, and the outermost has the URL.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// The script's path and query, under the operator's URL. The script cannot repeat a parameter of the operator's.
fn url_of(base: &Url, request: &ServiceRequest) -> Option<Url> {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let (mut url, root) = (base.clone(), base.path().trim_end_matches('/'));
    if !path.is_empty() {
        url.set_path(&format!("{root}{path}"));
    }
    url.set_query(Some(query).filter(|query| !query.is_empty()));
    let mut pairs = request.query.clone();
    if base.query().is_some() {
        pairs.splice(..0, url.query_pairs().into_owned());
        pairs.retain(|(name, _)| base.query_pairs().all(|(operators, _)| !operators.eq_ignore_ascii_case(name)));
        url.set_query(base.query());
    }
    if !pairs.is_empty() {
        url.query_pairs_mut().extend_pairs(pairs);
    }
    let rest = url.path().strip_prefix(root)?;
    (rest.is_empty() || rest.starts_with('/')).then_some(url)
}

pub fn body_of(request: &ServiceRequest) -> Vec<u8> {
    match &request.body {
        RequestBody::None => Vec::new(),
        RequestBody::Bytes(bytes) => bytes.clone(),
        RequestBody::Json(payload) => json::render(&payload.value()).to_string().into_bytes(),
    }
}

pub fn build_request(
    settings: &ServiceSettings,
    request: &ServiceRequest,
    key: &str,
    body: Vec<u8>,
) -> Option<Request> {
    let mut headers = HeaderMap::new();
    // A gateway to CGI makes no difference between `-` and `_`.
    let is_operators =
        |name: &str| settings.headers.keys().any(|own| own.as_str().replace('_', "-") == name.replace('_', "-"));
    for (name, value) in request.headers.iter().filter(|(name, _)| !is_operators(name)) {
        headers.append(HeaderName::try_from(name).ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?);
    }
    // A compressed body could hide a secret, and its true size.
    headers.insert("accept-encoding", HeaderValue::from_static("identity"));
    headers.extend(settings.headers.clone());
    headers.insert("idempotency-key", key.parse().ok()?);
    if matches!(request.body, RequestBody::Json(_)) && !headers.contains_key(CONTENT_TYPE) {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    let method = Method::from_bytes(request.method.as_bytes()).ok()?;
    if body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&method) {
        headers.insert("content-length", HeaderValue::from_static("0"));
    }
    let mut built = Request::new(method, url_of(&settings.url, request)?);
    *built.headers_mut() = headers;
    *built.body_mut() = (!body.is_empty()).then(|| body.into());
    Some(built)
}

/// Sends the request and reads the whole response. `count` is told the size of each piece of the body.
pub async fn exchange(
    client: &Client,
    request: Request,
    bytes_max: usize,
    count: impl Fn(usize),
) -> Result<Received, Trouble> {
    let trouble = |error: reqwest::Error| match (error.is_builder(), error.is_connect()) {
        (true, _) => Trouble::Unsendable(root_cause(error)),
        (_, true) => Trouble::NotSent(root_cause(error)),
        _ => Trouble::CutOff(root_cause(error)),
    };
    let mut response = client.execute(request).await.map_err(trouble)?;
    if response.content_length().is_some_and(|length| length > bytes_max as u64) {
        return Err(Trouble::TooLarge);
    }
    let mut received = Received { status: response.status().as_u16(), headers: BTreeMap::new(), body: Vec::new() };
    for (name, value) in response.headers() {
        received.add_header(name.as_str(), value.as_bytes());
    }
    while let Some(piece) = response.chunk().await.map_err(trouble)? {
        count(piece.len());
        if received.body.len() + piece.len() > bytes_max {
            return Err(Trouble::TooLarge);
        }
        received.body.extend_from_slice(&piece);
    }
    Ok(received)
}

impl Received {
    /// The values of a repeated header are joined with commas.
    pub fn add_header(&mut self, name: &str, value: &[u8]) {
        let joined = self.headers.entry(name.to_ascii_lowercase()).or_default();
        joined.extend_from_slice(if joined.is_empty() { b"" } else { b", " });
        joined.extend_from_slice(value);
    }

    /// Nil if the body is not JSON.
    pub fn json(&self) -> Value {
        json::parse_response(&self.body, JSON_DEPTH_MAX).unwrap_or_default()
    }

    /// What `service.request` returns. `json` is what [`Self::json`] gave.
    pub fn into_payload(self, json: Value) -> Payload {
        let fields = self.headers.into_iter().map(|(name, value)| (Value::String(name.into()), Value::String(value)));
        Payload::of(&Value::record([
            ("status", Value::Integer(self.status.into())),
            ("headers", Value::Table(Table { fields: fields.collect(), ..Table::default() })),
            ("body", Value::String(self.body)),
            ("json", json),
        ]))
    }
}

#[test]
fn integer_that_is_too_large_for_lua_becomes_a_float() {
    let json = |body: &str| Received { status: 200, headers: BTreeMap::new(), body: body.into() }.json();
    assert_eq!(json("9223372036854775807"), Value::Integer(i64::MAX));
    assert_eq!(json("9223372036854775808"), Value::Float(2f64.powi(63)));
    assert_eq!(json("18446744073709551615"), Value::Float(2f64.powi(64)));
}
