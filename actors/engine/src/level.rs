//! What a map brings into a world: its ground, its zones, and the actors that it places.

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{ActorId, KindId, Name, Payload, Value, check_actor_name};
use greenroom_script::{Birth, Ground, Program};
use greenroom_world::{Map, MapObject, Terrain, Zone};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::clock::encode;

/// Reads a map for `world.load_map`, by its path in the world. The error starts with the file.
pub type MapReader = Arc<dyn Fn(&str) -> Result<Map, String> + Send + Sync>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Level {
    pub ground: Ground,
    pub zones: Vec<Zone>,
    pub objects: Vec<MapObject>,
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

    /// Covers what the ground's description leaves out: the walls, and the zones' shapes.
    pub fn layout_digest(&self) -> u64 {
        let outlines: Vec<_> = self.zones.iter().map(Zone::outline).collect();
        xxh3_64(&encode(&(self.ground.terrain.fingerprint(), outlines)))
    }

    /// An actor for each object whose class is a kind, in the map's order and without an id. `room` is for so many.
    pub fn cast(&self, path: &str, program: &Program, room: usize) -> Result<Vec<Birth>, String> {
        let names = program.kind_names();
        let live =
            names.iter().filter_map(|name| Some((name.to_string().to_lowercase(), program.kind(name.as_bytes())?)));
        let in_any_case: BTreeMap<String, KindId> = live.collect();
        let (mut cast, mut holders) = (Vec::new(), BTreeMap::from([("main", "the director".to_string())]));
        for object in &self.objects {
            let kind = program
                .kind(object.class.as_bytes())
                .or_else(|| in_any_case.get(&object.class.to_lowercase()).copied());
            let Some(kind) = kind.filter(|kind| Some(*kind) != program.kind(b"main")) else { continue };
            let name = Some(object.name.as_str()).filter(|name| !name.is_empty());
            if let Some(name) = name {
                let refuse = |problem: &str| format!("{path}: object {}: the name {name:?} {problem}", object.id);
                check_actor_name(name.as_bytes()).map_err(refuse)?;
                if let Some(holder) = holders.insert(name, format!("object {}", object.id)) {
                    return Err(refuse(&format!("is taken by {holder}; rename one, or leave the name empty")));
                }
            }
            let (name, args) = (name.map(|name| Arc::new(Name::from(name))), object.properties.clone());
            cast.push(Birth { id: ActorId::OUTSIDE, kind, name, args, at: Some(object.centre()) });
        }
        if cast.len() > room {
            Err(format!("{path}: it places {} actors, and there is room for {room} (limits.actors)", cast.len()))
        } else {
            Ok(cast)
        }
    }
}
