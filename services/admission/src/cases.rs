//! A case: one request with its policy and its facts, which is all that the rules need.

use std::sync::Arc;

use trustmesh_api::scoring::{self, MeasureRequest, measure_service_client::MeasureServiceClient};
use trustmesh_protocol::{
    Did, Digest, Name, Result, Signed, Timestamp,
    documents::{ActionRequest, Decision, DelegationRequest, Facts, Mode, Policy, Request},
    json, limits, refusal, require,
};
use trustmesh_rules::{self as rules, Conduct, Directory, RULES_VERSION, scores::Measured};
use trustmesh_runtime::Answer;

use crate::{Admission, guards::Guard, seats};

/// What an agent wants.
#[derive(Clone, Debug)]
pub enum Wish {
    Join { disclosed: Vec<scoring::Disclosed> },
    Act { action: String, params: String },
    Delegate(DelegationRequest),
}

impl Wish {
    pub fn act(action: String, params: &[u8]) -> Result<Self> {
        limits::identifier("action", &action)?;
        let params = trustmesh_api::params(params)?;
        // Else the limits and an approver could be shown other values than the resource gets.
        json::refuse_reserved_keys(&params).map_err(|refusal| refusal.about("`params`"))?;
        Ok(Self::Act { action, params })
    }
}

/// A request as it arrives.
#[derive(Clone, Debug)]
pub struct Asking {
    pub agent: Did,
    /// A slug or a `worldId`.
    pub world: String,
    pub wish: Wish,
    pub request_id: String,
    pub trace_id: String,
    pub min_log_size: u64,
    /// The guard that asks on the agent's behalf, if one does.
    pub guard: Option<Guard>,
}

#[derive(Clone, Debug)]
pub struct Case {
    /// The `id` that its decision will have.
    pub id: String,
    pub agent: Did,
    pub world: Name,
    world_category: Name,
    policy: Option<(u64, Arc<Signed<Policy>>)>,
    pub request: Request,
    pub facts: Facts,
    pub at: Timestamp,
    trace_id: String,
    /// The agents on any route by which this one may hold the authority.
    delegators: Vec<Did>,
}

impl Case {
    fn open(directory: &Directory, asking: &Asking, at: Timestamp) -> Result<Self> {
        let Asking { agent, request_id, .. } = asking;
        let world = directory.approved_world(&asking.world)?;
        asking.guard.iter().try_for_each(|guard| guard.check(directory, world))?;
        let request = match &asking.wish {
            Wish::Join { .. } => Request::Join,
            Wish::Delegate(request) => Request::Delegation(request.clone()),
            Wish::Act { action, params } => Request::Action(ActionRequest {
                action: action.clone(),
                request_id: request_id.clone(),
                params_digest: Digest::of([params]),
                checked: rules::checked_params(world.policy(), action, params),
            }),
        };
        let routes = request.action().into_iter().flat_map(|action| directory.routes(world, action, agent));
        let wallet =
            directory.binding(agent).filter(|_| request == Request::Join).map(|binding| binding.wallet);
        Ok(Self {
            id: Decision::id_for(agent, &world.record.slug, request_id),
            agent: *agent,
            world: world.record.slug.clone(),
            world_category: world.record.category.clone(),
            policy: world.policy.clone(),
            delegators: routes.flatten().map(|link| link.agent).collect(),
            facts: Facts { suspended: directory.is_suspended(agent), wallet, ..Facts::default() },
            trace_id: asking.trace_id.clone(),
            request,
            at,
        })
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref().map(|(_, policy)| policy.body())
    }

    fn mode(&self) -> Mode {
        self.policy().map(|policy| policy.mode).unwrap_or_default()
    }

    pub fn decide(&self) -> Decision {
        let ruling = rules::decide(self.policy(), &self.agent, &self.request, &self.facts, self.at);
        Decision {
            agent: self.agent,
            world: self.world.clone(),
            request: self.request.clone(),
            verdict: ruling.verdict,
            why: ruling.why,
            mode: self.mode(),
            policy: self.policy.as_ref().map(|(index, _)| *index),
            rules: RULES_VERSION,
            trace_id: self.trace_id.clone(),
            facts: self.facts.clone(),
        }
    }

