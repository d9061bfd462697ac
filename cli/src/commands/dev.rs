//! `trustmesh dev`

use std::{env, path::PathBuf, time::Duration};

use anyhow::Result;
use serde_json::json;

use crate::{
    connect::DEFAULT_FOLDER,
    local::LocalMesh,
    report::{Report, say},
};

/// Run the whole mesh on loopback, kept between runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh dev --data .trustmesh")]
pub struct Args {
    /// Where it is kept
    #[arg(long, env = "TRUSTMESH_DATA", value_name = "DIR", default_value = DEFAULT_FOLDER)]
    data: PathBuf,
}

pub async fn run(args: Args, json: bool) -> Result<Report> {
    tokio::select! {
        () = super::interrupted()? => Ok(Report::done()),
        failed = serve(args, json) => failed,
    }
}

async fn serve(Args { data }: Args, json: bool) -> Result<Report> {
    let mut mesh = LocalMesh::prepare(&env::current_exe()?, Some(&data), Some(super::init::PORT)).await?;
    let name = mesh.start().await?.mesh().to_owned();
    let gateway = mesh.deployment.client_options()?.url;
    let [ca, admin, logs] =
        ["ca.pem", "admin.pem", "logs"].map(|name| mesh.deployment.path(name).display().to_string());
    say(&if json {
        json!({ "mesh": name, "gateway": gateway, "ca": ca, "admin": admin, "logs": logs }).to_string()
    } else {
        format!(
            "The mesh {name} is ready. Ctrl-C stops it.\n  gateway    {gateway}\n  authority  {ca}\n  admin key  {admin}\n  logs       {logs}"
        )
    });
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        mesh.check()?;
    }
}
