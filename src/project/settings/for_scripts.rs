//! `[settings]` as the table that scripts read. Its keys are sorted, so equal settings give equal worlds.

use config::ValueKind;
use greenroom_engine::{Flavour, Table, Value};

use super::keys::sorted;
use super::origin;
use crate::Error;

pub const NESTING_MAX: usize = 32;

pub fn table(section: &config::Value) -> Result<Value, Error> {
    convert(section, 0)
}

fn convert(value: &config::Value, depth: usize) -> Result<Value, Error> {
    if depth > NESTING_MAX {
        return Err(Error::at(origin(value), format!("[settings] may nest {NESTING_MAX} deep at most")));
    }
    Ok(match &value.kind {
        ValueKind::Boolean(boolean) => Value::Boolean(*boolean),
        ValueKind::I64(integer) => Value::Integer(*integer),
        ValueKind::Float(float) => Value::Float(*float),
        ValueKind::String(text) => text.as_str().into(),
        ValueKind::Array(items) => {
            let list = items.iter().map(|item| convert(item, depth + 1)).collect::<Result<_, _>>()?;
            Value::Table(Table { flavour: Flavour::Array, list, fields: Vec::new() })
        }
        ValueKind::Table(table) => {
            let fields = sorted(table).into_iter().map(|(key, value)| Ok((key.as_str(), convert(value, depth + 1)?)));
            Value::record(fields.collect::<Result<Vec<_>, Error>>()?)
        }
        other => unreachable!("no layer holds {other:?}"),
    })
}
