//! One HTTP/2 connection to one replica. A call is written from its caller's own task, with no queue between.

use std::{
    net::SocketAddr,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use h2::{Ping, Reason, client::SendRequest};
use http::{Request, Response, request::Parts};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;
use tonic::Status;

use crate::{
    Body, CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW, pulse::Pulse, replicas::Replicas, socket::Socket,
    target::Target,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// It can be long, since no call waits for one replica while another is up.
pub const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const HEADER_BYTES: u32 = 16 << 10;

pub struct Connection {
    pub pulse: Arc<Pulse>,
    target: Target,
    sender: SendRequest<Bytes>,
}

pub enum Failure {
    /// The replica has certainly not begun the call.
    Unread(Status),
    /// It may have.
    Broken(Status),
}

impl Connection {
    /// Returns once the server has answered a ping, since the kernel of a frozen one still accepts connections.
    pub async fn dial(target: Target, address: SocketAddr, replicas: Weak<Replicas>) -> Result<Self> {
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await.context("no answer")??;
        stream.set_nodelay(true)?;
        let pulse = Pulse::new(address);
        let socket = Socket::new(stream, pulse.clone());
        let greeting = async {
            let Some((tls, name)) = &target.tls else { return greet(socket, pulse.clone(), replicas).await };
            let connector = TlsConnector::from((tls.config)());
            let connecting = connector.with_alpn(vec![b"h2".to_vec()]).connect(name.clone(), socket);
            greet(connecting.await?, pulse.clone(), replicas).await
        };
        let sender = timeout(GREETING_TIMEOUT, greeting).await.context("no answer to the handshake")??;
        Ok(Self { pulse, target, sender })
    }

    pub async fn send(&self, head: &Parts, message: Bytes) -> Result<Response<Body>, Failure> {
        let call = self.pulse.begin_call();
        let unread = |error: h2::Error| {
            self.pulse.retire();
            Failure::Unread(call.broken(&error))
        };
        let failed = |error: h2::Error| {
            // A stream gets the error of a GOAWAY only if it is past the last one that the server took.
            let declined = error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM);
            if declined && error.is_remote() { unread(error) } else { Failure::Broken(call.broken(&error)) }
        };
        let mut request = Request::new(());
        (*request.method_mut(), *request.uri_mut()) = (head.method.clone(), self.target.locate(&head.uri));
        *request.headers_mut() = head.headers.clone();

        let mut sender = self.sender.clone().ready().await.map_err(unread)?;
        let (response, mut stream) = sender.send_request(request, false).map_err(failed)?;
        // If the stream has ended already, the response says why.
        stream.send_data(message, true).ok();
        let response = response.await.map_err(failed)?;
        Ok(response.map(|stream| Body { stream, call }))
    }
}

/// Starts HTTP/2, and the task that drives it until it closes or its peer is given up.
async fn greet(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    pulse: Arc<Pulse>,
    replicas: Weak<Replicas>,
) -> Result<SendRequest<Bytes>> {
    let handshake = h2::client::Builder::new()
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES)
        .max_header_list_size(HEADER_BYTES)
        .enable_push(false)
        .handshake(stream);
    let (sender, mut connection) = handshake.await?;
    let mut pings = connection.ping_pong().context("the connection cannot ping")?;
    tokio::select! {
        closed = &mut connection => {
            closed?;
            bail!("it closed the connection");
        }
        pong = pings.ping(Ping::opaque()) => pong?,
    };
    tokio::spawn(async move {
        let reason = tokio::select! {
            closed = &mut connection => closed.err().and_then(|error| error.reason()),
            () = pulse.watch(pings, &replicas) => {
                tracing::warn!(address = %pulse.address, "a peer has stopped answering, and is left");
                None
            }
        };
        // Before its calls fail, so that none is tried here again.
        pulse.retire();
        if let Some(replicas) = replicas.upgrade() {
            replicas.dislike_pings.fetch_or(reason == Some(Reason::ENHANCE_YOUR_CALM), Relaxed);
        }
    });
    Ok(sender)
}
