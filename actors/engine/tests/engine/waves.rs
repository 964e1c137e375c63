//! An event with a very large audience reaches its idle listeners over several ticks.

use std::collections::BTreeMap;

use greenroom_engine::{Hibernation, Origin, Rules, Storage};

use crate::sim::{NPC, Sim, scripts};

const LISTENERS: usize = 10_500;
/// The last three listeners are special: one is never idle, one is due soon, and one is sent a message.
const MAIN: &str = "return { run = function()
    for number = 1, 10500 do last = actor.spawn('npc', 10500 - number) end
    while world.tick() < 1100 do task.wait(0) end
    events.queue('bell', 'first')
    task.wait(0.02)
    events.queue('bell', 'second')
    task.wait(0.02)
    actor.send(last, 'bell', 'message')
end }";
const LISTENER: &str = "local Npc = {}
    function Npc:init(role) self.role = role events.subscribe('bell') end
    function Npc:run()
      while self.role == 2 do task.wait(1) end
      if self.role == 1 then task.wait(11.05 - world.time()) end
    end
    function Npc:on_bell(which) print(self.role, which, world.tick()) end
    return Npc";

fn start(threads: usize, idle_seconds: f64, origin: Origin) -> Sim {
    let storage = Storage { origin, hibernation: Hibernation { idle_seconds }, ..Storage::default() };
    let rules = Rules { tick_rate: 100.0, ..Rules::default() };
    Sim::start_with(scripts(&[("main.lua", MAIN), (NPC, LISTENER)]), rules, threads, storage)
}

#[test]
fn each_listener_hears_each_event_once_and_in_order_and_busy_ones_hear_it_at_once() {
    let sim = start(2, 1.0, Origin::New);
    sim.run(1120);
    let (mut heard, mut per_tick) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<u64, usize>::new());
    for line in sim.printed() {
        let [role, which, tick] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        heard.entry(role.parse::<usize>().unwrap()).or_default().push(format!("{which} {tick}"));
        *per_tick.entry(tick.parse().unwrap()).or_default() += usize::from(which == "first");
    }
    assert_eq!(heard.len(), LISTENERS);
    assert_eq!(heard[&0], ["first 1104", "second 1104", "message 1104"]);
    assert_eq!([&heard[&1], &heard[&2]], [&["first 1101", "second 1103"]; 2]);
    assert_eq!(heard[&3], ["first 1111", "second 1111"]);
    let is_in_order =
        |lines: &Vec<String>| matches!(&lines[..], [a, b] if a.starts_with("first") && b.starts_with("second"));
    assert!(heard.values().skip(1).all(is_in_order));
    assert!(per_tick.values().all(|count| *count <= 1002), "{per_tick:?}");
}

#[test]
fn a_wave_is_the_same_on_any_threads_awake_or_not_and_across_a_save() {
    let folder = tempfile::tempdir().unwrap();
    let (path, whole, cut) =
        (folder.path().join("wave.save"), start(1, f64::INFINITY, Origin::New), start(2, 1.0, Origin::New));
    [&whole, &cut].into_iter().for_each(|sim| sim.run(1106));
    assert_eq!((whole.report(), whole.printed()), (cut.report(), cut.printed()));
    cut.save(&path);
    let loaded = start(3, 1.0, Origin::Save(path));
    [&whole, &loaded].into_iter().for_each(|sim| sim.run(20));
    let rest = loaded.printed();
    assert!(rest.len() > LISTENERS);
    assert_eq!((whole.report(), whole.printed()), (loaded.report(), rest));
}
