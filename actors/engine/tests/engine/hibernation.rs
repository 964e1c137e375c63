//! Idle actors in a large world hibernate, and nothing but the metrics can tell.

use greenroom_engine::{Hibernation, Origin, Payload, Rules, Storage, Value};
use greenroom_storage::{read_save, write_save};

use crate::sim::{NPC, Sim, rules, scripts};

const CROWD: i64 = 10_050;
const MAIN: &str = "return { version = 1, tick = function() end, init = function()
    actor.spawn('npc', nil, { name = 'npc' })
    for _ = 2, 10050 do actor.spawn('npc') end
end }";
const SLEEPER: &str = "local Npc = { version = 1 }
    function Npc:run()
      local naps = 0
      while true do task.wait(actor.id() == 3 and 40 or 3600) naps = naps + 1 print('nap', naps) end
    end
    function Npc:on_report() return Npc.version, world.settings.price end
    return Npc";

fn start(threads: usize, idle_seconds: f64, origin: Origin) -> Sim {
    let storage = Storage { origin, hibernation: Hibernation { idle_seconds }, ..Storage::default() };
    let rules = Rules { tick_rate: 10.0, ..Rules::default() };
    Sim::start_with(scripts(&[("main.lua", MAIN), (NPC, SLEEPER)]), rules, threads, storage)
}

/// The crowd, after it has had time to hibernate.
fn idle_crowd(threads: usize, idle_seconds: f64) -> Sim {
    let sim = start(threads, idle_seconds, Origin::New);
    sim.run(200);
    sim
}

/// All that must not depend on hibernation.
fn facts(sim: &Sim) -> (String, Vec<String>, [i64; 2]) {
    (sim.report().hash, sim.printed(), ["world_memory_bytes", "lua_memory_bytes"].map(|name| sim.metric(name)))
}

#[test]
fn mail_timers_and_reloads_reach_hibernating_actors_as_if_they_were_awake() {
    let mut sims = [idle_crowd(2, 10.0), idle_crowd(1, f64::INFINITY)];
    let mut both = |act: &dyn Fn(&mut Sim), hibernating: i64| {
        sims.iter_mut().for_each(act);
        assert_eq!(sims.each_ref().map(|sim| sim.metric("actors_hibernating")), [hibernating, 0]);
        assert_eq!(facts(&sims[0]), facts(&sims[1]));
    };
    both(&|_| {}, CROWD);
    both(&|sim| sim.run(210), CROWD - 1);
    both(&|sim| sim.edit("main.lua", "version = 1", "version = 2").reload(), CROWD - 1);
    let set_price = |sim: &mut Sim| {
        sim.scripts.settings = Payload::of(&Value::record([("price", Value::Integer(7))]));
        sim.reload();
        assert_eq!(sim.call("npc", "report").unwrap(), "1, 7");
    };
    both(&set_price, CROWD - 2);
    let edit_kind = |sim: &mut Sim| {
        sim.edit(NPC, "version = 1", "version = 2").reload();
        assert_eq!(sim.call("npc", "report").unwrap(), "2, 7");
    };
    // Every actor has just had a turn, so as many stay awake as a small world has.
    both(&edit_kind, CROWD + 1 - 10_000);
}

#[test]
fn saving_and_loading_wake_nobody() {
    let (folder, sim) = (tempfile::tempdir().unwrap(), idle_crowd(2, 10.0));
    let paths = ["hibernating.save", "awake.save"].map(|name| folder.path().join(name));
    sim.save(&paths[0]);
    let (loaded, awake) = [10.0, f64::INFINITY].map(|seconds| start(3, seconds, Origin::Save(paths[0].clone()))).into();
    awake.save(&paths[1]);
    assert!(std::fs::read(&paths[0]).unwrap() == std::fs::read(&paths[1]).unwrap());
    assert_eq!([&sim, &loaded, &awake].map(|sim| sim.metric("actors_hibernating")), [CROWD, CROWD, 0]);
    [&sim, &loaded].into_iter().for_each(|sim| sim.run(250));
    let after_load = facts(&loaded);
    assert_eq!(after_load.1, ["nap 1"]);
    assert_eq!(after_load, facts(&sim));
}

#[test]
fn an_actor_that_is_woken_often_stays_awake() {
    let (sim, mut wakes) = (idle_crowd(2, 1.0), 0);
    for _ in 0..10 {
        wakes += i64::from(sim.metric("actors_hibernating") == CROWD);
        sim.send("npc", "report").unwrap();
        sim.run(17);
    }
    assert!((1..=2).contains(&wakes), "it was woken {wakes} times");
}

#[test]
fn a_small_world_stays_awake() {
    let sim = Sim::with_npc(SLEEPER);
    sim.run(300);
    assert_eq!(sim.metric("actors_hibernating"), 0);
}

#[test]
fn beyond_a_small_world_new_actors_hibernate_at_once_until_they_prove_busy() {
    let main = "return { run = function()
        for _ = 1, 12000 do actor.spawn('npc') end
        actor.spawn('npc', nil, { name = 'npc' })
    end }";
    let rules = Rules { tick_rate: 10.0, ..Rules::default() };
    let sim = Sim::start(scripts(&[("main.lua", main), (NPC, SLEEPER)]), rules, 1);
    sim.run(5);
    for hibernating in [2002, 2002, 2001, 2001] {
        assert_eq!(sim.metric("actors_hibernating"), hibernating);
        sim.send("npc", "report").unwrap();
    }
}

#[test]
fn an_actor_whose_saved_heap_is_damaged_fails_when_it_wakes() {
    let npc = "return {
        init = function(self) self.mark = 'marker' events.subscribe('bell') end,
        on_bell = function() print('heard') end,
    }";
    let main = "return {
        init = function() actor.watch(actor.spawn('npc', nil, { name = 'npc' })) end,
        on_down = function(_, down) print(down.reason) end,
    }";
    let (folder, sim) = (tempfile::tempdir().unwrap(), Sim::new(&[("main.lua", main), (NPC, npc)]));
    let path = folder.path().join("damaged.save");
    sim.save(&path);
    let mut sections = read_save(&path).unwrap().sections;
    let actors = sections.last_mut().unwrap();
    let text = actors.windows(6).position(|bytes| bytes == b"marker").unwrap();
    // A string's tag and its length come before its text.
    actors[text - 2] = 0x7f;
    write_save(&path, &sections).unwrap();

    for is_reloaded in [false, true] {
        let (origin, hibernation) = (Origin::Save(path.clone()), Hibernation { idle_seconds: 0.0 });
        let storage = Storage { origin, hibernation, ..Storage::default() };
        let mut loaded = Sim::start_with(sim.scripts.clone(), rules(), 2, storage);
        if is_reloaded {
            loaded.edit(NPC, "heard", "rung").reload();
        }
        loaded.eval("main", "events.queue('bell')");
        loaded.run(3);
        assert_eq!(loaded.printed(), ["failed"]);
        assert_eq!(loaded.eval("main", "actor.count(), events.queue('bell')"), "1, false");
    }
}
