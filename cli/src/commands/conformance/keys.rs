//! Ed25519 signatures (RFC 8032), key names (did:key) and tokens (RFC 8037).

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use hex::FromHex;
use serde::Deserialize;
use serde_json::Value;
use trustmesh_protocol::{Did, Key, token};

use super::{Tally, read_json, same};

pub fn signatures(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    struct Case {
        name: String,
        secret_key_hex: String,
        public_key_hex: String,
        message_hex: String,
        signature_hex: String,
    }

    for case in read_json::<Vec<Case>>(file)? {
        tally.check(&case.name, || {
            let key = Key::from_seed(FromHex::from_hex(&case.secret_key_hex)?);
            let (message, signature) = (hex::decode(&case.message_hex)?, hex::decode(&case.signature_hex)?);
            same(key.did(), Did::from_bytes(&hex::decode(&case.public_key_hex)?)?)?;
            same(hex::encode(key.sign(&message)), hex::encode(&signature))?;
            ensure!(key.did().signed(&message, &signature), "the signature was refused");
            ensure!(!key.did().signed(&[&message[..], b"!"].concat(), &signature), "another message passed");
            Ok(())
        });
    }
    Ok(())
}

pub fn did_keys(file: &Path, tally: &mut Tally) -> Result<()> {
    #[derive(Deserialize)]
    struct Case {
        seed: String,
    }

    for (name, case) in read_json::<BTreeMap<String, Case>>(file)? {
        tally.check(&name, || {
            let did = Key::from_seed(FromHex::from_hex(&case.seed)?).did();
            same(did.to_string(), name.as_str())?;
            same(name.parse::<Did>()?, did)
        });
    }
    Ok(())
}

pub fn jws(file: &Path, tally: &mut Tally) -> Result<()> {
    let vector: Value = read_json(file)?;
    let text = |pointer: &str| {
        vector.pointer(pointer).and_then(Value::as_str).with_context(|| format!("no {pointer}"))
    };
    tally.check("verifying", || {
        let signer = Did::from_bytes(&BASE64.decode(text("/input/key/x")?)?)?;
        let payload = token::open_jws(text("/output/compact")?, &signer)?;
        same(String::from_utf8(payload)?, text("/input/payload")?)
    });
    tally.check("signing", || {
        let seed = BASE64.decode(text("/input/key/d")?)?;
        let signature =
            Key::from_seed(seed.as_slice().try_into()?).sign(text("/signing/sig-input")?.as_bytes());
        same(BASE64.encode(signature), text("/signing/sig")?)
    });
    Ok(())
}
