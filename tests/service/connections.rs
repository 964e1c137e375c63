//! Who gets in when `server.connections` are open.

use std::io::{Read, Write};
use std::net::TcpStream;

use greenroom_test_support::{Service, poll, square};
use serde_json::json;

const ADMIN: &str = "Authorization: Bearer t0ken";
const UPGRADE: &str = "GET /v1/stream HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n";

fn serve(connections: usize) -> Service {
    let limit = format!("server.connections={connections}");
    square().serve(&["--set", &limit, "--set", "server.idle_seconds=600", "--set", "server.admin_token=t0ken"])
}

fn send(service: &Service, text: &str) -> TcpStream {
    let mut stream = service.connect();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

#[test]
fn strangers_keep_out_no_probe_admin_or_player_and_end_no_stream_or_request() {
    let service = serve(40);
    let session = |actor| service.session_as(&[ADMIN], json!({ "actor": actor }));
    let mut ann = service.hello(&session("ann"));
    ann.next_of("welcome");
    let wait = r#"{"code": "log.info('waiting') repeat task.wait() until self.is_over return 1"}"#;
    let waiting = service.begin("POST", "/v1/actors/far/eval?timeout=60", &[ADMIN], wait);
    service.process.stderr.wait_for("waiting");

    for opening in [
        "",
        "GET /hea",
        "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\nGET /hea",
        "POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
        UPGRADE,
    ] {
        let _strangers = [(); 100].map(|()| send(&service, opening));
        for path in ["/healthz", "/readyz", "/metrics", "/v1/world"] {
            assert_eq!(service.request("GET", path, &[ADMIN], "").status, 200, "{path} after {opening:?}");
        }
        for token in [session("bob"), "t0ken".into()] {
            assert_eq!(service.hello(&token).next().unwrap()["type"], "welcome", "after {opening:?}");
        }
        poll(|| (service.metric("greenroom_http_connections") <= Some(40.0)).then_some(()));
    }
    assert_eq!(ann.call("echo", json!(1))["reply"], 1);
    service.request("POST", "/v1/actors/far/eval?timeout=60", &[ADMIN], r#"{"code": "self.is_over = true"}"#).ok();
    assert_eq!(waiting.finish().ok()["results"], json!([1]));
    assert!(service.metric("greenroom_http_connections_evicted_total") >= Some(60.0));
}

#[test]
fn streams_leave_room_for_requests() {
    let service = serve(16);
    let (mut late, mut streams) = (service.try_socket(&[]).unwrap(), Vec::new());
    for _ in 0..14 {
        streams.push(service.hello("t0ken"));
        streams.last_mut().unwrap().next_of("welcome");
    }
    late.send(json!({ "type": "hello", "token": "t0ken" }));
    assert_eq!(late.closing(), "busy");
    assert_eq!(service.try_socket(&[]).err(), Some(503));
    assert_eq!(["/healthz", "/v1/world"].map(|path| service.request("GET", path, &[ADMIN], "").status), [200; 2]);
    drop(streams);
    poll(|| service.try_socket(&[]).ok());
}

#[test]
fn connection_is_refused_only_when_none_can_be_evicted() {
    let service = serve(1);
    let mut only = service.hello("t0ken");
    only.next_of("welcome");
    let mut answer = String::new();
    service.connect().read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 503") && answer.contains("server.connections"), "{answer}");
}
