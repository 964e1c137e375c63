//! A leader and a follower with three NATS servers, against one process with a data folder: a call's latency, the tick
//! rate, and how long a takeover and a handover take.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use greenroom_kernel::Random;
use greenroom_test_support::{Nats, Service};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::Result;
use crate::process::{copy_world, greenroom};
use crate::service;

const CALLS: usize = 300;
const TICKING: Duration = Duration::from_secs(10);
const TAKEOVERS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(300);

struct Site {
    world: TempDir,
    scratch: TempDir,
    save: PathBuf,
    folders: u32,
}

impl Site {
    /// Every process starts from one save, which has all the NPCs.
    fn new(actors: usize) -> Result<Self> {
        let (world, scratch) = (copy_world("standby")?, tempfile::tempdir()?);
        let site = Self { save: scratch.path().join("world.save"), world, scratch, folders: 0 };
        std::fs::write(site.world.path().join("world.toml"), format!("[settings]\nactors = {actors}\n"))?;
        let mut run = greenroom("run", site.world.path(), &[]);
        let status = run.args(["--ticks", "250", "--save"]).arg(&site.save).stdout(Stdio::null()).status()?;
        if status.success() { Ok(site) } else { Err(format!("{run:?} failed").into()) }
    }

    /// With an empty folder, and with one thread, since the leader and its follower share this machine.
    fn command(&mut self, settings: &[String]) -> Command {
        self.folders += 1;
        let mut command = greenroom("serve", self.world.path(), settings);
        command.args(["--threads", "1", "--data"]).arg(self.scratch.path().join(self.folders.to_string()));
        command
    }

    fn first(&mut self, settings: &[String]) -> Result<Service> {
        let service = service::start(self.command(settings).arg("--load").arg(&self.save));
        time_until(|| service.get("/readyz").status == 200).map(|_| service)
    }

    fn follower(&mut self, settings: &[String]) -> Result<Service> {
        let service = service::start(&mut self.command(settings));
        time_until(|| service.has_role("follower"))?;
        sleep(Duration::from_secs(1));
        time_until(|| service.metric("greenroom_standby_lag_ticks") == Some(0.0)).map(|_| service)
    }
}

fn time_until(mut is_done: impl FnMut() -> bool) -> Result<f64> {
    let began = Instant::now();
    while !is_done() {
        if began.elapsed() > PATIENCE {
            return Err("the service has stopped making progress".into());
        }
        sleep(Duration::from_millis(5));
    }
    Ok(began.elapsed().as_secs_f64())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A call's median latency in milliseconds, and the ticks per second meanwhile. The calls come at random moments of a
/// tick, since a caller that never pauses would always wait one whole tick, whatever the journal costs.
fn latency_and_tick_rate(service: &Service) -> Result<(f64, f64)> {
    let period = Duration::from_secs_f64(service.metrics(["greenroom_tick_period_seconds"])[0]);
    let (began, first_tick, mut random) = (Instant::now(), service.tick(), Random::new(1, 0));
    let mut latencies = Vec::new();
    while latencies.len() < CALLS || began.elapsed() < TICKING {
        sleep(period.mul_f64(random.up_to(1000) as f64 / 1000.0));
        let called = Instant::now();
        if service.ask("main", "pay") != latencies.len() + 1 {
            return Err("a payment was lost or doubled".into());
        }
        latencies.push(called.elapsed().as_secs_f64() * 1e3);
    }
    Ok((median(latencies), (service.tick() - first_tick) as f64 / began.elapsed().as_secs_f64()))
}

pub fn measure(actors: usize) -> Result {
    let mut site = Site::new(actors)?;
    let (alone_ms, alone_rate) = latency_and_tick_rate(&site.first(&[])?)?;

    let servers = Nats::cluster();
    let urls: Vec<_> = servers.iter().map(|server| server.address.as_str()).collect();
    let settings = ["cluster.standby=true".to_owned(), format!("cluster.url={}", urls.join(","))];
    let (mut leader, mut follower) = (site.first(&settings)?, site.follower(&settings)?);
    let (pair_ms, pair_rate) = latency_and_tick_rate(&leader)?;
    let [seconds, writes] =
        leader.metrics(["greenroom_standby_write_seconds_sum", "greenroom_standby_write_seconds_count"]);
    println!(
        "standby    {actors} actors   a call {pair_ms:.1} ms against {alone_ms:.1} ms alone ({:.2} times), \
         {pair_rate:.1} ticks/s against {alone_rate:.1} ({:.2} times), a replicated write {:.1} ms",
        pair_ms / alone_ms,
        pair_rate / alone_rate,
        seconds / writes * 1e3
    );

    for (what, signal) in [("takeover after SIGKILL", Signal::KILL), ("handover after SIGTERM", Signal::TERM)] {
        let mut times = Vec::new();
        for _ in 0..TAKEOVERS {
            let paid = leader.ask("main", "pay").as_u64();
            leader.process.signal(signal);
            let mut answer = None;
            times.push(time_until(|| {
                answer = follower.post("/v1/actors/main/call/pay?timeout=60", "").json()["reply"].as_u64();
                answer.is_some()
            })?);
            if answer != paid.map(|paid| paid + 1) {
                return Err("a payment was lost or doubled in a takeover".into());
            }
            leader = follower;
            follower = site.follower(&settings)?;
        }
        let slowest = times.iter().copied().fold(0.0, f64::max);
        println!("standby    {actors} actors   {what} {:.2} s, at most {slowest:.2} s", median(times));
    }
    Ok(())
}
