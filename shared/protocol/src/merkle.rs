//! RFC 6962 Merkle trees: roots, and proofs of inclusion and consistency.
//!
//! Proofs are built from any source of nodes, a function from a level and a position to the hash of that
//! complete subtree, so that a log on disk and a [`Tree`] in memory share the code.

use std::{fmt, ops::Range, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

use crate::{Refusal, Result, refusal, require};

/// The hash of a leaf or a node, written in base64.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Hash(pub [u8; 32]);

/// `SHA-256(0x00 ‖ entry)`
pub fn leaf_hash(entry: &[u8]) -> Hash {
    Hash(Sha256::new().chain_update([0]).chain_update(entry).finalize().into())
}

/// `SHA-256(0x01 ‖ left ‖ right)`
pub fn node_hash(left: &Hash, right: &Hash) -> Hash {
    Hash(Sha256::new().chain_update([1]).chain_update(left.0).chain_update(right.0).finalize().into())
}

/// The root of the first `size` leaves.
pub fn root(size: u64, node: &impl Fn(u32, u64) -> Hash) -> Hash {
    if size == 0 { Hash(Sha256::digest([]).into()) } else { subtree(0..size, node) }
}

/// The proof that leaf `index` is in the tree of `size` leaves. The caller ensures `index < size`.
pub fn inclusion_proof(index: u64, size: u64, node: &impl Fn(u32, u64) -> Hash) -> Vec<Hash> {
    let (_, siblings) = descend(index, size, |leaves| leaves.end - leaves.start == 1);
    siblings.into_iter().map(|sibling| subtree(sibling, node)).collect()
}

/// The proof that the tree of `size` leaves extends that of `old`. The caller ensures `old <= size`.
pub fn consistency_proof(old: u64, size: u64, node: &impl Fn(u32, u64) -> Hash) -> Vec<Hash> {
    if old == 0 {
        return Vec::new();
    }
    let (last, siblings) = descend(old - 1, size, |leaves| leaves.end == old);
    // A subtree that starts at 0 is the old tree itself, whose root the verifier has.
    let seed = (last.start != 0).then_some(last);
    seed.into_iter().chain(siblings).map(|leaves| subtree(leaves, node)).collect()
}

/// Checks an inclusion proof against a root that the caller trusts.
pub fn verify_inclusion(leaf: Hash, index: u64, size: u64, proof: &[Hash], root: Hash) -> Result<()> {
    require!(index < size, MerkleProofInvalid, "index {index} is not in a tree of {size} entries");
    let (_, siblings) = descend(index, size, |leaves| leaves.end - leaves.start == 1);
    let (found, needed) = (proof.len(), siblings.len());
    require!(
        found == needed,
        MerkleProofInvalid,
        "the proof has {found} hashes; index {index} of {size} needs {needed}"
    );
    let reached = siblings.iter().zip(proof).fold(leaf, |hash, (sibling, other)| {
        if sibling.start < index { node_hash(other, &hash) } else { node_hash(&hash, other) }
    });
    require!(
        reached == root,
        MerkleProofInvalid,
        "the proof for index {index} does not lead to the root of size {size}"
    );
    Ok(())
}

/// Checks that the tree `new` extends the tree `old`; each is a size and a root.
pub fn verify_consistency(old: (u64, Hash), new: (u64, Hash), proof: &[Hash]) -> Result<()> {
    let ((old_size, old_root), (size, new_root)) = (old, new);
    let invalid =
        || refusal!(MerkleProofInvalid, "the tree of size {size} does not extend that of size {old_size}");
    if old_size > size {
        return Err(invalid());
    }
    if old_size == 0 {
        let empty = Tree::default().root();
        let holds = proof.is_empty() && old_root == empty && (size > 0 || new_root == empty);
        return holds.then_some(()).ok_or_else(invalid);
    }
    let (last, siblings) = descend(old_size - 1, size, |leaves| leaves.end == old_size);
    let (seed, proof) =
        if last.start == 0 { (&old_root, proof) } else { proof.split_first().ok_or_else(invalid)? };
    let reached = siblings.iter().zip(proof).fold((*seed, *seed), |(old, new), (sibling, other)| {
        if sibling.start < old_size {
            (node_hash(other, &old), node_hash(other, &new))
        } else {
            (old, node_hash(&new, other))
        }
    });
    (proof.len() == siblings.len() && reached == (old_root, new_root)).then_some(()).ok_or_else(invalid)
}

/// Walks from the root toward leaf `index` until `arrived`; gives that subtree, and the siblings passed, lowest first.
fn descend(index: u64, size: u64, arrived: impl Fn(&Range<u64>) -> bool) -> (Range<u64>, Vec<Range<u64>>) {
    let (mut leaves, mut siblings) = (0..size, Vec::with_capacity(32));
    while !arrived(&leaves) {
        let (left, right) = split(&leaves);
        let (next, sibling) = if left.contains(&index) { (left, right) } else { (right, left) };
        siblings.push(sibling);
        leaves = next;
    }
    siblings.reverse();
    (leaves, siblings)
}

/// The left child holds the largest power of two that leaves something for the right.
fn split(leaves: &Range<u64>) -> (Range<u64>, Range<u64>) {
    let middle = leaves.start + (1 << (leaves.end - leaves.start - 1).ilog2());
    (leaves.start..middle, middle..leaves.end)
}

fn subtree(leaves: Range<u64>, node: &impl Fn(u32, u64) -> Hash) -> Hash {
    let width = leaves.end - leaves.start;
    if width.is_power_of_two() {
        return node(width.ilog2(), leaves.start / width);
    }
    let (left, right) = split(&leaves);
    node_hash(&subtree(left, node), &subtree(right, node))
}

/// A tree with every complete subtree's hash in memory.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    levels: Vec<Vec<Hash>>,
}

