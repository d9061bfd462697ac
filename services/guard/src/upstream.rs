//! The server behind the guard.

use std::{error::Error, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use trustmesh_protocol::{Result, refusal};
use trustmesh_runtime::telemetry;

use crate::{headers, settings::Settings};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Shorter than any common server's. A connection that the server closes as a call sets out loses that call.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// The setting `upstream`.
#[derive(Clone, Debug)]
pub struct Address {
    /// The scheme and the host.
    origin: String,
    pub path: String,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let address = url.parse::<Uri>().ok().filter(|uri| uri.query().is_none()).and_then(|uri| {
            let scheme = uri.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
            let host = uri.authority().filter(|host| !host.as_str().contains('@'))?;
            Some(Self { origin: format!("{scheme}://{host}"), path: uri.path().to_owned() })
        });
        address.ok_or_else(|| {
            refusal!(
                ArgumentInvalid,
                "`upstream` must be an http:// or https:// URL, with no user and no query"
            )
        })
    }
}

pub struct Upstream {
    pub address: Address,
    /// How long it may be silent.
    pub timeout: Duration,
    credentials: HeaderMap,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Upstream {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let address = Address::parse(settings.upstream.as_deref().unwrap_or_default())?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls =
            rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let tls = match address.origin.starts_with("https:") {
            true => tls.with_native_roots()?,
            false => tls.with_root_certificates(rustls::RootCertStore::empty()),
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
        Ok(Self {
            address,
            timeout: settings
                .timeout
                .map_or(DEFAULT_TIMEOUT, |it| Duration::from_millis(it.millis().unsigned_abs())),
            credentials: settings.credentials()?,
            client: Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_TIMEOUT)
                .build(connector.https_or_http().enable_http1().wrap_connector(tcp)),
        })
    }

    /// Sends an agent's request at most once, with the guard's `own` headers. Its URI is a path on the upstream's host.
    pub async fn send(&self, request: Request<Bytes>, own: HeaderMap) -> Result<Response<Incoming>> {
        let (head, body) = request.into_parts();
        let mut request = Request::new(Full::new(body));
        let uri = format!("{}{}", self.address.origin, head.uri).parse();
        *request.uri_mut() = uri.map_err(|error| refusal!(ArgumentInvalid, "the URL: {error}"))?;
        (*request.method_mut(), *request.headers_mut()) = (head.method, head.headers);
        headers::withhold(request.headers_mut(), &self.credentials);
        // The answer to a TRACE is the request itself, which the agent would read.
        if request.method() != Method::TRACE {
            request.headers_mut().extend(self.credentials.clone());
        }
        request.headers_mut().extend(own);
        telemetry::inject(request.headers_mut());

        let mut response = match tokio::time::timeout(self.timeout, self.client.request(request)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => {
                tracing::warn!(%error, cause = error.source().map(ToString::to_string), "the upstream failed");
                return Err(match error.is_connect() {
                    true => {
                        refusal!(WorldOffline, "the upstream could not be reached, so the call had no effect")
                    }
                    false => refusal!(WorldOffline, "the upstream hung up with no answer; it may have acted"),
                });
            }
            Err(_) => {
                return Err(refusal!(
                    WorldOffline,
                    "the upstream was silent for {:?}; it may have acted",
                    self.timeout
                ));
            }
        };
        headers::end_hop(response.headers_mut());
        Ok(response)
    }
}
