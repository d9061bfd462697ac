//! `trustmesh serve`

use std::{env, io, net::SocketAddr, path::PathBuf, thread};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
use tokio::runtime::{self, Runtime};
use trustmesh_runtime::{Config, Process, Service, telemetry};

use crate::report::Report;

/// Run one service, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh serve ledger --dir mesh/ledger")]
pub struct Args {
    /// The service
    #[arg(value_parser = PossibleValuesParser::new(Service::ALL.map(Service::name)).try_map(|name| Service::named(&name).ok_or("unknown")))]
    name: Service,
    /// Its folder, as `trustmesh init` made it [default: ./NAME]
    #[arg(long, env = "TRUSTMESH_DIR")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    running: Running,
}

/// The options of a command that runs a server.
#[derive(clap::Args)]
pub struct Running {
    /// Serve /ready and /metrics over plain HTTP here, such as 0.0.0.0:9464 [env: TRUSTMESH_MONITOR]
    #[arg(long, value_name = "ADDRESS")]
    monitor: Option<SocketAddr>,
    /// Also stop when standard input closes, and so with the process that started it
    #[arg(long)]
    stop_with_stdin: bool,
}

impl Running {
    pub fn process(self) -> Result<Process> {
        // Connections get half of the soft limit, which is often 1,024 under a far higher hard one.
        getrlimit(RLIMIT_NOFILE).and_then(|(_, hard)| setrlimit(RLIMIT_NOFILE, hard, hard)).ok();
        let process =
            if self.monitor.is_some() { Process::monitored_at(self.monitor) } else { Process::new() }?;
        if self.stop_with_stdin {
            let draining = process.draining();
            thread::spawn(move || {
                io::copy(&mut io::stdin(), &mut io::sink()).ok();
                draining.cancel();
            });
        }
        Ok(process)
    }
}

/// On two cores a mesh's processes already outnumber them, and more threads in each would only hand work to one
/// another: one thread takes a tenth less CPU for each decision, and answers sooner.
pub fn runtime() -> io::Result<Runtime> {
    if thread::available_parallelism()?.get() > 2 || env::var_os("TOKIO_WORKER_THREADS").is_some() {
        return Runtime::new();
    }
    runtime::Builder::new_current_thread().enable_all().build()
}

pub async fn run(Args { name, dir, running }: Args) -> Result<Report> {
    let folder = &dir.unwrap_or_else(|| name.name().into());
    let telemetry = telemetry::init(name.name())?;
    let process = running.process()?;
    let start = async |process: &mut Process| match name {
        Service::Ledger => trustmesh_ledger::start(process, Config::load(folder)?).await,
        Service::Registry => trustmesh_registry::start(process, Config::load(folder)?).await,
        Service::ReputationScoring => {
            trustmesh_reputation_scoring::start(process, Config::load(folder)?).await
        }
        Service::DisclosureVerifier => {
            trustmesh_disclosure_verifier::start(process, Config::load(folder)?).await
        }
        Service::Admission => trustmesh_admission::start(process, Config::load(folder)?).await,
        Service::Gateway => trustmesh_gateway::start(process, Config::load(folder)?).await,
        Service::BenchmarkWorld => trustmesh_benchmark_world::start(process, Config::load(folder)?).await,
    };
    let ended = process.run(start).await;
    // Flushing the last spans needs this thread to drive their connection.
    tokio::task::spawn_blocking(|| drop(telemetry)).await?;
    ended.map(|()| Report::done())
}
