//! Deciding a past request under a policy that was not in force.
//!
//! A decision records only the facts that its own policy asked for. Scores are measured again; for any other
//! fact that is missing, the draft decides both the best case and the worst.

use trustmesh_protocol::{
    Score,
    documents::{ActionRule, Facts, Policy, Request, SeatFacts},
};

use super::{Case, Replayer};
use crate::{Bar, Ruling, decide, decide::holds_authority, question};

const PERFECT: Score = Score::percent(100);

/// A draft policy's answer to a past request.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    /// The answer, if every fact that was not recorded is in the agent's favour.
    pub ruling: Ruling,
    /// The facts that were not recorded, if the verdict turns on them.
    pub depends_on: Vec<String>,
}

/// The two ends of what may have been so.
struct Range {
    best: (Request, Facts),
    worst: (Request, Facts),
    unknown: Vec<String>,
}

impl Replayer {
    pub(super) fn try_draft(&self, draft: &Policy, then: Option<&Policy>, case: &Case) -> Trial {
        let (decision, agent) = (&case.decision, &case.decision.agent);
        let same_mode = then.is_some_and(|then| then.join.disclosure == draft.join.disclosure);
        let disclosed = match &decision.facts.disclosure {
            Some(it) if it.counted > 0 || !same_mode => {
                self.disclosed(draft.join.disclosure, it, case).and_then(Result::ok)
            }
            _ => Some(Vec::new()),
        };
        let asked = question(Some(draft), &decision.request);
        let measured = self.scores.measure(agent, &asked, disclosed.as_deref().unwrap_or_default(), case.at);
        let facts =
            Facts { reputation: measured.reputation, trust: measured.trust, ..decision.facts.clone() };
        let known = (decision.request.clone(), facts);
        let mut range = Range { best: known.clone(), worst: known, unknown: Vec::new() };

        if disclosed.is_none() && !asked.categories.is_empty() {
            range.best.1.reputation.values_mut().for_each(|score| *score = Some(PERFECT));
            range.worst.1.reputation.values_mut().for_each(|score| *score = None);
            range.unknown.push("what its disclosure would have added".to_owned());
        }
        match decision.request.action() {
            None => range.seats(draft, then, case),
            Some(action) => {
                if let Some(rule) = draft.actions.get(action) {
                    range.parameters(rule);
                    self.route(&mut range, rule, then.and_then(|then| then.actions.get(action)), case);
                }
            }
        }
        let [best, worst] = [range.best, range.worst]
            .map(|(request, facts)| decide(Some(draft), agent, &request, &facts, case.at));
        let depends_on = if best.verdict == worst.verdict { Vec::new() } else { range.unknown };
        Trial { ruling: best, depends_on }
    }

    fn route(&self, range: &mut Range, rule: &ActionRule, then: Option<&ActionRule>, case: &Case) {
        let (decision, recorded) = (&case.decision, &case.decision.facts.route);
        let holds = |route: &[_]| holds_authority(rule, &decision.agent, route);
        let measure = |rule: &ActionRule| Bar::of(rule).map(|bar| Bar { trust: PERFECT, ..bar });
        let (best, worst) = (&mut range.best.1, &mut range.worst.1);
        if holds(&[]) {
            (best.route, worst.route) = (Vec::new(), Vec::new());
        } else if holds(recorded) {
            if then.and_then(measure) != measure(rule) {
                best.route.iter_mut().for_each(|link| link.trust = Some(PERFECT));
                worst.route.iter_mut().for_each(|link| link.trust = None);
                range.unknown.push("its delegators' trust by the draft's measure".to_owned());
            }
        } else if let Some(other) =
            self.past.routes(decision).filter(|it| holds(it)).min_by_key(|it| it.len())
        {
            // A closed route stays closed, unless the draft is what gives its first agent the authority.
            let tried =
                |route: &Vec<_>| then.is_some_and(|then| holds_authority(then, &decision.agent, route));
            if !decision.facts.route_closed || self.past.routes(decision).any(|it| holds(it) && !tried(it)) {
                best.route.clone_from(other);
                best.route.iter_mut().for_each(|link| link.trust = Some(PERFECT));
                range.unknown.push("whether a delegation to the agent still held".to_owned());
            }
        }
    }
}

impl Range {
    fn parameters(&mut self, rule: &ActionRule) {
        let Request::Action(best) = &mut self.best.0 else { return };
        for (name, limit) in &rule.limits {
            if !best.checked.contains_key(name) {
                best.checked.insert(name.clone(), limit.min.or(limit.max));
                self.unknown.push(format!("the parameter {name:?}, which was not recorded"));
            }
        }
    }

    /// Seats were counted only for a limit of that time, and only if nothing else stood against the join.
    fn seats(&mut self, draft: &Policy, then: Option<&Policy>, Case { decision, at, .. }: &Case) {
        let empty = Facts { seats: SeatFacts::default(), ..decision.facts.clone() };
        let reached = decision.lets_through()
            || decide(then, &decision.agent, &decision.request, &empty, *at).why.is_none();
        let (counted, rule) = (then.filter(|_| reached).map(|then| &then.join), &draft.join);
        if rule.max_agents.is_some() && counted.is_none_or(|then| then.max_agents.is_none()) {
            (self.best.1.seats.world, self.worst.1.seats.world) = (0, u32::MAX);
            self.unknown.push("how many seats were taken".to_owned());
        }
        if rule.max_agents_per_wallet.is_some()
            && counted
                .is_none_or(|then| then.max_agents_per_wallet.is_none() || then.group_by != rule.group_by)
        {
            (self.best.1.seats.wallet, self.worst.1.seats.wallet) = (0, u32::MAX);
            self.unknown.push("how many seats its wallet held".to_owned());
        }
    }
}
