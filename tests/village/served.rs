//! The village as a service, which an operator calls over HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::project;

/// The village, served on a free port until this is dropped.
struct Service {
    process: Child,
    address: String,
}

impl Service {
    fn start(flags: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_greenroom"));
        command.arg("serve").arg(project("scripts")).args(["--listen", "127.0.0.1:0"]).args(flags);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = log.find_map(|line| Some(line.split_once("listening on http://")?.1.trim().to_owned()));
        Self { address: address.expect("the service says where it listens"), process }
    }

    /// Gives the body of an answer, which must be a success.
    fn request(&self, method: &str, path: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = format!("{method} {path} HTTP/1.1\r\nHost: {}\r\nConnection: close", self.address);
        write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 2"), "{answer}");
        answer.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    fn call(&self, actor: &str, name: &str, payload: &str) -> Value {
        let answer = self.request("POST", &format!("/v1/actors/{actor}/call/{name}"), payload);
        serde_json::from_str::<Value>(&answer).unwrap()["reply"].take()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn operator_can_shop_talk_and_kill_a_guard() {
    let mut service = Service::start(&["--set", "settings.guard.hiring_seconds=0.1"]);
    let receipt = service.call("shopkeeper", "buy", r#"{"item":"bread"}"#);
    assert_eq!(receipt, json!({ "item": "bread", "price": 2, "left": 19 }));
    assert_eq!(service.call("wizard", "talk", ""), "Ask me about the wolf, the guards or the weather.");
    assert_eq!(service.call("shopkeeper", "buy", r#"{"item":"fish","coins":null}"#)["price"], 2);
    assert_eq!(service.call("town_clock", "time", "")["day"], 1);

    service.request("POST", "/v1/actors/square_guard/send/hurt", r#"{"damage":100}"#);
    let chronicle = BufReader::new(service.process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    assert!(chronicle.take(20).any(|line| line.contains("You are the new square_guard.")));
    assert_eq!(service.call("wizard", "talk", r#"{"topic":"guards"}"#), "I did warn the last square_guard.");

    let metrics = service.request("GET", "/metrics", "");
    for sample in ["sales 2", "guards_hired 1", "day 1"] {
        assert!(metrics.lines().any(|line| line == format!("greenroom_script_{sample}")), "{sample} in {metrics}");
    }
}

#[test]
fn operator_can_tell_the_player_where_to_walk_and_what_to_hit() {
    let service = Service::start(&[]);
    assert_eq!(service.call("player", "walk?timeout=60", r#"{"x":36.5,"y":25.5}"#), true);
    let status = service.call("player", "status", "");
    assert_eq!((&status["x"], &status["y"]), (&json!(36.5), &json!(25.5)));
    for (name, order, refusal) in [
        ("walk", r#"{"x":0.5,"y":0.5}"#, "unreachable"),
        ("hit", r#"{"target":"wizard"}"#, "out_of_reach"),
        ("hit", r#"{"target":"dragon"}"#, "no_target"),
    ] {
        let answer = service.request("POST", &format!("/v1/actors/player/call/{name}?timeout=60"), order);
        assert!(answer.contains(refusal), "{answer}");
    }
}
