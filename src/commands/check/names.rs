//! Lints for undefined names: globals, fields, kinds, modules, scenes and settings.

use std::collections::BTreeSet;

use greenroom_engine::Value;
use greenroom_kernel::{Tolerance, closest_name, did_you_mean, edit_distance};
use greenroom_script::Program;

use super::api::Api;
use super::facts::{Access, text_of};
use super::findings::Findings;
use super::{ParsedScript, ParsedScripts};
use crate::commands::test;
use crate::project::folder::Role;

/// Globals of other Lua versions and engines, each with advice. Portable code may test for them.
const FOREIGN: [(&str, &str); 14] = [
    ("dofile", "use require"),
    ("loadfile", "use require"),
    ("module", "return a table"),
    ("unpack", "use table.unpack"),
    ("loadstring", "use load"),
    ("getfenv", "use _ENV"),
    ("setfenv", "use _ENV"),
    ("bit", "use the operators"),
    ("bit32", "use the operators"),
    ("jit", "this is not LuaJIT"),
    ("arg", "use ..."),
    ("self", "define the function with ':' in place of '.'"),
    ("wait", "use task.wait"),
    ("sleep", "use task.wait"),
];
const LUAS_OWN: [&str; 9] = ["coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8"];

pub struct NameLints<'a> {
    sources: &'a ParsedScripts,
    api: &'a Api,
    program: Option<&'a Program>,
    settings: Value,
    /// Every path that some script assigns to.
    written: BTreeSet<String>,
    /// The globals that modules assign to, and those that any script does.
    of_modules: BTreeSet<&'a str>,
    of_all: BTreeSet<&'a str>,
}

/// Setting a field of `_G` is the same as setting a global.
fn path_of(access: &Access) -> &[String] {
    if access.path.len() > 1 && access.path[0] == "_G" { &access.path[1..] } else { &access.path }
}

/// Whether an assignment to a new global inside a function is probably a typo of a local's name.
fn is_typo(write: &Access) -> bool {
    let is_close = |local: &String| local.len() > 3 && edit_distance(local, &write.path[0]) == 1;
    write.path.len() == 1 && !write.is_top_level && write.similar_local.as_ref().is_some_and(is_close)
}

fn globals_of<'a>(sources: impl IntoIterator<Item = &'a ParsedScript>) -> BTreeSet<&'a str> {
    let writes = sources.into_iter().flat_map(|source| &source.facts.writes).filter(|write| !is_typo(write));
    writes.filter_map(|write| if let [name] = path_of(write) { Some(name.as_str()) } else { None }).collect()
}

impl<'a> NameLints<'a> {
    pub fn new(sources: &'a ParsedScripts, api: &'a Api, program: Option<&'a Program>, settings: Value) -> Self {
        let writes = sources.0.iter().flat_map(|source| &source.facts.writes);
        let of_modules = globals_of(sources.0.iter().filter(|source| matches!(source.role, Role::Module(_))));
        let (written, of_all) = (writes.map(|write| path_of(write).join(".")).collect(), globals_of(&sources.0));
        Self { sources, api, program, settings, written, of_modules, of_all }
    }

    pub fn check(&self, source: &'a ParsedScript, findings: &mut Findings) {
        // An actor has the globals of its own file, and may have those of any module.
        let mut globals = globals_of([source]);
        globals.extend(if matches!(source.role, Role::Kind(_)) { &self.of_modules } else { &self.of_all });
        globals.extend(self.api.globals());
        let is_test = matches!(source.role, Role::Test(_));
        globals.extend(test::GLOBALS.iter().filter(|_| is_test));

        let mut warn = |access: &Access, problem: Option<String>| {
            problem
                .into_iter()
                .for_each(|problem| findings.warning(format_args!("{}:{}: {problem}", source.origin, access.line)));
        };
        let needs_its_global = |write: &&Access| write.path.len() > 1 || is_typo(write);
        for access in source.facts.reads.iter().chain(source.facts.writes.iter().filter(needs_its_global)) {
            warn(access, self.global(access, &globals));
        }
        for access in &source.facts.reads {
            warn(access, self.field(access).or_else(|| self.setting(access).filter(|_| !is_test)));
        }
        for (access, arguments) in source.facts.calls.iter().filter(|(access, _)| !access.is_method) {
            // A spec may well get these wrong on purpose, or make a kind up.
            if !is_test || access.path == ["require"] {
                warn(access, self.call(&access.dotted(), arguments, is_test));
            }
        }
    }

    fn global(&self, access: &Access, globals: &BTreeSet<&str>) -> Option<String> {
        let name = access.path[0].as_str();
        // A module that does not compile may define anything.
        let is_unknowable = || self.sources.0.iter().any(|source| source.may_define(name));
        if name.starts_with('@') || globals.contains(name) || is_unknowable() {
            return None;
        }
        let advice = match FOREIGN.iter().find(|(foreign, _)| *foreign == name) {
            Some(_) if access.is_tested && name != "self" => return None,
            Some((_, advice)) => format!("; {advice}"),
            None => did_you_mean(name, globals.iter().copied().chain(access.similar_local.as_deref())),
        };
        let advice = if advice.is_empty() { "; declare it with 'local'" } else { &advice };
        Some(format!("undefined global '{name}'{advice}"))
    }

