use trustmesh_protocol::{
    Reason,
    checkpoint::{Checkpoint, LogProof},
    note::VerifierKey,
};

use crate::{reason, samples::*};

fn open(note: &str) -> Option<Reason> {
    reason(Checkpoint::open(note, &Log::home().pinned()))
}

/// The signature line of another key over the same text.
fn cosignature(note: &str, name: &str, number: u8) -> String {
    let text = &note[..=note.rfind("\n\n").unwrap()];
    VerifierKey::new(name, key(number).did()).unwrap().sign(&key(number), text)[text.len() + 1..].to_owned()
}

#[test]
fn a_proof_to_a_root_that_no_pinned_key_signed_is_invalid() {
    let (home, own) = (Log::home(), Log::new(agent(), 3));
    let (entry, proof) = (leaf(&own.entries[0]), own.proof(0, 3));
    assert_eq!(reason(proof.verify(entry, &own.pinned())), None);
    assert_eq!(reason(proof.verify(entry, &home.pinned())), Some(Reason::CheckpointInvalid));
    assert_eq!(reason(proof.verify(entry, &[])), Some(Reason::CheckpointInvalid));
}

#[test]
fn a_proof_with_the_checkpoint_of_another_size_is_invalid() {
    let log = Log::new(key(4), 8);
    for size in 1..=8 {
        let proof = LogProof { checkpoint: log.checkpoint(size), ..log.proof(2, 6) };
        let expected = (size != 6).then_some(Reason::MerkleProofInvalid);
        assert_eq!(reason(proof.verify(leaf(&log.entries[2]), &log.pinned())), expected);
    }
}

#[test]
fn signatures_by_unknown_keys_are_ignored() {
    let note = Log::home().checkpoint(3);
    let (text, ours) = note.split_once("\n\n").unwrap();
    let others: String = (10..30).map(|number| cosignature(&note, "witness.example", number)).collect();
    let namesake = cosignature(&note, MESH, 9);
    assert_eq!(open(&format!("{note}{others}")), None);
    assert_eq!(open(&format!("{text}\n\n{namesake}{others}{ours}")), None);
    assert_eq!(open(&format!("{text}\n\n{namesake}{others}")), Some(Reason::CheckpointInvalid));
    assert_eq!(open(&format!("{note}{}", others.repeat(5))), Some(Reason::CheckpointInvalid));
}

#[test]
fn a_checkpoint_that_was_changed_or_cut_is_invalid() {
    let note = Log::home().checkpoint(3);
    assert_eq!(open(&note.replace("\n3\n", "\n4\n")), Some(Reason::CheckpointInvalid));
    let pinned = Log::home().pinned();
    for end in (0..note.len()).filter(|end| note.is_char_boundary(*end)) {
        assert_eq!(reason(Checkpoint::open(&note[..end], &pinned)), Some(Reason::CheckpointInvalid));
    }
}

#[test]
fn a_well_signed_note_must_also_be_a_checkpoint_of_that_log() {
    let log = Log::home();
    let (root, signed) = (log.tree.root(), |text: String| open(&log.pinned()[0].sign(&log.key, &text)));
    assert_eq!(signed(format!("{MESH}\n3\n{root}\nan extension\n")), None);
    let others = [
        format!("other.example\n3\n{root}\n"),
        format!("{MESH}\n03\n{root}\n"),
        format!("{MESH}\n+3\n{root}\n"),
        format!("{MESH}\n18446744073709551616\n{root}\n"),
        format!("{MESH}\n3\nAAAA\n"),
        format!("{MESH}\n3\n"),
        format!("{MESH}\n3\n{root}\n\nmore\n"),
    ];
    for text in others {
        assert_eq!(signed(text.clone()), Some(Reason::CheckpointInvalid), "{text}");
    }
}

#[test]
fn a_proof_file_reads_back_however_it_was_saved() {
    for proof in [Log::home().proof(1, 3), Log::home().proof(0, 1)] {
        let text = proof.to_string();
        let extra = text.replacen('\n', "\nextra AAAA\n", 1);
        for file in
            [format!("\u{feff}{}", text.replace('\n', "\r\n")), text.trim_end().to_owned(), extra, text]
        {
            assert_eq!(LogProof::from_file(file.as_bytes()).as_ref(), Ok(&proof));
        }
    }
}

#[test]
fn a_malformed_proof_file_is_refused() {
    let text = Log::home().proof(1, 3).to_string();
    for (from, to) in
        [("@v1", "@v2"), ("index 1", "index 01"), ("index 1\n", ""), ("=\n", "\n"), ("\n\n", "\n")]
    {
        assert_eq!(
            reason(text.replacen(from, to, 1).parse::<LogProof>()),
            Some(Reason::MerkleProofInvalid),
            "{from}"
        );
    }
}

#[test]
fn a_verifier_key_reads_back_and_its_id_must_fit() {
    for number in 0..20 {
        let verifier = VerifierKey::new(MESH, key(number).did()).unwrap();
        assert_eq!(format!("{verifier}\r\n").parse().as_ref(), Ok(&verifier));
        assert!(format!("x{verifier}").parse::<VerifierKey>().is_err());
    }
    for name in ["", "a b", "a+b", "a\nb"] {
        assert!(VerifierKey::new(name, issuer().did()).is_err());
    }
}
