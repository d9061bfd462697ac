//! Every rule that bears on a request, with what it needed and found. [`decide`](crate::decide) stops at the
//! first that is not met; a person wants to see them all.

use serde::Serialize;
use trustmesh_protocol::{
    Did, Score, Timestamp,
    documents::{ActionRule, DisclosureMode, Facts, JoinRule, Policy, Request},
};

use crate::{
    Bar,
    decide::{MAX_LINKS, check_limit, holds_authority, route_trust, way_to_earn},
};

/// One rule, held against the facts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// What it is about.
    pub rule: String,
    /// Whether the facts meet it.
    pub met: bool,
    /// What it asks for.
    pub needed: String,
    /// What there was.
    pub found: String,
    /// How to meet it, or, if it is met, what would undo that; empty if that goes without saying.
    pub change: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, rule: &str, met: bool, needed: impl ToString, found: impl ToString, remedy: &str) {
        let change = if met { "" } else { remedy }.to_owned();
        self.0.push(Finding {
            rule: rule.to_owned(),
            met,
            needed: needed.to_string(),
            found: found.to_string(),
            change,
        });
    }

    /// Says what would undo the last finding, if it is met.
    fn undone_by(&mut self, change: String) {
        if let Some(last) = self.0.last_mut().filter(|last| last.met) {
            last.change = change;
        }
    }
}

/// The rules in the order in which they are decided. A request is allowed exactly if all are met.
pub fn explain(
    policy: Option<&Policy>,
    agent: &Did,
    request: &Request,
    facts: &Facts,
    at: Timestamp,
) -> Vec<Finding> {
    let mut all = Findings::default();
    let standing = if facts.suspended { "suspended" } else { "not suspended" };
    all.add("standing", !facts.suspended, "no suspension", standing, "an admin lifts the suspension");
    match (policy, request.action()) {
        (None, _) => all.add("policy", false, "a policy", "none", "the world's operator applies one"),
        (Some(policy), None) => all.join(&policy.join, agent, facts),
        (Some(policy), Some(action)) => match policy.actions.get(action) {
            Some(rule) => all.action(rule, agent, request, facts, at),
            None => all.add("action", false, "a rule in the policy", "none", "the world's operator adds one"),
        },
    }
    all.0
}

impl Findings {
    fn join(&mut self, rule: &JoinRule, agent: &Did, facts: &Facts) {
        if let Some(listed) = rule.agents.as_ref().map(|agents| agents.contains(agent)) {
            let found = if listed { "listed" } else { "not listed" };
            self.add(
                "invitation",
                listed,
                "a place in `join.agents`",
                found,
                "the world's operator lists the agent",
            );
        }
        if let Some(disclosure) =
            facts.disclosure.as_ref().filter(|_| rule.disclosure == DisclosureMode::Strict)
        {
            let warnings: Vec<_> = disclosure.warnings.iter().map(|reason| reason.as_str()).collect();
            let found = if warnings.is_empty() { "none".to_owned() } else { warnings.join(", ") };
            self.add(
                "disclosure",
                warnings.is_empty(),
                "no warning",
                found,
                "bring a fresh, whole package, or none",
            );
        }
        for (category, needed) in &rule.min_reputation {
            let found = facts.reputation.get(category).copied().flatten();
            let remedy = format!(
                "{} to earn {} receipts",
                way_to_earn(category),
                if found.is_some() { "better" } else { "its first" }
            );
            self.add(
                &format!("reputation in {category}"),
                found >= Some(*needed),
                needed,
                or_unproven(found),
                &remedy,
            );
            self.undone_by(format!("it falls below {needed}, by bad receipts or as the good ones age"));
        }
        if let Some(limit) = rule.max_agents_per_wallet {
            let wallet = facts.wallet.map_or("none".to_owned(), |wallet| wallet.to_string());
            self.add("wallet", facts.wallet.is_some(), "a proven wallet", wallet, "the agent proves one");
            let (held, rule) = (facts.seats.wallet, format!("seats of its {}", rule.group_by));
            self.add(
                &rule,
                held < limit,
                format!("fewer than {limit}"),
                format!("{held} counted"),
                "one of those agents leaves",
            );
        }
        if let Some(limit) = rule.max_agents {
            let held = facts.seats.world;
            self.add(
                "seats taken",
                held < limit,
                format!("fewer than {limit}"),
                format!("{held} counted"),
                "an agent leaves",
            );
        }
    }

