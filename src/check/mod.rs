//! `greenroom check`.

use greenroom_engine::{Engine, Options, World};
use prometheus::Registry;

use crate::Error;
use crate::folder::Folder;
use crate::start::Sources;

/// Refuses what `run` would refuse before its first tick. No tick runs.
pub fn start(folder: &Folder, Sources { settings, scripts }: Sources) -> Result<Engine, Error> {
    let world = settings.world;
    let map = world.map.map(|path| folder.map(&path, &world.collision_layer).map(|map| (path, map))).transpose()?;
    let options = Options { threads: 1, registry: Registry::new(), output: Box::new(std::io::sink()) };
    Ok(Engine::start(World { rules: world.rules, scripts, map }, options)?)
}
