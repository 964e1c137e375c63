//! `attach`: the session runs in the service, and the adapter carries its messages over HTTP.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use greenroom_engine::host_api;
use greenroom_script::code_lines;
use serde_json::{Value as Json, json};

use crate::commands::console::{ApiClient, token};
use crate::debug::{Arguments, Outlet, Request};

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
    let text = path.filter(|path| Path::new(path).is_file()).and_then(|path| std::fs::read(path).ok());
    let Some(lines) = text.and_then(|text| code_lines(host_api(), &text)) else { return message };
    for breakpoint in message["arguments"]["breakpoints"].as_array_mut().into_iter().flatten() {
        let wished = breakpoint["line"].as_u64().and_then(|line| u32::try_from(line).ok()?.checked_add(1 - first_line));
        if let Some(line) = wished.and_then(|line| lines.range(line..).next()) {
            (breakpoint["line"], breakpoint["hasCode"]) = ((line + first_line - 1).into(), true.into());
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
            let problem = loop {
                match client.get(&path) {
                    Ok(answer) => {
                        let messages = answer["messages"].as_array().into_iter().flatten();
                        messages.filter(|message| message.is_object()).for_each(|message| outlet.send(message.clone()));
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
