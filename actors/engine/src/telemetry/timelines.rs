//! The timelines of the few actors that operators are looking at.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use greenroom_kernel::ActorId;
use greenroom_script::{ActorLabel, Happening, Position, TurnWatcher, Watcher};

/// A timeline is dropped when nobody has read it for this long.
const LAPSE: Duration = Duration::from_secs(30);
const ACTORS_MAX: usize = 64;
const HAPPENINGS_MAX: usize = 1000;

/// A part of an actor's timeline.
pub struct Timeline {
    pub actor: ActorId,
    /// Each with its number, which counts from 1 since the recording began.
    pub happenings: Vec<(u64, Happening)>,
    /// The number of the latest.
    pub last: u64,
    /// How many of those that were asked for are no longer kept.
    pub dropped: u64,
}

struct Recording {
    happenings: VecDeque<Happening>,
    last: u64,
    read_at: Instant,
}

#[derive(Default)]
pub(crate) struct Timelines(Mutex<BTreeMap<ActorId, Recording>>);

impl Timelines {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<ActorId, Recording>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Drops the timelines that have lapsed, and says whether any is left.
    pub fn prune(&self) -> bool {
        let mut all = self.lock();
        all.retain(|_, recording| recording.read_at.elapsed() < LAPSE);
        !all.is_empty()
    }

    pub fn has(&self, actor: ActorId) -> bool {
        self.lock().contains_key(&actor)
    }

    /// What has happened after the number `after`. It starts a recording if there is none.
    pub fn read(&self, actor: ActorId, after: u64) -> Timeline {
        let (mut all, read_at) = (self.lock(), Instant::now());
        if all.len() >= ACTORS_MAX && !all.contains_key(&actor) {
            let stalest = all.iter().min_by_key(|(_, recording)| recording.read_at).map(|(id, _)| *id);
            stalest.and_then(|id| all.remove(&id));
        }
        let recording = all.entry(actor).or_insert(Recording { happenings: VecDeque::new(), last: 0, read_at });
        recording.read_at = read_at;
        let gone = recording.last - recording.happenings.len() as u64;
        let wanted = (gone + 1..).zip(&recording.happenings).filter(|(number, _)| *number > after);
        let happenings = wanted.map(|(number, happening)| (number, happening.clone())).collect();
        Timeline { actor, happenings, last: recording.last, dropped: gone.saturating_sub(after) }
    }
}

struct Recorder(Arc<Timelines>, ActorId);

impl Watcher for Timelines {
    fn begin_turn(self: Arc<Self>, who: &ActorLabel, _: Position) -> Option<Box<dyn TurnWatcher>> {
        if self.has(who.id) { Some(Box::new(Recorder(self, who.id))) } else { None }
    }
}

impl TurnWatcher for Recorder {
    fn wants_story(&self) -> bool {
        true
    }

    fn happening(&mut self, happening: &Happening) {
        if let Some(recording) = self.0.lock().get_mut(&self.1) {
            if recording.happenings.len() == HAPPENINGS_MAX {
                recording.happenings.pop_front();
            }
            recording.happenings.push_back(happening.clone());
            recording.last += 1;
        }
    }
}
