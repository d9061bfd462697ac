//! What an operator's collector receives, and what names a trace when there is no collector.

use std::{process::Command, time::Duration};

use futures::future::join_all;
use http::HeaderMap;
use serde_json::json;
use trustmesh_api::ledger::{GetEntryRequest, ListReceiptsRequest};
use trustmesh_protocol::{Key, Reason, Signed, documents::Decision};
use trustmesh_runtime::Service;
use trustmesh_sdk::{Client, Options};

use super::{
    collector::{Collector, Spans},
    *,
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";
const SHOP: &str = "world = 'shop'\nmode = 'enforce'\n[actions]\nread.severity = 'low'\n";

/// A mesh that logs little, and whose spans leave only when it stops.
async fn traced() -> (Mesh, Collector) {
    let collector = Collector::start(None);
    let environment = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url),
        ("OTEL_BSP_SCHEDULE_DELAY", "3600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "100000"),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "100000"),
        ("RUST_LOG", "warn"),
    ];
    (monitored(&environment).await, collector)
}

fn flushed_by_sigterm(mesh: &mut Mesh, collector: &Collector) -> Spans {
    for (service, process) in mesh.service_ids().into_iter().rev() {
        let mut child = mesh.take(service).unwrap();
        terminate(process);
        tokio::task::block_in_place(|| {
            while child.check().is_ok() {
                std::thread::sleep(Duration::from_millis(10));
            }
        });
    }
    collector.drain()
}

/// The same key, from a program whose every call is on [`TRACE`].
async fn on_trace(mesh: &Mesh, key: &Key) -> Client {
    let add_headers = |headers: &mut HeaderMap| {
        headers.insert("traceparent", format!("00-{TRACE}-{PARENT}-01").parse().unwrap());
    };
    let options =
        Options { add_headers, patience: Duration::ZERO, ..mesh.deployment.client_options().unwrap() };
    Client::connect(options, key.clone()).await.unwrap()
}

fn trace_of(decision: &[u8]) -> String {
    Signed::<Decision>::parse(decision).unwrap().trace_id.clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_and_an_action_are_each_one_trace_that_holds_no_secret() {
    let (mut mesh, collector) = traced().await;
    let (agent, key_file) = (mesh.stranger(), mesh.deployment.path("agent.pem"));
    fs::write(&key_file, agent.key().to_pem()).unwrap();
    let mut join = Command::new(PROGRAM);
    join.args(["join", "benchmark", "--json", "--key"])
        .arg(key_file)
        .arg("--data")
        .arg(mesh.deployment.path(""));
    let joined =
        tokio::task::block_in_place(|| run(join.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url))).json();
    let request = GetEntryRequest { index: joined["decision"].as_u64(), ..Default::default() };
    let logged = agent.rpc().get_entry(request).await.unwrap().entry.unwrap();
    let params = json!({ "challengeId": "fizzbuzz", "language": "python", "solution": "secret = 1" });
    let acted = agent.act("benchmark", "submit-solution", &params).await.unwrap();
    on_trace(&mesh, agent.key()).await.state("benchmark").await.unwrap();

    let early = collector.drain();
    assert_eq!(early.services(), ["trustmesh-cli".to_owned()].into());
    let mut spans = flushed_by_sigterm(&mut mesh, &collector);
    spans.0.extend(early.0);

    let (join, action) =
        (spans.of_trace(&trace_of(&logged.document)), spans.of_trace(&trace_of(&acted.decision.document)));
    let hops =
        ["admission", "benchmark-world", "gateway", "ledger", "reputation-scoring"].map(str::to_owned).into();
    assert!(join.services().is_superset(&hops), "{:?}", join.services());
    assert!(action.services().is_superset(&hops), "{:?}", action.services());
    assert_eq!(join.root().span.name, "trustmesh join");
    let did = agent.did().to_string();
    let allowed =
        [("trustmesh.agent", &*did), ("trustmesh.world", "benchmark"), ("trustmesh.verdict", "allow")];
    join.find("/TakeSeat", &allowed);
    action.root().assert_has(&allowed);
    action.root().assert_has(&[
        ("trustmesh.action", "submit-solution"),
        ("trustmesh.decision", &acted.decision.index.to_string()),
        ("rpc.system.name", "grpc"),
        ("rpc.method", "trustmesh.gateway.v1.GatewayService/Act"),
        ("rpc.status_code", "OK"),
    ]);
    assert_eq!(
        hex::encode(&spans.of_trace(TRACE).find("GatewayService/State", &[]).span.parent_span_id),
        PARENT
    );

    let everything = format!("{spans:?}");
    assert_holds_no_secret(&mesh, &everything);
    assert!(!everything.contains("secret = 1"));
}

