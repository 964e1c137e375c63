//! Follows a script's names to their values, as far as the one file shows them.
//!
//! A **place** is a variable or a field, as text: `task.wait` for a global's field, `#12.run` for a field of the local
//! that is declared at offset 12, `{40.initial` for a field of the table that is built at offset 40, and
//! `@greenroom.fsm` for a module. A place has a known value only if the file assigns to it exactly once.

use std::collections::{BTreeMap, HashMap, HashSet};

use tree_sitter::Node;

use super::reader::starts_with;
use crate::project::syntax::{SyntaxTree, nodes, parts};

/// How many fields and aliases are followed for one name. It bounds the recursion.
const STEPS_MAX: usize = 24;
/// The place of what the file returns.
pub const RETURNED: &str = "<returned>";

pub struct Outline<'a> {
    pub tree: &'a SyntaxTree<'a>,
    /// For each name that is a local's, by its offset, the offset of the local's declaration.
    bindings: HashMap<usize, usize>,
    /// Everything that is assigned to each place, apart from `nil`.
    values: BTreeMap<String, Vec<Node<'a>>>,
    /// The table that each `self` parameter stands for.
    owners: HashMap<usize, String>,
    /// The tables that may have more fields than `values` shows.
    open: HashSet<String>,
    pub calls: Vec<Call<'a>>,
}

pub struct Call<'a> {
    pub node: Node<'a>,
    pub callee: Node<'a>,
    /// With a method's receiver first.
    pub arguments: Vec<Node<'a>>,
}

impl<'a> Call<'a> {
    pub fn of(node: Node<'a>) -> Option<Self> {
        let [callee, arguments] = parts(Some(node).filter(|node| node.kind() == "function_call"))[..] else {
            return None;
        };
        let receiver = parts(callee).into_iter().next().filter(|_| callee.kind() == "method_index_expression");
        Some(Self { node, callee, arguments: receiver.into_iter().chain(parts(arguments)).collect() })
    }

    /// The name after the colon.
    pub fn method(&self) -> Option<Node<'a>> {
        parts(self.callee).pop().filter(|_| self.callee.kind() == "method_index_expression")
    }
}

impl<'a> Outline<'a> {
    pub fn of(tree: &'a SyntaxTree<'a>, bindings: HashMap<usize, usize>) -> Self {
        let (values, owners, open, calls) = Default::default();
        let mut outline = Self { tree, bindings, values, owners, open, calls };
        // First, so that a `self` in a function that is no method can stand for the returned table.
        let last = parts(tree.root()).pop().filter(|last| last.kind() == "return_statement");
        outline.assign(Some(RETURNED.into()), parts(parts(last).pop()).into_iter().next());
        // A table's fields have the same places wherever the table goes, and other places may lead through them.
        nodes(tree.root(), |_| true).filter(|node| node.kind() == "table_constructor").for_each(|table| {
            outline.read_table(table);
        });
        nodes(tree.root(), |_| true).for_each(|node| outline.read(node));
        outline
    }

    fn assign(&mut self, place: Option<String>, value: Option<Node<'a>>) {
        if let Some((place, value)) = place.zip(value).filter(|(_, value)| value.kind() != "nil") {
            self.values.entry(place).or_default().push(value);
        }
    }

    fn read_table(&mut self, node: Node<'a>) {
        let table = format!("{{{}", node.start_byte());
        for field in parts(node) {
            let [key, value] = parts(field)[..] else { continue };
            match if starts_with(field, "[") { self.tree.string(key) } else { Some(self.tree.text(key)) } {
                Some(key) => self.assign(Some(format!("{table}.{key}")), Some(value)),
                None => drop(self.open.insert(table.clone())),
            }
        }
    }

    fn read(&mut self, node: Node<'a>) {
        match node.kind() {
            "assignment_statement" => {
                let [targets, values] = parts(node)[..] else { return };
                let targets = parts(targets).into_iter().filter(|target| target.kind() != "attribute");
                for (target, value) in targets.zip(parts(values)) {
                    let place = self.place(target);
                    if place.is_none() && target.kind() == "bracket_index_expression" {
                        self.open.extend(parts(target).first().and_then(|table| self.identity(*table)));
                    }
                    self.assign(place, Some(value));
                }
            }
            "function_declaration" => {
                let Some(name) = node.child_by_field_name("name") else { return };
                self.assign(self.place(name), Some(node));
                let owner = parts(name).first().and_then(|owner| self.identity(*owner));
                let first = self.parameters(node).first().copied().filter(|first| self.is_self(*first));
                self.owners.extend(first.map(|first| first.start_byte()).zip(owner));
            }
            "function_call" => {
                let Some(call) = Call::of(node) else { return };
                // A function may add to a table that it is given.
                let given = call.arguments.iter().filter(|argument| argument.kind() != "table_constructor");
                self.open.extend(given.filter_map(|argument| self.identity(*argument)).collect::<Vec<_>>());
                self.calls.push(call);
            }
            _ => {}
        }
    }

