//! The last checkpoint, kept outside Postgres, so that a database that has gone back in time is noticed.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use trustmesh_protocol::{Reason, Refusal, checkpoint::Checkpoint};

use crate::{log::Log, store};

#[derive(Debug)]
pub struct LastCheckpoint {
    file: File,
    path: PathBuf,
}

impl LastCheckpoint {
    /// Fails unless the log extends the checkpoint in the file, and that of each replica which has shared its folder.
    pub async fn open(path: PathBuf, log: &Log) -> Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let this = Self { file: file.with_context(|| format!("cannot write {}", path.display()))?, path };
        for entry in fs::read_dir(this.path.parent().context("the checkpoint has no folder")?)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name == "checkpoint"
                || name.strip_prefix("checkpoint-").is_some_and(|nth| nth.parse::<u32>().is_ok())
            {
                check(&entry.path(), log).await?;
            }
        }
        // The log is about to be signed as it stands, which is past the file after a crash or on a new replica.
        if log.with_directory(|directory| directory.log_key() == Some(&log.log_key)) {
            let checkpoint = log.checkpoint(&log.tree());
            this.keep(&checkpoint)?;
            this.file.set_len(checkpoint.len() as u64).and_then(|()| this.file.sync_all())?;
        }
        Ok(this)
    }

    /// Replaces the checkpoint. It is one write that never gets shorter, so a crash cannot leave half of one.
    /// It is not synced: Postgres has just done that for the entries, and an older checkpoint is still true.
    pub fn keep(&self, checkpoint: &str) -> Result<()> {
        self.file
            .write_all_at(checkpoint.as_bytes(), 0)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Adds what to do, if the log has diverged.
    pub fn explain(&self, refusal: Refusal) -> anyhow::Error {
        explain(&self.path, refusal)
    }
}

async fn check(path: &Path, log: &Log) -> Result<()> {
    let unreadable = || format!("cannot read the last checkpoint from {}", path.display());
    let read = || fs::read_to_string(path).with_context(unreadable);
    let mut note = read()?;
    let last = loop {
        if note.is_empty() {
            return Ok(());
        }
        match (Checkpoint::open(&note, std::slice::from_ref(&log.log_key)), read()?) {
            // A running replica was writing it.
            (Err(_), again) if again != note => note = again,
            (last, _) => break last,
        }
    };
    let last = last.with_context(|| {
        format!("{}; put a saved checkpoint of this log there, or delete it to start unchecked", unreadable())
    })?;
    // A running replica may have committed more since this one read the tree.
    let (tree, (stored, _)) = (log.tree(), store::head(&log.pool).await?);
    if (tree.size() + 1..=stored).contains(&last.size) {
        return Ok(());
    }
    log.require_extends(&tree, last.size, last.root).await.map_err(|fault| explain(path, fault.0))
}

fn explain(path: &Path, refusal: Refusal) -> anyhow::Error {
    match refusal.reason {
        Reason::LogDiverged => anyhow!(
            "{}: Postgres has lost entries that this ledger has signed for, and appending now would fork the log. \
             Restore a newer backup, or run `trustmesh restore` from a mirror. To accept the loss instead, delete {}",
            refusal.message,
            path.display()
        ),
        _ => refusal.into(),
    }
}
