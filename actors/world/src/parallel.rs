//! Splits one pass over very many bodies between threads.

use std::sync::Mutex;
use std::thread;

/// With fewer bodies than this, a thread costs more to start than it saves.
const BODIES_FOR_A_THREAD: usize = 8192;

/// Into how many parts that many bodies are worth splitting.
pub(crate) fn parts_for(bodies: usize, threads: usize) -> usize {
    threads.min(bodies / BODIES_FOR_A_THREAD).max(1)
}

/// Runs `work` on each part, with a thread for each.
pub(crate) fn run_in_parallel<P: Send>(parts: Vec<P>, work: impl Fn(P) + Sync) {
    run_on_threads(parts.len(), parts, work);
}

/// Runs `work` on each part. The calling thread takes the parts that no other has taken, so all are done even if a
/// thread cannot start.
pub(crate) fn run_on_threads<P: Send>(threads: usize, parts: Vec<P>, work: impl Fn(P) + Sync) {
    if threads.min(parts.len()) <= 1 {
        return parts.into_iter().for_each(work);
    }
    let (helpers, parts) = (threads.min(parts.len()) - 1, Mutex::new(parts.into_iter()));
    let take_part = || std::iter::from_fn(|| parts.lock().ok()?.next()).for_each(&work);
    thread::scope(|scope| {
        (0..helpers).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, take_part)));
        take_part();
    });
}
