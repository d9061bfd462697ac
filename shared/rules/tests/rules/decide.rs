//! The table of verdicts. Every row also checks that the explanation agrees.

use trustmesh_protocol::{
    Digest, Duration, Reason,
    Reason::*,
    Score,
    documents::{
        ActionRequest, DelegationRequest, DisclosureFacts, Facts, Link, Policy, Request, SeatFacts,
        TrustFacts,
    },
    wallet::Wallet,
};
use trustmesh_rules::{checked_params, decide, explain};

use crate::log::{NOW, agent, key, name, policy};

const POLICY: &str = "
    [join]
    min_reputation.benchmark = 0.7
    max_agents_per_wallet = 1
    max_agents = 5
    disclosure = 'strict'
    [actions]
    low = { severity = 'low', limits.amount = { min = 1, max = 100 } }
    medium = { severity = 'medium' }
    high = { severity = 'high', agents = [AGENT] }
    critical = { severity = 'critical', agents = [AGENT], approvers = [OTHER] }
    theirs = { severity = 'high', agents = [OTHER] }";

#[track_caller]
fn ruled(policy: Option<&Policy>, request: &Request, facts: &Facts) -> Option<Reason> {
    let why = decide(policy, &agent(), request, facts, NOW).why;
    let findings = explain(policy, &agent(), request, facts, NOW);
    assert_eq!(findings.iter().all(|it| it.met), why.is_none(), "{why:?} against {findings:#?}");
    assert!(findings.iter().all(|it| it.met || !it.change.is_empty()));
    why.map(|why| why.reason)
}

pub fn action(policy: &Policy, action: &str, params: &str) -> Request {
    let (checked, params_digest) = (checked_params(Some(policy), action, params), Digest::of([params]));
    Request::Action(ActionRequest {
        action: action.to_owned(),
        request_id: "request".to_owned(),
        params_digest,
        checked,
    })
}

