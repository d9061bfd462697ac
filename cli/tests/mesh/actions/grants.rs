//! Nothing acts twice, and a grant dies with what it rested on.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use serde_json::json;
use trustmesh_api::admission::{
    Asking, DecideActionsRequest, GuardTerms, gate_service_client::GateServiceClient,
};
use trustmesh_protocol::{Key, Reason};
use trustmesh_runtime::Service;
use trustmesh_sdk::{Client, Options};

use super::bank::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn one_grant_acts_once_through_two_replicas() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 1).await;
    let (_admission, url) = replica(&mesh, Service::Admission, |_| {}).await;
    let (_gateway, url) =
        replica(&mesh, Service::Gateway, |config| drop(config.peers.insert(Service::Admission, url))).await;
    // A burst may be shed while the pools open their connections, so these wait as long as it takes.
    let options = Options { patience: Duration::from_secs(120), ..mesh.deployment.client_options().unwrap() };
    let gateways = [options.clone(), Options { url, ..options }];
    let gateways = try_join_all(gateways.map(|it| Client::connect(it, Key::generate()))).await.unwrap();
    gateways[0].observe(mesh.admin.log_size());
    let [agents, resources] = [&bank.tellers[0], &bank.world.client]
        .map(|client| gateways.iter().map(|gateway| moved(client, gateway)).collect::<Vec<_>>());

    let grant = Grant::ask(&agents[0], "contested", "read", &json!({})).await.unwrap();
    let attempt = async |nth: usize| {
        let mut grant = grant.clone();
        grant.0.idempotency_key = nth.to_string();
        grant.redeem(&resources[nth % 2]).await.map(|it| it.first).map_err(|refusal| refusal.reason)
    };
    let results = join_all((0..100).map(&attempt)).await;
    let count = |wanted| results.iter().filter(|result| **result == wanted).count();
    assert_eq!((count(Ok(true)), count(Err(Reason::GrantRedeemed))), (1, 99), "{results:?}");
    assert_eq!(attempt(results.iter().position(Result::is_ok).unwrap()).await, Ok(false));
    assert_eq!(
        reason(agents[1].act_as("contested", "bank", "read", &json!({})).await),
        Reason::GrantRedeemed
    );

    let params = amount(7);
    let act = async |nth: usize| {
        let acted = agents[nth % 2].act_as("retried", "bank", "read", &params).await.unwrap();
        (acted.decision.index, acted.result)
    };
    let results = join_all((0..20).map(&act)).await;
    assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    assert_eq!(results[0].1["count"], 1);
    agents[0].act("bank", "read", &params).await.unwrap();
    assert_eq!(act(1).await, results[0]);

    // As if the world's reply had been lost on its way to the gateway, and not on the way to the agent.
    let forget = sqlx::query("UPDATE admission.grants SET outcome = 0, result = ''");
    assert_eq!(conduct(&mesh, &agents[0]).await, [0.95, 0.95]);
    forget.execute(&mut mesh.sql().await).await.unwrap();
    assert_eq!(act(0).await, results[0]);
    assert_eq!(agents[0].state("bank").await.unwrap()["count"], 2);
    assert_eq!(conduct(&mesh, &agents[0]).await, [0.95, 0.95]);
}

#[tokio::test(flavor = "multi_thread")]
async fn saved_grants_die_with_a_violation_the_seat_or_the_authority() {
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 4).await;
    let [steady, violator, leaver, demoted] = &bank.tellers[..] else { unreachable!() };
    let mut saved = Vec::new();
    for teller in &bank.tellers {
        bank.vouch(teller, 1.0).await;
        saved.push(Grant::ask(teller, "saved", "send", &amount(5)).await.unwrap());
    }
    let done = violator.act_as("done", "bank", "send", &amount(5)).await.unwrap();

    assert_eq!(reason(violator.act("bank", "send", &amount(500)).await), Reason::ParameterOverLimit);
    leaver.leave("bank").await.unwrap();
    leaver.join("bank").await.unwrap();
    bank.amend(&mesh, &demoted.did().to_string(), &mesh.stranger().did().to_string()).await;

    for (teller, grant) in bank.tellers.iter().zip(&saved).skip(1) {
        assert_eq!(reason(grant.redeem(&bank.world.client).await), Reason::GrantExpired);
        assert_eq!(reason(teller.act_as("saved", "bank", "send", &amount(5)).await), Reason::GrantExpired);
    }
    steady.act_as("saved", "bank", "send", &amount(5)).await.unwrap();
    assert_eq!(violator.act_as("done", "bank", "send", &amount(5)).await.unwrap().result, done.result);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_a_guards_attempts_in_one_batch_only_one_goes_ahead() {
    const REQUESTS: usize = 50;
    let mesh = Mesh::start().await;
    let bank = Bank::open(&mesh, 1).await;
    let raw = |client: &Client| client.did().as_bytes().to_vec().into();
    let attempt = |nth: usize| Asking {
        agent: raw(&bank.tellers[0]),
        world: "bank".to_owned(),
        action: "read".to_owned(),
        params: "{}".into(),
        request_id: (nth % REQUESTS).to_string(),
        carry: true,
        min_log_size: mesh.admin.log_size(),
        guard: Some(GuardTerms { key: raw(&bank.world.client), attempt: nth.to_string(), policy: None }),
        ..Asking::default()
    };
    let link = mesh.deployment.config(Service::Gateway).unwrap().link(Service::Admission).unwrap();
    let request = DecideActionsRequest { askings: (0..4 * REQUESTS).map(attempt).collect() };
    let results = GateServiceClient::new(link).decide_actions(request).await.unwrap().into_inner().results;

    let mut going_ahead = [0; REQUESTS];
    for (nth, result) in results.iter().enumerate() {
        going_ahead[nth % REQUESTS] += usize::from(result.refusal.is_none());
    }
    assert_eq!(going_ahead, [1; REQUESTS]);
}
