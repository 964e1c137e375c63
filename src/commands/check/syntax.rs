//! Every place at which one file fails to compile, by the engine's own compiler.

use std::collections::BTreeMap;

use crate::project::syntax::line_starts;
use greenroom_engine::{Program, Rules, Scripts, host_api};

const ERRORS_MAX: usize = 20;

pub struct SyntaxError {
    pub line: Option<usize>,
    pub cause: String,
}

/// The text is compiled under a short name, since Lua cuts a long one, and so that nothing of it runs.
fn compile(name: &str, text: &[u8]) -> Option<SyntaxError> {
    let files = BTreeMap::from([("main.lua".into(), Vec::new()), (name.into(), text.into())]);
    let message = Program::new(host_api(), Rules::default(), Scripts { files, ..Scripts::default() }, &[]).err()?.0;
    let rest = message.strip_prefix(name).unwrap_or(&message).trim_start_matches(':');
    Some(match rest.split_once(": ").and_then(|(line, cause)| Some((line.parse().ok()?, cause))) {
        Some((line, cause)) => SyntaxError { line: Some(line), cause: cause.into() },
        None => SyntaxError { line: None, cause: rest.trim_start().into() },
    })
}

pub fn first_in_lua(text: &[u8]) -> Option<SyntaxError> {
    compile("lib/a.lua", text)
}

/// After each error, resumes at the next unindented function, so that one mistake gives one error.
pub fn in_lua(text: &[u8]) -> Vec<SyntaxError> {
    let starts = line_starts(text);
    let is_function =
        |start: &usize| [&b"function "[..], b"local function "].iter().any(|head| text[*start..].starts_with(head));
    let mut mistakes = Vec::from_iter(first_in_lua(text));
    while let Some(SyntaxError { line: Some(line), .. }) = mistakes.last().filter(|_| mistakes.len() < ERRORS_MAX) {
        let Some((skipped, start)) = starts.iter().enumerate().skip(*line).find(|(_, start)| is_function(start)) else {
            break;
        };
        // An `end` too many means that this function was inside something after all.
        let next = first_in_lua(&[&b"\n".repeat(skipped), &text[*start..]].concat());
        let Some(next) = next.filter(|next| !next.cause.starts_with("<eof> expected")) else { break };
        mistakes.push(next);
    }
    mistakes
}

/// Finds each bad line of a scene by commenting out the previous one. Line numbers, and so jumps, stay the same.
pub fn in_scene(text: &[u8]) -> Vec<SyntaxError> {
    let (mut text, mut mistakes) = (text.to_vec(), Vec::<SyntaxError>::new());
    while let Some(mistake) = compile("scenes/a.scene", &text).filter(|_| mistakes.len() < ERRORS_MAX) {
        if mistakes.last().is_some_and(|last| last.line == mistake.line) {
            break;
        }
        if let Some(&start) =
            mistake.line.and_then(|line| line_starts(&text).get(line.wrapping_sub(1)).copied()).as_ref()
        {
            let length = text[start..].iter().take_while(|byte| !b"\r\n".contains(byte)).count();
            text.splice(start..start + length, *b"#");
        }
        mistakes.push(mistake);
    }
    mistakes
}
