//! Accepting connections, and draining them at the end.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::Router;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{
        conn::auto,
        graceful::{GracefulShutdown, Watcher},
    },
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tower::ServiceExt;

use crate::{
    Config, Service,
    access::{Door, InnerDoor},
    stack, tls,
};

/// A peer that has vanished without closing its socket is noticed after these two.
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(2);
pub(crate) const PING_TIMEOUT: Duration = Duration::from_secs(8);
/// Wide enough that a whole batch is in flight without waiting for the reader.
pub(crate) const STREAM_WINDOW: u32 = 4 << 20;
pub(crate) const CONNECTION_WINDOW: u32 = 16 << 20;
pub(crate) const FRAME_BYTES: u32 = 256 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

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
    pub tls: Option<rustls::ServerConfig>,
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
        // Turns each handler into a service now, which axum would otherwise do on every call.
        let router: Router =
            stack::wrap(routes.add_service(health).into_axum_router(), self.door).with_state(());
        let tls = self.tls.map(|tls| TlsAcceptor::from(Arc::new(tls)));
        Ok(async move {
            let connections = GracefulShutdown::new();
            while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
                match accepted {
                    Ok((socket, address)) => {
                        tokio::spawn(greet(
                            socket,
                            address,
                            tls.clone(),
                            router.clone(),
                            connections.watcher(),
                        ));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
            }
            drop(listener);
            timeout(DRAIN_TIMEOUT, connections.shutdown()).await.ok();
            Ok(())
        })
    }
}

async fn greet(
    socket: TcpStream,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    router: Router,
    watcher: Watcher,
) {
    socket.set_nodelay(true).ok();
    let Some(tls) = tls else {
        return converse(socket, Connection { address, service: None }, router, watcher).await;
    };
    match timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await {
        Ok(Ok(stream)) => {
            let service =
                stream.get_ref().1.peer_certificates().and_then(|chain| tls::service_of(chain.first()?));
            converse(stream, Connection { address, service }, router, watcher).await;
        }
        Ok(Err(error)) => tracing::debug!(%error, %address, "a TLS handshake failed"),
        Err(_) => tracing::debug!(%address, "a TLS handshake timed out"),
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: Connection,
    router: Router,
    watcher: Watcher,
) {
    let service = router.map_request(move |mut request: http::Request<_>| {
        request.extensions_mut().insert(peer);
        request
    });
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new());
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(Duration::from_secs(30))
        .keep_alive_timeout(Duration::from_secs(20))
        .max_concurrent_streams(4096)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES);
    if let Err(error) =
        watcher.watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service))).await
    {
        tracing::debug!(%error, address = %peer.address, "a connection failed");
    }
}
