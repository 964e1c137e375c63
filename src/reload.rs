//! Reads a world again and hands it to the engine, for SIGHUP, `--watch` and the route alike.

use std::path::PathBuf;

use greenroom_engine::{Engine, Failure, Refusal, Reloaded};
use tokio::sync::Mutex;

use crate::settings::Settings;
use crate::start::{Launch, Sources};

type Reading = Result<Sources, String>;

pub struct Reloader {
    engine: Engine,
    launch: Launch,
    at_start: Settings,
    /// What the engine was last offered. It is held from reading to answer, so older files never replace newer ones.
    offered: Mutex<Reading>,
}

impl Reloader {
    pub fn new(engine: Engine, launch: Launch, sources: Sources) -> Self {
        Self { engine, launch, at_start: sources.settings.clone(), offered: Mutex::new(Ok(sources)) }
    }

    pub async fn reload(&self, dry_run: bool) -> Result<Reloaded, Refusal> {
        self.reload_through(&self.engine, dry_run).await
    }

    /// `engine` may carry an idempotency key.
    pub async fn reload_through(&self, engine: &Engine, dry_run: bool) -> Result<Reloaded, Refusal> {
        let mut offered = self.offered.lock().await;
        let reading = self.read().await;
        let outcome = self.offer(engine, &reading, dry_run).await;
        if !dry_run && !was_put_off(&outcome) {
            *offered = reading;
        }
        outcome
    }

    /// Does nothing if the files say what they last said. It is false if the engine could not look now.
    pub async fn reload_if_changed(&self) -> bool {
        let mut offered = self.offered.lock().await;
        let reading = self.read().await;
        if reading != *offered {
            if self.engine.status().storage_failing || was_put_off(&self.offer(&self.engine, &reading, false).await) {
                return false;
            }
            *offered = reading;
        }
        true
    }

    pub fn source_places(&self) -> Vec<PathBuf> {
        self.launch.source_places()
    }

    async fn read(&self) -> Reading {
        let launch = self.launch.clone();
        let read = move || launch.read().map(|(_, sources)| sources).map_err(|error| error.to_string());
        tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.to_string()))
    }

    async fn offer(&self, engine: &Engine, reading: &Reading, dry_run: bool) -> Result<Reloaded, Refusal> {
        if let Ok(sources) = reading {
            for section in self.sections_needing_restart(&sources.settings) {
                tracing::warn!(
                    "[{section}] has changed, which needs a restart: a reload applies scripts and [settings]"
                );
            }
        }
        let scripts = reading.as_ref().map(|sources| sources.scripts.clone()).map_err(String::clone);
        engine.reload(scripts, dry_run).await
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
            ("data", now.data != then.data),
            ("cluster", now.cluster != then.cluster),
            ("metrics", now.measures_kinds != then.measures_kinds),
            ("log", now.log != then.log),
        ];
        changes.into_iter().filter(|(_, has_changed)| *has_changed).map(|(section, _)| section)
    }
}

/// Whether the refusal says nothing of the scripts, so that they are worth offering again.
fn was_put_off(outcome: &Result<Reloaded, Refusal>) -> bool {
    matches!(outcome, Err(Refusal::Busy | Refusal::Failure { failure: Failure::Storage, .. }))
}
