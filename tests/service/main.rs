//! The real binary, through its command line, loopback sockets and signals.

mod access;
mod client;
mod data;
mod folder;
mod fuzz;
mod history;
mod http;
mod json;
mod keys;
mod kill;
mod logs;
mod metrics;
mod pause;
mod process;
mod recovery;
mod reload;
mod replay;
mod run;
mod saves;
mod serve;
mod settings;
mod world;
