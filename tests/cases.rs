//! Runs the worlds in tests/cases through the binary, on 1, 2 and 4 threads, which must agree on output and hash.
//! So must a run that is cut short, saved, and loaded on another number of threads, and a run in which actors
//! hibernate after every turn.
//!
//! A case is a description, then sections headed `-- NAME --`. A section is a file of the world, or `stdout` (exact),
//! `stderr` (each line must appear in the log) or `status`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use greenroom_test_support::{greenroom, project, write_file};

const ALWAYS_HIBERNATE: &str = "hibernation.idle_seconds=0";

#[derive(Debug, PartialEq)]
struct Run {
    stdout: String,
    status: Option<i32>,
    hash: Option<String>,
    ticks: u64,
}

fn sections(case: &str) -> BTreeMap<&str, String> {
    let (mut sections, mut current) = (BTreeMap::new(), None);
    for line in case.lines() {
        match line.strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --")).filter(|name| !name.contains(' ')) {
            Some(name) => current = Some(sections.entry(name).or_insert_with(String::new)),
            None => current.iter_mut().for_each(|text| text.extend([line, "\n"])),
        }
    }
    sections
}

/// Gives the log too.
fn run(world: &Path, flags: &[&str]) -> (Run, String) {
    let report = world.with_file_name("report.json");
    fs::remove_file(&report).unwrap_or_default();
    let mut command = greenroom(&[]);
    let output = command.arg("run").arg(world).arg("--report").arg(&report).args(flags).output().unwrap();
    let report = fs::read(report).ok().map(|text| serde_json::from_slice::<serde_json::Value>(&text).unwrap());
    let run = Run {
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        status: output.status.code(),
        ticks: report.as_ref().and_then(|report| report["ticks"].as_u64()).unwrap_or(0),
        hash: report.map(|report| report["hash"].to_string()),
    };
    (run, String::from_utf8_lossy(&output.stderr).into())
}

fn check(case: &Path) -> Result<(), String> {
    let text = fs::read_to_string(case).unwrap();
    let mut files = sections(&text);
    let (stdout, stderr) = (files.remove("stdout"), files.remove("stderr").unwrap_or_default());
    let status = files.remove("status").map_or(0, |status| status.trim().parse().unwrap());
    let scratch = tempfile::tempdir().unwrap();
    let world = scratch.path().join("a world");
    for (name, text) in files {
        write_file(&world.join(name), text);
    }

    let (first, log) = run(&world, &["--ticks", "5000", "--threads", "1"]);
    let printed_right = stdout.map_or(!first.stdout.is_empty(), |wanted| wanted == first.stdout);
    if first.status != Some(status) || !printed_right || stderr.lines().any(|line| !log.contains(line)) {
        return Err(format!("status {:?}\n--- output\n{}--- log\n{log}", first.status, first.stdout));
    }
    for threads in ["2", "4"] {
        let (other, _) = run(&world, &["--ticks", "5000", "--threads", threads]);
        if other != first {
            return Err(format!("on {threads} threads: {other:?}\non one: {first:?}"));
        }
    }
    let (hibernating, _) = run(&world, &["--ticks", "5000", "--threads", "2", "--set", ALWAYS_HIBERNATE]);
    if hibernating != first {
        return Err(format!("hibernating after every turn: {hibernating:?}\nawake: {first:?}"));
    }
    check_resume(&world, &first)
}

fn check_resume(world: &Path, whole: &Run) -> Result<(), String> {
    let (ticks, save) = (whole.ticks, world.with_file_name("cut.save"));
    let save = save.to_str().unwrap();
    let cuts = BTreeSet::from([1, 2, 3, ticks / 3, ticks / 2, ticks.saturating_sub(1)]);
    for cut in cuts.into_iter().filter(|cut| (1..ticks).contains(cut)) {
        let (before, _) = run(world, &["--ticks", &cut.to_string(), "--save", save, "--threads", "2"]);
        let (after, log) = run(world, &["--ticks", &(5000 - cut).to_string(), "--load", save, "--threads", "1"]);
        let joined = Run { stdout: before.stdout + &after.stdout, ..after };
        if joined != *whole {
            return Err(format!("saved and loaded at tick {cut}: {joined:?}\nin one go: {whole:?}\n--- log\n{log}"));
        }
    }
    Ok(())
}

fn check_all(folder: &str) {
    let folder = project("tests/cases").join(folder);
    let cases: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    let fault = |case: &Path| check(case).err().map(|fault| format!("=== {}: {fault}", case.display()));
    let faults: Vec<_> = cases.iter().filter_map(|case| fault(case.as_path())).collect();
    assert!(!cases.is_empty() && faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn actors_tasks_and_events_keep_their_promises() {
    check_all("core");
}

#[test]
fn a_script_can_harm_only_itself() {
    check_all("limits");
}

#[test]
fn bodies_live_on_the_map() {
    check_all("world");
}

#[test]
fn creatures_chase_flee_and_patrol() {
    check_all("creatures");
}

#[test]
fn library_keeps_its_promises() {
    check_all("library");
}

#[test]
fn actors_see_queue_and_receive() {
    check_all("senses");
}

#[test]
fn maps_give_their_walls_tiles_and_objects() {
    check_all("levels");
}
