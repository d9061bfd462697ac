//! The last checkpoint, kept outside Postgres, so that a database that has gone back in time is noticed.

use std::{fs::File, io::Read, os::unix::fs::FileExt, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use trustmesh_protocol::{Reason, Refusal, checkpoint::Checkpoint};

use crate::log::Log;

#[derive(Debug)]
pub struct LastCheckpoint {
    file: File,
    path: PathBuf,
}

impl LastCheckpoint {
    /// Fails unless the log extends the checkpoint in the file.
    pub async fn open(path: PathBuf, log: &Log) -> Result<Self> {
        let unreadable = || format!("cannot read the last checkpoint from {}", path.display());
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .with_context(unreadable)?;
        let mut note = String::new();
        file.read_to_string(&mut note).with_context(unreadable)?;
        let last = (!note.is_empty()).then(|| Checkpoint::open(&note, std::slice::from_ref(&log.log_key)));
        let last = last.transpose().with_context(|| {
            format!(
                "{}; put a saved checkpoint of this log there, or delete it to start unchecked",
                unreadable()
            )
        })?;
        let this = Self { file, path };
        if let Some(last) = last {
            log.require_extends(&log.tree(), last.size, last.root)
                .await
                .map_err(|fault| this.explain(fault.0))?;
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
        match refusal.reason {
            Reason::LogDiverged => anyhow!(
                "{}: Postgres has lost entries that this ledger has signed for, and appending now would fork the log. \
                 Restore a newer backup, or run `trustmesh restore` from a mirror. To accept the loss instead, delete {}",
                refusal.message,
                self.path.display()
            ),
            _ => refusal.into(),
        }
    }
}
