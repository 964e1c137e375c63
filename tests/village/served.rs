//! The village as a service, which an operator calls over HTTP.

use greenroom_test_support::{Service, greenroom, poll, project};
use serde_json::json;

fn serve_village(flags: &[&str]) -> Service {
    Service::start(greenroom(&["serve", "--listen", "127.0.0.1:0"]).arg(project("scripts")).args(flags))
}

#[test]
fn operator_can_shop_talk_and_kill_a_guard() {
    let service = serve_village(&["--set", "settings.guard.hiring_seconds=0.1"]);
    let receipt = service.ask_with("shopkeeper", "buy", r#"{"item":"bread"}"#);
    assert_eq!(receipt, json!({ "item": "bread", "price": 2, "left": 19 }));
    assert_eq!(service.ask_with("wizard", "talk", ""), "Ask me about the wolf, the guards or the weather.");
    assert_eq!(service.ask_with("shopkeeper", "buy", r#"{"item":"fish","coins":null}"#)["price"], 2);
    assert_eq!(service.ask_with("town_clock", "time", "")["day"], 1);

    assert_eq!(service.post("/v1/actors/square_guard/send/hurt", r#"{"damage":100}"#).status, 202);
    let is_replaced = poll(|| {
        let chronicle = service.process.stdout.text();
        let is_replaced = chronicle.lines().take(20).any(|line| line.contains("You are the new square_guard."));
        (is_replaced || chronicle.lines().count() > 20).then_some(is_replaced)
    });
    assert!(is_replaced, "{}", service.process.stdout.text());
    assert_eq!(service.ask_with("wizard", "talk", r#"{"topic":"guards"}"#), "I did warn the last square_guard.");

    let metrics = service.get("/metrics").body;
    for sample in ["sales 2", "guards_hired 1", "day 1"] {
        assert!(metrics.lines().any(|line| line == format!("greenroom_script_{sample}")), "{sample} in {metrics}");
    }
}

#[test]
fn operator_can_tell_the_player_where_to_walk_and_what_to_hit() {
    let service = serve_village(&[]);
    assert_eq!(service.ask_with("player", "walk", r#"{"x":36.5,"y":25.5}"#), true);
    let status = service.ask_with("player", "status", "");
    assert_eq!((&status["x"], &status["y"]), (&json!(36.5), &json!(25.5)));
    for (name, order, refusal) in [
        ("walk", r#"{"x":0.5,"y":0.5}"#, "unreachable"),
        ("hit", r#"{"target":"wizard"}"#, "out_of_reach"),
        ("hit", r#"{"target":"dragon"}"#, "no_target"),
    ] {
        let answer = service.post(&format!("/v1/actors/player/call/{name}?timeout=60"), order).ok().to_string();
        assert!(answer.contains(refusal), "{answer}");
    }
}