    fn field(&self, access: &Access) -> Option<String> {
        let [owner, field, rest @ ..] = access.path.as_slice() else { return None };
        let known = self.api.fields.get(owner).filter(|_| owner != "_G" && !self.written.contains(owner))?;
        let shown = owner.trim_start_matches("@greenroom.");
        if owner == "io" && ["open", "popen", "tmpfile"].contains(&field.as_str()) && !access.is_tested {
            return Some(format!("'io.{field}' always fails; scripts have no files"));
        }
        if known.contains(field) {
            let is_misused = access.is_method && rest.is_empty() && !owner.starts_with('@');
            return is_misused.then(|| format!("'{owner}:{field}' is no method; did you mean '{owner}.{field}'?"));
        }
        if self.written.contains(&format!("{owner}.{field}")) || access.is_tested && LUAS_OWN.contains(&shown) {
            return None;
        }
        let elsewhere = || {
            self.api
                .fields
                .iter()
                .find(|(other, fields)| *other != "_G" && !other.starts_with('@') && fields.contains(field))
        };
        let advice = match (closest_name(field, known, Tolerance::Normal), elsewhere()) {
            (Some(near), _) => format!("did you mean '{shown}.{near}'?"),
            (None, Some((other, _))) => format!("did you mean '{other}.{field}'?"),
            (None, None) => format!("it has {}", Vec::from_iter(BTreeSet::from_iter(known.iter().cloned())).join(", ")),
        };
        Some(format!("'{shown}' has no field '{field}'; {advice}"))
    }

    /// A key that is missing may be optional, so it is reported only if it resembles an existing key.
    fn setting(&self, access: &Access) -> Option<String> {
        let keys =
            access.path.strip_prefix(&["world".to_owned(), "settings".to_owned()]).filter(|_| !access.is_tested)?;
        let mut value = &self.settings;
        for key in keys {
            let Value::Table(table) = value else { break };
            value = table.field(key.as_bytes());
            if *value == Value::Nil {
                let known = table
                    .fields
                    .iter()
                    .filter_map(|(key, _)| if let Value::String(key) = key { str::from_utf8(key).ok() } else { None });
                return closest_name(key, known, Tolerance::Normal)
                    .map(|near| format!("[settings] has no '{key}' there; did you mean '{near}'?"));
            }
        }
        None
    }

    fn call(&self, function: &str, arguments: &[Option<Value>], is_test: bool) -> Option<String> {
        let unknown = |noun: &str, name: &str, known: Vec<&str>, folder: &str, extension: &str| {
            (!known.contains(&name)).then(|| match closest_name(name, known, Tolerance::Normal) {
                Some(near) => format!("unknown {noun} '{name}'; did you mean '{near}'?"),
                None => format!("unknown {noun} '{name}'; it would be {folder}/{}.{extension}", name.replace('.', "/")),
            })
        };
        let roles = || self.sources.0.iter().map(|source| &source.role);
        let kind = |place| unknown("kind", text_of(arguments.get(place))?, self.sources.kinds(), "behaviours", "lua");
        let payload = |place: usize| {
            let name = text_of(arguments.get(place))?;
            let payload = arguments.get(place + 1).unwrap_or(&Some(Value::Nil)).as_ref()?;
            let problem = self.program?.schema(name.as_bytes())?.check(payload).err()?;
            Some(format!("message '{name}': {problem}"))
        };
        match function {
            "actor.spawn" | "actor.count" => kind(0),
            "world.nearby" => kind(3),
            "actor.send" | "actor.call" => payload(1),
            "events.queue" | "events.trigger" | "backend.emit" => payload(0),
            "@greenroom.scene.play" => {
                let scenes =
                    roles().filter_map(|role| if let Role::Scene(name) = role { Some(name.as_str()) } else { None });
                unknown("scene", &text_of(arguments.first())?.replace('/', "."), scenes.collect(), "scenes", "scene")
            }
            "require" => {
                let name = text_of(arguments.first())?.replace('/', ".");
                let mut known = [&LUAS_OWN[..], &["_G"], if is_test { &test::MODULES } else { &[] }].concat();
                for role in roles() {
                    match role {
                        Role::Module(module) => known.extend([module, module.trim_end_matches(".init")]),
                        Role::Test(helper) if is_test => known.push(helper),
                        _ => {}
                    }
                }
                if !name.starts_with("greenroom.") || known.contains(&name.as_str()) {
                    return unknown("module", &name, known, "lib", "lua");
                }
                let refusal = self.api.refusals.get(&format!("@{name}"))?;
                let advice = refusal.find("; did you mean").map_or("; no such module is built in", |at| &refusal[at..]);
                Some(format!("unknown module '{name}'{advice}"))
            }
            _ => None,
        }
    }
}
