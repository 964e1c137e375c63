//! Named saves.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::disk::{Disk, Entry, OsDisk};
use crate::durable::{ensure_folder, names};
use crate::error::{At, Cause, Error};
use crate::{Sections, save};

const SUFFIX: &str = ".save";

/// A folder of saves, each in `<name>.save`.
#[derive(Clone)]
pub struct SaveDirectory {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) folder: PathBuf,
}

/// One save in a [`SaveDirectory`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SaveEntry {
    pub name: String,
    pub bytes: u64,
    pub modified: SystemTime,
}

impl SaveDirectory {
    /// The folder is created on the first write.
    pub fn at(folder: &Path) -> SaveDirectory {
        Self { disk: Arc::new(OsDisk), folder: folder.to_owned() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}{SUFFIX}"))
    }

    /// Keeps the promises of [`write_save`](crate::write_save), and refuses a bad name.
    pub fn write(&self, name: &str, sections: &[Vec<u8>]) -> Result<u64, Error> {
        self.stream(name, sections)
    }

    /// The streaming form, for sections that need not be in memory.
    pub fn stream(&self, name: &str, sections: &(impl Sections + ?Sized)) -> Result<u64, Error> {
        check_save_name(name).map_err(|why| Cause::Name(name.to_owned(), why)).at(&self.folder)?;
        ensure_folder(&*self.disk, &self.folder)?;
        save::write(&*self.disk, &self.path_of(name), sections)
    }

    /// In order of name. It does not look inside the files.
    pub fn list(&self) -> Result<Vec<SaveEntry>, Error> {
        let mut saves = Vec::new();
        for file in names(&*self.disk, &self.folder)? {
            let path = self.folder.join(&file);
            if let Some(name) = file.to_str().and_then(|file| file.strip_suffix(SUFFIX))
                && check_save_name(name).is_ok()
                && let Some(Entry::File { bytes, modified }) = self.disk.entry(&path).at(&path)?
            {
                saves.push(SaveEntry { name: name.to_owned(), bytes, modified });
            }
        }
        saves.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(saves)
    }
}

/// Refuses a name that could lead out of the folder. The error is worded to follow the name.
pub fn check_save_name(name: &str) -> Result<(), &'static str> {
    if name.is_empty() {
        Err("is empty")
    } else if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_. ".contains(&byte)) {
        Err("may hold only ASCII letters, digits, '-', '_', '.' and spaces")
    } else if name.len() > 64 {
        Err("is longer than 64 characters")
    } else if name.starts_with(['.', ' ']) || name.ends_with(['.', ' ']) {
        Err("begins or ends with a dot or a space")
    } else {
        Ok(())
    }
}
