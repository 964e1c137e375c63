//! Which scripts a world runs after a takeover.
//!
//! A restart applies the scripts on disk, and so does a takeover, or an upgrade would need a reload by hand. But a
//! takeover must not undo a reload that the world has acknowledged since this process was given its scripts.

use greenroom_engine::Scripts;

#[derive(Clone)]
pub struct ScriptChoice {
    /// The process's files, as they were when it started or last led.
    files: Scripts,
    /// The version that the world ran when this process first caught up with it.
    first_version: Option<String>,
    has_led: bool,
}

impl ScriptChoice {
    pub fn new(files: Scripts) -> Self {
        Self { files, first_version: None, has_led: false }
    }

    pub fn note_running(&mut self, version: String) {
        self.first_version.get_or_insert(version);
    }

    /// `files` is `None` if they cannot be read now.
    pub fn note_term_ended(&mut self, files: Option<Scripts>) {
        self.files = files.unwrap_or_else(|| self.files.clone());
        self.has_led = true;
    }

    /// `None` keeps the `running` version.
    pub fn choose(self, files: Option<Scripts>, running: &str) -> Option<Scripts> {
        let is_unapplied = !self.has_led && self.first_version.is_none_or(|first| first == running);
        files.filter(|files| *files != self.files).or(is_unapplied.then_some(self.files))
    }
}
