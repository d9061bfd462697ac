//! Merkle trees (RFC 6962), signed notes, and entries of other people's logs.

use std::path::Path;

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use trustmesh_protocol::{
    Refusal,
    checkpoint::{LogProof, restore_text},
    merkle::{self, Hash, Tree},
    note::{Note, VerifierKey},
};

use super::{Tally, read_json, read_text, same};
use crate::files;

pub fn tree(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    struct Vector {
        leaves_hex: Vec<String>,
        node_hashes_by_level_hex: Vec<Vec<String>>,
        roots_by_size_hex: Vec<String>,
    }

    let vector: Vector = read_json(file)?;
    let leaves = vector.leaves_hex.iter().map(|leaf| Ok(merkle::leaf_hash(&hex::decode(leaf)?)));
    let tree = leaves.collect::<Result<Tree>>()?;
    for (level, expected) in (0..).zip(vector.node_hashes_by_level_hex) {
        let nodes: Vec<_> = tree.level(level).iter().map(|node| hex::encode(node.0)).collect();
        tally.record(format_args!("level {level}"), same(nodes, expected));
    }
    for (size, expected) in (0..).zip(vector.roots_by_size_hex) {
        ensure!(size <= tree.size(), "there are more roots than leaves");
        let root = merkle::root(size, &tree.nodes());
        tally.record(format_args!("root of {size}"), same(hex::encode(root.0), expected));
    }
    Ok(())
}

pub fn inclusion(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Case {
        leaf_hash: Hash,
        leaf_idx: u64,
        tree_size: u64,
        root: Hash,
        proof: Option<Vec<Hash>>,
        want_err: bool,
    }

    let Case { leaf_hash, leaf_idx, tree_size, root, proof, want_err } = read_json(file)?;
    let verdict = merkle::verify_inclusion(leaf_hash, leaf_idx, tree_size, &proof.unwrap_or_default(), root);
    tally.record("", as_wanted(verdict, want_err));
    Ok(())
}

pub fn consistency(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Case {
        size1: u64,
        size2: u64,
        root1: Hash,
        root2: Hash,
        proof: Option<Vec<Hash>>,
        want_err: bool,
    }

    let Case { size1, size2, root1, root2, proof, want_err } = read_json(file)?;
    let verdict = merkle::verify_consistency((size1, root1), (size2, root2), &proof.unwrap_or_default());
    tally.record("", as_wanted(verdict, want_err));
    Ok(())
}

fn as_wanted(verdict: Result<(), Refusal>, want_err: bool) -> Result<()> {
    ensure!(!want_err || verdict.is_err(), "a bad proof passed");
    if want_err { Ok(()) } else { Ok(verdict?) }
}

/// A `.vkey` must read back as it is written; any other file is a note that the key of the same name has signed.
pub fn note(file: &Path, tally: &mut Tally) -> Result<()> {
    let key_file = file.with_extension("vkey");
    let keys = [files::log_key(&key_file)?];
    tally.check("", || {
        if file == key_file {
            return same(keys[0].to_string(), read_text(file)?.trim());
        }
        let note = files::parse(file, restore_text)?;
        Note::parse(&note)?.signer(&keys)?;
        ensure!(Note::parse(&format!("!{note}"))?.signer(&keys).is_err(), "another text passed");
        Ok(())
    });
    Ok(())
}

pub fn logged_entry(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    struct Case {
        leaf_b64: String,
        index: u64,
        tree_size: u64,
        proof_b64: Vec<Hash>,
        checkpoint: String,
        vkey: VerifierKey,
    }

    let Case { leaf_b64, index, tree_size, proof_b64: hashes, checkpoint, vkey } = read_json(file)?;
    tally.check("", || {
        let proof: LogProof = LogProof { index, hashes, checkpoint }.to_string().parse()?;
        let (leaf, pinned) = (merkle::leaf_hash(&BASE64_STANDARD.decode(leaf_b64)?), [vkey]);
        same(proof.verify(leaf, &pinned)?.size, tree_size)?;
        as_wanted(proof.verify(Hash::default(), &pinned).map(drop), true)
    });
    Ok(())
}
