//! What `greenroom serve` runs around the engine: the HTTP API, the cluster's bridge, the standby, reloading and
//! systemd's watchdog.

pub mod cluster;
pub mod http;
pub mod reload;
pub mod standby;
pub mod systemd;
pub mod watch;
