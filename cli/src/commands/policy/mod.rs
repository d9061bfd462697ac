//! `trustmesh policy`

mod check;
mod report;
mod test;

use std::path::PathBuf;

use anyhow::Result;
use trustmesh_api::registry::GetWorldRequest;
use trustmesh_protocol::{Signed, documents::Policy, require};
use trustmesh_sdk::Client;

use crate::{connect::Connect, files, report::Report};

/// Set, read and try out who may join a world, and do what in it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh policy apply market.toml --key operator.pem")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Log a policy file as its world's policy; for the world's operator
    #[command(after_help = "Example:\n  trustmesh policy apply market.toml --key operator.pem")]
    Apply {
        /// The policy, in TOML
        file: PathBuf,
    },
    /// Print a world's current policy
    #[command(after_help = "Example:\n  trustmesh policy show benchmark --key agent.pem")]
    Show {
        /// The world
        world: String,
    },
    Check(check::Args),
    Report(report::Args),
    Test(test::Args),
}

pub async fn run(Args { command, connect }: Args) -> Result<Report> {
    match command {
        Command::Check(args) => check::run(&args),
        Command::Report(args) => report::run(args, &connect.client().await?).await,
        Command::Test(args) => test::run(args, &connect).await,
        Command::Apply { file } => {
            let policy = files::parse(&file, Policy::from_toml)?;
            let done = format!("Applied the policy of {}", policy.world);
            Ok(Report::logged(done, connect.client().await?.submit(policy).await?))
        }
        Command::Show { world } => show(&connect.client().await?, &world).await,
    }
}

pub async fn show(client: &Client, world: &str) -> Result<Report> {
    let found = client.rpc().get_world(GetWorldRequest { world: world.to_owned(), min_log_size: 0 }).await?;
    require!(!found.policy.is_empty(), PolicyMissing, "{world} has no policy, so it admits nobody");
    let policy = Signed::<Policy>::parse(&found.policy)?;
    Ok(Report::new(toml::to_string(policy.body())?, policy.body()))
}
