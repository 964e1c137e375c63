//! Keeps a running world on disk. No tick runs until its inputs are in the journal.

use std::sync::Arc;
use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

use greenroom_kernel::{Answer, Failure, Tick};
use greenroom_storage::FORMAT_VERSION;

use super::Scheduler;
use super::clock::Ending;
use super::input::text;
use crate::persistence::{
    Amendment, Append, Checkpoint, History, Input, JournalEntry, Snapshot, SpoolLimits, Store, TickRecord, Writing,
    lease_ticks,
};
use crate::runtime::{Address, AppendError, Crashed, Replica, ReplicatedRecord, encode};
use crate::shard::Prepare;

/// A checkpoint is also due after this much journal.
const JOURNAL_BYTES_MAX: usize = 64 << 20;
/// The fraction of a tick period that may be spent on preparing a checkpoint.
const PREPARING_FRACTION: f64 = 0.4;
/// A world with a replica waits this long for its own disk, and then lets another process take over.
const DISK_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Journal {
    store: Address<Store>,
    /// A new world's first checkpoint. It is written with the first entry.
    genesis: Option<Box<Snapshot>>,
    spool_limits: SpoolLimits,
    /// Before this tick, an entry is written only if there is an input. So a director that fails to start leaves no
    /// history. It is 0 once the director has started.
    unrecorded_before: Tick,
    /// The amendment to write with the next entry.
    amendment: Option<Amendment>,
    /// The first tick since the last entry. `ticks` has the records from there on.
    from: Tick,
    ticks: Vec<TickRecord>,
    lease: Tick,
    /// Inputs that have no requester to retry them, kept here after a failed write.
    deferred: Vec<Input>,
    is_failing: bool,
    checkpoint_period: Duration,
    checkpoint_due: Instant,
    bytes_since_checkpoint: usize,
    /// The longest delay of a tick so far, for the checkpoint that is being prepared.
    longest_pause: Duration,
    writing: Option<Writing>,
}

/// The journal that a recovery has run. It counts towards the next checkpoint, so that a process that keeps dying
/// within the checkpoint period does not make each recovery longer than the last.
#[derive(Default)]
pub(crate) struct Replayed {
    pub ticks: u64,
    pub bytes: usize,
}

/// Why an entry was not written.
struct Unwritten {
    problem: String,
    /// The replica may have the entry, so its inputs may take effect in the process that takes over.
    may_take_effect: bool,
}

impl From<String> for Unwritten {
    fn from(problem: String) -> Self {
        Self { problem, may_take_effect: false }
    }
}

/// Writes a record to the replica, if there is one, and then to the folder. So the folder never has a record that the
/// replica has refused.
async fn append(
    store: &Address<Store>,
    replica: Option<Arc<dyn Replica>>,
    entry: &JournalEntry,
    record: Vec<u8>,
    precedes_checkpoint: bool,
) -> Result<Result<(), Unwritten>, Crashed> {
    if let Some(replica) = replica.clone() {
        let copy = ReplicatedRecord { bytes: record.clone(), tick: entry.next.0, precedes_checkpoint };
        if let Err(error) = replica.append(copy).await {
            let may_take_effect = matches!(error, AppendError::Unconfirmed);
            return Ok(Err(Unwritten { problem: error.to_string(), may_take_effect }));
        }
    }
    // A lost record that a replica has cannot simply be made again, since the two would then differ.
    let is_expendable = entry.only_renews_the_lease() && replica.is_none();
    let writing = store.post(entry.inputs.len().max(1), Append { record, is_expendable });
    let Some(replica) = replica else { return Ok(writing.await?.map_err(Unwritten::from)) };
    let hung = || Ok(Err(format!("the disk has taken {} s for one write", DISK_PATIENCE.as_secs())));
    let written = tokio::time::timeout(DISK_PATIENCE, writing).await.unwrap_or_else(|_| hung())?;
    Ok(written.map_err(|problem| {
        replica.abandon(&problem);
        Unwritten { problem, may_take_effect: true }
    }))
}

impl Journal {
    fn may_stay_empty(&self, tick: Tick) -> bool {
        self.genesis.is_some() && tick < self.unrecorded_before
    }
}

impl Scheduler {
    /// `replayed` is `None` if the folder has no history yet.
    pub(crate) async fn keep_journal(
        &mut self,
        store: greenroom_storage::Store,
        replayed: Option<Replayed>,
        amendment: Option<Amendment>,
        checkpoint_period: Duration,
    ) -> Result<std::io::Result<()>, Crashed> {
        let (is_new, replayed) = (replayed.is_none(), replayed.unwrap_or_default());
        let replayed_time = self.period().mul_f64(replayed.ticks as f64);
        let spool_limits = self.spool_limits(store.folder());
        let store = match Address::start_apart("store".into(), "store", Store(store), &self.shared.metrics, false) {
            Ok(store) => store,
            Err(error) => return Ok(Err(error)),
        };
        let tick = self.state.tick;
        // In a cluster every tick is journalled, because other worlds must not hear of a tick that a crash could undo.
        let awaits_director = tick == Tick(0) && self.views.cluster.is_none();
        let genesis = if is_new { Some(Box::new(self.snapshot(spool_limits.clone()).await?)) } else { None };
        self.trace_turns();
        self.journal = Some(Journal {
            store,
            spool_limits,
            genesis,
            unrecorded_before: Tick(if awaits_director { History::TICKS_MAX } else { 0 }),
            amendment,
            from: tick,
            ticks: Vec::new(),
            lease: tick,
            deferred: Vec::new(),
            is_failing: false,
            checkpoint_period,
            checkpoint_due: Instant::now() + checkpoint_period.saturating_sub(replayed_time),
            bytes_since_checkpoint: replayed.bytes,
            longest_pause: Duration::ZERO,
            writing: None,
        });
        Ok(Ok(()))
    }

