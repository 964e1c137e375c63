//! How a world begins: anew, from a save, from a data folder, or as a replay of one.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use greenroom_kernel::{ActorId, Payload, Rules, Tick};
use greenroom_script::{Birth, GameFunctions, Program, Scripts};
use greenroom_storage::{FORMAT_VERSION, OnLoss, ReadOnlyStore, Retention, Save, Store, open_save};
use greenroom_world::{Level, Map, Zone};
use prometheus::Registry;
use xxhash_rust::xxh3::xxh3_64;

use super::Engine;
use super::recovery::recover;
use crate::persistence::{
    Action, Bookkeeping, Freeze, Hibernation, History, JournalEntry, SchedulerSection, SchedulerState, ShardActors,
    Waves, WorldState, tick_of,
};
use crate::runtime::{MapReader, SavedSubsystems, encode};
use crate::scheduler::{Divergence, Moment, Replayed};
use crate::subsystems::levels::{Placement, placement_of};
use crate::subsystems::navigation::Navigation;
use crate::subsystems::services::ServiceSetup;
use crate::subsystems::{SUBSYSTEMS, host_api};

pub const THREADS_MAX: usize = 256;

pub struct World {
    pub rules: Rules,
    pub scripts: Scripts,
    /// The map, with its path for error messages.
    pub map: Option<(String, Map)>,
}

pub struct Options {
    /// From 1 to [`THREADS_MAX`]. It changes the speed, and nothing else.
    pub threads: usize,
    pub registry: Registry,
    /// Takes what scripts print, and is flushed after each tick that printed.
    pub output: Box<dyn Write + Send>,
    /// What scripts find in `greenroom.game`.
    pub game: Option<Arc<GameFunctions>>,
}

pub struct Storage {
    pub origin: Origin,
    /// The folder for named saves. It is created when the first save is written.
    pub saves_folder: PathBuf,
    pub saves_max: usize,
    /// Without a reader, `world.load_map` finds no map.
    pub read_map: Option<MapReader>,
    /// Why the world's map could not be read. This is fatal only for a new world, since a saved world contains its map.
    pub unread_map: Option<String>,
    /// `Some` makes the world join a cluster. The number is random, and keeps its ids apart from those of other worlds.
    pub cluster_tag: Option<u32>,
    /// The process must carry out the requests to these, which it gets from [`Engine::service_changes`].
    pub services: ServiceSetup,
    pub hibernation: Hibernation,
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            origin: Origin::New,
            saves_folder: "saves".into(),
            saves_max: 100,
            read_map: None,
            unread_map: None,
            cluster_tag: None,
            services: ServiceSetup::default(),
            hibernation: Hibernation::default(),
        }
    }
}

/// A loaded or recovered world starts with its saved scripts and rules, and applies the current ones as a reload in its
/// first tick. It keeps its saved map.
pub enum Origin {
    New,
    Save(PathBuf),
    Data(DataFolder),
}

impl Origin {
    fn may_have_a_past(&self) -> bool {
        match self {
            Self::New => false,
            Self::Save(_) => true,
            Self::Data(folder) => folder.seed_save.is_some() || folder.path.exists(),
        }
    }
}

