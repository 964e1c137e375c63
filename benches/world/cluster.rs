//! Two worlds and a nats-server on loopback, each world with a data folder: messages, migrations, and a call's time.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;

use crate::Result;
use crate::process::{Running, copy_world, greenroom};
use crate::service::Service;

/// With its address.
fn start_nats(folder: &Path) -> Result<(Running, String)> {
    let debians = Some("/usr/sbin/nats-server").filter(|path| Path::new(path).exists());
    let mut command = Command::new(debians.unwrap_or("nats-server"));
    command.args(["-js", "-a", "127.0.0.1", "-p", "-1", "-sd"]).arg(folder).stderr(Stdio::piped());
    let mut process = Running(command.spawn().map_err(|cause| format!("cannot start nats-server: {cause}"))?);
    let mut log = BufReader::new(process.0.stderr.take().ok_or("no log")?).lines().map_while(io::Result::ok);
    let address = log.find_map(|line| Some(line.split_once("client connections on ")?.1.to_string()));
    std::thread::spawn(move || log.for_each(drop));
    Ok((process, address.ok_or("nats-server did not start")?))
}

/// Gives how many were done in a second.
fn rate(west: &Service, workload: &str, lanes: u32, each: u32) -> Result<f64> {
    let (path, began) = (format!("/v1/actors/main/call/{workload}?timeout=60"), Instant::now());
    let done = west.post(&path, &json!({ "lanes": lanes, "each": each }))?["reply"].take();
    if done != lanes * each {
        return Err(format!("{done} {workload} of {} were done", lanes * each).into());
    }
    Ok(f64::from(lanes * each) / began.elapsed().as_secs_f64())
}

pub fn measure() -> Result {
    for tick_rate in [20, 100] {
        let (world, scratch) = (copy_world("cluster")?, tempfile::tempdir()?);
        let (_nats, address) = start_nats(&scratch.path().join("nats"))?;
        let start = |name: &str| {
            let settings = [
                format!("world.name={name}"),
                format!("world.tick_rate={tick_rate}"),
                format!("cluster.url={address}"),
            ];
            let mut command = greenroom("serve", world.path(), &settings);
            Service::start(command.args(["--threads", "1", "--data"]).arg(scratch.path().join(name)))
        };
        let (_east, west) = (start("east")?, start("west")?);
        // The first call also waits for the two to meet.
        rate(&west, "calls", 1, 1)?;
        let call_ms = 1e3 / rate(&west, "calls", 1, 50)?;
        let (messages, migrations) = (rate(&west, "messages", 40, 10_000)?, rate(&west, "migrations", 2000, 6)?);
        println!(
            "cluster    {tick_rate} ticks/s   {messages:.0} messages/s one way, {migrations:.0} migrations/s, \
             a call {call_ms:.1} ms"
        );
    }
    Ok(())
}
