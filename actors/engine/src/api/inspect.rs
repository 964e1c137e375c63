//! A save as a tree of values, for people and their tools.

use std::path::Path;

use greenroom_kernel::{Flavour, Table, Value};
use greenroom_storage::open_save;

use crate::persistence::{Hibernation, ShardActors, WorldState, wake_actor};
use crate::subsystems::blackboard::Blackboard;
use crate::subsystems::space::Space;

/// `format`, `tick`, `time`, `tick_rate`, `seed`, `scripts_version`, `blackboard`, and `actors` in the order of their
/// ids. It runs no script. The error starts with the file.
pub fn inspect(path: &Path) -> Result<Value, String> {
    let save = open_save(path).map_err(|error| error.to_string())?;
    let WorldState { scheduler, program, directory, subsystems, mut actors, .. } =
        WorldState::load(&save, 1, Hibernation { idle_seconds: f64::INFINITY })
            .map_err(|problem| format!("{}: {problem}", path.display()))?;
    let (space, blackboard) = (subsystems.get::<Space>(), subsystems.get::<Blackboard>());
    let ShardActors { awake, hibernating } = actors.swap_remove(0);
    let (mut awake, mut dormant) = (awake.into_iter().peekable(), hibernating.into_iter());
    let mut load = |id| {
        let wake = || dormant.next().map(|stored| wake_actor(&stored.record, &stored.chunks, &program));
        awake.next_if(|actor| actor.id() == id).or_else(wake)
    };
    let actors = directory.members.into_iter().filter_map(|(id, member)| {
        let mut actor = load(id)?;
        let at = space.position(id);
        let facts = [
            ("id", id.to_string().as_str().into()),
            ("kind", program.kind_name(member.kind).into()),
            ("name", member.name.map_or(Value::Null, |name| name.as_ref().into())),
            ("x", at.map_or(Value::Null, |at| Value::Float(at.x))),
            ("y", at.map_or(Value::Null, |at| Value::Float(at.y))),
            ("status", actor.status().into()),
            ("mailbox", Value::Integer(actor.mail_count() as i64)),
            ("state", actor.state()),
            ("tasks", actor.tasks(usize::MAX, &program)),
        ];
        Some(Value::record(facts))
    });
    let entries = blackboard.entries.iter().map(|(key, value)| (key.into(), value.value()));
    Ok(Value::record([
        ("format", Value::Integer(save.version.into())),
        ("tick", Value::Integer(scheduler.state.tick.0 as i64)),
        ("time", Value::Float(program.rules.seconds(scheduler.state.tick))),
        ("tick_rate", Value::Float(program.rules.tick_rate)),
        ("seed", program.rules.seed.to_string().as_str().into()),
        ("scripts_version", program.version.as_str().into()),
        ("blackboard", Value::Table(Table { fields: entries.collect(), ..Table::default() })),
        ("actors", Value::Table(Table { flavour: Flavour::Array, list: actors.collect(), fields: Vec::new() })),
    ]))
}
