use greenroom_test_support::{World, poll};
use serde_json::json;

const DESK: &str = r#"
local Desk = {}
function Desk:on_note(payload, sender) self.noted = { payload = payload, from_outside = sender == nil } end
function Desk:on_several() return 1, nil, "three" end
function Desk:on_nothing() end
function Desk:on_fail() error("out of ink") end
function Desk:on_stall() task.wait(math.huge) end
function Desk:on_hold() task.atomic(function() print("holding") task.wait(math.huge) end) end
function Desk:on_greet(payload) return payload.who == actor.id() end
return Desk
"#;

fn desk() -> World {
    World::new(&[
        ("main.lua", "return { init = function() actor.spawn('desk', nil, { name = 'front desk' }) end }"),
        ("behaviours/desk.lua", DESK),
        ("messages.lua", "return { greet = { who = 'actor' } }"),
    ])
}

const FRONT: &str = "/v1/actors/front%20desk";

#[test]
fn probes_and_index_answer() {
    let service = desk().serve(&[]);
    assert_eq!([service.get("/healthz").status, service.get("/readyz").status], [200, 200]);
    assert_eq!(service.request("HEAD", "/healthz", &[], "").status, 200);
    assert!(service.get("/").head.contains("content-security-policy: default-src 'self'"));
    assert!(service.get("/openapi.json").ok()["paths"]["/v1/reload"]["post"].is_object());
}

#[test]
fn world_route_follows_the_clock() {
    let service = desk().serve(&["--set", "world.tick_rate=50"]);
    let world = poll(|| Some(service.get("/v1/world").ok()).filter(|world| world["tick"].as_u64() > Some(3)));
    assert_eq!(world["time"], world["tick"].as_f64().unwrap() / 50.0);
    assert_eq!((&world["paused"], &world["actors"]), (&json!(false), &json!(2)));
    assert!(world["scripts_version"].is_string());
}

