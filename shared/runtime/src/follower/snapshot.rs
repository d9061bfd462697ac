//! A view on disk, so that a restart does not read the log from its start. It is only ever a cache: one that is
//! damaged, or that another build wrote, is passed over.
//!
//! The file is a run of frames, so that no second copy of the view is ever in memory. The first has the log's
//! size and root and the number of pieces, and the others have the pieces.

use std::{
    fs::{self, File},
    io::{BufReader, Read, Write},
    path::Path,
    thread,
    time::Instant,
};

use anyhow::{Result, ensure};
use parking_lot::{Mutex, RwLock};
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;
use trustmesh_protocol::Digest;

use super::{Followed, View};

/// Goes up whenever a view's fields or its fold change.
const FORMAT: &[u8] = b"trustmesh snapshot 3";
const PIECES_IN_A_FRAME: usize = 256;

pub(super) fn load<V: View>(path: &Path) -> Followed<V> {
    let Ok(file) = File::open(path) else { return Followed::default() };
    read(BufReader::new(file)).unwrap_or_else(|_| {
        tracing::warn!(path = %path.display(), "the snapshot cannot be used, so the log is read from its start");
        Followed::default()
    })
}

/// Until the process is `draining` it takes half a core, so that on a small machine it holds up no calls.
pub(super) fn save<V: View>(
    path: &Path,
    state: &RwLock<Followed<V>>,
    draining: &CancellationToken,
) -> Result<()> {
    // The save at exit can begin while a periodic one is still writing the same draft.
    static SAVING: Mutex<()> = Mutex::new(());
    let _alone = SAVING.lock();
    let (log_size, root, mut pieces) = {
        let state = state.read();
        (state.log_size, state.root, state.view.pieces().into_iter())
    };
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    write_frame(&mut file, &(log_size, root, pieces.len()))?;
    while pieces.len() > 0 {
        let started = Instant::now();
        write_frame(&mut file, &Vec::from_iter(pieces.by_ref().take(PIECES_IN_A_FRAME)))?;
        if !draining.is_cancelled() {
            thread::sleep(started.elapsed());
        }
    }
    file.sync_all()?;
    Ok(fs::rename(draft, path)?)
}

fn read<V: View>(mut file: impl Read) -> Result<Followed<V>> {
    let (log_size, root, count): (_, _, usize) = read_frame(&mut file)?;
    let mut view = V::default();
    for _ in 0..count.div_ceil(PIECES_IN_A_FRAME) {
        read_frame::<Vec<V::Piece>>(&mut file)?.into_iter().for_each(|piece| view.put_back(piece));
    }
    Ok(Followed { log_size, root, view })
}

fn write_frame(file: &mut File, value: &impl Serialize) -> Result<()> {
    let body = postcard::to_stdvec(value)?;
    file.write_all(&(body.len() as u64).to_be_bytes())?;
    file.write_all(&Digest::of([FORMAT, &body]).0)?;
    Ok(file.write_all(&body)?)
}

fn read_frame<T: DeserializeOwned>(file: &mut impl Read) -> Result<T> {
    let (mut length, mut digest, mut body) = ([0; 8], [0; 32], Vec::new());
    file.read_exact(&mut length)?;
    file.read_exact(&mut digest)?;
    file.take(u64::from_be_bytes(length)).read_to_end(&mut body)?;
    ensure!(Digest(digest) == Digest::of([FORMAT, &body]), "a frame is damaged");
    Ok(postcard::from_bytes(&body)?)
}
