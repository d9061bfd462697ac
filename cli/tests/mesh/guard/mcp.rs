//! The guard in front of an MCP server, message by message.

use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::shop::*;
use crate::actions::bank;

pub async fn guarded() -> (Shop, Guard, Agent) {
    let shop = Shop::open().await;
    shop.apply(&shop.full_policy()).await;
    let maps = "tools = { pay = 'pay', wire = 'wire' }\nmethods.'resources/read' = 'read'";
    shop.configure(&format!("front = 'mcp'\nupstream = 'http://{}/mcp'\n{maps}", shop.upstream.address));
    let guard = shop.guard().await;
    let agent = shop.agent(guard.address).await;
    (shop, guard, agent)
}

fn request(id: u32, method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string()
}

fn call(id: u32, tool: &str, arguments: Value) -> String {
    request(id, "tools/call", json!({ "name": tool, "arguments": arguments }))
}

fn listen(notifications: Value) -> String {
    request(1, "subscriptions/listen", json!({ "notifications": notifications }))
}

async fn post(agent: &Agent, message: &str) -> Value {
    agent.send("POST /mcp", &[JSON], message).await.json()
}

/// Why a message was refused, as a tool's result or as an error.
fn refusal(answer: &Value) -> &Value {
    answer.pointer("/error/data").unwrap_or(&answer["result"]["_meta"]["trustmesh/refusal"])
}

