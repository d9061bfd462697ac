//! The one binary: every service, a whole mesh on loopback, and the commands that people use against one.

pub mod deployment;
pub mod local;

mod commands;
mod connect;
mod files;
mod report;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Tells a platform whether an AI agent may join a world or take an action, from signed evidence.
#[derive(Parser)]
#[command(
    name = "trustmesh",
    version,
    after_help = "Example:\n  trustmesh demo\n\nExit status: 0 yes; 1 refused, or a check failed; 2 a wrong call or an unreadable path."
)]
struct Cli {
    /// Report as JSON, refusals included
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: commands::Command,
}

/// Every command with its options and help.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs the command line.
pub fn main() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    trustmesh_runtime::tls::install_provider();
    report::finish(command.run(json), json)
}
