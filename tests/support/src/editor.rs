//! An editor's side of the Debug Adapter Protocol.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::process::{PATIENCE, chosen_binary, greenroom};

/// Runs `greenroom debug`, and ends it when it is dropped.
pub struct Editor {
    pub adapter: Child,
    messages: Receiver<Json>,
    events: VecDeque<Json>,
    seq: u64,
    /// How long it waits for a message.
    pub patience: Duration,
    /// The text of every `output` event so far.
    pub output: String,
    /// The part of that which scripts have printed.
    pub printed: String,
    /// The body of the last `stopped` event.
    pub stop: Json,
}

/// What an editor shows at a stop.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub thread: String,
    /// The file and line of each frame, innermost first.
    pub frames: Vec<(String, u64)>,
    pub locals: BTreeMap<String, String>,
}

impl View {
    pub fn line(&self) -> u64 {
        self.frames[0].1
    }
}

fn read_message(from: &mut impl BufRead) -> Option<Json> {
    let mut header = String::new();
    from.read_line(&mut header).ok()?;
    let mut body = vec![0; header.strip_prefix("Content-Length: ")?.trim().parse::<usize>().ok()? + 2];
    from.read_exact(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}

impl Editor {
    /// It has sent `initialize`.
    pub fn start() -> Self {
        let mut command = std::process::Command::new(chosen_binary());
        greenroom(&[]).get_envs().for_each(|(name, _)| _ = command.env_remove(name));
        let scratch = std::env::temp_dir();
        let mut adapter =
            command.arg("debug").current_dir(scratch).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, (sender, messages)) = (BufReader::new(adapter.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            std::iter::from_fn(|| read_message(stdout.by_ref())).try_for_each(|message| sender.send(message))
        });
        let (events, output, printed, stop) = Default::default();
        let mut editor = Self { adapter, messages, events, seq: 0, patience: PATIENCE, output, printed, stop };
        editor.ask("initialize", json!({ "adapterID": "greenroom" }));
        editor
    }

    /// It has sent `launch` or `attach`, and can set breakpoints before it calls [`Self::begin`].
    #[track_caller]
    pub fn open(request: &str, arguments: Json) -> Self {
        let mut editor = Self::start();
        editor.ask(request, arguments);
        editor.event("initialized");
        editor
    }

    pub fn begin(&mut self) {
        self.ask("configurationDone", json!({}));
    }

    /// Takes in the next message, and returns it if it is a response.
    #[track_caller]
    fn receive(&mut self) -> Option<Json> {
        let Ok(message) = self.messages.recv_timeout(self.patience) else {
            panic!("the adapter has ended or hangs; its output:\n{}", self.output)
        };
        match message["event"].as_str() {
            Some("output") => {
                let text = message["body"]["output"].as_str().unwrap();
                self.output += text;
                self.printed += if message["body"]["category"] == "stdout" { text } else { "" };
            }
            Some(_) => self.events.push_back(message),
            None => return Some(message),
        }
        None
    }

    /// The response's body, or its message if it has failed.
    #[track_caller]
    pub fn try_ask(&mut self, command: &str, arguments: Json) -> Result<Json, String> {
        self.seq += 1;
        let body =
            json!({ "seq": self.seq, "type": "request", "command": command, "arguments": arguments }).to_string();
        let frame = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.adapter.stdin.as_mut().unwrap().write_all(frame.as_bytes()).unwrap();
        loop {
            if let Some(mut response) = self.receive() {
                assert_eq!(response["request_seq"], self.seq);
                let problem = response["message"].as_str().map(str::to_owned);
                return if response["success"] == true { Ok(response["body"].take()) } else { Err(problem.unwrap()) };
            }
        }
    }

    #[track_caller]
    pub fn ask(&mut self, command: &str, arguments: Json) -> Json {
        match self.try_ask(command, arguments) {
            Ok(body) => body,
            Err(problem) => panic!("{command}: {problem}"),
        }
    }

    /// The next event that has one of these names.
    #[track_caller]
    pub fn event_among(&mut self, names: &[&str]) -> Json {
        loop {
            match self.events.iter().position(|event| names.iter().any(|name| event["event"] == *name)) {
                Some(place) => return self.events.remove(place).unwrap(),
                None => assert_eq!(self.receive(), None),
            }
        }
    }

    /// The body of the next such event.
    #[track_caller]
    pub fn event(&mut self, name: &str) -> Json {
        self.event_among(&[name])["body"].take()
    }

    #[track_caller]
    pub fn wait_for_output(&mut self, part: &str) {
        while !self.output.contains(part) {
            assert_eq!(self.receive(), None);
        }
    }

    /// Replaces a file's breakpoints, and gives what the adapter says of them.
    #[track_caller]
    pub fn set_breakpoints(&mut self, file: &Path, breakpoints: Json) -> Json {
        self.ask("setBreakpoints", json!({ "source": { "path": file }, "breakpoints": breakpoints }))["breakpoints"]
            .take()
    }

    /// Waits for the next stop. `None` if the world ends first.
    #[track_caller]
    pub fn next_stop(&mut self) -> Option<View> {
        let mut event = self.event_among(&["stopped", "terminated"]);
        self.stop = event["body"].take();
        (event["event"] == "stopped").then(|| self.view())
    }

    #[track_caller]
    pub fn stopped(&mut self) -> View {
        let Some(view) = self.next_stop() else { panic!("the world has ended; its output:\n{}", self.output) };
        view
    }

    /// Sends `continue`, a step or `pause`.
    #[track_caller]
    pub fn send(&mut self, command: &str) {
        self.ask(command, json!({ "threadId": self.stop["threadId"] }));
    }

    /// The same, and waits for the next stop.
    #[track_caller]
    pub fn go(&mut self, command: &str) -> View {
        self.send(command);
        self.stopped()
    }

    #[track_caller]
    pub fn frames(&mut self) -> Vec<Json> {
        self.ask("stackTrace", json!({ "threadId": self.stop["threadId"] }))["stackFrames"].as_array().unwrap().clone()
    }

    /// The references of a frame's scopes.
    #[track_caller]
    pub fn scopes(&mut self, level: usize) -> Vec<Json> {
        let frame = self.frames()[level]["id"].take();
        let scopes = self.ask("scopes", json!({ "frameId": frame }));
        scopes["scopes"].as_array().unwrap().iter().map(|scope| scope["variablesReference"].clone()).collect()
    }

    /// Each variable's text by its name.
    #[track_caller]
    pub fn variables(&mut self, reference: &Json) -> BTreeMap<String, String> {
        let (list, text) = (self.ask("variables", json!({ "variablesReference": reference })), |text: &Json| {
            text.as_str().unwrap().to_owned()
        });
        list["variables"].as_array().unwrap().iter().map(|each| (text(&each["name"]), text(&each["value"]))).collect()
    }

    #[track_caller]
    pub fn view(&mut self) -> View {
        let thread = self.ask("threads", json!({}))["threads"][0]["name"].as_str().unwrap().into();
        let place = |frame: &Json| (frame["source"]["name"].as_str().unwrap().into(), frame["line"].as_u64().unwrap());
        let frames: Vec<_> = self.frames().iter().map(place).collect();
        let scope = (!frames.is_empty()).then(|| self.scopes(0).remove(0));
        View { thread, frames, locals: scope.map(|scope| self.variables(&scope)).unwrap_or_default() }
    }

    /// As if typed in the debug console, in the innermost frame.
    #[track_caller]
    pub fn evaluate(&mut self, code: &str) -> Result<String, String> {
        let result = self.try_ask("evaluate", json!({ "expression": code, "context": "repl" }))?;
        Ok(result["result"].as_str().unwrap().into())
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.adapter.kill();
        let _ = self.adapter.wait();
    }
}
