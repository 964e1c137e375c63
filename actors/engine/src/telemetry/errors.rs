//! The latest script errors, kept for operators to read.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use greenroom_kernel::{ActorId, Name};
use greenroom_script::{Program, ScriptError};

const KEPT_MAX: usize = 100;
const ACTORS_MAX: usize = 20;

/// The latest occurrence of one error message in one kind of actor.
#[derive(Clone)]
pub struct RecentError {
    /// The occurrence's sequence number among all errors of this process.
    pub number: u64,
    /// How often the error has occurred, in all actors of the kind.
    pub count: u64,
    pub kind: Name,
    pub error: ScriptError,
    /// The first 20 actors that had the error. The rest of `count` happened in other actors.
    pub actors: Vec<FailedActor>,
}

#[derive(Clone)]
pub struct FailedActor {
    pub id: ActorId,
    pub name: Option<Arc<Name>>,
    /// How often this actor has had the error.
    pub count: u64,
}

#[derive(Default)]
pub(crate) struct RecentErrors(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Oldest first.
    errors: VecDeque<RecentError>,
    last_number: u64,
}

impl RecentErrors {
    fn lock(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, program: &Program, error: ScriptError) {
        let Kept { errors, last_number } = &mut *self.lock();
        *last_number += 1;
        let is_same =
            |other: &RecentError| other.error.who.kind == error.who.kind && other.error.message == error.message;
        let earlier = errors.iter().rposition(is_same).and_then(|place| errors.remove(place));
        if errors.len() == KEPT_MAX {
            errors.pop_front();
        }
        let (count, mut actors) = earlier.map_or((1, Vec::new()), |earlier| (earlier.count + 1, earlier.actors));
        if let Some(actor) = actors.iter_mut().find(|actor| actor.id == error.who.id) {
            actor.count += 1;
        } else if actors.len() < ACTORS_MAX {
            actors.push(FailedActor { id: error.who.id, name: error.who.name.clone(), count: 1 });
        }
        let kind = program.kind_name(error.who.kind).clone();
        errors.push_back(RecentError { number: *last_number, count, kind, error, actors });
    }

    pub fn all(&self) -> Vec<RecentError> {
        self.lock().errors.iter().cloned().collect()
    }

    pub fn clear_through(&self, number: u64) {
        self.lock().errors.retain(|error| error.number > number);
    }
}
