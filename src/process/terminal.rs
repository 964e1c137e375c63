//! Standard output, standard error and the progress bar, which may all share one screen.

use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{process, thread};

use indicatif::{ProgressBar, ProgressStyle};

use super::metrics::DROPPED_LINES;
use super::spool::Spool;

const BUFFER_BYTES_MAX: usize = 64 << 10;
const LAST_WORDS_WAIT: Duration = Duration::from_secs(1);

struct Spools {
    output: Arc<Spool>,
    log: Arc<Spool>,
}

/// Set only by `serve`. Every other command blocks on slow readers, and so loses no line.
static SPOOLS: OnceLock<Spools> = OnceLock::new();

/// From now on, what scripts print and what is logged is dropped if its reader falls too far behind.
pub fn start_spooling() -> io::Result<()> {
    let start = |name, label, stream: BorrowedFd<'_>| {
        Spool::start(name, stream.try_clone_to_owned()?.into(), DROPPED_LINES.with_label_values(&[label]))
    };
    let output = start("standard output", "stdout", io::stdout().as_fd())?;
    let log = start("the log", "stderr", io::stderr().as_fd())?;
    SPOOLS.get_or_init(|| Spools { output, log });
    Ok(())
}

/// Ends the process, once what is buffered has been written and `last_words` has run. After `serve`, neither can hang
/// on a reader.
pub fn exit(status: u8, last_words: impl FnOnce()) -> ! {
    if let Some(Spools { output, log }) = SPOOLS.get() {
        output.finish();
        log.finish();
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(LAST_WORDS_WAIT);
            process::exit(status.into())
        });
    }
    last_words();
    process::exit(status.into())
}

/// The bar, while it is on the screen.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `write` must write whole lines, or the bar would be drawn over the last.
fn above_bar<T>(write: impl FnOnce() -> T) -> T {
    match &*bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

type LogWriter = Box<dyn Fn(&str) + Send + Sync>;

static DIVERTED_LOG: OnceLock<LogWriter> = OnceLock::new();

/// From now on, the log goes to `write` and not to standard error.
pub fn divert_log(write: impl Fn(&str) + Send + Sync + 'static) {
    DIVERTED_LOG.get_or_init(|| Box::new(write));
}

/// Errors are ignored, since there is nowhere left to report them.
pub fn write_log(lines: &str) {
    match (SPOOLS.get(), DIVERTED_LOG.get()) {
        (_, Some(write)) => write(lines),
        (Some(spools), None) => spools.log.push(lines.as_bytes()),
        (None, None) => _ = above_bar(|| io::stderr().write_all(lines.as_bytes())),
    }
}

/// Prints a command's report. The exit status carries the same verdict, so a closed pipe is not an error.
pub fn say(lines: &str) {
    let _ = io::stdout().write_all(lines.as_bytes()).and_then(|()| io::stdout().flush());
}

/// A bar on standard error, from the first `show` until it is dropped.
pub struct Progress {
    ticks: Option<u64>,
}

impl Progress {
    pub fn on_terminal(ticks: Option<u64>) -> Option<Self> {
        io::stderr().is_terminal().then(|| Self { ticks })
    }

    pub fn show(&self, tick: u64, actors: usize) {
        // The lock is held for as long as a write blocks, and the caller must go on hearing signals.
        let Ok(mut bar) = BAR.try_lock() else { return };
        let bar = bar.get_or_insert_with(|| {
            let (bar, template) = match self.ticks {
                Some(ticks) => (ProgressBar::new(ticks), "{wide_bar} tick {pos}/{len}, {msg}, {eta} left"),
                None => (ProgressBar::no_length(), "{spinner} tick {pos}, {msg}, {elapsed}"),
            };
            bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
        });
        bar.set_position(tick);
        bar.set_message(format!("{actors} actors"));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = bar().take() {
            bar.finish_and_clear();
        }
    }
}

/// Why standard output can no longer be written, once that is so.
#[derive(Clone, Default)]
pub struct OutputLoss(Arc<OnceLock<io::ErrorKind>>);

impl OutputLoss {
    pub fn cause(&self) -> Option<io::ErrorKind> {
        self.0.get().copied()
    }
}

/// What scripts print. It never fails: after an error it discards, so a world does not depend on its reader.
pub struct ScriptOutput {
    buffer: Vec<u8>,
    shares_screen: bool,
    loss: OutputLoss,
}

impl ScriptOutput {
    pub fn new(loss: OutputLoss) -> Self {
        Self { buffer: Vec::new(), shares_screen: io::stdout().is_terminal(), loss }
    }

    fn release(&mut self) {
        if let Some(spools) = SPOOLS.get() {
            self.buffer.split_inclusive(|byte| *byte == b'\n').for_each(|line| spools.output.push(line));
        } else if !self.buffer.is_empty() && self.loss.cause().is_none() {
            let write = || io::stdout().write_all(&self.buffer).and_then(|()| io::stdout().flush());
            if let Err(error) = if self.shares_screen { above_bar(write) } else { write() } {
                if error.kind() != io::ErrorKind::BrokenPipe {
                    tracing::error!("standard output cannot be written, so what scripts print is lost: {error}");
                }
                self.loss.0.get_or_init(|| error.kind());
            }
        }
        self.buffer.clear();
    }
}

impl Write for ScriptOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFER_BYTES_MAX && self.buffer.ends_with(b"\n") {
            self.release();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.release();
        Ok(())
    }
}
