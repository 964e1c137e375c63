//! Dormant actors count only with their records, and which actors are dormant follows from the world's history alone.

use std::path::Path;

use greenroom_engine::{Hibernation, Origin, Payload, Rules, Scripts, Storage, Value, inspect};
use greenroom_kernel::Random;

use crate::sim::{NPC, Sim, rules, scripts};

/// About 14,000 actors fit in this while they are awake.
const WORLD_MEMORY: usize = 128 << 20;
const CROWD: i64 = 18_000;
/// Few more than a small world has, so that random worlds are quick.
const RANDOM_CROWD: i64 = 10_500;
const MAIN: &str = "return { run = function()
    actor.spawn('npc', nil, { name = 'first' })
    for _ = 3, world.settings.crowd do actor.spawn('npc') end
    actor.spawn('npc', nil, { name = 'last' })
end }";

fn start(scripts: &Scripts, rules: &Rules, threads: usize, idle_seconds: f64, origin: Origin) -> Sim {
    let storage = Storage { origin, hibernation: Hibernation { idle_seconds }, ..Storage::default() };
    Sim::start_with(scripts.clone(), rules.clone(), threads, storage)
}

fn world(npc: &str, settings: &[(&'static str, i64)]) -> (Scripts, Rules) {
    let (mut scripts, mut rules) = (scripts(&[("main.lua", MAIN), (NPC, npc)]), rules());
    scripts.settings = Payload::of(&Value::record(settings.iter().map(|&(key, value)| (key, Value::Integer(value)))));
    (rules.limits.world_memory, rules.limits.actor_memory) = (WORLD_MEMORY, 1 << 20);
    (scripts, rules)
}

/// Enough actors are dormant for the world to use at most a quarter of its memory, and none has failed.
#[track_caller]
fn assert_settled(sim: &Sim) {
    let (dormant, bytes) = (sim.metric("actors_dormant"), sim.metric("world_memory_bytes"));
    assert!(dormant > CROWD / 2 && bytes as usize <= WORLD_MEMORY / 4, "{dormant} are dormant, in {bytes} bytes");
    assert_eq!(sim.metric("actors_hibernating"), dormant);
    let report = sim.report();
    assert_eq!((report.actors as i64, report.errors), (CROWD + 1, 0));
}

/// A settled crowd at tick 300. Hibernation is off, which must not matter.
fn dormant_crowd(npc: &str) -> Sim {
    let (scripts, rules) = world(npc, &[("crowd", CROWD)]);
    let sim = start(&scripts, &rules, 2, f64::INFINITY, Origin::New);
    sim.run(300);
    assert_settled(&sim);
    sim
}

#[test]
fn more_actors_sleep_than_fit_awake_and_all_can_have_a_turn_at_once() {
    let sim = dormant_crowd(
        "return { run = function() task.wait(40 - world.time()) print(world.tick()) task.wait(0) print(world.tick()) end }",
    );
    sim.run(100);
    for tick in ["400", "401"] {
        sim.run(1);
        assert_eq!(sim.printed(), vec![tick; CROWD as usize]);
        let awake = CROWD + 1 - sim.metric("actors_hibernating");
        assert!((1..CROWD / 2).contains(&awake), "{awake} are awake");
    }
    sim.run(200);
    assert_settled(&sim);
}

#[test]
fn dormant_actors_are_reloaded_within_the_limit_and_looking_at_them_changes_nothing() {
    let mut sim = dormant_crowd("return { on_report = function() return 1 end }");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dormant.save");
    sim.save(&path);
    let Ok(Value::Table(save)) = inspect(&path) else { panic!("the save cannot be inspected") };
    assert!(matches!(save.field(b"actors"), Value::Table(actors) if actors.list.len() as i64 == CROWD + 1));

    let before = facts(&sim);
    assert_eq!(sim.inspect("last").task_count, 0);
    sim.run(1);
    assert_eq!(facts(&sim), before);

    sim.edit(NPC, "return 1", "return 2").reload();
    assert!(sim.metric("actors_dormant") > CROWD / 2);
    assert_eq!(["first", "last"].map(|name| sim.call(name, "report").unwrap()), ["2", "2"]);
}

#[test]
fn dormant_actors_that_grow_at_once_are_refused_nothing_while_their_records_fit() {
    // Each takes 16 KB more while it is awake, which for all would be twice the limit.
    let sim = dormant_crowd(
        "return { run = function(self)
           task.wait(40 - world.time())
           for n = 1, 1000 do self[n] = false end
           task.wait(1000)
         end }",
    );
    sim.run(102);
    assert_eq!(sim.report().errors, 0);
    assert!(sim.metric("lua_memory_bytes") > CROWD * 16_000);
}

#[test]
fn dormant_actors_of_a_full_world_add_no_more_than_the_reserve() {
    let sim = dormant_crowd(
        "return { run = function(self)
           if actor.id() > world.settings.crowd + 1 then
             self.ballast = ('x'):rep(400000)
             while true do task.wait(1) end
           end
           task.wait(80 - world.time())
           for _ = 1, 8 do
             local words = {}
             for n = 1, 16 do words[n] = math.random(0) end
             self.list = { self.list, string.pack(('j'):rep(16), table.unpack(words)) }
           end
           task.wait(1000)
         end }",
    );
    sim.eval("main", "task.spawn(function() while true do pcall(actor.spawn, 'npc') task.wait(0) end end)");
    sim.run(490);
    let before = sim.metric("world_memory_bytes") as usize;
    assert!(before >= WORLD_MEMORY, "{before} bytes");
    sim.run(20);
    let after = sim.metric("world_memory_bytes") as usize;
    assert!((before + WORLD_MEMORY / 12..WORLD_MEMORY + WORLD_MEMORY / 5).contains(&after), "{before}, then {after}");
    // Error reports take memory too.
    let (errors, refusals) = (sim.report().errors as i64, sim.metric(r#"memory_refusals_total{actor="npc"}"#));
    assert!(errors < refusals / 2, "{errors} errors, {refusals} refusals");
}

/// All that must depend on neither threads, hibernation nor saves.
fn facts(sim: &Sim) -> (Vec<String>, [i64; 4]) {
    let metrics = ["actors_dormant", "world_memory_bytes", "lua_memory_bytes", r#"mailbox_depth{actor="npc"}"#];
    (sim.printed(), metrics.map(|name| sim.metric(name)))
}

fn reloaded(sim: &Sim, rules: &Rules, path: &Path, threads: usize, idle_seconds: f64) -> Sim {
    sim.save(path);
    start(&sim.scripts, rules, threads, idle_seconds, Origin::Save(path.into()))
}

/// Returns whether the world refused anything for lack of memory.
fn check_random_world(seed: u64) -> bool {
    let (mut random, folder) = (Random::new(seed, 0), tempfile::tempdir().unwrap());
    let (alarm, actor_memory) = (32 + random.up_to(10) as i64, [4 << 20, 1 << 20][seed as usize % 2]);
    let settings = [("crowd", RANDOM_CROWD), ("alarm", alarm), ("hoard", actor_memory as i64 / 2)];
    let (scripts, mut rules) = world(include_str!("fidget.lua"), &settings);
    (rules.seed, rules.rounds_per_tick) = (seed, [16, 2, 3][seed as usize % 3]);
    rules.limits.actor_memory = actor_memory;
    let mut sims = [(1, f64::INFINITY), (2, 0.0), (2, 1.0)]
        .map(|(threads, idle_seconds)| start(&scripts, &rules, threads, idle_seconds, Origin::New));
    let mut most_dormant = 0;
    for step in 0..9 {
        let ticks = if step % 3 == 0 { 200 + random.up_to(20) } else { 1 + random.up_to(5) };
        for sim in &mut sims {
            match step {
                4 | 8 => drop(sim.try_eval("main", "events.queue('poke')")),
                7 => drop(sim.edit(NPC, "version = 1", "version = 2").try_reload(false)),
                _ => {}
            }
            sim.run(ticks);
        }
        let [first, others @ ..] = sims.each_ref().map(facts);
        others.iter().for_each(|other| assert_eq!(*other, first, "seed {seed}, step {step}"));
        most_dormant = most_dormant.max(first.1[0]);
        if step % 4 == 0 {
            let idle_seconds = [f64::INFINITY, 0.0, 1.0][random.up_to(2) as usize];
            sims[2] = reloaded(&sims[2], &rules, &folder.path().join("cut.save"), 2 + step % 3, idle_seconds);
        }
    }
    assert!(most_dormant > RANDOM_CROWD / 2, "seed {seed}: {most_dormant} were dormant");
    let [first, others @ ..] = sims.each_ref().map(Sim::report);
    others.iter().for_each(|other| assert_eq!(*other, first, "seed {seed}"));
    sims[0].metric("memory_refusals_total") > 0
}

#[test]
fn a_world_near_its_memory_limit_is_the_same_on_any_threads_with_any_hibernation_and_across_saves() {
    let seeds = std::env::var("SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    assert!((0..seeds).filter(|seed| check_random_world(*seed)).count() > 0, "no world reached its limit");
}
