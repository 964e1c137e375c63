//! The table of routes, and their handlers.

pub mod actors;
mod backends;
pub mod debugger;
pub mod images;
pub mod map;
mod messages;
mod pages;
pub mod probes;
mod reports;
mod saves;
mod tiles;
mod timeline;
mod world;

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::http::{Method, StatusCode, header};
use actix_web::middleware::from_fn;
use actix_web::web::{self, ServiceConfig};
use serde_json::{Value as Json, json};

use super::auth::{access, sessions};
use super::openapi::{Route, document};
use super::request::LIMIT_MAX;
use super::schemas::Anything;
use super::{ApiError, stream};

const GET: Method = Method::GET;
const POST: Method = Method::POST;
/// This route checks tokens itself, outside the admin guard, since players use it too.
const STREAM: &str = "/v1/stream";

fn of_type(name: &str) -> Json {
    json!({ "type": name })
}

fn limit(default: usize) -> Json {
    json!({ "type": "integer", "minimum": 1, "maximum": LIMIT_MAX, "default": default })
}

fn of_the_service() -> Vec<Route> {
    vec![
        Route::new(GET, "/", "console", pages::index).about("The web console.").gives_text("text/html"),
        Route::new(GET, "/healthz", "health", probes::health).about("The process is alive."),
        Route::new(GET, "/readyz", "readiness", probes::readiness)
            .about("The world is ticking or paused, and can be stored.")
            .fails(&[503]),
        Route::new(GET, "/metrics", "metrics", probes::metrics).about("For Prometheus.").gives_text("text/plain"),
        Route::new(GET, "/openapi.json", "openapi", async || web::Json(Anything(document(table()))))
            .about("This document."),
    ]
}

fn of_the_world() -> Vec<Route> {
    let control = |route: Route, about| route.about(about).input();
    vec![
        Route::new(GET, "/v1/world", "world", world::status).about("Where the world is."),
        control(Route::new(POST, "/v1/world/pause", "pause", world::pause), "Stops simulated time."),
        control(Route::new(POST, "/v1/world/resume", "resume", world::resume), "Restarts simulated time."),
        control(Route::new(POST, "/v1/world/step", "step", world::step), "Runs one tick, and leaves the world paused."),
        Route::new(POST, "/v1/events/{name}", "queueEvent", messages::queue_event)
            .about("Queues an event. The body is its payload.")
            .input()
            .takes::<Anything>(false)
            .fails(&[404, 429]),
        Route::new(POST, "/v1/reload", "reload", world::reload)
            .about("Reads the scripts again, and applies them between two ticks.")
            .keyed()
            .query("dry_run", "Only checks them.", of_type("boolean"))
            .fails(&[422]),
        Route::new(GET, "/v1/reload/last", "lastReload", world::last_reload)
            .about("What came of the last reload, whatever started it."),
        Route::new(GET, "/v1/saves", "listSaves", saves::list).about("The named saves."),
        Route::new(POST, "/v1/saves", "save", saves::create)
            .about("Writes a named save.")
            .input()
            .takes_only::<saves::SaveName>(false),
    ]
}

