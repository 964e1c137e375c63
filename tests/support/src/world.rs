//! Worlds in temporary folders.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::client::Service;
use crate::files::write_file;
use crate::process::{Outcome, Process, greenroom, poll};

pub const IDLE: &str = "return {}";

/// A director that runs `code` and stops the world.
pub fn director(code: &str) -> String {
    format!("return {{ run = function(self) {code} world.stop() end }}")
}

/// A world's folder, which is deleted when this is dropped.
pub struct World {
    scratch: TempDir,
}

impl World {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let world = Self { scratch: TempDir::new().unwrap() };
        fs::create_dir(world.path("")).unwrap();
        files.iter().for_each(|(path, text)| world.write(path, text));
        world
    }

    /// The folder has a space in its name, so that every test covers that.
    pub fn path(&self, inside: &str) -> PathBuf {
        self.beside("my world").join(inside)
    }

    /// Outside the world, in the folder where its commands run.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, inside: &str, bytes: impl AsRef<[u8]>) {
        write_file(&self.path(inside), bytes);
    }

    pub fn command(&self, verb: &str, flags: &[&str]) -> Command {
        let mut command = greenroom(&[verb, "my world"]);
        command.args(flags).current_dir(self.scratch.path());
        command
    }

    pub fn run(&self, flags: &[&str]) -> Outcome {
        Process::start(&mut self.command("run", flags)).finish()
    }

    /// A command that takes no world.
    pub fn tool(&self, arguments: &[&str]) -> Outcome {
        Process::start(greenroom(arguments).current_dir(self.scratch.path())).finish()
    }

    #[track_caller]
    pub fn inspect(&self, save: &str) -> Json {
        let outcome = self.tool(&["inspect", save]);
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// What the last command with `--report report.json` reported.
    pub fn report(&self) -> Json {
        serde_json::from_slice(&fs::read(self.beside("report.json")).unwrap()).unwrap()
    }

    pub fn serve_command(&self, flags: &[&str]) -> Command {
        let mut command = self.command("serve", &["--listen", "127.0.0.1:0", "--threads", "2"]);
        command.args(flags);
        command
    }

    pub fn serve(&self, flags: &[&str]) -> Service {
        Service::start(&mut self.serve_command(flags))
    }

    /// Serves a world that is stuck in one tick for many minutes, since its limits let endless loops run that long.
    pub fn serve_stalled() -> Service {
        let looper = "return { run = function() while true do end end }";
        let main = "return { run = function() task.wait(0.2) for _ = 1, 1000 do actor.spawn('looper') end end }";
        let world = Self::new(&[("main.lua", main), ("behaviours/looper.lua", looper)]);
        let flags = ["--listen", "127.0.0.1:0", "--threads", "1", "--set", "limits.steps_per_tick=1000000000"];
        let service = Service::start(&mut world.command("serve", &flags));
        poll(|| (service.metric("greenroom_stalled") == Some(1.0)).then_some(()));
        service
    }
}
