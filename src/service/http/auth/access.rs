//! Who may use `/v1`: whoever has the token or, where there is none, the user who runs the service.

use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs};
use std::rc::Rc;

use actix_web::HttpRequest;
use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderMap, HeaderName};
use actix_web::http::{StatusCode, Version};
use actix_web::middleware::Next;
use actix_web::web::Data;
use greenroom_engine::Refusal;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{peer, sessions};
use crate::Error;
use crate::project::settings::ServerSettings;
use crate::service::http::server::connections::{Connection, Purpose};
use crate::service::http::{ApiError, Service};

/// The most connections that wait to be accepted. Past this, a new connection is delayed by a second or more.
const BACKLOG: i32 = 4096;

pub enum Access {
    /// From the settings.
    Token(String),
    /// Made at the start, since the settings have none and the system cannot name a connection's user.
    GeneratedToken(String),
    /// A direct connection from the user who runs the service.
    OwnUser,
}

/// A marker in the data of a connection that was made by the user who runs the service.
pub struct FromOwnUser;

/// No socket beyond loopback is opened without a token from the settings.
pub fn bind(settings: &ServerSettings) -> Result<(TcpListener, Access), Error> {
    let refusal = |cause: String| Error::Input(format!("cannot listen on {}: {cause}", settings.listen));
    let addresses: Vec<SocketAddr> =
        settings.listen.to_socket_addrs().map_err(|cause| refusal(cause.to_string()))?.collect();
    if settings.admin_token.is_none() && !addresses.iter().all(|address| is_loopback(address.ip())) {
        return Err(refusal("beyond loopback, server.admin_token (GREENROOM_SERVER__ADMIN_TOKEN) is needed".into()));
    }
    let listener = TcpListener::bind(addresses.as_slice())
        .map_err(|cause| refusal(format!("{cause}; choose another address with --listen")))?;
    rustix::net::listen(&listener, BACKLOG).map_err(|cause| refusal(cause.to_string()))?;
    let access = match &settings.admin_token {
        Some(token) => Access::Token(token.clone()),
        None if peer::can_identify_users(&listener) => Access::OwnUser,
        None => Access::GeneratedToken(generate_token().map_err(Error::system("make an admin token"))?),
    };
    Ok((listener, access))
}

pub fn generate_token() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// A request that comes while the world is starting waits for it.
pub async fn guard(
    service: Data<Service>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let admitted = async {
        service.access.check(request.request())?;
        let pinned = request.conn_data::<Rc<Connection>>().and_then(|connection| connection.pin(Purpose::AdminRequest));
        let pinned = pinned.ok_or(Refusal::Busy).inspect_err(|_| service.metrics.refused_connections.inc())?;
        service.started(true).await.map(|()| pinned)
    };
    match admitted.await {
        Ok(_pinned) => next.call(request).await,
        Err(problem) => Ok(request.error_response(problem)),
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn unauthorized(message: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message).header(header::WWW_AUTHENTICATE, "Bearer")
}

impl Access {
    /// Hashes are compared, so that the time taken does not even tell the token's length.
    pub fn is_token(&self, given: &str) -> bool {
        let (Self::Token(token) | Self::GeneratedToken(token)) = self else { return false };
        Sha256::digest(given).ct_eq(&Sha256::digest(token)).into()
    }

    /// Whether a request is an admin's.
    pub fn check(&self, request: &HttpRequest) -> Result<(), ApiError> {
        let needs_token = "this route needs the admin token, as 'Authorization: Bearer TOKEN'";
        match (self, bearer(request.headers())) {
            (_, Some(given)) if self.is_token(given) => Ok(()),
            (Self::Token(_), _) => Err(unauthorized(needs_token)),
            (Self::GeneratedToken(_), _) => Err(unauthorized(&format!("{needs_token}; the log has it, at the start"))),
            (Self::OwnUser, Some(given)) if given.starts_with(sessions::PREFIX) => {
                Err(unauthorized("a session token opens /v1/stream and nothing else"))
            }
            (Self::OwnUser, _) => foreign_sign(request).map_or(Ok(()), |sign| {
                let message = format!("{sign} is refused unless the service has a server.admin_token");
                Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden", message))
            }),
        }
    }
}

/// Evidence that a request from the service's own user was made for someone else, by that user's proxy or browser.
fn foreign_sign(request: &HttpRequest) -> Option<&'static str> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST);
    let is_own = |origin: &str| host.is_some_and(|host| origin.eq_ignore_ascii_case(&format!("http://{host}")));
    if request.conn_data::<FromOwnUser>().is_none() {
        Some("a connection from another user than the one who runs the service")
    } else if request.headers().keys().any(is_forwarding_header) {
        Some("a request that a proxy has forwarded")
    } else if request.version() < Version::HTTP_11 {
        // By default nginx adds no header, but before 1.29.7 it speaks HTTP/1.0 to the service.
        Some("a request in HTTP/1.0, as proxies send it,")
    } else if !host.is_none_or(is_local_host) {
        // A web page has pointed its own domain at loopback.
        Some("a Host other than localhost or a loopback address")
    } else if !text(header::ORIGIN).is_none_or(is_own) {
        Some("a request from another Origin")
    } else {
        None
    }
}

/// `Forwarded`, `X-Forwarded-For` and their like, `X-Real-IP`, `CF-Connecting-IP` and theirs, and a proxy's own marks.
fn is_forwarding_header(name: &HeaderName) -> bool {
    let name = name.as_str();
    name.contains("forwarded")
        || name.ends_with("-ip")
        || name.starts_with("x-envoy-")
        || matches!(name, "via" | "cdn-loop")
}

fn is_local_host(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(is_loopback)
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}
