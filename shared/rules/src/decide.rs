//! From a policy, a request and the facts to a verdict.

use std::{cell::LazyCell, collections::BTreeMap};

use serde_json::Value;
use trustmesh_protocol::{
    Did, Name, Reason, Refusal, Result, Score, Timestamp,
    documents::{ActionRule, DisclosureMode, Facts, JoinRule, Limit, Link, Policy, Request, Verdict},
    json, refusal, require,
};

use crate::{Bar, scores::Question};

/// Every decision records it. It goes up whenever the same facts could get another verdict.
pub const RULES_VERSION: u32 = 1;
/// The most delegations in a route.
pub(crate) const MAX_LINKS: usize = 6;
/// What each delegation costs a route's trust, in hundredths.
const LINK_COST: u16 = 5;

/// A verdict, and why it is not an allow.
#[derive(Clone, Debug, PartialEq)]
pub struct Ruling {
    /// The answer.
    pub verdict: Verdict,
    /// What is missing, and how to earn it.
    pub why: Option<Refusal>,
}

/// The scores that [`decide`] will look at.
pub fn question(policy: Option<&Policy>, request: &Request) -> Question {
    let Some(policy) = policy else { return Question::default() };
    let joining = policy.join.min_reputation.keys().cloned();
    let Some(action) = request.action() else {
        return Question { categories: joining.collect(), window: None };
    };
    let Some(bar) = policy.actions.get(action).and_then(Bar::of) else { return Question::default() };
    let categories = joining.chain([Name::EXECUTION]).filter(|_| bar.or_reputation.is_some()).collect();
    Question { categories, window: Some(bar.window) }
}

/// Those of the canonical parameters that a policy limits, as a decision records them.
pub fn checked_params(policy: Option<&Policy>, action: &str, params: &str) -> BTreeMap<String, Option<f64>> {
    let limited =
        policy.and_then(|policy| policy.actions.get(action)).into_iter().flat_map(|rule| rule.limits.keys());
    let params = LazyCell::new(|| json::parse::<Value>(params.as_bytes()).unwrap_or_default());
    limited.map(|name| (name.clone(), params[name].as_f64())).collect()
}

/// Decides one request. Whatever the policy does not allow is denied.
pub fn decide(
    policy: Option<&Policy>,
    agent: &Did,
    request: &Request,
    facts: &Facts,
    now: Timestamp,
) -> Ruling {
    let why = check(policy, agent, request, facts, now).err();
    let verdict = match &why {
        None => Verdict::Allow,
        Some(Refusal { reason: Reason::ApprovalPending, .. }) => Verdict::Pending,
        Some(_) => Verdict::Deny,
    };
    Ruling { verdict, why }
}

fn check(
    policy: Option<&Policy>,
    agent: &Did,
    request: &Request,
    facts: &Facts,
    now: Timestamp,
) -> Result<()> {
    require!(!facts.suspended, Suspended, "{agent} or its wallet is suspended; only an admin can lift that");
    let policy = policy
        .ok_or_else(|| refusal!(PolicyMissing, "the world has no policy; its operator must apply one"))?;
    let Some(action) = request.action() else { return check_join(&policy.join, agent, facts) };
    let world = &policy.world;
    let rule = policy.actions.get(action);
    let rule = rule.ok_or_else(|| {
        refusal!(ActionUnknown, "the policy of {world} does not name the action {action:?}")
    })?;
    require!(facts.seated, NotJoined, "the agent has no seat in {world}; join it first");

    if !holds_authority(rule, agent, &facts.route) {
        require!(
            !facts.route_closed,
            RouteClosed,
            "no delegation of {action:?} to this agent holds any more; ask for a new one"
        );
        return Err(refusal!(
            AuthorityMissing,
            "the agent is not among the `agents` of {action:?}, and none has delegated it"
        ));
    }
    match request {
        Request::Action(request) => {
            for (name, limit) in &rule.limits {
                check_limit(name, limit, request.checked.get(name).copied().flatten())?;
            }
        }
        Request::Delegation(request) => {
            require!(
                facts.route.len() < MAX_LINKS,
                RouteClosed,
                "a route has at most {MAX_LINKS} delegations"
            );
            require!(
                now < request.until,
                RouteClosed,
                "the delegation would end at {}, which has passed",
                request.until
            );
        }
        Request::Join => {}
    }
    if let Some(bar) = Bar::of(rule) {
        check_route(&bar, bar.standing(facts)?, &facts.route)?;
    }
    require!(
        rule.approvers.is_empty() || matches!(request, Request::Delegation(_)),
        ApprovalPending,
        "{action:?} needs an approver's yes within the hour; then send the same request again"
    );
    Ok(())
}