    /// Whether a decision in this case's world can lead to a receipt.
    pub fn records(&self, decision: &Decision) -> bool {
        Conduct::is_recorded(decision, &self.world_category)
    }

    fn question(&self, asking: &Asking) -> scoring::Question {
        let question = rules::question(self.policy(), &self.request);
        scoring::Question {
            subject: self.agent.as_bytes().to_vec().into(),
            categories: question.categories.iter().map(ToString::to_string).collect(),
            window: question.window.as_ref().map(Into::into),
            disclosed: if let Wish::Join { disclosed } = &asking.wish {
                disclosed.clone()
            } else {
                Vec::new()
            },
        }
    }
}

impl Admission {
    /// Gathers the facts of many requests, with one call to scoring and one query for seats.
    pub async fn weigh(&self, askings: &[&Asking]) -> Answer<Vec<Result<Case>>> {
        let min_log_size =
            self.reachable(askings.iter().map(|asking| asking.min_log_size).max().unwrap_or(0)).await?;
        let open = self.directory.read(min_log_size, |directory, log_size| {
            let at = self.clock.now();
            let open = |asking: &&Asking| {
                let wanted = asking.min_log_size;
                require!(
                    wanted <= log_size,
                    Unavailable,
                    "the log has {log_size} entries, short of `min_log_size` {wanted}"
                );
                Case::open(directory, asking, at)
            };
            Ok((askings.iter().map(open).collect::<Vec<_>>(), log_size, at))
        });
        let (mut cases, min_log_size, at) = open.await?;

        let questions =
            cases.iter().zip(askings).filter_map(|(case, asking)| Some(case.as_ref().ok()?.question(asking)));
        let request = MeasureRequest { questions: questions.collect(), at: at.millis(), min_log_size };
        let acting = cases.iter().flatten().filter(|case| case.request != Request::Join);
        let agents = acting
            .flat_map(|case| case.delegators.iter().chain([&case.agent]).map(|agent| (&case.world, agent)));
        let agents = seats::Query::of(agents);
        let measure = async {
            Ok(MeasureServiceClient::new(self.scoring.clone()).measure(request).await?.into_inner())
        };
        let (measured, seats) = tokio::try_join!(measure, agents.run(&self.seats))?;

        let mut answers = measured.answers.into_iter();
        let complete = self.directory.read(0, |directory, _| {
            for case in cases.iter_mut().flatten() {
                let answer =
                    answers.next().ok_or_else(|| refusal!(Internal, "scoring left a question unanswered"))?;
                let Measured { reputation, trust } = answer.try_into()?;
                let seated = seats.in_mode(&case.world, case.mode());
                (case.facts.log_size, case.facts.reputation, case.facts.trust) =
                    (measured.log_size, reputation, trust);
                case.facts.seated = seated(&case.agent, u64::MAX);
                if let (Some(action), false) = (case.request.action(), case.delegators.is_empty()) {
                    let route =
                        directory.best_route(directory.world(&case.world)?, action, &case.agent, seated, at);
                    (case.facts.route, case.facts.route_closed) =
                        (route.unwrap_or_default().to_vec(), route.is_none());
                }
            }
            Ok(())
        });
        complete.await?;
        // A logged denial would use up the request id, and shadow mode would let it through unexamined.
        for (case, asking) in cases.iter_mut().zip(askings) {
            if asking.guard.is_some() && case.as_ref().is_ok_and(|case| !case.facts.seated) {
                *case = Err(refusal!(NotJoined, "the agent has no seat in {}", asking.world));
            }
        }
        Ok(cases)
    }

    /// The case of one request.
    pub async fn weigh_one(&self, asking: &Asking) -> Answer<Case> {
        Ok(self.weigh(&[asking]).await?.remove(0)?)
    }

    /// As much of `wanted` as the log has, so that one caller's wrong `min_log_size` does not hold up a batch.
    async fn reachable(&self, wanted: u64) -> Answer<u64> {
        if wanted <= self.directory.read(0, |_, log_size| Ok(log_size)).await? {
            return Ok(wanted);
        }
        Ok(wanted.min(self.ledger.find(&[]).await?.1))
    }
}
