use alloy_primitives::{U256, U512, hex, uint};
use ed25519_dalek::{Signature, Verifier, VerifyingKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha512};
use trustmesh_protocol::{Did, Key, Reason, Verified, documents::Receipt};

use crate::{reason, samples::*};

/// The field's modulus, and the order of the base point.
const P: U256 = uint!(0x7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed_U256);
const L: U256 = uint!(0x1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed_U256);
const SIGN: U256 = uint!(0x8000000000000000000000000000000000000000000000000000000000000000_U256);

/// Every encoding of a point of small order, the second spellings among them.
fn small_order_points() -> Vec<[u8; 32]> {
    let eighth =
        U256::from_le_bytes(hex!("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05"));
    let ys = [U256::ZERO, U256::ONE, P - U256::ONE, eighth, P - eighth, P, P + U256::ONE];
    ys.into_iter().flat_map(|y| [y, y | SIGN]).map(|point| point.to_le_bytes()).collect()
}

/// Adding the point of order two turns (x, y) into (-x, -y).
fn plus_order_two(point: &[u8; 32]) -> [u8; 32] {
    let point = U256::from_le_bytes(*point);
    ((P - (point & !SIGN)) | (!point & SIGN)).to_le_bytes()
}

/// The secret scalar of `key(number)`.
fn scalar(number: u8) -> U256 {
    let mut scalar: [u8; 32] = Sha512::digest([number; 32])[..32].try_into().unwrap();
    scalar[0] &= 248;
    scalar[31] = scalar[31] & 127 | 64;
    U256::from_le_bytes(scalar)
}

/// Signs with the issuer's scalar, under a public key and a commitment of the caller's choice.
fn signed_by_hand(public: [u8; 32], commitment: [u8; 32], nonce: U256, id: usize) -> (Value, [u8; 64]) {
    let issuer = Did::from_bytes(&public).unwrap();
    let document = with(receipt(json!({ "id": id.to_string() })), json!({ "issuer": issuer }));
    let challenge = Sha512::digest([&commitment[..], &public, unsigned(&document).as_bytes()].concat());
    let challenge = (U512::from_le_slice(&challenge) % U512::from(L)).to::<U256>();
    let response = challenge.mul_mod(scalar(1), L).add_mod(nonce, L).to_le_bytes::<32>();
    let signature: [u8; 64] = [commitment, response].concat().try_into().unwrap();
    (with_signature(document, &signature), signature)
}

/// Signatures with a small-order part in the commitment or in the key.
fn tainted() -> Vec<(Value, [u8; 64])> {
    let (public, commitment) = (*issuer().did().as_bytes(), *key(9).did().as_bytes());
    let pure = small_order_points().into_iter().map(|point| signed_by_hand(public, point, U256::ZERO, 0));
    let mixed = (0..4).flat_map(|id| {
        [
            signed_by_hand(public, plus_order_two(&commitment), scalar(9), id),
            signed_by_hand(plus_order_two(&public), commitment, scalar(9), id),
        ]
    });
    pure.chain(mixed).collect()
}

fn verdicts(documents: &[Value]) -> Vec<Option<Reason>> {
    Verified::<Receipt>::parse_all(documents.iter().map(bytes)).into_iter().map(reason).collect()
}

fn did_text(key: &[u8]) -> String {
    format!("did:key:z{}", bs58::encode([&[0xed, 0x01], key].concat()).into_string())
}

#[test]
fn a_small_order_part_gets_one_verdict_alone_and_in_any_batch() {
    let (good, bad) = (receipt(json!({})), with(receipt(json!({})), json!({ "score": 0 })));
    for (document, signature) in tainted() {
        let verified = Verified::<Receipt>::parse(&bytes(&document)).unwrap();
        assert!(verified.header().issuer.signed(unsigned(&document).as_bytes(), &signature));
        for size in [1, 2, 3, 8] {
            let mut batch = vec![good.clone(); size];
            batch[size / 2] = document.clone();
            assert_eq!(verdicts(&batch), vec![None; size]);
            batch.push(bad.clone());
            assert_eq!(verdicts(&batch), [vec![None; size], vec![Some(Reason::SignatureInvalid)]].concat());
        }
    }
    let all: Vec<_> = tainted().into_iter().map(|(document, _)| document).collect();
    assert_eq!(verdicts(&all), vec![None; all.len()]);
}

#[test]
fn a_rule_without_the_cofactor_would_split_on_those_signatures() {
    let passes = |(document, signature): &(Value, [u8; 64])| {
        let issuer: Did = document["issuer"].as_str().unwrap().parse().unwrap();
        let key = VerifyingKey::from_bytes(issuer.as_bytes()).unwrap();
        key.verify(unsigned(document).as_bytes(), &Signature::from_bytes(signature)).is_ok()
    };
    assert!(tainted().iter().any(passes) && !tainted().iter().all(passes));
}

