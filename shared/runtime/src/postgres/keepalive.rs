//! TCP keepalive on the connections to Postgres.
//!
//! Without it, a query whose server is cut off or replaced waits for ever, and keeps its place in the pool. sqlx has no
//! setting for it and does not give out its sockets, so they are found among the process's own by their peer's port.

use std::{fs, io, os::fd::BorrowedFd, time::Duration};

use socket2::{SockRef, TcpKeepalive};

/// A server that is only frozen or slow still answers these from its kernel.
const PROBES: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(2))
    .with_interval(Duration::from_secs(1))
    .with_retries(6);

/// Turns it on for every connection of this process to a port.
pub async fn turn_on(port: u16) {
    let set = tokio::task::spawn_blocking(move || set_on_all(port)).await;
    if let Ok(Err(error)) = set {
        tracing::warn!(%error, "cannot turn keepalive on, so a Postgres that vanishes will not be noticed");
    }
}

fn set_on_all(port: u16) -> io::Result<()> {
    for entry in fs::read_dir("/dev/fd")? {
        let Some(number) = entry?.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        #[allow(unsafe_code, reason = "the descriptor is sqlx's, which does not lend it")]
        // SAFETY: It is never read, written or closed here. If its owner closes it meanwhile, the calls below fail, or
        // at worst turn keepalive on for another socket of this process.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        let socket = SockRef::from(&descriptor);
        if socket.peer_addr().ok().and_then(|peer| peer.as_socket()).is_some_and(|peer| peer.port() == port) {
            socket.set_tcp_keepalive(&PROBES).ok();
            // No probe is sent while a query is unacknowledged.
            #[cfg(target_os = "linux")]
            socket.set_tcp_user_timeout(Some(Duration::from_secs(8))).ok();
        }
    }
    Ok(())
}
