//! The one writer of a data folder, and recovery when it opens.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::disk::{Handle, OsDisk};
use crate::durable::{ensure_folder, is_draft, names, set_aside};
use crate::error::{At, Cause, Error};
use crate::journal::{self, End, JournalScan, Writer};
use crate::layout::{Layout, Listing};
use crate::watermark::Watermark;
use crate::{Checkpoint, Position, Retention, Save, SaveDirectory, save, segment};

type Usable<'a> = dyn FnMut(&Path, &Save) -> Result<(), String> + 'a;
/// A checkpoint that has been read.
type Loaded = (Position, PathBuf, Save);

/// The first format whose folders have a watermark.
const WATERMARK_SINCE: u32 = 3;

/// What to do with a folder whose journal has lost records that were durable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnLoss {
    Refuse,
    /// Go on from the last record before the loss. What lies past it is set aside.
    Accept,
}

/// What a data folder held when it was opened. All of it is durable.
#[derive(Debug, Default)]
pub struct Recovered {
    /// `None` in a new folder, where the caller writes one before it appends.
    pub checkpoint: Option<(Position, PathBuf, Save)>,
    /// Every record after the checkpoint.
    pub records: Vec<Vec<u8>>,
    /// The last append was expendable, and is gone.
    pub has_lost_expendable: bool,
    /// A line for each checkpoint that was skipped, for a torn end, and for a loss that was accepted.
    pub warnings: Vec<String>,
}

/// A data folder, locked for writing.
pub struct Store {
    layout: Layout,
    retention: Retention,
    /// Declared before the lock, since it may write as it is dropped.
    writer: Writer,
    lock_file: Arc<dyn Handle>,
    /// Checkpoints are written one at a time.
    checkpointing: Arc<Mutex<()>>,
}

impl Store {
    /// Creates the folder if need be, locks it, and recovers from the newest checkpoint that is
    /// intact and passes `usable`. Newer ones are set aside.
    ///
    /// A folder that is foreign, of a newer format or past recovery is left exactly as it was.
    pub fn open(
        path: &Path,
        retention: Retention,
        on_loss: OnLoss,
        usable: &mut Usable,
    ) -> Result<(Store, Recovered), Error> {
        Self::open_in(Layout::new(Arc::new(OsDisk), path), retention, on_loss, usable)
    }

    pub(crate) fn open_in(
        layout: Layout,
        retention: Retention,
        on_loss: OnLoss,
        usable: &mut Usable,
    ) -> Result<(Store, Recovered), Error> {
        let disk = &*layout.disk;
        let lock = take_lock(&layout)?;
        let plan = plan(&layout, on_loss, usable)?;

        ensure_folder(disk, &layout.root)?;
        let lock = lock.map_or_else(|| create_lock(&layout), Ok)?;
        for folder in [layout.checkpoints(), layout.journal()] {
            ensure_folder(disk, &folder)?;
            remove_drafts(&layout, &folder)?;
            // The last process may have died between a rename and its sync.
            disk.sync_folder(&folder).at(&folder)?;
        }
        remove_drafts(&layout, &layout.root)?;
        remove_drafts(&layout, &layout.saves())?;
        if plan.has_fault {
            journal::set_aside_rest(&layout, &plan.end)?;
        }
        let writer = Writer::resume(&layout, plan.end)?;
        for path in &plan.skipped {
            set_aside(disk, path)?;
        }
        Ok((Self { layout, retention, writer, lock_file: lock.into(), checkpointing: Arc::default() }, plan.recovered))
    }

    pub fn folder(&self) -> &Path {
        &self.layout.root
    }

    /// The count of records that have ever been acknowledged or recovered.
    pub fn position(&self) -> Position {
        self.writer.position()
    }

