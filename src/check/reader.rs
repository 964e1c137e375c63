//! Reads the [`Facts`] of a script that compiles. Lua's compiler has bounded its nesting, and so this recursion.

use greenroom_engine::{Table, Value};
use greenroom_kernel::{Tolerance, closest_name};

use super::facts::{Access, Facts, Member, text_of};
use super::tokens::{Token, tokens};

const BLOCK_ENDS: [&str; 4] = ["else", "elseif", "end", "until"];
const UNARY: [&str; 4] = ["not", "-", "#", "~"];
const BINARY: [&str; 21] = [
    "and", "or", "+", "-", "*", "/", "//", "%", "^", "..", "&", "|", "~", "<<", ">>", "<", ">", "<=", ">=", "==", "~=",
];

/// What is known of an expression.
#[derive(Clone)]
enum Known {
    Nothing,
    Constant(Value),
    /// A constructor's named fields, and its value if that is constant.
    Table(Vec<Member>, Option<Value>),
    /// By its place among all locals.
    Local(usize),
    Field(usize, Member),
    Access(Access),
}

#[derive(Default)]
struct Local {
    name: String,
    /// The module that it was given.
    module: Option<String>,
    members: Vec<Member>,
}

struct Reader<'a> {
    tokens: Vec<(Token, usize)>,
    at: usize,
    locals: Vec<Local>,
    scope: Vec<usize>,
    functions: usize,
    is_defined: &'a dyn Fn(&str) -> bool,
    facts: Facts,
}

/// `is_defined` tells the globals for which no similar local need be looked for.
pub fn read(code: &[u8], is_defined: &dyn Fn(&str) -> bool) -> Facts {
    let (tokens, facts) = (tokens(code), Facts::default());
    let mut reader = Reader { tokens, at: 0, locals: Vec::new(), scope: Vec::new(), functions: 0, is_defined, facts };
    reader.statements();
    let word = |(token, _)| if let Token::Word(word) | Token::String(Some(word)) = token { Some(word) } else { None };
    Facts { words: reader.tokens.into_iter().filter_map(word).collect(), ..reader.facts }
}

