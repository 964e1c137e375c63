//! The frames that a backend sends after its hello.

use std::collections::BTreeMap;
use std::time::Duration;

use actix_web::http::StatusCode;
use greenroom_engine::{BackendConnection, CheckedOp, Outbox, Target, Value};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::ops::read_op;
use crate::service::http::fields::Fields;
use crate::service::http::stream::{calls, frames};
use crate::service::http::{ApiError, Service, json};

const OPS_MAX: usize = 50_000;

pub struct Call {
    pub id: Json,
    pub actor: Target,
    pub name: String,
    pub payload: Value,
    pub timeout: Duration,
}

/// A frame whose fields are parsed one at a time, so that a bad payload or op spoils nothing else.
struct Frame<'a> {
    fields: BTreeMap<String, &'a RawValue>,
    /// The text of each op, if `ops` is an array.
    ops: Option<Vec<&'a RawValue>>,
    bytes: usize,
    depth_max: usize,
}

/// Splits a batch into its ops in the same pass that finds its fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch<'a> {
    #[serde(borrow)]
    r#type: &'a RawValue,
    #[serde(borrow)]
    seq: &'a RawValue,
    #[serde(borrow)]
    ops: Vec<&'a RawValue>,
}

impl<'a> Frame<'a> {
    fn split(text: &'a [u8], depth_max: usize) -> Result<Self, ApiError> {
        let bytes = text.len();
        // serde would also read a `Batch` from an array.
        if text.trim_ascii_start().starts_with(b"{")
            && let Ok(Batch { r#type, seq, ops }) = serde_json::from_slice(text)
            && r#type.get() == r#""batch""#
        {
            let fields = [("type".into(), r#type), ("seq".into(), seq)].into();
            return Ok(Self { fields, ops: Some(ops), bytes, depth_max });
        }
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_slice(text).map_err(|cause| match cause.is_data() {
                true => ApiError::bad_request("it must be a JSON object"),
                false => ApiError::bad_request(format!("the frame cannot be read: {cause}")),
            })?;
        let ops = fields.get("ops").and_then(|&ops| serde_json::from_str(ops.get()).ok());
        Ok(Self { fields, ops, bytes, depth_max })
    }

    /// Parses those of the named fields that the frame has.
    fn parse(&self, names: &[&str]) -> Result<Fields, ApiError> {
        let mut parsed = Vec::new();
        for (name, text) in names.iter().filter_map(|name| Some((*name, self.fields.get(*name)?))) {
            let value = json::parse(text.get().as_bytes(), self.depth_max, 0);
            parsed
                .push((name, value.map_err(|cause| ApiError::bad_request(format!("{name} cannot be read: {cause}")))?));
        }
        Fields::of(Value::record(parsed))
    }

    fn check_only(&self, known: &[&str]) -> Result<(), ApiError> {
        let names = self.fields.keys().map(|name| (name.as_str(), Value::Null));
        Fields::of(Value::record(names))?.only(known).map(drop)
    }

    fn call(&self, id: Json) -> Result<Call, ApiError> {
        self.check_only(&["type", "id", "actor", "name", "payload", "timeout"])?;
        let mut fields = self.parse(&["actor", "name", "payload", "timeout"])?;
        let (actor, name) = (fields.actor("actor")?, fields.required_text("name")?);
        Ok(Call { id, actor, name, payload: fields.take("payload"), timeout: calls::timeout(&mut fields)? })
    }

    fn acknowledge(&self, backend: &mut BackendConnection) -> Result<(), ApiError> {
        self.check_only(&["type", "seq"])?;
        let seq = self.parse(&["seq"])?.required_count("seq", 0)?;
        backend
            .acknowledge(seq)
            .map_err(|last| ApiError::bad_request(format!("seq is {seq}, and the last output is {last}")))
    }

    fn batch(&self, seq: u64, backend: &mut BackendConnection) -> Result<(), ApiError> {
        self.check_only(&["type", "seq", "ops"])?;
        let next = backend.next_seq();
        if seq < next {
            backend.repeat(seq);
            return Ok(());
        } else if seq > next {
            return Err(ApiError::new(
                StatusCode::CONFLICT,
                "out_of_order",
                format!("seq is {seq}, and the next batch is {next}"),
            ));
        }
        let ops = self.ops.as_ref().ok_or_else(|| ApiError::bad_request("ops must be an array"))?;
        if ops.len() > OPS_MAX {
            return Err(ApiError::too_large(format!("ops has {} items, and a batch can have {OPS_MAX}", ops.len())));
        }
        let check = |op: &RawValue| {
            read_op(op.get(), self.depth_max).and_then(|op| Ok(backend.check(op)?)).unwrap_or_else(|problem| {
                let (code, message) = problem.into_code_and_message();
                CheckedOp::refused(code, message)
            })
        };
        let checked = ops.iter().copied().map(check).collect();
        backend.submit(checked, self.bytes);
        Ok(())
    }
}

fn try_frame(
    service: &Service,
    backend: &mut BackendConnection,
    outbox: &Outbox,
    text: &[u8],
) -> Result<Option<Call>, ApiError> {
    let frame = Frame::split(text, service.depth_max())?;
    match frame.parse(&["type"])?.text("type")?.as_deref() {
        Some("hello") => {}
        Some("ping") => outbox.push(frames::pong()),
        Some("ack") => frame.acknowledge(backend)?,
        Some("batch") => {
            let seq = frame.parse(&["seq"])?.required_count("seq", 1)?;
            if let Err(problem) = frame.batch(seq, backend) {
                outbox.push(frames::of_json(&json!({ "type": "error", "seq": seq, "error": problem.into_json() })));
            }
        }
        Some("call") => {
            let id = calls::id(&mut frame.parse(&["id"])?)?;
            return Ok(frame
                .call(id.clone())
                .map_err(|problem| calls::refuse(outbox, Some(id), problem.into_json()))
                .ok());
        }
        _ => return Err(ApiError::bad_request("type must be batch, call, ack or ping")),
    }
    Ok(None)
}

/// Acts on a frame or refuses it. A call is returned, since it has to be awaited.
pub fn take_frame(service: &Service, backend: &mut BackendConnection, outbox: &Outbox, text: &[u8]) -> Option<Call> {
    try_frame(service, backend, outbox, text)
        .map_err(|problem| calls::refuse(outbox, None, problem.into_json()))
        .ok()?
}
