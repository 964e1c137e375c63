//! Worlds in temporary folders.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::client::Service;
use crate::process::{Outcome, Process, greenroom};

pub const IDLE: &str = "return {}";

/// A director that runs `code` and stops the world.
pub fn director(code: &str) -> String {
    format!("return {{ run = function(self) {code} world.stop() end }}")
}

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
        fs::create_dir_all(self.path(inside).parent().unwrap()).unwrap();
        fs::write(self.path(inside), bytes).unwrap();
    }

    pub fn command(&self, verb: &str, flags: &[&str]) -> Command {
        let mut command = greenroom(&[verb, "my world"]);
        command.args(flags).current_dir(self.scratch.path());
        command
    }

    pub fn run(&self, flags: &[&str]) -> Outcome {
        Process::start(&mut self.command("run", flags)).finish()
    }

    pub fn serve_command(&self, flags: &[&str]) -> Command {
        let mut command = self.command("serve", &["--listen", "127.0.0.1:0", "--threads", "2"]);
        command.args(flags);
        command
    }

    pub fn serve(&self, flags: &[&str]) -> Service {
        Service::start(&mut self.serve_command(flags))
    }
}
