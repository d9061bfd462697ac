//! What is in `deploy/monitoring`, against a real Prometheus and against the docs.

use std::{
    collections::BTreeSet,
    process::{Command, Stdio},
};

use serde_json::json;
use trustmesh::local::free_address;
use trustmesh_runtime::Service;

use super::{collector::Collector, *};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const ALERTS: &str = "deploy/monitoring/alerts.yml";
const DASHBOARD: &str = "deploy/monitoring/grafana/dashboards/trustmesh.json";

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn metrics_named(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("trustmesh_") || word.starts_with("process_")).collect()
}

struct Prometheus {
    process: std::process::Child,
    address: String,
}

impl Prometheus {
    /// Scrapes each service under the labels that `prometheus.yml` would give it.
    fn start(mesh: &Mesh) -> Self {
        let targets =
            Service::ALL.map(|it| json!({ "targets": [monitor(mesh, it)], "labels": { "service": it } }));
        let job = json!({ "job_name": "trustmesh", "scrape_interval": "1s", "static_configs": targets });
        fs::write(mesh.deployment.path("prometheus.yml"), json!({ "scrape_configs": [job] }).to_string())
            .unwrap();
        let address = free_address().to_string();
        let mut command = Command::new("prometheus");
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=series",
            "--web.listen-address",
            &address,
        ]);
        Self {
            process: command.current_dir(mesh.deployment.path("")).stderr(Stdio::null()).spawn().unwrap(),
            address,
        }
    }

    /// The series that a query gives, or `None` while Prometheus is starting.
    async fn query(&self, query: &str) -> Option<Vec<Value>> {
        let url =
            reqwest::Url::parse_with_params("http://prometheus/api/v1/query", [("query", query)]).unwrap();
        let (status, answer) = get(&self.address, &format!("{}?{}", url.path(), url.query()?)).await?;
        assert!(matches!(status, 200 | 503), "{query}: {answer}");
        serde_json::from_str::<Value>(&answer).ok()?["data"]["result"].as_array().cloned()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Prometheus"]
async fn prometheus_scrapes_every_service_and_has_every_metric_that_is_named() {
    let collector = Collector::start(None);
    let mesh = monitored(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)]).await;
    let agent = mesh.stranger();
    agent.join("benchmark").await.unwrap();
    agent.act("benchmark", "cheat", &json!({})).await.unwrap_err();
    let prometheus = Prometheus::start(&mesh);
    let until = async |query: &str, least: usize| {
        eventually(query, async || prometheus.query(query).await.filter(|series| series.len() >= least)).await
    };
    until("up == 1 and trustmesh_ready == 1", Service::ALL.len()).await;

    let (alerts, manual) = (read(ALERTS), read("docs/monitoring.md"));
    let everything = [&*alerts, &read(DASHBOARD), &read("docs/runbook.md")].join("\n");
    for metric in metrics_named(&everything) {
        until(metric, 1).await;
    }
    for rpc in alerts.split("rpc=\"").skip(1).filter_map(|rest| rest.split('"').next()) {
        until(&format!("trustmesh_calls_total{{rpc=\"{rpc}\"}}"), 1).await;
    }
    let dashboard: Value = serde_json::from_str(&read(DASHBOARD)).unwrap();
    for query in
        dashboard["panels"].as_array().unwrap().iter().filter_map(|it| it["targets"][0]["expr"].as_str())
    {
        until(&query.replace("$service", ".*").replace("$__rate_interval", "1m"), 0).await;
    }
    for series in until("count by (__name__) ({__name__=~'(trustmesh|process)_.*'})", 1).await {
        let name = series["metric"]["__name__"].as_str().unwrap();
        let metric =
            ["_bucket", "_count", "_sum"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
        assert!(metrics_named(&manual).contains(metric), "docs/monitoring.md leaves out {metric}");
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn promtool_accepts_the_configuration_and_the_rules_pass_their_tests() {
    for args in [["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yml"]] {
        run(Command::new("promtool").args(args).current_dir(format!("{ROOT}/deploy/monitoring"))).ok();
    }
}

#[test]
fn every_alert_has_a_test_and_a_section_of_the_runbook() {
    let after = |path, start: &str| -> BTreeSet<String> {
        read(path).lines().filter_map(|line| Some(line.trim().strip_prefix(start)?.to_owned())).collect()
    };
    let alerts = after(ALERTS, "- alert: Trustmesh");
    assert!(!alerts.is_empty());
    assert_eq!(alerts, after("deploy/monitoring/alerts.test.yml", "- alertname: Trustmesh"));
    assert_eq!(alerts, after("docs/runbook.md", "## Trustmesh"));
}
