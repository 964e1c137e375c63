//! `launch`: a world that the adapter runs itself. It is a new run, a save, the examples of a spec, or a history.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use greenroom_engine::{Ending, Engine, Options, Pace, Recording, Report, THREADS_MAX};
use prometheus::Registry;
use serde_json::Value as Json;

use crate::Error;
use crate::commands::test::{ChosenExamples, unwrapped};
use crate::debug::{Arguments, Debugger, Event, Files, Outlet, Session, SessionOptions, Subject};
use crate::outbound::{Dispatcher, Lockstep, Timing, random_key_prefix};
use crate::process::logging::{self, LogSettings};
use crate::process::terminal;
use crate::project::folder::Folder;
use crate::project::launch::Launch;
use crate::project::settings::{Assignment, Overrides, Settings};

/// What a launch configuration says, with its paths made absolute.
struct Configuration {
    launch: Launch,
    replay: Option<PathBuf>,
    spec: Option<String>,
    ticks: Option<u64>,
    /// The `greenroom test` command line that has the same world and settings.
    test_command: Vec<String>,
}

impl Configuration {
    fn read(arguments: &Arguments) -> Result<Self, String> {
        let folder = Path::new(arguments.text("cwd")?.unwrap_or("."));
        let path = |name| {
            let whole = arguments.text(name)?.map(|path| std::path::absolute(folder.join(path)));
            whole.transpose().map_err(|cause| format!("\"{name}\": {cause}"))
        };
        let (world, load, replay, spec) = (path("world")?, path("load")?, path("replay")?, arguments.text("spec")?);
        if usize::from(load.is_some()) + usize::from(replay.is_some()) + usize::from(spec.is_some()) > 1 {
            return Err("give only one of \"load\", \"spec\" and \"replay\"".into());
        } else if world.is_none() && replay.is_none() {
            return Err("\"world\" is missing: it is the world's folder".into());
        } else if replay.is_none() && arguments.number("tick")?.is_some() {
            return Err("\"tick\" needs \"replay\"; a breakpoint's condition can test world.tick()".into());
        }
        let (mut flags, config) = (Vec::new(), path("config")?);
        let program = std::env::args_os().next().unwrap_or_else(|| "greenroom".into());
        let mut test_command = vec![program.to_string_lossy().into_owned(), "test".into()];
        test_command.extend(world.iter().map(|world| world.display().to_string()));
        test_command.extend(config.iter().flat_map(|file| ["--config".into(), file.display().to_string()]));
        match &arguments.0["set"] {
            Json::Null => {}
            Json::Object(settings) => flags.extend(settings.iter().map(|(key, value)| {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                test_command.extend(["--set".into(), format!("{key}={text}")]);
                Assignment::new(&format!("\"set\": {key}"), key, text)
            })),
            _ => return Err("\"set\" must be an object, such as { \"world.tick_rate\": 30 }".into()),
        }
        flags.extend(arguments.number("seed")?.map(|seed| Assignment::new("\"seed\"", "world.seed", seed.to_string())));
        let threads = arguments.number("threads")?.unwrap_or(1) as usize;
        if !(1..=THREADS_MAX).contains(&threads) {
            return Err(format!("\"threads\" must be from 1 to {THREADS_MAX}"));
        }
        let overrides = Overrides { file: config, flags, ignores_environment: false };
        let launch = Launch { load, ..Launch::new(world, threads, overrides) };
        Ok(Self { launch, replay, spec: spec.map(str::to_owned), ticks: arguments.number("ticks")?, test_command })
    }
}

/// The world's scripts as they are on the disk, with its specs if those are what runs.
fn files_of(launch: &Launch, has_specs: bool) -> Result<Files, Error> {
    let (folder, _) = launch.open()?;
    let mut scripts = folder.scripts_with_origins()?;
    if has_specs {
        scripts.extend(folder.specs()?);
    }
    let path_of = |origin: &str| launch.world.as_ref().map(|world| world.join(origin)).filter(|path| path.is_file());
    let scripts = scripts.into_iter().map(|(name, script)| (name, (path_of(&script.origin), script.text)));
    let files = Files::here(scripts.collect());
    Ok(if has_specs { files.with_wrapping(unwrapped) } else { files })
}

fn show_log(settings: LogSettings, outlet: &Outlet) {
    let outlet = outlet.clone();
    terminal::divert_log(move |lines| outlet.output("stderr", lines));
    logging::install(settings);
}

/// Starts the session, and returns its queue and its thread.
pub async fn launch(
    initialize: &Arguments,
    arguments: &Arguments,
    outlet: &Outlet,
) -> Result<(Sender<Event>, JoinHandle<()>), String> {
    let (configuration, options) = (Configuration::read(arguments)?, SessionOptions::read(initialize, arguments)?);
    let (events, queue) = mpsc::channel();
    let prepared = match &configuration {
        Configuration { replay: Some(data), launch, .. } => prepare_replay(launch, data, options.tick, outlet),
        Configuration { spec: Some(spec), launch, test_command, .. } => {
            prepare_spec(launch, spec, test_command.clone(), &events, outlet).await
        }
        Configuration { launch, ticks, .. } => prepare_run(launch.clone(), *ticks, &events, outlet),
    };
    let (subject, files) = prepared.map_err(|error| error.to_string())?;
    let session = Session::spawn(subject, files, options, outlet.clone(), (events.clone(), queue));
    Ok((events, session.map_err(|cause| format!("cannot start the session: {cause}"))?))
}

