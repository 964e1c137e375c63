use std::fs;
use std::os::unix::fs::symlink;

use greenroom_test_support::{Service, World, greenroom, poll};
use rustix::process::Signal;
use serde_json::{Value as Json, json};

/// A director that answers `ask` with a Lua expression.
fn answering(answer: &str) -> String {
    format!("return {{ init = function(self) self.kept = 'kept' end, on_ask = function(self) return {answer} end }}")
}

fn world() -> World {
    World::new(&[("main.lua", &answering("'old'"))])
}

#[track_caller]
fn wait_for_answer(service: &Service, answer: impl Into<Json>) {
    let answer = answer.into();
    poll(|| (service.post("/v1/actors/main/call/ask", "").json()["reply"] == answer).then_some(()));
}

fn version(service: &Service) -> Json {
    service.get("/v1/world").ok()["scripts_version"].take()
}

fn reloads(service: &Service) -> usize {
    service.process.stderr.text().matches(" reloaded ").count()
}

#[test]
fn route_reloads_and_shows_the_new_version() {
    let world = world();
    let service = world.serve(&[]);
    let before = version(&service);
    world.write("main.lua", answering("self.kept"));
    assert_eq!(service.ask("main", "ask"), "old");
    let reloaded = service.post("/v1/reload", "").ok();
    assert_eq!(service.ask("main", "ask"), "kept");
    let after = version(&service);
    assert_ne!(after, before);
    assert_eq!(reloaded, json!({ "scripts_version": after, "quarantined": [] }));
    assert_eq!(service.metric(&format!("greenroom_scripts_info{{version={after}}}")), Some(1.0));
    assert_eq!(service.metric(&format!("greenroom_scripts_info{{version={before}}}")), None);
}

#[test]
fn dry_run_changes_nothing_even_when_misspelt() {
    let world = world();
    let service = world.serve(&[]);
    let before = version(&service);
    world.write("main.lua", answering("'new'"));
    for query in ["dry_run=true", "dry_run=1", "dry_run=", "dry_run"] {
        assert_ne!(service.post(&format!("/v1/reload?{query}"), "").ok()["scripts_version"], before);
    }
    for query in ["dry-run=true", "dry_run=maybe"] {
        service.post(&format!("/v1/reload?{query}"), "").assert_error(400, "bad_request", "dry_run");
    }
    assert_eq!((service.ask("main", "ask"), version(&service)), (json!("old"), before));
    service.post("/v1/reload?dry_run=false", "").ok();
    assert_eq!(service.ask("main", "ask"), "new");
}

#[test]
fn broken_edit_is_refused_with_file_and_line() {
    let world = world();
    let service = world.serve(&[]);
    world.write("main.lua", answering("'new'"));
    for (file, text, line) in [
        ("behaviours/my guard.lua", "\nreturn {", json!(2)),
        ("behaviours/guard.lua", "\n\nerror('at load')", json!(3)),
        ("world.toml", "[world]\ntickrate = 1", json!(2)),
        ("world.toml", &" ".repeat(2 << 20), Json::Null),
    ] {
        world.write(file, text);
        let response = service.post("/v1/reload", "");
        response.assert_error(422, "bad_scripts", file);
        let error = &response.json()["error"];
        assert_eq!((&error["file"], &error["line"]), (&json!(file), &line));
        fs::remove_file(world.path(file)).unwrap();
    }
    fs::remove_dir_all(world.path("")).unwrap();
    service.post("/v1/reload", "").assert_error(422, "bad_scripts", "cannot open the world's folder");
    assert_eq!(service.ask("main", "ask"), "old");
}

#[test]
fn actors_that_a_reload_quarantines_are_listed_as_strings() {
    let world = world();
    let service = world.serve(&[]);
    world.write("main.lua", "return { reloaded = function() error('no') end }");
    assert_eq!(service.post("/v1/reload", "").ok()["quarantined"], json!(["1"]));
    assert_eq!(service.get("/v1/reload/last").ok()["in_quarantine"], 1);
}

#[test]
fn last_reload_is_reported_whatever_started_it_unless_it_was_a_dry_run() {
    let world = world();
    fs::write(world.beside("site.toml"), "").unwrap();
    let service = world.serve(&["--config", "site.toml"]);
    let last = || service.get("/v1/reload/last").ok();
    world.write("main.lua", "\nlocal = 1");
    assert_eq!(service.post("/v1/reload?dry_run=true", "").status, 422);
    assert_eq!((&last()["number"], &last()["error"]), (&json!(0), &Json::Null));
    service.process.signal(Signal::HUP);
    poll(|| (last()["number"] == 1).then_some(()));
    assert_eq!((&last()["error"]["file"], &last()["error"]["line"]), (&json!("main.lua"), &json!(2)));

    world.write("main.lua", answering("'new'"));
    fs::write(world.beside("site.toml"), "limits.actors = 5\nbackends.stall_seconds = 1").unwrap();
    assert_eq!(service.post("/v1/reload", "").ok()["needs_restart"], json!(["limits", "backends"]));
    let wanted = json!({
        "number": 2, "error": null, "scripts_version": version(&service), "in_quarantine": 0,
        "needs_restart": ["limits", "backends"],
    });
    assert_eq!(last(), wanted);
}

