//! The binary under measurement, and the worlds that it runs.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use greenroom_test_support::{chosen_binary, copy_folder, project};
use tempfile::TempDir;

use crate::Result;

/// Ends a world that never reaches its `world.stop`.
const TICKS_MAX: &str = "100000";

/// A copy of a folder of benches/worlds, which a benchmark may edit.
pub fn copy_world(name: &str) -> Result<TempDir> {
    let copy = tempfile::tempdir()?;
    copy_folder(&project("benches/worlds").join(name), copy.path());
    Ok(copy)
}

/// Each setting is `KEY=VALUE`, or a flag such as `--threads=1`.
pub fn greenroom(verb: &str, world: &Path, settings: &[String]) -> Command {
    let mut command = Command::new(chosen_binary());
    let flag = |setting: &String| if setting.starts_with("--") { setting.clone() } else { format!("--set={setting}") };
    command.arg(verb).arg(world).args(settings.iter().map(flag)).stdin(Stdio::null());
    command
}

/// A process that ends when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What a world printed. Output is flushed at the end of each tick, so a line arrives when its tick ends.
pub struct Transcript {
    /// When each line arrived. The last is the one that says `done`.
    pub times: Vec<Instant>,
    /// The numbers after `done`.
    pub results: Vec<u64>,
}

pub fn run(world: &Path, settings: &[String]) -> Result<Transcript> {
    let log = tempfile::NamedTempFile::new()?;
    let mut command = greenroom("run", world, settings);
    let mut process =
        Running(command.args(["--ticks", TICKS_MAX]).stdout(Stdio::piped()).stderr(log.reopen()?).spawn()?);
    let mut times = Vec::new();
    for line in BufReader::new(process.0.stdout.take().ok_or("no output")?).lines() {
        times.push(Instant::now());
        if let Some(results) = line?.strip_prefix("done") {
            let results = results.split_whitespace().map(str::parse).collect::<std::result::Result<_, _>>()?;
            return Ok(Transcript { times, results });
        }
    }
    Err(format!("{command:?} did not finish: {}", fs::read_to_string(log.path())?).into())
}
