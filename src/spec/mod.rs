//! `greenroom test`: a world's specs, each example in a world of its own.

mod junit;
mod outcome;
mod staging;
mod summary;
mod transcript;
mod trial;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

use self::outcome::{Outcome, Verdict};
use self::trial::{Example, Trials};
use crate::Error;
use crate::folder::check_is_no_source;
use crate::start::Launch;
use crate::terminal::say;

/// What the files under tests/ have besides the API.
pub const GLOBALS: [&str; 14] = [
    "after_each",
    "before_each",
    "context",
    "describe",
    "finally",
    "insulate",
    "it",
    "lazy_setup",
    "lazy_teardown",
    "pending",
    "setup",
    "spec",
    "teardown",
    "test",
];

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
    /// Show what passing examples print and log, too
    #[arg(long, short)]
    verbose: bool,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| *seconds > 0.0).ok_or("it must be a number above 0")
}

pub async fn test(launch: Launch, flags: TestFlags) -> Result<u8, Error> {
    let began = Instant::now();
    let mut trials = Trials::new(launch, flags.seconds)?;
    let cannot_write = |path: &PathBuf, cause| Error::at(path.display(), format!("cannot write the results: {cause}"));
    let create = |path| File::create(path).map(|file| (path, file)).map_err(|cause| cannot_write(path, cause));
    flags.junit.as_deref().map_or(Ok(()), check_is_no_source)?;
    let junit = flags.junit.as_ref().map(create).transpose()?;

    let mut outcomes = Vec::new();
    let mut note = |outcome: Outcome| {
        say(&summary::of_one(&outcome, flags.verbose));
        outcomes.push(outcome);
    };
    for file in trials.files() {
        match trials.list(&file).await? {
            Ok(examples) => {
                for example in examples.iter().filter(|example| flags.selects(example)) {
                    note(repeat(&mut trials, example, flags.seeds).await?);
                }
            }
            Err(unreadable) => note(unreadable),
        }
    }

    if let Some((path, mut file)) = junit {
        file.write_all(junit::document(&outcomes).as_bytes()).map_err(|cause| cannot_write(path, cause))?;
    }
    if outcomes.is_empty() {
        return Err(match flags.filter.is_empty() {
            true => Error::at("tests", "the specs have no examples"),
            false => Error::at("--filter", format!("no example matches {:?}", flags.filter.join(" or "))),
        });
    }
    say(&summary::of_all(&outcomes, flags.seeds, began.elapsed()));
    let any = |verdict| outcomes.iter().any(|outcome| outcome.verdict == verdict);
    Ok(if any(Verdict::Unreadable) { 2 } else { any(Verdict::Failed).into() })
}

/// The outcome under the first seed that fails, or else the last.
async fn repeat(trials: &mut Trials, example: &Example, seeds: u64) -> Result<Outcome, Error> {
    let began = Instant::now();
    let mut outcome = trials.run(example, trials.first_seed()).await?;
    for offset in 1..seeds {
        if outcome.verdict == Verdict::Failed || example.is_pending {
            break;
        }
        outcome = trials.run(example, trials.first_seed().wrapping_add(offset)).await?;
    }
    Ok(Outcome { took: began.elapsed(), ..outcome })
}

impl TestFlags {
    fn selects(&self, example: &Example) -> bool {
        let label = format!("{}:{} {}", example.file, example.line, example.name).to_lowercase();
        self.filter.is_empty() || self.filter.iter().any(|part| label.contains(&part.to_lowercase()))
    }
}
