//! Accepting connections, and draining them at the end.

mod slots;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::Router;
use futures::FutureExt;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{
        conn::auto,
        graceful::{GracefulShutdown, Watcher},
    },
};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tower::Service as _;
use trustmesh_api::status;
use trustmesh_link::{CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW};
use trustmesh_protocol::refusal;

use self::slots::{Slot, Slots};
use crate::{
    Config, Service,
    access::{Door, InnerDoor},
    metrics, stack,
    tls::{self, Renewable},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Until a peer has spoken, hyper has no timer on it, so one that vanishes then would hold its slot for good.
const PROBES: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));
/// The most that an HTTP/1 connection buffers, and so the longest head. It is less than hyper's own 400 KiB.
const HTTP1_BUFFER_BYTES: usize = FRAME_BYTES as usize / 2;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// It waits for longer than a drain does, so a drain ends it early, with the answer that has its caller ask again.
const LONG_POLL: &str = "/trustmesh.admission.v1.AdmissionService/AwaitApproval";
/// A health check is one name. It needs no login and is outside the stack's budget of bytes.
const HEALTH_BYTES: usize = 1024;

/// Who is at the other end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    /// Its address.
    pub address: SocketAddr,
    /// The service that its certificate names, under mutual TLS.
    pub service: Option<Service>,
}

/// Where and to whom a service answers.
pub struct Server {
    /// The address.
    pub listen: SocketAddr,
    /// `None` for plain HTTP/2.
    pub tls: Option<Renewable<rustls::ServerConfig>>,
    /// Who gets in.
    pub door: Arc<dyn Door>,
}

impl Server {
    /// The server of an inner service: mutual TLS, and the table of who may call what.
    pub fn inner<Settings>(config: &Config<Settings>) -> Result<Self> {
        Ok(Self {
            listen: config.listen,
            tls: Some(tls::inner_server(&config.folder)?),
            door: Arc::new(InnerDoor),
        })
    }

    /// Listens at once, and returns the work of serving until `stop`.
    pub(crate) async fn bind(
        self,
        routes: Routes,
        stop: CancellationToken,
    ) -> Result<impl Future<Output = Result<()>>> {
        let listener = TcpListener::bind(self.listen)
            .await
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        let (_, health) = tonic_health::server::health_reporter();
        let routes = routes.add_service(health.max_decoding_message_size(HEALTH_BYTES));
        // Turns each handler into a service now, which axum would otherwise do on every call.
        let router: Router = stack::wrap(routes.into_axum_router(), self.door).with_state(());
        let host = Host { tls: self.tls, router, stop };
        Ok(async move {
            let (connections, slots) = (GracefulShutdown::new(), Slots::new());
            while let Some(accepted) = host.stop.run_until_cancelled(listener.accept()).await {
                match accepted {
                    Ok((socket, address)) => {
                        let peer = Connection { address, service: None };
                        // Closed at once. Left in the kernel's queue, it would keep every other address waiting.
                        let Some(slot) = slots.take(peer.network()) else {
                            metrics::connection_refused();
                            tracing::debug!(%address, "there is no room for a connection");
                            continue;
                        };
                        tokio::spawn(host.clone().greet(socket, peer, connections.watcher(), slot));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
            }
            drop(listener);
            // Each caller gets a GOAWAY, which tells it exactly which of its calls will still be answered.
            if timeout(DRAIN_TIMEOUT, connections.shutdown()).await.is_err() {
                tracing::warn!("connections were still open after {DRAIN_TIMEOUT:?}, and are cut");
            }
            Ok(())
        })
    }
}

/// What every connection is served with.
#[derive(Clone)]
struct Host {
    tls: Option<Renewable<rustls::ServerConfig>>,
    router: Router,
    stop: CancellationToken,
}

impl Host {
    async fn greet(self, socket: TcpStream, peer: Connection, watcher: Watcher, _slot: Slot) {
        let address = peer.address;
        socket.set_nodelay(true).and(SockRef::from(&socket).set_tcp_keepalive(&PROBES)).ok();
        let Some(tls) = &self.tls else {
            return self.converse(socket, peer, watcher).await;
        };
        let handshake = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls.current()).accept(socket));
        let greeted = self.stop.run_until_cancelled(handshake).await;
        match greeted {
            Some(Ok(Ok(stream))) => {
                let service =
                    stream.get_ref().1.peer_certificates().and_then(|chain| tls::service_of(chain.first()?));
                self.converse(stream, Connection { address, service }, watcher).await;
            }
            Some(Ok(Err(error))) => tracing::debug!(%error, %address, "a TLS handshake failed"),
            Some(Err(_)) | None => tracing::debug!(%address, "a TLS handshake did not end in time"),
        }
    }

    async fn converse(
        self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: Connection,
        watcher: Watcher,
    ) {
        let service = service_fn(move |mut request: http::Request<Incoming>| {
            request.extensions_mut().insert(peer);
            let stop = (request.uri().path() == LONG_POLL).then(|| self.stop.clone());
            let answer = self.router.clone().call(request);
            let Some(stop) = stop else { return answer.left_future() };
            let stopping = || {
                Ok(status::of(&refusal!(ApprovalPending, "a restart cut the wait short; ask again"))
                    .into_http())
            };
            stop.run_until_cancelled_owned(answer)
                .map(move |it| it.unwrap_or_else(stopping))
                .boxed()
                .right_future()
        });
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().timer(TokioTimer::new()).max_buf_size(HTTP1_BUFFER_BYTES);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(30))
            .keep_alive_timeout(Duration::from_secs(20))
            .max_concurrent_streams(4096)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES);
        if let Err(error) = watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await {
            tracing::debug!(%error, address = %peer.address, "a connection failed");
        }
    }
}
