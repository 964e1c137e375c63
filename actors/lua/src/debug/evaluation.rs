//! Running a user's code as if it stood on a frame's line. The frame's variables are passed to it as arguments.

use super::{Probe, Scope, preview};
use crate::{Anchor, Host, RunOutcome, Stack};

/// What one piece of code may run, so that an endless loop ends.
const STEPS: i64 = 2_000_000;
const NAME: &str = "debugger";

/// Where an argument of the code comes from.
pub(super) enum Source {
    /// The frame's variable of that index.
    Variable(usize),
    /// The actor's `self`.
    This,
}

/// The arguments that code needs: first those with a name, and then the values of `...`.
pub(super) struct Arguments {
    names: Vec<String>,
    pub sources: Vec<Source>,
}

impl Arguments {
    /// Only the variables that the code mentions are passed, since a function can have no more than 200.
    /// `_actor` is the actor's `self`, and so is `self` unless the frame has its own.
    pub fn of<'a>(code: &str, variables: impl Iterator<Item = (Scope, &'a str)>) -> Self {
        let words: Vec<_> = code.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect();
        let (mut names, mut sources, mut varargs) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (scope, name)) in variables.enumerate() {
            if scope == Scope::Vararg {
                varargs.push(Source::Variable(index));
            } else if name == "_ENV" || words.contains(&name) {
                names.push(name.to_owned());
                sources.push(Source::Variable(index));
            }
        }
        for name in ["self", "_actor"] {
            if !names.iter().any(|known| known == name) {
                names.push(name.into());
                sources.push(Source::This);
            }
        }
        sources.extend(varargs);
        Self { names, sources }
    }

    pub fn expression(&self, code: &str) -> String {
        format!("return (function({}, ...) return {code}\nend)(...)", self.names.join(", "))
    }

    /// The chunk returns the named arguments, as the code has left them.
    pub fn statements(&self, code: &str) -> String {
        let names = self.names.join(", ");
        format!("return (function({names}, ...) (function(...) {code}\nend)(...) return {names} end)(...)")
    }
}

/// Pops an error, and gives its text without the place in the generated chunk.
fn take_error(stack: &mut Stack<'_>) -> String {
    // SAFETY: the stack keeps the error alive.
    let text = unsafe { preview::plain(stack.raw(stack.top())) };
    stack.pop(1);
    let place = text.strip_prefix(NAME).and_then(|rest| rest.split_once(": "));
    match place {
        // The `end` on the line after the code is the generated chunk's own.
        Some((_, problem)) => problem.replace("near 'end'", "at the end"),
        None => text,
    }
}

pub(super) fn compile(stack: &mut Stack<'_>, source: &str) -> Result<(), String> {
    stack.set_fuel(STEPS);
    if stack.push_compiled(c"=debugger", source.as_bytes()) { Ok(()) } else { Err(take_error(stack)) }
}

/// Replaces a function and its arguments, `values` in all, by its results, and counts those.
pub(super) fn call(stack: &mut Stack<'_>, values: usize, host: &mut dyn Host) -> Result<usize, String> {
    let thread = stack.new_task_thread();
    stack.prepare(thread, values);
    let outcome = match stack.resume(thread, host, crate::Resumption::default()) {
        RunOutcome::Returned(count) => Ok(count),
        RunOutcome::Failed => Err(take_error(stack)),
        RunOutcome::Overran => Err("it ran for too long".into()),
        RunOutcome::Waiting | RunOutcome::Paused | RunOutcome::Abandoned => Err("it has stopped the actor".into()),
    };
    stack.release(thread);
    outcome
}

impl Probe<'_> {
    /// Runs statements in the state itself, in the frame at `level`, and assigns the variables that they have changed.
    /// `this` is the actor's `self`.
    pub fn execute(
        &mut self,
        level: usize,
        code: &str,
        this: Option<Anchor>,
        host: &mut dyn Host,
    ) -> Result<(), String> {
        let frame = self.frames().nth(level).filter(|_| self.line > 0).ok_or("nothing can be changed here")?;
        let (base, stack) = (self.stack.top(), &mut self.stack);
        let variables = frame.variables();
        let arguments = Arguments::of(code, variables.iter().map(|variable| (variable.scope, &*variable.name)));
        let count = arguments.sources.len();
        if !stack.make_space(2 * count + 8) {
            return Err("stack overflow".into());
        }
        // The first copy of each argument stays, to show whether the code has assigned to it.
        for source in &arguments.sources {
            match (source, this) {
                // SAFETY: the frame keeps the value alive, and nothing has collected since it was read.
                (Source::Variable(index), _) => unsafe { stack.push_raw(variables[*index].value) },
                (Source::This, Some(this)) => stack.push_anchored(this),
                (Source::This, None) => stack.push_nil(),
            }
        }
        let outcome = compile(stack, &arguments.statements(code)).and_then(|()| {
            (1..=count).for_each(|index| stack.push_copy(base + index));
            call(stack, count + 1, host)
        });
        let results = outcome.clone().unwrap_or(0).min(arguments.names.len());
        for (source, before) in arguments.sources.iter().zip(base + 1..).take(results) {
            let after = before + count;
            if let Source::Variable(index) = source
                && !(stack.same(before, after) && stack.get(before) == stack.get(after))
            {
                // SAFETY: a line is about to begin, so the frame's thread is running. The stack keeps the value alive.
                unsafe { frame.set(&variables[*index], stack.raw(after)) };
            }
        }
        stack.truncate(base);
        outcome.map(drop)
    }
}