    /// Makes all of the records durable, with one write and one sync. A crash in the middle
    /// recovers all of them or none.
    ///
    /// After an error none will be recovered, unless the disk also refuses every rollback until
    /// the process ends. Each later call, even with no records, retries that rollback first.
    pub fn append(&mut self, records: &[Vec<u8>]) -> Result<(), Error> {
        self.keep_lock()?;
        self.writer.append(records, false)
    }

    /// The same for records that the caller can make again. If they are lost and no others are, the folder still opens.
    pub fn append_expendable(&mut self, records: &[Vec<u8>]) -> Result<(), Error> {
        self.keep_lock()?;
        self.writer.append(records, true)
    }

    /// Starts a segment at the present position, and gives the job that writes its checkpoint.
    /// Of two checkpoints at one position, the one that is written last stays.
    pub fn begin_checkpoint(&mut self) -> Result<Checkpoint, Error> {
        self.keep_lock()?;
        self.writer.rotate()?;
        Ok(Checkpoint {
            layout: self.layout.clone(),
            position: self.position(),
            retention: self.retention,
            _lock_file: self.lock_file.clone(),
            lock: self.checkpointing.clone(),
        })
    }

    /// Someone may have deleted the lock file as stale. It is made again, unless another writer has done so first.
    fn keep_lock(&mut self) -> Result<(), Error> {
        if self.lock_file.is_deleted().at(&self.layout.lock())? {
            self.lock_file = create_lock(&self.layout)?.into();
        }
        Ok(())
    }

    /// The folder's named saves.
    pub fn save_directory(&self) -> SaveDirectory {
        SaveDirectory { disk: self.layout.disk.clone(), folder: self.layout.saves() }
    }
}

/// `None` if there is no lock file, which is created only once the folder is known to be good.
fn take_lock(layout: &Layout) -> Result<Option<Box<dyn Handle>>, Error> {
    match layout.disk.open(&layout.lock()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => hold(layout, opened.at(&layout.lock())?).map(Some),
    }
}

/// Every writer leaves a lock file, so to create it proves that none came since it was missing.
fn create_lock(layout: &Layout) -> Result<Box<dyn Handle>, Error> {
    match layout.disk.create(&layout.lock()) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(Cause::Locked.at(&layout.root)),
        created => hold(layout, created.at(&layout.lock())?),
    }
}

fn hold(layout: &Layout, mut file: Box<dyn Handle>) -> Result<Box<dyn Handle>, Error> {
    if file.try_lock().at(&layout.lock())? { Ok(file) } else { Err(Cause::Locked.at(&layout.root)) }
}

fn remove_drafts(layout: &Layout, folder: &Path) -> Result<(), Error> {
    for name in names(&*layout.disk, folder)? {
        if is_draft(&name) {
            let path = folder.join(name);
            layout.disk.remove(&path).at(&path)?;
        }
    }
    Ok(())
}

/// How to recover the folder, worked out without changing it.
#[derive(Default)]
struct Plan {
    recovered: Recovered,
    end: End,
    /// The journal's files may go on past `end`, with more than a torn write.
    has_fault: bool,
    skipped: Vec<PathBuf>,
}

