//! A copy of a state as it is in mid-turn, in which a debugger can look around and run code.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;

use greenroom_kernel::Payload;
use mlua::ffi::lua_State;

use super::evaluation::{Arguments, Source, call, compile};
use super::{CallFrame, Probe, preview};
use crate::heap::BadHeap;
use crate::layout::{self, Receiver, TValue, tag};
use crate::{Anchor, Heap, Host, Image, Lua, Stack};

unsafe extern "C" {
    fn gr_copy(state: *mut lua_State, roots: *const TValue, count: usize, receive: Receiver, context: *mut c_void);
    fn gr_load_copy(state: *mut lua_State, bytes: *const u8, size: usize, roots: c_int) -> *const c_char;
}

/// A heap and the frames that were running in it. The running threads themselves are empty in the copy.
pub struct HeapCopy {
    heap: Heap,
    /// Innermost first.
    pub frames: Vec<CallFrame>,
}

impl Probe<'_> {
    pub fn copy(&self) -> HeapCopy {
        let (mut frames, mut roots) = (Vec::new(), Vec::new());
        for frame in self.frames() {
            let variables = frame.variables();
            roots.extend(variables.iter().map(|variable| variable.value));
            let variables = variables.into_iter().map(|variable| (variable.scope, variable.name)).collect();
            frames.push(CallFrame { variables, ..frame.describe() });
        }
        // SAFETY: the frames keep the roots alive, and copying only reads the state.
        let heap = unsafe {
            Heap::written_by(self.stack.home, |receive, to| {
                gr_copy(self.stack.state, roots.as_ptr(), roots.len(), receive, to)
            })
        };
        HeapCopy { heap, frames }
    }
}

impl HeapCopy {
    pub fn bytes(&self) -> usize {
        self.heap.bytes.len()
    }

    /// The text of a frame's file, in the version that it runs, unless `load` compiled it.
    pub fn text_of(&self, frame: &CallFrame) -> Option<&[u8]> {
        self.heap.chunks.iter().find(|chunk| chunk.id() == frame.chunk).map(|chunk| chunk.text())
    }
}

/// A value of a [`Replica`].
#[derive(Clone, Debug)]
pub struct Shown {
    pub type_name: &'static str,
    /// As in Lua source, cut short.
    pub text: String,
    /// The same, but a string has no quotes.
    pub plain: String,
    /// Whether a condition would take it for true.
    pub is_true: bool,
    /// For [`Replica::entries`].
    pub table: Option<Anchor>,
    /// How many integer keys a table has.
    pub items: usize,
}

pub struct Entry {
    /// A field's name, or any other key in brackets.
    pub name: String,
    /// Whether the name, put after a dot or else right after the table, is Lua code for the entry.
    pub is_addressable: bool,
    pub value: Shown,
}

/// Which entries of a table are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    All,
    Integers,
    Others,
}

pub struct Evaluation {
    /// Empty for statements.
    pub values: Vec<Shown>,
    pub is_expression: bool,
}

pub struct Replica {
    lua: Lua,
    copy: Arc<HeapCopy>,
    /// A list of all the frames' variables.
    roots: Anchor,
    this: Option<Anchor>,
}

/// # Safety
/// `value` is alive in the stack's state.
unsafe fn show(stack: &mut Stack<'_>, value: TValue) -> Shown {
    // SAFETY: the caller's promise. Anchoring does not collect.
    unsafe {
        let (mut table, mut items) = (None, 0);
        if value.tag == tag::TABLE {
            let (list, nodes) = layout::Table::parts(value.bits.table);
            items = list.iter().filter(|item| !item.is_nil()).count()
                + nodes.iter().filter(|node| node.key().tag == tag::INTEGER && !node.value().is_nil()).count();
            stack.push_raw(value);
            table = Some(stack.anchor());
        }
        let (text, plain, is_true) =
            (preview::of(value), preview::plain(value), !value.is_nil() && value.tag != tag::FALSE);
        Shown { type_name: preview::type_name(value), text, plain, is_true, table, items }
    }
}

fn show_top(stack: &mut Stack<'_>) -> Shown {
    // SAFETY: the stack keeps the value alive.
    let shown = unsafe { show(stack, stack.raw(stack.top())) };
    stack.pop(1);
    shown
}

impl Replica {
    /// `this` is the actor's `self`. Code in the replica can use `memory` bytes more than the heap has.
    pub fn new(
        copy: Arc<HeapCopy>,
        this: Option<Anchor>,
        (image, constants): (&Arc<Image>, &Arc<[Payload]>),
        memory: usize,
    ) -> Result<Self, BadHeap> {
        let count = copy.frames.iter().map(|frame| frame.variables.len()).sum::<usize>() as c_int;
        let (bytes, size) = (copy.heap.bytes.as_ptr(), copy.heap.bytes.len());
        // SAFETY: as in `Lua::load`. After a success the list of roots is on the stack.
        let mut lua = Lua::loaded_by(image, constants, &copy.heap, |state| unsafe {
            gr_load_copy(state, bytes, size, count).as_ref().map(|fault| CStr::from_ptr(fault))
        })?;
        let limit = lua.memory().saturating_add(memory);
        let mut stack = lua.stack();
        stack.set_limits(0, limit);
        let roots = stack.anchor();
        Ok(Self { lua, copy, roots, this })
    }

