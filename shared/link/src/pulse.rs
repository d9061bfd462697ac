//! Whether a connection's peer is still there.
//!
//! Silence alone cannot tell a frozen peer from a busy machine. So it only keeps new calls away, which costs
//! nothing if it was wrong, and the calls in flight are given up early only once another connection has answered.

use std::{
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use h2::{Ping, PingPong};
use tokio::time::{sleep, timeout};
use tonic::Status;

use crate::replicas::Replicas;

/// A peer is pinged after one or two of these without a sign of life.
const INTERVAL: Duration = Duration::from_millis(500);
/// The same for a server that has objected to pings: what gRPC's own servers allow by default.
const POLITE_INTERVAL: Duration = Duration::from_secs(300);
/// The wait for a pong is counted in these, so that a stall of this process counts as one at most.
const TICK: Duration = Duration::from_millis(250);
const SILENT_TICKS: u32 = 4;
const REPLACED_TICKS: u32 = 8;
const DEAD_TICKS: u32 = 36;

#[derive(Debug)]
pub struct Pulse {
    pub address: SocketAddr,
    heard: AtomicBool,
    silent: AtomicBool,
    retired: AtomicBool,
    calls: AtomicUsize,
}

/// A call in flight, until this is dropped.
#[derive(Debug)]
pub struct Call(Arc<Pulse>);

impl Pulse {
    pub fn new(address: SocketAddr) -> Arc<Self> {
        let (heard, silent, retired, calls) = Default::default();
        Arc::new(Self { address, heard, silent, retired, calls })
    }

    pub fn hear(&self) {
        self.heard.store(true, Relaxed);
    }

    /// Keeps new calls away for good.
    pub fn retire(&self) {
        self.retired.store(true, Relaxed);
    }

    pub fn takes_calls(&self) -> bool {
        !self.silent.load(Relaxed) && !self.retired.load(Relaxed)
    }

    pub fn begin_call(self: &Arc<Self>) -> Call {
        self.calls.fetch_add(1, Relaxed);
        Call(self.clone())
    }

    /// Returns when the peer is given up. A stream may outlive its channel, and so `replicas`.
    pub async fn watch(&self, mut pings: PingPong, replicas: &Weak<Replicas>) {
        let holds = |question: fn(&Replicas) -> bool| replicas.upgrade().is_some_and(|it| question(&it));
        let polite = holds(|it| it.dislike_pings.load(Relaxed));
        let matters =
            || self.calls.load(Relaxed) > 0 || holds(|it| it.options.vigilant && it.live().len() > 1);
        loop {
            sleep(if polite { POLITE_INTERVAL } else { INTERVAL }).await;
            if self.heard.swap(false, Relaxed) || !matters() {
                continue;
            }
            let (mut pong, mut ticks) = (pin!(pings.ping(Ping::opaque())), 0);
            while timeout(TICK, &mut pong).await.is_err() {
                ticks = if self.heard.swap(false, Relaxed) { 0 } else { ticks + 1 };
                self.set_silent(ticks >= SILENT_TICKS, replicas);
                if ticks >= DEAD_TICKS || (ticks >= REPLACED_TICKS && holds(|it| !it.live().is_empty())) {
                    return;
                }
            }
            self.heard.store(false, Relaxed);
            self.set_silent(false, replicas);
        }
    }

    fn set_silent(&self, silent: bool, replicas: &Weak<Replicas>) {
        if self.silent.swap(silent, Relaxed) != silent {
            replicas.upgrade().inspect(|replicas| replicas.look_again());
        }
    }
}

impl Call {
    pub fn broken(&self, error: &h2::Error) -> Status {
        let address = self.0.address;
        Status::unavailable(if self.0.silent.load(Relaxed) {
            format!("{address} has stopped answering")
        } else {
            format!("the call to {address} broke off: {error}")
        })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Relaxed);
    }
}
