//! The warnings of `policy check`.

use trustmesh_rules::out_of_reach;

use crate::log::policy;

const FIRST_STEP: &str = "actions.read.severity = 'low'";

#[test]
fn a_ladder_on_the_defaults_raises_no_warning() {
    let rest = "actions.write.severity = 'medium'
        actions.pay = { severity = 'high', agents = [AGENT] }
        actions.wire = { severity = 'critical', agents = [AGENT], approvers = [OTHER] }";
    for start in [FIRST_STEP, "join.min_reputation.benchmark = 0.7778"] {
        assert_eq!(out_of_reach(&policy(&format!("{start}\n{rest}"))), []);
    }
}

#[test]
fn what_no_agent_could_reach_is_named_with_why() {
    for (toml, words) in [
        ("join.max_agents = 0", "no agent can join"),
        ("join.min_reputation.benchmark = 0.8", "0.7778 at most"),
        ("join.agents = [OTHER]\nactions.x = { severity = 'low', agents = [AGENT] }", "and may join"),
        ("actions.x = { severity = 'low', agents = [AGENT], approvers = [AGENT] }", "never approves its own"),
        ("actions.x = { severity = 'high', agents = [AGENT], issuers = [OTHER] }", "`issuers` names 1"),
        ("actions.x = { severity = 'medium', issuers = [OTHER], min_receipts = 300 }", "only 256"),
        ("actions.x = { severity = 'medium', categories = [] }", "no receipt counts"),
        ("actions.x = { severity = 'medium', min_trust = 0.96 }", "earns 0.9500"),
        ("actions.x = { severity = 'medium', window = '1m' }", "one a minute"),
        (
            "actions.read.agents = [OTHER]\nactions.x = { severity = 'high', agents = [AGENT] }",
            "first receipts",
        ),
    ] {
        let warnings = out_of_reach(&policy(&format!("{FIRST_STEP}\n{toml}")));
        assert!(matches!(&warnings[..], [(_, why)] if why.contains(words)), "{toml}: {warnings:?}");
    }
}
