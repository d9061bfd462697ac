//! No fault turns into an allow.

use std::net::SocketAddr;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};
use trustmesh_protocol::Reason;
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use super::bank::*;
use crate::harness::*;

/// Passes connections on to `target`, and holds their bytes back while `flowing` is false.
async fn relay(listener: TcpListener, target: SocketAddr, flowing: watch::Receiver<bool>) {
    while let Ok((mut near, _)) = listener.accept().await {
        let mut flowing = flowing.clone();
        tokio::spawn(async move {
            let mut far = TcpStream::connect(target).await.ok()?;
            let mut copy = std::pin::pin!(tokio::io::copy_bidirectional(&mut near, &mut far));
            loop {
                flowing.wait_for(|flowing| *flowing).await.ok()?;
                tokio::select! {
                    biased;
                    _ = flowing.changed() => {}
                    ended = &mut copy => return ended.ok(),
                }
            }
        });
    }
}

async fn assert_closed(agent: &Client, why: &str) {
    let acted = agent.act("bank", "read", &json!({})).await;
    assert_eq!(acted.map(drop).map_err(|refusal| refusal.reason), Err(Reason::Unavailable), "{why}");
}

async fn until_open(agent: &Client) {
    eventually("actions are allowed again", async || agent.act("bank", "read", &json!({})).await.ok()).await;
}

async fn until_behind(agent: &Client) {
    let refused = async || agent.check("bank", "read", &json!({})).await.err();
    assert_eq!(
        eventually("a follower is too far behind to answer", refused).await.reason,
        Reason::Unavailable
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_allowed_while_the_ledger_scoring_or_postgres_is_down() {
    let mut mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 1).await;
    let (agent, resource) =
        (impatient(&mesh, &bank.tellers[0]).await, impatient(&mesh, &bank.world.client).await);
    let saved = Grant::ask(&bank.tellers[0], "saved", "read", &json!({})).await.unwrap();
    until_open(&agent).await;

    for service in [Service::ReputationScoring, Service::Ledger] {
        mesh.take(service).unwrap().kill();
        assert_closed(&agent, service.name()).await;
        if service == Service::Ledger {
            assert_eq!(reason(saved.redeem(&resource).await), Reason::Unavailable);
            until_behind(&agent).await;
        }
        mesh.start_services(&[service]).await.unwrap();
        until_open(&agent).await;
    }

    drop(mesh.take_postgres());
    let (_, redeemed) = tokio::join!(assert_closed(&agent, "Postgres"), saved.redeem(&resource));
    assert_eq!(reason(redeemed), Reason::Unavailable);
    mesh.start_postgres().await.unwrap();
    until_open(&agent).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_allowed_on_a_view_that_has_fallen_behind() {
    let (listener, (flow, flowing)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::channel(true));
    let mesh = Mesh::start_with(|mesh| {
        let url = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(relay(listener, mesh.deployment.config(Service::Ledger).unwrap().listen, flowing));
        let through_relay =
            |config: &mut trustmesh_runtime::Config<_>| drop(config.peers.insert(Service::Ledger, url));
        mesh.deployment.configure(Service::ReputationScoring, through_relay).unwrap();
    })
    .await;
    let bank = Bank::open(&mesh, 2).await;
    let (accused, bystander) =
        (impatient(&mesh, &bank.tellers[0]).await, impatient(&mesh, &bank.tellers[1]).await);
    until_open(&bystander).await;
    bank.vouch(&accused, 1.0).await;
    eventually("it is trusted", async || accused.grant("before", "bank", "send", &amount(5)).await.ok())
        .await;

    // Scoring still believes in the agent, and is not yet 5 s behind.
    flow.send_replace(false);
    bank.issuers[0].issue(attestation(accused.did(), "audit", 0.0)).await.unwrap();
    assert_eq!(reason(accused.act("bank", "send", &amount(5)).await), Reason::Unavailable);
    until_behind(&bystander).await;
    assert_closed(&bystander, "scoring is behind").await;
    flow.send_replace(true);
    until_open(&bystander).await;
    assert_eq!(reason(bank.tellers[0].act("bank", "send", &amount(5)).await), Reason::TrustBelowThreshold);

    let ledger = Pid::from_raw(mesh.service_ids()[&Service::Ledger] as i32);
    kill(ledger, Signal::SIGSTOP).unwrap();
    until_behind(&bystander).await;
    assert_closed(&bystander, "the ledger hangs").await;
    kill(ledger, Signal::SIGCONT).unwrap();
    until_open(&bystander).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn act_names_the_request_id_to_send_again_if_the_world_is_offline() {
    let mesh = Mesh::start().await;
    let cli = |line: &str| mesh.cli(&mesh.admin, &line.split(' ').collect::<Vec<_>>());
    let settled = cli("act shop buy");
    assert!(
        settled.stderr.contains("WORLD_UNKNOWN") && !settled.stderr.contains("--request-id"),
        "{settled:?}"
    );

    for line in ["world init shop --slug shop --category trade", "world register shop", "world approve shop"]
    {
        cli(line).ok();
    }
    let named = |line: &str| {
        let Ran { status, stderr, .. } = cli(line);
        let (_, rest) = stderr.split_once("WORLD_OFFLINE: --request-id ").expect(&stderr);
        assert_eq!(status, 1);
        rest.split_once(':').unwrap().0.to_owned()
    };
    let fresh = named("act shop buy");
    assert_ne!(named("act shop buy"), fresh);
    assert_eq!(named(&format!("act shop buy --request-id {fresh}")), fresh);
}