/// The world is recovered from this folder if the folder has a history, and is journalled there from then on.
pub struct DataFolder {
    pub path: PathBuf,
    pub checkpoint_period: Duration,
    pub checkpoints_kept: usize,
    /// The save that a folder with no history starts from.
    pub seed_save: Option<PathBuf>,
    /// Go on although the journal has lost records that were durable.
    pub accepts_loss: bool,
    /// Go on although the recovery differs from the record.
    pub accepts_divergence: bool,
    /// Quarantines that get the recovery past ticks that kill the process. They are added to the journal.
    pub freezes: Vec<Freeze>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The message starts with the file, and with the line if that is known.
    #[error("{0}")]
    World(String),
    #[error("cannot register the metrics: {0}")]
    Metrics(#[from] prometheus::Error),
    #[error("cannot start the world's threads: {0}")]
    Threads(#[from] std::io::Error),
    #[error("a subsystem has panicked")]
    Crashed,
}

pub(crate) fn bad<T: ToString>(problem: T) -> StartError {
    StartError::World(problem.to_string())
}

pub(crate) fn bad_file(path: &Path, problem: impl std::fmt::Display) -> StartError {
    bad(format!("{}: {problem}", path.display()))
}

fn director_of(program: &Program) -> Result<Birth, StartError> {
    let kind = program.kind(b"main").ok_or_else(|| bad("main.lua: the world has no director"))?;
    Ok(Birth { id: ActorId::OUTSIDE, kind, name: Some(Arc::new("main".into())), args: Payload::default(), at: None })
}

/// Creates a world in which the director is actor 1, and the map's actors follow. Also returns warnings about the map's
/// actors. An error says what is wrong with the map.
fn new_world(
    program: Program,
    director: Birth,
    map: Option<&(String, Map)>,
    shards: usize,
) -> Result<(WorldState, Vec<String>), String> {
    let (path, level) = match map {
        Some((path, map)) => (path.as_str(), Level::of(path, map)?),
        None => ("", Level::default()),
    };
    let Placement { births: placed, warnings } =
        placement_of(&level, path, &program, program.rules.limits.actors.saturating_sub(1))?;
    let bookkeeping = Bookkeeping { first_layout: map.map(|_| layout_digest(&level)), ..Bookkeeping::default() };
    let pending_births: Vec<_> =
        [director].into_iter().chain(placed).zip(1..).map(|(birth, id)| Birth { id: ActorId(id), ..birth }).collect();
    let last_id = ActorId(pending_births.len() as u64);
    let state =
        SchedulerState { pending_births, map_actors: ActorId(2)..ActorId(last_id.0 + 1), ..SchedulerState::default() };
    let (keys, directory, events, cluster) = Default::default();
    let world = WorldState {
        scheduler: SchedulerSection { state, last_id, bookkeeping },
        subsystems: SavedSubsystems::read(SUBSYSTEMS, &program, |_| Ok(None))?,
        program: Arc::new(program),
        first_level: Some(level),
        actors: (0..shards).map(|_| ShardActors::default()).collect(),
        waves: Waves::new(),
        keys,
        directory,
        events,
        cluster,
    };
    Ok((world, warnings))
}

/// A hash of what the map's description leaves out: the walls, and the zones' shapes.
fn layout_digest(level: &Level) -> u64 {
    let outlines: Vec<_> = level.zones.iter().map(Zone::outline).collect();
    xxh3_64(&encode(&(level.ground.terrain.fingerprint(), outlines)))
}

/// Does not compare the saved walls, since scripts may have changed them.
fn has_same_map(saved: &WorldState, anew: &WorldState) -> bool {
    let layout = saved.scheduler.bookkeeping.first_layout;
    let (ground, _) = saved.subsystems.get::<Navigation>();
    let is_same = |Level { ground: present, .. }: &Level| match ground.tilemap.tile_width {
        // Formats 1 and 2 saved no tiles.
        0 => present.description.agrees_in_format_2(&ground.description),
        _ => {
            present.description.table() == ground.description.table()
                && encode(&present.tilemap) == encode(&ground.tilemap)
        }
    };
    anew.first_level.as_ref().is_some_and(is_same)
        && (layout.is_none() || layout == anew.scheduler.bookkeeping.first_layout)
}

/// Refuses a change to the rules that a saved world cannot change, such as its tick rate.
fn check_rules(saved: &Rules, present: &Rules) -> Result<(), String> {
    let fixed = [
        ("tick_rate", saved.tick_rate.to_string(), present.tick_rate.to_string()),
        ("seed", saved.seed.to_string(), present.seed.to_string()),
    ];
    match fixed.into_iter().find(|(_, then, now)| then != now) {
        Some((key, then, now)) => Err(format!("it was saved with world.{key} = {then}, which cannot change to {now}")),
        None => Ok(()),
    }
}

fn saved_world(path: &Path, world: &World, shards: usize, hibernation: Hibernation) -> Result<WorldState, StartError> {
    let state = WorldState::load(&open_save(path).map_err(bad)?, shards, hibernation)
        .map_err(|problem| bad_file(path, problem))?;
    check_rules(&state.program.rules, &world.rules).map(|()| state).map_err(|problem| bad_file(path, problem))
}

/// The newest checkpoint that loads and the history since, or nothing if the folder is new.
fn open_folder(
    folder: &DataFolder,
    world: &World,
    shards: usize,
    hibernation: Hibernation,
) -> Result<(Store, Option<(WorldState, History)>), StartError> {
    let (mut loaded, mut mismatch) = (None, None);
    let mut usable = |path: &Path, save: &Save| {
        let state = WorldState::load(save, shards, hibernation)?;
        check_rules(&state.program.rules, &world.rules)
            .inspect_err(|problem| mismatch = Some(bad_file(path, problem)))?;
        loaded = Some(state);
        Ok(())
    };
    let retention = Retention { checkpoints: folder.checkpoints_kept.max(1) };
    let on_loss = if folder.accepts_loss { OnLoss::Accept } else { OnLoss::Refuse };
    let (mut store, mut recovered) = Store::open(&folder.path, retention, on_loss, &mut usable).map_err(|error| {
        let advice = "Restore the folder from a backup, or start once with --accept-loss to go on without them";
        mismatch.unwrap_or_else(|| if error.is_loss() { bad(format!("{error}. {advice}")) } else { bad(error) })
    })?;
    recovered.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let Some(state) = loaded.filter(|_| recovered.checkpoint.is_some()) else { return Ok((store, None)) };
    let read = |records: &[Vec<u8>]| {
        History::read(records, state.scheduler.state.tick).map_err(|problem| bad_file(&folder.path, problem))
    };
    if recovered.has_lost_expendable {
        let renewal = [encode(&JournalEntry::renewal(read(&recovered.records)?.end, &state.program.rules))];
        store.append_expendable(&renewal).map_err(bad)?;
        recovered.records.extend(renewal);
    }
    let history = read(&recovered.records)?;
    Ok((store, Some((state, history))))
}

/// Gets the program that a world runs, and gives the rules and scripts to run from now on.
type ScriptChoice = Box<dyn FnOnce(&Program) -> (Rules, Scripts) + Send>;

/// A world that is loaded, and has yet to run its journal.
pub(super) struct Opened {
    pub engine: Engine,
    /// `None` unless the world comes from a data folder's checkpoint.
    pub history: Option<History>,
    pub store: Option<Store>,
    rules: Rules,
    scripts: Scripts,
    storage: Storage,
}

impl Opened {
    pub fn new(world: World, options: Options, storage: Storage) -> Result<Self, StartError> {
        let shards = options.threads.clamp(1, THREADS_MAX);
        // Compile first, so that a mistake in the current scripts is reported before any file is opened.
        let program = Program::new(host_api(), world.rules.clone(), world.scripts.clone(), &[]).map_err(bad)?;
        let director = director_of(&program)?;
        let anew =
            storage.unread_map.clone().map_or_else(|| new_world(program, director, world.map.as_ref(), shards), Err);
        if let (Err(problem), false) = (&anew, storage.origin.may_have_a_past()) {
            return Err(bad(problem));
        }
        let from_save = |path: Option<&PathBuf>| {
            path.map(|path| saved_world(path, &world, shards, storage.hibernation)).transpose()
        };
        let (saved, history, store) = match &storage.origin {
            Origin::New => (None, None, None),
            Origin::Save(path) => (from_save(Some(path))?, None, None),
            Origin::Data(folder) => match open_folder(folder, &world, shards, storage.hibernation)? {
                (store, Some((saved, history))) => (Some(saved), Some(history), Some(store)),
                (store, None) => (from_save(folder.seed_save.as_ref())?, None, Some(store)),
            },
        };
        if let (Origin::Data(DataFolder { path, seed_save: Some(save), .. }), Some(_)) = (&storage.origin, &history) {
            tracing::warn!("{} is ignored, since {} has a history", save.display(), path.display());
        }
        let state = match (saved, anew) {
            (None, anew) => {
                let (anew, warnings) = anew.map_err(bad)?;
                world.map.as_ref().and_then(|(_, map)| map.wall_report()).inspect(|report| tracing::info!("{report}"));
                warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                anew
            }
            (Some(saved), Err(problem)) => {
                tracing::warn!("{problem}; the saved world keeps its own map");
                saved
            }
            (Some(saved), Ok((anew, _))) => {
                if !saved.scheduler.state.has_changed_map && !has_same_map(&saved, &anew) {
                    let present = world.map.as_ref().map_or("open ground", |(path, _)| path);
                    tracing::warn!("{present} is not the map that the saved world has, and the world keeps its own");
                }
                saved
            }
        };

        let engine = Engine::wake(state, options, &storage)?;
        Ok(Self { engine, history, store, rules: world.rules, scripts: world.scripts, storage })
    }

    /// Recovers the world, and queues what this process brings to its next tick. Without `choice`, that includes this
    /// process's scripts, and the start fails if a reload would refuse them.
    pub fn begin(self, choice: Option<ScriptChoice>) -> Result<Engine, StartError> {
        let Self { engine, history, store, rules, scripts, storage } = self;
        let (cluster_tag, services) = (storage.cluster_tag, storage.services);
        let folder = if let Origin::Data(folder) = storage.origin { Some(folder) } else { None };
        let data_path = folder.as_ref().map(|folder| folder.path.clone()).unwrap_or_default();
        let store = store.zip(folder.as_ref().map(|folder| folder.checkpoint_period));
        engine.attend(async move |scheduler| {
            let (is_new, mut amendment) = (history.is_none(), None);
            let replayed = history.as_ref().map(|history| Replayed {
                ticks: history.end.0.saturating_sub(scheduler.tick().0),
                bytes: history.bytes,
            });
            if let Some((history, folder)) = history.zip(folder) {
                match recover(scheduler, history, &folder).await? {
                    Ok(amended) => amendment = amended,
                    Err(refusal) => return Ok(Err(refusal)),
                }
            }
            if let Some(name) = scheduler.name_in_cluster()
                && !is_new
                && cluster_tag.is_some()
                && name.as_bytes() != rules.name.as_bytes()
            {
                let advice = "to rename it, give --load a checkpoint and --data a new folder";
                let problem = format!("its cluster knows it as {name:?}, and world.name is {:?}; {advice}", rules.name);
                return Ok(Err(bad_file(&data_path, &problem)));
            }
            scheduler.end_earlier_pause();
            scheduler.drop_earlier_clients();
            scheduler.join_cluster_at_start(cluster_tag, &rules.name, is_new).await?;
            let (running, is_takeover) = (scheduler.program().clone(), choice.is_some());
            let (rules, scripts) = choice.map_or((rules, scripts), |choose| choose(&running));
            match scheduler.check_present(rules, scripts) {
                Ok(present) => scheduler.hold(present.map(Action::reload)),
                Err(problem) if is_takeover => tracing::error!("the world keeps its scripts and limits: {problem}"),
                Err(problem) => return Ok(Err(bad(problem))),
            }
            scheduler.retry_failed_director();
            super::services::set_up(scheduler, services, !is_new).await?;
            match store {
                Some((store, period)) => {
                    Ok(scheduler.keep_journal(store, replayed, amendment, period).await?.map_err(StartError::from))
                }
                // What a save left open is released before the first tick, as it was in the run that wrote the save.
                None => scheduler.release().await.map(Ok),
            }
        })??;
        Ok(engine)
    }
}

impl Engine {
    /// A new world that keeps nothing but named saves. No tick runs until [`Engine::run`].
    pub fn start(world: World, options: Options) -> Result<Self, StartError> {
        Self::start_with(world, options, Storage::default())
    }

    /// Returns when the world is loaded or recovered. A recovery does not repeat the old ticks' prints or log lines.
    pub fn start_with(world: World, options: Options, storage: Storage) -> Result<Self, StartError> {
        Opened::new(world, options, storage)?.begin(None)
    }

    /// Runs a data folder's history again from its oldest checkpoint, to its end or up to the tick `to`, and stops at
    /// the first difference. It changes nothing on disk.
    pub fn replay(path: &Path, to: Option<u64>, options: Options) -> Result<(Self, Option<Divergence>), StartError> {
        let folder = ReadOnlyStore::open(path).map_err(bad)?;
        let mut checkpoints = checkpoints_to_replay(&folder, to).into_iter();
        let (start, (state, mut history, format)) = loop {
            let position = checkpoints.next().ok_or_else(|| bad_file(path, "it has no checkpoint to start from"))?;
            match begin_replay(&folder, position, options.threads.clamp(1, THREADS_MAX)) {
                Ok(begun) => break (position, begun),
                Err(error) if checkpoints.len() == 0 => return Err(error),
                Err(error) => tracing::warn!("starting from a later checkpoint: {error}"),
            }
        };
        let (first, last) = (state.scheduler.state.tick, history.end);
        let to = to.map_or(last, Tick);
        if !(first..=last).contains(&to) {
            return Err(bad_file(path, format!("its history goes from tick {first} to tick {last}, and not to {to}")));
        }
        // An actor serializes to different bytes in each format, so only checkpoints of this format can be compared.
        let is_comparable = format == FORMAT_VERSION;
        if !is_comparable {
            tracing::warn!(
                "the history begins in format {format}, so only the ticks that this release ran are checked"
            );
        }
        let engine = Self::wake(state, options, &Storage::default())?;
        let divergence = engine.attend(async move |scheduler| {
            for position in checkpoints.filter(|_| is_comparable) {
                let read = folder.checkpoint(position).map_err(|error| error.to_string());
                match read.and_then(|(path, save)| {
                    Ok((tick_of(&save).map_err(|problem| format!("{}: {problem}", path.display()))?, save))
                }) {
                    Ok((tick, _)) if tick > to => break,
                    Ok((tick, save)) => {
                        let moment = Moment { tick, entries: position - start };
                        let on_the_way = scheduler.replay_history(&mut history, moment, true).await?;
                        let divergence =
                            if on_the_way.is_some() { on_the_way } else { scheduler.compare_with(&save).await? };
                        if divergence.is_some() {
                            return Ok(divergence);
                        }
                    }
                    Err(problem) => tracing::warn!("a checkpoint cannot be compared: {problem}"),
                }
            }
            scheduler.replay_history(&mut history, Moment::last_before(to), true).await
        })?;
        engine.attend(async |scheduler| {
            scheduler.sum_up_log();
            Ok(())
        })?;
        Ok((engine, divergence))
    }
}

/// Ticks that an earlier release ran may run differently now. So a replay begins at that release's last checkpoint
/// before `to`, as the recovery after the upgrade did.
pub(super) fn checkpoints_to_replay(folder: &ReadOnlyStore, to: Option<u64>) -> Vec<u64> {
    let is_earlier = |position: &&u64| {
        folder.checkpoint(**position).is_ok_and(|(_, save)| {
            save.version < FORMAT_VERSION && tick_of(&save).is_ok_and(|tick| to.is_none_or(|to| tick.0 <= to))
        })
    };
    let mut positions = folder.checkpoints();
    positions.split_off(positions.iter().take_while(is_earlier).count().saturating_sub(1))
}

pub(crate) fn begin_replay(
    folder: &ReadOnlyStore,
    position: u64,
    shards: usize,
) -> Result<(WorldState, History, u32), StartError> {
    let (path, save) = folder.checkpoint(position).map_err(bad)?;
    let state = WorldState::load(&save, shards, Hibernation::default()).map_err(|problem| bad_file(&path, problem))?;
    let (records, warnings) = folder.records(position).map_err(bad)?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let history = History::read(&records, state.scheduler.state.tick)
        .map_err(|problem| bad_file(&path, format!("in the journal, {problem}")))?;
    Ok((state, history, save.version))
}
