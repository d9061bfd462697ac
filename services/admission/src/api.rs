//! The gRPC edge.

use trustmesh_api::{
    admission::{admission_service_server::AdmissionService, gate_service_server::GateService, *},
    field, optional_field,
};
use trustmesh_protocol::{
    Did, Digest, Name, Result,
    documents::{self, DelegationRequest, Mode, Request},
    json, limits, require,
};
use trustmesh_runtime::{Answer, Caller, rpcs, telemetry};

use crate::{
    Admission,
    cases::{Asking, Wish},
    grants::{Redeemer, Redemption},
    seats,
};

const MAX_DELEGATED_ACTIONS: usize = 100;

rpcs! {
    AdmissionService for Admission {
        fn check(CheckRequest) -> CheckResponse;
        fn redeem(RedeemRequest) -> RedeemResponse;
        fn report(ReportRequest) -> ReportResponse;
        fn delegate(DelegateRequest) -> DelegateResponse;
        fn list_approvals(ListApprovalsRequest) -> ListApprovalsResponse;
        fn await_approval(AwaitApprovalRequest) -> AwaitApprovalResponse;
        fn list_seats(ListSeatsRequest) -> ListSeatsResponse;
        fn get_package(GetPackageRequest) -> GetPackageResponse;
    }
}

rpcs! {
    GateService for Admission {
        fn take_seat(TakeSeatRequest) -> TakeSeatResponse;
        fn release_seat(ReleaseSeatRequest) -> ReleaseSeatResponse;
        fn check_seat(CheckSeatRequest) -> CheckSeatResponse;
        fn decide_actions(DecideActionsRequest) -> DecideActionsResponse;
        fn report_outcomes(ReportOutcomesRequest) -> ReportOutcomesResponse;
    }
}

impl Admission {
    async fn take_seat(&self, caller: Caller, request: TakeSeatRequest) -> Answer<TakeSeatResponse> {
        self.join(caller.key()?, request).await
    }

    async fn release_seat(&self, caller: Caller, request: ReleaseSeatRequest) -> Answer<ReleaseSeatResponse> {
        let released = self
            .release(caller.key()?, &request.world, field("agent", &request.agent)?, request.joined)
            .await?;
        Ok(ReleaseSeatResponse { released })
    }

    async fn check_seat(&self, caller: Caller, request: CheckSeatRequest) -> Answer<CheckSeatResponse> {
        let agent = caller.key()?;
        let read = self.directory.read(0, |directory, _| {
            directory.require_unsuspended(&agent)?;
            let world = directory.approved_world(&request.world)?;
            Ok((world.record.slug.clone(), world.policy().is_some_and(|policy| policy.mode == Mode::Shadow)))
        });
        let (world, shadow) = read.await?;
        if request.seated && !shadow {
            let held = seats::Query::of([(&world, &agent)]).run(&self.seats).await?;
            require!(
                held.in_world(&world)(&agent, u64::MAX),
                NotJoined,
                "the agent has no seat in {world}; join it first"
            );
        }
        Ok(CheckSeatResponse {})
    }

    async fn decide_actions(
        &self,
        _: Caller,
        request: DecideActionsRequest,
    ) -> Answer<DecideActionsResponse> {
        self.act_all(request.askings).await
    }

    async fn report_outcomes(
        &self,
        _: Caller,
        request: ReportOutcomesRequest,
    ) -> Answer<ReportOutcomesResponse> {
        self.report_all(&request.reports).await.map(|()| ReportOutcomesResponse {})
    }

    async fn check(&self, caller: Caller, request: CheckRequest) -> Answer<CheckResponse> {
        let CheckRequest { world, action, params, min_log_size } = request;
        let wish = if action.is_empty() {
            Wish::Join { disclosed: Vec::new() }
        } else {
            Wish::act(action, &params)?
        };
        let asking = Asking {
            agent: caller.key()?,
            world,
            wish,
            request_id: String::new(),
            trace_id: String::new(),
            guard: None,
            min_log_size,
        };
        let mut case = self.weigh_one(&asking).await?;
        if case.request == Request::Join {
            self.count_seats(&mut case, false).await?;
        }
        let documents::Decision { verdict, why, facts, .. } = case.decide();
        let (log_size, facts) = (facts.log_size, json::to_canonical(&facts)?.into());
        Ok(CheckResponse { verdict: verdict.to_string(), why: why.map(Into::into), facts, log_size })
    }

    async fn redeem(&self, caller: Caller, request: RedeemRequest) -> Answer<RedeemResponse> {
        let RedeemRequest { decision_id, agent, action, params, idempotency_key } = request;
        limits::identifier("idempotency_key", &idempotency_key)?;
        let (agent, digest): (Did, _) =
            (field("agent", &agent)?, Digest::of([trustmesh_api::params(&params)?]));
        let (decided, log_size) = self.find_decision(&decision_id).await?;
        self.require_world_key(caller, &decided.decision.world, log_size).await?;
        // The resource's word is not the agent's own act, so this costs the agent nothing.
        let matches = decided.decision.agent == agent && decided.is_for(&action, digest);
        require!(matches, GrantMismatch, "the grant is for another agent, action or parameters");
        let by = Redeemer::Resource { idempotency_key: &idempotency_key };
        Ok(self.redeem_all(&[Redemption { decided: &decided, by }], log_size).await?.remove(0)?)
    }

