//! A stop, and its frames and variables as an editor asks for them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use greenroom_script::{Anchor, Capture, Keys, Outcome, Position, Replica, Scope, Shown};
use serde_json::{Value as Json, json};

use super::{Arguments, Files};

/// One response has at most this many entries of a table.
const ENTRIES_MAX: usize = 1000;
/// An editor is told to ask for a longer list in parts.
const UNPAGED_ITEMS_MAX: usize = 100;
/// The copies of the actor that one stop keeps, for the tables that expressions have given.
const REPLICA_BYTES_MAX: usize = 256 << 20;

#[derive(Clone)]
pub enum Reason {
    Entry,
    Step,
    Pause,
    /// The user has gone to a tick.
    Goto,
    /// The ids of the breakpoints.
    Breakpoint(Vec<u64>),
    Error {
        message: String,
        is_caught: bool,
    },
    /// A replay can go no further, for this reason.
    End(String),
}

#[derive(Clone)]
pub enum Place {
    In(Arc<Capture>),
    /// No script is running, and this tick is next.
    Before(u64),
}

#[derive(Clone)]
pub struct Stop {
    pub reason: Reason,
    pub place: Place,
}

impl Stop {
    pub fn capture(&self) -> Option<&Arc<Capture>> {
        if let Place::In(capture) = &self.place { Some(capture) } else { None }
    }

    pub fn position(&self) -> Position {
        match &self.place {
            Place::In(capture) => capture.site.position,
            Place::Before(tick) => Position::before(*tick),
        }
    }

    pub fn bytes(&self) -> usize {
        self.capture().map_or(0, |capture| capture.bytes())
    }

    pub fn thread_name(&self) -> String {
        match &self.place {
            Place::In(capture) => format!("{}, task {}, tick {}", capture.actor(), capture.task, self.position().tick),
            Place::Before(tick) => format!("the world, before tick {tick}"),
        }
    }

    /// The body of the `stopped` event, but for its thread.
    pub fn event(&self) -> Json {
        let mut body = match &self.reason {
            Reason::Entry => json!({ "reason": "entry" }),
            Reason::Step => json!({ "reason": "step" }),
            Reason::Pause => json!({ "reason": "pause" }),
            Reason::Goto => json!({ "reason": "goto" }),
            Reason::Breakpoint(ids) => json!({ "reason": "breakpoint", "hitBreakpointIds": ids }),
            Reason::Error { message, .. } => json!({ "reason": "exception", "text": message }),
            Reason::End(text) => json!({ "reason": "pause", "description": text, "text": text }),
        };
        (body["allThreadsStopped"], body["tick"]) = (true.into(), self.position().tick.into());
        body
    }
}

type SharedReplica = Rc<RefCell<Replica>>;

/// What a `frameId` or a `variablesReference` stands for. Each has the level of its frame.
#[derive(Clone)]
enum Node {
    Locals(usize),
    Upvalues(usize),
    Table {
        level: usize,
        /// Lua code that gives the table, if there is any.
        path: Option<String>,
        /// `None` until the path is evaluated, and again after the actor has changed.
        found: Option<(SharedReplica, Anchor)>,
    },
}

/// The references that an editor has been given at the present stop.
#[derive(Default)]
pub struct Inspector {
    /// The reference of the first node, less 1. References are not reused, so a stale one is refused.
    base: u64,
    nodes: Vec<Node>,
    /// The copy in which the frames' variables are read.
    replica: Option<SharedReplica>,
    replica_bytes: usize,
}

fn is_path(code: &str) -> bool {
    code.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.[]\"'".contains(letter))
}

fn joined(path: &str, name: &str) -> String {
    if name.starts_with('[') { format!("{path}{name}") } else { format!("{path}.{name}") }
}

impl Inspector {
    /// For a new stop.
    pub fn clear(&mut self) {
        // The protocol's references must stay below 2^31.
        *self = Self { base: (self.base + self.nodes.len() as u64) % (1 << 30), ..Self::default() };
    }

    /// Drops the copies of the actor. Tables are looked up again by their paths.
    pub fn forget_values(&mut self) {
        (self.replica, self.replica_bytes) = (None, 0);
        for node in &mut self.nodes {
            if let Node::Table { found, .. } = node {
                *found = None;
            }
        }
    }

    fn add(&mut self, node: Node) -> u64 {
        self.nodes.push(node);
        self.base + self.nodes.len() as u64
    }

    fn index(&self, reference: u64) -> Result<usize, String> {
        let index = reference.checked_sub(self.base + 1).filter(|index| *index < self.nodes.len() as u64);
        index.map(|index| index as usize).ok_or_else(|| "that frame or variable is not of the present stop".into())
    }

