//! A folder on the disk, from which no path or link leads out.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::names::{composed, decomposed, is_skipped};
use crate::Error;

pub struct Disk {
    root: PathBuf,
}

impl Disk {
    /// `root` is absolute, with no link in it.
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path as the disk spells it, where a name's accents may be composed or decomposed.
    pub fn locate(&self, path: &str) -> PathBuf {
        Path::new(path).iter().fold(self.root.clone(), |folder, name| {
            let accented = name.to_str().filter(|name| !name.is_ascii());
            accented.and_then(|name| find_in(&folder, name)).unwrap_or_else(|| folder.join(name))
        })
    }

    /// Where a path really leads, once every link is followed.
    pub fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        let real = fs::canonicalize(self.locate(path))?;
        match real.starts_with(&self.root) {
            true => Ok(real),
            false => Err(io::Error::other("a link leads out of the world's folder; copy its target in instead")),
        }
    }

    pub fn read(&self, path: &str, bytes_max: usize) -> io::Result<Vec<u8>> {
        let real = self.resolve(path)?;
        // Opening a named pipe would wait for ever.
        if !real.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        read_limited(&real, bytes_max)
    }

    /// The names in a folder, sorted, less those that are skipped.
    pub fn names(&self, folder: &str) -> Result<Vec<OsString>, Error> {
        let list = || -> io::Result<Vec<_>> {
            fs::read_dir(self.resolve(folder)?)?.map(|entry| Ok(entry?.file_name())).collect()
        };
        let place = if folder.is_empty() { self.root.as_path() } else { Path::new(folder) };
        let mut names = list().map_err(|cause| Error::at(place.display(), cause))?;
        names.retain(|name| !is_skipped(name.as_encoded_bytes()));
        names.sort();
        Ok(names)
    }
}

/// The folder is listed only if the name is in neither of its usual forms.
fn find_in(folder: &Path, name: &str) -> Option<PathBuf> {
    let wanted = composed(name);
    let mut usual = [name, &wanted, &decomposed(name)].map(|name| folder.join(name)).into_iter();
    usual.find(|path| path.symlink_metadata().is_ok()).or_else(|| {
        let mut entries = fs::read_dir(folder).ok()?.flatten();
        entries
            .find(|entry| entry.file_name().to_str().is_some_and(|name| composed(name) == wanted))
            .map(|entry| entry.path())
    })
}

pub fn read_limited(path: &Path, bytes_max: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(bytes_max as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > bytes_max {
        return Err(over_limit(bytes_max));
    }
    Ok(bytes)
}

pub fn over_limit(bytes_max: usize) -> io::Error {
    let limit = if bytes_max < 1 << 20 { format!("{bytes_max} bytes") } else { format!("{} MiB", bytes_max >> 20) };
    io::Error::other(format!("it is larger than the limit of {limit}"))
}
