//! The lint for a wait in a hook that cannot wait.

use std::collections::{HashSet, VecDeque};

use super::ParsedScript;
use super::findings::Findings;
use super::outline::{Call, Outline, RETURNED};
use crate::project::folder::Role;
use crate::project::syntax::{is_function, own_nodes};

const HOOKS_THAT_CANNOT_WAIT: [&str; 4] = ["init", "reloaded", "stop", "tick"];
/// Each calls its first argument, in the same task.
const CALLING_FUNCTIONS: [&str; 3] = ["pcall", "task.atomic", "xpcall"];
const WAITING_FUNCTIONS: [&str; 19] = [
    "@greenroom.scene.play",
    "@greenroom.tree.run",
    "actor.call",
    "actor.migrate",
    "actor.receive",
    "body.flee",
    "body.follow",
    "body.follow_path",
    "body.move_to",
    "events.abort",
    "events.trigger",
    "events.wait",
    "resource.acquire",
    "service.request",
    "task.join",
    "task.race",
    "task.wait",
    "world.load_map",
    "world.save",
];

pub struct ForbiddenWait {
    hook: &'static str,
    function: &'static str,
    line: usize,
    /// If the wait is not in the hook itself, the line of the hook's call that leads to it.
    called_on: Option<usize>,
}

/// Searches each hook, and the functions of the same file that it calls. A function that is only passed on, as to
/// `task.spawn`, runs elsewhere.
pub fn read(outline: &Outline<'_>) -> Vec<ForbiddenWait> {
    let Some(behaviour) = outline.table_at(RETURNED) else { return Vec::new() };
    let mut waits = Vec::new();
    for hook in HOOKS_THAT_CANNOT_WAIT {
        let functions = outline.values_at(&format!("{behaviour}.{hook}")).iter().map(|value| outline.value(*value));
        let (mut pending, mut seen) = (VecDeque::from_iter(functions.map(|function| (function, None))), HashSet::new());
        while let Some((function, called_on)) = pending.pop_front() {
            if !is_function(function) || !seen.insert(function.id()) {
                continue;
            }
            for call in own_nodes(function).filter_map(Call::of) {
                let (mut callee, mut arguments) = (call.callee, call.arguments.iter());
                while outline.identity(callee).is_some_and(|name| CALLING_FUNCTIONS.contains(&name.as_str())) {
                    let Some(first) = arguments.next() else { break };
                    callee = *first;
                }
                let (name, line) = (outline.identity(callee), outline.tree.line(call.node));
                match WAITING_FUNCTIONS.into_iter().find(|function| name.as_deref() == Some(*function)) {
                    Some(function) => waits.push(ForbiddenWait { hook, function, line, called_on }),
                    None => pending.push_back((outline.value(callee), called_on.or(Some(line)))),
                }
            }
        }
    }
    waits
}

pub fn check(source: &ParsedScript, findings: &mut Findings) {
    let waits = source.facts.waits.iter().filter(|_| matches!(source.role, Role::Kind(_)));
    for ForbiddenWait { hook, function, line, called_on } in waits {
        let (origin, function) = (&source.origin, function.trim_start_matches("@greenroom."));
        let advice = if *hook == "stop" { "the actor is ending" } else { "start a task with task.spawn" };
        findings.warning(match called_on {
            Some(call) if call != line => {
                format!("{origin}:{call}: '{hook}' cannot wait, but this calls '{function}' on line {line}; {advice}")
            }
            _ => format!("{origin}:{line}: '{function}' cannot wait in '{hook}'; {advice}"),
        });
    }
}
