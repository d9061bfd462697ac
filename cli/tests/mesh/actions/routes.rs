//! Delegation hands on authority, and never trust.

use trustmesh_api::ledger::ListEntriesRequest;
use trustmesh_protocol::{Duration, Entry, Logged, Reason, Verified, documents::DelegationEnd};
use trustmesh_rules::Directory;
use trustmesh_sdk::Client;

use super::bank::*;
use crate::harness::*;

/// Delegates `send`, and gives the decision's index or why it is a denial.
async fn delegate(from: &Client, to: &Client, span: Duration) -> Result<u64, Reason> {
    let (index, decision) =
        from.delegate("bank", &["send"], to.did(), from.now() + span).await.unwrap().remove(0);
    decision.why.as_ref().map_or(Ok(index), |why| Err(why.reason))
}

async fn send(agent: &Client) -> Result<(), Reason> {
    let granted = agent.grant(&trustmesh_sdk::new_id(), "bank", "send", &amount(5)).await;
    granted.map(drop).map_err(|refusal| refusal.reason)
}

const HOUR: Duration = Duration::hours(1);

#[tokio::test(flavor = "multi_thread")]
async fn a_route_is_as_strong_as_its_weakest_agent_and_ends_with_any_link() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 3).await;
    let [root, weak, faller] = &bank.tellers[..] else { unreachable!() };
    let (middle, last) = (customer(&mesh).await, customer(&mesh).await);
    bank.vouch(&last, 1.0).await;

    assert_eq!(delegate(root, &last, HOUR).await, Err(Reason::TrustUnproven));
    bank.amend(&mesh, "severity = 'high'", "severity = 'low'").await;
    let unmeasured = delegate(root, &last, HOUR).await.unwrap();
    bank.amend(&mesh, "high", "high").await;
    assert_eq!(send(&last).await, Err(Reason::TrustUnproven));
    root.submit(DelegationEnd { delegation: unmeasured }).await.unwrap();

    bank.vouch(root, 1.0).await;
    assert_eq!(delegate(root, &last, Duration::seconds(-1)).await, Err(Reason::RouteClosed));
    let line = format!("delegate bank send --to {} --for 1h --json", middle.did());
    let first = cli(&mesh, root, &line).json()["delegations"][0]["decision"].as_u64().unwrap();
    assert_eq!(send(&middle).await, Err(Reason::TrustUnproven));
    assert_eq!(delegate(&middle, &last, HOUR).await, Err(Reason::TrustUnproven));
    assert_eq!(send(&last).await, Err(Reason::RouteClosed));

    bank.vouch(&middle, 1.0).await;
    delegate(&middle, &last, HOUR).await.unwrap();
    assert_eq!(cli(&mesh, &last, "check bank wire --json").json()["reason"], "AUTHORITY_MISSING");
    assert_eq!(
        cli(&mesh, &last, "check bank send amount:=101 --json").json()["reason"],
        "PARAMETER_OVER_LIMIT"
    );
    let saved = Grant::ask(&last, "saved", "send", &amount(5)).await.unwrap();
    assert_eq!(reason(last.submit(DelegationEnd { delegation: first }).await), Reason::PermissionDenied);
    cli(&mesh, root, &format!("undelegate {first}")).ok();
    assert_eq!(reason(saved.redeem(&bank.world.client).await), Reason::GrantExpired);
    assert_eq!(
        (send(&middle).await, send(&last).await),
        (Err(Reason::RouteClosed), Err(Reason::RouteClosed))
    );

    bank.vouch(weak, 0.79).await;
    assert_eq!(send(weak).await, Ok(()));
    delegate(weak, &last, HOUR).await.unwrap();
    assert_eq!(send(&last).await, Err(Reason::TrustBelowThreshold));

    bank.vouch(faller, 0.8).await;
    delegate(faller, &last, HOUR).await.unwrap();
    assert_eq!(send(&last).await, Ok(()));
    bank.issuers[0].issue(attestation(faller.did(), "audit", 0.4)).await.unwrap();
    weak.leave("bank").await.unwrap();
    assert_eq!(send(&last).await, Err(Reason::RouteClosed));
    assert_eq!(conduct(&mesh, &last).await, [0.0; 0]);

    bank.amend(&mesh, "severity = 'high'", "severity = 'high', min_trust = 0.5").await;
    let mut holder = root.clone();
    for _ in 0..6 {
        let next = customer(&mesh).await;
        bank.vouch(&next, 1.0).await;
        delegate(&holder, &next, HOUR).await.unwrap();
        holder = next;
    }
    assert_eq!(send(&holder).await, Ok(()));
    assert_eq!(delegate(&holder, &last, HOUR).await, Err(Reason::RouteClosed));
}

/// Whether the sequencer would now take the log's first denial, had admission been slow to send it.
async fn check_denial_again(mesh: &Mesh) -> Result<(), Reason> {
    let entries = mesh.admin.rpc().list_entries(ListEntriesRequest::default()).await.unwrap().entries;
    let log: Vec<_> = entries.iter().map(|entry| entry.parse().unwrap()).collect();
    let mut directory = Directory::default();
    log.iter().for_each(|logged| directory.apply(logged));
    let denies = |logged: &&Logged| matches!(logged.entry(), Entry::Decision(it) if it.why.is_some());
    let denial = Verified::parse(log.iter().find(denies).unwrap().document().bytes()).unwrap();
    directory.check(&denial, None, mesh.admin.now()).map_err(|refusal| refusal.reason)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delegate_is_not_marked_down_for_being_quicker_than_admission() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 1).await;
    let eager = customer(&mesh).await;
    bank.vouch(&bank.tellers[0], 1.0).await;
    assert_eq!(send(&eager).await, Err(Reason::AuthorityMissing));
    assert_eq!(check_denial_again(&mesh).await, Ok(()));
    delegate(&bank.tellers[0], &eager, HOUR).await.unwrap();
    assert_eq!(check_denial_again(&mesh).await, Err(Reason::DecisionOvertaken));
}
