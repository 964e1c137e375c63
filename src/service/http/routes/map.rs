//! The routes that a viewer draws the ground from: walls, objects, zones and paths.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use actix_web::http::header;
use actix_web::web::{self, Data};
use actix_web::{HttpRequest, HttpResponse};
use greenroom_engine::{Ground, Layout, LayoutVersion, Point, Tilemap};
use serde::Serialize;
use serde_json::Value as Json;
use utoipa::ToSchema;

use crate::json::render;
use crate::service::http::request::Query;
use crate::service::http::schemas::{Id, Place, places, text};
use crate::service::http::{ApiError, Service};

pub const PATHS_DEFAULT: usize = 200;

/// A random id for the running engine. It is part of a map's version, since each engine's counters start afresh.
static ENGINE_ID: AtomicU32 = AtomicU32::new(0);

/// Call for each new engine.
pub fn renew_versions() {
    ENGINE_ID.store(getrandom::u32().unwrap_or_else(|_| std::process::id()), Relaxed);
}

#[derive(Serialize, ToSchema)]
pub struct Map {
    /// Changes with the walls, the objects or the zones. It is also the `ETag`.
    version: String,
    /// Changes when another map is loaded, and with it `/v1/map/tiles`.
    tiles_version: String,
    /// The tile, in the editor's coordinates, that is (0, 0) here. Only an infinite map is ever shifted.
    #[schema(inline)]
    origin: Origin,
    /// False on open ground, where all beyond the rectangle is free.
    bounded: bool,
    left: i32,
    top: i32,
    width: i32,
    height: i32,
    /// A string for each row, in which `#` is blocked and `.` is free.
    walls: Vec<String>,
    /// As `world.map()` has them.
    objects: Vec<Json>,
    zones: Vec<Zone>,
}

#[derive(Serialize, ToSchema)]
struct Origin {
    x: i32,
    y: i32,
}

#[derive(Serialize, ToSchema)]
struct Zone {
    name: String,
    mode: &'static str,
    outline: Vec<Place>,
}

#[derive(Serialize, ToSchema)]
pub struct Paths {
    paths: Vec<Way>,
}

#[derive(Serialize, ToSchema)]
struct Way {
    id: Id,
    /// From where the body is to its goal.
    points: Vec<Place>,
    /// The actor that it follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    follows: Option<Id>,
    /// The actor that it flees from.
    #[serde(skip_serializing_if = "Option::is_none")]
    flees: Option<Id>,
}

/// The tilemap that was last seen, and how many have been. Walls and zones change far more often than it does.
#[derive(Default)]
pub struct TilesVersion(Mutex<(Weak<Tilemap>, u64)>);

impl TilesVersion {
    fn of(&self, tilemap: &Arc<Tilemap>) -> String {
        let (last, count) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last.as_ptr() != Arc::as_ptr(tilemap) {
            (*last, *count) = (Arc::downgrade(tilemap), *count + 1);
        }
        format!("{:x}-{count:x}", ENGINE_ID.load(Relaxed))
    }
}

fn version_text([walls, zones]: LayoutVersion) -> String {
    format!("{:x}-{walls:x}-{zones:x}", ENGINE_ID.load(Relaxed))
}

fn version_in(request: &HttpRequest) -> Option<LayoutVersion> {
    let tag = request.headers().get(header::IF_NONE_MATCH)?.to_str().ok()?.trim_start_matches("W/").trim_matches('"');
    let parts: Vec<_> = tag.split('-').map_while(|part| u64::from_str_radix(part, 16).ok()).collect();
    if let [engine, walls, zones] = parts[..] {
        (engine == u64::from(ENGINE_ID.load(Relaxed))).then_some([walls, zones])
    } else {
        None
    }
}

pub fn objects(ground: &Ground) -> Vec<Json> {
    render(&ground.description.value())["objects"].as_array().cloned().unwrap_or_default()
}

fn draw(Layout { version, ground, zones }: Layout, tiles_version: String) -> Map {
    let [x, y] = ground.tilemap.origin;
    let [left, top, width, height] = ground.terrain.extent();
    let tile = |x: i32, y: i32| if ground.terrain.blocked(Point { x: x.into(), y: y.into() }) { '#' } else { '.' };
    let zones = zones.iter().map(|zone| Zone {
        name: text(zone.name()),
        mode: zone.mode().word(),
        outline: places(zone.outline()),
    });
    Map {
        version: version_text(version),
        tiles_version,
        origin: Origin { x, y },
        bounded: !ground.terrain.is_endless(),
        left,
        top,
        width,
        height,
        walls: (top..top + height).map(|y| (left..left + width).map(|x| tile(x, y)).collect()).collect(),
        objects: objects(&ground),
        zones: zones.collect(),
    }
}

pub async fn map(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let known = version_in(&request);
    let layout = service.look(service.engine()?.layout(known)).await?;
    let version = layout.as_ref().map(|layout| layout.version).or(known).unwrap_or_default();
    let tag = (header::ETAG, format!("\"{}\"", version_text(version)));
    let Some(layout) = layout else { return Ok(HttpResponse::NotModified().insert_header(tag).finish()) };
    let tiles_version = service.tiles_version.of(&layout.ground.tilemap);
    let json = web::block(|| serde_json::to_vec(&draw(layout, tiles_version))).await.map_err(ApiError::internal)?;
    let mut response = HttpResponse::Ok();
    response.insert_header(tag).insert_header((header::CACHE_CONTROL, "no-cache")).content_type("application/json");
    Ok(response.body(json.map_err(ApiError::internal)?))
}

pub async fn paths(service: Data<Service>, request: HttpRequest) -> Result<web::Json<Paths>, ApiError> {
    let query = Query::of(&request, &["left", "top", "right", "bottom", "limit"])?;
    let edge = |name, default| {
        Ok::<_, ApiError>(query.value(name, "a number", |edge: &f64| !edge.is_nan())?.unwrap_or(default))
    };
    let least = Point { x: edge("left", f64::MIN)?, y: edge("top", f64::MIN)? };
    let most = Point { x: edge("right", f64::MAX)?, y: edge("bottom", f64::MAX)? };
    let ways = service.look(service.engine()?.ways([least, most], query.limit(PATHS_DEFAULT)?)).await?;
    let paths = ways.into_iter().map(|(id, way)| Way {
        id: Id(id),
        points: places(way.points),
        follows: way.follows.map(Id),
        flees: way.flees.map(Id),
    });
    Ok(web::Json(Paths { paths: paths.collect() }))
}
