//! Dialling worlds: only at approved endpoints, and with a token that works nowhere else.

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;
use tonic::{
    Request, Response, Status,
    metadata::{Ascii, MetadataValue},
};
use trustmesh_api::{
    field, status,
    world::{self, world_service_client::WorldServiceClient},
};
use trustmesh_protocol::{
    Name, Reason, Refusal, Result, Timestamp, refusal, require,
    token::{self, Claims},
};
use trustmesh_runtime::{Affinity, Answer, Link, telemetry, tls};

use crate::Gateway;

const CACHED_WORLDS: u64 = 20_000;
/// How long a route is used before its announcement is read again and its token renewed.
const ROUTE_LIFETIME: Duration = Duration::from_secs(10);

/// The way to one world.
#[derive(Debug)]
pub struct Route {
    pub slug: Name,
    link: Link,
    authorization: MetadataValue<Ascii>,
    live_until: Timestamp,
    /// The registry's last change when this was made.
    changed: u64,
}

pub struct Dialer {
    /// A world's certificate comes from the mesh's own authority, or from one that the system trusts.
    authority: tls::Client,
    routes: Cache<Name, Arc<Route>>,
    links: Cache<String, Link>,
}

impl Dialer {
    pub fn new(authority: tls::Client) -> Self {
        let routes = Cache::builder().max_capacity(CACHED_WORLDS).time_to_live(ROUTE_LIFETIME).build();
        let links = Cache::builder().max_capacity(CACHED_WORLDS).time_to_idle(60 * ROUTE_LIFETIME).build();
        Self { authority, routes, links }
    }

    fn link(&self, endpoint: &str) -> Result<Link> {
        // A link would take it for a list, of which an admin may have read only the first.
        require!(!endpoint.contains(','), WorldOffline, "cannot dial {endpoint}: an endpoint is one URL");
        let dial = || Link::new(endpoint, endpoint.starts_with("https:").then(|| self.authority.clone()));
        self.links
            .try_get_with_by_ref(endpoint, dial)
            .map_err(|error| refusal!(WorldOffline, "cannot dial {endpoint}: {error:#}"))
    }
}

impl Gateway {
    /// The way to a world, by its slug or its `worldId`.
    pub async fn route(&self, world: &str, min_log_size: u64) -> Answer<Arc<Route>> {
        let (world, now, changed): (Name, _, _) =
            (field("world", world)?, self.clock.now(), self.records.changed());
        telemetry::note("trustmesh.world", &world);
        if let Some(route) =
            self.dialer.routes.get(&world).filter(|route| route.changed == changed && now < route.live_until)
        {
            return Ok(route);
        }
        let (record, live_until) = self.locate(&world, min_log_size).await?;
        let mesh = self.log_key.name();
        let token = Claims::new(mesh, self.key.did(), &token::gateway_call_audience(mesh, &record.slug), now)
            .sign(&self.key)?;
        let mut authorization: MetadataValue<Ascii> =
            format!("Bearer {token}").try_into().expect("a token is ASCII");
        authorization.set_sensitive(true);
        let route = Arc::new(Route {
            link: self.dialer.link(&record.endpoint)?,
            slug: record.slug,
            authorization,
            live_until,
            changed,
        });
        self.dialer.routes.insert(world, route.clone());
        Ok(route)
    }
}

/// A request to a world.
pub trait OfAgent {
    fn agent(&self) -> &str;
}

macro_rules! of_agent {
    ($($request:ident),+) => {
        $(impl OfAgent for world::$request {
            fn agent(&self) -> &str {
                &self.agent
            }
        })+
    };
}

of_agent!(JoinRequest, ActRequest, StateRequest, LeaveRequest, EventsRequest);

impl Route {
    pub fn client(&self) -> WorldServiceClient<Link> {
        WorldServiceClient::new(self.link.clone())
    }

    /// One agent's calls go to one replica of the world, where they take turns instead of undoing each other.
    pub fn request<T: OfAgent>(&self, message: T) -> Request<T> {
        let affinity = Affinity::of(message.agent());
        let mut request = Request::new(message);
        request.extensions_mut().insert(affinity);
        request.metadata_mut().insert("authorization", self.authorization.clone());
        request
    }

    /// A world's answer, or its refusal as the agent should see it.
    pub fn answer<T>(&self, answer: Result<Response<T>, Status>) -> Result<T> {
        answer.map(Response::into_inner).map_err(|status| self.refusal(&status))
    }

    pub fn refusal(&self, status: &Status) -> Refusal {
        // A world words its own refusals, and could cite any entry.
        let refusal = status::refusal(status).citing(None).about(format_args!("the world {}", self.slug));
        // It is the gateway's token that the world has refused, so the agent's logging in again would not help.
        if refusal.reason == Reason::Unauthenticated {
            refusal.because(Reason::WorldOffline)
        } else {
            refusal
        }
    }
}
