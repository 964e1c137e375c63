//! The routes of `/v1/saves`.

use std::time::{Duration, UNIX_EPOCH};

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Payload};
use greenroom_engine::{Engine, SaveEntry, Value};
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::http::response::Created;
use crate::service::http::{ApiError, Service, request};

/// Saves are written one at a time, a second apart, so a save may wait much longer than a call.
const TIMEOUT_DEFAULT: Duration = Duration::from_secs(60);

#[derive(Serialize, ToSchema)]
pub struct SaveName {
    /// Without one, it is `tick-N`.
    name: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Saves {
    saves: Vec<Save>,
}

#[derive(Serialize, ToSchema)]
struct Save {
    name: String,
    /// The file, on the service's machine.
    path: String,
    bytes: u64,
    /// Seconds since 1970.
    modified: u64,
}

pub async fn create(
    service: Data<Service>,
    request: HttpRequest,
    body: Payload,
) -> Result<Created<SaveName>, ApiError> {
    let SaveName { name } = name_in(&request::body(&service, body).await?)?;
    let (engine, timeout) = (request::engine(&service, &request)?, request::timeout_or(&request, TIMEOUT_DEFAULT)?);
    let name = match name {
        Some(name) => service.answer(engine.save_named(&name, timeout)).await.map(|()| name)?,
        None => service.answer(engine.save_named_by_tick(timeout)).await?,
    };
    Ok(Created::new(SaveName { name: Some(name) }))
}

/// The whole path, since a client does not know the service's working directory.
fn path_of(engine: &Engine, name: &str) -> String {
    let path = engine.save_path(name);
    std::path::absolute(&path).unwrap_or(path).display().to_string()
}

/// Any other field is refused: a misspelt `name` must not make a save under another.
fn name_in(body: &Value) -> Result<SaveName, ApiError> {
    let refusal = || ApiError::bad_request(r#"the body must be empty or give a name, such as {"name": "before-boss"}"#);
    let name = match body {
        Value::Nil => body,
        Value::Table(table) if table.list.is_empty() && table.fields.iter().all(|(key, _)| *key == "name".into()) => {
            table.field(b"name")
        }
        _ => return Err(refusal()),
    };
    match name {
        Value::Nil | Value::Null => Ok(SaveName { name: None }),
        Value::String(name) => Ok(SaveName { name: Some(String::from_utf8_lossy(name).into()) }),
        _ => Err(refusal()),
    }
}

pub async fn list(service: Data<Service>) -> Result<web::Json<Saves>, ApiError> {
    let (engine, reader) = (service.engine()?, service.engine()?);
    let saves = web::block(move || reader.saves()).await.unwrap_or_else(|error| Err(error.to_string()));
    let saves = saves.map_err(|cause| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "storage", cause))?;
    let describe = |SaveEntry { name, bytes, modified }| {
        let modified = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        Save { path: path_of(&engine, &name), name, bytes, modified }
    };
    Ok(web::Json(Saves { saves: saves.into_iter().map(describe).collect() }))
}
