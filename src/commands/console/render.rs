//! The service's answers as lines of text. Any field may be missing or contain anything.

use serde_json::Value as Json;

/// On one line: text as it is, nothing as a dash, and all else as JSON.
pub fn plain(value: &Json) -> String {
    match value {
        Json::String(text) => text.replace('\n', "\\n"),
        Json::Null => "-".into(),
        other => other.to_string(),
    }
}

pub fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn position(actor: &Json) -> String {
    actor["x"].as_f64().zip(actor["y"].as_f64()).map_or("-".into(), |(x, y)| format!("{x:.1}, {y:.1}"))
}

pub fn world(world: &Json) -> String {
    let (tick, actors, version) = (plain(&world["tick"]), plain(&world["actors"]), plain(&world["scripts_version"]));
    let (time, state) =
        (world["time"].as_f64().unwrap_or(0.0), if world["paused"] == true { "paused" } else { "running" });
    format!("{state} at tick {tick} ({time:.2} s); actors: {actors}; scripts: {version}")
}

/// `last` is the answer of `/v1/reload/last`.
pub fn reloaded(reloaded: &Json, last: &Json) -> String {
    let list = |name| items(&reloaded[name]).iter().map(plain).collect::<Vec<_>>();
    let (ids, sections) = (list("quarantined"), list("needs_restart"));
    let mut text = format!("reloaded; scripts: {}", plain(&reloaded["scripts_version"]));
    text.extend((!ids.is_empty()).then(|| format!("; quarantined: {}", ids.join(", "))));
    let total = last["in_quarantine"].as_u64().filter(|total| *total > ids.len() as u64);
    text.extend(total.map(|total| format!("; actors in quarantine: {total}")));
    text.extend((!sections.is_empty()).then(|| format!("; not applied until a restart: [{}]", sections.join("], ["))));
    text
}

pub fn actors(actors: &[Json]) -> String {
    let row = |actor: &Json| {
        let field = |name| plain(&actor[name]);
        [field("id"), field("kind"), field("name"), position(actor), field("status"), field("mailbox")]
    };
    let head = ["ID", "KIND", "NAME", "AT", "STATUS", "MAIL"].map(String::from);
    let rows: Vec<_> = std::iter::once(head).chain(actors.iter().map(row)).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count().min(40)).max().unwrap_or(0));
    let line =
        |row: &[String; 6]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

pub fn actor(actor: &Json) -> String {
    let field = |name| plain(&actor[name]);
    let name = actor["name"].as_str().map(|name| format!(" ({name:?})")).unwrap_or_default();
    let mut lines = vec![
        format!("{} {}{name}: {}", field("kind"), field("id"), field("status")),
        format!("position: {}; memory: {} bytes; mailbox: {}", position(actor), field("memory"), field("mailbox")),
        format!("state: {:#}", actor["state"]),
    ];
    let task = |task: &Json| {
        let [name, status, at, source] = ["task", "status", "at", "source"].map(|name| plain(&task[name]));
        format!("{name}, {status} at {at}: {source}")
    };
    let letter = |letter: &Json| {
        let [name, from, tick] = ["name", "from", "tick"].map(|name| plain(&letter[name]));
        format!("{name} from {from} at tick {tick}: {}", letter["payload"])
    };
    let state = |state: &Json| format!("{}: {}", plain(&state["name"]), plain(&state["state"]));
    let sections = [("states", state as fn(&Json) -> String), ("tasks", task), ("mail", letter), ("recent", letter)];
    for (section, describe) in sections.into_iter().filter(|(section, _)| !items(&actor[section]).is_empty()) {
        lines.push(format!("{section}:"));
        lines.extend(items(&actor[section]).iter().map(|item| format!("  {}", describe(item))));
    }
    lines.join("\n")
}

pub fn errors(errors: &[Json]) -> String {
    let describe = |error: &Json| {
        let [message, kind, actor, task, tick, count] =
            ["message", "kind", "actor", "task", "tick", "count"].map(|name| plain(&error[name]));
        let frames: String = items(&error["traceback"]).iter().map(|frame| format!("\n    {}", plain(frame))).collect();
        let is_shared = items(&error["actors"]).len() > 1;
        let whose =
            if is_shared { format!(", in several actors of which {actor} was the last") } else { String::new() };
        format!("{message}\n  in {kind} {actor}, task {task}, tick {tick}; count: {count}{whose}{frames}")
    };
    if errors.is_empty() { "no errors".into() } else { errors.iter().map(describe).collect::<Vec<_>>().join("\n") }
}
