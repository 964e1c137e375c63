use std::fs;

use greenroom_test_support::{IDLE, Process, Service, World};

const ROUTES: [(&str, &str); 8] = [
    ("GET", "/v1/world"),
    ("GET", "/%761/world"),
    ("GET", "/v1/nowhere"),
    ("POST", "/v1/reload"),
    ("POST", "/v1/actors/main/send/x"),
    ("POST", "/v1/actors/main/call/x"),
    ("POST", "/v1/actors/main/eval"),
    ("POST", "/v1/actors/main/revive"),
];

#[test]
fn listening_beyond_loopback_needs_a_token() {
    let world = World::new(&[("main.lua", IDLE)]);
    for address in ["0.0.0.0:0", "[::]:0"] {
        let mut command = world.command("serve", &["--listen", address]);
        let outcome = Process::start(command.env("GREENROOM_SERVER__ADMIN_TOKEN", "")).finish();
        outcome.assert_refused(&[address, "server.admin_token"]);
    }
}

#[test]
fn token_guards_v1_and_nothing_else() {
    let world = World::new(&[("main.lua", IDLE)]);
    let mut command = world.serve_command(&["--set", "log.level=trace"]);
    let service = Service::start(command.env("GREENROOM_SERVER__ADMIN_TOKEN", "0x5ec2e7"));
    for (method, path) in ROUTES {
        let response = service.request(method, path, &[], "");
        response.assert_error(401, "unauthorized", "Bearer");
        assert!(response.head.contains("www-authenticate: bearer"));
    }
    for wrong in ["Bearer", "Bearer 0x5ec2e", "Bearer 0x5ec2e77", "Bearer 0X5EC2E7", "Basic 0x5ec2e7", "0x5ec2e7"] {
        assert_eq!(service.request("GET", "/v1/world", &[&format!("Authorization: {wrong}")], "").status, 401);
    }
    let from_afar = ["Authorization: bearer 0x5ec2e7", "Host: game.example", "Origin: https://tools.example"];
    assert_eq!(service.request("GET", "/v1/world", &from_afar, "").status, 200);
    assert_eq!(["/", "/healthz", "/readyz", "/metrics"].map(|path| service.get(path).status), [200; 4]);
    assert!(!service.process.stderr.text().contains("5ec2e7"));
}

#[test]
fn no_error_shows_the_token() {
    let world = World::new(&[("main.lua", IDLE)]);
    for line in ["admin_token = 'hunter2", "admin_token = 'hunter2 x'", "admin_tokn = 'hunter2'"] {
        fs::write(world.beside("site.toml"), format!("[server]\n{line}")).unwrap();
        let outcome = world.run(&["--config", "site.toml"]);
        outcome.assert_refused(&["site.toml:2"]);
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    }
}

#[test]
fn without_a_token_web_pages_are_kept_out() {
    let service = World::new(&[("main.lua", IDLE)]).serve(&[]);
    for (method, path) in ROUTES {
        service.request(method, path, &["Origin: https://page.example"], "").assert_error(403, "forbidden", "Origin");
    }
    let status = |headers: &[&str]| service.request("GET", "/v1/world", headers, "").status;
    for foreign in
        ["Host: page.example", "Host: 127.0.0.1.page.example:80", "Origin: null", "Origin: http://127.0.0.1:1"]
    {
        assert_eq!(status(&[foreign]), 403, "{foreign}");
    }
    assert_eq!(status(&["Host: page.example", "Origin: http://page.example"]), 403);
    for own in ["Host: LOCALHOST", "Host: [::1]:7878", "Host: [::1]", &format!("Origin: http://{}", service.address)] {
        assert_eq!(status(&[own]), 200, "{own}");
    }
    assert_eq!(service.request("GET", "/metrics", &["Host: page.example"], "").status, 200);
}

#[test]
fn without_a_token_forwarded_requests_are_kept_out() {
    let service = World::new(&[("main.lua", IDLE)]).serve(&[]);
    for header in [
        "Forwarded: for=192.0.2.1",
        "X-Forwarded-For: 127.0.0.1",
        "X-Forwarded-Host:",
        "X-Real-IP: 192.0.2.1",
        "CF-Connecting-IP: 192.0.2.1",
        "Via: 1.1 edge",
    ] {
        for (method, path) in ROUTES {
            service.request(method, path, &[header], "").assert_error(403, "forbidden", "proxy");
        }
        assert_eq!(service.request("GET", "/readyz", &[header], "").status, 200);
    }
}

/// In a user namespace with no map, every user has the same id.
#[cfg(target_os = "linux")]
#[test]
fn where_users_cannot_be_told_apart_each_start_makes_a_token() {
    use std::process::{Command, Stdio};

    use greenroom_test_support::{binary, skip};

    let probe = Command::new("unshare").args(["--user", "true"]).status().expect("this test needs `unshare`");
    if !probe.success() {
        return skip("user namespaces are not allowed");
    }
    let tokens = [(); 2].map(|()| {
        let mut command = Command::new("unshare");
        command.args(["--user", binary().to_str().unwrap(), "--listen", "127.0.0.1:0", "--set", "log.level=error"]);
        let service = Service::start(command.stdout(Stdio::null()).stderr(Stdio::piped()));
        let log = service.process.stderr.text();
        let token = log.split_once(&format!("http://{}/#token=", service.address)).unwrap().1.lines().next().unwrap();
        service.get("/v1/world").assert_error(401, "unauthorized", "the log has it");
        assert_eq!(service.hello("").closing(), "unauthorized");
        service.request("GET", "/v1/world", &[&format!("Authorization: Bearer {token}")], "").ok();
        assert_eq!(service.hello(token).next().unwrap()["role"], "admin");
        token.to_owned()
    });
    assert!(tokens[0].len() == 32 && tokens[0] != tokens[1], "{tokens:?}");
}
