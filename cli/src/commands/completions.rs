//! `trustmesh completions`

use anyhow::Result;
use clap_complete::Shell;
use serde_json::json;

use crate::report::Report;

/// Print the script with which a shell completes commands and options
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trustmesh completions fish > ~/.config/fish/completions/trustmesh.fish\n  source <(trustmesh completions bash)"
)]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(Args { shell }: Args) -> Result<Report> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::command(), "trustmesh", &mut script);
    let script = String::from_utf8(script)?;
    Ok(Report::new(&script, json!({ "script": script })))
}
