//! A map from actor ids to values, for data that is iterated far more often than it changes.

mod chunk;

use std::collections::BTreeMap;

use greenroom_kernel::ActorId;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::chunk::{Chunk, Removals};
use crate::parallel::{parts_for_lookups, run_in_parallel};

/// For how many passes [`DenseActorMap::retain_unpaused`] need not read a value.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pause {
    pub passes: u8,
    /// Whether those passes tell their caller that they skip the value.
    pub is_reported: bool,
}

/// The values are in one vector, sorted by id. A removed actor keeps its slot for a while, since it is likely to be
/// added again.
#[derive(Clone)]
pub(crate) struct DenseActorMap<T> {
    ids: Vec<ActorId>,
    values: Vec<Option<T>>,
    /// A bit for each occupied slot, so that iteration skips the empty ones.
    taken: Vec<u64>,
    /// For each slot, how many more passes of [`Self::retain_unpaused`] skip its value.
    pauses: Vec<u8>,
    /// A bit for each slot whose pause is reported. It means nothing once the pause is over.
    reported: Vec<u64>,
    /// The entries that have no slot yet.
    unslotted: BTreeMap<ActorId, T>,
    /// How many visits such entries have had since the last rebuild. Each costs about as much as rebuilding a slot.
    unslotted_visits: usize,
    len: usize,
}

impl<T> Default for DenseActorMap<T> {
    fn default() -> Self {
        let (ids, values, taken, pauses, reported, unslotted) = Default::default();
        Self { ids, values, taken, pauses, reported, unslotted, unslotted_visits: 0, len: 0 }
    }
}

