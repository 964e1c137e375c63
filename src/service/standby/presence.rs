//! What the processes of one world tell each other outside the stream, several times a second.
//!
//! The choice of a leader does not depend on it. It wakes followers when there is something to read, and after NATS has
//! lost data it shows which process has the newest folder.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use super::lock;
use super::message::Progress;

pub const ANNOUNCEMENT_PERIOD: Duration = Duration::from_millis(200);
/// A process that has not been heard for this long is forgotten.
const MEMORY: Duration = Duration::from_millis(1500);
const PEERS_MAX: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It runs no ticks: it is loading, or cannot follow.
    #[default]
    Waiting,
    Follower,
    Leader,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Peer {
    pub process: u64,
    pub role: Role,
    /// Of the process's folder.
    pub progress: Progress,
    /// Whether a leader was the last to write that folder.
    pub has_led: bool,
    pub tick: u64,
    /// The process cannot start from the stream's checkpoint.
    pub wants_checkpoint: bool,
}

impl Peer {
    /// The process of the highest rank fills an empty stream.
    fn rank(&self) -> (Progress, bool, u64) {
        (self.progress, self.has_led, self.process)
    }
}

#[derive(Default)]
struct Heard {
    /// `None` while there is no connection.
    since: Option<Instant>,
    peers: BTreeMap<u64, (Peer, Instant)>,
}

pub struct Presence {
    /// Each change is announced at once.
    pub own: watch::Sender<Peer>,
    /// Rung whenever a leader announces itself, which it does after each write.
    pub doorbell: Notify,
    heard: Mutex<Heard>,
}

impl Presence {
    pub fn new(process: u64) -> Self {
        let own = watch::Sender::new(Peer { process, ..Peer::default() });
        Self { own, doorbell: Notify::new(), heard: Mutex::default() }
    }

    pub fn set_listening(&self, is_listening: bool) {
        lock(&self.heard).since = is_listening.then(Instant::now);
    }

    /// For how long every announcement has been heard.
    pub fn listened(&self) -> Duration {
        lock(&self.heard).since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn hear(&self, announcement: &[u8]) {
        let Ok(peer) = serde_json::from_slice::<Peer>(announcement) else { return };
        if peer.process == self.own.borrow().process {
            return;
        }
        if peer.role == Role::Leader {
            self.doorbell.notify_one();
        }
        let peers = &mut lock(&self.heard).peers;
        peers.retain(|_, (_, heard)| heard.elapsed() < MEMORY);
        if peers.len() < PEERS_MAX || peers.contains_key(&peer.process) {
            peers.insert(peer.process, (peer, Instant::now()));
        }
    }

    pub fn peers(&self) -> Vec<Peer> {
        let heard = lock(&self.heard);
        heard.peers.values().filter(|(_, heard)| heard.elapsed() < MEMORY).map(|(peer, _)| peer.clone()).collect()
    }

    pub fn leader(&self) -> Option<Peer> {
        self.peers().into_iter().filter(|peer| peer.role == Role::Leader).max_by_key(Peer::rank)
    }

    pub fn is_outranked(&self) -> bool {
        let own = self.own.borrow().rank();
        self.peers().iter().any(|peer| peer.rank() > own)
    }

    /// Whether the process that led this term is up, and its folder has no record past `progress`.
    pub fn hears_leader_of(&self, progress: Progress) -> bool {
        let is_of_term = |theirs: Progress| theirs.term == progress.term && theirs <= progress && !theirs.ran_alone;
        self.peers().iter().any(|peer| peer.has_led && is_of_term(peer.progress))
    }

    /// Whether some process has records that a stream with this progress lacks.
    pub fn is_anyone_past(&self, progress: Progress) -> bool {
        self.peers().iter().any(|peer| peer.progress > progress)
    }
}
