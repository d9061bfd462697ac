use trustmesh_protocol::{
    Duration, Reason, Result, Score, Signed, Verified,
    documents::{DisclosureMode, Mode, Policy, Severity},
};

use crate::samples::*;

pub fn file() -> String {
    let did = agent().did();
    format!(
        r#"world = "payments"
mode = "enforce"

[join]
min_reputation = {{ benchmark = 0.7 }}
max_agents_per_wallet = 1
disclosure = "complete"

[actions."invoice.read"]
severity = "low"

[actions."payment.send"]
severity = "critical"
agents = ["{did}"]
limits = {{ amount = {{ max = 5000 }} }}
approvers = ["{did}"]
window = "90s"
min_trust = 1
"#
    )
}

fn edited(from: &str, to: &str) -> Result<Policy> {
    assert!(file().contains(from), "{from}");
    Policy::from_toml(file().replacen(from, to, 1).as_bytes())
}

#[test]
fn a_policy_is_logged_as_it_was_written() {
    let policy = Policy::from_toml(file().as_bytes()).unwrap();
    let send = &policy.actions["payment.send"];
    assert_eq!(policy.join.min_reputation["benchmark"], Score::percent(70));
    assert_eq!((send.limits["amount"].max, send.window), (Some(5000.0), Some(Duration::seconds(90))));
    let signed = Signed::sign(&issuer(), NOW, "1", MESH, policy.clone()).unwrap();
    assert_eq!(*Verified::<Policy>::parse(signed.bytes()).unwrap().body(), policy);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", file().replace('\n', "\r\n"));
    assert_eq!(Policy::from_toml(saved.as_bytes()).unwrap(), Policy::from_toml(file().as_bytes()).unwrap());
}

#[test]
fn words_may_be_in_any_case() {
    assert_eq!(edited("critical", "HIGH").unwrap().actions["payment.send"].severity, Severity::High);
    assert_eq!(edited("enforce", "Shadow").unwrap().mode, Mode::Shadow);
    assert_eq!(edited("complete", "STRICT").unwrap().join.disclosure, DisclosureMode::Strict);
}

#[test]
fn a_misspelt_key_is_refused_with_its_line_and_the_likely_key() {
    let cases = [
        ("min_reputation", "min_reputaton", 5),
        ("min_reputation", "minReputation", 5),
        ("join", "Join", 4),
        ("severity", "severty", 10),
        ("approvers", "approver", 16),
        ("limits", "limit", 15),
    ];
    for (key, typed, line) in cases {
        let refusal = edited(key, typed).unwrap_err();
        assert_eq!(refusal.reason, Reason::PolicyInvalid);
        assert_eq!(refusal.message, format!("line {line}: unknown key `{typed}`; did you mean `{key}`?"));
    }
}

#[test]
fn a_rule_that_cannot_work_is_refused_with_the_cause() {
    let cases = [
        ("0.7", "0.5", "above 0.5"),
        ("0.7", "70", "from 0 to 1"),
        ("0.7", "0.70001", "four decimals"),
        ("0.7", "nan", "from 0 to 1"),
        ("\"low\"", "\"urgent\"", "low, medium, high, critical"),
        ("\"low\"", "\"high\"", "`agents`"),
        ("\"low\"", "\"low\"\nmin_issuers = 2", "`min_trust`"),
        ("approvers", "# approvers", "`approvers`"),
        ("min_trust = 1", "or_reputation = 0.8", "medium"),
        ("90s", "25h", "1s to 24h"),
        ("90s", "-1h", "1s to 24h"),
        ("max = 5000", "max = inf", "finite"),
        ("max = 5000", "min = 2, max = 1", "in that order"),
        ("max = 5000", "", "finite"),
        ("wallet = 1", "wallet = -1", "line 6"),
        ("mode", "world", "line 2"),
    ];
    for (from, to, cause) in cases {
        let refusal = edited(from, to).expect_err(to);
        assert_eq!(refusal.reason, Reason::PolicyInvalid);
        assert!(refusal.message.contains(cause), "{to}: {refusal}");
    }
}
