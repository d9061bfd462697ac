//! `trustmesh guard`

mod init;

use std::path::PathBuf;

use anyhow::Result;
use trustmesh_runtime::Config;

use super::serve::Running;
use crate::report::Report;

/// Put an existing HTTP API or MCP server under a policy
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh guard run billing")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Init(Box<init::Args>),
    /// Run a guard, until SIGTERM or Ctrl-C
    #[command(after_help = "Example:\n  trustmesh guard run billing")]
    Run {
        /// Its folder, as `trustmesh guard init` made it
        #[arg(env = "TRUSTMESH_DIR")]
        dir: PathBuf,
        /// Listen here and not where config.toml says, as a second replica on one host must
        #[arg(long, value_name = "IP:PORT")]
        listen: Option<std::net::SocketAddr>,
        #[command(flatten)]
        running: Running,
    },
}

pub async fn run(Args { command }: Args) -> Result<Report> {
    match command {
        Command::Init(args) => init::run(*args).await,
        Command::Run { dir, listen, running } => {
            let config = Config::load(&dir)?;
            let config = Config { listen: listen.unwrap_or(config.listen), ..config };
            let _telemetry = trustmesh_runtime::telemetry::init("guard")?;
            running.process()?.run(async |process| trustmesh_guard::start(process, config).await).await?;
            Ok(Report::done())
        }
    }
}
