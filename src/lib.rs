//! The greenroom program, around the engine that runs a world. A game that wants a world in its own process needs only
//! [`embed`].
//!
//! A module imports only those below it in this list:
//!
//! - `cli` parses the command line.
//! - `commands` has a module for each command.
//! - `service` is what `serve` runs around the engine: HTTP, the cluster and reloading. It serves the files in `web/`.
//! - `debug` is a debugger's session, for `greenroom debug` and for a service that it attaches to.
//! - [`embed`] runs a world inside a game's process.
//! - `outbound` carries out scripts' requests to outside services. It has the one HTTP client.
//! - `project` reads a world's files and settings, and starts an engine from them.
//! - `process` has the log, the standard streams and signals.
//! - `error`, `json` and `text` are small helpers.

mod cli;
mod commands;
mod debug;
pub mod embed;
mod error;
mod json;
mod outbound;
mod process;
mod project;
mod service;
mod text;

pub use cli::Cli;
pub use error::Error;
pub use process::terminal::exit;
