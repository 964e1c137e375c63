//! How long `POST /v1/reload` takes when 10,000 live actors must take up the edit.
//!
//! That covers reading and checking the scripts, the wait for the next tick, and every actor's `reloaded`.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::Result;
use crate::process::{Running, copy_world, greenroom};

const ACTORS: usize = 10_000;
const RELOADS: usize = 9;
const BUDGET_MS: f64 = 1000.0;

/// Fails unless the status is 200.
fn request(address: &str, route: &str) -> Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    let head = format!("{route} HTTP/1.1\r\nHost: {address}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    stream.write_all(head.as_bytes())?;
    let response = io::read_to_string(stream)?;
    if response.starts_with("HTTP/1.1 200") { Ok(response) } else { Err(format!("{route}: {response}").into()) }
}

pub fn measure() -> Result {
    let world = copy_world("reload")?;
    let mut command = greenroom("serve", world.path(), &[format!("settings.actors={ACTORS}")]);
    let mut service = Running(command.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn()?);
    let mut log = BufReader::new(service.0.stderr.take().ok_or("no log")?).lines().map_while(io::Result::ok);
    let address = log.find_map(|line| Some(line.split_once("listening on http://")?.1.to_string()));
    let address = address.ok_or("the service did not start")?;
    std::thread::spawn(move || log.for_each(drop));
    // It is answered once the director's `init` has spawned them all.
    request(&address, "POST /v1/actors/main/call/count?timeout=60")?;

    let path = world.path().join("behaviours/trader.lua");
    let (text, mut reloads_ms) = (fs::read_to_string(&path)?, Vec::new());
    for count in 1..=RELOADS {
        fs::write(&path, text.replace("version = 1", &format!("version = {}", count + 1)))?;
        let began = Instant::now();
        request(&address, "POST /v1/reload")?;
        reloads_ms.push(began.elapsed().as_secs_f64() * 1e3);
        if !request(&address, "GET /metrics")?.contains(&format!("\ngreenroom_script_reloaded {}\n", count * ACTORS)) {
            return Err(format!("reload {count} did not reach every actor").into());
        }
    }
    reloads_ms.sort_by(f64::total_cmp);
    let (median, worst) = (reloads_ms[RELOADS / 2], reloads_ms[RELOADS - 1]);
    let verdict = if worst <= BUDGET_MS { "within" } else { "OVER" };
    println!("reload     {ACTORS} actors   median {median:.0} ms, worst {worst:.0} ms: {verdict} {BUDGET_MS} ms");
    Ok(())
}
