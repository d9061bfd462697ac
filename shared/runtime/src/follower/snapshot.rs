//! A view on disk, so that a restart does not read the log from its start. It is only ever a cache: one that is
//! damaged, or that another build wrote, is passed over.

use std::{fs, io::Write, path::Path};

use anyhow::Result;
use parking_lot::{Mutex, RwLock};
use trustmesh_protocol::Digest;

use super::{Followed, View};

/// Goes up whenever a view's fields or its fold change.
const FORMAT: &[u8] = b"trustmesh snapshot 1";

pub(super) fn load<V: View>(path: &Path) -> Followed<V> {
    let Ok(file) = fs::read(path) else { return Followed::default() };
    let whole =
        file.split_first_chunk().filter(|(digest, body)| Digest(**digest) == Digest::of([FORMAT, body]));
    whole.and_then(|(_, body)| postcard::from_bytes(body).ok()).unwrap_or_else(|| {
        tracing::warn!(path = %path.display(), "the snapshot cannot be used, so the log is read from its start");
        Followed::default()
    })
}

pub(super) fn save<V: View>(path: &Path, state: &RwLock<Followed<V>>) -> Result<()> {
    // The save at exit can begin while a periodic one is still writing the same draft.
    static SAVING: Mutex<()> = Mutex::new(());
    let _alone = SAVING.lock();
    let body = postcard::to_stdvec(&*state.read())?;
    let draft = path.with_extension("new");
    let mut file = fs::File::create(&draft)?;
    file.write_all(&Digest::of([FORMAT, &body]).0)?;
    file.write_all(&body)?;
    file.sync_all()?;
    Ok(fs::rename(draft, path)?)
}
