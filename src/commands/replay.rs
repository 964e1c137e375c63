//! `greenroom replay`: a data folder's history once more, checked against what it recorded.

use std::path::Path;
use std::time::Instant;

use greenroom_engine::Engine;

use super::results::ResultFlags;
use crate::Error;
use crate::process::signals::StopSignals;
use crate::project::folder::Folder;
use crate::project::launch::Launch;
use crate::project::settings::{Overrides, Settings};

pub async fn replay(launch: Launch, data: &Path, to: Option<u64>, results: ResultFlags) -> Result<u8, Error> {
    // The history brings its own world. The built-in one only shows which settings were overridden.
    let folder = Folder::open(None)?;
    let (given, plain) = (Settings::load(&folder, &launch.overrides)?, Settings::load(&folder, &Overrides::default())?);
    results.check(None)?;
    results.check_outside_history(data)?;

    let (began, mut divergence) = (Instant::now(), None);
    let started = launch.start_by(given.log, |options| {
        if (&given.world, &given.for_scripts) != (&plain.world, &plain.for_scripts) {
            tracing::warn!(
                "a replay runs under the recorded [world], [limits] and [settings], and ignores those given"
            );
        }
        let engine;
        (engine, divergence) = Engine::replay(data, to, options)?;
        Ok(engine)
    })?;
    let written = results.open()?.write(&started, &mut StopSignals::listen()?, began.elapsed()).await;
    let Some(divergence) = divergence else {
        tracing::info!("the history is as recorded, up to tick {}", started.engine.status().tick);
        return written.map(|()| 0);
    };
    written.unwrap_or_else(|error| tracing::error!("{error}"));
    Err(Error::Diverged(divergence))
}
