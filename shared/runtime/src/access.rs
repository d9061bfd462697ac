//! Who may call what. A server has one [`Door`], and no handler checks a certificate or a token itself.

use std::time::Duration;

use http::{HeaderMap, HeaderName, header::AUTHORIZATION};
use moka::sync::Cache;
use tonic::Status;
use trustmesh_api::{field, status};
use trustmesh_protocol::{
    Did, Result, refusal,
    token::{self, Claims},
};

use crate::{Caller, Clock, Connection, Service};

/// The header in which one service tells another whose call it passes on. Only mutual TLS makes it true.
pub const CALLER_HEADER: HeaderName = HeaderName::from_static("x-trustmesh-caller");
/// Anyone who can connect may ask whether a service is up.
pub const HEALTH: &str = "/grpc.health.v1.Health/";

/// Which services may call which inner RPCs. The first prefix that matches decides; none is a refusal.
pub const INNER_RPCS: &[(&str, &[Service])] = {
    use Service::*;
    &[
        ("/trustmesh.ledger.v1.LedgerService/GetEntry", &[Gateway, Registry]),
        ("/trustmesh.ledger.v1.LedgerService/", &[Gateway]),
        ("/trustmesh.ledger.v1.FeedService/Follow", &[Registry, ReputationScoring, Admission]),
        ("/trustmesh.ledger.v1.FeedService/Commit", &[Registry, Admission]),
        ("/trustmesh.ledger.v1.FeedService/Find", &[Admission]),
        ("/trustmesh.registry.v1.", &[Gateway]),
        ("/trustmesh.scoring.v1.ScoringService/", &[Gateway]),
        ("/trustmesh.scoring.v1.MeasureService/", &[Admission]),
        ("/trustmesh.disclosure.v1.", &[Gateway, Admission]),
        ("/trustmesh.admission.v1.", &[Gateway]),
        (HEALTH, &Service::ALL),
    ]
};

/// Decides whether a call gets in, and on whose behalf.
pub trait Door: Send + Sync + 'static {
    /// The caller, or the status that turns it away.
    fn admit(&self, path: &str, headers: &HeaderMap, connection: &Connection) -> Result<Caller, Status>;

    /// Whether a call to this path may be gRPC, and so be refused with HTTP status 200.
    fn has_rpcs_at(&self, _path: &str) -> bool {
        true
    }
}

/// The door of an inner service: the caller's certificate, against [`INNER_RPCS`].
#[derive(Clone, Copy, Debug)]
pub struct InnerDoor;

impl Door for InnerDoor {
    fn admit(&self, path: &str, headers: &HeaderMap, connection: &Connection) -> Result<Caller, Status> {
        let allowed =
            INNER_RPCS.iter().find(|(prefix, _)| path.starts_with(prefix)).map_or(&[][..], |(_, who)| who);
        if !connection.service.is_some_and(|service| allowed.contains(&service)) {
            let name = connection.service.map_or("an unknown service", Service::name);
            return Err(status::of(&refusal!(PermissionDenied, "{name} may not call {path}")));
        }
        let key = headers
            .get(CALLER_HEADER)
            .map(|key| field(CALLER_HEADER.as_str(), key.to_str().unwrap_or_default()));
        key.transpose().map(Caller).map_err(|refusal| status::of(&refusal))
    }
}

/// Checks the gateway's bearer tokens for one audience. A token's signature is verified once.
#[derive(Debug)]
pub struct Tokens {
    gateway: Did,
    audience: String,
    clock: Clock,
    opened: Cache<String, std::sync::Arc<Claims>, foldhash::fast::RandomState>,
}

impl Tokens {
    /// Accepts tokens that `gateway` signed for `audience`.
    pub fn new(gateway: Did, audience: String, clock: Clock) -> Self {
        let lifetime = Duration::from_millis(token::LIFETIME.millis().unsigned_abs());
        let opened = Cache::builder()
            .max_capacity(100_000)
            .time_to_live(lifetime)
            .build_with_hasher(Default::default());
        Self { gateway, audience, clock, opened }
    }

    /// The key that a request's token was issued to.
    pub fn bearer(&self, headers: &HeaderMap) -> Result<Did> {
        let header = headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        let (_, token) =
            header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
                refusal!(Unauthenticated, "send `authorization: Bearer TOKEN`; `trustmesh token` prints one")
            })?;
        let claims = match self.opened.get(token) {
            Some(claims) => claims,
            None => {
                let claims = std::sync::Arc::new(Claims::open(token, &self.gateway)?);
                self.opened.insert(token.to_owned(), claims.clone());
                claims
            }
        };
        claims.check(&self.audience, self.clock.now())
    }
}