fn of_actors() -> Vec<Route> {
    let ids = "^[0-9]{1,19}(,[0-9]{1,19})*$";
    vec![
        Route::new(GET, "/v1/actors", "listActors", actors::list)
            .about("A page of the actors, in the order of their ids.")
            .query("kind", "Only those of this kind.", of_type("string"))
            .query("name", "Only those with this name, in any letter case.", of_type("string"))
            .query("search", "Only those with this in their name, in any letter case.", of_type("string"))
            .query("ids", "Only those with these ids.", json!({ "type": "string", "pattern": ids }))
            .query("after", "The `next` of the page before.", json!({ "type": "string", "pattern": "^[0-9]{1,19}$" }))
            .query("limit", "The size of the page.", limit(actors::PAGE_DEFAULT)),
        Route::new(POST, "/v1/actors", "spawn", actors::spawn)
            .about("Spawns an actor, and waits for its `init`.")
            .input()
            .takes_only::<actors::NewActor>(true)
            .fails(&[422, 429]),
        Route::new(GET, "/v1/actors/{ref}", "inspect", actors::inspect)
            .about("An actor's data, mail and tasks.")
            .fails(&[404]),
        Route::new(GET, "/v1/actors/{ref}/timeline", "timeline", timeline::read)
            .about("What an actor has done since the first such request. The recording ends 30 s after the last.")
            .query(
                "after",
                "The `next` of the answer before.",
                json!({ "type": "integer", "minimum": 0, "maximum": i64::MAX }),
            )
            .fails(&[404]),
        Route::new(Method::DELETE, "/v1/actors/{ref}", "stop", actors::stop)
            .about("Stops an actor, after the mail that it has already.")
            .input()
            .fails(&[404]),
        Route::new(POST, "/v1/actors/{ref}/send/{name}", "send", messages::send)
            .about("Puts a message in an actor's mailbox. The body is its payload.")
            .input()
            .takes::<Anything>(false)
            .fails(&[404, 429]),
        Route::new(POST, "/v1/actors/{ref}/call/{name}", "call", messages::call)
            .about("Calls a handler, and waits for its results. The body is the payload.")
            .input()
            .takes::<Anything>(false)
            .fails(&[404, 429, 500]),
        Route::new(POST, "/v1/actors/{ref}/eval", "eval", messages::eval)
            .about("Runs Lua in an actor.")
            .input()
            .takes::<messages::Code>(true)
            .fails(&[404, 500]),
        Route::new(POST, "/v1/actors/{ref}/revive", "revive", messages::revive)
            .about("Ends a quarantine.")
            .input()
            .fails(&[404]),
    ]
}

fn of_viewers() -> Vec<Route> {
    let paths = Route::new(GET, "/v1/paths", "paths", map::paths);
    let paths = ["left", "top", "right", "bottom"]
        .into_iter()
        .fold(paths, |route, edge| route.query(edge, "An edge of the rectangle, in tiles.", of_type("number")));
    vec![
        Route::new(POST, "/v1/sessions", "createSession", sessions::create)
            .about("Makes a token with which a player can open the stream as one actor's client.")
            .takes_only::<sessions::NewSession>(true)
            .fails(&[404]),
        Route::new(Method::DELETE, "/v1/actors/{ref}/sessions", "revokeSessions", sessions::revoke)
            .about("Revokes every session token that an actor has been given so far, and closes its stream.")
            .fails(&[404, 429]),
        Route::new(GET, STREAM, "stream", stream::open)
            .about("A WebSocket of JSON frames, for a player, a backend or an admin.")
            .gives_nothing(101)
            .sends::<stream::ServiceFrame>()
            .fails(&[426]),
        Route::new(GET, "/v1/backends", "listBackends", backends::list)
            .about("The backends that the world knows, and how far each has got."),
        Route::new(Method::DELETE, "/v1/backends/{backend}", "forgetBackend", backends::forget)
            .about("Forgets a backend, closes its stream, and drops the output that was kept only for it.")
            .input()
            .fails(&[404]),
        Route::new(GET, "/v1/map", "map", map::map)
            .about("The walls, objects and zones.")
            .gives::<map::Map>(200)
            .gives_nothing(304),
        paths.about("The walks of the bodies in a rectangle.").query(
            "limit",
            "So many at most.",
            limit(map::PATHS_DEFAULT),
        ),
        Route::new(GET, "/v1/errors", "errors", reports::errors).about("The latest script errors."),
        Route::new(Method::DELETE, "/v1/errors", "clearErrors", reports::clear_errors)
            .about("Empties the list of script errors, and returns what is left of it.")
            .query(
                "through",
                "Keeps the errors with a higher `number`.",
                json!({ "type": "string", "pattern": "^[0-9]{1,19}$" }),
            ),
        Route::new(GET, "/v1/profile", "profile", reports::profile)
            .about("Where the scripts' time and steps have gone.")
            .query(
                "seconds",
                "Waits so long, and gives only that time.",
                json!({ "type": "number", "exclusiveMinimum": 0, "maximum": 60 }),
            )
            .query("format", "`folded` is for flame-graph viewers.", json!({ "enum": ["json", "folded"] }))
            .gives::<reports::Profile>(200)
            .gives_text("text/plain"),
    ]
}

