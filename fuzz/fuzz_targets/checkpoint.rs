//! Notes, checkpoints and proof files, and the Merkle checks on whatever numbers they hold.

#![no_main]

use trustmesh_fuzz::{key, pinned};
use trustmesh_protocol::{
    checkpoint::{Checkpoint, LogProof},
    merkle::{self, Hash},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(proof) = LogProof::from_file(input) else { return };
    assert_eq!(proof.to_string().parse().as_ref(), Ok(&proof));
    let pinned = pinned();
    let _ = proof.verify(Hash::default(), &pinned);

    let text = proof.checkpoint.rfind("\n\n").map_or(&*proof.checkpoint, |blank| &proof.checkpoint[..=blank]);
    let Ok(checkpoint) = Checkpoint::open(&pinned[0].sign(&key(), text), &pinned) else { return };
    let _ = checkpoint.includes(Hash::default(), proof.index, &proof.hashes);
    let _ = merkle::verify_consistency(
        (proof.index, Hash::default()),
        (checkpoint.size, checkpoint.root),
        &proof.hashes,
    );
});
