//! A director whose `init` fails after the first tick.

use greenroom_test_support::{Process, World, poll};
use serde_json::json;

use crate::history::{BANK, DATA, checkpoints};

const SPAWN: &str = "actor.spawn('bank', nil, { name = 'bank' }) actor.spawn('bank') actor.spawn('bank')";

#[test]
fn failure_before_any_input_leaves_no_history() {
    let slow = "return { init = function() actor.spawn('bank') for _ = 1, 2e6 do end error('typo') end }";
    let world = World::new(&[("main.lua", slow), ("behaviours/bank.lua", BANK)]);
    let flags = ["--data", "data", "--set", "data.checkpoint_seconds=0.01"];
    assert_eq!(Process::start(&mut world.serve_command(&flags)).finish().status, Some(1));
    assert_eq!(checkpoints(&world.beside("data")).len(), 0);

    world.write("main.lua", slow.replace("error('typo')", ""));
    let service = world.serve(&flags);
    assert_eq!(service.post("/v1/actors/main/call/absent?timeout=60", "").json()["error"]["code"], "no_handler");
    drop(service);
    assert_eq!(world.serve(&flags).eval("main", "actor.count()").ok()["results"], json!([2]));
    assert_eq!(world.tool(&["replay", "data"]).status, Some(0));
}

#[test]
fn failure_after_inputs_keeps_them_for_the_mended_director() {
    let wait = "while not world.get('go') do end error('typo')";
    let main = BANK.replace("print('opened')", &format!("{SPAWN} {wait}"));
    let world =
        World::new(&[("main.lua", &main), ("behaviours/bank.lua", BANK), ("world.toml", "limits.busy_seconds = 600")]);
    let service = world.serve(&DATA);
    assert_eq!(service.post("/v1/actors/main/send/pay?timeout=60", "3").status, 202);
    service.post("/v1/actors/bank/call/pay?timeout=60", "5").ok();
    service.eval("bank", "world.set('go', true)");
    assert_eq!(service.process.finish().status, Some(1));

    let again = Process::start(&mut world.serve_command(&DATA)).finish();
    assert!(again.status == Some(1) && again.stderr.contains("typo"), "{again:?}");
    world.write("main.lua", main.replace(wait, ""));
    for _ in 0..2 {
        let service = world.serve(&DATA);
        assert_eq!([service.ask("main", "coins"), service.ask("bank", "coins")], [3, 5]);
        assert_eq!(service.eval("main", "actor.count()").ok()["results"], json!([4]));
    }
    assert_eq!(world.tool(&["replay", "data"]).status, Some(0));
}

#[test]
fn failure_in_a_fresh_restart_quarantines_the_director_until_it_is_mended() {
    let main = "return { restart = 'fresh',
        init = function(self) assert(not world.get('ran'), 'typo') self.is_ready = true end,
        run = function() if not world.get('ran') then world.set('ran', true) error('once') end end,
        on_ask = function(self) return self.is_ready end }";
    let world = World::new(&[("main.lua", main)]);
    let service = world.serve(&DATA);
    poll(|| (service.get("/v1/actors/main").ok()["status"] == "quarantined").then_some(()));
    assert_eq!(service.post("/v1/actors/main/call/ask?timeout=60", "").json()["error"]["code"], "quarantined");
    drop(service);

    let service = world.serve(&DATA);
    assert_eq!(service.get("/v1/actors/main").ok()["status"], "quarantined");
    world.write("main.lua", main.replace("assert(not world.get('ran'), 'typo')", ""));
    service.post("/v1/reload", "").ok();
    assert_eq!(service.ask("main", "ask"), true);
}