#[test]
fn each_bad_document_in_a_batch_fails_alone() {
    let good = receipt(json!({}));
    let kinds = [
        (good.clone(), None),
        (with(good.clone(), json!({ "score": 0 })), Some(Reason::SignatureInvalid)),
        (with_signature(good.clone(), &[0xff; 64]), Some(Reason::SignatureInvalid)),
        (with(good, json!({ "score": 2 })), Some(Reason::DocumentInvalid)),
    ];
    for pattern in 0..4_usize.pow(4) {
        let picks = [pattern, 0, pattern >> 2, pattern >> 4, 0, 0, pattern >> 6];
        let (batch, expected): (Vec<_>, Vec<_>) =
            picks.into_iter().map(|pick| kinds[pick % 4].clone()).unzip();
        assert_eq!(verdicts(&batch), expected);
    }
    assert_eq!(verdicts(&[]), []);
}

#[test]
fn a_signature_has_one_spelling() {
    let good = receipt(json!({}));
    let signature = issuer().sign(unsigned(&good).as_bytes());
    let unreduced = (U256::from_le_slice(&signature[32..]) + L).to_le_bytes::<32>();
    let text = good["signature"].as_str().unwrap();
    let stray_bits = format!("{}{}", &text[..85], char::from(text.as_bytes()[85] + 1));
    let others = [
        with_signature(good.clone(), &[&signature[..32], &unreduced].concat()),
        with_signature(good.clone(), &signature[..63]),
        with(good.clone(), json!({ "signature": format!("{text}==") })),
        with(good.clone(), json!({ "signature": stray_bits })),
    ];
    assert_eq!(verdicts(&others), [Some(Reason::SignatureInvalid); 4]);
    assert_eq!(verdicts(&others[..1]), [Some(Reason::SignatureInvalid)]);
}

#[test]
fn a_key_of_small_order_is_no_name() {
    for point in small_order_points() {
        assert!(VerifyingKey::from_bytes(&point).unwrap().is_weak());
        assert_eq!(reason(did_text(&point).parse::<Did>()), Some(Reason::ArgumentInvalid));

        // Were the name taken, this signature would verify on every message.
        let signature = [point, [0; 32]].concat();
        let rule = ed25519_zebra::VerificationKey::try_from(point).unwrap();
        rule.verify(&Signature::from_slice(&signature).unwrap(), b"anything").unwrap();
        let forged =
            with(with_signature(receipt(json!({})), &signature), json!({ "issuer": did_text(&point) }));
        assert_eq!(verdicts(&[forged]), [Some(Reason::DocumentInvalid)]);
    }
}

#[test]
fn a_second_spelling_of_a_key_is_no_name() {
    for y in (0..19).map(|excess| P + U256::from(excess)) {
        for point in [y, y | SIGN] {
            assert!(did_text(&point.to_le_bytes::<32>()).parse::<Did>().is_err());
        }
    }
}

#[test]
fn a_key_off_the_curve_signs_nothing() {
    let point = U256::from(2).to_le_bytes::<32>();
    assert!(VerifyingKey::from_bytes(&point).is_err());
    let good = receipt(json!({}));
    let forged = with(good.clone(), json!({ "issuer": did_text(&point) }));
    assert_eq!(verdicts(&[good.clone(), forged, good]), [None, Some(Reason::SignatureInvalid), None]);
}

#[test]
fn only_an_exact_ed25519_did_key_is_read() {
    let did = issuer().did().to_string();
    assert_eq!(did.parse(), Ok(issuer().did()));
    let x25519 = format!("did:key:z{}", bs58::encode([&[0xec, 0x01][..], &[7; 32]].concat()).into_string());
    let others =
        [format!("{did}#key"), format!(" {did}"), did.replacen(":z", ":z1", 1), did.to_uppercase(), x25519];
    for text in others.into_iter().chain([did_text(&[7; 31]), did_text(&[7; 33]), String::new()]) {
        assert!(text.parse::<Did>().is_err(), "{text}");
    }
}

#[test]
fn key_files_are_read_however_they_were_saved() {
    use ed25519_dalek::pkcs8::{EncodePublicKey, spki::der::pem::LineEnding};

    let did = issuer().did();
    let public = VerifyingKey::from_bytes(did.as_bytes()).unwrap().to_public_key_pem(LineEnding::LF).unwrap();
    let saved = |text: &str| format!("\u{feff}{}\r\n", text.replace('\n', " \r\n")).into_bytes();
    assert_eq!(Key::from_pem(&saved(&issuer().to_pem())).unwrap().did(), did);
    assert_eq!(Did::from_file(&saved(&public)), Ok(did));
    assert_eq!(Did::from_file(&saved(&did.to_string())), Ok(did));
}

#[test]
fn a_private_key_is_never_quoted() {
    let pem = issuer().to_pem();
    let secret = pem.lines().nth(1).unwrap();
    assert!(!Did::from_file(pem.as_bytes()).unwrap_err().message.contains(secret));
    assert_eq!(format!("{:?}", issuer()), format!("Key({})", issuer().did()));
}
