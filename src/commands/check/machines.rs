//! The lint for a state that a machine of `greenroom.fsm` does not have.

use std::collections::{BTreeSet, HashMap, HashSet};

use greenroom_kernel::did_you_mean;
use tree_sitter::Node;

use super::findings::Findings;
use super::outline::{Call, Outline};
use super::{ParsedScript, ParsedScripts};
use crate::project::folder::Role;
use crate::project::syntax::{is_function, own_nodes, parts};

/// How many expressions are searched for the strings that one expression can give.
const EXPRESSIONS_MAX: usize = 1000;
const STATES_SHOWN_MAX: usize = 20;

#[derive(Default)]
pub struct MachineFacts {
    machines: Vec<Machine>,
    uses: Vec<StateUse>,
    /// Whether the file gives a table a `go` of its own.
    defines_go: bool,
}

struct Machine {
    name: Option<String>,
    /// `None` if they are computed.
    states: Option<BTreeSet<String>>,
}

/// A string that is used as a state's name.
struct StateUse {
    state: String,
    line: usize,
    /// The indexes of the machines that it may be meant for. Empty if the file does not show which.
    machines: Vec<usize>,
}

struct MachineReader<'o, 'a> {
    outline: &'o Outline<'a>,
    /// The index of each machine, by the node of its `fsm.define` call.
    definitions: HashMap<usize, usize>,
    /// The machines that each parameter of a state's function can be, by the parameter's offset.
    machine_parameters: HashMap<usize, Vec<usize>>,
    /// What the file's calls pass for each parameter, by its offset.
    arguments: HashMap<usize, Vec<Node<'a>>>,
    facts: MachineFacts,
}

pub fn read(outline: &Outline<'_>) -> MachineFacts {
    let (definitions, machine_parameters, arguments) = Default::default();
    let facts = MachineFacts { defines_go: outline.has_field("go"), ..MachineFacts::default() };
    let mut reader = MachineReader { outline, definitions, machine_parameters, arguments, facts };
    for call in &outline.calls {
        let function = Some(outline.value(call.callee)).filter(|function| is_function(*function));
        for (parameter, argument) in
            function.iter().flat_map(|function| outline.parameters(*function)).zip(&call.arguments)
        {
            reader.arguments.entry(parameter.start_byte()).or_default().push(*argument);
        }
    }
    for call in &outline.calls {
        if outline.identity(call.callee).as_deref() == Some("@greenroom.fsm.define") {
            reader.read_definition(call);
        }
    }
    outline.calls.iter().for_each(|call| reader.read_method(call));
    reader.facts
}

/// The first expression of each of the function's `return` statements.
fn results(function: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let statements = own_nodes(function).filter(|node| node.kind() == "return_statement");
    statements.filter_map(|statement| parts(parts(statement).pop()).into_iter().next())
}

