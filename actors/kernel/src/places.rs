//! Where each actor's entry is in some list.

use std::collections::hash_map::Entry;

use crate::{ActorId, IdMap, prefetch};

const RUN: u64 = 16;
const NONE: u32 = u32::MAX;
const BATCH: usize = 512;

/// A map from ids to places below `u32::MAX`. Consecutive ids share an entry, so looking them up in order is cheap.
#[derive(Clone, Default)]
pub struct Places {
    runs: IdMap<u64, [u32; RUN as usize]>,
    len: usize,
}

impl Places {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn get(&self, ActorId(id): ActorId) -> Option<u32> {
        Some(self.runs.get(&(id / RUN))?[(id % RUN) as usize]).filter(|&place| place != NONE)
    }

    /// Calls `visit` with the place of each item's id, in order. Sorted ids are quickest.
    #[inline]
    pub fn look_up_all<T>(&self, items: &[T], id_of: impl Fn(&T) -> ActorId, mut visit: impl FnMut(Option<u32>)) {
        // Each run of a batch is looked up once, in a loop of its own, so that the cache misses overlap. No index
        // reaches `BATCH`: the remainders only spare the bounds checks.
        let (mut numbers, mut runs) = ([0; BATCH], [&[NONE; RUN as usize]; BATCH]);
        for batch in items.chunks(BATCH) {
            let (mut count, mut last) = (0, u64::MAX);
            for number in batch.iter().map(|item| id_of(item).0 / RUN) {
                numbers[count % BATCH] = number;
                count += usize::from(std::mem::replace(&mut last, number) != number);
            }
            for (run, number) in runs.iter_mut().zip(&numbers[..count]) {
                *run = self.runs.get(number).unwrap_or(&[NONE; RUN as usize]);
                prefetch(*run, 1);
            }
            (count, last) = (0, u64::MAX);
            for ActorId(id) in batch.iter().map(&id_of) {
                count += usize::from(std::mem::replace(&mut last, id / RUN) != id / RUN);
                visit(Some(runs[(count - 1) % BATCH][(id % RUN) as usize]).filter(|&place| place != NONE));
            }
        }
    }

    pub fn insert(&mut self, ActorId(id): ActorId, place: u32) {
        let run = self.runs.entry(id / RUN).or_insert([NONE; _]);
        self.len += usize::from(std::mem::replace(&mut run[(id % RUN) as usize], place) == NONE);
    }

    pub fn remove(&mut self, ActorId(id): ActorId) -> Option<u32> {
        let Entry::Occupied(mut run) = self.runs.entry(id / RUN) else { return None };
        let place =
            Some(std::mem::replace(&mut run.get_mut()[(id % RUN) as usize], NONE)).filter(|&place| place != NONE)?;
        if *run.get() == [NONE; RUN as usize] {
            run.remove();
        }
        self.len -= 1;
        Some(place)
    }

    /// In no fixed order.
    pub fn values(&self) -> impl Iterator<Item = u32> {
        self.runs.values().flatten().copied().filter(|&place| place != NONE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looking_up_many_is_like_looking_up_each() {
        let mut places = Places::default();
        (0..3000).filter(|id| id % 7 > 0 && id % 200 < 150).for_each(|id| places.insert(ActorId(id), id as u32 * 2));
        for stride in [1, 5, 16, 1021] {
            let (ids, mut found) = (Vec::from_iter((0..2000).map(|n| ActorId(n * stride % 3100))), Vec::new());
            places.look_up_all(&ids, |&id| id, |place| found.push(place));
            assert!(found.into_iter().eq(ids.iter().map(|&id| places.get(id))), "stride {stride}");
        }
    }
}
