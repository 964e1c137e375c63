//! Lints for hooks, handlers and messages whose names look like typos of names that would work. A name that appears
//! anywhere else in the world is taken to be intended.

use std::collections::{BTreeMap, BTreeSet};

use greenroom_engine::Map;
use greenroom_kernel::{Tolerance, closest_name};

use super::facts::text_of;
use super::findings::Findings;
use super::{ParsedScript, ParsedScripts};
use crate::project::folder::Role;

const HOOKS: [&str; 8] = ["init", "run", "tick", "stop", "reloaded", "body", "restart", "version"];
const NOTICES: [&str; 7] = ["collision", "connected", "disconnected", "down", "seen", "undelivered", "unseen"];
const LISTENING: [&str; 3] = ["events.subscribe", "events.unsubscribe", "events.wait"];
/// Other engines' names for the hooks, in lower case and without `_`.
const SYNONYMS: [(&str, &str); 12] = [
    ("initialise", "init"),
    ("initialize", "init"),
    ("oninit", "init"),
    ("main", "run"),
    ("start", "run"),
    ("onrun", "run"),
    ("ontick", "tick"),
    ("onupdate", "tick"),
    ("update", "tick"),
    ("destroy", "stop"),
    ("onreload", "reloaded"),
    ("onreloaded", "reloaded"),
];

fn folded(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

/// The known name that `name` is a typo of, ignoring case and underscores.
///
/// With `spares_words`, two short names that differ in one letter, such as `sell` and `tell`, count as different words.
fn typo_of<'a>(name: &str, known: impl IntoIterator<Item = &'a str>, spares_words: bool) -> Option<&'a str> {
    let name = folded(name);
    let is_other_word = |known: &str| {
        let differences = name.chars().zip(known.chars()).filter(|(one, other)| one != other);
        spares_words && name.len() <= 4 && name.len() == known.len() && differences.count() == 1
    };
    let known: BTreeSet<_> = known.into_iter().map(|known| (folded(known), known)).collect();
    let candidates = known.iter().map(|(folded, _)| folded).filter(|known| !is_other_word(known));
    let closest = closest_name(&name, candidates, Tolerance::Strict)?;
    known.iter().find(|(folded, _)| folded == closest).map(|(_, known)| *known)
}

pub struct HookLints<'a> {
    sources: &'a ParsedScripts,
    /// How often each name or string appears, not counting definitions of a behaviour's members.
    uses: BTreeMap<&'a str, isize>,
    /// The names that are declared, sent or subscribed to.
    messages: BTreeSet<&'a str>,
    /// The message names that have an `on_<name>` handler or an `actor.receive`.
    handled: BTreeSet<&'a str>,
    /// The events that scripts listen for and nothing sends, each with the event that was probably meant.
    misspelt_events: BTreeMap<&'a str, &'a str>,
}

impl<'a> HookLints<'a> {
    pub fn new(sources: &'a ParsedScripts) -> Self {
        let mut hooks = Self {
            sources,
            uses: BTreeMap::new(),
            messages: NOTICES.into(),
            handled: BTreeSet::new(),
            misspelt_events: BTreeMap::new(),
        };
        let mut sent: BTreeSet<_> = greenroom_engine::host_api().events().iter().map(|event| event.name).collect();
        let mut awaited = BTreeMap::new();
        for ParsedScript { facts, role, .. } in sources.0.iter().filter(|source| !matches!(source.role, Role::Test(_)))
        {
            facts.words.iter().for_each(|word| *hooks.uses.entry(word).or_default() += 1);
            hooks.handled.extend(facts.words.iter().filter_map(|word| word.strip_prefix("on_")));
            let members = facts.members.iter().map(|member| member.name.as_str());
            match role {
                Role::Kind(_) => members.for_each(|name| *hooks.uses.entry(name).or_default() -= 1),
                Role::Messages => hooks.messages.extend(members),
                _ => {}
            }
            hooks.messages.extend(facts.calls.iter().filter_map(
                |(access, arguments)| match access.dotted().as_str() {
                    "actor.send" | "actor.call" => text_of(arguments.get(1)),
                    "events.queue" | "events.trigger" | "events.subscribe" => text_of(arguments.first()),
                    _ => None,
                },
            ));
            for (access, arguments) in &facts.calls {
                let Some(event) = text_of(arguments.first()) else { continue };
                match access.dotted().as_str() {
                    "events.queue" | "events.trigger" => sent.extend([event]),
                    "actor.receive" => hooks.handled.extend([event]),
                    function if LISTENING.contains(&function) => *awaited.entry(event).or_insert(0) += 1,
                    _ => {}
                }
            }
        }
        for (event, count) in awaited {
            let may_come = sent.contains(event) || hooks.uses.get(event).is_some_and(|uses| *uses > count);
            if let Some(meant) = typo_of(event, sent.iter().copied(), true).filter(|_| !may_come) {
                hooks.messages.remove(event);
                hooks.messages.insert(meant);
                hooks.misspelt_events.insert(event, meant);
            }
        }
        hooks
    }

