//! An event whose copies would take long to decode reaches its listeners over several ticks.

use std::collections::BTreeMap;

use greenroom_engine::{Origin, Rules, Storage};

use crate::sim::{NPC, Sim, scripts};

/// The payload is 100 KB, so a tick's steps pay for 41 copies. Half of the listeners are within the radius.
const MAIN: &str = "local large = ('x'):rep(100000)
    return { run = function()
      body.teleport(0, 0)
      for number = 1, 200 do actor.spawn('npc', number, { x = number % 2 * 50, y = 0 }) end
      task.wait(0.5)
      task.spawn(events.queue, 'bell', { 'everyone', large })
      task.spawn(events.queue, 'bell', { 'near', large }, { radius = 10 })
      events.queue('bell', { 'small' })
    end,
    on_trigger = function(_, bytes) return pcall(events.trigger, 'bell', { 'triggered', large:sub(1, bytes) }) end }";
const LISTENER: &str = "return {
      init = function(self, number) self.number = number events.subscribe('bell') end,
      on_bell = function(self, bell) print(self.number, bell[1], world.tick()) end,
    }";

fn start(threads: usize, origin: Origin) -> Sim {
    let scripts = scripts(&[("main.lua", MAIN), (NPC, LISTENER)]);
    Sim::start_with(scripts, Rules::default(), threads, Storage { origin, ..Storage::default() })
}

#[test]
fn each_listener_hears_each_once_and_in_order_and_no_tick_decodes_too_much() {
    let sim = start(2, Origin::New);
    sim.run(40);
    let (mut heard, mut large_per_tick) = (BTreeMap::<usize, Vec<String>>::new(), BTreeMap::<String, usize>::new());
    for line in sim.printed() {
        let [number, which, tick] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        heard.entry(number.parse().unwrap()).or_default().push(which.into());
        *large_per_tick.entry(tick.into()).or_default() += usize::from(which != "small");
    }
    for number in 1..=200 {
        let expected = if number % 2 == 0 { "everyone near small" } else { "everyone small" };
        assert_eq!(heard[&number].join(" "), expected, "listener {number}");
    }
    assert_eq!(large_per_tick.values().max(), Some(&41), "{large_per_tick:?}");
    assert_eq!(sim.report().errors, 0);
}

#[test]
fn a_save_in_the_middle_and_other_threads_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (path, whole, cut) = (folder.path().join("cut.save"), start(1, Origin::New), start(3, Origin::New));
    [&whole, &cut].into_iter().for_each(|sim| sim.run(13));
    let early = whole.printed();
    assert!((1..200).contains(&early.len()) && cut.printed() == early, "{}", early.len());
    cut.save(&path);
    let loaded = start(2, Origin::Save(path));
    [&whole, &loaded].into_iter().for_each(|sim| sim.run(27));
    assert_eq!((loaded.printed(), loaded.report().hash), (whole.printed(), whole.report().hash));
}

#[test]
fn a_trigger_that_would_copy_too_much_is_refused() {
    let sim = start(1, Origin::New);
    sim.run(40);
    sim.printed();
    let trigger = |bytes| sim.eval("main", &format!("return self:on_trigger({bytes})"));
    assert!(trigger(100_000).contains("for 200 listeners is over the 16 MiB that events.trigger may copy"));
    assert!(sim.printed().is_empty());
    trigger(80_000);
    assert_eq!(sim.printed().len(), 200);
}

#[test]
fn a_trigger_is_refused_too_if_its_listeners_subscribe_in_its_own_round() {
    let main = "return {
      run = function()
        for _ = 1, 200 do actor.spawn('npc') end
        task.wait(1)
        print(pcall(events.trigger, 'bell', ('x'):rep(100000)))
        print(events.trigger('bell', 'small'))
      end }";
    let npc = "return { run = function() task.wait(1) events.subscribe('bell') end, on_bell = function() end }";
    let sim = Sim::start_with(scripts(&[("main.lua", main), (NPC, npc)]), Rules::default(), 2, Storage::default());
    sim.run(40);
    let printed = sim.printed();
    assert!(
        printed[0].starts_with("false") && printed[0].contains("for 200 listeners is over the 16 MiB"),
        "{printed:?}"
    );
    assert_eq!(printed[1..], ["true"]);
}

#[test]
fn a_sender_of_many_in_a_row_is_slowed_but_not_terminated() {
    let sim = start(1, Origin::New);
    sim.run(40);
    sim.printed();
    let calls = "events.queue('bell', bell) ".repeat(6);
    sim.eval("main", &format!("local bell = {{ 'again', ('x'):rep(100000) }} task.delay(0, function() {calls} end)"));
    sim.run(60);
    assert_eq!((sim.printed().len(), sim.report().errors), (6 * 200, 0));
}