impl<T> DenseActorMap<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn slot_of(&self, id: ActorId) -> Option<usize> {
        slot_among(&self.ids, id)
    }

    /// Reads no value, which would most likely miss the cache.
    #[inline]
    fn is_taken(&self, place: usize) -> bool {
        self.taken[place / 64] >> (place % 64) & 1 == 1
    }

    pub fn get(&self, id: ActorId) -> Option<&T> {
        self.slot_of(id).map_or_else(|| self.unslotted.get(&id), |place| self.values[place].as_ref())
    }

    pub fn get_mut(&mut self, id: ActorId) -> Option<&mut T> {
        match self.slot_of(id) {
            Some(place) => self.values[place].as_mut(),
            None => self.unslotted.get_mut(&id),
        }
    }

    pub fn insert(&mut self, id: ActorId, value: T) {
        let earlier = match self.slot_of(id) {
            Some(place) => self.put(place, Some(value)),
            None => self.unslotted.insert(id, value),
        };
        self.len += usize::from(earlier.is_none());
    }

    /// Inserts many entries, which are sorted by id, and returns the values that they replace.
    pub fn insert_all(&mut self, entries: Vec<(ActorId, T)>, threads: usize) -> Vec<T>
    where
        T: Send,
    {
        debug_assert!(entries.is_sorted_by(|one, next| one.0 < next.0));
        let mut entries: Vec<_> = entries.into_iter().map(|(id, value)| (id, Some(value))).collect();
        let mut replaced: Vec<Vec<T>> = (0..parts_for_lookups(entries.len(), threads)).map(|_| Vec::new()).collect();
        let (ids, values, taken, pauses) = (&self.ids, &mut self.values, &mut self.taken, &mut self.pauses);
        let mut slots = Chunk { ids, values, taken, pauses, reported: &mut self.reported, unslotted: &mut [] };
        let mut rest = &mut entries[..];
        let parts = (1..=replaced.len()).rev().map(|left| {
            let chunk = slots.split_off(slots.taken.len() / left);
            let count = rest.partition_point(|(id, _)| chunk.ids.last().is_some_and(|last| id <= last));
            (chunk, rest.split_off_mut(..count).unwrap_or_default())
        });
        run_in_parallel(parts.zip(&mut replaced).collect(), |((chunk, entries), replaced)| {
            *replaced = chunk.fill(entries);
        });
        let mut replaced: Vec<_> = replaced.into_iter().flatten().collect();
        self.len += entries.len();
        replaced.extend(entries.into_iter().filter_map(|(id, value)| self.unslotted.insert(id, value?)));
        self.len -= replaced.len();
        replaced
    }

    pub fn remove(&mut self, id: ActorId) {
        self.take(id);
    }

    pub fn take(&mut self, id: ActorId) -> Option<T> {
        let earlier = match self.slot_of(id) {
            Some(place) if self.is_taken(place) => self.put(place, None),
            Some(_) => None,
            None => self.unslotted.remove(&id),
        };
        self.len -= usize::from(earlier.is_some());
        earlier
    }

    fn put(&mut self, place: usize, value: Option<T>) -> Option<T> {
        let bits = &mut self.taken[place / 64];
        *bits = *bits & !(1 << (place % 64)) | u64::from(value.is_some()) << (place % 64);
        self.pauses[place] = 0;
        std::mem::replace(&mut self.values[place], value)
    }

    /// In the order of the ids.
    pub fn iter(&self) -> impl Iterator<Item = (ActorId, &T)> {
        let placed = self.ids.iter().zip(&self.values).filter_map(|(id, value)| Some((*id, value.as_ref()?)));
        merge(placed, self.unslotted.iter().map(|(id, value)| (*id, value)))
    }

    /// Calls `keep` on each value, and removes those that it rejects. The values are split into one chunk for each of
    /// `notes`, in the order of the ids, and the chunks run in parallel.
    #[inline]
    pub fn retain<N: Send>(&mut self, notes: &mut [N], keep: impl Fn(ActorId, &mut T, &mut N) -> bool + Sync)
    where
        T: Send,
    {
        self.in_chunks(notes, |chunk, notes| {
            chunk.retain(
                #[inline(always)]
                |id, value| keep(id, value, notes),
            )
        });
    }

    /// Like [`Self::retain`], but `keep` gives `None` to remove a value, or else a pause. While a reported pause lasts,
    /// passes call any `skip` in place of `keep`. A pause can be forgotten, so `keep` must do for a paused value just
    /// what the pass would. `prefetch` is given each value a little before `keep` is. The pauses of the sorted ids in
    /// `roused` end before this pass.
    #[inline]
    pub fn retain_unpaused<N: Send>(
        &mut self,
        notes: &mut [N],
        roused: &[ActorId],
        prefetch: impl Fn(&T) + Sync,
        skip: Option<impl Fn(ActorId, &mut N) + Sync>,
        keep: impl Fn(ActorId, &mut T, &mut N) -> Option<Pause> + Sync,
    ) where
        T: Send,
    {
        self.in_chunks(notes, |mut chunk, notes| {
            chunk.end_pauses(roused);
            chunk.retain_unpaused(notes, &prefetch, skip.as_ref(), &keep)
        });
    }

    #[inline]
    fn in_chunks<N: Send>(&mut self, notes: &mut [N], pass: impl Fn(Chunk<'_, '_, T>, &mut N) -> Removals + Sync)
    where
        T: Send,
    {
        self.unslotted_visits += self.unslotted.len();
        if self.unslotted_visits > self.ids.len() / 2 || self.ids.len() > 4 * self.len + 64 {
            self.rebuild();
        }
        let mut unslotted: Vec<_> = self.unslotted.iter_mut().map(|(id, value)| (*id, value)).collect();
        let mut rest = Chunk {
            ids: &self.ids,
            values: &mut self.values,
            taken: &mut self.taken,
            pauses: &mut self.pauses,
            reported: &mut self.reported,
            unslotted: &mut unslotted,
        };
        let mut gone = vec![Removals::default(); notes.len()];
        let chunks = (1..=notes.len()).rev().map(|left| rest.split_off(rest.taken.len() / left));
        run_in_parallel(chunks.zip(notes).zip(&mut gone).collect(), |((chunk, notes), gone)| {
            *gone = pass(chunk, notes);
        });
        for Removals { placed, unslotted } in gone {
            self.len -= placed;
            unslotted.into_iter().for_each(|id| self.remove(id));
        }
    }

    /// Gives the new entries slots, and drops the empty slots if they are the majority.
    fn rebuild(&mut self) {
        if self.ids.len() > 3 * self.len {
            let mut is_taken = self.values.iter().map(Option::is_some);
            self.ids.retain(|_| is_taken.next() == Some(true));
            self.values.retain(Option::is_some);
            self.ids.shrink_to(2 * self.len);
            self.values.shrink_to(2 * self.len);
        }
        // The slots move up in place, the last first, since fresh memory would cost more than all the rest.
        let (mut unmoved, mut free) = (self.ids.len(), self.ids.len() + self.unslotted.len());
        if free > self.values.capacity() {
            // A few large steps copy less than many small ones. Room that is never used is never touched.
            self.values.reserve_exact(4 * free - self.values.len());
        }
        self.ids.resize(free, ActorId(0));
        self.values.resize_with(free, || None);
        for (id, value) in std::mem::take(&mut self.unslotted).into_iter().rev() {
            while unmoved > 0 && self.ids[unmoved - 1] > id {
                (unmoved, free) = (unmoved - 1, free - 1);
                (self.ids[free], self.values[free]) = (self.ids[unmoved], self.values[unmoved].take());
            }
            free -= 1;
            (self.ids[free], self.values[free]) = (id, Some(value));
        }
        (self.unslotted_visits, self.pauses) = (0, vec![0; self.ids.len()]);
        let bits =
            |values: &[Option<T>]| values.iter().rev().fold(0, |bits, value| bits << 1 | u64::from(value.is_some()));
        self.taken = self.values.chunks(64).map(bits).collect();
        self.reported = vec![0; self.taken.len()];
    }

    /// The entries from `first` upward, and then the entries before `first`.
    pub fn iter_mut_from(&mut self, first: ActorId) -> impl Iterator<Item = (ActorId, &mut T)> {
        if !self.unslotted.is_empty() || self.ids.len() > 4 * self.len + 64 {
            self.rebuild();
        }
        let place = self.ids.partition_point(|id| *id < first);
        let ((early_ids, late_ids), (early, late)) = (self.ids.split_at(place), self.values.split_at_mut(place));
        let all = late_ids.iter().zip(late).chain(early_ids.iter().zip(early));
        all.filter_map(|(id, value)| Some((*id, value.as_mut()?)))
    }
}

