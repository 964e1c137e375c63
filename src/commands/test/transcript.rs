//! All that the world of one example prints and logs. Worlds run one at a time, so the process has one transcript.

use std::fmt::{self, Write as _};
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};

/// Only this much of the end of the output is kept.
const OUTPUT_BYTES_MAX: usize = 16 << 10;
const RECORDS_MAX: usize = 100_000;

static CURRENT: Mutex<Transcript> =
    Mutex::new(Transcript { records: Vec::new(), request: None, output: String::new(), is_cut: false });

#[derive(Default)]
pub struct Transcript {
    /// What lua/report.lua has sent, as fields.
    records: Vec<Vec<String>>,
    /// The fields of the record that waits for an answer from reload.rs.
    request: Option<Vec<String>>,
    output: String,
    is_cut: bool,
}

fn current() -> MutexGuard<'static, Transcript> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Transcript {
    /// Takes over the process's log.
    pub fn install(level: Level) {
        let targets = Targets::new().with_target("greenroom", level);
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(LogCapture).with(targets));
    }

    /// Takes what has been captured since the last call.
    pub fn take() -> Self {
        std::mem::take(&mut current())
    }

    pub fn has_request() -> bool {
        current().request.is_some()
    }

    pub fn take_request() -> Option<Vec<String>> {
        current().request.take()
    }

    /// The fields of each record that starts with this word.
    pub fn records(&self, word: &str) -> impl Iterator<Item = &[String]> {
        self.records.iter().filter(move |fields| fields[0] == word).map(|fields| &fields[1..])
    }

    pub fn output(&self) -> String {
        let (start, end) = self.output.split_at(self.cut_point());
        if self.is_cut || !start.is_empty() { format!("...\n{end}") } else { end.into() }
    }

    fn cut_point(&self) -> usize {
        let least = self.output.len().saturating_sub(OUTPUT_BYTES_MAX);
        (least..).find(|at| self.output.is_char_boundary(*at)).unwrap_or_default()
    }

    fn add_line(&mut self, line: &str) {
        self.output.extend([line, "\n"]);
        if self.output.len() > 2 * OUTPUT_BYTES_MAX {
            self.output.drain(..self.cut_point());
            self.is_cut = true;
        }
    }
}

/// The engine's output. It is given whole lines.
pub struct OutputCapture;

impl Write for OutputCapture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let unescape = |field: &str| field.replace("%t", "\t").replace("%n", "\n").replace("%p", "%");
        let mut transcript = current();
        for line in String::from_utf8_lossy(bytes).split_terminator('\n') {
            match line.strip_prefix('\0').filter(|_| transcript.records.len() < RECORDS_MAX) {
                Some(record) if record.starts_with("request\t") => {
                    transcript.request = Some(record.split('\t').skip(1).map(unescape).collect());
                }
                Some(record) => transcript.records.push(record.split('\t').map(unescape).collect()),
                None => transcript.add_line(line),
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct LogCapture;

impl<S: Subscriber> Layer<S> for LogCapture {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                let _ = write!(text, "{value:?}");
            }
        });
        // Script errors are reported from the engine's own list instead, which does not summarise repeats.
        let level = *event.metadata().level();
        let is_error = level == Level::ERROR && text.contains("\n  in ") && text.contains(", tick ");
        let is_count_of_errors = event.fields().any(|field| field.name() == "count") && text.starts_with("errors of ");
        if !is_error && !is_count_of_errors {
            current().add_line(&format!("{level} {text}"));
        }
    }
}
