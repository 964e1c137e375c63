//! `limits.world_memory`, against the resident memory of the real process.

use std::fs;

use greenroom_test_support::{IDLE, Outcome, Process, Service, World, poll, under_ulimit};
use serde_json::Value as Json;

const LIMIT: &str = "limits.world_memory=192 MiB";
const LIMIT_BYTES: f64 = (192 << 20) as f64;
const REFUSALS: &str = r#"greenroom_memory_refusals_total{actor="npc"}"#;

const CROWD: &str = r#"
return {
  run = function() for _ = 1, 200 do actor.spawn("npc", nil, { x = 5, y = 5 }) end end,
  on_ping = function() end,
}"#;

fn crowd(npc: &str) -> World {
    World::new(&[("main.lua", CROWD), ("behaviours/npc.lua", npc)])
}

fn peak_bytes(service: &Service) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", service.process.id().as_raw_nonzero())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    peak.trim().parse::<f64>().unwrap() * 1024.0
}

/// The program itself is left out, since a debug build is large.
#[track_caller]
fn assert_within_twice_the_limit(service: &Service) {
    let peak = peak_bytes(service);
    let times = (peak - peak_bytes(&crowd(IDLE).serve(&["--data", "data"]))) / LIMIT_BYTES;
    assert!(times < 2.0, "the world has taken {times:.2} times the limit");
}

fn wait_for_refusals(service: &Service) {
    poll(|| service.metric(REFUSALS).filter(|count| *count > 0.0));
    let tick = service.tick();
    poll(|| (service.tick() > tick + 3).then_some(()));
}

#[track_caller]
fn assert_contained(npc: &str) {
    let world = crowd(npc);
    let service = world.serve(&["--set", LIMIT]);
    wait_for_refusals(&service);
    assert_within_twice_the_limit(&service);
    assert_eq!(service.metric("greenroom_world_memory_limit_bytes"), Some(LIMIT_BYTES));
    assert_eq!(service.eval("main", "actor.count('npc')").ok()["results"][0], 200);
    let log = service.process.stderr.text();
    assert!(log.lines().any(|line| line.contains("npc") && line.contains("is held back")), "{log}");
}

#[test]
fn heaps_that_fill_within_one_round_are_contained() {
    assert_contained("return { run = function(self) for n = 1, 1e9 do self[n] = ('x'):rep(100000) .. n end end }");
}

#[test]
fn send_loops_that_never_wait_are_contained() {
    assert_contained("return { run = function() while true do actor.send('main', 'ping', 1) end end }");
}

#[test]
fn listeners_that_raise_their_own_event_are_contained() {
    for publish in ["events.trigger('alarm')", "events.queue('alarm')", "events.queue('alarm', nil, { radius = 9 })"] {
        assert_contained(&format!(
            "local function raise() {publish} end
             return {{ init = function() events.subscribe('alarm') end, run = raise, on_alarm = raise }}"
        ));
    }
}

#[test]
fn overlapping_zones_are_contained() {
    let zone = "{ name = 'z', x = 0, y = 0, width = 9, height = 9, mode = 'inside' }";
    assert_contained(&format!("return {{ run = function() for _ = 1, 50 do world.add_zone({zone}) end end }}"));
}

