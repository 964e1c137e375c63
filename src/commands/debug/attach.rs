//! `attach`: the session runs in the service, and the adapter carries its messages over HTTP.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value as Json, json};

use crate::commands::console::{ApiClient, token};
use crate::debug::{Arguments, CodeLines, Outlet, Request, digest};

const DEFAULT_URL: &str = "http://127.0.0.1:7878";

pub struct Attachment {
    client: Arc<ApiClient>,
    /// The session's path in the API.
    path: String,
    outlet: Outlet,
    is_over: Arc<AtomicBool>,
    /// The number that the editor gives a file's first line.
    first_line: u32,
}

/// Moves each breakpoint of a request down to a line that has code. An editor sends its breakpoints as soon as it has
/// saved a file, before the service has reloaded, so the service could not do this.
fn with_lines_of_this_disk(mut message: Json, first_line: u32) -> Json {
    let path = message["arguments"]["source"]["path"].as_str().filter(|_| message["command"] == "setBreakpoints");
    let Some(lines) = path.and_then(read_file).and_then(|text| CodeLines::of(&text)) else { return message };
    for breakpoint in message["arguments"]["breakpoints"].as_array_mut().into_iter().flatten() {
        let wished = breakpoint["line"].as_u64().and_then(|line| u32::try_from(line).ok()?.checked_add(1 - first_line));
        match wished.map(|line| lines.stop_for(line)) {
            Some(Ok(line)) => {
                (breakpoint["line"], breakpoint["hasCode"]) = ((line + first_line - 1).into(), true.into())
            }
            Some(Err(problem)) => breakpoint["problem"] = problem.into(),
            None => {}
        }
    }
    message
}

fn read_file(path: &str) -> Option<Vec<u8>> {
    Path::new(path).is_file().then(|| std::fs::read(path).ok())?
}

/// In a stack trace, has the editor show the service's text of each file that is different on this disk. `warned` has
/// the digests of the versions that the user has been told of.
fn with_sources_that_run(mut message: Json, warned: &mut BTreeSet<String>, outlet: &Outlet) -> Json {
    for frame in message.pointer_mut("/body/stackFrames").and_then(Json::as_array_mut).into_iter().flatten() {
        let Some(source) = frame.get_mut("source") else { continue };
        let Some(data) = source.as_object_mut().and_then(|source| source.remove("adapterData")) else { continue };
        let running = data["digest"].as_str().unwrap_or_default();
        if source["path"].as_str().and_then(read_file).is_none_or(|text| digest(&text) != running) {
            if warned.insert(running.into()) {
                outlet.say(&format!(
                    "{} is not what the service runs. Breakpoints go by the line numbers of the version that runs.",
                    source["path"].as_str().unwrap_or_default()
                ));
            }
            *source = data["served"].clone();
        }
    }
    message
}

impl Attachment {
    pub fn open(initialize: &Arguments, arguments: &Arguments, outlet: &Outlet) -> Result<Self, String> {
        let token = match arguments.text("token")? {
            Some(given) => Some(given.trim().to_owned()),
            None => token(arguments.text("tokenFile")?.map(Into::into)).map_err(|error| error.to_string())?,
        };
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err("\"token\" must be in ASCII and without spaces".into());
        }
        let url = arguments.text("url")?.unwrap_or(DEFAULT_URL);
        let client = Arc::new(ApiClient::new(url, token).map_err(|error| error.to_string())?);
        let world = arguments.text("world")?.and_then(|world| std::path::absolute(world).ok());
        let options = json!({
            "linesStartAt1": initialize.flag("linesStartAt1")?, "columnsStartAt1": initialize.flag("columnsStartAt1")?,
            "stopOnEntry": arguments.flag("stopOnEntry")?, "actor": arguments.actor()?,
            "world": world.as_ref().map(|world| world.to_string_lossy()),
        });
        let opened = client.post("/debugger", Some(options)).map_err(|error| error.message)?;
        let session = opened["session"].as_str().filter(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let path = format!("/debugger/{}", session.ok_or("the service has opened no session")?);
        let first_line = initialize.flag("linesStartAt1")?.unwrap_or(true).into();
        let attachment = Self { client, path, outlet: outlet.clone(), is_over: Arc::default(), first_line };
        attachment.start_polling().map_err(|cause| format!("cannot start a thread: {cause}"))?;
        Ok(attachment)
    }

    /// The polls also show the service that the editor is still there.
    fn start_polling(&self) -> std::io::Result<()> {
        let (client, path, outlet, is_over) =
            (self.client.clone(), self.path.clone(), self.outlet.clone(), self.is_over.clone());
        let poll = move || {
            let mut warned = BTreeSet::new();
            let problem = loop {
                match client.get(&path) {
                    Ok(answer) => {
                        let messages = answer["messages"].as_array().into_iter().flatten();
                        for message in messages.filter(|message| message.is_object()) {
                            outlet.send(with_sources_that_run(message.clone(), &mut warned, &outlet));
                        }
                    }
                    Err(error) => break error.message,
                }
            };
            if !is_over.swap(true, Relaxed) {
                outlet.output("stderr", &format!("The session has ended: {problem}\n"));
                outlet.event("terminated", json!({}));
            }
        };
        std::thread::Builder::new().name("debug polls".into()).spawn(poll).map(drop)
    }

    pub fn forward(&self, request: &Request, message: Json) {
        if request.command == "disconnect" {
            self.close();
            self.outlet.respond(request, Ok(json!({})));
        } else if let Err(error) = self.client.post(&self.path, Some(with_lines_of_this_disk(message, self.first_line)))
        {
            self.outlet.respond(request, Err(error.message));
        }
    }

    /// If the service does not hear of it, the session lapses a moment later.
    pub fn close(&self) {
        if !self.is_over.swap(true, Relaxed) {
            drop(self.client.delete(&self.path));
        }
    }
}
