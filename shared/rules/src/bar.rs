//! What an action asks of an agent's trust: the severity's defaults, under the policy's own figures.

use trustmesh_protocol::{
    Duration, Name, Result, Score,
    documents::{ActionRule, Facts, Severity},
    refusal, require,
};

use crate::{scores::Window, trust::DEFAULT_WINDOW};

/// The evidence that one action needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Bar {
    /// The trust needed.
    pub trust: Score,
    /// Which receipts count.
    pub window: Window,
    /// How many of them are needed.
    pub receipts: u32,
    /// From how many issuers.
    pub issuers: u32,
    /// None of them may be below this.
    pub floor: Score,
    /// The reputation that stands in for trust, while nothing speaks against the agent.
    pub or_reputation: Option<Score>,
}

impl Bar {
    /// The bar of an action; `None` if it needs no trust.
    pub fn of(rule: &ActionRule) -> Option<Self> {
        let (trust, span, receipts, issuers, floor) = match rule.severity {
            Severity::Low => (rule.min_trust?, DEFAULT_WINDOW, 1, 1, 0),
            Severity::Medium => (Score::percent(60), Duration::hours(1), 3, 1, 0),
            Severity::High => (Score::percent(75), Duration::minutes(15), 3, 2, 25),
            Severity::Critical => (Score::percent(90), Duration::minutes(5), 3, 2, 25),
        };
        let trust = rule.min_trust.unwrap_or(trust);
        // By default reputation is no way round a raised bar, or round a choice of whose word counts.
        let usual = rule.severity == Severity::Medium && rule.issuers.is_none() && rule.categories.is_none();
        Some(Self {
            trust,
            window: Window {
                span: rule.window.unwrap_or(span),
                issuers: rule.issuers.clone(),
                categories: rule.categories.clone(),
                without_waiting: !rule.approvers.is_empty(),
            },
            receipts: rule.min_receipts.unwrap_or(receipts),
            issuers: rule.min_issuers.unwrap_or(issuers),
            floor: rule.floor.unwrap_or(Score::percent(floor)),
            or_reputation: rule.or_reputation.or(usual.then(|| trust.max(Score::percent(70)))),
        })
    }

    /// The score with which an agent clears this bar by itself, or what it lacks.
    pub fn standing(&self, facts: &Facts) -> Result<Score> {
        match (self.by_trust(facts), self.by_reputation(facts)) {
            (by_trust, Some(reputation)) => Ok(by_trust.unwrap_or_default().max(reputation)),
            (by_trust, None) => by_trust,
        }
    }

    pub(crate) fn by_trust(&self, facts: &Facts) -> Result<Score> {
        let Self { trust: needed, window: Window { span, .. }, floor, .. } = self;
        let enough =
            facts.trust.filter(|trust| trust.receipts >= self.receipts && trust.issuers >= self.issuers);
        let trust = enough.ok_or_else(|| {
            let (receipts, issuers) = facts.trust.map_or((0, 0), |trust| (trust.receipts, trust.issuers));
            let or = self.or_reputation.map(|bar| format!(", or a reputation of {bar} with nothing negative"));
            refusal!(
                TrustUnproven,
                "this needs {} receipts from {} issuer(s) in the last {span}{}; there are {receipts} from {issuers}. \
                 Clean actions of lower severity earn one a minute in each world, and an attestor is another issuer",
                self.receipts,
                self.issuers,
                or.unwrap_or_default()
            )
        })?;
        let (measured, lowest) = (trust.score, trust.lowest);
        require!(
            lowest >= *floor,
            TrustBelowThreshold,
            "a receipt of {lowest} in the last {span} is below the floor of {floor}; wait until it leaves the window"
        );
        require!(
            measured >= *needed,
            TrustBelowThreshold,
            "trust over the last {span} is {measured} and this needs {needed}; clean actions of lower severity raise it"
        );
        Ok(measured)
    }

    pub(crate) fn by_reputation(&self, facts: &Facts) -> Option<Score> {
        let recent = facts.trust.map(|trust| trust.lowest);
        let lasting = facts.reputation.get(&Name::EXECUTION).copied().flatten();
        let clean = recent.into_iter().chain(lasting).all(|score| score >= Score::NEUTRAL.max(self.floor));
        let best = facts.reputation.values().flatten().max().copied()?;
        (clean && best >= self.or_reputation?).then_some(best)
    }
}