    /// The level of the frame that the arguments name, or else of the innermost.
    pub fn level(&self, arguments: &Arguments) -> Result<usize, String> {
        let Some(frame) = arguments.number("frameId")? else { return Ok(0) };
        let (Node::Locals(level) | Node::Upvalues(level) | Node::Table { level, .. }) =
            self.nodes[self.index(frame)?];
        Ok(level)
    }

    /// `first_line` and `first_column` are the numbers that the editor gives those.
    pub fn stack_trace(
        &mut self,
        capture: &Capture,
        files: &mut Files,
        arguments: &Arguments,
        (first_line, first_column): (u32, u32),
    ) -> Result<Json, String> {
        let (frames, skipped) = (capture.frames(), arguments.number("startFrame")?.unwrap_or(0) as usize);
        let most =
            arguments.number("levels")?.filter(|levels| *levels > 0).map_or(usize::MAX, |levels| levels as usize);
        let mut list = Vec::new();
        for (level, frame) in frames.iter().enumerate().skip(skipped).take(most) {
            let known = self.nodes.iter().position(|node| matches!(node, Node::Locals(known) if *known == level));
            let unnamed = if level + 1 == frames.len() { capture.task.as_str() } else { "function" };
            list.push(json!({
                "id": known.unwrap_or(self.nodes.len()) as u64 + self.base + 1,
                "name": frame.function.as_deref().unwrap_or(unnamed),
                "source": files.source(&frame.file, capture.text_of(frame)),
                "line": (frame.line + first_line).saturating_sub(1),
                "column": first_column,
            }));
            self.nodes.extend(known.is_none().then_some(Node::Locals(level)));
        }
        Ok(json!({ "stackFrames": list, "totalFrames": frames.len() }))
    }

    pub fn scopes(&mut self, arguments: &Arguments) -> Result<Json, String> {
        let level = self.level(arguments)?;
        let table = |path: &str| Node::Table { level, path: Some(path.into()), found: None };
        let scopes = [
            ("Locals", Node::Locals(level)),
            ("Upvalues", Node::Upvalues(level)),
            ("self", table("_actor")),
            ("Globals", table("_ENV")),
        ];
        // An editor opens only the scopes that are not expensive.
        let mut scopes = scopes.map(|(name, node)| {
            json!({ "name": name, "variablesReference": self.add(node), "expensive": name == "Globals" })
        });
        scopes[0]["presentationHint"] = "locals".into();
        Ok(json!({ "scopes": scopes }))
    }

    /// A value's `type`, `variablesReference` and the like, with its text under the key `text_key`.
    fn describe(
        &mut self,
        text_key: &str,
        value: Shown,
        replica: &SharedReplica,
        level: usize,
        path: Option<String>,
    ) -> Json {
        let mut described = json!({ text_key: value.text, "type": value.type_name, "variablesReference": 0 });
        if let Some(table) = value.table {
            described["variablesReference"] =
                self.add(Node::Table { level, path, found: Some((replica.clone(), table)) }).into();
        }
        if value.items > UNPAGED_ITEMS_MAX {
            described["indexedVariables"] = value.items.into();
        }
        described
    }

    fn variable(
        &mut self,
        name: &str,
        value: Shown,
        replica: &SharedReplica,
        level: usize,
        path: Option<String>,
    ) -> Json {
        let mut variable = self.describe("value", value, replica, level, path.clone());
        variable["name"] = name.into();
        path.into_iter().for_each(|path| variable["evaluateName"] = path.into());
        variable
    }

    fn keep(&mut self, replica: Replica) -> SharedReplica {
        if self.replica_bytes > REPLICA_BYTES_MAX {
            self.forget_values();
        }
        self.replica_bytes += replica.memory();
        Rc::new(RefCell::new(replica))
    }

    /// The result of code, with its text under the key `text_key`.
    pub fn result(&mut self, text_key: &str, outcome: Outcome, level: usize, code: &str) -> Json {
        let Outcome { replica, mut values, .. } = outcome;
        if values.len() != 1 {
            let texts: Vec<_> = values.into_iter().map(|value| value.text).collect();
            return json!({ text_key: texts.join(", "), "variablesReference": 0 });
        }
        let (value, path) = (values.remove(0), is_path(code).then(|| code.to_owned()));
        let replica = if value.table.is_some() { self.keep(replica) } else { Rc::new(RefCell::new(replica)) };
        self.describe(text_key, value, &replica, level, path)
    }

