//! Deciding a past request under a policy that was not in force.
//!
//! A decision records only the facts that its own policy asked for. Scores are measured again where the log is
//! at hand; for any other fact that is missing, the draft decides both the best case and the worst.

use trustmesh_protocol::{
    Score, Timestamp,
    documents::{ActionRule, Decision, Facts, Link, Policy, Request, SeatFacts, TrustFacts},
};

use super::{Case, Replayer};
use crate::{Bar, Ruling, decide, decide::holds_authority, question};

const PERFECT: Score = Score::percent(100);

/// A draft policy's answer to a past request.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    /// The answer, if every fact that is not known is in the agent's favour.
    pub ruling: Ruling,
    /// The facts that are not known, if the verdict turns on them.
    pub depends_on: Vec<String>,
}

impl Trial {
    /// Tries a draft with no log, on what a decision recorded at the time `at` under the policy `then`.
    pub fn on_record(draft: &Policy, then: Option<&Policy>, decision: &Decision, at: Timestamp) -> Self {
        let mut range = Range::new(draft, then, decision, at);
        let asked = question(Some(draft), &decision.request);
        let usable = decision.facts.disclosure.is_none() || range.counts_the_same_disclosure();
        let (mut known, mut unknown) = (decision.facts.reputation.clone(), asked.categories);
        known.retain(|category, _| usable && unknown.remove(category));
        (range.best.reputation, range.worst.reputation) = (known.clone(), known);
        for category in unknown {
            range.unknown.push(format!("its reputation in {category}"));
            range.best.reputation.insert(category.clone(), Some(PERFECT));
            range.worst.reputation.insert(category, Some(Score::default()));
        }
        if let Some(window) = &asked.window
            && asked.window != question(then, &decision.request).window
        {
            let at = |score| Some(TrustFacts { score, receipts: u32::MAX, issuers: u32::MAX, lowest: score });
            (range.best.trust, range.worst.trust) = (at(PERFECT), None);
            // With no trust to speak against it, a reputation would pass even in the worst case.
            range.worst.reputation.clear();
            range.unknown.push(format!("its trust over {} by the draft's measure", window.span));
        }
        range.decide(&[])
    }
}

impl Replayer {
    pub(super) fn try_draft(&self, draft: &Policy, then: Option<&Policy>, case: &Case) -> Trial {
        let decision = &case.decision;
        let mut range = Range::new(draft, then, decision, case.at);
        let disclosed = match &decision.facts.disclosure {
            Some(it) if it.counted > 0 || !range.counts_the_same_disclosure() => {
                self.disclosed(draft.join.disclosure, it, case).and_then(Result::ok)
            }
            _ => Some(Vec::new()),
        };
        let Some(disclosed) = disclosed else { return Trial::on_record(draft, then, decision, case.at) };
        let asked = question(Some(draft), &decision.request);
        let measured = self.scores.measure(&decision.agent, &asked, &disclosed, case.at);
        for facts in [&mut range.best, &mut range.worst] {
            (facts.reputation, facts.trust) = (measured.reputation.clone(), measured.trust);
        }
        range.decide(&self.past.routes(decision).map(Vec::as_slice).collect::<Vec<_>>())
    }
}

/// The two ends of what may have been so.
struct Range<'a> {
    draft: &'a Policy,
    then: Option<&'a Policy>,
    decision: &'a Decision,
    at: Timestamp,
    best: Facts,
    worst: Facts,
    unknown: Vec<String>,
}

impl<'a> Range<'a> {
    fn new(draft: &'a Policy, then: Option<&'a Policy>, decision: &'a Decision, at: Timestamp) -> Self {
        let (best, worst) = (decision.facts.clone(), decision.facts.clone());
        Self { draft, then, decision, at, best, worst, unknown: Vec::new() }
    }

    fn counts_the_same_disclosure(&self) -> bool {
        self.then.is_some_and(|then| then.join.disclosure == self.draft.join.disclosure)
    }

    /// `routes` are all that were ever delegated to the agent.
    fn decide(mut self, routes: &[&[Link]]) -> Trial {
        let Self { draft, then, decision, at, .. } = self;
        let mut best_request = decision.request.clone();
        match decision.request.action().map(|action| (action, draft.actions.get(action))) {
            None => self.seats(),
            Some((_, None)) => {}
            Some((action, Some(rule))) => {
                self.parameters(rule, &mut best_request);
                self.route(rule, then.and_then(|then| then.actions.get(action)), routes);
            }
        }
        let best = decide(Some(draft), &decision.agent, &best_request, &self.best, at);
        let worst = decide(Some(draft), &decision.agent, &decision.request, &self.worst, at);
        Trial {
            depends_on: if best.verdict == worst.verdict { Vec::new() } else { self.unknown },
            ruling: best,
        }
    }

    fn parameters(&mut self, rule: &ActionRule, best: &mut Request) {
        let Request::Action(best) = best else { return };
        for (name, limit) in &rule.limits {
            if !best.checked.contains_key(name) {
                best.checked.insert(name.clone(), limit.min.or(limit.max));
                self.unknown.push(format!("the parameter {name:?}"));
            }
        }
    }

    fn route(&mut self, rule: &ActionRule, then: Option<&ActionRule>, routes: &[&[Link]]) {
        let Decision { agent, facts, .. } = self.decision;
        let measure = |rule: &ActionRule| Bar::of(rule).map(|bar| Bar { trust: PERFECT, ..bar });
        // A route that was found closed stays closed.
        let closed = |route: &[Link]| {
            facts.route_closed && then.is_some_and(|then| holds_authority(then, agent, route))
        };
        let others = routes.iter().filter(|route| holds_authority(rule, agent, route) && !closed(route));
        let unknown = if holds_authority(rule, agent, &[]) {
            self.best.route.clear();
            return self.worst.route.clear();
        } else if holds_authority(rule, agent, &facts.route) {
            if then.and_then(measure) == measure(rule) {
                return;
            }
            "its delegators' trust by the draft's measure"
        } else if let Some(other) = others.min_by_key(|route| route.len()) {
            self.best.route = other.to_vec();
            "whether a delegation to it still held"
        } else {
            return;
        };
        self.best.route.iter_mut().for_each(|link| link.trust = Some(PERFECT));
        self.worst.route.iter_mut().for_each(|link| link.trust = None);
        self.unknown.push(unknown.to_owned());
    }

    /// Seats were counted only for a limit of that time, and only if nothing else stood against the join.
    fn seats(&mut self) {
        let Self { draft, then, decision, at, .. } = *self;
        let empty = Facts { seats: SeatFacts::default(), ..decision.facts.clone() };
        let reached = decision.lets_through()
            || decide(then, &decision.agent, &decision.request, &empty, at).why.is_none();
        let (counted, rule) = (then.filter(|_| reached).map(|then| &then.join), &draft.join);
        if rule.max_agents.is_some() && counted.is_none_or(|then| then.max_agents.is_none()) {
            (self.best.seats.world, self.worst.seats.world) = (0, u32::MAX);
            self.unknown.push("how many seats were taken".to_owned());
        }
        if rule.max_agents_per_wallet.is_some()
            && counted
                .is_none_or(|then| then.max_agents_per_wallet.is_none() || then.group_by != rule.group_by)
        {
            (self.best.seats.wallet, self.worst.seats.wallet) = (0, u32::MAX);
            self.unknown.push("how many seats its wallet held".to_owned());
        }
    }
}
