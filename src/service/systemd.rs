//! Notifies systemd, if it started the service, that the service is ready, alive or stopping.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

fn send(state: &str, address: &std::ffi::OsStr) -> io::Result<usize> {
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    #[cfg(target_os = "linux")]
    if let Some(name) = address.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;
        return socket.send_to_addr(state.as_bytes(), &std::os::unix::net::SocketAddr::from_abstract_name(name)?);
    }
    socket.send_to(state.as_bytes(), address)
}

pub fn notify(state: &str) {
    if let Some(Err(cause)) = std::env::var_os("NOTIFY_SOCKET").map(|address| send(state, &address)) {
        tracing::warn!("systemd cannot be told {state}: {cause}");
    }
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok()?.parse().ok()
}

/// Pings the watchdog for as long as the engine's main loop keeps running, which it also does while the world is
/// paused. `overdue` says how long that loop has been late.
pub async fn feed_watchdog(overdue: impl Fn() -> Duration) {
    let is_ours = number_in("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
    let Some(patience) = number_in("WATCHDOG_USEC").filter(|micros| is_ours && *micros > 0) else { return };
    let interval = Duration::from_micros(patience) / 4;
    loop {
        if overdue() <= interval {
            notify("WATCHDOG=1");
        }
        tokio::time::sleep(interval).await;
    }
}
