//! `trustmesh renew`

use std::{path::PathBuf, pin::pin, time::Duration};

use anyhow::Result;
use serde_json::json;
use trustmesh_runtime::interrupted;

use crate::{deployment::Deployment, report::Report};

const WATCH_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// Renew a deployment's certificates that are near their end; running services take them up by themselves
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh renew mesh")]
pub struct Args {
    /// The folder that `trustmesh init` made, with its ca.key
    dir: PathBuf,
    /// Renew every service's, however new
    #[arg(long, conflicts_with = "watch")]
    force: bool,
    /// Look again every hour, until SIGTERM or Ctrl-C, and log to standard error
    #[arg(long)]
    watch: bool,
}

pub async fn run(Args { dir, force, watch }: Args) -> Result<Report> {
    let (deployment, mut stop) = (Deployment::at(dir), pin!(interrupted(&[])?));
    let renewals = deployment.renew(force)?;
    let text = renewals.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
    if !watch {
        let passing = !renewals.iter().any(|renewal| renewal.failed());
        return Ok(Report::new(text, json!({ "certificates": renewals })).passing(passing));
    }
    eprintln!("{text}");
    while tokio::time::timeout(WATCH_INTERVAL, &mut stop).await.is_err() {
        match deployment.renew(false) {
            Ok(renewals) => renewals.iter().filter(|it| !it.unchanged()).for_each(|it| eprintln!("{it}")),
            Err(error) => eprintln!("trustmesh: {error:#}"),
        }
    }
    Ok(Report::done())
}