fn plan(layout: &Layout, on_loss: OnLoss, usable: &mut Usable) -> Result<Plan, Error> {
    let listing = layout.list()?;
    refuse_newer(layout, &listing)?;
    let (checkpoint, scan, mut failures) = match listing.checkpoints.is_empty() {
        true => (None, read_new(layout, &listing)?, Vec::new()),
        false => {
            let (checkpoint, failures) = newest_usable(layout, &listing, usable)?;
            let scan = journal::read(layout, &listing, checkpoint.0)?;
            (Some(checkpoint), scan, failures)
        }
    };
    let skipped = listing.checkpoints.iter().rev().take(failures.len()).map(|&at| layout.checkpoint(at)).collect();
    failures.iter_mut().for_each(|failure| *failure = format!("skipped the checkpoint {failure}"));
    let (JournalScan { records, warnings, end, fault }, watermark) = (scan, Watermark::read(layout)?);
    let mut warnings: Vec<_> =
        failures.into_iter().chain(warnings).chain(fault.as_ref().map(Error::to_string)).collect();

    let has_lost_expendable =
        watermark.is_some_and(|reach| end.position == reach.needed && reach.needed < reach.durable);
    let watermark = watermark.map(|reach| if has_lost_expendable { reach.needed } else { reach.durable });
    // A file's name also shows that the journal once got that far.
    let durable = [watermark, listing.checkpoints.last().copied(), listing.segments.last().copied()];
    let lost = durable.into_iter().flatten().max().unwrap_or(0).saturating_sub(end.position);
    // Only a missing segment that the watermark shows to have been empty is a fault that loses nothing.
    let may_have_lost = fault.as_ref().is_some_and(|fault| watermark != Some(end.position) || fault.is_damage());
    // A writer makes the watermark before its first checkpoint, and before it follows a segment of an earlier format.
    let version = checkpoint.as_ref().map(|(.., save)| save.version.max(end.version().unwrap_or(0)));
    let has_lost_watermark = watermark.is_none() && version >= Some(WATERMARK_SINCE);
    if lost > 0 || may_have_lost || has_lost_watermark {
        let count = if lost > 0 { lost.to_string() } else { "an unknown number".into() };
        let extent = match lost > 0 || may_have_lost {
            true => format!("the journal has lost {count} of its records"),
            false => "the file `watermark` is missing or damaged, so the journal may have lost records unseen".into(),
        };
        let loss =
            format!("{extent}, from record {} on, and with them changes that may have been acknowledged", end.position);
        if on_loss == OnLoss::Refuse {
            let causes = if warnings.is_empty() { String::new() } else { format!(" ({})", warnings.join("; ")) };
            return Err(Cause::Lost(loss + &causes).at(&layout.root));
        }
        warnings.push(format!("{}: {loss}; the world goes on without them", layout.root.display()));
    }
    let has_fault = lost > 0 || fault.is_some();
    Ok(Plan { recovered: Recovered { checkpoint, records, has_lost_expendable, warnings }, end, has_fault, skipped })
}

/// Also gives what is wrong with each newer one.
fn newest_usable(layout: &Layout, listing: &Listing, usable: &mut Usable) -> Result<(Loaded, Vec<String>), Error> {
    let mut failures = Vec::new();
    for &position in listing.checkpoints.iter().rev() {
        let path = layout.checkpoint(position);
        let loaded = save::read(&*layout.disk, &path).and_then(|save| {
            usable(&path, &save).map_err(Cause::Rejected).at(&path)?;
            Ok(save)
        });
        match loaded {
            Ok(save) => return Ok(((position, path, save), failures)),
            Err(error) => failures.push(error.to_string()),
        }
    }
    Err(Cause::Unrecoverable(failures.join("; ")).at(&layout.root))
}

/// Before its first checkpoint, a folder holds at most one empty segment.
pub(crate) fn read_new(layout: &Layout, listing: &Listing) -> Result<JournalScan, Error> {
    if listing.segments.is_empty() {
        return Ok(JournalScan::default());
    }
    if listing.segments == [0] && !listing.has_strays {
        let scan = journal::read(layout, listing, 0)?;
        if scan.records.is_empty() {
            return Ok(scan);
        }
    }
    Err(Cause::NoCheckpoint.at(&layout.root))
}

fn refuse_newer(layout: &Layout, listing: &Listing) -> Result<(), Error> {
    let disk = &*layout.disk;
    let checkpoints = listing.checkpoints.iter().map(|&at| save::FORMAT.peek(disk, &layout.checkpoint(at)));
    let segments = listing.segments.iter().map(|&start| segment::FORMAT.peek(disk, &layout.segment(start)));
    checkpoints.chain(segments).filter_map(Result::err).find(Error::is_newer_format).map_or(Ok(()), Err)
}
