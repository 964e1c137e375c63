//! Reads a world again and hands it to the engine, for SIGHUP, `--watch` and the route alike.

use std::path::PathBuf;
use std::sync::PoisonError;

use greenroom_engine::{Engine, Failure, Refusal, Reloaded};
use tokio::sync::Mutex;

use crate::project::launch::{Launch, Sources};
use crate::project::settings::Settings;

type LoadedSources = Result<Sources, String>;

/// What came of a reload.
#[derive(Clone)]
pub struct Outcome {
    /// Counts the reloads of this process from 1, refused ones too. A dry run has 0.
    pub number: u64,
    pub result: Result<Reloaded, Refusal>,
    /// The sections of the settings that differ from those that the service runs with.
    pub needs_restart: Vec<&'static str>,
}

pub struct Reloader {
    engine: Engine,
    launch: Launch,
    at_start: Settings,
    /// The sources that were last submitted to the engine. The lock is held from reading the files until the engine
    /// answers, so older files never replace newer ones.
    submitted: Mutex<LoadedSources>,
    latest: std::sync::Mutex<Option<Outcome>>,
}

impl Reloader {
    pub fn new(engine: Engine, launch: Launch, sources: Sources) -> Self {
        let at_start = sources.settings.clone();
        Self { engine, launch, at_start, submitted: Mutex::new(Ok(sources)), latest: Default::default() }
    }

    /// The last reload that was no dry run, whatever started it.
    pub fn latest(&self) -> Option<Outcome> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub async fn reload(&self, dry_run: bool) -> Outcome {
        self.reload_through(&self.engine, dry_run).await
    }

    /// `engine` may carry an idempotency key.
    pub async fn reload_through(&self, engine: &Engine, dry_run: bool) -> Outcome {
        let mut submitted = self.submitted.lock().await;
        let loaded = self.read().await;
        let outcome = self.submit(engine, &loaded, dry_run).await;
        if !dry_run && !is_retryable(&outcome) {
            *submitted = loaded;
        }
        outcome
    }

    /// Reloads if the sources have changed. Returns false if the engine could not take them now, so that the caller
    /// tries again.
    pub async fn reload_if_changed(&self) -> bool {
        let mut submitted = self.submitted.lock().await;
        let loaded = self.read().await;
        if loaded != *submitted {
            if self.engine.status().storage_failing || is_retryable(&self.submit(&self.engine, &loaded, false).await) {
                return false;
            }
            *submitted = loaded;
        }
        true
    }

    pub fn source_places(&self) -> Vec<PathBuf> {
        self.launch.source_places()
    }

    async fn read(&self) -> LoadedSources {
        let launch = self.launch.clone();
        let read = move || launch.read().map(|(_, sources)| sources).map_err(|error| error.to_string());
        tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.to_string()))
    }

    async fn submit(&self, engine: &Engine, loaded: &LoadedSources, dry_run: bool) -> Outcome {
        let needs_restart: Vec<_> =
            loaded.iter().flat_map(|sources| self.sections_needing_restart(&sources.settings)).collect();
        for section in &needs_restart {
            tracing::warn!("[{section}] has changed, which needs a restart: a reload applies scripts and [settings]");
        }
        let scripts = loaded.as_ref().map(|sources| sources.scripts.clone()).map_err(String::clone);
        let mut outcome = Outcome { number: 0, result: engine.reload(scripts, dry_run).await, needs_restart };
        if !dry_run {
            // Whoever learns of this reload must find its quarantines counted. A world that has ended has none to add.
            let _ = engine.tick_ended().await;
            let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
            outcome.number = latest.as_ref().map_or(1, |latest| latest.number + 1);
            *latest = Some(outcome.clone());
        }
        outcome
    }

    fn sections_needing_restart(&self, now: &Settings) -> impl Iterator<Item = &'static str> {
        let then = &self.at_start;
        let mut world = now.world.clone();
        let limits = std::mem::replace(&mut world.rules.limits, then.world.rules.limits.clone());
        let changes = [
            ("world", world != then.world),
            ("limits", limits != then.world.rules.limits),
            ("server", now.server != then.server),
            ("clients", now.clients != then.clients),
            ("backends", now.backends != then.backends),
            ("data", now.data != then.data),
            ("cluster", now.cluster != then.cluster),
            ("services", now.services != then.services),
            ("hibernation", now.hibernation != then.hibernation),
            ("metrics", now.measures_kinds != then.measures_kinds),
            ("log", now.log != then.log),
        ];
        changes.into_iter().filter(|(_, has_changed)| *has_changed).map(|(section, _)| section)
    }
}

/// Whether the reload was refused for a temporary reason, and not for its scripts, so that it is worth retrying.
fn is_retryable(outcome: &Outcome) -> bool {
    matches!(outcome.result, Err(Refusal::Busy | Refusal::Failure { failure: Failure::Storage, .. }))
}
