//! Parts of a valid policy that no agent could satisfy, or none without help that its author may not have in mind.

use std::collections::BTreeSet;

use trustmesh_protocol::{
    Did, Duration, Name, Score,
    documents::{ActionRule, JoinRule, Policy, Stage},
};

use crate::{Bar, Conduct, scores::Reputation, trust::SLOTS};

/// What is out of reach, each as the key that it is about and why.
pub fn out_of_reach(policy: &Policy) -> Vec<(String, String)> {
    let join = of_join(&policy.join).into_iter().map(|why| ("join".to_owned(), why));
    let actions = policy.actions.iter().flat_map(|(name, rule)| {
        let why = of_authority(&policy.join, rule).or_else(|| of_bar(policy, rule, &Bar::of(rule)?));
        why.map(|why| (format!("actions.{name:?}"), why))
    });
    join.chain(actions).collect()
}

fn of_join(rule: &JoinRule) -> Vec<String> {
    let closed = [
        (rule.agents.as_ref().is_some_and(BTreeSet::is_empty), "`agents` is empty"),
        (rule.max_agents == Some(0), "`max_agents` is 0"),
        (rule.max_agents_per_wallet == Some(0), "`max_agents_per_wallet` is 0"),
    ];
    let closed =
        closed.into_iter().filter(|(is, _)| *is).map(|(_, why)| format!("{why}, so no agent can join"));
    let too_high = rule.min_reputation.iter().filter_map(|(category, bar)| {
        let stage = if *category == Name::BENCHMARK { Stage::New } else { Stage::Established };
        let most = Reputation::ceiling_of_one_issuer(stage);
        (*bar > most).then(|| {
            format!(
                "one issuer at stage {stage} lifts a reputation to {most} at most, and {category} needs {bar}"
            )
        })
    });
    closed.chain(too_high).collect()
}

/// The agents that hold an action's authority and may join; `None` if anyone may.
fn holders(join: &JoinRule, rule: &ActionRule) -> Option<BTreeSet<Did>> {
    match (&rule.agents, &join.agents) {
        (Some(named), Some(admitted)) => Some(named & admitted),
        (named, admitted) => named.clone().or(admitted.clone()),
    }
}

fn of_authority(join: &JoinRule, rule: &ActionRule) -> Option<String> {
    let holders = holders(join, rule)?;
    if holders.is_empty() {
        Some("no agent both holds its authority and may join; see `agents` here and in `[join]`".to_owned())
    } else if holders.len() == 1 && holders == rule.approvers {
        Some("its only approver is its only agent, and an agent never approves its own request".to_owned())
    } else {
        None
    }
}

fn of_bar(policy: &Policy, rule: &ActionRule, bar: &Bar) -> Option<String> {
    if bar.or_reputation.is_some() && !policy.join.min_reputation.is_empty() {
        return None;
    }
    let (issuers, categories) = (bar.window.issuers.as_ref(), bar.window.categories.as_ref());
    if let Some(named) = issuers.map(BTreeSet::len) {
        let needed = bar.issuers.max(1) as usize;
        if named < needed {
            return Some(format!("it needs {needed} issuer(s), and `issuers` names {named}"));
        }
        if named * SLOTS < bar.receipts as usize {
            return Some(format!(
                "it needs {} receipts, and only {SLOTS} good ones count from each issuer",
                bar.receipts
            ));
        }
    }
    if categories.is_some_and(BTreeSet::is_empty) {
        return Some("`categories` is empty, so no receipt counts".to_owned());
    }
    // A policy that names whose word counts, or in what, does not expect agents to work their way up here.
    if issuers.is_some() || categories.is_some_and(|it| it.iter().any(|it| *it != Name::EXECUTION)) {
        return None;
    }
    let (clean, asked) = (Score::nearest(Conduct::Clean.score()), bar.trust.max(bar.floor));
    let each_world = bar.window.span.millis() / Duration::minutes(1).millis() + 1;
    let lack = if asked > clean {
        format!("it needs {asked}, and a clean action earns {clean}")
    } else if each_world * i64::from(bar.issuers.max(1)) < bar.receipts.into() {
        format!("it needs {} receipts in {}, and a world gives one a minute", bar.receipts, bar.window.span)
    } else if !has_first_step(policy, rule) {
        "its agents have no action here that needs no trust, on which to earn their first receipts".to_owned()
    } else {
        return None;
    };
    Some(format!("{lack}; no agent reaches it without an attestor or another world"))
}

/// Whether some agent of `rule` can earn a receipt here while it has no trust yet.
fn has_first_step(policy: &Policy, rule: &ActionRule) -> bool {
    let ours = holders(&policy.join, rule);
    policy.actions.values().any(|step| {
        let by_reputation = |bar: Bar| bar.or_reputation.is_some() && !policy.join.min_reputation.is_empty();
        let shared = holders(&policy.join, step).zip(ours.as_ref()).is_none_or(|(a, b)| !a.is_disjoint(b));
        shared && Bar::of(step).is_none_or(by_reputation)
    })
}
