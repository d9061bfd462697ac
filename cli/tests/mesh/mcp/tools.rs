//! An assistant earns its way into a world with the tools alone.

use serde_json::json;
use trustmesh_challenges::{Language, solve};

use super::assistant::Assistant;
use crate::harness::*;

const MARKET: &str = "world = 'market'\njoin.min_reputation.benchmark = 0.7\n\
    actions.bid = { severity = 'medium', limits.amount.max = 100 }";

#[tokio::test(flavor = "multi_thread")]
async fn an_assistant_is_denied_learns_why_takes_the_benchmark_and_gets_in() {
    let mesh = Mesh::start().await;
    let _market = mesh.world(MARKET).await;
    let mut assistant = Assistant::start(&mesh, &mesh.stranger()).await;
    let [market, benchmark] = ["market", "benchmark"].map(|world| json!({ "world": world }));

    let listed = assistant.ask("tools/list", json!({})).await;
    let (page, tools) = (include_str!("../../../../docs/mcp.md"), listed["tools"].as_array().unwrap());
    for tool in tools {
        let name = tool["name"].as_str().unwrap();
        let row = page.lines().find(|line| line.starts_with(&format!("| `{name}` |"))).expect(name);
        for argument in tool["inputSchema"]["properties"].as_object().unwrap().keys() {
            assert!(row.contains(&format!("`{argument}`")), "docs/mcp.md lacks {argument} of {name}");
        }
        let changes = ["join", "act", "leave"].contains(&name);
        assert_eq!(tool["annotations"]["readOnlyHint"] == true, !changes, "{tool}");
    }

    let worlds = assistant.ok("worlds", json!({ "category": "trade" })).await;
    assert_eq!(worlds["worlds"][0]["record"]["slug"], "market");
    assert_eq!(assistant.ok("policy", market.clone()).await["join"]["min_reputation"]["benchmark"], 0.7);
    let denial = assistant.refused("join", market.clone(), "UNPROVEN").await;
    assert!(denial["message"].as_str().unwrap().contains("benchmark"), "{denial}");
    let why = assistant.call("explain", json!({ "decision": denial["decision"] })).await;
    assert!(why["content"][0]["text"].as_str().unwrap().contains("What would change the answer"), "{why}");
    assert_eq!(why["structuredContent"]["why"]["reason"], "UNPROVEN");

    let joined = assistant.ok("join", benchmark.clone()).await;
    let none_yet = assistant.ok("events", json!({ "world": "benchmark", "waitSeconds": 1 })).await;
    assert_eq!(none_yet, json!({ "events": [], "after": 0 }));
    let first = assistant.ok("state", json!({ "world": "benchmark", "pointer": "/challenges/0/id" })).await;
    assert_eq!(first["state"], "fizzbuzz");
    for challenge in joined["state"]["challenges"].as_array().unwrap() {
        let id = challenge["id"].as_str().unwrap();
        let solution = solve(id.parse().unwrap(), &challenge["rules"], Language::Python);
        let params = json!({ "challengeId": id, "language": "python", "solution": solution });
        let submit = json!({ "world": "benchmark", "action": "submit-solution", "params": params });
        assert_eq!(assistant.ok("act", submit).await["result"]["passed"], true);
    }
    let (mut events, mut after) = (Vec::new(), json!(0));
    while events.len() < 5 {
        let page =
            assistant.ok("events", json!({ "world": "benchmark", "after": after, "waitSeconds": 45 })).await;
        assert_ne!(page["after"], after);
        events.extend(page["events"].as_array().unwrap().iter().map(|event| event["type"].clone()));
        after = page["after"].clone();
    }
    assert_eq!(events, ["benchmark.scored"; 5]);
    assert_eq!(assistant.ok("leave", benchmark).await["receipts"][0]["score"], 1.0);
    let reputation = assistant.ok("reputation", json!({ "category": "benchmark" })).await;
    assert_eq!(reputation["reputations"][0]["score"], 0.7778);

    assistant.ok("join", market).await;
    let bid = |amount: u64| json!({ "world": "market", "action": "bid", "params": { "amount": amount } });
    assert_eq!(assistant.ok("check", bid(101)).await["reason"], "PARAMETER_OVER_LIMIT");
    assert_eq!(assistant.ok("trust", json!({})).await["label"], "INSUFFICIENT_TRUST_DATA");
    assert_eq!(assistant.ok("act", bid(100)).await["result"]["count"], 1);

    assistant.refused("act", bid(9_007_199_254_740_993), "JSON_INVALID").await;
    assistant.refused("join", json!({ "world": "nowhere" }), "WORLD_UNKNOWN").await;
    assistant.refused("state", json!({ "world": "market", "pointer": "/none" }), "ARGUMENT_INVALID").await;
    assistant.refused("events", json!({ "world": "market", "waitSeconds": 46 }), "LIMIT_EXCEEDED").await;
    let misspelt = assistant.call("act", json!({ "world": "market", "action": "bid", "parms": {} })).await;
    assert!(misspelt["isError"] == true && misspelt.to_string().contains("parms"), "{misspelt}");
    assistant.hang_up().await;
}
