//! The names and payloads of the engine's own events. docs/scripting.md lists them.

use greenroom_kernel::{ActorId, Value};
use greenroom_script::{News, Program};

pub(crate) fn name_of(news: &News) -> &'static str {
    match news {
        News::Started => "started",
        News::Created(..) => "actor_created",
        News::Destroyed(..) => "actor_destroyed",
        News::Said(..) => "said",
        News::Teleported(..) => "teleported",
        News::Moved(..) => "actor_moved",
        News::Arrived(..) => "arrived",
        News::Saving(_) => "saving",
        News::Saved(_) => "saved",
        News::MapLoading(_) => "map_loading",
        News::MapLoaded(_) => "map_loaded",
        News::ZoneEntered(..) => "zone_entered",
        News::ZoneInside(..) => "zone_inside",
        News::ZoneLeft(..) => "zone_left",
        News::Collision(..) => "collision",
        News::CueStarted(..) => "cue_started",
        News::CueLooped(..) => "cue_looped",
        News::CueEnded(..) => "cue_ended",
        News::Paused => "paused",
        News::Resumed => "resumed",
        News::GameOver(..) => "game_over",
        News::StateChanged(..) => "state_changed",
    }
}

pub(crate) fn payload_of(news: &News, program: &Program) -> Value {
    let about = |actor: &ActorId, fields: &[(&str, Value)]| {
        Value::record([("actor", (*actor).into())].into_iter().chain(fields.to_vec()))
    };
    match news {
        News::Started | News::Paused | News::Resumed => Value::record([]),
        News::Saving(name) | News::Saved(name) => Value::record([("name", name.as_str().into())]),
        News::MapLoading(path) | News::MapLoaded(path) => Value::record([("path", path.as_str().into())]),
        News::Created(actor, kind) | News::Destroyed(actor, kind) => {
            about(actor, &[("kind", program.kind_name(*kind).into())])
        }
        News::Said(actor, text) => about(actor, &[("text", text.value())]),
        News::Teleported(actor, at) | News::Moved(actor, at) | News::Arrived(actor, at) => {
            about(actor, &[("x", Value::Float(at.x)), ("y", Value::Float(at.y))])
        }
        News::ZoneEntered(zone, actor) | News::ZoneInside(zone, actor) | News::ZoneLeft(zone, actor) => {
            about(actor, &[("zone", zone.into())])
        }
        News::Collision(actor, other) => about(actor, &[("other", other.map_or(Value::Nil, Value::from))]),
        News::CueStarted(actor, name, seconds, loops) => {
            let loops = loops.map_or(Value::Nil, |loops| Value::Integer(loops as i64));
            about(actor, &[("name", name.into()), ("seconds", Value::Float(*seconds)), ("loops", loops)])
        }
        News::CueLooped(actor, name, played) => {
            about(actor, &[("name", name.into()), ("played", Value::Integer(*played as i64))])
        }
        News::CueEnded(actor, name) => about(actor, &[("name", name.into())]),
        News::GameOver(actor, result) => about(actor, &[("result", result.value())]),
        News::StateChanged(actor, change) => {
            let (machine, from, to) = &**change;
            let from = from.as_ref().map_or(Value::Nil, Value::from);
            about(actor, &[("machine", machine.into()), ("from", from), ("to", to.into())])
        }
    }
}