    pub(super) fn replica(&self) -> Option<Arc<dyn Replica>> {
        self.subsystems.resources().replica.get().cloned()
    }

    /// Closes the data folder. No tick may run afterwards.
    pub(crate) fn drop_journal(&mut self) {
        self.journal = None;
    }

    /// Writes a new world's first checkpoint, unless that has been done.
    pub(crate) async fn write_genesis(&mut self) -> Result<Result<(), String>, Crashed> {
        let Some(journal) = &mut self.journal else { return Ok(Ok(())) };
        let Some(genesis) = &journal.genesis else { return Ok(Ok(())) };
        let written = outcome(journal.store.post(1, Checkpoint(genesis.clone(), None)).await?);
        journal.genesis.take_if(|_| written.is_ok());
        Ok(written)
    }

    pub(super) fn note_director_started(&mut self) {
        self.journal.iter_mut().for_each(|journal| journal.unrecorded_before = Tick(0));
    }

    /// Journals what the next tick depends on, and returns its inputs. `None` if the write fails, and then the tick
    /// must not run.
    pub(super) async fn write_ahead(&mut self, mut inputs: Vec<Input>) -> Result<Option<Vec<Input>>, Crashed> {
        let (tick, lease) = (self.state.tick, lease_ticks(&self.program.rules));
        inputs.splice(..0, self.journal.iter_mut().flat_map(|journal| journal.deferred.drain(..)));
        let (stays_paused, replica) = (self.stays_paused(&inputs), self.replica());
        let Some(journal) = &mut self.journal else { return Ok(Some(inputs)) };
        let is_covered = match replica {
            Some(replica) => stays_paused || tick < journal.lease && replica.is_current(),
            None => tick < journal.lease || tick == Tick(0) || journal.may_stay_empty(tick) || stays_paused,
        };
        if inputs.is_empty() && is_covered && !journal.is_failing {
            return Ok(Some(inputs));
        }
        let lease = if stays_paused { tick } else { tick.after(lease) };
        let (inputs, written) = self.write_entry(inputs, lease, false).await?;
        let Err(Unwritten { problem, may_take_effect }) = written else { return Ok(Some(inputs)) };
        // Requests that may take effect get no answer here. They fail when the world halts, which it does next.
        for input in inputs.into_iter().filter(|_| !may_take_effect) {
            match &mut self.journal {
                Some(journal) if !input.is_asked() => journal.deferred.push(input),
                _ => self.shared.requests.answer(input.ticket, Answer::Failed(Failure::Storage), text(&problem)),
            }
        }
        Ok(None)
    }

    async fn write_entry(
        &mut self,
        inputs: Vec<Input>,
        lease: Tick,
        precedes_checkpoint: bool,
    ) -> Result<(Vec<Input>, Result<(), Unwritten>), Crashed> {
        let (mut written, replica) = (self.write_genesis().await?.map_err(Unwritten::from), self.replica());
        let Some(journal) = &mut self.journal else { return Ok((inputs, Ok(()))) };
        let (ticks, amendment) = (journal.ticks.clone(), journal.amendment.clone());
        let entry = JournalEntry {
            from: journal.from,
            ticks,
            next: self.state.tick,
            inputs,
            lease,
            format: FORMAT_VERSION,
            amendment,
        };
        if written.is_ok() {
            let record = encode(&entry);
            journal.bytes_since_checkpoint += record.len();
            let (meters, bytes) = (&self.shared.metrics.store, record.len() as u64);
            let timer = meters.journal_write.start_timer();
            written = append(&journal.store, replica, &entry, record, precedes_checkpoint).await?;
            timer.observe_duration();
            meters.journal_bytes.inc_by(if written.is_ok() { bytes } else { 0 });
        }
        if written.is_ok() {
            (journal.from, journal.lease, journal.amendment) = (entry.next, lease, None);
            journal.ticks.clear();
        }
        match (std::mem::replace(&mut journal.is_failing, written.is_err()), &written) {
            (false, Err(Unwritten { problem, may_take_effect: false })) => {
                tracing::error!("the world is paused until its journal can be written: {problem}")
            }
            (true, Ok(())) => tracing::info!("the journal can be written again, and the world goes on"),
            _ => {}
        }
        self.shared.metrics.store.failing.set(written.is_err().into());
        Ok((entry.inputs, written))
    }

