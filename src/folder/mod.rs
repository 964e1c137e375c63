//! A world's files, from the disk or from the binary.

mod disk;
mod walk;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use greenroom_engine::{Map, Scripts};

use self::disk::Disk;
pub use self::disk::read_limited;
use crate::Error;

const MAP_BYTES_MAX: usize = 64 << 20;
const WORLD_TOML: &str = "world.toml";

static VILLAGE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/village.rs"));

pub enum Folder {
    Village,
    Disk(Disk),
}

impl Folder {
    /// With no path, it is the built-in village.
    pub fn open(path: Option<&Path>) -> Result<Self, Error> {
        path.map_or(Ok(Self::Village), |path| Disk::open(path).map(Self::Disk))
    }

    /// By path from the world's folder.
    pub fn scripts(&self) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        match self {
            Self::Village => {
                let scripts = VILLAGE.iter().filter(|(path, _)| Scripts::wants(path));
                Ok(scripts.map(|&(path, text)| (path.into(), text.into())).collect())
            }
            Self::Disk(disk) => walk::scripts(disk),
        }
    }

    /// The name that world.toml has there, and its bytes.
    pub fn settings_file(&self, bytes_max: usize) -> Result<Option<(String, Vec<u8>)>, Error> {
        let name = match self {
            Self::Village => VILLAGE.iter().any(|(path, _)| *path == WORLD_TOML).then(|| WORLD_TOML.to_owned()),
            Self::Disk(disk) => disk.spelling_of(WORLD_TOML)?,
        };
        let Some(name) = name else { return Ok(None) };
        let bytes = self.read(&name, bytes_max).map_err(|cause| Error::at(&name, cause))?;
        Ok(Some((name, bytes)))
    }

    pub fn map(&self, path: &str, collision_layer: &str) -> Result<Map, Error> {
        Map::load(path, collision_layer, &|path| self.read(path, MAP_BYTES_MAX))
            .map_err(|error| Error::Input(error.to_string()))
    }

    fn read(&self, path: &str, bytes_max: usize) -> io::Result<Vec<u8>> {
        match self {
            Self::Village => {
                let file = VILLAGE.iter().find(|(name, _)| *name == path);
                file.map(|(_, bytes)| bytes.to_vec()).ok_or_else(|| io::Error::other("the village has no such file"))
            }
            Self::Disk(disk) => disk.read(path, bytes_max),
        }
    }
}
