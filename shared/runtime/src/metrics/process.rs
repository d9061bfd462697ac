//! What the process uses, under the names that Prometheus's own clients give it. Only Linux tells.

use std::{fmt, fs};

use prometheus_client::{
    collector::Collector, encoding::DescriptorEncoder, encoding::NoLabelSet, metrics::MetricType,
};

/// `USER_HZ`, the unit of times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Debug)]
pub(super) struct Usage;

impl Collector for Usage {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        let gauges = [
            ("process_resident_memory_bytes", "Memory in use.", resident_bytes()),
            ("process_open_fds", "Open files and sockets.", open_files()),
            ("process_max_fds", "The limit on those.", file_limit()),
            ("process_start_time_seconds", "When the process started.", start_time()),
        ];
        for (name, help, value) in gauges {
            if let Some(value) = value {
                page.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)?;
            }
        }
        let Some((user, system)) = stat_seconds(14).zip(stat_seconds(15)) else { return Ok(()) };
        page.encode_descriptor("process_cpu_seconds", "CPU time used.", None, MetricType::Counter)?
            .encode_counter::<NoLabelSet, f64, f64>(&(user + system), None)
    }
}

fn resident_bytes() -> Option<f64> {
    Some(number_after("/proc/self/status", "VmRSS:")? * 1024.0)
}

fn open_files() -> Option<f64> {
    Some(fs::read_dir("/proc/self/fd").ok()?.count() as f64)
}

/// How many files and sockets the process may have open.
pub(crate) fn file_limit() -> Option<f64> {
    number_after("/proc/self/limits", "Max open files")
}

fn start_time() -> Option<f64> {
    Some(number_after("/proc/stat", "btime")? + stat_seconds(22)?)
}

fn number_after(file: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// A time in `/proc/self/stat`, by its number in proc(5). The second field is a name, which may hold spaces.
fn stat_seconds(field: usize) -> Option<f64> {
    let text = fs::read_to_string("/proc/self/stat").ok()?;
    let ticks: f64 = text.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()?;
    Some(ticks / TICKS_PER_SECOND)
}