#[test]
fn settings_reload_with_all_their_layers_and_rules_wait_for_a_restart() {
    let main = answering("{ world.name, world.settings.a, world.settings.b, world.settings.c }");
    let world = World::new(&[("main.lua", &main), ("world.toml", "[settings]\na = 1\nc = 1")]);
    fs::write(world.beside("site.toml"), "settings.b = 1").unwrap();
    let service = world.serve(&["--config", "site.toml", "--set", "settings.c=9"]);
    assert_eq!(service.ask("main", "ask"), json!(["world", 1, 1, 9]));

    world.write("world.toml", "world.name = 'east'\nlimits.actors = 5\n[settings]\na = 2\nc = 2");
    fs::write(world.beside("site.toml"), "settings.b = 2").unwrap();
    service.post("/v1/reload", "").ok();
    assert_eq!(service.ask("main", "ask"), json!(["world", 2, 2, 9]));
    service.process.stderr.wait_for(" reloaded ");
    let log = service.process.stderr.text();
    assert!(
        log.contains("[world] has changed, which needs a restart") && log.contains("[limits] has changed"),
        "{log}"
    );
    assert_eq!(log.matches("needs a restart").count(), 2);
}

#[test]
fn sighup_reloads_and_follows_a_moved_link() {
    let (first, second) = (world(), World::new(&[("main.lua", &answering("'second'"))]));
    let current = first.beside("current");
    symlink(first.path(""), &current).unwrap();
    let service = Service::start(greenroom(&["serve", "--listen", "127.0.0.1:0"]).arg(&current));
    first.write("main.lua", answering("'new'"));
    service.process.signal(Signal::HUP);
    wait_for_answer(&service, "new");

    fs::remove_file(&current).unwrap();
    symlink(second.path(""), &current).unwrap();
    service.process.signal(Signal::HUP);
    wait_for_answer(&service, "second");
}

#[test]
fn watch_sees_writes_renames_new_folders_and_settings() {
    let world = world();
    let service = world.serve(&["--watch"]);
    world.write("main.lua", answering("'written'"));
    wait_for_answer(&service, "written");

    for answer in ["renamed", "renamed again"] {
        world.write(".main.lua.tmp", answering(&format!("'{answer}'")));
        fs::rename(world.path(".main.lua.tmp"), world.path("main.lua")).unwrap();
        wait_for_answer(&service, answer);
    }

    world.write("lib/deep/word.lua", "return 'deep'");
    world.write("main.lua", format!("local word = require('deep.word') {}", answering("world.settings.word or word")));
    wait_for_answer(&service, "deep");
    world.write("lib/deep/word.lua", "return 'deeper'");
    wait_for_answer(&service, "deeper");
    world.write("world.toml", "settings.word = 'set'");
    wait_for_answer(&service, "set");
}

/// As on a network mount: a write through a hard link raises no event in the world's folder.
#[test]
fn watch_sees_a_write_that_raises_no_event_and_keeps_the_size_and_time() {
    let world = world();
    fs::hard_link(world.path("main.lua"), world.beside("elsewhere")).unwrap();
    let time = fs::metadata(world.path("main.lua")).unwrap().modified().unwrap();
    let service = world.serve(&["--watch"]);
    for answer in ["one", "two"] {
        fs::write(world.beside("elsewhere"), answering(&format!("'{answer}'"))).unwrap();
        fs::File::open(world.beside("elsewhere")).unwrap().set_modified(time).unwrap();
        wait_for_answer(&service, answer);
    }
}

#[test]
fn watch_sees_the_config_file() {
    let world = World::new(&[("main.lua", &answering("world.settings.word"))]);
    world.write("../config.toml", "settings.word = 'first'");
    let service = world.serve(&["--watch", "--config", "config.toml"]);
    for word in ["second", "third"] {
        world.write("../config.toml", format!("settings.word = '{word}'"));
        wait_for_answer(&service, word);
    }
}

#[test]
fn watch_outlasts_a_broken_edit() {
    let world = world();
    let service = world.serve(&["--watch"]);
    world.write("main.lua", "\nreturn {");
    service.process.stderr.wait_for("main.lua:2:");
    assert_eq!(service.ask("main", "ask"), "old");
    world.write("main.lua", answering("'mended'"));
    wait_for_answer(&service, "mended");
}

#[test]
fn watch_ignores_reads_and_files_that_are_not_sources() {
    let world = world();
    let service = world.serve(&["--watch"]);
    service.post("/v1/reload?dry_run", "").ok();
    world.write("notes.txt", "later");
    world.write("lib/.#util.lua", "?");
    // Long enough, on the service's own clock, for a wrongful reload to come first.
    let tick = || service.get("/v1/world").ok()["tick"].as_u64().unwrap();
    let start = tick();
    poll(|| (tick() > start + 20).then_some(()));
    assert_eq!(reloads(&service), 0);

    world.write("main.lua", answering("'new'"));
    poll(|| (reloads(&service) > 0).then_some(()));
}
