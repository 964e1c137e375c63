//! What a request carries, what a script gets back, and how the waiting fits into a world.

use greenroom_test_support::{IDLE, Process, StandIn, World, poll};
use rustix::process::Signal;
use serde_json::json;

use crate::{count, flags, idle, results, running, serve, words};

#[test]
fn request_carries_what_the_script_gave_and_the_response_comes_back_whole() {
    let shop = StandIn::start();
    let world = running(
        "local response = service.request('shop', {
           path = 'café menu?raw=1', query = { b = { 1, 'x&y=z' }, a = true }, headers = { ['X-Table'] = 7 },
           json = { items = { 'ale' }, price = 1.5 },
         })
         print(response.status, response.json.method, response.json.target, response.json.body)
         print(response.headers['x-twice'], response.body:sub(1, 8), service.exists('shop'), service.exists('bank'))
         print(ask(), ask({ method = 'put', body = 'plain' }), ask({ method = 'HEAD' }), ask({ path = '/status/307' }))
         print(service.request('bank'))",
    );
    world.run(&words(&flags(&shop, &[]))).assert_prints(
        "200\tPOST\t/api/caf%C3%A9%20menu?raw=1&a=true&b=1&b=x%26y%3Dz\t{\"items\":[\"ale\"],\"price\":1.5}\n\
         a, b\t{\"body\":\ttrue\tfalse\n200\t200\t200\t307\nnil\tno_service\tno service is called 'bank'\n",
    );
    let asked = shop.asked();
    assert_eq!([&asked[0].headers["x-table"], &asked[0].headers["content-type"]], ["7", "application/json"]);
    let rest: Vec<_> =
        asked[1..].iter().map(|asked| format!("{} {} {}", asked.method, asked.target, asked.body)).collect();
    assert_eq!(rest, ["GET /api ", "PUT /api plain", "HEAD /api ", "GET /api/status/307 "]);
}

#[test]
fn bad_options_raise_at_the_scripts_line_and_nothing_is_sent() {
    let shop = StandIn::start();
    let service = serve(&idle(), &shop, &[]);
    for (options, problem) in [
        ("path = '/../admin'", "field 'path': '..' would leave"),
        ("path = '/a/%252E%2e;x/b'", "'..' would leave"),
        ("path = '/a/.\\t./b'", "control characters"),
        ("path = '\\\\..\\\\b'", "backslash"),
        ("path = '//127.0.0.1/x'", "and not a URL"),
        ("path = 'http://127.0.0.1/x'", "and not a URL"),
        ("path = '/a?b HTTP/1.1\\r\\nX: y'", "control characters"),
        ("path = ('a'):rep(9000)", "8192 bytes at most"),
        ("headers = { X = 'a\\r\\nY: b' }", "'x' must be one line"),
        ("headers = { ['X: a'] = 'b' }", "is not a header's name"),
        ("headers = { HOST = 'b' }", "'host' is not for scripts to set"),
        ("headers = { Idempotency_Key = 'b' }", "is not for scripts to set"),
        ("method = 'CONNECT'", "field 'method': it must be one of GET"),
        ("query = { 'a' }", "each key must be a name"),
        ("json = { 0 / 0 }", "json[1] is NaN"),
        ("json = 1, body = 'a'", "not both"),
        ("timeout = -1", "must not be negative"),
        ("url = 'x'", "unknown option 'url'"),
    ] {
        let response = service.eval("main", &format!("local _ = service.request('shop', {{ {options} }})"));
        response.assert_error(500, "failed", "eval:1: bad argument #2 to 'request'");
        response.assert_error(500, "failed", problem);
    }
    assert!(shop.asked().is_empty());
}

