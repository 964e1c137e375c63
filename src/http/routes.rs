//! The table of routes, and those that concern the whole service.

use actix_web::http::{Method, StatusCode, header};
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{FromRequest, Handler, HttpRequest, HttpResponse, Resource, Responder, Route, guard};
use prometheus::TextEncoder;
use serde_json::json;

use super::{Phase, Problem, Service, access, actors, request, saves};

const INDEX: &str = "\
greenroom

GET  /healthz                       the process is alive
GET  /readyz                        the world is running
GET  /metrics                       for Prometheus
GET  /v1/world                      tick, time, actors and the scripts' version
POST /v1/world/pause                stops its time; /resume and /step go on
POST /v1/actors/{ref}/send/{name}   sends the JSON body to an actor, by id or name
POST /v1/actors/{ref}/call/{name}   the same, and waits for the reply (?timeout=SECONDS)
POST /v1/actors/{ref}/eval          runs {\"code\": LUA} in an actor
POST /v1/actors/{ref}/revive        ends a quarantine
POST /v1/reload                     reads the scripts again (?dry_run=true)
POST /v1/saves                      writes a named save: {\"name\": NAME}
GET  /v1/saves                      lists the named saves

A POST that is repeated with the same Idempotency-Key header takes effect once.
";

pub fn configure(config: &mut ServiceConfig) {
    let api = web::scope("/v1")
        .wrap(from_fn(access::guard))
        .service(get("/world", world))
        .service(post("/world/{control:pause|resume|step}", control))
        .service(post("/actors/{ref}/send/{name}", actors::send))
        .service(post("/actors/{ref}/call/{name}", actors::call))
        .service(post("/actors/{ref}/eval", actors::eval))
        .service(post("/actors/{ref}/revive", actors::revive))
        .service(post("/reload", reload))
        .service(
            allowing("GET, HEAD, POST", "/saves").route(reading().to(saves::list)).route(web::post().to(saves::create)),
        );
    config
        .service(get("/", async || INDEX))
        .service(get("/healthz", async || web::Json(json!({ "status": "ok" }))))
        .service(get("/readyz", readiness))
        .service(get("/metrics", metrics))
        .service(api)
        .default_service(web::to(not_found));
}

fn get<A: FromRequest + 'static>(path: &str, handler: impl Handler<A, Output: Responder + 'static>) -> Resource {
    allowing("GET, HEAD", path).route(reading().to(handler))
}

fn reading() -> Route {
    web::route().guard(guard::Any(guard::Method(Method::GET)).or(guard::Method(Method::HEAD)))
}

fn post<A: FromRequest + 'static>(path: &str, handler: impl Handler<A, Output: Responder + 'static>) -> Resource {
    allowing("POST", path).route(web::post().to(handler))
}

fn allowing(methods: &'static str, path: &str) -> Resource {
    web::resource(path).default_service(web::to(move || async move {
        let problem = Problem::new(StatusCode::METHOD_NOT_ALLOWED, "bad_method", format!("this route takes {methods}"));
        HttpResponse::from_error(problem.header(header::ALLOW, methods))
    }))
}

async fn not_found() -> HttpResponse {
    HttpResponse::from_error(Problem::new(
        StatusCode::NOT_FOUND,
        "no_route",
        "there is no such route; GET / lists them",
    ))
}

async fn readiness(service: Data<Service>) -> Result<HttpResponse, Problem> {
    match *service.phase.borrow() {
        Phase::Ready if service.engine.status().storage_failing => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "storage",
            "the world is paused until the disk can be written",
        )),
        Phase::Ready => Ok(HttpResponse::Ok().json(json!({ "status": "ready" }))),
        _ => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "stopping", "the service is stopping")),
    }
}

async fn metrics(service: Data<Service>) -> Result<HttpResponse, Problem> {
    let text = TextEncoder::new()
        .encode_to_string(&service.registry.gather())
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string()))?;
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(text))
}

async fn world(service: Data<Service>) -> HttpResponse {
    let status = service.engine.status();
    HttpResponse::Ok().json(json!({
        "tick": status.tick,
        "time": status.time,
        "paused": status.paused,
        "actors": status.actors,
        "scripts_version": status.scripts_version,
    }))
}

async fn control(
    service: Data<Service>,
    control: web::Path<String>,
    request: HttpRequest,
) -> Result<HttpResponse, Problem> {
    let (engine, timeout) = (request::engine(&service, &request)?, request::timeout(&request)?);
    match control.as_str() {
        "pause" => service.answer(engine.pause(timeout)).await?,
        "resume" => service.answer(engine.resume(timeout)).await?,
        _ => service.answer(engine.step(timeout)).await?,
    }
    Ok(world(service).await)
}

async fn reload(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, Problem> {
    let (engine, dry_run) = (request::engine(&service, &request)?, request::dry_run(&request)?);
    let reloaded = service.answer(service.reloader.reload_through(&engine, dry_run)).await?;
    let quarantined: Vec<_> = reloaded.quarantined.iter().map(ToString::to_string).collect();
    Ok(HttpResponse::Ok().json(json!({ "scripts_version": reloaded.scripts_version, "quarantined": quarantined })))
}
