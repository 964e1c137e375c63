//! `greenroom run`: a world as fast as it goes, with no network.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use greenroom_engine::{Ending, Pace, Report};
use serde_json::json;

use crate::Error;
use crate::signals::StopSignals;
use crate::start::{Launch, Started};
use crate::terminal::Progress;

const LOOK_PERIOD: Duration = Duration::from_millis(100);

pub async fn run(launch: Launch, ticks: Option<u64>, report_path: Option<&Path>) -> Result<u8, Error> {
    let (folder, sources) = launch.read()?;
    let started = launch.start(&folder, sources)?;
    let mut signals = StopSignals::listen()?;
    // A bad path shows before a long run, and a world that cannot start leaves no file.
    let create = |path: &Path| {
        File::create(path).map_err(|cause| Error::at(path.display(), format!("cannot write the report: {cause}")))
    };
    let report_file = report_path.map(create).transpose()?;

    let began = Instant::now();
    let is_only_for_output = ticks.is_none() && report_file.is_none();
    let ending = tokio::select! {
        ending = signals.run(&started.engine, Pace::Fast { ticks }, || ()) => ending?,
        never = attend(&started, Progress::on_terminal(ticks), is_only_for_output) => match never {},
    };
    let elapsed = began.elapsed();

    let outcome = match ending {
        Ending::Finished => Ok(0),
        Ending::Stopped(status) => Ok(status),
        Ending::Halted => Ok(signals.status().unwrap_or(0)),
        Ending::DirectorFailed => Err(Error::DirectorFailed),
        Ending::Crashed => return Err(Error::Crashed),
    };
    if let Some(file) = report_file {
        write_report(file, started.engine.report().await, elapsed).map_err(Error::system("write the report"))?;
    }
    match started.output_loss.cause() {
        None | Some(io::ErrorKind::BrokenPipe) => outcome,
        Some(cause) => Err(Error::system("write to standard output")(cause.into())),
    }
}

/// Keeps the bar up to date, and halts a run whose only result nobody reads, as after `| head`.
async fn attend(started: &Started, progress: Option<Progress>, is_only_for_output: bool) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(LOOK_PERIOD).await;
        if let Some(progress) = &progress {
            let status = started.engine.status();
            progress.show(status.tick, status.actors);
        }
        if is_only_for_output && started.output_loss.cause().is_some() {
            started.engine.halt();
        }
    }
}

fn write_report(mut file: File, report: Report, elapsed: Duration) -> io::Result<()> {
    let Report { ticks, actors, messages, errors, hash } = report;
    let seconds = elapsed.as_secs_f64();
    let report = json!({
        "ticks": ticks, "actors": actors, "messages": messages, "errors": errors, "seconds": seconds, "hash": hash,
    });
    file.write_all(format!("{report:#}\n").as_bytes())
}
