//! Several worlds, as real processes, joined by a real nats-server on loopback.

mod access;
mod accounts;
mod chaos;
mod creatures;
mod credentials;
mod mail;
mod migration;
mod old_copies;
mod outages;
mod pedlar;
mod regions;
mod standby;
