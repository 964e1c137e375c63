use greenroom_test_support::{IDLE, World};
use serde_json::{Value as Json, json};

#[test]
fn clearing_keeps_later_errors_and_the_numbers_go_on() {
    let world =
        World::new(&[("main.lua", IDLE), ("behaviours/a.lua", "return { on_fail = function(_, x) error(x) end }")]);
    let service = world.serve(&[]);
    service.eval("main", "for _, name in ipairs({ 'Ann', 'Bob' }) do actor.spawn('a', nil, { name = name }) end").ok();
    let fail = |actor, text| service.post(&format!("/v1/actors/{actor}/call/fail"), &format!("\"{text}\"")).status;
    let errors = |method, query: &str| {
        service.request(method, &format!("/v1/errors{query}"), &[], "").ok()["errors"].as_array().unwrap().clone()
    };
    assert_eq!([fail("Ann", "x"), fail("Ann", "x"), fail("Bob", "x"), fail("Bob", "y")], [500; 4]);
    service.eval("main", "").ok();
    let shares = json!([{ "id": "2", "name": "Ann", "count": 2 }, { "id": "3", "name": "Bob", "count": 1 }]);
    assert_eq!(errors("GET", "")[0]["actors"], shares);

    let numbers = |errors: Vec<Json>| Vec::from_iter(errors.iter().map(|error| error["number"].as_u64().unwrap()));
    assert_eq!(numbers(errors("DELETE", "?through=3")), [4]);
    assert!(errors("DELETE", "").is_empty());
    fail("Ann", "x");
    service.eval("main", "").ok();
    assert_eq!(numbers(errors("GET", "")), [5]);
    service.request("DELETE", "/v1/errors?through=all", &[], "").assert_error(400, "bad_request", "through");
}