impl Reader<'_> {
    /// The text of a word or a symbol, or else nothing.
    fn text_at(&self, at: usize) -> &str {
        match self.tokens.get(at) {
            Some((Token::Word(word), _)) => word,
            Some((Token::Symbol(symbol), _)) => symbol,
            _ => "",
        }
    }

    fn accept(&mut self, texts: &[&str]) -> bool {
        let is_there = texts.contains(&self.text_at(self.at));
        self.at += usize::from(is_there);
        is_there
    }

    fn name(&mut self) -> Member {
        let (name, line) = (self.text_at(self.at).into(), self.tokens.get(self.at).map_or(0, |(_, line)| *line));
        self.at += 1;
        Member { name, line }
    }

    fn declare(&mut self, name: String, value: Known) {
        let mut local = Local { name, ..Local::default() };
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

    fn statements(&mut self) {
        while self.at < self.tokens.len() && !BLOCK_ENDS.contains(&self.text_at(self.at)) {
            self.statement();
        }
    }

    /// With these locals in scope. It takes the word that ends it, and gives that.
    fn block(&mut self, names: Vec<String>) -> String {
        let outer = self.scope.len();
        names.into_iter().for_each(|name| self.declare(name, Known::Nothing));
        self.statements();
        let end = self.name().name;
        if end == "until" {
            self.expression();
        }
        self.scope.truncate(outer);
        end
    }

    fn names(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        loop {
            names.push(self.name().name);
            // An attribute, such as <close>.
            self.at += if self.accept(&["<"]) { 2 } else { 0 };
            if !self.accept(&[","]) {
                return names;
            }
        }
    }

    fn statement(&mut self) {
        match self.name().name.as_str() {
            ";" | "break" => {}
            "goto" => self.at += 1,
            "::" => self.at += 2,
            "do" | "repeat" => drop(self.block(Vec::new())),
            "while" => drop(self.clause(Vec::new())),
            "for" => {
                let names = self.names();
                self.at += 1;
                self.clause(names);
            }
            "if" => {
                let end = std::iter::repeat_with(|| self.clause(Vec::new())).find(|end| end != "elseif");
                if end.is_some_and(|end| end == "else") {
                    self.block(Vec::new());
                }
            }
            "function" => {
                let (mut target, mut is_method) = (self.variable(), false);
                while self.accept(&[".", ":"]) {
                    is_method = self.text_at(self.at - 1) == ":";
                    target = self.field(target);
                }
                self.assign(target);
                self.function(is_method);
            }
            "local" if self.accept(&["function"]) => {
                let name = self.name().name;
                self.declare(name, Known::Nothing);
                self.function(false);
            }
            "local" => {
                let names = self.names();
                let mut values = if self.accept(&["="]) { self.expressions() } else { Vec::new() }.into_iter();
                names.into_iter().for_each(|name| self.declare(name, values.next().unwrap_or(Known::Nothing)));
            }
            "return" if self.at == self.tokens.len() || self.text_at(self.at) == ";" => {}
            "return" if BLOCK_ENDS.contains(&self.text_at(self.at)) => {}
            "return" => match self.expressions().swap_remove(0) {
                Known::Local(local) if self.functions == 0 => self.facts.members = self.locals[local].members.clone(),
                Known::Table(members, _) if self.functions == 0 => self.facts.members = members,
                _ => {}
            },
            _ => {
                self.at -= 1;
                let mut targets = vec![self.suffixed()];
                while self.accept(&[","]) {
                    targets.push(self.suffixed());
                }
                if self.accept(&["="]) {
                    self.expressions();
                    targets.into_iter().for_each(|target| self.assign(target));
                }
            }
        }
    }

    /// Expressions, `do` or `then`, and a block.
    fn clause(&mut self, names: Vec<String>) -> String {
        self.expressions();
        self.at += 1;
        self.block(names)
    }

    fn function(&mut self, is_method: bool) {
        self.at += 1;
        let mut names = if self.text_at(self.at) == ")" { Vec::new() } else { self.names() };
        names.extend(is_method.then(|| "self".into()));
        self.at += 1;
        self.functions += 1;
        self.block(names);
        self.functions -= 1;
    }

    fn assign(&mut self, target: Known) {
        match target {
            Known::Access(access) => self.facts.writes.push(access),
            Known::Field(local, member) => self.locals[local].members.push(member),
            Known::Local(local) => self.locals[local].module = None,
            _ => {}
        }
    }

    fn use_up(&mut self, known: &Known) {
        if let Known::Access(access) = known {
            let is_tested = access.is_tested || ["or", "and"].contains(&self.text_at(self.at));
            self.facts.reads.push(Access { is_tested, ..access.clone() });
        }
    }

    fn expressions(&mut self) -> Vec<Known> {
        let mut values = vec![self.expression()];
        while self.accept(&[","]) {
            values.push(self.expression());
        }
        values
    }

    /// Precedence does not matter, since nothing is known of an operator's result.
    fn expression(&mut self) -> Known {
        let mut has_operator = false;
        loop {
            while self.accept(&UNARY) {
                has_operator = true;
            }
            let operand = self.operand();
            self.use_up(&operand);
            if !self.accept(&BINARY) {
                return if has_operator { Known::Nothing } else { operand };
            }
            has_operator = true;
        }
    }

    fn operand(&mut self) -> Known {
        let Some((token, _)) = self.tokens.get(self.at).cloned() else { return Known::Nothing };
        self.at += 1;
        let constant = match (token, self.text_at(self.at - 1)) {
            (Token::String(text), _) => text.map(|text| text.as_str().into()),
            (Token::Number(text), _) => text.parse().map(Value::Integer).or(text.parse().map(Value::Float)).ok(),
            (_, "nil") => Some(Value::Nil),
            (_, word @ ("true" | "false")) => Some(Value::Boolean(word == "true")),
            (_, "...") => None,
            (_, "{") => return self.table(),
            (_, "function") => {
                self.function(false);
                None
            }
            _ => {
                self.at -= 1;
                return self.suffixed();
            }
        };
        constant.map_or(Known::Nothing, Known::Constant)
    }

    fn table(&mut self) -> Known {
        let (mut members, mut table, mut is_constant) = (Vec::new(), Table::default(), true);
        while self.at < self.tokens.len() && !self.accept(&["}"]) {
            let key = if self.accept(&["["]) {
                let key = self.expression().constant();
                self.at += 2;
                Some(key)
            } else if self.text_at(self.at + 1) == "=" {
                members.push(self.name());
                self.at += 1;
                members.last().map(|member| Some(member.name.as_str().into()))
            } else {
                None
            };
            match (key, self.expression().constant()) {
                (Some(Some(key)), Some(value)) => table.fields.push((key, value)),
                (None, Some(value)) => table.list.push(value),
                _ => is_constant = false,
            }
            self.accept(&[",", ";"]);
        }
        Known::Table(members, is_constant.then_some(Value::Table(table)))
    }

    fn access(&self, root: String, line: usize) -> Access {
        let names = self.scope.iter().map(|local| self.locals[*local].name.as_str());
        let is_unknown = !root.starts_with('@') && !(self.is_defined)(&root);
        Access {
            similar_local: is_unknown
                .then(|| closest_name(&root, names, Tolerance::Normal))
                .flatten()
                .map(str::to_owned),
            is_tested: self.at >= 2 && ["or", "and", "not", "if"].contains(&self.text_at(self.at - 2)),
            is_top_level: self.functions == 0,
            is_method: false,
            path: vec![root],
            line,
        }
    }

    fn variable(&mut self) -> Known {
        let Member { name, line } = self.name();
        match self.find(&name) {
            Some(local) => Known::Local(local),
            None if name == "_ENV" => Known::Access(self.access("_G".into(), line)),
            None if self.find("_ENV").is_some() => Known::Nothing,
            None => Known::Access(self.access(name, line)),
        }
    }

    /// Takes a field's name, after its dot or colon.
    fn field(&mut self, owner: Known) -> Known {
        let (is_method, member) = (self.text_at(self.at - 1) == ":", self.name());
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

    fn suffixed(&mut self) -> Known {
        let mut known = match self.accept(&["("]) {
            true => {
                self.expression();
                self.at += 1;
                Known::Nothing
            }
            false => self.variable(),
        };
        loop {
            let is_string = matches!(self.tokens.get(self.at), Some((Token::String(_), _)));
            known = if self.accept(&[".", ":"]) {
                self.field(known)
            } else if self.accept(&["["]) {
                self.use_up(&known);
                self.expression();
                self.at += 1;
                Known::Nothing
            } else if is_string || ["{", "("].contains(&self.text_at(self.at)) {
                self.use_up(&known);
                self.call(known)
            } else {
                return known;
            };
        }
    }

    fn call(&mut self, function: Known) -> Known {
        let arguments = match self.accept(&["("]) {
            true if self.accept(&[")"]) => Vec::new(),
            true => (self.expressions(), self.at += 1).0,
            false => vec![self.operand()],
        };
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
