//! A log as one checkpoint has it. Its hashes are checked from the root down, and each entry against its
//! hash, so that damage is found at its index and not only as a wrong root.

use std::{io::IsTerminal, sync::Arc, thread};

use anyhow::Result;
use bytes::Bytes;
use foldhash::HashMap;
use futures::{Stream, StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use trustmesh_ledger::tree::{Tile, Tree};
use trustmesh_protocol::{
    Entry, Refusal, Timestamp, Verified,
    checkpoint::Checkpoint,
    merkle::{self, Hash},
    note::VerifierKey,
    refusal, require,
    tiles::{self, HEIGHT, Kind, TilePath, WIDTH},
};

use super::source::Source;

#[derive(Clone, Debug)]
pub struct SignedLog {
    pub source: Source,
    pub note: String,
    pub checkpoint: Checkpoint,
    pub tree: Tree,
}

/// An entry that the checkpoint covers and its issuer signed: its index, when it was logged, and itself.
pub type Proven = (u64, Timestamp, Verified<Entry>);

/// One tile's leaf hashes, times and entries, in that order.
pub type Files = [(TilePath, Bytes); 3];

/// One tile's entries, and the files that they came from.
pub struct Run {
    pub entries: Vec<Proven>,
    pub files: Files,
}

impl SignedLog {
    /// Reads the latest checkpoint, and the hashes of which its root is made.
    pub async fn open(source: Source, log_key: VerifierKey) -> Result<Arc<Self>> {
        let note = source.checkpoint().await?;
        let checkpoint = Checkpoint::open(&note, &[log_key])?;
        let (size, mut roots) = (checkpoint.size, Vec::new());
        for tile in Kind::Hashes(1).tiles_between(0, size) {
            roots.extend(hashes(tile, &source.file(tile).await?)?);
        }
        let mut tree = Tree::over_tiles(roots);
        if let Some(edge) = Kind::Hashes(0).tile(size / WIDTH, size) {
            hashes(edge, &source.file(edge).await?)?.for_each(|leaf| drop(tree.push(leaf)));
        }
        require!(
            tree.root() == checkpoint.root,
            LogDiverged,
            "the hashes in tile/1, or those of the entries from {} on, are not the ones that the checkpoint signs",
            size / WIDTH * WIDTH
        );
        Ok(Arc::new(Self { source, note, checkpoint, tree }))
    }

    /// The root that the log had at an earlier size; `None` if it has never been that large.
    pub async fn root_at(&self, size: u64) -> Result<Option<Hash>> {
        if size > self.checkpoint.size {
            return Ok(None);
        }
        let mut stored = HashMap::default();
        if let Some(number) = size.checked_sub(1).and_then(|last| self.tree.stored_tile(last)) {
            stored.insert(
                number,
                self.leaves(TilePath { kind: Kind::Hashes(0), number, width: WIDTH }).await?.0,
            );
        }
        Ok(Some(merkle::root(size, &self.tree.nodes(&stored))))
    }

    /// Refuses a log that does not extend an `earlier` checkpoint, which `what` names.
    pub async fn require_extends(&self, earlier: &Checkpoint, what: &str) -> Result<()> {
        let (Checkpoint { size, root, .. }, now) = (earlier, self.checkpoint.size);
        let found = self.root_at(*size).await?.ok_or_else(|| {
            refusal!(LogDiverged, "the log has been cut short: it has {now} entries, and {what} has {size}")
        })?;
        require!(
            found == *root,
            LogDiverged,
            "the log has been rewritten: its root at size {size} is {found}, and {what} has {root}"
        );
        Ok(())
    }

    /// The entries of one tile.
    pub async fn run(&self, bundle: TilePath) -> Result<Run> {
        let (documents, files) = self.documents(bundle).await?;
        let times = files[1].1.clone();
        let entries = tokio::task::spawn_blocking(move || verify(bundle.items().start, &documents, &times));
        Ok(Run { entries: entries.await??, files })
    }

    /// Whether the source has a tile's files whole. This checks hashes and no signatures, and so is quick.
    pub async fn holds(&self, bundle: TilePath) -> bool {
        self.documents(bundle).await.is_ok()
    }

    /// The entry at an index that the checkpoint covers.
    pub async fn entry(&self, index: u64) -> Result<Option<Proven>> {
        let Some(bundle) = Kind::Entries.tile(index / WIDTH, self.checkpoint.size) else { return Ok(None) };
        Ok(self.run(bundle).await?.entries.into_iter().find(|(found, ..)| *found == index))
    }

    /// Does `work` for each bundle that has entries from `start` on, on every core, and gives the results in
    /// log order. A terminal is shown how far that has got.
    pub fn each_bundle<T: Send + 'static, Work: Future<Output = Result<T>> + Send + 'static>(
        self: &Arc<Self>,
        start: u64,
        doing: &'static str,
        work: impl Fn(Arc<Self>, TilePath) -> Work,
    ) -> impl Stream<Item = Result<T>> + Unpin {
        let (log, size) = (self.clone(), self.checkpoint.size);
        let bar =
            if std::io::stderr().is_terminal() { ProgressBar::new(size) } else { ProgressBar::hidden() };
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} entries, {eta} left");
        let bar = bar
            .with_style(style.expect("the template is valid"))
            .with_message(doing)
            .with_finish(ProgressFinish::AndClear);
        let started = stream::iter(Kind::Entries.tiles_between(start, size)).map(move |bundle| {
            bar.set_position(bundle.items().start);
            tokio::spawn(work(log.clone(), bundle))
        });
        started.buffered(4 * thread::available_parallelism().map_or(1, usize::from)).map(|done| done?)
    }

    /// Every entry in log order, a tile at a time.
    pub fn runs(self: &Arc<Self>, doing: &'static str) -> impl Stream<Item = Result<Run>> + Unpin {
        self.each_bundle(0, doing, |log, bundle| async move { log.run(bundle).await })
    }

    /// The documents of a bundle, each of which has the hash that the checkpoint signs.
    async fn documents(&self, bundle: TilePath) -> Result<(Vec<Bytes>, Files)> {
        let [leaf_path, time_path] = [Kind::Hashes(0), Kind::Times].map(|kind| TilePath { kind, ..bundle });
        let ((leaves, leaf_file), file, times) =
            tokio::try_join!(self.leaves(leaf_path), self.source.file(bundle), self.source.file(time_path))?;
        let (leaves, start) = (leaves.level(0), bundle.items().start);
        let documents: Vec<_> = tiles::unbundle(file.clone()).take(leaves.len() + 1).collect();
        let found: Vec<_> = documents.iter().map(|document| merkle::leaf_hash(document)).collect();
        if let Some(at) = (0..=leaves.len()).find(|at| found.get(*at) != leaves.get(*at)) {
            return Err(about_entry(start + at as u64)(damage(start, at, leaves, &found)).into());
        }
        require!(
            times.len() == 8 * leaves.len(),
            LogDiverged,
            "{time_path} is missing, or has the wrong length"
        );
        Ok((documents, [(leaf_path, leaf_file), (time_path, times), (bundle, file)]))
    }

    /// A tile of leaf hashes that are under the root, and its file.
    async fn leaves(&self, tile: TilePath) -> Result<(Tile, Bytes)> {
        let (file, none) = (self.source.file(tile).await?, HashMap::default());
        let leaves: merkle::Tree = hashes(tile, &file)?.collect();
        let signed = match tile.width {
            WIDTH => leaves.root() == self.tree.nodes(&none)(HEIGHT, tile.number),
            _ => file == self.tree.tile(0, tile.items(), &none),
        };
        let (first, last) = (tile.items().start, tile.items().end - 1);
        require!(
            signed,
            LogDiverged,
            "entries {first} to {last}: the hashes in {tile} are not the ones that the checkpoint signs"
        );
        Ok((Arc::new(leaves), file))
    }
}

