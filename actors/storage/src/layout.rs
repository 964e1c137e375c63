//! Where things lie in the data folder.
//!
//! ```text
//! lock                          held by the one process that writes; never removed
//! checkpoints/<position>.save   the world after the records before that position
//! journal/<position>.log        the records from that position up to the next segment
//! watermark                     the position up to which the journal is durable
//! recovering                    empty; exists while a process runs the journal again
//! saves/<name>.save             named saves
//! sessions.key                  what session tokens are signed with
//! standby.json                  whose history a standby's folder has
//! replaced/<name>/              a history that a standby has replaced with its leader's
//! ```
//!
//! Positions are in plain decimal. A segment at a checkpoint's position is durable before the
//! checkpoint is written, so a journal that stops short of a checkpoint has lost a file.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Position;
use crate::disk::Disk;
use crate::durable::names;
use crate::error::{Cause, Error};

const LOCK: &str = "lock";
const CHECKPOINTS: &str = "checkpoints";
const JOURNAL: &str = "journal";
const SAVES: &str = "saves";
const REPLACED: &str = "replaced";
const WATERMARK: &str = "watermark";
/// The service owns this file, and the store leaves it alone.
pub const SESSION_KEY: &str = "sessions.key";
/// The service owns this file too.
pub const STANDBY_STAMP: &str = "standby.json";
/// The engine owns this file, and the store leaves it alone.
pub const RECOVERY_MARK: &str = "recovering";

/// What file systems, file managers and file servers put into folders, beside names that begin with a dot.
const SYSTEM_NAMES: [&str; 10] = [
    "lost+found",
    "Thumbs.db",
    "desktop.ini",
    "Icon\r",
    "$RECYCLE.BIN",
    "System Volume Information",
    "~snapshot",
    "#snapshot",
    "#recycle",
    "@eaDir",
];

#[derive(Clone)]
pub(crate) struct Layout {
    pub disk: Arc<dyn Disk>,
    pub root: PathBuf,
}

/// The positions that have files, ascending.
pub(crate) struct Listing {
    pub checkpoints: Vec<Position>,
    pub segments: Vec<Position>,
    /// Whether other files lie among them, such as those set aside. Temporary files and the system's files do not
    /// count.
    pub has_strays: bool,
}

impl Layout {
    pub fn new(disk: Arc<dyn Disk>, root: &Path) -> Self {
        Self { disk, root: root.to_owned() }
    }

    pub fn lock(&self) -> PathBuf {
        self.root.join(LOCK)
    }

    pub fn checkpoints(&self) -> PathBuf {
        self.root.join(CHECKPOINTS)
    }

    pub fn journal(&self) -> PathBuf {
        self.root.join(JOURNAL)
    }

    pub fn watermark(&self) -> PathBuf {
        self.root.join(WATERMARK)
    }

    pub fn saves(&self) -> PathBuf {
        self.root.join(SAVES)
    }

    pub fn replaced(&self) -> PathBuf {
        self.root.join(REPLACED)
    }

    pub fn checkpoint(&self, at: Position) -> PathBuf {
        self.checkpoints().join(format!("{at}.save"))
    }

    pub fn segment(&self, start: Position) -> PathBuf {
        self.journal().join(format!("{start}.log"))
    }

    /// Refuses a folder that contains unrelated files and no history.
    pub fn list(&self) -> Result<Listing, Error> {
        let mut has_strays = false;
        // List the checkpoints first. Then a running writer cannot make a checkpoint appear without its segment.
        let checkpoints = self.positions(&self.checkpoints(), ".save", &mut has_strays)?;
        let segments = self.positions(&self.journal(), ".log", &mut has_strays)?;
        if checkpoints.is_empty() && segments.is_empty() {
            let known =
                [LOCK, CHECKPOINTS, JOURNAL, SAVES, WATERMARK, SESSION_KEY, RECOVERY_MARK, STANDBY_STAMP, REPLACED];
            let names = names(&*self.disk, &self.root)?;
            if has_strays || names.iter().any(|name| !is_ignored(name) && !known.iter().any(|known| name == known)) {
                return Err(Cause::Foreign("data folder, and not empty").at(&self.root));
            }
        }
        Ok(Listing { checkpoints, segments, has_strays })
    }

    fn positions(&self, folder: &Path, suffix: &str, has_strays: &mut bool) -> Result<Vec<Position>, Error> {
        let mut positions = Vec::new();
        for name in names(&*self.disk, folder)? {
            match position_in(&name, suffix) {
                Some(position) => positions.push(position),
                None => *has_strays |= !is_ignored(&name),
            }
        }
        positions.sort_unstable();
        Ok(positions)
    }
}

/// Hidden files, which include temporary ones, and the system's own. They do not make a folder foreign.
fn is_ignored(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || SYSTEM_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Accepts only the canonical spelling of a position, and only a value small enough not to overflow as it is counted
/// up.
fn position_in(name: &OsStr, suffix: &str) -> Option<Position> {
    let digits = name.to_str()?.strip_suffix(suffix)?;
    let position: Position = digits.parse().ok()?;
    (position.to_string() == digits && position <= Position::MAX / 2).then_some(position)
}
