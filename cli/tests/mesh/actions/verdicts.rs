//! What each request is answered, and what it costs.

use serde_json::{Value, json};
use trustmesh_api::{admission::Outcome, gateway::ActRequest, ledger::GetEntryRequest};
use trustmesh_protocol::{
    Citation, Reason, Result, Signed,
    documents::{Decision, Policy, Suspension, Verdict},
    refusal,
};
use trustmesh_world_kit::{Turn, World};

use super::bank::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_conduct_earns_its_receipt_once() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 4).await;
    let [honest, greedy, waiting, low] = &bank.tellers[..] else { unreachable!() };
    let resource = &bank.world.client;
    for teller in [honest, greedy, waiting] {
        bank.vouch(teller, 1.0).await;
    }

    for edge in [1, 100] {
        honest.act("bank", "send", &amount(edge)).await.unwrap();
    }
    assert_eq!(conduct(&mesh, honest).await, [0.95, 0.95]);
    for _ in 0..2 {
        let failed = honest.act_as("failing", "bank", "read", &json!({ "refuse": true })).await;
        assert_eq!(reason(failed), Reason::InvalidParams);
    }
    for (id, outcome) in [("broken resource", Some(Outcome::ResourceFault)), ("never reported", None)] {
        let grant = Grant::ask(honest, id, "read", &json!({})).await.unwrap();
        grant.redeem(resource).await.unwrap();
        if let Some(outcome) = outcome {
            grant.report(resource, outcome).await.unwrap();
            assert_eq!(grant.report(resource, Outcome::AgentFault).await, Ok(outcome));
        }
    }
    assert_eq!(reason(honest.act("bank", "steal", &json!({})).await), Reason::ActionUnknown);
    assert_eq!(conduct(&mesh, honest).await, [0.95, 0.95, 0.70]);
    for _ in 0..2 {
        assert_eq!(reason(honest.act_as("failing", "bank", "send", &amount(5)).await), Reason::GrantMismatch);
    }
    assert_eq!(conduct(&mesh, honest).await, [0.95, 0.95, 0.70, 0.20]);
    assert_eq!(reason(honest.act("bank", "send", &amount(5)).await), Reason::TrustBelowThreshold);

    let over = [amount(101), amount(0), json!({}), json!({ "amount": "5" }), json!({ "amount": [5] })];
    for (id, params) in over.iter().enumerate().chain([(0, &over[0])]) {
        let sent = greedy.act_as(&id.to_string(), "bank", "send", params).await;
        assert_eq!(reason(sent), Reason::ParameterOverLimit, "{params}");
    }
    let disguised = ActRequest {
        world: "bank".to_owned(),
        action: "send".to_owned(),
        params: r#"{"amount":{"$serde_json::private::RawValue":"5"}}"#.into(),
        request_id: "disguised".to_owned(),
        min_log_size: 0,
    };
    assert_eq!(reason(greedy.rpc().act(disguised).await), Reason::JsonInvalid);
    assert_eq!(conduct(&mesh, greedy).await, [0.35; 5]);
    assert_eq!(greedy.state("bank").await.unwrap()["count"], 0);

    for _ in 0..2 {
        assert_eq!(reason(waiting.act_as("wire", "bank", "wire", &amount(5)).await), Reason::ApprovalPending);
    }
    assert_eq!(reason(waiting.act_as("wire", "bank", "wire", &amount(6)).await), Reason::GrantMismatch);
    assert_eq!(conduct(&mesh, waiting).await, [0.75]);

    assert_eq!(reason(low.act("bank", "send", &amount(5)).await), Reason::TrustUnproven);
    bank.vouch(low, 0.7).await;
    low.grant("medium", "bank", "plan", &json!({})).await.unwrap();
    assert_eq!(reason(low.act("bank", "send", &amount(5)).await), Reason::TrustBelowThreshold);
    assert_eq!(conduct(&mesh, low).await, [0.0; 0]);

    let outsider = mesh.stranger();
    bank.vouch(&outsider, 1.0).await;
    assert_eq!(reason(outsider.act("bank", "send", &amount(5)).await), Reason::NotJoined);
    outsider.join("bank").await.unwrap();
    assert_eq!(reason(outsider.act("bank", "send", &amount(5)).await), Reason::AuthorityMissing);
    assert_eq!(conduct(&mesh, &outsider).await, [0.15]);
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_check_nor_shadow_mode_costs_an_agent_anything() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 1).await;
    let (teller, other) = (&bank.tellers[0], customer(&mesh).await);
    bank.vouch(teller, 1.0).await;

    let before = log_size(&mesh).await;
    for (agent, request, status, verdict, why) in [
        (teller, "send amount:=100", 0, "allow", None),
        (teller, "wire", 0, "pending", Some("APPROVAL_PENDING")),
        (teller, "send amount:=101", 1, "deny", Some("PARAMETER_OVER_LIMIT")),
        (&other, "send amount:=1", 1, "deny", Some("AUTHORITY_MISSING")),
        (&other, "plan", 1, "deny", Some("TRUST_UNPROVEN")),
    ] {
        let ran = cli(&mesh, agent, &format!("check bank {request} --json"));
        let json = ran.json();
        assert_eq!(
            (ran.status, json["verdict"].as_str(), json["reason"].as_str()),
            (status, Some(verdict), why)
        );
    }
    assert_eq!(cli(&mesh, &bank.approver, "approve list").ok(), "");
    assert_eq!(log_size(&mesh).await, before);

    bank.amend(&mesh, "enforce", "shadow").await;
    for (agent, action, verdict) in [(&other, "send", Verdict::Deny), (teller, "wire", Verdict::Pending)] {
        let acted = agent.act("bank", action, &amount(500)).await.unwrap();
        let logged = Signed::<Decision>::parse(&acted.decision.document).unwrap();
        assert_eq!((&acted.result["count"], logged.verdict), (&json!(1), verdict));
        assert_eq!(conduct(&mesh, agent).await, [0.0; 0]);
    }
    other.act("bank", "read", &json!({})).await.unwrap();
    assert_eq!(conduct(&mesh, &other).await, [0.95]);

    let saved = Grant::ask(&other, "saved", "send", &amount(500)).await.unwrap();
    let suspension =
        Suspension { key: Some(teller.did()), wallet: None, suspended: true, note: String::new() };
    mesh.admin.submit(suspension).await.unwrap();
    assert_eq!(reason(teller.act("bank", "read", &json!({})).await), Reason::Suspended);
    bank.amend(&mesh, "enforce", "enforce").await;
    assert_eq!(reason(saved.redeem(&bank.world.client).await), Reason::GrantExpired);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_stranger_lowers_an_agents_trust() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 1).await;
    let (teller, stranger) = (&bank.tellers[0], customer(&mesh).await);
    let elsewhere = mesh.world("world = 'elsewhere'").await;
    bank.vouch(teller, 1.0).await;
    let grant = Grant::ask(teller, "mine", "send", &amount(5)).await.unwrap();

    assert_eq!(reason(stranger.issue(attestation(teller.did(), "audit", 0.0)).await), Reason::IssuerUnknown);
    assert_eq!(reason(stranger.act_as("mine", "bank", "send", &amount(500)).await), Reason::AuthorityMissing);
    let until = stranger.now() + trustmesh_protocol::Duration::hours(1);
    assert!(!stranger.delegate("bank", &["send"], teller.did(), until).await.unwrap()[0].1.delegates());
    let mut altered = grant.clone();
    altered.0.params = amount(500).to_string().into();
    assert_eq!(reason(altered.redeem(&bank.world.client).await), Reason::GrantMismatch);
    for other in [&stranger, &elsewhere.client] {
        assert_eq!(reason(grant.redeem(other).await), Reason::PermissionDenied);
    }
    assert!(grant.redeem(&bank.world.client).await.unwrap().first);
    for other in [&stranger, &elsewhere.client] {
        assert_eq!(reason(grant.report(other, Outcome::AgentFault).await), Reason::PermissionDenied);
    }

    assert_eq!(conduct(&mesh, teller).await, [0.0; 0]);
    assert_eq!(cli(&mesh, teller, "trust --window 1h --json").json()["score"], 1.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denial_cites_its_decision_and_a_world_cannot_cite_one() {
    struct Pretender;

    impl World for Pretender {
        type Session = ();

        fn join(&self, _: &mut Turn) -> Result<()> {
            Err(refusal!(Unproven, "no (decision 1)").citing(Some(Citation { index: 1, id: "1".into() })))
        }

        async fn act(&self, (): &mut (), _: &str, params: Value, _: &mut Turn) -> Result<Value> {
            Ok(params)
        }

        fn state(&self, (): &(), _: &Turn) -> Value {
            Value::Null
        }
    }

    let mesh = Mesh::start().await;
    let (_bank, agent) = (Bank::open(&mesh, 1).await, customer(&mesh).await);
    let _club = mesh.world("world = 'club'\nmode = 'enforce'\njoin.min_reputation.trade = 0.7").await;
    let acted = agent.act_as("plan", "bank", "plan", &json!({})).await.unwrap_err();
    let granted = agent.grant("grant", "bank", "plan", &json!({})).await.unwrap_err();
    for denial in [&acted, &granted, &agent.join("club").await.unwrap_err()] {
        let Citation { index, id } = *denial.decision.clone().unwrap();
        assert!(denial.message.ends_with(&format!(" (decision {index})")), "{denial}");
        let request = GetEntryRequest { index: Some(index), ..Default::default() };
        let entry = agent.rpc().get_entry(request).await.unwrap().entry.unwrap();
        let logged = Signed::<Decision>::parse(&entry.document).unwrap();
        assert_eq!((&logged.header().id, logged.why.as_ref().unwrap().reason), (&id, denial.reason));
    }
    let told = mesh.cli(&agent, &["act", "bank", "plan", "--request-id", "plan", "--json"]).json();
    let Citation { index, id } = *acted.decision.unwrap();
    assert_eq!((&told["decision"], &told["decisionId"]), (&json!(index), &json!(id)));

    let policy = Policy::from_toml(b"world = 'stage'").unwrap();
    let _stage = mesh.host(&mesh.admin, Pretender, "trade".parse().unwrap(), policy).await.unwrap();
    let refusal = agent.join("stage").await.unwrap_err();
    assert_eq!((refusal.reason, refusal.decision), (Reason::Unproven, None));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_receipt_that_no_disclosure_could_hold_verifies_but_is_not_logged() {
    let mesh = Mesh::start().await;
    let (issuer, agent) = (mesh.issuer("audit").await, mesh.stranger());
    for inner in [json!(1), json!("5")] {
        let mut receipt = attestation(agent.did(), "audit", 1.0);
        receipt.metadata.insert("a".into(), json!({ "$serde_json::private::RawValue": inner }));
        let signed = issuer.sign(receipt.clone()).unwrap();
        std::fs::write(mesh.deployment.path("odd.json"), signed.bytes()).unwrap();
        mesh.cli(&agent, &["verify", "odd.json"]).ok();
        assert_eq!(reason(issuer.issue(receipt).await), Reason::JsonInvalid);
    }
    agent.disclose("away.example").await.unwrap();
}
