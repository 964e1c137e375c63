use greenroom_test_support::{Service, World, poll};
use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::history::DATA;

const DIARY: &str = "
local Diary = {}
function Diary:init()
  self.notes, self.ticks = {}, 0
  for _, name in ipairs({ 'paused', 'resumed' }) do
    events.subscribe(name, function() self:on_note(name) end)
  end
end
function Diary:tick() self.ticks = self.ticks + 1 end
function Diary:on_note(note) table.insert(self.notes, note) end
function Diary:on_notes() return table.concat(self.notes, ' ') end
return Diary";

fn diary() -> World {
    World::new(&[("main.lua", DIARY), ("world.toml", "[world]\ntick_rate = 200")])
}

#[track_caller]
fn control(service: &Service, verb: &str) -> Json {
    service.post(&format!("/v1/world/{verb}?timeout=60"), "").ok()
}

/// Serves the diary, and pauses it once it has begun.
fn paused(world: &World, flags: &[&str]) -> Service {
    let service = world.serve(flags);
    service.ask("main", "notes");
    control(&service, "pause");
    service
}

#[track_caller]
fn value_of(service: &Service, expression: &str) -> Json {
    service.eval("main", &format!("return {expression}")).ok()["results"][0].take()
}

#[track_caller]
fn send_note(service: &Service, note: &str) {
    let response = service.post("/v1/actors/main/send/note?timeout=60", &json!(note).to_string());
    assert_eq!(response.status, 202, "{}", response.body);
}

/// What was sent, without the engine's events.
fn notes_sent(service: &Service) -> Vec<String> {
    let notes = service.ask("main", "notes");
    let notes = notes.as_str().unwrap().split(' ');
    notes.filter(|note| !["paused", "resumed"].contains(note)).map(String::from).collect()
}

#[test]
fn controls_answer_with_the_state_of_the_world() {
    let world = diary();
    let service = world.serve(&[]);
    for verb in ["pause", "pause", "step"] {
        let answer = control(&service, verb);
        assert_eq!(answer["paused"], true, "{verb}");
        assert_eq!(answer, service.get("/v1/world").ok(), "{verb}");
    }
    for _ in 0..2 {
        let (answer, state) = (control(&service, "resume"), service.get("/v1/world").ok());
        assert_eq!((&answer["paused"], &state["paused"]), (&json!(false), &json!(false)));
        assert!(answer.as_object().unwrap().keys().eq(state.as_object().unwrap().keys()), "{answer}");
    }
    service.get("/v1/world/pause").assert_error(405, "bad_method", "POST");
}

#[test]
fn scripts_hear_of_each_pause_and_resume_once() {
    let world = diary();
    let service = paused(&world, &[]);
    for verb in ["pause", "step", "resume", "resume", "pause", "resume"] {
        control(&service, verb);
    }
    let tick = service.tick();
    poll(|| (service.tick() > tick + 2).then_some(()));
    assert_eq!(service.ask("main", "notes"), "paused resumed paused resumed");
}

