//! `/ready` and `/metrics`.

use std::process::Command;

use serde_json::json;
use trustmesh::local::free_address;
use trustmesh_protocol::Reason;
use trustmesh_runtime::Service;

use super::*;

async fn until_it_is(monitor: &str, status: u16, word: &str) {
    let wanted = (status, format!("{word}\n"));
    eventually(word, async || get(monitor, "/ready").await.filter(|answer| *answer == wanted)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_is_ready_only_between_starting_and_draining() {
    let mut mesh = Mesh::start().await;
    tokio::task::block_in_place(|| drop((mesh.take(Service::Gateway), mesh.take_postgres())));
    let (config, monitor) = (mesh.deployment.config(Service::Gateway).unwrap(), free_address().to_string());
    let mut serve = Command::new(PROGRAM);
    serve.args(["serve", "gateway", "--stop-with-stdin", "--monitor", &monitor, "--dir"]).arg(&config.folder);
    let gateway =
        trustmesh::local::Child::spawn(&mut serve, &mesh.deployment.path("logs/gateway.log")).unwrap();
    until_it_is(&monitor, 503, "starting").await;
    mesh.start_postgres().await.unwrap();
    until_it_is(&monitor, 200, "ready").await;

    // The drain waits for a login that waits for this lock.
    let (mut holder, mut watcher, client) = (mesh.sql().await, mesh.sql().await, mesh.stranger());
    sqlx::raw_sql("BEGIN; LOCK gateway.challenges").execute(&mut holder).await.unwrap();
    tokio::spawn(async move { client.token(client.mesh()).await });
    let waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'INSERT%'";
    eventually("it waits", async || sqlx::query(waiting).fetch_optional(&mut watcher).await.unwrap()).await;
    terminate(gateway.id());
    until_it_is(&monitor, 503, "draining").await;
    gateway.kill();
}

#[test]
fn a_monitor_that_cannot_listen_stops_the_service_with_the_cause() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (address, cause) in [("9464", "such as 0.0.0.0:9464"), (&taken, "the monitor cannot listen")] {
        let ran = run(Command::new(PROGRAM).args(["serve", "ledger"]).env("TRUSTMESH_MONITOR", address));
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{ran:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_and_decisions_are_counted_under_labels_that_no_caller_chooses() {
    let mesh = monitored(&[]).await;
    let agent = mesh.stranger();
    agent.join("benchmark").await.unwrap();
    let authority =
        reqwest::Certificate::from_pem(&fs::read(mesh.deployment.path("ca.pem")).unwrap()).unwrap();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([authority]).build().unwrap();
    let gateway = mesh.deployment.client_options().unwrap().url;
    for number in 0..3 {
        let invented = format!("invented{number}");
        assert_eq!(reason(agent.act("benchmark", &invented, &json!({})).await), Reason::ActionUnknown);
        assert_eq!(reason(agent.join(&invented).await), Reason::WorldUnknown);
        let url = format!("{gateway}/trustmesh.ledger.v1.LedgerService/{invented}");
        http.post(&url).header("content-type", "application/grpc").send().await.unwrap();
        http.get(&url).send().await.unwrap();
    }

    let (gateway, admission) =
        (Scrape::of(&mesh, Service::Gateway).await, Scrape::of(&mesh, Service::Admission).await);
    let calls = |labels| gateway.sum("trustmesh_calls_total", labels);
    assert_eq!(calls(&["/Join\"", "code=\"OK\""]), 1.0);
    assert_eq!(calls(&["/Join\"", "code=\"NOT_FOUND\"", "reason=\"WORLD_UNKNOWN\""]), 3.0);
    assert_eq!([calls(&["rpc=\"_OTHER\""]), calls(&["rpc=\"HTTP\""])], [3.0, 3.0]);
    assert_eq!(gateway.sum("trustmesh_call_duration_seconds_count", &["/Act\""]), 3.0);
    let decisions = |labels| admission.sum("trustmesh_decisions_total", labels);
    assert_eq!(decisions(&["\"join\"", "\"allow\"", "\"enforce\""]), 1.0);
    assert_eq!(decisions(&["\"action\"", "\"deny\"", "\"ACTION_UNKNOWN\""]), 3.0);
    assert!(!format!("{gateway:?}{admission:?}").contains("invented"));

    let pem = fs::read(mesh.deployment.path("gateway/tls.pem")).unwrap();
    let (_, pem) = x509_parser::pem::parse_x509_pem(&pem).unwrap();
    assert_eq!(
        gateway.sum("trustmesh_certificate_expiry_timestamp_seconds", &["tls.pem"]),
        pem.parse_x509().unwrap().validity().not_after.timestamp() as f64
    );
    for service in [Service::Ledger, Service::Registry, Service::ReputationScoring, Service::Admission] {
        let size = async || Scrape::of(&mesh, service).await.sum("trustmesh_log_size", &[]);
        eventually("it has the decisions", async || {
            (size().await == (agent.log_size() + 3) as f64).then_some(())
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn lag_and_the_outbox_grow_while_the_ledger_is_away_and_fall_when_it_is_back() {
    let mut mesh = monitored(&[]).await;
    mesh.take(Service::Ledger).unwrap().kill();
    let write = "INSERT INTO admission.outbox (message, trace, attempts, due) VALUES ('', '', 10, now())";
    sqlx::query(write).execute(&mut mesh.sql().await).await.unwrap();
    let state = async |mesh: &Mesh| {
        let scrape = Scrape::of(mesh, Service::Admission).await;
        ["trustmesh_feed_lag_seconds", "trustmesh_outbox_messages", "trustmesh_outbox_age_seconds"]
            .map(|metric| scrape.sum(metric, &[]))
    };
    // Ten refusals put a message off by 1 + 2 + … + 512 seconds.
    let behind =
        |[lag, messages, age]: &[f64; 3]| *lag > 5.0 && *messages == 1.0 && (1023.0..1200.0).contains(age);
    eventually("it is behind", async || Some(state(&mesh).await).filter(behind)).await;

    sqlx::query("DELETE FROM admission.outbox").execute(&mut mesh.sql().await).await.unwrap();
    mesh.start_services(&[Service::Ledger]).await.unwrap();
    let current = |[lag, messages, age]: &[f64; 3]| *lag < 5.0 && [*messages, *age] == [0.0; 2];
    eventually("it is current", async || Some(state(&mesh).await).filter(current)).await;
}