impl<'a> MachineReader<'_, 'a> {
    fn read_definition(&mut self, call: &Call<'a>) {
        let (outline, machine) = (self.outline, self.facts.machines.len());
        let name = call.arguments.first().and_then(|name| outline.tree.string(outline.value(*name)));
        let description = call.arguments.get(1).and_then(|description| outline.identity(*description));
        let table = description.and_then(|description| outline.table_at(&format!("{description}.states")));
        let states: Vec<_> = table.iter().flat_map(|table| outline.fields(table)).collect();
        let names = states.iter().map(|(name, _)| (*name).to_owned()).collect();
        let is_known = table.as_ref().is_some_and(|table| outline.is_closed(table));
        self.facts.machines.push(Machine { name: name.map(String::from), states: is_known.then_some(names) });
        self.definitions.insert(call.node.id(), machine);

        for state in states.iter().flat_map(|(_, values)| *values).filter_map(|state| outline.identity(*state)) {
            for (field, values) in outline.fields(&state) {
                for function in values.iter().map(|value| outline.value(*value)).filter(|value| is_function(*value)) {
                    if let Some(parameter) = outline.parameters(function).get(1) {
                        self.machine_parameters.entry(parameter.start_byte()).or_default().push(machine);
                    }
                    if field == "run" {
                        results(function).for_each(|result| self.note_uses(result, &[machine]));
                    }
                }
            }
        }
    }

    fn read_method(&mut self, call: &Call<'a>) {
        match (call.method().map(|name| self.outline.tree.text(name)), &call.arguments[..]) {
            (Some("go"), &[machine, state, ..]) => self.note_uses(state, &self.machines_of(machine)),
            (Some("start"), &[definition, _, state, ..]) => {
                self.definition_of(definition).into_iter().for_each(|machine| self.note_uses(state, &[machine]));
            }
            _ => {}
        }
    }

    fn definition_of(&self, node: Node<'a>) -> Option<usize> {
        self.definitions.get(&self.outline.value(node).id()).copied()
    }

    /// The machines that an expression can be, or none if that is not known.
    fn machines_of(&self, node: Node<'a>) -> Vec<usize> {
        let (outline, value) = (self.outline, self.outline.value(node));
        if let Some(machines) = outline.declaration(value).and_then(|at| self.machine_parameters.get(&at)) {
            return machines.clone();
        }
        let started = |value: &Node<'a>| {
            let call =
                Call::of(*value).filter(|call| call.method().is_some_and(|name| outline.tree.text(name) == "start"));
            self.definition_of(*call?.arguments.first()?)
        };
        let values = outline.place(value).map_or_else(|| vec![value], |place| outline.values_at(&place).to_vec());
        values.iter().map(started).collect::<Option<_>>().unwrap_or_default()
    }

    /// Notes each string that the expression can give: through `and` and `or`, through locals and the file's constants,
    /// from the functions that it calls, and from the callers of the function that it is in.
    fn note_uses(&mut self, expression: Node<'a>, machines: &[usize]) {
        let outline = self.outline;
        let (mut pending, mut seen) = (vec![(expression, false)], HashSet::new());
        while let Some((node, is_in_callee)) = pending.pop().filter(|_| seen.len() < EXPRESSIONS_MAX) {
            // A field that is set once here may be set again by other code, unless it is in a table of constants.
            let is_constant =
                |table: &Node<'a>| outline.identity(*table).is_some_and(|table| outline.is_closed(&table));
            let is_field = node.kind().ends_with("index_expression");
            let node =
                if !is_field || parts(node).first().is_some_and(is_constant) { outline.value(node) } else { node };
            if !seen.insert(node.id()) {
                continue;
            }
            if let Some(state) = outline.tree.string(node) {
                let line = outline.tree.line(node);
                self.facts.uses.push(StateUse { state: state.into(), line, machines: machines.into() });
            } else if let ("binary_expression", &[left, right]) = (node.kind(), &parts(node)[..]) {
                let has = |operator| node.children(&mut node.walk()).any(|child| child.kind() == operator);
                pending.extend(has("or").then_some((left, is_in_callee)));
                pending.extend((has("or") || has("and")).then_some((right, is_in_callee)));
            } else if let Some(function) = Call::of(node).map(|call| outline.value(call.callee)) {
                pending.extend(
                    is_function(function).then(|| results(function)).into_iter().flatten().map(|result| (result, true)),
                );
            } else if !is_in_callee && outline.place(node).is_some_and(|place| outline.values_at(&place).is_empty()) {
                let arguments = outline.declaration(node).and_then(|at| self.arguments.get(&at));
                pending.extend(arguments.into_iter().flatten().map(|argument| (*argument, false)));
            }
        }
    }
}

pub fn check(sources: &ParsedScripts, findings: &mut Findings) {
    let scripts = || sources.0.iter().filter(|source| !matches!(source.role, Role::Test(_)));
    // Any `x:go(...)` is taken to be on a machine, unless something else in the world could have that method.
    let has_other_go = scripts().any(|source| source.facts.machines.defines_go || !source.compiles);
    let all: Vec<_> = scripts().flat_map(|source| &source.facts.machines.machines).filter(|_| !has_other_go).collect();
    for ParsedScript { origin, facts, .. } in scripts() {
        for StateUse { state, line, machines } in &facts.machines.uses {
            let own: Vec<_> = machines.iter().map(|index| &facts.machines.machines[*index]).collect();
            if let Some(problem) = problem_with(state, if own.is_empty() { &all } else { &own }) {
                findings.warning(format_args!("{origin}:{line}: {problem}"));
            }
        }
    }
}

/// What to say if it is certain that none of the machines has the state.
fn problem_with(state: &str, machines: &[&Machine]) -> Option<String> {
    if machines.iter().any(|machine| machine.states.as_ref().is_none_or(|states| states.contains(state))) {
        return None;
    }
    let subject = match machines {
        [] => return None,
        [Machine { name: Some(name), .. }] => format!("machine '{name}' has no"),
        _ => "no machine has a".into(),
    };
    let states: BTreeSet<_> =
        machines.iter().flat_map(|machine| &machine.states).flatten().map(String::as_str).collect();
    let mut advice = did_you_mean(state, states.iter().copied());
    if advice.is_empty() && states.len() <= STATES_SHOWN_MAX {
        advice = format!("; the states are {}", Vec::from_iter(states).join(", "));
    }
    Some(format!("{subject} state '{state}'{advice}"))
}
