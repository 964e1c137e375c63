//! What the kinds' metrics and the profiler cost on the ring, where a handler does next to nothing.
//!
//! A machine's speed can drift by far more than that between two runs. So a pair runs at once, on one thread each.

use crate::Result;
use crate::throughput::{WORKLOADS, rate};

const PAIRS: usize = 31;

pub fn measure() -> Result {
    let pair = |number: usize| -> Result<f64> {
        let run = |is_on: bool| {
            let settings = [&format!("metrics.by_kind={is_on}"), "--threads=1"];
            rate(&WORKLOADS[0], &settings).map_err(|error| error.to_string())
        };
        // Each starts first in turn.
        let first_is_on = number.is_multiple_of(2);
        let (first, second) = std::thread::scope(|scope| {
            let second = scope.spawn(|| run(!first_is_on));
            (run(first_is_on), second.join().expect("a run gives its errors"))
        });
        let (on, off) = if first_is_on { (first?, second?) } else { (second?, first?) };
        Ok(100.0 * (off / on - 1.0))
    };
    let mut costs = (0..PAIRS).map(pair).collect::<Result<Vec<_>>>()?;
    costs.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| costs[PAIRS * quarter / 4]);
    println!(
        "overhead   ring   {median:.1}% more time with metrics: the median of {PAIRS} pairs, quartiles {low:.1} and {high:.1}"
    );
    Ok(())
}
