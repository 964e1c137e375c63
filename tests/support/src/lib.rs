//! What the tests and benchmarks of the greenroom binary share. A helper panics when it cannot do its job.
//!
//! - `world` writes a world into a temporary folder, and runs commands on it.
//! - `process` starts a program and captures its output, and `nats` starts a nats-server.
//! - `proxy` is a link to NATS that a test can cut or alter.
//! - `client` is an HTTP client of a running service, and `socket` is a WebSocket client.
//! - `editor` drives `greenroom debug`.
//! - `stand_in` is an outside service for scripts to ask.
//! - `printed` captures the output of a world in the test's own process.
//! - `files` finds the repository's files, and reads and copies folders.
//!
//! It depends on no other crate of this workspace, so a change to the product does not rebuild it.

mod client;
mod editor;
mod files;
mod nats;
mod printed;
mod process;
mod proxy;
mod socket;
mod stand_in;
mod world;

pub use client::{Pending, Response, Service};
pub use editor::{Editor, View};
pub use files::{copy_folder, files_in, project, read_project_file, write_file};
pub use nats::Nats;
pub use printed::Printed;
pub use process::{Capture, Outcome, PATIENCE, Process, binary, chosen_binary, greenroom, poll, skip, under_ulimit};
pub use proxy::Proxy;
pub use socket::{Socket, square};
pub use stand_in::{Asked, Connection, StandIn};
pub use world::{IDLE, World, director};
