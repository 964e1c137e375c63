//! Two worlds and a nats-server on loopback, each world with a data folder: messages, migrations, and a call's time.

use std::time::Instant;

use greenroom_test_support::{Nats, Service};
use serde_json::json;

use crate::Result;
use crate::process::{copy_world, greenroom};
use crate::service;

/// Gives how many were done in a second.
fn rate(west: &Service, workload: &str, lanes: u32, each: u32) -> Result<f64> {
    let began = Instant::now();
    let done = west.ask_with("main", workload, &json!({ "lanes": lanes, "each": each }).to_string());
    if done != lanes * each {
        return Err(format!("{done} {workload} of {} were done", lanes * each).into());
    }
    Ok(f64::from(lanes * each) / began.elapsed().as_secs_f64())
}

pub fn measure() -> Result {
    for tick_rate in [20, 100] {
        let (world, scratch) = (copy_world("cluster")?, tempfile::tempdir()?);
        let nats = Nats::start(&[]);
        let start = |name: &str| {
            let settings = [
                format!("world.name={name}"),
                format!("world.tick_rate={tick_rate}"),
                format!("cluster.url={}", nats.address),
            ];
            let mut command = greenroom("serve", world.path(), &settings);
            service::start(command.args(["--threads", "1", "--data"]).arg(scratch.path().join(name)))
        };
        let (_east, west) = (start("east"), start("west"));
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
