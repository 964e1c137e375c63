//! A nats-server with JetStream, on a free port of loopback.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::process::{Process, poll};

/// Dropping it kills the server.
pub struct Nats {
    process: Option<Process>,
    pub address: String,
    folder: TempDir,
    flags: Vec<String>,
}

impl Nats {
    pub fn start(flags: &[&str]) -> Self {
        let flags = flags.iter().map(|flag| flag.to_string()).collect();
        let mut nats = Self { process: None, address: String::new(), folder: TempDir::new().unwrap(), flags };
        nats.revive();
        nats
    }

    /// Three servers that form one JetStream cluster.
    pub fn cluster() -> [Self; 3] {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let routes = listeners.map(|listener| format!("nats://{}", listener.local_addr().unwrap()));
        [0, 1, 2].map(|index| {
            let (name, all) = (format!("server-{index}"), routes.join(","));
            Self::start(&["--name", &name, "--cluster_name", "test", "--cluster", &routes[index], "--routes", &all])
        })
    }

    /// Where it keeps its data, in the folder `nats`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Where a running server of a cluster listens for the other servers.
    pub fn route_address(&self) -> Option<String> {
        let log = &self.process.as_ref()?.stderr;
        let address = || Some(log.text().split_once("for route connections on ")?.1.split_once('\n')?.0.to_owned());
        Some(poll(address))
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Makes it read its configuration file again.
    pub fn reload(&self) {
        self.signal(Signal::HUP);
    }

    /// With what it had stored, on another port.
    pub fn revive(&mut self) {
        // Debian puts it where only root's PATH looks.
        let debians = Some("/usr/sbin/nats-server").filter(|path| Path::new(path).exists());
        let mut command = Command::new(debians.unwrap_or("nats-server"));
        // It stores its streams under TMPDIR. With `-sd` instead, NATS 2.9 refuses every reload.
        command.args(["-js", "-a", "127.0.0.1", "-p", "-1"]).args(&self.flags).env("TMPDIR", self.folder.path());
        let mut process = Process::start(command.stdin(Stdio::null()).stderr(Stdio::piped()));
        self.address = poll(|| {
            assert!(!process.has_ended(), "nats-server ended before it listened");
            let log = process.stderr.text();
            Some(log.split_once("Listening for client connections on ")?.1.split_once('\n')?.0.to_owned())
        });
        self.process = Some(process);
    }
}
