//! The connection, the login, and what is done around every call.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use tokio::sync::Mutex;
use tonic::{Request, Response, Status, metadata::MetadataMap};
use trustmesh_api::{
    VERSION_HEADER,
    gateway::{ChallengeRequest, GetMeshRequest, LoginRequest, gateway_service_client::GatewayServiceClient},
    protocol_version, status,
};
use trustmesh_link::{Channel, Tls};
use trustmesh_protocol::{
    self as protocol, Body, Did, Key, Reason, Result, Signed, Timestamp, documents::Login, note::VerifierKey,
    refusal,
};

use crate::{Rpc, new_id};

/// How to reach a gateway.
#[derive(Clone, Debug)]
pub struct Options {
    /// Its `https://` URL, or those of several replicas with commas between them. Each address of a name is one too.
    pub url: String,
    /// The authority of its certificate, in PEM; `None` for the system's.
    pub authority: Option<Vec<u8>>,
    /// The verifier key of the mesh that is meant. A gateway that names another gets no login. Without it the
    /// gateway is believed, so set it if one key is used in several meshes.
    pub log_key: Option<VerifierKey>,
    /// How long a call is tried again, from its first failure, while the mesh is unavailable or busy.
    pub patience: Duration,
    /// Added to the system's clock when signing, to match a mesh that runs with an offset.
    pub clock_offset: protocol::Duration,
    /// Adds headers to every call, such as the current `traceparent`.
    pub add_headers: fn(&mut HeaderMap),
}

impl Options {
    /// The defaults, for a gateway whose certificate the system trusts.
    pub fn new(url: impl Into<String>) -> Self {
        let (patience, clock_offset) = (Duration::from_secs(10), protocol::Duration::default());
        Self { url: url.into(), authority: None, log_key: None, patience, clock_offset, add_headers: |_| {} }
    }

    fn channel(&self) -> Result<Channel> {
        let open =
            |tls| Channel::new(&self.url, trustmesh_link::Options { tls: Some(tls), ..Default::default() });
        let channel = Tls::trusting(self.authority.as_deref()).and_then(open);
        channel.map_err(|error| refusal!(ArgumentInvalid, "cannot use the gateway: {error:#}"))
    }
}

/// A connection, which clients of many keys can share.
#[derive(Debug)]
struct Connection {
    channel: Channel,
    options: Options,
    /// The largest size of the log that any answer has shown.
    log_size: AtomicU64,
}

/// One key's connection to a mesh. Clones share the connection and the token.
#[derive(Clone, Debug)]
pub struct Client {
    connection: Arc<Connection>,
    log_key: Arc<VerifierKey>,
    gateway_key: Did,
    key: Arc<Key>,
    /// The `authorization` header, and when to renew it.
    token: Arc<Mutex<Option<(HeaderValue, Instant)>>>,
}

impl Client {
    /// Connects, and learns the mesh's name and keys.
    pub async fn connect(options: Options, key: Key) -> Result<Self> {
        let channel = options.channel()?;
        let connection = Arc::new(Connection { channel, options, log_size: AtomicU64::new(0) });
        let get_mesh = || async {
            GatewayServiceClient::new(connection.channel.clone())
                .get_mesh(connection.request(GetMeshRequest {}, None))
                .await
        };
        let mesh =
            connection.patiently(get_mesh).await.map_err(|refusal| refusal.about(&connection.options.url))?;
        let (log_key, gateway_key) = (Arc::new(mesh.log_key.parse()?), mesh.gateway_key.parse()?);
        // A gateway could pass off another mesh's challenge as its own, and log in there with the answer.
        if let Some(pinned) = connection.options.log_key.as_ref().filter(|pinned| **pinned != *log_key) {
            let url = &connection.options.url;
            return Err(refusal!(MeshMismatch, "{url} serves the log {log_key}, but {pinned} is pinned"));
        }
        Ok(Self { connection, log_key, gateway_key, key: Arc::new(key), token: Arc::default() })
    }

    /// A client for another key on the same connection. Each sees the other's writes.
    #[must_use]
    pub fn with_key(&self, key: Key) -> Self {
        Self { key: Arc::new(key), token: Arc::default(), ..self.clone() }
    }

    /// This client's name.
    pub fn did(&self) -> Did {
        self.key.did()
    }

    /// Its private key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The mesh's name.
    pub fn mesh(&self) -> &str {
        self.log_key.name()
    }

    /// The key of the mesh's log, as the gateway gives it.
    pub fn log_key(&self) -> &VerifierKey {
        &self.log_key
    }

    /// The key that signs the mesh's tokens.
    pub fn gateway_key(&self) -> Did {
        self.gateway_key
    }

