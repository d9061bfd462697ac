//! The files that commands read and write.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    path::Path,
};

use anyhow::{Context, Result};
use trustmesh_protocol::{Key, json, limits, note::VerifierKey, require};

/// The largest input is a disclosure; twice its limit leaves room for indentation.
const MAX_BYTES: u64 = 2 * limits::DISCLOSURE_BYTES as u64;

/// The contents of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(unreadable)?)
    };
    let mut contents = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut contents).with_context(unreadable)?;
    require!(
        contents.len() as u64 <= MAX_BYTES,
        LimitExceeded,
        "{} is past the limit of 64 MiB",
        path.display()
    );
    Ok(contents)
}

/// Reads a file and parses it; a refusal names the file.
pub fn parse<T>(path: &Path, parse: impl FnOnce(&[u8]) -> trustmesh_protocol::Result<T>) -> Result<T> {
    Ok(parse(&read(path)?).map_err(|refusal| refusal.about(path.display()))?)
}

/// A private key.
pub fn key(path: &Path) -> Result<Key> {
    parse(path, Key::from_pem)
}

/// A log's verifier key.
pub fn log_key(path: &Path) -> Result<VerifierKey> {
    parse(path, |file| json::decode(file)?.parse())
}

/// Writes a file that anyone may read.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a new file that only its owner may read. It never replaces one, since that could destroy a key.
pub fn write_secret(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(contents.as_ref()).and_then(|()| file.sync_all()))
        .with_context(|| format!("cannot create {}", path.display()))
}

/// Replaces a file at once and for good, keeping its owner and mode. One that is new gets `mode`.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    let replace = || {
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        let (mut draft, old) = (tempfile::NamedTempFile::new_in(folder)?, fs::metadata(path).ok());
        draft.write_all(contents.as_ref())?;
        old.as_ref().map(|old| fchown(&draft, Some(old.uid()), Some(old.gid()))).transpose()?;
        draft
            .as_file()
            .set_permissions(fs::Permissions::from_mode(old.map_or(mode, |old| old.mode() & 0o777)))?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder)?.sync_all()
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
