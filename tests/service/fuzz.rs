//! The golden save and journal, mutated and given valid checksums. `FUZZ_SEEDS=FROM..TO` tries other mutations.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Stdio;

use greenroom_storage::{FORMAT_VERSION, read_save, write_save};
use greenroom_test_support::{Process, World, copy_folder, greenroom, project, under_ulimit};

use crate::history::{Dice, forge};

/// 2 GiB of memory and 20 s of processor time.
const LIMITS: [&str; 2] = ["-d 2097152", "-t 20"];

fn golden(inside: &str) -> PathBuf {
    project(&format!("tests/golden/v{FORMAT_VERSION}/{inside}"))
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("FUZZ_SEEDS") else { return usual };
    let (from, to) = range.split_once("..").unwrap();
    from.parse().unwrap()..to.parse().unwrap()
}

fn mutate(bytes: &mut Vec<u8>, dice: &mut Dice) {
    for _ in 0..=dice.below(3) {
        if bytes.is_empty() {
            return;
        }
        let (at, other) = (dice.below(bytes.len()), dice.below(bytes.len()));
        match dice.below(12) {
            0..=2 => bytes[at] ^= 1 << dice.below(8),
            3..=4 => bytes[at] = bytes[at].wrapping_add([1, 255][dice.below(2)]),
            5..=6 => bytes[at] = dice.below(256) as u8,
            7 => bytes[at] = bytes[other],
            8 => bytes[at..].iter_mut().take(9).for_each(|byte| *byte = 0xff),
            // In MessagePack, the largest integer, and the head of the longest array.
            9 => drop(bytes.splice(at..=at, [0xcf].into_iter().chain([0xff; 8]))),
            10 => drop(bytes.splice(at..=at, [0xdd, 0xff, 0xff, 0xff, 0xff])),
            _ => bytes.truncate(at),
        }
    }
}

/// Gives the statuses that were seen. Any that is not `allowed` fails the test.
fn try_all(seeds: Range<u64>, allowed: &[i32], prepare: impl Fn(&World, &mut Dice) -> &'static str) -> BTreeSet<i32> {
    let (mut statuses, mut crashes) = (BTreeSet::new(), Vec::new());
    for seed in seeds {
        let world = World::new(&[]);
        let arguments = prepare(&world, &mut Dice(seed));
        let mut command = under_ulimit(&LIMITS, greenroom(&[]).args(arguments.split(' ')));
        let outcome = Process::start(command.current_dir(world.beside("")).stdout(Stdio::null())).finish();
        match outcome.status.filter(|status| allowed.contains(status)) {
            Some(status) => drop(statuses.insert(status)),
            None => crashes.push(format!("seed {seed}, `{arguments}`: {:?}\n{}", outcome.status, outcome.stderr)),
        }
    }
    assert!(crashes.is_empty(), "{}", crashes.join("\n"));
    statuses
}

#[test]
fn mutated_save_runs_or_is_refused() {
    let original = read_save(&golden("world.save")).unwrap().sections;
    let statuses = try_all(seeds(0..150), &[0, 2], |world, dice| {
        let mut sections = original.clone();
        // Half go to the actors, which are most of a save.
        let index = dice.below(2 * sections.len()).min(sections.len() - 1);
        mutate(&mut sections[index], dice);
        write_save(&world.beside("mutant"), &sections).unwrap();
        copy_folder(&golden("world"), &world.beside("world"));
        match dice.below(5) {
            0 => "inspect mutant",
            _ => "run world --load mutant --ticks 30 --threads 2 --save again",
        }
    });
    assert_eq!(statuses, BTreeSet::from([0, 2]));
}

#[test]
fn mutated_journal_replays_or_diverges_or_is_refused() {
    let statuses = try_all(seeds(0..60), &[0, 1, 2], |world, dice| {
        forge(&golden("data"), &world.beside("data"), |records| mutate(&mut records[dice.below(records.len())], dice));
        "replay data --threads 2"
    });
    assert!(statuses.contains(&1) && statuses.contains(&2), "{statuses:?}");
}