/// The id's slot. Ids are mostly spread evenly, so the search starts where the id would then be, and seldom misses the
/// CPU's cache more than once.
#[inline]
fn slot_among(ids: &[ActorId], id: ActorId) -> Option<usize> {
    let (guess, mut reach) = (likely_slot(ids, id)?, 1);
    loop {
        let (low, high) = (guess.saturating_sub(reach), (guess + reach).min(ids.len() - 1));
        if ids[low] <= id && id <= ids[high] {
            return ids[low..=high].binary_search(&id).ok().map(|place| low + place);
        }
        reach *= 8;
    }
}

/// `None` if the id is outside the range of `ids`.
#[inline]
fn likely_slot(ids: &[ActorId], id: ActorId) -> Option<usize> {
    let (first, last) = ids.first().zip(ids.last()).filter(|&(first, last)| (*first..=*last).contains(&id))?;
    let share = (id.0 - first.0) as f64 / (last.0 - first.0).max(1) as f64;
    Some((share * (ids.len() - 1) as f64 + 0.5) as usize)
}

fn merge<T>(
    one: impl Iterator<Item = (ActorId, T)>,
    other: impl Iterator<Item = (ActorId, T)>,
) -> impl Iterator<Item = (ActorId, T)> {
    let (mut one, mut other) = (one.peekable(), other.peekable());
    std::iter::from_fn(move || match one.peek() {
        Some(&(id, _)) => other.next_if(|(first, _)| *first < id).or_else(|| one.next()),
        None => other.next(),
    })
}

