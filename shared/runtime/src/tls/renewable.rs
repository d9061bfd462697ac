//! What is made from certificate files, and made again when they change.

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use trustmesh_link::tls::certificates;

use crate::{config::read, metrics};

/// Connections can last for months, and a bad file should be reported before the next one is made.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq, Eq)]
pub struct File {
    pub path: PathBuf,
    pub contents: Vec<u8>,
}

impl File {
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        certificates(&self.contents).with_context(|| self.path.display().to_string())
    }
}

type Make<T> = Box<dyn Fn(&[File]) -> Result<T> + Send + Sync>;

/// A TLS configuration that follows its files. While they cannot be used, it stays as it last was.
pub struct Renewable<T>(Arc<Source<T>>);

struct Source<T> {
    paths: Vec<PathBuf>,
    make: Make<T>,
    last: Mutex<Last<T>>,
}

struct Last<T> {
    files: Vec<File>,
    made: Arc<T>,
    complaint: Option<String>,
}

impl<T: Send + Sync + 'static> Renewable<T> {
    /// `make` gets the files in the order of their paths.
    pub(super) fn new(
        paths: Vec<PathBuf>,
        make: impl Fn(&[File]) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let files = read_all(&paths)?;
        let last = Last { made: Arc::new(make(&files)?), files, complaint: None };
        last.record_ends();
        let source = Arc::new(Source { paths, make: Box::new(make), last: Mutex::new(last) });
        tokio::spawn(Self::keep_checking(Arc::downgrade(&source)));
        Ok(Self(source))
    }

    /// The configuration for a new connection. Reading the files costs little beside its handshake.
    pub fn current(&self) -> Arc<T> {
        let mut last = self.0.last.lock();
        let complaint = self.renew(&mut last).err().map(|error| format!("{error:#}"));
        if let Some(error) = complaint.as_ref().filter(|_| complaint != last.complaint) {
            tracing::warn!(error, "changed certificate files cannot be used, so the last good ones are kept");
        }
        last.complaint = complaint;
        last.made.clone()
    }

    fn renew(&self, last: &mut Last<T>) -> Result<()> {
        let files = read_all(&self.0.paths)?;
        if files != last.files {
            (last.made, last.files) = (Arc::new((self.0.make)(&files)?), files);
            last.record_ends();
            tracing::info!(files = ?self.0.paths, "changed certificate files are now in use");
        }
        Ok(())
    }

    async fn keep_checking(source: Weak<Source<T>>) {
        while source.upgrade().map(|source| Self(source).current()).is_some() {
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }
}

impl<T> Clone for Renewable<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Last<T> {
    fn record_ends(&self) {
        for file in &self.files {
            metrics::certificates_read(&file.path, &file.certificates().unwrap_or_default());
        }
    }
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<File>> {
    paths.iter().map(|path| Ok(File { contents: read(path)?, path: path.clone() })).collect()
}
