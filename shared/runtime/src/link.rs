//! The calling side: a channel to a peer's replicas, which carries the trace on every call.

use std::{
    net::SocketAddr,
    path::Path,
    task::{Context, Poll},
    time::Duration,
};

use anyhow::Result;
use tonic::{Status, body::Body};
use trustmesh_link::{Channel, Choice, Options};

use crate::{Service, telemetry, tls};

/// How long a call may wait for its answer to begin.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A channel to a peer, for any generated client.
#[derive(Clone, Debug)]
pub struct Link(Channel);

impl Link {
    /// A link to one URL, or to several with commas between them. It connects only while it is in use.
    pub fn new(urls: &str, tls: Option<tls::Client>) -> Result<Self> {
        Channel::new(urls, Options { tls, ..options() }).map(Self)
    }

    /// A link from the service whose folder this is to another, which keeps connected to every replica.
    pub fn inner(urls: &str, folder: &Path, peer: Service) -> Result<Self> {
        // Two ledgers that both take writes undo each other's work, so one is left as the standby.
        let choice = if peer == Service::Ledger { Choice::First } else { Choice::Spread };
        let tls = Some(tls::inner_client(folder, peer)?);
        Channel::new(urls, Options { tls, choice, standing: true, ..options() }).map(Self)
    }

    /// The replica that is the first choice just now.
    pub fn first(&self) -> Option<SocketAddr> {
        self.0.live().first().copied()
    }
}

/// Were a loss found only by a call, its retry through another replica of the caller would wait just as long again.
fn options() -> Options {
    Options { vigilant: true, timeout: Some(CALL_TIMEOUT), ..Options::default() }
}

impl tower::Service<http::Request<Body>> for Link {
    type Response = http::Response<trustmesh_link::Body>;
    type Error = Status;
    type Future = <Channel as tower::Service<http::Request<Body>>>::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Status>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        telemetry::inject(request.headers_mut());
        self.0.call(request)
    }
}
