//! The greenroom process: its command line, settings, logs and HTTP service, around the engine that runs a world.
//!
//! A game that wants a world in its own process needs only [`embed`].

mod check;
mod cli;
mod console;
pub mod embed;
mod error;
mod folder;
mod http;
mod inspect;
mod logging;
mod metrics;
mod new;
mod pack;
mod reload;
mod replay;
mod rescue;
mod results;
mod run;
mod serve;
mod settings;
mod signals;
mod spec;
mod spool;
mod start;
mod terminal;
mod text;
mod watch;

pub use cli::Cli;
pub use error::Error;
pub use terminal::exit;
