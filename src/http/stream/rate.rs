//! How much players may send. The measure is kept for each actor, so that reconnecting does not reset it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use greenroom_engine::ActorId;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::settings::ClientSettings;

/// So many seconds' worth may come at once. Twice that closes the stream.
const BURST_SECONDS: f64 = 2.0;
const CONNECTING_SECONDS: f64 = 0.1;
/// Players' requests that await the world. The rest of the engine's room is left to operators.
const WAITING_MAX: usize = 8000;

#[derive(PartialEq)]
pub enum Verdict {
    Allowed,
    Refused,
    Closed,
}

/// What has been sent and is not yet paid off, as the seconds that frames and bytes each take at the allowed rate.
pub struct Rate(Mutex<(Instant, [f64; 2])>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Rate {
    fn default() -> Self {
        Self(Mutex::new((Instant::now(), [0.0; 2])))
    }
}

impl Rate {
    /// Gives what was owed before, so that any one frame passes.
    fn owe(&self, costs: [f64; 2]) -> f64 {
        let (since, debts) = &mut *lock(&self.0);
        let paid = std::mem::replace(since, Instant::now()).elapsed().as_secs_f64();
        let owed = debts.map(|debt| (debt - paid).clamp(0.0, 2.0 * BURST_SECONDS));
        *debts = [owed[0] + costs[0], owed[1] + costs[1]];
        owed[0].max(owed[1])
    }

    fn judge(&self, costs: [f64; 2]) -> Verdict {
        match self.owe(costs) / BURST_SECONDS {
            ..1.0 => Verdict::Allowed,
            ..2.0 => Verdict::Refused,
            _ => Verdict::Closed,
        }
    }

    pub fn count_frame(&self, bytes: usize, limits: &ClientSettings) -> Verdict {
        self.judge([1.0 / limits.frames_per_second, bytes as f64 / limits.bytes_per_second as f64])
    }

    pub fn count_connection(&self) -> Verdict {
        self.judge([CONNECTING_SECONDS, 0.0])
    }
}

pub struct Players {
    rates: Mutex<HashMap<ActorId, Arc<Rate>>>,
    waiting: Semaphore,
}

impl Default for Players {
    fn default() -> Self {
        Self { rates: Mutex::default(), waiting: Semaphore::new(WAITING_MAX) }
    }
}

impl Players {
    pub fn rate_of(&self, actor: ActorId) -> Arc<Rate> {
        let mut rates = lock(&self.rates);
        if rates.len() == rates.capacity() {
            rates.retain(|_, rate| Arc::strong_count(rate) > 1 || rate.owe([0.0; 2]) > 0.0);
        }
        rates.entry(actor).or_default().clone()
    }

    pub fn room_to_wait(&self) -> Option<SemaphorePermit<'_>> {
        self.waiting.try_acquire().ok()
    }
}
