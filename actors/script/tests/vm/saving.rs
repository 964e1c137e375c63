//! An actor that is saved and loaded between any two ticks cannot be told from one that is not.

use greenroom_kernel::Random;
use greenroom_script::{Heap, ScriptActor};

use crate::solo::{Solo, program};

const TICKS_MAX: u64 = 3000;

/// Each scenario prints `done` at its end, and checks its own results on the way.
fn goes_on_alike(script: &str, steps_per_tick: u32) {
    let (mut plain, mut saved) =
        (Solo::new(program(script, steps_per_tick)), Solo::new(program(script, steps_per_tick)));
    // Its functions come from another image than its own, as after a reload.
    let mut moved = Solo::new(program(script, steps_per_tick));
    while plain.lines.last().is_none_or(|line| line != "done") {
        assert!(
            plain.tick.0 < TICKS_MAX && !plain.lines.iter().any(|line| line.starts_with("error")),
            "{:#?}",
            plain.lines
        );
        [&mut plain, &mut saved, &mut moved].into_iter().for_each(Solo::step);
        saved.rebuild();
        let running = std::mem::replace(&mut moved.program, program("return {}", steps_per_tick));
        moved.rebuild();
        moved.program = running;
        let (data, heap) = plain.save();
        for other in [&mut saved, &mut moved] {
            assert_eq!(other.lines, plain.lines);
            let (other_data, other_heap) = other.save();
            assert!(other_data == data && other_heap.bytes == heap.bytes, "the saves differ at tick {}", plain.tick);
        }
    }
    assert!(plain.tick.0 > 3, "it never waited");
}

pub const SCENARIOS: [&str; 4] = [
    include_str!("scenarios/frames.lua"),
    include_str!("scenarios/metamethods.lua"),
    include_str!("scenarios/objects.lua"),
    include_str!("scenarios/tasks.lua"),
];

#[test]
fn a_suspended_task_goes_on_from_where_it_waited() {
    SCENARIOS.into_iter().for_each(|script| goes_on_alike(script, 500_000));
}

#[test]
fn paused_code_goes_on_from_where_its_steps_ran_out() {
    SCENARIOS.into_iter().for_each(|script| goes_on_alike(script, 97));
}

#[test]
fn a_damaged_heap_is_refused_or_runs_without_harm() {
    let (mut random, mut refused) = (Random::new(1, 0), 0);
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(10, |rounds| rounds.parse().unwrap());
    for script in SCENARIOS {
        let (mut source, mut victim) = (Solo::new(program(script, 300)), Solo::new(program(script, 300)));
        for _ in 0..40 {
            source.step();
            let (data, heap) = source.save();
            for _ in 0..rounds {
                let mut damaged = Heap { bytes: heap.bytes.clone(), chunks: heap.chunks.clone() };
                let place = random.up_to(heap.bytes.len() as u64 - 1) as usize;
                damaged.bytes[place] =
                    [random.bits() as u8, heap.bytes[place].wrapping_add(1), heap.bytes[place].wrapping_sub(1)]
                        [place % 3];
                match ScriptActor::load(rmp_serde::from_slice(&data).unwrap(), &damaged, &source.program) {
                    Ok(actor) => {
                        (victim.actor, victim.tick) = (actor, source.tick);
                        (0..4).for_each(|_| _ = victim.step_while_alive());
                        victim.save();
                    }
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(refused > 30 * rounds, "only {refused} were refused");
}
