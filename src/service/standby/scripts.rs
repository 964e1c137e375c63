//! Which scripts and limits a world runs after a takeover.
//!
//! A restart applies the scripts on disk, and so does a takeover, or an upgrade would need a reload by hand. But a
//! takeover must not undo a reload or an upgrade that the world has acknowledged.

use greenroom_engine::{Program, Rules, Scripts};

use super::past::{Past, limits_fingerprint};

const OLD_SCRIPTS: &str = "this process has scripts that the world has run and left, so a takeover does not apply \
    them; update its files, or reload once it leads to go back to them";
const OVERTAKEN_SCRIPTS: &str = "the world has been reloaded to other scripts than this process has, so a takeover \
    applies its files only if they are edited again";
const OLD_LIMITS: &str = "this process has limits that the world has run and left";

#[derive(Clone)]
pub struct ScriptChoice {
    /// The process's files, as they were when it started, last led or last saw a reload.
    files: Scripts,
    /// Whether a takeover should apply `files` even if nobody edits them. It should until the process leads or sees a
    /// reload.
    are_files_pending: bool,
    rules: Rules,
    /// The version of the world's scripts that this process has last seen as a follower.
    seen_version: Option<String>,
}

impl ScriptChoice {
    pub fn new(files: Scripts, rules: Rules) -> Self {
        Self { files, are_files_pending: true, rules, seen_version: None }
    }

    /// Call when the process has caught up. The first call logs what a takeover would change.
    pub fn note_running(&mut self, running: &Program, past: &Past) {
        let is_first = self.seen_version.is_none() && self.are_files_pending;
        self.seen_version.get_or_insert_with(|| running.version.clone());
        if !is_first {
            return;
        }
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

    /// Whether the world has been reloaded, and [`Self::note_reload`] has not been called for that.
    pub fn has_missed_reload(&self, running: &Program) -> bool {
        self.seen_version.as_ref().is_some_and(|seen| *seen != running.version)
    }

    /// The reload overtakes every earlier edit of the files. `files` is `None` if they cannot be read now.
    pub fn note_reload(&mut self, files: Option<Scripts>, running: &Program) {
        self.retire(files);
        self.seen_version = Some(running.version.clone());
        if self.files != running.scripts {
            tracing::warn!("{OVERTAKEN_SCRIPTS}");
        }
    }

    /// `files` is `None` if they cannot be read now.
    pub fn note_term_ended(&mut self, files: Option<Scripts>) {
        self.retire(files);
        self.seen_version = None;
    }

    /// From now on, a takeover applies the files only if they are edited again.
    fn retire(&mut self, files: Option<Scripts>) {
        self.files = files.unwrap_or_else(|| self.files.clone());
        self.are_files_pending = false;
    }

    /// `is_handover` says that the last leader was stopped on purpose.
    pub fn choose(self, files: Option<Scripts>, running: &Program, past: &Past, is_handover: bool) -> (Rules, Scripts) {
        let is_edited = files.as_ref().is_some_and(|files| *files != self.files);
        let is_wanted = (self.are_files_pending || is_edited) && !self.has_missed_reload(running);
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
