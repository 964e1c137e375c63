//! Which scripts and limits a world runs after a takeover.
//!
//! A restart applies the scripts on disk, and so does a takeover, or an upgrade would need a reload by hand. But a
//! takeover must not undo a reload or an upgrade that the world has acknowledged.

use greenroom_engine::{Program, Rules, Scripts};

use super::past::{Past, limits_fingerprint};

const OLD_SCRIPTS: &str = "this process has scripts that the world has run and left, so a takeover does not apply \
    them; update its files, or reload once it leads to go back to them";
const OLD_LIMITS: &str = "this process has limits that the world has run and left";

#[derive(Clone)]
pub struct ScriptChoice {
    /// The process's files, as they were when it started or last led.
    files: Scripts,
    rules: Rules,
    /// The version that the world ran when this process first caught up with it.
    first_version: Option<String>,
    has_led: bool,
}

impl ScriptChoice {
    pub fn new(files: Scripts, rules: Rules) -> Self {
        Self { files, rules, first_version: None, has_led: false }
    }

    /// Call when the process has caught up. The first call logs what a takeover would change.
    pub fn note_running(&mut self, running: &Program, past: &Past) {
        if self.first_version.is_some() || self.has_led {
            return;
        }
        self.first_version = Some(running.version.clone());
        if past.has_left_scripts(&self.files, running) {
            tracing::warn!("{OLD_SCRIPTS}");
        } else if self.files != running.scripts {
            tracing::warn!("this process has new scripts or [settings], and applies them when it takes over");
        }
        if past.has_left_limits(&self.rules, running) {
            tracing::warn!("{OLD_LIMITS}, and goes back to them only if a leader that is stopped hands over to it");
        } else if limits_fingerprint(&self.rules) != limits_fingerprint(&running.rules) {
            tracing::warn!("this process has new limits, and applies them when it takes over");
        }
    }

    /// `files` is `None` if they cannot be read now.
    pub fn note_term_ended(&mut self, files: Option<Scripts>) {
        self.files = files.unwrap_or_else(|| self.files.clone());
        self.has_led = true;
    }

    /// `is_handover` says that the last leader was stopped on purpose.
    pub fn choose(self, files: Option<Scripts>, running: &Program, past: &Past, is_handover: bool) -> (Rules, Scripts) {
        let is_unapplied = !self.has_led && self.first_version.is_none_or(|first| first == running.version);
        let is_wanted = is_unapplied || files.as_ref().is_some_and(|files| *files != self.files);
        let (mut rules, files) = (self.rules, files.unwrap_or(self.files));
        let are_files_old = past.has_left_scripts(&files, running);
        if are_files_old {
            tracing::warn!("{OLD_SCRIPTS}");
        }
        // No reload applies limits, so a handover is the operator's only way back to earlier limits.
        if past.has_left_limits(&rules, running) && (are_files_old || !is_handover) {
            tracing::warn!("{OLD_LIMITS}, so the world keeps its own");
            let own = std::mem::replace(&mut rules, running.rules.clone());
            rules.limits.keep_fitted_memory(&own.limits);
        }
        (rules, if is_wanted && !are_files_old { files } else { running.scripts.clone() })
    }
}
