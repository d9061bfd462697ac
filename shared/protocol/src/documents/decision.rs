//! Decisions, with the facts that they rest on, and the answers that people give to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Mode;
use crate::{
    Body, Did, Digest, Duration, Header, Name, Reason, Refusal, Result, Score, Timestamp, require,
    text::is_default, wallet::Wallet,
};

keywords! {
    /// The answer to a request.
    exact Verdict {
        /// Yes.
        Allow = "allow",
        /// No.
        Deny = "deny",
        /// Yes, once an approver agrees.
        Pending = "pending",
    }
}

/// Admission's answer to one join, action or delegation. Its time is the document's `issuedAt`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Decision {
    /// Who asked.
    pub agent: Did,
    /// Where.
    pub world: Name,
    /// For what.
    pub request: Request,
    /// The answer.
    pub verdict: Verdict,
    /// Why it is not an allow.
    #[serde(skip_serializing_if = "is_default")]
    pub why: Option<Refusal>,
    /// Whether a denial is carried out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Mode,
    /// The log index of the policy, if the world has one.
    #[serde(skip_serializing_if = "is_default")]
    pub policy: Option<u64>,
    /// The version of the rules that decided.
    pub rules: u32,
    /// The trace of the call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace_id: String,
    /// What was known.
    pub facts: Facts,
}

impl Decision {
    /// Whether the agent goes ahead with no more ado: it is allowed, or shadow mode lets it through.
    pub fn lets_through(&self) -> bool {
        self.verdict == Verdict::Allow || (self.mode == Mode::Shadow && !self.facts.suspended)
    }

    /// Whether it would have been stopped, had the policy been enforced.
    pub fn only_in_shadow(&self) -> bool {
        self.mode == Mode::Shadow && self.verdict != Verdict::Allow
    }

    /// The refusal that the agent gets, unless it is let through.
    pub fn enforce(&self) -> Result<()> {
        self.why.clone().filter(|_| !self.lets_through()).map_or(Ok(()), Err)
    }

    /// Whether it hands authority to another agent.
    pub fn delegates(&self) -> bool {
        matches!(self.request, Request::Delegation(_)) && self.verdict == Verdict::Allow
    }

    /// The `id` of the decision on an agent's request. It is derived, so the log takes only one.
    pub fn id_for(agent: &Did, world: &Name, request_id: &str) -> String {
        let Digest(digest) = Digest::of([agent.as_bytes(), world.as_bytes(), b"\n", request_id.as_bytes()]);
        alloy_primitives::hex::encode(&digest[..16])
    }
}

impl Body for Decision {
    const SCHEMA: &str = "trustmesh.decision.v1";

    fn validate(&self, _: &Header) -> Result<()> {
        require!(
            (self.verdict == Verdict::Allow) == self.why.is_none(),
            DocumentInvalid,
            "every verdict but an allow says `why`"
        );
        Ok(())
    }
}

/// What an agent asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Request {
    /// A seat.
    Join,
    /// To take an action.
    Action(ActionRequest),
    /// To let another agent take an action.
    Delegation(DelegationRequest),
}

impl Request {
    /// The action, unless it is a join.
    pub fn action(&self) -> Option<&str> {
        match self {
            Self::Join => None,
            Self::Action(ActionRequest { action, .. })
            | Self::Delegation(DelegationRequest { action, .. }) => Some(action),
        }
    }
}

/// One exact action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ActionRequest {
    /// Its name in the policy.
    pub action: String,
    /// The agent's name for this request.
    pub request_id: String,
    /// The SHA-256 of the canonical parameters.
    pub params_digest: Digest,
    /// The parameters that the policy limits; `null` for one that was missing or not a number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checked: BTreeMap<String, Option<f64>>,
}

/// The handing on of one action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DelegationRequest {
    /// Its name in the policy.
    pub action: String,
    /// Who may take it.
    pub to: Did,
    /// Until when.
    pub until: Timestamp,
}

