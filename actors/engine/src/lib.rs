//! The actix actors that run a world.
