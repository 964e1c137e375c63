//! A WebSocket client, and the ways in which it can leave.

use std::io::Write;
use std::net::TcpStream;

use greenroom_test_support::Service;
use serde_json::{Value as Json, json};
use tungstenite::{Message, WebSocket};

use crate::Result;

type Socket = WebSocket<TcpStream>;

/// A player, with an actor that is spawned for it.
pub struct Guest {
    actor: String,
    token: Json,
    socket: Socket,
}

impl Guest {
    pub fn arrive(service: &Service, x: f64, y: f64) -> Result<Self> {
        let spawned = create(service, "/v1/actors", json!({ "kind": "visitor", "x": x, "y": y }))?;
        let actor = spawned["id"].as_str().ok_or("a spawn gave no id")?.to_owned();
        let session = json!({ "actor": actor, "view_radius": 12, "seconds": 600 });
        let token = create(service, "/v1/sessions", session)?["token"].take();
        let mut socket = greet(service, &token)?;
        send(&mut socket, json!({ "type": "send", "name": "stumble" }))?;
        send(&mut socket, json!({ "type": "call", "id": 1, "name": "echo", "payload": actor }))?;
        let reply = expect(&mut socket, "reply")?;
        if reply["reply"] != actor {
            return Err(format!("the echo of {actor} was {reply}").into());
        }
        Ok(Self { actor, token, socket })
    }

    /// `turn` picks the way. The actor is stopped in each.
    pub fn leave(mut self, service: &Service, turn: u64) -> Result {
        let mut open = None;
        match turn % 6 {
            0 => {
                self.socket.close(None)?;
                while self.socket.read().is_ok() {}
            }
            // With views unread, closing the socket resets the connection.
            1 => drop(self.socket),
            2 => {
                self.socket.get_mut().write_all(&[0x81, 0xFE, 0x10])?;
                drop(self.socket);
            }
            3 => drop((greet(service, &self.token)?, self.socket)),
            4 => drop((connect(service)?, TcpStream::connect(&service.address)?, self.socket)),
            _ => open = Some(self.socket),
        }
        service.request("DELETE", &format!("/v1/actors/{}", self.actor), &[], "").ok();
        if let Some(mut socket) = open {
            expect(&mut socket, "error")?;
        }
        Ok(())
    }
}

/// With a null token, it is an admin's stream.
pub fn greet(service: &Service, token: &Json) -> Result<Socket> {
    let mut socket = connect(service)?;
    send(&mut socket, json!({ "type": "hello", "token": token }))?;
    expect(&mut socket, "welcome")?;
    Ok(socket)
}

pub fn create(service: &Service, path: &str, body: Json) -> Result<Json> {
    let response = service.post(path, &body.to_string());
    if response.status == 201 { Ok(response.json()) } else { Err(format!("{path}: {}", response.body).into()) }
}

fn connect(service: &Service) -> Result<Socket> {
    Ok(service.try_socket(&[]).map_err(|status| format!("the handshake got status {status}"))?.0)
}

fn send(socket: &mut Socket, frame: Json) -> Result {
    Ok(socket.send(frame.to_string().into())?)
}

/// Reads up to the next frame of that type.
fn expect(socket: &mut Socket, kind: &str) -> Result<Json> {
    loop {
        let Message::Text(text) = socket.read()? else { continue };
        let frame: Json = serde_json::from_str(&text)?;
        if frame["type"] == kind {
            return Ok(frame);
        }
    }
}