impl<T: Serialize> Serialize for DenseActorMap<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;

        let mut map = serializer.serialize_map(Some(self.len))?;
        self.iter().try_for_each(|(id, value)| map.serialize_entry(&id, value))?;
        map.end()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for DenseActorMap<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let unslotted = BTreeMap::deserialize(deserializer)?;
        Ok(Self { len: unslotted.len(), unslotted, ..Self::default() })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_paused_value_is_skipped_until_its_pause_ends_or_it_is_replaced_or_roused() {
        let mut map = DenseActorMap::default();
        (0..200).for_each(|id| map.insert(ActorId(id), (id % 4) as u8));
        for pass in 0..9 {
            map.insert(ActorId(3), 3);
            let mut seen = vec![Vec::new(); 1 + pass as usize % 3];
            let skip = |ActorId(id), seen: &mut Vec<_>| seen.push((id, false));
            map.retain_unpaused(
                &mut seen,
                &[ActorId(7), ActorId(131), ActorId(500)],
                |_| {},
                Some(skip),
                |ActorId(id), pause, seen| {
                    seen.push((id, true));
                    (id < 190).then_some(Pause { passes: *pause, is_reported: id % 3 == 0 })
                },
            );
            let expected = (0..if pass == 0 { 200 } else { 190 })
                .map(|id| (id, [3, 7, 131].contains(&id) || pass % (id % 4 + 1) == 0));
            let expected = expected.filter(|&(id, is_visited)| is_visited || id % 3 == 0);
            assert!(seen.into_iter().flatten().eq(expected), "pass {pass}");
        }
    }

    #[test]
    fn inserting_many_at_once_is_like_inserting_each() {
        let (mut map, mut plain) = (DenseActorMap::default(), BTreeMap::new());
        for pass in 1..12u64 {
            let ids = (0..9000).filter(|id| id * id % 13 <= pass && (id + pass) % 3 > 0).map(ActorId);
            let entries: Vec<_> = ids.map(|id| (id, (id, pass))).collect();
            let mut replaced = map.insert_all(entries.clone(), pass as usize % 5 + 1);
            replaced.sort();
            assert!(replaced.into_iter().eq(entries.into_iter().filter_map(|(id, value)| plain.insert(id, value))));
            assert_eq!(map.len(), plain.len());
            map.retain(&mut [()], |id, _, ()| id.0 % 7 != pass % 7);
            plain.retain(|id, _| id.0 % 7 != pass % 7);
            assert!(map.iter().eq(plain.iter().map(|(id, value)| (*id, value))), "pass {pass}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_is_an_ordered_map(changes in prop::collection::vec((0..40u8, 0..300u64), 0..600)) {
            let (mut map, mut plain) = (DenseActorMap::default(), BTreeMap::new());
            for (value, (change, number)) in changes.into_iter().enumerate() {
                // Some ids lie far from the rest, as those of migrants do.
                let id = ActorId(number << if number % 50 == 0 { 50 } else { 0 });
                match change {
                    0 => {
                        let (keeps, mut seen) = (|id: ActorId| id.0 % 7 < number % 9, vec![Vec::new(); 1 + value % 4]);
                        map.retain(&mut seen, |id, _, seen| (seen.push(id), keeps(id)).1);
                        prop_assert!(seen.iter().flatten().eq(plain.keys()));
                        plain.retain(|id, _| keeps(*id));
                    }
                    1 => {
                        let rotated = plain.range(id..).chain(plain.range(..id)).map(|(id, _)| *id);
                        prop_assert!(map.iter_mut_from(id).map(|(id, _)| id).eq(rotated));
                    }
                    2..8 => _ = (map.remove(id), plain.remove(&id)),
                    _ => _ = (map.insert(id, value), plain.insert(id, value)),
                }
                prop_assert_eq!((map.len(), map.get(id)), (plain.len(), plain.get(&id)));
            }
            prop_assert!(map.iter().eq(plain.iter().map(|(id, value)| (*id, value))));
        }
    }
}
