//! Histories with stops, pauses and withdrawn calls in them.

use std::fs;

use greenroom_test_support::{Process, Service, World, poll};

use crate::history::{BANK, DATA, bank, checkpoints, pay};

const KEEPING: [&str; 4] = ["--data", "data", "--set", "data.checkpoints=9999"];

fn pause(service: &Service) {
    service.post("/v1/world/pause?timeout=60", "").ok();
}

#[track_caller]
fn assert_replays(world: &World) {
    let outcome = world.tool(&["replay", "data"]);
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
}

#[test]
fn an_older_checkpoint_recovers_past_a_stop_that_a_recovery_once_met() {
    let world = bank();
    let service = world.serve(&KEEPING);
    service.eval("main", "local _ = task.delay(0.4, world.stop, 7)").ok();
    drop(service);
    // On a slow machine the first process has seen the stop itself, and then this one must be told to end.
    let second = Process::start(&mut world.serve_command(&KEEPING));
    second.stderr.wait_for("recovered");
    second.signal(rustix::process::Signal::TERM);
    second.finish();

    let service = world.serve(&KEEPING);
    pay(&service, 3).ok();
    drop(service);
    checkpoints(&world.beside("data"))[1..].iter().for_each(|newer| fs::write(newer, "").unwrap());
    assert_eq!(world.serve(&KEEPING).ask("main", "coins"), 3);
}

#[test]
fn a_checkpoint_in_a_pause_is_compared_before_what_followed_it() {
    let world = bank();
    for coins in 1..=2 {
        let service = world.serve(&[&KEEPING[..], &["--set", "data.checkpoint_seconds=0.001"]].concat());
        service.post("/v1/world/step?timeout=60", "").ok();
        for _ in 0..5 {
            service.eval("main", &format!("self:on_pay({coins})")).ok();
            service.post("/v1/world/step?timeout=60", "").ok();
        }
        service.stop();
    }
    assert_replays(&world);
}

#[test]
fn a_stop_in_a_pause_does_not_cut_the_next_tick_short() {
    let world = World::new(&[("main.lua", "return { run = function() body.teleport(0, 0) body.move_to(900, 0) end }")]);
    let service = world.serve(&KEEPING);
    pause(&service);
    service.eval("main", "world.stop(3)");
    assert_eq!(service.process.finish().status, Some(3));
    let service = world.serve(&KEEPING);
    service.eval("main", "").ok();
    service.stop();
    assert_replays(&world);
}

#[test]
fn a_call_that_was_not_started_does_not_run_after_a_crash() {
    let world = World::new(&[("main.lua", BANK)]);
    let service = world.serve(&DATA);
    pause(&service);
    service.post("/v1/actors/main/call/pay?timeout=0.11", "1").assert_error(504, "timeout", "not_started");
    drop(service);
    assert_eq!(world.serve(&DATA).ask("main", "coins"), 0);
}

#[test]
fn a_repeat_is_never_told_that_a_waiting_call_will_not_run() {
    let world = bank();
    let service = world.serve(&[]);
    pause(&service);
    let first = service.begin("POST", "/v1/actors/main/call/pay?timeout=60", &["Idempotency-Key: k"], "1");
    poll(|| (service.metric("greenroom_mailbox_depth{actor=\"main\"}") == Some(1.0)).then_some(()));
    assert_eq!(
        service.post_with_key("/v1/actors/main/call/pay?timeout=4", "k", "1").json()["error"]["detail"],
        "started"
    );
    service.post("/v1/world/resume?timeout=60", "").ok();
    assert_eq!(first.finish().ok()["reply"], 1);
}

#[test]
fn a_save_in_a_pause_takes_those_that_wait_with_it() {
    let world = bank();
    let service = world.serve(&DATA);
    service.eval("main", "for n = 1, 3 do task.spawn(world.save, 'auto' .. n) end").ok();
    pause(&service);
    assert_eq!(service.post("/v1/saves?timeout=20", "").status, 201);
    assert_eq!(service.get("/v1/saves").ok()["saves"].as_array().unwrap().len(), 4);
}

#[test]
fn a_replay_does_not_write_into_its_history() {
    let world = bank();
    world.serve(&DATA).stop();
    for (flag, file) in [("--save", "data/checkpoints/0.save"), ("--report", "data/saves/../journal/0.log")] {
        fs::create_dir_all(world.beside("data/saves")).unwrap();
        world.tool(&["replay", "data", flag, file]).assert_refused(&[file, "history"]);
    }
    assert_replays(&world);
}

#[test]
fn service_that_keeps_dying_within_the_checkpoint_period_still_writes_checkpoints() {
    // A tick is 100 simulated seconds, and each run that is killed leaves two ticks to replay. So the third run is the
    // first to find the period complete.
    let world = World::new(&[("main.lua", BANK), ("world.toml", "[world]\ntick_rate = 0.01")]);
    let start = || world.serve(&[&KEEPING[..], &["--set", "data.checkpoint_seconds=290"]].concat());
    let count = || checkpoints(&world.beside("data")).len();
    start().stop();
    let before = count();
    (0..2).for_each(|_| drop(start()));
    assert_eq!(count(), before);
    let service = start();
    poll(|| (count() > before).then_some(()));
    drop(service);
    assert_replays(&world);
}
