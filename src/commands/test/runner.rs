//! Starts a world for one spec's file or for one example, and runs it to its end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use greenroom_engine::{Ending, Engine, Map, Options, Origin, ServiceSetup, Storage, World};
use greenroom_kernel::did_you_mean;
use greenroom_script::{Coverage, Watcher};
use prometheus::Registry;

use super::coverage::LineCounts;
use super::harness::{self, Plan};
use super::reload::Reloads;
use super::result::{ExampleResult, FinishedWorld, Verdict};
use super::transcript::{OutputCapture, Transcript};
use crate::Error;
use crate::commands::check;
use crate::project::folder::{Folder, Role, Script};
use crate::project::launch::{Launch, Sources};

/// Extra ticks after an example's time limit, in which its actor reports where it is waiting.
const GRACE_TICKS: u64 = 1000;

pub struct Example {
    pub file: String,
    pub line: usize,
    pub name: String,
    /// The example's position in the file, from 1.
    pub number: usize,
    pub is_pending: bool,
    pub runs_director: bool,
    /// The kinds that its blocks replace.
    pub replaced: Vec<String>,
    /// The table that lua/hook.lua reads, as source.
    pub staging: String,
    seconds: Option<f64>,
    /// The map to use in place of the world's. An empty path means open ground.
    map: Option<String>,
    /// The kinds and names that select which of the map's actors are spawned.
    actors: Vec<String>,
}

impl Example {
    fn read(file: &str, number: usize, fields: &[String]) -> Option<Self> {
        let [name, line, is_pending, seconds, director, map, replaced, actors, staging] = fields else { return None };
        let list = |names: &str| names.split_terminator('/').map(str::to_owned).collect();
        Some(Self {
            file: file.into(),
            line: line.parse().ok()?,
            name: name.clone(),
            number,
            is_pending: is_pending == "true",
            runs_director: director == "true",
            replaced: list(replaced),
            staging: staging.clone(),
            seconds: seconds.parse().ok(),
            map: map.strip_prefix('=').map(str::to_owned),
            actors: list(actors),
        })
    }
}

pub struct ExampleRunner {
    launch: Launch,
    folder: Folder,
    sources: Sources,
    line_counts: Option<LineCounts>,
    /// Specs and their helpers.
    specs: BTreeMap<String, Script>,
    maps: BTreeMap<String, Map>,
    seconds: f64,
    /// It watches the world of each example.
    pub watcher: Option<Arc<dyn Watcher>>,
}

fn is_spec(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with("_spec.lua")
}

impl ExampleRunner {
    pub fn new(launch: Launch, seconds: f64) -> Result<Self, Error> {
        let (folder, sources) = launch.read()?;
        Transcript::install(sources.settings.log.level);
        check::start(&folder, sources.clone())?;
        let specs = folder.specs()?;
        if !specs.keys().any(|path| is_spec(path)) {
            return Err(Error::at("tests", "the world has no specs, which are files such as tests/guard_spec.lua"));
        }
        Ok(Self { launch, folder, sources, line_counts: None, specs, maps: BTreeMap::new(), seconds, watcher: None })
    }

    pub fn files(&self) -> Vec<String> {
        self.specs.keys().filter(|path| is_spec(path)).cloned().collect()
    }

    /// From now on, the lines that examples run are counted.
    pub fn count_lines(&mut self) -> Result<(), Error> {
        let world = self.launch.world.clone().unwrap_or_default();
        self.line_counts = Some(LineCounts::new(&world, &self.folder, &self.sources.settings.vendored)?);
        Ok(())
    }

    pub fn line_counts(&self) -> Option<&LineCounts> {
        self.line_counts.as_ref()
    }

    pub fn first_seed(&self) -> u64 {
        self.sources.settings.world.rules.seed
    }

    /// A file's examples, or why they cannot be known.
    pub async fn list(&mut self, file: &str) -> Result<Result<Vec<Example>, ExampleResult>, Error> {
        let played = self.play(file, None, self.first_seed()).await?;
        let (verdict, problems) = played.judge(file);
        if verdict == Verdict::Passed {
            let records = played.transcript.records("example").zip(1..);
            return Ok(Ok(records.filter_map(|(fields, number)| Example::read(file, number, fields)).collect()));
        }
        let (name, output, seed) = ("cannot be loaded".into(), played.transcript.output(), self.first_seed());
        let (file, verdict) = (file.into(), Verdict::Unreadable);
        Ok(Err(ExampleResult { file, line: 1, name, verdict, problems, output, seed, took: Duration::ZERO }))
    }

