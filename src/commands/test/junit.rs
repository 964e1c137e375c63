//! Outcomes as JUnit XML, with a suite for each file.

use super::result::{ExampleResult, Verdict};
use super::summary;

/// For text and attributes alike. XML has no way to write most control characters, so those are spelt out.
fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        '\n' | '\t' => character.to_string(),
        '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => character.escape_default().to_string(),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

fn totals(outcomes: &[ExampleResult]) -> String {
    let count = |verdict| outcomes.iter().filter(|outcome| outcome.verdict == verdict).count();
    format!(
        r#"tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
        outcomes.len(),
        count(Verdict::Failed),
        count(Verdict::Unreadable),
        count(Verdict::Pending),
        outcomes.iter().map(|outcome| outcome.took).sum::<std::time::Duration>().as_secs_f64(),
    )
}

fn case(outcome: &ExampleResult, command: &[String]) -> String {
    let ExampleResult { file, line, name, verdict, problems, output, took, .. } = outcome;
    let message = escaped(&problems.first().map_or(String::new(), |first| first.replace('\n', " ")));
    let details = escaped(&problems.join("\n"));
    let mut inner = match verdict {
        Verdict::Passed => String::new(),
        Verdict::Pending => format!(r#"<skipped message="{message}"/>"#),
        Verdict::Failed => {
            format!(
                "<failure message=\"{message}\">{details}\n{}</failure>",
                escaped(&summary::repetition(outcome, command))
            )
        }
        Verdict::Unreadable => format!(r#"<error message="{message}">{details}</error>"#),
    };
    if !output.is_empty() {
        inner += &format!("<system-out>{}</system-out>", escaped(output));
    }
    let (file, name, time) = (escaped(file), escaped(name), took.as_secs_f64());
    let attributes = format!(r#"name="{name}" classname="{file}" file="{file}" line="{line}" time="{time:.3}""#);
    format!("    <testcase {attributes}>{inner}</testcase>\n")
}

pub fn document(outcomes: &[ExampleResult], command: &[String]) -> String {
    let suite = |outcomes: &[ExampleResult]| {
        let (name, cases) =
            (escaped(&outcomes[0].file), outcomes.iter().map(|outcome| case(outcome, command)).collect::<String>());
        format!("  <testsuite name=\"{name}\" {}>\n{cases}  </testsuite>\n", totals(outcomes))
    };
    let suites: String = outcomes.chunk_by(|one, other| one.file == other.file).map(suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n{suites}</testsuites>\n", totals(outcomes))
}
