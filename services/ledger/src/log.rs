//! What this ledger knows to be committed: the tree, the directory and the latest entries.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::RwLock;
use sqlx::PgPool;
use tokio::sync::{Notify, watch};
use trustmesh_api::ledger;
use trustmesh_protocol::{
    Entry, Key, Logged, Timestamp, Topic, Verified,
    checkpoint::{Checkpoint, LogProof},
    merkle::{self, Hash},
    note::VerifierKey,
    refusal, require,
};
use trustmesh_rules::Directory;
use trustmesh_runtime::{Answer, Clock};

use crate::{
    history::Changes,
    store,
    tree::{Tile, Tree, WIDTH},
};

/// How much of the latest entries is kept, so that a follower that keeps up never reads Postgres.
const RECENT_BYTES: usize = 32 << 20;
/// How long a read waits for the log to reach its `min_log_size`.
const PATIENCE: Duration = Duration::from_secs(2);

/// The entries of one commit.
#[derive(Debug)]
pub struct Round {
    pub start: u64,
    pub entries: Vec<(Topic, ledger::Entry)>,
    pub bytes: usize,
    /// The root once they were in.
    pub root: Hash,
}

#[derive(Debug, Default)]
pub struct State {
    pub tree: Arc<Tree>,
    pub directory: Directory,
    pub changes: Changes,
    pub recent: VecDeque<Round>,
    recent_bytes: usize,
    /// When the last entry was logged. The log's time never runs backward.
    pub last_logged: Timestamp,
}

impl State {
    fn apply(&mut self, logged: &Logged) {
        self.directory.apply(logged);
        self.changes.note(&self.directory, logged);
    }
}

#[derive(Debug)]
pub struct Log {
    pub pool: PgPool,
    pub key: Key,
    pub log_key: VerifierKey,
    pub state: RwLock<State>,
    /// The log's size, and a time at which the database held no more than that.
    pub head: watch::Sender<(u64, Timestamp)>,
    /// Asks the sequencer to look for another replica's entries.
    pub behind: Notify,
    clock: Clock,
}

