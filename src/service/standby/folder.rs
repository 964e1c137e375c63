//! A standby's data folder, and its file `standby.json`, which says whose history the folder has.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use greenroom_engine::{FolderHistory, RECOVERY_MARK, SESSION_KEY, STANDBY_STAMP};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::bucket::Bucket;
use super::message::{Header, Object, Progress};
use crate::Error;
use crate::service::cluster::connection::{ConnectionError, json};
use crate::service::cluster::random;

pub fn milliseconds_since_1970() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// The fields that a [`Header`] also has mean the same here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub world_id: u64,
    pub generation: u64,
    pub term: u64,
    pub term_id: u64,
    /// The last process that wrote the folder led the world, and was no follower.
    pub has_led: bool,
    /// That process ran without `cluster.standby`, so NATS lacks what it wrote.
    pub ran_alone: bool,
}

impl Stamp {
    pub fn of(header: &Header, has_led: bool) -> Self {
        let Progress { generation, term, .. } = header.progress;
        Self { world_id: header.world_id, generation, term, term_id: header.term_id, has_led, ran_alone: false }
    }

    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(STANDBY_STAMP)).ok()?).ok()
    }

    fn after_running_alone(self) -> Self {
        let generation = milliseconds_since_1970().max(self.generation + 1);
        Self { generation, has_led: true, ran_alone: true, ..self }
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
            Self::History { stamp: Stamp { generation, term, .. }, position } => {
                Progress { generation, term, position }
            }
            Self::Nothing | Self::Interrupted => Progress::default(),
        }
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
        tempfile::Builder::new().suffix(".greenroom-tmp").tempfile_in(folder).map(Self)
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
    Stamp::read(folder).map_or(Ok(()), |stamp| replace_file(folder, STANDBY_STAMP, &json(&stamp.after_running_alone())))
}

pub struct Folder {
    pub path: PathBuf,
    /// Keeps out other standby processes even while no store has the folder open.
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let refuse = |cause: io::Error| Error::at(path.display(), cause);
        let lock = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(refuse)?;
        // Some network file systems cannot lock a folder. The store's own lock then has to do.
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) || FolderHistory::is_in_use(path) {
            return Err(Error::at(path.display(), "in use by another process"));
        }
        let folder = Self { path: path.into(), _lock: lock };
        folder.holding().map(|_| folder)
    }

    /// Reads the journal since the last checkpoint. A history that has never had a standby gets a stamp.
    pub fn holding(&self) -> Result<Holding, Error> {
        let stamp = Stamp::read(&self.path);
        let was_in_nats = stamp.is_some_and(|stamp| stamp.term > 0 && !stamp.ran_alone);
        let position = match FolderHistory::end(&self.path) {
            Ok(Some(position)) if position > 0 || was_in_nats => position,
            _ if was_in_nats => return Ok(Holding::Interrupted),
            Ok(_) => return Ok(Holding::Nothing),
            Err(error) => return Err(Error::Input(error.to_string())),
        };
        let stamp = match stamp {
            Some(stamp) => stamp,
            None => {
                let stamp = Stamp { world_id: random()?, ..Stamp::default() }.after_running_alone();
                self.write_stamp(stamp).map(|()| stamp)?
            }
        };
        Ok(Holding::History { stamp, position })
    }

    pub fn write_stamp(&self, stamp: Stamp) -> Result<(), Error> {
        replace_file(&self.path, STANDBY_STAMP, &json(&stamp))
    }

    /// Replaces the history with one from NATS. The earlier history is kept in `replaced/ASIDE`.
    pub fn replace_history(&self, history: &FolderHistory, stamp: Stamp, aside: &str) -> Result<(), Error> {
        FolderHistory::set_aside(&self.path, aside).map_err(|error| Error::Input(error.to_string()))?;
        self.write_stamp(stamp)?;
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
