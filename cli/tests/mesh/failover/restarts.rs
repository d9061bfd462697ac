//! Each replica in turn is restarted, killed and paused, while calls go on.

use std::{pin::pin, time::Duration};

use futures::{StreamExt, TryStreamExt};
use nix::sys::signal::Signal::*;
use serde_json::json;
use trustmesh_protocol::Reason;
use trustmesh_runtime::Service;
use trustmesh_sdk::{Client, Options};

use super::fleet::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_fails_no_call_and_streams_and_waits_resume() {
    let mut fleet = Fleet::start().await;
    let mut load = Load::start(&fleet.mesh, &fleet.gateways, Duration::ZERO).await;

    // A stream is cut on purpose, so its client may ask again.
    let options = Options { url: fleet.gateways.clone(), ..fleet.mesh.deployment.client_options().unwrap() };
    let patient = Client::connect(options, load.agent.key().clone()).await.unwrap();
    assert_eq!(reason(patient.act_as("wait", "tally", "ask", &json!({})).await), Reason::ApprovalPending);
    let waiter = load.agent.clone();
    let waiting = tokio::spawn(async move { waiter.await_approval("wait", "tally").await });
    let (heard, hearing) = futures::channel::mpsc::unbounded();
    tokio::spawn(async move {
        let mut events = pin!(patient.events("tally", 0));
        while let Some(event) = events.next().await {
            heard.unbounded_send(event.map(|event| event.data.clone())).ok();
        }
    });

    for replica in replicated().flat_map(|service| [(service, 0), (service, 1)]) {
        fleet.signal(replica, SIGTERM);
        load.goes_on(replica).await;
        fleet.start_again(replica).await;
    }
    let rounds = load.finish().await;
    let counts: Vec<_> = hearing.take(rounds as usize).try_collect().await.unwrap();
    assert_eq!(counts, Vec::from_iter(1..=rounds));

    let inbox = fleet.mesh.cli(&fleet.mesh.admin, &["approve", "list", "--json"]).json();
    fleet
        .mesh
        .cli(&fleet.mesh.admin, &["approve", "yes", &inbox["requests"][0]["decision"].to_string()])
        .ok();
    waiting.await.unwrap().unwrap();
    for log in std::fs::read_dir(fleet.mesh.deployment.path("logs")).unwrap() {
        let text = std::fs::read_to_string(log.unwrap().path()).unwrap();
        assert!(!text.contains("connections were still open"), "a drain ran out of time:\n{text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_go_on_and_count_once_while_any_one_replica_is_dead_or_frozen() {
    let mut fleet = Fleet::start().await;
    let mut load = Load::start(&fleet.mesh, &fleet.gateways, Duration::from_secs(60)).await;
    for service in replicated() {
        fleet.signal((service, 0), SIGSTOP);
        load.goes_on((service, SIGSTOP)).await;
        fleet.signal((service, 0), SIGCONT);
        fleet.signal((service, 1), SIGKILL);
        load.goes_on((service, SIGKILL)).await;
        if service != Service::Gateway {
            fleet.start_again((service, 1)).await;
        }
    }
    load.finish().await;
    fleet.mesh.cli(&fleet.mesh.admin, &["audit"]).ok();
}
