//! Accepting connections, up to their limit.

use std::io::{self, Write};
use std::net::TcpListener;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_http::HttpService;
use actix_http::error::DispatchError;
use actix_server::Server;
use actix_service::{Service as _, ServiceFactoryExt, apply_fn_factory, map_config};
use actix_web::body::BoxBody;
use actix_web::dev::{AppConfig, ServiceRequest, ServiceResponse};
use actix_web::http::{ConnectionType, StatusCode};
use actix_web::middleware::{Next, from_fn};
use actix_web::rt::net::TcpStream;
use actix_web::{App, web};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::connections::Connection;
use super::socket::{Activity, Socket};
use crate::service::http::auth::access::{Access, FromOwnUser};
use crate::service::http::auth::{cors, peer};
use crate::service::http::metrics::GaugeGuard;
use crate::service::http::{Phase, Service, routes};

/// Handlers mostly wait for the engine, which needs the cores.
const WORKERS: usize = 2;
/// Descriptors that connections must leave for the data folder and the world's files.
const FILES_KEPT: u64 = 128;
/// This many connections beyond the limit may be accepted while the ones that they evict are closing.
const CONNECTIONS_CLOSING: usize = 32;
const FULL: &str = r#"{"error":{"code":"busy","message":"there are too many connections (server.connections)"}}"#;

/// Raises the limit on open files as far as it goes, and gives how many connections fit under it.
pub fn room_for(connections: usize) -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // If it is refused, the limit stays as it was.
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap_or_default();
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    connections.min(files.saturating_sub(FILES_KEPT).max(files / 2) as usize)
}

fn admit(stream: TcpStream, service: &Service) -> io::Result<Socket> {
    let (metrics, from) = (&service.metrics, stream.peer_addr()?);
    if let Some(connection) = service.connections.admit(from.ip()) {
        let is_from_own_user =
            matches!(service.access, Access::OwnUser) && peer::is_own_user(from, stream.local_addr()?);
        let counted = GaugeGuard::new(&metrics.connections);
        return Socket::new(stream, connection, is_from_own_user, service.settings.server.idle, counted);
    }
    metrics.refused_connections.inc();
    let head = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-type: application/json";
    let answer = format!("{head}\r\ncontent-length: {}\r\n\r\n{FULL}", FULL.len());
    stream.into_std()?.write_all(answer.as_bytes()).and(Err(io::ErrorKind::ConnectionRefused.into()))
}

async fn account(
    service: web::Data<Service>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let (began, _busy) = (Instant::now(), request.conn_data::<Rc<Activity>>().map(Activity::busy));
    request.conn_data::<Rc<Connection>>().into_iter().for_each(|connection| connection.mark_used());
    let mut response = next.call(request).await?;
    if service.phase() >= Phase::Ended && response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.response_mut().head_mut().set_connection_type(ConnectionType::Close);
    }
    service.metrics.count_request(response.request().match_pattern().as_deref(), response.status(), began.elapsed());
    Ok(response)
}

/// Serves on threads of its own, until the process ends.
pub fn serve(listener: TcpListener, service: Arc<Service>) -> io::Result<()> {
    let server = server(listener, service)?;
    let run = move || {
        let outcome = actix_web::rt::System::new().block_on(server);
        panic!("the HTTP server has stopped: {outcome:?}");
    };
    std::thread::Builder::new().name("http".into()).spawn(run).map(drop)
}

fn server(listener: TcpListener, service: Arc<Service>) -> io::Result<Server> {
    let connections = service.connections.limit();
    service.metrics.connections_max.set(connections as i64);
    let stack = move || {
        let service = service.clone();
        let app = App::new()
            .app_data(web::Data::from(service.clone()))
            .wrap(from_fn(cors::allow_origins))
            .wrap(from_fn(account));
        let app = actix_service::IntoServiceFactory::into_factory(app.configure(routes::configure));
        let http = HttpService::build()
            .client_disconnect_timeout(Duration::from_secs(1))
            .on_connect_ext(|socket: &Socket, data| {
                data.insert(socket.activity.clone());
                data.insert(socket.connection.clone());
                if socket.is_from_own_user {
                    data.insert(FromOwnUser);
                }
            })
            .h1(map_config(app.map_err(|error| error.error_response()), |()| AppConfig::default()));
        apply_fn_factory(http, move |stream: TcpStream, http| {
            let admitted = admit(stream, &service).map(|socket| (socket.connection.clone(), http.call((socket, None))));
            let evictions = service.metrics.evicted_connections.clone();
            async move {
                let (connection, serving) = admitted.map_err(DispatchError::Io)?;
                tokio::select! {
                    biased;
                    outcome = serving => return outcome,
                    () = connection.evicted() => evictions.inc(),
                }
                Ok(())
            }
        })
    };
    let each_worker = (connections + CONNECTIONS_CLOSING).div_ceil(WORKERS);
    let builder = Server::build().workers(WORKERS).max_concurrent_connections(each_worker);
    Ok(builder.disable_signals().listen("greenroom", listener, stack)?.run())
}
