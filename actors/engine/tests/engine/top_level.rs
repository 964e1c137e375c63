//! What becomes of the timers, listeners, actors and zones that a file makes at its top level.

use crate::sim::{DIRECTOR, NPC, Sim};

const NOISY: &str = "task.every(1, function() print('timer v0') end)
    events.subscribe('bell', function() print('listener v0') end)
    local function chain() task.delay(1, function() print('chain v0') chain() end) end
    chain()
    task.spawn(function() while true do task.wait(1) print('loop v0') end end)
";

/// All that is printed in one second with one `bell`, sorted.
fn one_second(sim: &Sim) -> Vec<String> {
    sim.printed();
    sim.eval("main", "events.queue('bell')");
    sim.run(9);
    let mut lines = sim.printed();
    lines.sort();
    lines
}

fn once_each(version: u32) -> [String; 4] {
    ["chain", "listener", "loop", "timer"].map(|what| format!("{what} v{version}"))
}

#[test]
fn each_exists_once_in_the_new_code_after_every_reload() {
    for (npc, path) in [
        (format!("{NOISY} return {{}}"), NPC),
        ("require('noisy') return {}".into(), "lib/noisy.lua"),
        ("require('wrapper') return {}".into(), "lib/noisy.lua"),
        ("return { run = function() require('wrapper') task.wait(math.huge) end }".into(), "lib/noisy.lua"),
        ("return { tick = function() require('noisy') end }".into(), "lib/noisy.lua"),
    ] {
        let modules = [("lib/noisy.lua", NOISY), ("lib/wrapper.lua", "require('noisy')")];
        let mut sim = Sim::new(&[("main.lua", DIRECTOR), (NPC, &npc), modules[0], modules[1]]);
        sim.run(2);
        for version in 1..=3 {
            sim.edit(path, &format!("v{}", version - 1), &format!("v{version}")).reload();
            assert_eq!(one_second(&sim), once_each(version), "{npc}");
        }
    }
}

#[test]
fn those_of_a_module_that_only_init_required_go_on() {
    let npc = "return { version = 1, init = function() require('noisy') end }";
    let mut sim = Sim::new(&[("main.lua", DIRECTOR), (NPC, npc), ("lib/noisy.lua", NOISY)]);
    sim.edit(NPC, "1", "2").reload();
    assert_eq!(one_second(&sim), once_each(0));
    sim.edit("lib/noisy.lua", "v0", "v1").reload();
    sim.eval("npc", "require('noisy')");
    assert_eq!(one_second(&sim), once_each(1));
}

#[test]
fn those_that_an_edit_removes_end() {
    let mut sim = Sim::with_npc(&format!("{NOISY} events.subscribe('sale') return {{}}"));
    sim.write(NPC, "return {}").reload();
    assert_eq!(one_second(&sim), [""; 0]);
    assert_eq!(sim.eval("main", "events.queue('sale')"), "false");
}

#[test]
fn a_failed_reload_leaves_the_earlier_ones() {
    let mut sim = Sim::with_npc(&format!("{NOISY} return {{}}"));
    sim.edit(NPC, "v0", "v1");
    sim.edit(NPC, "return {}", "return { reloaded = error }").try_reload(false).unwrap();
    sim.revive("npc");
    sim.run(10);
    assert_eq!(one_second(&sim), once_each(0));
}

#[test]
fn work_that_has_begun_or_that_a_hook_started_is_kept() {
    let mut sim = Sim::with_npc(
        "events.subscribe('sale')
         events.subscribe('order', function() task.wait(1) print('delivered') end)
         return { init = function() events.subscribe('sale') end, on_sale = function() print('sold') end,
                  reloaded = function() task.delay(0.5, print, 'migrated') end }",
    );
    sim.eval("main", "events.queue('order') task.wait(0.2)");
    sim.edit(NPC, "events.subscribe('sale')\n", "").reload();
    sim.edit(NPC, "reloaded =", "unused =").reload();
    sim.eval("main", "events.queue('sale')");
    sim.run(10);
    assert_eq!(sim.printed(), ["sold", "migrated", "delivered"]);
}

#[test]
fn listener_that_subscribes_itself_again_exists_once() {
    // With the wait, each reload comes while the old listener is unsubscribed.
    for pause in ["", "task.wait(0.95)"] {
        let mut sim = Sim::with_npc(&format!(
            "local function ring() events.unsubscribe('bell', ring) print('v0') {pause} events.subscribe('bell', ring) end
             events.subscribe('bell', ring)
             return {{}}"
        ));
        for version in 0..3 {
            assert_eq!(one_second(&sim), [format!("v{version}")], "{pause}");
            sim.edit(NPC, &format!("v{version}"), &format!("v{}", version + 1)).reload();
            sim.run(10);
        }
    }
}

const CAMP: &str = "local version = 0
    wolves = { actor.spawn('wolf'), actor.spawn('wolf') }
    boss = actor.spawn('wolf', nil, { name = 'boss' })
";
const WOLF: (&str, &str) = ("behaviours/wolf.lua", "return {}");
const CAMP_FACTS: &str = "actor.count('wolf'), wolves[1], wolves[2], boss";

#[test]
fn a_spawn_gives_the_same_actor_after_every_reload() {
    for (npc, path) in [
        (format!("{CAMP} return {{}}"), NPC),
        ("require('camp') return {}".into(), "lib/camp.lua"),
        ("return { run = function() require('camp') task.wait(math.huge) end }".into(), "lib/camp.lua"),
    ] {
        let mut sim = Sim::new(&[("main.lua", DIRECTOR), (NPC, &npc), ("lib/camp.lua", CAMP), WOLF]);
        for version in 1..=3 {
            sim.edit(path, &format!("version = {}", version - 1), &format!("version = {version}")).reload();
            assert_eq!(sim.eval("npc", CAMP_FACTS), "3, 3, 4, 5", "{npc}");
        }
    }
}

#[test]
fn a_reload_spawns_only_what_is_new_or_has_ended() {
    let mut sim = Sim::new(&[("main.lua", &format!("{CAMP} return {{}}")), WOLF]);
    sim.eval("main", "actor.stop(wolves[1])");
    sim.edit("main.lua", "return {}", "actor.spawn('wolf') return {}").reload();
    assert_eq!(sim.eval("main", CAMP_FACTS), "4, 5, 3, 4");
    sim.edit("main.lua", "version = 0", "version = 1").reload();
    assert_eq!(sim.eval("main", CAMP_FACTS), "4, 5, 3, 4");
}

#[test]
fn a_timer_of_the_top_level_spawns_new_actors() {
    let mut sim = Sim::new(&[("main.lua", "task.delay(0.1, function() actor.spawn('wolf') end) return {}"), WOLF]);
    sim.run(3);
    sim.edit("main.lua", "0.1", "0.2").reload();
    sim.run(3);
    assert_eq!(sim.eval("main", "actor.count('wolf')"), "2");
}

#[test]
fn a_zone_is_not_added_again() {
    let add = "world.add_zone({ name = 'ford', x = 0, y = 0, width = 2, height = 2 })";
    for first in ["", "world.remove_zone('ford')"] {
        let mut sim = Sim::with_npc(&format!("{first} {add} return {{ version = 1 }}"));
        sim.edit(NPC, "version = 1", "version = 2").reload();
        assert_eq!(sim.metric("zones"), 1, "{first}");
        sim.eval("npc", add);
        assert_eq!(sim.metric("zones"), 2, "{first}");
    }
}