    fn is_self(&self, parameter: Node<'a>) -> bool {
        parameter.kind() == "parameters" || self.tree.text(parameter) == "self"
    }

    /// A function's parameters. A method's `self` comes first, as the node of the whole list.
    pub fn parameters(&self, function: Node<'a>) -> Vec<Node<'a>> {
        let list = function.child_by_field_name("parameters");
        let is_method =
            function.child_by_field_name("name").is_some_and(|name| name.kind() == "method_index_expression");
        list.filter(|_| is_method).into_iter().chain(parts(list)).collect()
    }

    /// The offset at which the local of this name is declared. `None` for a global, and for what is no name.
    pub fn declaration(&self, name: Node<'a>) -> Option<usize> {
        self.bindings.get(&name.start_byte()).copied().filter(|_| name.kind() == "identifier")
    }

    /// The variable or field that an expression names.
    pub fn place(&self, node: Node<'a>) -> Option<String> {
        self.place_within(node, &mut { STEPS_MAX })
    }

    /// The place that all names for the expression's value lead to.
    pub fn identity(&self, node: Node<'a>) -> Option<String> {
        self.follow(node, &mut { STEPS_MAX }).0
    }

    /// The expression that gives this expression's value: a function, a table, a string or a call, if it is known.
    pub fn value(&self, node: Node<'a>) -> Node<'a> {
        self.follow(node, &mut { STEPS_MAX }).1
    }

    pub fn values_at(&self, place: &str) -> &[Node<'a>] {
        self.values.get(place).map_or(&[], Vec::as_slice)
    }

    /// The identity of the table at a place.
    pub fn table_at(&self, place: &str) -> Option<String> {
        if let [value] = self.values_at(place) { self.identity(*value) } else { None }
    }

    /// The names of a table's fields, each with everything that is assigned to it.
    pub fn fields(&self, table: &str) -> impl Iterator<Item = (&str, &[Node<'a>])> {
        let start = format!("{table}.");
        let fields = self.values.range(start.clone()..);
        fields.map_while(move |(place, values)| Some((place.strip_prefix(start.as_str())?, values.as_slice())))
    }

    /// Whether the table is built in this file, and [`Self::fields`] gives all of its fields.
    pub fn is_closed(&self, table: &str) -> bool {
        table.starts_with('{') && !table.contains('.') && !self.open.contains(table)
    }

    /// Whether the file assigns to a field of this name, in any table.
    pub fn has_field(&self, name: &str) -> bool {
        self.values.keys().any(|place| place.rsplit_once('.').is_some_and(|(_, field)| field == name))
    }

    fn place_within(&self, node: Node<'a>, steps: &mut usize) -> Option<String> {
        *steps = steps.checked_sub(1)?;
        let (table, key) = match (node.kind(), &parts(node)[..]) {
            ("identifier", _) => {
                return Some(self.declaration(node).map_or_else(|| self.tree.text(node).into(), |at| format!("#{at}")));
            }
            ("dot_index_expression" | "method_index_expression", &[table, key]) => (table, self.tree.text(key)),
            ("bracket_index_expression", &[table, key]) => (table, self.tree.string(key)?),
            _ => return None,
        };
        Some(format!("{}.{key}", self.follow(table, steps).0?))
    }

    /// Follows aliases. Returns the last place or table on the way, and the last expression.
    fn follow(&self, mut node: Node<'a>, steps: &mut usize) -> (Option<String>, Node<'a>) {
        let mut identity = None;
        while let Some(left) = steps.checked_sub(1) {
            *steps = left;
            if let Some(call) = Call::of(node) {
                let function = Some(call.callee).filter(|callee| callee.kind() == "identifier");
                match (function.map(|name| self.tree.text(name)), call.arguments.first()) {
                    (Some("setmetatable"), Some(table)) => node = *table,
                    (Some("require"), Some(name)) => {
                        return (self.tree.string(*name).map(|name| format!("@{name}")), node);
                    }
                    _ => break,
                }
            } else if node.kind() == "table_constructor" {
                return (Some(format!("{{{}", node.start_byte())), node);
            } else if let ("parenthesized_expression", &[inner]) = (node.kind(), &parts(node)[..]) {
                node = inner;
            } else if let Some(owner) = self.declaration(node).and_then(|at| self.owners.get(&at)) {
                return (Some(owner.clone()), node);
            } else {
                let Some(place) = self.place_within(node, steps) else { break };
                let is_self = node.kind() == "identifier" && self.tree.text(node) == "self";
                let values =
                    self.values_at(if is_self && !self.values.contains_key(&place) { RETURNED } else { &place });
                identity = Some(place);
                let [value] = values else { break };
                node = *value;
            }
        }
        (identity, node)
    }
}
