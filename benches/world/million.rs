//! A million actors, of which 50,000 walk and the rest hibernate, under `serve` with a data folder.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::Result;
use crate::process::{copy_world, greenroom};
use crate::service::{self, cpu_seconds};

const ACTORS: f64 = 1e6;
const WALKERS: u32 = 50_000;
const CHECKPOINT_SECONDS: u64 = 15;
/// Two checkpoints, and then two thirds of the time until the next.
const SPAN: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_millis(500);
const COUNTERS: [&str; 3] =
    ["greenroom_ticks_total", "greenroom_tick_overruns_total", "greenroom_checkpoints_total{result=\"ok\"}"];

pub fn measure() -> Result {
    let (world, scratch) = (copy_world("million")?, tempfile::tempdir()?);
    let save = scratch.path().join("million.save");
    let settings = [
        format!("settings.actors={ACTORS}"),
        format!("settings.walkers={WALKERS}"),
        format!("data.checkpoint_seconds={CHECKPOINT_SECONDS}"),
    ];
    let mut run = greenroom("run", world.path(), &settings);
    if !run.args(["--ticks", "100000", "--save"]).arg(&save).stderr(Stdio::null()).status()?.success() {
        return Err(format!("{run:?} failed").into());
    }
    let serve = || {
        let mut command = greenroom("serve", world.path(), &settings);
        service::start(command.arg("--data").arg(scratch.path().join("data")).arg("--load").arg(&save))
    };

    let service = serve();
    // The first checkpoint of a new folder is written before its first ticks.
    while service.metrics(COUNTERS)[0] < 20.0 {
        std::thread::sleep(POLL);
    }
    let (before, cpu_before, began) = (service.metrics(COUNTERS), cpu_seconds(&service)?, Instant::now());
    let (mut pause, mut resident) = (0f64, 0f64);
    while began.elapsed() < SPAN {
        std::thread::sleep(POLL);
        let now = service.metrics(["greenroom_checkpoint_longest_pause_seconds", "process_resident_memory_bytes"]);
        (pause, resident) = (pause.max(now[0]), resident.max(now[1]));
    }
    let (after, seconds) = (service.metrics(COUNTERS), began.elapsed().as_secs_f64());
    let [ticks, overruns, checkpoints] = std::array::from_fn(|at| after[at] - before[at]);
    let cores = (cpu_seconds(&service)? - cpu_before) / seconds;
    drop(service);

    let began = Instant::now();
    let recovered = serve();
    let recovery = began.elapsed().as_secs_f64();
    if recovered.value("main", "actor.count()").as_f64() != Some(ACTORS) {
        return Err("the recovered world lacks actors".into());
    }
    println!(
        "million    {:.1} ticks a second, {overruns} overran, {cores:.2} cores, {:.0} bytes resident for each actor; \
         longest pause in {checkpoints} checkpoints {:.0} ms; recovery {recovery:.1} s",
        ticks / seconds,
        resident / ACTORS,
        pause * 1e3,
    );
    Ok(())
}