/// Whether the policy names the agent, or the first delegator of its route.
pub(crate) fn holds_authority(rule: &ActionRule, agent: &Did, route: &[Link]) -> bool {
    let source = route.first().map_or(agent, |link| &link.agent);
    rule.agents.as_ref().is_none_or(|agents| agents.contains(source))
}

pub(crate) fn check_limit(name: &str, limit: &Limit, value: Option<f64>) -> Result<()> {
    let value = value.ok_or_else(|| {
        refusal!(ParameterOverLimit, "{name:?} is limited, so it must be there, as a number")
    })?;
    let (min, max) = (limit.min.unwrap_or(f64::MIN), limit.max.unwrap_or(f64::MAX));
    require!(value <= max, ParameterOverLimit, "{name:?} is {value}; the most is {max}");
    require!(value >= min, ParameterOverLimit, "{name:?} is {value}; the least is {min}");
    Ok(())
}

pub(crate) fn way_to_earn(category: &Name) -> &'static str {
    if *category == Name::BENCHMARK { "join the benchmark world" } else { "work in a world of that category" }
}

/// The trust of a route whose last agent stands at `own`; `None` if a delegator was never measured.
pub(crate) fn route_trust(own: Score, route: &[Link]) -> Option<Score> {
    let weakest = route.iter().try_fold(own, |weakest, link| Some(weakest.min(link.trust?)))?;
    Some(weakest.less(Score::percent(LINK_COST * route.len().min(MAX_LINKS) as u16)))
}

fn check_route(bar: &Bar, own: Score, route: &[Link]) -> Result<()> {
    let trust = route_trust(own, route).ok_or_else(|| {
        refusal!(TrustUnproven, "a delegator's trust was not measured for this bar; it must delegate again")
    })?;
    require!(
        route.is_empty() || trust >= bar.trust,
        TrustBelowThreshold,
        "the route's trust is {trust}, its weakest agent's less 0.05 for each of {} delegation(s), and this needs {}",
        route.len(),
        bar.trust
    );
    Ok(())
}

fn check_join(rule: &JoinRule, agent: &Did, facts: &Facts) -> Result<()> {
    let listed = rule.agents.as_ref().is_none_or(|agents| agents.contains(agent));
    require!(listed, AdmissionDenied, "the world admits only the `agents` that its policy lists");
    if rule.disclosure == DisclosureMode::Strict
        && let Some(&warning) = facts.disclosure.as_ref().and_then(|disclosure| disclosure.warnings.first())
    {
        return Err(Refusal::new(
            warning,
            "the disclosure raised this warning, and the world accepts only flawless ones",
        ));
    }
    for (category, needed) in &rule.min_reputation {
        let measured = facts.reputation.get(category).copied().flatten().ok_or_else(|| {
            let way = way_to_earn(category);
            refusal!(
                Unproven,
                "no evidence in {category}, where the world asks for {needed}; {way} to earn a receipt"
            )
        })?;
        require!(
            measured >= *needed,
            ReputationBelowThreshold,
            "reputation in {category} is {measured} and the world asks for {needed}; better receipts raise it"
        );
    }
    if let Some(limit) = rule.max_agents_per_wallet {
        let wallet = facts.wallet.ok_or_else(|| {
            refusal!(AdmissionDenied, "the world limits seats per wallet; prove a wallet first")
        })?;
        require!(
            facts.seats.wallet < limit,
            AdmissionDenied,
            "the world allows {limit} agent(s) per {}, and that of {wallet} has {}; one must leave first",
            rule.group_by,
            facts.seats.wallet
        );
    }
    let full = rule.max_agents.is_some_and(|limit| facts.seats.world >= limit);
    require!(
        !full,
        AdmissionDenied,
        "the world is full, with {} agents; try again when one has left",
        facts.seats.world
    );
    Ok(())
}
