use greenroom_test_support::poll;

use crate::history::{BANK, DATA, PAY, bank};

#[test]
fn repeat_takes_effect_once_and_gets_the_first_answer_across_restarts() {
    let world = bank();
    for is_killed in [true, false, true] {
        let service = world.serve(&DATA);
        for _ in 0..2 {
            assert_eq!(service.post_with_key(PAY, "call", "1").ok()["reply"], 1);
            assert_eq!(service.post_with_key("/v1/actors/main/send/pay", "send", "10").status, 202);
            service.post_with_key("/v1/actors/main/eval", "eval", r#"{"code": "self:on_pay(100)"}"#).ok();
        }
        assert_eq!(service.ask("main", "coins"), 111);
        if !is_killed {
            service.stop();
        }
    }
}

#[test]
fn key_cannot_be_used_for_another_request() {
    let world = bank();
    let service = world.serve(&[]);
    service.post_with_key(PAY, "key", "1").ok();
    for (path, body) in [
        (PAY, "2"),
        ("/v1/actors/main/send/pay", "1"),
        ("/v1/actors/main/revive", ""),
        ("/v1/reload", ""),
        ("/v1/saves", ""),
    ] {
        service.post_with_key(path, "key", body).assert_error(409, "key_reused", "Idempotency-Key");
    }
    service.post_with_key(PAY, &"k".repeat(256), "1").assert_error(400, "bad_name", "idempotency key");
    let two_keys = ["Idempotency-Key: a", "Idempotency-Key: b"];
    service.request("POST", PAY, &two_keys, "1").assert_error(400, "bad_request", "more than once");
    assert_eq!(service.ask("main", "coins"), 1);
}

#[test]
fn repeated_save_and_reload_happen_once() {
    let world = bank();
    let service = world.serve(&DATA);
    let both = || {
        let saved = service.post_with_key("/v1/saves", "save", "");
        assert_eq!(saved.status, 201, "{}", saved.body);
        (saved.json()["name"].take(), service.post_with_key("/v1/reload", "reload", "").ok())
    };
    let first = both();
    world.write("main.lua", format!("{BANK} -- edited"));
    assert_eq!(both(), first);
    assert_eq!(service.get("/v1/world").ok()["scripts_version"], first.1["scripts_version"]);
    assert_eq!(service.get("/v1/saves").ok()["saves"].as_array().unwrap().len(), 1);
    let name = first.0.as_str().unwrap();
    assert!(name.starts_with("tick-") && world.beside(&format!("data/saves/{name}.save")).exists(), "{name}");
}

#[test]
fn keys_are_forgotten_by_number_and_by_age() {
    let world = bank();
    let service = world.serve(&["--set", "limits.idempotency_keys=1"]);
    let replies = ["a", "a", "b", "a"].map(|key| service.post_with_key(PAY, key, "1").ok()["reply"].take());
    assert_eq!(replies, [1, 1, 2, 3]);
    let service = world.serve(&["--set", "limits.idempotency_seconds=0.05"]);
    poll(|| (service.post_with_key(PAY, "a", "1").ok()["reply"] == 2).then_some(()));
}
