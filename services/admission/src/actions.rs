//! Actions, a batch at a time: decided, logged and, if the gateway carries them, redeemed.

use trustmesh_api::admission::{self, DecideActionsResponse, RedeemResponse};
use trustmesh_protocol::{Did, Reason, Result, documents::Request, limits, refusal};
use trustmesh_rules::Conduct;
use trustmesh_runtime::Answer;

use crate::{
    Admission,
    cases::{Asking, Case, Wish},
    decisions::Decided,
    grants::{Redeemer, Redemption},
    guards::Guard,
};

impl Admission {
    pub async fn act_all(&self, requests: Vec<admission::Asking>) -> Answer<DecideActionsResponse> {
        let mut results = vec![admission::Decided::default(); requests.len()];
        let (mut askings, mut places) =
            (Vec::with_capacity(requests.len()), Vec::with_capacity(requests.len()));
        for (place, request) in requests.into_iter().enumerate() {
            let carry = request.carry;
            match parse(request) {
                Ok(asking) => {
                    askings.push(asking);
                    places.push((place, carry));
                }
                Err(refusal) => results[place].refusal = Some(refusal.into()),
            }
        }
        let (decisions, mut log_size) = self.decide_all(&mut askings).await?;

        let (mut carried, mut granted) = (Vec::new(), Vec::new());
        for ((result, asking), (place, carry)) in decisions.iter().zip(&askings).zip(places) {
            let matched = match result {
                Ok((case, decided)) => {
                    results[place].decision = Some(decided.message());
                    self.follow_up(case, decided, asking, &mut log_size).await?.map(|()| decided)
                }
                Err(refusal) => Err(refusal.clone()),
            };
            match matched {
                Ok(decided) if carry => {
                    let by = asking
                        .guard
                        .as_ref()
                        .map_or(Redeemer::Gateway, |guard| Redeemer::Guard { attempt: &guard.attempt });
                    carried.push((place, Redemption { decided, by }))
                }
                Ok(decided) => granted.push((place, decided)),
                Err(refusal) => results[place].refusal = Some(refusal.into()),
            }
        }

        let (places, decisions): (Vec<_>, Vec<_>) = granted.into_iter().unzip();
        for (place, holds) in places.into_iter().zip(self.holding(&decisions, log_size).await?) {
            results[place].refusal = holds.err().map(Into::into);
        }
        let (places, redemptions): (Vec<_>, Vec<_>) = carried.into_iter().unzip();
        for (place, redeemed) in places.into_iter().zip(self.redeem_all(&redemptions, log_size).await?) {
            match redeemed {
                Ok(RedeemResponse { outcome, result, .. }) => {
                    (results[place].outcome, results[place].result) = (outcome, result)
                }
                Err(refusal) => results[place].refusal = Some(refusal.into()),
            }
        }
        Ok(DecideActionsResponse { results, log_size })
    }

    /// Refuses a request that is not the one which was decided under its id, and files one that needs approval.
    async fn follow_up(
        &self,
        case: &Case,
        decided: &Decided,
        asking: &Asking,
        log_size: &mut u64,
    ) -> Answer<Result<()>> {
        let decision = &decided.decision;
        if !matches!(&case.request, Request::Action(request) if decided.is_for(&request.action, request.params_digest))
        {
            // A request that was denied, or that no approver has said yes to, never was a grant.
            let granted = self.directory.read(*log_size, |directory, _| {
                Ok(directory.grant_ends(decision, decided.index, decided.at, self.clock.now()).is_ok())
            });
            if granted.await? && case.facts.seated && case.records(decision) && case.records(&case.decide()) {
                let receipt =
                    self.sign_receipt(Conduct::MisusedGrant, &case.id, case.agent, case.world.clone())?;
                // A second misuse of one grant meets the first one's receipt, and is refused as a conflict.
                *log_size = self.ledger.commit(vec![vec![receipt]]).await?.1;
            }
            let id = &asking.request_id;
            return Ok(Err(refusal!(
                GrantMismatch,
                "the request id {id:?} was used for another action or other parameters; use a new one"
            )));
        }
        if let (Wish::Act { params, .. }, Err(why)) = (&asking.wish, decision.enforce())
            && why.reason == Reason::ApprovalPending
        {
            self.file_for_approval(decided, params).await?;
        }
        Ok(Ok(()))
    }
}

fn parse(request: admission::Asking) -> Result<Asking> {
    let admission::Asking { agent, world, action, params, request_id, trace_id, min_log_size, .. } = request;
    limits::identifier("request_id", &request_id)?;
    Ok(Asking {
        agent: Did::from_bytes(&agent)?,
        world,
        wish: Wish::act(action, &params)?,
        request_id,
        trace_id,
        min_log_size,
        guard: request.guard.map(Guard::parse).transpose()?,
    })
}