    fn action(&mut self, rule: &ActionRule, agent: &Did, request: &Request, facts: &Facts, at: Timestamp) {
        self.add(
            "seat",
            facts.seated,
            "a seat",
            if facts.seated { "one" } else { "none" },
            "the agent joins the world",
        );
        self.authority(rule, agent, facts);
        match request {
            Request::Action(request) => {
                for (name, limit) in &rule.limits {
                    let value = request.checked.get(name).copied().flatten();
                    let ends = [
                        limit.min.map(|it| format!("at least {it}")),
                        limit.max.map(|it| format!("at most {it}")),
                    ];
                    let needed = ends.into_iter().flatten().collect::<Vec<_>>().join(" and ");
                    let found = value.map_or("no number".to_owned(), |value| value.to_string());
                    let met = check_limit(name, limit, value).is_ok();
                    self.add(
                        &format!("parameter {name:?}"),
                        met,
                        &needed,
                        found,
                        &format!("ask again with {needed}"),
                    );
                }
            }
            Request::Delegation(request) => {
                let (links, most) = (facts.route.len() + 1, format!("at most {MAX_LINKS} delegations"));
                self.add(
                    "route's length",
                    links <= MAX_LINKS,
                    most,
                    links,
                    "an agent earlier on the route delegates",
                );
                self.add(
                    "end",
                    at < request.until,
                    format!("after {at}"),
                    request.until,
                    "delegate until a later time",
                );
            }
            Request::Join => {}
        }
        if let Some(bar) = Bar::of(rule) {
            self.bar(&bar, facts);
        }
        if !rule.approvers.is_empty() && matches!(request, Request::Action(_)) {
            let remedy = "an approver says yes within the hour of a request that meets every other rule";
            self.add("approval", false, "an approver's yes", "none when it was decided", remedy);
        }
    }

    fn authority(&mut self, rule: &ActionRule, agent: &Did, facts: &Facts) {
        let met = holds_authority(rule, agent, &facts.route);
        let links: Vec<_> =
            facts.route.iter().map(|it| format!("{} (decision {})", it.agent, it.decision)).collect();
        let found = match (met, &rule.agents) {
            (true, None) => "open to all".to_owned(),
            (true, Some(_)) if links.is_empty() => "named".to_owned(),
            (true, Some(_)) => format!("delegated by {}", links.join(", then ")),
            (false, _) if facts.route_closed => "a delegation that no longer holds".to_owned(),
            (false, _) => "neither".to_owned(),
        };
        let needed = if rule.agents.is_some() { "a place in `agents`, or a delegation" } else { "none" };
        self.add(
            "authority",
            met,
            needed,
            found,
            "the operator names the agent, or a named agent delegates to it",
        );
    }

    fn bar(&mut self, bar: &Bar, facts: &Facts) {
        let span = bar.window.span;
        if let (Some(reputation), Some(needed), Err(_)) =
            (bar.by_reputation(facts), bar.or_reputation, bar.by_trust(facts))
        {
            self.add(
                "reputation, in place of trust",
                true,
                format!("{needed}, and nothing negative"),
                reputation,
                "",
            );
            self.undone_by(format!("a negative receipt in the last {span}, or a reputation below {needed}"));
        } else {
            let (receipts, issuers) = facts.trust.map_or((0, 0), |trust| (trust.receipts, trust.issuers));
            let or = bar.or_reputation.map(|it| format!("; or a reputation of {it}, with nothing negative"));
            let earn = |way: &str| format!("{way}{}", or.as_deref().unwrap_or_default());
            let more = earn("clean actions of lower severity earn one a minute in each world");
            self.add(&format!("receipts in {span}"), receipts >= bar.receipts, bar.receipts, receipts, &more);
            let another = "an attestor, or another world that the agent acts in, is another issuer";
            self.add("their issuers", issuers >= bar.issuers, bar.issuers, issuers, another);
            if let Some(trust) = facts.trust.filter(|_| bar.floor > Score::default()) {
                let wait = format!(
                    "the lower receipts leave the window, {span} after they were issued, or are voided"
                );
                self.add("the lowest of them", trust.lowest >= bar.floor, bar.floor, trust.lowest, &wait);
                self.undone_by(format!("one receipt below {}", bar.floor));
            }
            let score = facts.trust.map(|trust| trust.score);
            let raise = format!("better receipts come in, or the low ones leave the window of {span}");
            self.add("trust", score >= Some(bar.trust), bar.trust, or_unproven(score), &raise);
            self.undone_by(format!(
                "it falls below {}, or its receipts leave the window of {span}",
                bar.trust
            ));
        }
        if let (Ok(own), false) = (bar.standing(facts), facts.route.is_empty()) {
            let trust = route_trust(own, &facts.route);
            let remedy = "a shorter route, or one whose weakest agent delegates again with more trust";
            self.add("route's trust", trust >= Some(bar.trust), bar.trust, or_unproven(trust), remedy);
        }
    }
}

fn or_unproven(score: Option<Score>) -> String {
    score.map_or("no evidence".to_owned(), |score| score.to_string())
}
