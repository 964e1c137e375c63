//! `greenroom check`: a world's mistakes, found without running it.
//!
//! An error is something that the engine would refuse. A warning is something that would run, but is probably a
//! mistake.

mod api;
mod costs;
mod facts;
mod findings;
mod hooks;
mod loading;
mod machines;
mod names;
mod outline;
mod reader;
mod silence;
mod syntax;
mod waits;

use std::collections::{BTreeMap, BTreeSet};

use greenroom_engine::placement_warnings;

use self::api::Api;
use self::costs::KnownClasses;
use self::facts::{Facts, text_of};
use self::findings::Findings;
use self::hooks::HookLints;
use self::loading::LoadChecks;
pub use self::loading::start;
use self::names::NameLints;
pub use self::syntax::first_in_lua;
use crate::Error;
use crate::process::terminal;
use crate::project::folder::{Folder, Role, Script};
use crate::project::launch::Launch;
use crate::project::settings::{self, Settings, Vendored};

/// Functions that read the state of other actors. They can fail in the empty world that checks a script.
const WORLD_QUERIES: [&str; 10] = [
    "actor.alive",
    "actor.find",
    "body.facing",
    "body.position",
    "world.facing",
    "world.get",
    "world.nearby",
    "world.position",
    "world.shown",
    "world.visible",
];

struct ParsedScript {
    path: String,
    origin: String,
    role: Role,
    text: Vec<u8>,
    compiles: bool,
    /// Empty for a scene, and for Lua that does not compile.
    facts: Facts,
}

struct ParsedScripts(Vec<ParsedScript>);

pub async fn check(launch: Launch, is_strict: bool) -> Result<u8, Error> {
    let (mut folder, given) = (Folder::open(launch.world.as_deref())?, launch.overrides.read()?);
    let mut findings = Findings::default();
    let mods = given.mods(&folder).and_then(|mods| folder.add_mods(&mods));
    let (settings, mistakes) = settings::audit(&folder, &given)?;
    mods.err().iter().chain(&mistakes).for_each(|mistake| findings.error(mistake));
    folder.mod_warnings().iter().for_each(|warning| findings.warning(warning));
    match folder.scripts_with_origins() {
        Ok(mut scripts) => {
            scripts.extend(folder.specs().map_err(|error| findings.error(error)).unwrap_or_default());
            examine(&folder, &settings, scripts, &mut findings).await?;
        }
        Err(error) => findings.error(error),
    }
    terminal::write_log(&findings.report());
    let (errors, warnings) = findings.counts();
    Ok((errors > 0 || is_strict && warnings > 0).into())
}

async fn examine(
    folder: &Folder,
    settings: &Settings,
    scripts: BTreeMap<String, Script>,
    findings: &mut Findings,
) -> Result<(), Error> {
    let api = Api::ask(&BTreeSet::new()).await?;
    let sources = ParsedScripts(
        scripts.into_iter().map(|(path, script)| ParsedScript::read(path, script, &api, findings)).collect(),
    );
    // What is in greenroom.game is up to the program that embeds the world.
    let required = sources.arguments_of("require").map(|(name, _)| name).filter(|name| *name != "greenroom.game");
    let api = Api::ask(&required.filter(|name| name.starts_with("greenroom.") && !sources.has_module(name)).collect())
        .await?;

    let loading = LoadChecks { folder, settings, sources: &sources };
    let program = loading.program(findings);
    let (names, hooks) =
        (NameLints::new(&sources, &api, program.as_ref(), settings.for_scripts.value()), HookLints::new(&sources));
    for source in &sources.0 {
        names.check(source, findings);
        hooks.check(source, findings);
        waits::check(source, findings);
        source.facts.silence.check(&source.origin, findings);
    }
    machines::check(&sources, findings);

    let found = folder.maps().map_err(|error| findings.error(error)).unwrap_or_default();
    let mut maps: BTreeMap<_, _> = found.iter().map(|path| (path.as_str(), None)).collect();
    maps.extend(sources.arguments_of("world.load_map").map(|(path, place)| (path, Some(place))));
    maps.extend(settings.world.map.as_deref().map(|path| (path, Some("world.map".into()))));
    let (mut first_map, mut classes) = (None, KnownClasses::default());
    for (path, named_at) in maps {
        let Some((path, map)) = loading.map(path, named_at.as_deref(), findings) else { continue };
        classes.add(&map);
        let warnings = program.as_ref().and_then(|program| placement_warnings(&path, &map, program).ok());
        warnings.iter().flatten().for_each(|warning| findings.warning(warning));
        let file = folder.map_file(&path).unwrap_or_default();
        hooks.check_map(&path, &map, &encoding_rs::UTF_8.decode(&file).0, findings);
        if settings.world.map.as_ref() == Some(&path) {
            first_map = Some((path, map));
        }
    }
    classes.check(&settings.world.rules.costs, &sources, findings);
    sources.silence(&settings.vendored, &found, findings);
    if program.is_some() { loading.dry_run(first_map, findings).await } else { Ok(()) }
}