fn of_tiles() -> Vec<Route> {
    let indices = format!("^[0-9]{{1,7}}(,[0-9]{{1,7}}){{0,{}}}$", tiles::LAYERS_MAX - 1);
    let cells = Route::new(GET, "/v1/map/cells", "cells", tiles::cells)
        .about("The gids in a rectangle, as little-endian 32-bit integers: layer by layer, and then row by row.")
        .query("layers", "Indices in `layers`.", json!({ "type": "string", "pattern": indices, "default": "0" }))
        .gives_bytes("application/octet-stream")
        .fails(&[404]);
    let image = Route::new(GET, "/v1/map/images/{index}", "image", images::image)
        .about("One of the `images` that the map names.")
        .fails(&[404, 422]);
    vec![
        Route::new(GET, "/v1/map/tiles", "tiles", tiles::tiles)
            .about("The map's tilesets, layers and images.")
            .gives::<tiles::Tiles>(200),
        tiles::PARAMETERS.iter().fold(cells, |route, number| route.query(number.name, number.about, number.schema())),
        images::MEDIA_TYPES.iter().fold(image, |route, (_, media_type)| route.gives_bytes(media_type)),
    ]
}

fn of_the_debugger() -> Vec<Route> {
    const SESSION: &str = "/v1/debugger/{session}";
    vec![
        Route::new(POST, "/v1/debugger", "attachDebugger", debugger::attach)
            .about("Opens the service's one session of the Debug Adapter Protocol, as `greenroom debug` does.")
            .takes::<debugger::DebugOptions>(true)
            .fails(&[409]),
        Route::new(POST, SESSION, "sendToDebugger", debugger::send)
            .about("Gives the session a request.")
            .takes::<debugger::DebugRequest>(true)
            .fails(&[404]),
        Route::new(GET, SESSION, "pollDebugger", debugger::poll)
            .about("Waits up to 0.5 s for the session's messages. The session ends after 3 s without a request.")
            .fails(&[404]),
        Route::new(Method::DELETE, SESSION, "detachDebugger", debugger::detach)
            .about("Ends the session, and lets the world go on.")
            .fails(&[404]),
    ]
}

fn table() -> Vec<Route> {
    [of_the_service(), of_the_world(), of_actors(), of_viewers(), of_tiles(), of_the_debugger()]
        .into_iter()
        .flatten()
        .collect()
}

pub fn configure(config: &mut ServiceConfig) {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    table().into_iter().for_each(|route| by_path.entry(route.path).or_default().push(route));
    let mut admin = web::scope("/v1");
    for (path, routes) in by_path {
        let inner = path.strip_prefix("/v1").filter(|_| path != STREAM);
        let methods = routes.iter().map(|route| if route.method == GET { "GET, HEAD" } else { route.method.as_str() });
        let methods = methods.collect::<Vec<_>>().join(", ");
        let resource = web::resource(inner.unwrap_or(path))
            .default_service(web::to(move || std::future::ready(bad_method(&methods))));
        let resource = routes.into_iter().fold(resource, |resource, route| resource.route(route.handler));
        if inner.is_some() {
            admin = admin.service(resource);
        } else {
            config.service(resource);
        }
    }
    config
        .route("/web/{file:.+}", web::get().to(pages::file))
        .service(admin.wrap(from_fn(access::guard)))
        .default_service(web::to(async || not_found()));
}

fn bad_method(methods: &str) -> HttpResponse {
    let problem = ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "bad_method", format!("this route takes {methods}"));
    HttpResponse::from_error(problem.header(header::ALLOW, methods))
}

pub fn not_found() -> HttpResponse {
    let message = "there is no such route; GET /openapi.json lists them";
    HttpResponse::from_error(ApiError::new(StatusCode::NOT_FOUND, "no_route", message))
}
