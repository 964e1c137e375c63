//! Who may use `/v1`: whoever has the token or, where there is none, programs on the same machine.

use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs};

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderMap, HeaderName};
use actix_web::middleware::Next;
use actix_web::web::Data;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Problem, Service, sessions};
use crate::Error;
use crate::settings::ServerSettings;

pub enum Access {
    Token(String),
    /// The socket is on loopback, but a web page can still make a browser reach it. `Origin` gives such a page away,
    /// and `Host` does if the page has pointed its own domain at loopback.
    Local,
}

/// No socket beyond loopback is opened without a token.
pub fn bind(settings: &ServerSettings) -> Result<(TcpListener, Access), Error> {
    let refusal = |cause: String| Error::Input(format!("cannot listen on {}: {cause}", settings.listen));
    let addresses: Vec<SocketAddr> =
        settings.listen.to_socket_addrs().map_err(|cause| refusal(cause.to_string()))?.collect();
    let access = match &settings.admin_token {
        Some(token) => Access::Token(token.clone()),
        None if addresses.iter().all(|address| is_loopback(address.ip())) => Access::Local,
        None => {
            return Err(refusal(
                "beyond loopback, server.admin_token (GREENROOM_SERVER__ADMIN_TOKEN) is needed".into(),
            ));
        }
    };
    let listener = TcpListener::bind(addresses.as_slice())
        .map_err(|cause| refusal(format!("{cause}; choose another address with --listen")))?;
    Ok((listener, access))
}

/// A request that comes while the world is starting waits for it.
pub async fn guard(
    service: Data<Service>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let admitted = async {
        service.access.check(request.headers())?;
        service.started().await
    };
    match admitted.await {
        Ok(()) => next.call(request).await,
        Err(problem) => Ok(request.error_response(problem)),
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn unauthorized(message: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message).header(header::WWW_AUTHENTICATE, "Bearer")
}

impl Access {
    /// Hashes are compared, so that the time taken does not even tell the token's length.
    pub fn is_token(&self, given: &str) -> bool {
        matches!(self, Self::Token(token) if Sha256::digest(given).ct_eq(&Sha256::digest(token)).into())
    }

    /// Whether a request with these headers is an admin's.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), Problem> {
        match (self, bearer(headers)) {
            (_, Some(given)) if self.is_token(given) => Ok(()),
            (Self::Token(_), _) => {
                Err(unauthorized("this route needs the admin token, as 'Authorization: Bearer TOKEN'"))
            }
            (Self::Local, Some(given)) if given.starts_with(sessions::PREFIX) => {
                Err(unauthorized("a session token opens /v1/stream and nothing else"))
            }
            (Self::Local, _) => check_is_own(headers),
        }
    }

    /// The stream is the one route that a proxy passes on from anyone, so there a forwarded request is not a local one.
    pub fn trusts_stream(&self, headers: &HeaderMap) -> bool {
        let is_forwarded = headers
            .keys()
            .map(HeaderName::as_str)
            .any(|name| matches!(name, "forwarded" | "via" | "x-real-ip") || name.starts_with("x-forwarded-"));
        !is_forwarded && self.check(headers).is_ok()
    }
}

fn check_is_own(headers: &HeaderMap) -> Result<(), Problem> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST);
    let is_own = |origin: &str| host.is_some_and(|host| origin.eq_ignore_ascii_case(&format!("http://{host}")));
    let foreign = match (host.is_none_or(is_local_host), text(header::ORIGIN).is_none_or(is_own)) {
        (true, true) => return Ok(()),
        (false, _) => "a Host other than localhost or a loopback address",
        (true, false) => "a request from another Origin",
    };
    let message = format!("{foreign} is refused unless the service has a server.admin_token");
    Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", message))
}

fn is_local_host(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(is_loopback)
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}
