//! A person's yes is for one request, exactly as it was shown.

use serde_json::json;
use trustmesh_protocol::{Digest, Reason, documents::Approval};
use trustmesh_sdk::Client;

use super::bank::*;
use crate::harness::*;

/// Asks for a wire, and gives the index of the decision that then waits.
async fn ask(mesh: &Mesh, bank: &Bank, agent: &Client, id: &str) -> u64 {
    assert_eq!(reason(agent.act_as(id, "bank", "wire", &amount(5)).await), Reason::ApprovalPending);
    let inbox = cli(mesh, &bank.approver, "approve list --json").json();
    inbox["requests"].as_array().unwrap().last().unwrap()["decision"].as_u64().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_inbox_is_read_only_where_the_policy_now_names_the_caller() {
    let mesh = Mesh::start().await;
    let (bank, successor) = (Bank::open(&mesh, 2).await, mesh.stranger());
    let listed = async |approver: &Client| {
        let page = approver.rpc().list_approvals(Default::default()).await.unwrap();
        page.requests.into_iter().map(|it| it.decision.unwrap().index).collect::<Vec<_>>()
    };
    bank.vouch(&bank.tellers[1], 1.0).await;
    let old = ask(&mesh, &bank, &bank.tellers[1], "old").await;
    let new = ask(&mesh, &bank, &bank.tellers[1], "new").await;

    // One is as an earlier release filed it. The row that is added would fail any call that parsed it.
    let mut sql = mesh.sql().await;
    let unfile = sqlx::query("UPDATE admission.inbox SET queue = DEFAULT WHERE index = $1");
    unfile.bind(old as i64).execute(&mut sql).await.unwrap();
    let unreadable =
        "INSERT INTO admission.inbox SELECT 0, max(ends), '?', '', 'elsewhere' FROM admission.inbox";
    sqlx::query(unreadable).execute(&mut sql).await.unwrap();
    assert_eq!((listed(&bank.approver).await, listed(&successor).await), (vec![old, new], vec![]));

    bank.amend(&mesh, &bank.approver.did().to_string(), &successor.did().to_string()).await;
    assert_eq!((listed(&bank.approver).await, listed(&successor).await), (vec![], vec![old, new]));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_is_for_one_request_and_its_exact_parameters() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 2).await;
    let (teller, approver) = (&bank.tellers[0], &bank.approver);
    let approve = |line: String| cli(&mesh, approver, &format!("approve {line} --json"));
    bank.vouch(teller, 1.0).await;

    let first = ask(&mesh, &bank, teller, "first").await;
    assert_eq!(approve(format!("show {first}")).json()["params"], amount(5));
    let yes = |params: &str| Approval {
        decision: first,
        agent: teller.did(),
        params_digest: Digest::of([params]),
        approved: true,
    };
    for other in [teller, &mesh.admin] {
        assert_eq!(cli(&mesh, other, "approve list").ok(), "");
        assert_eq!(reason(other.submit(yes(r#"{"amount":5}"#)).await), Reason::PermissionDenied);
    }
    assert_eq!(reason(approver.submit(yes(r#"{"amount":6}"#)).await), Reason::NotFound);

    let (waited, _) = tokio::join!(teller.await_approval("first", "bank"), async {
        approver.submit(yes(r#"{"amount":5}"#)).await.unwrap()
    });
    waited.unwrap();
    assert_eq!(reason(approver.submit(yes(r#"{"amount":5}"#)).await), Reason::StateConflict);
    let refused = ask(&mesh, &bank, teller, "refused").await;
    let acted = teller.act_as("first", "bank", "wire", &amount(5)).await.unwrap();
    assert_eq!(acted.result, json!({ "count": 1, "params": amount(5) }));

    approve(format!("no {refused}")).ok();
    assert_eq!(reason(teller.await_approval("refused", "bank").await), Reason::ApprovalRefused);
    assert_eq!(reason(teller.act_as("refused", "bank", "wire", &amount(5)).await), Reason::ApprovalRefused);
    assert_eq!(approve(format!("yes {refused}")).json()["reason"], "NOT_FOUND");

    let approved = ask(&mesh, &bank, teller, "approved").await;
    approve(format!("yes {approved}")).ok();
    ask(&mesh, &bank, teller, "unanswered").await;
    assert_eq!(reason(teller.act_as("approved", "bank", "wire", &amount(5000)).await), Reason::GrantMismatch);
    // That was a violation, so both the approval and the request that still waited are dead.
    for id in ["approved", "unanswered"] {
        assert_eq!(reason(teller.act_as(id, "bank", "wire", &amount(5)).await), Reason::GrantExpired);
        assert_eq!(reason(teller.await_approval(id, "bank").await), Reason::GrantExpired);
    }
    assert_eq!(approve("list".to_owned()).json()["requests"], json!([]));
    assert_eq!(teller.state("bank").await.unwrap()["count"], 1);

    bank.vouch(&bank.tellers[1], 1.0).await;
    let corrupted = ask(&mesh, &bank, &bank.tellers[1], "corrupted").await;
    let corrupt = sqlx::query("UPDATE admission.inbox SET params = '{\"amount\":1}'");
    corrupt.execute(&mut mesh.sql().await).await.unwrap();
    for command in ["show", "yes"] {
        assert_eq!(approve(format!("{command} {corrupted}")).json()["reason"], "GRANT_MISMATCH");
    }
}
