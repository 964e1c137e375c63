//! From a command line to an engine that is ready for its first tick.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use greenroom_engine::{DataFolder, Engine, Options, Origin, Scripts, Storage, World};
use prometheus::Registry;

use crate::folder::Folder;
use crate::settings::{self, DataSettings, LogSettings, Overrides, Settings};
use crate::terminal::{OutputLoss, ScriptOutput};
use crate::{Error, logging};

/// What the command line says of a world.
#[derive(Clone)]
pub struct Launch {
    /// `None` is the built-in village.
    pub world: Option<PathBuf>,
    /// The save to start from.
    pub load: Option<PathBuf>,
    /// The folder to recover the world from, and to keep it in.
    pub data: Option<PathBuf>,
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
        let Sources { settings: Settings { world, data, log, .. }, scripts } = sources;
        self.start_by(log, |options| {
            let read_map = |path: String| folder.map(&path, &world.collision_layer).map(|map| (path, map));
            let map = world.map.map(read_map).transpose()?;
            for warning in map.iter().flat_map(|(_, map)| map.warnings()) {
                tracing::warn!("{warning}");
            }
            Ok(Engine::start_with(
                World { rules: world.rules, scripts, map },
                options,
                self.storage(data, world.collision_layer),
            )?)
        })
    }

    /// Sets up the log, the metrics and the output for the engine that `begin` makes.
    pub fn start_by(
        &self,
        log: LogSettings,
        begin: impl FnOnce(Options) -> Result<Engine, Error>,
    ) -> Result<Started, Error> {
        logging::install(log);
        for warning in settings::near_misses() {
            tracing::warn!("{warning}");
        }
        let (registry, output_loss) = (Registry::new(), OutputLoss::default());
        let output = Box::new(ScriptOutput::new(output_loss.clone()));
        let engine = begin(Options { threads: self.threads, registry: registry.clone(), output })?;
        Ok(Started { engine: ManuallyDrop::new(engine), registry, output_loss })
    }

    fn storage(&self, settings: DataSettings, collision_layer: String) -> Storage {
        let origin = match self.data.clone() {
            Some(path) => Origin::Data(DataFolder {
                path,
                checkpoint_period: settings.checkpoint_period,
                checkpoints_kept: settings.checkpoints,
                seed_save: self.load.clone(),
            }),
            None => self.load.clone().map_or(Origin::New, Origin::Save),
        };
        let saves_folder = settings.saves.unwrap_or_else(|| self.data.clone().unwrap_or_default().join("saves"));
        let world = self.world.clone();
        let read_map = move |path: &str| {
            Folder::open(world.as_deref())
                .and_then(|folder| folder.map(path, &collision_layer))
                .map_err(|error| error.to_string())
        };
        Storage { origin, saves_folder, saves_max: settings.named_saves, read_map: Some(Arc::new(read_map)) }
    }
}
