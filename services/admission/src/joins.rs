//! Joining and leaving. A seat is reserved, the decision is logged, and only then is the seat confirmed.

use trustmesh_api::admission::{TakeSeatRequest, TakeSeatResponse};
use trustmesh_protocol::{
    Did, Reason,
    documents::{GroupBy, Mode, Role},
    require,
};
use trustmesh_runtime::{Answer, telemetry};

use crate::{
    Admission,
    cases::{Asking, Case, Wish},
    decisions::{ATTEMPTS, overtaken_too_often},
    seats::{self, Reserve, Seat},
};

impl Admission {
    pub async fn join(&self, agent: Did, request: TakeSeatRequest) -> Answer<TakeSeatResponse> {
        let TakeSeatRequest { world, disclosure, mut min_log_size, answer_denial } = request;
        for _ in 0..ATTEMPTS {
            let brought = self.read_disclosure(&agent, &world, &disclosure, min_log_size).await?;
            let wish = Wish::Join { disclosed: brought.disclosed.clone() };
            // No agent can name such a request, so it never meets an action's id.
            let request_id = format!("{:0>129}", uuid::Uuid::now_v7().simple().to_string());
            let asking = Asking {
                agent,
                world: world.clone(),
                wish,
                request_id,
                trace_id: telemetry::trace_id(),
                guard: None,
                min_log_size,
            };
            let mut case = self.weigh_one(&asking).await?;
            if self.disclosure_overtaken(&brought, &case).await? {
                min_log_size = case.facts.log_size;
                continue;
            }
            case.facts.disclosure = brought.facts.clone();
            let already_seated = self.count_seats(&mut case, true).await?;

            let seat = Seat { world: &case.world, agent: &agent };
            let logged =
                self.log(&[&case]).await.map(|(mut results, log_size)| (results.remove(0), log_size));
            if !matches!(&logged, Ok((Ok(decided), _)) if decided.decision.lets_through()) {
                seat.cancel(&self.pool).await?;
            }
            let (decided, log_size) = logged?;
            if decided.as_ref().is_err_and(|refusal| refusal.reason == Reason::DecisionOvertaken) {
                min_log_size = log_size;
                continue;
            }
            let decided = decided?;
            telemetry::note("trustmesh.world", &case.world);
            telemetry::note_decision(&decided.message());
            let refusal = match decided.enforce().map_err(|denial| brought.explain(denial)) {
                Err(denial) if !answer_denial => return Err(denial.into()),
                ruling => ruling.err().map(Into::into),
            };
            require!(
                refusal.is_some()
                    || seat.confirm(&self.pool, decided.index, decided.decision.only_in_shadow()).await?,
                Unavailable,
                "the seat's reservation lapsed; join again"
            );
            return Ok(TakeSeatResponse {
                decision: Some(decided.message()),
                already_seated,
                warnings: brought.warnings,
                refusal,
                log_size,
            });
        }
        Err(overtaken_too_often().into())
    }

    /// Adds the seat counts to a join that nothing else stands against, and says whether the agent has a seat already.
    pub async fn count_seats(&self, case: &mut Case, reserve: bool) -> Answer<bool> {
        let (Some(policy), true) = (case.policy(), case.decide().lets_through()) else { return Ok(false) };
        let binding =
            self.directory.read(0, |directory, _| Ok(directory.binding(&case.agent).copied())).await?;
        if let (Some(binding), Some(_)) = (binding, policy.join.max_agents_per_wallet) {
            let registry = binding.registry.filter(|_| policy.join.group_by == GroupBy::Registry);
            let vacated = seats::vacated(&self.pool, &case.world, binding.wallet, registry).await?;
            // Another replica may have vacated the seat for a suspension that this one has yet to see.
            let log_size = if vacated.is_empty() { 0 } else { self.ledger.find(&[]).await?.1 };
            for agent in vacated {
                if !self.directory.read(log_size, |directory, _| Ok(directory.is_suspended(&agent))).await? {
                    Seat { world: &case.world, agent: &agent }.forget_vacated(&self.pool).await?;
                }
            }
        }
        let reserve = match (reserve, policy.mode) {
            (false, _) => Reserve::No,
            (true, Mode::Enforce) => Reserve::IfThereIsRoom,
            (true, Mode::Shadow) => Reserve::Regardless,
        };
        let (counts, seated) = Seat { world: &case.world, agent: &case.agent }
            .count(&self.pool, &policy.join, binding, reserve)
            .await?;
        case.facts.seats = counts;
        Ok(seated)
    }

    pub async fn release(&self, caller: Did, world: &str, agent: Did, joined: Option<u64>) -> Answer<bool> {
        // A suspension that has been acknowledged must be seen, or its seat would be freed for a fresh key.
        let (_, log_size) = self.ledger.find(&[]).await?;
        let read = self.directory.read(log_size, |directory, _| {
            let world = directory.world(world)?;
            let runs_it = world.is_run_by(&caller) && !directory.is_suspended(&caller);
            let may = caller == agent || runs_it || directory.has_role(&caller, Role::Admin);
            require!(may, PermissionDenied, "only the world's key, its operator or an admin evicts an agent");
            Ok((world.record.slug.clone(), directory.is_suspended(&agent)))
        });
        let (world, suspended) = read.await?;
        Seat { world: &world, agent: &agent }.release(&self.pool, joined, suspended).await
    }
}
