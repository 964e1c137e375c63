//! `eval` and `revive` reach an actor whatever state it is in.

use crate::sim::{DIRECTOR, NPC, Sim};

const BROKEN: &str = "local Npc = {}
    function Npc:init() self.tries = 0 end
    function Npc:run()
      self.tries = self.tries + 1
      print('opens with ' .. self.key)
    end
    function Npc:on_knock() return 'in' end
    function Npc:stop(reason) print(reason) end
    return Npc";

fn quarantined() -> Sim {
    let sim = Sim::with_npc(BROKEN);
    sim.run_into_quarantine();
    sim
}

fn paused() -> Sim {
    let sim = Sim::with_npc(
        "local Npc = {}
         function Npc:run()
           self.turns = 0
           while not self.enough do self.turns = self.turns + 1 end
           print('done')
         end
         function Npc:on_knock() print('in') end
         return Npc",
    );
    sim.send("npc", "knock").unwrap();
    sim
}

fn held() -> Sim {
    let main = DIRECTOR.replace("return {", "return { on_slow = function() task.wait(2) end,");
    let npc = "local Npc = {}
        function Npc:on_hold() self.state = 'held'; actor.call('main', 'slow'); print('released') end
        function Npc:on_knock() print('in') end
        return Npc";
    let sim = Sim::new(&[("main.lua", &main), (NPC, npc)]);
    sim.send("npc", "hold").unwrap();
    sim.send("npc", "knock").unwrap();
    sim
}

#[test]
fn eval_mends_a_quarantined_actor_and_revive_restarts_it() {
    let sim = quarantined();
    assert_eq!(sim.eval("npc", "self.key = 'brass'; return self.tries"), "5");
    sim.run(200);
    assert_eq!(sim.call("npc", "knock").unwrap_err(), "quarantined");
    assert!(sim.revive("npc"));
    assert_eq!(sim.printed(), ["opens with brass"]);
    assert_eq!(sim.call("npc", "knock").unwrap(), r#""in""#);
    assert!(!sim.revive("npc"));
    assert_eq!(sim.metric("actors_quarantined"), 0);
}

#[test]
fn a_revived_actor_gets_five_more_tries() {
    let sim = quarantined();
    assert!(sim.revive("npc"));
    sim.run_into_quarantine();
    assert_eq!(sim.eval("npc", "self.tries"), "10");
}

#[test]
fn a_task_that_eval_starts_in_a_quarantined_actor_waits_for_the_revival() {
    let sim = quarantined();
    sim.eval("npc", "self.key = 'brass'; task.delay(0.1, print, 'timer')");
    sim.run(10);
    assert_eq!(sim.printed(), [""; 0]);
    sim.revive("npc");
    assert_eq!(sim.printed(), ["opens with brass", "timer"]);
}

#[test]
fn eval_can_stop_a_quarantined_actor() {
    let sim = quarantined();
    assert_eq!(sim.try_eval("npc", "actor.stop()").unwrap_err(), "no_actor");
    assert_eq!(sim.printed(), ["stopped"]);
    assert_eq!((sim.metric("actors_quarantined"), sim.report().actors), (0, 1));
}

#[test]
fn eval_reaches_into_paused_code_ahead_of_the_mail() {
    let sim = paused();
    assert_eq!(sim.eval("npc", "self.turns > 0"), "true");
    assert!(!sim.revive("npc"));
    assert_eq!(sim.printed(), [""; 0]);
    sim.eval("npc", "self.enough = true");
    assert_eq!(sim.printed(), ["done", "in"]);
}

#[test]
fn eval_can_neither_wait_nor_hang_in_a_frozen_or_paused_actor() {
    for sim in [quarantined(), paused()] {
        let refusal = sim.try_eval("npc", "task.wait()").unwrap_err();
        assert!(refusal.contains("cannot wait in an actor that is quarantined or busy"), "{refusal}");
        let refusal = sim.try_eval("npc", "while true do end").unwrap_err();
        assert!(refusal.contains("ran for too long"), "{refusal}");
        assert_eq!(sim.eval("npc", "6 * 7"), "42");
    }
}

#[test]
fn eval_and_revive_pass_a_held_mailbox_and_leave_it_held() {
    let sim = held();
    assert_eq!(sim.eval("npc", "task.wait(0.3); return self.state"), r#""held""#);
    assert!(!sim.revive("npc"));
    assert_eq!(sim.printed(), [""; 0]);
    sim.run(20);
    assert_eq!(sim.printed(), ["released", "in"]);
}

#[test]
fn mistakes_in_eval_are_reported_and_never_lead_to_quarantine() {
    let sim = Sim::with_npc("return { on_knock = function() return 'in' end }");
    for _ in 0..6 {
        for code in ["error('no')", "return return"] {
            let refusal = sim.try_eval("npc", code).unwrap_err();
            assert!(refusal.starts_with("failed: eval:1:"), "{refusal}");
        }
    }
    assert_eq!(sim.call("npc", "knock").unwrap(), r#""in""#);
    assert_eq!(sim.try_eval("nobody", "1").unwrap_err(), "no_actor");
}

#[test]
fn repeat_that_never_reaches_the_world_does_not_deny_what_its_key_has_done() {
    let mut sim = Sim::with_npc("return { on_pay = function() print('paid') end }");
    let without_key = sim.engine.clone();
    sim.engine = without_key.with_key(b"order 1").unwrap();
    sim.call("npc", "pay").unwrap();
    assert_eq!(sim.call_in_vain("npc", "pay").as_deref(), Some("started"));
    sim.engine = without_key;
    assert_eq!(sim.call_in_vain("npc", "pay").as_deref(), Some("not_started"));
    sim.run(3);
    assert_eq!(sim.printed(), ["paid"]);
}
