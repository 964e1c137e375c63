//! The requests that set breakpoints.

use std::sync::Arc;

use greenroom_engine::host_api;
use greenroom_script::code_lines;
use serde_json::{Value as Json, json};

use super::Session;
use crate::debug::breakpoints::{Breakpoint, Wish};
use crate::debug::{Arguments, CodeLines};

const BREAKPOINTS_MAX: usize = 1000;

/// Refuses a condition that no frame could evaluate.
fn check_condition(condition: &str) -> Result<(), String> {
    match code_lines(host_api(), format!("return {condition}").as_bytes()) {
        Some(_) => Ok(()),
        None => Err(format!("the condition {condition:?} is not a Lua expression")),
    }
}

impl Session {
    pub(super) fn note_changed_breakpoints(&mut self) {
        if self.replay.is_some() && self.stop.is_some() && self.breakpoints.count_hits() {
            // The hits have to be counted from the start again.
            self.let_go();
        }
        self.update_plan();
    }

    pub(super) fn set_breakpoints(&mut self, arguments: &Arguments) -> Result<Json, String> {
        let source = Arguments(arguments.0["source"].clone());
        let (script, given) = (self.files.find(&source)?, arguments.list("breakpoints")?);
        let key = match source.number("sourceReference")? {
            Some(reference @ 1..) => reference.to_string(),
            _ => source.required_text("path")?.into(),
        };
        let earlier: Vec<_> =
            self.breakpoints.list.extract_if(.., |(of, _)| *of == key).map(|(_, each)| each).collect();
        // A replay goes by the text that ran, and else by the editor's, which a recorded reload may have brought.
        let is_by_path = source.number("sourceReference")?.is_none_or(|reference| reference == 0);
        let recorded = script.as_ref().filter(|_| is_by_path).and_then(|(name, _)| self.files.recorded(name));
        let texts = recorded.into_iter().chain(script.as_ref().map(|(_, text)| text.as_slice()));
        // A scene, or a file that is being edited, does not compile. Its lines are taken as they are given.
        let versions: Vec<_> = texts.filter_map(CodeLines::of).collect();
        let mut answers = Vec::new();
        for given in given {
            let file = script.as_ref().map(|(name, _)| name.as_str());
            answers.push(match self.read_breakpoint(file, &versions, &Arguments(given.clone())) {
                Ok((wish, line)) => {
                    // One that has not changed keeps its id and its hits.
                    let breakpoint = earlier.iter().find(|each| each.wish == wish).cloned().unwrap_or_else(|| {
                        self.last_breakpoint += 1;
                        Arc::new(Breakpoint::new(self.last_breakpoint, wish))
                    });
                    let answer =
                        json!({ "id": breakpoint.id, "verified": true, "line": line - 1 + self.options.first_line });
                    if !self.breakpoints.list.iter().any(|(_, other)| other.id == breakpoint.id) {
                        self.breakpoints.list.push((key.clone(), breakpoint));
                    }
                    answer
                }
                Err(problem) => json!({ "verified": false, "message": problem, "reason": "failed" }),
            });
        }
        self.note_changed_breakpoints();
        Ok(json!({ "breakpoints": answers }))
    }

    /// The breakpoint, and the line at which it stops.
    fn read_breakpoint(
        &self,
        file: Option<&str>,
        versions: &[CodeLines],
        given: &Arguments,
    ) -> Result<(Wish, u32), String> {
        let file = file.ok_or("this file is not among the world's scripts")?;
        if self.breakpoints.list.len() >= BREAKPOINTS_MAX {
            return Err(format!("a session can have {BREAKPOINTS_MAX} breakpoints at most"));
        }
        let line = given.required_number("line")?.min(i32::MAX as u64) as u32 + 1 - self.options.first_line;
        let wish = Wish::read(file, line.max(1), given)?;
        wish.condition.as_deref().map_or(Ok(()), check_condition)?;
        // An adapter that is attached has the editor's text, which may be newer than the service's.
        if let Some(problem) = given.text("problem")? {
            return Err(problem.into());
        }
        let stops = versions.iter().filter(|_| given.0["hasCode"] != true).map(|lines| lines.stop_for(wish.line));
        let line = stops.reduce(Result::or).unwrap_or(Ok(wish.line))?;
        Ok((wish, line))
    }

    pub(super) fn set_error_stops(&mut self, arguments: &Arguments) -> Result<(), String> {
        let filters = arguments.list("filters")?;
        if let Some(other) = filters.iter().find(|filter| *filter != "uncaught" && *filter != "caught") {
            return Err(format!("the filters are \"uncaught\" and \"caught\", and not {other}"));
        }
        self.breakpoints.on_uncaught_errors = filters.contains(&json!("uncaught"));
        self.breakpoints.on_caught_errors = filters.contains(&json!("caught"));
        self.update_plan();
        Ok(())
    }
}
