//! What a check has found, in the order of files and lines.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::text::{Escaped, counted};

const SHOWN_MAX: usize = 200;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Finding {
    file: String,
    line: usize,
    is_warning: bool,
    /// The message, starting with the file and line.
    text: String,
}

#[derive(Default)]
pub struct Findings {
    problems: BTreeSet<Finding>,
    /// What is worth knowing, and no fault.
    notes: BTreeSet<String>,
}

impl Findings {
    /// `text` starts with the file and line.
    pub fn error(&mut self, text: impl Display) {
        self.add(text.to_string(), false);
    }

    pub fn warning(&mut self, text: impl Display) {
        self.add(text.to_string(), true);
    }

    pub fn note(&mut self, text: impl Display) {
        self.notes.insert(text.to_string());
    }

    fn add(&mut self, text: String, is_warning: bool) {
        let mut parts = text.split(':');
        let (file, line) = (parts.next().unwrap_or_default().into(), parts.next().and_then(|line| line.parse().ok()));
        self.problems.insert(Finding { file, line: line.unwrap_or(0), is_warning, text });
    }

    /// Drops each warning for whose file, line and text the function returns true.
    pub fn silence(&mut self, is_silenced: impl Fn(&str, usize, &str) -> bool) {
        self.problems
            .retain(|finding| !(finding.is_warning && is_silenced(&finding.file, finding.line, &finding.text)));
    }

    /// Adds to each warning the advice that the function has for its file and line.
    pub fn advise(&mut self, advice: impl Fn(&str, usize) -> Option<String>) {
        for mut finding in std::mem::take(&mut self.problems) {
            if let Some(advice) = advice(&finding.file, finding.line).filter(|_| finding.is_warning) {
                finding.text += &format!("; {advice}");
            }
            self.problems.insert(finding);
        }
    }

    /// How many errors there are, and how many warnings.
    pub fn counts(&self) -> (usize, usize) {
        let warnings = self.problems.iter().filter(|finding| finding.is_warning).count();
        (self.problems.len() - warnings, warnings)
    }

    /// Errors come last, so that they are what stays on the screen.
    pub fn report(&self) -> String {
        let mut report: String =
            self.notes.iter().take(SHOWN_MAX).map(|note| format!("note: {}\n", Escaped(note))).collect();
        for (word, is_warning) in [("warning", true), ("error", false)] {
            let findings = self.problems.iter().filter(|finding| finding.is_warning == is_warning);
            report.extend(findings.take(SHOWN_MAX).map(|finding| format!("{word}: {}\n", Escaped(&finding.text))));
        }
        let (errors, warnings) = self.counts();
        let cut = if errors.max(warnings) > SHOWN_MAX {
            format!("; the first {SHOWN_MAX} of each are shown")
        } else {
            String::new()
        };
        format!("{report}{}, {}{cut}\n", counted(errors, "error"), counted(warnings, "warning"))
    }
}
