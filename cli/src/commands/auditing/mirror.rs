//! `trustmesh mirror`

use std::{
    cell::Cell,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use bytes::Bytes;
use futures::TryStreamExt;
use serde_json::json;
use tokio::sync::Mutex;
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
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    rounds: Rounds,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args) -> Result<Report> {
    let mirrored = Some(args.folder.join(LOG_KEY)).filter(|path| path.exists());
    let client = args.connect.or_pinned(mirrored).client().await?;
    let checked = Cell::new(0);
    args.rounds.run(async || round(&args, &client, &checked).await).await
}

/// The checkpoint is written last, so a copy that is cut off at any point leaves the earlier one whole.
/// `checked` is how many entries this process has found in the folder, since it signs for no others.
async fn round(Args { folder, named, .. }: &Args, client: &Client, checked: &Cell<u64>) -> Result<Report> {
    let cosigner = named.cosigner(client.key())?;
    let lock = source::lock_to_write(folder)?;
    let exists = |name| Some(folder.join(name)).filter(|path| path.exists());
    let pinned = exists(LOG_KEY).map(|path| files::log_key(&path)).transpose()?;
    let log_key = client.log_key();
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
    let copy = SignedLog { source: Source::Folder(folder.clone()), ..(*log).clone() };
    let (copy, start) = (
        Arc::new(Replica { log: copy, folder: folder.clone(), packages: Mutex::new(()), _lock: lock }),
        checked.get().min(old),
    );
    let copied = log.each_bundle(start, "Copying", |log, bundle| copy.clone().complete(log, bundle));
    let copied = copied.try_fold(0, async |sum, count| Ok(sum + count)).await?;
    for level in 1..LEVELS {
        for tile in Kind::Hashes(level).tiles_between(start, size) {
            let hashes = log.tree.tile(level, tile.items(), &Default::default());
            if copy.log.source.file(tile).await? != hashes {
                write_durably(&folder.join(tile.to_string()), &hashes)?;
            }
        }
    }
    write_durably(&folder.join(CHECKPOINT), log.note.as_bytes())?;
    remove_outgrown(folder, old, size);
    checked.set(size);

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
        json!({ "entries": size, "new": size - old, "bundlesFetched": copied, "root": root, "role": role }),
    ))
}

/// The folder during a round. Each write holds the lock, so one that outlives a failed round cannot meet the next.
struct Replica {
    log: SignedLog,
    folder: PathBuf,
    /// Two bundles may name one package, and must not both write it.
    packages: Mutex<()>,
    _lock: File,
}

impl Replica {
    /// Copies a bundle unless it is here already, and gives 1 if it was not. The bundle is written after all
    /// that goes with it.
    async fn complete(self: Arc<Self>, original: Arc<SignedLog>, bundle: TilePath) -> Result<u64> {
        if self.log.holds(bundle).await {
            return Ok(0);
        }
        let run = original.run(bundle).await?;
        for (.., entry) in &run.entries {
            let Entry::Decision(decision) = entry.body() else { continue };
            let Some(digest) = source::package_of(decision) else { continue };
            let path = source::package_path(&self.folder, digest);
            let _turn = self.packages.lock().await;
            if !path.exists()
                && let Some(package) = original.source.package(digest).await?
            {
                self.write(path, package).await?;
            }
        }
        for (tile, contents) in run.files {
            self.write(self.folder.join(tile.to_string()), contents).await?;
        }
        Ok(1)
    }

    async fn write(self: &Arc<Self>, path: PathBuf, contents: Bytes) -> Result<()> {
        let locked = self.clone();
        let write = move || write_durably(&path, &contents).map(|()| drop(locked));
        tokio::task::spawn_blocking(write).await?
    }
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
