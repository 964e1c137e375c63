//! Running history again: to recover at a start, and to check that it comes out the same.

use std::collections::BTreeMap;

use greenroom_kernel::{ActorId, Tick};
use greenroom_storage::Save;
use xxhash_rust::xxh3::xxh3_128;

use super::Scheduler;
use super::clock::Ending;
use super::tick::RoundLimit;
use crate::persistence::{Action, History, Input, NamedSections, TickRecord, read_records};
use crate::runtime::Crashed;
use crate::telemetry::look_up;

/// A moment in a history. A paused world can write several entries before one tick, so a moment also counts the
/// entries.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub tick: Tick,
    pub entries: u64,
}

/// The first difference between a replay and the journal or a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at tick {tick}, {what} differs from the record")]
pub struct Divergence {
    pub tick: u64,
    pub what: String,
}

impl Moment {
    pub fn last_before(tick: Tick) -> Self {
        Self { tick, entries: u64::MAX }
    }
}

impl Scheduler {
    /// Runs up to `to`, or until the world ends, and returns the first tick that differs from the record. With `stops`,
    /// the run ends at that tick.
    pub(crate) async fn replay_history(
        &mut self,
        history: &mut History,
        to: Moment,
        stops: bool,
    ) -> Result<Option<Divergence>, Crashed> {
        let mut first = None;
        self.trace_turns();
        std::mem::swap(&mut self.current.hooks, &mut history.hooks);
        while self.state.tick <= to.tick && self.current.last_ending.is_none() && !(stops && first.is_some()) {
            let inputs = self.run_pause_again(history, to.entries).await?;
            let Some(inputs) = inputs.filter(|_| self.state.tick < to.tick) else { break };
            history.inputs.remove(&self.state.tick);
            let recorded = history.ticks.remove(&self.state.tick);
            let limit = recorded.as_ref().and_then(|record| record.cut).map_or(RoundLimit::None, RoundLimit::Rounds);
            self.current.recorded_edits = recorded.iter().flat_map(|record| &record.edits).cloned().collect();
            let record = self.run_rounds_and_phases(inputs, limit).await?;
            self.current.recorded_edits.clear();
            let recorded = recorded.filter(|_| history.checked.contains(&record.tick));
            first = first.or_else(|| self.compare(&record, recorded.as_ref()?));
            self.replay_ending(history.reached > record.tick);
        }
        std::mem::swap(&mut self.current.hooks, &mut history.hooks);
        Ok(first)
    }

    /// For a follower: silently runs the ticks that the history describes, and stops at the first that differs.
    pub(crate) async fn follow(&mut self, history: &mut History) -> Result<Option<Divergence>, Crashed> {
        history.checked.start = history.checked.start.max(history.amended_before);
        // The leader has written another entry, so its world has not ended after all.
        if history.reached > self.state.tick || history.inputs.values().any(|batches| !batches.is_empty()) {
            self.current.last_ending = None;
        }
        self.mute(true);
        let divergence = self.replay_history(history, Moment::last_before(history.reached), true).await?;
        self.show_frame();
        Ok(divergence)
    }

    /// Decides whether a replayed ending still stands. It does not if a later entry exists, because a later process
    /// then continued the world. A director that failed is always tried again.
    fn replay_ending(&mut self, has_later_entry: bool) {
        self.current.last_ending =
            self.current.ending.take().filter(|ending| !has_later_entry && *ending != Ending::DirectorFailed);
    }

    /// Queues another start of a director that failed. Call it at startup, after queueing the reload of the current
    /// scripts.
    pub fn retry_failed_director(&mut self) {
        self.hold(self.bookkeeping.has_failed_director.then_some(Action::StartDirector));
    }

    /// Applies the inputs that arrived while the world was paused before the next tick, and returns that tick's own
    /// inputs. `None` if the world stayed paused.
    async fn run_pause_again(&mut self, history: &mut History, entries: u64) -> Result<Option<Vec<Input>>, Crashed> {
        let batches = history.inputs.entry(self.state.tick).or_default();
        while batches.first().is_some_and(|(number, inputs)| *number <= entries && self.stays_paused(inputs)) {
            let (_, inputs) = batches.remove(0);
            if !inputs.is_empty() {
                self.take_in_pause(inputs).await?;
                self.replay_ending(!batches.is_empty() || history.reached > self.state.tick);
            }
        }
        let inputs: Vec<_> = batches.iter().flat_map(|(_, inputs)| inputs).cloned().collect();
        Ok((!self.stays_paused(&inputs)).then_some(inputs))
    }

    pub(crate) fn name(&self, id: ActorId) -> String {
        look_up(&self.program, &self.views.roster, id)
    }

    fn compare(&self, record: &TickRecord, recorded: &TickRecord) -> Option<Divergence> {
        let (ours, theirs) = (BTreeMap::from_iter(record.traces.clone()), BTreeMap::from_iter(recorded.traces.clone()));
        let differs = |id: &ActorId| ours.get(&(id.0 as u8)) != theirs.get(&(id.0 as u8));
        if ours == theirs {
            return None;
        }
        let mut suspects: Vec<_> = self.current.traces.iter().map(|(id, _)| *id).filter(differs).collect();
        if suspects.is_empty() {
            suspects.extend(self.views.roster.sorted().into_iter().map(|(id, _)| id).filter(differs));
        }
        suspects.sort_unstable();
        suspects.dedup();
        let what = match suspects.first() {
            None => "an actor that no longer exists".into(),
            Some(&first) => match suspects.iter().filter(|id| id.0 as u8 == first.0 as u8).count() {
                1 => self.name(first),
                count => format!(
                    "{}, or one of the {} others whose ids are a multiple of 256 higher,",
                    self.name(first),
                    count - 1
                ),
            },
        };
        Some(Divergence { tick: record.tick.0, what })
    }

    /// Compares the whole world with a checkpoint of this tick.
    pub(crate) async fn compare_with(&mut self, checkpoint: &Save) -> Result<Option<Divergence>, Crashed> {
        let (our_actors, ours) = (BTreeMap::from_iter(self.digests().await?), self.outline().await?.subsystems);
        let Ok(theirs) = NamedSections::of(checkpoint) else {
            return Ok(Some(Divergence {
                tick: self.state.tick.0.saturating_sub(1),
                what: "the list of subsystems".into(),
            }));
        };
        let mut their_actors = BTreeMap::new();
        // Records that cannot be read show as actors that differ.
        let read = read_records(&theirs, |batch| {
            their_actors.extend(batch.iter().map(|(id, record)| (*id, xxh3_128(record))));
            Ok(())
        });
        read.unwrap_or_default();
        let actor =
            our_actors.keys().chain(their_actors.keys()).filter(|id| our_actors.get(id) != their_actors.get(id)).min();
        let subsystem = ours.into_iter().find(|(name, state)| theirs.bytes(name) != Ok(Some(state.to_vec())));
        let what = actor.map(|id| self.name(*id)).or(subsystem.map(|(name, _)| format!("the {name} subsystem")));
        Ok(what.map(|what| Divergence { tick: self.state.tick.0.saturating_sub(1), what }))
    }
}