#[test]
fn send_delivers_whatever_the_content_type() {
    let service = desk().serve(&[]);
    let form = "Content-Type: application/x-www-form-urlencoded";
    assert_eq!(service.request("POST", &format!("{FRONT}/send/note"), &[form], r#"{"a": 1}"#).status, 202);
    service.ask("front%20desk", "nothing");
    let noted = service.eval("front%20desk", "return self.noted").ok();
    assert_eq!(noted, json!({ "results": [{ "payload": { "a": 1 }, "from_outside": true }] }));
}

#[test]
fn call_gives_the_first_result_and_all() {
    let service = desk().serve(&[]);
    let call = |name| service.post(&format!("{FRONT}/call/{name}?timeout=1e300"), "").ok();
    assert_eq!(call("several"), json!({ "reply": 1, "results": [1, null, "three"] }));
    assert_eq!(call("nothing"), json!({ "reply": null, "results": [] }));
}

#[test]
fn ids_are_strings_in_paths_and_in_declared_fields() {
    let service = desk().serve(&[]);
    let id = service.eval("front%20desk", "return actor.id()").ok()["results"][0].to_string();
    let path = format!("/v1/actors/{id}/call/greet");
    assert_eq!(service.post(&path, &json!({ "who": id }).to_string()).ok()["reply"], true);
    service.post(&path, r#"{"who": true}"#).assert_error(400, "bad_payload", "who");
}

#[test]
fn failures_have_their_status_and_code() {
    let service = desk().serve(&[]);
    for route in ["send/note", "call/note", "eval", "revive"] {
        service.post(&format!("/v1/actors/nobody/{route}"), r#"{"code": ""}"#).assert_error(404, "no_actor", "");
    }
    service.post(&format!("{FRONT}/call/dance"), "").assert_error(404, "no_handler", "");
    service.post(&format!("{FRONT}/call/fail"), "").assert_error(500, "failed", "desk.lua:6: out of ink");
    service.post(&format!("{FRONT}/call/stall?timeout=0.1"), "").assert_error(504, "timeout", "started");
    service.post(&format!("{FRONT}/send/client_move"), "").assert_error(400, "bad_name", "reserved");
    service.post(&format!("{FRONT}/send/{}", "n".repeat(300)), "").assert_error(400, "bad_name", "longer");
    service.eval("main", "return +").assert_error(500, "failed", "near '+'");
}

#[test]
fn eval_shows_what_cannot_be_sent() {
    let service = desk().serve(&["--set", "limits.message_bytes=4096"]);
    for (code, results) in [
        ("task.spawn(function() end)", json!(["<task>"])),
        ("1, nil, print, { f = print, n = 2 }", json!([1, null, "<function>", { "f": "<function>", "n": 2 }])),
        ("local ring = {} ring.next = ring return ring", json!([{ "next": "<cycle>" }])),
    ] {
        assert_eq!(service.eval("main", code).ok()["results"], results, "{code}");
    }
    for code in ["('x'):rep(5000)", "print, ('x'):rep(5000)", "{ print, ('x'):rep(5000) }"] {
        service.eval("main", code).assert_error(500, "failed", "cannot be sent");
    }
}

#[test]
fn full_mailbox_gives_429() {
    let service = desk().serve(&["--set", "limits.mailbox_messages=2"]);
    assert_eq!(service.post(&format!("{FRONT}/send/hold"), "").status, 202);
    service.process.stdout.wait_for("holding");
    assert_eq!([(); 2].map(|()| service.post(&format!("{FRONT}/send/note"), "").status), [202, 202]);
    service.post(&format!("{FRONT}/send/note"), "").assert_error(429, "mailbox_full", "");
    service.post(&format!("{FRONT}/call/note"), "").assert_error(429, "mailbox_full", "");
}

#[test]
fn quarantined_actor_is_mended_by_eval_and_revive() {
    let spin = "return { tick = function(self) while not self.mended do end end, on_ping = function() return 1 end }";
    let service = World::new(&[("main.lua", spin)]).serve(&["--set", "limits.busy_seconds=0.05"]);
    service.process.stderr.wait_for("is quarantined");
    service.post("/v1/actors/main/call/ping", "").assert_error(409, "quarantined", "");
    assert_eq!(service.eval("main", "self.mended = true").ok(), json!({ "results": [] }));
    assert_eq!(service.post("/v1/actors/main/revive", "").ok(), json!({ "revived": true }));
    assert_eq!(service.ask("main", "ping"), 1);
    assert_eq!(service.post("/v1/actors/main/revive", "").ok(), json!({ "revived": false }));
}

#[test]
fn bad_requests_get_json_errors() {
    let service = desk().serve(&[]);
    for path in ["/nowhere", "/v1", "/v1/nowhere", "/v1/actors/main/call", "/v1/actors/main/call/", "/%ff"] {
        service.get(path).assert_error(404, "no_route", "");
    }
    service.post("/metrics", "").assert_error(405, "bad_method", "GET");
    let response = service.get("/v1/reload");
    response.assert_error(405, "bad_method", "POST");
    assert!(response.head.contains("allow: post"));
    for body in ["{a: 1}", "[1,", "1 2", "NaN", r#""\ud800""#] {
        service.post(&format!("{FRONT}/call/note"), body).assert_error(400, "bad_json", "line 1");
    }
    for query in ["timeout=0", "timeout=-1", "timeout=NaN", "timeout=", "timeuot=1", "timeout=1&timeout=2"] {
        service.post(&format!("{FRONT}/call/note?{query}"), "").assert_error(400, "bad_request", "timeout");
    }
    for body in ["", r#""return 1""#, r#"{"code": 1}"#] {
        service.post(&format!("{FRONT}/eval"), body).assert_error(400, "bad_request", "code");
    }
}

#[test]
fn bodies_are_limited_in_size() {
    let service = desk().serve(&["--set", "limits.message_bytes=1 KiB"]);
    let send = |bytes| service.post(&format!("{FRONT}/send/note"), &json!("x".repeat(bytes)).to_string());
    assert_eq!(send(1000).status, 202);
    send(2000).assert_error(413, "too_large", "limits.message_bytes");
    send(70_000).assert_error(413, "too_large", "65536 bytes");
}
