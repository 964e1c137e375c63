//! The actors that a map's objects stand for.

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{ActorId, KindId, Name, check_actor_name};
use greenroom_script::{Birth, Program};
use greenroom_world::Level;

/// An actor for each object whose class is a kind, in the map's order and without an id. `room` is for so many.
pub(crate) fn births_of(level: &Level, path: &str, program: &Program, room: usize) -> Result<Vec<Birth>, String> {
    let names = program.kind_names();
    let live = names.iter().filter_map(|name| Some((name.to_string().to_lowercase(), program.kind(name.as_bytes())?)));
    let in_any_case: BTreeMap<String, KindId> = live.collect();
    let (mut births, mut holders) = (Vec::new(), BTreeMap::from([("main", "the director".to_string())]));
    for object in &level.objects {
        let kind =
            program.kind(object.class.as_bytes()).or_else(|| in_any_case.get(&object.class.to_lowercase()).copied());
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
        births.push(Birth { id: ActorId::OUTSIDE, kind, name, args, at: Some(object.centre()) });
    }
    if births.len() > room {
        Err(format!("{path}: it places {} actors, and there is room for {room} (limits.actors)", births.len()))
    } else {
        Ok(births)
    }
}
