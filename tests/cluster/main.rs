//! Several worlds, as real processes, joined by a real nats-server on loopback.

#[allow(dead_code)]
#[path = "../service/client.rs"]
mod client;
#[allow(dead_code)]
#[path = "../service/process.rs"]
mod process;
#[allow(dead_code)]
#[path = "../service/socket.rs"]
mod socket;
#[allow(dead_code)]
#[path = "../service/world.rs"]
mod world;

mod access;
mod accounts;
mod chaos;
mod credentials;
mod mail;
mod migration;
mod nats;
mod old_copies;
mod outages;
mod proxy;
mod regions;
