//! One set of files, on the disk or in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::disk::{Disk, over_limit, read_limited};
use super::names::composed;
use super::{is_among, pack, walk};
use crate::Error;

/// By path, with `/` between the parts.
pub type Files = BTreeMap<String, Arc<[u8]>>;

pub enum Tree {
    Disk(Disk),
    Memory(Files),
}

#[derive(Clone, Copy)]
pub struct Selection<'a> {
    /// Whether to look into the folder of that name at the top.
    pub enters: &'a dyn Fn(&str) -> bool,
    pub wants: &'a dyn Fn(&str) -> bool,
}

impl Tree {
    /// A folder, or a pack whose files fit into `room`, with its real path. `noun` is what it is meant to be.
    pub fn open(path: &Path, noun: &str, room: &mut usize) -> Result<(PathBuf, Self), String> {
        let root =
            fs::canonicalize(path).map_err(|cause| format!("cannot open the {noun}'s folder or pack: {cause}"))?;
        if root.is_dir() {
            return Ok((root.clone(), Self::Disk(Disk::at(root))));
        }
        if !root.is_file() {
            return Err(format!("a {noun} is a folder or a pack, and this is neither"));
        }
        let bytes = read_limited(&root, pack::FILE_BYTES_MAX).map_err(|cause| cause.to_string())?;
        Ok((root, Self::Memory(pack::unpack(&bytes, noun, room)?)))
    }

    /// Whether anything has that path, be it a folder or a broken link.
    pub fn has(&self, path: &str) -> bool {
        match self {
            Self::Disk(disk) => disk.locate(path).symlink_metadata().is_ok(),
            Self::Memory(files) => {
                files.contains_key(&composed(path)) || under(files, &composed(path)).next().is_some()
            }
        }
    }

    pub fn read(&self, path: &str, bytes_max: usize) -> io::Result<Vec<u8>> {
        match self {
            Self::Disk(disk) => disk.read(path, bytes_max),
            Self::Memory(files) => match files.get(&composed(path)) {
                Some(bytes) if bytes.len() > bytes_max => Err(over_limit(bytes_max)),
                Some(bytes) => Ok(bytes.to_vec()),
                None => Err(io::Error::new(io::ErrorKind::NotFound, "the world has no such file")),
            },
        }
    }

    pub fn paths(&self, selection: Selection<'_>) -> Result<Vec<String>, Error> {
        match self {
            Self::Disk(disk) => walk::paths(disk, selection),
            Self::Memory(files) => {
                let is_reached = |path: &&String| path.split_once('/').is_none_or(|(top, _)| (selection.enters)(top));
                Ok(files.keys().filter(is_reached).filter(|path| (selection.wants)(path)).cloned().collect())
            }
        }
    }

    /// The names of the files in a folder, which is `""` for the top. One that cannot be listed has none.
    pub fn names(&self, folder: &str) -> Vec<String> {
        match self {
            Self::Disk(disk) => {
                let names = disk.names(folder).unwrap_or_default().into_iter();
                names.filter_map(|name| Some(composed(name.to_str()?))).collect()
            }
            Self::Memory(files) => {
                let (folder, paths) = (composed(folder), files.keys());
                let split = paths.map(|path| path.rsplit_once('/').unwrap_or(("", path)));
                split.filter(|(parent, _)| *parent == folder).map(|(_, name)| name.into()).collect()
            }
        }
    }

    /// A folder at the top that has one of these names, in any letter case.
    pub fn folder_among(&self, names: &[&str]) -> Result<Option<String>, Error> {
        Ok(match self {
            Self::Disk(disk) => {
                let mut all = disk.names("")?.into_iter().filter_map(|name| name.into_string().ok());
                all.find(|name| is_among(name, names) && disk.root().join(name).is_dir())
            }
            Self::Memory(files) => {
                let mut tops = files.keys().filter_map(|path| Some(path.split_once('/')?.0));
                tops.find(|name| is_among(name, names)).map(str::to_owned)
            }
        })
    }
}

/// The files in a folder, by their paths from there.
pub fn under<'a>(files: &'a Files, folder: &str) -> impl Iterator<Item = (String, Arc<[u8]>)> + use<'a> {
    let prefix = format!("{folder}/");
    files
        .range(prefix.clone()..)
        .map_while(move |(path, bytes)| Some((path.strip_prefix(&prefix)?.into(), bytes.clone())))
}