    fn push_variable(&mut self, level: usize, index: usize) {
        let earlier: usize = self.copy.frames.iter().take(level).map(|frame| frame.variables.len()).sum();
        let mut stack = self.lua.stack();
        stack.push_anchored(self.roots);
        stack.push_item(stack.top(), (earlier + index + 1) as i64);
        stack.insert(stack.top() - 1);
        stack.pop(1);
    }

    fn push_this(&mut self) {
        match self.this {
            Some(this) => self.lua.stack().push_anchored(this),
            None => self.lua.stack().push_nil(),
        }
    }

    /// `index` is a place in the frame's [`CallFrame::variables`].
    pub fn variable(&mut self, level: usize, index: usize) -> Shown {
        self.push_variable(level, index);
        show_top(&mut self.lua.stack())
    }

    /// The bytes in its heap.
    pub fn memory(&self) -> usize {
        self.lua.memory()
    }

    fn raw_table(&mut self, table: Anchor) -> Option<*mut layout::Table> {
        // SAFETY: the registry keeps the table alive, and filling a library's table cannot fail.
        unsafe {
            let value = (*layout::gr_anchored(self.lua.state, table.0)).fields();
            let table = (value.tag == tag::TABLE).then_some(value.bits.table)?;
            if (*table).proxy != 0 {
                layout::gr_fill_proxy(self.lua.state, table);
            }
            Some(table)
        }
    }

    /// A part of a table's entries, sorted by key, and how many entries follow that part.
    pub fn entries(&mut self, table: Anchor, keys: Keys, skipped: usize, most: usize) -> (Vec<Entry>, usize) {
        let Some(table) = self.raw_table(table) else { return (Vec::new(), 0) };
        let mut stack = self.lua.stack();
        // SAFETY: the table keeps its keys and values alive, and nothing here collects.
        unsafe {
            let mut all = preview::entries(table, usize::MAX);
            all.retain(|(key, _)| keys == Keys::All || (key.tag == tag::INTEGER) == (keys == Keys::Integers));
            let entry = |&(key, value): &(TValue, TValue)| {
                let name = preview::field_name(key).map_or_else(|| format!("[{}]", preview::of(key)), str::to_owned);
                let is_literal = match key.tag {
                    tag::FLOAT => key.bits.float.is_finite(),
                    _ => ["number", "boolean", "string"].contains(&preview::type_name(key)),
                };
                Entry { is_addressable: is_literal && !name.ends_with("...]"), name, value: show(&mut stack, value) }
            };
            let part = all.iter().skip(skipped).take(most).map(entry).collect();
            (part, all.len().saturating_sub(skipped.saturating_add(most)))
        }
    }

    pub fn metatable(&mut self, table: Anchor) -> Option<Shown> {
        // SAFETY: the table keeps its metatable alive.
        unsafe {
            let metatable = (*self.raw_table(table)?).metatable;
            (!metatable.is_null()).then(|| show(&mut self.lua.stack(), TValue::table(metatable)))
        }
    }

    /// Runs an expression, or else statements, in the frame at `level`.
    pub fn evaluate(&mut self, level: usize, code: &str, host: &mut dyn Host) -> Result<Evaluation, String> {
        let variables = self.copy.frames.get(level).into_iter().flat_map(|frame| &frame.variables);
        let arguments = Arguments::of(code, variables.map(|(scope, name)| (*scope, name.as_str())));
        let mut stack = self.lua.stack();
        stack.truncate(0);
        let as_expression = compile(&mut stack, &arguments.expression(code));
        if let Err(problem) = &as_expression {
            // Code that is neither was meant as statements if it assigns, or begins with a keyword such as `for`.
            let first_word = code.split_whitespace().next().unwrap_or_default();
            let is_statement = problem.ends_with("near '='") || problem.ends_with(&format!("near '{first_word}'"));
            compile(&mut stack, &arguments.statements(code)).map_err(|other| {
                if is_statement { other } else { problem.replace("'end' expected", "unexpected text") }
            })?;
        }
        for source in &arguments.sources {
            match source {
                Source::Variable(index) => self.push_variable(level, *index),
                Source::This => self.push_this(),
            }
        }
        let mut stack = self.lua.stack();
        let count = call(&mut stack, arguments.sources.len() + 1, host)?;
        let is_expression = as_expression.is_ok();
        let mut values: Vec<_> = (0..if is_expression { count } else { 0 }).map(|_| show_top(&mut stack)).collect();
        values.reverse();
        Ok(Evaluation { values, is_expression })
    }
}