fn hashes(tile: TilePath, file: &[u8]) -> Result<impl Iterator<Item = Hash>> {
    require!(file.len() as u64 == 32 * tile.width, LogDiverged, "{tile} is missing, or has the wrong length");
    Ok(file.as_chunks().0.iter().copied().map(Hash))
}

/// A refusal that says which entry it is about.
pub fn about_entry(index: u64) -> impl Fn(Refusal) -> Refusal {
    move |refusal| refusal.about(format_args!("entry {index}"))
}

fn verify(start: u64, documents: &[Bytes], times: &[u8]) -> Result<Vec<Proven>, Refusal> {
    let times = times.as_chunks().0.iter().map(|time| Timestamp::from_millis(i64::from_be_bytes(*time)));
    let verified = Verified::<Entry>::parse_all(documents).into_iter().zip(documents);
    let proven = verified.zip(times).zip(start..).map(|(((entry, document), at), index)| {
        let entry = entry.map_err(about_entry(index))?;
        require!(entry.bytes() == document, DocumentInvalid, "entry {index}: it is not in canonical form");
        Ok((index, at, entry))
    });
    proven.collect()
}

/// What has become of the first entry of a tile that differs from the signed `leaves`.
fn damage(start: u64, at: usize, leaves: &[Hash], found: &[Hash]) -> Refusal {
    let Some(signed) = leaves.get(at) else {
        return refusal!(LogDiverged, "the bundle before it holds more than the checkpoint signs");
    };
    match (found.iter().position(|hash| hash == signed), found.get(at)) {
        (Some(moved), _) => {
            refusal!(LogDiverged, "it has been reordered, and stands at {}", start + moved as u64)
        }
        (None, Some(other)) if !leaves.contains(other) => {
            refusal!(
                LogDiverged,
                "it has been changed: its hash is {other}, and the checkpoint signs {signed}"
            )
        }
        (None, _) => refusal!(LogDiverged, "it has been removed"),
    }
}
