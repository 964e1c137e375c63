//! Measures whole worlds through the greenroom binary.
//!
//! `cargo bench --bench world -- [NAME...]` runs every benchmark, or those that are named. One
//! workload of `throughput` can be named too. `GREENROOM_BINARY` measures another binary than the one just built.
//! A wrong result is an error, and a slow one is not.

mod backend;
mod cluster;
mod crowds;
mod debugger;
mod followers;
mod isolation;
mod journeys;
mod million;
mod overhead;
mod players;
mod process;
mod reload;
mod saving;
mod scaling;
mod service;
mod services;
mod standby;
mod throughput;
mod watchers;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const BENCHMARKS: &[&str] = &[
    "throughput",
    "threads",
    "actors",
    "lone-call",
    "overhead",
    "players",
    "backend",
    "isolation",
    "journeys",
    "followers",
    "crowds",
    "reload",
    "saving",
    "saving-large",
    "million",
    "cluster",
    "services",
    "standby",
    "standby-large",
    "watchers",
    "debugger",
];

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let names =
        if arguments.is_empty() { BENCHMARKS.to_vec() } else { Vec::from_iter(arguments.iter().map(String::as_str)) };
    names.into_iter().try_for_each(|name| match name {
        "throughput" => throughput::WORKLOADS.iter().try_for_each(throughput::measure),
        "threads" => scaling::threads(),
        "actors" => scaling::actors(),
        "lone-call" => scaling::lone_call(),
        "backend" => backend::measure(),
        "cluster" => cluster::measure(),
        "crowds" => crowds::measure(),
        "debugger" => debugger::measure(),
        "followers" => followers::measure(),
        "isolation" => isolation::measure(),
        "journeys" => journeys::measure(),
        "million" => million::measure(),
        "overhead" => overhead::measure(),
        "players" => players::measure(),
        "services" => services::measure(),
        "standby" => standby::measure(10_000),
        "standby-large" => standby::measure(100_000),
        "reload" => reload::measure(),
        "saving" => saving::measure(10_000),
        "watchers" => watchers::measure(),
        "saving-large" => saving::measure(100_000),
        _ => {
            let workloads = throughput::WORKLOADS.map(|workload| workload.name);
            let unknown = || format!("{name} is none of {}", [BENCHMARKS, &workloads].concat().join(", "));
            throughput::measure(throughput::named(name).ok_or_else(unknown)?)
        }
    })
}
