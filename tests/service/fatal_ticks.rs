//! Ticks that kill the process, which here has less memory than its limits allow the scripts.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use greenroom_test_support::{Process, Service, World, poll, under_ulimit};
use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::history::{BANK, DATA, pay};

const SETTINGS: &str = "[limits]
actor_memory = '8 GiB'
world_memory = '64 GiB'
steps_per_tick = 1000000000";

/// `on_blow` asks for 1.5 GiB at once, and `on_grow` for 1 MiB in each tick.
const NPC: &str = "return {
  init = function(self) self.notes = 0 events.subscribe('blow') events.subscribe('grow') end,
  tick = function(self) self.ticks = (self.ticks or 0) + 1 end,
  on_note = function(self) self.notes = self.notes + 1 return self.notes end,
  on_blow = function(self) self.big = ('x'):rep(3 << 29) end,
  on_grow = function(self) while true do self[#self + 1] = ('x'):rep(1 << 20) task.wait() end end,
}";

/// The director is a bank, with this many NPCs named `npc1` and on.
fn town(npcs: usize) -> World {
    let spawn = format!("for n = 1, {npcs} do actor.spawn('npc', nil, {{ name = 'npc' .. n }}) end");
    let main = BANK.replace("print('opened')", &spawn).replace("return Bank", "function Bank.tick() end return Bank");
    World::new(&[("main.lua", &main), ("behaviours/npc.lua", NPC), ("world.toml", SETTINGS)])
}

fn in_512_mib(world: &World) -> Command {
    under_ulimit(&["-d 524288", "-c 0"], &world.serve_command(&DATA))
}

/// Starts it as a supervisor would, until it stays up.
fn restart(world: &World) -> Service {
    // A world that grows slowly can just fit in its recovery, and die a few ticks later. Only a death during a recovery
    // leads to a rescue.
    let dies_in_recovery = |_| {
        let ended = Process::start(&mut in_512_mib(world)).finish();
        assert_eq!(ended.status, None, "{}", ended.stderr);
        world.beside("data/recovering").exists()
    };
    assert!((0..5).any(dies_in_recovery), "five recoveries finished");
    Service::start(&mut in_512_mib(world))
}

/// Makes a request that the service dies of.
fn kill_by(service: Service, path: &str, body: &str) {
    let _request = service.begin("POST", path, &[], body);
    assert_eq!(service.process.finish().status, None);
}

fn quarantined(service: &Service) -> Vec<Json> {
    let actors = service.get("/v1/actors?limit=1000").ok()["actors"].take();
    let actors = actors.as_array().unwrap().iter();
    actors.filter(|actor| actor["status"] == "quarantined").map(|actor| actor["name"].clone()).collect()
}

#[test]
fn actor_whose_turn_kills_the_process_is_quarantined_alone_and_keeps_its_mail() {
    let world = town(6);
    let service = Service::start(&mut in_512_mib(&world));
    pay(&service, 5).ok();
    // All of this happens in one tick, and the notes have been answered or sent before it dies.
    let code = "actor.call('npc2', 'note') self:on_pay(2) actor.send('npc2', 'blow') actor.send('npc2', 'note')";
    kill_by(service, "/v1/actors/main/eval", &json!({ "code": code }).to_string());

    let service = restart(&world);
    assert!(service.process.stderr.text().contains("kills the process, so npc 3 (\"npc2\") is quarantined"));
    assert_eq!((quarantined(&service), pay(&service, 1).ok()["reply"].take()), (vec![json!("npc2")], json!(8)));
    assert_eq!(service.eval("npc2", "self.notes").ok()["results"], json!([1]));
    drop(service);

    world.write("behaviours/npc.lua", NPC.replace("3 << 29", "3"));
    let service = Service::start(&mut in_512_mib(&world));
    assert_eq!([service.ask("npc2", "note"), service.ask("main", "coins")], [3, 8]);
    service.stop();
    assert_eq!(world.tool(&["replay", "data"]).status, Some(0));
}

