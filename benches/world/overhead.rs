//! What the kinds' metrics and the profiler cost on the ring, where a handler does next to nothing.

use crate::Result;
use crate::throughput::{WORKLOADS, rate};

const PAIRS: usize = 15;

pub fn measure() -> Result {
    let pair = |number: usize| -> Result<f64> {
        let mut rates = [0.0; 2];
        // Each goes first in turn.
        for is_on in [number % 2, 1 - number % 2] {
            rates[is_on] = rate(&WORKLOADS[0], &[&format!("metrics.by_kind={}", is_on == 1)])?;
        }
        Ok(100.0 * (rates[0] / rates[1] - 1.0))
    };
    let mut costs = (0..PAIRS).map(pair).collect::<Result<Vec<_>>>()?;
    costs.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| costs[PAIRS * quarter / 4]);
    println!(
        "overhead   ring   {median:.1}% more time with metrics: the median of {PAIRS} pairs, quartiles {low:.1} and {high:.1}"
    );
    Ok(())
}
