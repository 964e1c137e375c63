//! A running service.

use greenroom_test_support::{Editor, Service, World, poll};
use rustix::process::Signal;
use serde_json::json;

use crate::{HEN, LAYS, farm};

fn stopped_at_breakpoint(world: &World, service: &Service) -> Editor {
    let mut editor = Editor::open("attach", json!({ "url": service.address }));
    editor
        .set_breakpoints(&world.path("behaviours/hen.lua"), json!([{ "line": LAYS, "condition": "self.number == 2" }]));
    editor.begin();
    editor.stopped();
    editor
}

#[test]
fn stopped_service_counts_as_paused_and_goes_on_when_the_editor_dies() {
    let world = farm();
    let service = world.serve(&[]);
    let mut editor = stopped_at_breakpoint(&world, &service);
    assert_eq!(editor.frames()[0]["source"]["path"], json!(world.path("behaviours/hen.lua")));
    let status = service.get("/v1/world").ok();
    assert_eq!((&status["paused"], &status["at_breakpoint"]), (&json!(true), &json!(true)));
    // Longer than a stall, and than a session lasts without polls.
    std::thread::sleep(std::time::Duration::from_millis(3500));
    service.get("/readyz").ok();
    assert_eq!(service.metrics(["greenroom_paused", "greenroom_stalled"]), [1.0, 0.0]);
    service.get("/v1/actors").assert_error(503, "at_breakpoint", "debugger");
    assert_eq!(service.tick(), status["tick"]);
    let refusal = Editor::start().try_ask("attach", json!({ "url": service.address })).unwrap_err();
    assert!(refusal.contains("another debugger"), "{refusal}");

    drop(editor);
    poll(|| (service.tick() > status["tick"].as_u64().unwrap() + 5).then_some(()));
    assert_eq!(service.get("/v1/world").ok()["paused"], false);
}

#[test]
fn service_stops_at_a_signal_while_it_is_held() {
    let world = farm();
    let service = world.serve(&["--data", "data"]);
    let mut editor = stopped_at_breakpoint(&world, &service);
    assert_eq!(service.stop().status, Some(0));
    editor.event("terminated");
}

#[test]
fn attaching_takes_the_admin_token() {
    let (world, token) = (farm(), "0123456789abcdef0123456789abcdef");
    let service = Service::start(world.serve_command(&[]).env("GREENROOM_SERVER__ADMIN_TOKEN", token));
    let mut editor = Editor::start();
    for wrong in [json!(null), json!("wrong")] {
        let refusal = editor.try_ask("attach", json!({ "url": service.address, "token": wrong })).unwrap_err();
        assert!(refusal.contains("admin token"), "{refusal}");
    }
    editor.ask("attach", json!({ "url": service.address, "token": token, "stopOnEntry": true }));
    editor.begin();
    assert_eq!(editor.stopped().line(), 13);
    editor.ask("disconnect", json!({}));
    assert!(editor.adapter.wait().unwrap().success());
}

#[test]
fn change_is_journalled_and_survives_a_kill() {
    let world = farm();
    let service = world.serve(&["--data", "data"]);
    let mut editor = stopped_at_breakpoint(&world, &service);
    editor.go("next");
    editor.evaluate("self.kept = { day = day, roll = math.random(1000000) } actor.spawn('hen', 4)").unwrap();
    let kept = editor.evaluate("self.kept.roll").unwrap();
    editor.go("next");
    editor.ask("disconnect", json!({}));
    let tick = service.tick();
    poll(|| (service.tick() > tick + 15).then_some(()));
    service.process.signal(Signal::KILL);
    drop(service);

    let service = world.serve(&["--data", "data"]);
    assert_eq!(service.get("/v1/actors/hen2").ok()["state"]["kept"]["roll"].to_string(), kept);
    assert_eq!(service.get("/v1/world").ok()["actors"], 5);
    service.stop();
    world.tool(&["replay", "data", "--threads", "3"]).assert_prints("");
    assert!(world.tool(&["replay", "data", "--trace", "hen2"]).stdout.contains("changed in a debugger: self.kept"));
}

#[test]
fn stop_cuts_no_tick_short() {
    let main = "return { run = function() while true do\nlocal tick = world.tick()
        for _ = 1, 3 do actor.call('echo', 'ping') end\nticks_taken = world.tick() - tick\ntask.wait(0.1) end end,
        init = function() actor.spawn('echo', nil, { name = 'echo' }) end }";
    let world = World::new(&[("main.lua", main), ("behaviours/echo.lua", "return { on_ping = function() end }")]);
    let service = world.serve(&[]);
    let mut editor = Editor::open("attach", json!({ "url": service.address }));
    editor.set_breakpoints(&world.path("main.lua"), json!([{ "line": 2 }, { "line": 5 }]));
    editor.begin();
    while editor.stopped().line() != 2 {
        editor.send("continue");
    }
    std::thread::sleep(std::time::Duration::from_millis(200));
    editor.go("continue");
    assert_eq!(editor.evaluate("ticks_taken").unwrap(), "0");
}

#[test]
fn breakpoints_follow_a_reload() {
    let world = farm();
    let service = world.serve(&[]);
    let mut editor = stopped_at_breakpoint(&world, &service);
    editor.set_breakpoints(&world.path("behaviours/hen.lua"), json!([]));
    editor.send("continue");
    world.write("behaviours/hen.lua", format!("{}{HEN}", "\n".repeat(30)));
    // An editor sends the moved breakpoint before the service has the new text.
    editor.set_breakpoints(&world.path("behaviours/hen.lua"), json!([{ "line": LAYS + 30 }]));
    let reload = service.begin("POST", "/v1/reload", &[], "");
    assert_eq!(editor.stopped().line(), LAYS + 30);
    editor.ask("disconnect", json!({}));
    reload.finish().ok();
}

#[test]
fn text_that_the_service_runs_is_shown_when_the_disk_differs() {
    let world = farm();
    let service = world.serve(&[]);
    world.write("behaviours/hen.lua", format!("--\n{HEN}"));
    let mut editor = stopped_at_breakpoint(&world, &service);
    let source = editor.frames()[0]["source"].take();
    assert!(source["path"].is_null() && editor.output.contains("is not what the service runs"), "{source}");
    assert_eq!(editor.ask("source", json!({ "source": source }))["content"], HEN);
}
