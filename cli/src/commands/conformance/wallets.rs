//! Account names (CAIP-10), address checksums (EIP-55) and wallet signatures (EIP-191).

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use serde::Deserialize;
use trustmesh_protocol::{
    Reason,
    wallet::{Claim, Wallet},
};

use super::{Tally, read_json, same};

/// An Ethereum account is read in any letter case. One of another family of chains is refused as such.
pub fn accounts(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    struct Case {
        account_id: String,
    }

    for Case { account_id: account } in read_json::<Vec<Case>>(file)? {
        let claim = account.parse::<Claim>();
        tally.check(&account, || {
            if account.starts_with("eip155:") {
                same(claim?.to_string().to_lowercase(), account.to_lowercase())
            } else {
                same(claim.map_err(|refusal| refusal.reason), Err(Reason::WalletUnsupported))
            }
        });
    }
    Ok(())
}

pub fn checksums(file: &Path, tally: &mut Tally) -> Result<()> {
    for address in read_json::<Vec<String>>(file)? {
        tally.check(&address, || {
            same(address.to_lowercase().parse::<Wallet>()?.to_string(), address.as_str())
        });
    }
    Ok(())
}

pub fn signatures(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    struct Case {
        name: String,
        message: String,
        signature: String,
        signer: String,
    }

    for case in read_json::<Vec<Case>>(file)? {
        tally.record(&case.name, recovers(&case.message, &case.signature, &case.signer));
    }
    Ok(())
}

fn recovers(message: &str, signature: &str, signer: &str) -> Result<()> {
    same(Wallet::recover(message, signature)?.to_string(), signer.parse::<Wallet>()?.to_string())
}

/// The fields of a Sign-In with Ethereum message (EIP-4361). Only its signature is under test.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SignIn {
    domain: String,
    address: String,
    statement: String,
    uri: String,
    version: String,
    chain_id: u64,
    nonce: String,
    issued_at: String,
    expiration_time: Option<String>,
    not_before: Option<String>,
    signature: String,
}

impl SignIn {
    fn message(&self) -> String {
        let Self { domain, address, statement, uri, version, chain_id, nonce, issued_at, .. } = self;
        let mut message = format!(
            "{domain} wants you to sign in with your Ethereum account:\n{address}\n\n{statement}\n\n\
             URI: {uri}\nVersion: {version}\nChain ID: {chain_id}\nNonce: {nonce}\nIssued At: {issued_at}"
        );
        message.extend(self.expiration_time.iter().map(|time| format!("\nExpiration Time: {time}")));
        message.extend(self.not_before.iter().map(|time| format!("\nNot Before: {time}")));
        message
    }
}

pub fn sign_ins(file: &Path, tally: &mut Tally) -> Result<()> {
    for (name, case) in read_json::<BTreeMap<String, SignIn>>(file)? {
        tally.record(name, recovers(&case.message(), &case.signature, &case.address));
    }
    Ok(())
}
