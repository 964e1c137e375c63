//! Services that misbehave, and what is tried again.

use std::time::Duration;

use greenroom_test_support::StandIn;
use serde_json::json;

use crate::{count, flags, idle, results, running, serve, words};

/// Asks a stand-in each way to misbehave at once. `more` are flags.
pub fn assert_each_failure_has_its_code(shop: &StandIn, more: &[String]) {
    let world = running(
        "for _, path in ipairs({ 'echo', 'hang', 'drip', 'cut', 'flood', 'announce', 'status/429', 'status/500' }) do
           task.spawn(function() print(path, ask({ path = path, timeout = 30 })) end)
         end
         task.wait(1)",
    );
    let flags = [&flags(shop, &["timeout=6", "retries=0", "response_bytes=300 KiB"]), more].concat();
    world.run(&words(&flags)).assert_prints(
        "echo\t200\nhang\ttimeout\ndrip\ttimeout\ncut\tunreachable\nflood\ttoo_large\nannounce\ttoo_large\n\
         status/429\t429\nstatus/500\t500\n",
    );
}

#[test]
fn each_failure_has_its_code() {
    assert_each_failure_has_its_code(&StandIn::start(), &[]);
}

#[test]
fn refused_connection_is_tried_again_and_its_detail_hides_the_url() {
    // The client's end of a connection holds a port on which nothing listens.
    let elsewhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(elsewhere.local_addr().unwrap()).unwrap();
    let url = format!("--set=services.shop.url=http://{}/hidden", holder.local_addr().unwrap());
    let service = idle().serve(&[&url, "--set=services.shop.retries=1"]);
    let answer = results(&service, "service.request('shop', { json = 1 })");
    assert_eq!(answer[1], "unreachable");
    assert!(answer[2].as_str().unwrap().starts_with("Connection refused"), "{answer}");
    assert_eq!(service.metric(r#"greenroom_service_retries_total{service="shop"}"#), Some(1.0));
    assert_eq!(count(&service, "unreachable"), 1.0);
    let log = service.stop().stderr;
    assert!(log.contains("has failed: unreachable: Connection refused") && !log.contains("hidden"), "{log}");
}

#[test]
fn request_is_repeated_under_its_key_only_where_that_is_safe() {
    let cases = [
        ("GET", "once/500", "200", 2),
        ("PUT", "once/502", "200", 2),
        ("POST", "once/500", "500", 1),
        ("PATCH", "once/504", "504", 1),
        ("POST", "once/503", "200", 2),
        ("POST", "once/429", "200", 2),
        ("GET", "once/404", "404", 1),
        ("GET", "status/500", "500", 3),
        ("GET", "cut", "unreachable", 3),
        ("POST", "cut", "unreachable", 1),
        ("POST", "limited/2", "200", 2),
        ("POST", "limited/3600", "429", 1),
    ];
    let asks = cases.map(|(method, path, ..)| {
        format!("task.spawn(function() print(ask({{ method = '{method}', path = '{path}' }})) end) ")
    });
    let (shop, world) = (StandIn::start(), running(&(asks.concat() + "task.wait(1)")));
    world.run(&words(&flags(&shop, &[]))).assert_prints(&cases.map(|(_, _, result, _)| format!("{result}\n")).concat());
    for (method, path, _, attempts) in cases {
        let mut asked = shop.asked();
        asked.retain(|asked| asked.method == method && asked.target.ends_with(path));
        assert_eq!(asked.len(), attempts, "{method} {path}");
        let least = Duration::from_millis(if path == "limited/2" { 2000 } else { 250 });
        assert!(
            asked.windows(2).all(|two| two[0].key() == two[1].key() && two[1].at - two[0].at >= least),
            "{asked:?}"
        );
    }
}

#[test]
fn services_timeout_ends_a_request_that_has_none_and_the_world_goes_on_meanwhile() {
    let shop = StandIn::start();
    let service = serve(&idle(), &shop, &["timeout=4"]);
    let code = "local began = world.tick()
                local _, code, detail = service.request('shop', { path = '/drip' })
                return code, detail, world.tick() > began + 3";
    assert_eq!(results(&service, code), json!(["timeout", "no whole answer within 4 s (services.shop.timeout)", true]));
}
