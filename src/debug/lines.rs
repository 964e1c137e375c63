//! The line at which a breakpoint stops.

use std::collections::BTreeSet;

use greenroom_engine::host_api;
use greenroom_script::code_lines;

use crate::project::syntax::lines_after_returns;

/// Of one version of a file.
pub struct CodeLines {
    with_code: BTreeSet<u32>,
    after_returns: BTreeSet<usize>,
}

impl CodeLines {
    /// `None` for a text that does not compile.
    pub fn of(text: &[u8]) -> Option<Self> {
        Some(Self { with_code: code_lines(host_api(), text)?, after_returns: lines_after_returns(text) })
    }

    /// The first line with code, from the wished one on.
    pub fn stop_for(&self, wished: u32) -> Result<u32, &'static str> {
        if self.after_returns.contains(&(wished as usize)) {
            return Err("the function always returns before this line");
        }
        self.with_code.range(wished..).next().copied().ok_or("there is no code on this line or below it")
    }
}
