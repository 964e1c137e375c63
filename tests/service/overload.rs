//! A world whose heavy actors want far more time than any machine has.

use greenroom_test_support::{World, poll};

const FULL_BUDGET: f64 = 500_000.0;
/// `job` needs three ticks at the full budget, and code is ended after five. It gives up after 30 ticks, since at a
/// slow machine's budget it would need a thousand.
const MAIN: &str = r#"
return {
  init = function() hogs = {} for n = 1, 1000 do hogs[n] = actor.spawn("hog") end end,
  on_job = function()
    local began = world.tick()
    for _ = 1, 1400 do
      for _ = 1, 1000 do end
      if world.tick() >= began + 30 then break end
    end
    job_ticks = world.tick() - began
  end,
}"#;
const HOG: &str = "return { tick = function() for _ = 1, 400000 do end end }";

/// In the first world, no two late ticks follow each other. In the second, the hogs run hardly any Lua code.
#[test]
fn load_that_comes_in_bursts_or_as_large_mail_is_noticed() {
    let on_a_timer = "return { run = function() while true do for _ = 1, 200000 do end task.wait(0.25) end end }";
    let listener = "return { init = function() events.subscribe('prices') end, on_prices = function() end }";
    let crier = "local prices = {} for n = 1, 2000 do prices['item' .. n] = n end
        return { run = function() while true do events.queue('prices', prices) task.wait() end end }";
    let criers = "for _ = 1, 12 do actor.spawn('crier') end";
    for (hog, code) in [(on_a_timer, "return"), (listener, criers)] {
        let world = World::new(&[("main.lua", MAIN), ("behaviours/hog.lua", hog), ("behaviours/crier.lua", crier)]);
        let service = world.serve(&[]);
        service.eval("main", code).ok();
        poll(|| service.metric(r#"greenroom_slowed_turns_total{actor="hog"}"#).filter(|turns| *turns > 0.0));
    }
}

#[test]
fn the_heavy_are_slowed_and_named_but_not_ended_and_a_recovery_agrees() {
    let world = World::new(&[("main.lua", MAIN), ("behaviours/hog.lua", HOG)]);
    let flags = ["--data", "data", "--set", "limits.busy_seconds=0.25"];
    let service = world.serve(&flags);
    poll(|| service.metric("greenroom_step_budget").filter(|steps| *steps < FULL_BUDGET / 5.0));
    poll(|| service.metric(r#"greenroom_slowed_turns_total{actor="hog"}"#).filter(|turns| *turns > 0.0));
    service.process.stderr.wait_for("the heaviest are hog (100%)");

    service.eval("main", "actor.send('main', 'job')").ok();
    let job_ticks = poll(|| service.value("main", "job_ticks").as_u64());
    assert!(job_ticks > 5, "{job_ticks}");
    for kind in ["main", "hog"] {
        assert_eq!(service.metric(&format!(r#"greenroom_lua_errors_total{{actor="{kind}"}}"#)), Some(0.0));
    }

    drop(service);
    let service = world.serve(&flags);
    assert_eq!(service.value("main", "job_ticks"), job_ticks);
    service.eval("main", "for _, hog in ipairs(hogs) do actor.stop(hog) end").ok();
    poll(|| service.metric("greenroom_step_budget").filter(|steps| *steps == FULL_BUDGET));
}
