//! The requests that look at a stop, and those that change the stopped actor.

use std::sync::{Arc, mpsc};

use greenroom_engine::Target;
use greenroom_script::Capture;
use serde_json::{Value as Json, json};

use super::Session;
use crate::debug::Arguments;
use crate::debug::debugger::EditOrder;
use crate::debug::stop::{Place, Reason, Stop};
use crate::text::quoted;

const CODE_BYTES_MAX: usize = 64 << 10;
const COMMANDS: &str = "the commands are :tick TICK [ACTOR], which goes to a tick of a replay, and :actor [ACTOR], \
    which lets only that actor stop";

fn checked(code: &str) -> Result<&str, String> {
    if code.len() > CODE_BYTES_MAX {
        Err(format!("code may have {CODE_BYTES_MAX} bytes at most"))
    } else {
        Ok(code.trim())
    }
}

/// Code runs in a copy of the actor first, so `actor.stop()` ends only that copy.
fn said_of_copy(problem: String) -> String {
    if problem == "it has stopped the actor" {
        "actor.stop() cannot run in the debugger, and nothing has changed; write: do actor.stop(actor.id()) end".into()
    } else {
        problem
    }
}

impl Session {
    pub(super) fn capture(&self) -> Result<Arc<Capture>, String> {
        let stop = self.stop.as_ref().ok_or("the world is running; pause it first")?;
        stop.capture().cloned().ok_or_else(|| "no script is running between two ticks; step to a line first".into())
    }

    pub(super) fn stack_trace(&mut self, arguments: &Arguments) -> Result<Json, String> {
        let Ok(capture) = self.capture() else { return Ok(json!({ "stackFrames": [], "totalFrames": 0 })) };
        let firsts = (self.options.first_line, self.options.first_column);
        self.inspector.stack_trace(&capture, &mut self.files, arguments, firsts)
    }

    pub(super) fn source(&mut self, arguments: &Arguments) -> Result<Json, String> {
        let source = if arguments.0["source"].is_object() {
            Arguments(arguments.0["source"].clone())
        } else {
            arguments.clone()
        };
        let (_, text) = self.files.find(&source)?.ok_or("the world has no such script")?;
        Ok(json!({ "content": String::from_utf8_lossy(&text), "mimeType": "text/x-lua" }))
    }

    pub(super) fn describe_error(&self) -> Result<Json, String> {
        let Some(Stop { reason: Reason::Error { message, is_caught }, .. }) = &self.stop else {
            return Err("the world is not stopped at an error".into());
        };
        let mode = if *is_caught { "always" } else { "unhandled" };
        Ok(json!({ "exceptionId": "error", "description": message, "breakMode": mode }))
    }

    /// Whether the world at the present stop is known to have no such actor.
    fn is_absent(&self, actor: &str) -> bool {
        let target = if let Target::Id(_) = Target::parse(actor) { actor.into() } else { quoted(actor) };
        let outcome = self.capture().and_then(|capture| capture.evaluate(0, &format!("_ENV.actor.alive({target})")));
        outcome.is_ok_and(|outcome| outcome.values.iter().any(|value| !value.is_true))
    }

    fn run_command(&mut self, line: &str) -> Result<Json, String> {
        let split = |text: &'_ str| -> (String, Option<String>) {
            let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
            (word.into(), Some(rest.trim().to_owned()).filter(|rest| !rest.is_empty()))
        };
        let result = match split(line) {
            (command, Some(rest)) if command == "tick" => {
                let (tick, actor) = split(&rest);
                self.go_to_tick(tick.parse().map_err(|_| format!("{tick:?} is not a tick"))?, actor.as_deref())?;
                format!("going to tick {tick}")
            }
            (command, actor) if command == "actor" => {
                self.choose_actor(actor.as_deref());
                match actor {
                    Some(actor) if self.is_absent(&actor) => {
                        format!("only the actor {actor} stops, but there is no such actor now")
                    }
                    Some(actor) => format!("only the actor {actor} stops"),
                    None => "any actor stops".into(),
                }
            }
            _ => return Err(COMMANDS.into()),
        };
        Ok(json!({ "result": result, "variablesReference": 0 }))
    }

    /// An expression runs in a copy of the actor. Statements from the debug console of a live run change the actor.
    pub(super) fn evaluate(&mut self, arguments: &Arguments) -> Result<Json, String> {
        let code = checked(arguments.required_text("expression")?)?;
        let is_console = arguments.text("context")?.is_none_or(|context| context == "repl");
        if let Some(command) = code.strip_prefix(':').filter(|_| is_console) {
            return self.run_command(command);
        }
        let code = code.strip_prefix("return ").unwrap_or(code);
        let (capture, level) = (self.capture()?, self.inspector.level(arguments)?);
        let outcome = capture.evaluate(level, code).map_err(said_of_copy)?;
        if !outcome.is_expression {
            if !is_console {
                return Err("it is not an expression".into());
            }
            self.edit(level, code)?;
            self.outlet.event("invalidated", json!({ "areas": ["variables"] }));
        } else if is_console {
            if !outcome.printed.is_empty() {
                self.outlet.output("stdout", &String::from_utf8_lossy(&outcome.printed));
            }
            if self.replay.is_none() && (outcome.has_effects || outcome.values.is_empty() && outcome.printed.is_empty())
            {
                self.outlet.say(&format!("That ran in a copy of the actor. To change the world, write: do {code} end"));
            }
        }
        Ok(self.inspector.result("result", outcome, level, code))
    }

    /// Has the stopped actor itself run statements.
    fn edit(&mut self, level: usize, code: &str) -> Result<(), String> {
        let hold =
            self.hold.as_ref().filter(|_| self.replay.is_none()).ok_or("a recorded history cannot be changed")?;
        let (reply, answer) = mpsc::channel();
        hold.send(EditOrder { level, code: code.into(), reply }).unwrap_or_default();
        let (outcome, capture) = answer.recv().map_err(|_| "the world has ended")?;
        let place = Place::In(Arc::new(capture));
        self.stop.iter_mut().for_each(|stop| stop.place = place.clone());
        self.inspector.forget_values();
        outcome
    }

    fn assign(&mut self, level: usize, target: &str, arguments: &Arguments) -> Result<Json, String> {
        let code = format!("{target} = {}", arguments.required_text("value")?);
        // A trial in a copy keeps a mistake out of the world and its journal.
        self.capture()?.evaluate(level, checked(&code)?)?;
        self.edit(level, &code)?;
        Ok(self.inspector.result("value", self.capture()?.evaluate(level, target)?, level, target))
    }

    pub(super) fn set_variable(&mut self, arguments: &Arguments) -> Result<Json, String> {
        let (level, target) = self.inspector.target(&*self.capture()?, arguments)?;
        self.assign(level, &target, arguments)
    }

    pub(super) fn set_expression(&mut self, arguments: &Arguments) -> Result<Json, String> {
        self.assign(self.inspector.level(arguments)?, arguments.required_text("expression")?, arguments)
    }
}
