//! Rate limits for players. Usage is tracked for each actor, so that reconnecting does not reset it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use greenroom_engine::ActorId;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::project::settings::ClientSettings;

/// The burst allowance, in seconds at the allowed rate. Twice this closes the stream.
const BURST_SECONDS: f64 = 2.0;
const CONNECTING_SECONDS: f64 = 0.1;
/// The limit on all players' pending requests. The rest of the engine's capacity is left to operators.
const WAITING_MAX: usize = 8000;

#[derive(PartialEq)]
pub enum RateDecision {
    Allowed,
    Refused,
    Closed,
}

/// A leaky bucket each for frames and bytes. A level is the seconds that the backlog takes to drain at the allowed
/// rate.
pub struct RateLimiter(Mutex<(Instant, [f64; 2])>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for RateLimiter {
    fn default() -> Self {
        Self(Mutex::new((Instant::now(), [0.0; 2])))
    }
}

impl RateLimiter {
    /// Adds the costs, and returns the higher level from before that, so that any single frame can pass.
    fn charge(&self, costs: [f64; 2]) -> f64 {
        let (since, debts) = &mut *lock(&self.0);
        let paid = std::mem::replace(since, Instant::now()).elapsed().as_secs_f64();
        let owed = debts.map(|debt| (debt - paid).clamp(0.0, 2.0 * BURST_SECONDS));
        *debts = [owed[0] + costs[0], owed[1] + costs[1]];
        owed[0].max(owed[1])
    }

    fn judge(&self, costs: [f64; 2]) -> RateDecision {
        match self.charge(costs) / BURST_SECONDS {
            ..1.0 => RateDecision::Allowed,
            ..2.0 => RateDecision::Refused,
            _ => RateDecision::Closed,
        }
    }

    pub fn count_frame(&self, bytes: usize, limits: &ClientSettings) -> RateDecision {
        self.judge([1.0 / limits.frames_per_second, bytes as f64 / limits.bytes_per_second as f64])
    }

    pub fn count_connection(&self) -> RateDecision {
        self.judge([CONNECTING_SECONDS, 0.0])
    }
}

pub struct PlayerLimits {
    rates: Mutex<HashMap<ActorId, Arc<RateLimiter>>>,
    waiting: Semaphore,
}

impl Default for PlayerLimits {
    fn default() -> Self {
        Self { rates: Mutex::default(), waiting: Semaphore::new(WAITING_MAX) }
    }
}

impl PlayerLimits {
    pub fn rate_of(&self, actor: ActorId) -> Arc<RateLimiter> {
        let mut rates = lock(&self.rates);
        if rates.len() == rates.capacity() {
            rates.retain(|_, rate| Arc::strong_count(rate) > 1 || rate.charge([0.0; 2]) > 0.0);
        }
        rates.entry(actor).or_default().clone()
    }

    pub fn room_to_wait(&self) -> Option<SemaphorePermit<'_>> {
        self.waiting.try_acquire().ok()
    }
}