#[tokio::test(flavor = "multi_thread")]
async fn spans_give_the_logged_verdict_and_are_linked_across_batches_and_the_outbox() {
    let (mut mesh, collector) = traced().await;
    let pay = format!("pay = {{ severity = 'low', approvers = ['{}'] }}", mesh.admin.did());
    let _shop = mesh.world(&format!("{SHOP}{pay}")).await;
    let _trial = mesh.world(&SHOP.replace("shop", "trial").replace("enforce", "shadow")).await;
    let (agent, none) = (mesh.stranger(), json!({}));
    agent.join("shop").await.unwrap();
    agent.join("trial").await.unwrap();

    let read = agent.act("shop", "read", &none).await.unwrap();
    let receipts = ListReceiptsRequest { subject: agent.did().to_string(), ..Default::default() };
    eventually("the outbox delivers its receipt", async || {
        agent.rpc().list_receipts(receipts.clone()).await.unwrap().receipts.pop()
    })
    .await;
    assert_eq!(reason(agent.act("shop", "cheat", &none).await), Reason::ActionUnknown);
    assert_eq!(reason(agent.act("shop", "pay", &none).await), Reason::ApprovalPending);
    agent.act("trial", "cheat", &none).await.unwrap();
    let ids: Vec<_> = (0..64).map(|id| id.to_string()).collect();
    let granted = join_all(ids.iter().map(|id| agent.grant(id, "shop", "read", &none))).await;
    assert!(granted.iter().all(Result::is_ok));
    let spans = flushed_by_sigterm(&mut mesh, &collector);

    let act = |world, action| {
        spans.find("GatewayService/Act", &[("trustmesh.world", world), ("trustmesh.action", action)])
    };
    act("shop", "pay")
        .assert_has(&[("trustmesh.verdict", "pending"), ("trustmesh.reason", "APPROVAL_PENDING")]);
    act("shop", "cheat").assert_has(&[
        ("trustmesh.verdict", "deny"),
        ("trustmesh.reason", "ACTION_UNKNOWN"),
        ("trustmesh.caller", &agent.did().to_string()),
        ("rpc.status_code", "PERMISSION_DENIED"),
    ]);
    assert_eq!(act("shop", "cheat").attribute("error.type"), None, "a denial is no fault of the server's");
    act("trial", "cheat").assert_has(&[
        ("trustmesh.verdict", "deny"),
        ("trustmesh.verdict_reason", "ACTION_UNKNOWN"),
        ("trustmesh.mode", "shadow"),
        ("rpc.status_code", "OK"),
    ]);

    let story = spans.of_trace(&trace_of(&read.decision.document));
    assert_eq!(story.root().service(), "gateway");
    let outbox = &story.find("outbox", &[]).span;
    assert!(story.0.iter().any(|it| it.span.parent_span_id == outbox.span_id && it.service() == "ledger"));

    let named = |name: &str| spans.0.iter().filter(|it| it.span.name.ends_with(name)).collect::<Vec<_>>();
    let (calls, batches) = (named("GatewayService/Decide"), named("decide"));
    assert!(calls.len() == ids.len() && batches.len() < calls.len());
    for call in calls {
        call.assert_has(&[("trustmesh.world", "shop")]);
        assert!(batches.iter().any(|batch| {
            batch.span.parent_span_id == call.span.span_id || (batch.links_to(call) && call.links_to(batch))
        }));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_collector_decisions_and_logs_name_the_callers_trace_and_no_secret() {
    let mut mesh = monitored(&[("RUST_LOG", "debug")]).await;
    let (_shop, agent) = (mesh.world(SHOP).await, on_trace(&mesh, &Key::generate()).await);
    assert_eq!(trace_of(&agent.join("shop").await.unwrap().decision.document), TRACE);
    assert_eq!(trace_of(&agent.act("shop", "read", &json!({})).await.unwrap().decision.document), TRACE);
    assert_eq!(trace_of(&mesh.stranger().join("shop").await.unwrap().decision.document), "");

    tokio::task::block_in_place(|| drop(mesh.take_postgres()));
    assert_eq!(reason(agent.token(agent.mesh()).await), Reason::Unavailable);
    let lines = log_lines(&mesh, Service::Gateway);
    assert!(lines.iter().any(|line| line["trace_id"] == TRACE && line["level"] == "WARN"));
    assert_holds_no_secret(&mesh, &Service::ALL.map(|service| log(&mesh, service)).concat());
}
