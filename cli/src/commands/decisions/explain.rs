//! `trustmesh explain`

use anyhow::Result;
use serde_json::json;
use trustmesh_protocol::{
    Reason,
    documents::{Decision, Verdict},
};
use trustmesh_rules::{self as rules, Finding, scores::Question};
use trustmesh_sdk::Client;

use super::{
    evidence::Evidence,
    log::{self, Decided},
    section, table,
};
use crate::{connect::Connect, report::Report};

pub const POLICY_REPLACED: &str =
    "The policy has been replaced since. The world's operator or an auditor can see the old rules.";

/// Say why a request got its answer, from which receipts, and what would change it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh explain 42 --key agent.pem")]
pub struct Args {
    /// Its log index, with which every denial ends, or its `id`
    decision: String,
    #[command(flatten)]
    connect: Connect,
}

/// The rules that bore on a decision.
pub struct Grounds {
    /// `None` if the caller may not read the policy, as an agent may not once it has been replaced.
    pub findings: Option<Vec<Finding>>,
    /// The scores that it looked at.
    pub question: Question,
}

impl Grounds {
    pub async fn of(client: &Client, decided: &Decided) -> trustmesh_protocol::Result<Self> {
        let Decision { agent, request, facts, .. } = &**decided;
        Ok(match log::unless(Reason::NotFound, decided.read_policy(client).await)? {
            Some(policy) => Self {
                findings: Some(rules::explain(policy.as_ref(), agent, request, facts, decided.at())),
                question: rules::question(policy.as_ref(), request),
            },
            None => Self {
                findings: None,
                question: Question { categories: facts.reputation.keys().cloned().collect(), window: None },
            },
        })
    }
}

pub async fn run(Args { decision, connect }: Args) -> Result<Report> {
    explain(&connect.client().await?, &decision).await
}

pub async fn explain(client: &Client, decision: &str) -> Result<Report> {
    let decided = Decided::find(client, decision).await?;
    let Grounds { findings, question } = Grounds::of(client, &decided).await?;
    let mut evidence = None;
    if question != Question::default() {
        evidence = Some(Evidence::gather(client, &decided, &question).await?);
    }

    let mut text = headline(&decided);
    text += &findings
        .as_deref()
        .map_or_else(|| bare_facts(&decided), |findings| rule_by_rule(&decided, findings));
    text.extend(evidence.as_ref().map(Evidence::text));
    text.extend(decided.facts.disclosure.as_ref().map(|it| {
        let warnings: String = it.warnings.iter().map(|warning| format!("; it raised {warning}")).collect();
        format!("\nThe agent brought a disclosure, of which {} receipt(s) counted{warnings}.\n", it.counted)
    }));
    let changes = changes(&decided, findings.as_deref().unwrap_or_default());
    text += &section("What would change the answer", &changes);
    let json = json!({
        "decision": decided.summary(), "why": decided.why, "policy": decided.policy, "facts": decided.facts,
        "rules": findings, "evidence": evidence, "changes": changes, "traceId": decided.trace_id,
    });
    Ok(Report::new(text, json))
}

fn headline(decided: &Decided) -> String {
    let answer = match (&decided.why, decided.verdict) {
        (None, _) => "It was allowed.".to_owned(),
        (Some(why), _) if decided.let_through_in_shadow() => {
            format!("Shadow mode let it through. Enforced, the policy would have said {why}.")
        }
        (Some(why), Verdict::Pending) => format!("It had to wait. {why}."),
        (Some(why), _) => format!("It was denied. {why}."),
    };
    let (index, at, asked) = (decided.logged.index, decided.at(), decided.asked());
    format!(
        "Decision {index}: at {at}, {} asked {} to let it {asked}.\n{answer}\n",
        decided.agent, decided.world
    )
}

fn rule_by_rule(decided: &Decided, findings: &[Finding]) -> String {
    let source =
        decided.policy.map(|index| format!(", from the policy in entry {index}")).unwrap_or_default();
    let rows = findings.iter().map(|it| {
        let mark = if it.met { "met" } else { "NOT MET" };
        [mark.to_owned(), it.rule.clone(), format!("needed {}; found {}", it.needed, it.found)]
    });
    format!("\nThe rules{source}:\n{}", table(rows))
}

/// For an agent, once the policy has been replaced.
fn bare_facts(decided: &Decided) -> String {
    format!("\n{POLICY_REPLACED}\n{}", section("What was measured", &measured(decided)))
}

/// Each score that a decision records.
pub fn measured(decided: &Decided) -> Vec<String> {
    let facts = &decided.facts;
    let reputation = facts.reputation.iter().map(|(category, score)| match score {
        Some(score) => format!("a reputation of {score} in {category}"),
        None => format!("no evidence in {category}"),
    });
    let trust = facts.trust.map(|it| {
        format!("trust of {}, from {} receipt(s) of {} issuer(s)", it.score, it.receipts, it.issuers)
    });
    reputation.chain(trust).collect()
}

/// What would meet each rule that was not met; for an allow, what would undo those that were.
fn changes(decided: &Decided, findings: &[Finding]) -> Vec<String> {
    let bearing = findings.iter().filter(|it| it.met == decided.why.is_none() && !it.change.is_empty());
    bearing.map(|it| format!("{}: {}", it.rule, it.change)).collect()
}
