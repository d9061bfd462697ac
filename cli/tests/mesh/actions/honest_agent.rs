//! The defaults leave room for an honest agent, and for people who take their time.

use serde_json::json;
use trustmesh_api::admission::Outcome;
use trustmesh_challenges::{Challenge, Language, solve};
use trustmesh_protocol::{Duration, Reason, documents::Policy};
use trustmesh_sdk::Client;

use super::bank::*;
use crate::harness::*;

async fn pass_benchmark(agent: &Client) {
    for drawn in agent.join("benchmark").await.unwrap().state["challenges"].as_array().unwrap() {
        let challenge: Challenge = drawn["id"].as_str().unwrap().parse().unwrap();
        let solution = solve(challenge, &drawn["rules"], Language::Python);
        let params = json!({ "challengeId": drawn["id"], "language": "python", "solution": solution });
        agent.act("benchmark", "submit-solution", &params).await.unwrap();
    }
    agent.leave("benchmark").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_honest_agent_is_usable_on_the_defaults() {
    let mut mesh = Mesh::start().await;
    let (agent, approver, helper) = (mesh.stranger(), mesh.stranger(), mesh.stranger());
    let open = policy(std::slice::from_ref(&agent), &approver);
    let world = mesh.world(&open).await;
    helper.join("bank").await.unwrap();
    let gated = open + "[join]\nmin_reputation.benchmark = 0.7";
    mesh.admin.submit(Policy::from_toml(gated.as_bytes()).unwrap()).await.unwrap();
    pass_benchmark(&agent).await;
    agent.join("bank").await.unwrap();
    agent.act("bank", "plan", &json!({})).await.unwrap();
    assert_eq!(conduct(&mesh, &agent).await, [0.95]);

    assert_eq!(reason(agent.act("bank", "send", &amount(5)).await), Reason::TrustUnproven);
    let attestor = mesh.issuer("monitoring").await;
    for _ in 0..2 {
        attestor.issue(attestation(agent.did(), "monitoring", 0.95)).await.unwrap();
    }
    let job = Grant::ask(&agent, "job", "send", &amount(5)).await.unwrap();
    job.redeem(&world.client).await.unwrap();
    let unused = Grant::ask(&agent, "unused", "send", &amount(5)).await.unwrap();
    for id in ["slow", "forgotten"] {
        assert_eq!(reason(Grant::ask(&agent, id, "wire", &amount(5)).await), Reason::ApprovalPending);
    }
    let until = agent.now() + Duration::hours(1);
    assert!(agent.delegate("bank", &["send"], helper.did(), until).await.unwrap()[0].1.delegates());

    mesh.travel(Duration::minutes(20)).await;
    let [agent, resource] = [&agent, &world.client].map(|client| moved(client, &mesh.admin));
    let slow = cli(&mesh, &approver, "approve list --json").json()["requests"][0]["decision"].clone();
    cli(&mesh, &approver, &format!("approve yes {slow}")).ok();
    let wire = Grant::ask(&agent, "slow", "wire", &amount(5)).await.unwrap();
    assert!(wire.redeem(&resource).await.unwrap().first);
    assert_eq!(reason(unused.redeem(&resource).await), Reason::GrantExpired);
    assert_eq!(cli(&mesh, &helper, "check bank send amount:=5 --json").json()["reason"], "TRUST_UNPROVEN");

    mesh.travel(Duration::minutes(61)).await;
    let [agent, resource] = [&agent, &resource].map(|client| moved(client, &mesh.admin));
    assert_eq!(job.report(&resource, Outcome::Done).await, Ok(Outcome::Done));
    assert_eq!(conduct(&mesh, &agent).await, [0.95, 0.75, 0.75, 0.95]);
    assert_eq!(reason(Grant::ask(&agent, "forgotten", "wire", &amount(5)).await), Reason::ApprovalRefused);
    assert_eq!(cli(&mesh, &helper, "check bank send amount:=5 --json").json()["reason"], "ROUTE_CLOSED");

    mesh.travel(Duration::hours(18)).await;
    let agent = moved(&agent, &mesh.admin);
    Grant::ask(&agent, "next morning", "plan", &json!({})).await.unwrap();
    assert_eq!(reason(Grant::ask(&agent, "too much", "send", &amount(5)).await), Reason::TrustUnproven);
}
