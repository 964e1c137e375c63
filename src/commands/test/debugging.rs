//! The examples that a debugger's `spec` names, run under its watcher.

use std::path::Path;
use std::sync::Arc;

use greenroom_script::Watcher;

use super::result::Verdict;
use super::runner::{Example, ExampleRunner};
use super::summary;
use crate::Error;
use crate::project::launch::Launch;

/// The default of `--seconds`.
const SECONDS: f64 = 100_000.0;

pub struct ChosenExamples {
    runner: ExampleRunner,
    examples: Vec<Example>,
}

impl ChosenExamples {
    /// `spec` is a file, with `:LINE` for the example that has that line. Other text chooses as `--filter` does.
    pub async fn find(launch: Launch, spec: &str) -> Result<Self, Error> {
        let mut runner = ExampleRunner::new(launch, SECONDS)?;
        let with_line = spec.rsplit_once(':').and_then(|(path, line)| Some((path, line.parse::<usize>().ok()?)));
        let (path, line) = with_line.map_or((spec, None), |(path, line)| (path, Some(line)));
        let files = runner.files();
        let named = files.iter().filter(|file| Path::new(path).ends_with(file)).max_by_key(|file| file.len()).cloned();
        let mut examples = Vec::new();
        for file in files.iter().filter(|file| named.as_ref().is_none_or(|named| named == *file)) {
            match runner.list(file).await? {
                Ok(listed) => examples.extend(listed),
                Err(unreadable) if named.is_some() => return Err(Error::Input(unreadable.problems.join("\n"))),
                Err(_) => {}
            }
        }
        let label = |example: &Example| format!("{}:{} {}", example.file, example.line, example.name).to_lowercase();
        match (named, line) {
            (None, _) => examples.retain(|example| label(example).contains(&spec.to_lowercase())),
            (Some(_), Some(line)) => {
                let first = examples.iter().map(|example| example.line).filter(|first| *first <= line).max();
                examples.retain(|example| first.is_none_or(|first| example.line == first));
            }
            (Some(_), None) => {}
        }
        if examples.is_empty() {
            return Err(Error::at("\"spec\"", format!("no file or example under tests/ matches {spec:?}")));
        }
        Ok(Self { runner, examples })
    }

    /// Gives each result to `say`, and returns the exit status. `command` runs the world's specs with no debugger.
    pub async fn run(mut self, watcher: Arc<dyn Watcher>, command: &[String], say: impl Fn(&str)) -> Result<u8, Error> {
        let mut has_failed = false;
        self.runner.watcher = Some(watcher);
        for example in &self.examples {
            let result = self.runner.run(example, self.runner.first_seed()).await?;
            has_failed |= result.verdict == Verdict::Failed;
            say(&summary::of_one(&result, false, command));
        }
        Ok(has_failed.into())
    }
}