    /// Records how a tick went. If real time cut the tick short, or a debugger changed it, that is journalled before anyone
    /// sees the outcome.
    pub(super) async fn record(&mut self, record: TickRecord) -> Result<(), Crashed> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        let has_input = record.has_input();
        if has_input || !record.traces.is_empty() {
            journal.ticks.push(record);
        }
        if has_input && !journal.may_stay_empty(self.state.tick) {
            // After a failure the next tick tries again.
            drop(self.write_entry(Vec::new(), self.state.tick.after(lease_ticks(&self.program.rules)), false).await?);
        }
        Ok(())
    }

    /// Says whether a recovery would run every tick that has run. A new world's first ticks have no entry, so this
    /// writes one for them, unless the director has just failed to start.
    pub(super) async fn make_durable(&mut self) -> Result<bool, Crashed> {
        let tick = self.state.tick;
        if self.is_on_disk() && self.journal.as_ref().is_some_and(|journal| journal.lease < tick) {
            if self.current.ending == Some(Ending::DirectorFailed) {
                return Ok(false);
            }
            // After a failure the next tick tries again.
            drop(self.write_entry(Vec::new(), tick, false).await?);
        }
        Ok(self.is_on_disk())
    }

    pub(super) fn is_on_disk(&self) -> bool {
        self.journal.as_ref().is_none_or(|journal| !journal.is_failing)
    }

    /// Between two ticks: collects the last checkpoint's result, and prepares the next checkpoint if it is due.
    pub(super) async fn tend_checkpoints(&mut self) -> Result<(), Crashed> {
        let (began, period, metrics) = (Instant::now(), self.period(), self.shared.metrics.clone());
        let is_wanted = self.replica().is_some_and(|replica| replica.wants_checkpoint());
        let Some(journal) = &mut self.journal else { return Ok(()) };
        match journal.writing.as_ref().map(Writing::try_recv) {
            Some(Err(TryRecvError::Empty)) => return Ok(()),
            Some(Ok(written)) => {
                metrics.store.count_checkpoint(written.as_ref().ok().copied());
                written
                    .err()
                    .into_iter()
                    .for_each(|problem| tracing::error!("a checkpoint was not written: {problem}"));
            }
            Some(Err(TryRecvError::Disconnected)) | None => {}
        }
        journal.writing = None;
        let is_due =
            is_wanted || began >= journal.checkpoint_due || journal.bytes_since_checkpoint >= JOURNAL_BYTES_MAX;
        if !is_due || self.current.ending.is_some() || journal.may_stay_empty(self.state.tick) {
            return Ok(());
        }
        let until = began + period.mul_f64(PREPARING_FRACTION);
        let mut is_prepared = true;
        let prepare = || Prepare { until, limits: journal.spool_limits.clone() };
        for reply in self.shards.iter().map(|shard| shard.address.post(1, prepare())).collect::<Vec<_>>() {
            is_prepared &= reply.await?;
        }
        let writing = if is_prepared { self.begin_checkpoint().await?.ok() } else { None };
        let Some(journal) = &mut self.journal else { return Ok(()) };
        let pause = began.elapsed();
        metrics.store.checkpoint_pause.observe(pause.as_secs_f64());
        journal.longest_pause = journal.longest_pause.max(pause);
        if writing.is_some() {
            metrics.store.longest_pause.set(std::mem::take(&mut journal.longest_pause).as_secs_f64());
        }
        journal.writing = writing;
        Ok(())
    }

    /// First writes an entry that ends the lease, so that the journal after the checkpoint does not depend on earlier
    /// entries.
    async fn begin_checkpoint(&mut self) -> Result<Result<Writing, String>, Crashed> {
        if let (_, Err(Unwritten { problem, .. })) = self.write_entry(Vec::new(), self.state.tick, true).await? {
            return Ok(Err(problem));
        }
        // Only at a close can a checkpoint still be in progress. This one supersedes it, so its result is ignored.
        self.journal.as_mut().and_then(|journal| journal.writing.take()).map(outcome);
        let replica = self.replica();
        let lacking = || Ok(Err("there is no data folder".into()));
        let Some(journal) = &self.journal else { return lacking() };
        let snapshot = Box::new(self.snapshot(journal.spool_limits.clone()).await?);
        let Some(journal) = &mut self.journal else { return lacking() };
        (journal.checkpoint_due, journal.bytes_since_checkpoint) = (Instant::now() + journal.checkpoint_period, 0);
        journal.store.post(1, Checkpoint(snapshot, replica)).await.map(Ok)
    }

    /// Finishes what is being written, and leaves a checkpoint of the world as it is.
    pub async fn close(&mut self) -> Result<Result<(), String>, Crashed> {
        self.bookkeeping.job_results = self.subsystems.finish_snapshot_jobs();
        let Some(journal) = &mut self.journal else { return Ok(Ok(())) };
        if journal.genesis.is_some() && self.current.last_ending == Some(Ending::DirectorFailed) {
            return Ok(Ok(()));
        }
        Ok(self.begin_checkpoint().await?.and_then(outcome))
    }
}

fn outcome(writing: Writing) -> Result<(), String> {
    writing.recv().unwrap_or_else(|_| Err("the writer has failed".into())).map(drop)
}
