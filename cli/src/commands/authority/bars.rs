//! Holding an agent's measured trust against the bars that actions set.

use std::collections::BTreeMap;

use anyhow::Result;
use trustmesh_api::{
    registry::GetWorldRequest,
    scoring::{self, GetTrustRequest, GetTrustResponse},
};
use trustmesh_protocol::{
    Did, Name, Score, Signed,
    documents::{ActionRule, Facts, Policy, Severity, Threshold},
};
use trustmesh_rules::{Bar, scores::Window};
use trustmesh_sdk::Client;

use super::apply::or_nothing;

/// The logged policies of those of these worlds that have one.
pub async fn policies<'a>(
    client: &Client,
    worlds: impl IntoIterator<Item = &'a Name>,
) -> Result<Vec<Policy>> {
    let mut policies = Vec::new();
    for world in worlds {
        let request = GetWorldRequest { world: world.to_string(), min_log_size: 0 };
        let logged = or_nothing(client.rpc().get_world(request).await)?.policy;
        if !logged.is_empty() {
            policies.push(Signed::<Policy>::parse(&logged)?.into_parts().1);
        }
    }
    Ok(policies)
}

pub async fn trust(client: &Client, agent: Did, window: scoring::Window) -> Result<GetTrustResponse> {
    let request = GetTrustRequest { subject: agent.to_string(), window: Some(window), min_log_size: 0 };
    Ok(client.rpc().get_trust(request).await?)
}

/// How an agent stands against each severity's default bar, and against that of each action in these policies.
pub async fn thresholds(client: &Client, agent: Did, policies: &[Policy]) -> Result<Vec<Threshold>> {
    let mut defaults = Vec::new();
    for severity in [Severity::Medium, Severity::High, Severity::Critical] {
        let rule: ActionRule = serde_json::from_value(serde_json::json!({ "severity": severity }))?;
        defaults.push((severity.to_string(), Bar::of(&rule), None));
    }
    let actions = policies.iter().flat_map(|policy| {
        let bar = move |(action, rule)| (format!("{}/{action}", policy.world), Bar::of(rule), Some(policy));
        policy.actions.iter().map(bar)
    });
    let bars: Vec<_> = defaults.into_iter().chain(actions).collect();

    // A policy may have hundreds of actions, and they share a few windows and categories.
    let (mut thresholds, mut windows, mut reputations) =
        (Vec::new(), Vec::<(Window, Facts)>::new(), BTreeMap::new());
    for (name, bar, policy) in bars {
        let Some(mut bar) = bar else { continue };
        // A critical action always has approvers, though the default names none.
        bar.window.without_waiting |= name == Severity::Critical.as_str();
        let known = windows.iter().position(|(window, _)| *window == bar.window);
        if known.is_none() {
            let GetTrustResponse { trust, log_size, .. } = trust(client, agent, (&bar.window).into()).await?;
            let facts = Facts { log_size, trust: trust.map(Into::into), ..Facts::default() };
            windows.push((bar.window.clone(), facts));
        }
        let mut facts = windows[known.unwrap_or(windows.len() - 1)].1.clone();
        if bar.or_reputation.is_some() {
            let joining = policy.into_iter().flat_map(|policy| policy.join.min_reputation.keys().cloned());
            let categories: Vec<_> = joining.chain([Name::EXECUTION]).collect();
            for category in categories {
                let score = match reputations.get(&category) {
                    Some(score) => *score,
                    None => client.reputation(&agent, &category).await?.score.map(Score::nearest),
                };
                reputations.insert(category.clone(), score);
                facts.reputation.insert(category, score);
            }
        }
        let why = bar.standing(&facts).err().map(|refusal| refusal.reason);
        let (needed, window, or_reputation) = (bar.trust, bar.window.span, bar.or_reputation);
        thresholds.push(Threshold {
            name,
            needed,
            window,
            or_reputation,
            cleared: why.is_none(),
            why,
            facts,
        });
    }
    Ok(thresholds)
}
