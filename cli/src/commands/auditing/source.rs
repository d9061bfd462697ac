//! Where a log's files come from: a gateway, or a mirror's folder. Nothing read here is believed yet.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use bytes::Bytes;
use trustmesh_api::{admission::GetPackageRequest, ledger::GetTileRequest};
use trustmesh_protocol::{Digest, Reason, documents::Decision, tiles};
use trustmesh_sdk::Client;

/// The file in which a mirror pins its log's key.
pub const LOG_KEY: &str = "log.vkey";

#[derive(Clone, Debug)]
pub enum Source {
    Gateway(Client),
    Folder(PathBuf),
}

impl Source {
    /// The latest checkpoint's signed note.
    pub async fn checkpoint(&self) -> Result<String> {
        let note = self.file(tiles::CHECKPOINT).await?;
        anyhow::ensure!(
            !note.is_empty(),
            "there is no checkpoint; let `trustmesh mirror` finish a first copy"
        );
        Ok(String::from_utf8_lossy(&note).into_owned())
    }

    /// The file at a path of the tiled log. One that a folder lacks is empty, so its entries are found missing.
    pub async fn file(&self, path: impl ToString) -> Result<Bytes> {
        let path = path.to_string();
        match self {
            Self::Gateway(client) => Ok(client.rpc().get_tile(GetTileRequest { path }).await?.contents),
            Self::Folder(folder) => Ok(read(&folder.join(path))?.unwrap_or_default().into()),
        }
    }

    /// The package that an agent disclosed, if it has been kept.
    pub async fn package(&self, digest: &Digest) -> Result<Option<Bytes>> {
        match self {
            Self::Gateway(client) => {
                match client.rpc().get_package(GetPackageRequest { digest: digest.to_string() }).await {
                    Err(refusal) if refusal.reason == Reason::NotFound => Ok(None),
                    found => Ok(Some(found?.package)),
                }
            }
            Self::Folder(folder) => Ok(read(&package_path(folder, digest))?.map(Into::into)),
        }
    }
}

/// The digest of the package that a decision rests on. One that added nothing is not kept.
pub fn package_of(decision: &Decision) -> Option<&Digest> {
    decision.facts.disclosure.as_ref().filter(|it| it.counted > 0).map(|it| &it.digest)
}

/// Where a mirror keeps a disclosed package.
pub fn package_path(folder: &Path, digest: &Digest) -> PathBuf {
    folder.join("packages").join(digest.to_string())
}

/// The contents of a file, if there is one.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        contents => contents.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Keeps writers out of a folder until the result is dropped.
pub fn lock_to_read(folder: &Path) -> Result<File> {
    let locked = File::open(folder).and_then(|lock| lock.lock_shared().map(|()| lock));
    locked.with_context(|| format!("cannot read {}", folder.display()))
}

/// Makes a folder if need be, and keeps all others out of it until the result is dropped.
pub fn lock_to_write(folder: &Path) -> Result<File> {
    let opened = create_durably(folder).and_then(|()| File::open(folder));
    opened
        .and_then(|lock| lock.lock().map(|()| lock))
        .with_context(|| format!("cannot use {}", folder.display()))
}

/// Replaces a file. After a crash it is the old one or the new one, and once this returns it is the new one.
pub fn write_durably(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || {
        let (folder, draft) = (parent(path), path.with_added_extension("new"));
        create_durably(folder)?;
        let mut file = File::create(&draft)?;
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn create_durably(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    create_durably(parent(folder))?;
    fs::create_dir_all(folder)?;
    File::open(parent(folder))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
