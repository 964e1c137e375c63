//! Listing, inspecting, spawning and stopping actors, and what viewers read.

use greenroom_test_support::{World, poll};
use serde_json::{Value as Json, json};

const GUARD: &str = "local Guard = {}\r
function Guard:init(args)\r
  self.args = args\r
  assert(args ~= 'bad', 'no pike')\r
  events.subscribe('alarm')\r
end\r
function Guard:on_alarm(payload, sender) self.alarm = { payload, sender == nil } end\r
function Guard:on_patrol()\r
  body.move_to(2.5, 0.5, 0.001) -- first edition\r
end\r
function Guard:on_hold() task.atomic(function() task.wait(math.huge) end) end\r
function Guard:on_fail() error('<out of ink>') end\r
return Guard";

fn yard() -> World {
    World::new(&[
        (
            "main.lua",
            "return { init = function() actor.spawn('guard', nil, { name = 'sentry', x = 0.5, y = 0.5 }) end }",
        ),
        ("behaviours/guard.lua", GUARD),
        ("world.toml", "world.map = 'yard.map'\nlimits.actors = 12"),
        ("yard.map", "height 2\nwidth 3\nmap\n.@.\n...\n"),
    ])
}

#[test]
fn spawned_actor_runs_and_is_stopped() {
    let service = yard().serve(&[]);
    let response = service.post("/v1/actors", r#"{"kind": "guard", "args": [null], "name": "new", "x": 1, "y": 1.5}"#);
    assert_eq!((response.status, response.json()), (201, json!({ "id": "3" })));
    let actor = service.get("/v1/actors/new").ok();
    assert_eq!([&actor["x"], &actor["y"], &actor["state"]], [&json!(1.0), &json!(1.5), &json!({ "args": [null] })]);
    assert_eq!(service.request("DELETE", "/v1/actors/3", &[], "").ok(), json!({ "id": "3", "stopped": true }));
    service.get("/v1/actors/new").assert_error(404, "no_actor", "");
    service.request("DELETE", "/v1/actors/3", &[], "").assert_error(404, "no_actor", "");
}

#[test]
fn refused_spawn_says_why() {
    let service = yard().serve(&[]);
    for (body, status, code, part) in [
        (r#"{"kind": "gaurd"}"#, 422, "no_kind", "gaurd"),
        (r#"{"kind": "guard", "args": "bad"}"#, 422, "failed", "behaviours/guard.lua:4: no pike"),
        (r#"{"kind": "guard", "name": "sentry"}"#, 409, "name_taken", "sentry"),
        (r#"{"kind": "guard", "name": "12"}"#, 400, "bad_name", "digits"),
        (r#"{"kind": "guard", "x": 1}"#, 400, "bad_request", "both x and y"),
        (r#"{"kind": "guard", "x": 1e10, "y": 0}"#, 400, "bad_request", "x must be"),
        (r#"{"kind": "guard", "arg": 1}"#, 400, "bad_request", "unknown field \"arg\""),
        ("{}", 400, "bad_request", "kind"),
    ] {
        service.post("/v1/actors", body).assert_error(status, code, part);
    }
    (0..10).for_each(|_| assert_eq!(service.post("/v1/actors", r#"{"kind": "guard"}"#).status, 201));
    service.post("/v1/actors", r#"{"kind": "guard"}"#).assert_error(429, "world_full", "limits.actors");
}

#[test]
fn pages_cover_each_actor_once() {
    let service = yard().serve(&[]);
    service.eval("main", "for _ = 1, 8 do actor.spawn('guard') end").ok();
    let (mut ids, mut after) = (Vec::new(), json!(""));
    while let Some(id) = after.as_str() {
        let mut page = service.get(&format!("/v1/actors?kind=guard&limit=3&after={id}")).ok();
        ids.extend(
            page["actors"]
                .as_array()
                .unwrap()
                .iter()
                .map(|actor| actor["id"].as_str().unwrap().parse::<u64>().unwrap()),
        );
        after = page["next"].take();
    }
    assert_eq!(ids, Vec::from_iter(2..=10));
    let director =
        json!({ "id": "1", "kind": "main", "name": "main", "x": null, "y": null, "status": "running", "mailbox": 0 });
    assert_eq!(service.get("/v1/actors?limit=1").ok(), json!({ "actors": [director], "next": "1" }));
    assert_eq!(service.get("/v1/actors?kind=dragon").ok(), json!({ "actors": [], "next": null }));
    for query in ["limit=0", "limit=1001", "after=x", "kinds=guard"] {
        service.get(&format!("/v1/actors?{query}")).assert_error(400, "bad_request", &query[..4]);
    }
}

#[test]
fn inspection_shows_the_line_that_a_task_really_runs() {
    let world = yard();
    let service = world.serve(&[]);
    service.post("/v1/actors/sentry/send/patrol", "");
    world.write("behaviours/guard.lua", format!("-- one more line\n{}", GUARD.replace("first", "second")));
    service.post("/v1/reload", "").ok();
    service.eval("sentry", "self.me, self.ratio = self, 0 / 0").ok();
    service.post("/v1/actors/sentry/send/hold", "");
    service.post("/v1/actors/sentry/send/note", r#"{"n": 1}"#);

    let sentry = service.get("/v1/actors/sentry").ok();
    let task = &sentry["tasks"][0];
    assert_eq!([&task["task"], &task["status"], &task["at"]], ["on_patrol", "walking", "behaviours/guard.lua:9"]);
    assert_eq!(task["source"], "body.move_to(2.5, 0.5, 0.001) -- first edition");
    assert_eq!(sentry["state"], json!({ "me": "<cycle>", "ratio": "nan" }));
    assert_eq!([&sentry["mailbox"], &sentry["mail"][0]["payload"]], [&json!(1), &json!({ "n": 1 })]);
    assert_eq!(
        Vec::from_iter(sentry["recent"].as_array().unwrap().iter().map(|mail| &mail["name"])),
        ["patrol", "hold", "note"]
    );
    assert_eq!(sentry["path"].as_array().unwrap().last(), Some(&json!({ "x": 2.5, "y": 0.5 })));
    assert_eq!(service.get("/v1/paths?right=1").ok()["paths"][0]["id"], "2");
    assert_eq!(service.get("/v1/paths?left=1").ok(), json!({ "paths": [] }));

    for (function, field) in [("follow", "follows"), ("flee", "flees")] {
        service
            .eval("main", &format!("body.teleport(2.5, 0.5) task.spawn(body.{function}, 'sentry', {{ speed = 1e-6 }})"))
            .ok();
        assert_eq!(service.get("/v1/actors/main").ok()[field], "2");
        assert_eq!(service.get("/v1/paths").ok()["paths"][0][field], "2");
    }
}

#[test]
fn inspection_gives_a_watchers_facing_and_sight() {
    let owl = "return { body = { sight = { radius = 5, cone = 90, lose = 7 } } }";
    let service = World::new(&[("main.lua", "return {}"), ("behaviours/owl.lua", owl)]).serve(&[]);
    assert_eq!(service.post("/v1/actors", r#"{"kind": "owl", "name": "owl", "x": 0, "y": 0}"#).status, 201);
    service.eval("owl", "body.face(0, 1)").ok();
    let (owl, main) = (service.get("/v1/actors/owl").ok(), service.get("/v1/actors/main").ok());
    assert_eq!(owl["sight"], json!({ "radius": 5.0, "cone": 90.0, "lose": 7.0 }));
    assert!((owl["facing"].as_f64().unwrap() - std::f64::consts::FRAC_PI_2).abs() < 1e-6);
    assert_eq!([main.get("facing"), main.get("sight")], [None, None]);
}

#[test]
fn event_reaches_its_listeners() {
    let service = yard().serve(&[]);
    assert_eq!(service.post("/v1/events/alarm", r#"{"x": 1}"#).status, 202);
    poll(|| (service.value("sentry", "self.alarm") == json!([{ "x": 1 }, true])).then_some(()));
    service.post("/v1/events/said", "").assert_error(400, "bad_name", "reserved");
}

#[test]
fn spawns_stops_and_events_are_kept_once_also_in_a_pause() {
    let world = yard();
    let spawn = r#"{"kind": "guard", "args": 7}"#;
    let service = world.serve(&["--data", "data"]);
    service.post("/v1/world/pause", "").ok();
    assert_eq!(service.post_with_key("/v1/actors", "k", spawn).json()["id"], "3");
    assert_eq!(service.request("DELETE", "/v1/actors/sentry", &[], "").ok()["stopped"], false);
    assert_eq!(service.get("/v1/actors/3").ok()["state"], Json::Null);
    service.post("/v1/world/step", "").ok();
    assert_eq!(service.post("/v1/events/alarm", "5").status, 202);
    drop(service);

    let service = world.serve(&["--data", "data"]);
    assert_eq!(service.post_with_key("/v1/actors", "k", spawn).json()["id"], "3");
    assert_eq!(service.get("/v1/actors/3").ok()["state"], json!({ "args": 7, "alarm": [5, true] }));
    assert_eq!(service.get("/v1/world").ok()["actors"], 2);
    service.stop();
    world.tool(&["replay", "data"]).assert_prints("");
}

#[test]
fn map_changes_its_tag_with_walls_and_zones() {
    let service = yard().serve(&[]);
    let mut map = service.get("/v1/map").ok();
    assert_eq!([&map["walls"], &map["bounded"]], [&json!([".#.", "..."]), &json!(true)]);
    for change in
        ["world.set_blocked(0, 1, true)", "world.add_zone { name = 'gate', x = 1, y = 1, width = 2, height = 1 }"]
    {
        let known = format!("If-None-Match: {}", map["version"]);
        assert_eq!(service.request("GET", "/v1/map", &[&known], "").status, 304);
        service.eval("main", change).ok();
        map = service.request("GET", "/v1/map", &[&known], "").ok();
    }
    assert_eq!([&map["walls"][1], &map["zones"][0]["outline"][2]], [&json!("#.."), &json!({ "x": 3.0, "y": 2.0 })]);
}

#[test]
fn errors_are_folded_with_their_tracebacks() {
    let service = yard().serve(&[]);
    (0..3).for_each(|_| assert_eq!(service.post("/v1/actors/sentry/call/fail", "").status, 500));
    // This is answered in a later tick, when the last error has been noted.
    service.eval("main", "").ok();
    let errors = service.get("/v1/errors").ok()["errors"].take();
    assert_eq!([&errors[0]["count"], &errors[0]["name"], &errors[1]], [&json!(3), &json!("sentry"), &Json::Null]);
    assert_eq!(errors[0]["message"], "behaviours/guard.lua:12: <out of ink>");
    assert!(errors[0]["traceback"][1].as_str().unwrap().starts_with("behaviours/guard.lua:12"));
}

#[test]
fn list_is_filtered_by_names_in_any_letter_case_and_by_ids() {
    let world = World::new(&[("main.lua", "return {}"), ("behaviours/a.lua", "return {}")]);
    let service = world.serve(&[]);
    let spawn = "for _, name in ipairs({ 'Émile', 'émile 2', 'Ann' }) do actor.spawn('a', nil, { name = name }) end";
    service.eval("main", &format!("{spawn} actor.spawn('a') task.wait()")).ok();
    for (query, ids) in [
        ("name=%C3%A9MILE", "2"),
        ("search=%C3%89m", "2 3"),
        ("search=n&kind=a", "4"),
        ("search=mile&after=2", "3"),
        ("ids=5,1,99", "1 5"),
        ("name=&search=&ids=", "1 2 3 4 5"),
    ] {
        let page = service.get(&format!("/v1/actors?{query}")).ok();
        let found = page["actors"].as_array().unwrap().iter().map(|actor| actor["id"].as_str().unwrap());
        assert_eq!(Vec::from_iter(found).join(" "), ids, "{query}");
    }
    service.get("/v1/actors?ids=1,x").assert_error(400, "bad_request", "ids");
}
