//! Collects the [`Facts`] of a script from its syntax tree.
//!
//! Lua's compiler limits the nesting of blocks and expressions, and that bounds the recursion here. It does not limit
//! chains that grow to the right, such as `a + b + c` and `a.b(c).d`, so those are read in loops.

use std::collections::{HashMap, HashSet};

use greenroom_engine::{Table, Value};
use greenroom_kernel::{Tolerance, closest_name};
use tree_sitter::Node;

use super::facts::{Access, Facts, Member, text_of};
use super::outline::Outline;
use super::silence::Silence;
use super::{machines, waits};
use crate::project::syntax::{SyntaxTree, parts};

/// What is known of an expression's value.
#[derive(Clone)]
enum Known {
    Nothing,
    Constant(Value),
    /// A constructor's named fields, and its value if that is constant.
    Table(Vec<Member>, Option<Value>),
    /// An index into [`Reader::locals`].
    Local(usize),
    /// A field of that local.
    Field(usize, Member),
    Access(Access),
}

#[derive(Default)]
struct Local<'a> {
    name: &'a str,
    /// The offset of its name in its declaration. For an implicit `self`, that of the method's `(`.
    declared_at: usize,
    /// The module that `require` returned into this local, if any.
    module: Option<String>,
    members: Vec<Member>,
}

struct Reader<'a> {
    tree: &'a SyntaxTree<'a>,
    /// The start offsets of the tokens that follow `or`, `and`, `not` or `if`.
    after_test: HashSet<usize>,
    /// The end offsets of the tokens that precede `or` or `and`.
    before_test: HashSet<usize>,
    /// Every local that has been declared so far.
    locals: Vec<Local<'a>>,
    /// The indexes of the locals in scope, innermost last.
    scope: Vec<usize>,
    /// For each name that is a local's, by its offset, the local's `declared_at`.
    bindings: HashMap<usize, usize>,
    function_depth: usize,
    is_defined: &'a dyn Fn(&str) -> bool,
    facts: Facts,
}

/// `code` must compile. A global that `is_defined` accepts is not compared with the locals in scope.
pub fn read(code: &[u8], is_defined: &dyn Fn(&str) -> bool) -> Facts {
    let tree = SyntaxTree::of(code);
    let mut reader = Reader {
        tree: &tree,
        after_test: HashSet::new(),
        before_test: HashSet::new(),
        locals: Vec::new(),
        scope: Vec::new(),
        bindings: HashMap::new(),
        function_depth: 0,
        is_defined,
        facts: Facts::default(),
    };
    reader.tokens();
    parts(tree.root()).into_iter().for_each(|statement| reader.statement(statement));
    let outline = Outline::of(&tree, reader.bindings);
    Facts {
        machines: machines::read(&outline),
        waits: waits::read(&outline),
        silence: Silence::read(&tree),
        ..reader.facts
    }
}

pub fn starts_with(node: Node<'_>, token: &str) -> bool {
    node.child(0).is_some_and(|first| first.kind() == token)
}

impl<'a> Reader<'a> {
    fn tokens(&mut self) {
        let (mut previous_kind, mut previous_end) = ("", 0);
        for token in self.tree.tokens() {
            match token.kind() {
                "identifier" => self.facts.words.push(self.tree.text(token).into()),
                "string" => self.facts.words.extend(self.tree.string(token).map(String::from)),
                "or" | "and" => self.before_test.extend([previous_end]),
                _ => {}
            }
            if matches!(previous_kind, "or" | "and" | "not" | "if") {
                self.after_test.insert(token.start_byte());
            }
            (previous_kind, previous_end) = (token.kind(), token.end_byte());
        }
    }

    fn member(&self, name: Node<'a>) -> Member {
        Member { name: self.tree.text(name).into(), line: self.tree.line(name) }
    }

