//! What a map brings into a running world: its ground, its zones and its objects.

use greenroom_kernel::{Payload, Value};
use serde::{Deserialize, Serialize};

use crate::{Map, MapObject, Terrain, Zone};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Level {
    pub ground: Ground,
    pub zones: Vec<Zone>,
    pub objects: Vec<MapObject>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ground {
    pub terrain: Terrain,
    /// What `world.map` returns.
    pub description: Payload,
}

impl Default for Ground {
    fn default() -> Self {
        Self { terrain: Terrain::open(), description: Payload::default() }
    }
}

fn describe(map: &Map) -> Payload {
    let object = |object: &MapObject| {
        let MapObject { name, class, x, y, width, height, properties, .. } = object;
        let numbers = [("x", x), ("y", y), ("width", width), ("height", height)]
            .map(|(field, tiles)| (field, Value::Float(*tiles)));
        let texts =
            [("name", name.as_str().into()), ("class", class.as_str().into()), ("properties", properties.value())];
        Value::record(texts.into_iter().chain(numbers))
    };
    Payload::of(&Value::record([
        ("width", Value::Integer(map.width.into())),
        ("height", Value::Integer(map.height.into())),
        ("objects", Value::list(map.objects.iter().map(object))),
    ]))
}

impl Level {
    /// The error starts with `path`, and names the object at fault.
    pub fn of(path: &str, map: &Map) -> Result<Self, String> {
        let zone = |object: &MapObject| {
            Zone::of_object(object).map_err(|problem| format!("{path}: object {}: {problem}", object.id)).transpose()
        };
        let zones = map.objects.iter().filter_map(zone).collect::<Result<_, _>>()?;
        Ok(Self {
            ground: Ground { terrain: Terrain::of(map), description: describe(map) },
            zones,
            objects: map.objects.clone(),
        })
    }
}