fn prepare_replay(launch: &Launch, data: &Path, tick: Option<u64>, outlet: &Outlet) -> Result<(Subject, Files), Error> {
    show_log(Settings::load(&Folder::open(None)?, &launch.overrides)?.log, outlet);
    let recording = Recording::open(data)?;
    tick.map_or(Ok(()), |tick| recording.check(tick))?;
    outlet.say(&format!("The history goes from tick {} to tick {}.", recording.first_tick(), recording.end()));
    let recorded: BTreeMap<_, _> = recording.first_scripts()?.files;
    let files = match &launch.world {
        Some(world) => {
            let present = launch.open()?.0.scripts()?;
            for name in recorded.keys().filter(|name| present.get(*name) != recorded.get(*name)) {
                outlet.say(&format!(
                    "{name} has changed since. Breakpoints go by the line numbers of the version that ran."
                ));
            }
            files_of(launch, false)?.with_recorded(world.clone(), recorded)
        }
        None => Files::elsewhere(None, move |name| recorded.get(name).cloned()),
    };
    Ok((Subject::Replay { recording, threads: launch.threads }, files))
}

/// A live subject that does `work` on a thread of its own, and ends with the status that it gives.
fn live(
    events: &Sender<Event>,
    outlet: &Outlet,
    work: impl AsyncFnOnce(Arc<Debugger>, &Outlet) -> Result<u8, Error> + Send + 'static,
) -> Subject {
    let debugger = Debugger::new(events.clone(), outlet.clone());
    let (events, outlet, watcher) = (events.clone(), outlet.clone(), debugger.clone());
    let run = move || {
        let status = actix_web::rt::System::new().block_on(work(watcher, &outlet)).unwrap_or_else(|error| {
            outlet.output("stderr", &format!("error: {error}\n"));
            error.status()
        });
        events.send(Event::Ended(status)).unwrap_or_default();
    };
    Subject::Live { debugger, watching: None, start: Box::new(|| drop(std::thread::spawn(run))) }
}

async fn prepare_spec(
    launch: &Launch,
    spec: &str,
    command: Vec<String>,
    events: &Sender<Event>,
    outlet: &Outlet,
) -> Result<(Subject, Files), Error> {
    let examples = ChosenExamples::find(launch.clone(), spec).await?;
    let work = async move |debugger: Arc<Debugger>, outlet: &Outlet| {
        examples.run(debugger, &command, |text| outlet.output("stdout", text)).await
    };
    Ok((live(events, outlet, work), files_of(launch, true)?))
}

fn prepare_run(
    mut launch: Launch,
    ticks: Option<u64>,
    events: &Sender<Event>,
    outlet: &Outlet,
) -> Result<(Subject, Files), Error> {
    let (folder, sources) = launch.read()?;
    show_log(sources.settings.log, outlet);
    let (services, registry) = (sources.settings.services.clone(), Registry::new());
    launch.services = sources.settings.service_setup(None);
    // The debugger shows what scripts print, and does so before their tick has ended.
    let options =
        Options { threads: launch.threads, registry: registry.clone(), output: Box::new(io::sink()), game: None };
    let engine = launch.engine(&folder, sources, options)?;
    let work = async move |debugger: Arc<Debugger>, outlet: &Outlet| {
        let _watching = engine.watch(debugger);
        let dispatcher = Dispatcher::start(&services, &registry, random_key_prefix()?, Timing::Real)?;
        let status = match run(&engine, dispatcher, ticks).await? {
            Ending::Finished | Ending::Halted => 0,
            Ending::Stopped(status) => status,
            Ending::DirectorFailed => return Err(Error::DirectorFailed),
            Ending::Crashed => return Err(Error::Crashed),
        };
        let Report { ticks, hash, .. } = engine.report().await;
        outlet.say(&format!("The world has ended after {ticks} ticks, with the hash {hash}."));
        Ok(status)
    };
    Ok((live(events, outlet, work), files_of(&launch, false)?))
}

/// As `greenroom run` does it.
async fn run(engine: &Engine, dispatcher: Option<Dispatcher>, ticks: Option<u64>) -> Result<Ending, Error> {
    let Some(dispatcher) = dispatcher else { return Ok(engine.run(Pace::Fast { ticks }).await) };
    let mut lockstep = Lockstep::new(engine, dispatcher).await?;
    for _ in 0..ticks.unwrap_or(u64::MAX) {
        lockstep.settle(engine).await;
        match engine.run(Pace::Step).await {
            Ending::Finished => {}
            ending => return Ok(ending),
        }
    }
    Ok(engine.run(Pace::Fast { ticks: Some(0) }).await)
}