#[tokio::test(flavor = "multi_thread")]
async fn the_handshake_passes_and_nothing_unmapped_or_ambiguous_does() {
    let (shop, _guard, agent) = guarded().await;
    let log_size = bank::log_size(&shop.mesh).await;
    let passing = [
        &request(1, "initialize", json!({})),
        &request(2, "tools/list", Value::Null),
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{}}"#,
        &listen(json!({ "toolsListChanged": true, "resourceSubscriptions": [] })),
    ];
    for message in passing {
        agent.send("POST /mcp", &[JSON], message).await.ok();
        let got = shop.upstream.last();
        assert_eq!(got.body(), message);
        assert!(!got.headers().contains_key("authorization"));
    }
    agent.get("/mcp").await.ok();
    agent.send("DELETE /mcp", &[], "").await.ok();

    let (pay, invalid, unknown) =
        (call(1, "pay", json!({ "amount": 1 })), "ARGUMENT_INVALID", "ACTION_UNKNOWN");
    for (message, reason) in [
        (format!("[{pay}]"), invalid),
        (format!("[{},{pay}]", passing[1]), invalid),
        (format!("{}{pay}", passing[1]), "JSON_INVALID"),
        (pay.replace("\"method\"", "\"Method\""), invalid),
        (pay.replace("\"id\":1", "\"id\":1,\"method\":\"ping\""), invalid),
        (pay.replace("\"arguments\"", "\"Arguments\""), invalid),
        (pay.replace("\"name\"", "\"name\":\"wire\",\"name\""), invalid),
        (pay.replace("\"amount\"", "\"AMOUNT\":999,\"amount\""), invalid),
        (pay.replace("\"id\":1,", ""), invalid),
        (pay.replace("tools/call", "Tools/Call"), unknown),
        (call(1, "Pay", json!({})), unknown),
        (listen(json!({ "resourceSubscriptions": ["file:///payroll"] })), unknown),
        (listen(json!({ "taskIds": ["1"] })), unknown),
        (request(1, "prompts/get", json!({ "name": "x" })), unknown),
    ] {
        assert_eq!(refusal(&post(&agent, &message).await)["reason"], reason, "{message}");
    }
    for header in [("mcp-name", "wire"), ("mcp-method", "ping"), ("content-encoding", "gzip")] {
        assert_eq!(refusal(&agent.send("POST /mcp", &[JSON, header], &pay).await.json())["reason"], invalid);
    }
    for line in ["GET /mcp", "PUT /mcp", "POST /mcp?x=1", "POST /mcp/../admin", "POST /messages"] {
        agent.send(line, &[JSON], &pay).await.refused(403, unknown);
    }
    let stranger = Agent { token: "none".to_owned(), ..agent.clone() };
    stranger.send("POST /mcp", &[JSON], passing[0]).await.refused(401, "UNAUTHENTICATED");
    assert_eq!((shop.upstream.count(), bank::log_size(&shop.mesh).await), (7, log_size));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_serves_only_the_agent_that_opened_it_through_any_replica() {
    let (shop, guard, agent) = guarded().await;
    let initialize = request(1, "initialize", json!({}));
    let opened = agent.send("POST /mcp", &[JSON, ("x-test", "session")], &initialize).await.ok();
    let (session, pay) =
        (opened.headers["mcp-session-id"].to_str().unwrap(), call(2, "pay", json!({ "amount": 1 })));
    let (replica, other) = (shop.guard().await, shop.agent(guard.address).await);
    let agent = Agent { at: replica.address, ..agent };
    let next = session.replace("s.1.", "s.2.");

    let answer = r#"{"jsonrpc":"2.0","id":1,"result":{"action":"accept"}}"#;
    for (line, body) in [("GET /mcp", ""), ("POST /mcp", &pay), ("POST /mcp", answer), ("DELETE /mcp", "")] {
        let calls = shop.upstream.count();
        for (who, id) in [(&other, session), (&other, "s.1"), (&agent, &next)] {
            who.send(line, &[JSON, ("mcp-session-id", id)], body).await.refused(404, "NOT_FOUND");
        }
        other.send(line, &[JSON, ("mcp_session_id", "s.1")], body).await.refused(400, "ARGUMENT_INVALID");
        agent.send(line, &[JSON, ("mcp-session-id", session)], body).await.ok();
        assert_eq!(shop.upstream.last().headers()["mcp-session-id"], "s.1");
        assert_eq!(shop.upstream.count(), calls + 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_call_is_an_action_whether_its_answer_is_json_or_a_stream() {
    let (shop, _guard, agent) = guarded().await;
    let failing = [JSON, ("x-test", "tool-error")];
    agent.send("POST /mcp", &failing, &call(1, "pay", json!({ "amount": 1 }))).await.ok();
    assert_eq!(post(&agent, &request(2, "resources/read", json!({ "uri": "a" }))).await["result"]["nth"], 2);

    let named =
        json!({ "name": "pay", "arguments": { "amount": 1 }, "_meta": { "trustmesh/request-id": "a" } });
    let streamed = [JSON, ("x-test", "stream")];
    let mut events =
        agent.open("POST /mcp", &streamed, &request(3, "tools/call", named.clone())).await.into_body();
    let first = events.frame().await.unwrap().unwrap().into_data().unwrap();
    assert!(str::from_utf8(&first).unwrap().contains("notifications/progress"));
    drop(events);
    shop.upstream.release.add_permits(1);
    assert_eq!(shop.conduct(&agent, 2).await, [0.95; 2]);
    let again = post(&agent, &request(4, "tools/call", named)).await;
    assert_eq!((&again["id"], &again["result"]["nth"]), (&json!(4), &json!(3)));

    let denied = post(&agent, &call(5, "pay", json!({ "amount": 101 }))).await;
    assert_eq!((&denied["id"], &denied["result"]["isError"]), (&json!(5), &json!(true)));
    assert!(denied["result"]["content"][0]["text"].as_str().unwrap().starts_with("PARAMETER_OVER_LIMIT"));
    assert!(refusal(&denied)["decision"].is_string());

    let waiting = post(&agent, &call(6, "wire", json!({ "to": "acme" }))).await;
    let (text, waiting) = (waiting["result"]["content"][0]["text"].as_str().unwrap(), refusal(&waiting));
    assert!(
        text.contains(&format!("trustmesh_request_id set to {}", waiting["requestId"].as_str().unwrap()))
    );
    shop.approve(waiting);
    let approved = call(7, "wire", json!({ "to": "acme", "trustmesh_request_id": waiting["requestId"] }));
    assert_eq!(post(&agent, &approved).await["result"]["nth"], 4);
    assert_eq!(shop.upstream.last().body(), &call(7, "wire", json!({ "to": "acme" })));
    assert_eq!(shop.conduct(&agent, 5).await, [0.95, 0.95, 0.35, 0.75, 0.95]);
}
