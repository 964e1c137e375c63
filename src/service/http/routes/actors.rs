//! The routes that list, inspect, spawn and stop actors.

use std::collections::BTreeSet;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Path, Payload};
use futures_util::FutureExt;
use greenroom_engine::{ActorId, Detail, Failure, FieldOfView, Name, Point, Refusal, Spawn, Summary, Target, Value};
use greenroom_script::QuarantineCause;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use crate::json::render;
use crate::service::http::fields::Fields;
use crate::service::http::request::{self, Query};
use crate::service::http::response::Created;
use crate::service::http::schemas::{Id, Mail, Place, places, text};
use crate::service::http::{ApiError, Service};

pub const PAGE_DEFAULT: usize = 100;

#[derive(Serialize, ToSchema)]
pub struct Actor {
    id: Id,
    kind: String,
    name: Option<String>,
    x: Option<f64>,
    y: Option<f64>,
    /// `running`, `paused` (it has used up this tick's steps), or `quarantined`.
    status: &'static str,
    /// How many messages are waiting.
    mailbox: usize,
}

impl From<Summary> for Actor {
    fn from(Summary { id, kind, name, at, status, mailbox }: Summary) -> Self {
        let (x, y) = at.map(|at| (at.x, at.y)).unzip();
        Self { id: Id(id), kind: text(&kind), name: name.as_deref().map(text), x, y, status, mailbox }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Page {
    actors: Vec<Actor>,
    /// The `after` of the next page, if there is one.
    next: Option<Id>,
}

#[derive(Serialize, ToSchema)]
pub struct Inspected {
    #[serde(flatten)]
    actor: Actor,
    /// The actor's `self`. Values that JSON cannot represent are shown as text.
    state: Json,
    /// Bytes in its Lua heap.
    memory: usize,
    /// Whether it has a client.
    connected: bool,
    task_count: usize,
    /// The actor's oldest 100 tasks.
    tasks: Vec<Task>,
    /// The active states of its machines and trees.
    states: Vec<ActiveState>,
    /// The first 20 messages in the mailbox.
    mail: Vec<Mail>,
    /// The last 8 messages that arrived, oldest first.
    recent: Vec<Mail>,
    /// The body's position, followed by the rest of its path.
    path: Vec<Place>,
    /// The actor that it follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    follows: Option<Id>,
    /// The actor that it flees from.
    #[serde(skip_serializing_if = "Option::is_none")]
    flees: Option<Id>,
    /// The direction that its body faces, in radians from the x axis towards the y axis.
    #[serde(skip_serializing_if = "Option::is_none")]
    facing: Option<f64>,
    /// Its behaviour's `body.sight`.
    #[serde(skip_serializing_if = "Option::is_none")]
    sight: Option<Sight>,
    /// Why it is in quarantine.
    #[serde(skip_serializing_if = "Option::is_none")]
    quarantine: Option<Quarantine>,
}

#[derive(Serialize, ToSchema)]
struct Quarantine {
    /// The tick in which it began.
    tick: u64,
    /// Such as "its reload failed".
    reason: String,
    /// The task of the actor's last error.
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// Innermost first.
    traceback: Vec<String>,
}

impl From<QuarantineCause> for Quarantine {
    fn from(QuarantineCause { tick, reason, task, error, traceback }: QuarantineCause) -> Self {
        Self { tick: tick.0, reason, task, error, traceback }
    }
}

#[derive(Serialize, ToSchema)]
struct Sight {
    /// How far the body sees, in tiles.
    radius: f64,
    /// The full angle in degrees, centred on the direction that the body faces.
    cone: f64,
    /// The distance up to which a body that has been seen stays in sight.
    lose: f64,
}

impl From<FieldOfView> for Sight {
    fn from(FieldOfView { radius, cone, lose, .. }: FieldOfView) -> Self {
        Self { radius, cone, lose }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Task {
    task: String,
    status: String,
    /// The file and line where it waits.
    at: Option<String>,
    /// The text of that line.
    source: Option<String>,
    /// The tick in which its timer ends.
    due: Option<u64>,
    /// Innermost first.
    stack: Vec<Frame>,
    /// The local variables at that line.
    locals: Vec<Local>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Local {
    name: String,
    /// What Lua's `type` gives.
    r#type: String,
    /// As in Lua source, cut short if it is long.
    value: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Frame {
    at: Option<String>,
    source: Option<String>,
    function: String,
}

#[derive(Serialize, ToSchema)]
struct ActiveState {
    name: String,
    state: String,
}

#[derive(ToSchema)]
pub struct NewActor {
    #[schema(example = "sheep")]
    kind: String,
    /// The argument of the actor's `init`.
    #[schema(value_type = Option<Json>)]
    args: Value,
    name: Option<String>,
    /// With `y`, gives the actor a body.
    x: Option<f64>,
    y: Option<f64>,
}

impl NewActor {
    pub const FIELDS: [&str; 5] = ["kind", "args", "name", "x", "y"];

    pub fn read(mut fields: Fields) -> Result<Self, ApiError> {
        let (x, y) = (fields.number("x", -1e9..=1e9)?, fields.number("y", -1e9..=1e9)?);
        if x.is_some() != y.is_some() {
            return Err(ApiError::bad_request("a body needs both x and y"));
        }
        Ok(Self { kind: fields.required_text("kind")?, args: fields.take("args"), name: fields.text("name")?, x, y })
    }
}

impl From<NewActor> for Spawn {
    fn from(NewActor { kind, args, name, x, y }: NewActor) -> Self {
        Self { kind, args, name, at: x.zip(y).map(|(x, y)| Point { x, y }) }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Spawned {
    id: Id,
}

#[derive(Serialize, ToSchema)]
pub struct Stopped {
    id: Id,
    /// Whether the actor has ended. If not, it is still reading earlier mail or the world is paused, and it will stop
    /// later.
    stopped: bool,
}

pub async fn list(service: Data<Service>, request: HttpRequest) -> Result<web::Json<Page>, ApiError> {
    let query = Query::of(&request, &["kind", "name", "search", "ids", "after", "limit"])?;
    let kind = query.text("kind").filter(|kind| !kind.is_empty());
    let after = ActorId(query.value("after", "an actor's id", |_| true)?.unwrap_or(0));
    let given = |parameter| query.text(parameter).filter(|text| !text.is_empty());
    let (whole, part) = (given("name").map(str::to_lowercase), given("search").map(str::to_lowercase));
    let ids = given("ids").map(|ids| ids.split(',').map(str::parse).collect::<Result<BTreeSet<u64>, _>>()).transpose();
    let ids = ids.map_err(|_| ApiError::bad_request("ids must be actors' ids with commas between them"))?;
    let is_wanted = |id: ActorId, name: Option<&Name>| {
        let name = || name.map(|name| text(name).to_lowercase());
        ids.as_ref().is_none_or(|ids| ids.contains(&id.0))
            && (whole.is_none() || name() == whole)
            && part.as_ref().is_none_or(|part| name().is_some_and(|name| name.contains(part.as_str())))
    };
    let engine = service.engine()?;
    let page = engine.actors_where(is_wanted, kind, after, query.limit(PAGE_DEFAULT)?);
    let (actors, next) = service.look(page).await?;
    Ok(web::Json(Page { actors: actors.into_iter().map(Actor::from).collect(), next: next.map(Id) }))
}

pub async fn inspect(service: Data<Service>, of: Path<String>) -> Result<web::Json<Inspected>, ApiError> {
    let Detail { summary, inspection, way, facing, sight, is_connected } =
        service.look(service.engine()?.actor(Target::parse(&of))).await?;
    Ok(web::Json(Inspected {
        actor: summary.into(),
        state: render(&inspection.state),
        memory: inspection.memory,
        connected: is_connected,
        task_count: inspection.task_count,
        tasks: serde_json::from_value(render(&inspection.tasks)).map_err(ApiError::internal)?,
        states: inspection.states.into_iter().map(|(name, state)| ActiveState { name, state }).collect(),
        mail: inspection.mail.into_iter().map(Mail::from).collect(),
        recent: inspection.recent.into_iter().map(Mail::from).collect(),
        path: places(way.points),
        follows: way.follows.map(Id),
        flees: way.flees.map(Id),
        facing,
        sight: sight.map(Sight::from),
        quarantine: inspection.quarantine.map(Quarantine::from),
    }))
}

pub async fn spawn(service: Data<Service>, request: HttpRequest, body: Payload) -> Result<Created<Spawned>, ApiError> {
    let fields = Fields::of(request::body_around(1, &service, body).await?)?.only(&NewActor::FIELDS)?;
    let spawn = Spawn::from(NewActor::read(fields)?);
    let (engine, timeout) = (request::engine(&service, &request)?, request::timeout(&request)?);
    let id = match service.answer(engine.spawn(spawn, timeout).map(Ok)).await? {
        Err(refusal @ Refusal::Failure { failure: Failure::Failed, .. }) => {
            return Err(ApiError::from(refusal).with_status(StatusCode::UNPROCESSABLE_ENTITY));
        }
        outcome => outcome?,
    };
    Ok(Created::new(Spawned { id: Id(id) }).at(format!("/v1/actors/{id}")))
}

pub async fn stop(
    service: Data<Service>,
    to: Path<String>,
    request: HttpRequest,
) -> Result<web::Json<Stopped>, ApiError> {
    let engine = request::engine(&service, &request)?;
    let (id, stopped) = service.answer(engine.stop(Target::parse(&to), request::timeout(&request)?)).await?;
    Ok(web::Json(Stopped { id: Id(id), stopped }))
}
