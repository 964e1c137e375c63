//! How long a tick of 1,000 honest NPCs takes, alone and beside an endless loop, a memory hog and a flooder.
//!
//! The world runs unpaced, so no tick is cut short, and a tick's time is the time between two of its lines.

use crate::Result;
use crate::process::{Transcript, copy_world, run};

/// Two simulated minutes.
const TICKS: usize = 2400;
const BUDGET_MS: f64 = 50.0;

/// Gives how many walks were completed, and how often each villain was ended and replaced.
fn measure_one(label: &str, has_villains: bool) -> Result<Vec<u64>> {
    let settings = [format!("settings.ticks={TICKS}"), format!("settings.villains={has_villains}")];
    let Transcript { times, results } = run(copy_world("isolation")?.path(), &settings)?;
    let mut ticks_ms: Vec<_> =
        times.windows(2).take(TICKS).map(|ends| (ends[1] - ends[0]).as_secs_f64() * 1e3).collect();
    ticks_ms.sort_by(f64::total_cmp);
    let [median, p99, worst] = [50, 99, 100].map(|percent| ticks_ms[(TICKS * percent).div_ceil(100) - 1]);
    let verdict = if p99 <= BUDGET_MS { "within" } else { "OVER" };
    println!(
        "isolation  {label:13}  median {median:.2} ms, worst {worst:.2} ms, p99 {p99:.2} ms: {verdict} {BUDGET_MS} ms"
    );
    Ok(results)
}

pub fn measure() -> Result {
    let (alone, beside) = (measure_one("alone", false)?, measure_one("with villains", true)?);
    if beside.contains(&0) {
        return Err(
            format!("someone was idle: walks, and endings of the looper, hog and flooder are {beside:?}").into()
        );
    }
    if alone[0] != beside[0] {
        return Err(format!("{} walks were completed alone, but {} beside the villains", alone[0], beside[0]).into());
    }
    Ok(())
}