impl Tree {
    /// Adds a leaf.
    pub fn push(&mut self, leaf: Hash) {
        let mut hash = leaf;
        for nodes in &mut self.levels {
            nodes.push(hash);
            match nodes.as_slice() {
                [.., left, right] if nodes.len() % 2 == 0 => hash = node_hash(left, right),
                _ => return,
            }
        }
        self.levels.push(vec![hash]);
    }

    /// The number of leaves.
    pub fn size(&self) -> u64 {
        self.level(0).len() as u64
    }

    /// The complete nodes at a level; the leaves are level 0.
    pub fn level(&self, level: u32) -> &[Hash] {
        self.levels.get(level as usize).map_or(&[], Vec::as_slice)
    }

    /// This tree as a source of nodes.
    pub fn nodes(&self) -> impl Fn(u32, u64) -> Hash {
        |level, position| self.level(level)[position as usize]
    }

    /// The root over all leaves.
    pub fn root(&self) -> Hash {
        root(self.size(), &self.nodes())
    }
}

impl FromIterator<Hash> for Tree {
    fn from_iter<I: IntoIterator<Item = Hash>>(leaves: I) -> Self {
        let mut tree = Self::default();
        leaves.into_iter().for_each(|leaf| tree.push(leaf));
        tree
    }
}

impl TryFrom<&[u8]> for Hash {
    type Error = Refusal;

    fn try_from(bytes: &[u8]) -> Result<Self> {
        bytes
            .try_into()
            .map(Self)
            .map_err(|_| refusal!(MerkleProofInvalid, "a hash has 32 bytes, not {}", bytes.len()))
    }
}

impl FromStr for Hash {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let mut hash = [0; 32];
        let length = BASE64_STANDARD.decode_slice(text, &mut hash);
        require!(length == Ok(hash.len()), MerkleProofInvalid, "{text:?} is not 32 bytes in base64");
        Ok(Self(hash))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(self.0))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

serde_as_text_or_raw!(Hash);
