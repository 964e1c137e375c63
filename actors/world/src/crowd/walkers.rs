//! Passing wishes from the walks to the agents, and results back.
//!
//! The walks are listed by actor id. The agents are listed by where they are, so that neighbours share the CPU's cache.
//! As a tick begins, [`Walkers::match_up`] finds each walk's agent, so that the agent can look up its wish. As the tick
//! ends, [`Walkers::report`] lists what the agents did, by actor id again.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use greenroom_kernel::{ActorId, Places, prefetch_item};

use super::figure::Track;
use super::share::Answer;
use super::steered::SteeredStretch;
use super::wish::Wish;
use crate::moves::Moves;
use crate::parallel::run_in_parallel;
use crate::point::Point;

/// In place of the index of a wish: the agent has no walk or waits in a queue, or its walk is waiting for a moving glide
/// to end.
pub(super) const NONE: u32 = u32::MAX;
pub(super) const GLIDING: u32 = u32::MAX - 1;
/// So many walkers at a time are copied from one order to the other, in a loop in which the cache misses overlap.
const BATCH: usize = 64;

#[derive(Default)]
pub(super) struct Walkers {
    /// By slot, the index of the agent's wish, [`GLIDING`] or [`NONE`]. Between ticks, all are `NONE`.
    indexes: Vec<AtomicU32>,
    stretches: Vec<Stretch>,
}

/// What goes with one stretch of [`Moves::steered`]. It is aligned so that threads share no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Stretch {
    /// The slots of the walkers' agents. [`NONE`] stands for no agent.
    slots: Vec<u32>,
    /// The walkers that have made a wish, with their slots.
    wishers: Vec<(ActorId, u32)>,
    results: Moves,
}

/// The tick's wishes, by slot.
#[derive(Clone, Copy)]
pub(super) struct Wishes<'a> {
    stretches: &'a [SteeredStretch],
    stretch_bits: u32,
    indexes: &'a [AtomicU32],
}

impl<'a> Wishes<'a> {
    /// The index of the agent's wish, [`GLIDING`] or [`NONE`].
    #[inline(always)]
    pub fn index(self, slot: u32) -> u32 {
        self.indexes[slot as usize].load(Relaxed)
    }

    /// [`Self::index`] for each of those slots.
    #[inline(always)]
    pub fn indexes(self, slots: &Range<u32>) -> impl Iterator<Item = u32> + use<'a> {
        self.indexes[slots.start as usize..slots.end as usize].iter().map(|index| index.load(Relaxed))
    }

    #[inline(always)]
    pub fn of(self, slot: u32) -> Option<&'a Wish> {
        let (list, place) = self.locate(slot);
        list.get(place)
    }

    /// The place is past the list's end if the agent has no wish.
    #[inline(always)]
    fn locate(self, slot: u32) -> (&'a [Wish], usize) {
        let index = self.index(slot) as usize;
        let stretch =
            self.stretches.get((index % (1 << self.stretch_bits)).min(self.stretches.len().saturating_sub(1)));
        (stretch.map_or(&[], |stretch| &stretch.wishes), index >> self.stretch_bits)
    }

    #[inline(always)]
    pub fn prefetch(self, slot: u32) {
        let (list, place) = self.locate(slot);
        prefetch_item(list, place.min(list.len()));
    }
}

/// So many low bits of a wish's index are the number of its stretch. The other bits are its place in that stretch.
fn stretch_bits(moves: &Moves) -> u32 {
    moves.steered.stretches.len().next_power_of_two().ilog2()
}

impl Walkers {
    /// Finds the agent of each steered walk. `places` has the agents' slots, which are below `slots`.
    pub fn match_up(&mut self, places: &Places, slots: usize, moves: &Moves) {
        self.indexes.resize_with(slots, || NONE.into());
        self.stretches.resize_with(moves.steered.stretches.len(), Stretch::default);
        let (indexes, stretch_bits) = (&self.indexes[..], stretch_bits(moves));
        run_in_parallel((0..).zip(&mut self.stretches).collect(), |(number, stretch): (usize, _)| {
            let (steered, mut wishes) = (&moves.steered.stretches[number].walkers, 0);
            stretch.slots.clear();
            places.look_up_all(steered, |&(actor, _)| actor, |slot| stretch.slots.push(slot.unwrap_or(NONE)));
            stretch.wishers.resize(steered.len(), (ActorId(0), NONE));
            for (&slot, &(actor, has_wish)) in stretch.slots.iter().zip(steered) {
                if let Some(index) = indexes.get(slot as usize) {
                    index.store(
                        select_unpredictable(has_wish, (wishes << stretch_bits | number) as u32, GLIDING),
                        Relaxed,
                    );
                }
                stretch.wishers[wishes] = (actor, slot);
                wishes += usize::from(has_wish);
            }
            stretch.wishers.truncate(wishes);
        });
    }

