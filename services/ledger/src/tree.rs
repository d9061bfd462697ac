//! The log's Merkle tree, in tiles of 256 nodes. Full tiles of leaves stay in Postgres; the rest, a 256th of
//! the whole, is here. Tiles are shared, so a copy is cheap and a reader's tree never changes under it.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;
pub use trustmesh_protocol::tiles::WIDTH;
use trustmesh_protocol::{
    merkle::{self, Hash},
    tiles::HEIGHT,
};

/// The subtree over one tile.
pub type Tile = Arc<merkle::Tree>;

/// The tree, less its full tiles of leaves.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    full_tiles: u64,
    /// The leaves after the last full tile.
    edge: Tile,
    /// The tiles of each level above the leaves', of which only the last may be partial.
    upper: Vec<Vec<Tile>>,
}

impl Tree {
    /// The tree over full tiles with these roots.
    pub fn over_tiles(roots: impl IntoIterator<Item = Hash>) -> Self {
        let mut tree = Self::default();
        roots.into_iter().for_each(|root| tree.push_tile(root));
        tree
    }

    /// The number of leaves.
    pub fn size(&self) -> u64 {
        self.full_tiles * WIDTH + self.edge.size()
    }

    /// The root over all leaves.
    pub fn root(&self) -> Hash {
        merkle::root(self.size(), &self.nodes(&HashMap::default()))
    }

    /// Adds a leaf. If that fills a tile, returns it with its number, to be stored.
    pub fn push(&mut self, leaf: Hash) -> Option<(u64, Tile)> {
        Arc::make_mut(&mut self.edge).push(leaf);
        (self.edge.size() == WIDTH).then(|| {
            let full = std::mem::take(&mut self.edge);
            self.push_tile(full.root());
            (self.full_tiles - 1, full)
        })
    }

    /// The number of the stored tile that holds a leaf; `None` if the leaf is in memory.
    pub fn stored_tile(&self, leaf: u64) -> Option<u64> {
        Some(leaf / WIDTH).filter(|number| *number < self.full_tiles)
    }

    /// This tree as a source of nodes. `stored` holds the tile of each leaf that a proof will pass through.
    pub fn nodes<'a>(&'a self, stored: &'a HashMap<u64, Tile>) -> impl Fn(u32, u64) -> Hash {
        move |level, position| {
            let (stratum, height) = ((level / HEIGHT) as usize, level % HEIGHT);
            let (number, offset) = (position / (WIDTH >> height), position % (WIDTH >> height));
            let tile = match stratum {
                0 if number == self.full_tiles => &self.edge,
                0 => &stored[&number],
                _ => &self.upper[stratum - 1][number as usize],
            };
            tile.level(height)[offset as usize]
        }
    }

    /// The contents of the tile that lists these `hashes` of a level. At level 0, `stored` holds it if it is full.
    pub fn tile(&self, level: u8, hashes: Range<u64>, stored: &HashMap<u64, Tile>) -> Vec<u8> {
        let node = self.nodes(stored);
        hashes.flat_map(|position| node(HEIGHT * u32::from(level), position).0).collect()
    }

    fn push_tile(&mut self, mut root: Hash) {
        self.full_tiles += 1;
        for tiles in &mut self.upper {
            if tiles.last().is_none_or(|last| last.size() == WIDTH) {
                tiles.push(Tile::default());
            }
            let end = tiles.len() - 1;
            let last = Arc::make_mut(&mut tiles[end]);
            last.push(root);
            if last.size() < WIDTH {
                return;
            }
            root = last.root();
        }
        self.upper.push(vec![Arc::new([root].into_iter().collect())]);
    }
}
