//! Running out of memory at any allocation harms the code that asked for it, and nothing else.

use greenroom_lua::faults;

use crate::solo::{Solo, program};

#[test]
fn each_allocation_of_a_busy_handler_may_fail() {
    let mut failures = 0;
    for count in 0.. {
        let mut solo = Solo::new(program(include_str!("scenarios/busy.lua"), 500_000));
        solo.step();
        solo.send("work");
        faults::fail_after(count);
        (0..4).for_each(|_| solo.step());
        let has_struck = faults::has_struck();
        let errors: Vec<_> = solo.lines.drain(..).filter(|line| line.starts_with("error")).collect();
        assert!(errors.iter().all(|error| error.contains("not enough memory")), "allocation {count}: {errors:?}");
        failures += usize::from(!errors.is_empty());

        solo.rebuild();
        solo.send("work");
        (0..4).for_each(|_| solo.step());
        assert_eq!(solo.lines, ["99 gold, 1275, ALE;BREAD;ROPE, 42"], "after allocation {count} failed");
        if !has_struck {
            break;
        }
    }
    assert!(failures > 100, "only {failures} allocations failed");
}