    pub async fn run(&mut self, example: &Example, seed: u64) -> Result<ExampleResult, Error> {
        let Example { file, line, name, .. } = example;
        let place = format!("{file}:{line}");
        let ((verdict, problems), output) = match example.is_pending {
            true => ((Verdict::Pending, Vec::new()), String::new()),
            false => match self.play(file, Some(example), seed).await {
                Ok(played) => (played.judge(&place), played.transcript.output()),
                Err(Error::Input(cause)) => ((Verdict::Failed, vec![format!("{place}: {cause}")]), String::new()),
                Err(other) => return Err(other),
            },
        };
        let (file, name) = (file.clone(), name.clone());
        Ok(ExampleResult { file, line: *line, name, verdict, problems, output, seed, took: Duration::ZERO })
    }

    async fn play(&mut self, file: &str, example: Option<&Example>, seed: u64) -> Result<FinishedWorld, Error> {
        let map = self.map(example.and_then(|example| example.map.clone()))?;
        if let Some(example) = example {
            self.check_actors(example, map.as_ref().map(|(_, map)| map))?;
        }
        let Sources { settings, scripts } = &self.sources;
        let texts = self.specs.iter().filter(|(path, _)| *path == file || !is_spec(path));
        let texts = texts.map(|(path, script)| (path.as_str(), script.text.as_slice())).collect();
        let seconds = example.and_then(|example| example.seconds).unwrap_or(self.seconds);
        let plan = Plan { file, texts, example, seconds, seed };
        let (mut reloads, scripts) = (Reloads::new(scripts, &plan), harness::scripts(scripts, &plan));
        let mut rules = settings.world.rules.clone();
        rules.seed = seed;
        let ticks = rules.ticks(seconds).saturating_add(GRACE_TICKS).min(u64::MAX / 2);

        let saves = tempfile::tempdir().map_err(Error::system("make a folder for the example's saves"))?;
        let storage = Storage {
            cluster_tag: None,
            services: ServiceSetup::default(),
            unread_map: None,
            origin: Origin::New,
            saves_folder: saves.path().into(),
            saves_max: settings.data.named_saves,
            read_map: Some(self.launch.map_reader(settings.world.walls.clone())),
            hibernation: settings.hibernation,
        };
        let options = Options {
            threads: self.launch.threads,
            registry: Registry::new(),
            output: Box::new(OutputCapture),
            game: None,
        };
        Transcript::take();
        let engine = Engine::start_with(World { rules, scripts, map }, options, storage)?;
        let _watching = self.watcher.clone().filter(|_| example.is_some()).map(|watcher| engine.watch(watcher));
        let counting = self.line_counts.as_mut().filter(|_| example.is_some()).zip(Some(Arc::new(Coverage::default())));
        let _counting = counting.as_ref().map(|(_, coverage)| engine.watch(coverage.clone()));
        let ending = reloads.run(&engine, ticks).await;
        if let Some((counts, coverage)) = counting {
            // Without the director, the harness has put the example's own code in main.lua.
            let is_replaced = |path: &str| {
                Role::of(path) == Role::Kind("main".into()) && example.is_some_and(|example| !example.runs_director)
            };
            counts.add(&coverage, |path| reloads.edited.contains(path) || is_replaced(path));
        }
        let played = FinishedWorld { transcript: Transcript::take(), errors: engine.errors(), ending };
        if ending == Ending::Crashed {
            return Err(Error::Crashed);
        }
        // A save that is still being written would only fail, with its folder gone.
        let _ = engine.close().await;
        Ok(played)
    }

    fn map(&mut self, chosen: Option<String>) -> Result<Option<(String, Map)>, Error> {
        let world = &self.sources.settings.world;
        let Some(path) = chosen.or_else(|| world.map.clone()).filter(|path| !path.is_empty()) else { return Ok(None) };
        if !self.maps.contains_key(&path) {
            self.maps.insert(path.clone(), self.folder.map(&path, &world.walls)?);
        }
        Ok(Some((path.clone(), self.maps[&path].clone())))
    }

    /// A misspelt entry would quietly leave its actor out.
    fn check_actors(&self, example: &Example, map: Option<&Map>) -> Result<(), Error> {
        let kinds = self.sources.scripts.files.keys().filter_map(|path| Role::of(path).kind());
        let names = map.iter().flat_map(|map| &map.objects).map(|object| object.name.clone());
        let known: Vec<_> = kinds.chain(names).chain(example.replaced.clone()).collect();
        match example.actors.iter().find(|entry| !known.contains(entry)) {
            Some(entry) => Err(Error::Input(format!(
                "spec.world's 'actors' has '{entry}', which is no kind and no name on the map{}",
                did_you_mean(entry, &known)
            ))),
            None => Ok(()),
        }
    }
}
