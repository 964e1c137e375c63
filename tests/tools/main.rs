//! The scripter's commands, through the real binary.

#[allow(dead_code)]
#[path = "../service/client.rs"]
mod client;
#[allow(dead_code)]
#[path = "../service/process.rs"]
mod process;
#[allow(dead_code)]
#[path = "../service/world.rs"]
mod world;

mod check;
mod console;
mod mods;
mod new;
mod packs;
mod pages;
mod specs;

use std::path::{Path, PathBuf};

use process::{Outcome, Process};
use world::World;

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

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
