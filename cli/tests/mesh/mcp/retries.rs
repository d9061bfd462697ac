//! An assistant that makes a call again, having heard no end of it, acts once.

use serde_json::{Value, json};
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use super::assistant::Assistant;
use crate::harness::*;

fn waiting(mesh: &Mesh, approver: &Client) -> Vec<Value> {
    mesh.cli(approver, &["approve", "list", "--json"]).json()["requests"].as_array().unwrap().clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_same_call_is_one_request_until_it_has_had_a_final_answer() {
    let mut mesh = Mesh::start().await;
    let (agent, approver) = (mesh.stranger(), mesh.stranger());
    let wire = format!("actions.wire = {{ severity = 'low', approvers = ['{}'] }}", approver.did());
    let _bank = mesh.world(&format!("world = 'bank'\nactions.pay.severity = 'low'\n{wire}")).await;
    let mut assistant = Assistant::start(&mesh, &agent).await;
    assistant.ok("join", json!({ "world": "bank" })).await;

    let pay = json!({ "world": "bank", "action": "pay" });
    let first = assistant.ok("act", pay.clone()).await;
    assert_eq!(assistant.ok("act", pay.clone()).await["result"]["count"], 2);
    let named = json!({ "world": "bank", "action": "pay", "requestId": first["requestId"] });
    assert_eq!(assistant.ok("act", named).await, first);

    // The host gives up while an approver is awaited, so the model never learns the request's id.
    let wire = |params: Value, wait: u8| json!({ "world": "bank", "action": "wire", "params": params, "waitSeconds": wait });
    let patient = wire(json!({ "to": "acme", "amount": 5 }), 45);
    let id = assistant.send("tools/call", json!({ "name": "act", "arguments": patient })).await;
    let asked = eventually("the wire waits", async || waiting(&mesh, &approver).pop()).await;
    assistant.write(json!({ "method": "notifications/cancelled", "params": { "requestId": id } })).await;

    let respelt = wire(json!({ "amount": 5.0, "to": "acme" }), 0);
    let pending = assistant.refused("act", respelt, "APPROVAL_PENDING").await;
    assert!(pending["decision"] == asked["decision"] && pending["retry"].is_string(), "{pending}");
    assert_eq!(waiting(&mesh, &approver).len(), 1);
    mesh.cli(&approver, &["approve", "yes", &asked["decision"].to_string()]).ok();
    assert_eq!(agent.state("bank").await.unwrap()["count"], 2);
    let wired = assistant.ok("act", patient).await;
    assert_eq!((&wired["requestId"], &wired["result"]["count"]), (&pending["requestId"], &json!(3)));

    mesh.take(Service::Admission).unwrap().kill();
    let unknown = assistant.refused("act", pay.clone(), "UNAVAILABLE").await;
    mesh.start_services(&[Service::Admission]).await.unwrap();
    let paid = eventually("admission is back", async || {
        let result = assistant.call("act", pay.clone()).await;
        (result["isError"] == false).then(|| result["structuredContent"].clone())
    })
    .await;
    assert_eq!((&paid["requestId"], &paid["result"]["count"]), (&unknown["requestId"], &json!(4)));
}
