//! A service without an admin token, behind a real nginx that adds no forwarding header.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use greenroom_test_support::{Process, Service, poll, skip, square};
use rustix::process::geteuid;
use tempfile::TempDir;

const NOBODY: u32 = 65534;
/// What nginx's manual gives for WebSockets.
const UPGRADES: &str =
    "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;";

/// It runs as one process. Other tests keep off `ip`, so its port stays free until nginx takes it.
fn nginx(ip: &str, upstream: &Service, directives: &str, user: Option<u32>) -> (Service, TempDir) {
    let folder = TempDir::new().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let address = TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap().to_string();
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path {name};"));
    let (paths, upstream) = (paths.concat(), &upstream.address);
    let settings = format!(
        "daemon off; master_process off; pid pid; error_log stderr; events {{}}
         http {{ access_log off; {paths}
           server {{ listen {address}; location / {{ proxy_pass http://{upstream}; {directives} }} }} }}"
    );
    fs::write(folder.path().join("nginx.conf"), settings).unwrap();
    let mut command = Command::new("nginx");
    command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin").stderr(Stdio::piped());
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
    if let Some(user) = user {
        command.uid(user).gid(user);
    }
    let mut process = Process::start(&mut command);
    poll(|| {
        assert!(!process.has_ended(), "nginx ended before it listened");
        TcpStream::connect(&address).ok()
    });
    (Service { process, address }, folder)
}

/// Stock nginx, started by root, has its workers run as `nobody`. Started by anyone else, it keeps their user.
#[test]
fn stock_nginx_reaches_the_probes_and_no_admin_route() {
    let service = square().serve(&[]);
    let (proxy, _folder) = nginx("127.0.0.5", &service, "", geteuid().is_root().then_some(NOBODY));
    proxy.eval("main", "1").assert_error(403, "forbidden", "server.admin_token");
    assert_eq!(proxy.get("/readyz").status, 200);
    assert_eq!(service.value("main", "1"), 1);
}

#[test]
fn own_users_nginx_in_http_1_0_reaches_the_probes_and_no_admin_route() {
    let service = square().serve(&[]);
    let (proxy, _folder) = nginx("127.0.0.3", &service, "proxy_http_version 1.0;", None);
    proxy.eval("main", "1").assert_error(403, "forbidden", "HTTP/1.0");
    assert_eq!(proxy.get("/readyz").status, 200);
}

#[test]
fn another_users_nginx_brings_players_and_no_admin() {
    if !geteuid().is_root() {
        return skip("only root can start nginx as another user");
    }
    let service = square().serve(&[]);
    let (proxy, _folder) = nginx("127.0.0.4", &service, UPGRADES, Some(NOBODY));
    proxy.eval("main", "1").assert_error(403, "forbidden", "another user");
    assert_eq!(proxy.hello("").closing(), "unauthorized");
    assert_eq!(proxy.hello(&service.session("ann")).next().unwrap()["role"], "player");
    assert_eq!(["/", "/readyz", "/metrics"].map(|path| proxy.get(path).status), [200; 3]);
}
