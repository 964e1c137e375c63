//! A world as its author wrote it: `folder` reads its files, `settings` merges its settings with the operator's, and
//! `launch` starts an engine from both. `syntax` parses its Lua, for the tools.

pub mod folder;
pub mod launch;
pub mod settings;
pub mod syntax;
