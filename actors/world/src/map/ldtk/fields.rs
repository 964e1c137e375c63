//! The fields of a level or an entity, as properties.

use std::collections::BTreeMap;

use greenroom_kernel::Value;
use serde_json::Value as Json;

use super::schema::Field;
use crate::point::Point;

const VALUE_BYTES_MAX: usize = 1 << 20;

/// A table with sorted keys, which leaves out the fields that are null. `cell_centre` places a field of type Point.
pub fn table(fields: &[Field], cell_centre: &dyn Fn(Point) -> Point) -> Result<Value, String> {
    let (mut values, mut bytes) = (BTreeMap::new(), 0);
    for Field { identifier, kind, value } in fields {
        let Some(text) = value.as_ref().map(|value| value.get()) else { continue };
        let error = |cause: String| format!("field \"{identifier:.60}\": {cause}");
        bytes += text.len();
        if bytes > VALUE_BYTES_MAX {
            return Err(error(format!("too large: its owner's fields may hold {} MiB in all", VALUE_BYTES_MAX >> 20)));
        }
        let json = serde_json::from_str(text).map_err(|cause| error(cause.to_string()))?;
        let item_kind = kind.strip_prefix("Array<").and_then(|rest| rest.strip_suffix('>')).unwrap_or(kind);
        values.insert(identifier.as_str(), convert(&json, item_kind, cell_centre));
    }
    Ok(Value::record(values))
}

fn convert(json: &Json, kind: &str, cell_centre: &dyn Fn(Point) -> Point) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(boolean) => Value::Boolean(*boolean),
        Json::Number(number) => match (number.as_i64(), number.as_f64().unwrap_or(0.0)) {
            (Some(integer), _) if kind != "Float" => Value::Integer(integer),
            (None, float) if kind == "Int" && float.fract() == 0.0 => Value::Integer(float as i64),
            (_, float) => Value::Float(float),
        },
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::list(items.iter().map(|item| convert(item, kind, cell_centre))),
        Json::Object(_) if kind == "EntityRef" => convert(&json["entityIid"], "String", cell_centre),
        Json::Object(members) => {
            let mut values: BTreeMap<_, _> =
                members.iter().map(|(name, member)| (name.as_str(), convert(member, "Int", cell_centre))).collect();
            if let ("Point", Some(x), Some(y)) = (kind, json["cx"].as_f64(), json["cy"].as_f64()) {
                let Point { x, y } = cell_centre(Point { x, y }).made_valid();
                values.extend([("x", Value::Float(x)), ("y", Value::Float(y))]);
            }
            Value::record(values)
        }
    }
}