impl Log {
    /// Reads the tree's upper part and the directory's entries, which is all that has to be in memory.
    pub async fn open(pool: PgPool, key: Key, log_key: VerifierKey, clock: Clock) -> Answer<Self> {
        let (size, root) = store::head(&pool).await?;
        let mut tree = Tree::over_tiles(store::tile_roots(&pool, size / WIDTH).await?);
        let mut state = State::default();
        let edge = size / WIDTH * WIDTH..size;
        let entries = store::at(&pool, edge.clone()).await?;
        for entry in &entries {
            tree.push(merkle::leaf_hash(&entry.document));
        }
        require!(
            (tree.size(), tree.root()) == (size, root),
            LogDiverged,
            "the stored entries do not add up to the stored root of size {size}: {}; run `trustmesh restore` from a mirror",
            damage(edge, &entries)
        );
        if let Some(last) = store::at(&pool, size.checked_sub(1)).await?.pop() {
            state.last_logged = Timestamp::from_millis(last.logged_at);
        }
        let mut next = 0;
        while next < size {
            let entries;
            (entries, next) = store::read(&pool, next..size, Topic::Directory).await?;
            for entry in entries {
                state.apply(&entry.parse()?);
            }
        }
        state.tree = Arc::new(tree);
        let head = watch::Sender::new((size, Timestamp::default()));
        Ok(Self { pool, key, log_key, state: RwLock::new(state), head, behind: Notify::new(), clock })
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn tree(&self) -> Arc<Tree> {
        self.state.read().tree.clone()
    }

    pub fn with_directory<T>(&self, read: impl FnOnce(&Directory) -> T) -> T {
        read(&self.state.read().directory)
    }

    /// The tree, once it has at least `min_log_size` entries.
    pub async fn tree_at_least(&self, min_log_size: u64) -> Answer<Arc<Tree>> {
        if self.head.borrow().0 < min_log_size {
            self.behind.notify_one();
            let mut head = self.head.subscribe();
            let reached = tokio::time::timeout(PATIENCE, head.wait_for(|(size, _)| *size >= min_log_size))
                .await
                .is_ok();
            require!(
                reached,
                Unavailable,
                "the log has {} entries, short of `min_log_size` {min_log_size}",
                self.tree().size()
            );
        }
        Ok(self.tree())
    }

    /// The tree with everything that any replica has acknowledged so far.
    pub async fn latest_tree(&self) -> Answer<Arc<Tree>> {
        self.tree_at_least(store::head(&self.pool).await?.0).await
    }

    /// Takes in entries that are committed, and the tree that they make. Only the sequencer calls this.
    pub fn extend(&self, tree: Tree, entries: &[Logged]) {
        let round = Round {
            start: tree.size() - entries.len() as u64,
            entries: entries.iter().map(|logged| (logged.entry().topic(), logged.into())).collect(),
            bytes: entries.iter().map(|logged| logged.document().bytes().len()).sum(),
            root: tree.root(),
        };
        let mut state = self.state.write();
        entries.iter().for_each(|logged| state.apply(logged));
        state.last_logged = entries.last().map_or(state.last_logged, |last| last.at);
        state.tree = Arc::new(tree);
        state.recent_bytes += round.bytes;
        state.recent.push_back(round);
        while state.recent_bytes > RECENT_BYTES {
            state.recent_bytes -= state.recent.pop_front().map_or(0, |oldest| oldest.bytes);
        }
    }

    /// A checkpoint of a committed tree.
    pub fn checkpoint(&self, tree: &Tree) -> String {
        Checkpoint { log: self.log_key.clone(), size: tree.size(), root: tree.root() }.sign(&self.key)
    }

    /// The stored tiles that hold these leaves of a tree.
    pub async fn tiles_of(
        &self,
        tree: &Tree,
        leaves: impl IntoIterator<Item = u64>,
    ) -> Answer<HashMap<u64, Tile>> {
        let numbers = leaves.into_iter().filter_map(|leaf| tree.stored_tile(leaf)).map(store::position);
        store::tiles(&self.pool, numbers.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
            .await
    }

    /// The root that the log had at an earlier size.
    pub async fn root_at(&self, tree: &Tree, size: u64) -> Answer<Hash> {
        let tiles = self.tiles_of(tree, size.checked_sub(1).filter(|_| !size.is_multiple_of(WIDTH))).await?;
        Ok(merkle::root(size, &tree.nodes(&tiles)))
    }

    /// Refuses with `LOG_DIVERGED` unless the tree extends one that was seen before.
    pub async fn require_extends(&self, tree: &Tree, size: u64, root: Hash) -> Answer<()> {
        require!(
            size <= tree.size(),
            LogDiverged,
            "the log has {} entries, but it has been seen with {size}",
            tree.size()
        );
        let found = self.root_at(tree, size).await?;
        require!(
            found == root,
            LogDiverged,
            "the log's root at size {size} is {found}, but it has been seen as {root}"
        );
        Ok(())
    }

    /// The proof of each entry, all to one checkpoint of `tree`.
    pub async fn prove(&self, tree: &Tree, indexes: &[u64]) -> Answer<Vec<LogProof>> {
        if let Some(index) = indexes.iter().find(|index| **index >= tree.size()) {
            return Err(
                refusal!(Unavailable, "entry {index} is newer than this replica's tree; try again").into()
            );
        }
        let (tiles, checkpoint) =
            (self.tiles_of(tree, indexes.iter().copied()).await?, self.checkpoint(tree));
        let proof = |&index| {
            let hashes = merkle::inclusion_proof(index, tree.size(), &tree.nodes(&tiles));
            LogProof { index, hashes, checkpoint: checkpoint.clone() }
        };
        Ok(indexes.iter().map(proof).collect())
    }
}

/// What can be said of the entries past the last full tile, which have no stored hashes to compare with.
fn damage(edge: Range<u64>, entries: &[ledger::Entry]) -> String {
    let named = edge.clone().enumerate().find_map(|(at, index)| match entries.get(at) {
        Some(entry) if entry.index == index => Verified::<Entry>::parse(&entry.document)
            .is_err()
            .then(|| format!("entry {index} has been changed")),
        _ => Some(format!("entry {index} has been removed")),
    });
    named.unwrap_or_else(|| {
        format!("entries from {} on have been reordered, or a tile is damaged", edge.start)
    })
}
