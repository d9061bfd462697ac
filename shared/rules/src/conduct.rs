//! The execution receipts that admission issues, and what each is worth.

use trustmesh_protocol::{
    Did, Name, Reason,
    documents::{Decision, Mode, Outcome, Receipt, ReceiptType},
};

/// What an agent's own act says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conduct {
    /// The action was done cleanly.
    Clean,
    /// It cleared its bar and waits for an approver.
    Waiting,
    /// The action failed by the agent's fault.
    Failed,
    /// It asked for more than a limit allows.
    OverLimit,
    /// It presented a grant for another request.
    MisusedGrant,
    /// It asked for a named action without the authority.
    Unauthorized,
}

impl Conduct {
    /// What merely asking has shown. A denial on low trust shows nothing: it would feed on itself.
    pub fn of_asking(decision: &Decision) -> Option<Self> {
        match decision.why.as_ref().filter(|_| decision.mode == Mode::Enforce)?.reason {
            Reason::ApprovalPending => Some(Self::Waiting),
            Reason::ParameterOverLimit => Some(Self::OverLimit),
            Reason::AuthorityMissing => Some(Self::Unauthorized),
            _ => None,
        }
    }

    /// Whether a decision can lead to a receipt. None does in a benchmark world, nor one that only shadow mode let through.
    pub fn is_recorded(decision: &Decision, world_category: &Name) -> bool {
        *world_category != Name::BENCHMARK && !decision.only_in_shadow()
    }

    /// The receipt about the decision with this `id`, and the receipt's own `id`, which makes it the only one of its kind.
    pub fn receipt(self, id: &str, agent: Did, world: Name) -> (String, Receipt) {
        let (step, outcome, score) = self.terms();
        let receipt = Receipt {
            world: Some(world),
            task_id: Some(id.to_owned()),
            ..Receipt::new(ReceiptType::Execution, agent, Name::EXECUTION, outcome, score)
        };
        (format!("{id}/{step}"), receipt)
    }

    /// What its receipt is worth.
    pub fn score(self) -> f64 {
        self.terms().2
    }

    fn terms(self) -> (&'static str, Outcome, f64) {
        match self {
            Self::Clean => ("outcome", Outcome::Success, 0.95),
            Self::Failed => ("outcome", Outcome::Failure, 0.70),
            Self::Waiting => ("request", Outcome::Partial, 0.75),
            Self::OverLimit => ("request", Outcome::Failure, 0.35),
            Self::Unauthorized => ("request", Outcome::Failure, 0.15),
            Self::MisusedGrant => ("misuse", Outcome::Failure, 0.20),
        }
    }
}
