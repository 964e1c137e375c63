//! Looks for leaks: serves the village with a data folder, under a light load of spawns, reloads and clients.
//!
//! `cargo bench --bench soak -- [MINUTES]` runs for 20 minutes by default. `GREENROOM_BINARY` soaks another binary than
//! the one just built. A descriptor that stays open is an error, and so is memory that rises in a full-length run.

mod guest;
mod samples;

use std::collections::VecDeque;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use greenroom_test_support::{PATIENCE, Service, chosen_binary, copy_folder, project};
use serde_json::{Value as Json, json};

use self::guest::{Guest, create, greet};
use self::samples::{Sample, median, trend};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const VISITOR: &str = include_str!("visitor.lua");
const MINUTES: u64 = 20;
/// In each turn one guest comes and one goes.
const TURN: Duration = Duration::from_millis(500);
const TURNS_PER_MINUTE: u64 = 120;
const GUESTS: usize = 8;
/// From the run's second quarter to its last. The first is the warm-up.
const MEMORY_RISE_MAX: f64 = 0.1;

fn main() -> Result {
    let minutes = match std::env::args().skip(1).find(|argument| argument != "--bench") {
        None => MINUTES,
        Some(text) => text
            .parse()
            .ok()
            .filter(|minutes| (1..=10_000).contains(minutes))
            .ok_or_else(|| format!("{text} is not a whole number of minutes from 1 to 10000"))?,
    };
    let scratch = tempfile::tempdir()?;
    let world = scratch.path().join("world");
    copy_folder(&project("scripts"), &world);
    write_visitor(&world, 0)?;
    let mut command = Command::new(chosen_binary());
    command.arg("serve").arg(&world).arg("--set=data.checkpoint_seconds=15").stdin(Stdio::null());
    command.args(["--listen", "127.0.0.1:0", "--data"]).arg(scratch.path().join("data"));
    let service = Service::start(command.stdout(Stdio::null()).stderr(Stdio::piped()));

    let before = Sample::take(&service, 0.0)?;
    let samples = soak(&service, &world, minutes)?;
    let leaked = leaked_descriptors(&service, &before)?;
    let rise = report(&samples);
    println!("descriptors with no client: {} before, and {leaked} more after", before.descriptors);
    service.stop();
    if leaked > 0.0 || (minutes >= MINUTES && rise > MEMORY_RISE_MAX) {
        return Err("the service leaks".into());
    }
    Ok(())
}

fn write_visitor(world: &Path, version: u64) -> Result {
    Ok(fs::write(
        world.join("behaviours/visitor.lua"),
        VISITOR.replace("version = 0", &format!("version = {version}")),
    )?)
}

fn soak(service: &Service, world: &Path, minutes: u64) -> Result<Vec<Sample>> {
    let start = service.eval("main", "return world.position('player')").ok()["results"].take();
    let (x, y) = start[0].as_f64().zip(start[1].as_f64()).ok_or("the village has no player")?;
    let (mut guests, mut samples, mut _admin) = (VecDeque::new(), Vec::new(), None);
    let (began, turns) = (Instant::now(), minutes * TURNS_PER_MINUTE);
    println!("minute  resident MiB  descriptors");
    for turn in 1..=turns {
        guests.push_back(Guest::arrive(service, x, y)?);
        if guests.len() > GUESTS {
            guests.pop_front().map(|guest| guest.leave(service, turn)).transpose()?;
        }
        if turn % 10 == 0 {
            write_visitor(world, turn)?;
            service.post("/v1/reload", "").ok();
            _admin = Some(greet(service, &Json::Null)?);
        }
        if turn % 60 == 0 {
            create(service, "/v1/saves", json!({ "name": "soak" }))?;
        }
        thread::sleep((TURN * turn as u32).saturating_sub(began.elapsed()));
        if turn % 10 == 5 {
            samples.push(Sample::take(service, began.elapsed().as_secs_f64() / 60.0)?);
        }
        if let Some(last) = samples.last().filter(|_| turn % TURNS_PER_MINUTE == 0) {
            println!("{:6}  {:12.1}  {:11}", turn / TURNS_PER_MINUTE, last.resident_mebibytes, last.descriptors);
        }
    }
    guests.into_iter().try_for_each(|guest| guest.leave(service, 0))?;
    println!("{turns} players came and went, through {} reloads", turns / 10);
    Ok(samples)
}

/// The service closes its ends a moment after the clients have gone.
fn leaked_descriptors(service: &Service, before: &Sample) -> Result<f64> {
    let began = Instant::now();
    loop {
        let leaked = Sample::take(service, 0.0)?.descriptors - before.descriptors;
        if leaked <= 0.0 || began.elapsed() > PATIENCE {
            return Ok(leaked);
        }
        thread::sleep(TURN);
    }
}

/// Returns the fraction by which memory rose.
fn report(samples: &[Sample]) -> f64 {
    let quarter = samples.len() / 4;
    let (warm, last) = (&samples[quarter..], &samples[samples.len() - 1]);
    println!("load: {:.1}% of a core", last.cpu_seconds / (last.minutes * 60.0) * 100.0);
    let describe = |name: &str, value: fn(&Sample) -> f64| {
        let quarters: Vec<_> = samples.chunks(quarter).map(|samples| median(samples, value)).collect();
        println!("{name}: medians by quarter {quarters:.1?}; after the first, {:+.3} a minute", trend(warm, value));
        quarters[3] / quarters[1] - 1.0
    };
    describe("descriptors", |sample| sample.descriptors);
    describe("resident MiB", |sample| sample.resident_mebibytes)
}