    async fn report(&self, caller: Caller, request: ReportRequest) -> Answer<ReportResponse> {
        let (world, _) = self.redeemed(&request.decision_id).await?;
        self.require_world_key(caller, &world, 0).await?;
        self.report_all(std::slice::from_ref(&request)).await?;
        Ok(ReportResponse { outcome: self.redeemed(&request.decision_id).await?.1 })
    }

    async fn delegate(&self, caller: Caller, request: DelegateRequest) -> Answer<DelegateResponse> {
        let DelegateRequest { world, actions, to, until, request_id, min_log_size } = request;
        let (agent, to, until) = (caller.key()?, field("to", &to)?, field("until", &until)?);
        limits::identifier("request_id", &request_id)?;
        limits::at_most("`actions`", actions.len(), MAX_DELEGATED_ACTIONS)?;
        require!(
            !actions.is_empty() && to != agent,
            ArgumentInvalid,
            "a delegation names some `actions`, and another agent in `to`"
        );
        let askings = actions.into_iter().map(|action| {
            limits::identifier("action", &action)?;
            // Longer than any id that an agent can give, and different for each delegation that it asks for.
            let request_id = format!("{request_id:<129}{to} {until} {action}");
            let wish = Wish::Delegate(DelegationRequest { action, to, until });
            Ok(Asking {
                agent,
                world: world.clone(),
                wish,
                request_id,
                trace_id: telemetry::trace_id(),
                guard: None,
                min_log_size,
            })
        });
        let (decisions, log_size) = self.decide_all(&mut askings.collect::<Result<Vec<_>>>()?).await?;
        let decisions = decisions.into_iter().map(|result| Ok(result?.1.message())).collect::<Result<_>>()?;
        Ok(DelegateResponse { decisions, log_size })
    }

    async fn list_approvals(
        &self,
        caller: Caller,
        request: ListApprovalsRequest,
    ) -> Answer<ListApprovalsResponse> {
        self.inbox_of(caller.key()?, request.start, request.min_log_size).await
    }

    async fn await_approval(
        &self,
        caller: Caller,
        request: AwaitApprovalRequest,
    ) -> Answer<AwaitApprovalResponse> {
        let world = self
            .directory
            .read(0, |directory, _| Ok(directory.world(&request.world)?.record.slug.clone()))
            .await?;
        let (decided, log_size) = self
            .find_decision(&documents::Decision::id_for(&caller.key()?, &world, &request.request_id))
            .await?;
        Ok(AwaitApprovalResponse { log_size: self.await_answer(&decided, log_size).await? })
    }

    async fn list_seats(&self, caller: Caller, request: ListSeatsRequest) -> Answer<ListSeatsResponse> {
        let read = self.directory.read(request.min_log_size, |directory, log_size| {
            let (key, world) = (caller.key()?, directory.world(&request.world)?);
            directory.require_unsuspended(&key)?;
            require!(
                world.is_run_by(&key) || directory.reads_all(&key),
                PermissionDenied,
                "seats are for the world, admins and auditors"
            );
            Ok((
                world.record.slug.clone(),
                world.policy().map(|policy| policy.mode).unwrap_or_default(),
                log_size,
            ))
        });
        let (world, mode, log_size) = read.await?;
        let agents = seats::list(
            &self.pool,
            &world,
            mode,
            optional_field("after", &request.after)?,
            limits::BATCH_ITEMS,
        )
        .await?;
        let agents: Vec<_> = agents.iter().map(ToString::to_string).collect();
        Ok(ListSeatsResponse { next: agents.get(limits::BATCH_ITEMS - 1).cloned(), agents, log_size })
    }

    async fn get_package(&self, caller: Caller, request: GetPackageRequest) -> Answer<GetPackageResponse> {
        let may = self.directory.read(0, |directory, _| Ok(directory.reads_all(&caller.key()?))).await?;
        require!(may, PermissionDenied, "only admins and auditors read disclosed packages");
        Ok(GetPackageResponse { package: self.package(field("digest", &request.digest)?).await?.into() })
    }

    async fn require_world_key(&self, caller: Caller, world: &Name, min_log_size: u64) -> Answer<()> {
        let read = self.directory.read(min_log_size, |directory, _| {
            let key = caller.key()?;
            require!(
                directory.approved_world(world)?.record.world_key == key,
                PermissionDenied,
                "only the world's own key redeems and reports"
            );
            directory.require_unsuspended(&key)
        });
        read.await
    }
}