    /// The time that this client signs with.
    pub fn now(&self) -> Timestamp {
        Timestamp::from(SystemTime::now()) + self.connection.options.clock_offset
    }

    /// The largest size of the log that this connection has seen.
    pub fn log_size(&self) -> u64 {
        self.connection.log_size.load(Ordering::Relaxed)
    }

    /// Makes later reads wait for a log of this size, to see another connection's writes.
    pub fn observe(&self, log_size: u64) {
        self.connection.log_size.fetch_max(log_size, Ordering::Relaxed);
    }

    /// Every RPC, with its own messages.
    pub fn rpc(&self) -> Rpc<'_> {
        Rpc(self)
    }

    /// Signs a document for this mesh, now and under a fresh `id`.
    pub fn sign<T: Body>(&self, body: T) -> Result<Signed<T>> {
        Signed::sign(&self.key, self.now(), &new_id(), self.mesh(), body)
    }

    /// A new token for an audience: the mesh's name, or that of one of its worlds.
    pub async fn token(&self, audience: &str) -> Result<String> {
        Ok(self.connection.patiently(|| self.log_in(audience)).await?.token)
    }

    async fn log_in(
        &self,
        audience: &str,
    ) -> Result<Response<trustmesh_api::gateway::LoginResponse>, Status> {
        let mut gateway = GatewayServiceClient::new(self.connection.channel.clone());
        let challenge = gateway
            .challenge(self.connection.request(ChallengeRequest {}, None))
            .await?
            .into_inner()
            .challenge;
        let login = Signed::sign(
            &self.key,
            self.now(),
            &challenge,
            self.mesh(),
            Login { audience: audience.to_owned() },
        );
        let login = login.map_err(|refusal| status::of(&refusal))?.bytes().clone();
        gateway.login(self.connection.request(LoginRequest { login }, None)).await
    }

    async fn authorization(&self) -> Result<HeaderValue, Status> {
        let mut token = self.token.lock().await;
        if let Some((header, _)) = token.as_ref().filter(|(_, renew)| Instant::now() < *renew) {
            return Ok(header.clone());
        }
        let login = self.log_in(self.mesh()).await?.into_inner();
        let mut header = HeaderValue::try_from(format!("Bearer {}", login.token))
            .map_err(|_| Status::internal("the token is not ASCII"))?;
        header.set_sensitive(true);
        *token =
            Some((header.clone(), Instant::now() + Duration::from_secs(u64::from(login.expires_in) * 4 / 5)));
        Ok(header)
    }

    /// Makes one RPC as this key. Every RPC of the mesh is safe to repeat.
    pub(crate) async fn call<In: Clone, Out, Call>(
        &self,
        message: In,
        rpc: impl Fn(Channel, Request<In>) -> Call,
    ) -> Result<Out>
    where
        Call: Future<Output = Result<Response<Out>, Status>>,
    {
        let attempt = || async {
            let request = self.connection.request(message.clone(), Some(self.authorization().await?));
            rpc(self.connection.channel.clone(), request).await
        };
        match self.connection.patiently(attempt).await {
            // The token has outlived its time or its key, as it does when a laptop wakes.
            Err(refusal) if refusal.reason == Reason::Unauthenticated => {
                self.token.lock().await.take();
                self.connection.patiently(attempt).await
            }
            answer => answer,
        }
    }
}

impl Connection {
    fn request<T>(&self, message: T, authorization: Option<HeaderValue>) -> Request<T> {
        let mut headers = HeaderMap::new();
        headers.extend(authorization.map(|token| (AUTHORIZATION, token)));
        headers.insert(VERSION_HEADER, protocol_version().try_into().expect("a version is ASCII"));
        (self.options.add_headers)(&mut headers);
        Request::from_parts(MetadataMap::from_headers(headers), http::Extensions::new(), message)
    }

    async fn patiently<T, Call>(&self, attempt: impl Fn() -> Call) -> Result<T>
    where
        Call: Future<Output = Result<Response<T>, Status>>,
    {
        let (mut first_failure, mut pauses) = (None, None);
        loop {
            let status = match attempt().await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => status,
            };
            let backoff = ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(10))
                .with_max_delay(Duration::from_millis(500));
            let pause =
                pauses.get_or_insert_with(|| backoff.with_jitter().without_max_times().build()).next();
            let (refusal, pause) =
                (status::refusal(&status), pause.max(status::retry_delay(&status)).unwrap_or_default());
            // Not from the start, since noticing that a replica has frozen can take longer than the patience.
            let failing = first_failure.get_or_insert_with(Instant::now).elapsed();
            if !refusal.is_transient() || failing + pause > self.options.patience {
                return Err(refusal);
            }
            tokio::time::sleep(pause).await;
        }
    }
}
