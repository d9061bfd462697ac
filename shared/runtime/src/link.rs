//! The calling side: a connection that heals itself, and carries the trace on every call.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use tonic::{
    body::Body,
    transport::{Channel, ClientTlsConfig, Endpoint, Error, channel::ResponseFuture},
};

use crate::{server, telemetry};

/// How long a call may wait for its answer to begin.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// The settings of a connection. Each reconnect resolves the name again and tries every address.
pub fn endpoint(url: &str, tls: Option<ClientTlsConfig>) -> Result<Endpoint, Error> {
    let endpoint = Endpoint::from_shared(url.to_owned())?
        .connect_timeout(Duration::from_secs(3))
        .timeout(CALL_TIMEOUT)
        .http2_keep_alive_interval(server::PING_INTERVAL)
        .keep_alive_timeout(server::PING_TIMEOUT)
        .initial_stream_window_size(server::STREAM_WINDOW)
        .initial_connection_window_size(server::CONNECTION_WINDOW)
        .max_frame_size(server::FRAME_BYTES);
    match tls {
        Some(tls) => endpoint.tls_config(tls),
        None => Ok(endpoint),
    }
}

/// A channel to a peer, for any generated client.
#[derive(Clone, Debug)]
pub struct Link(Channel);

impl Link {
    /// A link that connects when it is first used.
    pub fn new(url: &str, tls: Option<ClientTlsConfig>) -> Result<Self, Error> {
        Ok(Self(endpoint(url, tls)?.connect_lazy()))
    }
}

impl tower::Service<http::Request<Body>> for Link {
    type Response = http::Response<Body>;
    type Error = Error;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, mut request: http::Request<Body>) -> ResponseFuture {
        telemetry::inject(request.headers_mut());
        self.0.call(request)
    }
}
