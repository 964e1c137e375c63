//! From a command line to an engine that is ready for its first tick.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use greenroom_engine::{
    DataFolder, Engine, Follower, MapReader, Options, Origin, Scripts, ServiceSetup, Storage, WallRules, World,
};
use prometheus::Registry;

use super::folder::{Folder, Mod};
use super::settings::{self, DataSettings, OperatorLayers, Overrides, Settings};
use crate::Error;
use crate::process::logging::{self, LogSettings};
use crate::process::rescue;
use crate::process::terminal::{OutputLoss, ScriptOutput};

/// What the command line says of a world.
#[derive(Clone)]
pub struct Launch {
    /// `None` is the built-in village.
    pub world: Option<PathBuf>,
    /// The save to start from.
    pub load: Option<PathBuf>,
    /// The folder to recover the world from, and to keep it in.
    pub data: Option<PathBuf>,
    pub recovery: RecoveryFlags,
    /// Set by the command that joins a cluster.
    pub cluster_tag: Option<u32>,
    /// Set by the commands that carry out requests to services.
    pub services: ServiceSetup,
    pub threads: usize,
    pub overrides: Overrides,
    /// Shared by all clones.
    pub listed: Arc<Mutex<ModList>>,
}

/// What the operator accepts if a data folder cannot be recovered as it was.
#[derive(Clone, Default)]
pub struct RecoveryFlags {
    pub accepts_loss: bool,
    pub accepts_divergence: bool,
}

/// The mods that the settings listed when they were last read.
#[derive(Default)]
pub struct ModList {
    mods: Vec<Mod>,
    places: Vec<PathBuf>,
}

/// A snapshot of a world's settings and scripts. The map is read separately.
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

pub fn begin_log(log: LogSettings) {
    logging::install(log);
    for warning in settings::near_misses() {
        tracing::warn!("{warning}");
    }
}

impl Launch {
    pub fn new(world: Option<PathBuf>, threads: usize, overrides: Overrides) -> Self {
        Self {
            world,
            load: None,
            data: None,
            recovery: RecoveryFlags::default(),
            cluster_tag: None,
            services: ServiceSetup::default(),
            threads,
            overrides,
            listed: Arc::default(),
        }
    }

    /// Opens the world with its mods. The path is resolved each time, so it may be a link that a deployment moves.
    pub fn open(&self) -> Result<(Folder, OperatorLayers), Error> {
        let (mut folder, given) = (Folder::open(self.world.as_deref())?, self.overrides.read()?);
        let mods = given.mods(&folder)?;
        let places = mods.iter().filter_map(|listed| folder.layers().place_of(listed)).collect();
        *self.listed() = ModList { mods: mods.clone(), places };
        folder.add_mods(&mods).map(|()| (folder, given))
    }

    /// Opens the world's files as they are now, under the mods that the settings last listed.
    pub fn reopen(&self) -> Result<Folder, Error> {
        let (mut folder, mods) = (Folder::open(self.world.as_deref())?, self.listed().mods.clone());
        folder.add_mods(&mods).map(|()| folder)
    }

    /// Where on the disk a reload reads: the world, the `--config` file, and where the mods were last looked for.
    pub fn source_places(&self) -> Vec<PathBuf> {
        self.world.iter().chain(&self.overrides.file).chain(&self.listed().places).cloned().collect()
    }

    fn listed(&self) -> MutexGuard<'_, ModList> {
        self.listed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For `world.load_map`: from the files as they are then, under the mods that the settings last listed.
    pub fn map_reader(&self, walls: WallRules) -> MapReader {
        let launch = self.clone();
        Arc::new(move |path: &str| {
            launch.reopen().and_then(|folder| folder.map(path, &walls)).map_err(|error| error.to_string())
        })
    }

    pub fn read(&self) -> Result<(Folder, Sources), Error> {
        let (folder, given) = self.open()?;
        let settings = Settings::of(&folder, &given)?;
        let scripts = Scripts { files: folder.scripts()?, settings: settings.for_scripts.clone() };
        Ok((folder, Sources { settings, scripts }))
    }

    pub fn start(&self, folder: &Folder, sources: Sources) -> Result<Started, Error> {
        self.start_by(sources.settings.log, |options| self.engine(folder, sources, options))
    }

    /// Starts only the engine, and leaves the process's log and output alone.
    pub fn engine(&self, folder: &Folder, sources: Sources, options: Options) -> Result<Engine, Error> {
        let (world, storage) = self.world_and_storage(folder, sources)?;
        Ok(Engine::start_with(world, options, storage)?)
    }

    /// Loads the data folder's world for a standby, with metrics of its own.
    pub fn follower(&self, sources: Sources) -> Result<(Follower, Registry), Error> {
        let ((world, storage), registry) = (self.world_and_storage(&self.reopen()?, sources)?, Registry::new());
        Ok((Follower::open(world, self.options(&registry, OutputLoss::default()), storage)?, registry))
    }

    fn options(&self, registry: &Registry, output_loss: OutputLoss) -> Options {
        let output = Box::new(ScriptOutput::new(output_loss));
        Options { threads: self.threads, registry: registry.clone(), output, game: None }
    }

    fn world_and_storage(&self, folder: &Folder, sources: Sources) -> Result<(World, Storage), Error> {
        let Sources { settings: Settings { world, data, hibernation, .. }, scripts } = sources;
        let read_map = |path: String| folder.map(&path, &world.walls).map(|map| (path, map));
        let (map, unread_map) = match world.map.map(read_map).transpose() {
            Ok(map) => (map, None),
            Err(Error::Input(problem)) => (None, Some(problem)),
            Err(error) => return Err(error),
        };
        for warning in folder.mod_warnings() {
            tracing::warn!("{warning}");
        }
        for warning in map.iter().flat_map(|(_, map)| map.warnings()) {
            tracing::warn!("{warning}");
        }
        let storage = Storage { hibernation, ..self.storage(data, world.walls, unread_map) };
        Ok((World { rules: world.rules, scripts, map }, storage))
    }

    /// Sets up the log, the metrics and the output for the engine that `begin` makes.
    pub fn start_by(
        &self,
        log: LogSettings,
        begin: impl FnOnce(Options) -> Result<Engine, Error>,
    ) -> Result<Started, Error> {
        begin_log(log);
        let (registry, output_loss) = (Registry::new(), OutputLoss::default());
        let engine = begin(self.options(&registry, output_loss.clone()))?;
        Ok(Started { engine: ManuallyDrop::new(engine), registry, output_loss })
    }

    pub fn saves_folder(&self, settings: &DataSettings) -> PathBuf {
        settings.saves.clone().unwrap_or_else(|| self.data.clone().unwrap_or_default().join("saves"))
    }

    fn storage(&self, settings: DataSettings, walls: WallRules, unread_map: Option<String>) -> Storage {
        let origin = match self.data.clone() {
            Some(path) => Origin::Data(DataFolder {
                freezes: rescue::find_freezes(&path, self.threads),
                path,
                checkpoint_period: settings.checkpoint_period,
                checkpoints_kept: settings.checkpoints,
                seed_save: self.load.clone(),
                accepts_loss: self.recovery.accepts_loss,
                accepts_divergence: self.recovery.accepts_divergence,
            }),
            None => self.load.clone().map_or(Origin::New, Origin::Save),
        };
        Storage {
            origin,
            saves_folder: self.saves_folder(&settings),
            saves_max: settings.named_saves,
            read_map: Some(self.map_reader(walls)),
            unread_map,
            cluster_tag: self.cluster_tag,
            services: self.services.clone(),
            ..Storage::default()
        }
    }
}
