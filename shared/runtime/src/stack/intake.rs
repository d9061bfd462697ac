//! Receiving a request whole before any handler sees it, within a budget of bytes that all calls share.
//!
//! Only bytes that have arrived count, so stating a length takes no room from anyone.

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use axum::body::{Body, Bytes};
use foldhash::HashMap;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use trustmesh_api::DISCLOSURE_MESSAGE_BYTES;
use trustmesh_protocol::{Result, limits, refusal, require};

use super::package::{PREFIX_BYTES, Screen};
use crate::{Connection, Service};

/// The largest message on a public RPC that carries no package: gRPC's default.
const MESSAGE_BYTES: usize = 4 << 20;
/// What a service holds of requests at once. One sender may have half.
const HELD_BYTES: usize = 256 << 20;
/// The part of that which large requests may fill, so that they never crowd out the small ones.
const LARGE_BYTES: usize = 192 << 20;
/// A request past this is large.
const SMALL_BYTES: usize = 64 << 10;
/// What a call and each piece of its body are counted as besides their bytes, so that tiny ones add up too.
const CALL_BYTES: usize = 4 << 10;
const PIECE_BYTES: usize = 64;
/// A sender must keep up this many bytes a second, and may fall this far behind.
const LEAST_RATE: u32 = 64 << 10;
const SLACK: Duration = Duration::from_secs(10);

/// Services that share a host do not share an allowance.
type Sender = (IpAddr, Option<Service>);

/// The bytes that are held, in all and for each sender.
#[derive(Debug, Default)]
pub(super) struct Intake(Mutex<(usize, HashMap<Sender, usize>)>);

/// One request's part of the budget, which is given back when this is dropped.
#[derive(Debug)]
pub(super) struct Held {
    intake: Arc<Intake>,
    sender: Sender,
    bytes: usize,
}

impl Intake {
    pub(super) async fn receive(
        self: &Arc<Self>,
        path: &str,
        from: &Connection,
        body: Body,
    ) -> Result<(Body, Held)> {
        // What another service sends has come through the gateway's screen, and may be a package or a part of one.
        let mut screen = Screen::of(path).filter(|_| from.service.is_none());
        let may_be_long = screen.is_some() || from.service.is_some();
        let most = if may_be_long { DISCLOSURE_MESSAGE_BYTES } else { MESSAGE_BYTES };
        let mut held = Held { intake: self.clone(), sender: (from.network(), from.service), bytes: 0 };
        held.grow(CALL_BYTES)?;

        let (mut arriving, mut pieces, mut received) = (body.into_data_stream(), Vec::new(), 0);
        let mut deadline = Instant::now() + SLACK;
        let slow =
            |_| refusal!(Unavailable, "the request stalled; it must arrive at {LEAST_RATE} bytes a second");
        while let Some(piece) = timeout_at(deadline, arriving.next()).await.map_err(slow)? {
            let piece = piece.map_err(|error| refusal!(Unavailable, "the request broke off: {error}"))?;
            if piece.is_empty() {
                continue;
            }
            screen.as_mut().map_or(Ok(()), |screen| screen.read(&piece))?;
            let stated = stated_length(&piece).filter(|_| received == 0).unwrap_or_default();
            received += piece.len();
            limits::at_most("bytes in a message", stated.max(received.saturating_sub(PREFIX_BYTES)), most)?;
            held.grow(piece.len() + PIECE_BYTES)?;
            // A copy, since the piece itself would pin the connection's whole read buffer.
            pieces.push(Bytes::copy_from_slice(&piece));
            let earned = Duration::from_secs(piece.len() as u64) / LEAST_RATE;
            deadline = (deadline + earned).min(Instant::now() + SLACK);
        }
        let body = match pieces.len() {
            0 | 1 => pieces.pop().unwrap_or_default().into(),
            _ => Body::from_stream(stream::iter(pieces).map(Ok::<_, Infallible>)),
        };
        Ok((body, held))
    }
}

fn stated_length(first_piece: &[u8]) -> Option<usize> {
    let [_, length @ ..] = *first_piece.first_chunk::<PREFIX_BYTES>()?;
    Some(u32::from_be_bytes(length) as usize)
}

impl Held {
    pub(super) fn is_large(&self) -> bool {
        self.bytes > SMALL_BYTES
    }

    fn grow(&mut self, more: usize) -> Result<()> {
        let most = if self.bytes + more > SMALL_BYTES { LARGE_BYTES } else { HELD_BYTES };
        let (all, by_sender) = &mut *self.intake.0.lock();
        require!(
            *all + more <= most,
            Overloaded,
            "{} MiB of requests are in hand; try again shortly",
            most >> 20
        );
        let own = by_sender.entry(self.sender).or_default();
        require!(
            *own + more <= most / 2,
            Overloaded,
            "{} MiB of requests from this address are in hand; try again shortly",
            (most / 2) >> 20
        );
        (*all, *own, self.bytes) = (*all + more, *own + more, self.bytes + more);
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (all, by_sender) = &mut *self.intake.0.lock();
        *all -= self.bytes;
        if *by_sender.entry(self.sender).and_modify(|own| *own -= self.bytes).or_default() == 0 {
            by_sender.remove(&self.sender);
        }
    }
}

impl Connection {
    /// Its address, as far as that tells senders apart: one host has a whole /64 of IPv6 to choose from.
    pub fn network(&self) -> IpAddr {
        match self.address.ip().to_canonical() {
            IpAddr::V6(address) => std::net::Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        }
    }
}