#[test]
fn speeches_that_never_wait_are_checkpointed_within_the_bound() {
    let world = crowd("return { run = function() while true do body.say(('x'):rep(20000)) end end }");
    let service = world.serve(&["--set", LIMIT, "--data", "data", "--set", "data.checkpoint_seconds=0.5"]);
    wait_for_refusals(&service);
    let written = || service.metric(r#"greenroom_checkpoints_total{result="ok"}"#).unwrap();
    let before = written();
    poll(|| (written() >= before + 2.0).then_some(()));
    assert_within_twice_the_limit(&service);
}

#[test]
fn full_world_is_checkpointed_within_the_bound_and_recovered_whole() {
    // Its noise does not compress: zstd looks for repeats less far back than one block is long.
    let hoarder = "
        return { run = function(self)
          local words = {}
          for n = 1, 200 do
            local part = {}
            for m = 1, 400 do part[m] = math.random(0) end
            words[n] = string.pack(('j'):rep(400), table.unpack(part))
          end
          local block = table.concat(words)
          words = nil
          while pcall(function() self[#self + 1] = block .. #self end) do task.wait() end
          self.is_full = true
        end }";
    let world = crowd(hoarder);
    world.write("main.lua", CROWD.replace("200", "60"));
    let flags = ["--set", LIMIT, "--data", "data", "--set", "data.checkpoint_seconds=0.5"];
    let service = world.serve(&flags);
    wait_for_refusals(&service);
    let written = || service.metric(r#"greenroom_checkpoints_total{result="ok"}"#).unwrap();
    let before = written();
    poll(|| (written() >= before + 2.0).then_some(()));
    assert!(service.metric("greenroom_checkpoint_bytes").unwrap() > LIMIT_BYTES / 2.0);
    assert_within_twice_the_limit(&service);

    poll(|| (service.eval("2", "self.is_full").ok()["results"][0] == true).then_some(()));
    let hoard = |service: &Service| service.eval("2", "#self, self[#self]:byte(5000, 5008)").ok();
    let held = hoard(&service);
    drop(service);
    let recovered = world.serve(&flags);
    assert_eq!(hoard(&recovered), held);
    assert_within_twice_the_limit(&recovered);
}

/// A third of this is 200 MiB.
const SMALL_MACHINE: [&str; 1] = ["-d 614400"];

fn run_on_small_machine(world: &World, flags: &[&str]) -> Outcome {
    Process::start(&mut under_ulimit(&SMALL_MACHINE, &world.command("run", flags))).finish()
}

fn hash(world: &World, outcome: &Outcome) -> Json {
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    world.report()["hash"].take()
}

const DIARY: &str = "return { tick = function(self) self[#self + 1] = ('x'):rep(200000) .. world.tick() end }";

#[test]
fn default_fits_the_process_and_a_replay_elsewhere_agrees() {
    let world = crowd(DIARY);
    let service = Service::start(&mut under_ulimit(&SMALL_MACHINE, &world.serve_command(&["--data", "data"])));
    wait_for_refusals(&service);
    assert_eq!(service.metric("greenroom_world_memory_limit_bytes"), Some(f64::from(200 << 20)));
    assert_eq!(service.stop().status, Some(0));
    let replay = world.tool(&["replay", "data"]);
    assert_eq!(replay.status, Some(0), "{}", replay.stderr);
    assert!(replay.stderr.contains("has used up its 209715200 bytes"), "{}", replay.stderr);
}

#[test]
fn full_world_goes_on_alike_on_a_larger_machine() {
    let (world, report) = (crowd(DIARY), ["--report", "report.json"]);
    let whole = run_on_small_machine(&world, &[&["--ticks", "12"], &report[..]].concat());
    assert!(whole.stderr.contains("is held back"), "{}", whole.stderr);
    let whole = hash(&world, &whole);
    run_on_small_machine(&world, &["--ticks", "3", "--save", "save"]).assert_prints("");
    assert_eq!(hash(&world, &world.run(&[&["--ticks", "9", "--load", "save"], &report[..]].concat())), whole);
}

#[test]
fn world_below_the_limit_has_the_same_hash_on_any_machine() {
    let world =
        crowd("return { tick = function(self) self[#self + 1] = math.random() actor.send('main', 'ping') end }");
    let flags = ["--ticks", "10", "--report", "report.json"];
    let roomy = hash(&world, &world.run(&flags));
    assert_eq!(hash(&world, &run_on_small_machine(&world, &flags)), roomy);
    world.run(&["--ticks", "4", "--save", "save"]).assert_prints("");
    let moved = run_on_small_machine(&world, &["--ticks", "6", "--load", "save", "--report", "report.json"]);
    assert_eq!(hash(&world, &moved), roomy);
}
