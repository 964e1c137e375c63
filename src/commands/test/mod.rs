//! `greenroom test`: a world's specs, each example in a world of its own.

mod coverage;
mod debugging;
mod harness;
mod junit;
mod reload;
mod result;
mod runner;
mod summary;
mod transcript;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

pub use self::debugging::ChosenExamples;
pub use self::harness::unwrapped;
use self::result::{ExampleResult, Verdict};
use self::runner::{Example, ExampleRunner};
use crate::Error;
use crate::process::terminal::say;
use crate::project::folder::check_is_no_source;
use crate::project::launch::Launch;

/// What the files under tests/ have besides the API.
pub const GLOBALS: [&str; 18] = [
    "after_each",
    "before_each",
    "context",
    "describe",
    "finally",
    "insulate",
    "it",
    "lazy_setup",
    "lazy_teardown",
    "match",
    "mock",
    "pending",
    "setup",
    "spec",
    "spy",
    "stub",
    "teardown",
    "test",
];
/// What they can require besides the world's modules.
pub const MODULES: [&str; 5] = ["luassert", "luassert.match", "luassert.mock", "luassert.spy", "luassert.stub"];

const COVERAGE_FILE: &str = "lcov.info";

#[derive(Args)]
pub struct TestFlags {
    /// Run only the examples whose "FILE:LINE NAME" has this in it, in any letter case; may be repeated
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Run each example with this many seeds, counting up from --seed, until one fails
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    seeds: u64,
    /// Fail an example that has not ended after this much simulated time, unless it sets a limit of its own
    #[arg(long, value_name = "SECONDS", default_value = "100000", allow_negative_numbers = true)]
    #[arg(value_parser = seconds)]
    seconds: f64,
    /// Write the results there as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write how often each line has run there, in LCOV form [default: lcov.info]
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = COVERAGE_FILE)]
    coverage: Option<PathBuf>,
    /// Show what passing examples print and log, too
    #[arg(long, short)]
    verbose: bool,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| *seconds > 0.0).ok_or("it must be a number above 0")
}

pub async fn test(launch: Launch, flags: TestFlags) -> Result<u8, Error> {
    let began = Instant::now();
    let command = summary::repeated_words(&launch.world.clone().unwrap_or_default());
    let mut runner = ExampleRunner::new(launch, flags.seconds)?;
    let cannot_write = |path: &PathBuf, cause| Error::at(path.display(), format!("cannot write the results: {cause}"));
    let create = |path| File::create(path).map(|file| (path, file)).map_err(|cause| cannot_write(path, cause));
    flags.junit.iter().chain(&flags.coverage).try_for_each(|path| check_is_no_source(path))?;
    if flags.junit.is_some() && flags.junit == flags.coverage {
        return Err(Error::at("--coverage", "--junit names the same file"));
    }
    let junit = flags.junit.as_ref().map(create).transpose()?;
    let lcov = flags.coverage.as_ref().map(create).transpose()?;
    if lcov.is_some() {
        runner.count_lines()?;
    }

    let mut outcomes = Vec::new();
    let mut note = |outcome: ExampleResult| {
        say(&summary::of_one(&outcome, flags.verbose, &command));
        outcomes.push(outcome);
    };
    for file in runner.files() {
        match runner.list(&file).await? {
            Ok(examples) => {
                for example in examples.iter().filter(|example| flags.selects(example)) {
                    note(repeat(&mut runner, example, flags.seeds).await?);
                }
            }
            Err(unreadable) => note(unreadable),
        }
    }

    if let Some((path, mut file)) = junit {
        file.write_all(junit::document(&outcomes, &command).as_bytes()).map_err(|cause| cannot_write(path, cause))?;
    }
    if outcomes.is_empty() {
        return Err(match flags.filter.is_empty() {
            true => Error::at("tests", "the specs have no examples"),
            false => Error::at("--filter", format!("no example matches {:?}", flags.filter.join(" or "))),
        });
    }
    if let Some(((path, mut file), counts)) = lcov.zip(runner.line_counts()) {
        file.write_all(counts.lcov().as_bytes()).map_err(|cause| cannot_write(path, cause))?;
        say(&counts.summary());
    }
    say(&summary::of_all(&outcomes, flags.seeds, began.elapsed()));
    let any = |verdict| outcomes.iter().any(|outcome| outcome.verdict == verdict);
    Ok(if any(Verdict::Unreadable) { 2 } else { any(Verdict::Failed).into() })
}

/// Runs the example with each seed. Returns the first failure, or else the last result.
async fn repeat(runner: &mut ExampleRunner, example: &Example, seeds: u64) -> Result<ExampleResult, Error> {
    let began = Instant::now();
    let mut outcome = runner.run(example, runner.first_seed()).await?;
    for offset in 1..seeds {
        if outcome.verdict == Verdict::Failed || example.is_pending {
            break;
        }
        outcome = runner.run(example, runner.first_seed().wrapping_add(offset)).await?;
    }
    Ok(ExampleResult { took: began.elapsed(), ..outcome })
}

impl TestFlags {
    /// For a command line with no other WORLD: in `--coverage WORLD`, the flag's value is the world.
    pub fn take_world(&mut self) -> Result<PathBuf, Error> {
        let given = self.coverage.replace(COVERAGE_FILE.into()).filter(|path| path.as_os_str() != COVERAGE_FILE);
        given.ok_or_else(|| Error::at("WORLD", "it is missing; it is the world's folder or pack"))
    }

    fn selects(&self, example: &Example) -> bool {
        let label = format!("{}:{} {}", example.file, example.line, example.name).to_lowercase();
        self.filter.is_empty() || self.filter.iter().any(|part| label.contains(&part.to_lowercase()))
    }
}
