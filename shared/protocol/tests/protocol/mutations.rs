use std::sync::LazyLock;

use proptest::{prelude::*, sample::Index};
use serde_json::Value;
use trustmesh_protocol::{
    Did, Duration, Key, Timestamp,
    checkpoint::{Checkpoint, LogProof},
    documents::Policy,
    inspect::{Given, inspect},
    json,
    note::VerifierKey,
    token::Claims,
    wallet::{Claim, Wallet},
};

use crate::{inspection::signed_documents, policies, samples::*, seeded, spore, tokens};

static PINNED: LazyLock<Vec<VerifierKey>> =
    LazyLock::new(|| [Log::home().pinned(), Log::new(issuer(), 0).pinned()].concat());

static SIGNED: LazyLock<Vec<Vec<u8>>> =
    LazyLock::new(|| signed_documents().iter().chain([&Log::home().disclosure()]).map(bytes).collect());

static OTHERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let texts = [
        Log::home().proof(1, 3).to_string(),
        Log::home().checkpoint(3),
        PINNED[0].to_string(),
        policies::file(),
        tokens::claims().sign(&issuer()).unwrap(),
        issuer().to_pem(),
        issuer().did().to_string(),
        format!("eip155:8453:{}:12", Wallet([7; 20])),
        "2027-01-02T09:00:00.5+01:00".into(),
        "1d 2h 30m".into(),
    ];
    texts
        .into_iter()
        .chain([spore::export(), spore::portable(), spore::artifact()].iter().map(Value::to_string))
        .collect()
});

/// Where to edit, how many bytes to take out, and what to put in.
fn edits() -> impl Strategy<Value = Vec<(Index, usize, Vec<u8>)>> {
    let words = [
        "",
        " ",
        "\"",
        "\\",
        "\\u",
        "\\ud800",
        "{",
        "]",
        ",",
        ":",
        "\n",
        "\n\n",
        "é",
        "-",
        "0",
        "e999",
        "99999999999999999999",
    ];
    let word = prop::sample::select(words.to_vec()).prop_map(|word| word.as_bytes().to_vec());
    let insert = prop_oneof![3 => word, 1 => prop::collection::vec(any::<u8>(), 1..3)];
    prop::collection::vec((any::<Index>(), 0..3_usize, insert), 1..4)
}

fn mutate(original: &[u8], edits: Vec<(Index, usize, Vec<u8>)>) -> Vec<u8> {
    let mut input = original.to_vec();
    for (at, removed, inserted) in edits {
        let at = at.index(input.len() + 1);
        input.splice(at..input.len().min(at + removed), inserted);
    }
    input
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_mutated_document_verifies_only_if_it_is_the_same_json(pick: Index, edits in edits()) {
        let original = pick.get(&SIGNED);
        let input = mutate(original, edits);
        let valid = inspect(&input, Given { log_keys: &PINNED, ..Given::at(NOW) }).is_ok();
        prop_assert_eq!(valid, json::canonicalize(&input) == json::canonicalize(original));
    }

    #[test]
    fn no_reader_panics_on_mutated_input(pick: Index, edits in edits()) {
        let input = mutate(pick.get(&OTHERS).as_bytes(), edits);
        let text = String::from_utf8_lossy(&input);
        let _ = inspect(&input, Given::at(NOW));
        let _ = LogProof::from_file(&input).and_then(|proof| proof.verify(Default::default(), &PINNED));
        let _ = (Checkpoint::open(&text, &PINNED), text.parse::<VerifierKey>(), Policy::from_toml(&input));
        let _ = (Key::from_pem(&input), Did::from_file(&input), Claims::open(&text, &issuer().did()));
        let _ = (text.parse::<Claim>(), text.parse::<Timestamp>(), text.parse::<Duration>());
    }
}
