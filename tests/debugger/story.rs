//! `replay --trace`, and the inspector's timeline, locals and quarantine.

use greenroom_test_support::{World, poll};
use serde_json::json;

use crate::{farm, record};

const SCOUT: &str = "local fsm = require('greenroom.fsm')
local Scout = { body = { speed = 20, sight = { radius = 3 } } }
function Scout:on_ask(n) return n + 1 end
function Scout:on_seen() end
function Scout:run()
  fsm.define('errand', { initial = 'out', states = {
    out = { run = function() body.move_to(4, 0) return 'home' end },
    home = { run = function()
      actor.send('main', 'report', { x = 4 })
      service.request('oracle')
      error('lost')
    end },
  } }):start(self)
end
return Scout";

#[test]
fn trace_tells_mail_states_walks_sight_requests_and_errors() {
    let main = "return { on_report = function() end, run = function()
        actor.spawn('scout', nil, { name = 'scout', x = 0, y = 0 }) actor.spawn('rock', nil, { x = 5, y = 0 })
        actor.call('scout', 'ask', 1) end }";
    let world =
        World::new(&[("main.lua", main), ("behaviours/scout.lua", SCOUT), ("behaviours/rock.lua", "return {}")]);
    record(&world, 15, &[]);
    let trace = world.tool(&["replay", "data", "--trace", "scout", "--to", "15"]).stdout;
    for part in [
        "tick 0      life      scout 2 (\"scout\") starts\n",
        "mail_in   call ask 1 from main 1 (\"main\")\n",
        "mail_out  reply 2 to main 1 (\"main\")\n",
        "walk      body.move_to(4, 0)  [behaviours/scout.lua:7]\n",
        "walk      body.move_to returned true",
        ": out -> home",
        "sight     saw rock 3\n",
        "mail_out  actor.send(\"main\", \"report\", {x = 4})  [behaviours/scout.lua:9]\n",
        "request   service.request returned nil, \"no_service\"",
        "behaviours/scout.lua:11: lost\n",
    ] {
        assert!(trace.contains(part), "{part:?} is not in\n{trace}");
    }
    let later = world.tool(&["replay", "data", "--trace", "2", "--from", "1", "--to", "15", "--threads", "1"]).stdout;
    assert!(!later.is_empty() && !later.contains("tick 0 ") && trace.ends_with(&later), "{later}");
    world.tool(&["replay", "data", "--trace", "nobody"]).assert_refused(&["no actor \"nobody\""]);
    world.tool(&["replay", "data", "--trace", "scout", "--from", "9999"]).assert_refused(&["from tick 0"]);
}

#[test]
fn timeline_runs_from_the_first_request_and_outlasts_its_actor() {
    let world = World::new(&[
        ("main.lua", "return { init = function() actor.spawn('echo', nil, { name = 'echo' }) end }"),
        ("behaviours/echo.lua", "return { on_say = function(_, times) for i = 1, times do print(i) end end }"),
    ]);
    let service = world.serve(&[]);
    service.post("/v1/actors/echo/call/say", "1").ok();
    assert_eq!(
        service.get("/v1/actors/echo/timeline").ok(),
        json!({ "id": "2", "entries": [], "next": 0, "dropped": 0 })
    );
    service.post("/v1/actors/echo/call/say", "1").ok();
    let entries = service.get("/v1/actors/echo/timeline").ok()["entries"].take();
    assert_eq!([&entries[0]["text"], &entries[1]["text"]], ["call say 1 from outside", "print: 1"]);
    service.post("/v1/actors/echo/call/say", "1200").ok();
    service.request("DELETE", "/v1/actors/echo", &[], "").ok();
    let timeline = service.get("/v1/actors/2/timeline?after=2").ok();
    assert_eq!((&timeline["dropped"], &timeline["entries"][999]["text"]), (&json!(203), &json!("ends: stopped")));
    service.get("/v1/actors/9/timeline").assert_error(404, "no_actor", "");
}

#[test]
fn inspector_shows_each_tasks_locals() {
    let world = farm();
    let service = world.serve(&[]);
    let locals = service.get("/v1/actors/hen3").ok()["tasks"][0]["locals"].take();
    let number = |index: usize| locals[index]["value"].as_str().unwrap().parse::<u64>().unwrap();
    assert_eq!((&locals[0]["type"], &locals[2]["name"], number(2)), (&json!("table"), &json!("eggs"), 3 * number(1)));
}

#[test]
fn cause_of_a_quarantine_outlasts_a_restart_and_ends_with_it() {
    let world = farm();
    let service = world.serve(&["--data", "data"]);
    world.write("behaviours/hen.lua", "return {\nreloaded = function() error('no nest') end }");
    service.post("/v1/reload", "").ok();
    service.stop();
    let service = world.serve(&["--data", "data"]);
    let cause = service.get("/v1/actors/hen1").ok()["quarantine"].take();
    assert_eq!(
        (&cause["reason"], &cause["error"]),
        (&json!("its reload failed"), &json!("behaviours/hen.lua:2: no nest"))
    );
    service.post("/v1/actors/hen1/revive", "").ok();
    poll(|| service.get("/v1/actors/hen1").ok()["quarantine"].is_null().then_some(()));
}
