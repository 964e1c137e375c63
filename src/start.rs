//! From a command line to an engine that is ready for its first tick.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use greenroom_engine::{Engine, Options, Scripts, StartError, World};
use prometheus::Registry;

use crate::folder::Folder;
use crate::settings::{self, Overrides, Settings};
use crate::terminal::{OutputLoss, ScriptOutput};
use crate::{Error, logging};

/// What the command line says of a world.
#[derive(Clone)]
pub struct Launch {
    /// `None` is the built-in village.
    pub world: Option<PathBuf>,
    pub threads: usize,
    pub overrides: Overrides,
}

/// All that a world's folder and settings say at one moment, but for its map.
#[derive(Clone, PartialEq)]
pub struct Sources {
    pub settings: Settings,
    pub scripts: Scripts,
}

pub struct Started {
    /// Never dropped: the exit frees a large world much faster than its actors can.
    pub engine: ManuallyDrop<Engine>,
    pub registry: Registry,
    pub output_loss: OutputLoss,
}

impl Launch {
    /// The folder is looked up anew each time, so it may be a link that a deployment moves.
    pub fn read(&self) -> Result<(Folder, Sources), Error> {
        let folder = Folder::open(self.world.as_deref())?;
        let settings = Settings::load(&folder, &self.overrides)?;
        let scripts = Scripts { files: folder.scripts()?, settings: settings.designers.clone() };
        Ok((folder, Sources { settings, scripts }))
    }

    pub fn start(&self, folder: &Folder, sources: Sources) -> Result<Started, Error> {
        let Sources { settings: Settings { world, log, .. }, scripts } = sources;
        logging::install(log);
        for warning in settings::near_misses() {
            tracing::warn!("{warning}");
        }
        let map = world.map.map(|path| folder.map(&path, &world.collision_layer).map(|map| (path, map))).transpose()?;
        for warning in map.iter().flat_map(|(_, map)| map.warnings()) {
            tracing::warn!("{warning}");
        }
        let (registry, output_loss) = (Registry::new(), OutputLoss::default());
        let output = Box::new(ScriptOutput::new(output_loss.clone()));
        let options = Options { threads: self.threads, registry: registry.clone(), output };
        let engine =
            Engine::start(World { rules: world.rules, scripts, map }, options).map_err(|error| match error {
                StartError::World(message) => Error::Input(message),
                other => Error::system("start the world")(std::io::Error::other(other)),
            })?;
        Ok(Started { engine: ManuallyDrop::new(engine), registry, output_loss })
    }
}