    /// The names in a list of variables or parameters.
    fn names(&self, list: Option<Node<'a>>) -> Vec<Node<'a>> {
        parts(list).into_iter().filter(|part| part.kind() == "identifier").collect()
    }

    /// `name` is an identifier, or a method's list of parameters, which declares `self`.
    fn declare(&mut self, name: Node<'a>, value: Known) {
        let (declared_at, name) =
            (name.start_byte(), if name.kind() == "identifier" { self.tree.text(name) } else { "self" });
        self.bindings.insert(declared_at, declared_at);
        let mut local = Local { name, declared_at, ..Local::default() };
        match value {
            Known::Table(members, _) => local.members = members,
            Known::Access(Access { mut path, .. }) if path.len() == 1 && path[0].starts_with('@') => {
                local.module = path.pop()
            }
            _ => {}
        }
        self.scope.push(self.locals.len());
        self.locals.push(local);
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.scope.iter().copied().rfind(|local| self.locals[*local].name == name)
    }

    /// Reads the block of a statement or function, with `names` declared as locals.
    fn block(&mut self, owner: Node<'a>, names: Vec<Node<'a>>) {
        let outer = self.scope.len();
        names.into_iter().for_each(|name| self.declare(name, Known::Nothing));
        let block = owner.child_by_field_name("body").or_else(|| owner.child_by_field_name("consequence"));
        parts(block).into_iter().for_each(|statement| self.statement(statement));
        // The condition after `until` sees the block's locals.
        if owner.kind() == "repeat_statement" {
            self.expressions(owner.child_by_field_name("condition"));
        }
        self.scope.truncate(outer);
    }

    fn statement(&mut self, node: Node<'a>) {
        let field = |name| node.child_by_field_name(name);
        match node.kind() {
            "do_statement" | "repeat_statement" | "else_statement" => self.block(node, Vec::new()),
            "while_statement" | "if_statement" | "elseif_statement" => {
                self.expressions(field("condition"));
                self.block(node, Vec::new());
                for branch in node.children_by_field_name("alternative", &mut node.walk()) {
                    self.statement(branch);
                }
            }
            "for_statement" => {
                let names = match parts(field("clause"))[..] {
                    [names, values] if names.kind() == "variable_list" => {
                        self.expressions(parts(values));
                        self.names(Some(names))
                    }
                    [name, ref bounds @ ..] => {
                        self.expressions(bounds.iter().copied());
                        vec![name]
                    }
                    [] => Vec::new(),
                };
                self.block(node, names);
            }
            "function_declaration" => {
                let Some(name) = field("name") else { return };
                if starts_with(node, "local") {
                    self.declare(name, Known::Nothing);
                } else {
                    let target = self.chain(name);
                    self.assign(target);
                }
                self.function(node, name.kind() == "method_index_expression");
            }
            "variable_declaration" => {
                let mut lists = parts(node);
                if lists.first().is_some_and(|first| first.kind() == "assignment_statement") {
                    lists = parts(lists[0]);
                }
                let mut values = self.expressions(parts(lists.get(1).copied())).into_iter();
                for name in self.names(lists.first().copied()) {
                    self.declare(name, values.next().unwrap_or(Known::Nothing));
                }
            }
            "assignment_statement" => {
                let [targets, values] = parts(node)[..] else { return };
                let targets: Vec<_> = parts(targets).into_iter().map(|target| self.chain(target)).collect();
                self.expressions(parts(values));
                targets.into_iter().for_each(|target| self.assign(target));
            }
            "return_statement" => match self.expressions(parts(parts(node).pop())).into_iter().next() {
                _ if self.function_depth > 0 => {}
                Some(Known::Local(local)) => self.facts.members = self.locals[local].members.clone(),
                Some(Known::Table(members, _)) => self.facts.members = members,
                _ => {}
            },
            "function_call" => drop(self.chain(node)),
            _ => {}
        }
    }

    fn function(&mut self, node: Node<'a>, is_method: bool) {
        let parameters = node.child_by_field_name("parameters");
        let mut names = self.names(parameters);
        names.extend(parameters.filter(|_| is_method));
        self.function_depth += 1;
        self.block(node, names);
        self.function_depth -= 1;
    }

    fn assign(&mut self, target: Known) {
        match target {
            Known::Access(access) => self.facts.writes.push(access),
            Known::Field(local, member) => self.locals[local].members.push(member),
            Known::Local(local) => self.locals[local].module = None,
            _ => {}
        }
    }

    /// Records that the script reads `known`, which is the value of `node`.
    fn record_read(&mut self, known: &Known, node: Node<'a>) {
        if let Known::Access(access) = known {
            let is_tested = access.is_tested || self.before_test.contains(&node.end_byte());
            self.facts.reads.push(Access { is_tested, ..access.clone() });
        }
    }

    fn expressions(&mut self, nodes: impl IntoIterator<Item = Node<'a>>) -> Vec<Known> {
        nodes.into_iter().map(|node| self.expression(node)).collect()
    }

    fn expression(&mut self, node: Node<'a>) -> Known {
        let constant = match node.kind() {
            "binary_expression" | "unary_expression" => {
                let mut pending = vec![node];
                while let Some(node) = pending.pop() {
                    match node.kind() {
                        "binary_expression" | "unary_expression" => pending.extend(parts(node).into_iter().rev()),
                        _ => drop(self.expression(node)),
                    }
                }
                None
            }
            "string" => self.tree.string(node).map(Value::from),
            "number" => {
                let text = self.tree.text(node);
                text.parse().map(Value::Integer).or(text.parse().map(Value::Float)).ok()
            }
            "nil" => Some(Value::Nil),
            word @ ("true" | "false") => Some(Value::Boolean(word == "true")),
            "table_constructor" => return self.table(node),
            "function_definition" => {
                self.function(node, false);
                None
            }
            _ => {
                let known = self.chain(node);
                self.record_read(&known, node);
                return known;
            }
        };
        constant.map_or(Known::Nothing, Known::Constant)
    }

    fn table(&mut self, node: Node<'a>) -> Known {
        let (mut members, mut table, mut is_constant) = (Vec::new(), Table::default(), true);
        for field in parts(node) {
            let (key, value) = match parts(field)[..] {
                [key, value] if starts_with(field, "[") => (Some(self.expression(key).constant()), value),
                [name, value] => {
                    members.push(self.member(name));
                    if self.tree.text(name) == "costs" && value.kind() == "table_constructor" && self.takes_costs(node)
                    {
                        self.note_cost_classes(value);
                    }
                    (Some(Some(self.tree.text(name).into())), value)
                }
                [value] => (None, value),
                _ => continue,
            };
            match (key, self.expression(value).constant()) {
                (Some(Some(key)), Some(value)) => table.fields.push((key, value)),
                (None, Some(value)) => table.list.push(value),
                _ => is_constant = false,
            }
        }
        Known::Table(members, is_constant.then_some(Value::Table(table)))
    }

    /// Whether a table constructor is a behaviour's `body`, or an argument of `world.find_path`.
    fn takes_costs(&self, table: Node<'a>) -> bool {
        let user =
            table.parent().and_then(|parent| if parent.kind() == "field" { Some(parent) } else { parent.parent() });
        let name = user.and_then(|user| user.named_child(0)).map_or("", |name| self.tree.text(name));
        name == "body" || name.ends_with(".body") || name == "world.find_path"
    }

    fn note_cost_classes(&mut self, table: Node<'a>) {
        for field in parts(table) {
            let [key, _] = parts(field)[..] else { continue };
            if !starts_with(field, "[") {
                self.facts.cost_classes.push(self.member(key));
            } else if let Some(name) = (key.kind() == "string").then(|| self.tree.string(key)).flatten() {
                self.facts.cost_classes.push(Member { name: name.into(), line: self.tree.line(key) });
            }
        }
    }

    /// Reads a variable or a parenthesized expression, and the fields, indexes and calls that follow it.
    fn chain(&mut self, mut node: Node<'a>) -> Known {
        let mut links = Vec::new();
        while let "dot_index_expression" | "method_index_expression" | "bracket_index_expression" | "function_call" =
            node.kind()
        {
            let [prefix, suffix] = parts(node)[..] else { return Known::Nothing };
            links.push((node.kind(), prefix, suffix));
            node = prefix;
        }
        let mut known = match node.kind() {
            "identifier" => self.variable(node),
            "parenthesized_expression" => {
                self.expressions(parts(node));
                Known::Nothing
            }
            _ => Known::Nothing,
        };
        for (kind, prefix, suffix) in links.into_iter().rev() {
            known = match kind {
                "bracket_index_expression" => {
                    self.record_read(&known, prefix);
                    self.expression(suffix);
                    Known::Nothing
                }
                "function_call" => {
                    self.record_read(&known, prefix);
                    self.call(known, suffix)
                }
                _ => self.field(known, self.member(suffix), kind == "method_index_expression"),
            };
        }
        known
    }

    fn access(&self, root: String, line: usize) -> Access {
        let names = self.scope.iter().map(|local| self.locals[*local].name);
        let is_unknown = !root.starts_with('@') && !(self.is_defined)(&root);
        let similar_local = is_unknown.then(|| closest_name(&root, names, Tolerance::Normal)).flatten();
        Access {
            similar_local: similar_local.map(str::to_owned),
            is_tested: false,
            is_top_level: self.function_depth == 0,
            is_method: false,
            path: vec![root],
            line,
        }
    }

    fn variable(&mut self, node: Node<'a>) -> Known {
        let name = self.tree.text(node);
        let global = match self.find(name) {
            Some(local) => {
                self.bindings.insert(node.start_byte(), self.locals[local].declared_at);
                return Known::Local(local);
            }
            None if name == "_ENV" => "_G",
            None if self.find("_ENV").is_some() => return Known::Nothing,
            None => name,
        };
        let is_tested = self.after_test.contains(&node.start_byte());
        Known::Access(Access { is_tested, ..self.access(global.into(), self.tree.line(node)) })
    }

    fn field(&self, owner: Known, member: Member, is_method: bool) -> Known {
        let mut access = match owner {
            Known::Access(access) => access,
            Known::Local(local) => match self.locals[local].module.clone() {
                Some(module) => self.access(module, member.line),
                None => return Known::Field(local, member),
            },
            _ => return Known::Nothing,
        };
        access.path.push(member.name);
        Known::Access(Access { is_method, ..access })
    }

    fn call(&mut self, function: Known, arguments: Node<'a>) -> Known {
        let arguments = self.expressions(parts(arguments));
        let Known::Access(access) = function else { return Known::Nothing };
        let constants: Vec<_> = arguments.iter().cloned().map(Known::constant).collect();
        let result = match (access.dotted().as_str(), text_of(constants.first()), arguments.into_iter().next()) {
            ("require", Some(name), _) => Known::Access(self.access(format!("@{name}"), access.line)),
            ("setmetatable", _, Some(Known::Table(members, _))) => Known::Table(members, None),
            ("setmetatable", _, Some(local @ Known::Local(_))) => local,
            ("rawset", _, Some(Known::Access(mut table))) => {
                table.path.extend(text_of(constants.get(1)).map(str::to_owned));
                self.facts.writes.push(table);
                Known::Nothing
            }
            _ => Known::Nothing,
        };
        self.facts.calls.push((access, constants));
        result
    }
}

impl Known {
    fn constant(self) -> Option<Value> {
        match self {
            Self::Constant(value) | Self::Table(_, Some(value)) => Some(value),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::check::first_in_lua;

    /// The globals that valid Lua reads, each with its line.
    fn reads(code: &[u8]) -> Vec<(String, usize)> {
        assert_eq!(first_in_lua(code).map(|error| error.cause), None);
        read(code, &|_| true).reads.iter().map(|access| (access.dotted(), access.line)).collect()
    }

    #[test]
    fn code_after_unusual_syntax_is_read() {
        for code in [
            &b";;while true do break; ; ::a:: end"[..],
            b"local global = { global = 1 } global.global = global",
            b"local a, b = '--[[', \"\\t --[=[\" --[[ it's x() ]] local c = ']]'",
            b"local a = '--[[' .. '' .. ']]'",
            b"local a = '\xe9\0' .. [[\0\xff]] --[[\0]] \x0b\x0c",
            b"local a <const>, b <close> = 0x.8p-1 // 3. ~ ~1e+2, nil",
        ] {
            assert_eq!(reads(&[code, b" last()"].concat()), [("last".into(), 1)], "{}", code.escape_ascii());
        }
    }

    #[test]
    fn lines_are_counted_as_lua_counts_them() {
        let code = b"#!lua\r-- comment\rlocal a = 'b\\\r\nc'\n\rlast()";
        assert_eq!(reads(code), [("last".into(), 5)]);
    }

    #[test]
    fn longest_chains_and_deepest_nesting_do_not_overflow_the_stack() {
        let chains = [" + 1", ".b", "[1]", "()", ":b()"].map(|link| format!("a{}", link.repeat(30_000)));
        let nests = [("(", ")"), ("{", "}"), ("a(", ")"), ("a .. ", "")]
            .map(|(open, close)| format!("{}1{}", open.repeat(150), close.repeat(150)));
        for expression in chains.iter().chain(&nests) {
            assert_eq!(reads(format!("local a; a = {expression} last()").as_bytes()), [("last".into(), 1)]);
        }
    }
}
