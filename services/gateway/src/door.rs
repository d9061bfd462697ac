//! The public door: a token for all but the few calls that come before login, and a rate limit either way.

use std::{hash::Hash, net::IpAddr, num::NonZeroU32};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock as _};
use http::HeaderMap;
use tonic::Status;
use trustmesh_api::status;
use trustmesh_protocol::{Did, refusal};
use trustmesh_runtime::{
    Caller, Clock, Connection,
    access::{Door, HEALTH, Tokens},
};

use crate::{Settings, jwks, tiles};

/// The paths that need no token.
const OPEN: &[&str] = &[
    "/trustmesh.gateway.v1.GatewayService/GetMesh",
    "/trustmesh.gateway.v1.GatewayService/Challenge",
    "/trustmesh.gateway.v1.GatewayService/Login",
    "/grpc.reflection.",
    HEALTH,
    jwks::PATH,
];
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(5).expect("it is not 0");

pub struct PublicDoor {
    tokens: Tokens,
    by_key: DefaultKeyedRateLimiter<Did>,
    by_address: DefaultKeyedRateLimiter<IpAddr>,
}

impl PublicDoor {
    pub fn new(gateway: Did, mesh: &str, clock: Clock, settings: &Settings) -> Self {
        let quota =
            |rate: NonZeroU32| Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS));
        Self {
            tokens: Tokens::new(gateway, mesh.to_owned(), clock),
            by_key: RateLimiter::keyed(quota(settings.calls_per_key)),
            by_address: RateLimiter::keyed(quota(settings.calls_per_address)),
        }
    }

    /// Keeps the limiters to the callers of the last few seconds.
    pub fn forget_quiet_callers(&self) {
        self.by_key.retain_recent();
        self.by_address.retain_recent();
    }
}

impl Door for PublicDoor {
    fn admit(&self, path: &str, headers: &HeaderMap, connection: &Connection) -> Result<Caller, Status> {
        // A balancer's check shares its address with every login behind it, and must not be refused for their sake.
        if path.strip_prefix(HEALTH) == Some("Check") {
            return Ok(Caller(None));
        }
        let by_address = || limit(&self.by_address, &connection.network(), "address");
        if OPEN.iter().any(|open| path.starts_with(open)) || tiles::is_open(path) {
            return by_address().map(|()| Caller(None));
        }
        match self.tokens.bearer(headers) {
            Ok(key) => limit(&self.by_key, &key, "key").map(|()| Caller(Some(key))),
            Err(refusal) => by_address().and(Err(status::of(&refusal))),
        }
    }
}

fn limit<K: Hash + Eq + Clone>(
    limiter: &DefaultKeyedRateLimiter<K>,
    caller: &K,
    what: &str,
) -> Result<(), Status> {
    limiter.check_key(caller).map_err(|not_until| {
        let delay = not_until.wait_time_from(limiter.clock().now());
        status::with_retry_delay(
            &refusal!(RateLimited, "too many calls from this {what}; try again in {delay:.0?}"),
            Some(delay),
        )
    })
}
