use std::collections::BTreeSet;

use serde_json::json;
use trustmesh_protocol::{
    Entry, Reason, Signed, Verified,
    documents::{Identity, Ownership},
    wallet::{Claim, Wallet, WalletKey, binding_message},
};

use crate::{reason, samples::*};

fn consent(wallet: &WalletKey) -> String {
    wallet.sign(&binding_message(MESH, &agent().did()))
}

fn identity(claim: &str, wallet_signature: String) -> Identity {
    Identity { claim: claim.parse().unwrap(), wallet_signature }
}

fn verdict(document: &serde_json::Value) -> Option<Reason> {
    reason(Verified::<Entry>::parse(&bytes(document)))
}

#[test]
fn an_address_is_one_wallet_in_any_case_and_on_any_chain() {
    let wallet = Wallet([0xab; 20]);
    let mixed = wallet.to_string();
    assert!(mixed != mixed.to_lowercase());
    for address in [mixed.to_lowercase(), mixed.to_uppercase(), mixed] {
        for chain in [1, 8453] {
            assert_eq!(format!("eip155:{chain}:{address}").parse(), Ok(Claim::Account { chain, wallet }));
        }
    }
}

#[test]
fn a_recovery_byte_of_0_or_1_is_as_good_as_27_or_28() {
    let (wallet, mut seen) = (WalletKey::generate(), BTreeSet::new());
    for message in (0..40).map(|number| format!("message {number}")) {
        let signature = wallet.sign(&message);
        let (body, v) = (&signature[..130], u8::from_str_radix(&signature[130..], 16).unwrap());
        seen.insert(v);
        for spelling in [signature.clone(), format!("{body}{:02x}", v - 27), signature[2..].to_uppercase()] {
            assert_eq!(Wallet::recover(&message, &spelling), Ok(wallet.wallet()));
        }
        assert_eq!(reason(Wallet::recover(&message, &format!("{body}05"))), Some(Reason::WalletProofInvalid));
    }
    assert_eq!(seen, BTreeSet::from([27, 28]));
}

#[test]
fn consent_binds_one_agent_to_one_wallet_in_one_mesh() {
    let wallet = WalletKey::generate();
    let proof = sign_body(&agent(), identity(&format!("eip155:1:{}", wallet.wallet()), consent(&wallet)));
    assert_eq!(verdict(&proof), None);
    let others = [
        sign(&stranger(), proof.clone()),
        sign(&agent(), with(proof.clone(), json!({ "mesh": "other.example" }))),
        sign(&agent(), with(proof.clone(), json!({ "claim": format!("eip155:1:{}", Wallet([1; 20])) }))),
        sign(&agent(), with(proof.clone(), json!({ "walletSignature": "00".repeat(65) }))),
        sign(&agent(), with(proof, json!({ "walletSignature": "not hex" }))),
    ];
    for other in others {
        assert_eq!(verdict(&other), Some(Reason::WalletProofInvalid));
    }
}

#[test]
fn tokens_of_one_registry_belong_to_their_own_owners() {
    let (registry, owners) = (Wallet([7; 20]), [WalletKey::generate(), WalletKey::generate()]);
    for (token, holder) in owners.iter().enumerate() {
        let claim = identity(&format!("eip155:8453:{registry}:{token}"), consent(holder));
        let claim = Signed::sign(&agent(), NOW, "1", MESH, claim).unwrap();
        for owner in [owners[0].wallet(), owners[1].wallet(), registry] {
            let ownership = sign_body(&issuer(), Ownership { identity: claim.clone(), owner, block: 1 });
            assert_eq!(verdict(&ownership), (owner != holder.wallet()).then_some(Reason::WalletProofInvalid));
        }
    }
}

#[test]
fn contract_wallets_and_other_chains_are_refused_as_unsupported() {
    assert_eq!(reason(Wallet::recover("message", &"ab".repeat(200))), Some(Reason::WalletUnsupported));
    assert_eq!(reason("solana:mainnet:abc".parse::<Claim>()), Some(Reason::WalletUnsupported));
}

#[test]
fn a_malformed_claim_is_refused() {
    let (address, huge) = (Wallet([7; 20]).to_string(), "9".repeat(78));
    let shapes = ["A", "eip155:A", "eip155::A", "eip155:+1:A", "eip155:1:A0", "eip155:1:0xA", "eip155:1:A:"];
    let tokens = ["-1", "0x1", "1_0", "1:2", &huge].map(|token| format!("eip155:1:A:{token}"));
    for shape in shapes.into_iter().chain(tokens.iter().map(String::as_str)) {
        assert_eq!(
            reason(shape.replace('A', &address).parse::<Claim>()),
            Some(Reason::ArgumentInvalid),
            "{shape}"
        );
    }
}
