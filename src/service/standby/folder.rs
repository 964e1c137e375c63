//! A standby's data folder, and its file `standby.json`, which says whose history the folder has.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use greenroom_engine::{FolderHistory, RECOVERY_MARK, SESSION_KEY, STANDBY_STAMP};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::bucket::Bucket;
use super::lock;
use super::message::{Header, Object, Progress};
use super::past::{Lineage, Past};
use crate::Error;
use crate::service::cluster::connection::{ConnectionError, json};
use crate::service::cluster::random;

/// The fields that a [`Header`] also has mean the same here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub world_id: u64,
    pub term: u64,
    /// Each run without `cluster.standby` has an id of its own, as a term has.
    pub term_id: u64,
    /// The folder was the leader's in this term, so it has all of the term's acknowledged records.
    pub has_led: bool,
    /// The position from which the folder has run without `cluster.standby`. NATS lacks the later records.
    pub parted_at: Option<u64>,
}

impl Stamp {
    pub fn of(header: &Header, has_led: bool) -> Self {
        Self {
            world_id: header.world_id,
            term: header.progress.term,
            term_id: header.term_id,
            has_led,
            parted_at: None,
        }
    }

    fn running_alone_from(self, position: u64) -> Result<Self, Error> {
        Ok(Self { term_id: random()?, has_led: true, parted_at: Some(position), ..self })
    }
}

#[derive(Serialize, Deserialize)]
struct StampFile {
    stamp: Stamp,
    past: Past,
}

impl StampFile {
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(STANDBY_STAMP)).ok()?).ok()
    }

    fn write(&self, folder: &Path) -> Result<(), Error> {
        replace_file(folder, STANDBY_STAMP, &json(self))
    }
}

/// What a folder has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holding {
    Nothing,
    /// It had a history, and a process died while it replaced that with a newer copy.
    Interrupted,
    History {
        stamp: Stamp,
        position: u64,
    },
}

impl Holding {
    pub fn progress(&self) -> Progress {
        match *self {
            Self::History { stamp: Stamp { term, parted_at, .. }, position } => {
                Progress { term, position: parted_at.unwrap_or(position), ran_alone: parted_at.is_some() }
            }
            Self::Nothing | Self::Interrupted => Progress::default(),
        }
    }

    /// `past` is the folder's. `None` if the folder has no history.
    pub fn lineage(self, past: &Past) -> Option<Lineage<'_>> {
        let Self::History { stamp, position } = self else { return None };
        Some(Lineage { past, end: (stamp.term_id, position) })
    }

    pub fn has_led(&self) -> bool {
        matches!(self, Self::History { stamp, .. } if stamp.has_led)
    }
}

/// A synced file under a temporary name. Dropping it removes the file.
pub struct Draft(NamedTempFile);

impl Draft {
    /// The store removes files with this suffix when it opens a folder, so none is left behind for long.
    fn new(folder: &Path) -> io::Result<Self> {
        let created = tempfile::Builder::new().suffix(".greenroom-tmp").tempfile_in(folder);
        // The library's message has the file's random name, so each attempt would be logged as a new problem.
        let explain = |kind| io::Error::new(kind, format!("cannot make a file in {}: {kind}", folder.display()));
        created.map(Self).map_err(|cause| explain(cause.kind()))
    }

    /// `None` if the object is missing.
    pub async fn download(bucket: &Bucket, object: &Object, folder: &Path) -> Result<Option<Self>, ConnectionError> {
        let draft = Self::new(folder)?;
        let mut file = tokio::fs::File::from_std(draft.0.reopen()?);
        // As readable as the folder, like the saves that the store writes.
        let mode = fs::metadata(folder)?.permissions().mode() & 0o666;
        file.set_permissions(fs::Permissions::from_mode(mode)).await?;
        let is_found = bucket.get(object, &mut file).await?;
        file.sync_all().await?;
        Ok(is_found.then_some(draft))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn keep_as(self, path: &Path) -> io::Result<()> {
        self.0.persist(path)?;
        File::open(path.with_file_name("."))?.sync_all()
    }
}

/// Replaces a file whole or not at all. Only its owner can read it.
fn replace_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let (path, draft) = (folder.join(name), Draft::new(folder));
    let written = draft.and_then(|mut draft| {
        draft.0.write_all(bytes)?;
        draft.0.as_file().sync_all()?;
        draft.keep_as(&path)
    });
    written.map_err(|cause| Error::at(path.display(), cause))
}

