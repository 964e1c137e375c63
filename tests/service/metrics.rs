use std::io::Write;
use std::process::{Command, Stdio};

use greenroom_test_support::{Service, World, poll};

const MAIN: &str = r#"
local Main = {}
function Main:init() actor.spawn("guard", nil, { name = "gate" }) end
function Main:run()
  metrics.gauge("mood", 3)
  metrics.count("knocks")
  metrics.count("visits_total")
  for _ = 1, 3 do actor.send("gate", "knock") end
  actor.send("nobody", "knock")
end
return Main
"#;

fn service() -> Service {
    let guard = "return { on_knock = function() error('asleep') end }";
    let service = World::new(&[("main.lua", MAIN), ("behaviours/guard.lua", guard)]).serve(&[]);
    poll(|| (service.metric(r#"greenroom_messages_total{actor="guard"}"#) == Some(3.0)).then_some(()));
    service
}

#[test]
fn every_promised_metric_is_there_with_its_type() {
    let response = service().get("/metrics");
    assert!(response.head.contains("content-type: text/plain; version=0.0.4"));
    for metric in [
        "greenroom_mailbox_depth gauge",
        "greenroom_mailbox_depth_peak gauge",
        "greenroom_message_wait_seconds histogram",
        "greenroom_handler_seconds histogram",
        "greenroom_messages_total counter",
        "greenroom_dead_letters_total counter",
        "greenroom_tick_seconds histogram",
        "greenroom_parallel_pass_seconds_total counter",
        "greenroom_ticks_total counter",
        "greenroom_tick_overruns_total counter",
        "greenroom_actors gauge",
        "greenroom_actors_quarantined gauge",
        "greenroom_lua_memory_bytes gauge",
        "greenroom_lua_errors_total counter",
        "greenroom_restarts_total counter",
        "greenroom_reloads_total counter",
        "greenroom_scripts_info gauge",
        "greenroom_build_info gauge",
        "greenroom_script_visits_total counter",
        "greenroom_script_knocks untyped",
        #[cfg(target_os = "linux")]
        "process_resident_memory_bytes gauge",
    ] {
        assert!(response.body.contains(&format!("# TYPE {metric}\n")), "{metric} is missing");
    }
}

#[test]
fn operators_typo_is_not_counted_as_a_scripts_error() {
    let service = service();
    service.eval("gate", "self.no.such").assert_error(500, "failed", "eval:1:");
    assert_eq!(service.metric(r#"greenroom_lua_errors_total{actor="guard"}"#), Some(3.0));
}

#[test]
fn figures_are_by_kind_and_subsystem() {
    let service = service();
    for (series, value) in [
        (r#"greenroom_actors{actor="guard"}"#, 1.0),
        (r#"greenroom_lua_errors_total{actor="guard"}"#, 3.0),
        (r#"greenroom_dead_letters_total{reason="no_actor"}"#, 1.0),
        (r#"greenroom_mailbox_depth_peak{actor="guard"}"#, 3.0),
        (r#"greenroom_mailbox_depth{actor="directory"}"#, 0.0),
        ("greenroom_script_mood", 3.0),
        ("greenroom_script_knocks", 1.0),
        (concat!("greenroom_build_info{version=\"", env!("CARGO_PKG_VERSION"), "\"}"), 1.0),
    ] {
        assert_eq!(service.metric(series), Some(value), "{series}");
    }
}

#[test]
fn promtool_finds_no_fault() {
    let mut command = Command::new("promtool");
    command.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut promtool = command.spawn().expect("this test needs `promtool`, which tests/run installs");
    promtool.stdin.take().unwrap().write_all(service().get("/metrics").body.as_bytes()).unwrap();
    let verdict = promtool.wait_with_output().unwrap();
    assert!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stderr));
}

#[test]
fn wait_begins_at_the_send_and_not_at_the_start_of_the_senders_long_turn() {
    let main = "return { init = function() actor.spawn('guard', nil, { name = 'gate' }) end,
        on_work = function() for _ = 1, 2e7 do end actor.send('gate', 'knock') end }";
    let world = World::new(&[("main.lua", main), ("behaviours/guard.lua", "return { on_knock = function() end }")]);
    let service = world.serve(&["--set", "limits.steps_per_tick=1000000000", "--set", "world.tick_rate=1"]);
    let sum = |histogram: &str, kind: &str| {
        service.metric(&format!(r#"greenroom_{histogram}_seconds_sum{{actor="{kind}"}}"#)).unwrap()
    };
    // A stamp from before the work would make every wait longer than the work.
    poll(|| {
        let before = (sum("message_wait", "guard"), sum("handler", "main"));
        service.ask("main", "work");
        service.eval("gate", "").ok();
        (sum("message_wait", "guard") - before.0 < (sum("handler", "main") - before.1) / 2.0).then_some(())
    });
}
