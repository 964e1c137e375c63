//! A child process that cannot outlive its test, or hang it.

use std::env;
use std::io::{Read, Write};
use std::path::{self, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Calls `look` until it returns a value. Panics after [`PATIENCE`].
#[track_caller]
pub fn poll<T>(look: impl FnMut() -> Option<T>) -> T {
    poll_within(PATIENCE, look)
}

#[track_caller]
pub(crate) fn poll_within<T>(patience: Duration, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < patience, "the condition never came true");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Says that this user lacks a privilege that the test needs. A missing program is no reason to skip: the test fails.
///
/// It writes directly, since the harness hides what a passing test prints.
#[expect(clippy::explicit_write, reason = "the harness captures `eprintln!`")]
pub fn skip(why: &str) {
    writeln!(std::io::stderr(), "skipped: {why}").unwrap();
}

/// The greenroom binary that Cargo built for the running test or benchmark.
pub fn binary() -> PathBuf {
    // Cargo sets the variable at run time since 1.94. Before that, the test is in `deps`, beside the binary.
    let beside_deps = || env::current_exe().unwrap().ancestors().nth(2).unwrap().join("greenroom");
    env::var_os("CARGO_BIN_EXE_greenroom").map_or_else(beside_deps, PathBuf::from)
}

/// The build that `GREENROOM_BINARY` names, such as a release, or else [`binary`].
pub fn chosen_binary() -> PathBuf {
    env::var_os("GREENROOM_BINARY").map_or_else(binary, |chosen| path::absolute(chosen).unwrap())
}

/// A command of [`binary`], with its output piped and with no settings from the environment.
pub fn greenroom(arguments: &[&str]) -> Command {
    let mut command = Command::new(binary());
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GREENROOM_")) {
        command.env_remove(name);
    }
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The same command, run by a shell that first sets each of `limits`, such as `-t 20`. Its output is piped.
pub fn under_ulimit(limits: &[&str], command: &Command) -> Command {
    let script: String = limits.iter().map(|limit| format!("ulimit {limit} && ")).collect();
    let mut shell = Command::new("sh");
    shell.args(["-c", &(script + r#"exec "$@""#), "sh"]).arg(command.get_program()).args(command.get_args());
    if let Some(folder) = command.get_current_dir() {
        shell.current_dir(folder);
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    shell
}

/// All that has come from a stream so far.
#[derive(Default)]
pub struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    pub fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { bytes, reader: Some(reader) }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, part: &str) {
        poll(|| self.text().contains(part).then_some(()));
    }

    pub fn whole(&mut self) -> String {
        self.reader.take().into_iter().for_each(|reader| reader.join().unwrap());
        self.text()
    }
}

pub struct Process {
    child: Child,
    pub stdout: Capture,
    pub stderr: Capture,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {:?}: {error}; tests/run installs the programs that tests need", command.get_program())
        });
        let stdout = child.stdout.take().map(Capture::of).unwrap_or_default();
        let stderr = child.stderr.take().map(Capture::of).unwrap_or_default();
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let status = poll(|| self.child.try_wait().unwrap());
        Outcome { status: status.code(), stdout: self.stdout.whole(), stderr: self.stderr.whole() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("its log:\n{}", self.stderr.text());
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn assert_prints(&self, stdout: &str) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(0), stdout), "{}", self.stderr);
    }

    /// The start was stopped by one message, which has all of `parts`.
    #[track_caller]
    pub fn assert_refused(&self, parts: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(2), ""), "{}", self.stderr);
        assert!(self.stderr.starts_with("error: ") && !self.stderr.contains("\nerror: "), "{}", self.stderr);
        for part in parts {
            assert!(self.stderr.contains(part), "{part:?} is not in {:?}", self.stderr);
        }
    }
}
