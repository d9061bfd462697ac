//! `trustmesh dev`

mod fleet;
mod sample;

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use serde_json::json;

use self::sample::Sample;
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
    /// Add a small fleet with live traffic, to look at in `trustmesh console`
    #[arg(long)]
    sample: bool,
    /// The port of a new mesh's gateway; a free one is taken if this is in use, or 0
    #[arg(long, default_value_t = super::init::PORT)]
    port: u16,
}

pub async fn run(args: Args, json: bool) -> Result<Report> {
    tokio::select! {
        () = super::interrupted()? => Ok(Report::done()),
        failed = serve(args, json) => failed,
    }
}

async fn serve(Args { data, sample, port }: Args, json: bool) -> Result<Report> {
    let mut mesh = LocalMesh::prepare(&env::current_exe()?, Some(&data), (port != 0).then_some(port)).await?;
    let client = mesh.start().await?;
    let name = client.mesh().to_owned();
    let sample = if sample { Some(Sample::open(&mesh, client).await?) } else { None };
    let gateway = mesh.deployment.client_options()?.url;
    let [ca, admin, logs] =
        ["ca.pem", "admin.pem", "logs"].map(|name| mesh.deployment.path(name).display().to_string());
    let mut console = ["trustmesh", "console", "--key", &admin].map(str::to_owned).to_vec();
    if data != Path::new(DEFAULT_FOLDER) {
        console.extend(["--data".to_owned(), data.display().to_string()]);
    }
    console
        .extend(sample.iter().flat_map(|it| ["--mesh-file".to_owned(), it.mesh_file.display().to_string()]));
    say(&if json {
        json!({
            "mesh": name, "gateway": gateway, "ca": ca, "admin": admin, "logs": logs, "console": console,
        })
        .to_string()
    } else {
        let console = console.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        format!(
            "The mesh {name} is ready. Ctrl-C stops it.\n  \
             gateway    {gateway}\n  authority  {ca}\n  admin key  {admin}\n  logs       {logs}\n\
             To look at it, run this in another terminal:\n  {console}"
        )
    });
    let watch = async {
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            mesh.check()?;
        }
    };
    let Some(sample) = sample else { return watch.await };
    tokio::select! {
        failed = watch => failed,
        () = sample.live() => Ok(Report::done()),
    }
}

/// A word as a shell needs it.
fn quoted(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
