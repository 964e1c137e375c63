//! The real binary, through its command line, loopback sockets and signals.

mod access;
mod client;
mod folder;
mod http;
mod json;
mod logs;
mod metrics;
mod process;
mod reload;
mod run;
mod serve;
mod settings;
mod world;