#[track_caller]
fn acting(name: &str, facts: &Facts) -> Option<Reason> {
    let policy = policy(POLICY);
    ruled(Some(&policy), &action(&policy, name, r#"{"amount":1}"#), facts)
}

fn seated() -> Facts {
    Facts { seated: true, ..Facts::default() }
}

fn trusted(score: f64, receipts: u32, issuers: u32, lowest: f64) -> Facts {
    let (score, lowest) = (Score::nearest(score), Score::nearest(lowest));
    Facts { trust: Some(TrustFacts { score, receipts, issuers, lowest }), ..seated() }
}

fn reputed(scores: &[(&str, f64)], facts: Facts) -> Facts {
    Facts {
        reputation: scores.iter().map(|(it, score)| (name(it), Some(Score::nearest(*score)))).collect(),
        ..facts
    }
}

#[test]
fn each_severity_has_its_bar_to_the_last_digit() {
    for (action, facts, expected) in [
        ("low", seated(), None),
        ("low", Facts::default(), Some(NotJoined)),
        ("low", Facts { suspended: true, ..seated() }, Some(Suspended)),
        ("unnamed", trusted(1.0, 9, 9, 1.0), Some(ActionUnknown)),
        ("medium", seated(), Some(TrustUnproven)),
        ("medium", trusted(1.0, 2, 2, 1.0), Some(TrustUnproven)),
        ("medium", trusted(0.5999, 3, 1, 0.5), Some(TrustBelowThreshold)),
        ("medium", trusted(0.6, 3, 1, 0.0), None),
        ("high", trusted(1.0, 9, 1, 1.0), Some(TrustUnproven)),
        ("high", trusted(0.7499, 3, 2, 0.5), Some(TrustBelowThreshold)),
        ("high", trusted(0.99, 99, 2, 0.2499), Some(TrustBelowThreshold)),
        ("high", trusted(0.75, 3, 2, 0.25), None),
        ("critical", seated(), Some(TrustUnproven)),
        ("critical", trusted(0.8999, 3, 2, 0.5), Some(TrustBelowThreshold)),
        ("critical", trusted(0.9, 3, 2, 0.25), Some(ApprovalPending)),
        ("theirs", trusted(1.0, 9, 9, 1.0), Some(AuthorityMissing)),
        ("theirs", Facts { route_closed: true, ..trusted(1.0, 9, 9, 1.0) }, Some(RouteClosed)),
    ] {
        assert_eq!(acting(action, &facts), expected, "{action} on {facts:?}");
    }
    assert_eq!(ruled(None, &Request::Join, &seated()), Some(PolicyMissing));
}

#[test]
fn reputation_stands_in_for_medium_trust_only_while_nothing_speaks_against_the_agent() {
    let good = [("benchmark", 0.7)];
    assert_eq!(acting("medium", &reputed(&good, seated())), None);
    assert_eq!(acting("medium", &reputed(&good, trusted(0.5, 1, 1, 0.5))), None);
    assert_eq!(acting("medium", &reputed(&good, trusted(0.8, 2, 1, 0.4999))), Some(TrustUnproven));
    assert_eq!(acting("medium", &reputed(&[("benchmark", 0.6999)], seated())), Some(TrustUnproven));
    assert_eq!(acting("medium", &reputed(&[good[0], ("execution", 0.4999)], seated())), Some(TrustUnproven));
    assert_eq!(acting("high", &reputed(&[("benchmark", 1.0)], seated())), Some(TrustUnproven));
}

#[test]
fn a_limited_parameter_must_be_a_number_in_its_range() {
    let policy = policy(POLICY);
    let with = |params| ruled(Some(&policy), &action(&policy, "low", params), &seated());
    assert_eq!([r#"{"amount":1}"#, r#"{"amount":100}"#].map(with), [None, None]);
    for params in [
        r#"{"amount":100.01}"#,
        r#"{"amount":0}"#,
        r#"{"amount":"5"}"#,
        r#"{"amount":[5]}"#,
        r#"{"amount":{"$serde_json::private::RawValue":"5"}}"#,
        r#"{"amount":500,"amount":5}"#,
        "{}",
        "[5]",
    ] {
        assert_eq!(with(params), Some(ParameterOverLimit), "{params}");
    }
}

#[test]
fn a_route_is_as_strong_as_its_weakest_agent_less_0_05_a_delegation() {
    let through = |trusts: &[Option<f64>], facts| {
        let link = |trust: &Option<f64>| Link {
            agent: key(101).did(),
            decision: 1,
            log_size: 1,
            trust: trust.map(Score::nearest),
        };
        Facts { route: trusts.iter().map(link).collect(), ..facts }
    };
    let perfect = || trusted(1.0, 3, 2, 1.0);
    assert_eq!(acting("theirs", &through(&[Some(0.8)], perfect())), None);
    assert_eq!(acting("theirs", &through(&[Some(0.7999)], perfect())), Some(TrustBelowThreshold));
    assert_eq!(
        acting("theirs", &through(&[Some(1.0); 2], trusted(0.84, 3, 2, 0.8))),
        Some(TrustBelowThreshold)
    );
    assert_eq!(acting("theirs", &through(&[Some(1.0), None], perfect())), Some(TrustUnproven));
    assert_eq!(acting("theirs", &through(&[Some(1.0)], seated())), Some(TrustUnproven));

    let delegating = |action: &str, until, facts| {
        let request = DelegationRequest { action: action.to_owned(), to: key(102).did(), until };
        ruled(Some(&policy(POLICY)), &Request::Delegation(request), &facts)
    };
    let later = NOW + Duration::hours(1);
    assert_eq!(delegating("theirs", later, through(&[Some(1.0); 5], perfect())), None);
    assert_eq!(delegating("theirs", later, through(&[Some(1.0); 6], perfect())), Some(RouteClosed));
    assert_eq!(delegating("critical", later, perfect()), None);
    assert_eq!(delegating("critical", NOW, perfect()), Some(RouteClosed));
}

#[test]
fn a_join_needs_every_rule_of_its_table() {
    let fit = || Facts { wallet: Some(Wallet([1; 20])), ..reputed(&[("benchmark", 0.7)], Facts::default()) };
    let flawed =
        DisclosureFacts { digest: Digest([0; 32]), counted: 0, warnings: vec![DisclosureIncomplete] };
    for (facts, expected) in [
        (Facts { seats: SeatFacts { world: 4, wallet: 0 }, ..fit() }, None),
        (reputed(&[], fit()), Some(Unproven)),
        (reputed(&[("benchmark", 0.6999)], fit()), Some(ReputationBelowThreshold)),
        (Facts { wallet: None, ..fit() }, Some(AdmissionDenied)),
        (Facts { seats: SeatFacts { world: 1, wallet: 1 }, ..fit() }, Some(AdmissionDenied)),
        (Facts { seats: SeatFacts { world: 5, wallet: 0 }, ..fit() }, Some(AdmissionDenied)),
        (Facts { disclosure: Some(flawed), ..fit() }, Some(DisclosureIncomplete)),
    ] {
        assert_eq!(ruled(Some(&policy(POLICY)), &Request::Join, &facts), expected, "{facts:?}");
    }
    assert_eq!(ruled(Some(&policy("join.agents = [OTHER]")), &Request::Join, &fit()), Some(AdmissionDenied));
}
