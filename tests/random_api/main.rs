//! Random worlds whose actors call every function that a script can call, with fitting and with odd arguments. Each
//! must print the same and end with the same hash on another number of threads, when its actors hibernate after every
//! turn, and when it is saved and loaded twice.
//!
//! `SEEDS=5000` runs more of them, `SEEDS=17..18` one, and `GREENROOM_BINARY` names another build, such as a release.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use greenroom_kernel::Random;
use greenroom_test_support::{chosen_binary, project};

const TICKS: u64 = 30;
const ALWAYS_HIBERNATE: &str = "hibernation.idle_seconds=0";
/// Enough for every function to have returned at least once.
const SEEDS: Range<u64> = 0..24;

/// Each with the values that a world may have in place of the default.
const TINY_LIMITS: [(&str, &[&str]); 14] = [
    ("limits.actor_memory", &["200 KiB", "300 KiB", "1 MiB"]),
    ("limits.steps_per_tick", &["1000", "5000", "30000"]),
    ("limits.busy_seconds", &["0.2", "0.5"]),
    ("limits.mailbox_messages", &["1", "5"]),
    ("limits.mailbox_bytes", &["500", "10000"]),
    ("limits.messages_per_tick", &["1", "3"]),
    ("limits.message_bytes", &["100", "3000"]),
    ("limits.message_depth", &["2"]),
    ("limits.search_steps_per_tick", &["1", "200"]),
    ("limits.world_memory", &["1 MiB", "3 MiB"]),
    ("limits.queued_events", &["2"]),
    ("limits.blackboard_keys", &["2"]),
    ("limits.metric_names", &["1"]),
    ("world.rounds_per_tick", &["1", "2"]),
];

#[derive(PartialEq)]
struct Run {
    stdout: String,
    status: Option<i32>,
    ticks: u64,
    hash: String,
}

fn run(scratch: &Path, settings: &[String], flags: &[&str]) -> Run {
    let world = project("tests/random_api/world");
    let report = scratch.join("report.json");
    fs::remove_file(&report).unwrap_or_default();
    let mut command = Command::new(chosen_binary());
    command.current_dir(scratch).arg("run").arg(world).arg("--report").arg(&report).args(flags);
    let output = command.args(settings.iter().flat_map(|setting| ["--set", setting])).output().unwrap();
    let Ok(report) = serde_json::from_slice::<serde_json::Value>(&fs::read(report).unwrap_or_default()) else {
        let log = String::from_utf8_lossy(&output.stderr);
        panic!(
            "{settings:?} {flags:?}: {}\n{}",
            output.status,
            log.lines().rev().take(5).collect::<Vec<_>>().join("\n")
        );
    };
    Run {
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        status: output.status.code(),
        ticks: report["ticks"].as_u64().unwrap(),
        hash: report["hash"].to_string(),
    }
}

/// One world in three has the default limits.
fn settings_of(seed: u64, random: &mut Random) -> Vec<String> {
    let mut settings = vec![format!("world.seed={seed}")];
    for (key, values) in TINY_LIMITS {
        if !seed.is_multiple_of(3) && random.up_to(2) == 0 {
            settings.push(format!("{key}={}", values[random.up_to(values.len() as u64 - 1) as usize]));
        }
    }
    settings
}

fn difference(whole: &Run, other: &Run) -> String {
    match whole.stdout.lines().zip(other.stdout.lines()).find(|(ours, theirs)| ours != theirs) {
        Some((ours, theirs)) => format!("printed {theirs:?} for {ours:?}"),
        None => format!("ended with {:?} for {:?}", (other.ticks, &other.hash), (whole.ticks, &whole.hash)),
    }
}

/// Gives what the world printed.
fn check(seed: u64) -> Result<String, String> {
    let (scratch, mut random) = (tempfile::tempdir().unwrap(), Random::new(seed, 0));
    let settings = settings_of(seed, &mut random);
    let run = |flags: &[&str]| run(scratch.path(), &settings, flags);
    let whole = run(&["--ticks", &TICKS.to_string(), "--threads", "1"]);
    let threaded = run(&["--ticks", &TICKS.to_string(), "--threads", &(2 + seed % 3).to_string()]);
    if threaded != whole {
        return Err(format!("{settings:?}: on more threads it {}", difference(&whole, &threaded)));
    }
    let hibernating = run(&["--ticks", &TICKS.to_string(), "--threads", "2", "--set", ALWAYS_HIBERNATE]);
    if hibernating != whole {
        return Err(format!("{settings:?}: hibernating after every turn, it {}", difference(&whole, &hibernating)));
    }
    if whole.ticks < 3 {
        return Ok(whole.stdout);
    }
    let first = 1 + random.up_to(whole.ticks - 3);
    let second = 1 + random.up_to(whole.ticks - first - 2);
    let [a, b, c] = [first, second, TICKS - first - second].map(|ticks| ticks.to_string());
    let start = run(&["--ticks", &a, "--threads", "2", "--save", "a.save"]);
    let middle = run(&["--ticks", &b, "--threads", "1", "--load", "a.save", "--save", "b.save"]);
    let end = run(&["--ticks", &c, "--threads", "2", "--load", "b.save", "--set", ALWAYS_HIBERNATE]);
    let joined = Run { stdout: start.stdout + &middle.stdout + &end.stdout, ..end };
    if joined != whole {
        return Err(format!("{settings:?}: saved after {a} and {b} more ticks, it {}", difference(&whole, &joined)));
    }
    Ok(whole.stdout)
}

fn names<'a>(stdout: &'a str, prefix: &'a str) -> impl Iterator<Item = String> + 'a {
    stdout.lines().filter_map(move |line| Some(line.strip_prefix(prefix)?.split('\t').next()?.to_owned()))
}

/// What the world prints when it is told to list the functions in place of calling them.
fn listing() -> String {
    let folder = project("actors/script/lua/greenroom");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let modules: Vec<_> = files.filter_map(|file| Some(file.strip_suffix(".lua")?.to_owned())).collect();
    let settings = [format!("settings.list={}", modules.join(" "))];
    run(tempfile::tempdir().unwrap().path(), &settings, &["--ticks", "2"]).stdout
}

#[test]
fn the_generator_has_every_function() {
    let listing = listing();
    let (found, known): (BTreeSet<_>, BTreeSet<_>) =
        (names(&listing, "found\t").collect(), names(&listing, "known\t").collect());
    assert!(found.contains("actor.send") && found.contains("Machine:go") && found.contains("load"), "{found:?}");
    assert_eq!(&found - &known, BTreeSet::new(), "tests/random_api/world/lib/signatures.lua lacks these");
    assert_eq!(&known - &found, BTreeSet::new(), "these functions do not exist");
}

#[test]
fn random_calls_give_the_same_world_on_any_threads_and_across_saves() {
    let seeds = env::var("SEEDS").map_or(SEEDS, |seeds| {
        let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut returned, mut faults) = (BTreeSet::new(), Vec::new());
    for seed in seeds.clone() {
        match check(seed) {
            Ok(stdout) => returned.extend(names(&stdout, "returned\t")),
            Err(fault) => faults.push(fault),
        }
    }
    assert!(faults.is_empty(), "{} of {seeds:?} differ:\n{}", faults.len(), faults.join("\n"));
    if seeds.start == 0 && seeds.end >= SEEDS.end {
        let known: BTreeSet<_> = names(&listing(), "known\t").collect();
        // It always raises.
        let never = ["error"].map(String::from).into();
        assert_eq!(&(&known - &returned) - &never, BTreeSet::new(), "no call of these returned");
    }
}
