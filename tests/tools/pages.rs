//! The manual's steps, as a reader takes them.
//!
//! A block that follows a line such as `` `main.lua`: `` is written to that file. In a `console` block, a line that
//! starts with `$ ` is run in a shell, and must print the lines that follow it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::process::{Process, greenroom};
use crate::project;

struct Reader {
    _scratch: tempfile::TempDir,
    folder: PathBuf,
    commands: usize,
}

/// Without what differs from run to run.
fn steady(output: &str) -> Vec<&str> {
    output.lines().map(|line| line.split_once(" pending (").map_or(line, |(counts, _)| counts).trim_end()).collect()
}

impl Reader {
    fn of(page: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut reader = Self { folder: scratch.path().into(), _scratch: scratch, commands: 0 };
        let text = fs::read_to_string(project(page)).unwrap();
        for pair in text.split("```").collect::<Vec<_>>().chunks_exact(2) {
            let (caption, (language, block)) = (pair[0].trim_end().lines().last(), pair[1].split_once('\n').unwrap());
            if let Some(path) = caption.and_then(|line| line.strip_prefix('`')?.strip_suffix("`:")) {
                reader.write(path, block);
            } else if language == "console" {
                for step in format!("\n{block}").split("\n$ ").skip(1) {
                    let (line, output) = step.split_once('\n').unwrap_or((step, ""));
                    reader.run(line, output);
                }
            }
        }
        reader
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn shell(&self, line: &str) -> Command {
        let (binary, mut shell) = (greenroom(&[]), Command::new("sh"));
        for (name, _) in binary.get_envs() {
            shell.env_remove(name);
        }
        let folder = Path::new(binary.get_program()).parent().unwrap();
        shell.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        shell.args(["-c", line]).current_dir(&self.folder);
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        shell
    }

    fn run(&mut self, line: &str, expected: &str) {
        self.commands += 1;
        let outcome = Process::start(&mut self.shell(&format!("{line} 2>&1"))).finish();
        assert_eq!(steady(&outcome.stdout), steady(expected), "$ {line}");
    }
}

#[test]
fn examples_of_specs_print_what_the_manual_says() {
    assert!(Reader::of("docs/testing.md").commands >= 2);
}
