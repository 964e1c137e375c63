//! Outcomes as the terminal shows them.

use std::path::Path;
use std::time::Duration;

use super::result::{ExampleResult, Verdict};
use crate::text::{Escaped, counted, needs_escaping};

/// Flags with a value that the command to repeat an example leaves out.
const NOT_REPEATED: [&str; 5] = ["--coverage", "--filter", "--junit", "--seed", "--seeds"];

pub fn of_one(outcome: &ExampleResult, is_verbose: bool, command: &[String]) -> String {
    let ExampleResult { file, line, name, verdict, problems, output, .. } = outcome;
    let word = match verdict {
        Verdict::Passed => "ok",
        Verdict::Pending => "pending",
        Verdict::Failed => "FAILED",
        Verdict::Unreadable => "ERROR",
    };
    let mut text = format!("{word:7} {}\n", Escaped(&format!("{file}:{line} {name}")));
    let is_bad = matches!(verdict, Verdict::Failed | Verdict::Unreadable);
    let mut paragraphs = problems.clone();
    if !output.is_empty() && (is_bad || is_verbose) {
        paragraphs.push(format!("output:\n  {}", output.trim_end().replace('\n', "\n  ")));
    }
    if *verdict == Verdict::Failed {
        paragraphs.push(repetition(outcome, command));
    }
    text.extend(paragraphs.iter().map(|paragraph| format!("    {}\n", Escaped(paragraph))));
    if is_bad { text + "\n" } else { text }
}

pub fn of_all(outcomes: &[ExampleResult], seeds: u64, took: Duration) -> String {
    let count = |verdict| outcomes.iter().filter(|outcome| outcome.verdict == verdict).count();
    let (passed, failed, pending) = (count(Verdict::Passed), count(Verdict::Failed), count(Verdict::Pending));
    let unreadable = match count(Verdict::Unreadable) {
        0 => String::new(),
        files => format!(", {} unreadable", counted(files, "file")),
    };
    let seeds = if seeds > 1 { format!("{seeds} seeds, ") } else { String::new() };
    format!("{passed} passed, {failed} failed, {pending} pending{unreadable} ({seeds}{:.1} s)\n", took.as_secs_f64())
}

/// This process's command line, without the flags that repeating one example leaves out.
pub fn repeated_words(world: &Path) -> Vec<String> {
    let mut given = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).peekable();
    let mut words = Vec::new();
    while let Some(word) = given.next() {
        match word.split_once('=') {
            Some(("--coverage", value)) if Path::new(value) == world => words.push(value.into()),
            Some((flag, _)) if NOT_REPEATED.contains(&flag) => {}
            _ if NOT_REPEATED.contains(&word.as_str()) => drop(
                given.next_if(|value| word != "--coverage" || !value.starts_with('-') && Path::new(value) != world),
            ),
            _ => words.push(word),
        }
    }
    words
}

/// The seed, and a command line that repeats only this example with that seed. `command` runs all the examples.
pub fn repetition(outcome: &ExampleResult, command: &[String]) -> String {
    let mut words = command.to_vec();
    let name: String =
        outcome.name.chars().take_while(|c| !needs_escaping(*c) && *c != char::REPLACEMENT_CHARACTER).collect();
    let filter = format!("{}:{} {name}", outcome.file, outcome.line);
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, ["--seed".into(), outcome.seed.to_string(), "--filter".into(), filter]);
    let words: Vec<_> = words.iter().map(|word| for_shell(word)).collect();
    format!("failed with seed {}; to repeat it:\n  {}", outcome.seed, words.join(" "))
}

fn for_shell(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./=:,".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