impl ParsedScript {
    fn read(path: String, Script { origin, text }: Script, api: &Api, findings: &mut Findings) -> Self {
        let role = Role::of(&path);
        let is_scene = matches!(role, Role::Scene(_));
        let mistakes = if is_scene { syntax::in_scene(&text) } else { syntax::in_lua(&text) };
        for syntax::SyntaxError { line, cause } in &mistakes {
            findings
                .error(format_args!("{origin}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default()));
        }
        let compiles = mistakes.is_empty();
        let is_defined = |name: &str| api.globals().any(|global| global == name);
        let facts = if compiles && !is_scene { reader::read(&text, &is_defined) } else { Facts::default() };
        Self { path, origin, role, text, compiles, facts }
    }

    fn queries_world_on_load(&self) -> bool {
        self.facts
            .calls
            .iter()
            .any(|(access, _)| access.is_top_level && WORLD_QUERIES.contains(&access.dotted().as_str()))
    }

    fn may_define(&self, global: &str) -> bool {
        let is_opaque = !self.compiles && matches!(self.role, Role::Module(_));
        is_opaque && self.text.windows(global.len()).any(|window| window == global.as_bytes())
    }
}

impl ParsedScripts {
    fn kinds(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter_map(|source| if let Role::Kind(kind) = &source.role { Some(kind.as_str()) } else { None })
            .collect()
    }

    /// Drops the warnings in vendored files, and those that a comment silences.
    fn silence(&self, vendored: &Vendored, maps: &BTreeSet<String>, findings: &mut Findings) {
        let by_origin: BTreeMap<_, _> = self.0.iter().map(|source| (source.origin.as_str(), source)).collect();
        findings.silence(|file, line, text| {
            let is_covered =
                |source: &&ParsedScript| vendored.has(&source.path) || source.facts.silence.covers(line, text);
            vendored.has(file) || by_origin.get(file).is_some_and(is_covered)
        });
        findings.advise(|file, line| by_origin.get(file)?.facts.silence.advice(line));
        let scripts = self.0.iter().flat_map(|source| [&source.path, &source.origin]);
        let files: Vec<_> = scripts.chain(maps).map(String::as_str).collect();
        for path in vendored.unused(&files) {
            findings.warning(format_args!("world.vendored: there is no script or map at '{path}'"));
        }
    }

    fn has_module(&self, name: &str) -> bool {
        self.0.iter().any(|source| matches!(&source.role, Role::Module(module) if module == name))
    }

    /// Each string that is the first argument of that function, with its place. Only `require` counts in specs.
    fn arguments_of(&self, function: &str) -> impl Iterator<Item = (&str, String)> {
        let sources =
            self.0.iter().filter(move |source| function == "require" || !matches!(source.role, Role::Test(_)));
        sources.flat_map(move |source| {
            let calls = source.facts.calls.iter().filter(move |(access, _)| access.dotted() == function);
            calls.filter_map(|(access, arguments)| {
                Some((text_of(arguments.first())?, format!("{}:{}", source.origin, access.line)))
            })
        })
    }

    /// Adds the mod's name to the path in an engine error, since the engine does not know which mod a file came from.
    fn with_origin(&self, message: String) -> String {
        let placed = |source: &ParsedScript| {
            Some(format!("{}:{}", source.origin, message.strip_prefix(&source.path)?.strip_prefix(':')?))
        };
        self.0.iter().find_map(placed).unwrap_or(message)
    }
}
