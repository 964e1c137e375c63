//! Counters are exact, and gauges follow the mailboxes.

use crate::sim::{DIRECTOR, NPC, Sim, rules, scripts};

const LISTENER: &str = "local Npc = {}
    function Npc:init() events.subscribe('note') end
    function Npc:on_note() end
    function Npc:on_hold() actor.call('main', 'slow') end
    function Npc:on_ask_itself() actor.call('npc', 'note') end
    return Npc";

/// An `npc` reads 10 messages a tick, and has room for 100.
fn cramped() -> Sim {
    let main = DIRECTOR.replace("return {", "return { on_slow = function() task.wait(1) end,");
    let mut rules = rules();
    (rules.limits.messages_per_tick, rules.limits.mailbox_messages) = (10, 100);
    Sim::start(scripts(&[("main.lua", &main), (NPC, LISTENER)]), rules, 2)
}

fn of_npc(sim: &Sim, name: &str) -> i64 {
    sim.metric(&format!(r#"{name}{{actor="npc"}}"#))
}

#[test]
fn every_message_is_counted_though_only_some_are_timed() {
    let sim = Sim::with_npc(LISTENER);
    sim.eval("main", "for _ = 1, 9 do actor.spawn('npc') end");
    sim.eval("main", "for i = 1, 5000 do actor.send(2 + i % 10, 'note') end; events.queue('note')");
    sim.call("npc", "note").unwrap();
    sim.run(10);
    assert_eq!(of_npc(&sim, "messages_total"), 5000 + 10 + 1);
    assert_eq!((sim.report().messages, sim.metric("dead_letters_total")), (5011, 0));
    assert!((1..5000).contains(&of_npc(&sim, "handler_seconds_count")));
    // Each wait that is timed counts for those that are not.
    assert!((4000..6000).contains(&of_npc(&sim, "message_wait_seconds_count")));
}

#[test]
fn each_message_of_a_quiet_kind_is_timed() {
    let sim = Sim::with_npc(LISTENER);
    (0..3).for_each(|_| sim.send("npc", "note").unwrap());
    assert_eq!(of_npc(&sim, "message_wait_seconds_count"), 3);
}

#[test]
fn each_dead_letter_is_counted_once_under_its_reason() {
    let sim = cramped();
    sim.eval("main", "actor.send('nobody', 'note'); actor.send(999, 'note'); actor.call(999, 'note')");
    sim.send("nobody", "note").unwrap_err();
    sim.eval("main", "actor.send('npc', 'unheard_of'); actor.call('npc', 'unheard_of')");
    sim.call("npc", "ask_itself").unwrap();
    sim.eval("main", "actor.send('npc', 'hold'); actor.call('npc', 'note', nil, 0.2)");
    sim.eval("main", "for _ = 1, 130 do actor.send('npc', 'note') end; events.queue('note')");
    sim.run(30);
    let reasons = ["no_actor", "no_handler", "deadlock", "timeout", "mailbox_full", "quarantined"];
    let counts = reasons.map(|reason| sim.metric(&format!(r#"dead_letters_total{{reason="{reason}"}}"#)));
    assert_eq!(counts, [4, 2, 1, 1, 31, 0]);
    assert_eq!(of_npc(&sim, "messages_total"), 2 + 100);
}

#[test]
fn failures_restarts_and_refusals_of_a_quarantined_actor_are_counted() {
    let sim = Sim::with_npc("return { run = function() error('no') end }");
    sim.run_into_quarantine();
    sim.eval("main", "for _ = 1, 3 do actor.send('npc', 'note') end");
    assert_eq!([of_npc(&sim, "lua_errors_total"), of_npc(&sim, "restarts_total")], [5, 4]);
    assert_eq!(sim.metric(r#"dead_letters_total{reason="quarantined"}"#), 3);
}

#[test]
fn depth_follows_a_backlog_and_the_peak_remembers_the_deepest_mailbox() {
    let sim = cramped();
    sim.eval("main", "actor.spawn('npc', nil, { name = 'other' })");
    sim.eval("main", "for i = 1, 80 do actor.send(i <= 50 and 'npc' or 'other', 'note') end");
    let mut depths = Vec::new();
    for _ in 0..5 {
        depths.push(of_npc(&sim, "mailbox_depth"));
        sim.run(1);
    }
    assert_eq!(depths, [40 + 20, 30 + 10, 20, 10, 0]);
    assert_eq!(of_npc(&sim, "mailbox_depth_peak"), 50);
}

#[test]
fn an_actor_that_ends_takes_its_share_of_the_gauges_with_it() {
    let sim = cramped();
    sim.eval("main", "for _ = 1, 90 do actor.send('npc', 'note') end");
    let gauges = || ["actors", "mailbox_depth", "lua_memory_bytes"].map(|name| of_npc(&sim, name));
    assert!(gauges().iter().all(|gauge| *gauge > 0));
    sim.try_eval("npc", "actor.stop()").unwrap_err();
    assert_eq!(gauges(), [0; 3]);
    assert_eq!(of_npc(&sim, "messages_total") + sim.metric("dead_letters_total"), 90);
}
