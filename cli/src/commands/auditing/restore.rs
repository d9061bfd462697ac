//! `trustmesh restore`

use std::{env, path::PathBuf};

use anyhow::Result;
use futures::TryStreamExt;
use serde_json::json;
use trustmesh_ledger::{Restore, Settings};
use trustmesh_protocol::{Logged, require};
use trustmesh_runtime::{Config, Service};

use super::{
    history,
    signed_log::SignedLog,
    source::{self, Source},
};
use crate::{
    connect::DEFAULT_FOLDER,
    deployment::Deployment,
    local::{self, LocalMesh},
    report::Report,
};

/// Audit a mirror, and rebuild a stopped ledger's database from it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh restore copy --dir mesh/ledger")]
pub struct Args {
    /// The mirror's folder
    mirror: PathBuf,
    /// The ledger's folder, which names its database and its key [default: `ledger` in --data]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// The folder of `trustmesh dev` or `init`. The private Postgres of `dev` is started for the restore
    #[arg(long, env = "TRUSTMESH_DATA", value_name = "DIR", default_value = DEFAULT_FOLDER)]
    data: PathBuf,
    /// Go ahead even if the database holds entries that the mirror lacks. They are lost
    #[arg(long)]
    discard: bool,
    /// Check only hashes and signatures, for a signed log that `audit` finds to have broken a rule
    #[arg(long)]
    as_signed: bool,
}

pub async fn run(Args { mirror, dir, data, discard, as_signed }: Args) -> Result<Report> {
    let deployment = Deployment::at(&data);
    let is_dev = dir.is_none() && local::superuser_url(&deployment).is_ok();
    let config = Config::<Settings>::load(&dir.unwrap_or_else(|| deployment.path(Service::Ledger.name())))?;
    let _lock = source::lock_to_read(&mirror)?;
    let log = SignedLog::open(Source::Folder(mirror), config.log_key.clone()).await?;
    // Nothing is touched before the whole copy is known to be good. A decision that replays otherwise is
    // part of the signed history all the same.
    let differing = match as_signed {
        true => log.runs("Checking").try_for_each(async |_| Ok(())).await.map(|()| 0)?,
        false => history::check(&log).await?.differing,
    };

    // This fails if the mesh is running, and then so is its Postgres.
    let mut stopped = None;
    if is_dev && let Ok(mesh) = LocalMesh::prepare(&env::current_exe()?, Some(&data), None).await {
        stopped.insert(mesh).start_postgres().await?;
    }
    let mut restore = Restore::open(config).await?;
    let (found, found_root) = restore.found;
    let same_log = log.root_at(found).await? == Some(found_root);
    require!(
        same_log || discard,
        StateConflict,
        "the database's log, of {found} entries, is not the start of the mirror's, of {}, so entries would be \
         lost; bring the mirror up to date, or pass --discard",
        log.checkpoint.size
    );
    restore.clear(same_log).await?;
    let mut runs = log.runs("Restoring");
    while let Some(run) = runs.try_next().await? {
        let entries = run.entries.into_iter().map(|(index, at, entry)| Logged::new(index, at, entry));
        restore.append(&entries.collect::<Vec<_>>()).await?;
    }

    let (size, root, obstacle) = restore.finish().await?;
    let mut text = format!("Restored {size} entries, with the root {root}. The database had {found}.\n");
    if differing > 0 {
        text += &format!(
            "Decisions that do not follow from the log: {differing}. `trustmesh audit` lists them.\n"
        );
    }
    text += &obstacle.as_ref().map_or("Start the services again.".to_owned(), |obstacle| {
        format!("The mirror is not enough for the ledger to start: {obstacle}")
    });
    let json = json!({ "entries": size, "root": root, "before": found, "differing": differing, "obstacle": obstacle });
    Ok(Report::new(text, json).passing(obstacle.is_none()))
}
