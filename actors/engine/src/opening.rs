//! What a new world starts with: its ground, its director, and the actors that its map places.

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{KindId, Name, Payload, Value, check_actor_name};
use greenroom_script::{Birth, Births, Ground, Program};
use greenroom_world::{Map, MapObject, Terrain};

pub(crate) fn ground(map: &Map) -> Ground {
    let object = |object: &MapObject| {
        let MapObject { name, class, x, y, width, height, properties, .. } = object;
        let numbers = [("x", x), ("y", y), ("width", width), ("height", height)]
            .map(|(field, tiles)| (field, Value::Float(*tiles)));
        let texts =
            [("name", name.as_str().into()), ("class", class.as_str().into()), ("properties", properties.value())];
        Value::record(texts.into_iter().chain(numbers))
    };
    let description = Value::record([
        ("width", Value::Integer(map.width.into())),
        ("height", Value::Integer(map.height.into())),
        ("objects", Value::list(map.objects.iter().map(object))),
    ]);
    Ground { terrain: Terrain::of(map), description: Payload::of(&description) }
}

/// The director first, then each object whose class is a kind, in the map's order.
pub(crate) fn cast(program: &Program, map: Option<&(String, Map)>, births: &Births) -> Result<Vec<Birth>, String> {
    let director = program.kind(b"main").ok_or("main.lua: the world has no director")?;
    let name = Some(Arc::new(Name::from("main")));
    let mut cast = vec![Birth { id: births.next_id(), kind: director, name, args: Payload::default(), at: None }];
    let Some((path, map)) = map else { return Ok(cast) };

    let in_any_case: BTreeMap<_, _> =
        program.kind_names().iter().map(|name| name.to_string().to_lowercase()).zip((0..).map(KindId)).collect();
    let mut holders = BTreeMap::from([("main", "the director".to_string())]);
    for object in &map.objects {
        let kind =
            program.kind(object.class.as_bytes()).or_else(|| in_any_case.get(&object.class.to_lowercase()).copied());
        let Some(kind) = kind.filter(|kind| *kind != director) else { continue };
        let name = Some(object.name.as_str()).filter(|name| !name.is_empty());
        if let Some(name) = name {
            let refuse = |problem: &str| format!("{path}: object {}: the name {name:?} {problem}", object.id);
            check_actor_name(name.as_bytes()).map_err(refuse)?;
            if let Some(holder) = holders.insert(name, format!("object {}", object.id)) {
                return Err(refuse(&format!("is taken by {holder}; rename one, or leave the name empty")));
            }
        }
        let (name, args) = (name.map(|name| Arc::new(name.into())), object.properties.clone());
        cast.push(Birth { id: births.next_id(), kind, name, args, at: Some(object.centre()) });
    }
    let most = program.rules.limits.actors;
    if cast.len() > most { Err(format!("{path}: it places more than {most} actors (limits.actors)")) } else { Ok(cast) }
}
