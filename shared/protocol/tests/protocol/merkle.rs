use proptest::prelude::*;
use sha2::{Digest, Sha256};
use trustmesh_protocol::{
    Reason,
    merkle::{self, Hash, Tree, verify_consistency, verify_inclusion},
};

use crate::{reason, seeded};

const INVALID: Option<Reason> = Some(Reason::MerkleProofInvalid);

/// The recursions of RFC 6962, section 2.1, which share nothing with the code under test.
mod naive {
    use super::{Digest, Hash, Sha256};

    fn split(size: usize) -> usize {
        size.next_power_of_two() / 2
    }

    pub fn root(entries: &[Vec<u8>]) -> Hash {
        let preimage = match entries {
            [] => Vec::new(),
            [entry] => [&[0], &entry[..]].concat(),
            _ => {
                let (left, right) = entries.split_at(split(entries.len()));
                [&[1][..], &root(left).0, &root(right).0].concat()
            }
        };
        Hash(Sha256::digest(preimage).into())
    }

    pub fn path(index: usize, entries: &[Vec<u8>]) -> Vec<Hash> {
        let (left, right) = entries.split_at(split(entries.len()));
        match entries.len() {
            1 => Vec::new(),
            _ if index < left.len() => [path(index, left), vec![root(right)]].concat(),
            _ => [path(index - left.len(), right), vec![root(left)]].concat(),
        }
    }

    pub fn subproof(old: usize, entries: &[Vec<u8>], known: bool) -> Vec<Hash> {
        let (left, right) = entries.split_at(split(entries.len()));
        if old == entries.len() {
            Vec::from_iter((!known).then(|| root(entries)))
        } else if old <= left.len() {
            [subproof(old, left, known), vec![root(right)]].concat()
        } else {
            [subproof(old - left.len(), right, false), vec![root(left)]].concat()
        }
    }
}

fn tree(size: u64) -> Tree {
    (0..size).map(|index| merkle::leaf_hash(&index.to_be_bytes())).collect()
}

/// Each proof that differs by one hash: changed, dropped or added; and the empty one.
fn spoiled(proof: &[Hash]) -> Vec<Vec<Hash>> {
    let mut others = vec![Vec::new(), [proof, &[Hash::default()]].concat()];
    for at in 0..proof.len() {
        let (before, after) = (&proof[..at], &proof[at + 1..]);
        others.push([before, after].concat());
        others.push([before, &[Hash::default()], after].concat());
        others.push([before, &[proof[at]; 2], after].concat());
    }
    others.retain(|other| other != proof);
    others
}

#[test]
fn an_inclusion_proof_holds_only_as_it_was_made() {
    let tree = tree(18);
    let root = |size| merkle::root(size, &tree.nodes());
    for (size, index) in (1..=17).flat_map(|size| (0..size).map(move |index| (size, index))) {
        let (leaf, proof) =
            (tree.level(0)[index as usize], merkle::inclusion_proof(index, size, &tree.nodes()));
        assert_eq!(verify_inclusion(leaf, index, size, &proof, root(size)), Ok(()));
        assert_eq!(reason(verify_inclusion(Hash::default(), index, size, &proof, root(size))), INVALID);
        for other in spoiled(&proof) {
            assert_eq!(reason(verify_inclusion(leaf, index, size, &other, root(size))), INVALID);
        }
        for other in (0..=size + 1).chain([u64::MAX]).filter(|other| *other != index) {
            assert_eq!(reason(verify_inclusion(leaf, other, size, &proof, root(size))), INVALID);
        }
        for other in (0..=18).filter(|other| *other != size) {
            assert_eq!(reason(verify_inclusion(leaf, index, other, &proof, root(other))), INVALID);
        }
    }
}

#[test]
fn a_root_is_not_its_own_leaf_in_a_larger_tree() {
    let root = tree(2).root();
    assert_eq!(reason(verify_inclusion(root, 0, 2, &[], root)), INVALID);
}

#[test]
fn a_consistency_proof_holds_only_as_it_was_made() {
    let tree = tree(17);
    let head = |size| (size, merkle::root(size, &tree.nodes()));
    for (size, old) in (0..=17).flat_map(|size| (0..=size).map(move |old| (size, old))) {
        let proof = merkle::consistency_proof(old, size, &tree.nodes());
        assert_eq!(verify_consistency(head(old), head(size), &proof), Ok(()));
        assert_eq!(reason(verify_consistency((old, Hash::default()), head(size), &proof)), INVALID);
        for other in spoiled(&proof) {
            assert_eq!(reason(verify_consistency(head(old), head(size), &other)), INVALID);
        }
        // Every tree extends the empty one.
        if old > 0 || size == 0 {
            assert_eq!(reason(verify_consistency(head(old), (size, Hash::default()), &proof)), INVALID);
        }
        if old < size {
            assert_eq!(reason(verify_consistency(head(size), head(old), &proof)), INVALID);
        }
    }
}

#[test]
fn the_largest_sizes_do_not_overflow() {
    let (hash, sizes) = (Hash::default(), [1, 1 << 63, (1 << 63) + 1, u64::MAX - 1]);
    for position in sizes {
        assert_eq!(reason(verify_inclusion(hash, position, u64::MAX, &[hash; 64], hash)), INVALID);
        assert_eq!(reason(verify_consistency((position, hash), (u64::MAX, hash), &[hash; 64])), INVALID);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn roots_and_proofs_of_any_earlier_size_are_those_of_rfc_6962(
        entries in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..4), 1..300),
        size: prop::sample::Index,
        index: prop::sample::Index,
    ) {
        let tree: Tree = entries.iter().map(|entry| merkle::leaf_hash(entry)).collect();
        let entries = &entries[..=size.index(entries.len())];
        let (size, index, nodes) = (entries.len() as u64, index.index(entries.len()), tree.nodes());
        prop_assert_eq!(merkle::root(0, &nodes), naive::root(&[]));
        prop_assert_eq!(merkle::root(size, &nodes), naive::root(entries));
        prop_assert_eq!(merkle::inclusion_proof(index as u64, size, &nodes), naive::path(index, entries));
        let consistency = merkle::consistency_proof(index as u64 + 1, size, &nodes);
        prop_assert_eq!(consistency, naive::subproof(index + 1, entries, true));
    }
}
