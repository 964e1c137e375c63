//! Splits one pass over very many bodies between threads.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// With fewer bodies than this, waking a thread costs more than it saves.
const BODIES_FOR_A_THREAD: usize = 4096;
/// The same, for items that each miss the CPU's cache a few times.
const LOOKUPS_FOR_A_THREAD: usize = 384;
/// A pass ends only when every helper has reported back. The calling thread spins for this long before it sleeps, since
/// waking it would take about as long.
const SPIN: Duration = Duration::from_micros(200);

thread_local! {
    /// The threads that help this one. They start with the first pass that needs them.
    static HELPERS: Cell<Option<ThreadPool>> = const { Cell::new(None) };
    static TIME_IN_PASSES: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The real time that this thread has spent in such passes since the last call, whether or not they had helpers. It is
/// only for metrics.
pub fn take_time_in_parallel_passes() -> Duration {
    TIME_IN_PASSES.take()
}

/// Into how many parts that many bodies are worth splitting.
pub(crate) fn parts_for(bodies: usize, threads: usize) -> usize {
    threads.min(bodies / BODIES_FOR_A_THREAD).max(1)
}

/// The same, for items that are each looked up in a large table.
pub(crate) fn parts_for_lookups(items: usize, threads: usize) -> usize {
    threads.min(items / LOOKUPS_FOR_A_THREAD).max(1)
}

/// Runs `work` on each part, with a thread for each.
pub(crate) fn run_in_parallel<P: Send>(parts: Vec<P>, work: impl Fn(P) + Sync) {
    run_on_threads(parts.len(), parts, work);
}

/// Runs `work` on each part. The calling thread takes the parts that no other has taken, so all are done even if no
/// other thread can start.
pub(crate) fn run_on_threads<P: Send>(threads: usize, parts: Vec<P>, work: impl Fn(P) + Sync) {
    let (helpers, parts) = (threads.min(parts.len()).saturating_sub(1), Mutex::new(parts.into_iter()));
    run_with_helpers(helpers, &|| std::iter::from_fn(|| parts.lock().ok()?.next()).for_each(&work));
}

/// Runs `take_parts` on this thread, and at the same time on `helpers` others.
fn run_with_helpers(helpers: usize, take_parts: &(dyn Fn() + Sync)) {
    let (began, earlier) = (Instant::now(), TIME_IN_PASSES.get());
    match (helpers > 0).then(|| take_pool(helpers)).flatten() {
        None => take_parts(),
        Some(pool) => {
            let busy = AtomicUsize::new(helpers);
            pool.in_place_scope(|scope| {
                for _ in 0..helpers {
                    scope.spawn(|_| {
                        take_parts();
                        busy.fetch_sub(1, Ordering::Relaxed);
                    });
                }
                take_parts();
                let until = Instant::now() + SPIN;
                while busy.load(Ordering::Relaxed) > 0 && Instant::now() < until {
                    std::thread::yield_now();
                }
            });
            HELPERS.set(Some(pool));
        }
    }
    TIME_IN_PASSES.set(earlier + began.elapsed());
}

fn take_pool(threads: usize) -> Option<ThreadPool> {
    let start = || ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "bodies".into()).build().ok();
    HELPERS.take().filter(|pool| pool.current_num_threads() >= threads).or_else(start)
}
