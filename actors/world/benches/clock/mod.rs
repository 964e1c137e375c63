//! The clock that the benchmarks share.

/// The processor time that this thread has used, which other work on the machine affects less than real time.
pub fn cpu_seconds() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
