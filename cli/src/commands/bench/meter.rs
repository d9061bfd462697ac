//! Time, CPU and memory.

use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, Instant},
};

use anyhow::Result;
use hdrhistogram::Histogram;
use nix::unistd::{SysconfVar, sysconf};
use serde_json::{Value, json};

use crate::local::LocalMesh;

/// The processes whose CPU counts: the services and Postgres. It is read from `/proc`, so elsewhere it is `null`,
/// as it is for a mesh that this process has not started.
#[derive(Default)]
pub struct Processes(BTreeMap<&'static str, u32>);

/// What had been used at one moment.
pub struct Reading {
    at: Instant,
    cpu: BTreeMap<&'static str, Option<Duration>>,
}

impl Processes {
    pub fn of(mesh: &LocalMesh) -> Self {
        let services = mesh.service_ids().into_iter().map(|(service, id)| (service.name(), id));
        Self(services.chain(mesh.postgres_id().map(|id| ("postgres", id))).collect())
    }

    pub fn read(&self) -> Reading {
        Reading {
            at: Instant::now(),
            cpu: self.0.iter().map(|(name, id)| (*name, cpu_with_children(*id))).collect(),
        }
    }

    /// The rate and the cost of `count` things that were done since a reading.
    pub fn since(&self, before: &Reading, count: u64) -> Value {
        let now = self.read();
        let each = |name: &str| Some(micros(now.cpu[name]?.saturating_sub(before.cpu[name]?)) / count as f64);
        let all = self.0.keys().map(|name| each(name)).reduce(|sum, more| Some(sum? + more?)).flatten();
        json!({
            "per_s": (count as f64 / (now.at - before.at).as_secs_f64()).round(),
            "cpu_us": all.map(rounded),
            "cpu_us_by_process": self.0.keys().map(|name| (*name, each(name).map(rounded))).collect::<BTreeMap<_, _>>(),
        })
    }

    /// The most memory that each service has held, in MiB.
    pub fn peak_mib(&self) -> BTreeMap<&'static str, u64> {
        self.mib("VmHWM:")
    }

    /// The memory that each service holds now, in MiB.
    pub fn resident_mib(&self) -> BTreeMap<&'static str, u64> {
        self.mib("VmRSS:")
    }

    fn mib(&self, field: &str) -> BTreeMap<&'static str, u64> {
        let kib = |id: &u32| {
            let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
            status
                .lines()
                .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<u64>().ok())
        };
        let services = self.0.iter().filter(|(name, _)| **name != "postgres");
        services.filter_map(|(name, id)| Some((*name, kib(id)? / 1024))).collect()
    }
}

fn cpu_with_children(id: u32) -> Option<Duration> {
    let stats = fs::read_dir("/proc")
        .ok()?
        .flatten()
        .filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok());
    let ticks = stats.filter_map(|stat| {
        // After the name come the state, the parent and, from the twelfth on, four counts of ticks.
        let (pid, fields): (_, Vec<_>) =
            (stat.split(' ').next()?, stat.rsplit_once(") ")?.1.split(' ').collect());
        let ours = [pid, fields.get(1)?].contains(&&*id.to_string());
        ours.then(|| {
            fields.iter().skip(11).take(4).filter_map(|ticks| ticks.parse::<u64>().ok()).sum::<u64>()
        })
    });
    Some(Duration::from_secs_f64(ticks.sum::<u64>() as f64 / sysconf(SysconfVar::CLK_TCK).ok()?? as f64))
}

pub struct Latencies(Histogram<u64>);

impl Latencies {
    pub fn of(samples: impl IntoIterator<Item = Duration>) -> Result<Self> {
        let mut histogram = Histogram::new(3)?;
        samples.into_iter().try_for_each(|sample| histogram.record(sample.as_micros() as u64))?;
        Ok(Self(histogram))
    }

    /// Times a step, one run after another.
    pub async fn timing<Step: Future<Output = Result<()>>>(
        runs: usize,
        step: impl Fn(usize) -> Step,
    ) -> Result<Self> {
        let mut samples = Vec::with_capacity(runs);
        for run in 0..runs {
            let started = Instant::now();
            step(run).await?;
            samples.push(started.elapsed());
        }
        Self::of(samples)
    }

    pub fn ms(&self, quantile: f64) -> f64 {
        rounded(self.0.value_at_quantile(quantile) as f64 / 1000.0)
    }
}

pub fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

pub fn rounded(figure: f64) -> f64 {
    (figure * 100.0).round() / 100.0
}
