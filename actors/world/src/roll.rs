//! A map by actor that is gone through far more often than it changes.

use std::collections::BTreeMap;

use greenroom_kernel::ActorId;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::grid::set_bits;
use crate::sharing::share;

/// Its values lie in one list, in the order of their ids. An actor that leaves keeps its place for a while, since it
/// is likely to come back.
#[derive(Clone)]
pub(crate) struct Roll<T> {
    ids: Vec<ActorId>,
    values: Vec<Option<T>>,
    /// A bit for each place that has a value, which spares looking at the others.
    taken: Vec<u64>,
    /// Those that have no place yet.
    newcomers: BTreeMap<ActorId, T>,
    len: usize,
}

impl<T> Default for Roll<T> {
    fn default() -> Self {
        Self { ids: Vec::new(), values: Vec::new(), taken: Vec::new(), newcomers: BTreeMap::new(), len: 0 }
    }
}

impl<T> Roll<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, id: ActorId) -> Option<&T> {
        self.ids.binary_search(&id).map_or_else(|_| self.newcomers.get(&id), |place| self.values[place].as_ref())
    }

    pub fn insert(&mut self, id: ActorId, value: T) {
        let earlier = match self.ids.binary_search(&id) {
            Ok(place) => self.put(place, Some(value)),
            Err(_) => self.newcomers.insert(id, value),
        };
        self.len += usize::from(earlier.is_none());
    }

    pub fn remove(&mut self, id: ActorId) {
        let earlier = match self.ids.binary_search(&id) {
            Ok(place) => self.put(place, None),
            Err(_) => self.newcomers.remove(&id),
        };
        self.len -= usize::from(earlier.is_some());
    }

    fn put(&mut self, place: usize, value: Option<T>) -> Option<T> {
        let bits = &mut self.taken[place / 64];
        *bits = *bits & !(1 << (place % 64)) | u64::from(value.is_some()) << (place % 64);
        std::mem::replace(&mut self.values[place], value)
    }

    /// In the order of the ids.
    pub fn iter(&self) -> impl Iterator<Item = (ActorId, &T)> {
        let placed = self.ids.iter().zip(&self.values).filter_map(|(id, value)| Some((*id, value.as_ref()?)));
        merge(placed, self.newcomers.iter().map(|(id, value)| (*id, value)))
    }

    /// Shows `keep` each value, and removes those that it does not want. Each of `notes` goes with one stretch of the
    /// values, in the order of the ids, and with a thread.
    #[inline]
    pub fn retain<N: Send>(&mut self, notes: &mut [N], keep: impl Fn(ActorId, &mut T, &mut N) -> bool + Sync)
    where
        T: Send,
    {
        if self.newcomers.len() > self.ids.len() / 8 || self.ids.len() > 4 * self.len + 64 {
            self.rebuild();
        }
        let mut newcomers: Vec<_> = self.newcomers.iter_mut().map(|(id, value)| (*id, value)).collect();
        let mut rest =
            Stretch { ids: &self.ids, values: &mut self.values, taken: &mut self.taken, newcomers: &mut newcomers };
        let mut gone = vec![Gone::default(); notes.len()];
        let stretches = (1..=notes.len()).rev().map(|left| rest.split_off(rest.taken.len() / left));
        share(stretches.zip(notes).zip(&mut gone).collect(), |((stretch, notes), gone)| {
            *gone = stretch.retain(
                #[inline(always)]
                |id, value| keep(id, value, notes),
            );
        });
        for Gone { placed, newcomers } in gone {
            self.len -= placed;
            newcomers.into_iter().for_each(|id| self.remove(id));
        }
    }

    /// Gives the newcomers places, and drops the empty ones if they are most.
    fn rebuild(&mut self) {
        let keeps_empty = self.ids.len() <= 3 * self.len;
        let placed = std::mem::take(&mut self.ids).into_iter().zip(std::mem::take(&mut self.values));
        let newcomers = std::mem::take(&mut self.newcomers).into_iter().map(|(id, value)| (id, Some(value)));
        (self.ids, self.values) = merge(placed.filter(|(_, value)| keeps_empty || value.is_some()), newcomers).unzip();
        let bits =
            |values: &[Option<T>]| values.iter().rev().fold(0, |bits, value| bits << 1 | u64::from(value.is_some()));
        self.taken = self.values.chunks(64).map(bits).collect();
    }

    /// From `first` up, and then those before it.
    pub fn iter_mut_from(&mut self, first: ActorId) -> impl Iterator<Item = (ActorId, &mut T)> {
        if !self.newcomers.is_empty() {
            self.rebuild();
        }
        let place = self.ids.partition_point(|id| *id < first);
        let ((early_ids, late_ids), (early, late)) = (self.ids.split_at(place), self.values.split_at_mut(place));
        let all = late_ids.iter().zip(late).chain(early_ids.iter().zip(early));
        all.filter_map(|(id, value)| Some((*id, value.as_mut()?)))
    }
}

