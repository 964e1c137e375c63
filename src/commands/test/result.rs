//! The result of one example.

use std::time::Duration;

use greenroom_engine::{Ending, RecentError};

use super::transcript::Transcript;

const ERRORS_SHOWN_MAX: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Pending,
    Failed,
    /// The result is for a whole file, whose examples could not be listed.
    Unreadable,
}

pub struct ExampleResult {
    pub file: String,
    pub line: usize,
    pub name: String,
    pub verdict: Verdict,
    /// Each starts with a file and line. For a pending example, it is the reason, if one was given.
    pub problems: Vec<String>,
    /// What the world printed and logged.
    pub output: String,
    pub seed: u64,
    pub took: Duration,
}

/// A world that has run to its end.
pub struct FinishedWorld {
    pub transcript: Transcript,
    pub errors: Vec<RecentError>,
    pub ending: Ending,
}

impl FinishedWorld {
    /// Script errors come first, since a failed assertion is often their effect. `place` is the example's.
    pub fn judge(&self, place: &str) -> (Verdict, Vec<String>) {
        let expected: Vec<_> = self.transcript.records("expect_error").collect();
        let matches = |fields: &[String], recent: &RecentError| {
            fields.first().is_some_and(|text| recent.error.message.contains(text))
        };
        let unexpected = self.errors.iter().filter(|recent| !expected.iter().any(|fields| matches(fields, recent)));
        let mut problems: Vec<_> = unexpected.take(ERRORS_SHOWN_MAX).map(describe).collect();
        problems.extend(self.transcript.records("failure").flatten().cloned());
        if !problems.is_empty() {
            return (Verdict::Failed, problems);
        }
        if self.errors.iter().map(|recent| recent.count).sum::<u64>() < self.errors.last().map_or(0, |last| last.number)
        {
            let problem = format!("{place}: over {} different script errors are too many to check", self.errors.len());
            return (Verdict::Failed, vec![problem]);
        }
        if let Some(reason) = self.transcript.records("pending").next() {
            return (Verdict::Pending, reason.iter().filter(|reason| !reason.is_empty()).cloned().collect());
        }
        let unmet = expected.iter().filter(|fields| !self.errors.iter().any(|recent| matches(fields, recent)));
        problems.extend(unmet.filter_map(|fields| fields.last().cloned()).chain(self.bad_ending(place)));
        (if problems.is_empty() { Verdict::Passed } else { Verdict::Failed }, problems)
    }

    fn bad_ending(&self, place: &str) -> Option<String> {
        let has = |word| self.transcript.records(word).next().is_some();
        // The example's actor stops the world with 0 when it ends.
        let stop = match self.ending {
            Ending::Stopped(status) if status != 0 || !has("stopped") => Some(status.to_string()),
            _ => None,
        };
        match (self.transcript.records("expect_stop").last(), stop) {
            (Some([wanted, _]), Some(status)) if *wanted == status => None,
            (Some([_, problem]), Some(status)) => Some(format!("{problem}\nbut the status was {status}")),
            (Some([_, problem]), None) => Some(format!("{problem}\nbut none did")),
            (_, Some(status)) => {
                Some(format!("{place}: a script called world.stop({status}) before the example ended"))
            }
            _ if has("done") => None,
            _ if self.ending == Ending::Finished => {
                Some(format!("{place}: it has not ended within its simulated time"))
            }
            _ => Some(format!("{place}: its actor was stopped before it ended")),
        }
    }
}

/// Formats an error without the runner's own stack frames, as if the spec had raised it.
fn describe(RecentError { kind, count, error, .. }: &RecentError) -> String {
    let is_shown = |frame: &&String| !frame.contains("lib/_spec/") && !frame.starts_with("[C]");
    let frames: Vec<_> = error.traceback.iter().filter(is_shown).collect();
    let caller = frames.first().and_then(|frame| frame.split_once(": in "));
    let mut text = match (error.message.strip_prefix("lib/_spec/").and_then(|rest| rest.split_once(": ")), caller) {
        (Some((_, cause)), Some((place, _))) => format!("{place}: {cause}"),
        _ => error.message.clone(),
    };
    let name = error.who.name.as_ref().map(|name| format!(" ({name:?})")).unwrap_or_default();
    text += &format!("\nin {kind} {}{name}, task {}, tick {}", error.who.id, error.task, error.tick);
    text.extend((*count > 1).then(|| format!(", the last of {count} times")));
    text.extend((frames.len() > 1).then_some("\nstack traceback:"));
    text.extend(frames.iter().filter(|_| frames.len() > 1).map(|frame| format!("\n  {frame}")));
    text
}
