//! The paths that bodies have moved along in one tick.

use greenroom_kernel::ActorId;

use crate::crowd::{Halt, Steered};
use crate::point::Point;

/// Each body went from where it was, through its corners, to its end. `ends` and `corners` are sorted by actor.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moves {
    pub ends: Vec<(ActorId, Point)>,
    /// One body's corners are in the order in which it passed them.
    pub corners: Vec<(ActorId, Point)>,
    /// The new facing of each body that has turned, in any order. Only bodies in `ends` can turn.
    pub facings: Vec<(ActorId, f64)>,
    pub steered: Steered,
    /// The walkers that have begun to glide, with the number of ticks in which they need make no wish. Sorted by actor.
    pub glides: Vec<(ActorId, u8)>,
    /// The walkers that stood waiting in a queue, and should make a wish in the next tick after all. Sorted.
    pub roused: Vec<ActorId>,
    /// The walkers whose walks were stopped in mid-glide since the last tick, in any order.
    pub stopped: Vec<ActorId>,
    /// The walkers that the crowd lets get no further, sorted by actor.
    pub halts: Vec<(ActorId, Halt)>,
}

impl Moves {
    /// Empties the lists, and keeps their memory.
    pub fn clear(&mut self) {
        self.ends.clear();
        self.corners.clear();
        self.facings.clear();
        self.steered.clear();
        self.glides.clear();
        self.roused.clear();
        self.stopped.clear();
        self.halts.clear();
    }

    /// Empties `other`, which has no steered walkers.
    pub(crate) fn append(&mut self, other: &mut Self) {
        self.ends.append(&mut other.ends);
        self.corners.append(&mut other.corners);
        self.facings.append(&mut other.facings);
        self.glides.append(&mut other.glides);
        self.roused.append(&mut other.roused);
        self.stopped.append(&mut other.stopped);
        self.halts.append(&mut other.halts);
    }

    pub(crate) fn end_of(&self, actor: ActorId) -> Option<Point> {
        self.ends.binary_search_by_key(&actor, |&(mover, _)| mover).ok().map(|index| self.ends[index].1)
    }

    /// Restores the sort order after entries were appended.
    pub(crate) fn sort(&mut self) {
        self.ends.sort_by_key(|&(actor, _)| actor);
        self.corners.sort_by_key(|&(actor, _)| actor);
    }
}

/// `corners` is sorted by actor.
pub(crate) fn corners_of(actor: ActorId, corners: &[(ActorId, Point)]) -> impl Iterator<Item = Point> {
    let own = corners[corners.partition_point(|&(other, _)| other < actor)..].iter();
    own.take_while(move |&&(other, _)| other == actor).map(|&(_, corner)| corner)
}
