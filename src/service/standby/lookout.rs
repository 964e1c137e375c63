//! Watches the end of the stream, to tell whether its leader is alive.

use std::time::{Duration, Instant};

use super::SILENCE;
use super::link::End;
use super::message::Resignation;
use super::plan::Leader;

/// The stream is read at least this often.
pub const LOOK_PERIOD: Duration = Duration::from_millis(100);
/// Silence also takes this many looks, so that a pause of this process alone is not taken for one.
const QUIET_LOOKS_MIN: u32 = 5;

#[derive(Default)]
pub struct Lookout {
    /// The last message's sequence number and term.
    last: Option<(u64, u64)>,
    /// When the stream was first seen to end there. `None` after a failed look, since the leader cannot write either
    /// while NATS has no quorum.
    quiet_since: Option<Instant>,
    quiet_looks: u32,
    has_moved: bool,
    /// The last term that was seen before its leader resigned.
    running_term: Option<u64>,
}

impl Lookout {
    pub fn see(&mut self, end: &End) {
        let last = (end.sequence(), end.header().map_or(0, |header| header.term_id));
        let running = end.header().filter(|header| header.resignation.is_none());
        match self.last.replace(last) {
            Some(earlier) if earlier == last => self.quiet_looks += 1,
            earlier => (self.has_moved, self.quiet_since) = (earlier.is_some() && running.is_some(), None),
        }
        if self.quiet_since.is_none() {
            (self.quiet_since, self.quiet_looks) = (Some(Instant::now()), 0);
        }
        self.running_term = running.map(|header| header.term_id).or(self.running_term);
    }

    pub fn see_nothing(&mut self) {
        (self.has_moved, self.quiet_since) = (false, None);
    }

    pub fn leader(&self) -> Leader {
        if self.quiet_looks >= QUIET_LOOKS_MIN && self.quiet_since.is_some_and(|since| since.elapsed() >= SILENCE) {
            Leader::Silent
        } else if self.has_moved {
            Leader::Alive
        } else {
            Leader::Unknown
        }
    }

    /// The status of a `world.stop` that happened while this process watched. A process that starts later continues the
    /// world, as it would without a standby.
    pub fn stop_status(&self, end: &End) -> Option<u8> {
        match end.header().filter(|header| self.running_term == Some(header.term_id))?.resignation? {
            Resignation::WorldStopped(status) => Some(status),
            Resignation::HandOver => None,
        }
    }
}