#[test]
fn script_that_is_mended_before_the_restart_reads_the_fatal_message() {
    let world = town(20);
    kill_by(Service::start(&mut in_512_mib(&world)), "/v1/events/blow", "{}");
    world.write("behaviours/npc.lua", NPC.replace("3 << 29", "3"));
    let service = restart(&world);
    assert_eq!(service.eval("npc20", "self.big").ok()["results"], json!(["xxx"]));
    assert_eq!(quarantined(&service), [""; 0]);
}

#[test]
fn actor_whose_init_kills_the_process_starts_once_it_is_mended() {
    let (world, bomb) = (town(0), "return { init = function(self) self.big = ('x'):rep(3 << 29) end }");
    world.write("behaviours/bomb.lua", bomb);
    let spawn = json!({ "code": "actor.spawn('bomb', nil, { name = 'bomb' })" }).to_string();
    kill_by(Service::start(&mut in_512_mib(&world)), "/v1/actors/main/eval", &spawn);
    let service = restart(&world);
    assert_eq!(quarantined(&service), ["bomb"]);
    world.write("behaviours/bomb.lua", bomb.replace("3 << 29", "3"));
    service.post("/v1/reload", "").ok();
    assert_eq!(service.eval("bomb", "self.big").ok()["results"], json!(["xxx"]));
}

#[test]
fn kind_that_uses_up_the_memory_together_is_quarantined_and_no_other() {
    let world = town(40);
    let service = Service::start(&mut in_512_mib(&world));
    pay(&service, 5).ok();
    kill_by(service, "/v1/events/grow", "{}");
    let service = restart(&world);
    assert_eq!((quarantined(&service).len(), service.ask("main", "coins")), (40, json!(5)));
}

#[test]
fn operators_code_that_kills_a_paused_world_is_not_run_again() {
    let world = town(2);
    let service = Service::start(&mut in_512_mib(&world));
    service.post("/v1/world/pause?timeout=60", "").ok();
    service.eval("npc1", "self:on_note()").ok();
    kill_by(service, "/v1/actors/npc1/eval", r#"{"code": "self:on_blow()"}"#);
    let service = restart(&world);
    assert_eq!(quarantined(&service), ["npc1"]);
    service.post("/v1/actors/npc1/revive", "").ok();
    assert_eq!(service.ask("npc1", "note"), 2);
}

#[test]
fn inputs_after_a_tick_that_only_a_smaller_machine_dies_of_wait_in_the_mailbox() {
    let world = town(1);
    world.write("behaviours/npc.lua", NPC.replace("self.big = ('x'):rep(3 << 29)", "local _ = ('x'):rep(300 << 20)"));
    let service = world.serve(&DATA);
    for name in ["note", "blow", "note", "note"] {
        service.ask("npc1", name);
    }
    drop(service);
    drop(restart(&world));
    world.write("behaviours/npc.lua", NPC.replace("3 << 29", "3"));
    assert_eq!(Service::start(&mut in_512_mib(&world)).ask("npc1", "note"), 4);
}

#[test]
fn kills_from_outside_during_one_long_tick_harm_nobody() {
    let world = town(2);
    let service = world.serve(&DATA);
    service.eval("npc1", "for _ = 1, 5e7 do end self:on_note()").ok();
    drop(service);
    let mark = world.beside("data/recovering");
    for _ in 0..4 {
        let before = fs::metadata(&mark).and_then(|mark| mark.modified()).ok();
        let process = Process::start(&mut world.serve_command(&DATA));
        let has_begun = || fs::metadata(&mark).and_then(|mark| mark.modified()).ok() > before;
        poll(|| (has_begun() || process.stderr.text().contains("recovered")).then_some(()));
        process.signal(Signal::KILL);
    }
    // As the last of them left it, unless that one was too quick.
    fs::write(&mark, "").unwrap();
    let service = world.serve(&DATA);
    assert!(service.process.stderr.text().contains("first rehearsed"));
    assert_eq!((quarantined(&service), service.ask("npc1", "note")), (vec![], json!(2)));
    assert!(!mark.exists());
}
