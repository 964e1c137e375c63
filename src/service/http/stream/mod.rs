//! `GET /v1/stream`. A task reads the client's frames, and the response's body writes what its outbox holds.

mod backend;
mod calls;
mod frames;
mod handler;
mod heartbeat;
mod incoming;
mod outgoing;
mod parts;
mod rate;
mod shapes;
mod views;

use std::rc::Rc;
use std::sync::Arc;

use actix_http::ws;
use actix_web::body::BodyStream;
use actix_web::http::{StatusCode, header};
use actix_web::web::{Data, Payload};
use actix_web::{HttpRequest, HttpResponse};
use greenroom_engine::{Allowance, Closing, Outbox, Refusal};

use self::handler::{Role, StreamHandler};
use self::incoming::Incoming;
pub use self::rate::PlayerLimits;
pub use self::shapes::ServiceFrame;
use super::auth::access;
use super::auth::sessions::Session;
use super::server::connections::{Connection, Purpose};
use super::server::socket::Activity;
use super::{ApiError, Service};

fn role_of(service: &Service, token: &str) -> Result<Role, Closing> {
    match service.running() {
        _ if service.access.is_token(token) => Ok(Role::Admin),
        Ok(running) => Session::verify(token, &running.keyring).map(Role::Player),
        Err(_) => Err(Closing::Stopping),
    }
}

pub async fn open(service: Data<Service>, request: HttpRequest, body: Payload) -> Result<HttpResponse, ApiError> {
    let mut response = ws::handshake(request.head()).map_err(|cause| {
        ApiError::new(StatusCode::UPGRADE_REQUIRED, "not_websocket", format!("this route is a WebSocket: {cause}"))
            .header(header::UPGRADE, "websocket")
    })?;
    let connection = request.conn_data::<Rc<Connection>>().ok_or_else(|| ApiError::internal("it has no connection"))?;
    if !service.connections.has_room_for(Purpose::Stream) {
        service.metrics.refused_connections.inc();
        return Err(Refusal::Busy.into());
    }
    service.started(service.access.check(&request).is_ok()).await?;
    let role = access::bearer(request.headers()).map(|token| role_of(&service, token)).transpose();
    let role = role.map_err(|closing| access::unauthorized(frames::meaning(closing)))?;

    let (service, limits) = (service.clone().into_inner(), service.settings.clients);
    let outbox = Arc::new(Outbox::new(Allowance { bytes: limits.buffer_bytes, stall: limits.stall }));
    let (has_ended, end) = tokio::sync::oneshot::channel::<()>();
    let conversation = StreamHandler {
        needs_no_token: service.access.check(&request).is_ok(),
        connection: connection.clone(),
        service: service.clone(),
        incoming: Incoming::new(body, limits.frame_bytes),
        outbox: outbox.clone(),
    };
    actix_web::rt::spawn(async move {
        conversation.serve_client(role).await;
        drop(has_ended);
    });
    let busy = request.conn_data::<Rc<Activity>>().map(Activity::busy);
    let body = BodyStream::new(outgoing::body(service, outbox, end, busy));
    Ok(HttpResponse::from(response.message_body(body).map_err(ApiError::internal)?).map_into_boxed_body())
}
