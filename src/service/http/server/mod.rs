//! The TCP side of the service: accepting connections, limiting their number, and closing idle ones.

pub mod connections;
pub mod listener;
pub mod socket;
