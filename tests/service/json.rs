use greenroom_test_support::{Service, World};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value as Json, json};

const ECHO: &str = "return { on_echo = function(_, it) return it end, on_type = function(_, it) return type(it) end }";

fn echo(flags: &[&str]) -> Service {
    World::new(&[("main.lua", ECHO), ("world.toml", "world.tick_rate = 500")]).serve(flags)
}

fn any_json() -> impl Strategy<Value = Json> {
    let text = || prop_oneof![any::<String>(), "[0-9]{1,2}", Just("\0\n".to_owned())];
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX), -300..300i64].prop_map(Json::from),
        prop_oneof![any::<f64>(), any::<i32>().prop_map(f64::from)].prop_map(Json::from),
        text().prop_map(Json::from),
    ];
    leaf.prop_recursive(5, 60, 8, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..8).prop_map(Json::Array),
            prop::collection::vec((text(), inner), 0..8).prop_map(Json::from_iter),
        ]
    })
}

#[test]
fn any_json_comes_back_from_a_script_as_it_went_in() {
    let service = echo(&[]);
    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&any_json(), |sent| {
        let reply = service.post("/v1/actors/main/call/echo?timeout=60", &sent.to_string()).ok()["reply"].take();
        // As text, which tells -0.0 from 0.0.
        prop_assert_eq!(reply.to_string(), sent.to_string());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn empty_body_and_lone_null_are_nil() {
    let service = echo(&[]);
    for body in ["", " \r\n", "null", "\u{feff}null"] {
        assert_eq!(service.post("/v1/actors/main/call/type", body).ok()["reply"], "nil");
    }
}

#[test]
fn lua_sequences_are_arrays_and_other_tables_objects() {
    let code = "local t = {} t[2] = 'b' t[1] = 'a' return {1, {2.0}}, t, {}, {a = {}}";
    assert_eq!(echo(&[]).eval("main", code).ok()["results"], json!([[1, [2.0]], ["a", "b"], {}, { "a": {} }]));
}

#[test]
fn what_json_cannot_hold_is_named() {
    let service = echo(&[]);
    for (code, message) in [
        ("return {items = {1, {weight = 0/0}}}", "reply.items[2].weight is NaN"),
        ("return 1, -math.huge", "results[2] is infinite"),
        (r"return {name = '\xff'}", "reply.name has bytes that are not UTF-8"),
        (r"return {['\xff'] = 1}", "has a key that is not UTF-8"),
        ("return {seats = {[7] = 'x'}}", "reply.seats[7] has a number for a key"),
        ("return {[true] = 1}", "reply[true] has a boolean for a key"),
        ("return {1, n = 1}", "reply.n is an entry outside"),
    ] {
        service.eval("main", &format!("getmetatable(self).__index.on_odd = function() {code} end")).ok();
        service.post("/v1/actors/main/call/odd", "").assert_error(500, "not_json", message);
    }
}

#[test]
fn eval_shows_what_json_cannot_hold() {
    let code = r"return { [6] = 'gate', 1, x = 2 }, 0 / 0, '\xff', { [true] = -math.huge, print }";
    let shown = json!([{ "[1]": 1, "[6]": "gate", "x": 2 }, "nan", "\\xff", { "[1]": "<function>", "[true]": "-inf" }]);
    assert_eq!(echo(&[]).eval("main", code).ok()["results"], shown);
}

#[test]
fn integer_that_lua_would_round_is_refused() {
    echo(&[]).post("/v1/actors/main/call/echo", "[9223372036854775809]").assert_error(400, "bad_payload", "too large");
}

#[test]
fn nesting_is_limited_by_message_depth() {
    let service = echo(&["--set", "limits.message_depth=192"]);
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(service.post("/v1/actors/main/call/echo", &nested(192)).ok()["reply"].to_string(), nested(192));
    for depth in [193, 200_000] {
        service.post("/v1/actors/main/call/echo", &nested(depth)).assert_error(400, "bad_payload", "message_depth");
    }
}