/// All that a verdict depends on besides the policy, the request and the time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Facts {
    /// The size of the log from which the scores were computed.
    pub log_size: u64,
    /// Whether the agent or its wallet was suspended.
    #[serde(skip_serializing_if = "is_default")]
    pub suspended: bool,
    /// Reputation in each category that was looked at; `null` where the agent is unproven.
    #[serde(skip_serializing_if = "is_default")]
    pub reputation: BTreeMap<Name, Option<Score>>,
    /// Recent conduct, if the action has a bar and there was any evidence.
    #[serde(skip_serializing_if = "is_default")]
    pub trust: Option<TrustFacts>,
    /// The agent's proven wallet; for a join.
    #[serde(skip_serializing_if = "is_default")]
    pub wallet: Option<Wallet>,
    /// The seats that others held, where a limit made it count them; for a join.
    #[serde(skip_serializing_if = "is_default")]
    pub seats: SeatFacts,
    /// What a disclosure added; for a join.
    #[serde(skip_serializing_if = "is_default")]
    pub disclosure: Option<DisclosureFacts>,
    /// Whether the agent had a seat; for an action or a delegation.
    #[serde(skip_serializing_if = "is_default")]
    pub seated: bool,
    /// The delegations through which it holds the authority, from the one that the policy names.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Vec<Link>,
    /// Whether it was once delegated the authority, and no such route holds any more.
    #[serde(skip_serializing_if = "is_default")]
    pub route_closed: bool,
}

/// Trust over an action's window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TrustFacts {
    /// The score.
    pub score: Score,
    /// The receipts that were evidence.
    pub receipts: u32,
    /// Their issuers.
    pub issuers: u32,
    /// The lowest of them, rounded down.
    pub lowest: Score,
}

/// Seats held by other agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SeatFacts {
    /// In the world.
    pub world: u32,
    /// By the same wallet.
    pub wallet: u32,
}

/// What became of the package that an agent brought.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DisclosureFacts {
    /// The SHA-256 of its canonical bytes, under which admission keeps it.
    pub digest: Digest,
    /// How many of its receipts counted.
    pub counted: u32,
    /// Each kind of warning that it raised.
    pub warnings: Vec<Reason>,
}

/// One delegation in a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Link {
    /// Who delegated.
    pub agent: Did,
    /// The log index of that decision.
    pub decision: u64,
    /// The log size of that decision's facts.
    pub log_size: u64,
    /// The delegator's trust then; `null` if the action had no bar.
    pub trust: Option<Score>,
}

/// An approver's yes or no to one pending decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Approval {
    /// The decision's index in the log.
    pub decision: u64,
    /// The agent that asked.
    pub agent: Did,
    /// The digest of the parameters that the approver saw.
    pub params_digest: Digest,
    /// Yes or no.
    pub approved: bool,
}

impl Body for Approval {
    const SCHEMA: &str = "trustmesh.approval.v1";
}

/// Ends a delegation, and every route through it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DelegationEnd {
    /// The log index of the decision that allowed it.
    pub delegation: u64,
}

impl Body for DelegationEnd {
    const SCHEMA: &str = "trustmesh.delegation-end.v1";
}

/// Its signer's word on the trust that a mesh measured for an agent, and the bars that this cleared. It is never logged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ThresholdProof {
    /// The agent.
    pub subject: Did,
    /// How far back `measured` looks.
    pub window: Duration,
    /// The size of the log from which it was computed.
    pub log_size: u64,
    /// Its trust, if there was any evidence.
    #[serde(skip_serializing_if = "is_default")]
    pub measured: Option<TrustFacts>,
    /// What its platform claims, which no bar looks at.
    #[serde(skip_serializing_if = "is_default")]
    pub declared: Option<Score>,
    /// Each bar that it was held against.
    pub bars: Vec<Threshold>,
}

/// How an agent stood against one bar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Threshold {
    /// A severity, or `WORLD/ACTION`.
    pub name: String,
    /// The trust needed.
    pub needed: Score,
    /// Over this span.
    pub window: Duration,
    /// The reputation that may stand in for it.
    #[serde(skip_serializing_if = "is_default")]
    pub or_reputation: Option<Score>,
    /// Whether the agent cleared it.
    pub cleared: bool,
    /// Why not.
    #[serde(skip_serializing_if = "is_default")]
    pub why: Option<Reason>,
    /// The scores that were looked at.
    pub facts: Facts,
}

impl Body for ThresholdProof {
    const SCHEMA: &str = "trustmesh.threshold-proof.v1";

    fn validate(&self, _: &Header) -> Result<()> {
        for Threshold { name, needed, or_reputation, cleared, why, facts, .. } in &self.bars {
            require!(
                *cleared == why.is_none(),
                DocumentInvalid,
                "{name:?} is either `cleared` or says `why` not"
            );
            let best = facts.reputation.values().flatten().max();
            let reaches = facts.trust.is_some_and(|trust| trust.score >= *needed)
                || best.zip(*or_reputation).is_some_and(|(best, bar)| *best >= bar);
            require!(
                !cleared || reaches,
                DocumentInvalid,
                "{name:?} is `cleared`, but no score in its `facts` reaches it"
            );
        }
        Ok(())
    }
}
