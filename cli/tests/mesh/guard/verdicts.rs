//! What an agent is told, and what its calls cost or earn it.

use trustmesh_api::gateway::AdmitRequest;
use trustmesh_protocol::{Key, Reason, token};

use super::shop::*;
use crate::{actions::bank, harness::*};

#[tokio::test(flavor = "multi_thread")]
async fn a_call_is_joined_decided_carried_and_reported() {
    let (shop, guard) = Shop::guarded().await;
    let agent = shop.agent(guard.address).await;
    let read = agent.get("/invoices/7").await.ok();
    assert!(
        bank::cli(&shop.mesh, &shop.mesh.admin, "world seats shop")
            .ok()
            .contains(&agent.client.did().to_string())
    );
    assert_eq!(shop.upstream.last().headers()["x-trustmesh-decision"], read.headers["x-trustmesh-decision"]);
    assert_eq!(shop.conduct(&agent, 1).await, [0.95]);

    for (status, earned) in [("500", 1), ("401", 1), ("422", 2)] {
        assert_eq!(agent.pay(status, status).await.status.to_string(), status);
        assert_eq!(agent.pay(status, "").await.headers["x-trustmesh-replayed"], "true");
        assert_eq!(shop.conduct(&agent, earned).await, [0.95, 0.70][..earned]);
    }

    let (calls, log_size) = (shop.upstream.count(), bank::log_size(&shop.mesh).await);
    for line in ["GET /admin", "DELETE /invoices/7", "get /invoices/7", "GET /invoices/7/"] {
        assert!(agent.send(line, &[], "").await.refused(403, "ACTION_UNKNOWN")["decision"].is_null());
    }
    assert_eq!(bank::log_size(&shop.mesh).await, log_size);

    let denied = agent.send("POST /payments", &[JSON], r#"{"amount":101}"#).await;
    assert_eq!(denied.headers["content-type"], "application/problem+json");
    let problem = denied.refused(403, "PARAMETER_OVER_LIMIT");
    let explain =
        problem["next"].as_str().unwrap().split('`').nth(1).unwrap().strip_prefix("trustmesh ").unwrap();
    assert!(bank::cli(&shop.mesh, &agent.client, explain).ok().contains("amount"));
    bank::cli(&shop.mesh, &shop.mesh.admin, &format!("replay {}", problem["decision"].as_str().unwrap()))
        .ok();
    assert_eq!(shop.conduct(&agent, 3).await, [0.95, 0.70, 0.35]);

    let wire = async |headers| agent.send("POST /wires", headers, r#"{"amount":9}"#).await;
    let waiting = wire(&[JSON]).await.refused(409, "APPROVAL_PENDING");
    let again = [JSON, ("idempotency-key", waiting["requestId"].as_str().unwrap())];
    assert_eq!(wire(&again).await.refused(409, "APPROVAL_PENDING")["decision"], waiting["decision"]);
    assert_eq!(shop.upstream.count(), calls);
    shop.approve(&waiting);
    assert_eq!(wire(&again).await.ok().body, wire(&again).await.ok().body);
    assert_eq!(shop.upstream.count(), calls + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_agents_token_with_the_worlds_key_gets_a_decision() {
    let (shop, guard) = Shop::guarded().await;
    let agent = shop.agent(guard.address).await;
    let (client, mesh) = (&agent.client, agent.client.mesh());
    let elsewhere = token::world_audience(mesh, &"benchmark".parse().unwrap());
    let audience = token::world_audience(mesh, &"shop".parse().unwrap());
    let forged =
        token::Claims::new(mesh, client.did(), &audience, client.now()).sign(&Key::generate()).unwrap();
    let bad_tokens = [client.token(mesh).await.unwrap(), client.token(&elsewhere).await.unwrap(), forged];

    let (world_key, _) = trustmesh::deployment::load_world(&shop.folder).unwrap();
    let (world, log_size) = (client.with_key(world_key), bank::log_size(&shop.mesh).await);
    let admit = async |caller: &trustmesh_sdk::Client, token: &str| {
        let (world, action, token) = ("shop".to_owned(), "pay".to_owned(), token.to_owned());
        let (request_id, attempt) = ("1".to_owned(), "1".to_owned());
        let request = AdmitRequest { world, action, token, request_id, attempt, ..Default::default() };
        caller.rpc().admit(request).await.unwrap().decided.unwrap().refusal.unwrap().reason
    };
    for token in bad_tokens {
        assert_eq!(admit(&world, &token).await, "UNAUTHENTICATED");
        let answer = Agent { token, ..agent.clone() }.get("/invoices/7").await;
        answer.refused(401, "UNAUTHENTICATED");
        assert_eq!(answer.headers["www-authenticate"], "Bearer");
    }
    for caller in [client, &shop.mesh.admin] {
        assert_eq!(admit(caller, &agent.token).await, "PERMISSION_DENIED");
    }
    assert_eq!((bank::log_size(&shop.mesh).await, shop.upstream.count()), (log_size, 0));
    assert_eq!(admit(&world, &agent.token).await, "PARAMETER_OVER_LIMIT");

    bank::cli(&shop.mesh, &shop.mesh.admin, &format!("suspend {} --note test", client.did())).ok();
    agent.get("/invoices/7").await.refused(403, "SUSPENDED");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denied_join_costs_no_request_id_and_an_agent_may_join_and_leave_by_itself() {
    let shop = Shop::open().await;
    shop.apply(&format!("join.max_agents = 1\n{}", shop.full_policy())).await;
    shop.configure(&format!("upstream = 'http://{}'\n{ROUTES}", shop.upstream.address));
    let guard = shop.guard_at(shop.endpoint()).await;
    let (first, second) = (shop.agent(guard.address).await, shop.agent(guard.address).await);
    eventually("the guard has announced itself", async || first.client.join("shop").await.ok()).await;
    assert_eq!(reason(first.client.act("shop", "read", &serde_json::json!({})).await), Reason::RpcUnknown);

    assert!(second.pay("a", "").await.refused(403, "ADMISSION_DENIED")["decision"].is_string());
    first.client.leave("shop").await.unwrap();
    second.pay("a", "").await.ok();
    assert_eq!(shop.upstream.count(), 1);
    assert!(shop.conduct(&first, 0).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn with_the_mesh_down_nothing_passes() {
    let (mut shop, guard) = Shop::guarded().await;
    let agent = shop.agent(guard.address).await;
    agent.get("/invoices/7").await.ok();
    shop.conduct(&agent, 1).await;
    for service in [trustmesh_runtime::Service::Ledger, trustmesh_runtime::Service::Gateway] {
        shop.mesh.take(service).unwrap().kill();
        let answer = agent.pay("a", "").await;
        answer.refused(503, "UNAVAILABLE");
        assert!(answer.headers.contains_key("retry-after"));
    }
    assert_eq!(shop.upstream.count(), 1);

    shop.mesh.stop_services();
    shop.mesh.start_services(&trustmesh_runtime::Service::ALL).await.unwrap();
    eventually("calls pass again", async || (agent.pay("a", "").await.status == 200).then_some(())).await;
    assert_eq!(shop.upstream.count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_seat_that_only_shadow_mode_gave_ends_with_it_and_takes_nobodys_place() {
    let (shop, guard) = Shop::guarded().await;
    let mut agents = Vec::new();
    for _ in 0..3 {
        agents.push(shop.agent(guard.address).await);
    }
    let [outsider, early, late] = &agents[..] else { unreachable!() };
    let listed = format!("join.agents = ['{}', '{}']", early.client.did(), late.client.did());
    let policy = |more: &str| format!("{more}\n{listed}\n{}", shop.full_policy());
    let seats = || bank::cli(&shop.mesh, &shop.mesh.admin, "world seats shop").ok().lines().count();

    shop.apply(&policy("mode = 'shadow'\njoin.max_agents = 1")).await;
    for agent in agents.iter().chain(&agents) {
        agent.get("/invoices/7").await.ok();
    }
    let report = bank::cli(&shop.mesh, &shop.mesh.admin, "policy report shop --json").json();
    assert_eq!((&report["decisions"], &report["stopped"], seats()), (&9.into(), &2.into(), 3));

    shop.apply(&policy("join.max_agents = 1")).await;
    assert_eq!(seats(), 1);
    early.get("/invoices/7").await.ok();
    for agent in [outsider, late] {
        agent.get("/invoices/7").await.refused(403, "ADMISSION_DENIED");
        assert_eq!(
            reason(agent.client.grant("1", "shop", "read", &serde_json::json!({})).await),
            Reason::NotJoined
        );
    }
    shop.apply(&policy("join.max_agents = 2")).await;
    late.get("/invoices/7").await.ok();
    outsider.get("/invoices/7").await.refused(403, "ADMISSION_DENIED");
    assert_eq!(seats(), 2);
}
