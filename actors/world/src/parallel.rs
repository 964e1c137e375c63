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

/// Runs `work` on each part. Each thread begins with its own stretch of the list, so that it finds in its cache what it
/// worked on in the last pass. It then takes what is left of the other stretches, from their ends. So all parts are
/// done even if no other thread can start.
pub(crate) fn run_on_threads<P: Send>(threads: usize, parts: Vec<P>, work: impl Fn(P) + Sync) {
    let parts: Vec<_> = parts.into_iter().map(|part| Mutex::new(Some(part))).collect();
    let threads = threads.min(parts.len()).max(1);
    run_with_helpers(threads - 1, &|thread| {
        let [first, end] = [0, 1].map(|next| parts.len() * (thread % threads + next) / threads);
        let order = (first..end).chain((0..first).rev()).chain((end..parts.len()).rev());
        order.filter_map(|place| parts[place].lock().ok()?.take()).for_each(&work);
    });
}

/// Runs `take_parts` on this thread, and at the same time on `helpers` others. It is given the thread's number, which is
/// 0 for this thread.
fn run_with_helpers(helpers: usize, take_parts: &(dyn Fn(usize) + Sync)) {
    let (began, earlier) = (Instant::now(), TIME_IN_PASSES.get());
    match (helpers > 0).then(|| take_pool(helpers)).flatten() {
        None => take_parts(0),
        Some(pool) => {
            let busy = AtomicUsize::new(helpers);
            pool.in_place_scope(|scope| {
                for _ in 0..helpers {
                    scope.spawn(|_| {
                        take_parts(pool.current_thread_index().map_or(0, |helper| helper + 1));
                        busy.fetch_sub(1, Ordering::Relaxed);
                    });
                }
                take_parts(0);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_done_once() {
        for (threads, count) in (0..6).flat_map(|threads| [0, 1, 2, 5, 33].map(|count| (5 - threads, count))) {
            let mut visits = vec![0; count];
            run_on_threads(threads, visits.iter_mut().collect(), |visits| *visits += 1);
            assert_eq!(visits, vec![1; count], "{threads} threads");
        }
    }
}
