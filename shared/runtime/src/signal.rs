//! Being told to stop.

use std::io;

use futures::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

/// Ends at Ctrl-C, SIGTERM or one of `also`. From this call on, none of them ends the process by itself.
pub fn interrupted(also: &[SignalKind]) -> io::Result<impl Future<Output = ()> + Send + use<>> {
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(also.iter().copied());
    let mut signals = kinds.map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        let mut waits = Vec::new();
        for signal in &mut signals {
            waits.push(Box::pin(signal.recv()));
        }
        select_all(waits).await;
    })
}