#[test]
fn time_stands_still_and_a_call_times_out_unrun() {
    let world = diary();
    let service = paused(&world, &[]);
    let clocks = || (service.get("/v1/world").ok(), value_of(&service, "{ self.ticks, world.tick() }"));
    let before = clocks();
    service.post("/v1/actors/main/call/note?timeout=0.2", r#""called""#).assert_error(504, "timeout", "");
    assert_eq!(clocks(), before);

    control(&service, "resume");
    send_note(&service, "later");
    assert_eq!(notes_sent(&service), ["later"]);
    poll(|| (Some(service.tick()) > before.0["tick"].as_u64()).then_some(()));
}

#[test]
fn sends_are_accepted_and_handled_in_order_after_the_resume() {
    let world = diary();
    let service = paused(&world, &[]);
    send_note(&service, "first");
    send_note(&service, "second");
    assert!(!value_of(&service, "self:on_notes()").as_str().unwrap().contains("first"));
    control(&service, "resume");
    assert_eq!(notes_sent(&service), ["first", "second"]);
}

#[test]
fn step_runs_exactly_one_tick() {
    let world = diary();
    let service = paused(&world, &[]);
    let (tick, hooks) = (service.tick(), value_of(&service, "self.ticks").as_u64().unwrap());
    send_note(&service, "waiting");
    for steps in 1..=3 {
        assert_eq!(control(&service, "step")["tick"], tick + steps);
        assert_eq!(value_of(&service, "self.ticks"), hooks + steps);
        assert!(value_of(&service, "self:on_notes()").as_str().unwrap().contains("waiting"));
    }
}

#[test]
fn eval_reload_and_a_named_save_work_in_a_pause() {
    let world = diary();
    let service = paused(&world, &[]);
    let tick = service.tick();
    service.eval("main", "self.secret = 21").ok();
    world.write(
        "main.lua",
        DIARY.replace("return Diary", "function Diary:on_twice() return 2 * self.secret end\nreturn Diary"),
    );
    service.post("/v1/reload", "").ok();
    assert_eq!(value_of(&service, "self:on_twice()"), 42);
    send_note(&service, "unread");
    let save = service.post("/v1/saves?timeout=60", r#"{"name":"still"}"#);
    assert_eq!(save.status, 201, "{}", save.body);
    let state = service.get("/v1/world").ok();
    assert_eq!((&state["paused"], &state["tick"]), (&json!(true), &json!(tick)));
    service.stop();

    let service = world.serve(&["--load", "saves/still.save"]);
    assert_eq!(service.ask("main", "twice"), 42);
    assert_eq!(notes_sent(&service), ["unread"]);
}

#[test]
fn history_with_pauses_survives_a_kill_and_replays() {
    let world = diary();
    let service = paused(&world, &DATA);
    send_note(&service, "stepped");
    control(&service, "step");
    service.post("/v1/actors/main/call/note?timeout=0.05", r#""called""#).assert_error(504, "timeout", "");
    control(&service, "resume");
    control(&service, "pause");
    service.eval("main", "self:on_note('evaluated')").ok();
    send_note(&service, "unread");
    let tick = service.tick();
    service.process.signal(Signal::KILL);
    service.process.finish();
    world.tool(&["replay", "data"]).assert_prints("");

    // The pause has ended with its process.
    let service = world.serve(&DATA);
    assert_eq!(notes_sent(&service), ["stepped", "evaluated", "unread"]);
    poll(|| (service.tick() > tick).then_some(()));
    assert!(!service.stop().stderr.contains("differs from the record"));
    world.tool(&["replay", "data"]).assert_prints("");
}

#[test]
fn repeated_or_refused_control_runs_no_tick_live_or_in_a_replay() {
    let world = diary();
    let service = world.serve(&DATA);
    service.post_with_key("/v1/world/resume", "resume", "").ok();
    let tick = control(&service, "pause")["tick"].as_u64().unwrap();
    for _ in 0..3 {
        assert_eq!(service.post_with_key("/v1/world/step", "step", "").ok()["tick"], tick + 1);
        service.post_with_key("/v1/world/resume", "step", "").assert_error(409, "key_reused", "");
        assert_eq!(service.post_with_key("/v1/world/resume", "resume", "").ok()["paused"], true);
    }
    assert_eq!(service.tick(), tick + 1);
    service.eval("main", "self.seen = self.ticks").ok();
    let seen = value_of(&service, "self.seen");
    control(&service, "step");
    service.process.signal(Signal::KILL);
    service.process.finish();
    world.tool(&["replay", "data"]).assert_prints("");

    let service = world.serve(&DATA);
    assert_eq!(value_of(&service, "self.seen"), seen);
    assert!(!service.stop().stderr.contains("differs from the record"));
}

#[test]
fn steps_that_come_together_run_a_tick_each_unless_they_share_a_key() {
    let world = diary();
    let service = paused(&world, &["--data", "data", "--set", "world.tick_rate=20"]);
    for (headers, ticks) in [(&[][..], 8), (&["Idempotency-Key: once"], 1)] {
        let tick = service.tick();
        let steps = [(); 8].map(|()| service.begin("POST", "/v1/world/step?timeout=60", headers, ""));
        steps.into_iter().for_each(|step| _ = step.finish().ok());
        assert_eq!(service.tick(), tick + ticks);
    }
    service.stop();
    world.tool(&["replay", "data"]).assert_prints("");
}

#[test]
fn unnamed_save_is_called_after_the_tick_that_the_world_shows() {
    let world = diary();
    let service = paused(&world, &[]);
    assert_eq!(service.post("/v1/saves", "").json()["name"], format!("tick-{}", service.tick()));
}
