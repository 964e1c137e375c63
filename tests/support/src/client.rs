//! A running service, and just enough HTTP to send it anything.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::process::{Outcome, PATIENCE, Process, poll_within};

pub struct Service {
    pub process: Process,
    pub address: String,
}

impl Service {
    /// Starts a `serve` command whose log is piped, and returns when it listens.
    pub fn start(command: &mut Command) -> Self {
        Self::start_within(PATIENCE, command)
    }

    /// Like [`Self::start`], for a world that takes long to load.
    pub fn start_within(patience: Duration, command: &mut Command) -> Self {
        let mut process = Process::start(command);
        let address = poll_within(patience, || {
            assert!(!process.has_ended(), "it ended before it listened");
            let log = process.stderr.text();
            let (_, rest) = log.split_once("listening on http://")?;
            Some(rest.split_once(['\n', '"'])?.0.to_owned())
        });
        Self { process, address }
    }

    /// `headers` are whole lines. `Host` is the service's own address unless they give one.
    pub fn begin(&self, method: &str, path: &str, headers: &[&str], body: &str) -> Pending {
        self.try_begin(method, path, headers, body).unwrap()
    }

    pub fn try_begin(&self, method: &str, path: &str, headers: &[&str], body: &str) -> io::Result<Pending> {
        let mut head = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        headers.iter().for_each(|header| head += &format!("{header}\r\n"));
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(format!("{head}\r\n{body}").as_bytes())?;
        Ok(Pending(stream))
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    pub fn request(&self, method: &str, path: &str, headers: &[&str], body: &str) -> Response {
        self.begin(method, path, headers, body).finish()
    }

    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, body: &str) -> Response {
        self.request("POST", path, &[], body)
    }

    pub fn post_with_key(&self, path: &str, key: &str, body: &str) -> Response {
        self.request("POST", path, &[&format!("Idempotency-Key: {key}")], body)
    }

    pub fn tick(&self) -> u64 {
        self.get("/v1/world").ok()["tick"].as_u64().unwrap()
    }

    /// As an operator would. Dropping a service kills it instead.
    #[track_caller]
    pub fn stop(self) -> Outcome {
        self.process.signal(Signal::TERM);
        let outcome = self.process.finish();
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        outcome
    }

    /// The reply to a call that must succeed.
    #[track_caller]
    pub fn ask(&self, actor: &str, name: &str) -> Json {
        self.ask_with(actor, name, "")
    }

    /// The reply to a call that must succeed. `payload` is JSON.
    #[track_caller]
    pub fn ask_with(&self, actor: &str, name: &str, payload: &str) -> Json {
        self.post(&format!("/v1/actors/{actor}/call/{name}?timeout=60"), payload).ok()["reply"].take()
    }

    pub fn eval(&self, actor: &str, code: &str) -> Response {
        self.post(&format!("/v1/actors/{actor}/eval?timeout=60"), &json!({ "code": code }).to_string())
    }

    /// The value of one series, given with its labels.
    pub fn metric(&self, series: &str) -> Option<f64> {
        value_in(&self.get("/metrics").body, series)
    }

    /// Whether this process of a standby has the role.
    pub fn has_role(&self, role: &str) -> bool {
        let series = format!("greenroom_standby_role{{role=\"{role}\"");
        self.get("/metrics").body.lines().any(|line| line.starts_with(&series) && line.ends_with(" 1"))
    }

    /// The values of several series, from one scrape. Each must exist.
    pub fn metrics<const N: usize>(&self, series: [&str; N]) -> [f64; N] {
        let scrape = self.get("/metrics").body;
        series.map(|series| value_in(&scrape, series).unwrap_or_else(|| panic!("there is no {series}")))
    }
}

fn value_in(scrape: &str, series: &str) -> Option<f64> {
    scrape.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

/// A request that is sent, and whose response has not been read.
pub struct Pending(TcpStream);

impl From<TcpStream> for Pending {
    fn from(stream: TcpStream) -> Self {
        Self(stream)
    }
}

impl Pending {
    pub fn finish(self) -> Response {
        self.try_finish().unwrap()
    }

    /// The head in lower case, and a body that need not be text.
    pub fn finish_bytes(mut self) -> (String, Vec<u8>) {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|four| four == b"\r\n\r\n").unwrap() + 4);
        (String::from_utf8(bytes).unwrap().to_lowercase(), body)
    }

    pub fn try_finish(mut self) -> Result<Response, String> {
        let mut bytes = Vec::new();
        // A server that refuses a body unread may reset the connection after its answer.
        let ending = self.0.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").ok_or_else(|| format!("no answer: {ending:?}"))?;
        Ok(Response { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() })
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn json(&self) -> Json {
        assert!(self.head.contains("content-type: application/json"), "{self:?}");
        let mut deserializer = serde_json::Deserializer::from_str(&self.body);
        deserializer.disable_recursion_limit();
        Json::deserialize(&mut deserializer).unwrap()
    }

    #[track_caller]
    pub fn ok(&self) -> Json {
        assert_eq!(self.status, 200, "{}", self.body);
        self.json()
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, part: &str) {
        let error = &self.json()["error"];
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{}", self.body);
        assert!(error["message"].as_str().unwrap().contains(part), "{part:?} is not in {}", self.body);
    }
}
