//! The gRPC edge.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use tonic::Code;
use trustmesh_api::{
    admission::{CheckSeatRequest, Decided, GuardTerms, ReleaseSeatRequest, TakeSeatRequest},
    field,
    gateway::{gateway_service_server::GatewayService, *},
    optional_field, protocol_version, status, world,
};
use trustmesh_protocol::{Did, Name, Reason, Refusal, limits, require, token};
use trustmesh_runtime::{Answer, Caller, Process, Stream, rpcs, telemetry};

use crate::{Gateway, announcements::LIVENESS, worlds::Route};

pub struct Api(pub Arc<Gateway>);

rpcs! {
    GatewayService for Api {
        type EventsStream = EventsResponse;
        fn get_mesh(GetMeshRequest) -> GetMeshResponse;
        fn challenge(ChallengeRequest) -> ChallengeResponse;
        fn login(LoginRequest) -> LoginResponse;
        fn announce(AnnounceRequest) -> AnnounceResponse;
        fn list_worlds(ListWorldsRequest) -> ListWorldsResponse;
        fn join(JoinRequest) -> JoinResponse;
        fn act(ActRequest) -> ActResponse;
        fn decide(DecideRequest) -> DecideResponse;
        fn admit(AdmitRequest) -> AdmitResponse;
        fn state(StateRequest) -> StateResponse;
        fn leave(LeaveRequest) -> LeaveResponse;
        fn evict(EvictRequest) -> EvictResponse;
        fn events(EventsRequest) -> Stream<EventsResponse>;
    }
}

impl Api {
    async fn get_mesh(&self, _: Caller, _: GetMeshRequest) -> Answer<GetMeshResponse> {
        let Gateway { log_key, key, .. } = &*self.0;
        let (mesh, gateway_key) = (log_key.name().to_owned(), key.did().to_string());
        Ok(GetMeshResponse {
            mesh,
            log_key: log_key.to_string(),
            gateway_key,
            protocol_version: protocol_version(),
        })
    }

    async fn challenge(&self, _: Caller, _: ChallengeRequest) -> Answer<ChallengeResponse> {
        Ok(ChallengeResponse { challenge: self.0.new_challenge().await? })
    }

    async fn login(&self, _: Caller, request: LoginRequest) -> Answer<LoginResponse> {
        Ok(LoginResponse {
            token: self.0.log_in(&request.login).await?,
            expires_in: (token::LIFETIME.millis() / 1000) as u32,
        })
    }

    async fn announce(&self, _: Caller, request: AnnounceRequest) -> Answer<AnnounceResponse> {
        self.0.hear(&request.announcement, request.min_log_size).await
    }

    async fn list_worlds(&self, _: Caller, request: ListWorldsRequest) -> Answer<ListWorldsResponse> {
        let ListWorldsRequest { category, liveness, after } = request;
        optional_field::<Name>("category", &category).and(optional_field::<Name>("after", &after))?;
        require!(
            liveness.is_empty() || LIVENESS.contains(&&*liveness),
            ArgumentInvalid,
            "`liveness` {liveness:?} is not one of {LIVENESS:?}"
        );
        let worlds = self.0.announced(&category, &liveness, &after, limits::BATCH_ITEMS).await?;
        Ok(ListWorldsResponse {
            next: worlds.get(limits::BATCH_ITEMS - 1).map(|last| last.slug.clone()),
            worlds,
        })
    }

    async fn join(&self, caller: Caller, request: JoinRequest) -> Answer<JoinResponse> {
        self.whole(|gateway| async move {
            let JoinRequest { world, disclosure, min_log_size } = request;
            limits::at_most("bytes in a disclosure", disclosure.len(), limits::DISCLOSURE_BYTES)?;
            let route = gateway.route(&world, min_log_size).await?;
            let take =
                caller.request(TakeSeatRequest { world, disclosure, min_log_size, answer_denial: false });
            let seat = gateway.admission.clone().take_seat(take).await?.into_inner();
            let decision = seat.decision.as_ref().map_or(0, |decision| decision.index);
            let call = route.request(world::JoinRequest { agent: caller.key()?.to_string(), decision });
            let joined = route.answer(route.client().join(call).await);
            // A world that has a session returns it, so one that turns the agent away has none. An outage tells
            // nothing, and takes back only the seat that this very call took.
            let turned_away = |refusal: &Refusal| {
                !matches!(
                    status::code(refusal.reason),
                    Code::Unavailable | Code::ResourceExhausted | Code::Internal
                )
            };
            if joined.as_ref().is_err_and(|refusal| !seat.already_seated || turned_away(refusal)) {
                release(&gateway, caller, &route, Some(decision)).await?;
            }
            Ok(JoinResponse {
                decision: seat.decision,
                state: joined?.state,
                warnings: seat.warnings,
                log_size: seat.log_size,
            })
        })
        .await
    }

    async fn act(&self, caller: Caller, request: ActRequest) -> Answer<ActResponse> {
        self.whole(|gateway| async move { gateway.carry(caller.key()?, request).await }).await
    }

    async fn decide(&self, caller: Caller, request: DecideRequest) -> Answer<DecideResponse> {
        let DecideRequest { world, action, params, request_id, min_log_size } = request;
        telemetry::note("trustmesh.world", format_args!("{world:.128}"));
        let request = ActRequest { world, action, params, request_id, min_log_size };
        let (decided, log_size) = self.0.actions.decide(caller.key()?, &request, false).await?;
        Ok(DecideResponse { decision: decided.decision, log_size })
    }

