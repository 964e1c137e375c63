//! An actor that starts from its kind's blueprint is the actor that running the file gives.

use std::sync::Arc;

use greenroom_kernel::ActorId;
use greenroom_script::{Program, steps_run};

use crate::solo::{Solo, program};

/// Leaves every kind of object in the heap, and then uses each.
const RICH: &str = r#"
    local module, vec = require("module"), require("greenroom.vec")
    local count, kept, weak = 0, { 1, 2.5, "three", gone = {}, [("long "):rep(20)] = true }, {}
    setmetatable(weak, { __mode = "k" })
    weak[kept], weak[{}], kept.gone = "kept", "dropped", nil
    for n = 1, 300 do kept["key " .. n] = { n } end
    local words = ("a few words"):gmatch("%a+")
    local counter = coroutine.wrap(function()
      local own = 0
      local guard <close> = setmetatable({}, { __close = function() end })
      kept.peek = function() return own end
      while true do own = own + 1 pcall(coroutine.yield, own) end
    end)
    counter()
    local failed = coroutine.create(function() local held = {} error(held) end)
    coroutine.resume(failed)
    string.shout = string.upper
    Global = tostring(kept)
    return { run = function()
      while true do
        count = count + 1
        collectgarbage()
        local entries = 0
        for _ in pairs(weak) do entries = entries + 1 end
        print(count, counter(), kept.peek(), words(), entries, Global, ("x"):shout(), next(kept, 3), vec.new(3, 4))
        print(coroutine.status(failed), module.uses, collectgarbage("count"), math.random(1000))
        module.nap()
      end
    end }"#;

/// The steps that its first turn ran, and its saves and lines over a few ticks.
fn life(program: &Arc<Program>, id: u64, may_be_copied: bool) -> (i64, Vec<[Vec<u8>; 2]>, Vec<String>) {
    let mut solo = Solo::with_id(program.clone(), ActorId(id));
    solo.may_be_copied = may_be_copied;
    let (mut steps, mut saves) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        let before = steps_run();
        solo.step();
        steps.push(steps_run() - before);
        let (data, heap) = solo.save();
        saves.push([data, heap.bytes]);
    }
    (steps[0], saves, solo.lines)
}

/// Whether a second actor of this file is a copy. Either way, it must be what running the file gives.
#[track_caller]
fn is_copied(file: &str, steps_per_tick: u32) -> bool {
    let program = program(file, steps_per_tick);
    life(&program, 2, true);
    let (steps, saves, lines) = life(&program, 3, false);
    assert!(!lines.iter().any(|line| line.starts_with("error")), "{lines:?}");
    let (its_steps, its_saves, its_lines) = life(&program, 3, true);
    assert_eq!(its_lines, lines);
    assert!(its_saves == saves, "the saves differ");
    its_steps < steps
}

#[test]
fn copy_has_the_same_life_as_an_actor_whose_file_has_run() {
    assert!(is_copied(RICH, 1_000_000));
    assert!(is_copied("return {}", 1_000_000));
}

#[test]
fn file_that_looks_or_acts_outside_its_heap_runs_for_each_actor() {
    for outside in [
        "math.random(1000000)",
        "actor.id()",
        "os.time()",
        "os.clock()",
        "world.tick()",
        "print('hello')",
        "io.write('hello\\n')",
        "events.subscribe('alarm')",
        "task.spawn(function() end)",
        "pcall(actor.send, 'nobody', 'hello')",
    ] {
        let file = format!("local value = {outside} return {{ run = function() print(type(value)) end }}");
        assert!(!is_copied(&file, 1_000_000), "{outside}");
    }
    let through_a_metamethod = "return setmetatable({}, { __index = function() math.random() end })";
    assert!(!is_copied(through_a_metamethod, 1_000_000));
}

#[test]
fn file_that_pauses_or_compiles_code_runs_for_each_actor() {
    assert!(!is_copied("for _ = 1, 3000 do end return {}", 2000));
    assert!(!is_copied("return { run = load('print(1)') }", 1_000_000));
}

#[test]
fn actor_that_has_only_handlers_sleeps_without_its_files_garbage() {
    let file = "do local rows = {} for n = 1, 6000 do rows[n] = { n } end end return { on_ping = function() end }";
    let program = program(file, 1_000_000);
    for id in [2, 3] {
        let mut solo = Solo::with_id(program.clone(), ActorId(id));
        solo.may_be_copied = true;
        solo.step();
        assert!(solo.actor.heap_bytes() < 16 << 10, "{}", solo.actor.heap_bytes());
    }
}
