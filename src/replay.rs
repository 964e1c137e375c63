//! `greenroom replay`: a data folder's history once more, checked against what it recorded.

use std::path::Path;
use std::time::Instant;

use greenroom_engine::Engine;

use crate::Error;
use crate::folder::Folder;
use crate::results::Results;
use crate::settings::{Overrides, Settings};
use crate::signals::StopSignals;
use crate::start::Launch;

pub async fn replay(launch: Launch, data: &Path, to: Option<u64>, results: Results) -> Result<u8, Error> {
    // The history brings its own world. The built-in one only shows which settings were overridden.
    let folder = Folder::open(None)?;
    let (given, plain) = (Settings::load(&folder, &launch.overrides)?, Settings::load(&folder, &Overrides::default())?);
    results.check(None)?;
    results.check_spares(data)?;

    let (began, mut divergence) = (Instant::now(), None);
    let started = launch.start_by(given.log, |options| {
        if (&given.world, &given.designers) != (&plain.world, &plain.designers) {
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
