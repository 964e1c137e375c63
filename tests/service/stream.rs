use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use greenroom_test_support::{Service, Socket, poll, square};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value as Json, json};
use tungstenite::Message;
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};

fn names(view: &Json) -> Vec<&str> {
    view["entered"].as_array().unwrap().iter().map(|body| body["name"].as_str().unwrap()).collect()
}

#[track_caller]
fn wait_for_history(service: &Service, actor: &str, history: Json) {
    poll(|| (service.value(actor, "self.history") == history).then_some(()));
}

#[test]
fn player_sees_and_hears_only_what_is_in_range() {
    let service = square().serve(&[]);
    let (mut ann, near, far) = (service.play("ann"), service.id_of("near"), service.id_of("far"));
    let first = ann.next_of("view");
    assert_eq!(names(&first), ["ann", "near"]);
    assert_eq!(
        first["entered"][1],
        json!({ "id": near, "kind": "player", "name": "near", "x": 3.0, "y": 0.0, "facing": 0.0, "shown": {}, "cues": [] })
    );

    service.eval("far", "body.say('psst') body.cue('wink') body.teleport(102, 0)").ok();
    service.eval("near", "body.say('<b>hi</b>') body.cue('wave', { seconds = 900 }) body.teleport(0, 10)").ok();
    let view = ann.next_of("view");
    assert_eq!(view["said"], json!([{ "actor": near, "text": "<b>hi</b>" }]));
    assert_eq!(view["cues"], json!([{ "actor": near, "name": "wave", "seconds": 900.0, "loops": 1 }]));
    assert_eq!(view["moved"], json!([{ "id": near, "x": 0.0, "y": 10.0, "facing": 0.0 }]));

    service.eval("near", "body.teleport(0, 10.01)").ok();
    assert_eq!(ann.next_of("view")["left"], json!([near]));
    service.eval("far", "body.teleport(1, 1)").ok();
    assert_eq!(names(&ann.next_of("view")), ["far"]);
    service.eval("far", "task.delay(0, function() body.say('farewell') actor.stop() end) return").ok();
    let view = ann.next_of("view");
    assert_eq!((&view["said"][0]["text"], &view["left"]), (&json!("farewell"), &json!([far])));
}

#[test]
fn views_add_up_to_the_world() {
    let service = square().serve(&["--set", "world.tick_rate=200"]);
    let (mut ann, mut runner, mut known) = (service.play("ann"), TestRunner::deterministic(), BTreeMap::new());
    let moves = prop::collection::vec((0..4usize, -12..12i32, -12..12i32), 1..5);
    let (cast, mut places) = (["ann", "near", "bob", "far"], [(0, 0), (3, 0), (100, 0), (101, 0)]);
    let ids = cast.map(|name| service.id_of(name).to_string());
    for round in 0..25 {
        for (who, x, y) in moves.new_tree(&mut runner).unwrap().current() {
            service.eval(cast[who], &format!("body.teleport({x}, {y})")).ok();
            places[who] = (x, y);
        }
        service.eval("ann", &format!("body.say({round})")).ok();
        ann.until(|frame| {
            let each = |list: &str| frame[list].as_array().cloned().unwrap_or_default();
            let place = |body: &Json| (body["x"].as_f64().unwrap() as i32, body["y"].as_f64().unwrap() as i32);
            each("entered")
                .iter()
                .for_each(|body| assert!(known.insert(body["id"].to_string(), place(body)).is_none()));
            each("moved").iter().for_each(|body| assert!(known.insert(body["id"].to_string(), place(body)).is_some()));
            each("left").iter().for_each(|id| assert!(known.remove(&id.to_string()).is_some()));
            !each("said").is_empty()
        });
        let is_near = |(x, y): (i32, i32)| (x - places[0].0).pow(2) + (y - places[0].1).pow(2) <= 100;
        assert_eq!(known, ids.iter().cloned().zip(places).filter(|(_, place)| is_near(*place)).collect());
    }
}

