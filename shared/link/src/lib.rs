//! A gRPC channel to a service's replicas, which finds a live one by itself.
//!
//! Each address of each URL is a replica, with a connection of its own. A replica that closes, drains or falls
//! silent gets no more calls, and a call that it has certainly not begun goes to another. A call that it may have
//! begun fails with `UNAVAILABLE`, since only the caller knows whether that is safe to repeat.

mod body;
mod connection;
mod pulse;
mod replicas;
mod socket;
mod target;
pub mod tls;

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    net::SocketAddr,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use http::{HeaderValue, Request, Response, header::TE};
use http_body_util::BodyExt;
use tokio::task::JoinSet;
use tonic::Status;

pub use crate::{body::Body, tls::Tls};
use crate::{connection::Failure, replicas::Replicas, target::Target};

/// Wide enough that a whole batch is in flight without waiting for the reader.
pub const STREAM_WINDOW: u32 = 4 << 20;
/// The same, for all the streams of a connection.
pub const CONNECTION_WINDOW: u32 = 16 << 20;
/// The largest frame that a peer may send.
pub const FRAME_BYTES: u32 = 256 << 10;
/// How many connections may turn one call away unread.
const ATTEMPTS: usize = 8;

/// Gives the addresses of a host and port.
pub type Resolver = Arc<dyn Fn(String, u16) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

/// Which of the live replicas gets a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// Each in turn, or the one that a call's [`Affinity`] picks.
    Spread,
    /// The lowest address of the first URL, so that all callers agree without talking to each other.
    First,
}

/// A request's extension. Calls with the same one go to the same replica, from every caller that sees the same replicas.
#[derive(Clone, Copy, Debug)]
pub struct Affinity(usize);

impl Affinity {
    /// That of all the calls about one thing.
    pub fn of(subject: &str) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(subject) as usize)
    }
}

/// How a channel behaves.
#[derive(Clone)]
pub struct Options {
    /// For `https://` URLs; `None` for `http://` ones.
    pub tls: Option<Tls>,
    /// Which replica gets a call.
    pub choice: Choice,
    /// Keeps resolving and connecting between calls too.
    pub standing: bool,
    /// Pings between calls too while there is another replica to turn to, so that a loss is known before a call meets it.
    pub vigilant: bool,
    /// How long a call may wait for its answer to begin.
    pub timeout: Option<Duration>,
    /// The system's, by default.
    pub resolver: Resolver,
}

impl Default for Options {
    fn default() -> Self {
        let resolver: Resolver = Arc::new(|host, port| {
            async move { Ok(tokio::net::lookup_host((host, port)).await?.collect()) }.boxed()
        });
        Self { tls: None, choice: Choice::Spread, standing: false, vigilant: false, timeout: None, resolver }
    }
}

/// A channel for any generated client, but not for an RPC whose requests are a stream. Clones share its connections.
#[derive(Clone)]
pub struct Channel(Arc<Shared>);

struct Shared {
    replicas: Arc<Replicas>,
    _lookouts: JoinSet<()>,
}

impl Channel {
    /// A channel to the replicas behind one URL, or several with commas between them. None of them need be up.
    pub fn new(urls: &str, options: Options) -> anyhow::Result<Self> {
        let targets = urls.split(',').map(|url| Target::parse(url.trim(), options.tls.as_ref()));
        let replicas = Arc::new(Replicas::new(targets.collect::<Result<_, _>>()?, options));
        let lookouts = (0..replicas.targets.len()).map(|target| replicas.clone().look_out(target)).collect();
        Ok(Self(Arc::new(Shared { replicas, _lookouts: lookouts })))
    }

    /// The live replicas, the first choice first.
    pub fn live(&self) -> Vec<SocketAddr> {
        self.0.replicas.live()
    }

    async fn send(&self, request: Request<tonic::body::Body>) -> Result<Response<Body>, Status> {
        let (mut head, body) = request.into_parts();
        head.headers.insert(TE, HeaderValue::from_static("trailers"));
        let (message, mut attempts) = (body.collect().await?.to_bytes(), 0);
        let affinity = head.extensions.get::<Affinity>().copied();
        loop {
            attempts += 1;
            match self.0.replicas.connection(affinity).await?.send(&head, message.clone()).await {
                Ok(response) => return Ok(response),
                Err(Failure::Unread(_)) if attempts < ATTEMPTS => self.0.replicas.look_again(),
                Err(Failure::Unread(status) | Failure::Broken(status)) => return Err(status),
            }
        }
    }
}

impl tower::Service<Request<tonic::body::Body>> for Channel {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<tonic::body::Body>) -> Self::Future {
        let channel = self.clone();
        Box::pin(async move {
            let answer = channel.send(request);
            let Some(limit) = channel.0.replicas.options.timeout else { return answer.await };
            let late = |_| Status::unavailable(format!("there was no answer in {limit:?}"));
            tokio::time::timeout(limit, answer).await.map_err(late)?
        })
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.replicas.targets.iter().map(|target| &target.authority)).finish()
    }
}
