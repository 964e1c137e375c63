//! What `body.avoid` adds to the town workload.

use crate::Result;
use crate::throughput::{named, rate};

const RUNS: usize = 3;

pub fn measure() -> Result {
    let (town, mut rates) = (named("town").ok_or("there is no town workload")?, [0f64; 2]);
    for _ in 0..RUNS {
        for (best, setting) in rates.iter_mut().zip(["settings.avoid=false", "settings.avoid=true"]) {
            *best = best.max(rate(town, &[setting])?);
        }
    }
    let [plain, avoiding] = rates;
    println!(
        "crowds     the town runs {plain:.2} simulated seconds a second, and {avoiding:.2} with avoid, which takes {:.2} \
         times as long (best of {RUNS})",
        plain / avoiding
    );
    Ok(())
}
