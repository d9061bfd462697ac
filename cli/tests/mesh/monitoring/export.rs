//! The `OTEL_*` variables, and a collector that is of no use.

use std::{net::TcpListener, process::Command};

use trustmesh::local::free_address;
use trustmesh_runtime::Service;

use super::{
    collector::{Collector, text},
    *,
};

/// Runs a command that is traced and fails at once, and gives its standard error.
fn command(collector: &Collector, environment: &[(&str, &str)]) -> String {
    let mut command = Command::new(PROGRAM);
    command.args(["state", "shop", "--key", "/no/such/key.pem"]).env_clear();
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).envs(environment.iter().copied());
    tokio::task::block_in_place(|| run(&mut command)).stderr
}

#[tokio::test(flavor = "multi_thread")]
async fn either_protocol_carries_the_headers_and_the_resource_and_checks_the_certificate() {
    trustmesh_runtime::tls::install_provider();
    let folder = tempfile::tempdir().unwrap();
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let authority = folder.path().join("tls.pem");
    fs::write(&authority, certified.cert.pem()).unwrap();
    fs::write(folder.path().join("tls.key"), certified.signing_key.serialize_pem()).unwrap();
    let (plain, secure) = (Collector::start(None), Collector::start(Some(folder.path())));

    for (protocol, content_type) in [("", "application/grpc"), ("HTTP/protobuf", "application/x-protobuf")] {
        let environment = [
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=red%20fox"),
            ("OTEL_RESOURCE_ATTRIBUTES", "service.name=till,region=north"),
        ];
        let trusting = |variable| [&environment[..], &[(variable, authority.to_str().unwrap())]].concat();
        for (collector, environment) in [
            (&plain, environment.to_vec()),
            (&secure, trusting("OTEL_EXPORTER_OTLP_CERTIFICATE")),
            (&secure, trusting("SSL_CERT_FILE")),
        ] {
            let (errors, spans) = (command(collector, &environment), collector.drain());
            assert_eq!(spans.0.len(), 1, "{environment:?}: {errors}");
            let got = spans.root();
            assert_eq!((got.service(), text(&got.resource, "region")), ("till".into(), Some("north".into())));
            assert_eq!([&got.headers["x-team"], &got.headers["content-type"]], ["red fox", content_type]);
        }
        command(&secure, &environment);
        assert!(secure.drain().0.is_empty(), "nobody vouched for that certificate");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn variables_turn_the_export_off_and_a_wrong_one_is_named() {
    let collector = Collector::start(None);
    let unsampled = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00";
    for (name, value, spans) in [
        ("OTEL_SDK_DISABLED", "TRUE", 0),
        ("OTEL_SDK_DISABLED", "false", 1),
        ("OTEL_TRACES_EXPORTER", "none", 0),
        ("OTEL_TRACES_EXPORTER", "otlp", 1),
        ("OTEL_TRACES_SAMPLER", "always_off", 0),
        ("TRACEPARENT", unsampled, 0),
        ("TRACEPARENT", "nonsense", 1),
    ] {
        command(&collector, &[(name, value)]);
        assert_eq!(collector.drain().0.len(), spans, "{name}={value}");
    }
    command(&collector, &[("OTEL_SERVICE_NAME", "till"), ("OTEL_RESOURCE_ATTRIBUTES", "service.name=other")]);
    assert_eq!(collector.drain().root().service(), "till");
    assert!(
        command(&collector, &[("OTEL_TRACES_EXPORTER", "zipkin")])
            .contains("OTEL_TRACES_EXPORTER is ignored")
    );
}

/// Each export would wait for an hour, and the queues hold two spans. A call that waited for either would fail.
#[tokio::test(flavor = "multi_thread")]
async fn no_call_waits_for_a_collector_that_never_answers() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mesh = monitored(&[
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", silent.local_addr().unwrap())),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "2"),
    ])
    .await;
    silent.set_nonblocking(true).unwrap();
    let _waiting = eventually("an export begins", async || silent.accept().ok()).await;
    for _ in 0..10 {
        mesh.stranger().join("benchmark").await.unwrap();
    }
    assert_eq!(Scrape::of(&mesh, Service::Gateway).await.sum("trustmesh_spans_total", &[]), 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn spans_that_are_lost_are_counted_and_reported_once() {
    let nobody = format!("http://{}", free_address());
    let mesh =
        monitored(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &nobody), ("OTEL_BSP_SCHEDULE_DELAY", "10")]).await;
    let lost = async || Scrape::of(&mesh, Service::Gateway).await.sum("trustmesh_spans_total", &["failed"]);
    let first = eventually("a batch is lost", async || Some(lost().await).filter(|lost| *lost > 0.0)).await;
    mesh.stranger().join("benchmark").await.unwrap();
    eventually("another is", async || (lost().await > first).then_some(())).await;
    assert_eq!(log(&mesh, Service::Gateway).matches("spans are being lost").count(), 1);
}
