//! Builds the scripts of an example's world: the world's own, wrapped in the test runner from lua/.

use std::collections::BTreeMap;

use greenroom_engine::Scripts;

use super::runner::Example;
use crate::project::folder::Role;
use crate::text::{self, quoted};

const MODULES: [(&str, &str); 17] = [
    ("assert", include_str!("lua/assert.lua")),
    ("blocks", include_str!("lua/blocks.lua")),
    ("errands", include_str!("lua/errands.lua")),
    ("hook", include_str!("lua/hook.lua")),
    ("host", include_str!("lua/host.lua")),
    ("match", include_str!("lua/match.lua")),
    ("probes", include_str!("lua/probes.lua")),
    ("puppet", include_str!("lua/puppet.lua")),
    ("reload", include_str!("lua/reload.lua")),
    ("report", include_str!("lua/report.lua")),
    ("runner", include_str!("lua/runner.lua")),
    ("services", include_str!("lua/services.lua")),
    ("show", include_str!("lua/show.lua")),
    ("spec", include_str!("lua/spec.lua")),
    ("spies", include_str!("lua/spies.lua")),
    ("spy_assertions", include_str!("lua/spy_assertions.lua")),
    ("words", include_str!("lua/words.lua")),
];
/// The modules that run in other actors too, or that make the runner's globals. They use the actor's real globals.
const SHARED_MODULES: [&str; 7] = ["errands", "hook", "host", "plan", "puppet", "services", "staging"];
/// What the other modules begin with, so that no spy or stub on a standard function sees the runner's calls.
const OWN_GLOBALS: &str = "local _ENV = require('_spec.host').globals ";
const KIND_START: &str = "local load_file = function(...) ";
/// A reload of a module that the spec has required runs this file again. The global keeps the example's state through it.
const RUNNER: &str = "_spec_runner = _spec_runner or \
    require('_spec.hook')('_spec.runner', function() return (require('_spec.runner')) end) return _spec_runner";
/// A script cannot send `client_*`, so each such declaration is repeated under a name that it can send.
const MESSAGES: &str = "return (function(types) local all = {} for name, declaration in pairs(types) do \
    all[name], all[name:gsub('^client_', '_client_')] = declaration, declaration end return all end)((function(...) ";

pub struct Plan<'a> {
    pub file: &'a str,
    /// The spec's text and those of the helpers, by path.
    pub texts: BTreeMap<&'a str, &'a [u8]>,
    /// `None` lists the file's examples without running any.
    pub example: Option<&'a Example>,
    pub seconds: f64,
    pub seed: u64,
}

/// Wraps code without changing its line numbers.
fn wrapped(start: &str, code: &[u8], end: &str) -> Vec<u8> {
    [start.as_bytes(), text::without_shebang(code), b"\n", end.as_bytes()].concat()
}

/// The user's own part of a script that runs in an example's world.
pub fn unwrapped(script: &[u8]) -> &[u8] {
    let inner = [KIND_START, MESSAGES].into_iter().find_map(|start| script.strip_prefix(start.as_bytes()));
    inner.and_then(|inner| Some(&inner[..inner.iter().rposition(|byte| *byte == b'\n')?])).unwrap_or(script)
}

/// The world's scripts must compile as they are, or the wrapping could hide a syntax error or report it at the wrong
/// place.
pub fn scripts(world: &Scripts, plan: &Plan<'_>) -> Scripts {
    let runs_director = plan.example.is_some_and(|example| example.runs_director);
    let mut unwritten: Vec<&str> =
        plan.example.iter().flat_map(|example| &example.replaced).map(String::as_str).collect();
    let mut files = BTreeMap::new();
    for (path, code) in &world.files {
        let code = match Role::of(path) {
            Role::Kind(kind) if kind == "main" && !runs_director => RUNNER.into(),
            Role::Kind(kind) => {
                unwritten.retain(|other| *other != kind);
                // All that the wrapping runs is after the file's last line, so no line counts as run because of it.
                let end = format!("end return require('_spec.hook')({}, load_file)", quoted(kind));
                wrapped(KIND_START, code, &end)
            }
            Role::Messages => wrapped(MESSAGES, code, "end)())"),
            _ => code.clone(),
        };
        files.insert(path.clone(), code);
    }
    for kind in unwritten.into_iter().chain(["_spec.probe"]) {
        files
            .insert(format!("behaviours/{kind}.lua"), format!("return require('_spec.hook')({})", quoted(kind)).into());
    }
    files.insert("behaviours/_spec/runner.lua".into(), RUNNER.into());

    let texts: String =
        plan.texts.iter().map(|(path, text)| format!("[{}] = {},", quoted(path), quoted(text))).collect();
    let generated = format!(
        "return {{ file = {}, texts = {{ {texts} }}, example = {}, seconds = {}, seed = {} }}",
        quoted(plan.file),
        plan.example.map_or("nil".into(), |example| example.number.to_string()),
        plan.seconds.min(1e15),
        format_args!("{:#x}", plan.seed),
    );
    let staging =
        format!("return {}", plan.example.map_or("{ settings = {}, replaced = {} }", |example| &example.staging));
    for (name, code) in MODULES.into_iter().chain([("plan", generated.as_str()), ("staging", staging.as_str())]) {
        let start = if SHARED_MODULES.contains(&name) { "" } else { OWN_GLOBALS };
        files.insert(format!("lib/_spec/{name}.lua"), [start, code].concat().into());
    }
    Scripts { files, settings: world.settings.clone() }
}
