//! Custom properties, on their way into the `tiled` crate and out of it.
//!
//! The crate keeps numbers in 32 bits, which would turn a designer's 0.1 into 0.10000000149. So a number passes through
//! it as text, under the type `file`, while real files and colours pass as the strings that scripts will see.

use std::collections::BTreeMap;

use greenroom_kernel::Value;
use tiled::{Properties, PropertyValue};

use super::element::Element;
use super::screen::Tmx;
use crate::map::MapError;

pub fn screen(owner: &Element, tmx: &mut Tmx) -> Result<(), MapError> {
    let Some(properties) = owner.child("properties") else { return Ok(()) };
    tmx.raw("<properties>");
    for property in properties.children_named("property") {
        let name = property.attribute("name").ok_or_else(|| property.fault("name is missing"))?;
        screen_value(property, tmx.raw("<property").attribute("name", name))?;
        tmx.raw("</property>");
    }
    tmx.raw("</properties>");
    Ok(())
}

/// Finishes the opening tag, and writes what lies inside it.
fn screen_value(property: &Element, tmx: &mut Tmx) -> Result<(), MapError> {
    let text = property.attribute("value").unwrap_or(&property.text);
    let kind = property.attribute("type").unwrap_or("string");
    let (carrier, value) = match kind {
        "class" => return screen(property, tmx.attribute("type", kind).raw(">")),
        "list" => {
            tmx.attribute("type", kind).raw(">");
            for item in property.children_named("item") {
                screen_value(item, tmx.raw("<item"))?;
                tmx.raw("</item>");
            }
            return Ok(());
        }
        "string" | "file" | "color" => ("string", Some(text.to_owned())),
        "bool" => ("bool", text.trim().parse().ok().map(|value: bool| value.to_string())),
        "int" | "object" => ("file", text.trim().parse().ok().map(|value: i64| value.to_string())),
        "float" => {
            let value = text.trim().parse().ok().filter(|value: &f64| value.is_finite());
            ("file", value.map(|value| format!("{value:?}")))
        }
        _ => return Err(property.fault(format_args!("unknown type \"{kind:.40}\""))),
    };
    let value = value.ok_or_else(|| property.fault(format_args!("\"{text:.40}\" is not a valid {kind}")))?;
    tmx.attribute("type", carrier).attribute("value", value).raw(">");
    Ok(())
}

/// One table with sorted keys, in which later sets override earlier ones.
pub fn table<'a>(sets: impl IntoIterator<Item = &'a Properties>) -> Value {
    let mut sorted = BTreeMap::new();
    sorted.extend(sets.into_iter().flatten());
    Value::record(sorted.into_iter().map(|(name, property)| (name.as_str(), value(property))))
}

fn value(property: &PropertyValue) -> Value {
    match property {
        PropertyValue::BoolValue(boolean) => Value::Boolean(*boolean),
        PropertyValue::StringValue(text) => text.as_str().into(),
        PropertyValue::FileValue(number) => {
            number.parse().map(Value::Integer).or_else(|_| number.parse().map(Value::Float)).unwrap_or_default()
        }
        PropertyValue::ListValue(items) => Value::list(items.iter().map(value)),
        PropertyValue::ClassValue { properties, .. } => table([properties]),
        _ => Value::Nil,
    }
}
