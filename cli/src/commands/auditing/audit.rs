//! `trustmesh audit`

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::Result;
use serde_json::json;
use trustmesh_protocol::{
    checkpoint::{Checkpoint, restore_text},
    note::VerifierKey,
};

use super::{
    history,
    signed_log::SignedLog,
    source::{self, LOG_KEY, Source},
};
use crate::{connect::Connect, files, report::Report};

/// Check every signature, the tree and every decision of a log, as an admin or an auditor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh audit --key auditor.pem --save last.checkpoint\n  \
    trustmesh audit --mirror copy --log-key log.vkey --since last.checkpoint")]
pub struct Args {
    /// Read a mirror's folder, offline, instead of the mesh
    #[arg(long, value_name = "DIR")]
    mirror: Option<PathBuf>,
    /// Also check that the log extends this saved checkpoint
    #[arg(long, value_name = "CHECKPOINT")]
    since: Option<PathBuf>,
    /// Save the checkpoint here if the audit passes, for the next --since
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args) -> Result<Report> {
    let (source, _lock) = match args.mirror {
        Some(folder) => (Source::Folder(folder.clone()), Some(source::lock_to_read(&folder)?)),
        None => (Source::Gateway(args.connect.client().await?), None),
    };
    let log_key = match &source {
        Source::Gateway(client) => client.log_key().clone(),
        Source::Folder(folder) => {
            args.connect.log_key()?.map_or_else(|| files::log_key(&folder.join(LOG_KEY)), Ok)?
        }
    };
    let since = args.since.as_deref().map(|path| saved_checkpoint(path, &log_key)).transpose()?;

    let started = Instant::now();
    let log = SignedLog::open(source, log_key.clone()).await?;
    if let Some(since) = &since {
        log.require_extends(since, "the saved checkpoint").await?;
    }
    let found = history::check(&log).await?;
    let (seconds, valid) = (started.elapsed().as_secs_f64(), found.differing == 0);
    if let Some(path) = args.save.filter(|_| valid) {
        source::write_durably(&path, log.note.as_bytes())?;
    }

    let Checkpoint { size, root, .. } = log.checkpoint;
    let mut text = match found.differing {
        0 => "The log passes the audit.\n".to_owned(),
        count => format!("The log fails the audit. Decisions that do not follow from it: {count}.\n"),
    };
    text.extend(
        found.differences.iter().map(|(index, how)| format!("  entry {index}: {}\n", how.join("; "))),
    );
    text += &format!(
        "  log key    {log_key}\n  root       {root}\n  entries    {size}, checked in {seconds:.1} s\n  \
         receipts   {}\n  decisions  {} replayed\n",
        found.receipts, found.decisions
    );
    if found.packages_missing > 0 {
        text += &format!("  on record  {} disclosures, whose packages are gone\n", found.packages_missing);
    }
    text.extend(
        since.iter().map(|since| format!("  extends    the saved checkpoint of size {}\n", since.size)),
    );
    let differences: Vec<_> =
        found.differences.iter().map(|(index, how)| json!({ "index": index, "differences": how })).collect();
    let json = json!({
        "valid": valid, "logKey": log_key, "root": root, "entries": size, "receipts": found.receipts,
        "decisions": found.decisions, "packagesMissing": found.packages_missing, "differing": found.differing,
        "differences": differences, "since": since.map(|since| since.size), "checkpoint": log.note,
        "seconds": seconds,
    });
    Ok(Report::new(text, json).passing(valid))
}

/// A checkpoint in a file, which the log's key must have signed.
pub fn saved_checkpoint(path: &Path, log_key: &VerifierKey) -> Result<Checkpoint> {
    files::parse(path, |file| Checkpoint::open(&restore_text(file)?, std::slice::from_ref(log_key)))
}