#[test]
fn calls_get_replies_after_the_messages_that_they_caused() {
    let service = square().serve(&[]);
    let mut ann = service.play("ann");
    assert_eq!(ann.next_of("message")["name"], "hello");
    let payload = json!({ "list": [], "object": {}, "null": null, "large": i64::MAX });
    assert_eq!(ann.call("echo", payload.clone()), json!({ "type": "reply", "id": "one", "reply": payload }));

    ann.send(json!({ "type": "call", "id": 7, "name": "tell" }));
    let frames = [(); 3].map(|()| ann.until(|frame| frame["type"] != "view"));
    assert_eq!(frames[0], json!({ "type": "message", "name": "first", "payload": null }));
    assert_eq!(frames[1]["name"], "refused");
    assert!(frames[1]["payload"].as_str().unwrap().ends_with("payload[1] is NaN, which JSON cannot hold"));
    assert_eq!(frames[2], json!({ "type": "reply", "id": 7, "reply": "last" }));
}

#[test]
fn bad_frames_are_refused_and_the_stream_goes_on() {
    let service = square().serve(&[]);
    let mut ann = service.play("ann");
    let deep = format!(r#"{{"type":"send","name":"echo","payload":{}{}}}"#, "[".repeat(65), "]".repeat(65));
    let frames = [
        ("{", "cannot be read"),
        ("[]", "object"),
        (r#"{"type":"eval","code":"1"}"#, "type must be"),
        (r#"{"type":"call","name":"echo"}"#, "needs an id"),
        (r#"{"type":"send","name":7}"#, "name must be a string"),
        (r#"{"type":"send","name":""}"#, "from 1 to 200 bytes"),
        (r#"{"type":"send","name":"buy","payload":{"item":3}}"#, "payload.item"),
        (&deep, "limits.message_depth (64)"),
    ];
    for (frame, part) in frames {
        ann.0.send(Message::text(frame)).unwrap();
        let error = ann.next_of("error");
        assert!(error["error"]["message"].as_str().unwrap().contains(part), "{frame}: {error}");
    }
    let failure = ann.call("fail", Json::Null);
    assert!(failure["error"]["code"] == "failed" && !failure.to_string().contains("secret"), "{failure}");

    let halves =
        [(r#"{"type":"call","id":1,"#, Data::Text, false), (r#""name":"echo","payload":5}"#, Data::Continue, true)];
    for (half, data, is_final) in halves {
        ann.0.send(Message::Frame(Frame::message(half, OpCode::Data(data), is_final))).unwrap();
    }
    assert_eq!(ann.next_of("reply")["reply"], 5);
    ann.send(json!({ "type": "send", "name": "echo", "payload": "x".repeat(70_000) }));
    assert_eq!(ann.closing(), "too_large");
}

#[test]
fn sends_arrive_in_order_even_if_the_client_closes_at_once() {
    let service = square().serve(&["--set", "clients.frames_per_second=10000"]);
    let mut ann = service.play("ann");
    (1..=600).for_each(|number| ann.send(json!({ "type": "send", "name": "count", "payload": number })));
    ann.0.close(None).unwrap();
    ann.closing();
    wait_for_history(&service, "ann", json!(["connected", "closed"]));
    assert_eq!(service.value("ann", "self.numbers"), json!(Vec::from_iter(1..=600)));
}

#[test]
fn flooder_is_refused_and_then_closed_and_cannot_reset_that() {
    let service = square().serve(&["--set", "clients.frames_per_second=1"]);
    let (token, mut bob) = (service.session("ann"), service.play("bob"));
    let mut ann = service.hello(&token);
    (0..20).for_each(|number| ann.send(json!({ "type": "call", "id": number, "name": "count", "payload": number })));
    ann.until(|frame| frame["type"] == "reply" && frame["error"]["code"] == "rate_limited");
    let again = service.hello(&token);
    assert_eq!([ann.closing(), again.closing()], ["rate_limited"; 2]);
    assert!(service.value("ann", "#self.numbers").as_u64() < Some(10));
    assert_eq!(bob.call("echo", json!(1))["reply"], 1);
}

#[test]
fn player_reconnects_and_replaces_its_earlier_self() {
    let service = square().serve(&[]);
    let token = service.session("ann");
    let mut first = service.hello(&token);
    first.next_of("message");
    let mut second = service.hello(&token);
    assert_eq!(first.closing(), "replaced");
    assert_eq!(names(&second.next_of("view")), ["ann", "near"]);
    assert_eq!(service.get("/v1/actors/ann").ok()["connected"], true);
    drop(second);
    wait_for_history(&service, "ann", json!(["connected", "replaced", "connected", "closed"]));

    let mut third = service.hello(&token);
    third.next_of("message");
    service.request("DELETE", "/v1/actors/ann", &[], "").ok();
    assert_eq!([third.closing(), service.hello(&token).closing()], ["no_actor"; 2]);
    poll(|| (service.metric(r#"greenroom_clients{role="player"}"#) == Some(0.0)).then_some(()));
}

#[test]
fn sessions_outlast_a_crash_and_actors_hear_that_their_clients_did_not() {
    let world = square();
    let service = world.serve(&["--data", "data"]);
    let token = service.session("ann");
    let mut ann = service.hello(&token);
    ann.call("count", json!(5));
    service.process.signal(rustix::process::Signal::KILL);
    drop(service);

    let service = world.serve(&["--data", "data"]);
    let mut ann = service.hello(&token);
    ann.next_of("message");
    assert_eq!(
        service.value("ann", "{ self.history, self.numbers }"),
        json!([["connected", "restart", "connected"], [5]])
    );
    service.stop();
    assert_eq!(ann.closing(), "stopping");
    world.tool(&["replay", "data"]).assert_prints("");
    assert_eq!(world.serve(&[]).hello(&token).closing(), "unauthorized");
}

/// Each tick's view is then so large that only a few fit in the sockets' buffers.
const CROWD: &str = "task.spawn(function()
  while true do
    body.say(world.tick() .. (' '):rep(20000))
    body.teleport(world.tick() % 7, 1)
    task.wait()
  end
end) return";

#[test]
fn client_that_pauses_catches_up_with_merged_views() {
    let service = square().serve(&[
        "--set",
        "world.tick_rate=100",
        "--set",
        "clients.buffer_bytes=1GiB",
        "--set",
        "clients.stall_seconds=600",
        "--set",
        "server.idle_seconds=600",
    ]);
    let mut ann = service.play("ann");
    ann.next_of("view");
    service.eval("near", CROWD).ok();
    let merged = || service.metric("greenroom_client_views_merged_total").unwrap();
    let before = merged();
    poll(|| (merged() > before + 40.0).then_some(()));
    // The kernel may take another view now and then, so the merged ones need not all be in one.
    let (now, mut heard, mut ticks) = (service.tick(), Vec::new(), BTreeSet::new());
    ann.until(|frame| {
        for speech in frame["said"].as_array().into_iter().flatten() {
            heard.push(speech["text"].as_str().unwrap().trim().parse::<u64>().unwrap());
            ticks.insert(frame["tick"].as_u64());
        }
        frame["tick"].as_u64() > Some(now) && frame["more"] != true
    });
    let extra = heard.len() - ticks.len();
    assert!(extra >= 30 && heard.windows(2).all(|pair| pair[1] == pair[0] + 1), "{heard:?}");
}

#[test]
fn client_that_stalls_is_closed_while_the_others_go_on() {
    let pusher = "task.every(0, function() client.send('noise', ('x'):rep(20000)) end) return";
    for (limit, actor, noise) in [
        ("clients.buffer_bytes=200KiB", "ann", pusher),
        ("clients.buffer_bytes=200KiB", "near", CROWD),
        ("clients.stall_seconds=0.3", "near", CROWD),
    ] {
        let flags = [
            "world.tick_rate=100",
            "clients.buffer_bytes=1GiB",
            "clients.stall_seconds=600",
            "server.idle_seconds=600",
            limit,
        ];
        let service = square().serve(&flags.map(|flag| ["--set", flag]).concat());
        let (ann, mut bob) = (service.play("ann"), service.play("bob"));
        service.eval(actor, noise).ok();
        wait_for_history(&service, "ann", json!(["connected", "slow_consumer"]));
        assert_eq!(bob.call("echo", json!(1))["reply"], 1);
        assert_eq!(ann.closing(), "slow_consumer");
    }
}

#[test]
fn admin_sees_everything_also_in_a_pause_and_cannot_send() {
    let service = square().serve(&[]);
    service.post("/v1/world/pause", "").ok();
    let mut admin = service.hello("");
    assert_eq!(admin.next().unwrap()["role"], "admin");
    assert_eq!(names(&admin.next_of("view")), ["ann", "near", "bob", "far"]);
    service.eval("far", "events.queue('alarm', { loud = true })").ok();
    let frame = admin.next_of("events");
    let event = &frame["events"][0];
    assert_eq!(
        [&event["name"], &event["sender"], &event["payload"]],
        [&json!("alarm"), &service.id_of("far"), &json!({ "loud": true })]
    );
    assert_eq!(admin.call("echo", json!(1))["error"]["code"], "bad_name");
}

fn send_in_fragments(socket: &mut Socket, fragments: &[&[u8]]) {
    for (place, fragment) in fragments.iter().enumerate() {
        let code = OpCode::Data(if place == 0 { Data::Text } else { Data::Continue });
        socket.0.write(Message::Frame(Frame::message(fragment.to_vec(), code, place + 1 == fragments.len()))).unwrap();
    }
    socket.0.flush().unwrap();
}

#[test]
fn message_in_many_fragments_is_one_frame_and_may_be_split_inside_a_character() {
    let service = square().serve(&[]);
    let (mut ann, text) = (service.play("ann"), "é🐺".repeat(200));
    let call = json!({ "type": "call", "id": 1, "name": "echo", "payload": text }).to_string();
    for _ in 0..3 {
        send_in_fragments(&mut ann, &Vec::from_iter(call.as_bytes().chunks(1)));
        assert_eq!(ann.next_of("reply")["reply"], text);
    }
    assert_eq!(service.metric(r#"greenroom_client_frames_total{direction="in"}"#), Some(1.0 + 3.0));
}

#[test]
fn empty_fragments_cannot_go_on_for_ever() {
    let service = square().serve(&["--set", "clients.frame_bytes=1024"]);
    let mut ann = service.play("ann");
    send_in_fragments(&mut ann, &[&b""[..]; 2000]);
    assert_eq!(ann.closing(), "too_large");
}

#[test]
fn text_that_is_not_utf8_closes_with_1007() {
    let service = square().serve(&[]);
    let close_code = |mut socket: Socket| loop {
        if let Message::Close(Some(close)) = socket.0.read().unwrap() {
            break (u16::from(close.code), close.reason.to_string());
        }
    };
    let texts: [&[&[u8]]; 3] = [&[b"\"\xff\""], &[b"\"", b"\xed\xa0", b"\x80\""], &[b"{}", b"\xc3"]];
    for fragments in texts {
        for mut socket in [service.play("ann"), service.try_socket(&[]).unwrap()] {
            send_in_fragments(&mut socket, fragments);
            assert_eq!(close_code(socket), (1007, "invalid_utf8".into()));
        }
    }
    // A close frame with the code 1000, and with one stray byte as its reason.
    let mut bob = service.play("bob");
    bob.0.get_mut().write_all(b"\x88\x83\0\0\0\0\x03\xe8\xff").unwrap();
    assert_eq!(close_code(bob).0, 1007);
}

#[test]
fn frame_that_claims_an_enormous_length_closes_only_its_own_stream() {
    let service = square().serve(&[]);
    // Text, the first fragment of a text, a close and a ping.
    for first_byte in [0x81, 0x01, 0x88, 0x89] {
        let mut socket = service.try_socket(&[]).unwrap();
        let header = [&[first_byte, 0xff][..], &(1u64 << 62).to_be_bytes(), &[0; 4]].concat();
        socket.0.get_mut().write_all(&header).unwrap();
        assert_eq!(socket.closing(), "too_large");
    }
    assert_eq!(service.get("/readyz").status, 200);
}