    fn is_used(&self, name: &str) -> bool {
        self.uses.get(name).is_some_and(|uses| *uses > 0)
    }

    pub fn check(&self, source: &ParsedScript, findings: &mut Findings) {
        let ParsedScript { facts, origin, role, .. } = source;
        let lacks = |name: &str| facts.members.iter().all(|member| member.name != name);
        for member in facts.members.iter().filter(|_| matches!(role, Role::Kind(_))) {
            if let Some(meant) = self.meant_by(&member.name).filter(|meant| lacks(meant)) {
                let (line, name) = (member.line, &member.name);
                findings.warning(format_args!("{origin}:{line}: nothing uses '{name}'; did you mean '{meant}'?"));
            }
        }
        for (access, arguments) in facts.calls.iter().filter(|_| !matches!(role, Role::Test(_))) {
            if LISTENING.contains(&access.dotted().as_str())
                && let Some((name, meant)) =
                    text_of(arguments.first()).and_then(|name| self.misspelt_events.get_key_value(name))
            {
                let line = access.line;
                findings.warning(format_args!(
                    "{origin}:{line}: nothing sends the event '{name}'; did you mean '{meant}'?"
                ));
            }
            let is_mail = ["actor.send", "actor.call"].contains(&access.dotted().as_str());
            let Some(name) = text_of(arguments.get(1)).filter(|name| is_mail && !self.handled.contains(name)) else {
                continue;
            };
            // If the handler's name is the unused one, the handler gets the warning instead.
            if let Some(meant) = typo_of(name, self.handled.iter().copied(), true).filter(|meant| self.is_used(meant)) {
                findings.warning(format_args!(
                    "{origin}:{}: nothing handles '{name}'; did you mean '{meant}'?",
                    access.line
                ));
            }
        }
    }

    fn meant_by(&self, name: &str) -> Option<String> {
        let message = name.strip_prefix("on_");
        let is_heard = message.is_some_and(|message| self.messages.contains(message) || self.is_used(message));
        if HOOKS.contains(&name) || self.is_used(name) || is_heard {
            return None;
        }
        // Clients choose the names that they send, so only a declaration that has no handler shows a typo.
        if let Some(sent) = name.strip_prefix("on_client_") {
            let unhandled = self.messages.iter().filter(|message| !self.handled.contains(**message));
            let declared = unhandled.filter_map(|message| message.strip_prefix("client_"));
            return typo_of(sent, declared, true).map(|meant| format!("on_client_{meant}"));
        }
        let synonym = SYNONYMS.iter().find(|(other, _)| *other == folded(name)).map(|(_, hook)| *hook);
        let handler = || {
            let rest = name.get(2..).filter(|_| name.to_lowercase().starts_with("on"))?;
            typo_of(rest, self.messages.iter().copied(), true).map(|message| format!("on_{message}"))
        };
        synonym.or_else(|| typo_of(name, HOOKS, false)).map(str::to_owned).or_else(handler)
    }

    /// Warns of objects whose class looks like a typo of a kind, since they spawn no actor. `text` is the map's file.
    pub fn check_map(&self, path: &str, map: &Map, text: &str, findings: &mut Findings) {
        let kinds = self.sources.kinds();
        let is_known = |class: &str| {
            self.is_used(class) || kinds.iter().chain(&["zone"]).any(|kind| kind.to_lowercase() == class.to_lowercase())
        };
        let classes: BTreeSet<_> = map.objects.iter().map(|object| object.class.as_str()).collect();
        for class in classes.into_iter().filter(|class| !class.is_empty() && !is_known(class)) {
            if let Some(kind) = typo_of(class, kinds.iter().copied().filter(|kind| *kind != "main"), true) {
                let line = text.lines().position(|line| line.contains(&format!("\"{class}\"")));
                let line = line.map(|index| format!(":{}", index + 1)).unwrap_or_default();
                findings.warning(format_args!("{path}{line}: the class '{class}' is no kind; did you mean '{kind}'?"));
            }
        }
    }
}
