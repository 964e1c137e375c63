//! What the journal's records say. With the checkpoint before them, they decide the world's history.

use std::collections::BTreeMap;
use std::ops::Range;

use greenroom_kernel::{ActorId, Rules, Tick};
use greenroom_script::Edit;
use greenroom_storage::FORMAT_VERSION;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::format_2::upgraded_action;
use super::input::Input;
use super::replay_hooks::{Freeze, ReplayHooks};

/// How many ticks the world may run past its last journal entry. A recovery can skip ahead by as many.
pub(crate) fn lease_ticks(rules: &Rules) -> u64 {
    rules.ticks(0.5).min(1000)
}

/// Written, and on disk, before the tick `next` runs.
#[derive(Serialize, Deserialize)]
pub(crate) struct JournalEntry {
    /// The first tick that `ticks` describes. `ticks` covers `from..next`, and omits ticks in which nothing happened.
    pub from: Tick,
    pub ticks: Vec<TickRecord>,
    pub next: Tick,
    pub inputs: Vec<Input>,
    /// The world may run up to this tick with no other input and no further entry. A recovery runs that far, so the
    /// output of those ticks need not wait for the disk. After a clean stop the lease is `next`.
    pub lease: Tick,
    /// The format version of the release that wrote the entry, or 0 before format 3. Releases of one format run a tick
    /// in the same way.
    #[serde(default)]
    pub format: u32,
    #[serde(default)]
    pub amendment: Option<Amendment>,
}

impl JournalEntry {
    /// Replaces a lost entry that had no inputs, and only renewed the lease that expired at `next`.
    pub fn renewal(next: Tick, rules: &Rules) -> Self {
        let (ticks, inputs, lease) = (Vec::new(), Vec::new(), next.after(lease_ticks(rules)));
        Self { from: next, ticks, next, inputs, lease, format: FORMAT_VERSION, amendment: None }
    }

    pub fn only_renews_the_lease(&self) -> bool {
        self.lease > self.next
            && self.inputs.is_empty()
            && self.amendment.is_none()
            && !self.ticks.iter().any(TickRecord::has_input)
    }
}

/// Records that a recovery ran the ticks before this entry differently from the journal. The world continues from the
/// recovery's result.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Amendment {
    pub freezes: Vec<Freeze>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TickRecord {
    pub tick: Tick,
    /// The number of rounds that ran, if the tick ran out of real time.
    pub cut: Option<u32>,
    /// The sum of the actors' traces for each lowest byte of an id. Sums of 0 are left out.
    pub traces: Vec<(u8, u32)>,
    /// What users changed in a debugger during the tick.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
}

impl TickRecord {
    /// Whether the tick would run otherwise without its record.
    pub fn has_input(&self) -> bool {
        self.cut.is_some() || !self.edits.is_empty()
    }
}

/// A hash of something that an actor has done.
pub(crate) type Trace = (ActorId, u32);

pub(crate) fn trace(actor: ActorId, deed: &[u8]) -> Trace {
    (actor, xxh3_64_with_seed(deed, actor.0) as u32)
}

pub(crate) fn sum_up(traces: &[Trace]) -> Vec<(u8, u32)> {
    let mut sums = [0u32; 256];
    traces.iter().for_each(|(actor, trace)| {
        sums[usize::from(actor.0 as u8)] = sums[usize::from(actor.0 as u8)].wrapping_add(*trace)
    });
    (0..=u8::MAX).zip(sums).filter(|(_, sum)| *sum != 0).collect()
}

/// Consecutive journal entries, indexed by tick.
#[derive(Default)]
pub(crate) struct History {
    /// Each entry's inputs, with the entry's number from 1. A tick has several entries only if the world was paused
    /// before it.
    pub inputs: BTreeMap<Tick, Vec<(u64, Vec<Input>)>>,
    /// The record of every tick that the journal describes.
    pub ticks: BTreeMap<Tick, TickRecord>,
    /// The last entry's `next`.
    pub reached: Tick,
    /// The first tick that the history does not cover.
    pub end: Tick,
    /// The ticks that must run exactly as recorded. Ticks that an earlier release ran are exempt.
    pub checked: Range<Tick>,
    /// The tick of the last [`Amendment`].
    pub amended_before: Tick,
    pub hooks: ReplayHooks,
    /// The size of the records.
    pub bytes: usize,
    /// The number of the last entry.
    entries: u64,
}

impl History {
    /// The most ticks that one entry may cover, so that a damaged entry cannot make a recovery endless.
    pub const TICKS_MAX: u64 = 4096;

    /// `records` follow a checkpoint that was taken before the tick `start`.
    pub fn read(records: &[Vec<u8>], start: Tick) -> Result<Self, String> {
        let mut history = Self { reached: start, end: start, checked: start..Tick::NEVER, ..Self::default() };
        records.iter().try_for_each(|record| history.push(record).map(drop))?;
        Ok(history)
    }

    /// Adds the next record, and says whether it has an [`Amendment`].
    pub fn push(&mut self, record: &[u8]) -> Result<bool, String> {
        self.entries += 1;
        self.bytes += record.len();
        let number = self.entries;
        let damaged =
            |problem: &dyn std::fmt::Display| format!("record {number} after the checkpoint is damaged: {problem}");
        let JournalEntry { from, ticks, next, inputs, lease, format, amendment } =
            rmp_serde::from_slice(record).map_err(|error| damaged(&error))?;
        // A new world runs with no lease until its director has started.
        let unleased = if self.end == Tick(0) { Self::TICKS_MAX } else { 1 };
        let is_near = next <= self.end.after(unleased) && lease <= next.after(Self::TICKS_MAX);
        if !is_near
            || ![self.reached, from, next, lease].is_sorted()
            || ticks.iter().any(|record| !(from..next).contains(&record.tick))
        {
            return Err(damaged(&"its ticks are out of order"));
        }
        self.ticks.extend((from.0..next.0).map(Tick).map(|tick| (tick, TickRecord { tick, ..TickRecord::default() })));
        self.ticks.extend(ticks.into_iter().map(|record| (record.tick, record)));
        let inputs = inputs.into_iter().map(|input| Input { action: upgraded_action(input.action), ..input });
        self.inputs.entry(next).or_default().push((number, inputs.collect()));
        (self.reached, self.end) = (next, lease);
        if format != FORMAT_VERSION {
            (self.checked.start, self.hooks.own_from) = (lease, lease);
        }
        let is_amended = amendment.is_some();
        if let Some(Amendment { freezes }) = amendment {
            self.amended_before = next;
            self.hooks.freezes.extend(freezes.into_iter().map(|freeze| (freeze, next)));
        }
        Ok(is_amended)
    }

    /// Adds freezes that the journal does not have yet. From the first freeze on, the ticks differ from the record.
    pub fn add(&mut self, freezes: &[Freeze]) {
        for freeze in freezes {
            self.checked.end = self.checked.end.min(Tick(freeze.from.tick));
            self.hooks.freezes.push((freeze.clone(), self.end));
        }
    }
}
