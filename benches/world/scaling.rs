//! How the speed follows from the number of threads and of actors, and what a quiet world and a lone call cost.

use std::thread::sleep;
use std::time::Duration;

use greenroom_test_support::Service;

use crate::Result;
use crate::process::{Transcript, copy_world, greenroom, run};
use crate::service::{self, cpu_seconds};
use crate::throughput::{self, Workload, median};

const PAIRS: usize = 5;
const QUIET_SPAN: Duration = Duration::from_secs(10);

/// The work a second of one run of benches/worlds/scaling.
fn rate(settings: &[&str]) -> Result<f64> {
    let settings: Vec<_> = settings.iter().map(|setting| setting.to_string()).collect();
    let Transcript { times, results } = run(copy_world("scaling")?.path(), &settings)?;
    match (&times[..], &results[..]) {
        (&[start, done], &[count, wanted]) if count == wanted => Ok(count as f64 / (done - start).as_secs_f64()),
        _ => Err(format!("{settings:?} gave {results:?}").into()),
    }
}

/// How much these series rise from one tick to a later one.
fn rise<const N: usize>(service: &Service, series: [&str; N], ticks: [f64; 2]) -> [f64; N] {
    let at = |tick: f64| {
        while service.metrics(["greenroom_ticks_total"])[0] < tick {
            sleep(Duration::from_millis(100));
        }
        service.metrics(series)
    };
    let (before, after) = (at(ticks[0]), at(ticks[1]));
    std::array::from_fn(|place| after[place] - before[place])
}

/// The fraction of a tick, on one thread, that is spent in work that threads cannot share: all but the shard's
/// rounds and the subsystems' parallel passes.
fn serial_share(workload: &Workload, ticks: [f64; 2]) -> Result<f64> {
    let (world, settings) = throughput::prepare(workload, &["--threads=1"])?;
    let service = service::start(&mut greenroom("serve", world.path(), &settings));
    let series = [
        "greenroom_tick_seconds_sum",
        r#"greenroom_handler_seconds_sum{actor="stage"}"#,
        "greenroom_parallel_pass_seconds_total",
    ];
    let [whole, rounds, passes] = rise(&service, series, ticks);
    Ok(1.0 - (rounds + passes) / whole)
}

pub fn threads() -> Result {
    let gain = |rate: &dyn Fn(&str) -> Result<f64>| {
        median((0..PAIRS).map(|_| Ok(rate("--threads=2")? / rate("--threads=1")?)))
    };
    for (name, ticks) in [("crowd", [20.0, 170.0]), ("town", [200.0, 370.0])] {
        let workload = throughput::named(name).ok_or("no such workload")?;
        let (gain, serial) = (gain(&|threads| throughput::rate(workload, &[threads]))?, serial_share(workload, ticks)?);
        let [at_16, at_64] = [16.0, 64.0].map(|cores| 1.0 / (serial + (1.0 - serial) / cores));
        println!(
            "threads    {name:6} {gain:.2} times as fast on two; {:.1}% is serial, which allows \
             {at_16:.1} times on 16 cores and {at_64:.1} on 64",
            100.0 * serial
        );
    }
    let gain =
        gain(&|threads| rate(&["settings.actors=20000", "settings.busy_every=16", "settings.ticks=1000", threads]))?;
    println!("threads    one busy kind among idle ones: {gain:.2} times as fast on two");
    Ok(())
}

pub fn actors() -> Result {
    let world = copy_world("scaling")?;
    let serve = |actors: u32, busy_every: u32| {
        let settings = [format!("settings.actors={actors}"), format!("settings.busy_every={busy_every}")];
        let service = service::start(&mut greenroom("serve", world.path(), &settings));
        while service.metric("greenroom_script_ready").is_none() {
            sleep(Duration::from_millis(100));
        }
        service
    };
    let resident = |service: &Service| service.metrics(["process_resident_memory_bytes"])[0];
    let empty = resident(&serve(0, 0));
    for actors in [10_000, 100_000] {
        let kilobytes = (resident(&serve(actors, 1)) - empty) / f64::from(actors) / 1e3;
        let settings = [format!("settings.actors={actors}"), format!("settings.ticks={}", 4_000_000 / actors)];
        let nanoseconds = 1e9 / median((0..3).map(|_| rate(&[&settings[0], &settings[1], "settings.busy_every=1"])))?;
        println!(
            "actors     {actors:6} that run in every tick: {kilobytes:.1} KB and {nanoseconds:.0} ns a turn for each"
        );
    }
    let sleepers = serve(100_000, 0);
    let before = cpu_seconds(&sleepers)?;
    sleep(QUIET_SPAN);
    let share = (cpu_seconds(&sleepers)? - before) / QUIET_SPAN.as_secs_f64();
    println!("actors     100000 that sleep: {:.1}% of a core", 100.0 * share);
    Ok(())
}

pub fn lone_call() -> Result {
    // With two threads, `shard_of` puts one of the director's first two children on the director's thread, and one on
    // the other.
    for (place, callee, threads) in
        [("one thread of two", 2, 2), ("two threads of two", 1, 2), ("the only thread", 1, 1)]
    {
        let settings = [format!("settings.callee={callee}"), format!("--threads={threads}")];
        let microseconds =
            1e6 / median((0..PAIRS).map(|_| rate(&[&settings[0], &settings[1], "settings.actors=1000"])))?;
        println!("lone-call  {microseconds:.1} µs between two actors on {place}");
    }
    Ok(())
}
