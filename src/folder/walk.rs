//! Finds and reads the scripts of a world's folder, with bounded work whatever the folder holds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use greenroom_engine::Scripts;

use super::disk::Disk;
use crate::{Error, text};

const SCRIPT_BYTES_MAX: usize = 8 << 20;
const SCRIPTS_BYTES_MAX: usize = 64 << 20;
/// Files and folders of any sort, counted each time that a link leads to them.
const ENTRIES_MAX: usize = 20_000;
const FOLDER_DEPTH_MAX: usize = 32;

const SCRIPT_FOLDERS: [&str; 3] = ["behaviours", "lib", "scenes"];
const MISSPELT_FOLDERS: [&str; 3] = ["behaviors", "behavior", "behaviour"];

pub fn scripts(disk: &Disk) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let mut walk = Walk { disk, files: BTreeMap::new(), bytes: 0, entries: 0, ancestors: vec![disk.root().into()] };
    for name in disk.names("")?.iter().filter_map(|name| name.to_str()) {
        let is_among = |names: &[&str]| names.iter().any(|fixed| name.eq_ignore_ascii_case(fixed));
        if is_among(&SCRIPT_FOLDERS) {
            walk.folder(name)?;
        } else if is_among(&MISSPELT_FOLDERS) && disk.root().join(name).is_dir() {
            return Err(Error::at(name, "kinds are read from behaviours/; rename this folder"));
        } else if Scripts::wants(name) {
            walk.file(name.into())?;
        }
    }
    Ok(walk.files)
}

struct Walk<'a> {
    disk: &'a Disk,
    files: BTreeMap<String, Vec<u8>>,
    bytes: usize,
    entries: usize,
    /// The real paths of the folders being walked, outermost first.
    ancestors: Vec<PathBuf>,
}

impl Walk<'_> {
    fn folder(&mut self, path: &str) -> Result<(), Error> {
        let real = self.disk.resolve(path).map_err(|cause| Error::at(path, cause))?;
        if self.ancestors.contains(&real) {
            return Err(Error::at(path, "this link makes a loop: it leads to a folder that holds it"));
        }
        if self.ancestors.len() > FOLDER_DEPTH_MAX {
            return Err(Error::at(path, format!("folders may nest {FOLDER_DEPTH_MAX} deep at most")));
        }
        self.ancestors.push(real.clone());
        for name in self.disk.names(path)? {
            self.entries += 1;
            if self.entries > ENTRIES_MAX {
                return Err(Error::at(path, format!("the scripts' folders may hold {ENTRIES_MAX} entries at most")));
            }
            let inner = format!("{path}/{}", name.to_string_lossy());
            match (real.join(&name).is_dir(), Scripts::wants(&inner)) {
                (false, false) => {}
                _ if name.to_str().is_none() => return Err(Error::at(inner, "its name is not UTF-8")),
                (true, _) => self.folder(&inner)?,
                (false, true) => self.file(inner)?,
            }
        }
        self.ancestors.pop();
        Ok(())
    }

    fn file(&mut self, path: String) -> Result<(), Error> {
        let bytes = self.disk.read(&path, SCRIPT_BYTES_MAX).map_err(|cause| Error::at(&path, cause))?;
        let bytes = text::without_mark(bytes).map_err(|cause| Error::at(&path, cause))?;
        self.bytes += bytes.len();
        if self.bytes > SCRIPTS_BYTES_MAX {
            return Err(Error::at(path, format!("a world's scripts may hold {} MiB in all", SCRIPTS_BYTES_MAX >> 20)));
        }
        self.files.insert(path, bytes);
        Ok(())
    }
}
