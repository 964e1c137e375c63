//! The scripter's commands, through the real binary.

mod check;
mod console;
mod coverage;
mod lints;
mod mods;
mod new;
mod packs;
mod pages;
mod reference;
mod specs;
mod types;

use greenroom_test_support::{Outcome, Process, World};

fn on(world: &World, verb: &str, flags: &[&str]) -> Outcome {
    Process::start(&mut world.command(verb, flags)).finish()
}

/// It ended with that status, and its standard output has all of `parts`, in their order.
#[track_caller]
fn assert_says(outcome: &Outcome, status: i32, parts: &[&str]) {
    assert_eq!(outcome.status, Some(status), "{}{}", outcome.stdout, outcome.stderr);
    let mut rest = outcome.stdout.as_str();
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is not next in:\n{}", outcome.stdout)).1;
    }
}