/// Some of a roll's places, and the newcomers among them.
struct Stretch<'a, 'v, T> {
    ids: &'a [ActorId],
    values: &'a mut [Option<T>],
    taken: &'a mut [u64],
    newcomers: &'a mut [(ActorId, &'v mut T)],
}

/// How many places a stretch has emptied, and the newcomers that are yet to be removed.
#[derive(Clone, Default)]
struct Gone {
    placed: usize,
    newcomers: Vec<ActorId>,
}

impl<T> Stretch<'_, '_, T> {
    /// Takes off the places of the first so many words of `taken`.
    fn split_off(&mut self, words: usize) -> Self {
        let places = self.ids.len().min(64 * words);
        let next = self.ids.get(places);
        let newcomers = self.newcomers.partition_point(|(id, _)| next.is_none_or(|next| id < next));
        Self {
            ids: self.ids.split_off(..places).unwrap_or_default(),
            values: self.values.split_off_mut(..places).unwrap_or_default(),
            taken: self.taken.split_off_mut(..words).unwrap_or_default(),
            newcomers: self.newcomers.split_off_mut(..newcomers).unwrap_or_default(),
        }
    }

    #[inline(always)]
    fn retain(self, mut keep: impl FnMut(ActorId, &mut T) -> bool) -> Gone {
        let (mut newcomers, mut gone) = (self.newcomers.iter_mut().peekable(), Gone::default());
        for (first, bits) in (0..).step_by(64).zip(self.taken) {
            for bit in set_bits(*bits) {
                let (id, place) = (self.ids[first + bit as usize], &mut self.values[first + bit as usize]);
                while let Some((id, value)) = newcomers.next_if(|(newcomer, _)| *newcomer < id) {
                    gone.newcomers.extend((!keep(*id, value)).then_some(*id));
                }
                if place.as_mut().is_some_and(|value| !keep(id, value)) {
                    (*place, *bits, gone.placed) = (None, *bits & !(1 << bit), gone.placed + 1);
                }
            }
        }
        newcomers.for_each(|(id, value)| gone.newcomers.extend((!keep(*id, value)).then_some(*id)));
        gone
    }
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

impl<T: Serialize> Serialize for Roll<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;

        let mut map = serializer.serialize_map(Some(self.len))?;
        self.iter().try_for_each(|(id, value)| map.serialize_entry(&id, value))?;
        map.end()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Roll<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let newcomers = BTreeMap::deserialize(deserializer)?;
        Ok(Self { len: newcomers.len(), newcomers, ..Self::default() })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_is_an_ordered_map(changes in prop::collection::vec((0..40u8, 0..300u64), 0..600)) {
            let (mut roll, mut plain) = (Roll::default(), BTreeMap::new());
            for (value, (change, number)) in changes.into_iter().enumerate() {
                let id = ActorId(number);
                match change {
                    0 => {
                        let (keeps, mut seen) = (|id: ActorId| id.0 % 7 < number % 9, vec![Vec::new(); 1 + value % 4]);
                        roll.retain(&mut seen, |id, _, seen| (seen.push(id), keeps(id)).1);
                        prop_assert!(seen.iter().flatten().eq(plain.keys()));
                        plain.retain(|id, _| keeps(*id));
                    }
                    1 => {
                        let rotated = plain.range(id..).chain(plain.range(..id)).map(|(id, _)| *id);
                        prop_assert!(roll.iter_mut_from(id).map(|(id, _)| id).eq(rotated));
                    }
                    2..8 => _ = (roll.remove(id), plain.remove(&id)),
                    _ => _ = (roll.insert(id, value), plain.insert(id, value)),
                }
                prop_assert_eq!((roll.len(), roll.get(id)), (plain.len(), plain.get(&id)));
            }
            prop_assert!(roll.iter().eq(plain.iter().map(|(id, value)| (*id, value))));
        }
    }
}
