//! The walkers that are left for the crowd to move in one tick.

use greenroom_kernel::ActorId;

use super::wish::Wish;

/// Each thread makes one stretch of the list. The stretches are not joined, since one thread would have to copy them
/// all while the others wait.
#[derive(Clone, Debug, Default)]
pub struct Steered {
    /// In the order of their actors.
    pub(crate) stretches: Vec<SteeredStretch>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SteeredStretch {
    /// Sorted by actor, each with whether it has made a wish. Those that have not are gliding. A walker that only stands
    /// in its glide is left out.
    pub walkers: Vec<(ActorId, bool)>,
    /// Their wishes, in the same order.
    pub wishes: Vec<Wish>,
}

impl Steered {
    /// In the order of their actors.
    pub fn wishes(&self) -> impl Iterator<Item = &Wish> {
        self.stretches.iter().flat_map(|stretch| &stretch.wishes)
    }

    pub fn wish_count(&self) -> usize {
        self.stretches.iter().map(|stretch| stretch.wishes.len()).sum()
    }

    /// How many walkers have made a wish or are gliding.
    pub fn walker_count(&self) -> usize {
        self.stretches.iter().map(|stretch| stretch.walkers.len()).sum()
    }

    /// Whether a dynamic body is walking, even if it does not move in this tick. It is not for other bodies, since the list
    /// leaves those out while they wait in a queue.
    pub(crate) fn contains(&self, actor: ActorId) -> bool {
        self.stretches.iter().any(|stretch| stretch.walkers.binary_search_by_key(&actor, |&(walker, _)| walker).is_ok())
    }

    /// Empties the lists, and keeps their memory.
    pub(crate) fn clear(&mut self) {
        for stretch in &mut self.stretches {
            stretch.walkers.clear();
            stretch.wishes.clear();
        }
    }

    fn walkers(&self) -> impl Iterator<Item = &(ActorId, bool)> {
        self.stretches.iter().flat_map(|stretch| &stretch.walkers)
    }
}

/// It does not matter where the stretches end.
impl PartialEq for Steered {
    fn eq(&self, other: &Self) -> bool {
        self.walkers().eq(other.walkers()) && self.wishes().eq(other.wishes())
    }
}
