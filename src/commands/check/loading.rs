//! What the engine itself refuses: message types, maps, and behaviours' files that do not load. No tick runs.

use std::collections::BTreeMap;

use greenroom_engine::{Engine, Map, Options, Payload, Refusal, Rules, Scripts, StartError, Value, World};
use greenroom_kernel::did_you_mean;
use greenroom_script::Program;
use prometheus::Registry;

use super::findings::Findings;
use super::{ParsedScript, ParsedScripts};
use crate::Error;
use crate::project::folder::{Folder, Role};
use crate::project::launch::Sources;
use crate::project::settings::Settings;
use crate::project::syntax::SyntaxTree;

const EMPTY: &[u8] = b"return {}";

fn engine(world: World) -> Result<Engine, StartError> {
    Engine::start(
        world,
        Options { threads: 1, registry: Registry::new(), output: Box::new(std::io::sink()), game: None },
    )
}

/// A world whose only script does nothing.
pub fn idle(rules: Rules, map: Option<(String, Map)>) -> Result<Engine, StartError> {
    let files = BTreeMap::from([("main.lua".into(), EMPTY.into())]);
    engine(World { rules, scripts: Scripts { files, settings: Payload::of(&Value::record([])) }, map })
}

/// Refuses what `run` would refuse before its first tick.
pub fn start(folder: &Folder, Sources { settings, scripts }: Sources) -> Result<(), Error> {
    let world = settings.world;
    let map = world.map.map(|path| folder.map(&path, &world.walls).map(|map| (path, map))).transpose()?;
    Ok(engine(World { rules: world.rules, scripts, map }).map(drop)?)
}

pub struct LoadChecks<'a> {
    pub folder: &'a Folder,
    pub settings: &'a Settings,
    pub sources: &'a ParsedScripts,
}

impl LoadChecks<'_> {
    /// The world's scripts, with each Lua file that `keeps` rejects replaced by a file that returns an empty table.
    fn scripts(&self, keeps: impl Fn(&ParsedScript) -> bool) -> Scripts {
        let text = |source: &ParsedScript| match source.role {
            _ if source.compiles && keeps(source) => source.text.clone(),
            Role::Scene(_) => Vec::new(),
            _ => EMPTY.into(),
        };
        let sources = self.sources.0.iter().filter(|source| !matches!(source.role, Role::Test(_)));
        let files = sources.map(|source| (source.path.clone(), text(source))).collect();
        Scripts { files, settings: self.settings.for_scripts.clone() }
    }

    /// Whether every module compiles. If one does not, each file that requires it would fail too, and repeat the error.
    fn can_run(&self) -> bool {
        self.sources.0.iter().all(|source| source.compiles || !matches!(source.role, Role::Module(_)))
    }

    /// The scripts with their message types, or `None` if there is no world to make of them.
    pub fn program(&self, findings: &mut Findings) -> Option<Program> {
        let build = |scripts| {
            Program::new(greenroom_engine::host_api(), self.settings.world.rules.clone(), scripts, &[])
                .map_err(|error| error.0)
        };
        let untyped = build(self.scripts(|source| source.role != Role::Messages));
        let untyped = untyped.map_err(|error| findings.error(self.sources.with_origin(error))).ok()?;
        let messages = self.sources.0.iter().find(|source| source.role == Role::Messages && source.compiles);
        let Some(messages) = messages.filter(|_| self.can_run()) else { return Some(untyped) };

        let mut scripts = self.scripts(|_| true);
        loop {
            let error = match build(scripts.clone()) {
                Ok(program) => return Some(program),
                Err(error) => error,
            };
            // The engine reports only the first unknown type, and no line. Find its lines, then replace it with `any`
            // so that the next one is reported.
            let mended = unknown_type(&error).and_then(|(name, known)| {
                let code = scripts.files.get_mut(&messages.path)?;
                let advice = did_you_mean(name.trim_end_matches('?'), known.split(", "));
                let advice = if advice.is_empty() { format!("; the types are {known}") } else { advice };
                let before = String::from_utf8_lossy(code).into_owned();
                let after = before.replace(&format!("\"{name}\""), "'any'").replace(&format!("'{name}'"), "'any'");
                let lines = if after == before { Vec::new() } else { lines_with_string(code, name) };
                for line in &lines {
                    findings.error(format_args!("{}:{line}: unknown type '{name}'{advice}", messages.origin));
                }
                (!lines.is_empty()).then(|| *code = after.into())
            });
            if mended.is_none() {
                findings.error(self.sources.with_origin(error));
                return Some(untyped);
            }
        }
    }

    /// Loads a map and reports its problems. `named_at` is the script line or setting that refers to the map.
    pub fn map(&self, path: &str, named_at: Option<&str>, findings: &mut Findings) -> Option<(String, Map)> {
        let map = self.folder.map(path, &self.settings.world.walls).map_err(|error| match named_at {
            Some(place) if error.to_string().starts_with(&format!("{path}: cannot be read")) => {
                let known = self.folder.maps().unwrap_or_default();
                findings.error(format_args!("{place}: {error}{}", did_you_mean(path, &known)));
            }
            _ => findings.error(error),
        });
        let map = (path.to_owned(), map.ok()?);
        map.1.wall_report().inspect(|report| findings.note(report));
        map.1.warnings().iter().for_each(|warning| findings.warning(warning));
        let mut scripts = self.scripts(|_| false);
        if !scripts.files.keys().any(|path| path.eq_ignore_ascii_case("main.lua")) {
            scripts.files.insert("main.lua".into(), EMPTY.into());
        }
        let world = World { rules: self.settings.world.rules.clone(), scripts, map: Some(map.clone()) };
        engine(world).map_err(|error| findings.error(self.sources.with_origin(error.to_string()))).ok()?;
        Some(map)
    }

    /// Loads each behaviour's file in a dry-run reload, which has no side effects.
    pub async fn dry_run(&self, map: Option<(String, Map)>, findings: &mut Findings) -> Result<(), Error> {
        if !self.can_run() || map.is_none() && self.settings.world.map.is_some() {
            return Ok(());
        }
        let engine = idle(self.settings.world.rules.clone(), map)?;
        let kinds = self.sources.0.iter().filter(|source| matches!(source.role, Role::Kind(_)));
        let mut groups = vec![kinds.map(|source| source.path.as_str()).collect::<Vec<_>>()];
        // A reload reports only its first failure. Bisection finds them all, without a reload for each kind.
        while let Some(mut group) = groups.pop() {
            let keeps =
                |source: &ParsedScript| matches!(source.role, Role::Module(_)) || group.contains(&source.path.as_str());
            let Err(Refusal::BadScripts(error)) = engine.reload(Ok(self.scripts(keeps)), true).await else { continue };
            let is_involved =
                |source: &&ParsedScript| group.contains(&source.path.as_str()) || error.starts_with(&source.path);
            if group.len() > 1 {
                groups.push(group.split_off(group.len() / 2));
                groups.push(group);
            } else if !self.sources.0.iter().filter(is_involved).any(ParsedScript::queries_world_on_load) {
                findings.error(self.sources.with_origin(error));
            }
        }
        Ok(())
    }
}

/// The type that an error calls unknown, and its list of the known ones.
fn unknown_type(error: &str) -> Option<(&str, &str)> {
    error.split_once("has the unknown type \"")?.1.rsplit_once("\"; the types are ")
}

/// The line of each string literal that has this value.
fn lines_with_string(code: &[u8], value: &str) -> Vec<usize> {
    let tree = SyntaxTree::of(code);
    tree.tokens().filter(|token| tree.string(*token) == Some(value)).map(|token| tree.line(token)).collect()
}
