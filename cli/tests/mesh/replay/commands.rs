//! `decisions`, `explain`, `replay`, and `policy check`, `report` and `test`.

use std::process::Command;

use serde_json::{Value, json};
use trustmesh_protocol::{
    Duration, Name, Result, Score, Signed,
    disclosure::Disclosure,
    documents::{Decision, Policy, ReceiptChange, ReceiptState, Request, Role, RoleChange},
    token,
};
use trustmesh_sdk::{Acted, Client};

use super::history::append;
use crate::harness::{Mesh, PROGRAM, attestation, run};

/// The index that a denial cites.
fn denied(result: Result<Acted>) -> String {
    result.unwrap_err().decision.unwrap().index.to_string()
}

/// The value at `pointer` in each item of a list.
fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

async fn attest(issuer: &Client, agent: &Client, score: f64) -> u64 {
    append(issuer, issuer.sign(attestation(agent.did(), "trade", score)).unwrap()).await.unwrap()
}

async fn apply(operator: &Client, policy: &str) {
    operator.submit(Policy::from_toml(policy.as_bytes()).unwrap()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_decision_is_found_explained_and_replayed_and_a_forged_one_is_caught() {
    let mesh = Mesh::start().await;
    let (admin, agent, issuer) = (&mesh.admin, mesh.stranger(), mesh.issuer("trade").await);
    let policy = "world = 'shop'\n[actions.buy]\nseverity = 'medium'\nlimits.amount.max = 100";
    let _world = mesh.world(policy).await;
    let joined = agent.join("shop").await.unwrap().decision.index;
    let (first, voided) = (attest(&issuer, &agent, 0.9).await, attest(&issuer, &agent, 0.8).await);
    let void = ReceiptChange {
        receipt: voided,
        subject: agent.did(),
        state: ReceiptState::Voided,
        note: String::new(),
    };
    append(admin, admin.sign(void).unwrap()).await.unwrap();
    let early = denied(agent.act("shop", "buy", &json!({ "amount": 5 })).await);
    attest(&issuer, &agent, 0.9).await;
    attest(&issuer, &agent, 0.9).await;
    let allowed = agent.act("shop", "buy", &json!({ "amount": 5 })).await.unwrap().decision;

    let list = |client, args: &[&str]| {
        each(&mesh.cli(client, &[&["decisions", "--json"], args].concat()).json()["decisions"], "/index")
    };
    let early_index: u64 = early.parse().unwrap();
    assert_eq!(list(&agent, &["--since", "2h ago"]), json!([joined, early_index, allowed.index]));
    assert_eq!(
        list(admin, &["--world", "shop", "--verdict", "DENY", "--since", "2020-01-01"]),
        json!([early_index])
    );
    assert_eq!(list(admin, &["--until", "2h"]), json!([]));
    assert_eq!(list(&issuer, &["--agent", &agent.did().to_string()]), json!([]));
    assert!(mesh.cli(admin, &["decisions", "--limit", "1"]).ok().contains(&format!("--start {early}")));
    assert_eq!(mesh.cli(admin, &["decisions", "--since", "soon"]).status, 2);

    let text = mesh.cli(&agent, &["explain", &early]).ok();
    println!("{text}");
    for words in [
        "TRUST_UNPROVEN",
        "NOT MET  receipts in 1h",
        "needed 3; found 1",
        "needed at most 100; found 5",
        "earn one a minute",
        "  voided",
    ] {
        assert!(text.contains(words), "{words}");
    }
    let exact = mesh.cli(admin, &["explain", &early, "--json"]).json();
    assert_eq!(
        (&exact["evidence"]["exact"], each(&exact["evidence"]["receipts"], "/index")),
        (&json!(true), json!([first]))
    );
    assert!(mesh.cli(&agent, &["explain", &allowed.id]).ok().contains("It was allowed"));
    assert_eq!(mesh.cli(&issuer, &["explain", &early, "--json"]).json()["reason"], "NOT_FOUND");
    assert!(mesh.cli(admin, &["explain", &first.to_string()]).stderr.contains("is a trustmesh.receipt.v1"));

    let mut forged = Signed::<Decision>::parse(&allowed.document).unwrap().into_parts().1;
    forged.facts.trust.as_mut().unwrap().score = Score::percent(99);
    let Request::Action(request) = &mut forged.request else { unreachable!() };
    request.request_id = "forged".to_owned();
    let (rogue, id) = (mesh.stranger(), Decision::id_for(&forged.agent, &forged.world, "forged"));
    admin.submit(RoleChange { key: rogue.did(), role: Role::Service, granted: true }).await.unwrap();
    append(&rogue, Signed::sign(rogue.key(), rogue.now(), &id, rogue.mesh(), forged).unwrap()).await.unwrap();
    let caught = mesh.cli(admin, &["replay", &id]);
    assert_eq!(caught.status, 1);
    assert!(
        caught.stdout.contains("it records 0.9900") && caught.stdout.contains("the log gives 0.9000"),
        "{caught:?}"
    );

    apply(admin, "world = 'shop'").await;
    let text = mesh.cli(admin, &["replay", &early]).ok();
    println!("{text}");
    assert!(text.contains("deny TRUST_UNPROVEN") && text.contains("the agent had a seat"));
    assert_eq!(mesh.cli(admin, &["replay", &allowed.id, "--json"]).json()["same"], true);
    assert_eq!(mesh.cli(&agent, &["replay", &early, "--json"]).json()["reason"], "PERMISSION_DENIED");
    assert!(mesh.cli(&agent, &["explain", &early]).ok().contains("trust of 0.9000, from 1 receipt(s)"));
    assert!(mesh.cli(admin, &["explain", &early]).ok().contains("needed 3; found 1"));

    apply(admin, "world = 'shop'\njoin = { disclosure = 'signed', min_reputation.trade = 0.6 }").await;
    let visitor = mesh.stranger();
    let abroad = issuer.sign(attestation(visitor.did(), "trade", 1.0)).unwrap();
    let package = Disclosure {
        audience: token::world_audience(visitor.mesh(), &"shop".parse::<Name>().unwrap()),
        expires_at: visitor.now() + Duration::hours(1),
        receipts: vec![serde_json::from_slice(abroad.bytes()).unwrap()],
        proofs: Vec::new(),
        checkpoint: None,
        statement: None,
    };
    let package = visitor.sign(package).unwrap().into_parts().0;
    let joined = visitor.join_with("shop", package).await.unwrap().decision.id;
    let replayed = mesh.cli(admin, &["replay", &joined, "--json"]).json();
    assert_eq!((&replayed["same"], &replayed["onRecord"]), (&json!(true), &json!([])));
}

#[tokio::test(flavor = "multi_thread")]
async fn shadow_mode_is_summed_up_and_a_draft_is_tried_on_the_past() {
    let mesh = Mesh::start().await;
    let (admin, issuer, good, new) =
        (&mesh.admin, mesh.issuer("trade").await, mesh.stranger(), mesh.stranger());
    let rules = |read: &str, buy: &str| {
        format!(
            "world = 'shop'\nmode = 'shadow'\n[actions.read]\n{read}\n[actions.buy]\nseverity = 'medium'\n{buy}"
        )
    };
    let (low, limited) = ("severity = 'low'", "limits.amount.max = 100");
    let hosted = mesh.world(&rules(low, limited)).await;
    for _ in 0..3 {
        attest(&issuer, &good, 0.9).await;
    }
    let mut acts = Vec::new();
    for agent in [&good, &new] {
        agent.join("shop").await.unwrap();
        for action in ["read", "buy"] {
            acts.push(
                agent.act("shop", action, &json!({ "amount": 50, "count": 2 })).await.unwrap().decision.index,
            );
        }
    }
    let [good_read, good_buy, new_read, new_buy] = acts[..] else { unreachable!() };

    let report = mesh.cli(admin, &["policy", "report", "shop", "--json"]).json();
    assert_eq!((&report["decisions"], &report["stopped"]), (&json!(6), &json!(1)));
    let group = json!({ "request": "take \"buy\"", "reason": "TRUST_UNPROVEN", "count": 1, "agents": [new.did()], "latest": new_buy });
    assert_eq!(report["groups"], json!([group]));
    assert!(mesh.cli(&new, &["explain", &new_buy.to_string()]).ok().contains("Shadow mode let it through"));

    // The world's own key reads what its operator does, and no more.
    let world = &hosted.client;
    let test = |client, draft: String| {
        std::fs::write(mesh.deployment.path("draft.toml"), draft).unwrap();
        let json = mesh.cli(client, &["policy", "test", "draft.toml", "--json"]).json();
        json!([each(&json["changed"], "/decision/index"), each(&json["unknown"], "/decision/index")])
    };
    for client in [admin, world] {
        assert_eq!(test(client, rules(low, limited)), json!([[], []]));
        assert_eq!(test(client, rules(low, limited).replace("shadow", "enforce")), json!([[new_buy], []]));
        assert_eq!(test(client, rules(low, "limits.amount.max = 10")), json!([[good_buy], []]));
        assert_eq!(test(client, rules(low, "limits.count.max = 1")), json!([[], [good_buy]]));
    }
    assert_eq!(test(admin, rules("severity = 'medium'", limited)), json!([[new_read], []]));
    assert_eq!(test(world, rules("severity = 'medium'", limited)), json!([[], [good_read, new_read]]));
    let strict = mesh.cli(world, &["policy", "test", "draft.toml", "--strict"]);
    println!("{}", strict.stdout);
    assert!(
        strict.status == 1
            && strict.stdout.contains("depends on its reputation in execution, and its trust over 1h")
    );
    assert!(mesh.cli(world, &["explain", &good_buy.to_string()]).ok().contains("that this key may read"));
}

#[test]
fn policy_check_needs_no_mesh_and_warns_of_an_action_out_of_reach() {
    let folder = tempfile::tempdir().unwrap();
    let check = |policy: &str, flags: &[&str]| {
        std::fs::write(folder.path().join("policy.toml"), policy).unwrap();
        run(Command::new(PROGRAM).args(["policy", "check", "policy.toml"]).args(flags).current_dir(&folder))
    };
    let steep = "world = 'shop'\n[actions.buy]\nseverity = 'medium'\n";
    assert!(
        check(steep, &[])
            .ok()
            .contains("warning: actions.\"buy\": its agents have no action here that needs no trust")
    );
    assert_eq!(check(steep, &["--strict"]).status, 1);
    let text = check(&format!("{steep}[actions.read]\nseverity = 'low'"), &["--strict"]).ok();
    assert!(
        text.contains("trust 0.6000 over 1h, from 3 receipt(s) of 1 issuer(s), or a reputation of 0.7000")
    );
    assert_eq!(
        check("world = 'shop'\n[join]\nmin_reputaton = {}", &["--json"]).json()["reason"],
        "POLICY_INVALID"
    );
}
