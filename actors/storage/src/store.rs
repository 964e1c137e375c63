//! The one writer of a data folder, and recovery when it opens.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::disk::{Handle, System};
use crate::durable::{ensure_folder, is_draft, names, set_aside};
use crate::error::{At, Cause, Error};
use crate::journal::{self, End, Writer};
use crate::layout::{Layout, Listing};
use crate::{Checkpoint, Position, Retention, Save, Shelf, save, segment};

type Usable<'a> = dyn FnMut(&Path, &Save) -> Result<(), String> + 'a;

/// What a data folder held when it was opened. All of it is durable.
#[derive(Debug, Default)]
pub struct Recovered {
    /// `None` in a new folder, where the caller writes one before it appends.
    pub checkpoint: Option<(Position, PathBuf, Save)>,
    /// Every record after the checkpoint.
    pub records: Vec<Vec<u8>>,
    /// A line for each checkpoint that was skipped, and for a torn end.
    pub warnings: Vec<String>,
}

/// A data folder, locked for writing.
pub struct Store {
    layout: Layout,
    retention: Retention,
    /// Declared before the lock, since it may write as it is dropped.
    writer: Writer,
    lock: Arc<Mutex<Box<dyn Handle>>>,
}

impl Store {
    /// Creates the folder if need be, locks it, and recovers from the newest checkpoint that is
    /// intact, has a whole journal after it, and passes `usable`. Newer ones are set aside.
    ///
    /// A folder that is foreign, of a newer format or past recovery is left exactly as it was.
    pub fn open(path: &Path, retention: Retention, usable: &mut Usable) -> Result<(Store, Recovered), Error> {
        Self::open_in(Layout::new(Arc::new(System), path), retention, usable)
    }

    pub(crate) fn open_in(
        layout: Layout,
        retention: Retention,
        usable: &mut Usable,
    ) -> Result<(Store, Recovered), Error> {
        let disk = &*layout.disk;
        let lock = take_lock(&layout)?;
        let plan = plan(&layout, usable)?;

        ensure_folder(disk, &layout.root)?;
        let lock = lock.map_or_else(|| create_lock(&layout), Ok)?;
        for folder in [layout.checkpoints(), layout.journal()] {
            ensure_folder(disk, &folder)?;
            remove_drafts(&layout, &folder)?;
            // The last process may have died between a rename and its sync.
            disk.sync_folder(&folder).at(&folder)?;
        }
        remove_drafts(&layout, &layout.saves())?;
        let writer = match plan.end {
            Some(end) => Writer::resume(&layout, end)?,
            None => Writer::create(&layout)?,
        };
        for path in &plan.skipped {
            set_aside(disk, path)?;
        }
        let lock = Arc::new(Mutex::new(lock));
        Ok((Self { layout, retention, writer, lock }, plan.recovered))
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
        self.writer.append(records)
    }

    /// Starts a segment at the present position, and gives the job that writes its checkpoint.
    /// Of two checkpoints at one position, the one that is written last stays.
    pub fn begin_checkpoint(&mut self) -> Result<Checkpoint, Error> {
        self.writer.rotate()?;
        Ok(Checkpoint {
            layout: self.layout.clone(),
            position: self.position(),
            retention: self.retention,
            lock: self.lock.clone(),
        })
    }

    /// The folder's named saves.
    pub fn shelf(&self) -> Shelf {
        Shelf { disk: self.layout.disk.clone(), folder: self.layout.saves() }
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

/// How to recover, found by reading alone.
#[derive(Default)]
struct Plan {
    recovered: Recovered,
    /// `None` if there is no journal yet.
    end: Option<End>,
    skipped: Vec<PathBuf>,
}

fn plan(layout: &Layout, usable: &mut Usable) -> Result<Plan, Error> {
    let listing = layout.list()?;
    refuse_newer(layout, &listing)?;
    if listing.checkpoints.is_empty() {
        return plan_new(layout, &listing);
    }
    let mut failures = Vec::new();
    let mut skipped = Vec::new();
    for &position in listing.checkpoints.iter().rev() {
        let reading = match journal::read(layout, &listing, position) {
            Ok(reading) => reading,
            // Any older checkpoint needs this part of the journal too.
            Err(error) if failures.is_empty() => return Err(error),
            Err(error) => {
                failures.push(error.to_string());
                break;
            }
        };
        let path = layout.checkpoint(position);
        let loaded = save::read(&*layout.disk, &path).and_then(|save| {
            usable(&path, &save).map_err(Cause::Rejected).at(&path)?;
            Ok(save)
        });
        match loaded {
            Ok(save) => {
                let warnings = failures
                    .iter()
                    .map(|failure| format!("skipped the checkpoint {failure}"))
                    .chain(reading.warnings)
                    .collect();
                let recovered =
                    Recovered { checkpoint: Some((position, path, save)), records: reading.records, warnings };
                return Ok(Plan { recovered, end: Some(reading.end), skipped });
            }
            Err(error) => {
                failures.push(error.to_string());
                skipped.push(path);
            }
        }
    }
    Err(Cause::Unrecoverable(failures.join("; ")).at(&layout.root))
}

/// Before its first checkpoint, a folder holds at most one empty segment.
fn plan_new(layout: &Layout, listing: &Listing) -> Result<Plan, Error> {
    if listing.segments.is_empty() {
        return Ok(Plan::default());
    }
    if listing.segments == [0] && !listing.has_strays {
        let reading = journal::read(layout, listing, 0)?;
        if reading.records.is_empty() {
            let recovered = Recovered { warnings: reading.warnings, ..Recovered::default() };
            return Ok(Plan { recovered, end: Some(reading.end), skipped: Vec::new() });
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
