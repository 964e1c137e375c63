//! What supervisors and hostile networks see: readiness, systemd, and idle connections.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use greenroom_test_support::{IDLE, PATIENCE, Process, Service, World, poll, square};
use serde_json::json;

/// Up to the end of the connection, which a reset is too.
fn rest_of(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let ending = stream.read_to_end(&mut bytes);
    assert!(!ending.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock), "it is still open");
    String::from_utf8_lossy(&bytes).into()
}

#[test]
fn probes_answer_while_the_world_starts_and_requests_wait_for_it() {
    // The start cannot end until this pipe has been given a key.
    let world = World::new(&[("main.lua", IDLE)]);
    let key = world.beside("data/sessions.key");
    fs::create_dir(world.beside("data")).unwrap();
    assert!(Command::new("mkfifo").arg(&key).status().unwrap().success());
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let process = Process::start(&mut world.command("serve", &["--listen", &address, "--data", "data"]));
    let service = Service { process, address };
    poll(|| TcpStream::connect(&service.address).ok());
    assert_eq!(service.get("/healthz").status, 200);
    service.get("/readyz").assert_error(503, "starting", "recovered");
    assert_eq!(service.metric("greenroom_ready"), Some(0.0));

    let early = service.begin("GET", "/v1/world", &[], "");
    fs::write(key, [7; 32]).unwrap();
    assert_eq!(early.finish().ok()["actors"], 1);
    assert_eq!((service.get("/readyz").status, service.metric("greenroom_ready")), (200, Some(1.0)));
}

#[test]
fn systemd_hears_of_readiness_life_and_the_stop() {
    let world = World::new(&[("main.lua", IDLE)]);
    let (path, mut buffer) = (world.beside("notify"), [0; 64]);
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let service = Service::start(world.serve_command(&[]).env("NOTIFY_SOCKET", &path).env("WATCHDOG_USEC", "400000"));
    let mut states = std::iter::repeat_with(|| socket.recv(&mut buffer).map(|size| buffer[..size].to_vec()).unwrap());
    assert_eq!(states.next().unwrap(), b"READY=1");
    service.post("/v1/world/pause", "").ok();
    assert!(states.by_ref().take(6).all(|state| state == b"WATCHDOG=1"));
    service.stop();
    assert!(states.any(|state| state == b"STOPPING=1"));
}

#[test]
fn token_comes_from_a_file_as_editors_save_it() {
    let world = World::new(&[("main.lua", IDLE)]);
    let flags = ["--set", "server.admin_token_file=the token"];
    for text in ["hunter2", "hunter2\n", "\u{feff}hunter2\r\n\r\n"] {
        fs::write(world.beside("the token"), text).unwrap();
        let service = world.serve(&flags);
        let statuses = [&[][..], &["Authorization: Bearer hunter2"]]
            .map(|with| service.request("GET", "/v1/world", with, "").status);
        assert_eq!(statuses, [401, 200]);
    }
    for text in ["", "\n", "hunter2 x"] {
        fs::write(world.beside("the token"), text).unwrap();
        let outcome = Process::start(&mut world.serve_command(&flags)).finish();
        outcome.assert_refused(&["the token", "one line"]);
        assert!(!outcome.stderr.contains("hunter2"));
    }
}

#[test]
fn idle_sockets_are_closed_and_a_client_that_answers_pings_is_not() {
    let service = square().serve(&["--set", "server.idle_seconds=4"]);
    let request = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let sockets = [String::new(), "GET /hea".into(), format!("{request}GET /hea")].map(|start| {
        let mut stream = service.connect();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    });
    let (mute, deaf, mut lively) = (service.try_socket(&[]).unwrap(), service.play("bob"), service.play("ann"));
    service.eval("ann", "task.delay(10, client.send, 'still here') return").ok();
    lively.until(|frame| frame["name"] == "still here");
    assert_eq!(sockets.map(|stream| rest_of(stream).contains("200 OK")), [false, false, true]);
    assert_eq!(service.value("bob", "self.history"), json!(["connected", "idle"]));
    assert_eq!(mute.closing(), "unauthorized");
    drop(deaf);
}

#[test]
fn labels_do_not_grow_with_what_clients_ask_for() {
    let service = World::new(&[("main.lua", IDLE)]).serve(&[]);
    for number in 0..5 {
        [
            format!("/odd{number}"),
            format!("/v1/odd{number}"),
            format!("/v1/actors/odd{number}"),
            format!("/web/odd{number}"),
        ]
        .iter()
        .for_each(|path| assert_eq!(service.get(path).status, 404));
    }
    assert!(!service.get("/metrics").body.contains("odd"));
    assert_eq!(service.metric(r#"greenroom_http_requests_total{route="/v1/actors/{ref}",status="404"}"#), Some(5.0));
}
