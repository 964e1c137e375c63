//! A world as its author wrote it: `folder` reads its files, `settings` merges its settings with the operator's, and
//! `launch` starts an engine from both.

pub mod folder;
pub mod launch;
pub mod settings;
