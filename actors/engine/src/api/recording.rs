//! A data folder's history, to be run from any tick and as often as a debugger likes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use greenroom_kernel::Tick;
use greenroom_script::Scripts;
use greenroom_storage::{ReadOnlyStore, Save, open_save};

use super::Engine;
use super::start::{Options, StartError, Storage, THREADS_MAX, bad, bad_file, checkpoints_to_replay};
use crate::persistence::{Hibernation, History, WorldState, scripts_of, tick_of};
use crate::scheduler::{Divergence, Moment};

/// A snapshot is taken once the ticks since the last start have run for this long, and for `SNAPSHOT_SPACING` times
/// as long as it takes to write or load one.
const SNAPSHOT_PERIOD_MIN: Duration = Duration::from_millis(100);
const SNAPSHOT_SPACING: u32 = 2;
const SNAPSHOTS_MAX: usize = 32;
const SNAPSHOT_BYTES_MAX: u64 = 1 << 30;

/// The journal from one checkpoint on.
#[derive(Clone, Copy)]
struct Origin {
    /// The index of the first record after the checkpoint.
    record: usize,
    tick: Tick,
}

/// A world between two ticks, from which the history can be run.
struct Start {
    /// Its file stays open, so it can be read even after it has been deleted.
    save: Save,
    origin: Origin,
    /// `None` for a checkpoint of the folder.
    snapshot: Option<Snapshot>,
}

/// A save that a playback has taken on its way.
struct Snapshot {
    bytes: u64,
    /// How many of the entries that stand before its tick have yet to enter the world.
    entries_left: usize,
}

pub struct Recording {
    path: PathBuf,
    records: Vec<Vec<u8>>,
    starts: BTreeMap<u64, Start>,
    end: u64,
    /// Off for a history that is run only once.
    pub takes_snapshots: bool,
}

/// One run of a [`Recording`].
pub struct Playback {
    pub engine: Engine,
    history: Option<History>,
    origin: Origin,
    /// The time that its ticks have taken since it last passed a start, and the time that a start costs.
    busy: Duration,
    start_cost: Duration,
}

impl Recording {
    /// It changes nothing on disk, and a service may be writing to the folder.
    pub fn open(path: &Path) -> Result<Self, StartError> {
        let folder = ReadOnlyStore::open(path).map_err(bad)?;
        let (mut starts, mut first) = (BTreeMap::new(), None);
        for position in checkpoints_to_replay(&folder, None) {
            let read = folder.checkpoint(position).map_err(bad);
            let read =
                read.and_then(|(path, save)| Ok((tick_of(&save).map_err(|problem| bad_file(&path, problem))?, save)));
            match read {
                Ok((tick, save)) => {
                    let origin = Origin { record: (position - *first.get_or_insert(position)) as usize, tick };
                    starts.entry(tick.0).or_insert(Start { save, origin, snapshot: None });
                }
                Err(problem) => tracing::warn!("a checkpoint is left out: {problem}"),
            }
        }
        let first = first.ok_or_else(|| bad_file(path, "it has no checkpoint to start from"))?;
        let (records, warnings) = folder.records(first).map_err(bad)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let mut recording = Self { path: path.into(), records, starts, end: 0, takes_snapshots: true };
        recording.end = recording.history(recording.starts[&recording.first_tick()].origin)?.end.0;
        Ok(recording)
    }

    fn history(&self, Origin { record, tick }: Origin) -> Result<History, StartError> {
        History::read(self.records.get(record..).unwrap_or_default(), tick)
            .map_err(|problem| bad_file(&self.path, format!("in the journal, {problem}")))
    }

    pub fn first_tick(&self) -> u64 {
        self.starts.keys().next().copied().unwrap_or_default()
    }

    /// The first tick that the history does not have.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Refuses a tick that the history does not have.
    pub fn check(&self, tick: u64) -> Result<(), StartError> {
        let (first, last) = (self.first_tick(), self.end);
        let problem =
            || bad_file(&self.path, format!("its history goes from tick {first} to tick {last}, and not to {tick}"));
        if (first..=last).contains(&tick) { Ok(()) } else { Err(problem()) }
    }

    /// The scripts with which the history begins.
    pub fn first_scripts(&self) -> Result<Scripts, StartError> {
        scripts_of(&self.starts[&self.first_tick()].save).map_err(|problem| bad_file(&self.path, problem))
    }

