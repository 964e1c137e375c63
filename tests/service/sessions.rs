//! A session token can do nothing but be one actor's client.

use greenroom_test_support::{Service, poll, square};
use serde_json::{Value as Json, json};

const ADMIN: &str = "Authorization: Bearer t0ken";

fn guarded() -> Service {
    square().serve(&["--set", "server.admin_token=t0ken", "--set", "log.level=trace"])
}

#[test]
fn it_opens_no_admin_route() {
    for (service, headers) in [(guarded(), &[ADMIN][..]), (square().serve(&[]), &[])] {
        let token = service.session_as(headers, json!({ "actor": "ann" }));
        let (document, mut tried) = (service.get("/openapi.json").ok(), 0);
        let paths = document["paths"].as_object().unwrap();
        for (path, methods) in paths.iter().filter(|(path, _)| path.starts_with("/v1") && *path != "/v1/stream") {
            for method in methods.as_object().unwrap().keys() {
                let path = path.replace("{ref}", "ann").replace("{name}", "cheat");
                let response =
                    service.request(&method.to_uppercase(), &path, &[&format!("Authorization: Bearer {token}")], "");
                assert_eq!(response.status, 401, "{method} {path}");
                tried += 1;
            }
        }
        assert!(tried > 20);
        assert!(!service.stop().stderr.contains(&token[token.len() - 32..]));
    }
}

#[test]
fn it_reaches_no_other_handler_and_no_other_actor() {
    let service = square().serve(&[]);
    let mut ann = service.play("ann");
    for name in ["cheat", "on_cheat", "../cheat", "connected", "init", "client_whoami", "\0cheat", "bob/whoami"] {
        assert_eq!(ann.call(name, Json::Null)["error"]["code"], "no_handler", "{name}");
    }
    for field in ["to", "actor"] {
        ann.send(json!({ "type": "call", "id": 1, "name": "whoami", field: "bob" }));
        assert_eq!(ann.next_of("reply")["error"]["code"], "bad_request");
    }
    for token in [service.session("bob"), String::new()] {
        ann.send(json!({ "type": "hello", "token": token }));
        assert_eq!(ann.call("whoami", Json::Null)["reply"], service.value("ann", "actor.id()"));
    }
    assert_eq!(service.value("ann", "self.has_cheated"), Json::Null);
    assert_eq!(service.value("bob", "#self.history"), 0);
    service.post("/v1/actors/ann/call/client_whoami", "").assert_error(400, "bad_name", "reserved");
}

#[test]
fn it_cannot_be_altered() {
    let service = square().serve(&[]);
    let token = service.session("ann");
    for place in (0..token.len()).step_by(3) {
        let mut forged = token.clone();
        forged.replace_range(place..=place, if &token[place..=place] == "4" { "5" } else { "4" });
        assert_eq!(service.hello(&forged).closing(), "unauthorized", "{forged}");
    }
    assert_eq!(service.hello(&token[..token.len() - 1]).closing(), "unauthorized");
    assert_eq!(square().serve(&[]).hello(&token).closing(), "unauthorized");
    assert_eq!(service.value("ann", "#self.history"), 0);
}

#[test]
fn nothing_works_after_it_expires() {
    let service = square().serve(&[]);
    let (token, ann) = poll(|| {
        let token = service.session_as(&[], json!({ "actor": "ann", "seconds": 1 }));
        let mut ann = service.hello(&token);
        (ann.next().unwrap()["type"] == "welcome").then_some((token, ann))
    });
    assert_eq!([ann.closing(), service.hello(&token).closing()], ["expired"; 2]);
    assert_eq!(service.try_socket(&[("authorization", &format!("Bearer {token}"))]).err(), Some(401));
    poll(|| (service.value("ann", "self.history") == json!(["connected", "expired"])).then_some(()));
}

#[test]
fn stream_shows_nothing_without_a_token() {
    let service = guarded();
    for first in [json!({ "type": "hello" }), json!({ "type": "hello", "token": "t0ke" }), json!({ "type": "send" })] {
        let mut socket = service.try_socket(&[]).unwrap();
        socket.send(first);
        assert_eq!(socket.next().unwrap()["error"]["code"], "unauthorized");
        assert_eq!(socket.next(), Err("unauthorized".into()));
    }
    assert_eq!(service.hello("t0ken").next().unwrap()["role"], "admin");
    assert_eq!(service.try_socket(&[("authorization", "Bearer t0ken")]).unwrap().next().unwrap()["role"], "admin");
    assert!(!service.stop().stderr.contains("t0ke"));
}

#[test]
fn another_sites_page_or_a_proxys_client_can_be_a_player_but_never_an_admin() {
    let service = square().serve(&[]);
    for header in [
        ("origin", "https://page.example"),
        ("host", "page.example"),
        ("forwarded", "for=192.0.2.1"),
        ("x-forwarded-for", "192.0.2.1"),
        ("x-forwarded-proto", "https"),
        ("x-real-ip", "192.0.2.1"),
        ("via", "1.1 edge"),
    ] {
        let mut socket = service.try_socket(&[header]).unwrap();
        socket.send(json!({ "type": "hello" }));
        assert_eq!(socket.next().unwrap()["error"]["code"], "unauthorized");
        let mut socket = service.try_socket(&[header]).unwrap();
        socket.send(json!({ "type": "hello", "token": service.session("ann") }));
        assert_eq!(socket.next().unwrap()["role"], "player");
    }
}

#[test]
fn bad_request_for_one_names_the_field() {
    let service = square().serve(&[]);
    for (body, part) in [
        ("", "object"),
        ("{}", "actor"),
        (r#"{"actor": "ann", "radius": 3}"#, "view_radius"),
        (r#"{"actor": "ann", "view_radius": -1}"#, "view_radius"),
        (r#"{"actor": "ann", "seconds": 0}"#, "seconds"),
        (r#"{"actor": "ann", "seconds": "60"}"#, "seconds"),
    ] {
        service.post("/v1/sessions", body).assert_error(400, "bad_request", part);
    }
    service.post("/v1/sessions", r#"{"actor": "nobody"}"#).assert_error(404, "no_actor", "");
}