/// For a process without `cluster.standby`, before its first tick: records that the folder leaves its standby behind.
pub fn note_running_alone(folder: &Path) -> Result<(), Error> {
    let Some(StampFile { stamp, mut past }) = StampFile::read(folder) else { return Ok(()) };
    if !stamp.has_led {
        let advice = "so it may lack acknowledged requests; the last leader's folder has them all";
        tracing::warn!("{} is a follower's folder, and now runs without cluster.standby, {advice}", folder.display());
    }
    let position = match stamp.parted_at {
        Some(position) => position,
        None => {
            let position = FolderHistory::end(folder).map_err(|error| Error::Input(error.to_string()))?.unwrap_or(0);
            past = past.after((stamp.term_id, position));
            position
        }
    };
    StampFile { stamp: stamp.running_alone_from(position)?, past }.write(folder)
}

pub struct Folder {
    pub path: PathBuf,
    /// Keeps out other standby processes even while no store has the folder open.
    lock: Mutex<File>,
}

/// Creates the folder if it is missing.
fn lock_folder(path: &Path) -> Result<File, Error> {
    let refuse = |cause: io::Error| Error::at(path.display(), cause);
    let lock = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(refuse)?;
    // Some network file systems cannot lock a folder. The store's own lock then has to do.
    if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) || FolderHistory::is_in_use(path) {
        return Err(Error::at(path.display(), "in use by another process"));
    }
    Ok(lock)
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let folder = Self { path: path.into(), lock: lock_folder(path)?.into() };
        folder.holding().map(|_| folder)
    }

    /// NATS has the world, so a process whose folder has been deleted can start again from an empty folder.
    pub fn create_if_deleted(&self) -> Result<(), Error> {
        if !self.path.exists() {
            *lock(&self.lock) = lock_folder(&self.path)?;
            tracing::warn!("{} has been deleted, so this process starts again from NATS", self.path.display());
        }
        Ok(())
    }

    /// Reads the journal since the last checkpoint. A history that has never had a standby gets a stamp.
    pub fn holding(&self) -> Result<Holding, Error> {
        let stamp = StampFile::read(&self.path).map(|file| file.stamp);
        let was_in_nats = stamp.is_some_and(|stamp| stamp.term > 0 && stamp.parted_at.is_none());
        let position = match FolderHistory::end(&self.path) {
            Ok(Some(position)) if position > 0 || was_in_nats => position,
            _ if was_in_nats => return Ok(Holding::Interrupted),
            Ok(_) => return Ok(Holding::Nothing),
            Err(error) => return Err(Error::Input(error.to_string())),
        };
        let stamp = match stamp {
            Some(stamp) => stamp,
            None => {
                let stamp = Stamp { world_id: random()?, ..Stamp::default() }.running_alone_from(position)?;
                self.write_stamp(stamp, &Past::default()).map(|()| stamp)?
            }
        };
        Ok(Holding::History { stamp, position })
    }

    /// The past of the history that [`Self::holding`] has found.
    pub fn past(&self, own: Holding) -> Past {
        let file = StampFile::read(&self.path).filter(|_| matches!(own, Holding::History { .. }));
        file.map(|file| file.past).unwrap_or_default()
    }

    pub fn write_stamp(&self, stamp: Stamp, past: &Past) -> Result<(), Error> {
        StampFile { stamp, past: past.clone() }.write(&self.path)
    }

    pub fn aside_path(&self, aside: &str) -> PathBuf {
        self.path.join("replaced").join(aside)
    }

    /// `stem`, with a number after it if `replaced` has that name already.
    pub fn unused_aside(&self, stem: &str) -> String {
        let (mut name, mut number) = (stem.to_owned(), 1);
        while self.aside_path(&name).exists() {
            number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }

    /// Replaces the history with the stream's. The earlier history is kept in `replaced/ASIDE`.
    pub fn replace_history(
        &self,
        history: &FolderHistory,
        stamp: Stamp,
        past: &Past,
        aside: &str,
    ) -> Result<(), Error> {
        FolderHistory::set_aside(&self.path, aside).map_err(|error| Error::Input(error.to_string()))?;
        self.write_stamp(stamp, past)?;
        history.install(&self.path).map_err(|error| Error::Input(error.to_string()))
    }

    /// The leader has got past the tick in which this folder's last recovery died.
    pub fn forget_interrupted_recovery(&self) {
        // A mark that stays makes the next start wait for the leader again, and nothing worse.
        fs::remove_file(self.path.join(RECOVERY_MARK)).unwrap_or_default();
    }

    pub fn write_sessions(&self, bytes: &[u8]) -> Result<(), Error> {
        replace_file(&self.path, SESSION_KEY, bytes)
    }

    pub fn add_revocation(&self, record: &[u8]) -> Result<(), Error> {
        let path = self.path.join(SESSION_KEY);
        let opened = OpenOptions::new().append(true).open(&path);
        match opened.and_then(|mut file| file.write_all(record).and_then(|()| file.sync_all())) {
            // An operator who has deleted the file wants a new key when this process leads.
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::at(path.display(), cause)),
            _ => Ok(()),
        }
    }
}
