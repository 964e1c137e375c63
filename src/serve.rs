//! `greenroom serve`: a world in real time, behind HTTP.

use std::net::TcpListener;
use std::sync::Arc;

use greenroom_engine::{Ending, Engine, Pace};
use tokio::signal::unix::{Signal, SignalKind};

use crate::folder::Folder;
use crate::http::{self, Phase, Service};
use crate::reload::Reloader;
use crate::signals::{self, StopSignals};
use crate::start::Launch;
use crate::{Error, logging, metrics, watch};

pub async fn serve(launch: Launch, watches: bool) -> Result<u8, Error> {
    if watches && launch.world.is_none() {
        let advice = "the built-in village cannot change; name a folder, as in `greenroom serve WORLD --watch`";
        return Err(Error::at("--watch", advice));
    }
    let (folder, sources) = launch.read()?;
    let mut stop_signals = StopSignals::listen()?;
    let hangups = signals::listen(SignalKind::hangup())?;
    let (listener, access) = http::bind(&sources.settings.server)?;
    let watcher = match &folder {
        Folder::Disk(disk) if watches => Some(watch::Watcher::new(disk.root())?),
        _ => None,
    };
    let started = launch.start(&folder, sources.clone())?;
    let engine: &Engine = &started.engine;
    metrics::register(&started.registry).expect("the engine leaves these names free");
    if launch.data.is_none() {
        tracing::info!("nothing is kept when this process ends; give --data DIR to keep the world");
    }

    let limits = sources.settings.world.rules.limits.clone();
    let reloader = Arc::new(Reloader::new(engine.clone(), launch, sources));
    let service = Arc::new(Service::new(engine.clone(), started.registry.clone(), reloader.clone(), access, &limits));
    let doors = Doors { listener, hangups, watcher };
    let outcome = perform(engine, &mut stop_signals, doors, service, reloader).await;
    stop_signals.close(engine, outcome).await
}

/// The ways in, which open once the world is ready.
struct Doors {
    listener: TcpListener,
    hangups: Signal,
    watcher: Option<watch::Watcher>,
}

async fn perform(
    engine: &Engine,
    stop_signals: &mut StopSignals,
    Doors { listener, hangups, watcher }: Doors,
    service: Arc<Service>,
    reloader: Arc<Reloader>,
) -> Result<u8, Error> {
    // The director's `init` runs in the first tick, and the service is not ready unless that succeeds.
    let first = stop_signals.run(engine, Pace::Fast { ticks: Some(1) }, || ()).await?;
    if !matches!(first, Ending::Finished) || stop_signals.status().is_some() {
        return status_of(first);
    }

    let address = listener.local_addr().map_err(Error::system("tell which port was bound"))?;
    let server = http::server(listener, service.clone()).map_err(Error::system("start the HTTP server"))?;
    let server_handle = server.handle();
    let mut server = tokio::spawn(server);
    tokio::spawn(reload_on(hangups, reloader.clone()));
    if let Some(watcher) = watcher {
        tokio::spawn(watcher.run(reloader));
    }
    tracing::info!(target: logging::ALWAYS, "listening on http://{address}");

    let on_signal = || {
        service.enter(Phase::Stopping);
        tracing::info!("stopping");
    };
    let ending = tokio::select! {
        ending = stop_signals.run(engine, Pace::RealTime, on_signal) => ending?,
        outcome = &mut server => {
            let cause = outcome.ok().and_then(Result::err).unwrap_or_else(|| std::io::Error::other("it stopped"));
            return Err(Error::system("keep the HTTP server running")(cause));
        }
    };
    service.enter(Phase::Ended);
    tokio::select! {
        () = server_handle.stop(true) => {}
        _ = stop_signals.next() => {}
    }
    status_of(ending)
}

fn status_of(ending: Ending) -> Result<u8, Error> {
    match ending {
        Ending::Finished | Ending::Halted => Ok(0),
        Ending::Stopped(status) => Ok(status),
        Ending::DirectorFailed => Err(Error::DirectorFailed),
        Ending::Crashed => Err(Error::Crashed),
    }
}

async fn reload_on(mut hangups: Signal, reloader: Arc<Reloader>) {
    while hangups.recv().await.is_some() {
        // The engine logs the outcome.
        let _ = reloader.reload(false).await;
    }
}
