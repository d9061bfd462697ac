//! Actions: decided and redeemed by admission, carried to the world, and reported. The calls to admission are
//! gathered, since a hop for each would cost more than the decision.

use bytes::Bytes;
use tonic::Code;
use trustmesh_api::{
    admission::{
        self, Asking, DecideActionsRequest, Decided, GuardTerms, Outcome, ReportOutcomesRequest,
        ReportRequest, gate_service_client::GateServiceClient,
    },
    gateway::{ActRequest, ActResponse},
    status, world,
};
use trustmesh_protocol::{Did, Reason, Refusal, Result, json, limits, refusal};
use trustmesh_runtime::{Answer, Batcher, Line, Link, telemetry};

use crate::{Gateway, worlds::Route};

/// Batches in flight: one can be weighed while another waits for the disk.
const LANES: usize = 2;
/// Actions that may wait for their decisions, however long those take.
const LINE_FLOOR: usize = 128;

pub struct Actions {
    line: Line,
    decisions: Batcher<Asking, (Decided, u64)>,
    reports: Batcher<ReportRequest, ()>,
}

impl Actions {
    pub fn new(admission: &GateServiceClient<Link>) -> Self {
        let (deciding, reporting) = (admission.clone(), admission.clone());
        let decide = move |askings| {
            let mut admission = deciding.clone();
            async move {
                let answer = admission.decide_actions(DecideActionsRequest { askings }).await?.into_inner();
                Ok(answer.results.into_iter().map(|decided| (decided, answer.log_size)).collect())
            }
        };
        let report = move |reports: Vec<_>| {
            let (mut admission, done) = (reporting.clone(), vec![(); reports.len()]);
            async move { Ok(admission.report_outcomes(ReportOutcomesRequest { reports }).await.map(|_| done)?) }
        };
        Self {
            line: Line::new(LINE_FLOOR),
            decisions: Batcher::new("decide", LANES, decide),
            reports: Batcher::new("report", LANES, report),
        }
    }

    /// A decision that lets the action go ahead, and the log's size.
    pub async fn decide(&self, agent: Did, request: &ActRequest, carry: bool) -> Answer<(Decided, u64)> {
        let (decided, log_size) = self.ask(agent, request, carry, None).await?;
        decided.refusal.clone().map_or(Ok((decided, log_size)), |refusal| Err(Refusal::from(refusal).into()))
    }

    /// What became of the request, a denial included, and the log's size.
    pub async fn ask(
        &self,
        agent: Did,
        request: &ActRequest,
        carry: bool,
        guard: Option<GuardTerms>,
    ) -> Answer<(Decided, u64)> {
        let _place = self.line.enter()?;
        // One caller's oversized request must not sink the batch that it would share.
        limits::identifier("world", &request.world)?;
        limits::identifier("action", &request.action)?;
        limits::identifier("request_id", &request.request_id)?;
        limits::at_most("bytes of `params`", request.params.len(), limits::PARAMS_BYTES)?;
        let ActRequest { world, action, params, request_id, min_log_size } = request.clone();
        telemetry::note("trustmesh.action", &action);
        let bytes = params.len() + world.len() + action.len() + request_id.len() + 100;
        let agent = agent.as_bytes().to_vec().into();
        let asking = Asking {
            agent,
            world,
            action,
            params,
            request_id,
            carry,
            trace_id: telemetry::trace_id(),
            min_log_size,
            guard,
        };
        let (decided, log_size) = self.decisions.call(asking, bytes).await?;
        decided.decision.iter().for_each(telemetry::note_decision);
        Ok((decided, log_size))
    }
}

impl Gateway {
    pub async fn carry(&self, agent: Did, request: ActRequest) -> Answer<ActResponse> {
        // First, so that no grant is spent on a world that cannot be reached.
        let route = self.route(&request.world, request.min_log_size).await?;
        let (decided, log_size) = self.actions.decide(agent, &request, true).await?;
        let result = match decided.outcome() {
            Outcome::Unspecified => self.deliver(&route, agent, request, decided.decision.as_ref()).await?,
            Outcome::Done => decided.result,
            Outcome::AgentFault | Outcome::ResourceFault => {
                return Err(json::parse::<Refusal>(&decided.result)?.into());
            }
        };
        Ok(ActResponse { decision: decided.decision, result, log_size })
    }

    async fn deliver(
        &self,
        route: &Route,
        agent: Did,
        request: ActRequest,
        decision: Option<&admission::Decision>,
    ) -> Result<Bytes> {
        let ActRequest { action, params, request_id, .. } = request;
        // The world gets the very bytes whose digest was decided on.
        let call = world::ActRequest {
            agent: agent.to_string(),
            action,
            params: trustmesh_api::params(&params)?.into(),
            request_id,
        };
        let answer = route.answer(route.client().act(route.request(call)).await).and_then(|answer| {
            let fits =
                limits::at_most("bytes of the world's result", answer.result.len(), limits::PARAMS_BYTES);
            fits.map(|()| answer.result).map_err(|refusal| refusal.because(Reason::Internal))
        });
        let (outcome, result) = match &answer {
            Ok(result) => (Outcome::Done, result.clone()),
            // It may or may not have acted. A retry asks again, and the world gives one result per request id.
            Err(refusal) if refusal.is_transient() || refusal.reason == Reason::WorldOffline => {
                return answer;
            }
            Err(refusal) => (blame(refusal), json::to_canonical(refusal)?.into()),
        };
        let decision_id = decision
            .ok_or_else(|| refusal!(Internal, "admission allowed the action with no decision"))?
            .id
            .clone();
        let bytes = result.len() + 100;
        if let Err(fault) = self
            .actions
            .reports
            .call(ReportRequest { decision_id, outcome: outcome.into(), result }, bytes)
            .await
        {
            // The action is done, so the agent gets its result. A missing outcome costs it nothing.
            tracing::warn!(%fault, "an outcome could not be reported");
        }
        answer
    }
}

fn blame(refusal: &Refusal) -> Outcome {
    match status::code(refusal.reason) {
        // Admission had the agent seated, so it is the world that has lost the session.
        _ if refusal.reason == Reason::NotJoined => Outcome::ResourceFault,
        Code::InvalidArgument | Code::FailedPrecondition | Code::PermissionDenied => Outcome::AgentFault,
        _ => Outcome::ResourceFault,
    }
}
