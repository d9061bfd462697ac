//! Ethereum wallets: CAIP-10 accounts, ERC-8004 tokens and EIP-191 signatures.

use std::{fmt, str::FromStr};

use alloy_primitives::{Address, Signature, U256, eip191_hash_message, hex};
use k256::ecdsa::SigningKey;

use crate::{Did, Refusal, Result, refusal, require};

/// An address. It is the same wallet on every chain and in any letter case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wallet(pub [u8; 20]);

impl Wallet {
    /// The wallet that signed `message` with `personal_sign`. The last byte may be 27 or 28, or 0 or 1.
    pub fn recover(message: &str, signature: &str) -> Result<Self> {
        let raw = hex::decode(signature)
            .map_err(|_| refusal!(WalletProofInvalid, "the wallet's signature is not hex"))?;
        require!(
            raw.len() == 65,
            WalletUnsupported,
            "the wallet's signature has {} bytes, not 65; contract wallets (ERC-1271, ERC-6492) are not supported",
            raw.len()
        );
        let signer =
            Signature::from_raw(&raw).and_then(|signature| signature.recover_address_from_msg(message));
        Ok(Self(
            signer
                .map_err(|error| refusal!(WalletProofInvalid, "the wallet's signature: {error}"))?
                .into_array(),
        ))
    }
}

impl FromStr for Wallet {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
        let address = digits.and_then(|digits| ::hex::FromHex::from_hex(digits).ok());
        address
            .map(Self)
            .ok_or_else(|| refusal!(ArgumentInvalid, "{text:?} is not an address: 0x and 40 hex digits"))
    }
}

/// In the mixed case of EIP-55.
impl fmt::Display for Wallet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Address::from(self.0).to_checksum(None))
    }
}

serde_as_text_or_raw!(Wallet);

/// What an agent says that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// `eip155:8453:0xWallet`
    Account {
        /// The chain's id.
        chain: u64,
        /// The wallet.
        wallet: Wallet,
    },
    /// `eip155:8453:0xRegistry:tokenId`, whose wallet is the token's owner.
    Token {
        /// The chain's id.
        chain: u64,
        /// The registry contract, which many owners share.
        registry: Wallet,
        /// The token's id.
        token: U256,
    },
}

impl FromStr for Claim {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            refusal!(
                ArgumentInvalid,
                "{text:?} is not eip155:CHAIN:0xWALLET or eip155:CHAIN:0xREGISTRY:TOKEN"
            )
        };
        let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let parts: Vec<_> = text.splitn(4, ':').collect();
        let [namespace, chain, address, ref token @ ..] = parts[..] else { return Err(malformed()) };
        require!(
            namespace == "eip155",
            WalletUnsupported,
            "only eip155 wallets are supported, not {namespace:?}"
        );
        let chain = chain.parse().ok().filter(|_| digits(chain)).ok_or_else(malformed)?;
        match token {
            [] => Ok(Self::Account { chain, wallet: address.parse()? }),
            [token, ..] => {
                let token =
                    U256::from_str_radix(token, 10).ok().filter(|_| digits(token)).ok_or_else(malformed)?;
                Ok(Self::Token { chain, registry: address.parse()?, token })
            }
        }
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account { chain, wallet } => write!(f, "eip155:{chain}:{wallet}"),
            Self::Token { chain, registry, token } => write!(f, "eip155:{chain}:{registry}:{token}"),
        }
    }
}

serde_as_text!(Claim);

/// What a wallet signs to take an agent as its own in one mesh.
pub fn binding_message(mesh: &str, agent: &Did) -> String {
    format!("I bind the agent {agent} to my wallet in the trustmesh {mesh}.")
}

/// A wallet's private key, for programs that hold their own.
#[derive(Clone, Debug)]
pub struct WalletKey(SigningKey);

impl WalletKey {
    /// A new wallet.
    pub fn generate() -> Self {
        loop {
            if let Ok(key) = SigningKey::from_slice(&rand::random::<[u8; 32]>()) {
                return Self(key);
            }
        }
    }

    /// Its address.
    pub fn wallet(&self) -> Wallet {
        Wallet(Address::from_private_key(&self.0).into_array())
    }

    /// `personal_sign`, in hex.
    pub fn sign(&self, message: &str) -> String {
        let signed = self.0.sign_prehash_recoverable(eip191_hash_message(message).as_slice());
        hex::encode_prefixed(Signature::from(signed.expect("the digest has 32 bytes")).as_bytes())
    }
}
