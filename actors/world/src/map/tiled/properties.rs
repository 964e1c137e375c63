//! Tiled's custom properties, as the values that scripts see.

use std::collections::BTreeMap;

use greenroom_kernel::Value;

use super::element::Element;
use crate::map::MapError;

pub type Properties = BTreeMap<String, Value>;

/// The properties of an object, a tile, or a property whose type is a class.
pub fn of(owner: &Element) -> Result<Properties, MapError> {
    let entry = |property: &Element| {
        let name = property.attribute("name").ok_or_else(|| property.error("name is missing"))?;
        Ok((name.to_owned(), value(property)?))
    };
    owner.child("properties").into_iter().flat_map(|list| list.children_named("property")).map(entry).collect()
}

/// One table with sorted keys, in which later sets override earlier ones.
pub fn table<'a>(sets: impl IntoIterator<Item = &'a Properties>) -> Value {
    let mut merged = BTreeMap::new();
    merged.extend(sets.into_iter().flatten());
    Value::record(merged.into_iter().map(|(name, value)| (name.as_str(), value.clone())))
}

fn value(property: &Element) -> Result<Value, MapError> {
    let text = property.attribute("value").unwrap_or(&property.text);
    let kind = property.attribute("type").unwrap_or("string");
    let value = match kind {
        "class" => Some(table([&of(property)?])),
        "list" => Some(Value::list(property.children_named("item").map(value).collect::<Result<Vec<_>, _>>()?)),
        "string" | "file" | "color" => Some(text.into()),
        "bool" => text.trim().parse().ok().map(Value::Boolean),
        "int" | "object" => text.trim().parse().ok().map(Value::Integer),
        "float" => text.trim().parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float),
        _ => return Err(property.error(format_args!("unknown type \"{kind:.40}\""))),
    };
    value.ok_or_else(|| property.error(format_args!("\"{text:.40}\" is not a valid {kind}")))
}