#[test]
fn waiting_handler_takes_other_mail_shows_in_the_inspector_and_drops_its_request_when_it_ends() {
    let shop = StandIn::start();
    let service = serve(&idle(), &shop, &[]);
    results(&service, "actor.spawn('customer', nil, { name = 'ada' })");
    service.post("/v1/actors/ada/send/ask", r#"{"path": "/hang"}"#);
    results(&service, "self.asking = task.spawn(ask, { path = '/drip' })");
    poll(|| (shop.open() == 2).then_some(()));
    assert_eq!(service.ask_with("ada", "ask", "{}"), 200);
    assert_eq!(service.get("/v1/actors/ada").ok()["tasks"][0]["status"], "waiting for the service shop: GET /hang");

    results(&service, "task.cancel(self.asking) actor.stop('ada')");
    poll(|| (shop.open() == 0 && count(&service, "cancelled") == 2.0).then_some(()));
    assert_eq!(results(&service, "ask({ path = '/hang', timeout = 0.3 })"), json!(["timeout"]));
    poll(|| (shop.open() == 0 && count(&service, "timeout") == 1.0).then_some(()));
    assert_eq!(service.metric("greenroom_service_open_requests"), Some(0.0));
}

#[test]
fn run_waits_for_its_service_and_gives_the_same_world_on_any_threads_and_across_a_save() {
    let shop = StandIn::start();
    let world = running(
        "for number = 1, 4 do
           local options = { path = '/delay/' .. 200 - 50 * number, timeout = 9 }
           task.spawn(function() print(number, ask(options), world.tick()) end)
         end
         print(ask({ path = '/hang', timeout = 2.5 }), world.time())",
    );
    let printed = "1\t200\t1\n2\t200\t1\n3\t200\t1\n4\t200\t1\ntimeout\t2.5\n";
    let run = |more: &[&str]| {
        let outcome = world.run(&[&words(&flags(&shop, &[])), &["--report", "report.json"][..], more].concat());
        (outcome.stdout, world.report()["hash"].clone())
    };
    let whole = run(&["--threads", "1"]);
    assert_eq!(whole.0, printed);
    assert_eq!(run(&["--threads", "3"]), whole);
    assert_eq!(run(&["--ticks", "1", "--save", "open.save"]).0, "");
    assert_eq!(run(&["--load", "open.save"]), whole);
    let keys: std::collections::BTreeSet<_> = shop.asked().iter().map(|asked| asked.key().to_owned()).collect();
    assert_eq!((keys.len(), shop.asked().len()), (15, 15));

    let without = world.run(&["--load", "open.save"]);
    assert_eq!(without.stdout.matches("no_service").count(), 5, "{without:?}");
}

#[test]
fn signal_ends_a_run_that_is_waiting_for_its_service() {
    let shop = StandIn::start();
    let world = running("ask({ path = '/hang', timeout = 1000 })");
    let process = Process::start(&mut world.command("run", &words(&flags(&shop, &["timeout=1000"]))));
    poll(|| (shop.open() == 1).then_some(()));
    process.signal(Signal::TERM);
    assert_eq!(process.finish().status, Some(143));
}

#[test]
fn proxy_is_taken_from_the_environment() {
    let (shop, proxy, world) = (StandIn::start(), StandIn::start(), running("print(ask({ path = '/price' }))"));
    for unproxied in ["", "127.0.0.1"] {
        let mut command = world.command("run", &words(&flags(&shop, &[])));
        command.env("HTTP_PROXY", format!("http://127.0.0.1:{}", proxy.port)).env("NO_PROXY", unproxied);
        Process::start(command.env_remove("no_proxy")).finish().assert_prints("200\n");
    }
    assert_eq!(Vec::from_iter(proxy.asked().into_iter().map(|asked| asked.target)), [shop.url() + "/price"]);
    assert_eq!(shop.asked().len(), 1);
}

#[test]
fn only_the_operator_names_a_service_and_a_mistake_names_its_place() {
    let named = World::new(&[("main.lua", IDLE), ("world.toml", "[services.shop]\nurl = 'http://127.0.0.1:1'")]);
    named.run(&[]).assert_refused(&["world.toml:1", "give [services] with --config"]);
    let world = World::new(&[("main.lua", IDLE)]);
    for (lines, parts) in [
        ("url = 'http://me:hidden@127.0.0.1'", ["c.toml:2", "services.shop.url must be a URL"]),
        ("url = 'ftp://hidden'", ["c.toml:2", "services.shop.url must be a URL"]),
        ("token = 'hidden'", ["c.toml:2", "services.shop.url is missing"]),
        ("URL\nconcurency = 1", ["c.toml:3", "did you mean 'concurrency'"]),
        ("URL\nconcurrency = 0", ["c.toml:3", "services.shop.concurrency must be a whole number from 1"]),
        ("URL\nheaders = { key = \"hidden\\nX: y\" }", ["c.toml:3", "key must be one line"]),
        ("URL\nheaders = 'hidden'", ["c.toml:3", "must be a table"]),
        ("URL\ntoken = 'hidden'\ntoken_file = 'f'", ["services.shop", "give only one"]),
        ("URL\ntoken_file = 'absent'", ["absent", "services.shop.token_file"]),
        ("URL\nca_file = 'c.toml'", ["c.toml", "certificates in PEM"]),
    ] {
        let text = format!("[services.shop]\n{}", lines.replace("URL", "url = 'http://127.0.0.1:1'"));
        std::fs::write(world.beside("c.toml"), text).unwrap();
        let outcome = world.run(&["--config", "c.toml", "--ticks", "1"]);
        outcome.assert_refused(&parts);
        assert!(!outcome.stderr.contains("hidden"), "{}", outcome.stderr);
    }
}
