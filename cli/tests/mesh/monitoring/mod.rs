//! What an operator sees: traces, logs, readiness and metrics.

mod collector;
mod export;
mod metrics;
mod prometheus;
mod traces;

use std::{collections::BTreeMap, fs};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use trustmesh_runtime::Service;

use crate::harness::*;

/// A mesh with these variables, whose services each have a monitor on a port of the system's choosing.
async fn monitored(environment: &[(&str, &str)]) -> Mesh {
    let environment = environment.iter().chain(&[("TRUSTMESH_MONITOR", "127.0.0.1:0")]);
    let environment = environment.map(|&(name, value)| (name.into(), value.into())).collect();
    Mesh::start_with(|mesh| mesh.environment = environment).await
}

fn log(mesh: &Mesh, service: Service) -> String {
    fs::read_to_string(mesh.deployment.path(format!("logs/{service}.log"))).unwrap()
}

/// The whole lines of a service's log.
fn log_lines(mesh: &Mesh, service: Service) -> Vec<Value> {
    let log = log(mesh, service);
    let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

/// Where a service's latest process says that its monitor is.
fn monitor(mesh: &Mesh, service: Service) -> String {
    let lines = log_lines(mesh, service);
    lines.iter().rev().find_map(|line| line["fields"]["monitor"].as_str()).unwrap().to_owned()
}

/// The status and the text of an answer, if there is one.
async fn get(address: &str, path: &str) -> Option<(u16, String)> {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let answer = client.get(format!("http://{address}{path}")).send().await.ok()?;
    Some((answer.status().as_u16(), answer.text().await.ok()?))
}

/// One scrape of one service.
#[derive(Debug)]
struct Scrape(BTreeMap<String, f64>);

impl Scrape {
    async fn of(mesh: &Mesh, service: Service) -> Self {
        let (_, page) = get(&monitor(mesh, service), "/metrics").await.unwrap();
        let samples =
            page.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        Self(samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect())
    }

    /// The sum of the series of a metric whose labels hold all of these texts.
    fn sum(&self, metric: &str, labels: &[&str]) -> f64 {
        let matches = |series: &str| {
            series.split('{').next() == Some(metric) && labels.iter().all(|label| series.contains(label))
        };
        self.0.iter().filter(|(series, _)| matches(series)).map(|(_, value)| value).sum()
    }
}

fn terminate(process: u32) {
    kill(Pid::from_raw(process as i32), Signal::SIGTERM).unwrap();
}

/// Fails if `text` holds a token, a private key of the mesh's or a database's password.
#[track_caller]
fn assert_holds_no_secret(mesh: &Mesh, text: &str) {
    // Every JWT begins with the second.
    let mut secrets = ["PRIVATE KEY", "eyJhbGci", "postgres://"].map(str::to_owned).to_vec();
    for service in Service::ALL {
        let config = mesh.deployment.config(service).unwrap();
        secrets.extend(config.database.iter().map(|url| url.split([':', '@']).nth(2).unwrap().to_owned()));
        let keys = ["key.pem", "tls.key"].map(|name| fs::read_to_string(config.folder.join(name)));
        secrets.extend(keys.iter().flatten().map(|pem| pem.lines().nth(1).unwrap().to_owned()));
    }
    for secret in secrets {
        assert!(!text.contains(&secret), "{secret:?} is there");
    }
}