    /// The tick at which [`Self::play`] would begin.
    pub fn start_for(&self, tick: u64) -> u64 {
        self.starts.range(..=tick).next_back().map_or(self.first_tick(), |(start, _)| *start)
    }

    /// A world at the latest start that is not after `tick`.
    pub fn play(&self, tick: u64, options: Options) -> Result<Playback, StartError> {
        let (began, tick) = (Instant::now(), self.start_for(tick));
        let Start { save, origin, snapshot } = &self.starts[&tick];
        let state = WorldState::load(save, options.threads.clamp(1, THREADS_MAX), Hibernation::default())
            .map_err(|problem| bad_file(&self.path, format!("the checkpoint of tick {tick}: {problem}")))?;
        let mut history = self.history(*origin)?;
        if let (Some(snapshot), Some(entries)) = (snapshot, history.inputs.get_mut(&Tick(tick))) {
            entries.drain(..entries.len().saturating_sub(snapshot.entries_left));
        }
        let engine = Engine::wake(state, options, &Storage::default())?;
        Ok(Playback {
            engine,
            history: Some(history),
            origin: *origin,
            busy: Duration::ZERO,
            start_cost: began.elapsed(),
        })
    }

    /// Runs the playback's next tick, and what entered the paused world after it. `is_muted` drops the tick's prints
    /// and log. Returns false if the history has no further tick.
    pub fn advance(&mut self, playback: &mut Playback, is_muted: bool) -> Result<Result<bool, Divergence>, StartError> {
        let (began, tick) = (Instant::now(), playback.tick());
        let Some(mut history) = playback.history.take().filter(|_| tick < self.end) else { return Ok(Ok(false)) };
        let (history, divergence) = playback.engine.attend(async move |scheduler| {
            scheduler.mute(is_muted);
            let divergence = scheduler.replay_history(&mut history, Moment::last_before(Tick(tick + 1)), true).await?;
            Ok((history, divergence))
        })?;
        if let Some(divergence) = divergence {
            return Ok(Err(divergence));
        }
        let entries_left = history.inputs.get(&Tick(tick + 1)).map_or(0, Vec::len);
        playback.history = Some(history);
        if playback.tick() == tick {
            return Ok(Ok(false));
        }
        playback.busy =
            if self.starts.contains_key(&(tick + 1)) { Duration::ZERO } else { playback.busy + began.elapsed() };
        if self.takes_snapshots && playback.busy > SNAPSHOT_PERIOD_MIN.max(playback.start_cost * SNAPSHOT_SPACING) {
            let began = Instant::now();
            // Without the snapshot, going back only takes longer.
            if let Some((save, bytes)) = playback.snapshot() {
                let snapshot = Some(Snapshot { bytes, entries_left });
                self.starts.insert(tick + 1, Start { save, origin: playback.origin, snapshot });
                self.thin_out(tick + 1);
            }
            (playback.busy, playback.start_cost) = (Duration::ZERO, began.elapsed());
        }
        Ok(Ok(true))
    }

    /// Drops snapshots so that those that stay lie closer together the nearer they are to `now`.
    fn thin_out(&mut self, now: u64) {
        loop {
            let sizes: Vec<_> = self.starts.values().filter_map(|start| Some(start.snapshot.as_ref()?.bytes)).collect();
            if sizes.len() <= SNAPSHOTS_MAX && sizes.iter().sum::<u64>() <= SNAPSHOT_BYTES_MAX {
                return;
            }
            let ticks: Vec<_> = self.starts.keys().copied().chain([self.end]).collect();
            let spare = ticks.windows(3).filter(|three| three[1] != now && self.starts[&three[1]].snapshot.is_some());
            let loss = |three: &&[u64]| (three[2].saturating_sub(three[0]) << 16) / three[1].abs_diff(now);
            let Some(three) = spare.min_by_key(loss) else { return };
            self.starts.remove(&three[1]);
        }
    }
}

impl Playback {
    /// The tick that runs next.
    pub fn tick(&self) -> u64 {
        self.engine.handle.shared.latest().tick.0
    }

    /// The world in a temporary file that has no name any more, and the file's size.
    fn snapshot(&self) -> Option<(Save, u64)> {
        let folder = tempfile::tempdir().ok()?;
        let (path, to) = (folder.path().join("snapshot"), folder.path().join("snapshot"));
        self.engine.attend(async move |scheduler| scheduler.save_to(&to).await).ok()?.ok()?;
        Some((open_save(&path).ok()?, path.metadata().ok()?.len()))
    }
}