    pub fn variables(&mut self, capture: &Capture, arguments: &Arguments) -> Result<Json, String> {
        let index = self.index(arguments.required_number("variablesReference")?)?;
        let variables = match self.nodes[index].clone() {
            Node::Locals(level) => self.of_frame(capture, level, |scope| scope != Scope::Upvalue)?,
            Node::Upvalues(level) => self.of_frame(capture, level, |scope| scope == Scope::Upvalue)?,
            Node::Table { level, path, found: Some(found) } => {
                self.of_table(&found, level, path.as_deref(), arguments)?
            }
            Node::Table { level, path, found: None } => {
                let outcome =
                    capture.evaluate(level, path.as_deref().ok_or("it is out of date; evaluate it again")?)?;
                let Some(table) = outcome.values.first().and_then(|value| value.table) else {
                    return Ok(json!({ "variables": [] }));
                };
                let found = (self.keep(outcome.replica), table);
                self.nodes[index] = Node::Table { level, path: path.clone(), found: Some(found.clone()) };
                self.of_table(&found, level, path.as_deref(), arguments)?
            }
        };
        Ok(json!({ "variables": variables }))
    }

    fn of_frame(&mut self, capture: &Capture, level: usize, is_wanted: fn(Scope) -> bool) -> Result<Vec<Json>, String> {
        let replica = match self.replica.clone() {
            Some(replica) => replica,
            None => self.keep(capture.replica()?),
        };
        self.replica = Some(replica.clone());
        let (mut variables, mut varargs) = (Vec::new(), 0);
        for (index, (scope, name)) in capture.frames().get(level).iter().flat_map(|frame| &frame.variables).enumerate()
        {
            if is_wanted(*scope) && name != "_ENV" {
                let value = replica.borrow_mut().variable(level, index);
                varargs += usize::from(*scope == Scope::Vararg);
                let (name, path) = match scope {
                    Scope::Vararg => (format!("...[{varargs}]"), format!("(select({varargs}, ...))")),
                    _ => (name.clone(), name.clone()),
                };
                variables.push(self.variable(&name, value, &replica, level, Some(path)));
            }
        }
        Ok(variables)
    }

    fn of_table(
        &mut self,
        (replica, table): &(SharedReplica, Anchor),
        level: usize,
        path: Option<&str>,
        arguments: &Arguments,
    ) -> Result<Vec<Json>, String> {
        let keys = match arguments.text("filter")? {
            Some("indexed") => Keys::Integers,
            Some("named") => Keys::Others,
            _ => Keys::All,
        };
        let (skipped, count) =
            (arguments.number("start")?.unwrap_or(0), arguments.number("count")?.filter(|count| *count > 0));
        let most = count.map_or(ENTRIES_MAX, |count| ENTRIES_MAX.min(count as usize));
        let (entries, left) = replica.borrow_mut().entries(*table, keys, skipped as usize, most);
        let mut variables = Vec::new();
        for entry in entries {
            let path = path.filter(|_| entry.is_addressable).map(|path| joined(path, &entry.name));
            variables.push(self.variable(&entry.name, entry.value, replica, level, path));
        }
        if count.is_none() && left > 0 {
            variables.push(json!({ "name": "...", "value": format!("{left} more"), "variablesReference": 0 }));
        }
        let metatable = replica.borrow_mut().metatable(*table).filter(|_| count.is_none() && keys != Keys::Integers);
        let path = path.map(|path| format!("getmetatable({path})"));
        variables.extend(metatable.map(|metatable| self.variable("(metatable)", metatable, replica, level, path)));
        Ok(variables)
    }

    /// The frame's level and the Lua code for the variable that a `setVariable` request names.
    pub fn target(&self, capture: &Capture, arguments: &Arguments) -> Result<(usize, String), String> {
        let name = arguments.required_text("name")?;
        match &self.nodes[self.index(arguments.required_number("variablesReference")?)?] {
            Node::Locals(level) | Node::Upvalues(level) => {
                let mut variables = capture.frames().get(*level).into_iter().flat_map(|frame| &frame.variables);
                let is_known = variables.any(|(scope, known)| *scope != Scope::Vararg && known == name);
                if is_known {
                    Ok((*level, name.into()))
                } else {
                    Err(format!("the frame has no variable {name} to set"))
                }
            }
            Node::Table { level, path: Some(path), .. } if !name.starts_with(['(', '.']) && !name.starts_with("[{") => {
                Ok((*level, joined(path, name)))
            }
            Node::Table { .. } => Err(format!("{name} cannot be named in Lua; assign to it in the debug console")),
        }
    }
}
