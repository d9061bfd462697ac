//! Ed25519 keys, and their names as `did:key`.

use std::{fmt, str::FromStr, sync::Arc};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use ed25519_dalek::{
    SigningKey,
    pkcs8::{
        DecodePrivateKey, DecodePublicKey, EncodePrivateKey, KeypairBytes, PublicKeyBytes,
        spki::der::pem::LineEnding,
    },
};
use ed25519_zebra::{Signature, VerificationKey};

use crate::{Refusal, Result, checkpoint::restore_text, refusal, require};

const PREFIX: &str = "did:key:z";
/// The multicodec of an Ed25519 public key.
const CODEC: [u8; 2] = [0xed, 0x01];
/// The base58 digits of the codec and a key.
const DIGITS: usize = 47;
/// The fast base58 library takes 64 bytes, so zeros go before ours, and each is the digit `1`.
const PADDING: usize = 64 - CODEC.len() - 32;
/// The field's modulus, 2^255 − 19, big-endian like the values below.
const MODULUS: [u8; 32] =
    alloy_primitives::hex!("7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed");
/// The y coordinates of the eight points of small order.
const SMALL_ORDER: [[u8; 32]; 5] = [
    alloy_primitives::hex!("0000000000000000000000000000000000000000000000000000000000000000"),
    alloy_primitives::hex!("0000000000000000000000000000000000000000000000000000000000000001"),
    alloy_primitives::hex!("7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffec"),
    alloy_primitives::hex!("05fc536d880238b13933c6d305acdfd5f098eff289f4c345b027b2c28f95e826"),
    alloy_primitives::hex!("7a03ac9277fdc74ec6cc392cfa53202a0f67100d760b3cba4fd84d3d706a17c7"),
];

/// A public key, which is the name of an agent, a world or an admin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Did([u8; 32]);

impl Did {
    /// Refuses keys of small order, for which anyone can sign under ZIP-215, and second spellings of a key.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let key: [u8; 32] = bytes
            .try_into()
            .map_err(|_| refusal!(ArgumentInvalid, "a key has 32 bytes, not {}", bytes.len()))?;
        let mut y = key;
        y.reverse();
        y[0] &= 0x7f;
        require!(y < MODULUS, ArgumentInvalid, "the key is not in canonical form");
        require!(
            !SMALL_ORDER.contains(&y),
            ArgumentInvalid,
            "the key has small order, so anyone could sign for it"
        );
        Ok(Self(key))
    }

    /// Reads a file with a `did:key`, or with a public key in PEM, as `openssl pkey -pubout` writes it.
    pub fn from_file(file: &[u8]) -> Result<Self> {
        let text = restore_text(file)?;
        if text.starts_with("did:") {
            return text.trim_end().parse();
        }
        // The text is not quoted, since it may well be a private key.
        let key = PublicKeyBytes::from_public_key_pem(&text)
            .map_err(|_| refusal!(ArgumentInvalid, "not a did:key, nor an Ed25519 public key in PEM"))?;
        Self::from_bytes(&key.0)
    }

    /// The raw key.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Whether this key signed `message`, by the rule of ZIP-215, which is the same alone and in a batch.
    pub fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let (Ok(key), Ok(signature)) = (VerificationKey::try_from(self.0), Signature::from_slice(signature))
        else {
            return false;
        };
        key.verify(&signature, message).is_ok()
    }
}

impl FromStr for Did {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let (mut digits, mut decoded) = ([b'1'; PADDING + DIGITS], [0; 64]);
        let key = text.strip_prefix(PREFIX).filter(|key| key.len() == DIGITS);
        digits[PADDING..].copy_from_slice(key.map_or(&[0; DIGITS], str::as_bytes));
        require!(
            five8::decode_64(digits, &mut decoded).is_ok() && decoded[PADDING..].starts_with(&CODEC),
            ArgumentInvalid,
            "{text:?} is not an Ed25519 did:key, which is `did:key:z6Mk` and 44 more characters"
        );
        Self::from_bytes(&decoded[PADDING + CODEC.len()..])
    }
}

impl fmt::Display for Did {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut padded, mut digits) = ([0; 64], [0; five8::BASE58_ENCODED_64_MAX_LEN]);
        padded[PADDING..][..CODEC.len()].copy_from_slice(&CODEC);
        padded[PADDING + CODEC.len()..].copy_from_slice(&self.0);
        five8::encode_64(&padded, &mut digits);
        f.write_str(PREFIX)?;
        f.write_str(str::from_utf8(&digits[PADDING..][..DIGITS]).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Did {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

serde_as_text_or_raw!(Did);

/// A private key. It prints as its public name, so it cannot leak into a log.
#[derive(Clone)]
pub struct Key(Arc<Secret>);

/// AWS-LC signs in under half the time that dalek takes, and every decision is signed.
struct Secret {
    seed: [u8; 32],
    pair: Ed25519KeyPair,
    did: Did,
}

impl Key {
    /// A new key, from the system's randomness.
    pub fn generate() -> Self {
        Self::from_seed(rand::random())
    }

    /// The key of an RFC 8032 seed.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed");
        let did = Did(pair.public_key().as_ref().try_into().expect("a public key has 32 bytes"));
        Self(Arc::new(Secret { seed, pair, did }))
    }

    /// Reads PKCS #8 in PEM, as `openssl genpkey -algorithm ed25519` writes it.
    pub fn from_pem(file: &[u8]) -> Result<Self> {
        SigningKey::from_pkcs8_pem(&restore_text(file)?)
            .map(|key| Self::from_seed(key.to_bytes()))
            .map_err(|_| refusal!(ArgumentInvalid, "not an Ed25519 private key in PKCS #8 PEM"))
    }

    /// The key as PKCS #8 in PEM; version 1, which OpenSSL reads.
    pub fn to_pem(&self) -> String {
        let key = KeypairBytes { secret_key: self.0.seed, public_key: None };
        key.to_pkcs8_pem(LineEnding::LF).expect("32 bytes always encode").to_string()
    }

    /// The public name.
    pub fn did(&self) -> Did {
        self.0.did
    }

    /// Signs raw bytes. Documents are signed through [`Signed`](crate::Signed).
    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.pair.sign(message).as_ref().try_into().expect("a signature has 64 bytes")
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({})", self.did())
    }
}
