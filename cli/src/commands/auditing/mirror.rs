//! `trustmesh mirror`

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use futures::TryStreamExt;
use serde_json::json;
use trustmesh_protocol::{
    Entry, Reason,
    checkpoint::Checkpoint,
    note::Note,
    require,
    tiles::{CHECKPOINT, Kind, TilePath, WIDTH},
};
use trustmesh_sdk::Client;

use super::{
    audit::saved_checkpoint,
    cosigning::{self, Named, Rounds},
    signed_log::SignedLog,
    source::{self, LOG_KEY, Source, write_durably},
};
use crate::{connect::Connect, files, report::Report};

/// The levels of hashes that a log of 2^64 entries would have.
const LEVELS: u8 = 8;

/// Copy the log to a folder, checking as it goes, and sign that the copy is held
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trustmesh mirror copy --key mirror.pem --every 10s\n\n\
    The key needs the role auditor to read the log, and the role mirror for its signature to count.")]
pub struct Args {
    /// The mirror's folder, made if it is new
    folder: PathBuf,
    /// The log's verifier key [default: the one that the gateway gave when the folder was new]
    #[arg(long, value_name = "FILE")]
    log_key: Option<PathBuf>,
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    rounds: Rounds,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args) -> Result<Report> {
    let client = args.connect.client().await?;
    args.rounds.run(async || round(&args, &client).await).await
}

/// The checkpoint is written last, so a copy that is cut off at any point leaves the earlier one whole.
async fn round(Args { folder, log_key, named, .. }: &Args, client: &Client) -> Result<Report> {
    let cosigner = named.cosigner(client.key())?;
    let _lock = source::lock_to_write(folder)?;
    let exists = |name| Some(folder.join(name)).filter(|path| path.exists());
    let pinned = exists(LOG_KEY).map(|path| files::log_key(&path)).transpose()?;
    let given = log_key.as_deref().map(files::log_key).transpose()?;
    let log_key = given.as_ref().unwrap_or(client.log_key());
    require!(
        pinned.as_ref().is_none_or(|pinned| pinned == log_key),
        MeshMismatch,
        "{} mirrors another log than {log_key}; name a new folder",
        folder.display()
    );
    let held = exists(CHECKPOINT).map(|path| saved_checkpoint(&path, log_key)).transpose()?;

    let log = SignedLog::open(Source::Gateway(client.clone()), log_key.clone()).await?;
    if let Some(held) = &held {
        log.require_extends(held, "the mirror").await?;
    }
    if pinned.is_none() {
        write_durably(&folder.join(LOG_KEY), format!("{log_key}\n").as_bytes())?;
    }
    let (old, Checkpoint { size, root, .. }) = (held.map_or(0, |held| held.size), log.checkpoint.clone());
    let copy = Arc::new(SignedLog { source: Source::Folder(folder.clone()), ..(*log).clone() });
    let copied =
        log.each_bundle(old, "Copying", |log, bundle| copy_bundle(log, copy.clone(), folder.clone(), bundle));
    copied.try_collect::<()>().await?;
    for level in 1..LEVELS {
        for tile in Kind::Hashes(level).tiles_between(old, size) {
            let hashes = log.tree.tile(level, tile.items(), &Default::default());
            write_durably(&folder.join(tile.to_string()), &hashes)?;
        }
    }
    write_durably(&folder.join(CHECKPOINT), log.note.as_bytes())?;
    remove_outgrown(folder, old, size);

    let line = cosigner.sign(client.key(), &Note::parse(&log.note)?, client.now());
    let (role, outcome) = match cosigning::hand_in(client, &cosigner, &log.note, &line).await {
        Ok(role) => (Some(role.clone()), format!("The ledger has its signature, as a {role}.")),
        Err(refusal) if refusal.reason == Reason::PermissionDenied => {
            (None, "It does not count as a replica until an admin gives its key the role mirror.".to_owned())
        }
        Err(refusal) => {
            return Err(refusal.about("the copy is made, but its signature was not taken").into());
        }
    };
    Ok(Report::new(
        format!(
            "{} holds {size} entries, {} of them new, with the root {root}. {outcome}",
            folder.display(),
            size - old
        ),
        json!({ "entries": size, "copied": size - old, "root": root, "role": role }),
    ))
}

async fn copy_bundle(
    log: Arc<SignedLog>,
    copy: Arc<SignedLog>,
    folder: PathBuf,
    bundle: TilePath,
) -> Result<()> {
    // A round that was cut off may have got this far. It wrote the bundle after all that goes with it.
    if copy.run(bundle).await.is_ok() {
        return Ok(());
    }
    let run = log.run(bundle).await?;
    for (.., entry) in &run.entries {
        let Entry::Decision(decision) = entry.body() else { continue };
        let Some(digest) = decision.facts.disclosure.as_ref().map(|it| &it.digest) else { continue };
        let path = source::package_path(&folder, digest);
        if !path.exists()
            && let Some(package) = log.source.package(digest).await?
        {
            tokio::task::spawn_blocking(move || write_durably(&path, &package)).await??;
        }
    }
    let write = move || {
        run.files
            .iter()
            .try_for_each(|(tile, contents)| write_durably(&folder.join(tile.to_string()), contents))
    };
    tokio::task::spawn_blocking(write).await?
}

/// Removes the partial tiles that only the earlier checkpoint needed. One that stays does no harm.
fn remove_outgrown(folder: &Path, old: u64, new: u64) {
    let kinds = (0..LEVELS).map(Kind::Hashes).chain([Kind::Entries, Kind::Times]);
    let outgrown = kinds.filter(|kind| kind.count(old) < kind.count(new));
    for tile in outgrown.filter_map(|kind| kind.tile(kind.count(old) / WIDTH, old)) {
        let path = folder.join(tile.to_string());
        fs::remove_file(&path).ok();
        path.parent().map(fs::remove_dir);
    }
}
