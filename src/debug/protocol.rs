//! The messages of the Debug Adapter Protocol, as JSON.

use std::sync::Arc;

use serde_json::{Value as Json, json};

pub fn capabilities() -> Json {
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsConditionalBreakpoints": true,
        "supportsHitConditionalBreakpoints": true,
        "supportsLogPoints": true,
        "supportsEvaluateForHovers": true,
        "supportsExceptionInfoRequest": true,
        "supportsSetVariable": true,
        "supportsSetExpression": true,
        "supportsStepBack": true,
        "exceptionBreakpointFilters": [
            { "filter": "uncaught", "label": "Errors that fail a task", "default": true },
            { "filter": "caught", "label": "Errors that pcall catches", "default": false },
        ],
    })
}

pub struct Request {
    pub seq: Json,
    pub command: String,
    pub arguments: Arguments,
}

impl Request {
    /// `None` for a message that is no request.
    pub fn of(mut message: Json) -> Option<Self> {
        let command = message["command"].as_str().filter(|_| message["type"] == "request")?.to_owned();
        Some(Self { seq: message["seq"].take(), command, arguments: Arguments(message["arguments"].take()) })
    }
}

/// An object's fields. One that is null counts as not given, and each error names its field.
#[derive(Clone, Default)]
pub struct Arguments(pub Json);

impl Arguments {
    fn read<'a, T>(
        &'a self,
        name: &str,
        wanted: &str,
        read: impl Fn(&'a Json) -> Option<T>,
    ) -> Result<Option<T>, String> {
        match &self.0[name] {
            Json::Null => Ok(None),
            given => read(given).map(Some).ok_or_else(|| format!("\"{name}\" must be {wanted}")),
        }
    }

    /// Blank text counts as not given.
    pub fn text(&self, name: &str) -> Result<Option<&str>, String> {
        Ok(self.read(name, "a string", Json::as_str)?.filter(|text| !text.trim().is_empty()))
    }

    pub fn required_text(&self, name: &str) -> Result<&str, String> {
        self.text(name)?.ok_or_else(|| format!("\"{name}\" is missing"))
    }

    /// Digits in a string count too, since that is what an editor's prompt gives.
    pub fn number(&self, name: &str) -> Result<Option<u64>, String> {
        self.read(name, "a whole number that is not negative", |given| {
            given.as_u64().or_else(|| given.as_str()?.trim().parse().ok())
        })
    }

    pub fn required_number(&self, name: &str) -> Result<u64, String> {
        self.number(name)?.ok_or_else(|| format!("\"{name}\" is missing"))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, String> {
        self.read(name, "true or false", Json::as_bool)
    }

    pub fn list(&self, name: &str) -> Result<&[Json], String> {
        Ok(self.read(name, "an array", Json::as_array)?.map_or(&[], Vec::as_slice))
    }

    /// An actor's id or name.
    pub fn actor(&self) -> Result<Option<String>, String> {
        let read = |given: &Json| {
            given.as_str().map(|text| text.trim().to_owned()).or(given.as_u64().map(|id| id.to_string()))
        };
        Ok(self.read("actor", "an actor's id or name", read)?.filter(|actor| !actor.is_empty()))
    }
}

/// Where messages for the editor go. It gives each its `seq`, and any thread may use it.
#[derive(Clone)]
pub struct Outlet(Arc<dyn Fn(Json) + Send + Sync>);

impl Outlet {
    pub fn new(send: impl Fn(Json) + Send + Sync + 'static) -> Self {
        Self(Arc::new(send))
    }

    pub fn send(&self, message: Json) {
        (self.0)(message);
    }

    pub fn respond(&self, request: &Request, outcome: Result<Json, String>) {
        let mut response = json!({
            "type": "response", "request_seq": request.seq, "command": request.command, "success": outcome.is_ok(),
        });
        match outcome {
            Ok(body) => response["body"] = body,
            Err(problem) => {
                // An editor would take braces in the format for the names of variables.
                let error = json!({ "id": 1, "format": "{problem}", "variables": { "problem": problem } });
                (response["message"], response["body"]) = (problem.into(), json!({ "error": error }));
            }
        }
        self.send(response);
    }

    pub fn event(&self, name: &str, body: Json) {
        self.send(json!({ "type": "event", "event": name, "body": body }));
    }

    pub fn output(&self, category: &str, text: &str) {
        self.event("output", json!({ "category": category, "output": text }));
    }

    /// A line from the debugger itself.
    pub fn say(&self, line: &str) {
        self.output("console", &format!("{line}\n"));
    }
}
