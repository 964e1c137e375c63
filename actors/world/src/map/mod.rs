//! Maps as their files describe them. No file, however broken, makes loading panic or use memory without bound.

mod files;
mod moving_ai;
mod object;
mod tiled;

use std::io;

use serde::{Deserialize, Deserializer, Serialize, de};

use self::files::Files;
pub use self::files::MapError;
pub(crate) use self::object::rotated;
pub use self::object::{Form, MapObject, Shape};
use crate::grid::Grid;

#[derive(Clone, Serialize)]
pub struct Map {
    pub width: u32,
    pub height: u32,
    /// In the order of the file.
    pub objects: Vec<MapObject>,
    walls: Grid,
    warnings: Vec<String>,
}

impl Map {
    /// Loads a Tiled or Moving AI map. In a Tiled map, each tile of the layers named `collision_layer` blocks.
    ///
    /// `path` is relative to the world's folder. So is each path that `read` gets, and none leads out of it.
    pub fn load(
        path: &str,
        collision_layer: &str,
        read: &dyn Fn(&str) -> io::Result<Vec<u8>>,
    ) -> Result<Self, MapError> {
        let path = files::resolve("", path).map_err(|cause| MapError::new(path, cause))?;
        let files = Files::new(read);
        let text = || files.text(&path).map_err(|cause| MapError::new(&path, cause));
        match path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
            Some("map") => moving_ai::parse(&path, &text()?),
            Some("tmx" | "tmj" | "json") => tiled::load(&path, &text()?, collision_layer, &files),
            _ => Err(MapError::new(&path, "a map's name must end in .tmx, .tmj, .json or .map")),
        }
    }

    /// What its designer may not have meant, a line each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn new(walls: Grid, objects: Vec<MapObject>, warnings: Vec<String>) -> Self {
        Self { width: walls.width() as u32, height: walls.height() as u32, objects, walls, warnings }
    }

    pub(crate) fn walls(&self) -> &Grid {
        &self.walls
    }
}

impl std::fmt::Debug for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a map of {} by {} with {} objects", self.width, self.height, self.objects.len())
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (width, height, objects, walls, warnings) = <(u32, u32, _, _, _)>::deserialize(deserializer)?;
        let map = Self::new(walls, objects, warnings);
        let sound = (map.width, map.height) == (width, height) && map.objects.iter().all(MapObject::is_valid);
        if sound { Ok(map) } else { Err(de::Error::custom("a map's size or objects are out of range")) }
    }
}