    pub fn wishes<'a>(&'a self, moves: &'a Moves) -> Wishes<'a> {
        Wishes { stretches: &moves.steered.stretches, stretch_bits: stretch_bits(moves), indexes: &self.indexes }
    }

    /// Adds to `moves` what has become of the walkers in a tick of so many steps. `moves.ends` is empty, and gets
    /// `other_ends` too, which are sorted.
    pub fn report(
        &mut self,
        (tracks, answers): (&[Track], &[Answer]),
        mut other_ends: &[(ActorId, Point)],
        steps: u8,
        moves: &mut Moves,
    ) {
        if self.stretches.is_empty() {
            return moves.ends.extend_from_slice(other_ends);
        }
        // The first stretch writes straight into the caller's list.
        std::mem::swap(&mut moves.ends, &mut self.stretches[0].results.ends);
        let mut work = Vec::new();
        for (number, stretch) in self.stretches.iter_mut().enumerate() {
            let next = moves.steered.stretches[number + 1..].iter().find_map(|later| later.walkers.first());
            let count = other_ends.partition_point(|(actor, _)| next.is_none_or(|(next, _)| actor < next));
            work.push((stretch, &moves.steered.stretches[number], other_ends.split_off(..count).unwrap_or_default()));
        }
        run_in_parallel(work, |(stretch, steered, other_ends)| {
            stretch.report_ends(&steered.walkers, tracks, other_ends);
            stretch.report_answers(answers, steps);
        });
        std::mem::swap(&mut moves.ends, &mut self.stretches[0].results.ends);
        self.stretches.iter_mut().for_each(|stretch| moves.append(&mut stretch.results));
        if 8 * moves.steered.walker_count() > self.indexes.len() {
            self.indexes.fill_with(|| NONE.into());
        } else {
            let slots = self.stretches.iter().flat_map(|stretch| &stretch.slots);
            slots.filter_map(|&slot| self.indexes.get(slot as usize)).for_each(|index| index.store(NONE, Relaxed));
        }
    }
}

impl Stretch {
    fn report_ends(&mut self, steered: &[(ActorId, bool)], tracks: &[Track], mut others: &[(ActorId, Point)]) {
        let (ends, mut batch) = (&mut self.results.ends, [(ActorId(0), Point::ZERO); BATCH]);
        for (steered, slots) in steered.chunks(BATCH).zip(self.slots.chunks(BATCH)) {
            let mut count = 0;
            for (&slot, &(actor, _)) in slots.iter().zip(steered) {
                let track = tracks.get(slot as usize).unwrap_or(&Track::ABSENT);
                batch[count % BATCH] = (actor, track.at);
                count += usize::from(track.has_moved);
            }
            let mut own = &batch[..count];
            while let Some((&other, rest)) = others.split_first()
                && own.last().is_some_and(|last| other.0 < last.0)
            {
                let earlier = own.partition_point(|&(actor, _)| actor < other.0);
                ends.extend_from_slice(own.split_off(..earlier).unwrap_or_default());
                ends.push(other);
                others = rest;
            }
            ends.extend_from_slice(own);
        }
        ends.extend_from_slice(others);
    }

    fn report_answers(&mut self, answers: &[Answer], steps: u8) {
        let (results, mut batch) = (&mut self.results, [(ActorId(0), Answer::default()); BATCH]);
        let mut coming = self.wishers.iter().skip(BATCH);
        for wishers in self.wishers.chunks(BATCH) {
            coming.by_ref().take(BATCH).for_each(|&(_, slot)| prefetch_item(answers, slot as usize));
            for (copy, &(actor, slot)) in batch.iter_mut().zip(wishers) {
                *copy = (actor, answers.get(slot as usize).copied().unwrap_or_default());
            }
            let batch = || batch[..wishers.len()].iter();
            let ticks = |answer: &Answer| if steps == 1 { answer.glide_steps } else { answer.glide_steps / steps };
            push_some(
                &mut results.facings,
                batch().map(|(actor, answer)| (answer.has_turned, (*actor, answer.facing))),
            );
            push_some(&mut results.glides, batch().map(|(actor, answer)| (ticks(answer) > 0, (*actor, ticks(answer)))));
            results.halts.extend(batch().filter_map(|(actor, answer)| Some((*actor, answer.halt?))));
        }
    }
}

/// Appends the items that come with `true`, of at most [`BATCH`]. It has no branch for the CPU to guess wrong.
#[inline(always)]
fn push_some<T: Copy>(list: &mut Vec<T>, mut items: impl Iterator<Item = (bool, T)>) {
    let Some((is_kept, first)) = items.next() else { return };
    let (mut kept, mut count) = ([first; BATCH], usize::from(is_kept));
    for (is_kept, item) in items {
        kept[count % BATCH] = item;
        count += usize::from(is_kept);
    }
    list.extend_from_slice(&kept[..count]);
}
