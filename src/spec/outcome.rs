//! What came of an example, judged from its transcript.

use std::time::Duration;

use greenroom_engine::Ending;

use super::transcript::Transcript;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Pending,
    Failed,
    /// It stands for a whole file, whose examples could not be listed.
    Unreadable,
}

pub struct Outcome {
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

/// Script errors come first, since a failed assertion is often their effect. `place` is the example's.
pub fn judge(transcript: &Transcript, ending: Ending, place: &str) -> (Verdict, Vec<String>) {
    let expected: Vec<_> = transcript.records("expect_error").collect();
    let matches = |fields: &[String], error: &str| fields.first().is_some_and(|text| error.contains(text));
    let unexpected =
        transcript.errors.iter().filter(|error| !expected.iter().any(|fields| matches(fields, &error.message)));
    let mut problems: Vec<_> = unexpected.map(ToString::to_string).collect();
    problems.extend(transcript.records("failure").flatten().cloned());

    let has = |word| transcript.records(word).next().is_some();
    if let Some(reason) = transcript.records("pending").next().filter(|_| problems.is_empty()) {
        return (Verdict::Pending, reason.iter().filter(|reason| !reason.is_empty()).cloned().collect());
    }
    if problems.is_empty() {
        let unmet =
            expected.iter().filter(|fields| !transcript.errors.iter().any(|error| matches(fields, &error.message)));
        problems.extend(unmet.filter_map(|fields| fields.last().cloned()));
        let stop = match ending {
            Ending::Stopped(status) if !has("stopped") => Some(status.to_string()),
            _ => None,
        };
        problems.extend(match (transcript.records("expect_stop").last(), stop) {
            (Some([wanted, _]), Some(status)) if *wanted == status => None,
            (Some([_, problem]), Some(status)) => Some(format!("{problem}\nbut the status was {status}")),
            (Some([_, problem]), None) => Some(format!("{problem}\nbut none did")),
            _ if has("done") => None,
            (_, Some(status)) => {
                Some(format!("{place}: a script called world.stop({status}) before the example ended"))
            }
            _ if ending == Ending::Finished => Some(format!("{place}: it has not ended within its simulated time")),
            _ => Some(format!("{place}: its actor was stopped before it ended")),
        });
    }
    (if problems.is_empty() { Verdict::Passed } else { Verdict::Failed }, problems)
}