    /// The caller is the world and the token is the agent's, so neither can do this without the other.
    async fn admit(&self, caller: Caller, request: AdmitRequest) -> Answer<AdmitResponse> {
        let AdmitRequest { world, token, action, params, request_id, attempt, policy, min_log_size } =
            request;
        limits::identifier("attempt", &attempt)?;
        let audience = token::world_audience(self.0.log_key.name(), &field("world", &world)?);
        let claims = token::Claims::open(&token, &self.0.key.did());
        let agent = match claims.and_then(|claims| claims.check(&audience, self.0.clock.now())) {
            Ok(agent) => agent,
            // As a status, it would tell the guard that its own token is bad.
            Err(refusal) => {
                let decided = Decided { refusal: Some(refusal.into()), ..Decided::default() };
                return Ok(AdmitResponse { decided: Some(decided), log_size: 0 });
            }
        };
        let terms = GuardTerms { key: caller.key()?.as_bytes().to_vec().into(), attempt, policy };
        let request = ActRequest { world, action, params, request_id, min_log_size };
        let ask = || self.0.actions.ask(agent, &request, true, Some(terms.clone()));
        let (mut decided, mut log_size) = ask().await?;
        // Admission says this only once it has found the caller to be the world.
        if decided.refusal.as_ref().is_some_and(|it| it.reason == Reason::NotJoined.as_str()) {
            let (world, mut admission) = (request.world.clone(), self.0.admission.clone());
            let take = TakeSeatRequest { world, min_log_size, answer_denial: true, ..Default::default() };
            let seat = admission.take_seat(Caller(Some(agent)).request(take)).await?.into_inner();
            (decided, log_size) = match seat.refusal {
                None => ask().await?,
                refusal => (Decided { decision: seat.decision, refusal, ..decided }, seat.log_size),
            };
        }
        Ok(AdmitResponse { decided: Some(decided), log_size })
    }

    async fn state(&self, caller: Caller, request: StateRequest) -> Answer<StateResponse> {
        let route = self.checked_route(caller, request.world, true).await?;
        let call = route.request(world::StateRequest { agent: caller.key()?.to_string() });
        Ok(StateResponse { state: route.answer(route.client().state(call).await)?.state })
    }

    async fn leave(&self, caller: Caller, request: LeaveRequest) -> Answer<LeaveResponse> {
        self.whole(|gateway| async move {
            let route = gateway.route(&request.world, 0).await?;
            let call = route.request(world::LeaveRequest { agent: caller.key()?.to_string() });
            let left = route.answer(route.client().leave(call).await);
            // The seat is freed once the world has no session, and never by an outage.
            if left.as_ref().err().is_none_or(|refusal| refusal.reason == Reason::NotJoined) {
                let released = release(&gateway, caller, &route, None).await?;
                if released && left.is_err() {
                    return Ok(LeaveResponse::default());
                }
            }
            let world::LeaveResponse { receipts, log_size } = left?;
            Ok(LeaveResponse { receipts, log_size })
        })
        .await
    }

    async fn evict(&self, caller: Caller, request: EvictRequest) -> Answer<EvictResponse> {
        self.whole(|gateway| async move {
            let EvictRequest { world, agent, joined } = request;
            // It would be a way to give up a seat and keep the session.
            require!(
                field::<Did>("agent", &agent)? != caller.key()?,
                PermissionDenied,
                "an agent cannot evict itself; call `Leave`"
            );
            let request = ReleaseSeatRequest { world: world.clone(), agent: agent.clone(), joined };
            let released =
                gateway.admission.clone().release_seat(caller.request(request)).await?.into_inner().released;
            // The seat is what gates. A world that misses this ends the session when its own time limit comes.
            if let (true, None, Ok(route)) = (released, joined, gateway.route(&world, 0).await) {
                route.client().leave(route.request(world::LeaveRequest { agent })).await.ok();
            }
            Ok(EvictResponse { released })
        })
        .await
    }

    async fn events(&self, caller: Caller, request: EventsRequest) -> Answer<Stream<EventsResponse>> {
        let route = self.checked_route(caller, request.world, false).await?;
        let call =
            route.request(world::EventsRequest { agent: caller.key()?.to_string(), after: request.after });
        let events =
            route.answer(route.client().events(call).await)?.map_ok(|it| EventsResponse { event: it.event });
        // It ends when the caller's token would, so that a suspension takes effect on a stream too.
        let lifetime =
            tokio::time::sleep(std::time::Duration::from_millis(token::LIFETIME.millis().unsigned_abs()));
        Ok(Process::resumable(
            &self.0.draining,
            events.map_err(move |status| route.refusal(&status).into()).take_until(lifetime),
        ))
    }

    async fn checked_route(&self, caller: Caller, world: String, seated: bool) -> Answer<Arc<Route>> {
        let route = self.0.route(&world, 0).await?;
        self.0.admission.clone().check_seat(caller.request(CheckSeatRequest { world, seated })).await?;
        Ok(route)
    }

    /// Runs steps that must not stop halfway because the caller has hung up.
    async fn whole<T: Send + 'static, Steps>(&self, steps: impl FnOnce(Arc<Gateway>) -> Steps) -> Answer<T>
    where
        Steps: Future<Output = Answer<T>> + Send + 'static,
    {
        telemetry::spawn(steps(self.0.clone())).await?
    }
}

async fn release(gateway: &Gateway, agent: Caller, route: &Route, joined: Option<u64>) -> Answer<bool> {
    let request =
        ReleaseSeatRequest { world: route.slug.to_string(), agent: agent.key()?.to_string(), joined };
    Ok(gateway.admission.clone().release_seat(agent.request(request)).await?.into_inner().released)
}
