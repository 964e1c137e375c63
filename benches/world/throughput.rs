//! How much work a second each workload of benches/worlds/throughput does, between its `start` and its `done`.

use std::fs;

use tempfile::TempDir;

use crate::Result;
use crate::process::{Transcript, copy_world, run};

const RUNS: usize = 3;
const TOWN_SIDE: usize = 512;
const ROOM_SIDE: usize = 16;

pub struct Workload {
    pub name: &'static str,
    unit: &'static str,
    /// For those that take a number of actors.
    actors: usize,
    checksum: u64,
}

pub const WORKLOADS: [Workload; 6] = [
    Workload { name: "ring", unit: "messages", actors: 0, checksum: 3_000_000_000 },
    Workload { name: "rpc", unit: "calls", actors: 0, checksum: 1_251_000_000 },
    Workload { name: "fanout", unit: "deliveries", actors: 0, checksum: 401_000_000 },
    Workload { name: "crowd", unit: "turns", actors: 0, checksum: 10_738_018_649_151 },
    Workload { name: "idle", unit: "actors started and asked", actors: 10_000, checksum: 51_005_000 },
    // It sums nothing.
    Workload { name: "town", unit: "simulated seconds", actors: 100_000, checksum: 0 },
];

/// A Moving AI map of square rooms, with one door at a scattered place in each inner wall.
fn town_map() -> String {
    let door = |x: usize, y: usize| 1 + (x / ROOM_SIDE * 7 + y / ROOM_SIDE * 11) % (ROOM_SIDE - 1);
    let is_open = |x: usize, y: usize| match (x % ROOM_SIDE, y % ROOM_SIDE) {
        (0, along) => x > 0 && along == door(x, y),
        (along, 0) => y > 0 && along == door(y, x),
        _ => true,
    };
    let row = |y| (0..TOWN_SIDE).map(move |x| if is_open(x, y) { '.' } else { '@' }).chain(['\n']);
    let rows: String = (0..TOWN_SIDE).flat_map(row).collect();
    format!("type octile\nheight {TOWN_SIDE}\nwidth {TOWN_SIDE}\nmap\n{rows}")
}

/// Its world, and the settings that choose it.
pub fn prepare(&Workload { name, actors, .. }: &Workload, more: &[&str]) -> Result<(TempDir, Vec<String>)> {
    let world = copy_world("throughput")?;
    let mut settings = vec![format!("settings.workload={name}"), format!("settings.actors={actors}")];
    settings.extend(more.iter().map(|setting| setting.to_string()));
    if name == "town" {
        fs::write(world.path().join("town.map"), town_map())?;
        settings.push("world.map=town.map".into());
    }
    Ok((world, settings))
}

/// The work a second of one run, with further settings.
pub fn rate(workload: &Workload, more: &[&str]) -> Result<f64> {
    let (&Workload { name, checksum, .. }, (world, settings)) = (workload, prepare(workload, more)?);
    let Transcript { times, results } = run(world.path(), &settings)?;
    match (&times[..], &results[..]) {
        (&[start, done], &[count, sum]) if sum == checksum => Ok(count as f64 / (done - start).as_secs_f64()),
        _ => Err(format!("{name} gave {results:?}, and its checksum is {checksum}").into()),
    }
}

pub fn named(name: &str) -> Option<&'static Workload> {
    WORKLOADS.iter().find(|workload| workload.name == name)
}

pub fn median(figures: impl Iterator<Item = Result<f64>>) -> Result<f64> {
    let mut figures = figures.collect::<Result<Vec<_>>>()?;
    figures.sort_by(f64::total_cmp);
    Ok(figures[figures.len() / 2])
}

pub fn measure(workload: &Workload) -> Result {
    let rate = median((0..RUNS).map(|_| rate(workload, &[])))?;
    let (Workload { name, unit, .. }, decimals) = (workload, if rate < 100.0 { 2 } else { 0 });
    println!("throughput {name:6} {rate:>10.decimals$} {unit} a second (median of {RUNS})");
    Ok(())
}
